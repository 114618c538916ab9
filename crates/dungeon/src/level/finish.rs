//! Implicit ops: restoring templates, extracting links from the floor, and drawing zones.

use delvegen_core::FLOOR;
use delvegen_engine::{
    CompileContext, CompileError, ConnectivityEffect, ConstraintViolation, Plan, StepEntry, StepHooks,
    reconcile_materials,
};

use super::{LayoutProgress, LevelState, PassPhase};
use crate::passes::restore_templates::restore_templates;
use crate::passes::{KindRule, assign_kinds, extract_links};

/// The ops of the layout steps that may run after the floor is finalized.
const FINAL_FLOOR_OPS: [&str; 3] = ["doors", "locks", "spawn"];

/// The hooks that update the level's state before and after each step, including the steps of other crates.
pub(super) struct LevelHooks;

impl StepHooks for LevelHooks {
    /// Draws the zones before a step that may read their planes.
    fn run_before_step(&self, context: &mut CompileContext, entry: &StepEntry) -> Result<(), CompileError> {
        context.with_state(|context, level: &mut LevelState| {
            let is_masked_by_zone = level
                .requirements
                .kinds
                .iter_zones()
                .any(|(_, zone)| Some(&*zone.name) == entry.mask.as_deref());
            let follows_level =
                level.finalized_by.is_some() && !FINAL_FLOOR_OPS.contains(&entry.step.get_op());
            if follows_level || is_masked_by_zone && level.progress != LayoutProgress::Empty {
                finalize_floor(context, level, PassPhase::Build)?;
                draw_zones(context, level)?;
            }
            Ok(())
        })
    }

    fn run_after_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        context.with_state(|context, level: &mut LevelState| {
            if level.finalized_by.as_deref() == Some(context.get_step_id()) {
                level.links_pass =
                    level.passes.iter().rfind(|pass| pass.1 == PassPhase::Build).map(|pass| pass.0);
            }
            let is_layout_step = std::mem::take(&mut level.is_layout_step);
            if !is_layout_step && context.find_floor().is_some_and(|floor| context.is_written_by_step(floor))
            {
                handle_floor_change(context, level)?;
            }
            Ok(())
        })
    }
}

/// Restores the templates after another crate's step has changed the floor.
fn handle_floor_change(context: &mut CompileContext, level: &mut LevelState) -> Result<(), CompileError> {
    if let Some(step_id) = &level.finalized_by {
        return Err(format!(
            "the step modifies `floor`, which step `{step_id}` has finalized; move it before that step"
        )
        .into());
    }
    level.has_only_layout_floor = false;
    if !level.requirements.has_templates || level.progress == LayoutProgress::Empty {
        return Ok(());
    }
    let effect = context.get_connectivity_effect();
    // A step that replaces the floor may produce no floor adjacent to a template, so the restored template may be
    // disconnected.
    if effect == ConnectivityEffect::ReplacesWithConnected {
        if context.use_revision(2) {
            context.set_connectivity_effect(ConnectivityEffect::MaySplit);
        } else {
            context.set_connectivity_guaranteed(false);
        }
    }
    let bypass_width = level.bypass_width.take().unwrap_or(1);
    let bypass_width = (effect != ConnectivityEffect::MaySplit).then_some(bypass_width);
    let floor = context.edit_plane(FLOOR)?;
    level.add_draw_op(context, 0, move |canvas, layout| {
        restore_templates(layout, canvas.get_plane_mut(floor), bypass_width)
    })
}

/// Finalizes the floor, and adds the pass that extracts its links and doorways and assigns the room kinds. The pass
/// has the phase `Build` if it can fail, and otherwise `phase`.
pub(crate) fn finalize_floor(
    context: &mut CompileContext,
    level: &mut LevelState,
    phase: PassPhase,
) -> Result<(), CompileError> {
    if level.finalized_by.is_some() {
        return Ok(());
    }
    level.finalized_by = Some(context.get_step_id().into());
    if level.stair_area.is_some() && !context.is_floor_connected() {
        return Err(
            "the stairs may be disconnected from the floor; add `connect`, or `link` and `corridors`, after \
             `stairs`"
                .into(),
        );
    }
    if level.progress == LayoutProgress::Empty && level.stair_area.is_none() {
        return Ok(());
    }
    let floor = context.read_plane(FLOOR)?;
    let requirements = level.requirements.clone();
    let is_linked = level.progress >= LayoutProgress::Linked;
    let can_fail = level.stair_area.is_some() || !requirements.kinds.get_declared_kinds().is_empty();
    level.add_pass(context, if can_fail { PassPhase::Build } else { phase }, 0, move |pass| {
        let (floor, layout) = (pass.canvas.get_plane_mut(floor), pass.layout);
        if let Some(entity) = layout
            .entities
            .iter()
            .find(|entity| !entity.prefab.blocks && !floor.contains_cell(entity.position))
        {
            let message = format!(
                "a later step turned its cell {},{} into wall; expected floor",
                entity.position.x, entity.position.y
            );
            return Err(ConstraintViolation::new(&entity.prefab.kind, "floor", message));
        }
        if layout.is_allowed_empty_sector() {
            return Ok(());
        }
        extract_links::extract_links(layout, floor, requirements.get_max_corridor_width());
        // The seed does not depend on which step this pass belongs to.
        let mut random = layout.seed.mix_name("kinds").to_stream();
        assign_kinds::assign_kinds_after_carving(layout, floor, &requirements.kinds, is_linked, &mut random)
    })
}

/// Adds an op that draws each zone into the plane with the zone's name, unless the zones are already drawn.
pub(crate) fn draw_zones(context: &mut CompileContext, level: &mut LevelState) -> Result<(), CompileError> {
    let kinds = level.requirements.kinds.clone();
    let zones: Vec<_> = kinds.iter_zones().collect();
    if !level.zones.is_empty() || zones.is_empty() {
        return Ok(());
    }
    if let Some((_, zone)) = zones.iter().find(|(_, zone)| context.has_layer(&zone.name)) {
        return Err(format!(
            "the zone `{}` has the name of a layer: expected a unique `zone.name`",
            zone.name
        )
        .into());
    }
    let halo = zones.iter().fold(0, |max, (_, zone)| zone.margin.max(max));
    for &(kind, zone) in &zones {
        level.zones.push((kind, context.write_plane(&zone.name)?));
    }
    let planes = level.zones.clone();
    level.add_draw_op(context, halo as u32, move |canvas, layout| {
        for &(kind, plane) in &planes {
            let margin = kinds.get_kind(kind).zone.as_ref().map_or(0, |zone| zone.margin);
            for room in layout.rooms.iter().filter(|room| room.kind == kind) {
                canvas.get_plane_mut(plane).fill_rect(room.bounds.with_margin_unclamped(margin));
            }
        }
    })
}

/// Adds the ops that follow the last step. They finalize the floor if no step has, draw the zones, reconcile the
/// materials, and remove obstacles from the floor.
///
/// # Errors
///
/// Returns an error if the room kinds require a step that is not in the recipe, or if planned links are never carved.
pub fn finish_level(context: &mut CompileContext) -> Result<(), CompileError> {
    context.with_state(|context, level: &mut LevelState| {
        validate_steps(level)?;
        finalize_floor(context, level, PassPhase::Describe)?;
        draw_zones(context, level)?;
        reconcile_materials(context)?;
        if !level.has_obstacles {
            return Ok(());
        }
        let floor = context.edit_plane(FLOOR)?;
        level.add_draw_op(context, 0, move |canvas, layout| {
            for obstacle in layout.entities.iter().filter(|entity| entity.prefab.blocks) {
                canvas.get_plane_mut(floor).set(obstacle.position.x, obstacle.position.y, false);
            }
        })
    })
}

fn validate_steps(level: &LevelState) -> Result<(), CompileError> {
    let (requirements, kinds) = (&level.requirements, &level.requirements.kinds);
    if !requirements.has_rooms && !kinds.get_declared_kinds().is_empty() {
        return Err("the recipe has `[[kind]]` tables, but no `bsp` or `rooms` step".into());
    }
    if let Some(kind) = kinds
        .get_declared_kinds()
        .iter()
        .find(|kind| kind.has_link_rules() && !requirements.has_routed_corridors())
    {
        let default_rule = if kind.never_mask == 0 { KindRule::Links } else { KindRule::Never };
        let rule = kind.find_violated_neighbor_rule(kinds.get_default_index()).unwrap_or(default_rule);
        return Err(format!(
            "`{}.{}` needs `corridors` with style = \"routed\", because other styles may connect any two rooms",
            kind.name,
            rule.as_str()
        )
        .into());
    }
    if level.progress == LayoutProgress::Linked {
        return Err("no step carves the links that `link` plans; add `corridors` after `link`".into());
    }
    Ok(())
}

/// Checks that, in a level with sectors, the passes that check the kind rules are fused with the passes that place
/// the rooms. Otherwise a retry could not regenerate the rooms.
///
/// # Errors
///
/// Returns an error if another step separates those passes.
pub fn validate_plan(plan: &Plan) -> Result<(), CompileError> {
    let Some(level) = plan.state.get_value::<LevelState>().filter(|level| level.has_sector_grid()) else {
        return Ok(());
    };
    let has_rules = level
        .requirements
        .kinds
        .get_declared_kinds()
        .iter()
        .any(|kind| kind.count.min > 0 || kind.has_link_rules());
    if has_rules
        && level
            .find_links_pass(plan)
            .is_some_and(|pass| plan.get_stages()[pass.get_stage_index()].has_previous_pass())
    {
        return Err("with `scope` = \"sector\", no other step may occur between the first room step and `doors`, \
            because a sector that violates a rule is regenerated; move the step, or add `doors` (with `chance` = 0 \
            for no doors) before it"
            .into());
    }
    Ok(())
}
