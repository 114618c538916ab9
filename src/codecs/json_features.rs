//! The serialized form of each feature type in a `.json` map.

use std::rc::Rc;

use delvegen_dungeon::features::{self, Facing};
use schemars::JsonSchema;
use serde::Serialize;

use super::json_relative::{RelativeOrigin, RelativePath, RelativePosition, RelativeRoom};
use crate::theme::{Appearance, AppearanceCache};
use crate::{Point, Rect};

pub(super) fn to_coordinates(point: Point) -> [i64; 2] {
    [point.x, point.y]
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Bounds {
    x: i64,
    y: i64,
    width: u64,
    height: u64,
}

impl From<Rect> for Bounds {
    fn from(rect: Rect) -> Self {
        Self { x: rect.x0, y: rect.y0, width: rect.width(), height: rect.height() }
    }
}

/// A room, with the bounding rectangle of its floor.
#[derive(Serialize, JsonSchema)]
pub(super) struct Room<'a> {
    id: u64,
    kind: &'a str,
    #[serde(flatten)]
    bounds: Bounds,
    /// The floor cell at the centre of the room.
    center: [i64; 2],
    /// The number of floor cells in the room.
    area: u32,
    /// The number of links between the entrance and this room.
    depth: Option<u32>,
    /// The path length in cells from the centre of the entrance to the centre of this room.
    distance: Option<u32>,
    difficulty: f64,
    /// The 0-based index of the room on the main route.
    route: Option<u32>,
    /// The original kind of the room, if it was changed to repair a rule violation.
    was: Option<&'a str>,
    floor: Rc<Appearance>,
    wall: Rc<Appearance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativeRoom>,
}

impl<'a> Room<'a> {
    pub fn new(
        room: &'a features::Room,
        appearances: &AppearanceCache<'a>,
        origin: Option<RelativeOrigin>,
    ) -> Self {
        let features::Room { id, area, depth, distance, route_index: route, .. } = *room;
        Self {
            id,
            kind: &room.kind,
            bounds: room.bounds.into(),
            center: to_coordinates(room.center),
            area,
            depth,
            distance,
            difficulty: room.get_rounded_difficulty(),
            route,
            was: room.original_kind.as_deref(),
            floor: appearances.resolve_in_room(room, "floor"),
            wall: appearances.resolve_in_room(room, "wall"),
            relative: origin.map(|origin| origin.convert_room(room.bounds.get_origin(), room.center)),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Corridor {
    id: u64,
    width: u32,
    /// The top-left cell of the corridor's `width` by `width` square at each endpoint and turn.
    points: Vec<[i64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePath>,
}

impl Corridor {
    pub fn new(corridor: &features::Corridor, origin: Option<RelativeOrigin>) -> Self {
        Self {
            id: corridor.id,
            width: corridor.width,
            points: corridor.points.iter().copied().map(to_coordinates).collect(),
            relative: origin.map(|origin| origin.convert_path(&corridor.points)),
        }
    }
}

/// A door. `x` and `y` are the position of its top-left cell.
#[derive(Serialize, JsonSchema)]
pub(super) struct Door {
    id: u64,
    x: i64,
    y: i64,
    /// The number of cells that the door spans along the wall.
    width: u32,
    /// The direction that leads out of `room`.
    facing: Facing,
    room: u64,
    lock: Option<u32>,
    #[serde(flatten)]
    appearance: Rc<Appearance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePosition>,
}

impl Door {
    pub fn new(
        door: &features::Door,
        appearances: &AppearanceCache<'_>,
        origin: Option<RelativeOrigin>,
    ) -> Self {
        let features::Door { id, position: Point { x, y }, width, facing, room, lock } = *door;
        let relative = origin.map(|origin| origin.convert_position(door.position));
        Self { id, x, y, width, facing, room, lock, appearance: appearances.resolve_door(door), relative }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Entity<'a> {
    id: u64,
    kind: &'a str,
    x: i64,
    y: i64,
    room: Option<u64>,
    /// Whether the entity blocks its cell, which is then not floor.
    blocks: bool,
    /// The lock that the entity opens, if it is a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    opens: Option<u32>,
    #[serde(flatten)]
    appearance: Rc<Appearance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePosition>,
}

impl<'a> Entity<'a> {
    pub fn new(
        entity: &'a features::Entity,
        appearances: &AppearanceCache<'_>,
        origin: Option<RelativeOrigin>,
    ) -> Self {
        let features::Entity { id, position: Point { x, y }, room, opens_lock: opens, ref prefab } = *entity;
        Self {
            id,
            kind: &prefab.kind,
            x,
            y,
            room,
            blocks: prefab.blocks,
            opens,
            appearance: appearances.resolve_entity(entity),
            relative: origin.map(|origin| origin.convert_position(entity.position)),
        }
    }
}

/// A lock, with the ids of its key and door.
#[derive(Serialize, JsonSchema)]
pub(super) struct Lock {
    lock: Option<u32>,
    key: u64,
    door: u64,
}

impl Lock {
    pub fn new((key, door): (&features::Entity, &features::Door)) -> Self {
        Self { lock: door.lock, key: key.id, door: door.id }
    }
}
