//! The `erosion` step.

mod gullies;

use delvegen_core::Field;
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, ConstantOrField, Reach, StepDefinition, parameters};

use self::gullies::{Gullies, MIN_WAVELENGTH, SLOPE_RADIUS};

/// The estimated cost of one octave for 64 cells, in bit-parallel iterations.
const OCTAVE_COST_PER_WORD: u64 = 32;

parameters! {
    /// Adds ridges and gullies that run down the slopes of a height field and branch, in a world of any size. It imitates
    /// erosion without simulating it, and never lowers a cell.
    Erosion {
        /// The field of heights. It should be smooth over about one `wavelength`.
        from: String = "height".into(),
        /// The field to write, by default `from`.
        #[serde(skip_serializing_if = "Option::is_none")]
        into: Option<String> = None,
        /// The largest height that is added: a number, or the name of a field. Ridges get nearly all of it, gullies nearly
        /// none, and flat ground half. Cells where it is 0 or less are unchanged. A typical value is half of the terrain's
        /// slope times `wavelength`.
        amount: ConstantOrField = 0.03.into(),
        /// The distance between the largest gullies, in cells. It must be at least 4 times the step's `scale`.
        #[schemars(range(min = 4, max = 1_048_576))]
        wavelength: u32 = 64,
        /// The number of octaves, each with half the wavelength of the previous one. Those below 4 samples are omitted.
        #[schemars(range(min = 1, max = 8))]
        octaves: u32 = 4,
        /// The slope, in height per cell, at which the gullies reach their full depth. They fade out on flatter ground.
        #[schemars(range(min = 1e-9, max = 1e9))]
        full_slope: f64 = 0.001,
    }
}

impl StepDefinition for Erosion {
    const OP: &'static str = "erosion";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let scale = context.get_scale() as f32;
        let gullies = Gullies {
            wavelength: self.wavelength as f32 / scale,
            octave_count: self.octaves,
            full_slope: self.full_slope as f32 * scale,
        };
        if gullies.wavelength < MIN_WAVELENGTH {
            let expected = format!("at least {MIN_WAVELENGTH} times `scale` = {scale}");
            return Err(CompileError::new_invalid_parameter("wavelength", self.wavelength, expected));
        }
        let input_id = context.read_field(&self.from)?;
        let amount = self.amount.compile_operand(context)?;
        let output_id = context.write_field(self.into.as_ref().unwrap_or(&self.from))?;
        context
            .add_op(Reach::Local(SLOPE_RADIUS as i64), move |op| {
                // The result goes to a scratch field, because the output may also be an input.
                with_scratch(|result: &mut Field| {
                    result.set_rect(op.area);
                    let amounts = amount.get_values(&op.canvas.fields, op.area);
                    gullies.erode_field(op.seed, op.canvas.get_field(input_id), amounts, result);
                    op.canvas.get_field_mut(output_id).move_values_from(result);
                });
                Ok(())
            })
            .set_cost_per_word(OCTAVE_COST_PER_WORD * u64::from(self.octaves));
        Ok(())
    }
}
