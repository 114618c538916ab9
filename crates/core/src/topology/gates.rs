//! Gates: the floor crossings between adjacent sectors.

use crate::grid::BitPlane;
use crate::{Point, Rect, Seed};

/// Ensures that floor crosses each side of `sector` beyond which `floor_bounds` has cells.
///
/// The two sectors that share a side read the same two rows or columns and derive the same seed, so they select the
/// same gate. If each sector then connects all of its own floor, the world is one region.
pub(super) fn open_gates(floor: &mut BitPlane, sector: Rect, floor_bounds: Rect, seed: Seed) {
    let Rect { x0, y0, x1, y1 } = sector;
    let sides = [
        (x0 > floor_bounds.x0, Point::new(x0, y0), (0, 1), sector.height()),
        (x1 < floor_bounds.x1, Point::new(x1, y0), (0, 1), sector.height()),
        (y0 > floor_bounds.y0, Point::new(x0, y0), (1, 0), sector.width()),
        (y1 < floor_bounds.y1, Point::new(x0, y1), (1, 0), sector.width()),
    ];
    // All four gates are selected before any is dug, so that a new gate is never detected as an existing
    // crossing of another side.
    let gates = sides.map(|(has_neighbor, start, (dx, dy), length)| {
        let get_cell_pair = |offset: u64| {
            let cell = start.with_offset(dx * offset as i64, dy * offset as i64);
            [cell, cell.with_offset(-dy, -dx)]
        };
        let is_crossing = |offset| get_cell_pair(offset).iter().all(|cell| floor.get(cell.x, cell.y));
        (has_neighbor && !(0..length).any(is_crossing)).then(|| {
            get_cell_pair(
                seed.mix_index(start.x).mix_index(start.y).mix_index(dx).to_stream().sample_below(length),
            )
        })
    });
    for cell in gates.into_iter().flatten().flatten() {
        floor.set(cell.x, cell.y, true);
    }
}
