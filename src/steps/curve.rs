//! The `curve` step.

use delvegen_core::kernels::LinearCurve;
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};

use crate::Field;

/// The maximum magnitude of a point's input or output.
const MAX_MAGNITUDE: f32 = 1e9;
/// The minimum difference between the inputs of consecutive points, which keeps each slope finite.
const MIN_INPUT_GAP: f32 = 1e-9;

parameters! {
    /// Maps a field through a piecewise linear function, which is constant before its first point and after its last.
    Curve {
        /// The field to read.
        from: String = "height".into(),
        /// The `[input, output]` pairs, in ascending order of input.
        #[schemars(length(min = 2, max = 64))]
        points: Vec<[f64; 2]> = vec![[0.0, 0.0], [1.0, 1.0]],
        /// The field to write. By default, `from` is modified in place.
        #[serde(skip_serializing_if = "Option::is_none")]
        into: Option<String> = None,
    }
}

impl Curve {
    /// Converts `points` to `f32`, and checks their magnitude and order.
    fn compile_points(&self) -> Result<Vec<[f32; 2]>, CompileError> {
        let points: Vec<[f32; 2]> =
            self.points.iter().map(|point| point.map(|number| number as f32)).collect();
        let reject_points = |expected: String| {
            CompileError::new_invalid_parameter("points", format!("{:?}", self.points), expected)
        };
        if points.as_flattened().iter().any(|number| number.abs() > MAX_MAGNITUDE) {
            return Err(reject_points(format!("numbers within +-{MAX_MAGNITUDE:e}")));
        }
        if let Some(pair) = points.windows(2).find(|pair| pair[1][0] - pair[0][0] < MIN_INPUT_GAP) {
            return Err(reject_points(format!("ascending inputs, but {:?} follows {:?}", pair[1], pair[0])));
        }
        Ok(points)
    }
}

impl StepDefinition for Curve {
    const OP: &'static str = "curve";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let input_id = context.read_field(&self.from)?;
        let output_id = context.write_field(self.into.as_ref().unwrap_or(&self.from))?;
        let curve = LinearCurve::new(&self.compile_points()?);
        context
            .add_op(Reach::Cell, move |op| {
                with_scratch(|result: &mut Field| {
                    result.set_rect(op.area);
                    curve.map_values(op.canvas.get_field(input_id).get_values_in(op.area), result);
                    op.canvas.get_field_mut(output_id).move_values_from(result);
                });
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
