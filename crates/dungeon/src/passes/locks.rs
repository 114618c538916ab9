//! Places locks on the links that every path to the goal must cross, with each key reachable before its lock.

use std::sync::Arc;

use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point};
use delvegen_engine::OpResult;

use super::graph::DisjointSets;
use super::layout::{Entity, IndexPair, NONE, Room, find_nearest_cell};
use super::{Layout, create_violation_error};
use crate::features::{Facing, Prefab};

/// Chooses up to `count` chokepoints (bridges of the room graph on the main route) that partition the rooms
/// evenly, and sets each room's `lock_depth`. Calls `on_chokepoint` with the two rooms of each, in order from
/// the entrance.
pub(super) fn choose_chokepoints(
    rooms: &mut [Room],
    links: impl Iterator<Item = IndexPair>,
    count: u32,
    mut on_chokepoint: impl FnMut(IndexPair),
) {
    /// A room of the main route.
    #[derive(Clone, Default)]
    struct RouteNode {
        room: u32,
        /// The number of rooms in the component whose first route node is this node. Components are computed
        /// without the links of the main route.
        room_count: usize,
        /// The highest route index in that component.
        max_route_index: u32,
        lock_depth: u16,
    }
    #[derive(Default)]
    struct ChokepointScratch {
        components: DisjointSets,
        route_nodes: Vec<RouteNode>,
        /// The lowest route index in each component, indexed by the component's root.
        first_route_indices: Vec<u32>,
        /// For each chokepoint, the route index before it and the number of rooms on the entrance's side.
        bridges: Vec<(usize, usize)>,
    }
    with_scratch(|scratch: &mut ChokepointScratch| {
        let ChokepointScratch { components, route_nodes, first_route_indices, bridges } = scratch;
        components.reset_sets(rooms.len());
        let is_route_link = |&[a, b]: &IndexPair| rooms[a as usize].is_next_on_route(&rooms[b as usize]);
        for pair in links.filter(|pair| !is_route_link(pair)) {
            components.add_link(pair);
        }
        route_nodes.clear();
        route_nodes
            .resize(rooms.iter().filter(|room| room.route_index != NONE).count(), RouteNode::default());
        first_route_indices.clear();
        first_route_indices.resize(rooms.len(), NONE);
        for (index, room) in (0..).zip(&*rooms) {
            let first = &mut first_route_indices[components.find_root(index) as usize];
            *first = room.route_index.min(*first);
        }
        for (index, room) in (0..).zip(&*rooms) {
            let Some(first) =
                route_nodes.get_mut(first_route_indices[components.find_root(index) as usize] as usize)
            else {
                continue;
            };
            first.room_count += 1;
            if room.route_index != NONE {
                first.max_route_index = first.max_route_index.max(room.route_index);
                route_nodes[room.route_index as usize].room = index;
            }
        }
        bridges.clear();
        let mut max_route_index = 0;
        let mut preceding_room_count = 0;
        for (node_index, node) in route_nodes.iter().enumerate().take(route_nodes.len().saturating_sub(1)) {
            max_route_index = node.max_route_index.max(max_route_index);
            preceding_room_count += node.room_count;
            if max_route_index as usize <= node_index {
                bridges.push((node_index, preceding_room_count));
            }
        }
        let count = bridges.len().min(count as usize);
        let mut remaining_bridges = &bridges[..];
        for lock in 1..=count {
            let choices = &remaining_bridges[..remaining_bridges.len() - (count - lock)];
            let choice_index = (0..choices.len())
                .min_by_key(|&choice_index| choices[choice_index].1.abs_diff(rooms.len() * lock / count))
                .unwrap_or(0);
            let node_index = choices[choice_index].0;
            on_chokepoint([route_nodes[node_index].room, route_nodes[node_index + 1].room]);
            for node in &mut route_nodes[node_index + 1..] {
                node.lock_depth += 1;
            }
            remaining_bridges = &remaining_bridges[choice_index + 1..];
        }
        for (index, room) in (0..).zip(rooms) {
            room.lock_depth = route_nodes
                .get(first_route_indices[components.find_root(index) as usize] as usize)
                .map_or(u16::MAX, |node| node.lock_depth);
        }
    });
}

pub struct LockPlacer {
    pub step_id: String,
    pub count: u32,
    /// The qualified name of the `count` parameter, for report entries.
    pub count_parameter: Arc<str>,
    pub required: bool,
    pub key: Arc<Prefab>,
}

impl LockPlacer {
    /// Locks up to `count` doors on the main route and adds a key for each.
    ///
    /// # Errors
    ///
    /// Returns a `count` violation if `required` is set and there are too few chokepoints, if the `start`
    /// entity would be behind a lock, or if a lock has no doorway or its key has no free cell.
    pub fn place_locks(&self, layout: &mut Layout, floor: &BitPlane, mut random: RandomStream) -> OpResult {
        with_scratch(|chokepoints: &mut Vec<IndexPair>| {
            chokepoints.clear();
            choose_chokepoints(
                &mut layout.rooms,
                layout.links.iter().map(|link| link.0),
                self.count,
                |pair| chokepoints.push(pair),
            );
            let report_violation = |message| create_violation_error(&self.step_id, "count", message);
            if self.required && chokepoints.len() < self.count as usize {
                return report_violation(format!(
                    "the main route has {} chokepoints; expected at least `count` = {}, one for each lock",
                    chokepoints.len(),
                    self.count
                ));
            }
            layout.record_adjustment(&self.count_parameter, self.count.into(), chokepoints.len() as u64);
            let is_behind_lock =
                |start: &Entity| layout.rooms.get(start.room as usize).is_none_or(|room| room.lock_depth > 0);
            if layout.entities.iter().any(|entity| entity.prefab.kind == "start" && is_behind_lock(entity)) {
                return report_violation(
                    "the `start` entity is not in a room that is reachable without a key".into(),
                );
            }
            for (lock_depth, &[near_room, far_room]) in (0..).zip(chokepoints.iter()) {
                let passage = layout
                    .links
                    .iter()
                    .find(|link| link.0 == [near_room.min(far_room), near_room.max(far_room)])
                    .map(|link| link.1);
                let door = layout
                    .doorways
                    .iter_mut()
                    .find(|door| door.room == near_room && Some(door.passage) == passage);
                let Some(door) = door else {
                    return report_violation(format!(
                        "the chokepoint for lock {} has no doorway in the room at {}",
                        lock_depth + 1,
                        layout.get_room(near_room).bounds
                    ));
                };
                let lock = Some(u32::from(lock_depth) + 1);
                door.has_door = true;
                door.lock = lock;
                let Some((cell, room)) = choose_key_position(layout, floor, lock_depth, &mut random) else {
                    return report_violation(format!(
                        "no free floor cell for key {} in the room chosen for it",
                        lock_depth + 1
                    ));
                };
                layout.entities.push(Entity { position: cell, room, opens: lock, prefab: self.key.clone() });
            }
            Ok(())
        })
    }
}

/// Returns a free cell and its room index for a key. The room is the farthest from the entrance at
/// `lock_depth`, preferring rooms off the main route so that the player must explore.
fn choose_key_position(
    layout: &Layout,
    floor: &BitPlane,
    lock_depth: u16,
    random: &mut RandomStream,
) -> Option<(Point, u32)> {
    let rooms = layout.iter_room_indices().filter(|&room| layout.get_room(room).lock_depth == lock_depth);
    let index = rooms
        .max_by_key(|&room| (layout.get_room(room).route_index == NONE, layout.get_room(room).distance))?;
    let room = layout.get_room(index);
    let is_free = |cell: Point| {
        let is_exit = |direction: &Facing| {
            floor.contains_cell(direction.offset_cell(cell, 1))
                && !layout.is_room_floor(room, direction.offset_cell(cell, 1))
        };
        layout.is_room_floor(room, cell)
            && !Facing::ALL.iter().any(is_exit)
            && layout.entities.iter().all(|entity| entity.position != cell)
            && !layout
                .doorways
                .iter()
                .any(|door| door.passage == NONE && door.get_clearance_bounds().contains_point(cell))
    };
    Some((find_nearest_cell(random.sample_cell(room.bounds), room.bounds, is_free)?, index))
}

/// Adds a door to each doorway with probability `chance`, unless it would be adjacent to another door.
pub fn place_doors(layout: &mut Layout, chance: f64, mut random: RandomStream) {
    with_scratch(|doors: &mut BitPlane| {
        doors.reset_to_rect(layout.square);
        for door in layout.doorways.iter().filter(|doorway| doorway.has_door) {
            doors.fill_rect(door.get_bounds());
        }
        for doorway in &mut layout.doorways {
            if random.sample_fraction() < chance && !doors.is_any_set_in(doorway.get_clearance_bounds()) {
                doorway.has_door = true;
                doors.fill_rect(doorway.get_bounds());
            }
        }
    });
}
