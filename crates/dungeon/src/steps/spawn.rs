//! The `spawn` step.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use delvegen_core::error::format_unknown_name;
use delvegen_core::grid::{LayerKind, PlaneId};
use delvegen_core::{FLOOR, Span};
use delvegen_engine::{
    CompileContext, CompileError, ProcessingScope, SharedState, StepDefinition, parameters,
    reconcile_materials,
};

use super::choose_grid;
use crate::features::{Prefab, Properties};
use crate::level::{
    DeclaredNames, LayoutProgress, LevelState, PassPhase, compile_layout_step, draw_zones, finalize_floor,
};
use crate::passes::spawn::{CompiledSpawnRow, ConditionSource, SpawnAmount, SpawnPlacement, Spawner};

/// The maximum `count` for a non-random `place`, for which each entity requires a search for the nearest free cell.
const MAX_FIXED_POSITION_COUNT: u32 = 64;

/// The plane indices of a material layer, and the indices of the accepted materials.
type MaterialFilter = (Range<usize>, Vec<u8>);

parameters! {
    /// A row of a table of entities. At each position, one of the rows whose conditions hold is sampled by weight.
    SpawnRow {
        /// The kind of the entity, by default the step's `kind`.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<String> = None,
        /// The relative probability of the row.
        #[schemars(range(min = 0, max = 1e6))]
        weight: f64 = 1.0,
        /// The asset key of the entity, by default the step's `asset`.
        #[serde(skip_serializing_if = "Option::is_none")]
        asset: Option<String> = None,
        /// Whether the entity is an obstacle, by default the step's `blocks`.
        #[serde(skip_serializing_if = "Option::is_none")]
        blocks: Option<bool> = None,
        /// Free-form data, which overrides the same keys of the step's `properties`.
        properties: Properties = Properties::new(),
        /// The inclusive `[min, max]` range for each field name. `depth` and `difficulty` refer to the room's
        /// values, unless fields have those names.
        when: BTreeMap<String, [f64; 2]> = BTreeMap::new(),
        /// The materials or biomes on which the entity may be placed. A solid material matches if it is adjacent to
        /// the entity's cell.
        on: Vec<String> = Vec::new(),
        /// The difficulty levels at which the row applies. If no level is selected, the level is 1.
        levels: Span = Span::ANY,
        /// The storeys on which the row applies.
        storeys: Span = Span::ANY,
    }
}

parameters! {
    /// Places entities on the floor, in rooms or anywhere. They never share a cell, occupy a doorway or disconnect
    /// the floor. With a `mask`, they are inside the mask. No later step may modify the floor.
    Spawn {
        /// The kind of the entities, by default the step's id.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<String> = None,
        /// The kinds of room to populate, each room separately; `*` matches every kind. If the list is empty,
        /// the step populates the map, or each sector.
        rooms: Vec<String> = Vec::new(),
        /// Selects only the rooms that had this kind before a repair.
        #[serde(skip_serializing_if = "Option::is_none")]
        was: Option<String> = None,
        /// The rule that chooses positions.
        place: SpawnPlacement = SpawnPlacement::Anywhere,
        /// The number of entities in each room, or in total. By default 1.
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<Span> = None,
        /// An alternative to `count`: the probability of an entity on each floor cell, before `spacing` is applied.
        #[schemars(range(min = 0, max = 1))]
        #[serde(skip_serializing_if = "Option::is_none")]
        density: Option<f64> = None,
        /// The minimum Chebyshev distance (in columns or rows) between any two entities of this step.
        #[schemars(range(min = 1, max = 32))]
        spacing: u32 = 1,
        /// Whether an attempt with fewer entities than the minimum of `count` fails.
        required: bool = true,
        /// Whether the entities are obstacles, whose cells are not floor.
        blocks: bool = false,
        /// The asset key of the entities, by default that of the theme.
        #[serde(skip_serializing_if = "Option::is_none")]
        asset: Option<String> = None,
        /// Free-form data for the application.
        properties: Properties = Properties::new(),
        /// The variants to sample from. If none applies at the difficulty level and storey, the step has no effect.
        #[schemars(length(max = 256))]
        table: Vec<SpawnRow> = Vec::new(),
        /// The extent that is generated at once. The default is `whole` if the map fits in memory and `sector` is
        /// not set. The level's first step determines it for all of the level's steps.
        #[serde(skip_serializing_if = "Option::is_none")]
        scope: Option<ProcessingScope> = None,
        /// The side of a sector in cells, by default 128.
        #[schemars(range(min = 32, max = 256))]
        #[serde(skip_serializing_if = "Option::is_none")]
        sector: Option<u32> = None,
    }
}

impl SpawnRow {
    /// Resolves `when`, and declares that the next op reads its fields.
    fn compile_conditions(
        &self,
        context: &mut CompileContext,
        level: &LevelState,
    ) -> Result<Vec<(ConditionSource, [f64; 2])>, CompileError> {
        let mut conditions = Vec::new();
        for (name, &[min, max]) in &self.when {
            if min > max {
                return Err(CompileError::new_invalid_parameter(
                    &format!("when.{name}"),
                    format!("[{min}, {max}]"),
                    "[min, max] with min <= max",
                ));
            }
            let may_be_room_value = level.requirements.has_rooms && !context.has_layer(name);
            let source = match name.as_str() {
                "depth" if may_be_room_value => ConditionSource::Depth,
                "difficulty" if may_be_room_value => ConditionSource::Difficulty,
                _ => ConditionSource::Field(context.read_field(name)?),
            };
            conditions.push((source, [min, max]));
        }
        Ok(conditions)
    }

    /// Resolves `on` and, unless it is empty, declares that the next op reads every material layer.
    fn compile_material_filters(
        &self,
        context: &mut CompileContext,
    ) -> Result<Vec<MaterialFilter>, CompileError> {
        if self.on.is_empty() {
            return Ok(Vec::new());
        }
        let palette_names = context.get_palette().iter().map(|material| material.name.as_str());
        let mut material_indices = Vec::new();
        for name in &self.on {
            let Some(index) = palette_names.clone().position(|candidate| candidate == name) else {
                return Err(format_unknown_name("material", name, palette_names).into());
            };
            material_indices.push(index as u8);
        }
        let layer_names: Vec<String> = context
            .iter_layers()
            .filter(|layer| layer.kind == LayerKind::Materials)
            .map(|layer| layer.name.clone())
            .collect();
        if layer_names.is_empty() {
            return Err(format!("`on` = {:?} requires an earlier step that paints materials", self.on).into());
        }
        let mut filters = Vec::new();
        for name in &layer_names {
            filters.push((context.read_layer(name, LayerKind::Materials)?, material_indices.clone()));
        }
        Ok(filters)
    }
}

/// Returns whether the zone of any room kind bans entities of `entity_kind`.
fn is_banned_in_any_zone(level: &LevelState, entity_kind: &str) -> bool {
    level.requirements.kinds.iter_zones().any(|(_, zone)| zone.bans.iter().any(|ban| ban == entity_kind))
}

/// Declares that the next op reads the planes of the zones that ban `entity_kind`, and returns those planes.
fn read_banned_zones(context: &mut CompileContext, level: &LevelState, entity_kind: &str) -> Vec<PlaneId> {
    let mut plane_ids = Vec::new();
    for &(room_kind, plane_id) in &level.zones {
        if let Some(zone) = &level.requirements.kinds.get_kind(room_kind).zone
            && zone.bans.iter().any(|ban| ban == entity_kind)
        {
            context.read_private_plane(plane_id);
            plane_ids.push(plane_id);
        }
    }
    plane_ids
}

impl Spawn {
    /// Applies the step's defaults to `row`, and declares that the next op reads the layers of its conditions.
    fn compile_row(
        &self,
        row: &SpawnRow,
        context: &mut CompileContext,
        level: &LevelState,
    ) -> Result<CompiledSpawnRow, CompileError> {
        let kind = row.kind.as_deref().or(self.kind.as_deref()).unwrap_or(context.get_step_id()).to_owned();
        let conditions = row.compile_conditions(context, level)?;
        let material_filters = row.compile_material_filters(context)?;
        let banned_zones = read_banned_zones(context, level, &kind);
        let precedes_locks = kind == "start" && level.has_locks;
        let prefab = Prefab {
            kind,
            asset: row.asset.clone().or(self.asset.clone()),
            blocks: row.blocks.unwrap_or(self.blocks),
            properties: self.properties.clone().into_iter().chain(row.properties.clone()).collect(),
        };
        let is_enabled =
            row.levels.contains_value(1) && row.storeys.contains_value(level.requirements.storey);
        Ok(CompiledSpawnRow {
            prefab: Arc::new(prefab),
            weight: if is_enabled { row.weight } else { 0.0 },
            conditions,
            material_filters,
            banned_zones,
            precedes_locks,
        })
    }

    /// Compiles `table`, or one default row if it is empty, and returns the rows whose weight is positive.
    fn compile_table(
        &self,
        context: &mut CompileContext,
        level: &LevelState,
    ) -> Result<Vec<CompiledSpawnRow>, CompileError> {
        let default_table = [SpawnRow::default()];
        let table = if self.table.is_empty() { &default_table[..] } else { &self.table };
        let mut rows: Vec<CompiledSpawnRow> =
            table.iter().map(|row| self.compile_row(row, context, level)).collect::<Result<_, _>>()?;
        rows.retain(|row| row.weight > 0.0);
        Ok(rows)
    }

    fn warn_about_ignored_parameters(
        &self,
        context: &mut CompileContext,
        level: &LevelState,
        is_per_room: bool,
    ) {
        let is_single_entity = self.density.is_none()
            && self.count.is_none_or(|count| count.max <= 1)
            && !is_per_room
            && !level.has_sector_grid();
        context.warn_if_ignored(self.spacing > 1 && is_single_entity, "spacing", "with at most one entity");
        context.warn_if_ignored(!self.required && self.density.is_some(), "required", "with `density`");
        let is_overridden =
            |has_value: fn(&SpawnRow) -> bool| !self.table.is_empty() && self.table.iter().all(has_value);
        for (parameter, is_ignored) in [
            ("kind", self.kind.is_some() && is_overridden(|row| row.kind.is_some())),
            ("asset", self.asset.is_some() && is_overridden(|row| row.asset.is_some())),
            ("blocks", self.blocks && is_overridden(|row| row.blocks.is_some())),
        ] {
            context.warn_if_ignored(is_ignored, parameter, "because every row of `table` overrides it");
        }
    }

    /// Returns the value of [`Spawner::room_filter`] for `rooms` and `was`.
    fn compile_room_filter(&self, level: &LevelState) -> Result<Option<(u64, Option<u8>)>, CompileError> {
        if self.rooms.is_empty() && self.was.is_none() {
            return Ok(None);
        }
        if level.progress == LayoutProgress::Empty {
            let setting = match &self.was {
                Some(was) if self.rooms.is_empty() => format!("`was` = {was:?}"),
                _ => format!("`rooms` = {:?}", self.rooms),
            };
            return Err(format!("{setting} requires an earlier `bsp` or `rooms` step").into());
        }
        let kinds = &level.requirements.kinds;
        let mut kind_mask = if self.rooms.is_empty() { u64::MAX } else { 0 };
        for name in &self.rooms {
            kind_mask |= if name == "*" { u64::MAX } else { 1 << kinds.find_index(name)? };
        }
        let original_kind = self.was.as_deref().map(|name| kinds.find_index(name)).transpose()?;
        Ok(Some((kind_mask, original_kind)))
    }

    /// Returns `count` or `density`, and checks that `place` supports it.
    fn compile_amount(&self) -> Result<SpawnAmount, CompileError> {
        let is_random = matches!(self.place, SpawnPlacement::Anywhere | SpawnPlacement::Walls);
        match (self.count, self.density) {
            (Some(count), Some(density)) => Err(format!(
                "`count` = {count} conflicts with `density` = {density}: expected only one of them"
            )
            .into()),
            (None, Some(density)) if is_random => Ok(SpawnAmount::Density(density)),
            (None, Some(density)) => {
                Err(format!("`density` = {density} requires place = \"anywhere\" or \"walls\"").into())
            }
            (Some(count), None) => {
                // Sampling a range with no upper bound always returns its minimum.
                let max_count = if count.max == u32::MAX { count.min } else { count.max.max(count.min) };
                if !is_random && max_count > MAX_FIXED_POSITION_COUNT {
                    return Err(CompileError::new_invalid_parameter(
                        "count",
                        count,
                        format!(
                            "at most {MAX_FIXED_POSITION_COUNT}, unless place = \"anywhere\" or \"walls\""
                        ),
                    ));
                }
                Ok(SpawnAmount::Count(count))
            }
            (None, None) => Ok(SpawnAmount::Count(1.into())),
        }
    }

    /// Adds the ops that draw the zones, if a zone bans one of the step's entity kinds.
    fn prepare_zones(
        &self,
        context: &mut CompileContext,
        level: &mut LevelState,
    ) -> Result<(), CompileError> {
        let step_id = context.get_step_id();
        let step_kind = self.kind.as_deref().unwrap_or(step_id);
        if step_kind != step_id && is_banned_in_any_zone(level, step_id) {
            return Err(format!(
                "a zone's `bans` contains the step id `{step_id}`: expected an entity kind, such as `{step_kind}`"
            )
            .into());
        }
        let row_kinds = self.table.iter().filter_map(|row| row.kind.as_deref());
        if row_kinds.chain([step_kind]).any(|kind| is_banned_in_any_zone(level, kind)) {
            draw_zones(context, level)?;
        }
        Ok(())
    }
}

impl StepDefinition for Spawn {
    const OP: &'static str = "spawn";

    fn declare_shared_state(&self, step_id: &str, state: &mut SharedState) {
        let names = state.get_value_or_default::<DeclaredNames>();
        let kind = self.kind.as_deref().unwrap_or(step_id);
        if self.table.is_empty() {
            names.entity_kinds.insert(kind.into());
        }
        names.style_keys.extend(self.asset.clone());
        for row in &self.table {
            names.entity_kinds.insert(row.kind.as_deref().unwrap_or(kind).into());
            names.style_keys.extend(row.asset.clone());
        }
    }

    /// Returns a copy of the step with a weight of 0 for each row whose `levels` exclude `level`, or `None` if no
    /// row sets `levels`.
    fn with_difficulty_level(&self, level: u32) -> Option<Self> {
        if self.table.iter().all(|row| row.levels == Span::ANY) {
            return None;
        }
        let mut step = self.clone();
        for row in &mut step.table {
            if !row.levels.contains_value(level) {
                row.weight = 0.0;
            }
            row.levels = Span::ANY;
        }
        Some(step)
    }

    fn list_relaxable_rules(&self) -> &[&str] {
        &["count"]
    }

    fn relax_rule(&mut self, _rule: &str) {
        self.required = false;
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            choose_grid(context, level, self.scope, self.sector)?;
            let room_filter = self.compile_room_filter(level)?;
            let is_per_room = room_filter.is_some();
            let amount = self.compile_amount()?;
            if self.place == SpawnPlacement::Far && (level.has_sector_grid() || is_per_room) {
                let conflict = if is_per_room { "`rooms` or `was`" } else { "`scope` = \"sector\"" };
                return Err(format!(
                    "`place` = \"far\" is invalid with {conflict}: expected the whole map as its area"
                )
                .into());
            }
            self.warn_about_ignored_parameters(context, level, is_per_room);

            // These calls may add ops, so they precede the declaration of the pass's layers.
            finalize_floor(context, level, PassPhase::Build)?;
            self.prepare_zones(context, level)?;
            if self.table.iter().any(|row| !row.on.is_empty()) {
                reconcile_materials(context)?;
            }

            let floor_id = context.read_plane(FLOOR)?;
            let rows = self.compile_table(context, level)?;
            let has_obstacles = rows.iter().any(|row| row.prefab.blocks);
            level.has_obstacles |= has_obstacles;
            let preserves_clearances =
                has_obstacles && !context.get_clearances().is_empty() && context.use_revision(2);
            let halo = match amount {
                _ if is_per_room => 0,
                SpawnAmount::Density(_) => self.spacing,
                SpawnAmount::Count(_) => 1,
            };
            let spawner = Spawner {
                step_id: context.get_step_id().to_owned(),
                kinds: level.requirements.kinds.clone(),
                floor: floor_id,
                mask: context.take_mask(),
                room_filter,
                placement: self.place,
                amount,
                count_parameter: context.qualify_parameter("count"),
                spacing: self.spacing.into(),
                required: self.required,
                rows,
                clearances: if preserves_clearances { context.get_clearances().to_vec() } else { Vec::new() },
            };
            level.add_pass(context, PassPhase::Populate, halo, move |pass| {
                spawner.spawn_entities(pass.layout, pass.canvas, pass.world_seed, pass.seed)
            })
        })
    }
}
