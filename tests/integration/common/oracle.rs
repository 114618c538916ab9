//! Checks the guarantees of `clearance` and templates using only the generated cells.

use delvegen::{BitPlane, Map, Rect};

use super::{NEIGHBORS_4, find_regions_by_flood_fill, iter_cells};

/// Returns the top-left cell of every `clearance` x `clearance` square of floor cells.
pub fn find_agent_positions(floor: &BitPlane, clearance: u64) -> BitPlane {
    let is_position = |x, y| iter_cells(Rect::new(x, y, clearance, clearance)).all(|(x, y)| floor.get(x, y));
    BitPlane::from_fn(floor.rect(), is_position).unwrap()
}

/// Counts the regions of agent positions in `floor` that contain a position of `earlier_floor`.
pub fn count_agent_regions(earlier_floor: &BitPlane, floor: &BitPlane, clearance: u64) -> usize {
    let earlier_positions = find_agent_positions(earlier_floor, clearance);
    let regions = find_regions_by_flood_fill(&find_agent_positions(floor, clearance), &NEIGHBORS_4);
    regions.iter().filter(|region| region.iter().any(|&(x, y)| earlier_positions.get(x, y))).count()
}

/// Returns whether the room at `bounds`, including its outer wall, equals `template` in some orientation.
///
/// The template's text must include its outer wall. A socket may be open or closed, and `spawn` may have
/// placed an obstacle on the template's floor.
pub fn matches_template(map: &Map, bounds: Rect, template: &str) -> bool {
    let rows: Vec<&[u8]> = template.split_whitespace().map(str::as_bytes).collect();
    let (width, height) = (rows[0].len() as i64, rows.len() as i64);
    let is_outer_wall = |x, y| x == 0 || y == 0 || x == width - 1 || y == height - 1;
    let iter_text_cells = || iter_cells(Rect::new(0, 0, width as u64, height as u64));
    let get_symbol = |x: i64, y: i64| rows[y as usize][x as usize];
    let has_sockets = iter_text_cells().any(|(x, y)| is_outer_wall(x, y) && get_symbol(x, y) == b'+');
    let floor = map.floor().unwrap();
    let walls = bounds.with_margin(1);
    let has_obstacle = |x, y| {
        map.features()
            .entities
            .iter()
            .any(|entity| entity.prefab.blocks && (entity.position.x, entity.position.y) == (x, y))
    };
    (0..8).any(|orientation| {
        let [flips_x, flips_y, transposes] = [1, 2, 4].map(|bit| orientation & bit != 0);
        let dimensions = if transposes { (height, width) } else { (width, height) };
        dimensions == (walls.width() as i64, walls.height() as i64)
            && iter_text_cells().all(|(column, row)| {
                let dx = if flips_x { width - 1 - column } else { column };
                let dy = if flips_y { height - 1 - row } else { row };
                let (dx, dy) = if transposes { (dy, dx) } else { (dx, dy) };
                let (x, y) = (walls.get_origin().x + dx, walls.get_origin().y + dy);
                let is_corner = (column == 0 || column == width - 1) && (row == 0 || row == height - 1);
                match get_symbol(column, row) {
                    b'+' if is_outer_wall(column, row) => true,
                    b'#' if is_outer_wall(column, row) && !has_sockets && !is_corner => true,
                    b'#' | b'O' => !floor.get(x, y),
                    _ => floor.get(x, y) || has_obstacle(x, y),
                }
            })
    })
}
