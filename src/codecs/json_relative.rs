//! Window-relative positions, which a `.json` map adds when its world coordinates may not fit in an `f64`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Point, Rect};

/// An `f64` represents integers exactly up to 2^53. Using half of that range leaves a margin for features that extend
/// outside the window.
const MAX_ABSOLUTE_COORDINATE: i64 = 1 << 52;

/// The origin of a window that extends beyond `MAX_ABSOLUTE_COORDINATE`.
#[derive(Clone, Copy)]
pub(super) struct RelativeOrigin(Point);

/// The feature's `x` and `y` minus the map's `origin`. Present only if the map has `origin_text`.
#[derive(Serialize, JsonSchema)]
pub(super) struct RelativePosition {
    x: i64,
    y: i64,
}

/// The room's `x`, `y` and `center` minus the map's `origin`. Present only if the map has `origin_text`.
#[derive(Serialize, JsonSchema)]
pub(super) struct RelativeRoom {
    x: i64,
    y: i64,
    center: [i64; 2],
}

/// The feature's `points` minus the map's `origin`. Present only if the map has `origin_text`.
#[derive(Serialize, JsonSchema)]
pub(super) struct RelativePath {
    points: Vec<[i64; 2]>,
}

impl RelativeOrigin {
    /// Returns the origin of `window`, or `None` if `window` is within `MAX_ABSOLUTE_COORDINATE` of the world's origin.
    pub fn from_window(window: Rect) -> Option<Self> {
        let exact_range = -MAX_ABSOLUTE_COORDINATE..=MAX_ABSOLUTE_COORDINATE;
        let is_exact =
            [window.x0, window.y0, window.x1, window.y1].iter().all(|edge| exact_range.contains(edge));
        (!is_exact).then(|| Self(window.get_origin()))
    }

    pub fn format_coordinates(self) -> [String; 2] {
        [self.0.x.to_string(), self.0.y.to_string()]
    }

    pub fn convert_position(self, position: Point) -> RelativePosition {
        let [x, y] = self.compute_offset(position);
        RelativePosition { x, y }
    }

    pub fn convert_room(self, corner: Point, center: Point) -> RelativeRoom {
        let [x, y] = self.compute_offset(corner);
        RelativeRoom { x, y, center: self.compute_offset(center) }
    }

    pub fn convert_path(self, points: &[Point]) -> RelativePath {
        RelativePath { points: points.iter().map(|&point| self.compute_offset(point)).collect() }
    }

    fn compute_offset(self, point: Point) -> [i64; 2] {
        [point.x.saturating_sub(self.0.x), point.y.saturating_sub(self.0.y)]
    }
}
