//! Flow directions and flow accumulation on a row-major grid.

use delvegen_core::memory::{push_item, require_available_memory};
use delvegen_core::simd::run_vectorized;

/// The offset `[dx, dy]` of each direction. The first four are orthogonal, and `direction ^ 1` is the opposite
/// of `direction`.
const DIRECTIONS: [[isize; 2]; 8] = [[-1, 0], [1, 0], [0, -1], [0, 1], [-1, -1], [1, 1], [1, -1], [-1, 1]];
/// The direction of a cell at which water leaves the grid. Every cell on the edge is an outlet.
pub(super) const OUTLET: u8 = 8;
/// The direction of a cell that is not an outlet and has no lower neighbour.
pub(super) const UNDRAINED: u8 = 9;
/// The lengths of an orthogonal and a diagonal step on a flat. Their ratio approximates the square root of 2.
const STEP_LENGTHS: [usize; 2] = [5, 7];
/// The number of consecutive distances whose cells the search on flats keeps.
const BUCKET_COUNT: usize = STEP_LENGTHS[1] + 1;

/// Returns `len` default values, and reports an allocation failure as `delvegen_core::memory` does.
pub(super) fn allocate_values<T: Clone + Default>(len: usize) -> Vec<T> {
    require_available_memory(len as u64 * size_of::<T>() as u64);
    vec![T::default(); len]
}

/// The direction in which each cell of a grid drains.
pub(super) struct FlowGrid {
    pub width: usize,
    /// For each cell, an index into [`DIRECTIONS`], [`OUTLET`] or [`UNDRAINED`].
    pub directions: Vec<u8>,
    /// The difference of the cell indices for each direction.
    offsets: [isize; 8],
}

impl FlowGrid {
    /// Creates a grid of `cell_count` outlets, in rows of `width` > 0 cells.
    pub fn new(width: usize, cell_count: usize) -> Self {
        let mut directions = allocate_values(cell_count);
        directions.fill(OUTLET);
        Self { width, directions, offsets: DIRECTIONS.map(|[dx, dy]| dy * width as isize + dx) }
    }

    /// Returns the index of the neighbour of the interior cell `index` in `direction`.
    #[inline(always)]
    pub fn get_neighbor(&self, index: usize, direction: u8) -> usize {
        index.wrapping_add_signed(self.offsets[usize::from(direction) % 8])
    }

    /// Iterates over the index ranges of the rows, without the cells on the edge of the grid.
    #[inline(always)]
    fn iter_interior_rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let width = self.width;
        let height = if width > 2 { self.directions.len() / width } else { 0 };
        (2..height).map(move |y| (y - 1) * width + 1..y * width - 1)
    }

    /// Directs each interior cell to the neighbour with the steepest descent. Cells below `sea_level` are outlets.
    pub fn route_steepest_descent(&mut self, heights: &[f32], sea_level: f32) {
        let mut slopes: Vec<f32> = allocate_values(self.width);
        run_vectorized(
            #[inline(always)]
            || {
                for row in self.iter_interior_rows() {
                    let (centers, slopes) = (&heights[row.clone()], &mut slopes[..row.len()]);
                    let directions = &mut self.directions[row.clone()];
                    for x in 0..centers.len() {
                        (directions[x], slopes[x]) =
                            if centers[x] < sea_level { (OUTLET, f32::INFINITY) } else { (UNDRAINED, 0.0) };
                    }
                    for (direction, offset) in (0..8).zip(self.offsets) {
                        let neighbors = &heights[row.start.wrapping_add_signed(offset)..][..centers.len()];
                        let inverse_length =
                            if direction < 4 { 1.0 } else { std::f32::consts::FRAC_1_SQRT_2 };
                        for x in 0..centers.len() {
                            let slope = (centers[x] - neighbors[x]) * inverse_length;
                            let is_steeper = slope > slopes[x];
                            // A mask avoids a conditional store, which is not vectorized for bytes.
                            directions[x] ^=
                                (directions[x] ^ direction) & u8::from(is_steeper).wrapping_neg();
                            slopes[x] = if is_steeper { slope } else { slopes[x] };
                        }
                    }
                }
            },
        );
    }

    /// Returns each undrained cell that has a drained neighbour of the same height, with the direction of that
    /// neighbour. Orthogonal directions have priority.
    fn find_flat_exits(&self, heights: &[f32]) -> Vec<(u32, u8)> {
        let mut exits = Vec::new();
        let mut row_exits: Vec<u8> = allocate_values(self.width);
        run_vectorized(
            #[inline(always)]
            || {
                for row in self.iter_interior_rows() {
                    let (centers, row_exits) = (&heights[row.clone()], &mut row_exits[..row.len()]);
                    let directions = &self.directions[row.clone()];
                    row_exits.fill(UNDRAINED);
                    for direction in 0..8 {
                        let start = self.get_neighbor(row.start, direction);
                        let neighbors = &heights[start..][..centers.len()];
                        let neighbor_directions = &self.directions[start..][..centers.len()];
                        for x in 0..centers.len() {
                            let is_exit = (directions[x] == UNDRAINED)
                                & (neighbor_directions[x] != UNDRAINED)
                                & (neighbors[x] == centers[x]);
                            row_exits[x] = row_exits[x].min(if is_exit { direction } else { UNDRAINED });
                        }
                    }
                    for (index, &direction) in row.zip(&*row_exits) {
                        if direction != UNDRAINED {
                            push_item(&mut exits, (index as u32, direction));
                        }
                    }
                }
            },
        );
        exits
    }

    /// Directs each undrained cell along a shortest path to a drained cell of its flat. `heights` must have no sinks.
    ///
    /// This is Dijkstra's algorithm with one bucket for each distance. The cells at distance `d` are the undrained
    /// orthogonal neighbours of bucket `d - 5` and diagonal neighbours of bucket `d - 7`, so a cell is final when it is
    /// first reached. Adjacent undrained cells have equal heights, so the search does not read `heights`.
    pub fn route_flats(&mut self, heights: &[f32]) {
        let exits = self.find_flat_exits(heights);
        let mut buckets: [Vec<u32>; BUCKET_COUNT] = Default::default();
        for distance in STEP_LENGTHS[0].. {
            let mut bucket = std::mem::take(&mut buckets[distance % BUCKET_COUNT]);
            bucket.clear();
            for (directions, length) in [0..4, 4..8].into_iter().zip(STEP_LENGTHS) {
                if distance == length {
                    for &(index, direction) in exits.iter().filter(|exit| directions.contains(&exit.1)) {
                        self.drain_cell(index as usize, direction, &mut bucket);
                    }
                }
                for &index in &buckets[(distance + BUCKET_COUNT - length) % BUCKET_COUNT] {
                    for direction in directions.clone() {
                        self.drain_cell(
                            self.get_neighbor(index as usize, direction),
                            direction ^ 1,
                            &mut bucket,
                        );
                    }
                }
            }
            buckets[distance % BUCKET_COUNT] = bucket;
            if distance >= STEP_LENGTHS[1] && buckets.iter().all(Vec::is_empty) {
                break;
            }
        }
    }

    /// If the cell `index` is undrained, gives it `direction` and appends it to `bucket`.
    #[inline(always)]
    fn drain_cell(&mut self, index: usize, direction: u8, bucket: &mut Vec<u32>) {
        if self.directions[index] == UNDRAINED {
            self.directions[index] = direction;
            push_item(bucket, index as u32);
        }
    }

    /// Returns the number of interior neighbours that drain into each cell.
    fn count_donors(&self) -> Vec<u8> {
        let mut donor_counts: Vec<u8> = allocate_values(self.directions.len());
        run_vectorized(
            #[inline(always)]
            || {
                for row in self.iter_interior_rows() {
                    for direction in 0..8 {
                        let counts = &mut donor_counts[self.get_neighbor(row.start, direction)..];
                        for (count, &actual) in counts.iter_mut().zip(&self.directions[row.clone()]) {
                            *count += u8::from(actual == direction);
                        }
                    }
                }
            },
        );
        donor_counts
    }

    /// Writes to `flows` the number of cells that drain through each cell, including itself.
    ///
    /// A scan visits the cells in row-major order. A cell is added to its receiver once the scan has reached it and all
    /// its donors have been added.
    pub fn accumulate_flow(&self, flows: &mut [u32]) {
        let mut donor_counts = self.count_donors();
        flows.fill(1);
        for start in 0..flows.len() {
            let mut index = start;
            while (index <= start) & (donor_counts[index] == 0) && self.directions[index] < OUTLET {
                let receiver = self.get_neighbor(index, self.directions[index]);
                flows[receiver] += flows[index];
                donor_counts[receiver] -= 1;
                index = receiver;
            }
        }
    }
}
