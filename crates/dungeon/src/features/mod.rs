//! The non-cell data of a map: rooms, links, corridors, doors, entities, zones, sites, roads and rivers.

mod geography;
mod mirror;
mod report;

use std::sync::Arc;

use delvegen_core::{Point, Rect, memory};
pub use geography::{River, Road, Site, compute_line_bounds};
pub use report::{Adjustment, Report, ReportEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// User-defined key-value data from the recipe.
pub type Properties = serde_json::Map<String, serde_json::Value>;

/// The features of a window, with each list sorted by id. A feature has the same id and the same field values
/// in every window that contains it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features {
    /// The rooms whose bounds overlap the window.
    pub rooms: Vec<Room>,
    /// The id pairs of rooms that are connected by floor without passing through a third room. Each pair has
    /// the smaller id first, and at least one of its rooms is in `rooms`.
    pub links: Vec<[u64; 2]>,
    /// The corridors whose bounds overlap the window.
    pub corridors: Vec<Corridor>,
    /// The doors that overlap the window.
    pub doors: Vec<Door>,
    /// The entities in the window.
    pub entities: Vec<Entity>,
    /// The zones that overlap the window.
    pub zones: Vec<Zone>,
    /// The `bsp` splits that overlap the window, each as the first row or column of its second half.
    pub splits: Vec<Rect>,
    /// The sites in the window.
    pub sites: Vec<Site>,
    /// The roads whose bounds overlap the window. Their sites may be outside it.
    pub roads: Vec<Road>,
    /// The rivers whose bounds overlap the window.
    pub rivers: Vec<River>,
}

/// A generated room, with its kind and its position in the room graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Room {
    /// The room's id. Ids start at 1 in a map that is not divided into sectors.
    pub id: u64,
    /// The name of one of the recipe's kinds, or `room` if none was assigned.
    pub kind: Arc<str>,
    /// The room's kind before a soft rule was repaired, or `None` if there was no repair.
    pub original_kind: Option<Arc<str>>,
    /// The bounding rectangle of the room's floor.
    pub bounds: Rect,
    /// The room's centre cell, which is floor unless an obstacle occupies it.
    pub center: Point,
    /// The number of floor cells in the room, excluding obstacles.
    pub area: u32,
    /// The minimum number of links from the entrance, or `None` if the room is unreachable.
    pub depth: Option<u32>,
    /// The 4-connected path length from the entrance's centre to `center`, or `None` if the room is
    /// unreachable. The obstacles of `spawn` are ignored.
    pub distance: Option<u32>,
    /// The value of the recipe's difficulty curve at `distance`.
    pub difficulty: f32,
    /// The room's index on the main route, where the entrance is 0, or `None` if it is not on that route.
    pub route_index: Option<u32>,
}

impl Room {
    /// Returns `difficulty` rounded to 4 decimal places, which removes `f32` rounding error.
    pub fn get_rounded_difficulty(&self) -> f64 {
        (f64::from(self.difficulty) * 1e4).round() / 1e4
    }
}

/// A carved corridor, stored as the polyline of a square brush.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Corridor {
    /// The corridor's id. Ids start at 1 in a map that is not divided into sectors.
    pub id: u64,
    /// The side length of the brush, in cells.
    pub width: u32,
    /// The brush's top-left cell at each endpoint and turn. The brush is clipped to its sector.
    pub points: Vec<Point>,
}

impl Corridor {
    /// Returns the bounding rectangle of the corridor's cells.
    pub fn compute_bounds(&self) -> Rect {
        let squares = self
            .points
            .iter()
            .map(|&point| Rect::new(point.x, point.y, self.width.into(), self.width.into()));
        squares.reduce(Rect::union_rect).unwrap_or_default()
    }
}

/// A cardinal direction. North is the top of the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Facing {
    /// Toward the top (negative y).
    North,
    /// Toward the right (positive x).
    East,
    /// Toward the bottom (positive y).
    South,
    /// Toward the left (negative x).
    West,
}

impl Facing {
    /// All directions, in clockwise order from north.
    pub const ALL: [Self; 4] = [Self::North, Self::East, Self::South, Self::West];

    /// Returns the unit vector `(dx, dy)` of this direction.
    #[inline(always)]
    pub fn to_offset(self) -> (i64, i64) {
        [(0, -1), (1, 0), (0, 1), (-1, 0)][self as usize]
    }

    /// Returns the opposite direction.
    #[inline(always)]
    pub fn get_opposite(self) -> Self {
        Self::ALL[self as usize ^ 2]
    }

    /// Returns `cell` translated by `steps` cells in this direction.
    #[inline(always)]
    pub fn offset_cell(self, cell: Point, steps: i64) -> Point {
        let (dx, dy) = self.to_offset();
        cell.with_offset(dx * steps, dy * steps)
    }

    /// Returns the direction, east or south, that is parallel to a wall with this facing.
    #[inline(always)]
    pub fn get_wall_direction(self) -> Self {
        if self.to_offset().0 == 0 { Self::East } else { Self::South }
    }

    /// Returns the rectangle of `width` cells that starts at `first` and is parallel to a wall with this facing.
    #[inline(always)]
    pub fn get_wall_rect(self, first: Point, width: i64) -> Rect {
        let last = self.get_wall_direction().offset_cell(first, width - 1);
        Rect { x0: first.x, y0: first.y, x1: last.x + 1, y1: last.y + 1 }
    }
}

/// A door in a room's wall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Door {
    /// The door's id. Ids start at 1 in a map that is not divided into sectors.
    pub id: u64,
    /// The door's top-left cell.
    pub position: Point,
    /// The door's length along the wall, in cells.
    pub width: u32,
    /// The direction that leads out of the room.
    pub facing: Facing,
    /// The id of the room that the door belongs to.
    pub room: u64,
    /// The number of the door's lock, if it is locked. Locks are numbered from 1 in the order in which they
    /// can be opened.
    pub lock: Option<u32>,
}

impl Door {
    /// Returns the rectangle of the door's cells.
    pub fn get_bounds(&self) -> Rect {
        self.facing.get_wall_rect(self.position, self.width.into())
    }
}

/// The data that all entities of one type share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prefab {
    /// The entity kind, such as `monster`, `key`, `start` or `exit`.
    pub kind: String,
    /// An asset key that overrides the theme's.
    pub asset: Option<String>,
    /// Whether the entity is an obstacle, whose cell is not floor.
    pub blocks: bool,
    /// Properties that override the theme's.
    pub properties: Properties,
}

impl Prefab {
    /// Creates a non-blocking prefab of `kind` with no asset and no properties.
    pub fn from_kind(kind: &str) -> Arc<Self> {
        Arc::new(Self { kind: kind.into(), ..Self::default() })
    }
}

/// An object that occupies one cell, such as a monster, a key or a staircase.
#[derive(Clone, Debug, PartialEq)]
pub struct Entity {
    /// The entity's id, which is derived from its position and storey.
    pub id: u64,
    /// The cell that the entity occupies.
    pub position: Point,
    /// The id of the room that contains the entity, if any.
    pub room: Option<u64>,
    /// The number of the lock that the entity opens, if it is a key.
    pub opens_lock: Option<u32>,
    /// The entity's kind, asset and properties.
    pub prefab: Arc<Prefab>,
}

/// A rectangle around a room, in which spawns can be banned and styles overridden.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    /// The name of the zone and of its plane.
    pub name: Arc<str>,
    /// The id of the room that the zone surrounds.
    pub room: u64,
    /// The rectangle of the zone's cells.
    pub bounds: Rect,
}

impl Features {
    /// Returns the room with this `id`, or `None` if it is not in `rooms`.
    pub fn find_room(&self, id: u64) -> Option<&Room> {
        // Without sectors, ids are consecutive, so try direct indexing before the binary search.
        let direct_match =
            self.rooms.get(id.wrapping_sub(self.rooms.first()?.id) as usize).filter(|room| room.id == id);
        direct_match.or_else(|| {
            self.rooms.binary_search_by_key(&id, |room| room.id).ok().map(|index| &self.rooms[index])
        })
    }

    /// Returns the zone around the room with id `room_id`, if it has one.
    pub fn find_zone(&self, room_id: u64) -> Option<&Zone> {
        self.zones.binary_search_by_key(&room_id, |zone| zone.room).ok().map(|index| &self.zones[index])
    }

    /// Returns an iterator over the entities whose prefab has this `kind`.
    pub fn iter_entities_of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Entity> {
        self.entities.iter().filter(move |entity| entity.prefab.kind == kind)
    }

    /// Returns each key with the door that it opens, sorted by lock number, which is an order that solves the
    /// level.
    pub fn compute_solution(&self) -> Vec<(&Entity, &Door)> {
        let find_door = |lock| self.doors.iter().find(|door| door.lock == Some(lock));
        let mut steps: Vec<_> =
            self.entities.iter().filter_map(|key| Some((key, find_door(key.opens_lock?)?))).collect();
        steps.sort_by_key(|(key, _)| key.opens_lock);
        steps
    }

    /// Returns the rooms from the entrance to the goal, in order. The map must not be divided into sectors.
    pub fn collect_main_route(&self) -> Vec<&Room> {
        let mut route: Vec<&Room> = self.rooms.iter().filter(|room| room.route_index.is_some()).collect();
        route.sort_by_key(|room| room.route_index);
        route
    }

    /// Returns a copy of the features that overlap `window`.
    pub fn crop_to_window(&self, window: Rect) -> Self {
        fn clone_overlapping<T: Clone>(items: &[T], window: Rect, bounds: impl Fn(&T) -> Rect) -> Vec<T> {
            let mut overlapping = Vec::new();
            for item in items.iter().filter(|item| bounds(item).overlaps_rect(window)) {
                memory::push_item(&mut overlapping, item.clone());
            }
            overlapping
        }
        let mut cropped = Self {
            rooms: clone_overlapping(&self.rooms, window, |room| room.bounds),
            links: Vec::new(),
            corridors: clone_overlapping(&self.corridors, window, Corridor::compute_bounds),
            doors: clone_overlapping(&self.doors, window, Door::get_bounds),
            entities: clone_overlapping(&self.entities, window, |entity| {
                Rect::new_square(entity.position, 1)
            }),
            zones: clone_overlapping(&self.zones, window, |zone| zone.bounds),
            splits: clone_overlapping(&self.splits, window, |&split| split),
            sites: clone_overlapping(&self.sites, window, |site| Rect::new_square(site.position, 1)),
            roads: clone_overlapping(&self.roads, window, Road::compute_bounds),
            rivers: clone_overlapping(&self.rivers, window, River::compute_bounds),
        };
        let id_range = match (cropped.rooms.first(), cropped.rooms.last()) {
            (Some(first), Some(last)) => first.id..last.id.saturating_add(1),
            _ => 0..0,
        };
        let has_room = |id: &u64| id_range.contains(id) && cropped.find_room(*id).is_some();
        cropped.links = self.links.iter().filter(|link| link.iter().any(has_room)).copied().collect();
        cropped
    }

    /// Appends the features of `other`. Call [`Self::normalize_features`] afterwards to sort and deduplicate
    /// them.
    pub fn append_features(&mut self, other: Self) {
        fn append_list<T>(items: &mut Vec<T>, mut other: Vec<T>) {
            memory::reserve_capacity(items, other.len());
            items.append(&mut other);
        }
        let Self { rooms, links, corridors, doors, entities, zones, splits, sites, roads, rivers } = other;
        append_list(&mut self.rooms, rooms);
        append_list(&mut self.links, links);
        append_list(&mut self.corridors, corridors);
        append_list(&mut self.doors, doors);
        append_list(&mut self.entities, entities);
        append_list(&mut self.zones, zones);
        append_list(&mut self.splits, splits);
        append_list(&mut self.sites, sites);
        append_list(&mut self.roads, roads);
        append_list(&mut self.rivers, rivers);
    }

    /// Returns the number of heap bytes that the lists have allocated.
    pub fn count_heap_bytes(&self) -> u64 {
        fn count_list_bytes<T>(items: &Vec<T>) -> u64 {
            (items.capacity() * size_of::<T>()) as u64
        }
        let Self { rooms, links, corridors, doors, entities, zones, splits, sites, roads, rivers } = self;
        let lines =
            corridors.iter().map(|corridor| &corridor.points).chain(roads.iter().map(|road| &road.points));
        let point_bytes: u64 =
            lines.chain(rivers.iter().map(|river| &river.points)).map(count_list_bytes).sum();
        count_list_bytes(rooms)
            + count_list_bytes(links)
            + count_list_bytes(corridors)
            + count_list_bytes(doors)
            + count_list_bytes(entities)
            + count_list_bytes(zones)
            + count_list_bytes(splits)
            + count_list_bytes(sites)
            + count_list_bytes(roads)
            + count_list_bytes(rivers)
            + point_bytes
    }

    /// Removes all features and keeps the allocated capacity.
    pub fn clear_features(&mut self) {
        let Self { rooms, links, corridors, doors, entities, zones, splits, sites, roads, rivers } = self;
        rooms.clear();
        links.clear();
        corridors.clear();
        doors.clear();
        entities.clear();
        zones.clear();
        splits.clear();
        sites.clear();
        roads.clear();
        rivers.clear();
    }

    /// Removes the features that do not overlap `window`, then sorts and deduplicates each list.
    pub fn normalize_features(&mut self, window: Rect) {
        if window.is_empty() {
            return self.clear_features();
        }
        fn normalize_list<T, K: Ord>(
            items: &mut Vec<T>,
            is_kept: impl Fn(&T) -> bool,
            key: impl Fn(&T) -> K,
        ) {
            items.retain(is_kept);
            items.sort_unstable_by_key(&key);
            items.dedup_by_key(|item| key(item));
        }
        normalize_list(
            &mut self.rooms,
            |room| room.bounds.overlaps_rect(window),
            |room| (room.id, room.center),
        );
        let rooms = &self.rooms;
        let has_room = |id: &u64| rooms.binary_search_by_key(id, |room| room.id).is_ok();
        normalize_list(&mut self.links, |link| link.iter().any(has_room), |&link| link);
        normalize_list(
            &mut self.corridors,
            |corridor| corridor.compute_bounds().overlaps_rect(window),
            |corridor| (corridor.id, corridor.points.first().copied()),
        );
        normalize_list(
            &mut self.doors,
            |door| door.get_bounds().overlaps_rect(window),
            |door| (door.id, door.position),
        );
        normalize_list(
            &mut self.entities,
            |entity| window.contains_point(entity.position),
            |entity| (entity.id, entity.position),
        );
        normalize_list(
            &mut self.zones,
            |zone| zone.bounds.overlaps_rect(window),
            |zone| (zone.room, zone.bounds.get_origin()),
        );
        normalize_list(
            &mut self.splits,
            |split| split.overlaps_rect(window),
            |split| (split.get_origin(), split.get_size()),
        );
        normalize_list(
            &mut self.sites,
            |site| window.contains_point(site.position),
            |site| (site.id, site.position),
        );
        normalize_list(
            &mut self.roads,
            |road| road.compute_bounds().overlaps_rect(window),
            |road| (road.id, road.points.first().copied()),
        );
        normalize_list(
            &mut self.rivers,
            |river| river.compute_bounds().overlaps_rect(window),
            |river| (river.id, river.points.first().copied()),
        );
    }
}
