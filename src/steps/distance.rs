//! The `distance` step.

use delvegen_core::grid::PlaneId;
use delvegen_core::kernels::erode_plane_orthogonally;
use delvegen_core::paths::{Distances, nearest_floor};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};

use crate::{BitPlane, FLOOR, Point};

/// The largest `max` for which a local op is cheaper than keeping the whole map in memory.
const MAX_LOCAL_DISTANCE: u32 = 1024;
/// The upper limit of `max`. An `f32` represents every integer up to it exactly.
const MAX_DISTANCE: u32 = 1 << 24;
/// The default of `max`, unless `at` is set.
const DEFAULT_MAX_DISTANCE: u32 = 64;
/// The estimated cost of the breadth-first search per 64-cell word, equivalent to eight loops over the cells.
const COST_PER_WORD: u64 = 8 * 64;

parameters! {
    /// Writes each cell's distance from a source, in 4-way moves over the floor, for later steps to read. The
    /// default source is the nearest wall: the distance is 0 in a wall cell, and 1 beside one.
    Distance {
        /// A plane whose set cells are the sources, if they are floor.
        #[serde(skip_serializing_if = "Option::is_none")]
        from: Option<String> = None,
        /// An `[x, y]` position whose nearest floor cell is the source. It requires the whole map in memory.
        #[serde(skip_serializing_if = "Option::is_none")]
        at: Option<[i64; 2]> = None,
        /// The maximum distance, which is also written to more distant and unreachable cells. The default is 64, or
        /// 2^24 with `at`. A value above 1024 requires the whole map in memory.
        #[schemars(range(min = 1, max = 16_777_216))]
        #[serde(skip_serializing_if = "Option::is_none")]
        max: Option<u32> = None,
        /// The plane whose set cells are passable.
        through: String = FLOOR.into(),
        /// The field to write.
        into: String = "distance".into(),
    }
}

/// The cells from which distances are measured.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DistanceSource {
    Walls,
    Plane(PlaneId),
    Point(Point),
}

impl Distance {
    /// Returns the source that `from` or `at` selects, and declares that the next op reads `from`.
    fn compile_source(&self, context: &mut CompileContext) -> Result<DistanceSource, CompileError> {
        match (&self.from, self.at) {
            (Some(from), Some(at)) => {
                Err(format!("`from` = {from:?} conflicts with `at` = {at:?}: expected only one of them")
                    .into())
            }
            (Some(from), None) => context.read_plane(from).map(DistanceSource::Plane),
            (None, Some(at)) => {
                // `at` is in cells, so it is rounded to the nearest sample.
                let scale = i64::from(context.get_scale());
                let [x, y] = at.map(|coordinate| coordinate.saturating_add(scale / 2).div_euclid(scale));
                Ok(DistanceSource::Point(Point::new(x, y)))
            }
            (None, None) => Ok(DistanceSource::Walls),
        }
    }

    fn get_max_distance(&self) -> u32 {
        self.max.unwrap_or(if self.at.is_some() { MAX_DISTANCE } else { DEFAULT_MAX_DISTANCE })
    }

    fn choose_reach(&self, context: &CompileContext) -> Result<Reach, CompileError> {
        let max_distance = self.get_max_distance();
        if self.at.is_none() && max_distance <= MAX_LOCAL_DISTANCE {
            return Ok(Reach::Local(max_distance.into()));
        }
        context.require_whole_map(&format!("use `from` with a `max` of at most {MAX_LOCAL_DISTANCE}"))?;
        Ok(Reach::Whole)
    }
}

impl StepDefinition for Distance {
    const OP: &'static str = "distance";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let floor_id = context.read_plane(&self.through)?;
        let source = self.compile_source(context)?;
        let output_id = context.write_field(&self.into)?;
        let max_distance = self.get_max_distance();
        let reach = self.choose_reach(context)?;
        context
            .add_op(reach, move |op| {
                with_scratch(|(distances, boundary): &mut (Distances, BitPlane)| {
                    // Indexing borrows the planes and the fields separately.
                    let planes = &op.canvas.planes;
                    let output = &mut op.canvas.fields[output_id.0];
                    let floor = &planes[floor_id.0];
                    match source {
                        DistanceSource::Plane(source_id) => {
                            distances.compute_distances_up_to(
                                floor,
                                planes[source_id.0].cells(),
                                max_distance,
                            );
                        }
                        DistanceSource::Point(point) => {
                            distances.compute_distances_up_to(
                                floor,
                                nearest_floor(floor, point),
                                max_distance,
                            );
                        }
                        DistanceSource::Walls => {
                            // The search starts at the floor cells beside a wall, so 1 is added to its results.
                            erode_plane_orthogonally(floor, boundary);
                            boundary.combine_words(floor.as_words(), |interior, floor| floor & !interior);
                            distances.compute_distances_up_to(floor, boundary.cells(), max_distance);
                        }
                    }
                    let is_from_walls = source == DistanceSource::Walls;
                    let cells = op.area.ys().flat_map(|y| op.area.xs().map(move |x| (x, y)));
                    for (value, (x, y)) in output.as_mut_slice().iter_mut().zip(cells) {
                        let distance = match distances.get(x, y) {
                            Some(move_count) => max_distance.min(move_count + u32::from(is_from_walls)),
                            None if is_from_walls && !floor.get(x, y) => 0,
                            None => max_distance,
                        };
                        *value = distance as f32;
                    }
                });
                Ok(())
            })
            .set_cost_per_word(COST_PER_WORD);
        Ok(())
    }
}
