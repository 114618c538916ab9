//! Breadth-first search with one bit for each cell, for maps on which a distance array would be too large.

use delvegen_core::scratch::with_scratch;
use delvegen_core::{BitPlane, Point, memory};

/// The maximum cell count for which [`Distances`](delvegen_core::paths::Distances) is used instead of this module.
/// It is faster, but allocates up to 8 bytes for each cell.
pub(super) const MAX_DENSE_CELLS: u64 = 1 << 22;

/// Calls `visit` with each 4-connected distance from `start`, in ascending order, and the floor cells at that
/// distance. The cells have the same order as in `Distances::iter_cells`.
pub(super) fn visit_cells_by_distance(floor: &BitPlane, start: Point, mut visit: impl FnMut(u32, &[Point])) {
    with_scratch(|(closed, frontier, next_frontier): &mut (BitPlane, Vec<Point>, Vec<Point>)| {
        closed.copy_rect_from(floor, floor.rect());
        closed.invert();
        frontier.clear();
        if closed.insert_cell(start) {
            frontier.push(start);
        }
        let mut distance = 0;
        while !frontier.is_empty() {
            visit(distance, frontier);
            next_frontier.clear();
            for cell in frontier.iter() {
                for (dx, dy) in [(1, 0), (0, 1), (-1, 0), (0, -1)] {
                    if closed.insert_cell(cell.with_offset(dx, dy)) {
                        memory::push_item(next_frontier, cell.with_offset(dx, dy));
                    }
                }
            }
            std::mem::swap(frontier, next_frontier);
            distance += 1;
        }
    });
}
