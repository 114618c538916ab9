//! The `combine` step.

use delvegen_core::grid::PlaneId;
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BitPlane, FLOOR};

/// The Boolean operator that combines planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogicOperator {
    /// The cells that are set in every plane.
    And,
    /// The cells that are set in at least one plane.
    Or,
    /// The cells that are set in no plane.
    Not,
    /// The cells that are set in the first plane and in no other.
    Subtract,
}

parameters! {
    /// Combines planes with a Boolean operator. With one plane, `or` copies it and `not` inverts it.
    Combine {
        /// The Boolean operator that is applied to the planes in `from`.
        how: LogicOperator = LogicOperator::Or,
        /// The planes to read.
        #[schemars(length(max = 64))]
        from: Vec<String> = Vec::new(),
        /// The plane to write, which may be one of `from`.
        into: String = FLOOR.into(),
    }
}

impl StepDefinition for Combine {
    const OP: &'static str = "combine";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if self.from.is_empty() {
            return Err(CompileError::new_invalid_parameter("from", "[]", "at least one plane"));
        }
        let input_ids: Vec<PlaneId> =
            self.from.iter().map(|name| context.read_plane(name)).collect::<Result<_, _>>()?;
        let output_id = context.write_plane(&self.into)?;
        let operator = self.how;
        context
            .add_op(Reach::Cell, move |op| {
                // The result is accumulated in a scratch plane, because the output may also be an input.
                with_scratch(|result: &mut BitPlane| {
                    result.copy_rect_from(op.canvas.get_plane(input_ids[0]), op.area);
                    for &input_id in &input_ids[1..] {
                        let words = op.canvas.get_plane(input_id).get_band(op.area);
                        match operator {
                            LogicOperator::And => result.combine_words(words, |a, b| a & b),
                            LogicOperator::Or | LogicOperator::Not => {
                                result.combine_words(words, |a, b| a | b)
                            }
                            LogicOperator::Subtract => result.combine_words(words, |a, b| a & !b),
                        }
                    }
                    if operator == LogicOperator::Not {
                        result.invert();
                    }
                    op.canvas
                        .get_plane_mut(output_id)
                        .get_band_mut(op.area)
                        .copy_from_slice(result.as_words());
                });
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
