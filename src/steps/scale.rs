//! The check for steps that cannot be coarse.

use delvegen_engine::{CompileContext, CompileError};

/// Returns an error that ends with `reason` if the `scale` of the step exceeds 1.
pub(super) fn require_unit_scale(context: &CompileContext, reason: &str) -> Result<(), CompileError> {
    match context.get_scale() {
        1 => Ok(()),
        scale => Err(CompileError::new_invalid_parameter("scale", scale, format!("1, because {reason}"))),
    }
}
