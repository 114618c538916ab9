//! Minimum-cost paths on a grid with a cost per cell.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};

use super::{Moves, Path, STRAIGHT_COST};
use crate::{Material, Materials, Point, Rect};

/// Returns the minimum-cost path from `from` to `to` within `rect` and its cost, using A*, or `None` if there
/// is no path.
///
/// Entering the cell (x, y) costs `cost(x, y)`, multiplied by sqrt 2 for a diagonal step. A cell whose cost is
/// `None` is impassable, and a diagonal step cannot cut its corner.
///
/// `min_cost` is a lower bound on every cell's cost. A higher bound reduces the searched area. If the goal is
/// unreachable, every reachable cell is stored in memory, so memory use is bounded only by the area of `rect`.
pub fn cheapest_path(
    rect: Rect,
    (from, to): (Point, Point),
    moves: Moves,
    min_cost: u32,
    cost: impl Fn(i64, i64) -> Option<u32>,
) -> Option<(Path, f64)> {
    let cost = |x, y| rect.contains(x, y).then(|| cost(x, y)).flatten();
    cost(from.x, from.y).and(cost(to.x, to.y))?;
    let estimate_remaining_cost = |cell: Point| {
        u128::from(moves.compute_cost(
            Point::default(),
            Point::new((to.x - cell.x).abs().min(1 << 32), (to.y - cell.y).abs().min(1 << 32)),
        )) * u128::from(min_cost)
    };
    let mut best_routes = HashMap::from([(from, (0, from))]);
    let mut open_list = BinaryHeap::from([(Reverse(estimate_remaining_cost(from)), 0, from)]);
    while let Some((_, cost_so_far, cell)) = open_list.pop() {
        if cell == to {
            let reversed_cells =
                std::iter::successors(Some(to), |&cell| (cell != from).then(|| best_routes[&cell].1));
            let mut corners: Vec<Point> = reversed_cells.collect();
            corners.reverse();
            return Some((Path { corners }, cost_so_far as f64 / STRAIGHT_COST as f64));
        } else if cost_so_far > best_routes[&cell].0 {
            continue;
        }
        for next in moves.get_directions().iter().map(|&(dx, dy)| cell.with_offset(dx, dy)) {
            let Some(cell_cost) = cost(next.x, cell.y).and(cost(cell.x, next.y)).and(cost(next.x, next.y))
            else {
                continue;
            };
            let cost_so_far =
                cost_so_far + u128::from(moves.compute_cost(cell, next)) * u128::from(cell_cost);
            match best_routes.entry(next) {
                Entry::Occupied(existing) if existing.get().0 <= cost_so_far => {}
                entry => {
                    entry.insert_entry((cost_so_far, cell));
                    open_list.push((Reverse(cost_so_far + estimate_remaining_cost(next)), cost_so_far, next));
                }
            }
        }
    }
    None
}

/// Returns the minimum-cost path like [`cheapest_path`], with a `cost` per material, such as its hardness for
/// an agent that digs.
pub fn cheapest_path_over(
    materials: Materials<'_>,
    endpoints: (Point, Point),
    moves: Moves,
    cost: impl Fn(&Material) -> Option<u32>,
) -> Option<(Path, f64)> {
    let costs: Vec<Option<u32>> = materials.get_palette().iter().map(cost).collect();
    let min_cost = costs.iter().flatten().copied().min()?;
    cheapest_path(materials.get_rect(), endpoints, moves, min_cost, |x, y| {
        *costs.get(usize::from(materials.get_index(x, y)?))?
    })
}
