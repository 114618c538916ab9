//! Shapes for physics and navigation. Each covers exactly the set cells of its plane.
//!
//! In this module, a [`Point`] denotes the top-left corner of a cell, and [`CoordinateSystem`] converts it to a game
//! engine's coordinates.
//!
//! ```
//! use delvegen::{Generator, geometry};
//!
//! let map = Generator::preset("cave")?.generate(1)?;
//! let mut walls = map.floor()?.clone();
//! walls.invert();
//! let colliders = geometry::rectangles(&walls);
//! assert_eq!(colliders.iter().map(|rect| rect.count_cells()).sum::<u64>(), walls.count());
//! # Ok::<(), delvegen::Error>(())
//! ```

mod markers;
mod outlines;
mod rectangles;

pub use markers::{Marker, MarkerKind, collect_markers};
pub use outlines::{Outline, trace_outlines};
pub use rectangles::{Portal, find_portals, rectangles};

use crate::{ArgumentError, Point, Rect, Result};

/// The scale and y direction of a game engine's coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CoordinateSystem {
    /// The side length of a cell, in engine units.
    pub cell_size: f64,
    /// The cell y from which engine y is measured upward, such as the map's height, or `None` if y points down.
    pub y_up_from: Option<i64>,
}

impl Default for CoordinateSystem {
    fn default() -> Self {
        Self { cell_size: 1.0, y_up_from: None }
    }
}

impl CoordinateSystem {
    /// Checks that `cell_size` is in range, and that an `f64` can distinguish the cells of `window`.
    ///
    /// # Errors
    ///
    /// Returns an error if `cell_size` is not from 0.000001 to 1000000, if `window` is not within +-2^40, or if
    /// `y_up_from` exceeds 2^40.
    pub fn validate_window(self, window: Rect) -> Result<()> {
        const EXPECTED_RANGE: &str =
            "coordinates within +-2^40, because geometry is written as floating point";
        if !(1e-6..=1e6).contains(&self.cell_size) {
            let expected = "a number from 0.000001 to 1000000";
            return Err(ArgumentError::new_invalid_value("cell_size", self.cell_size, expected).into());
        }
        if !Rect::default().with_margin(1 << 40).contains_rect(window) {
            return Err(ArgumentError::new_invalid_value("window", window, EXPECTED_RANGE).into());
        }
        if let Some(origin_y) = self.y_up_from
            && origin_y > 1 << 40
        {
            return Err(ArgumentError::new_invalid_value("y_up_from", origin_y, EXPECTED_RANGE).into());
        }
        Ok(())
    }

    /// Converts a cell corner to engine x and y.
    pub fn convert_point(self, Point { x, y }: Point) -> [f64; 2] {
        [x, self.y_up_from.map_or(y, |origin_y| origin_y.saturating_sub(y))]
            .map(|cells| cells as f64 * self.cell_size)
    }

    /// Converts `rect` to its minimum x, minimum y, width and height in engine units.
    pub fn convert_rect(self, rect: Rect) -> [f64; 4] {
        let [x, y] =
            self.convert_point(Point::new(rect.x0, if self.y_up_from.is_some() { rect.y1 } else { rect.y0 }));
        [x, y, rect.width() as f64 * self.cell_size, rect.height() as f64 * self.cell_size]
    }

    /// Returns the engine x and y of the centre of `rect`.
    pub fn compute_center(self, rect: Rect) -> [f64; 2] {
        let [x, y, width, height] = self.convert_rect(rect);
        [x + width / 2.0, y + height / 2.0]
    }
}
