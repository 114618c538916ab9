//! The derived layers `room` and `cells`.

use delvegen_core::grid::PaletteKind;
use delvegen_core::kernels::{AutomatonRule, step_automaton};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{BitPlane, FLOOR, Material};
use delvegen_engine::{CompileContext, CompileError, Reach};

use super::LevelState;

/// The name of the layer of cell classes.
pub const CELLS: &str = "cells";
/// The name of the field of room ids.
pub const ROOM: &str = "room";

/// Adds the layers `room` and `cells` to a recipe that has a floor, unless layers with those names exist.
/// `cell_classes` is the palette of `cells`: void, wall, floor, corridor, door and obstacle.
///
/// # Errors
///
/// Returns an error if `cell_classes` is empty.
pub fn add_derived_layers(
    context: &mut CompileContext,
    cell_classes: &[Material],
) -> Result<(), CompileError> {
    context.with_state(|context, level: &mut LevelState| {
        if context.has_layer(FLOOR) && !context.has_layer(ROOM) {
            add_room_ids(context, level)?;
        }
        if context.has_layer(FLOOR) && !context.has_layer(CELLS) {
            add_cell_classes(context, level, cell_classes)?;
        }
        Ok(())
    })
}

fn add_room_ids(context: &mut CompileContext, level: &LevelState) -> Result<(), CompileError> {
    let field = context.write_field(ROOM)?;
    if level.grid.is_none() {
        context.add_op(Reach::Local(0), move |op| {
            op.canvas.get_field_mut(field).as_mut_slice().fill(0.0);
            Ok(())
        });
        return Ok(());
    }
    level.add_draw_op(context, 0, move |canvas, layout| {
        let field = canvas.get_field_mut(field);
        let rect = field.get_rect();
        for (index, room) in layout.iter_room_indices().zip(&layout.rooms) {
            // An `f32` represents integers below 2^24 exactly.
            let id = (layout.ids.get_id(index) % (1 << 24)) as f32;
            let cells = room.bounds.iter_points().filter(|&cell| layout.inside.contains_cell(cell));
            cells.for_each(|cell| field.as_mut_slice()[rect.get_cell_index(cell)] = id);
        }
    })
}

fn add_cell_classes(
    context: &mut CompileContext,
    level: &LevelState,
    palette: &[Material],
) -> Result<(), CompileError> {
    let layout_planes = level.grid.map(|_| [(); 3].map(|()| context.write_private_plane()));
    if let Some(planes @ [rooms, doors, obstacles]) = layout_planes {
        level.add_draw_op(context, 0, move |canvas, layout| {
            if !layout.rooms.is_empty() {
                canvas.get_plane_mut(rooms).paste_plane(&layout.inside);
            }
            for doorway in layout.doorways.iter().filter(|doorway| doorway.has_door) {
                canvas.get_plane_mut(doors).fill_rect(doorway.get_bounds());
            }
            for obstacle in layout.entities.iter().filter(|entity| entity.prefab.blocks) {
                canvas.get_plane_mut(obstacles).insert_cell(obstacle.position);
            }
        })?;
        for plane in planes {
            context.read_private_plane(plane);
        }
    }
    let floor = context.read_plane(FLOOR)?;
    let has_rooms = level.requirements.has_rooms;
    let first_plane = context.write_indexed_layer(CELLS, PaletteKind::Classes, palette)?.start;
    context.add_op(Reach::Local(1), move |op| {
        with_scratch(|(open, dilated): &mut (BitPlane, BitPlane)| {
            let planes = &mut op.canvas.planes;
            open.copy_rect_from(&planes[floor.0], op.area);
            if let Some([.., obstacles]) = layout_planes {
                open.combine_words(planes[obstacles.0].as_words(), |floor, obstacles| floor | obstacles);
            }
            step_automaton(open, dilated, AutomatonRule::from_min_floor_neighbors(1));
            for index in 0..open.as_words().len() {
                let [rooms, door, obstacle] =
                    layout_planes.map_or([0; 3], |ids| ids.map(|id| planes[id.0].as_words()[index]));
                let floor = planes[floor.0].as_words()[index] & !door;
                let wall = dilated.as_words()[index] & !open.as_words()[index];
                let corridor = if has_rooms { floor & !rooms } else { 0 };
                // The three bit planes of the class index: wall is 1, floor 2, corridor 3, door 4 and obstacle 5.
                let class_bits = [wall | corridor | obstacle, floor, door | obstacle];
                for (plane, word) in planes[first_plane..].iter_mut().zip(class_bits) {
                    plane.as_words_mut()[index] = word;
                }
            }
        });
        Ok(())
    });
    Ok(())
}
