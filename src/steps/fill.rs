//! The `fill` step.

use delvegen_core::grid::PlaneId;
use delvegen_core::kernels::{Comparison, fill_random_cells, fill_white_noise, retain_cells_by_comparison};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{
    CompileContext, CompileError, ConstantOrField, Operand, Reach, StepDefinition, parameters,
};

use super::automaton::FloorSmoothing;
use crate::{FLOOR, Field};

/// The range of `wall` that `automaton` smooths into caves.
const MIN_CAVE_WALL: f64 = 0.3;
const MAX_CAVE_WALL: f64 = 0.6;

parameters! {
    /// Sets each cell to wall or floor at random. It is usually the first step of a cave.
    Fill {
        /// The probability that a cell becomes wall. After smoothing, 0.4 produces large open areas and 0.55 narrow
        /// passages.
        #[schemars(range(min = 0, max = 1))]
        wall: ConstantOrField = 0.45.into(),
        /// The plane to write.
        into: String = FLOOR.into(),
    }
}

impl StepDefinition for Fill {
    const OP: &'static str = "fill";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let wall_operand = self.wall.compile_operand(context)?;
        let plane_id = context.write_plane(&self.into)?;
        match self.wall {
            ConstantOrField::Constant(wall) => {
                if self.into == FLOOR && context.get_state::<FloorSmoothing>().has_automaton {
                    add_probability_hint(context, wall);
                }
                add_constant_op(context, plane_id, wall);
            }
            ConstantOrField::Field(_) => add_field_op(context, plane_id, wall_operand),
        }
        Ok(())
    }
}

fn add_probability_hint(context: &mut CompileContext, wall: f64) {
    if !(MIN_CAVE_WALL..=MAX_CAVE_WALL).contains(&wall) {
        let dominant_value = if wall < MIN_CAVE_WALL { "floor" } else { "wall" };
        context.add_note(format!(
            "`wall` = {wall} produces almost only {dominant_value} after smoothing; caves need {MIN_CAVE_WALL} to \
             {MAX_CAVE_WALL}"
        ));
    }
}

/// Adds an op that sets each cell to wall with the constant probability `wall`.
fn add_constant_op(context: &mut CompileContext, plane_id: PlaneId, wall: f64) {
    // `fill_random_cells` writes the whole plane, which an op of `Reach::Cell` must not do.
    context.add_op(Reach::Local(0), move |op| {
        fill_random_cells(op.canvas.get_plane_mut(plane_id), op.seed, 1.0 - wall);
        Ok(())
    });
}

/// Adds an op that sets a cell to floor if `wall` at that cell is at most a uniform random value.
fn add_field_op(context: &mut CompileContext, plane_id: PlaneId, wall: Operand) {
    context
        .add_op(Reach::Cell, move |op| {
            with_scratch(|samples: &mut Field| {
                samples.set_rect(op.area);
                fill_white_noise(&mut samples.as_view_mut(), op.seed, op.scale);
                let mut cells = op.canvas.planes[plane_id.0].as_view_mut().into_band(op.area);
                cells.set_all_cells();
                retain_cells_by_comparison(
                    &mut cells,
                    wall.get_values(&op.canvas.fields, op.area),
                    Comparison::LessOrEqual,
                    samples.get_values_in(op.area),
                );
            });
            Ok(())
        })
        .allow_any_scale();
}
