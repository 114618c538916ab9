//! Plans the recipe and the maps that replace a recipe when none of its attempts succeeds.

use std::fmt::Display;
use std::sync::Arc;

use delvegen_dungeon::level;

use super::{Generator, GeneratorState};
use crate::{Error, Recipe, Rect, Result};

/// The generator of a fallback recipe or map.
pub(super) struct FallbackGenerator {
    /// Its name in reports.
    pub name: Arc<str>,
    pub generator: Generator,
}

/// Plans the fallback recipe of `primary`, and then each of its fallback maps.
pub(super) fn plan_fallbacks(primary: &GeneratorState) -> Result<Vec<FallbackGenerator>> {
    let recipe = &primary.recipe;
    let has_replacements = recipe.fallback.recipe.is_some() || !recipe.fallback.maps.is_empty();
    // Sectors are retried during rendering, after the generator has been chosen.
    if has_replacements && let Some(stage) = primary.compiled.plans[0].find_retried_sector_stage() {
        let message = format!(
            "[fallback]: `recipe` and `maps` are not supported with step `{}`, which is retried by sector; use `relax`",
            stage.get_step_id()
        );
        return Err(recipe.get_location(None).into_error(message));
    }
    let plan_fallback = |name: String, fallback_recipe: Result<Recipe>| {
        FallbackGenerator::new(primary, name.into(), Generator::new(&fallback_recipe?))
    };
    let mut fallbacks = Vec::new();
    if let Some((path, fallback_recipe)) = recipe.fallback.recipe.as_ref().zip(recipe.open_fallback_recipe()?)
    {
        fallbacks.push(plan_fallback(format!("recipe {}", path.display()), Ok(fallback_recipe))?);
    }
    for path in &recipe.fallback.maps {
        fallbacks
            .push(plan_fallback(format!("map {}", path.display()), recipe.create_fallback_map_recipe(path))?);
    }
    Ok(fallbacks)
}

impl FallbackGenerator {
    /// Checks that `generator` has the same output layers and stairs as `primary`.
    fn new(primary: &GeneratorState, name: Arc<str>, generator: Result<Generator>) -> Result<Self> {
        let reject = |reason: &dyn Display| -> Error {
            primary
                .recipe
                .get_location(None)
                .into_error(format!("[fallback]: {name} is incompatible: {reason}"))
        };
        let generator = generator.map_err(|error| reject(&error))?;
        for (expected, actual) in
            primary.output_layers.layers.iter().zip(generator.get_layer_table().layers.iter())
        {
            if expected.kind != actual.kind || expected.palette != actual.palette {
                return Err(reject(&format!(
                    "its layer `{}` has a different kind or palette",
                    expected.name
                )));
            }
        }
        let actual_area = level::get_stair_area(generator.get_plan());
        if let Some(expected_area) = level::get_stair_area(&primary.compiled.plans[0])
            && actual_area != Some(expected_area)
        {
            let actual_area = actual_area.as_ref().map_or("absent".into(), Rect::to_string);
            return Err(reject(&format!("its stair area is {actual_area}, expected {expected_area}")));
        }
        Ok(Self { name, generator })
    }

    /// Returns this fallback with the outputs of `primary`.
    pub fn select_outputs(&self, primary: &GeneratorState) -> Result<Self> {
        Self::new(
            primary,
            self.name.clone(),
            self.generator.select_outputs(&primary.recipe.keep, primary.recipe.features),
        )
    }
}
