//! The `threshold` step.

use delvegen_core::grid::ValueReader;
use delvegen_core::kernels::{Comparison, retain_cells_by_comparison};
use delvegen_engine::{CompileContext, CompileError, ConstantOrField, Reach, StepDefinition, parameters};

use super::share::{add_share_pass, get_share_limit};
use crate::FLOOR;

/// The value of `wall_above` if no limit is set.
const DEFAULT_WALL_ABOVE: ConstantOrField = ConstantOrField::Constant(0.5);

parameters! {
    /// Converts a field to wall and floor. If no limit is set, `wall_above` is 0.5.
    Threshold {
        /// The field to read.
        from: String = "height".into(),
        /// The threshold above which a cell's value becomes wall.
        #[serde(skip_serializing_if = "Option::is_none")]
        wall_above: Option<ConstantOrField> = None,
        /// The threshold below which a cell's value becomes wall, for example to form a sea.
        #[serde(skip_serializing_if = "Option::is_none")]
        wall_below: Option<ConstantOrField> = None,
        /// Instead of `wall_above`, the share of the world's cells that become wall: those with the highest values.
        #[schemars(range(min = 0, max = 1))]
        #[serde(skip_serializing_if = "Option::is_none")]
        wall_share: Option<f64> = None,
        /// The plane to write. It is set where the cell is not wall.
        into: String = FLOOR.into(),
    }
}

impl StepDefinition for Threshold {
    const OP: &'static str = "threshold";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if let Some(ConstantOrField::Constant(above)) = self.wall_above
            && let Some(ConstantOrField::Constant(below)) = self.wall_below
            && below > above
        {
            return Err(CompileError::new_invalid_parameter(
                "wall_below",
                below,
                format!("at most `wall_above` = {above}, or every cell would be wall"),
            ));
        }
        if let (Some(share), Some(_)) = (self.wall_share, &self.wall_above) {
            return Err(format!(
                "`wall_share` = {share} conflicts with `wall_above`: expected only one of them"
            )
            .into());
        }
        let share_data =
            self.wall_share.map(|share| add_share_pass(context, &self.from, share)).transpose()?;
        let share_pass = share_data.map(|data| context.read_data(data, 0)).transpose()?;
        let wall_above = match (&self.wall_above, &self.wall_below) {
            (None, None) if share_pass.is_none() => Some(&DEFAULT_WALL_ABOVE),
            (wall_above, _) => wall_above.as_ref(),
        };
        let input_id = context.read_field(&self.from)?;
        let max_value = wall_above.map(|limit| limit.compile_operand(context)).transpose()?;
        let min_value = self.wall_below.as_ref().map(|limit| limit.compile_operand(context)).transpose()?;
        let output_id = context.write_plane(&self.into)?;
        context
            .add_op(Reach::Cell, move |op| {
                let share_limit = share_pass.map(|pass| [get_share_limit(&op, pass); 64]);
                // Indexing borrows the planes and the fields separately.
                let fields = &op.canvas.fields;
                let values = fields[input_id.0].get_values_in(op.area);
                let mut cells = op.canvas.planes[output_id.0].as_view_mut().into_band(op.area);
                cells.set_all_cells();
                let max_values = max_value.as_ref().map(|max_value| max_value.get_values(fields, op.area));
                if let Some(max_values) = max_values.or(share_limit.as_ref().map(ValueReader::from_constant))
                {
                    retain_cells_by_comparison(&mut cells, values, Comparison::LessOrEqual, max_values);
                }
                if let Some(min_value) = &min_value {
                    let min_values = min_value.get_values(fields, op.area);
                    retain_cells_by_comparison(&mut cells, min_values, Comparison::LessOrEqual, values);
                }
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
