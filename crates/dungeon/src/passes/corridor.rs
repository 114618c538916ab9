//! Carves corridors for the planned links and for the gates to neighbouring sectors.

use std::hint::select_unpredictable;

use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point, Rect, Seed, memory};
use delvegen_engine::{ConstraintViolation, OpResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::graph::{AdjacencyList, BfsTree};
use super::layout::{Corridor, IndexPair, NONE};
use super::port::{DoorPort, find_nearest_port};
use super::{KindTable, Layout, create_violation_error, route};
use crate::features::Facing;

/// The maximum total number of turns in the corridors of one layout.
const MAX_TURNS: usize = 1 << 24;

/// The algorithm that determines a corridor's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CorridorStyle {
    /// A path that avoids rooms and other corridors, so that no unintended links are created.
    Routed,
    /// Two straight segments between the rooms' centres, which may cross rooms and other corridors.
    L,
    /// A random walk biased toward the other room, which may cross rooms and other corridors.
    Walk,
}

pub struct CorridorCarver {
    pub step_id: String,
    pub style: CorridorStyle,
    pub width: i64,
    pub main_width: i64,
    /// The probability that a step of a walk has a random direction.
    pub wander: f64,
    /// Whether a sector with no rooms connects its gates to each other. This is required if there is no other floor.
    pub joins_gates_without_rooms: bool,
}

impl CorridorCarver {
    /// Carves the gates and the planned links into `floor`. Both sectors at an edge derive its gate from
    /// `world_seed`, so their gates align.
    ///
    /// # Errors
    ///
    /// Returns a violation if the layout requires rooms and has none, if a corridor does not fit or cannot be
    /// routed, or if the corridors have too many turns.
    pub fn carve_corridors(
        &self,
        layout: &mut Layout,
        floor: &mut BitPlane,
        kinds: &KindTable,
        world_seed: Seed,
        seed: Seed,
    ) -> OpResult {
        if layout.rooms.is_empty() && !layout.allows_no_rooms {
            return create_violation_error(
                &self.step_id,
                "rooms",
                format!("{} contains no rooms; expected at least 1 to connect corridors to", layout.square),
            );
        } else if self.main_width != self.width && !layout.rooms.is_empty() {
            self.plan_main_route(layout);
        }
        let square = layout.square;
        let mut random = seed.to_stream();
        let gates = Facing::ALL
            .into_iter()
            .zip(layout.is_side_shared)
            .filter(|(_, shared)| *shared)
            .map(|(side, _)| compute_gate(square, side, self.width, world_seed));
        if layout.rooms.is_empty() {
            let junction = square.get_center().with_offset(-(self.width / 2), -(self.width / 2));
            for gate in gates.filter(|_| self.joins_gates_without_rooms) {
                floor.fill_rect(gate.door);
                self.add_corridor(layout, gate.approach_cell, junction, self.width, &mut random);
            }
            layout.draw_corridors(floor);
            return Ok(());
        } else if self.style == CorridorStyle::Routed {
            return route::route_corridors(self, layout, floor, kinds, gates, random);
        }
        let max_width = self.width.max(self.main_width);
        if layout.interior.get_size().iter().any(|&side| side < max_width) {
            return create_violation_error(
                &self.step_id,
                "width",
                format!(
                    "corridor width {max_width}, the larger of `width` and `main_width`, does not fit in {square}"
                ),
            );
        }
        for gate in gates {
            let room = layout.iter_room_indices().min_by_key(|&room| {
                layout.get_room(room).center.compute_manhattan_distance(gate.approach_cell)
            });
            let goal = carve_endpoint(layout, floor, room.unwrap_or(0), gate.approach_cell, self.width);
            floor.fill_rect(gate.door);
            self.add_corridor(layout, gate.approach_cell, goal, self.width, &mut random);
        }
        for index in 0..layout.planned_links.len() {
            let pair @ [a, b] = layout.planned_links[index];
            let width = self.get_link_width(layout, pair);
            let [center_a, center_b] = pair.map(|room| layout.get_room(room).center);
            let from = carve_endpoint(layout, floor, a, center_b, width);
            let to = carve_endpoint(layout, floor, b, center_a, width);
            self.add_corridor(layout, from, to, width, &mut random);
            if layout.corridor_points.len() > MAX_TURNS {
                let message = format!(
                    "the corridors exceed the limit of {MAX_TURNS} turns; link closer rooms, or lower `wander` = {}",
                    self.wander
                );
                return create_violation_error(&self.step_id, "style", message).map_err(|violation| {
                    ConstraintViolation { searched_cells: u32::MAX.into(), ..violation }
                });
            }
        }
        layout.draw_corridors(floor);
        Ok(())
    }

    fn plan_main_route(&self, layout: &mut Layout) {
        with_scratch(|(neighbors, tree): &mut (AdjacencyList, BfsTree)| {
            neighbors.build_from_links(layout.rooms.len(), layout.planned_links.iter().copied());
            tree.build_from_root(neighbors, layout.rooms.len(), layout.find_entrance());
            layout.wide_route_goal = Some(layout.mark_main_route(tree));
        });
    }

    #[inline]
    pub(super) fn get_link_width(&self, layout: &Layout, pair: IndexPair) -> i64 {
        let [a, b] = pair.map(|room| layout.get_room(room));
        if self.main_width != self.width && a.is_next_on_route(b) { self.main_width } else { self.width }
    }

    #[inline(always)]
    fn add_corridor(
        &self,
        layout: &mut Layout,
        from: Point,
        to: Point,
        width: i64,
        random: &mut RandomStream,
    ) {
        let first = layout.corridor_points.len();
        if self.style == CorridorStyle::Walk {
            self.append_random_walk(layout, [from, to], width, random);
        } else {
            let is_vertical_first = random.sample_word() & 1 == 0;
            let corner = Point::new(
                select_unpredictable(is_vertical_first, from.x, to.x),
                select_unpredictable(is_vertical_first, to.y, from.y),
            );
            for point in [from, corner, to] {
                layout.corridor_points.push(point);
            }
        }
        layout.corridors.push(Corridor {
            width: width as u32,
            points: first as u32..layout.corridor_points.len() as u32,
        });
    }

    fn append_random_walk(
        &self,
        layout: &mut Layout,
        [mut cell, to]: [Point; 2],
        width: i64,
        random: &mut RandomStream,
    ) {
        // Limit the number of random steps, so that the walk always terminates.
        let mut remaining_random_steps = 16 * cell.compute_manhattan_distance(to);
        let mut heading = None;
        while cell != to {
            let (dx, dy) = (to.x - cell.x, to.y - cell.y);
            let direction = if remaining_random_steps > 0 && random.sample_fraction() < self.wander {
                remaining_random_steps -= 1;
                *random.choose_item(&Facing::ALL)
            } else if random.sample_range(1, dx.abs() + dy.abs()) <= dx.abs() {
                if dx > 0 { Facing::East } else { Facing::West }
            } else if dy > 0 {
                Facing::South
            } else {
                Facing::North
            };
            let next = direction.offset_cell(cell, 1);
            if layout.interior.contains_rect(Rect::new_square(next, width))
                || next.compute_manhattan_distance(to) < cell.compute_manhattan_distance(to)
            {
                if heading.replace(direction) != Some(direction) {
                    memory::push_item(&mut layout.corridor_points, cell);
                }
                cell = next;
            }
        }
        layout.corridor_points.extend(std::iter::repeat_n(to, 1 + usize::from(heading.is_none())));
    }
}

/// Returns the endpoint of an unrouted corridor at `room`: its centre, or for a template the cell outside the
/// socket nearest to `target`. That socket is carved into `floor`.
#[inline(always)]
fn carve_endpoint(layout: &Layout, floor: &mut BitPlane, room: u32, target: Point, width: i64) -> Point {
    let room = layout.get_room(room);
    let area = layout.interior;
    let mut point = room.center.with_offset(-(width / 2), -(width / 2));
    if room.pattern_index != NONE
        && let Some(port) = find_nearest_port(layout, room, target, width)
    {
        floor.fill_rect(port.door);
        point = port.approach_cell;
    }
    Point::new(point.x.min(area.x1 - width).max(area.x0), point.y.min(area.y1 - width).max(area.y0))
}

/// Returns the port on `side` of the sector `square`. The port faces into the sector.
fn compute_gate(square: Rect, side: Facing, width: i64, world_seed: Seed) -> DoorPort {
    let Rect { x0, y0, x1, y1 } = square;
    let edge_origin =
        [Point::new(x0, y0), Point::new(x1, y0), Point::new(x0, y1), Point::new(x0, y0)][side as usize];
    let length = square.get_size()[usize::from(side.get_wall_direction() == Facing::South)];
    let inset = (length / 8).max(width + 2).min((length - width) / 2);
    let offset = world_seed
        .mix_index(edge_origin.x)
        .mix_index(edge_origin.y)
        .mix_index(side.get_wall_direction() as i64)
        .to_stream()
        .sample_range(inset, length - width - inset);
    let first_edge_cell =
        side.offset_cell(edge_origin, if matches!(side, Facing::East | Facing::South) { -1 } else { 0 });
    DoorPort::new(
        side.get_wall_direction().offset_cell(first_edge_cell, offset),
        side.get_opposite(),
        width,
        width,
    )
}
