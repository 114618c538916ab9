//! Distances, shortest paths and visibility on a floor plane, which may be generated or loaded.

mod costs;
mod distance;
mod jump;
mod padded_grid;
mod queue;
mod scenarios;
mod sight;
mod spatial_queries;

use std::fmt;
use std::str::FromStr;

pub use costs::{cheapest_path, cheapest_path_over};
pub(crate) use distance::find_diameter_endpoints;
pub use distance::{Distances, octile_distances};
pub use jump::Pathfinder;
pub use scenarios::{Scenario, check_scenario_count, generate_agent_scenarios, generate_scenarios};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sight::{Sight, field_of_view, line_of_sight};
pub use spatial_queries::{chokepoints, clearance, nearest_floor};

use crate::error::ArgumentError;
use crate::{Error, Point};

/// The cost of a horizontal or vertical step. Costs are fixed-point numbers, so that sums are exact and ties
/// resolve identically on every platform.
const STRAIGHT_COST: u64 = 1 << 30;
/// The cost of a diagonal step: `STRAIGHT_COST` times sqrt 2, rounded.
const DIAGONAL_COST: u64 = 1_518_500_250;

/// The set of moves that are allowed for an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moves {
    /// Moves up, down, left and right, at a cost of 1.
    Four,
    /// Also moves diagonally at a cost of sqrt 2, if both cells adjacent to the diagonal are floor.
    Octile,
}

impl Moves {
    /// Returns the `(dx, dy)` of each allowed step. The four orthogonal steps precede the diagonal steps.
    fn get_directions(self) -> &'static [(i64, i64)] {
        &[(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
            [..if self == Self::Four { 4 } else { 8 }]
    }

    /// Returns the cost of a shortest path from `from` to `to` on a map without walls.
    #[inline(always)]
    fn compute_cost(self, from: Point, to: Point) -> u64 {
        let (dx, dy) = (from.x.abs_diff(to.x), from.y.abs_diff(to.y));
        let diagonal_count = if self == Self::Four { 0 } else { dx.min(dy) };
        (dx + dy - 2 * diagonal_count) * STRAIGHT_COST + diagonal_count * DIAGONAL_COST
    }
}

impl FromStr for Moves {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "four" | "4" => Ok(Self::Four),
            "octile" => Ok(Self::Octile),
            _ => Err(ArgumentError::new_unknown_name("movement mode", name, ["four", "octile"]).into()),
        }
    }
}

/// A path from a start cell to a goal cell.
#[derive(Clone, PartialEq, Eq)]
pub struct Path {
    /// The waypoints from the start to the goal. Each segment is horizontal, vertical or diagonal.
    corners: Vec<Point>,
}

impl Path {
    /// Returns the waypoints in order: the start, the intermediate waypoints, and the goal. Every cell at which the
    /// direction changes is a waypoint.
    #[inline]
    pub fn get_corners(&self) -> &[Point] {
        &self.corners
    }

    /// Returns every cell of the path, from the start to the goal.
    pub fn cells(&self) -> impl Iterator<Item = Point> {
        let segment_cells = self.corners.iter().zip(&self.corners[1..]).flat_map(|(&from, to)| {
            let (dx, dy) = (to.x - from.x, to.y - from.y);
            (1..=dx.abs().max(dy.abs()))
                .map(move |step| from.with_offset(step * dx.signum(), step * dy.signum()))
        });
        self.corners[..1].iter().copied().chain(segment_cells)
    }

    /// Returns the length of the path, counting 1 per straight step and sqrt 2 per diagonal step.
    pub fn length(&self) -> f64 {
        let mut step_counts = [0; 2];
        for (from, to) in self.corners.iter().zip(&self.corners[1..]) {
            step_counts[usize::from(from.x != to.x && from.y != to.y)] +=
                from.x.abs_diff(to.x).max(from.y.abs_diff(to.y));
        }
        step_counts[0] as f64 + step_counts[1] as f64 * std::f64::consts::SQRT_2
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.corners.iter().map(|corner| (corner.x, corner.y))).finish()
    }
}
