//! Assigns a kind to each room. Kinds that constrain links are assigned before the links are planned. The
//! others are assigned after carving, when every rule is also verified.

use delvegen_core::paths::Distances;
use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point};
use delvegen_engine::OpResult;
use rustc_hash::FxHashMap;

use super::graph::{AdjacencyList, BfsTree};
use super::layout::{NONE, Room, UNASSIGNED};
use super::rules::CompiledKind;
use super::wavefront::{MAX_DENSE_CELLS, visit_cells_by_distance};
use super::{KindPlacement, KindRule, KindTable, Layout, RoomRole, create_violation_error};

struct KindAssigner<'a> {
    layout: &'a mut Layout,
    kinds: &'a KindTable,
    random: &'a mut RandomStream,
    /// The actual links of the carved map, or `None` before carving.
    links: Option<&'a AdjacencyList>,
    /// The number of rooms of each kind, including rooms that had the kind before a repair.
    counts: [u32; 256],
}

fn constrains_links(kind: &CompiledKind, kinds: &KindTable) -> bool {
    !kind.needs_route()
        && (kind.role != RoomRole::None
            || kind.get_degree_range() != super::Span::ANY
            || kinds.has_link_costs())
}

/// Assigns the kinds that constrain which links may be planned.
pub(super) fn assign_kinds_before_linking(
    layout: &mut Layout,
    kinds: &KindTable,
    random: &mut RandomStream,
) -> OpResult {
    let mut assigner = KindAssigner::new(layout, kinds, random, None);
    assigner.assign_counted_kinds(|kind| constrains_links(kind, kinds))?;
    if kinds.has_link_costs() {
        // Assign an allowed kind to the candidate neighbours of each room that has a `neighbors` rule.
        for index in 0..assigner.layout.candidate_links.len() {
            let [a, b] = assigner.layout.candidate_links[index];
            assigner.assign_neighbor_kind(a, b);
            assigner.assign_neighbor_kind(b, a);
        }
    }
    assigner.assign_weighted_kinds(|kind| constrains_links(kind, kinds), false);
    Ok(())
}

/// Computes each room's depth, distance and difficulty, assigns the remaining kinds, and verifies every rule.
///
/// # Errors
///
/// Returns a violation if a rule that is not soft is unsatisfied, or if a wide main route does not end at the
/// goal.
pub fn assign_kinds_after_carving(
    layout: &mut Layout,
    floor: &BitPlane,
    kinds: &KindTable,
    was_linked: bool,
    random: &mut RandomStream,
) -> OpResult {
    with_scratch(|(links, tree): &mut (AdjacencyList, BfsTree)| {
        links.build_from_links(layout.rooms.len(), layout.links.iter().map(|link| link.0));
        let mut assigner = KindAssigner::new(layout, kinds, random, Some(links));
        let is_pending = |kind: &CompiledKind| !was_linked || !constrains_links(kind, kinds);
        assigner.assign_counted_kinds(|kind| is_pending(kind) && kind.role == RoomRole::Start)?;
        if !assigner.layout.rooms.is_empty() {
            tree.build_from_root(links, assigner.layout.rooms.len(), assigner.layout.find_entrance());
            compute_room_metrics(assigner.layout, floor, kinds, tree);
        }
        for room in assigner.layout.iter_room_indices() {
            for &other in links.get_items(room) {
                assigner.assign_neighbor_kind(room, other);
            }
        }
        assigner.assign_counted_kinds(|kind| is_pending(kind) && kind.role == RoomRole::Goal)?;
        update_main_route(assigner.layout, links, tree);
        let goal = assigner.layout.route_ends[1];
        if let Some(end) = assigner.layout.wide_route_goal
            && end != goal
        {
            return create_violation_error(
                "corridors",
                "main_width",
                format!("the route carved with `main_width` ends at room {end}, but the goal is room {goal}"),
            );
        }
        assigner.assign_counted_kinds(|kind| is_pending(kind) && kind.role == RoomRole::None)?;
        assigner.assign_weighted_kinds(|_| true, true);
        assigner.repair_soft_violations();
        assigner.verify_rules()
    })
}

fn compute_room_metrics(layout: &mut Layout, floor: &BitPlane, kinds: &KindTable, tree: &BfsTree) {
    let start = layout.get_room(layout.find_entrance()).center;
    if floor.rect().count_cells() <= MAX_DENSE_CELLS {
        with_scratch(|distances: &mut Distances| {
            distances.compute_distances_up_to(floor, [start], u32::MAX);
            for room in &mut layout.rooms {
                room.distance = distances.get(room.center.x, room.center.y).unwrap_or(NONE);
            }
        });
    } else {
        measure_sparse_distances(&mut layout.rooms, floor, start);
    }
    let distances = layout.rooms.iter().map(|room| room.distance);
    let max_distance = distances.filter(|&distance| distance != NONE).fold(1, u32::max);
    for (room, &depth) in layout.rooms.iter_mut().zip(&tree.depths) {
        room.depth = depth;
        room.difficulty =
            kinds.compute_difficulty(f64::from(room.distance.min(max_distance)) / f64::from(max_distance));
    }
}

/// Sets each room's `distance` from `start`, storing distances only for the rooms' centres.
fn measure_sparse_distances(rooms: &mut [Room], floor: &BitPlane, start: Point) {
    let mut distances: FxHashMap<Point, u32> = rooms.iter().map(|room| (room.center, NONE)).collect();
    with_scratch(|centers: &mut BitPlane| {
        centers.reset_to_rect(floor.rect());
        for room in &*rooms {
            centers.insert_cell(room.center);
        }
        visit_cells_by_distance(floor, start, |distance, cells| {
            for &cell in cells.iter().filter(|&&cell| centers.contains_cell(cell)) {
                distances.insert(cell, distance);
            }
        });
    });
    for room in rooms {
        room.distance = distances[&room.center];
    }
}

/// Chooses the goal if there is none, and recomputes the main route unless the planned one still leads to the
/// goal.
fn update_main_route(layout: &mut Layout, links: &AdjacencyList, tree: &BfsTree) {
    let find_farthest_room =
        || layout.iter_room_indices().max_by_key(|&room| layout.get_room(room).distance.wrapping_add(1));
    let Some(goal) = Some(layout.route_ends[1])
        .filter(|&goal| goal != NONE)
        .or(layout.wide_route_goal)
        .or_else(find_farthest_room)
    else {
        return;
    };
    layout.route_ends[1] = goal;
    let goal_route_index = layout.get_room(goal).route_index;
    let has_valid_route_index = |room: u32| match layout.get_room(room).route_index {
        NONE | 0 => true,
        route_index => {
            route_index <= goal_route_index
                && links
                    .get_items(room)
                    .iter()
                    .any(|&other| layout.get_room(other).route_index == route_index - 1)
        }
    };
    if goal_route_index == NONE || !layout.iter_room_indices().all(has_valid_route_index) {
        layout.mark_main_route(tree);
    }
}

impl<'a> KindAssigner<'a> {
    fn new(
        layout: &'a mut Layout,
        kinds: &'a KindTable,
        random: &'a mut RandomStream,
        links: Option<&'a AdjacencyList>,
    ) -> Self {
        let mut counts = [0; 256];
        // A room with no remaining floor cells is assigned the default kind.
        for room in &mut layout.rooms {
            if room.area == 0 {
                room.kind = kinds.get_default_index();
                room.is_reassignable = false;
            }
            counts[usize::from(room.kind)] += 1;
        }
        Self { layout, kinds, random, links, counts }
    }

    fn get_room_count(&self, kind: u8) -> u32 {
        self.counts[usize::from(kind)]
    }

    fn replace_kind(&mut self, room: u32, kind: u8) {
        self.counts[usize::from(std::mem::replace(&mut self.layout.get_room_mut(room).kind, kind))] -= 1;
        self.counts[usize::from(kind)] += 1;
    }

    /// Returns the rules of `kind` that the room at `index` would violate. Link rules are checked only after
    /// carving.
    fn find_violated_rules(&self, kind: &CompiledKind, index: u32) -> impl Iterator<Item = KindRule> {
        let layout = &*self.layout;
        let room = layout.get_room(index);
        let links = self.links.map(|links| links.get_items(index));
        let is_misplaced = match kind.place {
            KindPlacement::MainRoute => room.route_index == NONE,
            KindPlacement::OffRoute => room.route_index != NONE,
            KindPlacement::FarFromEntrance => room.distance == NONE,
            KindPlacement::DeadEnd => links.is_some_and(|links| links.len() != 1),
            KindPlacement::Anywhere | KindPlacement::FarFromCenter => false,
        };
        let mut is_violated =
            [false, !kind.area.contains_value(room.area), false, is_misplaced, false, false, false];
        is_violated[KindRule::Within as usize] =
            kind.has_shape_rules() && !kind.within.to_cell_rect(layout.square).contains_rect(room.bounds);
        if let Some(links) = links.filter(|_| kind.has_link_rules()) {
            is_violated[KindRule::Links as usize] = !kind.links.contains_value(links.len() as u32);
            for rule in links
                .iter()
                .filter_map(|&other| kind.find_violated_neighbor_rule(layout.get_room(other).kind))
            {
                is_violated[rule as usize] = true;
            }
        }
        KindRule::ALL.into_iter().filter(move |&rule| is_violated[rule as usize])
    }

    /// Returns whether `room` may be assigned the kind at `index`. Soft rules are enforced only if
    /// `is_strict` is set.
    fn can_assign_kind(&self, index: u8, room: u32, is_strict: bool) -> bool {
        let kind = self.kinds.get_kind(index);
        let forbids_link = |&other: &u32| {
            let other = self.kinds.get_kind(self.layout.get_room(other).kind);
            other.find_violated_neighbor_rule(index).is_some_and(|rule| is_strict || !other.is_soft(rule))
        };
        (!self.layout.get_room(room).has_gate || self.kinds.can_have_gate(index))
            && !self.links.is_some_and(|links| links.get_items(room).iter().any(forbids_link))
            && self.find_violated_rules(kind, room).all(|rule| !is_strict && kind.is_soft(rule))
    }

    /// Assigns rooms to satisfy the `count` of each kind for which `is_selected` holds, the most constrained
    /// kind first.
    fn assign_counted_kinds(&mut self, is_selected: impl Fn(&CompiledKind) -> bool) -> OpResult {
        let get_priority = |kind: &CompiledKind| match (kind.role, kind.place) {
            (RoomRole::Start | RoomRole::Goal, _) => kind.role as u8,
            _ if kind.is_farthest() => 2,
            (_, place)
                if place != KindPlacement::Anywhere || kind.has_shape_rules() || kind.has_link_rules() =>
            {
                3
            }
            _ => 4,
        };
        let kinds = self.kinds.get_declared_kinds();
        for priority in 0..5 {
            for (index, kind) in (0..).zip(kinds) {
                if get_priority(kind) == priority && is_selected(kind) {
                    self.assign_counted_kind(index)?;
                }
            }
        }
        Ok(())
    }

    fn assign_counted_kind(&mut self, index: u8) -> OpResult {
        let kind = self.kinds.get_kind(index);
        let target_count =
            if kind.weight > 0.0 { kind.count.min } else { kind.count.sample_value(self.random) };
        // Rooms beyond this kind's minimum are limited, to reserve rooms for the minimum counts of other kinds.
        let get_remaining_min = |(other, kind): (u8, &CompiledKind)| {
            if other == index { 0 } else { kind.count.min.saturating_sub(self.get_room_count(other)) }
        };
        let reserved_count: u32 = if target_count > kind.count.min {
            (0..).zip(self.kinds.get_declared_kinds()).map(get_remaining_min).sum()
        } else {
            0
        };
        let mut count = self.get_room_count(index);
        with_scratch(|candidates: &mut Vec<u32>| {
            candidates.clear();
            candidates.extend(
                self.layout
                    .iter_room_indices()
                    .filter(|&room| count < target_count && self.is_assignable(room)),
            );
            let target_count = target_count
                .min((count + candidates.len() as u32).saturating_sub(reserved_count).max(kind.count.min));
            let layout = &*self.layout;
            let center = layout.square.get_center();
            match kind.place {
                KindPlacement::FarFromCenter => candidates
                    .sort_by_key(|&room| -layout.get_room(room).center.compute_squared_distance(center)),
                KindPlacement::FarFromEntrance => {
                    candidates.sort_by_key(|&room| !layout.get_room(room).distance)
                }
                _ => self.random.shuffle_items(candidates),
            }
            for (is_strict, target_count) in [(true, target_count), (false, kind.count.min)] {
                for &room in candidates.iter() {
                    if count < target_count
                        && self.is_assignable(room)
                        && self.can_assign_kind(index, room, is_strict)
                    {
                        self.assign_kind(room, index);
                        count += 1;
                    }
                }
            }
        });
        if kind.role != RoomRole::None {
            let role_room =
                self.layout.iter_room_indices().find(|&room| self.layout.get_room(room).kind == index);
            self.layout.route_ends[kind.role as usize] = role_room.unwrap_or(NONE);
        }
        if count < kind.count.min && !kind.is_soft(KindRule::Count) {
            self.report_count_violation(index, count)
        } else {
            Ok(())
        }
    }

    fn is_assignable(&self, room: u32) -> bool {
        self.layout.get_room(room).kind == UNASSIGNED || self.layout.get_room(room).is_reassignable
    }

    fn assign_kind(&mut self, room: u32, kind: u8) {
        self.replace_kind(room, kind);
        self.layout.get_room_mut(room).is_reassignable = false;
        if let Some(links) = self.links {
            for &other in links.get_items(room) {
                self.assign_neighbor_kind(room, other);
            }
        }
    }

    /// Assigns an allowed kind to `other` if it is unassigned and the kind of `room` has a `neighbors` rule.
    fn assign_neighbor_kind(&mut self, room: u32, other: u32) {
        let room_kind = self.kinds.get_kind(self.layout.get_room(room).kind);
        if room_kind.neighbors_mask == u64::MAX || self.layout.get_room(other).kind != UNASSIGNED {
            return;
        }
        let get_weighted_kind = |index: u8| {
            let kind = self.kinds.get_kind(index);
            let count = self.get_room_count(index);
            let is_available = kind.role == RoomRole::None
                && !kind.needs_route()
                && !kind.is_farthest()
                && count < kind.count.max;
            let weight = if count < kind.count.min { 1e9 } else { kind.weight + 1e-9 };
            (room_kind.find_violated_neighbor_rule(index).is_none()
                && is_available
                && self.can_assign_kind(index, other, true))
            .then_some((index, weight))
        };
        let weighted_kinds: Vec<(u8, f64)> =
            (0..=self.kinds.get_default_index()).filter_map(get_weighted_kind).collect();
        if let Some(kind) = self.random.choose_weighted_item(weighted_kinds.into_iter()) {
            self.replace_kind(other, kind);
        }
    }

    /// Samples a kind by weight for each unassigned room. A room stays unassigned if its sampled kind fails
    /// `is_selected`. If no kind fits, it gets the default kind only if `is_final_pass` is set.
    fn assign_weighted_kinds(&mut self, is_selected: impl Fn(&CompiledKind) -> bool, is_final_pass: bool) {
        let kinds = self.kinds.get_declared_kinds();
        for room in self
            .layout
            .iter_room_indices()
            .filter(|_| is_final_pass || kinds.iter().any(|kind| kind.weight > 0.0 && is_selected(kind)))
        {
            if self.layout.get_room(room).kind != UNASSIGNED {
                continue;
            }
            let mut rejected_mask = 0u64;
            let kind = loop {
                let available_kinds = (0u8..).zip(kinds).filter(|(index, kind)| {
                    rejected_mask >> index & 1 == 0 && self.counts[usize::from(*index)] < kind.count.max
                });
                match self
                    .random
                    .choose_weighted_item(available_kinds.map(|(index, kind)| (index, kind.weight)))
                {
                    Some(index) if !is_selected(self.kinds.get_kind(index)) => break UNASSIGNED,
                    Some(index) if self.can_assign_kind(index, room, true) => break index,
                    Some(index) => rejected_mask |= 1 << index,
                    None => break if is_final_pass { self.kinds.get_default_index() } else { UNASSIGNED },
                }
            };
            self.assign_kind(room, kind);
            self.layout.get_room_mut(room).is_reassignable = true;
        }
    }

    /// Records each violated soft rule, and assigns the `repair` kind to the violating room if there is one.
    fn repair_soft_violations(&mut self) {
        for room in self.layout.iter_room_indices() {
            let index = self.layout.get_room(room).kind;
            let kind = self.kinds.get_kind(index);
            let violated_rules: Vec<KindRule> = kind
                .soft
                .iter()
                .copied()
                .filter(|&rule| self.find_violated_rules(kind, room).any(|violated| violated == rule))
                .collect();
            if kind.repair != UNASSIGNED && !violated_rules.is_empty() {
                self.layout.get_room_mut(room).kind = kind.repair;
                self.layout.get_room_mut(room).original_kind = index;
                self.counts[usize::from(kind.repair)] += 1;
            }
            self.layout.relaxed.extend(
                violated_rules.into_iter().map(|rule| format!("{}.{}", kind.name, rule.as_str()).into()),
            );
        }
    }

    fn count_unrepaired_rooms(&self, kind: u8) -> u32 {
        self.layout.rooms.iter().filter(|room| room.kind == kind).count() as u32
    }

    fn verify_rules(&mut self) -> OpResult {
        for (index, kind) in (0..).zip(self.kinds.get_declared_kinds()) {
            let count = self.get_room_count(index);
            if !kind.count.contains_value(count) && !kind.is_soft(KindRule::Count) {
                return self.report_count_violation(index, count);
            } else if !kind.count.contains_value(count)
                || kind.repair != UNASSIGNED && self.count_unrepaired_rooms(index) < kind.count.min
            {
                self.layout.relaxed.push(format!("{}.count", kind.name).into());
            }
        }
        for (index, room) in self.layout.iter_room_indices().zip(&self.layout.rooms) {
            let kind = self.kinds.get_kind(room.kind);
            let gate_violation =
                (room.has_gate && !self.kinds.can_have_gate(room.kind)).then_some(KindRule::Links);
            if let Some(rule) = self
                .find_violated_rules(kind, index)
                .find(|&rule| !kind.is_soft(rule) || room.original_kind != UNASSIGNED)
                .or(gate_violation)
            {
                return create_violation_error(
                    &kind.name,
                    rule.as_str(),
                    format!(
                        "the room at {}, with {} floor cells and {} links, violates this rule",
                        room.bounds,
                        room.area,
                        self.links.map_or(0, |links| links.get_items(index).len())
                    ),
                );
            }
        }
        Ok(())
    }

    /// Returns a violation for the kind at `index`, which has `count` rooms. It names the rule that the most
    /// assignable rooms violate.
    fn report_count_violation(&self, index: u8, count: u32) -> OpResult {
        let kind = self.kinds.get_kind(index);
        let mut violation_counts = [0; KindRule::ALL.len()];
        for room in
            self.layout.iter_room_indices().filter(|&room| self.is_assignable(room) && count < kind.count.min)
        {
            for rule in self.find_violated_rules(kind, room) {
                violation_counts[rule as usize] += 1;
            }
        }
        let rule = KindRule::ALL
            .into_iter()
            .rev()
            .max_by_key(|&rule| violation_counts[rule as usize])
            .unwrap_or(KindRule::Count);
        let room_count = self.layout.rooms.len();
        let [width, height] = self.layout.square.get_size();
        let message = format!(
            "{count} of the {room_count} rooms in {width}x{height} could be assigned kind `{}`; its `count` requires {}",
            kind.name, kind.count
        );
        create_violation_error(&kind.name, rule.as_str(), message)
    }
}
