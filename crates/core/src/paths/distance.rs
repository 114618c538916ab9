//! Distance maps: the path length from the nearest of several sources to every cell.

use std::collections::VecDeque;

use super::padded_grid::PaddedGrid;
use super::{DIAGONAL_COST, STRAIGHT_COST};
use crate::grid::{BitPlane, Field};
use crate::memory::ensure_len;
use crate::simd::dispatch;
use crate::{Point, Rect, Result};

/// The label of unvisited floor. A visited cell's label is its distance plus 1. A wall's label is 0, so taking
/// the minimum of two labels never modifies a wall.
const UNVISITED: u32 = u32::MAX;

/// The number of 4-way steps from the nearest source to each reachable floor cell.
#[derive(Clone, Debug, Default)]
pub struct Distances {
    rect: Rect,
    /// The label of each cell, with one padding row of wall above and below, and padding columns of wall
    /// between rows.
    labels: Vec<u32>,
    /// The indices in `labels` of the reached cells, in ascending order of distance.
    queue: Vec<u32>,
    reached_count: usize,
}

impl Distances {
    /// Computes the distances from `sources`. Sources that are not floor are ignored.
    ///
    /// # Errors
    ///
    /// Returns a [`MemoryError`](crate::MemoryError) if `floor` exceeds the size limit of a [`Field`], or if an
    /// allocation fails.
    pub fn of(floor: &BitPlane, sources: impl IntoIterator<Item = Point>) -> Result<Self> {
        let mut distances = Self::default();
        distances.compute_distances(floor, sources)?;
        Ok(distances)
    }

    /// Computes the distances like [`Self::of`], replacing the previous result and reusing its allocations.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::of`].
    pub fn compute_distances(
        &mut self,
        floor: &BitPlane,
        sources: impl IntoIterator<Item = Point>,
    ) -> Result<()> {
        Field::check_size(floor.rect())?;
        crate::memory::catch_allocation_failure(|| {
            self.compute_distances_up_to(floor, sources, u32::MAX);
            Ok(())
        })
    }

    /// Computes the distances of the cells within `max_distance` steps of `sources`. `floor` must be within the
    /// size limit of a [`Field`].
    pub fn compute_distances_up_to(
        &mut self,
        floor: &BitPlane,
        sources: impl IntoIterator<Item = Point>,
        max_distance: u32,
    ) {
        let rect = floor.rect();
        let stride = compute_stride(rect);
        let labels = ensure_len(&mut self.labels, stride * (rect.height() as usize + 2) + 64);
        let queue = ensure_len(&mut self.queue, floor.count() as usize + 4);
        labels[..stride].fill(0);
        // The last word of a row writes zeros into the next row, which the next iteration overwrites.
        dispatch!(|_| for (row, words) in floor.iter_rows().enumerate() {
            labels[(row + 2) * stride - 32.min(stride)..][..32].fill(0);
            for (labels, &word) in labels[(row + 1) * stride..].as_chunks_mut::<64>().0.iter_mut().zip(words)
            {
                for (half, labels) in labels.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                    let bits = (word >> (32 * half)) as u32;
                    for (bit, label) in labels.iter_mut().enumerate() {
                        *label = if bits & 1 << bit != 0 { UNVISITED } else { 0 };
                    }
                }
            }
        });
        labels[stride * (rect.height() as usize + 1)..].fill(0);

        let mut end = 0;
        for Point { x, y } in sources.into_iter().filter(|source| floor.get(source.x, source.y)) {
            let cell = (y - rect.y0 + 1) as usize * stride + (x - rect.x0) as usize;
            queue[end] = cell as u32;
            end += usize::from(std::mem::replace(&mut labels[cell], 1) == UNVISITED);
        }
        self.reached_count = run_breadth_first_search(labels, queue, end, stride, max_distance);
        self.rect = rect;
    }

    /// Returns the distance of the cell (`x`, `y`), or `None` if it was not reached.
    #[inline]
    pub fn get(&self, x: i64, y: i64) -> Option<u32> {
        let compute_index =
            || (y - self.rect.y0 + 1) as usize * compute_stride(self.rect) + (x - self.rect.x0) as usize;
        self.rect
            .contains(x, y)
            .then(|| self.labels[compute_index()])
            .filter(|&label| label != UNVISITED)?
            .checked_sub(1)
    }

    /// Converts the distances to a field, with infinity for each cell that was not reached.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Field::new`].
    pub fn to_field(&self) -> Result<Field> {
        let mut field = Field::new(self.rect)?;
        let stride = compute_stride(self.rect);
        let rows = field
            .as_mut_slice()
            .chunks_mut(self.rect.width().max(1) as usize)
            .zip(self.labels.chunks(stride).skip(1));
        dispatch!(|_| for (values, labels) in rows {
            for (value, &label) in values.iter_mut().zip(labels) {
                *value = if label == 0 || label == UNVISITED { f32::INFINITY } else { (label - 1) as f32 };
            }
        });
        Ok(field)
    }

    /// Returns every reached cell with its distance, in ascending order of distance.
    #[inline]
    pub fn iter_cells(&self) -> impl DoubleEndedIterator<Item = (Point, u32)> + ExactSizeIterator {
        let stride = compute_stride(self.rect) as u32;
        self.queue[..self.reached_count].iter().map(move |&cell| {
            (
                self.rect.get_origin().with_offset((cell % stride).into(), i64::from(cell / stride) - 1),
                self.labels[cell as usize] - 1,
            )
        })
    }

    /// Returns the reached cell with the greatest distance, and that distance. Ties resolve to the first cell
    /// in row-major order.
    pub fn farthest(&self) -> Option<(Point, u32)> {
        let (_, max_distance) = self.iter_cells().next_back()?;
        self.iter_cells()
            .rev()
            .take_while(|&(_, distance)| distance == max_distance)
            .min_by_key(|(cell, _)| (cell.y, cell.x))
    }
}

/// Returns the row stride of `labels`, which is an odd multiple of 16. The search frontier is diagonal, and
/// with a power-of-two stride the cells of a column would map to the same cache set.
fn compute_stride(rect: Rect) -> usize {
    (rect.width() as usize + 1).next_multiple_of(16) | 16
}

/// Runs a breadth-first search from the sources in `queue[..end]`, up to `max_distance` steps. Returns the
/// number of reached cells.
///
/// ```text
/// for each frontier, with label = its distance + 2:
///     for each neighbor of each cell in the frontier:
///         old_label = labels[neighbor]
///         labels[neighbor] = min(old_label, label)
///         queue[end] = neighbor
///         end += (old_label == UNVISITED)
/// ```
///
/// The inner loop is branchless: the minimum leaves walls and visited cells unchanged, and a queue entry is
/// overwritten unless the cell was unvisited. `queue` therefore needs 4 entries beyond the number of floor
/// cells.
fn run_breadth_first_search(
    labels: &mut [u32],
    queue: &mut [u32],
    mut end: usize,
    stride: usize,
    max_distance: u32,
) -> usize {
    let stride = stride.clamp(1, u32::MAX as usize);
    let mut start = 0;
    let mut label = 1;
    while start < end && label <= max_distance {
        label += 1;
        let frontier = start..end;
        start = end;
        for index in frontier {
            let from = queue[index] as usize;
            // These two slices contain every index that the inner loop accesses, which eliminates the individual bounds
            // checks.
            let neighborhood = &mut labels[from - stride..][..=2 * stride];
            let slots = &mut queue[end..][..4];
            let mut new_cell_count = 0;
            for offset in [stride + 1, 2 * stride, stride - 1, 0] {
                let old_label = neighborhood[offset];
                neighborhood[offset] = old_label.min(label);
                slots[new_cell_count] = (from - stride + offset) as u32;
                new_cell_count += usize::from(old_label == UNVISITED);
            }
            end += new_cell_count;
        }
    }
    end
}

/// Approximates the diameter of the region of `start` by a double sweep: finds the farthest cell from `start`,
/// then the farthest cell from that cell. Returns both cells and their distance, or `None` if `start` is not
/// floor. Afterwards, `distances` contains the distances from the first cell.
pub(crate) fn find_diameter_endpoints(
    floor: &BitPlane,
    start: Point,
    distances: &mut Distances,
) -> Option<(Point, Point, u32)> {
    distances.compute_distances_up_to(floor, [start], u32::MAX);
    let (first, _) = distances.farthest()?;
    distances.compute_distances_up_to(floor, [first], u32::MAX);
    distances.farthest().map(|(second, length)| (first, second, length))
}

/// Returns the octile path length from the nearest of `sources` to each cell, or infinity for an unreachable
/// cell.
///
/// # Errors
///
/// Returns the errors of [`Field::new`] for the rectangle of `floor`.
pub fn octile_distances(floor: &BitPlane, sources: impl IntoIterator<Item = Point>) -> Result<Field> {
    let mut field = Field::new(floor.rect())?;
    field.as_mut_slice().fill(f32::INFINITY);
    let rect = floor.rect();
    for (cell, cost) in iter_by_octile_cost(floor, sources) {
        field.as_mut_slice()[rect.get_cell_index(cell)] = (cost as f64 / STRAIGHT_COST as f64) as f32;
    }
    Ok(field)
}

/// Returns every reachable cell with its fixed-point cost, in ascending order of cost.
///
/// This is Dijkstra's algorithm without a heap: there are only two step costs, and a FIFO queue for each stays
/// sorted.
pub(super) fn iter_by_octile_cost(
    floor: &BitPlane,
    sources: impl IntoIterator<Item = Point>,
) -> impl Iterator<Item = (Point, u64)> {
    // Floor cells store their cost plus 1. Walls store 0, so no relaxation ever updates them.
    let mut best_costs = PaddedGrid::new(floor, [0, u64::MAX]);
    let mut queues = [VecDeque::new(), VecDeque::new()];
    for source in sources.into_iter().filter(|&source| floor.contains_cell(source)) {
        let index = best_costs.get_index(source);
        if std::mem::replace(&mut best_costs.values[index], 1) != 1 {
            queues[0].push_back((index, 1));
        }
    }
    std::iter::from_fn(move || {
        loop {
            let [straight, diagonal] =
                queues.each_ref().map(|queue| queue.front().map_or(u64::MAX, |front| front.1));
            let (index, cost) = queues[usize::from(diagonal < straight)].pop_front()?;
            if cost != best_costs.values[index] {
                continue;
            }
            let [right, left, down, up] =
                [index + 1, index - 1, index + best_costs.stride, index - best_costs.stride];
            for next in [right, left, down, up] {
                if cost + STRAIGHT_COST < best_costs.values[next] {
                    best_costs.values[next] = cost + STRAIGHT_COST;
                    queues[0].push_back((next, cost + STRAIGHT_COST));
                }
            }
            for (horizontal, vertical) in [(right, down), (right, up), (left, down), (left, up)] {
                let next = horizontal + vertical - index;
                if cost + DIAGONAL_COST < best_costs.values[next]
                    && best_costs.values[horizontal].min(best_costs.values[vertical]) != 0
                {
                    best_costs.values[next] = cost + DIAGONAL_COST;
                    queues[1].push_back((next, cost + DIAGONAL_COST));
                }
            }
            return Some((best_costs.get_cell(index), cost - 1));
        }
    })
}
