//! Exact sink filling on the graph of drainage basins.
//!
//! The filled height of a cell is the minimum, over all paths to an outlet, of the path's maximum height. Every cell has a
//! path to the sink of its basin that never ascends, so that value is the maximum of the cell's height and one level for
//! the whole basin. Only the passes between basins are sorted, and the cells are accessed in row-major order.

use delvegen_core::memory::{push_item, reserve_capacity};

use super::routing::{FlowGrid, OUTLET, UNDRAINED, allocate_values};

/// The bit that distinguishes the index of a basin from the index of a cell during labelling.
const BASIN_FLAG: u32 = 1 << 31;
/// The basin of all cells that drain to an outlet.
const OUTLET_BASIN: u32 = 0;
/// The base-2 logarithm of the number of entries in the cache that merges passes between the same basins.
const CACHE_BITS: u32 = 14;

/// A connection between two basins, which water crosses above `height`.
#[derive(Clone, Copy, Default)]
struct Pass {
    basins: [u32; 2],
    height: f32,
}

/// Raises each of `heights` to the level at which it drains. `grid` must hold their steepest descents. `labels` is a
/// scratch buffer with one value for each cell.
pub(super) fn fill_sinks(grid: &FlowGrid, heights: &mut [f32], labels: &mut [u32]) {
    let basin_count = label_basins(grid, heights, labels);
    let levels = compute_levels(find_passes(grid.width, heights, labels), basin_count);
    for (height, &label) in heights.iter_mut().zip(&*labels) {
        let level = levels[label as usize];
        *height = if level > *height { level } else { *height };
    }
}

/// Writes the basin of each cell to `labels`, and returns the number of basins.
fn label_basins(grid: &FlowGrid, heights: &[f32], labels: &mut [u32]) -> usize {
    let mut basin_count = OUTLET_BASIN + 1;
    for (index, (label, &direction)) in labels.iter_mut().zip(&grid.directions).enumerate() {
        *label = match direction {
            OUTLET => BASIN_FLAG | OUTLET_BASIN,
            // Linking to an earlier cell of equal height cannot form a cycle, and avoids one basin for each cell of a flat.
            UNDRAINED if heights[index - 1] == heights[index] => (index - 1) as u32,
            UNDRAINED if heights[index - grid.width] == heights[index] => (index - grid.width) as u32,
            UNDRAINED => {
                basin_count += 1;
                BASIN_FLAG | (basin_count - 1)
            }
            _ => grid.get_neighbor(index, direction) as u32,
        };
    }
    // Pointer jumping: each sweep at least halves the length of every chain, and collapses the links that point against
    // its direction.
    while !jump_links(labels, 0..labels.len()) && !jump_links(labels, (0..labels.len()).rev()) {}
    for label in labels {
        *label &= !BASIN_FLAG;
    }
    basin_count as usize
}

/// Replaces each link to a cell by the label of that cell. Returns whether all labels are now basins.
fn jump_links(labels: &mut [u32], indices: impl Iterator<Item = usize>) -> bool {
    let mut common_bits = BASIN_FLAG;
    for index in indices {
        let label = labels[index];
        labels[index] = labels[std::hint::select_unpredictable(label < BASIN_FLAG, label as usize, index)];
        common_bits &= labels[index];
    }
    common_bits != 0
}

/// Returns passes that connect the basins at the same levels as all pairs of adjacent cells do.
fn find_passes(width: usize, heights: &[f32], labels: &[u32]) -> Vec<Pass> {
    let mut passes: Vec<Pass> = Vec::new();
    // A direct-mapped cache of indices into `passes`. A miss only leaves a redundant pass.
    let mut cache: Vec<u32> = allocate_values(1 << CACHE_BITS.min(labels.len().ilog2()));
    let mut candidates: Vec<Pass> = allocate_values(3 * width);
    for row_start in (width..labels.len()).step_by(width) {
        let rows = row_start - width..row_start + width;
        let candidate_count = list_candidates(&heights[rows.clone()], &labels[rows], &mut candidates);
        for &Pass { basins: [a, b], height } in &candidates[..candidate_count] {
            let basins = [a.min(b), a.max(b)];
            let slot =
                basins[0].wrapping_mul(0x9e37_79b9).wrapping_add(basins[1]) as usize & (cache.len() - 1);
            match passes.get_mut(cache[slot] as usize) {
                Some(pass) if pass.basins == basins => {
                    pass.height = if height < pass.height { height } else { pass.height };
                }
                _ => {
                    cache[slot] = passes.len() as u32;
                    push_item(&mut passes, Pass { basins, height });
                }
            }
        }
    }
    passes
}

/// Writes the passes in the lower of two rows, and those between the rows, to `candidates`. Returns their number. The
/// first row and the first column of a grid are all outlets, so they contain no passes.
fn list_candidates(heights: &[f32], labels: &[u32], candidates: &mut [Pass]) -> usize {
    let width = labels.len() / 2;
    let mut count = 0;
    let get_max = |a: f32, b: f32| if a > b { a } else { b };
    for x in 1..width {
        let [north_west, north, west, center] =
            [x - 1, x, width + x - 1, width + x].map(|index| (labels[index], heights[index]));
        let mut add_candidate = |a: (u32, f32), b: (u32, f32)| {
            candidates[count] = Pass { basins: [a.0, b.0], height: get_max(a.1, b.1) };
            count += usize::from(a.0 != b.0);
        };
        add_candidate(center, west);
        add_candidate(center, north);
        // A diagonal is redundant unless both other cells of its square are higher than both of its own.
        for [a, b, c, d] in [[center, north_west, north, west], [north, west, center, north_west]] {
            if (c.1 > get_max(a.1, b.1)) & (d.1 > get_max(a.1, b.1)) {
                add_candidate(a, b);
            }
        }
    }
    count
}

/// Returns the level at which each basin drains to an outlet.
///
/// This is Kruskal's algorithm, except that a component is not merged with one that already drains. It gets the height
/// of the connecting pass as its level instead.
fn compute_levels(mut passes: Vec<Pass>, basin_count: usize) -> Vec<f32> {
    passes.sort_unstable_by(|a, b| a.height.total_cmp(&b.height));
    let mut parents = Vec::new();
    reserve_capacity(&mut parents, basin_count);
    parents.extend(0..basin_count as u32);
    let mut levels: Vec<f32> = allocate_values(basin_count);
    let mut is_drained: Vec<bool> = allocate_values(basin_count);
    (levels[OUTLET_BASIN as usize], is_drained[OUTLET_BASIN as usize]) = (f32::NEG_INFINITY, true);
    for pass in passes {
        let [a, b] = pass.basins.map(|basin| find_root(&mut parents, basin as usize));
        match (is_drained[a], is_drained[b]) {
            (true, true) => {}
            (true, false) => (levels[b], is_drained[b]) = (pass.height, true),
            (false, true) => (levels[a], is_drained[a]) = (pass.height, true),
            (false, false) => parents[a.max(b)] = a.min(b) as u32,
        }
    }
    // A parent never has a higher index than its child, so its level is final. Adding 0 replaces -0, so that the order of
    // equal passes has no effect.
    for basin in 0..basin_count {
        levels[basin] = levels[parents[basin] as usize] + 0.0;
    }
    levels
}

/// Returns the root of `basin` in a union-find forest, and halves the path to it.
fn find_root(parents: &mut [u32], mut basin: usize) -> usize {
    while parents[basin] as usize != basin {
        parents[basin] = parents[parents[basin] as usize];
        basin = parents[basin] as usize;
    }
    basin
}
