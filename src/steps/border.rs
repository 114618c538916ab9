//! The `border` step.

use delvegen_core::carve::MapSide;
use delvegen_dungeon::level::is_layout_in_progress;
use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};

use super::scale::require_unit_scale;
use crate::{FLOOR, Rect};

/// The maximum cell count of a map that a border may cover entirely, if its `width` is at most [`MAX_THIN_WIDTH`].
/// The step that requires floor then reports the error, which allows a search for a sufficient `size`.
const MAX_SMALL_MAP_CELLS: u64 = 1 << 20;
const MAX_THIN_WIDTH: u32 = 16;

parameters! {
    /// Sets the cells along the edge of the map to wall, which no later step can change to floor. It has no effect
    /// along an endless axis. It may be the first step, to enclose a maze or a walk.
    Border {
        /// The thickness of the wall, in cells.
        #[schemars(range(min = 0, max = 4096))]
        width: u32 = 2,
        /// The sides that become wall. Omit `top` for a side-view map with no ceiling.
        sides: Vec<MapSide> = vec![MapSide::Top, MapSide::Bottom, MapSide::Left, MapSide::Right],
    }
}

impl Border {
    /// Returns the cells of `bounds` that are inside the border.
    fn compute_interior(&self, Rect { x0, y0, x1, y1 }: Rect) -> Rect {
        let get_inset = |side, axis_end: i64| {
            if axis_end != Rect::ENDLESS.x1 && self.sides.contains(&side) { i64::from(self.width) } else { 0 }
        };
        Rect::from_ranges(
            x0 + get_inset(MapSide::Left, x1)..x1 - get_inset(MapSide::Right, x1),
            y0 + get_inset(MapSide::Top, y1)..y1 - get_inset(MapSide::Bottom, y1),
        )
    }
}

impl StepDefinition for Border {
    const OP: &'static str = "border";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        require_unit_scale(context, "`floor` has one sample for each cell")?;
        if is_layout_in_progress(context) {
            return Err(
                "`border` could overwrite rooms of an unfinished layout, or templates; move it before the \
                 level's first step"
                    .into(),
            );
        }
        let bounds = context.get_bounds();
        let floor_area = self.compute_interior(bounds).intersect_rect(context.get_floor_area());
        if floor_area.is_empty()
            && (bounds.count_cells() > MAX_SMALL_MAP_CELLS || self.width > MAX_THIN_WIDTH)
        {
            return Err(format!(
                "`width` = {} leaves no floor: each side of the map needs at least {} cells",
                self.width,
                2 * self.width + 1
            )
            .into());
        }
        let is_unchanged = floor_area == context.get_floor_area();
        context.restrict_floor_area(floor_area);
        if is_unchanged {
            context.set_connectivity_effect(ConnectivityEffect::Preserves);
        }
        if context.is_floor_connected() && !is_unchanged {
            context.add_note(
                "`border` may split a floor that is one region, such as a maze; move it before the step that \
                 generates that floor",
            );
        } else if !context.has_layer(FLOOR) && bounds != Rect::ENDLESS {
            return Ok(());
        }
        context.edit_plane(FLOOR)?;
        // The op is empty: after every op that writes the floor, the engine clears the cells outside the floor area.
        context.add_op(Reach::Cell, |_| Ok(()));
        Ok(())
    }
}
