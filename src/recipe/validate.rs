//! Validates a recipe, whether it was parsed from TOML or built in code.

use delvegen_core::grid::complete_palette;
use serde_json::json;

use super::schema_validation::{deserialize_table, replace_parameters};
use super::{Recipe, RecipeEntry, format_location};
use crate::{Material, Result, limits};

/// The names that have another meaning as the `ID` of an override or as a key of a tier.
const RESERVED_STEP_IDS: [&str; 4] = ["require", "fallback", "tileset", "from"];

impl Recipe {
    /// Validates the size, the tables and each step in isolation. The planner validates dependencies between steps.
    pub(crate) fn validate_recipe(&self) -> Result<()> {
        let create_error = |message: String| self.get_location(None).into_error(message);
        self.size.validate_sides().map_err(create_error)?;
        if !(1..=limits::MAX_STEPS).contains(&self.entries.len()) {
            return Err(create_error(format!(
                "the recipe has {} `[[step]]` tables: expected 1 to {}",
                self.entries.len(),
                limits::MAX_STEPS
            )));
        }
        self.validate_variables().map_err(create_error)?;
        self.validate_materials().map_err(create_error)?;
        self.validate_requirements().map_err(create_error)?;
        self.validate_dungeon_tables().map_err(create_error)?;
        self.validate_bans().map_err(create_error)?;
        for (index, entry) in self.entries.iter().enumerate() {
            self.validate_entry(index)
                .map_err(|message| self.get_location(Some(entry)).into_error(message))?;
        }
        Ok(())
    }

    /// Validates the id and the parameters of the step at `index`.
    fn validate_entry(&self, index: usize) -> Result<(), String> {
        let RecipeEntry { id, step, location, .. } = &self.entries[index];
        if id.contains(['.', '=']) || RESERVED_STEP_IDS.contains(&id.as_str()) {
            return Err(format!(
                "`id` = {id:?} is invalid: it must not contain `.` or `=`, or be one of the reserved names `{}`",
                RESERVED_STEP_IDS.join("`, `")
            ));
        }
        if self.kinds.iter().any(|kind| kind.name == *id) {
            return Err(format!("`id` = {id:?} is also the name of a room kind: expected a unique `id`"));
        }
        if let Some(earlier) = self.entries[..index].iter().find(|earlier| earlier.id == *id) {
            let other_file = if earlier.location.source == location.source || earlier.location.line.is_none()
            {
                String::new()
            } else {
                format!(" ({})", format_location(&earlier.location))
            };
            return Err(format!(
                "`id` = {id:?} is also the id of an earlier step{other_file}: expected a unique `id`"
            ));
        }
        self.environment.registry.validate_step(step).map_err(|error| error.to_string())?;
        let parameters = step.serialize_parameters().map_err(|error| error.to_string())?;
        replace_parameters(step, parameters)?;
        Ok(())
    }

    fn validate_materials(&self) -> Result<(), String> {
        if self.materials.len() > limits::MAX_MATERIALS {
            return Err(format!(
                "the recipe has {} materials, which exceeds the limit of {}",
                self.materials.len(),
                limits::MAX_MATERIALS
            ));
        }
        let palette = complete_palette(&self.materials);
        for (index, Material { name, symbol, .. }) in palette.iter().enumerate() {
            if name.is_empty() {
                return Err(format!("`[[material]]` number {} needs a non-empty `name`", index + 1));
            }
            if name.contains(char::is_control) || symbol.is_some_and(char::is_control) {
                return Err(format!("material {name:?} has a control character in its `name` or `symbol`"));
            }
            if palette[..index].iter().any(|earlier| earlier.name == *name) {
                let hint = if index < self.materials.len() {
                    ""
                } else {
                    "; a default material with this name is added if the recipe has no solid or no non-solid material"
                };
                return Err(format!("duplicate material `name` = {name:?}{hint}"));
            }
            deserialize_table::<Material>(&json!(palette[index]))?;
        }
        Ok(())
    }
}
