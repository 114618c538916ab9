//! The `shelves` step.

use std::ops::Range;

use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};

use super::to_threshold;
use crate::{FLOOR, Rect};

parameters! {
    /// Replaces the floor with a warehouse: a grid of rectangular shelves of wall, separated by aisles.
    Shelves {
        /// The width and height of a shelf, in cells.
        #[schemars(inner(range(min = 1, max = 4096)))]
        shelf: [u32; 2] = [10, 2],
        /// The gaps between shelves along x and y, in cells.
        #[schemars(inner(range(min = 1, max = 4096)))]
        aisle: [u32; 2] = [1, 1],
        /// The minimum number of floor cells before the first shelf and after the last, along x and y.
        #[schemars(inner(range(min = 1, max = 1_000_000)))]
        margin: [u32; 2] = [2, 2],
        /// The probability that a shelf is omitted.
        #[schemars(range(min = 0, max = 1))]
        missing: f64 = 0.0,
        /// The plane to write.
        into: String = FLOOR.into(),
    }
}

impl StepDefinition for Shelves {
    const OP: &'static str = "shelves";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let plane_id = context.write_plane(&self.into)?;
        let [shelf_width, shelf_height] = self.shelf.map(u64::from);
        let [margin_x, margin_y] = self.margin.map(i64::from);
        let [pitch_x, pitch_y] = [0, 1].map(|axis| i64::from(self.shelf[axis] + self.aisle[axis]));
        let missing_threshold = to_threshold(self.missing);
        let Rect { x0, y0, x1, y1 } = context.get_bounds();
        let shelf_area = Rect::from_ranges(x0 + margin_x..x1 - margin_x, y0 + margin_y..y1 - margin_y);
        if shelf_area.width() < shelf_width || shelf_area.height() < shelf_height {
            let [min_width, min_height] = [0, 1].map(|axis| self.shelf[axis] + 2 * self.margin[axis]);
            return Err(format!(
                "no shelf fits with `shelf` = {:?} and `margin` = {:?}: the step needs at least \
                 {min_width}x{min_height} cells",
                self.shelf, self.margin
            )
            .into());
        }
        // The floor is one region if an aisle surrounds every shelf.
        if context.get_writable_area(&self.into).contains_rect(shelf_area.with_margin(1)) {
            context.set_connectivity_effect(ConnectivityEffect::ReplacesWithConnected);
        }
        context.add_op(Reach::Local(0), move |op| {
            let plane = op.canvas.get_plane_mut(plane_id);
            plane.as_view_mut().set_all_cells();
            for y in iter_shelf_starts(op.area.ys(), margin_y, pitch_y) {
                for x in iter_shelf_starts(op.area.xs(), margin_x, pitch_x) {
                    let shelf = Rect::new(x, y, shelf_width, shelf_height);
                    let is_present = shelf_area.contains_rect(shelf)
                        && op.seed.mix_index(x).mix_index(y).0 >> 32 >= missing_threshold;
                    if is_present {
                        let clipped = shelf.intersect_rect(op.area);
                        for cell_y in clipped.ys() {
                            for cell_x in clipped.xs() {
                                plane.set(cell_x, cell_y, false);
                            }
                        }
                    }
                }
            }
            Ok(())
        });
        Ok(())
    }
}

/// Iterates over the coordinates `offset + n * pitch` at which a shelf that overlaps `range` can start.
fn iter_shelf_starts(range: Range<i64>, offset: i64, pitch: i64) -> impl Iterator<Item = i64> {
    let first = range.start - (range.start - offset).rem_euclid(pitch);
    (first..range.end).step_by(pitch as usize)
}
