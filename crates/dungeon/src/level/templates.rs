//! Functions that steps call to preserve the templates of earlier steps when they modify the floor.

use delvegen_core::grid::PlaneId;
use delvegen_engine::{CompileContext, CompileError, SharedState};

use super::{LayoutProgress, LevelState};

/// Records the `clearance` that a step guarantees, so that earlier steps reserve space for a bypass corridor of
/// that width around each template.
pub fn declare_clearance(state: &mut SharedState, clearance: u32) {
    let requirements = &mut state.get_value_or_default::<LevelState>().requirements;
    if requirements.has_templates {
        requirements.template_clearance = requirements.template_clearance.max(clearance.into());
    }
}

/// Returns whether rooms have been placed in a level that has templates.
pub fn has_placed_templates(context: &mut CompileContext) -> bool {
    let level = context.get_state::<LevelState>();
    level.requirements.has_templates && level.progress != LayoutProgress::Empty
}

/// Sets the width of the bypass corridors to `clearance`, for the templates that the current step carves into.
///
/// # Errors
///
/// Returns an error if a square agent of side `clearance` cannot traverse a template.
pub fn prepare_templates_for_clearance(
    context: &mut CompileContext,
    clearance: u32,
) -> Result<(), CompileError> {
    context.with_state(|context, level: &mut LevelState| {
        if !level.templates.is_empty() && context.use_revision(2) {
            for (name, pattern) in &level.templates {
                pattern
                    .check_clearance(clearance.into())
                    .map_err(|message| format!("template `{name}`: {message}"))?;
            }
            level.bypass_width = Some(clearance.into());
        }
        Ok(())
    })
}

/// Returns a plane of the floor of all templates, or `None` if `trim` needs no such protection. Without it, `trim`
/// could remove an acyclic template and then its corridor, so the restored template would be disconnected.
///
/// # Errors
///
/// Returns an error if the op that draws the plane cannot be added.
pub fn protect_templates(context: &mut CompileContext) -> Result<Option<PlaneId>, CompileError> {
    context.with_state(|context, level: &mut LevelState| {
        if context.has_mask() || !level.templates.iter().any(|(_, pattern)| pattern.is_acyclic()) {
            return Ok(None);
        }
        if !context.use_revision(2) {
            context.set_connectivity_guaranteed(false);
            return Ok(None);
        }
        let protected = context.write_private_plane();
        level.add_draw_op(context, 0, move |canvas, layout| {
            for room in &layout.rooms {
                if let Some(pattern) = layout.get_pattern(room) {
                    pattern.stamp_floor(canvas.get_plane_mut(protected), room.bounds);
                }
            }
        })?;
        Ok(Some(protected))
    })
}
