//! The `expand` step.

use delvegen_core::kernels::{AutomatonRule, fill_random_cells, step_automaton};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};

use crate::{BitPlane, FLOOR};

parameters! {
    /// Turns random wall cells that have at least `min_neighbors` floor neighbours into floor, which roughens and
    /// widens passages.
    Expand {
        /// The minimum number of floor cells among the eight neighbours of a wall cell that may become floor.
        #[schemars(range(min = 1, max = 8))]
        min_neighbors: u32 = 4,
        /// The probability per iteration that a wall cell with at least `min_neighbors` floor neighbours becomes floor.
        #[schemars(range(min = 0, max = 1))]
        chance: f64 = 0.5,
        /// The number of iterations.
        #[schemars(range(min = 0, max = 1024))]
        iterations: u32 = 2,
        /// The plane to modify.
        layer: String = FLOOR.into(),
    }
}

impl StepDefinition for Expand {
    const OP: &'static str = "expand";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Self { min_neighbors, chance, iterations, .. } = *self;
        let plane_id = context.edit_plane(&self.layer)?;
        let writable_area = context.get_writable_area(&self.layer);
        let rule = AutomatonRule::from_min_floor_neighbors(min_neighbors);
        context.add_op(Reach::Local(iterations.into()), move |op| {
            let plane = op.canvas.get_plane_mut(plane_id);
            with_scratch(|(candidates, selected): &mut (BitPlane, BitPlane)| {
                selected.set_rect(plane.rect());
                for iteration in 0..iterations {
                    step_automaton(plane, candidates, rule);
                    fill_random_cells(selected, op.seed.mix_index(iteration.into()), chance);
                    candidates
                        .combine_words(selected.as_words(), |candidates, selected| candidates & selected);
                    plane.combine_words(candidates.as_words(), |floor, new_floor| floor | new_floor);
                    plane.clear_cells_outside(writable_area);
                }
            });
            Ok(())
        });
        Ok(())
    }
}
