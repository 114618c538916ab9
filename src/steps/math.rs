//! The `math` step.

use delvegen_core::grid::ValueReader;
use delvegen_core::kernels::{clamp_field_value, combine_blocks, fill_blocks};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{
    CompileContext, CompileError, ConstantOrField, Operand, Reach, StepDefinition, parameters,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Field;

/// The arithmetic operator that combines operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ArithmeticOperator {
    /// The sum of the operands.
    Sum,
    /// The product of the operands.
    Product,
    /// The smallest operand.
    Min,
    /// The largest operand.
    Max,
}

parameters! {
    /// Combines fields and constants with an arithmetic operator. The result may be outside the range 0 to 1.
    Math {
        /// The arithmetic operator that is applied to the operands in `from`.
        how: ArithmeticOperator = ArithmeticOperator::Sum,
        /// The operands: names of fields, or numbers.
        #[schemars(length(max = 64))]
        from: Vec<ConstantOrField> = Vec::new(),
        /// The factor by which each operand is first multiplied, by default 1. In a sum, a negative weight subtracts.
        #[schemars(inner(range(min = -1e9, max = 1e9)))]
        weights: Vec<f64> = Vec::new(),
        /// The field to write, which may be one of `from`.
        into: String = "height".into(),
    }
}

impl Math {
    /// Returns each operand with its weight, and declares that the next op reads the fields among them.
    fn compile_terms(&self, context: &mut CompileContext) -> Result<Vec<(Operand, f32)>, CompileError> {
        if self.from.is_empty() {
            return Err(CompileError::new_invalid_parameter("from", "[]", "at least one field or number"));
        }
        if !self.weights.is_empty() && self.weights.len() != self.from.len() {
            return Err(CompileError::new_invalid_parameter(
                "weights",
                format!("{:?}", self.weights),
                format!("a list of length {}, the length of `from`", self.from.len()),
            ));
        }
        let mut terms = Vec::new();
        for (index, operand) in self.from.iter().enumerate() {
            let weight = self.weights.get(index).copied().unwrap_or(1.0);
            terms.push((operand.compile_operand(context)?, weight as f32));
        }
        Ok(terms)
    }
}

impl ArithmeticOperator {
    /// Writes to `results` the result for the block at `index` of `operands`, each of which is multiplied by its weight.
    #[inline(always)]
    fn combine_operands(self, operands: &[(ValueReader<'_>, f32)], index: usize, results: &mut [f32; 64]) {
        for (operand_index, &(operand, weight)) in operands.iter().enumerate() {
            let values = operand.get_block(0, index);
            match self {
                _ if operand_index == 0 => {
                    combine_blocks(results, values, |_, b| clamp_field_value(b * weight))
                }
                Self::Sum => combine_blocks(results, values, |a, b| clamp_field_value(a + b * weight)),
                Self::Product => combine_blocks(results, values, |a, b| clamp_field_value(a * (b * weight))),
                // `f32::min` and `f32::max` may return either of 0.0 and -0.0, so these use comparisons.
                Self::Min => combine_blocks(results, values, |a, b| {
                    clamp_field_value(if a < b * weight { a } else { b * weight })
                }),
                Self::Max => combine_blocks(results, values, |a, b| {
                    clamp_field_value(if a > b * weight { a } else { b * weight })
                }),
            }
        }
    }
}

impl StepDefinition for Math {
    const OP: &'static str = "math";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let terms = self.compile_terms(context)?;
        let output_id = context.write_field(&self.into)?;
        let operator = self.how;
        context
            .add_op(Reach::Cell, move |op| {
                // The result is accumulated in a scratch field, because the output may also be an operand.
                with_scratch(|result: &mut Field| {
                    result.set_rect(op.area);
                    let operands: Vec<_> = terms
                        .iter()
                        .map(|(operand, weight)| (operand.get_values(&op.canvas.fields, op.area), *weight))
                        .collect();
                    fill_blocks(
                        result,
                        #[inline(always)]
                        |index, results| operator.combine_operands(&operands, index, results),
                    );
                    op.canvas.get_field_mut(output_id).move_values_from(result);
                });
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
