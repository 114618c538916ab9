//! Connectivity for an agent of n x n cells.
//!
//! An anchor is the top-left cell of an n x n square of floor. The floor is eroded to its anchors, the anchors
//! are connected as if they were floor, and the result is dilated again, which gives tunnels that are n cells
//! wide.

use super::gates::open_gates;
use super::spanning::join_regions;
use super::{Adjacency, Regions, TunnelShape};
use crate::grid::BitPlane;
use crate::kernels::dilate_one_sided;
use crate::scratch::with_scratch;
use crate::{Rect, Seed};

#[derive(Default)]
struct ClearanceScratch {
    anchors: BitPlane,
    has_anchor: Vec<bool>,
}

/// Connects all floor in `sector` for an agent of `clearance` x `clearance` cells, and opens a gate to each
/// adjacent sector. All floor must be inside `floor_bounds`, and tunnels stay inside it.
pub fn connect_sector(
    floor: &mut BitPlane,
    sector: Rect,
    floor_bounds: Rect,
    seed: Seed,
    tunnels: TunnelShape,
    clearance: i64,
) {
    let floor_bounds = floor_bounds.intersect_rect(floor.rect());
    if clearance == 1 {
        open_gates(floor, sector, floor_bounds, seed);
        return join_regions(floor, sector, floor_bounds, seed, tunnels);
    }
    let anchor_bounds = Rect::from_ranges(
        floor_bounds.x0..floor_bounds.x1 - clearance + 1,
        floor_bounds.y0..floor_bounds.y1 - clearance + 1,
    );
    with_scratch(|ClearanceScratch { anchors, has_anchor }: &mut ClearanceScratch| {
        anchors.copy_rect_from(floor, floor.rect());
        anchors.invert();
        dilate_one_sided(anchors, -clearance);
        anchors.invert();
        anchors.clear_cells_outside(anchor_bounds);

        // Add an anchor to each floor region that has none, so that every region is connected.
        with_scratch(|(floor_regions, anchor_regions): &mut (Regions, Regions)| {
            floor_regions.label_plane(floor, Adjacency::Four);
            anchor_regions.label_plane(anchors, Adjacency::Four);
            has_anchor.clear();
            has_anchor.resize(floor_regions.len(), false);
            let anchor_cells = (0..anchor_regions.len()).map(|region| anchor_regions.get_first_cell(region));
            for region in anchor_cells.filter_map(|cell| floor_regions.get_region_at(cell.x, cell.y)) {
                has_anchor[region] = true;
            }
            for cell in (0..floor_regions.len())
                .filter(|&region| !has_anchor[region])
                .filter_map(|region| floor_regions.find_cell_within(region, sector))
            {
                anchors.set(cell.x.min(anchor_bounds.x1 - 1), cell.y.min(anchor_bounds.y1 - 1), true);
            }
        });
        connect_sector(anchors, sector.intersect_rect(anchor_bounds), anchor_bounds, seed, tunnels, 1);
        dilate_one_sided(anchors, clearance);
        floor.paste_plane(anchors);
    });
}
