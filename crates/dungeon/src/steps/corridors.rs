//! The `corridors` step.

use delvegen_core::FLOOR;
use delvegen_engine::{
    CompileContext, CompileError, ConnectivityEffect, SharedState, StepDefinition, parameters,
};

use super::advance_progress;
use crate::level::{LayoutProgress, LevelState, PassPhase, compile_layout_step};
use crate::passes::corridor::{CorridorCarver, CorridorStyle};
use crate::passes::restore_templates::restore_templates;

/// The name of the plane that `decor_width` writes.
const PAVING_LAYER: &str = "paving";

parameters! {
    /// Carves a corridor for each link that `link` planned. With `scope` = "sector", it also carves a gate to each
    /// adjacent sector.
    Corridors {
        /// The method that chooses the path of each corridor.
        style: CorridorStyle = CorridorStyle::Routed,
        /// The width of a corridor, in cells.
        #[schemars(range(min = 1, max = 8))]
        width: u32 = 1,
        /// The width of the corridors on the path from the entrance to the goal, by default `width`.
        #[schemars(range(min = 1, max = 8))]
        #[serde(skip_serializing_if = "Option::is_none")]
        main_width: Option<u32> = None,
        /// If set, the corridors are also drawn with this width on the plane `paving`. The floor is not affected.
        #[schemars(range(min = 1, max = 32))]
        #[serde(skip_serializing_if = "Option::is_none")]
        decor_width: Option<u32> = None,
        /// For the style `walk`, the probability that a move has a random direction.
        #[schemars(range(min = 0, max = 0.9))]
        wander: f64 = 0.5,
    }
}

impl Corridors {
    fn add_carving_pass(
        &self,
        context: &mut CompileContext,
        level: &mut LevelState,
    ) -> Result<(), CompileError> {
        let floor_id = context.edit_plane(FLOOR)?;
        let carver = CorridorCarver {
            step_id: context.get_step_id().to_owned(),
            style: self.style,
            width: self.width.into(),
            main_width: self.main_width.unwrap_or(self.width).into(),
            wander: self.wander,
            joins_gates_without_rooms: level.has_only_layout_floor,
        };
        let kinds = level.requirements.kinds.clone();
        let loops_parameter = level.loops_parameter.clone();
        let may_cross_templates = level.requirements.has_templates && self.style != CorridorStyle::Routed;
        level.add_pass(context, PassPhase::Build, 0, move |pass| {
            let floor = pass.canvas.get_plane_mut(floor_id);
            carver.carve_corridors(pass.layout, floor, &kinds, pass.world_seed, pass.seed)?;
            let [requested, actual] = pass.layout.loop_counts;
            pass.layout.record_adjustment(&loops_parameter, requested as u64, actual as u64);
            if may_cross_templates {
                restore_templates(pass.layout, floor, Some(1));
            }
            Ok(())
        })
    }
}

/// Adds a pass that draws each corridor on the plane `paving`, `width` cells wide and centred on the corridor.
fn add_paving_pass(
    context: &mut CompileContext,
    level: &mut LevelState,
    width: i64,
) -> Result<(), CompileError> {
    let paving_id = context.write_plane(PAVING_LAYER)?;
    level.add_pass(context, PassPhase::Build, 0, move |pass| {
        let paving = pass.canvas.get_plane_mut(paving_id);
        paving.reset_to_rect(paving.rect());
        for corridor in &pass.layout.corridors {
            let offset = (i64::from(corridor.width) - width).div_euclid(2);
            for segment in pass.layout.iter_segments(corridor, width) {
                paving.fill_rect(segment.with_offset(offset, offset));
            }
        }
        Ok(())
    })
}

impl StepDefinition for Corridors {
    const OP: &'static str = "corridors";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        let max_width = self.width.max(self.main_width.unwrap_or(0));
        state.get_value_or_default::<LevelState>().requirements.corridors =
            Some((self.style, max_width.into()));
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        compile_layout_step(context, |context, level| {
            advance_progress(level, LayoutProgress::Linked, LayoutProgress::Carved)?;
            if level.has_only_layout_floor {
                context.set_connectivity_effect(ConnectivityEffect::ReplacesWithConnected);
            }
            context.warn_if_ignored(
                self.wander != Self::default().wander && self.style != CorridorStyle::Walk,
                "wander",
                "unless style = \"walk\"",
            );
            self.add_carving_pass(context, level)?;
            if let Some(decor_width) = self.decor_width {
                add_paving_pass(context, level, decor_width.into())?;
            }
            Ok(())
        })
    }
}
