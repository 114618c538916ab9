//! Compiles a recipe into the engine's plans.

use std::sync::Arc;

use delvegen_core::grid::complete_palette;
use delvegen_dungeon::level;
use delvegen_engine::{CompileError, Plan, Planner, SharedState, Variables};

use crate::assets::LoadedAssets;
use crate::map::LayerTable;
use crate::theme::{Theme, build_class_palette};
use crate::{Recipe, Result, limits};

/// The id under which the layers `room` and `cells` are derived.
pub(super) const DERIVED_LAYERS_ID: &str = "(layers)";

/// What a recipe compiles to, whichever layers are selected as outputs.
pub(super) struct CompiledRecipe {
    /// The recipe's own plan, and then one for each rule that its fallback relaxes.
    pub plans: Vec<Plan>,
    /// Every layer that can be selected.
    pub layers: LayerTable,
}

impl CompiledRecipe {
    pub fn new(recipe: &Recipe) -> Result<Self> {
        let theme = Arc::new(recipe.compile_theme()?);
        let mut plans = vec![build_plan(recipe, &theme)?];
        let mut relaxed_recipe = None;
        for (index, rule) in recipe.fallback.relax.iter().enumerate() {
            let reject = |message: String| recipe.get_location(None).into_error(message);
            let relaxed_recipe = relaxed_recipe.get_or_insert_with(|| recipe.clone());
            relaxed_recipe.relax_rule(rule).map_err(reject)?;
            let mut plan = build_plan(relaxed_recipe, &theme)?;
            if level::get_stair_area(&plan) != level::get_stair_area(&plans[0]) {
                return Err(reject(format!(
                    "[fallback]: relaxing `{rule}` would move the stairs of that storey alone"
                )));
            }
            if !plan.has_same_stages(&plans[0]) {
                return Err(reject(format!(
                    "[fallback]: relaxing `{rule}` changes the ops, reach or layers of its step"
                )));
            }
            plan.relaxed_rules =
                recipe.fallback.relax[..=index].iter().map(|rule| rule.as_str().into()).collect();
            plans.push(plan);
        }
        let layers = LayerTable {
            layers: plans[0].layers.clone(),
            theme: Some(theme),
            inputs: recipe.find_input_files(),
        };
        Ok(Self { plans, layers })
    }
}

fn build_plan(recipe: &Recipe, theme: &Theme) -> Result<Plan> {
    let mut state = SharedState::default();
    state.insert_value(LoadedAssets {
        load_function: Some(Box::new(recipe.create_load_function())),
        hash: None,
    });
    state.insert_value(Variables(recipe.variables.clone()));
    level::configure_level(&mut state, recipe.compile_kinds()?, recipe.storey);
    let mut planner = Planner::new(
        recipe.size.get_bounds(),
        complete_palette(&recipe.materials),
        recipe.get_revision(),
        state,
    );
    let entries: Vec<_> = recipe.entries.iter().map(|entry| entry.to_step_entry()).collect();
    planner.add_steps(&entries).map_err(|error| recipe.locate_error(error))?;
    finish_plan(planner, recipe, theme).map_err(|error| recipe.locate_error(error.into()))
}

/// Adds the internal steps that follow the recipe's own.
fn finish_plan(mut planner: Planner, recipe: &Recipe, theme: &Theme) -> Result<Plan, CompileError> {
    planner.add_internal_step("(finish)", level::finish_level)?;
    if !recipe.requirements.is_empty() {
        planner
            .add_requirements("(require)", &recipe.requirements)
            .map_err(|error| format!("[require]: {error}"))?;
        check_attempt_limit("[require]", recipe.tries, planner.estimate_map_work())?;
    }
    planner.add_internal_step(DERIVED_LAYERS_ID, |context| {
        level::add_derived_layers(context, &build_class_palette(theme))
    })?;
    if let Some(tries) = recipe.fallback.tries {
        check_attempt_limit("[fallback]", tries, planner.estimate_attempt_work())?;
    }
    let max_attempts = recipe.fallback.tries.or((!recipe.requirements.is_empty()).then_some(recipe.tries));
    let plan = planner.into_plan(max_attempts.map(u64::from));
    level::validate_plan(&plan)?;
    Ok(plan)
}

fn check_attempt_limit(table: &str, tries: u32, attempt_work: u64) -> Result<(), CompileError> {
    let max_tries = limits::MAX_ATTEMPTED_CELLS / attempt_work.max(1);
    if u64::from(tries) > max_tries {
        return Err(format!(
            "{table}: `tries` = {tries} is too large: at this size it may be at most {max_tries}"
        )
        .into());
    }
    Ok(())
}
