//! Warnings about the settings of a valid recipe that have no effect.

use delvegen_core::error::find_nearest_name;

use super::Generator;
use crate::steps::Formula;
use crate::{FLOOR, Recipe, StepRegistry};

impl Generator {
    /// Returns a message for each setting in the recipe that has no effect, such as a parameter
    /// that the chosen algorithm ignores or a layer that nothing reads. Show these to the recipe's author.
    pub fn collect_warnings(&self) -> Vec<String> {
        let recipe = self.get_recipe();
        let mut warnings = self.get_plan().warnings.clone();
        warnings.extend(recipe.find_ignored_requests());
        warnings.extend(self.find_unused_layers());
        warnings.extend(find_unused_variables(recipe));
        if let Some(level) = recipe.levels.applied
            && !recipe.is_level_used()
            && !self.get_fallback_recipe().is_some_and(Recipe::is_level_used)
        {
            warnings.push(format!(
                "`level` = {level} has no effect: the recipe has no `[[tier]]`, and no `spawn` row with `levels`"
            ));
        }
        warnings
    }

    /// Returns a message for each step whose `into` or `mark` names a layer that is not kept and that no later step reads.
    fn find_unused_layers(&self) -> Vec<String> {
        let plan = self.get_plan();
        let recipe = self.get_recipe();
        let mut messages = Vec::new();
        for ((id, step), extent) in recipe.iter_steps().zip(&plan.step_extents) {
            let parameters = step.serialize_parameters().unwrap_or_default();
            let find_layer =
                |key| Some((key, self.0.compiled.layers.find_layer(parameters[key].as_str()?).ok()?));
            let Some((key, layer)) = ["mark", "into"].into_iter().find_map(find_layer) else { continue };
            let iter_later_reads =
                || plan.get_stages()[extent.stage_count..].iter().flat_map(|stage| stage.get_reads());
            let is_read = layer.iter_slots().any(|slot| iter_later_reads().any(|read| *read == slot));
            if is_read || layer.name == FLOOR || recipe.is_layer_kept(&layer.name) {
                continue;
            }
            let other_names = self
                .iter_available_layers()
                .filter(|name| *name != layer.name && *name != FLOOR)
                .chain([FLOOR]);
            let hint =
                find_nearest_name(&layer.name, other_names).map(|name| format!("; did you mean `{name}`?"));
            messages.push(format!(
                "step `{id}`: `{key}` = {:?} names a layer that is not in `keep` and that no later step reads{}",
                layer.name,
                hint.unwrap_or_default()
            ));
        }
        messages
    }
}

/// Returns a message for each variable that no expression mentions. There are none if the recipe has a custom step, which
/// can also read variables.
fn find_unused_variables(recipe: &Recipe) -> Vec<String> {
    let iter_steps = || recipe.iter_steps().map(|(_, step)| step);
    let is_mentioned = |name: &str| {
        iter_steps()
            .filter_map(|step| step.downcast_ref::<Formula>())
            .any(|formula| formula.expression.contains(name))
    };
    let has_custom_step =
        || iter_steps().any(|step| !StepRegistry::new().iter_ops().any(|op| op == step.get_op()));
    let unused_names = recipe.variables.keys().filter(|name| !is_mentioned(name) && !has_custom_step());
    unused_names
        .map(|name| format!("the variable `{name}` has no effect: no `formula` step uses it"))
        .collect()
}
