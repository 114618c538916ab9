//! A world as it is after each step of its recipe.

use std::sync::Arc;

use delvegen_core::grid::LayerDescriptor;
use delvegen_dungeon::level;

use super::{Generator, GeneratorState};
use crate::map::LayerTable;
use crate::{ArgumentError, FLOOR, LayerKind, Result};

/// The worlds of a recipe after one of its steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// Generates the maps as they are after the step, from the attempt that becomes the finished map.
    pub generator: Generator,
    /// The layer that shows the step's output.
    pub layer: String,
    /// Every layer that has been written up to the step.
    pub layers: Vec<String>,
}

impl Generator {
    /// Returns the worlds as they are after the step at `step_index`, or `None` if no layer has been written yet.
    ///
    /// They hold `floor`, if it has been written, and `layer`, which by default is the one that the step wrote.
    ///
    /// # Errors
    ///
    /// Returns an error if the recipe has no step at `step_index`.
    pub fn create_frame(&self, step_index: usize, layer: Option<&str>) -> Result<Option<Frame>> {
        let plan = self.get_plan();
        let extents = &plan.step_extents;
        let Some(extent) = extents.get(step_index) else {
            let expected = format!("less than the recipe's {} steps", extents.len());
            return Err(ArgumentError::new_invalid_value("step_index", step_index, expected).into());
        };
        let first_stage = step_index.checked_sub(1).map_or(0, |previous| extents[previous].stage_count);
        let stages = plan.get_stages()[first_stage..extent.stage_count].iter();
        let written_slots: Vec<_> = stages
            .filter(|stage| !level::uses_layout(plan, stage))
            .flat_map(|stage| stage.get_writes())
            .collect();
        let rank_layer = |descriptor: &&LayerDescriptor| {
            let is_written = descriptor.iter_slots().any(|slot| written_slots.contains(&&slot));
            let is_requested = Some(&*descriptor.name) == layer;
            (
                is_requested,
                is_written,
                is_written && descriptor.kind == LayerKind::Materials,
                descriptor.name == FLOOR,
            )
        };
        let descriptors = &plan.layers[..extent.layer_count];
        let Some(layer) = descriptors.iter().max_by_key(rank_layer).map(|shown| shown.name.clone()) else {
            return Ok(None);
        };
        let layers: Vec<String> = descriptors.iter().map(|descriptor| descriptor.name.clone()).collect();

        let mut recipe = self.get_recipe().clone();
        recipe.keep = layers.iter().filter(|&name| *name == layer || name == FLOOR).cloned().collect();
        let available_layers = LayerTable { layers: descriptors.into(), ..self.0.compiled.layers.clone() };
        // It has no fallback generators, since those have none of this recipe's steps to show.
        let mut state =
            GeneratorState::new(recipe, self.0.compiled.clone(), available_layers, Some(extent.stage_count))?;
        state.scheduler = self.0.scheduler.clone();
        Ok(Some(Frame { generator: Self(Arc::new(state)), layer, layers }))
    }

    /// Returns the names of the layers that the ops of the step `step_id` write.
    pub(crate) fn list_written_layers(&self, step_id: &str) -> Vec<&str> {
        let plan = self.get_plan();
        let stages = plan.get_stages().iter().filter(|stage| stage.get_step_id() == step_id);
        let written_slots: Vec<_> = stages.flat_map(|stage| stage.get_writes()).collect();
        let layers =
            plan.layers.iter().filter(|layer| layer.iter_slots().any(|slot| written_slots.contains(&&slot)));
        layers.map(|layer| layer.name.as_str()).collect()
    }
}
