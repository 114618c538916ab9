//! Converts features to level editor objects, which are shapes with typed fields.

use std::borrow::Cow;
use std::rc::Rc;

use delvegen_dungeon::features::{River, Road};
use serde::Serialize;

use super::polyline::clip_polyline;
use crate::theme::{Appearance, AppearanceCache, StyleContext};
use crate::{Map, Point, Rect};

/// A feature type whose objects are exported as one object layer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ObjectGroup {
    Rivers,
    Roads,
    Sites,
    Rooms,
    Doors,
    Entities,
}

impl ObjectGroup {
    /// The groups in drawing order, from the bottom layer to the top layer.
    pub const ALL: [Self; 6] =
        [Self::Rivers, Self::Roads, Self::Sites, Self::Rooms, Self::Doors, Self::Entities];

    pub fn get_name(self) -> &'static str {
        ["rivers", "roads", "sites", "rooms", "doors", "entities"][self as usize]
    }
}

/// A cell relative to the top-left corner of the window. The fields have LDtk's names.
#[derive(Clone, Copy, Serialize)]
pub(super) struct GridPoint {
    pub cx: i64,
    pub cy: i64,
}

/// The value of an object field. Ids are stored as text, because editors support only 32-bit integers.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(super) enum FieldValue<'a> {
    Text(Option<Cow<'a, str>>),
    Int(Option<i64>),
    Float(f64),
    Bool(bool),
    /// The vertices of a polyline.
    Points(Vec<GridPoint>),
}

impl<'a> FieldValue<'a> {
    pub fn from_text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(Some(text.into()))
    }

    fn from_id(id: Option<u64>) -> Self {
        Self::Text(id.map(|id| id.to_string().into()))
    }

    fn from_integer(number: Option<u32>) -> Self {
        Self::Int(number.map(i64::from))
    }

    fn from_points(points: &[Point], origin: Point) -> Self {
        Self::Points(
            points.iter().map(|point| GridPoint { cx: point.x - origin.x, cy: point.y - origin.y }).collect(),
        )
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Text(None) | Self::Int(None))
    }
}

pub(super) struct MapObject<'a> {
    pub kind: &'a str,
    /// The bounds in cells, relative to the top-left corner of the window. For a polyline, this is its first vertex.
    pub bounds: Rect,
    /// The name and value of each field. All objects of a group have the same field names.
    pub fields: Vec<(&'static str, FieldValue<'a>)>,
    pub appearance: Rc<Appearance>,
}

/// Returns the x, y, width and height of `rect` in pixels, for tiles of `tile_size` pixels.
pub(super) fn convert_to_pixels(rect: Rect, tile_size: u32) -> [i64; 4] {
    let [width, height] = rect.get_size();
    [rect.x0, rect.y0, width, height].map(|cells| cells.saturating_mul(tile_size.into()))
}

/// Converts the features of a map to editor objects on demand.
pub(super) struct MapObjects<'a> {
    map: &'a Map,
    roads: Cow<'a, [Road]>,
    rivers: Cow<'a, [River]>,
    appearances: AppearanceCache<'a>,
}

impl<'a> MapObjects<'a> {
    /// Creates the objects of `map`. `padded_map` must cover `map` and a margin around it, because the appearance
    /// of a door depends on its room, which may be outside `map`.
    pub fn new(map: &'a Map, padded_map: &'a Map) -> Self {
        Self {
            map,
            roads: Cow::Borrowed(&map.features().roads),
            rivers: Cow::Borrowed(&map.features().rivers),
            appearances: AppearanceCache::new(padded_map.features(), map.get_theme()),
        }
    }

    /// Replaces each road and river with one object for each of its parts inside the map.
    pub fn with_clipped_polylines(self) -> Self {
        let window = self.map.rect();
        let roads = self.roads.iter().flat_map(|road| {
            clip_polyline(&road.points, window).into_iter().map(|points| Road { points, ..*road })
        });
        let rivers = self.rivers.iter().flat_map(|river| {
            clip_polyline(&river.points, window).into_iter().map(|points| River { points, ..*river })
        });
        Self { roads: roads.collect(), rivers: rivers.collect(), ..self }
    }

    /// Returns the fields that describe the map itself.
    pub fn build_map_fields(&self) -> Vec<(&'static str, FieldValue<'a>)> {
        let origin = self.map.rect().get_origin();
        vec![
            ("seed", FieldValue::from_id(self.map.get_seed().map(|seed| seed.0))),
            ("origin_x", FieldValue::from_text(origin.x.to_string())),
            ("origin_y", FieldValue::from_text(origin.y.to_string())),
            ("storey", FieldValue::from_integer(Some(self.map.get_theme().get_storey()))),
            ("relaxed", FieldValue::from_text(self.map.report().relaxed.join(", "))),
        ]
    }

    pub fn count_objects(&self, group: ObjectGroup) -> usize {
        let features = self.map.features();
        match group {
            ObjectGroup::Rivers => self.rivers.len(),
            ObjectGroup::Roads => self.roads.len(),
            ObjectGroup::Sites => features.sites.len(),
            ObjectGroup::Rooms => features.rooms.len(),
            ObjectGroup::Doors => features.doors.len(),
            ObjectGroup::Entities => features.entities.len(),
        }
    }

    pub fn iter_objects(&self, group: ObjectGroup) -> impl Iterator<Item = MapObject<'a>> + Clone {
        (0..self.count_objects(group)).map(move |index| self.build_object(group, index))
    }

    pub fn get_kind(&self, group: ObjectGroup, index: usize) -> &'a str {
        let features = self.map.features();
        match group {
            ObjectGroup::Rivers => "river",
            ObjectGroup::Roads => "road",
            ObjectGroup::Sites => &features.sites[index].kind,
            ObjectGroup::Rooms => &features.rooms[index].kind,
            ObjectGroup::Doors => "door",
            ObjectGroup::Entities => &features.entities[index].prefab.kind,
        }
    }

    pub fn build_object(&self, group: ObjectGroup, index: usize) -> MapObject<'a> {
        let features = self.map.features();
        let origin = self.map.rect().get_origin();
        let kind = self.get_kind(group, index);
        let resolve_kind = || self.appearances.resolve_key(kind, StyleContext::default());
        let get_first_cell = |points: &[Point]| Rect::from(points.first().copied().unwrap_or(origin));
        let (id, bounds, appearance, group_fields) = match group {
            ObjectGroup::Rivers => {
                let river = &self.rivers[index];
                let river_fields = vec![
                    ("width", FieldValue::from_integer(Some(river.width))),
                    ("downstream", FieldValue::from_id(river.downstream)),
                    ("points", FieldValue::from_points(&river.points, origin)),
                ];
                (river.id, get_first_cell(&river.points), resolve_kind(), river_fields)
            }
            ObjectGroup::Roads => {
                let road = &self.roads[index];
                let road_fields = vec![
                    ("width", FieldValue::from_integer(Some(road.width))),
                    ("from_site", FieldValue::from_id(Some(road.sites[0]))),
                    ("to_site", FieldValue::from_id(Some(road.sites[1]))),
                    ("points", FieldValue::from_points(&road.points, origin)),
                ];
                (road.id, get_first_cell(&road.points), resolve_kind(), road_fields)
            }
            ObjectGroup::Sites => {
                let site = &features.sites[index];
                let site_fields = vec![("seed", FieldValue::from_id(Some(site.seed.0)))];
                (site.id, site.position.into(), resolve_kind(), site_fields)
            }
            ObjectGroup::Rooms => {
                let room = &features.rooms[index];
                let room_fields = vec![
                    ("depth", FieldValue::from_integer(room.depth)),
                    ("route", FieldValue::from_integer(room.route_index)),
                    ("difficulty", FieldValue::Float(room.get_rounded_difficulty())),
                ];
                (room.id, room.bounds, self.appearances.resolve_in_room(room, "floor"), room_fields)
            }
            ObjectGroup::Doors => {
                let door = &features.doors[index];
                let facing = FieldValue::from_text(["north", "east", "south", "west"][door.facing as usize]);
                let door_fields = vec![
                    ("room", FieldValue::from_id(Some(door.room))),
                    ("facing", facing),
                    ("lock", FieldValue::from_integer(door.lock)),
                ];
                (door.id, door.get_bounds(), self.appearances.resolve_door(door), door_fields)
            }
            ObjectGroup::Entities => {
                let entity = &features.entities[index];
                let entity_fields = vec![
                    ("room", FieldValue::from_id(entity.room)),
                    ("blocks", FieldValue::Bool(entity.prefab.blocks)),
                    ("opens", FieldValue::from_integer(entity.opens_lock)),
                ];
                (
                    entity.id,
                    Rect::new_square(entity.position, 1),
                    self.appearances.resolve_entity(entity),
                    entity_fields,
                )
            }
        };
        let common_fields = [
            ("id", FieldValue::from_id(Some(id))),
            ("kind", FieldValue::from_text(kind)),
            ("asset", FieldValue::from_text(appearance.asset.clone())),
        ];
        MapObject {
            kind,
            bounds: bounds.with_offset(-origin.x, -origin.y),
            fields: common_fields.into_iter().chain(group_fields).collect(),
            appearance,
        }
    }
}
