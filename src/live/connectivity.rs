//! Tests whether filling an area would disconnect the surrounding floor, and finds cells that would reconnect it.

use std::collections::VecDeque;

use delvegen_core::topology::{Adjacency, Regions};
use delvegen_dungeon::features::Facing;

use super::LiveWorld;
use super::base::FLOOR_PLANE;
use crate::{BitPlane, Point, Rect, Result};

/// The disconnection of the floor that filling an area would cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloorDisconnection {
    /// The number of connected components into which the affected regions would be split.
    pub component_count: usize,
    /// The cells to dig to reconnect the components, avoiding the filled area and unbreakable cells, or `None` if
    /// that is impossible within `reach`. The list is minimal for two components. Three or more components are
    /// connected greedily, nearest first.
    pub repair_cells: Option<Vec<Point>>,
}

impl LiveWorld {
    /// Returns the disconnection that filling `area` with solid cells would cause, or `None` if the floor would remain
    /// connected. Only the floor within `reach` cells of `area` is considered.
    ///
    /// # Errors
    ///
    /// Returns an error if `area` and its `reach` exceed the size limit of a query, or if a block cannot be loaded.
    pub fn would_cut(&mut self, area: impl Into<Rect>, reach: u32) -> Result<Option<FloorDisconnection>> {
        let area: Rect = area.into();
        let search_rect = area.with_margin(reach.max(1).into()).intersect_rect(self.layout.bounds);
        let mut planes = vec![BitPlane::default(); self.layout.material_planes.end];
        self.copy_planes(search_rect, 0..planes.len(), &mut planes)?;
        let mut floor = planes[FLOOR_PLANE].clone();
        let old_regions = Regions::of(&floor, Adjacency::Four);
        floor.clear_rect(area);
        let new_regions = Regions::of(&floor, Adjacency::Four);

        // Each component of a split region is adjacent to `area`, so `border_cells` contains a cell of every component.
        let border_cells = area
            .with_margin(1)
            .intersect_rect(search_rect)
            .iter_points()
            .filter(|&cell| !area.contains_point(cell));
        let mut components: Vec<_> = border_cells
            .filter_map(|cell| {
                Some((
                    old_regions.get_region_at(cell.x, cell.y)?,
                    new_regions.get_region_at(cell.x, cell.y)?,
                    cell,
                ))
            })
            .collect();
        components.sort_unstable();
        components.dedup_by_key(|&mut (_, new_region, _)| new_region);
        let split_regions: Vec<_> = components
            .chunk_by(|(left_old_region, ..), (right_old_region, ..)| left_old_region == right_old_region)
            .filter(|components| components.len() > 1)
            .collect();
        if split_regions.is_empty() {
            return Ok(None);
        }
        let mut impassable = BitPlane::new(search_rect)?;
        for material in (0..=u8::MAX).take(self.materials().len()) {
            if self.layout.get_hardness(material).is_none() {
                impassable.paste_plane(&BitPlane::from_matching_index(
                    &planes[self.layout.material_planes.clone()],
                    material,
                ));
            }
        }
        impassable.fill_rect(area);
        let mut dug_cells = Vec::new();
        let is_reconnected = split_regions.iter().all(|components| {
            let terminals = components.iter().map(|&(_, _, cell)| cell).collect();
            connect_terminals(&mut floor, &impassable, terminals, &mut dug_cells)
        });
        Ok(Some(FloorDisconnection {
            component_count: split_regions.iter().map(|components| components.len()).sum(),
            repair_cells: is_reconnected.then_some(dug_cells),
        }))
    }
}

/// Repeatedly digs the minimum-cost path in `floor` from the first of `terminals` to the nearest unconnected terminal,
/// and appends the new floor cells to `dug_cells`. Returns `false` if `impassable` makes a terminal unreachable.
fn connect_terminals(
    floor: &mut BitPlane,
    impassable: &BitPlane,
    mut terminals: Vec<Point>,
    dug_cells: &mut Vec<Point>,
) -> bool {
    let rect = floor.rect();
    let start = terminals.swap_remove(0);
    while !terminals.is_empty() {
        // This is a 0-1 BFS. Entering a floor cell costs 0 and entering a wall cell costs 1 from any direction, so the
        // first path that reaches a cell has the minimum cost.
        let mut entry_directions = vec![None; rect.count_cells() as usize];
        let mut queue = VecDeque::from([start]);
        let goal = loop {
            let Some(cell) = queue.pop_front() else { return false };
            if let Some(index) = terminals.iter().position(|&terminal| terminal == cell) {
                break terminals.swap_remove(index);
            }
            for direction in Facing::ALL {
                let neighbor = direction.offset_cell(cell, 1);
                if rect.contains_point(neighbor)
                    && !impassable.contains_cell(neighbor)
                    && neighbor != start
                    && entry_directions[rect.get_cell_index(neighbor)].is_none()
                {
                    entry_directions[rect.get_cell_index(neighbor)] = Some(direction);
                    if floor.contains_cell(neighbor) {
                        queue.push_front(neighbor)
                    } else {
                        queue.push_back(neighbor)
                    }
                }
            }
        };
        let reversed_path = std::iter::successors(Some(goal), |&cell| {
            Some(entry_directions[rect.get_cell_index(cell)]?.offset_cell(cell, -1))
        });
        for cell in reversed_path {
            if floor.insert_cell(cell) {
                dug_cells.push(cell);
            }
        }
    }
    true
}
