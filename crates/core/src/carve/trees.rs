//! Random spanning trees of any connected subset of a grid.

use std::hint::select_unpredictable;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seed::RandomStream;
use crate::topology::{find_root, merge_sets};

/// The algorithm that selects a maze's passages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MazeAlgorithm {
    /// Depth-first search: long winding corridors and few dead ends.
    Backtracker,
    /// Removes walls in random order: many short dead ends.
    Kruskal,
    /// Loop-erased random walks: every possible maze is equally likely.
    Wilson,
    /// Builds one row at a time: short dead ends, with a slight directional bias.
    Eller,
}

/// The flag of a cell that belongs to the maze of this sector.
pub(super) const MEMBER: u8 = 1;
/// The flag of a cell whose west wall is open.
pub(super) const WEST_OPEN: u8 = 2;
/// The flag of a cell whose north wall is open.
pub(super) const NORTH_OPEN: u8 = 4;

/// For each of 12 slots, a direction of each 4-bit direction mask, in the bits from `4 * mask`. The slots are divided
/// equally among a mask's directions: 12 is divisible by 1, 2, 3 and 4.
const SAMPLING_TABLE: [u64; 12] = {
    let mut table = [0; 12];
    let mut direction_mask = 1;
    while direction_mask < 16 {
        let mut slot = 0;
        let mut direction = 0;
        while slot < 12 {
            if direction_mask >> direction & 1 == 1 {
                table[slot] |= direction << (4 * direction_mask);
                slot += 1;
            }
            direction = (direction + 1) % 4;
        }
        direction_mask += 1;
    }
    table
};

/// Returns a uniformly random direction of the nonzero mask `directions`.
#[inline(always)]
fn sample_direction(directions: usize, random: &mut RandomStream) -> usize {
    (SAMPLING_TABLE[random.sample_below(12) as usize] >> (4 * directions)) as usize % 4
}

/// The flags of the maze cells, in row-major order. No cell on the border is a member, so every member has
/// four neighbors.
#[derive(Default)]
pub(super) struct MazeGrid {
    pub width: usize,
    pub cells: Vec<u8>,
    /// Nonzero for each member that is not yet in the tree. The backtracker stores the mask of the directions in which
    /// a cell has such a neighbor instead.
    unvisited: Vec<u8>,
    /// The scratch storage of the current algorithm: a stack, successors, walls or row numbers.
    work_list: Vec<u32>,
    /// The union-find parent of each cell.
    parents: Vec<u32>,
}

impl MazeGrid {
    /// Opens the walls of a random spanning tree of the member cells. There must be at least one member.
    pub fn carve_spanning_tree(&mut self, algorithm: MazeAlgorithm, random: &mut RandomStream) {
        let mut root = random.sample_below(self.cells.len() as u64) as usize;
        while self.cells[root] & MEMBER == 0 {
            root = (root + 1) % self.cells.len();
        }
        match algorithm {
            MazeAlgorithm::Backtracker => self.run_backtracker(root, random),
            MazeAlgorithm::Wilson => self.run_wilson(root, random),
            MazeAlgorithm::Kruskal => self.run_kruskal(random),
            MazeAlgorithm::Eller => self.run_eller(random),
        }
    }

    /// Opens each member's west and north wall with probability `threshold / 2^32`, if the neighbor across that wall
    /// satisfies `is_in_world`.
    pub fn open_random_walls(
        &mut self,
        threshold: u64,
        is_in_world: impl Fn(usize) -> bool,
        random: &mut RandomStream,
    ) {
        for cell in self.width..self.cells.len() {
            for neighbor in [cell - 1, cell - self.width] {
                if self.is_member(cell) && is_in_world(neighbor) && random.sample_word() >> 32 < threshold {
                    self.open_wall(cell, neighbor);
                }
            }
        }
    }

    /// Opens a second wall of each dead end with probability `threshold / 2^32`. The neighbor across that wall must
    /// satisfy `is_in_world`.
    pub fn braid_dead_ends(
        &mut self,
        threshold: u64,
        is_in_world: impl Fn(usize) -> bool,
        random: &mut RandomStream,
    ) {
        for cell in 0..self.cells.len() {
            if self.cells[cell] & MEMBER == 0 {
                continue;
            }
            let is_open =
                |neighbor: usize| self.cells[cell.max(neighbor)] & Self::get_wall_flag(cell, neighbor) != 0;
            if self.filter_directions(cell, is_open).count_ones() == 1
                && random.sample_word() >> 32 < threshold
            {
                let closed_directions =
                    self.filter_directions(cell, |neighbor| is_in_world(neighbor) && !is_open(neighbor));
                if closed_directions != 0 {
                    self.open_wall(cell, self.sample_neighbor(cell, closed_directions, random));
                }
            }
        }
    }

    /// Opens the wall between `cell` and the adjacent `neighbor`. The wall's flag is stored in the cell with the
    /// higher index.
    #[inline(always)]
    pub fn open_wall(&mut self, cell: usize, neighbor: usize) {
        self.cells[cell.max(neighbor)] |= Self::get_wall_flag(cell, neighbor);
    }

    #[inline(always)]
    fn get_wall_flag(cell: usize, neighbor: usize) -> u8 {
        if cell.abs_diff(neighbor) == 1 { WEST_OPEN } else { NORTH_OPEN }
    }

    /// Returns the indices of the east, south, west and north neighbors of `cell`.
    #[inline(always)]
    fn get_neighbors(&self, cell: usize) -> [usize; 4] {
        [cell + 1, cell + self.width, cell - 1, cell - self.width]
    }

    /// Returns the mask of the directions in which the neighbor of `cell` satisfies `predicate`.
    #[inline(always)]
    fn filter_directions(&self, cell: usize, predicate: impl Fn(usize) -> bool) -> usize {
        self.get_neighbors(cell)
            .into_iter()
            .rfold(0, |direction_mask, neighbor| direction_mask << 1 | usize::from(predicate(neighbor)))
    }

    /// Returns a uniformly random neighbor of `cell` from the nonzero mask `directions`.
    #[inline(always)]
    fn sample_neighbor(&self, cell: usize, directions: usize, random: &mut RandomStream) -> usize {
        self.get_neighbors(cell)[sample_direction(directions, random)]
    }

    fn is_member(&self, cell: usize) -> bool {
        self.cells[cell] & MEMBER != 0
    }

    /// Runs a randomized depth-first search from `root`.
    ///
    /// Each step depends on the previous one, so the loop is bound by latency. Each cell therefore stores the mask of
    /// its unvisited neighbors, which makes the choice of a direction one load and one shift.
    fn run_backtracker(&mut self, root: usize, shared_random: &mut RandomStream) {
        let (width, cells) = (self.width, &mut self.cells[..]);
        self.unvisited.clear();
        self.unvisited.resize(cells.len(), 0);
        let exits = &mut self.unvisited[..cells.len()];
        let neighbors =
            cells[width + 1..].iter().zip(&cells[2 * width..]).zip(cells[width - 1..].iter().zip(&*cells));
        for (exits, ((east, south), (west, north))) in exits[width..].iter_mut().zip(neighbors) {
            *exits = east & MEMBER | (south & MEMBER) << 1 | (west & MEMBER) << 2 | (north & MEMBER) << 3;
        }
        self.work_list.resize(cells.len(), 0);
        let stack = &mut self.work_list[..];
        // A local copy stays in registers across the stores.
        let mut random = shared_random.clone();
        let mut cell = root;
        let mut depth = 0;
        'search: loop {
            let window = &mut exits[cell - width..][..=2 * width];
            let mut directions = window[width];
            for (neighbor, direction_to_cell) in [(width + 1, 2), (2 * width, 3), (width - 1, 0), (0, 1)] {
                window[neighbor] &= !(1 << direction_to_cell);
            }
            while directions == 0 {
                if depth == 0 {
                    break 'search;
                }
                depth -= 1;
                cell = stack[depth] as usize;
                directions = exits[cell];
            }
            // Push `cell` only if it has another unvisited neighbor.
            stack[depth] = cell as u32;
            depth += usize::from(directions & (directions - 1) != 0);
            let direction = sample_direction(directions.into(), &mut random);
            let is_vertical = direction & 1 == 1;
            let step = select_unpredictable(is_vertical, width, 1);
            let neighbor = select_unpredictable(direction & 2 == 0, cell + step, cell - step);
            cells[cell.max(neighbor)] |= WEST_OPEN << u8::from(is_vertical);
            cell = neighbor;
        }
        *shared_random = random;
    }

    fn run_wilson(&mut self, root: usize, random: &mut RandomStream) {
        self.unvisited.clear();
        self.unvisited.extend(self.cells.iter().map(|cell| cell & MEMBER));
        self.unvisited[root] = 0;
        self.work_list.resize(self.cells.len(), 0);
        for start in 0..self.cells.len() {
            // Storing only the most recent successor of each cell erases the loops of the walk.
            let mut cell = start;
            while self.unvisited[cell] != 0 {
                let neighbor = self.sample_neighbor(
                    cell,
                    self.filter_directions(cell, |neighbor| self.is_member(neighbor)),
                    random,
                );
                self.work_list[cell] = neighbor as u32;
                cell = neighbor;
            }
            cell = start;
            while std::mem::take(&mut self.unvisited[cell]) != 0 {
                let neighbor = self.work_list[cell] as usize;
                self.open_wall(cell, neighbor);
                cell = neighbor;
            }
        }
    }

    fn reset_sets(&mut self) {
        self.parents.clear();
        self.parents.extend(0..self.cells.len() as u32);
    }

    /// Opens the wall between `cell` and `neighbor` if they are members of different sets, and merges the
    /// sets. Returns whether the sets were merged.
    fn join_cells(&mut self, cell: usize, neighbor: usize) -> bool {
        let is_joined = self.is_member(cell)
            && self.is_member(neighbor)
            && merge_sets(&mut self.parents, cell as u32, neighbor as u32);
        if is_joined {
            self.open_wall(cell, neighbor);
        }
        is_joined
    }

    fn run_kruskal(&mut self, random: &mut RandomStream) {
        self.reset_sets();
        self.join_remaining_sets(random);
    }

    /// Calls [`Self::join_cells`] for every wall, in random order.
    fn join_remaining_sets(&mut self, random: &mut RandomStream) {
        self.work_list.clear();
        self.work_list.extend(0..2 * (self.cells.len() - self.width) as u32);
        for last_index in (0..self.work_list.len()).rev() {
            let wall =
                self.work_list.swap_remove(random.sample_below(last_index as u64 + 1) as usize) as usize;
            self.join_cells(wall / 2, wall / 2 + [1, self.width][wall % 2]);
        }
    }

    fn run_eller(&mut self, random: &mut RandomStream) {
        self.reset_sets();
        // For each set, `work_list` stores 1 plus the last row in which the set was extended downward.
        self.work_list.clear();
        self.work_list.resize(self.cells.len(), 0);
        let width = self.width;
        for row in 1..self.cells.len() / width - 1 {
            let cells = row * width..(row + 1) * width;
            for cell in cells.clone().filter(|_| random.sample_word() >> 63 == 1) {
                self.join_cells(cell, cell + 1);
            }
            // The first pass extends random cells downward. The second extends one cell of each set that the first pass
            // did not extend.
            let first_column = random.sample_below(width as u64) as usize;
            for is_forced in [false, true] {
                for cell in cells.clone().cycle().skip(first_column).take(width) {
                    let set_root = find_root(&mut self.parents, cell as u32) as usize;
                    let should_join = if is_forced {
                        self.work_list[set_root] <= row as u32
                    } else {
                        random.sample_below(3) == 0
                    };
                    if should_join && self.join_cells(cell, cell + width) {
                        self.work_list[set_root] = row as u32 + 1;
                    }
                }
            }
        }
        // Connect the last row, and any set that an irregular boundary prevented from extending downward.
        self.join_remaining_sets(random);
    }
}
