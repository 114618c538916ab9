//! Removal and selection of regions by area or by location.

use std::mem::swap;

use super::partial_labeling::PartialLabeling;
use super::{Adjacency, Regions};
use crate::grid::{BitPlane, iter_set_bits};
use crate::kernels::{dilate_plane_within_mask, erode_plane_orthogonally};
use crate::scratch::with_scratch;

/// The maximum erosion radius. At a larger radius, erosion classifies too few cells for the saved labelling time to
/// offset its cost.
const MAX_EROSION_RADIUS: u64 = 4;

/// The maximum `min_area` for which each smaller region fits inside the border of a block of 8x8 cells.
const MAX_BLOCK_MIN_AREA: u64 = 5;
/// The minimum number of cells per unclassified cell at which a flood fill from each is faster than labelling.
const MIN_CELLS_PER_FLOOD_FILL: u64 = 128;

/// Clears every 4-connected region of fewer than `min_area` cells.
pub fn remove_small_regions(floor: &mut BitPlane, min_area: u64) {
    if min_area <= 1 || floor.rect().is_empty() {
        return;
    }
    with_scratch(|(classified, scratch): &mut (BitPlane, BitPlane)| {
        let is_marked = mark_large_regions(floor, min_area, classified, scratch);
        if min_area <= MAX_BLOCK_MIN_AREA
            && try_remove_regions_in_blocks(floor, classified, scratch, min_area)
        {
            return;
        }
        with_scratch(|labeling: &mut PartialLabeling| {
            labeling.label_unclassified_cells(floor, is_marked.then_some(classified));
            let is_too_small = |region: usize| {
                !labeling.touches_classified[region] & (labeling.regions.get_area(region) < min_area)
            };
            labeling.regions.toggle_regions(floor, is_too_small);
        });
    });
}

/// Clears the regions of fewer than `min_area` cells with one flood fill for each cell that is not in `classified`.
/// Returns `false`, without changing `floor`, if there are too many such cells.
///
/// A block of 8x8 cells is one word, in which the start cell is at column 3 of row 1. A small region lies inside the
/// block's border if the start cell is its first, and a fill that avoids the border has found a whole region.
fn try_remove_regions_in_blocks(
    floor: &mut BitPlane,
    classified: &BitPlane,
    unclassified: &mut BitPlane,
    min_area: u64,
) -> bool {
    const BORDER: u64 = 0xff81_8181_8181_81ff;
    const START: u64 = 1 << (8 + 3);
    unclassified.copy_rect_from(floor, floor.rect());
    unclassified.combine_words(classified.as_words(), |floor, classified| floor & !classified);
    if unclassified.count() * MIN_CELLS_PER_FLOOD_FILL > floor.rect().count_cells() {
        return false;
    }
    unclassified.for_each_cell(|cell| {
        let origin = cell.with_offset(-3, -1);
        let block = floor.read_block(origin);
        // A shift that wraps between rows moves a cell of the border, so it affects only fills that are discarded.
        let dilate = |cells: u64, _| (cells | cells << 1 | cells >> 1 | cells << 8 | cells >> 8) & block;
        let region = (1..MAX_BLOCK_MIN_AREA).fold(block & START, dilate);
        if region & BORDER == 0 && u64::from(region.count_ones()) < min_area {
            for bit in iter_set_bits(region).map(|bit| bit as i64) {
                floor.set(origin.x + bit % 8, origin.y + bit / 8, false);
            }
        }
    });
    true
}

/// Writes to `classified` a subset of the floor whose regions have at least `min_area` cells. Returns `false`,
/// without writing, if that requires a radius above [`MAX_EROSION_RADIUS`].
///
/// ```text
/// radius = the smallest r whose diamond has 2r(r + 1) + 1 >= min_area cells
/// classified = floor, eroded radius times
/// repeat radius + 2 times: classified = dilate(classified) & floor
/// ```
///
/// A cell that remains after the erosion is the center of a diamond of floor, and dilation within `floor` never extends
/// beyond that cell's region.
fn mark_large_regions(
    floor: &BitPlane,
    min_area: u64,
    classified: &mut BitPlane,
    scratch: &mut BitPlane,
) -> bool {
    let Some(radius) = (1..=MAX_EROSION_RADIUS).find(|radius| 2 * radius * (radius + 1) + 1 >= min_area)
    else {
        return false;
    };
    erode_plane_orthogonally(floor, classified);
    for _ in 1..radius {
        erode_plane_orthogonally(classified, scratch);
        swap(classified, scratch);
    }
    for _ in 0..radius + 2 {
        dilate_plane_within_mask(classified, floor, scratch);
        swap(classified, scratch);
    }
    true
}

/// Clears every 4-connected region except the largest. Ties resolve to the first region in row-major order.
pub fn keep_largest_region(floor: &mut BitPlane) {
    with_scratch(|regions: &mut Regions| {
        regions.label_plane(floor, Adjacency::Four);
        let largest = regions.find_largest();
        regions.toggle_regions(floor, |region| Some(region) != largest);
    });
}

/// Returns the plane of the cells that are connected to (`x`, `y`). The result is entirely clear if that cell
/// is clear.
pub fn flood_fill(floor: &BitPlane, x: i64, y: i64, adjacency: Adjacency) -> BitPlane {
    let mut filled = floor.clone();
    with_scratch(|regions: &mut Regions| {
        regions.label_plane(floor, adjacency);
        let start_region = regions.get_region_at(x, y);
        regions.toggle_regions(&mut filled, |region| Some(region) != start_region);
    });
    filled
}

/// Sets every 4-connected component of fewer than `min_area` clear cells that does not touch the plane's edge.
pub fn fill_small_holes(floor: &mut BitPlane, min_area: u64) {
    with_scratch(|(walls, regions, is_small_hole): &mut (BitPlane, Regions, Vec<bool>)| {
        let interior = floor.rect().with_margin(-1);
        walls.copy_rect_from(floor, floor.rect());
        walls.invert();
        regions.label_plane(walls, Adjacency::Four);
        is_small_hole.clear();
        is_small_hole
            .extend(regions.iter().map(|wall| wall.area < min_area && interior.contains_rect(wall.bounds)));
        regions.toggle_regions(floor, |region| is_small_hole[region]);
    });
}
