//! The compilation logic that the `bsp` and `rooms` steps share.

use delvegen_core::scratch::with_scratch;
use delvegen_core::{FLOOR, Rect};
use delvegen_engine::{CompileContext, CompileError, OpResult};

use super::advance_progress;
use crate::level::{LayoutProgress, LevelState, PassPhase};
use crate::passes::occupancy::OccupancyIndex;
use crate::passes::place::{PlacementOptions, RoomPlacer};
use crate::passes::{RoomShape, find_shared_sides};

/// The parameters that `bsp` and `rooms` have in common.
pub(super) struct RoomParameters<'a> {
    /// The minimum and maximum side of a room's floor.
    pub side_range: [i64; 2],
    pub max_aspect: f64,
    /// The requested minimum gap between the outer walls of two rooms.
    pub padding: i64,
    pub shapes: &'a [RoomShape],
    pub builds_walls: bool,
    /// The name of a plane to which the floor of all rooms is written.
    pub mark: Option<&'a str>,
}

impl RoomParameters<'_> {
    /// Advances the level to [`LayoutProgress::Placed`], and combines the parameters with the requirements of later
    /// steps.
    pub fn compile_options(
        &self,
        context: &mut CompileContext,
        level: &mut LevelState,
    ) -> Result<PlacementOptions, CompileError> {
        advance_progress(level, LayoutProgress::Empty, LayoutProgress::Placed)?;
        let requirements = &level.requirements;
        let clearance = requirements.template_clearance;
        let bypass_width = if clearance > 1 && context.use_revision(2) { clearance } else { 1 };
        let needs_room = requirements.corridors.is_some()
            || level.has_only_layout_floor
            || !context.has_layer(FLOOR)
            || !level.has_sector_grid();
        let allows_no_rooms = context.has_mask()
            && level.get_multi_sector_grid().is_some()
            && (needs_room || !requirements.kinds.get_declared_kinds().is_empty())
            && context.use_revision(2);
        let corridor_padding =
            if requirements.has_routed_corridors() { requirements.get_max_corridor_width() } else { 0 };
        let template_padding = if requirements.has_templates { bypass_width } else { 0 };
        Ok(PlacementOptions {
            step_id: context.get_step_id().to_owned(),
            kinds: requirements.kinds.clone(),
            side_range: self.side_range,
            max_aspect: (self.max_aspect * 256.0) as i64,
            padding: self.padding.max(corridor_padding).max(template_padding),
            max_corridor_width: requirements.get_max_corridor_width(),
            shapes: self.shapes.into(),
            is_routed: requirements.has_routed_corridors(),
            needs_room: needs_room && !allows_no_rooms,
            allows_no_rooms,
            builds_template_walls: false,
            bypass_width,
            builds_walls: self.builds_walls && context.has_layer(FLOOR) && !level.has_only_layout_floor,
        })
    }

    /// Adds the pass that calls `place_rooms`, and then draws the rooms on the floor and on the plane `mark`.
    pub fn add_placement_pass(
        &self,
        context: &mut CompileContext,
        level: &mut LevelState,
        options: PlacementOptions,
        place_rooms: impl Fn(&mut RoomPlacer<'_>) -> OpResult + Send + Sync + 'static,
    ) -> Result<(), CompileError> {
        let has_floor = context.has_layer(FLOOR);
        level.has_only_layout_floor |= !has_floor;
        context.warn_if_ignored(
            !self.builds_walls && level.has_only_layout_floor,
            "walls",
            "unless an earlier step generates floor other than rooms",
        );
        let floor_id = if has_floor { context.edit_plane(FLOOR)? } else { context.write_plane(FLOOR)? };
        if self.mark == Some(FLOOR) {
            return Err(CompileError::new_invalid_parameter(
                "mark",
                "\"floor\"",
                "the name of another plane",
            ));
        }
        let mask_id = context.take_mask();
        let mark_id = self.mark.map(|name| context.write_plane(name)).transpose()?;
        level.add_pass(context, PassPhase::Build, 0, move |pass| {
            with_scratch(|occupancy: &mut OccupancyIndex| {
                let mask = mask_id.map(|mask_id| pass.canvas.get_plane(mask_id));
                place_rooms(&mut RoomPlacer::new(
                    &options,
                    pass.layout,
                    mask,
                    occupancy,
                    pass.seed.to_stream(),
                ))
            })?;
            options.rasterize_rooms(pass.layout, pass.canvas.get_plane_mut(floor_id));
            if let Some(mark_id) = mark_id {
                let mark = pass.canvas.get_plane_mut(mark_id);
                mark.copy_rect_from(&pass.layout.inside, mark.rect());
            }
            Ok(())
        })
    }
}

/// Marks the step as infeasible if `square` cannot contain one room with sides of `min_side`, or `required_count`
/// such rooms.
pub(super) fn check_room_capacity(
    context: &mut CompileContext,
    level: &LevelState,
    options: &PlacementOptions,
    square: Rect,
    min_side: i64,
    required_count: u64,
) {
    let layout_area = level.grid.map_or(square, |grid| grid.area);
    let placement_area =
        options.compute_placement_area(square.with_margin(-1), find_shared_sides(square, layout_area));
    // The floors of two rooms are separated by the padding and two walls.
    let gap = options.padding + 2;
    let [column_count, row_count] = placement_area.get_size().map(|side| (side + gap) / (min_side + gap));
    let max_count = (column_count * row_count) as u64;
    let [width, height] = square.get_size();
    if max_count == 0 {
        let hint = if level.has_sector_grid() {
            "increase the map's `size` or `sector`".to_owned()
        } else {
            let get_shorter_side = |rect: Rect| rect.width().min(rect.height());
            let border_cells = get_shorter_side(context.get_bounds()) - get_shorter_side(placement_area);
            let side = min_side + border_cells.clamp(2, 1 << 16) as i64;
            format!("one room needs {side}x{side} cells, and the rest of the recipe may need more")
        };
        context.mark_infeasible(format!(
            "no room of {min_side}x{min_side} fits in {width}x{height} with its walls; {hint}"
        ));
    } else if max_count < required_count {
        context.mark_infeasible(format!(
            "`count` = {required_count} rooms are required, but at most {max_count} of {min_side}x{min_side} fit in \
             {width}x{height}"
        ));
    }
}
