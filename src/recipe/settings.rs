//! Applies `NAME=VALUE` settings and `ID.PARAM=VALUE` overrides to a recipe.

use delvegen_core::ArgumentError;
use serde_json::{Value, json};

use super::Recipe;
use super::parse::{parse_scale, parse_value};
use super::schema_validation::replace_parameters;
use crate::{Result, SourceLocation};

const SETTING_NAMES: [&str; 6] = ["size", "level", "storey", "theme", "layers", "features"];

impl Recipe {
    /// Returns the recipe with each `NAME=VALUE` setting applied: `size=80x60`, `level=3`, `storey=1`, `theme=snow`,
    /// `layers=floor,height`, `features=false`, or any `ID.PARAM=VALUE` for [`Self::set`]. The level is applied first.
    ///
    /// # Errors
    ///
    /// Returns an error if a setting has an unknown name or an invalid value.
    pub fn with_settings(mut self, settings: &[impl AsRef<str>]) -> Result<Self> {
        fn split_setting(setting: &str) -> (&str, &str, &str) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            (setting, name.trim(), value.trim())
        }
        let mut settings: Vec<_> = settings.iter().map(|setting| split_setting(setting.as_ref())).collect();
        settings.sort_by_key(|&(_, name, _)| name != "level");
        for (setting, name, value) in settings {
            let create_error =
                |expected: &str| ArgumentError::new_invalid_value(name, format!("{value:?}"), expected);
            let parse_integer = || value.parse().map_err(|_| create_error("an integer from 0 to 4294967295"));
            match name {
                "size" => self.size = value.parse()?,
                "level" => self = self.at_level(parse_integer()?)?,
                "storey" => self.storey = parse_integer()?,
                "theme" => self.set_theme(value)?,
                "layers" => self.keep = value.split(',').map(|layer| layer.trim().into()).collect(),
                "features" => self.features = value.parse().map_err(|_| create_error("`true` or `false`"))?,
                _ if name.contains('.') => self.set(setting)?,
                _ => {
                    return Err(ArgumentError::new_unknown_name(
                        "setting",
                        name,
                        SETTING_NAMES.into_iter().chain(["ID.PARAM"]),
                    )
                    .into());
                }
            }
        }
        Ok(self)
    }

    /// Overrides one parameter with an `assignment` of the form `ID.PARAM=VALUE`. The value is parsed as TOML,
    /// except that a string needs no quotes. `variables.NAME=VALUE` changes one of the [variables](Self::variables).
    ///
    /// # Errors
    ///
    /// Returns an error if `assignment` is malformed, if the id or parameter is unknown, or if the value is invalid.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let location =
            SourceLocation { source: Some(format!("override `{assignment}`")), ..SourceLocation::default() };
        let parts = assignment
            .split_once('=')
            .and_then(|(target, value)| Some((target.trim().split_once('.')?, value.trim())));
        let Some(((id, parameter), text)) = parts else {
            return Err(location.into_error("invalid syntax: expected ID.PARAM=VALUE, such as fill.wall=0.5"));
        };
        let value = parse_value(text)
            .or_else(|| text.parse::<f64>().ok().map(Value::from))
            .unwrap_or_else(|| text.into());
        let (parameter, value) = match parameter.split_once('.') {
            Some((table, key)) => (table, json!({ key: value })),
            None => (parameter, value),
        };
        self.set_parameter(id, parameter, value).map_err(|message| location.into_error(message))
    }

    /// Sets `parameter` of the step, room kind or table called `id`.
    pub(crate) fn set_parameter(&mut self, id: &str, parameter: &str, value: Value) -> Result<(), String> {
        if id == "require" {
            return self.set_requirement(parameter, &value);
        }
        if self.is_variable_override(id, parameter) {
            return self.set_variable(parameter, &value);
        }
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == id) else {
            return self.set_table_parameter(id, parameter, value);
        };
        if let ("mask", Value::String(plane)) = (parameter, &value) {
            entry.mask = Some(plane.clone());
            return Ok(());
        }
        if parameter == "scale" {
            entry.scale = parse_scale(&value)?;
            return Ok(());
        }
        let parameters = merge_key(
            entry.step.serialize_parameters().map_err(|error| error.to_string())?,
            parameter,
            value,
        );
        entry.step = replace_parameters(&entry.step, parameters).map_err(|error| error.message)?;
        Ok(())
    }
}

/// Returns `table` with `key` set to `value`. If the old and new values are both tables, they are merged.
pub(super) fn merge_key(mut table: Value, key: &str, value: Value) -> Value {
    match (&mut table[key], value) {
        (Value::Object(table), Value::Object(overrides)) => table.extend(overrides),
        (old_value, new_value) => *old_value = new_value,
    }
    table
}
