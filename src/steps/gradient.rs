//! The `gradient` step.

use delvegen_core::kernels::fill_from_axes;
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Rect, limits};

/// The direction of a gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GradientKind {
    /// From 0 in the first row to 1 in the last.
    Depth,
    /// From 0 in the first column to 1 in the last.
    Across,
    /// From 0 at the centre to 1 on the inscribed ellipse.
    Radial,
}

parameters! {
    /// Writes a field that increases from 0 to 1 with position, and is clamped to that range.
    Gradient {
        /// The field to write.
        into: String = "depth".into(),
        /// The direction of the gradient.
        kind: GradientKind = GradientKind::Depth,
        /// The first and last column, by default those of the map. It is required if that axis is endless and used.
        #[serde(skip_serializing_if = "Option::is_none")]
        columns: Option<[i64; 2]> = None,
        /// The first and last row, by default those of the map. It is required if that axis is endless and used.
        #[serde(skip_serializing_if = "Option::is_none")]
        rows: Option<[i64; 2]> = None,
    }
}

/// A linear function of one coordinate that is 0 at `first` and 1 at `first + length`.
#[derive(Clone, Copy)]
struct LinearRamp {
    first: i64,
    length: f64,
}

impl LinearRamp {
    /// Creates a ramp over `range`, which is the value of `parameter`, or by default over `0..axis_end`.
    fn new(
        parameter: &str,
        range: Option<[i64; 2]>,
        axis_end: i64,
        is_used: bool,
    ) -> Result<Self, CompileError> {
        let [first, last] = match range {
            Some([first, last]) => {
                let magnitude = first.unsigned_abs().max(last.unsigned_abs());
                if first == last || magnitude > limits::MAX_COORDINATE as u64 {
                    return Err(CompileError::new_invalid_parameter(
                        parameter,
                        format!("[{first}, {last}]"),
                        "two different coordinates within +-2^61",
                    ));
                }
                [first, last]
            }
            None if is_used && axis_end == Rect::ENDLESS.x1 => {
                return Err(format!(
                    "`{parameter}` is not set, but that axis is endless: expected `{parameter} = [first, last]`"
                )
                .into());
            }
            None => [0, (axis_end - 1).max(1)],
        };
        Ok(Self { first, length: (last - first) as f64 })
    }

    /// Returns the value at `coordinate`, clamped to `0.0..=1.0`.
    fn compute_value(self, coordinate: i64) -> f32 {
        ((coordinate - self.first) as f64 / self.length).clamp(0.0, 1.0) as f32
    }
}

impl StepDefinition for Gradient {
    const OP: &'static str = "gradient";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let kind = self.kind;
        let output_id = context.write_field(&self.into)?;
        let bounds = context.get_cell_bounds();
        let x_ramp = LinearRamp::new("columns", self.columns, bounds.x1, kind != GradientKind::Depth)?;
        let y_ramp = LinearRamp::new("rows", self.rows, bounds.y1, kind != GradientKind::Across)?;
        context
            .add_op(Reach::Cell, move |op| {
                with_scratch(|x_values: &mut Vec<f32>| {
                    x_values.clear();
                    x_values.extend(op.area.xs().map(|x| x_ramp.compute_value(x * op.scale)));
                    let compute_y_value = |y| y_ramp.compute_value(y * op.scale);
                    let output = &mut op.canvas.get_field_mut(output_id).as_view_mut().into_band(op.area);
                    match kind {
                        GradientKind::Depth => fill_from_axes(output, x_values, compute_y_value, |_, y| y),
                        GradientKind::Across => fill_from_axes(output, x_values, compute_y_value, |x, _| x),
                        GradientKind::Radial => fill_from_axes(output, x_values, compute_y_value, |x, y| {
                            (2.0 * ((x - 0.5) * (x - 0.5) + (y - 0.5) * (y - 0.5)).sqrt()).min(1.0)
                        }),
                    }
                });
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
