//! The `flow` step.

mod filling;
mod routing;
#[cfg(test)]
mod tests;

use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};

use self::filling::fill_sinks;
use self::routing::{FlowGrid, allocate_values};

parameters! {
    /// Fills the sinks of a height field exactly, and counts the cells that drain through each cell. Water follows the
    /// steepest of 8 directions, crosses flats and filled sinks by a shortest path, and ends at the edge of the map or
    /// in the sea. It needs a bounded map; `rivers` works in an endless world.
    Flow {
        /// The field of heights.
        from: String = "height".into(),
        /// The field to write: the number of cells that drain through each cell, including itself. With a `scale`, it
        /// counts samples.
        into: String = "flow".into(),
        /// A field to write with the filled heights, which may be `from`. It exceeds `from` in lakes.
        #[serde(skip_serializing_if = "Option::is_none")]
        filled: Option<String> = None,
        /// The height below which a cell is sea, where water ends. By default it ends only at the edge of the map.
        #[schemars(range(min = -1e9, max = 1e9))]
        #[serde(skip_serializing_if = "Option::is_none")]
        sea_level: Option<f64> = None,
    }
}

/// Fills the sinks of `heights`, whose rows have `width` cells. Returns the direction and the flow of each cell.
fn compute_drainage(heights: &mut [f32], width: usize, sea_level: f32) -> (FlowGrid, Vec<u32>) {
    let mut grid = FlowGrid::new(width, heights.len());
    let mut flows = allocate_values(heights.len());
    grid.route_steepest_descent(heights, sea_level);
    fill_sinks(&grid, heights, &mut flows);
    grid.route_steepest_descent(heights, sea_level);
    grid.route_flats(heights);
    grid.accumulate_flow(&mut flows);
    (grid, flows)
}

impl StepDefinition for Flow {
    const OP: &'static str = "flow";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if self.filled.as_ref() == Some(&self.into) {
            let value = format!("{:?}", self.into);
            return Err(CompileError::new_invalid_parameter("filled", value, "a field other than `into`"));
        }
        context.require_whole_map("use `rivers`")?;
        let input_id = context.read_field(&self.from)?;
        let flow_id = context.write_field(&self.into)?;
        // Without `filled`, the output field holds the filled heights until the flows replace them.
        let filled_id = self.filled.as_ref().map_or(Ok(flow_id), |name| context.write_field(name))?;
        let sea_level = self.sea_level.map_or(f32::NEG_INFINITY, |level| level as f32);
        context.add_op(Reach::Whole, move |op| {
            if op.area.is_empty() {
                return Ok(());
            }
            let fields = &mut op.canvas.fields;
            // The call fails if both are the same field, which needs no copy.
            if let Ok([input, filled]) = fields.get_disjoint_mut([input_id.0, filled_id.0]) {
                filled.as_mut_slice().copy_from_slice(input.as_slice());
            }
            let heights = fields[filled_id.0].as_mut_slice();
            // The algorithm needs ordered heights, so NaN becomes the lowest one.
            for height in &mut *heights {
                *height = if height.is_nan() { f32::MIN } else { *height };
            }
            let (_, flows) = compute_drainage(heights, op.area.width() as usize, sea_level);
            for (value, flow) in fields[flow_id.0].as_mut_slice().iter_mut().zip(flows) {
                *value = flow as f32;
            }
            Ok(())
        });
        Ok(())
    }
}
