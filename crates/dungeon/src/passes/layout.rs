//! The mutable dungeon state of one sector, which the passes share.

use std::ops::Range;
use std::sync::Arc;

use delvegen_core::{BitPlane, Point, Rect, Seed};
use delvegen_engine::ConstraintViolation;

use super::TemplatePattern;
use super::collect_features::FeatureIdMapper;
use super::graph::BfsTree;
use crate::features::{Adjustment, Facing, Prefab, ReportEntry};

/// The sentinel for an absent index or distance in packed `u32` fields.
pub const NONE: u32 = u32::MAX;
/// The kind index of a room that has not been assigned a kind.
pub const UNASSIGNED: u8 = u8::MAX;

/// Returns a violation of the rule `OWNER.RULE`, where `owner` is a step id or a room kind.
pub fn create_violation_error<T>(owner: &str, rule: &str, message: String) -> Result<T, ConstraintViolation> {
    Err(ConstraintViolation::new(owner, rule, message))
}

/// A room under construction. Its `depth`, `distance` and `route_index` are [`NONE`] until they are computed.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// The bounding rectangle of the room's floor. No other room's wall is within one cell of it.
    pub bounds: Rect,
    pub center: Point,
    pub area: u32,
    /// The index in [`Layout::patterns`], or [`NONE`] if the room is not a template.
    pub pattern_index: u32,
    /// The maximum number of routed corridors that the room's sockets allow.
    pub socket_count: u32,
    pub kind: u8,
    /// The kind before a repair, or [`UNASSIGNED`] if there was no repair.
    pub original_kind: u8,
    /// Whether `kind` was sampled by weight, and may be replaced by a kind that has a `count`.
    pub is_reassignable: bool,
    /// Whether a corridor connects the room to another sector.
    pub has_gate: bool,
    /// The number of locks between the room and the entrance.
    pub lock_depth: u16,
    pub depth: u32,
    pub distance: u32,
    pub route_index: u32,
    pub difficulty: f32,
}

impl Room {
    /// Returns whether this room and `other` are consecutive on the main route.
    #[inline]
    pub fn is_next_on_route(&self, other: &Self) -> bool {
        self.route_index.max(other.route_index) != NONE && self.route_index.abs_diff(other.route_index) == 1
    }

    #[inline]
    pub fn new(bounds: Rect) -> Self {
        Self {
            bounds,
            center: bounds.get_center(),
            area: (bounds.width() * bounds.height()) as u32,
            pattern_index: NONE,
            socket_count: u32::MAX,
            kind: UNASSIGNED,
            original_kind: UNASSIGNED,
            is_reassignable: false,
            has_gate: false,
            lock_depth: 0,
            depth: NONE,
            distance: NONE,
            route_index: NONE,
            difficulty: 0.0,
        }
    }

    #[inline(always)]
    pub fn is_rectangle(&self) -> bool {
        u64::from(self.area) == self.bounds.width() * self.bounds.height()
    }
}

/// Two indices, which are room indices unless stated otherwise.
pub type IndexPair = [u32; 2];

/// An internal node of the BSP tree. Nodes are stored in pre-order.
#[derive(Clone, Copy, Debug)]
pub struct BspSplit {
    /// The first row or column of the second half.
    pub line: Rect,
    /// The split axis: 0 separates left from right, and 1 separates top from bottom.
    pub axis: u8,
    /// The index of each half's own split, or [`NONE`] for a leaf.
    pub children: [u32; 2],
}

/// A corridor, whose `points` are a range of [`Layout::corridor_points`].
#[derive(Clone, Debug)]
pub struct Corridor {
    pub width: u32,
    pub points: Range<u32>,
}

/// An opening in a room's wall that can contain a door.
#[derive(Clone, Copy, Debug)]
pub struct Doorway {
    pub position: Point,
    pub width: u32,
    pub facing: Facing,
    pub room: u32,
    /// The index of the connected region of corridor cells that the doorway opens onto, or [`NONE`] for a
    /// door inside a template.
    pub passage: u32,
    pub has_door: bool,
    pub lock: Option<u32>,
}

impl Doorway {
    /// Returns the rectangle of the doorway's cells.
    pub fn get_bounds(&self) -> Rect {
        self.facing.get_wall_rect(self.position, self.width.into())
    }

    /// Returns the doorway's cells together with the adjacent cells on both sides of the wall.
    pub fn get_clearance_bounds(&self) -> Rect {
        let (dx, dy) = self.facing.to_offset();
        self.get_bounds().with_offset(dx, dy).union_rect(self.get_bounds().with_offset(-dx, -dy))
    }
}

#[derive(Clone, Debug)]
pub struct Entity {
    pub position: Point,
    pub room: u32,
    pub opens: Option<u32>,
    pub prefab: Arc<Prefab>,
}

/// A staircase whose cell must be inside a room.
#[derive(Clone, Copy, Debug)]
pub struct StairAnchor {
    /// The index of the staircase in [`Layout::entities`].
    pub entity_index: usize,
    pub kind: u8,
    /// Whether the staircase's room is the entrance, unless a kind has the role `start`.
    pub is_arrival: bool,
}

/// Declares [`Layout`] with the given `Vec` fields, so that clearing, copying and size accounting cover all
/// of them.
macro_rules! layout {
    ($($(#[$meta:meta])* $list:ident: $item:ty,)*) => {
        #[derive(Clone, Debug, Default)]
        pub struct Layout {
            /// The bounds of the sector, or of the map if it has no sectors.
            pub square: Rect,
            /// The cells that may be floor. Only gates are outside this rectangle.
            pub interior: Rect,
            /// Whether each side borders another sector, indexed by [`Facing`].
            pub is_side_shared: [bool; 4],
            /// The floor cells of all rooms.
            pub inside: BitPlane,
            /// The room indices of the entrance and the goal, each [`NONE`] until it is chosen.
            pub route_ends: IndexPair,
            /// The index of the last room of the main route, if that route has its own `main_width`.
            pub wide_route_goal: Option<u32>,
            /// The requested and the actual number of loops of the `link` step.
            pub loop_counts: [usize; 2],
            /// Whether zero rooms is valid, because a `mask` may exclude the entire sector.
            pub allows_no_rooms: bool,
            pub ids: FeatureIdMapper,
            /// The seed of this sector and attempt.
            pub seed: Seed,
            /// The number of rooms that existed before the current step.
            pub earlier_room_count: usize,
            /// The length of the prefix of `rooms` that is ordered like the leaves of `splits`.
            pub leaf_ordered_room_count: usize,
            $($(#[$meta])* pub $list: Vec<$item>,)*
        }

        impl Layout {
            fn clear_lists(&mut self) {
                $(self.$list.clear();)*
            }

            fn copy_lists_from(&mut self, other: &Self) {
                $(self.$list.clone_from(&other.$list);)*
            }

            fn count_list_bytes(&self) -> u64 {
                0 $(+ (self.$list.capacity() * size_of::<$item>()) as u64)*
            }
        }
    };
}

layout! {
    rooms: Room,
    patterns: Arc<TemplatePattern>,
    anchors: StairAnchor,
    splits: BspSplit,
    /// The links to carve. Links that were added as loops come last.
    planned_links: IndexPair,
    /// The candidate links in ascending order of cost, each with its smaller room index first.
    candidate_links: IndexPair,
    corridors: Corridor,
    corridor_points: Point,
    /// The links found in the carved floor, each with the index of the passage that connects its rooms.
    links: (IndexPair, u32),
    /// Each floor cell on a side that borders another sector, as `(side, cell, passage index)`.
    exits: (Facing, Point, u32),
    /// The sorted `[passage, room]` index pairs of adjacent passages and rooms. It is empty if `exits` is.
    contacts: IndexPair,
    doorways: Doorway,
    entities: Entity,
    /// The names of the rules that were relaxed.
    relaxed: Arc<str>,
    /// The adjusted parameters, sorted by name.
    adjustments: Adjustment,
}

impl Layout {
    /// Resets the layout to an empty one for `square`, which is a sector of `world_bounds` or all of it.
    pub fn reset_for_sector(&mut self, square: Rect, world_bounds: Rect, ids: FeatureIdMapper) {
        self.ids = ids;
        self.square = square;
        self.interior = square.with_margin(-1);
        self.is_side_shared = find_shared_sides(square, world_bounds);
        self.route_ends = [NONE; 2];
        self.wide_route_goal = None;
        self.leaf_ordered_room_count = 0;
        self.loop_counts = [0; 2];
        self.allows_no_rooms = false;
        self.clear_lists();
    }

    /// Copies `other` into this layout, reusing the existing allocations.
    pub fn copy_from(&mut self, other: &Self) {
        self.ids = other.ids;
        self.square = other.square;
        self.interior = other.interior;
        self.is_side_shared = other.is_side_shared;
        self.route_ends = other.route_ends;
        self.wide_route_goal = other.wide_route_goal;
        self.leaf_ordered_room_count = other.leaf_ordered_room_count;
        self.loop_counts = other.loop_counts;
        self.allows_no_rooms = other.allows_no_rooms;
        if !other.rooms.is_empty() {
            self.inside.copy_rect_from(&other.inside, other.inside.rect());
        }
        self.copy_lists_from(other);
    }

    /// Returns the number of heap bytes that the layout has allocated.
    pub fn count_heap_bytes(&self) -> u64 {
        self.inside.get_allocated_bytes() + self.count_list_bytes()
    }

    /// Records the `requested` and `actual` values of `parameter` for the report, if they differ.
    #[inline]
    pub fn record_adjustment(&mut self, parameter: &Arc<str>, requested: u64, actual: u64) {
        if let Some(adjustment) = Adjustment::from_values(parameter, requested, actual) {
            adjustment.merge_into(&mut self.adjustments);
        }
    }

    /// Returns whether the sector has no rooms and requires none. Kind rules do not apply to such a sector.
    #[inline]
    pub fn is_allowed_empty_sector(&self) -> bool {
        self.allows_no_rooms && self.rooms.is_empty()
    }

    pub fn get_report_entries(&self) -> impl Iterator<Item = ReportEntry> {
        let relaxed = self.relaxed.iter().cloned().map(ReportEntry::Relaxed);
        relaxed.chain(self.adjustments.iter().cloned().map(ReportEntry::Adjusted))
    }

    #[inline(always)]
    pub fn get_room(&self, index: u32) -> &Room {
        &self.rooms[index as usize]
    }

    #[inline(always)]
    pub fn get_room_mut(&mut self, index: u32) -> &mut Room {
        &mut self.rooms[index as usize]
    }

    pub fn iter_room_indices(&self) -> Range<u32> {
        0..self.rooms.len() as u32
    }

    /// Returns the index of the entrance: the room with the role `start`, else the arrival staircase's room,
    /// else 0.
    pub fn find_entrance(&self) -> u32 {
        let arrival = self
            .anchors
            .iter()
            .find(|anchor| anchor.is_arrival)
            .map(|anchor| self.entities[anchor.entity_index].room);
        [self.route_ends[0], arrival.unwrap_or(NONE)].into_iter().find(|&room| room != NONE).unwrap_or(0)
    }

    /// Sets `route_index` for the rooms from the root of `tree` to the goal, and returns the goal's index. If
    /// no goal has been chosen, the deepest room is used.
    pub(super) fn mark_main_route(&mut self, tree: &BfsTree) -> u32 {
        let goal = if self.route_ends[1] == NONE {
            tree.order.last().copied().unwrap_or(0)
        } else {
            self.route_ends[1]
        };
        for room in &mut self.rooms {
            room.route_index = NONE;
        }
        for room in tree.iter_path_to_root(goal) {
            self.get_room_mut(room).route_index = tree.depths[room as usize];
        }
        goal
    }

    pub fn get_pattern(&self, room: &Room) -> Option<&TemplatePattern> {
        self.patterns.get(room.pattern_index as usize).map(|pattern| &**pattern)
    }

    /// Returns whether `cell` is a floor cell of `room`.
    #[inline]
    pub fn is_room_floor(&self, room: &Room, cell: Point) -> bool {
        room.bounds.contains_point(cell) && self.inside.contains_cell(cell)
    }

    pub fn draw_corridors(&self, floor: &mut BitPlane) {
        floor.fill_rects(|filler| {
            for corridor in &self.corridors {
                for segment in self.iter_segments(corridor, corridor.width.into()) {
                    filler.fill_rect(segment);
                }
            }
        });
    }

    /// Returns the rectangle that a square brush of `brush_size` covers on each straight segment of
    /// `corridor`.
    #[inline(always)]
    pub fn iter_segments(&self, corridor: &Corridor, brush_size: i64) -> impl Iterator<Item = Rect> {
        let points = &self.corridor_points[corridor.points.start as usize..corridor.points.end as usize];
        points.windows(2).map(move |ends| get_segment_rect(ends[0], ends[1], brush_size))
    }
}

/// Returns whether each side of `square` borders another sector of `world_bounds`, indexed by [`Facing`].
#[inline]
pub fn find_shared_sides(square: Rect, world_bounds: Rect) -> [bool; 4] {
    [
        square.y0 > world_bounds.y0,
        square.x1 < world_bounds.x1,
        square.y1 < world_bounds.y1,
        square.x0 > world_bounds.x0,
    ]
}

/// Returns the rectangle that a square brush of `brush_size` covers between `from` and `to`, which share a
/// row or column.
#[inline(always)]
pub fn get_segment_rect(from: Point, to: Point, brush_size: i64) -> Rect {
    Rect::new_square(from, brush_size).union_rect(Rect::new_square(to, brush_size))
}

/// Returns the cell of `bounds` that is nearest to `target` and satisfies `accept`. Ties are broken in
/// row-major order.
pub fn find_nearest_cell(
    target: Point,
    bounds: Rect,
    mut accept: impl FnMut(Point) -> bool,
) -> Option<Point> {
    let mut best: Option<(i64, i64, i64)> = None;
    for radius in 0i64.. {
        let ring = Rect::new_square(target, 1).with_margin_unclamped(radius);
        let clipped_ring = ring.intersect_rect(bounds);
        // If the ring's left and right columns are outside `bounds`, only its first and last rows remain.
        let has_sides = bounds.xs().contains(&ring.x0) || bounds.xs().contains(&(ring.x1 - 1));
        let (rows, step) = if has_sides { (clipped_ring.ys(), 1) } else { (ring.ys(), (2 * radius).max(1)) };
        for y in rows.step_by(step as usize) {
            let stride = if y == ring.y0 || y == ring.y1 - 1 { 1 } else { 2 * radius as usize };
            let xs = if stride == 1 { clipped_ring.xs() } else { ring.xs() };
            for cell in
                xs.step_by(stride).map(|x| Point::new(x, y)).filter(|&cell| bounds.contains_point(cell))
            {
                let rank = (cell.compute_squared_distance(target), y, cell.x);
                if best.is_none_or(|best| rank < best) && accept(cell) {
                    best = Some(rank);
                }
            }
        }
        if ring.contains_rect(bounds) || best.is_some_and(|(distance, ..)| distance < (radius + 1).pow(2)) {
            break;
        }
    }
    best.map(|(_, y, x)| Point::new(x, y))
}
