//! Tiers: parameter overrides that apply at a difficulty level and above.

use serde_json::{Value, json};

use super::schema_validation::iter_members;
use crate::SourceLocation;

/// The tiers of a recipe, and the state of its difficulty level.
#[derive(Clone, Debug, Default)]
pub(crate) struct DifficultyLevels {
    /// The level that has been applied, if any.
    pub applied: Option<u32>,
    /// The tiers that have not been applied yet.
    pub(super) tiers: Vec<Tier>,
    /// Whether a tier or a step depended on the applied level.
    pub is_used: bool,
    /// The entity kinds that the recipe spawns at other levels.
    pub other_entity_kinds: Vec<String>,
}

/// A `[[tier]]` table.
#[derive(Clone, Debug)]
pub(super) struct Tier {
    /// The lowest difficulty level at which the tier applies.
    pub from: u32,
    /// The step id, parameter name and value of each override.
    pub overrides: Vec<(String, String, Value)>,
    pub location: SourceLocation,
}

impl Tier {
    pub fn from_value(table: &Value, location: SourceLocation) -> Result<Self, String> {
        let from = table["from"].as_u64().and_then(|level| u32::try_from(level).ok());
        let from = from.ok_or_else(|| {
            let given_value = table.get("from").map_or("missing".into(), Value::to_string);
            format!("`from` of the tier is {given_value}: expected the lowest level at which it applies, an integer from 0 to {}", u32::MAX)
        })?;
        let mut overrides = Vec::new();
        for (id, parameters) in iter_members(table).filter(|(key, _)| *key != "from") {
            if !parameters.is_object() {
                return Err(format!(
                    "the tier override `{id}` = {parameters} is invalid: expected ID.PARAM = VALUE, such as fill.wall = 0.5"
                ));
            }
            overrides.extend(
                iter_members(parameters).map(|(name, value)| (id.clone(), name.clone(), value.clone())),
            );
        }
        Ok(Self { from, overrides, location })
    }

    pub fn to_value(&self) -> Value {
        let mut table = json!({ "from": self.from });
        for (id, name, value) in &self.overrides {
            table[id][name] = match value.as_array().map(Vec::as_slice) {
                // A requirement's `inf` was converted to null, which TOML cannot represent.
                Some([min, Value::Null]) => json!([min, f64::MAX]),
                _ => value.clone(),
            };
        }
        table
    }
}
