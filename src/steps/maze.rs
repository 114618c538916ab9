//! The `maze` step.

use delvegen_core::carve::{MazeAlgorithm, MazeCarver};
use delvegen_core::memory;
use delvegen_engine::{
    CompileContext, CompileError, ConnectivityEffect, ProcessingScope, Reach, SectorGrid, StepDefinition,
    parameters,
};

use super::to_threshold;
use crate::FLOOR;

/// The maximum side, in corridors, of a whole-map maze for Wilson's algorithm, whose time is quadratic in the
/// longer side.
const MAX_WILSON_SIDE: u64 = 8192;
/// An upper bound on the scratch memory of the maze algorithms, in bytes per maze cell.
const BYTES_PER_MAZE_CELL: u64 = 16;

parameters! {
    /// Replaces the floor with a maze. Without `loops` or `braid` it is perfect: exactly one path joins any two
    /// positions, in an endless world too. A side of n * (`width` + `wall`) + `wall` cells fits it exactly.
    Maze {
        /// The spanning tree algorithm that chooses the passages.
        algorithm: MazeAlgorithm = MazeAlgorithm::Backtracker,
        /// The width of a corridor, in cells.
        #[schemars(range(min = 1, max = 32))]
        width: u32 = 1,
        /// The thickness of a wall, in cells.
        #[schemars(range(min = 1, max = 32))]
        wall: u32 = 1,
        /// The width of each opening in a wall, by default `width`. A smaller value turns the corridors into rooms.
        #[schemars(range(min = 1, max = 32))]
        #[serde(skip_serializing_if = "Option::is_none")]
        door: Option<u32> = None,
        /// The fraction of the remaining walls that are opened to form loops.
        #[schemars(range(min = 0, max = 1))]
        loops: f64 = 0.0,
        /// The fraction of dead ends that are opened to form loops.
        #[schemars(range(min = 0, max = 1))]
        braid: f64 = 0.0,
        /// The extent that is generated at once, by default `whole` if the map fits in memory. Adjacent sectors
        /// share at most one gate.
        #[serde(skip_serializing_if = "Option::is_none")]
        scope: Option<ProcessingScope> = None,
        /// The side of a sector, in corridors.
        #[schemars(range(min = 32, max = 1024))]
        sector: u32 = 64,
        /// The plane to write.
        into: String = FLOOR.into(),
    }
}

impl Maze {
    fn build_carver(&self, context: &CompileContext) -> Result<MazeCarver, CompileError> {
        let corridor_width = i64::from(self.width);
        let wall_thickness = i64::from(self.wall);
        let maze_bounds = MazeCarver::compute_maze_bounds(
            context.get_bounds(),
            context.get_writable_area(&self.into),
            corridor_width,
            wall_thickness,
        );
        if maze_bounds.is_empty() {
            let min_side = corridor_width + 2 * wall_thickness;
            return Err(format!(
                "no corridor fits with `width` = {corridor_width} and `wall` = {wall_thickness}: the step needs at \
                 least {min_side}x{min_side} cells inside the border"
            )
            .into());
        }
        Ok(MazeCarver {
            algorithm: self.algorithm,
            corridor_width,
            wall_thickness,
            door_width: self.door.unwrap_or(self.width).min(self.width).into(),
            loop_threshold: to_threshold(self.loops),
            braid_threshold: to_threshold(self.braid),
            maze_bounds,
        })
    }

    fn choose_reach(&self, context: &CompileContext, carver: &MazeCarver) -> Result<Reach, CompileError> {
        let longer_side = carver.maze_bounds.width().max(carver.maze_bounds.height());
        let supports_whole = self.algorithm != MazeAlgorithm::Wilson || longer_side <= MAX_WILSON_SIDE;
        if !supports_whole && self.scope == Some(ProcessingScope::Whole) {
            return Err(CompileError::new_invalid_parameter(
                "scope",
                "\"whole\"",
                format!("\"sector\" for a Wilson maze with a side of more than {MAX_WILSON_SIDE} corridors"),
            ));
        }
        if ProcessingScope::is_whole(self.scope, supports_whole, context)? {
            return Ok(Reach::Whole);
        }
        let sector_size = self.sector * carver.get_pitch() as u32;
        let sectors = SectorGrid::new(carver.to_world_rect(carver.maze_bounds), sector_size)?;
        Ok(Reach::Sector(sectors.with_halo(carver.get_halo() as u32)))
    }
}

impl StepDefinition for Maze {
    const OP: &'static str = "maze";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let plane_id = context.write_plane(&self.into)?;
        context.set_connectivity_effect(ConnectivityEffect::ReplacesWithConnected);
        let carver = self.build_carver(context)?;
        context.warn_if_ignored(self.door.is_some_and(|door| door > self.width), "door", "above `width`");
        let reach = self.choose_reach(context, &carver)?;
        context.add_op(reach, move |op| {
            let maze_cell_count = op.area.count_cells() / carver.get_pitch().pow(2) as u64;
            memory::require_available_memory(maze_cell_count * BYTES_PER_MAZE_CELL);
            carver.carve_sector(op.canvas.get_plane_mut(plane_id), op.area, op.seed);
            Ok(())
        });
        Ok(())
    }
}
