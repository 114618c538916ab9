//! The `stairs` step.

use delvegen_core::span::FractionalRect;
use delvegen_core::{FLOOR, Rect};
use delvegen_engine::{CompileContext, CompileError, SharedState, StepDefinition, parameters};

use super::choose_grid;
use crate::features::Prefab;
use crate::level::{DeclaredNames, LayoutProgress, PassPhase, compile_layout_step};
use crate::passes::stairs::{StairPlacer, Staircase};
use crate::passes::{KindTable, RoomRole};

parameters! {
    /// Generates the map as one of several storeys. Its `stairs_up` entity is on the same cell as the next storey's
    /// `stairs_down`. The step must precede the room steps, which place rooms around the stairs, or in a cave it
    /// must precede `connect`.
    Stairs {
        /// The number of storeys. Their indices start at 0.
        #[schemars(range(min = 1, max = 1_000_000))]
        storeys: u32 = 3,
        /// The kind of the room that contains `stairs_up`.
        #[serde(skip_serializing_if = "Option::is_none")]
        up: Option<String> = None,
        /// The kind of the room that contains `stairs_down`, by default the entrance.
        #[serde(skip_serializing_if = "Option::is_none")]
        down: Option<String> = None,
        /// The rectangle that contains all stairs: left, top, right and bottom, as fractions from 0 to 1. It should
        /// be inside the rooms' `mask`. The stairs ignore that mask, because it may differ between storeys.
        #[schemars(inner(range(min = 0, max = 1)))]
        within: [f64; 4] = [0.0, 0.0, 1.0, 1.0],
    }
}

impl Stairs {
    fn warn_about_ignored_parameters(&self, context: &mut CompileContext) {
        if self.storeys == 1 {
            context.warn_if_ignored(self.up.is_some(), "up", "with storeys = 1");
            context.warn_if_ignored(self.down.is_some(), "down", "with storeys = 1");
            context.warn_if_ignored(self.within != Self::default().within, "within", "with storeys = 1");
        }
    }

    /// Returns the indices of the room kinds for `up` and `down`.
    fn resolve_room_kinds(&self, kinds: &KindTable) -> Result<[u8; 2], CompileError> {
        let entrance_name =
            kinds.find_index_by_role(RoomRole::Start).map(|index| &*kinds.get_kind(index).name);
        let up_kind = kinds.find_optional_index(self.up.as_deref())?;
        let down_kind = kinds.find_optional_index(self.down.as_deref().or(entrance_name))?;
        for (parameter, index) in [("up", up_kind), ("down", down_kind)] {
            let kind = kinds.get_kind(index);
            if kind.is_farthest() {
                let name = &kind.name;
                return Err(format!(
                    "`{parameter}` = {name:?} conflicts with `{name}.place`, because the stairs determine the \
                     position of that room"
                )
                .into());
            }
        }
        Ok([up_kind, down_kind])
    }

    /// Returns the cells of `square` that may contain stairs, and marks the step as infeasible if they are too few.
    fn compute_stair_area(
        &self,
        context: &mut CompileContext,
        kinds: &KindTable,
        [up_kind, down_kind]: [u8; 2],
        square: Rect,
    ) -> Result<Rect, CompileError> {
        let within = FractionalRect::new(Some(self.within))?
            .intersect_rect(kinds.get_kind(up_kind).within)
            .intersect_rect(kinds.get_kind(down_kind).within);
        let area = within.to_cell_rect(square).intersect_rect(square.with_margin(-1)).with_margin(-2);
        if area.width().max(area.height()) < 4 || area.is_empty() {
            let [width, height] = square.get_size();
            context.mark_infeasible(format!(
                "in {width}x{height}, the intersection of `within` = {:?} with that of the `up` and `down` kinds is \
                 too small for two staircases: the step needs 8x5 cells",
                self.within
            ));
        }
        Ok(area)
    }

    /// Returns the staircases of `storey`: one down unless it is the first, then one up unless it is the last.
    fn build_staircases(&self, storey: u32, [up_kind, down_kind]: [u8; 2]) -> Vec<Staircase> {
        let mut staircases = Vec::new();
        if storey > 0 {
            staircases.push(Staircase {
                lower_storey: storey - 1,
                kind: down_kind,
                is_arrival: true,
                prefab: Prefab::from_kind("stairs_down"),
            });
        }
        if storey + 1 < self.storeys {
            staircases.push(Staircase {
                lower_storey: storey,
                kind: up_kind,
                is_arrival: false,
                prefab: Prefab::from_kind("stairs_up"),
            });
        }
        staircases
    }
}

impl StepDefinition for Stairs {
    const OP: &'static str = "stairs";

    fn declare_shared_state(&self, step_id: &str, state: &mut SharedState) {
        state
            .get_value_or_default::<DeclaredNames>()
            .stairs_steps
            .push((step_id.into(), self.clone().into()));
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            if level.progress != LayoutProgress::Empty
                || level.finalized_by.is_some()
                || level.stair_area.is_some()
            {
                return Err(
                    "`stairs` may occur only once, before every step that places rooms or spawns entities"
                        .into(),
                );
            }
            let square = choose_grid(context, level, None, None)?;
            if level.has_sector_grid() {
                return context.require_whole_map("remove the `stairs` step");
            }
            let storey = level.requirements.storey;
            if storey >= self.storeys {
                return Err(CompileError::new_invalid_parameter(
                    "storey",
                    storey,
                    format!("an index from 0 that is less than `storeys` = {}", self.storeys),
                ));
            }
            self.warn_about_ignored_parameters(context);
            let room_kinds = self.resolve_room_kinds(&level.requirements.kinds)?;
            let stair_area =
                self.compute_stair_area(context, &level.requirements.kinds, room_kinds, square)?;
            level.stair_area = Some(stair_area);
            level.stair_kinds = room_kinds.into();
            let placer = StairPlacer {
                bounds: stair_area,
                staircases: self.build_staircases(storey, room_kinds),
                pins: level.requirements.pin_areas.clone(),
            };
            // If no step places rooms around the stairs, this pass carves the floor around them.
            let floor_id = if level.requirements.has_rooms { None } else { Some(context.edit_plane(FLOOR)?) };
            level.add_pass(context, PassPhase::Build, 0, move |pass| {
                let floor = floor_id.map(|floor_id| pass.canvas.get_plane_mut(floor_id));
                placer.place_stairs(pass.layout, floor, pass.root_seed);
                Ok(())
            })
        })
    }
}
