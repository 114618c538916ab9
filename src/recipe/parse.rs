//! Parses TOML into a recipe, and records line numbers for error messages.

use std::ops::Range;

use delvegen_core::error::format_unknown_name;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use super::dungeon_tables::{format_difficulty_error, validate_difficulty_curve};
use super::schema::{TOP_LEVEL_KEYS, build_scale_schema};
use super::schema_validation::{
    ValidationError, deserialize_step, deserialize_table, iter_members, validate_value,
};
use super::{Environment, Recipe, RecipeEntry, Size, Tier};
use crate::steps::Step;
use crate::theme::Theme;
use crate::{Error, Result, SourceLocation, StepRegistry, limits};

/// Parses one TOML value. Returns `None` if `text` is not valid TOML.
pub(super) fn parse_value(text: &str) -> Option<Value> {
    convert_to_json(ValueDeserializer::parse(text).ok()?).ok()
}

/// Parses the value of a step's key `scale`.
pub(super) fn parse_scale(value: &Value) -> Result<u32, String> {
    validate_value(&build_scale_schema(), "`scale`", value)?;
    u32::deserialize(value).map_err(|error| error.to_string())
}

/// Converts a TOML value to JSON, with each date or time as a string.
fn convert_to_json(toml: ValueDeserializer<'_>) -> Result<Value, toml::de::Error> {
    /// The only key of the table that `toml` deserializes a date or time as.
    const DATE_KEY: &str = "$__toml_private_datetime";
    fn replace_dates(value: &mut Value) {
        match value {
            Value::Object(table) if table.len() == 1 && table.contains_key(DATE_KEY) => {
                *value = table[DATE_KEY].take();
            }
            Value::Object(table) => {
                for member in table.values_mut() {
                    replace_dates(member);
                }
            }
            Value::Array(items) => {
                for item in items {
                    replace_dates(item);
                }
            }
            _ => {}
        }
    }
    let mut value = Value::deserialize(toml)?;
    replace_dates(&mut value);
    Ok(value)
}

/// The policy for a step whose `op` is not in the registry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UnknownOpPolicy {
    /// Returns an error.
    Reject,
    /// Keeps the step as a placeholder, because a program with custom steps may have written a stored recipe.
    Keep,
}

/// Parses the text of a stored or packed recipe. It must not have `include`, so that parsing it reads no file.
pub(super) fn parse_flat_recipe(
    text: &str,
    environment: &Environment,
    unknown_ops: UnknownOpPolicy,
) -> Result<Recipe> {
    let parser = Parser::new(text, None, &environment.registry, unknown_ops);
    let document = parser.parse_document()?;
    if let Some((name, location)) = parser.list_includes(&document)?.into_iter().next() {
        return Err(
            location.into_error(format!("cannot include {name:?}: a stored recipe must be self-contained"))
        );
    }
    let mut recipe = environment.create_recipe(Size::ENDLESS);
    parser.apply_document(&document, &mut recipe)?;
    recipe.finish_parsing()
}

impl Recipe {
    /// Completes a recipe to which every document has been applied.
    pub(super) fn finish_parsing(mut self) -> Result<Self> {
        self.origin.declared_layers.clone_from(&self.keep);
        // Apply every tier to a copy, so that an invalid tier is reported whichever level is selected later.
        if !self.levels.tiers.is_empty() {
            self.clone().at_level(u32::MAX)?;
        }
        Ok(self)
    }
}

/// A TOML value with its byte range in the source text.
type SpannedItem<'a> = Spanned<DeValue<'a>>;

/// The parser of one TOML document.
pub(super) struct Parser<'a> {
    text: &'a str,
    source: Option<String>,
    registry: &'a StepRegistry,
    unknown_ops: UnknownOpPolicy,
}

impl<'a> Parser<'a> {
    /// Creates a parser of `text`. `source` identifies the file or preset in error messages.
    pub fn new(
        text: &'a str,
        source: Option<String>,
        registry: &'a StepRegistry,
        unknown_ops: UnknownOpPolicy,
    ) -> Self {
        Self { text, source, registry, unknown_ops }
    }

    pub fn parse_document(&self) -> Result<DeTable<'a>> {
        if self.text.len() as u64 > limits::MAX_RECIPE_BYTES {
            // The message omits the length, because the text of a file is truncated when it is read.
            return Err(self.locate_span(None).into_error(format!(
                "the recipe text exceeds the limit of {} bytes",
                limits::MAX_RECIPE_BYTES
            )));
        }
        DeTable::parse(self.text).map(Spanned::into_inner).map_err(|error| self.convert_toml_error(&error))
    }

    /// Returns each name in the key `include` of `document`, with its location.
    pub fn list_includes(&self, document: &DeTable<'_>) -> Result<Vec<(String, SourceLocation)>> {
        let Some(include) = document.get("include") else { return Ok(Vec::new()) };
        let items = include.get_ref().as_array().map_or(std::slice::from_ref(include), |items| &items[..]);
        if items.len() > limits::MAX_INCLUDES {
            return Err(self.locate_span(Some(include.span())).into_error(format!(
                "`include` has {} items, which exceeds the limit of {}",
                items.len(),
                limits::MAX_INCLUDES
            )));
        }
        let parse_name = |item: &SpannedItem<'_>| {
            let location = self.locate_span(Some(item.span()));
            match self.convert_item(item)? {
                Value::String(name) if !name.is_empty() => Ok((name, location)),
                value => Err(location.into_error(format!(
                    "`include` must be a path, a preset name or a list of them, not {value}"
                ))),
            }
        };
        items.iter().map(parse_name).collect()
    }

    /// Applies every key of `document` except `include` to `recipe`, which contains the included recipes.
    pub fn apply_document(&self, document: &DeTable<'_>, recipe: &mut Recipe) -> Result<()> {
        for (key, item) in document {
            let create_error = |message: String| self.locate_span(Some(key.span())).into_error(message);
            match key.get_ref().as_ref() {
                "size" => recipe.size = Size::from_value(&self.convert_item(item)?).map_err(create_error)?,
                "keep" => {
                    let value = self.convert_item(item)?;
                    recipe.keep = Vec::deserialize(&value).map_err(|_| {
                    create_error(format!(
                        "`keep` must be a list of layer names, such as [\"floor\", \"height\"], not {value}"
                    ))
                })?;
                }
                "include" => {}
                "step" => self.apply_table_array(
                    key,
                    item,
                    limits::MAX_STEPS,
                    &mut recipe.entries,
                    |entries, item| {
                        entries.push(self.parse_entry(item)?);
                        Ok(())
                    },
                )?,
                "material" => {
                    self.merge_named_tables(key, item, limits::MAX_MATERIALS, &mut recipe.materials)?;
                }
                "kind" => {
                    let locations =
                        self.merge_named_tables(key, item, limits::MAX_ROOM_KINDS, &mut recipe.kinds)?;
                    recipe.origin.kind_locations.extend(locations);
                }
                "style" => self.apply_table_array(
                    key,
                    item,
                    limits::MAX_STYLES,
                    &mut recipe.styles,
                    |styles, item| {
                        styles.push(self.merge_table(json!({}), item)?);
                        Ok(())
                    },
                )?,
                "tier" => self.apply_table_array(
                    key,
                    item,
                    limits::MAX_STEPS,
                    &mut recipe.levels.tiers,
                    |tiers, item| {
                        tiers.push(self.parse_tier(item)?);
                        Ok(())
                    },
                )?,
                "fallback" | "tileset" | "require" | "variables" if !item.get_ref().is_table() => {
                    return Err(create_error(format!(
                        "`{0}` must be a single table: write `[{0}]`, in single brackets",
                        key.get_ref()
                    )));
                }
                "fallback" => recipe.fallback = self.merge_table(json!(recipe.fallback), item)?,
                "tileset" => recipe.tileset = self.merge_table(json!(recipe.tileset), item)?,
                "variables" => self.apply_members(item, |name, value| recipe.define_variable(name, value))?,
                "require" => self.apply_members(item, |key, value| {
                    // The range replaces an included one, even if it omits a bound.
                    recipe.requirements.retain(|requirement| requirement.measure.get_name() != key);
                    recipe.set_requirement(key, value)
                })?,
                "revision" => {
                    let location = self.locate_span(Some(key.span()));
                    recipe.set_revision(&self.convert_item(item)?, location).map_err(create_error)?;
                }
                "storey" => {
                    let value = self.convert_item(item)?;
                    recipe.storey = u32::deserialize(&value).map_err(|_| {
                        create_error(format!(
                            "`storey` must be an integer from 0 to {}, not {value}",
                            u32::MAX
                        ))
                    })?;
                }
                "difficulty" => {
                    let value = self.convert_item(item)?;
                    recipe.difficulty = Vec::deserialize(&value)
                        .map_err(|_| create_error(format_difficulty_error(&value)))?;
                    validate_difficulty_curve(&recipe.difficulty).map_err(create_error)?;
                }
                "theme" => {
                    recipe.origin.has_theme_key = true;
                    recipe.theme = self.convert_item(item)?.as_str().unwrap_or_default().into();
                    Theme::find_index(&recipe.theme).map_err(|error| {
                    create_error(format!(
                        "{error}; the key `theme` accepts only built-in themes, so pass a theme file as the `theme` setting"
                    ))
                })?;
                }
                unknown_key => {
                    return Err(create_error(format_unknown_name("key", unknown_key, TOP_LEVEL_KEYS)));
                }
            }
        }
        Ok(())
    }

    /// Returns the location of the line on which the byte range `span` starts.
    fn locate_span(&self, span: Option<Range<usize>>) -> SourceLocation {
        let line =
            span.map(|span| self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
        SourceLocation { source: self.source.clone(), line, step: None }
    }

    /// Returns the location of `key` in `table`, or that of `table` if it has no such key.
    fn locate_key(&self, table: &SpannedItem<'_>, key: &str) -> SourceLocation {
        self.locate_span(Some(table.get_ref().get(key).unwrap_or(table).span()))
    }

    fn convert_toml_error(&self, error: &toml::de::Error) -> Error {
        self.locate_span(error.span()).into_error(error.message())
    }

    /// Converts `item` to JSON.
    fn convert_item(&self, item: &SpannedItem<'_>) -> Result<Value> {
        convert_to_json(item.clone().into()).map_err(|error| self.convert_toml_error(&error))
    }

    /// Calls `apply_member` with each key and value of the table `item`.
    fn apply_members(
        &self,
        item: &SpannedItem<'_>,
        mut apply_member: impl FnMut(&str, &Value) -> Result<(), String>,
    ) -> Result<()> {
        for (key, value) in iter_members(&self.convert_item(item)?) {
            apply_member(key, value).map_err(|message| self.locate_key(item, key).into_error(message))?;
        }
        Ok(())
    }

    /// Adds each `[[key]]` table to `tables` with `apply_table`. Returns an error if there are more than `max_count`.
    fn apply_table_array<T>(
        &self,
        key: &Spanned<DeString<'_>>,
        item: &SpannedItem<'_>,
        max_count: usize,
        tables: &mut Vec<T>,
        mut apply_table: impl FnMut(&mut Vec<T>, &SpannedItem<'_>) -> Result<()>,
    ) -> Result<()> {
        let create_error = |message: String| self.locate_span(Some(key.span())).into_error(message);
        let key = key.get_ref();
        let check_count = |count: usize| {
            if count <= max_count {
                return Ok(());
            }
            Err(create_error(format!(
                "the recipe has {count} `[[{key}]]` tables, which exceeds the limit of {max_count}"
            )))
        };
        let items =
            item.get_ref().as_array().filter(|items| items.iter().all(|item| item.get_ref().is_table()));
        let items = items.ok_or_else(|| {
            create_error(format!(
                "`{key}` must be an array of tables: start each with `[[{key}]]`, in double brackets"
            ))
        })?;
        check_count(items.len())?;
        for item in items.iter() {
            apply_table(tables, item)?;
        }
        check_count(tables.len())
    }

    /// Merges each `[[key]]` table into the element of `tables` that has its `name`, or appends it if there is none.
    /// Returns the index and the location of each.
    fn merge_named_tables<T: Serialize + DeserializeOwned + JsonSchema + 'static>(
        &self,
        key: &Spanned<DeString<'_>>,
        item: &SpannedItem<'_>,
        max_count: usize,
        tables: &mut Vec<T>,
    ) -> Result<Vec<(usize, SourceLocation)>> {
        // A merged table is removed, so that a name which one document repeats remains a duplicate.
        let mut included_tables: Vec<Value> = tables.iter().map(|table| json!(table)).collect();
        let mut locations = Vec::new();
        self.apply_table_array(key, item, max_count, tables, |tables, item| {
            let name = item.get_ref().get("name").and_then(|name| name.get_ref().as_str());
            let index = name.and_then(|name| included_tables.iter().position(|table| table["name"] == name));
            locations.push((index.unwrap_or(tables.len()), self.locate_key(item, "name")));
            match index {
                Some(index) => tables[index] = self.merge_table(included_tables[index].take(), item)?,
                None => tables.push(self.merge_table(json!({}), item)?),
            }
            Ok(())
        })?;
        Ok(locations)
    }

    /// Deserializes the JSON object `base`, after replacing each key that the table `item` has.
    fn merge_table<T: DeserializeOwned + JsonSchema + 'static>(
        &self,
        mut base: Value,
        item: &SpannedItem<'_>,
    ) -> Result<T> {
        for (key, value) in iter_members(&self.convert_item(item)?) {
            base[key] = value.clone();
        }
        deserialize_table(&base).map_err(|error| self.locate_key(item, &error.key).into_error(error.message))
    }

    fn parse_tier(&self, item: &SpannedItem<'_>) -> Result<Tier> {
        let location = self.locate_span(Some(item.span()));
        Tier::from_value(&self.convert_item(item)?, location.clone())
            .map_err(|message| location.into_error(message))
    }

    /// Parses a `[[step]]` table.
    fn parse_entry(&self, item: &SpannedItem<'_>) -> Result<RecipeEntry> {
        let locate_key = |key: &str| self.locate_key(item, key);
        let mut parameters: Map<_, _> = self.convert_item(item)?.as_object().cloned().unwrap_or_default();
        let mut take_name = |key: &str| match parameters.shift_remove(key) {
            None => Ok(None),
            Some(Value::String(name)) if !name.is_empty() => Ok(Some(name)),
            Some(value) => {
                Err(locate_key(key).into_error(format!("`{key}` must be a non-empty string, not {value}")))
            }
        };
        let op = take_name("op")?;
        let id = take_name("id")?;
        let mask = take_name("mask")?;
        let op = op.ok_or_else(|| {
            locate_key("op").into_error(format!(
                "the step has no `op`: expected one of {}",
                self.registry.iter_ops().collect::<Vec<_>>().join(", ")
            ))
        })?;
        let id = id.unwrap_or_else(|| op.clone());
        let create_error = |key: &str, message: String| {
            SourceLocation { step: Some(id.clone()), ..locate_key(key) }.into_error(message)
        };
        let step_type = self.registry.find_step_type(&op);
        // A placeholder keeps `scale` as a parameter, because a stored custom step may have defined that name.
        let scale = step_type.and_then(|_| parameters.shift_remove("scale"));
        let scale =
            scale.as_ref().map_or(Ok(1), parse_scale).map_err(|message| create_error("scale", message))?;
        let parameters = Value::Object(parameters);
        let step = match (step_type, self.unknown_ops) {
            (Some(step_type), _) => deserialize_step(step_type, &parameters),
            (None, UnknownOpPolicy::Keep) => Ok(Step::new_unregistered(&op, parameters)),
            (None, UnknownOpPolicy::Reject) => Err(ValidationError {
                key: "op".into(),
                message: format_unknown_name("op", &op, self.registry.iter_ops())
                    + "; a custom step must be in the `StepRegistry`",
            }),
        };
        let step = step.map_err(|error| create_error(&error.key, error.message))?;
        Ok(RecipeEntry { id, step, mask, scale, location: locate_key("op") })
    }
}
