//! The `walk` step.

use delvegen_core::carve::{MapSide, RandomWalkCarver, WalkerStart};
use delvegen_core::grid::PlaneId;
use delvegen_engine::{
    CompileContext, CompileError, MaterialPainter, ProcessingScope, Reach, SectorGrid, StepDefinition,
    parameters,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MATERIAL, to_threshold};
use crate::{FLOOR, Rect};

/// The maximum total number of cells that the walkers of one map or sector may paint.
const MAX_PAINTED_CELLS: u64 = 1 << 31;
/// The maximum number of cells that the walkers of a sector may paint, for each cell of the sector.
const MAX_PAINTED_CELLS_PER_SECTOR_CELL: u64 = 256;

/// The relative probability of each direction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DirectionWeights {
    /// The weight of a move up.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub up: f64,
    /// The weight of a move down.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub down: f64,
    /// The weight of a move left.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub left: f64,
    /// The weight of a move right.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub right: f64,
}

impl Default for DirectionWeights {
    fn default() -> Self {
        Self { up: 0.25, down: 0.25, left: 0.25, right: 0.25 }
    }
}

parameters! {
    /// Runs random walks, and adds their trails to the floor or paints them with a material.
    Walk {
        /// The number of walkers in the map, or in each sector.
        #[schemars(range(min = 1, max = 1_000_000))]
        walkers: u32 = 5,
        /// The number of moves per walker.
        #[schemars(range(min = 0, max = 1_000_000_000))]
        steps: u64 = 200,
        /// The fraction of the map that the trails must cover for the walks to end. If it is set, `steps` is
        /// ignored. With `scope` = "sector", the actual fraction is lower, because trails overlap.
        #[schemars(range(min = 0, max = 0.9))]
        #[serde(skip_serializing_if = "Option::is_none")]
        floor_share: Option<f64> = None,
        /// The relative probability of each direction. An omitted direction has a weight of 0.25.
        weights: DirectionWeights = DirectionWeights::default(),
        /// The weight of a diagonal move, relative to the two adjacent orthogonal moves.
        #[schemars(range(min = 0, max = 100))]
        diagonal: f64 = 0.0,
        /// The probability of repeating the previous move. A higher value produces longer straight runs.
        #[schemars(range(min = 0, max = 0.999))]
        momentum: f64 = 0.0,
        /// The side of the square that a walker carves, in cells.
        #[schemars(range(min = 1, max = 16))]
        brush: u32 = 1,
        /// The start position of the walkers: by default `center` for a whole map, and `random` with `scope` =
        /// "sector".
        #[serde(skip_serializing_if = "Option::is_none")]
        start: Option<WalkerStart> = None,
        /// The sides of the map at which a walker stops.
        stop_at: Vec<MapSide> = Vec::new(),
        /// The minimum number of cells between a trail and the edge of the map.
        #[schemars(range(min = 0, max = 4096))]
        margin: u32 = 1,
        /// A material to paint instead of carving floor. A solid material forms veins in the wall.
        #[serde(skip_serializing_if = "Option::is_none")]
        material: Option<String> = None,
        /// The layer that the trails are added to: by default `floor`, or `material` if a material is painted.
        #[serde(skip_serializing_if = "Option::is_none")]
        into: Option<String> = None,
        /// The extent that is generated at once, by default `whole` if the map fits in memory.
        #[serde(skip_serializing_if = "Option::is_none")]
        scope: Option<ProcessingScope> = None,
        /// The side of a sector, in cells.
        #[schemars(range(min = 16, max = 4096))]
        sector: u32 = 128,
        /// The maximum distance of a walker outside its sector: it stops between `halo` / 2 and `halo` cells
        /// outside. The value is limited to twice `sector`, so increase both for trails of hundreds of cells.
        #[schemars(range(min = 16, max = 1024))]
        halo: u32 = 64,
    }
}

impl Walk {
    /// Returns `walkers * steps * brush^2`, with `steps` taken as 1 if `floor_share` determines the length.
    fn count_painted_cells(&self) -> u64 {
        let step_count = if self.floor_share.is_some() { 1 } else { self.steps };
        u64::from(self.walkers) * step_count * u64::from(self.brush.pow(2))
    }

    fn get_effective_halo(&self) -> u32 {
        self.halo.min(2 * self.sector)
    }

    /// Checks the parameters that do not depend on the size of the map.
    fn validate_parameters(&self, is_whole: bool) -> Result<(), CompileError> {
        let DirectionWeights { up, down, left, right } = self.weights;
        if up + down + left + right == 0.0 {
            return Err(CompileError::new_invalid_parameter(
                "weights",
                "{ up = 0, down = 0, left = 0, right = 0 }",
                "at least one weight above 0",
            ));
        }
        let painted_cells = self.count_painted_cells();
        let max_painted_cells = if is_whole {
            MAX_PAINTED_CELLS
        } else {
            MAX_PAINTED_CELLS.min(MAX_PAINTED_CELLS_PER_SECTOR_CELL * u64::from(self.sector).pow(2))
        };
        if painted_cells > max_painted_cells {
            return Err(format!(
                "`walkers` * `steps` * `brush`^2 is {painted_cells}, which exceeds the limit of {max_painted_cells}"
            )
            .into());
        }
        if !is_whole && self.start == Some(WalkerStart::Center) {
            return Err(CompileError::new_invalid_parameter(
                "start",
                "\"center\"",
                "a value other than \"center\" with `scope` = \"sector\", because sectors have no common centre; \
                 or set `scope` = \"whole\" on a bounded map",
            ));
        }
        Ok(())
    }

    /// Returns the valid positions of the brush's top-left cell, and checks that `floor_share` is attainable.
    fn compute_brush_bounds(&self, context: &CompileContext, is_whole: bool) -> Result<Rect, CompileError> {
        let Self { margin, brush, .. } = *self;
        let bounds = context.get_bounds();
        let Rect { x0, y0, x1, y1 } =
            bounds.with_margin(-i64::from(margin)).intersect_rect(context.get_floor_area());
        let brush_bounds = Rect::from_ranges(x0..x1 - i64::from(brush) + 1, y0..y1 - i64::from(brush) + 1);
        if brush_bounds.is_empty() {
            let min_side = 2 * margin + brush;
            return Err(format!(
                "no walker fits with `margin` = {margin} and `brush` = {brush}: the step needs a map of at least \
                 {min_side}x{min_side} cells"
            )
            .into());
        }
        // At most 95% of the valid positions count as attainable.
        let max_fraction = (brush_bounds.count_cells() / 20 * 19) as f64 / bounds.count_cells() as f64;
        if let Some(fraction) = self.floor_share
            && is_whole
            && fraction > max_fraction
        {
            return Err(CompileError::new_invalid_parameter(
                "floor_share",
                fraction,
                format!(
                    "at most {max_fraction:.3}, the fraction that walkers can carve inside `margin` = {margin} \
                     and the border"
                ),
            ));
        }
        Ok(brush_bounds)
    }

    fn build_carver(&self, brush_bounds: Rect, is_whole: bool) -> RandomWalkCarver {
        let DirectionWeights { up, down, left, right } = self.weights;
        let get_inset = |side| i64::from(self.stop_at.contains(&side));
        RandomWalkCarver {
            walker_count: self.walkers,
            step_count: self.steps,
            direction_table: RandomWalkCarver::build_direction_table([up, down, left, right], self.diagonal),
            momentum_threshold: to_threshold(self.momentum),
            brush_size: self.brush.into(),
            start: self.start.unwrap_or(if is_whole { WalkerStart::Center } else { WalkerStart::Random }),
            halo: if is_whole { 0 } else { self.get_effective_halo().into() },
            floor_fraction: self.floor_share,
            brush_bounds,
            stop_bounds: Rect::from_ranges(
                brush_bounds.x0 + get_inset(MapSide::Left)..brush_bounds.x1 - get_inset(MapSide::Right),
                brush_bounds.y0 + get_inset(MapSide::Top)..brush_bounds.y1 - get_inset(MapSide::Bottom),
            ),
        }
    }

    /// Adds the op that runs the walks, and returns the private plane to which it writes their trails.
    fn add_trail_op(&self, context: &mut CompileContext) -> Result<PlaneId, CompileError> {
        let is_whole = ProcessingScope::is_whole(self.scope, true, context)?;
        context.add_fixed_work(self.count_painted_cells());
        self.validate_parameters(is_whole)?;
        let brush_bounds = self.compute_brush_bounds(context, is_whole)?;
        let carver = self.build_carver(brush_bounds, is_whole);
        let halo = self.get_effective_halo();
        let reach = if is_whole {
            Reach::Whole
        } else {
            Reach::Sector(SectorGrid::new(context.get_bounds(), self.sector)?.with_halo(halo))
        };
        let view_cells = u64::from(self.sector + 2 * halo).pow(2);
        let cost_per_word = 64 + self.count_painted_cells().saturating_mul(64) / view_cells;
        let trail_id = context.write_private_plane();
        context
            .add_op(reach, move |op| {
                carver.carve_sector(op.canvas.get_plane_mut(trail_id), op.area, op.seed);
                Ok(())
            })
            .set_cost_per_word(cost_per_word);
        Ok(trail_id)
    }
}

impl StepDefinition for Walk {
    const OP: &'static str = "walk";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let trail_id = self.add_trail_op(context)?;
        if self.walkers == 1 && self.material.is_none() {
            context.add_note(
                "`walkers` = 1 tends to produce one off-centre region; 3 or more cover a map more evenly",
            );
        }
        match &self.material {
            Some(material) => {
                add_paint_op(context, trail_id, self.into.as_deref().unwrap_or(MATERIAL), material)
            }
            None => add_carve_op(context, trail_id, self.into.as_deref().unwrap_or(FLOOR)),
        }
    }
}

/// Adds an op that paints the cells of the trails with `material`.
fn add_paint_op(
    context: &mut CompileContext,
    trail_id: PlaneId,
    layer: &str,
    material: &str,
) -> Result<(), CompileError> {
    let painter = MaterialPainter::new(context, layer)?;
    let material_index = painter.find_material(material)?;
    context.read_private_plane(trail_id);
    painter.add_op(context, move |strip| {
        strip.paint_material(material_index, |cells, planes, _| {
            cells.combine_words(planes[trail_id.0].get_band(cells.rect()), |cells, trail| cells & trail);
        });
    });
    Ok(())
}

/// Adds an op that sets the cells of the trails in the plane `layer`, which is created if it does not exist.
fn add_carve_op(context: &mut CompileContext, trail_id: PlaneId, layer: &str) -> Result<(), CompileError> {
    let is_existing = context.has_layer(layer);
    let plane_id = if is_existing { context.edit_plane(layer)? } else { context.write_plane(layer)? };
    context.read_private_plane(trail_id);
    context.add_op(Reach::Local(0), move |op| {
        if let Ok([plane, trail]) = op.canvas.planes.get_disjoint_mut([plane_id.0, trail_id.0]) {
            plane.combine_words(
                trail.as_words(),
                |cells, trail| if is_existing { cells | trail } else { trail },
            );
        }
        Ok(())
    });
    Ok(())
}
