//! The `trim` step.

use delvegen_core::kernels::trim_dead_ends;
use delvegen_dungeon::level::protect_templates;
use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};

use crate::FLOOR;

parameters! {
    /// Shortens dead ends that are one cell wide. It never splits or removes a region, or modifies a template.
    Trim {
        /// The maximum number of cells that are removed from each dead end.
        #[schemars(range(min = 0, max = 1024))]
        iterations: u32 = 4,
        /// The plane to modify.
        layer: String = FLOOR.into(),
    }
}

impl StepDefinition for Trim {
    const OP: &'static str = "trim";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let iterations = self.iterations;
        context.set_connectivity_effect(ConnectivityEffect::Preserves);
        let protected_id =
            if self.layer == FLOOR && iterations > 0 { protect_templates(context)? } else { None };
        if let Some(protected_id) = protected_id {
            context.read_private_plane(protected_id);
        }
        let plane_id = context.edit_plane(&self.layer)?;
        context.add_op(Reach::Local(2 * i64::from(iterations)), move |op| {
            for _ in 0..iterations {
                trim_dead_ends(op.canvas.get_plane_mut(plane_id));
                // Restore the protected cells that this iteration removed.
                if let Some(protected_id) = protected_id
                    && let Ok([floor, protected]) =
                        op.canvas.planes.get_disjoint_mut([plane_id.0, protected_id.0])
                {
                    floor.paste_plane(protected);
                }
            }
            Ok(())
        });
        Ok(())
    }
}
