//! Shortest paths by jump point search.
//!
//! Among the many paths of equal length, the search follows only the canonical paths, which turn at jump points:
//! cells that have a floor neighbour directly after a wall on the same side (a forced neighbour). Walls and
//! jump points are precomputed as bit sets for both rows and columns, so a straight jump is one scan for a set
//! bit.
//!
//! ```text
//! push the start
//! while the open list may contain a key below best_cost:
//!     pop a node, and skip it if it is stale
//!     jump in its incoming direction, and towards each forced neighbour
//! straight jump: scan to the next stop bit; relax the goal if it is passed, else the stop cell if it is floor
//! diagonal jump: step one cell at a time, with a straight jump along both axes from each cell
//! ```
//!
//! The open list is only approximately ordered. The result is still optimal, because a node is reopened
//! whenever its cost decreases, and the search continues until no key can be below `best_cost`.

use std::sync::Arc;

use super::queue::BucketQueue;
use super::{Moves, Path, STRAIGHT_COST};
use crate::grid::{BitPlane, Field};
use crate::topology::{Adjacency, Regions};
use crate::{Point, Rect, Result};

type Direction = (i64, i64);

/// The rows of a map, or its columns as transposed rows, with the cells at which a straight jump stops.
struct ScanLines {
    floor: BitPlane,
    /// The walls and jump points for forward scans (index 0) and backward scans (index 1).
    stop_bits: [Vec<u64>; 2],
}

impl ScanLines {
    /// Computes the stop bits of `floor`, 64 cells at a time:
    ///
    /// ```text
    /// openings(line) = floor(line) & !(floor(line) shifted by one cell in the scan direction)
    /// stop_bits(line) = !floor(line) | openings(line - 1) | openings(line + 1)
    /// ```
    ///
    /// `floor` must have a border of wall, which guarantees that every scan stops within its line.
    fn new(floor: BitPlane) -> Self {
        let words = floor.as_words();
        let stride = floor.get_stride();
        let get_word = |index: usize| words.get(index).copied().unwrap_or(0);
        let stop_bits = [true, false].map(|is_forward| {
            let get_preceding_cells = |index: usize| match is_forward {
                true => get_word(index) << 1 | get_word(index.wrapping_sub(1)) >> 63,
                false => get_word(index) >> 1 | get_word(index.wrapping_add(1)) << 63,
            };
            let get_openings = |index: usize| get_word(index) & !get_preceding_cells(index);
            (0..words.len())
                .map(|index| {
                    !words[index] | get_openings(index.wrapping_sub(stride)) | get_openings(index + stride)
                })
                .collect()
        });
        Self { floor, stop_bits }
    }

    /// Returns the position of the first stop bit after `position` in the scan direction of `line`, and whether
    /// that cell is floor.
    #[inline(always)]
    fn find_stop_bit(&self, position: i64, line: i64, is_forward: bool) -> (i64, bool) {
        let from = line as usize * self.floor.get_stride() * 64 + position as usize;
        let stop = if is_forward {
            let stop_bits = &self.stop_bits[0];
            let mut index = from / 64;
            let mut bits = stop_bits[index] & (u64::MAX - 1) << (from % 64);
            while bits == 0 {
                index += 1;
                bits = stop_bits[index];
            }
            index * 64 + bits.trailing_zeros() as usize
        } else {
            let stop_bits = &self.stop_bits[1];
            let mut index = from / 64;
            let mut bits = stop_bits[index] & ((1 << (from % 64)) - 1);
            while bits == 0 {
                index -= 1;
                bits = stop_bits[index];
            }
            index * 64 + bits.ilog2() as usize
        };
        (position + stop as i64 - from as i64, self.floor.as_words()[stop / 64] >> (stop % 64) & 1 == 1)
    }
}

/// The immutable, preprocessed map. Coordinates in `rows` and `columns` are relative to the top-left cell of
/// `rect`, which includes the border of wall.
struct SearchMap {
    rect: Rect,
    rows: ScanLines,
    columns: ScanLines,
    regions: Regions,
}

#[derive(Clone, Copy, Default)]
struct SearchNode {
    cost: u64,
    parent: u32,
    /// The generation of the last search that reached this node. In any other search, the node is unvisited.
    generation: u32,
}

/// Finds shortest paths on one map. Clones share the preprocessed map, so each thread can use its own clone.
#[derive(Clone)]
pub struct Pathfinder {
    map: Arc<SearchMap>,
    moves: Moves,
    goal: Point,
    generation: u32,
    nodes: Vec<SearchNode>,
    /// The cost of the best path to the goal found so far, or `u64::MAX` if there is none.
    best_cost: u64,
    open_list: BucketQueue<OpenEntry>,
}

/// An entry of the open list: a cell, its cost from the start, and the direction in which it was entered.
#[derive(Clone, Copy, Default)]
struct OpenEntry {
    cost: u64,
    cell: [u32; 2],
    direction: [i8; 2],
}

impl Pathfinder {
    /// Preprocesses `floor` for searches with `moves`, in time proportional to its area.
    ///
    /// # Errors
    ///
    /// Returns an error if `floor` with a one-cell border exceeds the size limit of a [`Field`], if it extends
    /// beyond [`Rect::LIMITS`], or if a plane cannot be allocated.
    pub fn new(floor: &BitPlane, moves: Moves) -> Result<Self> {
        let rect = floor.rect().with_margin(1);
        Field::check_size(rect)?;
        if !floor.rect().is_empty() {
            floor.rect().check_window()?;
        }
        let mut rows = floor.crop_to_rect(rect)?;
        rows.set_rect(Rect::new(0, 0, rect.width(), rect.height()));
        let columns = rows.to_transposed()?;
        let regions = Regions::of(floor, Adjacency::Four);
        let map = SearchMap { rect, rows: ScanLines::new(rows), columns: ScanLines::new(columns), regions };
        Ok(Self {
            map: map.into(),
            moves,
            goal: Point::default(),
            generation: 0,
            nodes: Vec::new(),
            best_cost: 0,
            open_list: BucketQueue::default(),
        })
    }

    /// Returns a shortest path from `from` to `to`, or `None` if either cell is not floor or they are not
    /// connected.
    pub fn path(&mut self, from: Point, to: Point) -> Option<Path> {
        let map = Arc::clone(&self.map);
        if map.regions.get_region_at(from.x, from.y)? != map.regions.get_region_at(to.x, to.y)? {
            return None;
        }
        let Rect { x0, y0, .. } = map.rect;
        let start = from.with_offset(-x0, -y0);
        self.begin_search(start, to.with_offset(-x0, -y0));
        while let Some(OpenEntry { cost, cell: [x, y], direction: [dx, dy] }) =
            self.open_list.pop_item_below(self.best_cost)
        {
            let cell = Point::new(x.into(), y.into());
            if cost == self.nodes[self.get_node_index(cell)].cost
                && cost + self.moves.compute_cost(cell, self.goal) < self.best_cost
            {
                self.expand_node(&map, cell, cost, (dx.into(), dy.into()));
            }
        }
        (self.best_cost != u64::MAX).then(|| self.trace_path(start))
    }

    fn begin_search(&mut self, start: Point, goal: Point) {
        if self.generation == u32::MAX || self.nodes.is_empty() {
            self.generation = 0;
            self.nodes = vec![SearchNode::default(); self.map.rect.count_cells() as usize];
        }
        self.goal = goal;
        self.generation += 1;
        self.best_cost = u64::MAX;
        // A jump is at most width + height steps long, and increases the key by at most twice its length.
        let key_range = 2 * (self.map.rect.width() + self.map.rect.height()) * STRAIGHT_COST;
        self.open_list.reset_key_range(self.moves.compute_cost(start, goal), key_range);
        self.relax_node(start, 0, start, (0, 0));
    }

    #[inline(always)]
    fn get_node_index(&self, cell: Point) -> usize {
        cell.y as usize * self.map.rect.width() as usize + cell.x as usize
    }

    /// Records `cost` and `parent` for `cell` if `cost` is below the node's current cost, and then pushes `cell` to the
    /// open list unless it is the goal.
    #[inline(always)]
    fn relax_node(&mut self, cell: Point, cost: u64, parent: Point, (dx, dy): Direction) {
        let index = self.get_node_index(cell);
        let parent = self.get_node_index(parent) as u32;
        let node = &mut self.nodes[index];
        if node.generation != self.generation || cost < node.cost {
            *node = SearchNode { cost, parent, generation: self.generation };
            if cell == self.goal {
                self.best_cost = cost;
            } else {
                let entry =
                    OpenEntry { cost, cell: [cell.x as u32, cell.y as u32], direction: [dx as i8, dy as i8] };
                self.open_list.push_item(cost + self.moves.compute_cost(cell, self.goal), entry);
            }
        }
    }

    /// Jumps from `cell` in its incoming direction and towards each forced neighbour. The start node, whose
    /// direction is (0, 0), jumps in every direction.
    fn expand_node(&mut self, map: &SearchMap, cell: Point, cost: u64, (dx, dy): Direction) {
        let is_floor = |dx, dy| map.rows.floor.get(cell.x + dx, cell.y + dy);
        if (dx, dy) == (0, 0) {
            for &direction in self.moves.get_directions() {
                self.jump_in_direction(map, cell, cost, direction);
            }
            return;
        }
        self.jump_in_direction(map, cell, cost, (dx, dy));
        for (side_x, side_y) in [(dy, dx), (-dy, -dx)] {
            if is_floor(side_x, side_y) && !is_floor(side_x - dx, side_y - dy) {
                self.jump_in_direction(map, cell, cost, (side_x, side_y));
                if self.moves == Moves::Octile {
                    self.jump_in_direction(map, cell, cost, (dx + side_x, dy + side_y));
                }
            }
        }
    }

    /// Jumps from `parent` in one direction. Diagonal jumps, and vertical jumps with 4-way moves, advance one
    /// cell at a time and perform two straight jumps from each cell.
    fn jump_in_direction(&mut self, map: &SearchMap, parent: Point, mut cost: u64, (dx, dy): Direction) {
        let side_directions = match (self.moves, dx, dy) {
            (_, _, 0) | (Moves::Octile, 0, _) => {
                return self.scan_straight_line(map, parent, cost, parent, (dx, dy));
            }
            (Moves::Octile, ..) => [(dx, 0), (0, dy)],
            (Moves::Four, ..) => [(1, 0), (-1, 0)],
        };
        let step_cost = self.moves.compute_cost(parent, parent.with_offset(dx, dy));
        let mut cell = parent;
        let is_floor = |x, y| map.rows.floor.get(x, y);
        while is_floor(cell.x + dx, cell.y + dy)
            && is_floor(cell.x + dx, cell.y)
            && is_floor(cell.x, cell.y + dy)
        {
            cell = cell.with_offset(dx, dy);
            cost += step_cost;
            if cell == self.goal {
                return self.relax_node(cell, cost, parent, (dx, dy));
            }
            self.scan_straight_line(map, cell, cost, parent, side_directions[0]);
            self.scan_straight_line(map, cell, cost, parent, side_directions[1]);
        }
    }

    /// Scans from `from` along a row or column, and relaxes the goal or the first jump point, whichever is
    /// nearer. Relaxes no node if a wall precedes both.
    #[inline(always)]
    fn scan_straight_line(
        &mut self,
        map: &SearchMap,
        from: Point,
        cost: u64,
        parent: Point,
        (dx, dy): Direction,
    ) {
        let (lines, position, line, goal_position, goal_line) = match dy {
            0 => (&map.rows, from.x, from.y, self.goal.x, self.goal.y),
            _ => (&map.columns, from.y, from.x, self.goal.y, self.goal.x),
        };
        let (stop, is_floor) = lines.find_stop_bit(position, line, dx + dy > 0);
        let length = (stop - position).abs();
        let goal_distance = (goal_position - position) * (dx + dy);
        let length = match line == goal_line && (1..=length).contains(&goal_distance) {
            true => goal_distance,
            false if is_floor => length,
            false => return,
        };
        self.relax_node(
            from.with_offset(dx * length, dy * length),
            cost + length as u64 * STRAIGHT_COST,
            parent,
            (dx, dy),
        );
    }

    /// Reconstructs the path from the parent links, in world coordinates, with the bend within each jump as a
    /// waypoint.
    fn trace_path(&self, start: Point) -> Path {
        let width = self.map.rect.width() as u32;
        let origin = self.map.rect.get_origin();
        let mut corners = vec![self.goal];
        let mut cell = self.goal;
        while cell != start {
            let parent = self.nodes[self.get_node_index(cell)].parent;
            let parent = Point::new((parent % width).into(), (parent / width).into());
            let (dx, dy) = (cell.x - parent.x, cell.y - parent.y);
            let diagonal_count = dx.abs().min(dy.abs());
            let bend = match self.moves {
                Moves::Four => parent.with_offset(0, dy),
                Moves::Octile => {
                    parent.with_offset(diagonal_count * dx.signum(), diagonal_count * dy.signum())
                }
            };
            corners.extend([bend, parent]);
            cell = parent;
        }
        corners.dedup();
        Path { corners: corners.iter().rev().map(|corner| corner.with_offset(origin.x, origin.y)).collect() }
    }
}
