//! Unit test helpers, and a step whose `compile_step` calls a `CompileFunction`.

use delvegen_core::grid::Canvas;
use delvegen_core::{Rect, Seed};

use crate::{
    Cache, CompileContext, CompileError, Error, Executor, Plan, PlanError, Planner, Schedule, SharedState,
    StepDefinition, StepEntry,
};

pub type CompileFunction = fn(&mut CompileContext) -> Result<(), CompileError>;

crate::parameters! {
    /// Calls the function at `index` in the shared state.
    FunctionStep {
        index: usize = 0,
    }
}

impl StepDefinition for FunctionStep {
    const OP: &'static str = "function";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let function = context.get_state::<Vec<CompileFunction>>()[self.index];
        function(context)
    }
}

/// Plans one step for each function, with the ids `step0`, `step1` and so on.
pub fn create_plan(bounds: Rect, functions: &[CompileFunction]) -> Result<Plan, PlanError> {
    let mut state = SharedState::default();
    state.insert_value(functions.to_vec());
    let create_entry = |index| StepEntry {
        id: format!("step{index}"),
        step: FunctionStep { index }.into(),
        mask: None,
        scale: 1,
    };
    let mut planner = Planner::new(bounds, Vec::new(), 2, state);
    planner.add_steps(&(0..functions.len()).map(create_entry).collect::<Vec<_>>())?;
    Ok(planner.into_plan(None))
}

pub fn create_schedule(plan: &Plan, layer: &str) -> Schedule {
    let outputs: Vec<_> =
        plan.layers.iter().filter(|other| other.name == layer).flat_map(|layer| layer.iter_slots()).collect();
    Schedule::new(plan, &outputs, &[], None).unwrap()
}

/// Renders the layer `layer` with seed 1 and an empty cache.
pub fn render_layer(plan: &Plan, layer: &str, window: Rect) -> Result<Canvas, Error> {
    let schedule = create_schedule(plan, layer);
    let executor = Executor::new(std::slice::from_ref(plan), &schedule, &[]);
    let (mut cache, mut canvas) = (Cache::default(), Canvas::default());
    let attempt = executor.find_attempt(&mut cache, Seed(1), Seed(1))?;
    executor.render_window(&mut cache, attempt, window, &mut canvas, &mut |_, _| Ok(()))?;
    Ok(canvas)
}
