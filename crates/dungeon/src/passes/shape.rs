//! Room shapes. Each is its bounding rectangle with cutouts at the corners, so it is one connected region and
//! touches all four sides.

use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Rect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The outline of a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoomShape {
    /// A rectangle.
    Rectangle,
    /// A rectangle with one corner removed.
    L,
    /// A rectangle with all four corners removed.
    Cross,
    /// An ellipse.
    Round,
    /// An ellipse with a randomly perturbed outline.
    Cave,
}

impl RoomShape {
    /// Draws the shape within `bounds` on `plane`, and returns its area in cells. The centre cell is floor,
    /// and each side keeps `door_width` straight cells for a door.
    pub(super) fn draw_floor(
        self,
        plane: &mut BitPlane,
        bounds: Rect,
        door_width: i64,
        random: &mut RandomStream,
    ) -> u32 {
        let sides = bounds.get_size();
        let max_cutout = sides.map(|side| ((side - door_width.max(2)) / 2).max(0));
        let mut sample_cutout = |get_min_cutout: fn(i64) -> i64| {
            max_cutout.map(|max_cutout| random.sample_range(get_min_cutout(max_cutout), max_cutout))
        };
        // The width and height of each corner's cutout, clockwise from the top left.
        let cutouts: [[i64; 2]; 4] = match self {
            Self::Rectangle => [[0; 2]; 4],
            Self::L => {
                let mut cutouts =
                    [sample_cutout(|max_cutout| (2 * max_cutout + 2) / 3), [0; 2], [0; 2], [0; 2]];
                cutouts.rotate_right(random.sample_below(4) as usize);
                cutouts
            }
            Self::Cross => [[0, 1].map(|axis| max_cutout[axis].min((sides[axis] + 1) / 3)); 4],
            Self::Round => [max_cutout; 4],
            Self::Cave => std::array::from_fn(|_| sample_cutout(|max_cutout| (max_cutout + 1) / 2)),
        };
        let mut area = 0;
        for y in bounds.ys() {
            let (top_offset, bottom_offset) = (y - bounds.y0, bounds.y1 - 1 - y);
            let mut get_inset = |corner, row| self.compute_row_inset(cutouts[corner], row, random);
            let (left, right) = (
                get_inset(0, top_offset).max(get_inset(3, bottom_offset)),
                get_inset(1, top_offset).max(get_inset(2, bottom_offset)),
            );
            plane.fill_rect(Rect::new_unclamped(bounds.x0 + left, y, sides[0] - left - right, 1));
            area += sides[0] - left - right;
        }
        area as u32
    }

    /// Returns the number of cells that a cutout of `width` by `height` removes from `row`, which is counted
    /// from its corner.
    fn compute_row_inset(self, [width, height]: [i64; 2], row: i64, random: &mut RandomStream) -> i64 {
        if row >= height {
            return 0;
        }
        if matches!(self, Self::L | Self::Cross) {
            return width;
        }
        // Evaluate a quarter ellipse, one cell larger than the cutout, at the centre of the row. Units are
        // half cells.
        let (radius_x, radius_y, ellipse_y) = (2 * width + 2, 2 * height + 2, 2 * (height - row) + 1);
        let ellipse_x = (radius_x * radius_x * (radius_y * radius_y - ellipse_y * ellipse_y)
            / (radius_y * radius_y))
            .isqrt();
        let jitter = if self == Self::Cave { random.sample_range(-1, 1) } else { 0 };
        ((radius_x - ellipse_x) / 2 + jitter).clamp(0, width)
    }
}
