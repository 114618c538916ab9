//! Serializes a recipe as TOML.
//!
//! World files and saves store this text, so the order of its keys must not change.

use serde_json::{Value, json};

use super::schema_validation::iter_members;
use super::{Fallback, Recipe, RecipeEntry, Tier};
use crate::theme::{Theme, Tileset};
use crate::{Requirement, Result};

impl Recipe {
    /// Serializes the recipe as TOML. Each step lists all of its parameters, except optional ones that are unset.
    /// The text contains the tables of every included recipe, and has no `include`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Recipe`](crate::Error::Recipe) if a value cannot be represented in TOML.
    pub fn to_toml(&self) -> Result<String> {
        let create_error =
            |error: &dyn std::error::Error| self.get_location(None).into_error(error.to_string());
        let mut steps = Vec::new();
        for entry in &self.entries {
            steps.push(serialize_entry(entry).map_err(|error| create_error(&error))?);
        }
        let mut document = json!({ "size": self.size.to_value(), "keep": self.keep, "step": steps });
        if let Some(revision) = self.revision {
            document["revision"] = revision.into();
        }
        if !self.variables.is_empty() {
            document["variables"] = json!(self.variables);
        }
        if !self.materials.is_empty() {
            document["material"] = json!(self.materials);
        }
        self.insert_dungeon_tables(&mut document);
        if !self.requirements.is_empty() {
            document["require"] = self.serialize_requirements();
        }
        if !self.levels.tiers.is_empty() {
            document["tier"] = self.levels.tiers.iter().map(Tier::to_value).collect();
        }
        toml::to_string(&document).map_err(|error| create_error(&error))
    }

    /// Inserts the dungeon, fallback and theme keys whose values differ from their defaults into `document`.
    fn insert_dungeon_tables(&self, document: &mut Value) {
        let members = [
            ("storey", self.storey != 0, json!(self.storey)),
            ("difficulty", !self.difficulty.is_empty(), json!(self.difficulty)),
            ("theme", self.theme != Theme::DEFAULT, json!(self.theme)),
            ("kind", !self.kinds.is_empty(), json!(self.kinds)),
            ("fallback", self.fallback != Fallback::default(), json!(self.fallback)),
            ("tileset", self.tileset != Tileset::default(), json!(self.tileset)),
            ("style", !self.styles.is_empty(), json!(self.styles)),
        ];
        for (key, is_set, value) in members {
            if is_set {
                document[key] = value;
            }
        }
    }

    /// Returns the `[require]` table.
    fn serialize_requirements(&self) -> Value {
        let mut table = json!({ "tries": self.tries });
        for Requirement { measure, min, max } in &self.requirements {
            table[measure.get_name()] =
                if *max < f64::MAX { json!([min, max]) } else { json!({ "min": min }) };
        }
        table
    }
}

/// Returns the `[[step]]` table of an entry. It omits `id` if that equals the op, and `scale` if it is 1.
fn serialize_entry(RecipeEntry { id, step, mask, scale, .. }: &RecipeEntry) -> serde_json::Result<Value> {
    let mut table = json!({ "op": step.get_op() });
    if id != step.get_op() {
        table["id"] = id.as_str().into();
    }
    if let Some(mask) = mask {
        table["mask"] = mask.as_str().into();
    }
    if *scale != 1 {
        table["scale"] = (*scale).into();
    }
    for (key, value) in iter_members(&step.serialize_parameters()?) {
        table[key] = value.clone();
    }
    Ok(table)
}
