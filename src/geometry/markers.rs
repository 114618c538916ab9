//! Positions and orientations at which a game engine instantiates doors and entities.

use delvegen_dungeon::features::{Door, Entity, Facing};

use crate::tiles::find_open_cells;
use crate::{Map, Rect, Result};

/// The feature that a marker represents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkerKind<'a> {
    /// A door, which faces out of its room.
    Door(&'a Door),
    /// An entity, which faces away from an adjacent wall, or north if there is none.
    Entity(&'a Entity),
}

/// The position and orientation of a door or an entity.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marker<'a> {
    /// The door or entity.
    pub kind: MarkerKind<'a>,
    /// The cells that the door or entity covers. Their centre is the marker's position.
    pub cells: Rect,
    /// The direction that the door or entity faces.
    pub facing: Facing,
}

impl Marker<'_> {
    /// Returns the rotation in degrees, clockwise from north on the screen.
    pub fn get_rotation_degrees(&self) -> u32 {
        self.facing as u32 * 90
    }
}

/// Returns a marker for each door of `map`, and then for each entity. Cells outside the map are treated as wall.
///
/// # Errors
///
/// Returns an error if `map` has no plane named `floor`, or if a copy of that plane cannot be allocated.
pub fn collect_markers(map: &Map) -> Result<Vec<Marker<'_>>> {
    let features = map.features();
    let open_cells = find_open_cells(map, map.rect())?;
    let doors = features.doors.iter().map(|door| Marker {
        kind: MarkerKind::Door(door),
        cells: door.get_bounds(),
        facing: door.facing,
    });
    let entities = features.entities.iter().map(|entity| {
        let faces_away_from_wall = |direction: &Facing| {
            open_cells.contains_cell(direction.offset_cell(entity.position, 1))
                && !open_cells.contains_cell(direction.offset_cell(entity.position, -1))
        };
        let facing = Facing::ALL.into_iter().find(faces_away_from_wall).unwrap_or(Facing::North);
        Marker { kind: MarkerKind::Entity(entity), cells: Rect::new_square(entity.position, 1), facing }
    });
    Ok(doors.chain(entities).collect())
}
