//! The `rooms` step.

use delvegen_core::error::format_unknown_name;
use delvegen_core::span::{FractionalRect, Span};
use delvegen_core::{FLOOR, Point, Rect};
use delvegen_engine::{
    CompileContext, CompileError, ProcessingScope, SharedState, StepDefinition, parameters,
};

use super::choose_grid;
use super::placement::{RoomParameters, check_room_capacity};
use crate::level::{DeclaredNames, LevelState, compile_layout_step};
use crate::passes::place::CompiledTemplate;
use crate::passes::scatter::{CompiledFixedRoom, CompiledPlacementZone, PlacementMethod, ScatterPlacer};
use crate::passes::{RoomShape, Template};

/// The maximum side of a room's floor, in cells.
const MAX_ROOM_SIDE: u32 = 1024;

parameters! {
    /// A rectangle of the map with its own room size and minimum room count.
    PlacementZone {
        /// The left, top, right and bottom edges, as fractions from 0 to 1. A room belongs to the first zone that
        /// contains its centre.
        #[schemars(inner(range(min = 0, max = 1)))]
        within: [f64; 4] = [0.0, 0.0, 1.0, 1.0],
        /// The range of side lengths of the zone's rooms, by default the step's `size`.
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<Span> = None,
        /// The minimum number of rooms that are entirely inside the zone.
        #[schemars(range(min = 0, max = 1_000_000))]
        min_count: u32 = 0,
    }
}

parameters! {
    /// A room at a fixed position.
    Pin {
        /// The top-left cell of the room's floor, in world coordinates.
        at: [i64; 2] = [1, 1],
        /// The width and height of the room's floor, unless `template` is set.
        #[schemars(inner(range(min = 1, max = 1024)))]
        size: [u32; 2] = [5, 5],
        /// The name of one of the step's templates, which is placed without rotation or mirroring.
        #[serde(skip_serializing_if = "Option::is_none")]
        template: Option<String> = None,
        /// The kind of the room.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<String> = None,
    }
}

parameters! {
    /// Places rooms one at a time, avoiding any existing rooms. With a `mask`, rooms are entirely inside the mask.
    Rooms {
        /// The method that chooses positions.
        placement: PlacementMethod = PlacementMethod::Scatter,
        /// The number of rooms in the map, or in each sector. Pins and the rooms that zones, templates
        /// and kinds require count toward it, and are placed even if they exceed it.
        #[schemars(range(min = 0, max = 1_000_000))]
        count: u32 = 12,
        /// Whether an attempt with fewer than `count` rooms fails.
        required: bool = false,
        /// The range of side lengths of a room's floor. An omitted bound has its default. A kind's `area`
        /// overrides it.
        size: Span = Span::new(5, 12),
        /// The maximum ratio of a room's longer side to its shorter side.
        #[schemars(range(min = 1, max = 1024))]
        aspect: f64 = 3.0,
        /// The minimum gap between the outer walls of two rooms, in cells. It is increased to reserve space for
        /// routed corridors. With templates, it is at least 1, or the `clearance` of a later `connect`.
        #[schemars(range(min = 0, max = 256))]
        padding: u32 = 2,
        /// The maximum number of placement attempts for each room.
        #[schemars(range(min = 1, max = 1000))]
        tries: u32 = 200,
        /// For the placement `poisson`, the minimum distance between room centres, including those of different
        /// sectors. The default distributes `count` rooms over the map.
        #[schemars(range(min = 2, max = 4096))]
        #[serde(skip_serializing_if = "Option::is_none")]
        spacing: Option<u32> = None,
        /// The room shapes to sample from. Repeat a shape to increase its probability.
        #[schemars(length(min = 1, max = 64))]
        shapes: Vec<RoomShape> = vec![RoomShape::Rectangle],
        /// Rectangles of the map with their own room sizes and counts.
        #[schemars(length(max = 64))]
        zones: Vec<PlacementZone> = Vec::new(),
        /// Rooms at fixed positions.
        #[schemars(length(max = 1024))]
        pins: Vec<Pin> = Vec::new(),
        /// Rooms that are defined as text. No later step modifies their cells, except to open a socket.
        #[schemars(length(max = 256))]
        templates: Vec<Template> = Vec::new(),
        /// The fraction of placement attempts that use a template, until every template has reached its maximum
        /// `count`.
        #[schemars(range(min = 0, max = 1))]
        template_share: f64 = 1.0,
        /// Whether walls separate the rooms from existing floor. Templates always have walls.
        walls: bool = true,
        /// The name of a plane to which the floor of all rooms placed so far is written, for use as a mask.
        #[serde(skip_serializing_if = "Option::is_none")]
        mark: Option<String> = None,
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

/// Returns the minimum and maximum side for `size`, with each omitted bound replaced by its default.
fn resolve_side_range(size: Span) -> Result<[i64; 2], CompileError> {
    let default_size = Rooms::default().size;
    let min_side = if size.min == 0 { default_size.min.min(size.max) } else { size.min };
    let max_side = if size.max == u32::MAX { default_size.max.max(min_side) } else { size.max };
    if min_side == 0 || max_side > MAX_ROOM_SIDE {
        return Err(CompileError::new_invalid_parameter(
            "size",
            size,
            format!("sides of 1 to {MAX_ROOM_SIDE} cells"),
        ));
    }
    Ok([min_side.into(), max_side.into()])
}

/// Checks that `spacing`, if it applies across sectors, does not exceed the side of a sector.
fn check_spacing(placer: &ScatterPlacer, level: &LevelState) -> Result<(), CompileError> {
    if placer.placement == PlacementMethod::Poisson
        && placer.is_placement_strict
        && let Some(spacing) = placer.spacing
        && let Some(sectors) = level.get_multi_sector_grid()
        && spacing > sectors.get_size()
    {
        return Err(CompileError::new_invalid_parameter(
            "spacing",
            spacing,
            format!("at most `sector` = {}, so that it can be enforced between sectors", sectors.get_size()),
        ));
    }
    Ok(())
}

/// Checks that no pin or template has a kind whose position another rule determines.
fn check_fixed_kinds(placer: &ScatterPlacer, level: &LevelState) -> Result<(), CompileError> {
    let pin_kinds = placer.pins.iter().map(|pin| pin.kind);
    let template_kinds = placer.templates.iter().map(|template| template.patterns[0].kind);
    for kind_index in pin_kinds.chain(template_kinds) {
        let kind = level.requirements.kinds.get_kind(kind_index);
        let name = &kind.name;
        if kind.is_farthest() {
            return Err(format!(
                "`kind` = {name:?} of a pin or template conflicts with `{name}.place`, because pins and templates \
                 are placed first"
            )
            .into());
        }
        if kind.count.max == 1 && level.stair_kinds.contains(&kind_index) {
            return Err(format!(
                "`kind` = {name:?} of a pin or template conflicts with `stairs`, because the only room of that kind \
                 is placed around the stairs"
            )
            .into());
        }
    }
    Ok(())
}

/// Returns the shortest side of any room of the step. `min_side` is the minimum of the step's `size`.
fn find_shortest_side(placer: &ScatterPlacer, min_side: i64) -> i64 {
    let template_sides =
        placer.templates.iter().flat_map(|template| template.patterns[0].floor.rect().get_size());
    let pin_sides = placer.pins.iter().flat_map(|pin| pin.sides);
    let zone_sides = placer.zones.iter().map(|zone| zone.side_range[0]);
    template_sides.chain(pin_sides).chain(zone_sides).fold(min_side, i64::min)
}

impl Rooms {
    /// Returns a rectangle that contains every cell around `pin` that no other room can occupy.
    fn get_pin_area(&self, pin: &Pin) -> Rect {
        let template = self.templates.iter().find(|template| Some(&template.name) == pin.template.as_ref());
        let [width, height] = match template {
            Some(template) => {
                let lines = template.cells.lines();
                [lines.clone().map(str::len).max().unwrap_or(0) as u64, lines.count() as u64]
            }
            None => pin.size.map(u64::from),
        };
        Rect::new(pin.at[0], pin.at[1], width, height).with_margin(i64::from(self.padding.max(8)) + 4)
    }

    fn warn_about_ignored_parameters(&self, context: &mut CompileContext) {
        context.warn_if_ignored(
            self.spacing.is_some() && self.placement != PlacementMethod::Poisson,
            "spacing",
            "unless placement = \"poisson\"",
        );
        context.warn_if_ignored(self.required && self.count == 0, "required", "with count = 0");
        context.warn_if_ignored(
            self.template_share != Self::default().template_share && self.templates.is_empty(),
            "template_share",
            "without `templates`",
        );
        for (number, pin) in (1..).zip(&self.pins) {
            let is_ignored = pin.template.is_some() && pin.size != Pin::default().size;
            context.warn_if_ignored(is_ignored, "size", &format!("in pin {number}, which has a `template`"));
        }
        for (number, zone) in (1..).zip(&self.zones) {
            let is_ignored = zone.size.is_none() && zone.min_count == 0 && number == self.zones.len();
            context.warn_if_ignored(
                is_ignored,
                "within",
                &format!("in zone {number}, which has no `size` or `min_count`"),
            );
        }
        for (number, template) in (1..).zip(&self.templates) {
            let name = template.get_display_name(number);
            context.warn_if_ignored(
                template.weight != Template::default().weight && self.template_share == 0.0,
                "weight",
                &format!("in template `{name}` with template_share = 0"),
            );
            for marker in template.markers.keys() {
                context.warn_if_ignored(
                    !template.cells.contains(marker),
                    &format!("markers.{marker}"),
                    &format!("in template `{name}`, whose `cells` do not contain it"),
                );
            }
        }
    }

    /// Returns whether revision 1 may place a room of this step without regard to `placement` or `spacing`.
    fn needs_strict_placement(&self, placer: &ScatterPlacer, level: &LevelState) -> bool {
        let kinds = level.requirements.kinds.get_declared_kinds();
        let has_required_rooms = placer.templates.iter().any(|template| template.count.min > 0)
            || placer.zones.iter().any(|zone| zone.min_count > 0)
            || kinds.iter().any(|kind| kind.has_shape_rules() && kind.count.min > 0);
        match self.placement {
            PlacementMethod::Grow => has_required_rooms,
            PlacementMethod::Poisson if self.spacing.is_some() => {
                let mut patterns = placer.templates.iter().flat_map(|template| &template.patterns);
                has_required_rooms
                    || level.get_multi_sector_grid().is_some()
                    || !placer.pins.is_empty()
                    || level.stair_area.is_some()
                    || patterns.any(|pattern| pattern.center != pattern.floor.rect().get_center())
            }
            PlacementMethod::Poisson | PlacementMethod::Scatter => false,
        }
    }

    fn compile_zone(&self, zone: &PlacementZone) -> Result<CompiledPlacementZone, CompileError> {
        Ok(CompiledPlacementZone {
            within: FractionalRect::new(Some(zone.within))?,
            side_range: resolve_side_range(zone.size.unwrap_or(self.size))?,
            min_count: zone.min_count,
        })
    }

    fn find_template_index(&self, name: &str) -> Result<usize, String> {
        let names = self.templates.iter().map(|template| template.name.as_str());
        let index = names.clone().position(|candidate| candidate == name);
        index.ok_or_else(|| format_unknown_name("template", name, names))
    }

    fn compile_pin(&self, pin: &Pin, level: &LevelState) -> Result<CompiledFixedRoom, CompileError> {
        let corner = Point::new(pin.at[0], pin.at[1]);
        let is_in_interior = level.grid.is_some_and(|grid| grid.area.with_margin(-1).contains_point(corner));
        if !is_in_interior || Rect::new(corner.x, corner.y, 1, 1).check_window().is_err() {
            return Err(CompileError::new_invalid_parameter(
                "pins.at",
                format!("{:?}", pin.at),
                "a cell inside the map and not on its edge",
            ));
        }
        Ok(CompiledFixedRoom {
            corner,
            sides: pin.size.map(i64::from),
            template: pin.template.as_deref().map(|name| self.find_template_index(name)).transpose()?,
            kind: level.requirements.kinds.find_optional_index(pin.kind.as_deref())?,
        })
    }

    fn compile_templates(&self, level: &LevelState) -> Result<Vec<CompiledTemplate>, CompileError> {
        let mut templates = Vec::new();
        for (number, template) in (1..).zip(&self.templates) {
            let name = template.get_display_name(number);
            let patterns = template
                .compile_patterns(&level.requirements.kinds)
                .map_err(|message| format!("template `{name}`: {message}"))?;
            templates.push(CompiledTemplate {
                name,
                patterns,
                weight: template.weight,
                count: template.count,
            });
        }
        Ok(templates)
    }

    /// Compiles the zones, pins and templates, and validates them against the level.
    fn build_placer(
        &self,
        context: &mut CompileContext,
        level: &LevelState,
    ) -> Result<ScatterPlacer, CompileError> {
        let mut placer = ScatterPlacer {
            placement: self.placement,
            count: self.count as usize,
            count_parameter: context.qualify_parameter("count"),
            required: self.required,
            max_attempts: self.tries,
            spacing: self.spacing.map(i64::from),
            is_placement_strict: false,
            zones: self.zones.iter().map(|zone| self.compile_zone(zone)).collect::<Result<_, _>>()?,
            pins: self.pins.iter().map(|pin| self.compile_pin(pin, level)).collect::<Result<_, _>>()?,
            templates: self.compile_templates(level)?,
            template_fraction: self.template_share,
        };
        placer.is_placement_strict = self.needs_strict_placement(&placer, level) && context.use_revision(2);
        check_spacing(&placer, level)?;
        check_fixed_kinds(&placer, level)?;
        Ok(placer)
    }

    /// Estimates the number of positions that one attempt tests in `square`.
    fn estimate_work(&self, square: Rect) -> u64 {
        let room_count = u64::from(self.count).min(square.count_cells() / 9 + 16);
        room_count * u64::from(self.tries).min(64)
    }
}

impl StepDefinition for Rooms {
    const OP: &'static str = "rooms";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        let requirements = &mut state.get_value_or_default::<LevelState>().requirements;
        requirements.has_rooms = true;
        requirements.has_templates |= !self.templates.is_empty();
        requirements.pin_areas.extend(self.pins.iter().map(|pin| self.get_pin_area(pin)));
        let markers = self.templates.iter().flat_map(|template| template.markers.values());
        state.get_value_or_default::<DeclaredNames>().style_keys.extend(markers.cloned());
    }

    fn list_relaxable_rules(&self) -> &[&str] {
        &["count"]
    }

    fn relax_rule(&mut self, _rule: &str) {
        self.required = false;
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            let square = choose_grid(context, level, self.scope, self.sector)?;
            let scatter_placer = self.build_placer(context, level)?;
            for template in &scatter_placer.templates {
                level.templates.push((template.name.clone(), template.patterns[0].clone()));
            }
            let parameters = RoomParameters {
                side_range: resolve_side_range(self.size)?,
                max_aspect: self.aspect,
                padding: self.padding.into(),
                shapes: &self.shapes,
                builds_walls: self.walls,
                mark: self.mark.as_deref(),
            };
            let mut options = parameters.compile_options(context, level)?;
            let has_other_floor = context.has_layer(FLOOR) && !level.has_only_layout_floor;
            options.builds_template_walls =
                !self.walls && has_other_floor && !self.templates.is_empty() && context.use_revision(2);

            let min_side = find_shortest_side(&scatter_placer, parameters.side_range[0]);
            let required_count = if self.required { self.count.into() } else { 0 };
            check_room_capacity(context, level, &options, square, min_side, required_count);
            context.add_fixed_work(self.estimate_work(square));
            self.warn_about_ignored_parameters(context);

            let padding_parameter = context.qualify_parameter("padding");
            let requested_padding = u64::from(self.padding);
            let actual_padding = options.padding as u64;
            parameters.add_placement_pass(context, level, options, move |placer| {
                placer.layout.record_adjustment(&padding_parameter, requested_padding, actual_padding);
                scatter_placer.place_rooms(placer)
            })
        })
    }
}
