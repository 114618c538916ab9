//! Contour tracing: the boundaries of regions as polygons.

use delvegen_core::topology::{Adjacency, Regions};
use delvegen_dungeon::features::Facing;

use crate::{BitPlane, Point};

/// The boundary of a 4-connected region. A ring lists only its corner vertices, and has the region on its right:
/// with y down, the outer ring runs clockwise. Rings may touch at a corner, but never cross.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// The exterior ring.
    pub outer: Vec<Point>,
    /// One interior ring for each hole.
    pub holes: Vec<Vec<Point>>,
}

/// Returns the outline of each region of set cells, in the row-major order of the regions' first cells.
pub fn trace_outlines(plane: &BitPlane) -> Vec<Outline> {
    let regions = Regions::of(plane, Adjacency::Four);
    let bounds = plane.rect();
    let mut outlines = vec![Outline::default(); regions.len()];
    // Every ring contains the top edge of some cell. This plane marks the boundary top edges not yet traced.
    let mut untraced_edges = plane.clone();
    for y in bounds.ys().skip(1) {
        for (word, above) in untraced_edges.get_row_mut(y).iter_mut().zip(plane.get_row(y - 1)) {
            *word &= !above;
        }
    }
    for (y, word_index) in
        bounds.ys().flat_map(|y| (0..plane.get_stride()).map(move |word_index| (y, word_index)))
    {
        while let word @ 1.. = untraced_edges.get_row(y)[word_index] {
            let start = Point::new(bounds.x0 + word_index as i64 * 64 + i64::from(word.trailing_zeros()), y);
            let ring = trace_ring(plane, start, &mut untraced_edges);
            match regions.get_region_at(start.x, start.y).map(|region| &mut outlines[region]) {
                Some(outline) if outline.outer.is_empty() => outline.outer = ring,
                Some(outline) => outline.holes.push(ring),
                None => {}
            }
        }
    }
    outlines
}

/// Traces a ring from the corner `start`, heading east with the set cells on the right, and returns its vertices.
/// Clears each top edge that it follows in `untraced_edges`.
fn trace_ring(plane: &BitPlane, start: Point, untraced_edges: &mut BitPlane) -> Vec<Point> {
    /// For each direction, the offset from a corner to the cell that is ahead and to the right.
    const AHEAD_RIGHT_OFFSETS: [(i64, i64); 4] = [(0, -1), (0, 0), (-1, 0), (-1, -1)];
    const EAST: usize = Facing::East as usize;
    let mut ring = vec![start];
    let mut position = start;
    let mut direction = EAST;
    loop {
        if direction == EAST {
            untraced_edges.set(position.x, position.y, false);
        }
        position = Facing::ALL[direction].offset_cell(position, 1);
        let [is_right_set, is_left_set] = [direction, direction + 3].map(|direction| {
            let (dx, dy) = AHEAD_RIGHT_OFFSETS[direction % 4];
            plane.get(position.x + dx, position.y + dy)
        });
        let clockwise_turns = match (is_right_set, is_left_set) {
            (false, _) => 1,
            (true, true) => 3,
            (true, false) => 0,
        };
        let next_direction = (direction + clockwise_turns) % 4;
        if position == start && next_direction == EAST {
            return ring;
        }
        if next_direction != direction {
            ring.push(position);
        }
        direction = next_direction;
    }
}
