//! Extracts the actual links and doorways from the carved floor, independently of the planned links.

use delvegen_core::scratch::with_scratch;
use delvegen_core::topology::{Adjacency, Regions};
use delvegen_core::{BitPlane, Point, Rect, memory};

use super::Layout;
use super::layout::{Doorway, IndexPair, find_nearest_cell};
use crate::features::Facing;

/// The maximum number of adjacent rooms for which a passage links every pair. Above it, only the first room is
/// linked to the others, because the number of pairs is quadratic.
const MAX_PAIRWISE_ROOMS: usize = 256;

#[derive(Default)]
struct ExtractionScratch {
    /// The floor cells outside the rooms.
    passage_floor: BitPlane,
    passages: Regions,
    /// The `[passage, room]` index pairs of adjacent passages and rooms.
    contacts: Vec<IndexPair>,
}

/// Fills the `links`, `doorways`, `exits` and `contacts` of `layout` from `floor`. An opening wider than
/// `max_door_width` creates a link but no doorway.
pub fn extract_links(layout: &mut Layout, floor: &BitPlane, max_door_width: i64) {
    if layout.rooms.is_empty() {
        return;
    }
    with_scratch(|ExtractionScratch { passage_floor, passages, contacts }: &mut ExtractionScratch| {
        passage_floor.copy_rect_from(floor, layout.square);
        remove_filled_cells(layout, passage_floor);
        passage_floor.combine_words(layout.inside.as_words(), |floor, inside| floor & !inside);
        passages.label_plane(passage_floor, Adjacency::Four);
        let get_passage_index = |cell: Point| passages.get_region_at(cell.x, cell.y).unwrap_or(0) as u32;
        contacts.clear();
        let mut doorways = std::mem::take(&mut layout.doorways);
        for (index, room) in layout.iter_room_indices().zip(&layout.rooms) {
            passage_floor.has_matching_cell_in(room.bounds.with_margin_unclamped(1), |first_cell| {
                for facing in Facing::ALL {
                    let touches_room = |cell| {
                        passage_floor.contains_cell(cell)
                            && layout.is_room_floor(room, facing.offset_cell(cell, -1))
                    };
                    let get_wall_cell = |steps| facing.get_wall_direction().offset_cell(first_cell, steps);
                    if !touches_room(first_cell) || touches_room(get_wall_cell(-1)) {
                        continue;
                    }
                    let passage = get_passage_index(first_cell);
                    let width =
                        (1..).take_while(|&steps| touches_room(get_wall_cell(steps))).count() as i64 + 1;
                    memory::push_item(contacts, [passage, index]);
                    let has_jambs =
                        !floor.contains_cell(get_wall_cell(-1)) && !floor.contains_cell(get_wall_cell(width));
                    if width <= max_door_width
                        && has_jambs
                        && floor.is_all_set_in(facing.get_wall_rect(facing.offset_cell(first_cell, 1), width))
                    {
                        memory::push_item(
                            &mut doorways,
                            Doorway {
                                position: first_cell,
                                width: width as u32,
                                facing,
                                room: index,
                                passage,
                                has_door: false,
                                lock: None,
                            },
                        );
                    }
                }
                false
            });
        }
        layout.doorways = doorways;
        contacts.sort_unstable();
        contacts.dedup();
        for side in Facing::ALL.into_iter().filter(|&side| layout.is_side_shared[side as usize]) {
            passage_floor.has_matching_cell_in(get_edge_rect(layout.square, side), |cell| {
                layout.exits.push((side, cell, get_passage_index(cell)));
                false
            });
        }
        if !layout.exits.is_empty() {
            layout.contacts.clone_from(contacts);
        }
        build_links_from_contacts(layout, contacts)
    })
}

fn build_links_from_contacts(layout: &mut Layout, contacts: &[IndexPair]) {
    for group in contacts.chunk_by(|a, b| a[0] == b[0]) {
        for (index, &[passage, a]) in group.iter().enumerate().take(if group.len() > MAX_PAIRWISE_ROOMS {
            1
        } else {
            MAX_PAIRWISE_ROOMS
        }) {
            memory::reserve_capacity(&mut layout.links, group.len());
            layout.links.extend(group[index + 1..].iter().map(|&[_, b]| ([a, b], passage)));
        }
    }
    layout.links.sort_unstable();
    layout.links.dedup_by_key(|link| link.0);
}

/// Removes from the rooms the cells that a later step, such as `automaton`, turned into wall, and recomputes
/// each room's area, centre and bounds.
fn remove_filled_cells(layout: &mut Layout, floor: &BitPlane) {
    let word_pairs = layout.inside.as_words().iter().zip(floor.as_words());
    if word_pairs.fold(0, |filled, (inside, floor)| filled | inside & !floor) == 0 {
        return;
    }
    let Layout { rooms, inside, .. } = layout;
    inside.combine_words(floor.as_words(), |inside, floor| inside & floor);
    for room in rooms {
        let iter_cells = || room.bounds.iter_points().filter(|&cell| inside.contains_cell(cell));
        let bounds = iter_cells()
            .map(|cell| Rect::new_square(cell, 1))
            .reduce(Rect::union_rect)
            .unwrap_or(room.bounds);
        room.area = iter_cells().count() as u32;
        room.center =
            find_nearest_cell(room.center, bounds, |cell| inside.contains_cell(cell)).unwrap_or(room.center);
        room.bounds = bounds;
    }
}

fn get_edge_rect(square: Rect, side: Facing) -> Rect {
    let Rect { x0, y0, x1, y1 } = square;
    [
        Rect { y1: y0 + 1, ..square },
        Rect { x0: x1 - 1, ..square },
        Rect { y0: y1 - 1, ..square },
        Rect { x1: x0 + 1, ..square },
    ][side as usize]
}
