//! Places rooms in the leaves of a binary space partition. Splits avoid the rooms that already exist.

use std::hint::select_unpredictable;

use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{Point, Rect, memory};
use delvegen_engine::OpResult;

use super::create_violation_error;
use super::layout::{BspSplit, NONE};
use super::place::RoomPlacer;

pub struct BspPlacer {
    /// The minimum number of cells between the floors of two rooms. Each leaf has a margin of `gap / 2` on
    /// every side.
    pub gap: i64,
    pub max_depth: u32,
    /// The minimum fraction of its leaf's side that a room occupies, in units of 1/256.
    pub min_fill: i64,
}

/// A leaf that may be split further.
struct BspNode {
    rect: Rect,
    depth: u32,
    /// The index of the split that created this node, and the node's child index (0 or 1).
    parent: (u32, usize),
    /// The range of the shared list of existing rooms that overlap this node.
    room_range: (usize, usize),
}

impl BspPlacer {
    /// Partitions the placement area and adds one room to each leaf in which one fits.
    ///
    /// # Errors
    ///
    /// Returns a `count` violation if no room fits, or a `stairs` violation if none fits around a staircase.
    pub fn place_rooms(&self, placer: &mut RoomPlacer<'_>) -> OpResult {
        if placer.placement_area.get_size().iter().any(|&side| side < placer.options.side_range[0]) {
            return create_violation_error(
                &placer.options.step_id,
                "count",
                format!(
                    "no room with `min_room` = {} fits in {}",
                    placer.options.side_range[0], placer.layout.square
                ),
            );
        }
        placer.place_stair_rooms()?;
        placer.place_constrained_rooms();
        placer.layout.splits.clear();
        with_scratch(|(stack, existing_rooms): &mut (Vec<BspNode>, Vec<Rect>)| {
            existing_rooms.clear();
            existing_rooms.extend(placer.layout.rooms.iter().map(|room| self.add_leaf_margin(room.bounds)));
            // Expand the root by the margin, because outer leaves need none at the border.
            let rect = self.add_leaf_margin(placer.placement_area);
            stack.push(BspNode { rect, depth: 0, parent: (NONE, 0), room_range: (0, existing_rooms.len()) });
            let has_no_existing_rooms = existing_rooms.is_empty();
            while let Some(mut node) = stack.pop() {
                while let Some((axis, position)) =
                    self.choose_split(placer, &node, &existing_rooms[node.room_range.0..node.room_range.1])
                {
                    stack.push(split_node(placer, &mut node, axis, position, existing_rooms));
                }
                self.place_room_in_leaf(placer, node.rect, has_no_existing_rooms);
            }
            placer.layout.leaf_ordered_room_count =
                if has_no_existing_rooms { placer.layout.rooms.len() } else { 0 };
        });
        if placer.layout.rooms.is_empty() && placer.options.needs_room {
            return create_violation_error(
                &placer.options.step_id,
                "count",
                format!(
                    "no BSP leaf of {} has a room entirely inside `mask`; expected at least 1 room",
                    placer.layout.square
                ),
            );
        }
        Ok(())
    }

    fn add_leaf_margin(&self, floor: Rect) -> Rect {
        let padded = floor.with_margin_unclamped(self.gap / 2);
        Rect { x1: padded.x1 + self.gap % 2, y1: padded.y1 + self.gap % 2, ..padded }
    }

    /// Returns the axis and coordinate at which to split `node`, or `None` if it stays a leaf.
    #[inline(always)]
    fn choose_split(
        &self,
        placer: &mut RoomPlacer<'_>,
        node: &BspNode,
        existing_rooms: &[Rect],
    ) -> Option<(usize, i64)> {
        let min_size = placer.options.side_range[0] + self.gap;
        let sides = node.rect.get_size();
        if (node.depth >= self.max_depth) | (sides[0].max(sides[1]) < 2 * min_size) {
            return None;
        }
        // If the aspect ratio is at most 5:4, each axis has equal probability.
        let random_bit = placer.random.sample_word() & 1 == 1;
        let splits_y_axis = (sides[1] >= 2 * min_size)
            & ((sides[0] < 2 * min_size)
                | (4 * sides[1] > 5 * sides[0])
                | random_bit & (4 * sides[0] <= 5 * sides[1]));
        let axis = usize::from(splits_y_axis);
        let position = sample_split_position(&mut placer.random, node.rect, axis, min_size);
        if existing_rooms.is_empty() {
            return Some((axis, position));
        }
        let alternative = (sides[1 - axis] >= 2 * min_size)
            .then(|| (1 - axis, sample_split_position(&mut placer.random, node.rect, 1 - axis, min_size)));
        [(axis, position)].into_iter().chain(alternative).find_map(|(axis, position)| {
            Some((axis, adjust_split(node.rect, axis, position, min_size, existing_rooms)?))
        })
    }

    #[inline(always)]
    fn place_room_in_leaf(&self, placer: &mut RoomPlacer<'_>, leaf: Rect, has_no_existing_rooms: bool) {
        let options = placer.options;
        let margin = self.gap / 2;
        let space = leaf.get_size().map(|side| side - self.gap);
        // A leaf that overlaps an existing room or the mask's edge may need several attempts.
        for attempt in 0..8 {
            let fill = if attempt == 0 { self.min_fill } else { 0 };
            let min_size = space.map(|side| options.side_range[0].max((side * fill) >> 8));
            let sides =
                placer.random.sample_pair(min_size, space).map(|side| side.min(options.side_range[1]));
            let candidate = placer.sample_shape(options.clamp_aspect_ratio(sides));
            let [x, y] = placer
                .random
                .sample_pair([margin; 2], [0, 1].map(|axis| margin + space[axis] - candidate.size[axis]));
            let bounds = candidate.get_bounds_at(Point::new(leaf.x0 + x, leaf.y0 + y));
            if (has_no_existing_rooms || placer.is_free(bounds)) && placer.is_inside_mask(bounds) {
                return placer.add_room(&candidate, bounds);
            }
        }
    }
}

#[inline(always)]
fn get_axis_range(axis: usize, rect: Rect) -> (i64, i64) {
    select_unpredictable(axis == 0, (rect.x0, rect.x1), (rect.y0, rect.y1))
}

#[inline(always)]
fn sample_split_position(random: &mut RandomStream, rect: Rect, axis: usize, min_size: i64) -> i64 {
    let (start, end) = get_axis_range(axis, rect);
    let inset = min_size.max((end - start) / 4);
    random.sample_range(start + inset, end - inset)
}

/// Returns `position` if a split there crosses none of `existing_rooms`. Otherwise returns an edge of the
/// crossed room that leaves both halves at least `min_size` long, or `None`.
fn adjust_split(
    rect: Rect,
    axis: usize,
    position: i64,
    min_size: i64,
    existing_rooms: &[Rect],
) -> Option<i64> {
    let (start, end) = get_axis_range(axis, rect);
    let find_crossed_room = |position: i64| {
        existing_rooms
            .iter()
            .map(|&room| get_axis_range(axis, room))
            .find(|&(from, to)| from < position && position < to)
    };
    let Some((from, to)) = find_crossed_room(position) else { return Some(position) };
    [from, to].into_iter().find(|&position| {
        (start + min_size..=end - min_size).contains(&position) && find_crossed_room(position).is_none()
    })
}

/// Splits `node` at `position` on `axis`. Stores the first half in `node` and returns the second.
#[inline]
fn split_node(
    placer: &mut RoomPlacer<'_>,
    node: &mut BspNode,
    axis: usize,
    position: i64,
    existing_rooms: &mut [Rect],
) -> BspNode {
    let parent_rect = node.rect;
    let splits = &mut placer.layout.splits;
    let select_by_axis =
        |x_axis_value, y_axis_value| select_unpredictable(axis == 0, x_axis_value, y_axis_value);
    let first = Rect {
        x1: select_by_axis(position, parent_rect.x1),
        y1: select_by_axis(parent_rect.y1, position),
        ..parent_rect
    };
    let second = Rect {
        x0: select_by_axis(position, parent_rect.x0),
        y0: select_by_axis(parent_rect.y0, position),
        ..parent_rect
    };
    let line = Rect {
        x1: select_by_axis(position + 1, parent_rect.x1),
        y1: select_by_axis(parent_rect.y1, position + 1),
        ..second
    };
    let index = splits.len() as u32;
    memory::push_item(splits, BspSplit { line, axis: axis as u8, children: [NONE; 2] });
    if let Some(parent) = splits.get_mut(node.parent.0 as usize) {
        parent.children[node.parent.1] = index;
    }
    let (start, end) = node.room_range;
    let middle = start
        + partition_in_place(&mut existing_rooms[start..end], |room| [room.x0, room.y0][axis] < position);
    let depth = node.depth + 1;
    *node = BspNode { rect: first, depth, parent: (index, 0), room_range: (start, middle) };
    BspNode { rect: second, depth, parent: (index, 1), room_range: (middle, end) }
}

/// Moves the items that satisfy `is_first` to the front, preserving their order, and returns their count.
#[inline]
pub(super) fn partition_in_place<T>(items: &mut [T], mut is_first: impl FnMut(&T) -> bool) -> usize {
    let mut count = 0;
    for index in 0..items.len() {
        let is_first = is_first(&items[index]);
        items.swap(count, index);
        count += usize::from(is_first);
    }
    count
}
