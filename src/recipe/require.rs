//! Parses and validates the `[require]` table, which limits the measures of a map.

use std::fmt::Display;

use delvegen_core::error::format_unknown_name;
use serde_json::{Value, json};

use super::Recipe;
use crate::{Measure, Requirement, limits};

/// The default value of `tries`.
pub(super) const DEFAULT_MAX_ATTEMPTS: u32 = 1000;

impl Recipe {
    /// Sets one key of the table: `tries`, or a measure whose `value` is a number, `[min, max]` or `{ min, max }`.
    pub(super) fn set_requirement(&mut self, key: &str, value: &Value) -> Result<(), String> {
        if key == "tries" {
            self.tries = value.as_u64().and_then(|count| u32::try_from(count).ok()).unwrap_or(0);
            self.validate_max_attempts(value)?;
            return self.validate_requirements();
        }
        let valid_keys = Measure::ALL.map(Measure::get_name).into_iter().chain(["tries"]);
        let measure: Measure = key.parse().map_err(|_| format_unknown_name("measure", key, valid_keys))?;
        let range = match value {
            Value::Array(bounds) if bounds.len() == 2 => {
                // JSON cannot represent `inf`, so it was converted to null.
                let max = if bounds[1].is_null() { Some(f64::INFINITY) } else { bounds[1].as_f64() };
                bounds[0].as_f64().zip(max)
            }
            Value::Object(bounds) if bounds.keys().all(|key| key == "min" || key == "max") => {
                // An omitted bound keeps its previous value.
                let get_bound = |key, default| bounds.get(key).map_or(Some(default), Value::as_f64);
                let previous = self.requirements.iter().find(|requirement| requirement.measure == measure);
                let (min, max) =
                    previous.map_or((0.0, f64::INFINITY), |previous| (previous.min, previous.max));
                get_bound("min", min).zip(get_bound("max", max))
            }
            _ => value.as_f64().filter(|_| measure.is_count()).map(|count| (count, count)),
        };
        let (min, max) = range.ok_or_else(|| {
            format!("`{key}` must be a range such as [2, 5], {{ min = 2 }} or {{ max = 5 }}, not {value}")
        })?;
        self.requirements.retain(|requirement| requirement.measure != measure);
        self.requirements.push(Requirement { measure, min, max });
        self.validate_requirements()
    }

    /// Checks the range of `tries`. The message shows `given_value`, which may not fit in that field.
    fn validate_max_attempts(&self, given_value: impl Display) -> Result<(), String> {
        if (1..=limits::MAX_ATTEMPTS).contains(&self.tries) {
            Ok(())
        } else {
            Err(format!("`tries` must be an integer from 1 to {}, not {given_value}", limits::MAX_ATTEMPTS))
        }
    }

    pub(super) fn validate_requirements(&self) -> Result<(), String> {
        self.validate_max_attempts(self.tries)?;
        for (index, requirement @ Requirement { measure, min, max }) in self.requirements.iter().enumerate() {
            let is_fraction = matches!(measure, Measure::FloorShare | Measure::CorridorShare);
            let max_possible = if is_fraction { 1.0 } else { f64::MAX };
            if !(min.is_finite() && min <= max && *min <= max_possible && *max >= 0.0) {
                let possible_value =
                    if is_fraction { "a fraction between 0 and 1" } else { "a value of at least 0" };
                return Err(format!(
                    "`{requirement}` is unsatisfiable: expected a range that has a finite minimum and contains {possible_value}"
                ));
            }
            if self.requirements[..index].iter().any(|earlier| earlier.measure == *measure) {
                return Err(format!("`requirements` contains the measure `{measure}` more than once"));
            }
        }
        Ok(())
    }
}

/// Returns the JSON Schema of the `[require]` table.
pub(super) fn build_require_schema() -> Value {
    let number_schema = json!({ "type": "number" });
    let range_schema = json!({ "anyOf": [
        number_schema,
        { "type": "array", "items": number_schema, "minItems": 2, "maxItems": 2 },
        { "type": "object", "properties": { "min": number_schema, "max": number_schema }, "additionalProperties": false },
    ] });
    let mut properties = json!({
        "tries": { "type": "integer", "minimum": 1, "maximum": limits::MAX_ATTEMPTS, "default": DEFAULT_MAX_ATTEMPTS },
    });
    for measure in Measure::ALL {
        properties[measure.get_name()] = range_schema.clone();
    }
    json!({
        "description": "The required ranges of the generated map's measures.",
        "type": "object",
        "properties": properties,
        "additionalProperties": false,
    })
}
