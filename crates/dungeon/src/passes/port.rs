//! The positions at which a corridor can connect to a room.

use delvegen_core::{Point, Rect};

use super::Layout;
use super::layout::Room;
use crate::features::Facing;

/// A candidate door position, with the corridor positions that connect to it.
#[derive(Clone, Copy)]
pub(super) struct DoorPort {
    pub door: Rect,
    pub facing: Facing,
    /// The top-left cell of the corridor's brush when it is just outside the door.
    pub approach_cell: Point,
    /// The corridor's endpoint: `approach_cell`, moved into the door if the door is as wide as the corridor.
    pub end: Point,
}

impl DoorPort {
    #[inline]
    pub fn new(first_cell: Point, facing: Facing, door_width: i64, width: i64) -> Self {
        let approach_cell = facing
            .offset_cell(first_cell, if matches!(facing, Facing::North | Facing::West) { width } else { 1 });
        Self {
            door: facing.get_wall_rect(first_cell, door_width),
            facing,
            approach_cell,
            end: facing.offset_cell(approach_cell, -i64::from(door_width == width)),
        }
    }
}

/// Returns the port that starts at column or row `wall_coordinate` of the `facing` wall of `room`, or `None`
/// if no door fits there.
#[inline]
pub(super) fn find_port(
    layout: &Layout,
    room: &Room,
    facing: Facing,
    wall_coordinate: i64,
    width: i64,
) -> Option<DoorPort> {
    let Rect { x0, y0, x1, y1 } = room.bounds;
    let first_cell = [
        Point::new(wall_coordinate, y0 - 1),
        Point::new(x1, wall_coordinate),
        Point::new(wall_coordinate, y1),
        Point::new(x0 - 1, wall_coordinate),
    ][facing as usize];
    let (start, end) = if facing.get_wall_direction() == Facing::East { (x0, x1) } else { (y0, y1) };
    if let Some(pattern) = layout.get_pattern(room) {
        let is_socket = |offset: &i64| {
            pattern
                .sockets
                .contains(&facing.get_wall_direction().offset_cell(first_cell, *offset).with_offset(-x0, -y0))
        };
        let door_width = (0..width).take_while(is_socket).count() as i64;
        return (door_width == width || door_width > 0 && !is_socket(&-1))
            .then(|| DoorPort::new(first_cell, facing, door_width, width));
    }
    // Exclude the corners if the wall is long enough, because two doors at one corner would be adjacent.
    let corner_margin = i64::from(end - start >= width + 2);
    let door_width = width.min(end - start);

    let fits =
        wall_coordinate >= start + corner_margin && wall_coordinate + door_width <= end - corner_margin;
    (fits
        && (room.is_rectangle()
            || layout
                .inside
                .is_all_set_in(facing.get_wall_rect(facing.offset_cell(first_cell, -1), door_width))))
    .then(|| DoorPort::new(first_cell, facing, door_width, width))
}

pub(super) fn iter_ports<'a>(
    layout: &'a Layout,
    room: &'a Room,
    width: i64,
) -> impl Iterator<Item = DoorPort> + 'a {
    Facing::ALL.into_iter().flat_map(move |facing| {
        let wall_range =
            if facing.get_wall_direction() == Facing::East { room.bounds.xs() } else { room.bounds.ys() };
        wall_range.filter_map(move |wall_coordinate| find_port(layout, room, facing, wall_coordinate, width))
    })
}

pub(super) fn find_nearest_port(layout: &Layout, room: &Room, target: Point, width: i64) -> Option<DoorPort> {
    let get_sort_key = |port: &DoorPort| {
        (
            !layout.interior.contains_rect(Rect::new_square(port.approach_cell, width)),
            port.approach_cell.compute_manhattan_distance(target),
        )
    };
    iter_ports(layout, room, width).min_by_key(get_sort_key)
}

/// Returns the port of `room` that has this `approach_cell`, if any.
#[inline]
pub(super) fn find_port_by_approach_cell(
    layout: &Layout,
    room: &Room,
    approach_cell: Point,
    width: i64,
) -> Option<DoorPort> {
    let Rect { x0, y0, x1, y1 } = room.bounds;
    let is_on_side = [
        approach_cell.y + width == y0 - 1,
        approach_cell.x == x1 + 1,
        approach_cell.y == y1 + 1,
        approach_cell.x + width == x0 - 1,
    ];
    let mut facings = Facing::ALL.into_iter().filter(|&facing| is_on_side[facing as usize]);
    facings.find_map(|facing| {
        find_port(
            layout,
            room,
            facing,
            if facing.get_wall_direction() == Facing::East { approach_cell.x } else { approach_cell.y },
            width,
        )
    })
}
