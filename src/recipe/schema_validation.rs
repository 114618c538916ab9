//! Validates tables against their JSON schemas, with messages that name the key and the expected values.

use delvegen_core::error::format_unknown_name;
use delvegen_engine::{StepType, get_schema};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::schema::{TOP_LEVEL_KEYS, TOP_LEVEL_VALUE_COUNT};
use crate::steps::Step;

/// A schema validation error of a table, with the key that causes it.
pub(super) struct ValidationError {
    /// The key whose value is invalid, or an empty string if no single key causes the error.
    pub key: String,
    pub message: String,
}

impl From<ValidationError> for String {
    fn from(error: ValidationError) -> Self {
        error.message
    }
}

/// Validates `parameters` against the schema of `step_type`, and deserializes the step.
pub(super) fn deserialize_step(step_type: StepType, parameters: &Value) -> Result<Step, ValidationError> {
    validate_and_deserialize(&step_type.get_schema(), parameters, |parameters| {
        step_type.deserialize_step(parameters)
    })
}

/// Returns a step with the op of `step` and the given `parameters`. They are validated unless the op is unregistered.
pub(super) fn replace_parameters(step: &Step, parameters: Value) -> Result<Step, ValidationError> {
    match step.get_step_type() {
        Some(step_type) => deserialize_step(step_type, &parameters),
        None => Ok(Step::new_unregistered(step.get_op(), parameters)),
    }
}

/// Validates `table` against the schema of `T`, and deserializes it. Steps use [`deserialize_step`] instead.
pub(super) fn deserialize_table<T: DeserializeOwned + JsonSchema + 'static>(
    table: &Value,
) -> Result<T, ValidationError> {
    validate_and_deserialize(&get_schema::<T>(), table, |table| T::deserialize(table))
}

fn validate_and_deserialize<T>(
    schema: &Value,
    table: &Value,
    deserialize_value: impl Fn(&Value) -> serde_json::Result<T>,
) -> Result<T, ValidationError> {
    for (key, value) in iter_members(table) {
        validate_member(schema, key, value)
            .map_err(|message| ValidationError { key: key.clone(), message })?;
    }
    // Some types, such as automaton rules, have a syntax that only their deserializer validates. The error is
    // attributed to the first key that reproduces it in a single-key table.
    deserialize_value(table).map_err(|error| {
        let message = error.to_string();
        let reproduces_error = |(key, value): &(&String, &Value)| {
            deserialize_value(&json!({ *key: value })).is_err_and(|error| error.to_string() == message)
        };
        match iter_members(table).find(reproduces_error) {
            Some((key, _)) if !message.starts_with("missing field") => {
                ValidationError { key: key.clone(), message: format!("`{key}`: {message}") }
            }
            _ => ValidationError { key: String::new(), message },
        }
    })
}

/// Iterates over the keys and values of `object`. The iterator is empty if it is not a JSON object.
pub(super) fn iter_members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Returns the schema of `T` if `schema` is that of an `Option<T>`, and otherwise `schema` itself.
/// TOML has no null, so `None` is written by omitting the key.
fn get_non_null_schema(schema: &Value) -> &Value {
    schema["anyOf"].get(0).unwrap_or(schema)
}

/// Iterates over the name and schema of each unit variant, if `schema` is that of an enum.
pub(super) fn iter_variants(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    get_non_null_schema(schema)["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|variant| Some((variant["const"].as_str()?, variant)))
}

/// Iterates over the names of the JSON types that `schema` allows.
fn iter_type_names(schema: &Value) -> impl Iterator<Item = &str> {
    let types = &get_non_null_schema(schema)["type"];
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// Checks that `table_schema` allows `key`, and that `value` is valid for that key.
fn validate_member(table_schema: &Value, key: &str, value: &Value) -> Result<(), String> {
    let additional_properties = &table_schema["additionalProperties"];
    if additional_properties == true {
        if contains_null(value) {
            return Err(format!("`{key}` contains `inf` or `nan`: its numbers must be finite"));
        }
        return Ok(());
    }
    let properties = &table_schema["properties"];
    let value_schema = match properties.get(key) {
        Some(value_schema) => value_schema,
        None if additional_properties.is_object() => additional_properties,
        None => {
            let is_top_level_key = TOP_LEVEL_KEYS[..TOP_LEVEL_VALUE_COUNT].contains(&key);
            let hint = if is_top_level_key {
                "; it is a top-level key, so move it above the first table"
            } else {
                ""
            };
            let valid_keys = iter_members(properties).map(|(key, _)| key.as_str());
            return Err(format_unknown_name("parameter", key, valid_keys) + hint);
        }
    };
    validate_value(value_schema, &format!("`{key}`"), value)
}

fn contains_null(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().any(contains_null),
        Value::Object(members) => members.values().any(contains_null),
        _ => false,
    }
}

/// Validates `value` against `schema`, recursively. `label` identifies the value in messages.
pub(super) fn validate_value(schema: &Value, label: &str, value: &Value) -> Result<(), String> {
    let is_within_limits = |min_key: &str, max_key: &str, number: f64| {
        schema[min_key].as_f64().is_none_or(|min| number >= min)
            && schema[max_key].as_f64().is_none_or(|max| number <= max)
    };
    let is_in_range = value.as_f64().is_some_and(|number| is_within_limits("minimum", "maximum", number));
    let matches_type = |type_name: &str| match type_name {
        "integer" => is_in_range && !value.is_f64(),
        "number" => is_in_range,
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "array" => {
            value.as_array().is_some_and(|items| is_within_limits("minItems", "maxItems", items.len() as f64))
        }
        "object" => value.is_object(),
        _ => false,
    };
    let has_variants = || iter_variants(schema).next().is_some();
    match value {
        _ if iter_variants(schema).any(|(name, _)| value == name) => Ok(()),
        Value::String(name) if has_variants() => {
            Err(format_unknown_name(label, name, iter_variants(schema).map(|(name, _)| name)))
        }
        // JSON cannot represent `inf` or `nan`, so they were converted to null.
        Value::Null => Err(format!(
            "{label} is `inf` or `nan`: it must be finite, and {}",
            describe_valid_values(schema)
        )),
        // A custom step may use a type that is neither a JSON type nor a unit variant. Its deserializer validates it.
        _ if iter_type_names(schema).next().is_none() && (!has_variants() || value.is_object()) => Ok(()),
        _ if !iter_type_names(schema).any(matches_type) => {
            Err(format!("{label} must be {}, not {value}", describe_valid_values(schema)))
        }
        Value::Array(items) => (1..).zip(items).try_for_each(|(item_number, item)| {
            validate_value(&schema["items"], &format!("item {item_number} of {label}"), item)
        }),
        _ => iter_members(value)
            .try_for_each(|(key, value)| validate_member(schema, key, value))
            .map_err(|message| format!("in {label}: {message}")),
    }
}

/// Describes the values that `schema` allows, for error messages and the step reference.
pub(super) fn describe_valid_values(schema: &Value) -> String {
    let range = match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(-1e9), Some(1e9)) => " within +-1e9".into(),
        (Some(min), Some(max)) => format!(" from {min} to {max}"),
        (Some(min), None) => format!(" of at least {min}"),
        _ => String::new(),
    };
    let length = match (schema["minItems"].as_u64(), schema["maxItems"].as_u64()) {
        (Some(min), Some(max)) if min == max => format!(" of {min} items"),
        (Some(min), Some(max)) => format!(" of {min} to {max} items"),
        (None, Some(max)) => format!(" of up to {max} items"),
        _ => String::new(),
    };
    match iter_type_names(schema).filter(|&name| name != "null").collect::<Vec<_>>()[..] {
        ["integer"] => format!("an integer{range}"),
        ["number"] => format!("a number{range}"),
        ["number", "string"] => format!("a number{range}, or a field's name"),
        ["string", "number"] => "a string or a number".into(),
        ["integer", "array", "object"] => "an integer, [min, max], { min = 1 } or { max = 5 }".into(),
        ["object"] if schema.get("properties").is_none() => "a table".into(),
        ["string"] => "a string".into(),
        ["boolean"] => "true or false".into(),
        ["array"] => format!("a list{length}, each {}", describe_valid_values(&schema["items"])),
        ["object"] => {
            let keys: Vec<&str> = iter_members(&schema["properties"]).map(|(key, _)| key.as_str()).collect();
            format!("a table with {}", keys.join(", "))
        }
        _ => {
            let names: Vec<&str> = iter_variants(schema).map(|(name, _)| name).collect();
            format!("one of {}", names.join(", "))
        }
    }
}
