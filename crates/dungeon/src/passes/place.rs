//! The logic that all room placement methods share: padding, shapes, templates, and rooms that rules require.

use std::sync::Arc;

use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point, Rect, memory};
use delvegen_engine::OpResult;

use super::layout::{Doorway, Entity, NONE, Room, UNASSIGNED};
use super::occupancy::OccupancyIndex;
use super::spacing::CenterSpacing;
use super::{
    KindPlacement, KindRule, KindTable, Layout, RoomShape, Span, TemplatePattern, create_violation_error,
};
use crate::features::{Facing, Prefab};

/// The maximum number of attempts to place one room that a rule requires.
const MAX_REQUIRED_ROOM_ATTEMPTS: u32 = 200;
/// The number of most recently placed rooms that half of the attempts with `placement = "grow"` use as the parent
/// of a required room. Those rooms are the most likely to have a free side.
const RECENT_ROOM_COUNT: u64 = 8;

/// A template's patterns, with its `weight` and `count`.
pub struct CompiledTemplate {
    pub name: String,
    pub patterns: Vec<Arc<TemplatePattern>>,
    pub weight: f64,
    pub count: Span,
}

/// The options that apply to every room of one step.
pub struct PlacementOptions {
    pub step_id: String,
    pub kinds: Arc<KindTable>,
    /// The minimum and maximum side length.
    pub side_range: [i64; 2],
    /// The maximum ratio of the longer side to the shorter, in units of 1/256.
    pub max_aspect: i64,
    /// The minimum number of cells between the outer walls of two rooms.
    pub padding: i64,
    /// The maximum corridor width, in cells.
    pub max_corridor_width: i64,
    pub shapes: Vec<RoomShape>,
    /// Whether existing floor must be cleared to form each room's walls.
    pub builds_walls: bool,
    /// Whether to clear the existing floor to form the walls of templates, even if `builds_walls` is false.
    pub builds_template_walls: bool,
    pub is_routed: bool,
    /// Whether a layout with zero rooms is a constraint violation.
    pub needs_room: bool,
    /// Whether later steps accept a sector with no room.
    pub allows_no_rooms: bool,
    /// The width of the bypass corridor for which space is reserved around each template.
    pub bypass_width: i64,
}

/// The size, shape and kind of a room that has no position yet.
#[derive(Clone, Copy)]
pub(super) struct RoomCandidate<'a> {
    pub size: [i64; 2],
    pub shape: RoomShape,
    pub pattern: Option<&'a Arc<TemplatePattern>>,
    pub kind: u8,
}

impl<'a> RoomCandidate<'a> {
    pub fn from_size(size: [i64; 2]) -> Self {
        Self { size, shape: RoomShape::Rectangle, pattern: None, kind: UNASSIGNED }
    }

    pub fn from_pattern(pattern: &'a Arc<TemplatePattern>) -> Self {
        Self {
            pattern: Some(pattern),
            kind: pattern.kind,
            ..Self::from_size(pattern.floor.rect().get_size())
        }
    }

    pub fn get_bounds_at(&self, corner: Point) -> Rect {
        Rect::new_unclamped(corner.x, corner.y, self.size[0], self.size[1])
    }
}

/// Adds the rooms of one step to a layout, rejecting positions that violate its options or mask.
pub struct RoomPlacer<'a> {
    pub(super) options: &'a PlacementOptions,
    pub layout: &'a mut Layout,
    pub(super) random: RandomStream,
    /// The rectangle that must contain every room.
    pub(super) placement_area: Rect,
    /// The minimum distance between centres that every further room must satisfy, if any.
    pub(super) spacing: Option<CenterSpacing>,
    /// Whether a required room with no position constraint is placed adjacent to an existing room.
    pub(super) grows_required_rooms: bool,
    mask: Option<&'a BitPlane>,
    occupancy: &'a mut OccupancyIndex,
}

impl PlacementOptions {
    /// Returns the part of `area` that may contain rooms. Each side that borders another sector is inset by
    /// half the padding, or by enough for a gate corridor if that is more.
    pub fn compute_placement_area(&self, area: Rect, shared: [bool; 4]) -> Rect {
        let [top, right, bottom, left] = shared
            .map(|shared| i64::from(shared) * ((self.padding + 1) / 2).max(self.max_corridor_width + 1));
        Rect::from_ranges(area.x0 + left..area.x1 - right, area.y0 + top..area.y1 - bottom)
    }

    /// Draws the current step's rooms on `floor`, and clears their walls if the options require it.
    pub fn rasterize_rooms(&self, layout: &mut Layout, floor: &mut BitPlane) {
        layout.inside.fill_rects(|filler| {
            for room in layout.rooms[layout.earlier_room_count..].iter().filter(|room| room.is_rectangle()) {
                filler.fill_rect(room.bounds);
            }
        });
        if self.builds_walls || self.builds_template_walls {
            for room in &layout.rooms[layout.earlier_room_count..] {
                if self.builds_walls || room.pattern_index != NONE {
                    floor.clear_rect(room.bounds.with_margin_unclamped(1));
                }
            }
        }
        floor.paste_plane(&layout.inside);
    }

    /// Returns `[width, height]` with the longer side reduced to satisfy the maximum aspect ratio.
    #[inline(always)]
    pub fn clamp_aspect_ratio(&self, [width, height]: [i64; 2]) -> [i64; 2] {
        [width.min((height * self.max_aspect) >> 8), height.min((width * self.max_aspect) >> 8)]
    }
}

impl<'a> RoomPlacer<'a> {
    pub fn new(
        options: &'a PlacementOptions,
        layout: &'a mut Layout,
        mask: Option<&'a BitPlane>,
        occupancy: &'a mut OccupancyIndex,
        random: RandomStream,
    ) -> Self {
        if layout.rooms.is_empty() {
            layout.inside.reset_to_rect(layout.square);
        }
        occupancy.clear_rooms();
        layout.earlier_room_count = layout.rooms.len();
        layout.allows_no_rooms |= options.allows_no_rooms;
        Self {
            options,
            placement_area: options.compute_placement_area(layout.interior, layout.is_side_shared),
            layout,
            random,
            spacing: None,
            grows_required_rooms: false,
            mask,
            occupancy,
        }
    }

    /// Returns the number of rooms that the current step has placed.
    pub(super) fn count_placed_rooms(&self) -> usize {
        self.layout.rooms.len() - self.layout.earlier_room_count
    }

    #[inline]
    pub(super) fn is_inside_mask(&self, bounds: Rect) -> bool {
        self.mask.is_none_or(|mask| mask.is_all_set_in(bounds))
    }

    #[inline(always)]
    pub(super) fn is_free(&mut self, bounds: Rect) -> bool {
        self.occupancy.is_free(self.layout, bounds.with_margin_unclamped(self.options.padding + 2))
    }

    /// Returns the rectangle that must contain `candidate`. A template is inset further, to reserve space for a
    /// bypass corridor in case a tunnel intersects it.
    #[inline]
    pub(super) fn get_placement_area_for(&self, candidate: &RoomCandidate<'_>) -> Rect {
        if candidate.pattern.is_some() {
            self.placement_area
                .intersect_rect(self.layout.interior.with_margin(-1 - self.options.bypass_width))
        } else {
            self.placement_area
        }
    }

    /// Adds `candidate` with its top-left cell at `corner` if it fits there, and returns whether it was
    /// added.
    #[inline(always)]
    pub(super) fn try_place_room_at(&mut self, candidate: &RoomCandidate<'_>, corner: Point) -> bool {
        let bounds = candidate.get_bounds_at(corner);
        let fits = self.get_placement_area_for(candidate).contains_rect(bounds)
            && self.is_free(bounds)
            && self.is_inside_mask(bounds)
            && self.spacing.as_mut().is_none_or(|spacing| {
                let center = match candidate.pattern {
                    Some(pattern) => pattern.center.with_offset(corner.x, corner.y),
                    None => bounds.get_center(),
                };
                spacing.try_add_center(center)
            });
        if fits {
            self.add_room(candidate, bounds);
        }
        fits
    }

    /// Returns a random top-left cell at which `region` contains `candidate`, or `None` if `candidate` is too large.
    #[inline(always)]
    pub(super) fn sample_corner_in(&mut self, candidate: &RoomCandidate<'_>, region: Rect) -> Option<Point> {
        let region = region.intersect_rect(self.get_placement_area_for(candidate));
        let corners =
            Rect { x1: region.x1 - candidate.size[0] + 1, y1: region.y1 - candidate.size[1] + 1, ..region };
        (corners.x0 < corners.x1 && corners.y0 < corners.y1).then(|| self.random.sample_cell(corners))
    }

    pub(super) fn try_place_room_within(&mut self, candidate: &RoomCandidate<'_>, region: Rect) -> bool {
        if self.grows_required_rooms && region.contains_rect(self.placement_area) {
            let room_count = self.layout.rooms.len() as u64;
            if room_count > 0 {
                let candidate_count =
                    *self.random.choose_item(&[room_count, room_count.min(RECENT_ROOM_COUNT)]);
                let parent =
                    self.layout.rooms[(room_count - 1 - self.random.sample_below(candidate_count)) as usize];
                let corner = self.sample_adjacent_corner(candidate, parent.bounds);
                return self.try_place_room_at(candidate, corner);
            } else if self.try_place_room_at(
                candidate,
                self.placement_area.get_center().with_offset(-candidate.size[0] / 2, -candidate.size[1] / 2),
            ) {
                return true;
            }
        }
        self.sample_corner_in(candidate, region)
            .is_some_and(|corner| self.try_place_room_at(candidate, corner))
    }

    /// Returns a random top-left cell for `candidate` on any side of `parent`, up to 2 cells beyond the
    /// padding.
    #[inline]
    pub(super) fn sample_adjacent_corner(&mut self, candidate: &RoomCandidate<'_>, parent: Rect) -> Point {
        let [width, height] = candidate.size;
        let random = &mut self.random;
        let gap = self.options.padding + 2 + random.sample_range(0, 2);
        let x = random.sample_range(parent.x0 - width / 2, parent.x1 - (width + 1) / 2);
        let y = random.sample_range(parent.y0 - height / 2, parent.y1 - (height + 1) / 2);
        match random.choose_item(&Facing::ALL) {
            Facing::North => Point::new(x, parent.y0 - gap - height),
            Facing::East => Point::new(parent.x1 + gap, y),
            Facing::South => Point::new(x, parent.y1 + gap),
            Facing::West => Point::new(parent.x0 - gap - width, y),
        }
    }

    /// Adds `candidate` at `bounds` without checking that it fits. Rectangular rooms are drawn later, in one
    /// batch, by [`PlacementOptions::rasterize_rooms`].
    #[inline(always)]
    pub(super) fn add_room(&mut self, candidate: &RoomCandidate<'_>, bounds: Rect) {
        memory::push_item(&mut self.layout.rooms, Room { kind: candidate.kind, ..Room::new(bounds) });
        if candidate.pattern.is_some() || candidate.shape != RoomShape::Rectangle {
            self.draw_last_room(candidate.shape, candidate.pattern);
        }
    }

    fn draw_last_room(&mut self, shape: RoomShape, pattern: Option<&Arc<TemplatePattern>>) {
        let Layout { rooms, inside, patterns, entities, doorways, .. } = self.layout;
        let index = rooms.len() - 1;
        let bounds = rooms[index].bounds;
        let Some(pattern) = pattern else {
            rooms[index].area =
                shape.draw_floor(inside, bounds, self.options.max_corridor_width, &mut self.random);
            return;
        };
        let to_map_cell = |cell: Point| cell.with_offset(bounds.x0, bounds.y0);
        pattern.stamp_floor(inside, bounds);
        rooms[index] = Room {
            area: pattern.floor.count() as u32,
            center: to_map_cell(pattern.center),
            pattern_index: patterns.len() as u32,
            socket_count: if self.options.is_routed { pattern.sockets.len() as u32 } else { u32::MAX },
            ..rooms[index]
        };
        memory::push_item(patterns, pattern.clone());
        for door in &pattern.doors {
            let doorway = Doorway {
                position: to_map_cell(door.position),
                width: door.width,
                facing: door.facing,
                room: index as u32,
                passage: NONE,
                has_door: true,
                lock: None,
            };
            memory::push_item(doorways, doorway);
        }
        let create_marker_entity = |(cell, prefab): &(Point, Arc<Prefab>)| Entity {
            position: to_map_cell(*cell),
            room: index as u32,
            opens: None,
            prefab: prefab.clone(),
        };
        memory::reserve_capacity(entities, pattern.markers.len());
        entities.extend(pattern.markers.iter().map(create_marker_entity));
    }

    /// Samples a width and height from `min_side` to `max_side` that satisfy the aspect ratio, and that fit
    /// `space` if possible.
    #[inline(always)]
    pub(super) fn sample_size(&mut self, [min_side, max_side]: [i64; 2], space: Rect) -> [i64; 2] {
        let sides = self
            .random
            .sample_pair([min_side; 2], space.get_size().map(|side| max_side.min(side).max(min_side)));
        self.options.clamp_aspect_ratio(sides)
    }

    #[inline]
    pub(super) fn sample_shape(&mut self, sides: [i64; 2]) -> RoomCandidate<'static> {
        let shape = match self.options.shapes[..] {
            [shape] => shape,
            ref shapes => *self.random.choose_item(shapes),
        };
        RoomCandidate { shape, ..RoomCandidate::from_size(sides) }
    }

    /// Places a room around each staircase that is not yet in one.
    ///
    /// # Errors
    ///
    /// Returns a `stairs` violation if no room fits around a staircase.
    pub fn place_stair_rooms(&mut self) -> OpResult {
        for index in 0..self.layout.anchors.len() {
            let anchor = self.layout.anchors[index];
            let Entity { position: stair_cell, room: NONE, .. } = self.layout.entities[anchor.entity_index]
            else {
                continue;
            };
            let kind = self.options.kinds.get_kind(anchor.kind);
            let region = kind.within.to_cell_rect(self.layout.square).intersect_rect(self.placement_area);
            let try_place = |_| {
                let candidate =
                    RoomCandidate { kind: anchor.kind, ..self.sample_candidate_for_area(kind.area, region) };
                // If the room is large enough, keep the stairs one cell from its walls, so that they block no
                // doorway.
                let inset = candidate.size.map(|side| side - i64::from(side > 2) - 1);
                let candidate_area = Rect {
                    x0: stair_cell.x - inset[0],
                    y0: stair_cell.y - inset[1],
                    x1: stair_cell.x + inset[0] + 1,
                    y1: stair_cell.y + inset[1] + 1,
                };
                kind.area.contains_value(candidate.size[0] as u32 * candidate.size[1] as u32)
                    && self.try_place_room_within(&candidate, candidate_area.intersect_rect(region))
            };
            if !(0..MAX_REQUIRED_ROOM_ATTEMPTS).any(try_place) {
                let allowed_area =
                    if self.mask.is_some() { "this step's `mask`" } else { "the area available for rooms" };
                return create_violation_error(
                    &self.options.step_id,
                    "stairs",
                    format!(
                        "no room fits around the stairs at {},{} after {MAX_REQUIRED_ROOM_ATTEMPTS} attempts; set the stairs' `within` to a rectangle inside {allowed_area}",
                        stair_cell.x, stair_cell.y
                    ),
                );
            }
            self.layout.entities[anchor.entity_index].room = self.layout.rooms.len() as u32 - 1;
        }
        Ok(())
    }

    /// Places the minimum number of rooms for each kind that has an `area` or `within` rule. It must run
    /// before the unconstrained rooms are placed.
    pub fn place_constrained_rooms(&mut self) {
        for (index, kind) in
            (0..).zip(self.options.kinds.get_declared_kinds()).filter(|(_, kind)| kind.has_shape_rules())
        {
            let region = kind.within.to_cell_rect(self.layout.square).intersect_rect(self.placement_area);
            let satisfies_kind = |room: &&Room| {
                room.kind == index
                    || room.kind == UNASSIGNED
                        && kind.area.contains_value(room.area)
                        && region.contains_rect(room.bounds)
            };
            // Assign the kind immediately only if its `place` rule does not depend on the other rooms.
            let assigns_kind = matches!(kind.place, KindPlacement::Anywhere | KindPlacement::DeadEnd)
                && !kind.is_soft(KindRule::Count);
            for _ in self.layout.rooms.iter().filter(satisfies_kind).count() as u32..kind.count.min {
                let try_place = |_| {
                    let candidate = RoomCandidate {
                        kind: if assigns_kind { index } else { UNASSIGNED },
                        ..self.sample_candidate_for_area(kind.area, region)
                    };
                    kind.area.contains_value(candidate.size[0] as u32 * candidate.size[1] as u32)
                        && self.try_place_room_within(&candidate, region)
                };
                // A failure is not reported here, because kind assignment reports the violated rule.
                if !(0..MAX_REQUIRED_ROOM_ATTEMPTS).any(try_place) {
                    break;
                }
            }
        }
    }

    /// Samples a rectangular room whose area is likely to be in `area`. Its sides may exceed the step's
    /// maximum if `area` requires it.
    fn sample_candidate_for_area(&mut self, area: Span, space: Rect) -> RoomCandidate<'a> {
        let [min_side, max_side] = self.options.side_range;
        let square_side = i64::from(area.min).isqrt() + 1;
        let min_side = min_side.min(i64::from(area.max).isqrt());
        let preferred_side = max_side.min(2 * min_side + 4).max(square_side + square_side / 3);
        let upper_side =
            if max_side.pow(2) >= area.min.into() { preferred_side.min(max_side) } else { preferred_side };
        let upper_side = upper_side.min(i64::from(area.max) / min_side).max(min_side);
        let lower_side = min_side.max(square_side - square_side / 3).min(upper_side);
        RoomCandidate::from_size(self.sample_size([lower_side, upper_side], space))
    }
}
