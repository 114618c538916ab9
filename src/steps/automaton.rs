//! The `automaton` step.

use delvegen_core::kernels::{AutomatonRule, step_automaton};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, SharedState, StepDefinition, parameters};

use crate::{BitPlane, FLOOR};

/// The approximate number of iterations after which the cave rule has converged.
const CAVE_CONVERGENCE_ITERATIONS: u32 = 8;

/// Records whether any `automaton` step of the recipe runs on the floor.
#[derive(Default)]
pub(super) struct FloorSmoothing {
    pub has_automaton: bool,
}

parameters! {
    /// Runs a cellular automaton over the eight neighbours of each cell. The default rule smooths
    /// random fill into caves. Cells outside a bounded map count as wall.
    Automaton {
        /// The birth and survival rule. A floor cell becomes wall if its number of wall neighbours is listed
        /// after `B`. A wall cell stays wall if that number is listed after `S`.
        #[schemars(with = "String")]
        rule: AutomatonRule = AutomatonRule::CAVE,
        /// The number of generations. A higher value produces smoother walls and fewer isolated cells.
        #[schemars(range(min = 0, max = 1024))]
        iterations: u32 = 5,
        /// The plane to modify.
        layer: String = FLOOR.into(),
    }
}

impl StepDefinition for Automaton {
    const OP: &'static str = "automaton";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        state.get_value_or_default::<FloorSmoothing>().has_automaton |= self.layer == FLOOR;
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let Self { rule, iterations, .. } = *self;
        let plane_id = context.edit_plane(&self.layer)?;
        let writable_area = context.get_writable_area(&self.layer);
        if rule == AutomatonRule::CAVE && iterations > CAVE_CONVERGENCE_ITERATIONS {
            context.add_note(format!(
                "`iterations` = {iterations} increases the run time but changes few cells: the default `rule` \
                 converges after about {CAVE_CONVERGENCE_ITERATIONS}"
            ));
        }
        // Each iteration increases the read radius by one cell.
        context.add_op(Reach::Local(iterations.into()), move |op| {
            let plane = op.canvas.get_plane_mut(plane_id);
            with_scratch(|next: &mut BitPlane| {
                for _ in 0..iterations {
                    step_automaton(plane, next, rule);
                    next.clear_cells_outside(writable_area);
                    std::mem::swap(plane, next);
                }
            });
            Ok(())
        });
        Ok(())
    }
}
