//! A* search for a corridor, with a penalty for each turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use delvegen_core::{Point, Rect, memory};

use crate::features::Facing;

/// The cost of a turn, in steps.
const TURN_COST: u32 = 3;
/// The flag of a visited cell. The low 2 bits of a cell's flags store its entry direction.
const VISITED_FLAG: u8 = 4;
const START_FLAG: u8 = 8;

#[derive(Default)]
pub(super) struct AStarSearch {
    cell_flags: Vec<u8>,
    /// The open set. From the high bits down, each entry packs the estimated total cost, the heuristic, the
    /// cell and its flags.
    open_set: BinaryHeap<Reverse<u128>>,
}

impl AStarSearch {
    /// Searches `window` from `starts` for a cell of `goal_bounds` at which `find_goal` returns a value.
    ///
    /// Returns that value and the initial direction, and writes the start, the turns and the end to `path`.
    /// Returns `None` if no goal is reachable through cells that satisfy `is_clear`.
    #[inline]
    pub fn find_path<T>(
        &mut self,
        window: Rect,
        starts: impl Iterator<Item = (Point, Facing)>,
        goal_bounds: Rect,
        is_clear: impl Fn(Point) -> bool,
        find_goal: impl Fn(Point) -> Option<T>,
        path: &mut Vec<Point>,
    ) -> Option<(T, Facing)> {
        let Self { cell_flags, open_set } = self;
        cell_flags.clear();
        memory::reserve_capacity(cell_flags, window.count_cells() as usize);
        cell_flags.resize(window.count_cells() as usize, 0);
        open_set.clear();
        let pack_entry = |cell: Point, flags: u8, cost: u32| {
            let [dx, dy] =
                goal_bounds.compute_gaps(Rect::new_square(cell, 1)).map(|gap| (gap + 1).max(0) as u32);
            let heuristic = dx + dy + TURN_COST * u32::from(dx > 0 && dy > 0);
            let packed_cell =
                ((cell.x - window.x0) as u64) << 32 | ((cell.y - window.y0) as u64) << 4 | u64::from(flags);
            Reverse(
                u128::from(cost + heuristic) << 96 | u128::from(heuristic) << 64 | u128::from(packed_cell),
            )
        };
        let get_heading = |flags: u8| Facing::ALL[usize::from(flags & 3)];
        open_set.extend(
            starts
                .filter(|&(cell, _)| is_clear(cell))
                .map(|(cell, heading)| pack_entry(cell, heading as u8 | VISITED_FLAG | START_FLAG, 0)),
        );
        while let Some(Reverse(state)) = open_set.pop() {
            let estimated_cost = (state >> 96) as u32;
            let heuristic = (state >> 64) as u32;
            let mut flags = state as u8 & 15;
            let mut cell =
                window.get_origin().with_offset(((state >> 32) as u32).into(), (state as u32 >> 4).into());
            if cell_flags[window.get_cell_index(cell)] != 0 {
                continue;
            }
            cell_flags[window.get_cell_index(cell)] = flags;
            if let Some(goal) = (heuristic == 0).then(|| find_goal(cell)).flatten() {
                path.clear();
                path.push(cell);
                while flags & START_FLAG == 0 {
                    cell = get_heading(flags).offset_cell(cell, -1);
                    if std::mem::replace(&mut flags, cell_flags[window.get_cell_index(cell)]) != flags {
                        path.push(cell);
                    }
                }
                path.push(cell);
                path.reverse();
                return Some((goal, get_heading(flags)));
            }
            if open_set.capacity() - open_set.len() < Facing::ALL.len() {
                memory::check_reservation(
                    open_set.try_reserve(Facing::ALL.len()),
                    size_of_val(open_set.as_slice()) as u64,
                );
            }
            for direction in Facing::ALL {
                let next = direction.offset_cell(cell, 1);
                let turn_cost = TURN_COST * u32::from(direction != get_heading(flags));
                if is_clear(next) && cell_flags[window.get_cell_index(next)] == 0 {
                    open_set.push(pack_entry(
                        next,
                        direction as u8 | VISITED_FLAG,
                        estimated_cost - heuristic + 1 + turn_cost,
                    ));
                }
            }
        }
        None
    }
}
