//! The `bsp` step.

use delvegen_core::Rect;
use delvegen_engine::{
    CompileContext, CompileError, ProcessingScope, SharedState, StepDefinition, parameters,
};

use super::choose_grid;
use super::placement::{RoomParameters, check_room_capacity};
use crate::level::{LevelState, compile_layout_step};
use crate::limits;
use crate::passes::RoomShape;
use crate::passes::bsp::BspPlacer;

parameters! {
    /// Splits the map recursively by binary space partitioning, and places a room in each leaf. With a `mask`,
    /// rooms are entirely inside the mask.
    Bsp {
        /// The minimum side of a room's floor, in cells.
        #[schemars(range(min = 1, max = 1024))]
        min_room: u32 = 6,
        /// The maximum side of a room's floor, in cells.
        #[schemars(range(min = 1, max = 1024))]
        max_room: u32 = 1024,
        /// The maximum ratio of a room's longer side to its shorter side.
        #[schemars(range(min = 1, max = 1024))]
        aspect: f64 = 3.0,
        /// The minimum number of cells from a leaf's edge to its room's floor, including the wall. It is increased
        /// to reserve space for routed corridors.
        #[schemars(range(min = 1, max = 64))]
        margin: u32 = 1,
        /// The minimum fraction of each side of its leaf that a room covers.
        #[schemars(range(min = 0, max = 1))]
        fill: f64 = 0.5,
        /// The maximum depth of the partition tree.
        #[schemars(range(min = 0, max = 64))]
        depth: u32 = 64,
        /// The room shapes to sample from. Repeat a shape to increase its probability.
        #[schemars(length(min = 1, max = 64))]
        shapes: Vec<RoomShape> = vec![RoomShape::Rectangle],
        /// Whether walls separate the rooms from existing floor.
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

impl Bsp {
    fn validate_room_sides(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Self { min_room, max_room, .. } = *self;
        if max_room < min_room {
            return Err(CompileError::new_invalid_parameter(
                "max_room",
                max_room,
                format!("at least `min_room` = {min_room}"),
            ));
        }
        if !(4..=8).contains(&min_room) {
            let result = if min_room < 4 { "very small rooms" } else { "a few large rooms" };
            context.add_note(format!("`min_room` = {min_room} produces {result}; typical values are 4 to 8"));
        }
        Ok(())
    }

    /// Checks that `square` cannot have more than [`limits::MAX_ROOMS`] rooms whose floors are `gap` cells apart.
    fn check_room_limit(&self, square: Rect, gap: i64) -> Result<(), CompileError> {
        let min_leaf_cells = (i64::from(self.min_room) + gap).pow(2) as u64;
        let max_count = (square.count_cells() / min_leaf_cells).min(1 << self.depth.min(32));
        if max_count > limits::MAX_ROOMS as u64 {
            return Err(format!(
                "`min_room` = {} and `depth` = {} allow {max_count} rooms, which exceeds the limit of {}; use \
                 scope = \"sector\"",
                self.min_room,
                self.depth,
                limits::MAX_ROOMS
            )
            .into());
        }
        Ok(())
    }
}

impl StepDefinition for Bsp {
    const OP: &'static str = "bsp";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        state.get_value_or_default::<LevelState>().requirements.has_rooms = true;
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            self.validate_room_sides(context)?;
            let square = choose_grid(context, level, self.scope, self.sector)?;
            let parameters = RoomParameters {
                side_range: [self.min_room.into(), self.max_room.into()],
                max_aspect: self.aspect,
                padding: 2 * i64::from(self.margin - 1),
                shapes: &self.shapes,
                builds_walls: self.walls,
                mark: self.mark.as_deref(),
            };
            let options = parameters.compile_options(context, level)?;
            check_room_capacity(context, level, &options, square, self.min_room.into(), 0);
            let gap = options.padding + 2;
            self.check_room_limit(square, gap)?;
            let bsp_placer = BspPlacer { gap, max_depth: self.depth, min_fill: (self.fill * 256.0) as i64 };
            let margin_parameter = context.qualify_parameter("margin");
            let requested_margin = u64::from(self.margin);
            let actual_margin = gap as u64 / 2;
            parameters.add_placement_pass(context, level, options, move |placer| {
                placer.layout.record_adjustment(&margin_parameter, requested_margin, actual_margin);
                bsp_placer.place_rooms(placer)
            })
        })
    }
}
