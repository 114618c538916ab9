//! The `keep_largest` step.

use delvegen_core::topology::keep_largest_region;
use delvegen_dungeon::level::has_placed_templates;
use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};

use crate::FLOOR;

parameters! {
    /// Turns every floor region except the largest into wall. It requires the whole map in memory.
    KeepLargest {}
}

impl StepDefinition for KeepLargest {
    const OP: &'static str = "keep_largest";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if has_placed_templates(context) {
            return Err(
                "`keep_largest` could fill a template, which no step may modify; use `connect`".into()
            );
        }
        let floor_id = context.edit_plane(FLOOR)?;
        context.set_connectivity_effect(ConnectivityEffect::Connects);
        context.require_whole_map("use `cull` and `connect`")?;
        context.add_op(Reach::Whole, move |op| {
            keep_largest_region(op.canvas.get_plane_mut(floor_id));
            Ok(())
        });
        Ok(())
    }
}
