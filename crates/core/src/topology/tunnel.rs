//! Carving of one tunnel between two cells.

use std::hint::select_unpredictable;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grid::BitPlane;
use crate::scratch::with_scratch;
use crate::seed::RandomStream;
use crate::{Point, Rect, Seed};

/// The shape of the tunnels that connect regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TunnelShape {
    /// Two or three cells wide, with random bends that resemble a natural cave.
    Winding,
    /// One cell wide along the direct line, which removes the fewest wall cells.
    Straight,
}

/// The maximum length of a segment of a winding tunnel on either axis, in cells. Longer segments are subdivided.
const MAX_SEGMENT_LENGTH: i64 = 5;
/// The number of winding tunnels whose random streams are created at a time.
const TUNNEL_BATCH_LEN: usize = 64;

/// Digs a tunnel within `floor_bounds` between each pair of `endpoints`. A pair is hashed into `seed`, so two sectors
/// that select the same endpoints dig the same tunnel.
pub(super) fn dig_tunnels(
    floor: &mut BitPlane,
    floor_bounds: Rect,
    endpoints: impl Iterator<Item = [Point; 2]>,
    seed: Seed,
    tunnels: TunnelShape,
) {
    let mut endpoints = endpoints.map(|[a, b]| (a.min(b), a.max(b)));
    if tunnels == TunnelShape::Straight {
        return endpoints
            .flat_map(|(from, to)| iter_line_cells(from, to))
            .for_each(|cell| _ = floor.insert_cell(cell));
    }
    let floor_bounds = floor_bounds.intersect_rect(floor.rect());
    let add_stream = |(from, to): (Point, Point)| {
        (from, to, seed.mix_index(from.x).mix_index(from.y).mix_index(to.x).mix_index(to.y).to_stream())
    };
    with_scratch(|batch: &mut Vec<(Point, Point, RandomStream)>| {
        loop {
            // Hashing has a long latency, which overlaps between tunnels only in a loop without other branches.
            batch.extend(endpoints.by_ref().take(TUNNEL_BATCH_LEN).map(add_stream));
            if batch.is_empty() {
                break;
            }
            for (from, to, random) in batch.drain(..) {
                WindingTunnelCarver { floor, floor_bounds, random }.dig_winding_path(from, to);
            }
        }
    });
}

/// Returns the cells of a shortest 4-connected path from `from` to `to`, both included, that approximates the
/// straight line (Bresenham's algorithm).
#[inline]
pub fn iter_line_cells(from: Point, to: Point) -> impl Iterator<Item = Point> {
    let (dx, dy) = (to.x - from.x, to.y - from.y);
    let mut cell = from;
    let mut error = dx.abs() - dy.abs();
    (0..=from.compute_manhattan_distance(to)).map(move |_| {
        let is_horizontal = error > 0;
        let next =
            if is_horizontal { cell.with_offset(dx.signum(), 0) } else { cell.with_offset(0, dy.signum()) };
        error += if is_horizontal { -2 * dy.abs() } else { 2 * dx.abs() };
        std::mem::replace(&mut cell, next)
    })
}

struct WindingTunnelCarver<'a> {
    floor: &'a mut BitPlane,
    floor_bounds: Rect,
    random: RandomStream,
}

impl WindingTunnelCarver<'_> {
    /// Digs from `from` to `to` by recursive midpoint displacement, which produces bends at every scale.
    fn dig_winding_path(&mut self, from: Point, to: Point) {
        let (dx, dy) = (to.x - from.x, to.y - from.y);
        let length = dx.abs().max(dy.abs());
        if length <= MAX_SEGMENT_LENGTH {
            return self.dig_segment(from, to);
        }
        let displacement = 2 + self.random.sample_below(length as u64 / 4) as i64;
        let displacement = if self.random.sample_below(2) == 0 { displacement } else { -displacement };
        let (displacement_x, displacement_y) =
            if dx.abs() > dy.abs() { (0, displacement) } else { (displacement, 0) };
        let midpoint = from.with_offset(dx / 2, dy / 2);
        let bends = [
            midpoint.with_offset(displacement_x, displacement_y),
            midpoint.with_offset(-displacement_x, -displacement_y),
        ];
        let bend =
            bends.into_iter().find(|bend| self.floor_bounds.contains(bend.x, bend.y)).unwrap_or(midpoint);
        self.dig_winding_path(from, bend);
        self.dig_winding_path(bend, to);
    }

    /// Digs a straight segment with a 2x2 brush or, with probability 1/4, a rounded brush of 6 cells.
    ///
    /// The segment and its brush fit in 8x8 cells, which are accumulated in one word as bit `8 * row + column`.
    fn dig_segment(&mut self, from: Point, to: Point) {
        let random_bits = self.random.sample_word();
        // The brush is within 3x3 cells. `side_x` and `side_y` are 0 or 2, and the center is at 1.
        let (side_x, side_y) = (random_bits & 2, random_bits >> 1 & 2);
        let to_bit = |column: u64, row: u64| 1_u64 << (8 * row + column);
        let square = to_bit(1, 1) | to_bit(side_x, 1) | to_bit(1, side_y) | to_bit(side_x, side_y);
        let rounded = square | to_bit(2 - side_x, 1) | to_bit(1, 2 - side_y);
        let brush = select_unpredictable(random_bits >> 3 & 3 == 0, rounded, square);
        let corner = Point::new(from.x.min(to.x), from.y.min(to.y));
        let cells = iter_line_cells(from, to)
            .fold(0, |cells, center| cells | brush << (8 * (center.y - corner.y) + center.x - corner.x));
        self.floor.insert_block(corner.with_offset(-1, -1), cells, self.floor_bounds);
    }
}
