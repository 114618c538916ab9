//! Restores the cells of template rooms after a later step has modified the floor.

use delvegen_core::scratch::with_scratch;
use delvegen_core::{BitPlane, Point, Rect};

use super::Layout;

/// Redraws every template on `floor`. If `bypass_width` is set, a template that a tunnel intersects gets a
/// surrounding corridor of that width and open sockets, which preserves connectivity for an agent of that
/// size.
pub fn restore_templates(layout: &Layout, floor: &mut BitPlane, bypass_width: Option<i64>) {
    for (room, pattern) in layout.rooms.iter().filter_map(|room| Some((room, layout.get_pattern(room)?))) {
        let bounds = room.bounds;
        let wall_bounds = bounds.with_margin_unclamped(1);
        let to_map_cell = |cell: &Point| cell.with_offset(bounds.x0, bounds.y0);
        with_scratch(|open_sockets: &mut Vec<Point>| {
            open_sockets.clear();
            open_sockets.extend(
                pattern.sockets.iter().map(to_map_cell).filter(|&socket| floor.contains_cell(socket)),
            );
            let is_tunnel_cell = |cell| !open_sockets.contains(&cell) && !layout.is_room_floor(room, cell);
            if let Some(width) = bypass_width
                && floor.has_matching_cell_in(wall_bounds, is_tunnel_cell)
            {
                if width > 1 {
                    for region in pattern.find_agent_regions(width) {
                        let entrances =
                            region.entrances.iter().map(|cells| cells.with_offset(bounds.x0, bounds.y0));
                        let count_closed = |cells: &Rect| {
                            cells.iter_points().filter(|&cell| !floor.contains_cell(cell)).count()
                        };
                        open_sockets.extend(
                            entrances.min_by_key(count_closed).into_iter().flat_map(Rect::iter_points),
                        );
                    }
                }
                floor.fill_rect(wall_bounds.with_margin_unclamped(width));
                if open_sockets.is_empty() {
                    open_sockets.extend(pattern.sockets.first().map(to_map_cell));
                }
            }
            floor.clear_rect(wall_bounds);
            pattern.stamp_floor(floor, bounds);
            for &socket in open_sockets.iter() {
                floor.insert_cell(socket);
            }
        });
    }
}
