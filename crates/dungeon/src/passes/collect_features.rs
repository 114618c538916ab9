//! Converts a layout to the public [`Features`].

use delvegen_core::{Point, Rect, memory};

use super::layout::{Doorway, NONE, UNASSIGNED};
use super::{KindTable, Layout};
use crate::features::{Corridor, Door, Entity, Facing, Features, Room, Zone};

/// The number of low bits of an id that hold the index within a sector. The higher bits interleave the
/// sector's column and row.
const LOCAL_BITS: u32 = 18;
const AXIS_BITS: u32 = 17;
/// Entity ids are derived from coordinates modulo this period.
const ENTITY_ID_PERIOD: u64 = 1 << 26;
/// An upper bound on the heap block that holds the points of a corridor with few turns.
const CORRIDOR_HEAP_BYTES: u64 = 128;

/// Computes the feature ids of one sector. Ids are less than 2^53, so JavaScript and Lua represent them
/// exactly.
#[derive(Clone, Copy, Debug, Default)]
pub struct FeatureIdMapper {
    first_id: u64,
    /// The bounds of the world.
    bounds: Rect,
    storey: u32,
}

impl FeatureIdMapper {
    pub fn new((column, row): (i64, i64), bounds: Rect, storey: u32) -> Self {
        let spread_bits = |index: i64| {
            (0..AXIS_BITS.min(64 - index.leading_zeros()))
                .fold(0, |bits, bit| bits | (index as u64 >> bit & 1) << (2 * bit))
        };
        Self { first_id: ((spread_bits(column) | spread_bits(row) << 1) << LOCAL_BITS) + 1, bounds, storey }
    }

    /// Returns the id of the room, corridor or door at `index` in this sector.
    pub fn get_id(self, index: u32) -> u64 {
        self.first_id + u64::from(index)
    }

    fn get_entity_id(self, cell: Point) -> u64 {
        let [width, height] =
            [self.bounds.width(), self.bounds.height()].map(|side| side.min(ENTITY_ID_PERIOD));
        let storey_offset = u64::from(self.storey).wrapping_mul(width * height);
        storey_offset
            .wrapping_add(cell.y as u64 % ENTITY_ID_PERIOD * width + cell.x as u64 % ENTITY_ID_PERIOD)
            % (1 << 52)
            + 1
    }
}

impl Layout {
    /// Appends the planned links to `features`, unless the actual links have already been extracted.
    pub fn collect_planned_links(&self, features: &mut Features) {
        let planned = self.planned_links.iter().filter(|_| self.links.is_empty());
        features.links.extend(planned.map(|&[a, b]| [a.min(b), a.max(b)].map(|room| self.ids.get_id(room))));
    }

    /// Appends a link for each pair of rooms whose passages meet at `exits`, the exits on the side shared
    /// with `other`. Passages that meet at several cells are processed once.
    fn collect_cross_sector_links(
        &self,
        exits: &[(Facing, Point, u32)],
        other: &Self,
        features: &mut Features,
    ) {
        let find_passage_pair = |&(side, cell, passage): &(Facing, Point, u32)| {
            let opposite_exit = (side.get_opposite(), side.offset_cell(cell, 1));
            let exit_index =
                other.exits.binary_search_by_key(&opposite_exit, |exit| (exit.0, exit.1)).ok()?;
            Some([passage, other.exits[exit_index].2])
        };
        let mut passages: Vec<_> = exits.iter().filter_map(find_passage_pair).collect();
        passages.sort_unstable();
        passages.dedup();
        for [own_passage, other_passage] in passages {
            for room in self.iter_adjacent_room_ids(own_passage) {
                features.links.extend(
                    other
                        .iter_adjacent_room_ids(other_passage)
                        .map(|other_room| [room.min(other_room), room.max(other_room)]),
                );
            }
        }
    }

    /// Returns the ids of the rooms that are adjacent to `passage`.
    fn iter_adjacent_room_ids(&self, passage: u32) -> impl Iterator<Item = u64> {
        let contacts = &self.contacts[self.contacts.partition_point(|contact| contact[0] < passage)..];
        contacts
            .iter()
            .take_while(move |contact| contact[0] == passage)
            .map(|contact| self.ids.get_id(contact[1]))
    }

    /// Appends the features that may overlap `window` to `features`. `get_neighbor` returns the layout of the
    /// adjacent sector in a direction.
    pub fn collect_features<'a>(
        &self,
        kinds: &KindTable,
        window: Rect,
        get_neighbor: impl Fn(Facing) -> Option<&'a Self>,
        features: &mut Features,
    ) {
        let ids = self.ids;
        let to_option = |number: u32| Some(number).filter(|&number| number != NONE);
        for (index, room) in self.iter_room_indices().zip(&self.rooms).filter(|(_, room)| room.area > 0) {
            let id = ids.get_id(index);
            let kind = kinds.get_kind(room.kind);
            if let Some(zone) = kind
                .zone
                .as_ref()
                .filter(|zone| room.bounds.with_margin_unclamped(zone.margin).overlaps_rect(window))
            {
                let zone = Zone {
                    name: zone.name.clone(),
                    room: id,
                    bounds: room.bounds.with_margin_unclamped(zone.margin),
                };
                memory::push_item(&mut features.zones, zone);
            }
            memory::reserve_capacity(&mut features.rooms, 1);
            features.rooms.extend(room.bounds.overlaps_rect(window).then(|| {
                Room {
                    id,
                    kind: kind.name.clone(),
                    original_kind: (room.original_kind != UNASSIGNED)
                        .then(|| kinds.get_kind(room.original_kind).name.clone()),
                    bounds: room.bounds,
                    center: room.center,
                    area: room.area,
                    depth: to_option(room.depth),
                    distance: to_option(room.distance),
                    difficulty: room.difficulty,
                    route_index: to_option(room.route_index),
                }
            }));
        }
        for (pair, _) in &self.links {
            if pair.iter().any(|&room| self.get_room(room).bounds.overlaps_rect(window)) {
                memory::push_item(&mut features.links, pair.map(|room| ids.get_id(room)));
            }
        }
        for exits in self.exits.chunk_by(|a, b| a.0 == b.0) {
            if let Some(other) = get_neighbor(exits[0].0) {
                self.collect_cross_sector_links(exits, other, features);
            }
        }
        for (index, corridor) in (0..).zip(&self.corridors).filter(|(_, corridor)| {
            self.iter_segments(corridor, corridor.width.into())
                .reduce(Rect::union_rect)
                .is_some_and(|bounds| bounds.overlaps_rect(window))
        }) {
            let mut points =
                self.corridor_points[corridor.points.start as usize..corridor.points.end as usize].to_vec();
            points.dedup();
            if features.corridors.len() == features.corridors.capacity() {
                memory::reserve_capacity(&mut features.corridors, 1);
                memory::require_available_memory(features.corridors.len() as u64 * CORRIDOR_HEAP_BYTES);
            }
            features.corridors.push(Corridor { id: ids.get_id(index), width: corridor.width, points });
        }
        for (index, door) in (0..).zip(self.doorways.iter().filter(|doorway| doorway.has_door)) {
            if door.get_bounds().overlaps_rect(window) {
                let Doorway { position: origin, width, facing, room, lock, .. } = *door;
                let door = Door {
                    id: ids.get_id(index),
                    position: origin,
                    width,
                    facing,
                    room: ids.get_id(room),
                    lock,
                };
                memory::push_item(&mut features.doors, door);
            }
        }
        for entity in self.entities.iter().filter(|entity| window.contains_point(entity.position)) {
            let entity = Entity {
                id: ids.get_entity_id(entity.position),
                position: entity.position,
                room: to_option(entity.room).map(|room| ids.get_id(room)),
                opens_lock: entity.opens,
                prefab: entity.prefab.clone(),
            };
            memory::push_item(&mut features.entities, entity);
        }
        for split in self.splits.iter().map(|split| split.line.intersect_rect(self.square)) {
            if split.overlaps_rect(window) {
                memory::push_item(&mut features.splits, split);
            }
        }
    }
}
