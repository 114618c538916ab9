//! The `[variables]` table: named numbers that formulas read.

use delvegen_core::error::format_unknown_name;
use serde_json::{Value, json};

use super::Recipe;

/// The names that a formula defines itself.
const RESERVED_NAMES: [&str; 3] = ["x", "y", "pi"];

impl Recipe {
    /// Adds the variable `name`, or replaces its value.
    pub(super) fn define_variable(&mut self, name: &str, value: &Value) -> Result<(), String> {
        validate_name(name)?;
        self.variables.insert(name.into(), parse_number(name, value)?);
        Ok(())
    }

    /// Replaces the value of the existing variable `name`.
    pub(super) fn set_variable(&mut self, name: &str, value: &Value) -> Result<(), String> {
        if !self.variables.contains_key(name) {
            return Err(format_unknown_name("variable", name, self.variables.keys().map(String::as_str)));
        }
        self.define_variable(name, value)
    }

    /// Returns whether the override `ID.PARAM` denotes a variable. A step or a room kind may also be called
    /// `variables`, and then has every parameter that is not the name of a variable.
    pub(super) fn is_variable_override(&self, id: &str, parameter: &str) -> bool {
        let is_shadowed = || {
            self.entries.iter().any(|entry| entry.id == id) || self.kinds.iter().any(|kind| kind.name == id)
        };
        id == "variables" && (self.variables.contains_key(parameter) || !is_shadowed())
    }

    pub(super) fn validate_variables(&self) -> Result<(), String> {
        for (name, &value) in &self.variables {
            validate_name(name)?;
            parse_number(name, &value.into())?;
        }
        Ok(())
    }
}

fn validate_name(name: &str) -> Result<(), String> {
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_identifier && !RESERVED_NAMES.contains(&name) {
        return Ok(());
    }
    Err(format!(
        "the variable name {name:?} is invalid: expected ASCII letters, digits and `_`, with no leading digit, and \
         none of the reserved names `{}`",
        RESERVED_NAMES.join("`, `")
    ))
}

/// Converts the `value` of the variable `name` without rounding.
fn parse_number(name: &str, value: &Value) -> Result<f64, String> {
    let Some(number) = value.as_f64() else {
        // JSON cannot represent `inf` or `nan`, so they were converted to null.
        let given_value = if value.is_null() { "`inf` or `nan`".into() } else { value.to_string() };
        return Err(format!("variable `{name}` must be a finite number, not {given_value}"));
    };
    match value.as_number().and_then(serde_json::Number::as_i128) {
        Some(integer) if integer != number as i128 => Err(format!(
            "variable `{name}` = {integer} is not exactly representable as a 64-bit float; the nearest value is {}",
            number as i128
        )),
        _ => Ok(number),
    }
}

/// Returns the JSON Schema of the `[variables]` table.
pub(super) fn build_variables_schema() -> Value {
    json!({
        "description": "Named numbers that formulas read, and that the override `variables.NAME=VALUE` changes.",
        "type": "object",
        "propertyNames": { "pattern": "^[A-Za-z_][A-Za-z0-9_]*$", "not": { "enum": RESERVED_NAMES } },
        "additionalProperties": { "type": "number" },
    })
}
