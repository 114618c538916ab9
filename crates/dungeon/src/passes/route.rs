//! Routes corridors so that a wall separates each from all other corridors and rooms.

use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point, Rect, memory};
use delvegen_engine::{ConstraintViolation, OpResult};

use super::corridor::CorridorCarver;
use super::graph::DisjointSets;
use super::layout::{Corridor, IndexPair, Room, get_segment_rect};
use super::port::{DoorPort, find_port, find_port_by_approach_cell, iter_ports};
use super::search::AStarSearch;
use super::{KindTable, Layout, create_violation_error};
use crate::features::Facing;

/// The search margins around the two rooms of a link, in cells. The second is a retry for the main route
/// only.
const SEARCH_MARGINS: [i64; 2] = [8, 48];
/// The number of nearest rooms to which a gate tries to connect.
const MAX_GATE_CANDIDATES: usize = 12;
/// The search budget for planned links, as a multiple of the sector's area. After it is exhausted, the remaining
/// planned links are replaced by short candidate links.
const SEARCH_BUDGET_FACTOR: u64 = 256;

/// The maximum number of rip-up-and-reroute rounds that may fail to reduce the number of components.
const MAX_REROUTE_FAILURES: usize = 8;

#[derive(Clone, Copy)]
struct RoutedCorridor {
    /// The two connected rooms, or `None` for a corridor to a gate.
    rooms: Option<IndexPair>,
    doors: [Rect; 2],
}

#[derive(Default)]
struct RouterScratch {
    /// The cells that a new corridor must avoid: the rooms and the existing corridors, including their walls.
    blocked: BitPlane,
    components: DisjointSets,
    search: AStarSearch,
    /// The routing data of each entry of `Layout::corridors`.
    routes: Vec<RoutedCorridor>,
    sources: Vec<DoorPort>,
    path: Vec<Point>,
}

struct CorridorRouter<'a> {
    layout: &'a mut Layout,
    carver: &'a CorridorCarver,
    kinds: &'a KindTable,
    scratch: &'a mut RouterScratch,
    random: RandomStream,
    /// The total area of all search windows so far.
    searched_cell_count: u64,
}

/// Routes the gates and the planned links, connects any remaining components, and draws the corridors on
/// `floor`.
pub(super) fn route_corridors(
    carver: &CorridorCarver,
    layout: &mut Layout,
    floor: &mut BitPlane,
    kinds: &KindTable,
    mut gates: impl Iterator<Item = DoorPort>,
    random: RandomStream,
) -> OpResult {
    with_scratch(|scratch: &mut RouterScratch| {
        scratch.routes.clear();
        let mut router = CorridorRouter { layout, carver, kinds, scratch, random, searched_cell_count: 0 };
        router.rebuild_state(|_| true);
        let report_violation = |rule, message| create_violation_error(&carver.step_id, rule, message);
        if !gates.all(|gate| router.try_route_gate(gate, carver.width)) {
            return report_violation(
                "gates",
                format!(
                    "no corridor of `width` = {} connects a gate of sector {} to a room",
                    carver.width, router.layout.square
                ),
            );
        } else if !router.route_planned_links() {
            return report_violation(
                "main_width",
                format!("the main route does not fit with `main_width` = {}", carver.main_width),
            );
        }
        router.connect_components();
        let mut min_component_count = router.scratch.components.set_count;
        let mut failure_count = 0;
        while router.scratch.components.set_count > 1 {
            router.rip_up_and_reroute();
            let component_count = router.scratch.components.set_count;
            failure_count += usize::from(component_count >= min_component_count);
            min_component_count = min_component_count.min(component_count);
            if failure_count > MAX_REROUTE_FAILURES {
                let message = format!(
                    "routed corridors leave the {} rooms in {component_count} connected components; expected 1",
                    router.layout.rooms.len()
                );
                return report_violation("style", message).map_err(|violation| ConstraintViolation {
                    searched_cells: router.searched_cell_count,
                    ..violation
                });
            }
        }
        router.replace_missing_loops();
        layout.draw_corridors(floor);
        for (corridor, route) in layout.corridors.iter().zip(&scratch.routes) {
            for door in route.doors {
                if door.count_cells() < corridor.width.into() {
                    floor.fill_rect(door);
                }
            }
        }
        Ok(())
    })
}

impl CorridorRouter<'_> {
    /// Rebuilds `blocked` from the rooms and the corridors whose index satisfies `is_blocking`, and rebuilds
    /// `components` from all corridors.
    fn rebuild_state(&mut self, is_blocking: impl Fn(usize) -> bool) {
        let layout = &*self.layout;
        let RouterScratch { blocked, components, routes, .. } = &mut *self.scratch;
        blocked.reset_to_rect(layout.square);
        components.reset_sets(layout.rooms.len());
        for room in &layout.rooms {
            blocked.fill_rect(room.bounds.with_margin_unclamped(1));
        }
        for pair in routes.iter().filter_map(|route| route.rooms) {
            components.add_link(pair);
        }
        for (_, corridor) in layout.corridors.iter().enumerate().filter(|(index, _)| is_blocking(*index)) {
            for segment in layout.iter_segments(corridor, corridor.width.into()) {
                blocked.fill_rect(segment.with_margin_unclamped(1));
            }
        }
    }

    /// Routes the planned links, and returns false if a link of a wide main route does not fit. The main
    /// route is routed first, while there is most free space.
    fn route_planned_links(&mut self) -> bool {
        let width = self.carver.width;
        let budget = SEARCH_BUDGET_FACTOR * self.layout.square.count_cells();
        for is_main in [true, false].into_iter().skip(usize::from(self.carver.main_width == width)) {
            for index in 0..self.layout.planned_links.len() {
                let pair = self.layout.planned_links[index];
                let link_width = self.carver.get_link_width(self.layout, pair);
                if is_main {
                    if link_width != width
                        && !SEARCH_MARGINS
                            .into_iter()
                            .any(|search_margin| self.try_route_link(pair, link_width, search_margin))
                    {
                        return false;
                    }
                } else if link_width == width && self.searched_cell_count < budget {
                    self.try_route_link(pair, width, SEARCH_MARGINS[0]);
                }
            }
        }
        true
    }

    /// Routes candidate links between different components, in ascending order of cost.
    fn connect_components(&mut self) {
        for index in 0..self.layout.candidate_links.len() {
            let pair = self.layout.candidate_links[index];
            if self.scratch.components.set_count == 1 {
                break;
            } else if self.scratch.components.are_disjoint(pair) {
                self.try_route_link(pair, self.carver.width, SEARCH_MARGINS[0]);
            }
        }
    }

    /// Runs one rip-up-and-reroute round: connects the components while ignoring removable corridors, removes
    /// the corridors that the new ones cross, and reconnects the resulting components.
    fn rip_up_and_reroute(&mut self) {
        let is_fixed = |(corridor, route): (&Corridor, &RoutedCorridor)| {
            route.rooms.is_none() || i64::from(corridor.width) != self.carver.width
        };
        let fixed: Vec<bool> = self.layout.corridors.iter().zip(&self.scratch.routes).map(is_fixed).collect();
        self.rebuild_state(|index| fixed[index]);
        self.connect_components();
        let layout = &mut *self.layout;
        let RouterScratch { blocked, routes, .. } = &mut *self.scratch;
        blocked.reset_to_rect(layout.square);
        for corridor in &layout.corridors[fixed.len()..] {
            for segment in layout.iter_segments(corridor, corridor.width.into()) {
                blocked.fill_rect(segment.with_margin_unclamped(1));
            }
        }
        for index in (0..fixed.len()).rev().filter(|&index| !fixed[index]) {
            if layout
                .iter_segments(&layout.corridors[index], self.carver.width)
                .any(|segment| blocked.is_any_set_in(segment))
            {
                layout.corridors.swap_remove(index);
                routes.swap_remove(index);
            }
        }
        self.rebuild_state(|_| true);
        self.connect_components();
    }

    /// Replaces each planned loop that could not be routed with the cheapest candidate link that can be.
    fn replace_missing_loops(&mut self) {
        let iter_links =
            || self.scratch.routes.iter().filter_map(|route| route.rooms).map(|[a, b]| [a.min(b), a.max(b)]);
        let mut missing_count = self.layout.planned_links.len().saturating_sub(iter_links().count());
        let mut existing_links: Vec<IndexPair> = iter_links().filter(|_| missing_count > 0).collect();
        existing_links.sort_unstable();
        for index in 0..self.layout.candidate_links.len() {
            let pair @ [a, b] = self.layout.candidate_links[index];
            if missing_count == 0 {
                break;
            } else if existing_links.binary_search(&pair).is_err()
                && self.layout.get_room(a).lock_depth == self.layout.get_room(b).lock_depth
            {
                missing_count -= usize::from(self.try_route_link(pair, self.carver.width, SEARCH_MARGINS[0]));
            }
        }
        let [_, actual_count] = &mut self.layout.loop_counts;
        *actual_count = actual_count.saturating_sub(missing_count);
    }

    fn try_route_gate(&mut self, gate: DoorPort, width: i64) -> bool {
        let get_gap = |bounds: Rect| bounds.compute_gaps(gate.door).map(|gap| gap.max(0)).iter().sum::<i64>();
        let mut candidates: Vec<(i64, u32)> = std::iter::zip(&self.layout.rooms, 0..)
            .filter(|(room, _)| self.kinds.can_have_gate(room.kind))
            .map(|(room, index)| (get_gap(room.bounds), index))
            .collect();
        candidates.sort_unstable();
        candidates.into_iter().take(MAX_GATE_CANDIDATES).any(|(_, room)| {
            self.scratch.sources.clear();
            self.scratch.sources.push(gate);
            let Some(endpoints) = self.search_path(gate.door, room, width, SEARCH_MARGINS[0]) else {
                return false;
            };
            self.layout.get_room_mut(room).has_gate = true;
            self.commit_path(None, endpoints, width);
            true
        })
    }

    fn try_route_link(&mut self, pair @ [a, b]: IndexPair, width: i64, search_margin: i64) -> bool {
        if !self.kinds.can_link_rooms(self.layout, &self.scratch.components.degrees, pair) {
            return false;
        }
        let found = self.find_direct_path(pair, width).or_else(|| {
            self.scratch.sources.clear();
            self.scratch.sources.extend(iter_ports(self.layout, self.layout.get_room(a), width));
            self.search_path(self.layout.get_room(a).bounds, b, width, search_margin)
        });
        let Some(endpoints) = found else { return false };
        self.commit_path(Some(pair), endpoints, width);
        self.scratch.components.add_link(pair);
        true
    }

    /// Tries several straight paths and paths with one turn, which route most links without an A* search.
    fn find_direct_path(&mut self, pair: IndexPair, width: i64) -> Option<[DoorPort; 2]> {
        let Self { layout, random, scratch: RouterScratch { blocked, path, .. }, .. } = self;
        let [a, b] = pair.map(|room| layout.get_room(room));
        let is_clear = |from, to| {
            layout.interior.contains_rect(get_segment_rect(from, to, width))
                && !blocked.is_any_set_in(get_segment_rect(from, to, width))
        };
        let get_facing = |from: &Room, to: &Room, is_horizontal: bool| match is_horizontal {
            true if to.center.x > from.center.x => Facing::East,
            true => Facing::West,
            false if to.center.y > from.center.y => Facing::South,
            false => Facing::North,
        };
        let get_wall_range = |room: &Room, is_horizontal: bool| {
            if is_horizontal { room.bounds.ys() } else { room.bounds.xs() }
        };
        let [gap_x, gap_y] = a.bounds.compute_gaps(b.bounds);
        let is_horizontal = gap_x > gap_y;
        let overlap = get_wall_range(a, is_horizontal).start.max(get_wall_range(b, is_horizontal).start)
            ..get_wall_range(a, is_horizontal).end.min(get_wall_range(b, is_horizontal).end);
        let overlap_length = overlap.end - overlap.start;
        let facing = get_facing(a, b, is_horizontal);
        let first_offset = if overlap_length > 0 {
            random.sample_range(overlap_length / 4, overlap_length * 3 / 4)
        } else {
            0
        };
        path.clear();
        for wall_coordinate in
            (0..overlap_length.min(32)).map(|step| overlap.start + (first_offset + step) % overlap_length)
        {
            if let Some((from, to)) = find_port(layout, a, facing, wall_coordinate, width).zip(find_port(
                layout,
                b,
                facing.get_opposite(),
                wall_coordinate,
                width,
            )) && is_clear(from.approach_cell, to.approach_cell)
            {
                path.extend([from.approach_cell, to.approach_cell]);
                return Some([from, to]);
            }
        }
        for is_horizontal in [is_horizontal, !is_horizontal, is_horizontal, !is_horizontal] {
            let mut sample_port = |from: &Room, to, is_horizontal| {
                let wall_range = get_wall_range(from, is_horizontal);
                find_port(
                    layout,
                    from,
                    get_facing(from, to, is_horizontal),
                    random.sample_range(wall_range.start, wall_range.end - 1),
                    width,
                )
            };
            let Some((from, to)) = sample_port(a, b, is_horizontal).zip(sample_port(b, a, !is_horizontal))
            else {
                continue;
            };
            let corner = if is_horizontal {
                Point::new(to.approach_cell.x, from.approach_cell.y)
            } else {
                Point::new(from.approach_cell.x, to.approach_cell.y)
            };
            if is_clear(from.approach_cell, corner) && is_clear(corner, to.approach_cell) {
                path.extend([from.approach_cell, corner, to.approach_cell]);
                return Some([from, to]);
            }
        }
        None
    }

    /// Searches for the cheapest path from any port in `sources`, which surround `start`, to `room`. Writes
    /// it to `path` and returns its two ports.
    fn search_path(
        &mut self,
        start: Rect,
        room: u32,
        width: i64,
        search_margin: i64,
    ) -> Option<[DoorPort; 2]> {
        let layout = &*self.layout;
        let RouterScratch { blocked, search, sources, path, .. } = &mut *self.scratch;
        let goal = layout.get_room(room);
        let window = start
            .union_rect(goal.bounds)
            .with_margin_unclamped(search_margin + width)
            .intersect_rect(layout.interior);
        self.searched_cell_count += window.count_cells();
        let is_clear = |cell| {
            let square = Rect::new_square(cell, width);
            window.contains_rect(square)
                && if width == 1 { !blocked.contains_cell(cell) } else { !blocked.is_any_set_in(square) }
        };
        let approach_bounds = Rect {
            x1: goal.bounds.x1 + 2,
            y1: goal.bounds.y1 + 2,
            ..goal.bounds.with_margin_unclamped(width + 1)
        };
        let starts = sources.iter().map(|source| (source.approach_cell, source.facing));
        let (end, facing) = search.find_path(
            window,
            starts,
            approach_bounds,
            is_clear,
            |cell| find_port_by_approach_cell(layout, goal, cell, width),
            path,
        )?;
        let source =
            sources.iter().find(|source| source.approach_cell == path[0] && source.facing == facing)?;
        Some([*source, end])
    }

    fn commit_path(&mut self, rooms: Option<IndexPair>, [from, to]: [DoorPort; 2], width: i64) {
        let RouterScratch { blocked, path, routes, .. } = &mut *self.scratch;
        let points = &mut self.layout.corridor_points;
        for ends in path.windows(2) {
            blocked.fill_rect(get_segment_rect(ends[0], ends[1], width).with_margin_unclamped(1));
        }
        memory::reserve_capacity(points, path.len() + 2);
        memory::push_item(routes, RoutedCorridor { rooms, doors: [from.door, to.door] });
        let first = points.len();
        points.push(from.end);
        for &point in path.iter().chain([&to.end]) {
            match &mut points[first..] {
                [.., before, last]
                    if before.x == point.x && last.x == point.x
                        || before.y == point.y && last.y == point.y =>
                {
                    *last = point
                }
                _ => points.push(point),
            }
        }
        self.layout
            .corridors
            .push(Corridor { width: width as u32, points: first as u32..points.len() as u32 });
    }
}
