//! Enforces a minimum distance between the centres of a step's rooms, within a sector and across its edges.

use delvegen_core::{BitPlane, Point, Rect};

use super::Layout;

pub(super) struct CenterSpacing {
    distance: i64,
    /// The cells whose distance from every shared edge is at least that edge's margin.
    pub allowed: Rect,
    /// The cells whose distance from an existing centre is less than `distance`.
    excluded: BitPlane,
}

impl CenterSpacing {
    /// Creates the constraint for `distance`, including the rooms that the current step has already placed.
    ///
    /// A neighbouring sector's rooms are unknown, and change when it is retried. Each side of a shared edge
    /// therefore has a margin, and the two margins total `distance - 1` cells.
    pub fn new(layout: &Layout, distance: i64) -> Self {
        let [top, right, bottom, left] = layout.is_side_shared.map(i64::from);
        let square = layout.square;
        let leading_margin = distance / 2;
        let trailing_margin = (distance - 1) / 2;
        let allowed = Rect::from_ranges(
            square.x0 + left * leading_margin..square.x1 - right * trailing_margin,
            square.y0 + top * leading_margin..square.y1 - bottom * trailing_margin,
        );
        let mut spacing = Self { distance, allowed, excluded: BitPlane::default() };
        spacing.excluded.reset_to_rect(square);
        for room in &layout.rooms[layout.earlier_room_count..] {
            fill_open_disc(&mut spacing.excluded, room.center, distance);
        }
        spacing
    }

    /// Adds `center` and returns true if it is in `allowed` and not in `excluded`. Otherwise returns false.
    pub fn try_add_center(&mut self, center: Point) -> bool {
        let is_allowed = self.allowed.contains_point(center) && !self.excluded.contains_cell(center);
        if is_allowed {
            fill_open_disc(&mut self.excluded, center, self.distance);
        }
        is_allowed
    }
}

/// Sets the cells whose Euclidean distance from `center` is less than `radius`.
#[inline]
pub(super) fn fill_open_disc(plane: &mut BitPlane, center: Point, radius: i64) {
    for y in Rect::new_square(center, 1).with_margin_unclamped(radius - 1).intersect_rect(plane.rect()).ys() {
        let half_width = (radius.pow(2) - (y - center.y).pow(2) - 1).isqrt();
        plane.fill_rect(Rect::new_unclamped(center.x - half_width, y, 2 * half_width + 1, 1));
    }
}
