//! The `formula` step.

use delvegen_core::formula::{Program, Symbol};
use delvegen_core::grid::{LayerDescriptor, Slot};
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, Variables, parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FLOOR, LayerKind};

/// The kind of layer that a formula writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FormulaLayerKind {
    /// The value of the expression.
    Field,
    /// A plane that is set where the value is not 0.
    Plane,
}

parameters! {
    /// Evaluates an arithmetic expression over fields, planes, coordinates and variables for each cell.
    Formula {
        /// The expression, such as `"height - 0.3 * abs(x) / 1000"`.
        expression: String = "0".into(),
        /// The layer to write, which the expression may also read.
        into: String = "height".into(),
        /// The kind of layer to write. `floor` is always a plane.
        layer_kind: FormulaLayerKind = FormulaLayerKind::Field,
    }
}

fn create_layer_symbol(layer: &LayerDescriptor) -> (&str, Symbol) {
    let slot = layer.iter_slots().next().filter(|_| layer.kind != LayerKind::Materials);
    (&layer.name, slot.map_or(Symbol::Materials, Symbol::Layer))
}

impl Formula {
    /// Compiles `expression`, and declares that the next op reads its layers.
    fn compile_expression(&self, context: &mut CompileContext) -> Result<Program, CompileError> {
        let layers: Vec<LayerDescriptor> = context.iter_layers().cloned().collect();
        let variables = context.get_state::<Variables>().0.iter();
        let variable_symbols = variables.map(|(name, &value)| (name.as_str(), Symbol::Variable(value)));
        let symbols: Vec<_> = layers.iter().map(create_layer_symbol).chain(variable_symbols).collect();
        let program = Program::compile_text(&self.expression, &symbols)
            .map_err(|error| format!("`expression` is invalid at {error}"))?;
        for layer in &layers {
            if layer.iter_slots().any(|slot| program.get_input_slots().contains(&slot)) {
                context.read_layer(&layer.name, layer.kind)?;
            }
        }
        Ok(program)
    }
}

impl StepDefinition for Formula {
    const OP: &'static str = "formula";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let program = self.compile_expression(context)?;
        let output = if self.layer_kind == FormulaLayerKind::Plane || self.into == FLOOR {
            Slot::Plane(context.write_plane(&self.into)?)
        } else {
            Slot::Field(context.write_field(&self.into)?)
        };
        let cost_per_word = program.estimate_cost_per_word();
        context
            .add_op(Reach::Cell, move |op| {
                program.write_layer(op.canvas, output, op.area, op.scale);
                Ok(())
            })
            .allow_any_scale()
            .set_cost_per_word(cost_per_word);
        Ok(())
    }
}
