//! The recipe's JSON Schema and the step reference, both derived from the steps' declarations.

use delvegen_engine::{StepType, get_schema};
use serde_json::{Value, json};

use super::schema_validation::{describe_valid_values, iter_members, iter_variants};
use super::{FIRST_REVISION, LATEST_REVISION};
use crate::steps::{RoomKind, StepRegistry};
use crate::theme::{Style, Theme, Tileset};
use crate::{Fallback, Material, limits};

/// The number of leading entries of [`TOP_LEVEL_KEYS`] whose values are not tables.
pub(super) const TOP_LEVEL_VALUE_COUNT: usize = 7;

/// The top-level keys of a recipe. The keys of tables come last.
pub(super) const TOP_LEVEL_KEYS: [&str; 16] = [
    "include",
    "size",
    "keep",
    "storey",
    "difficulty",
    "theme",
    "revision",
    "step",
    "material",
    "kind",
    "style",
    "tier",
    "variables",
    "require",
    "fallback",
    "tileset",
];

/// Returns the JSON Schema of the key `scale`, which every step has.
pub(crate) fn build_scale_schema() -> Value {
    json!({
        "description": "The distance between the samples of the layers that the step writes, in cells.",
        "type": "integer",
        "minimum": 1,
        "maximum": limits::MAX_SCALE,
        "default": 1,
    })
}

/// Returns the JSON Schema of a recipe with the steps of `registry`, for validation and completion in TOML editors.
pub fn build_schema(registry: &StepRegistry) -> Value {
    let build_step_schema = |step_type: StepType| {
        let op = step_type.get_op();
        let mut schema = Value::clone(&step_type.get_schema());
        schema["title"] = op.into();
        let required = schema["required"].as_array().into_iter().flatten().cloned();
        schema["required"] = std::iter::once("op".into()).chain(required).collect::<Vec<Value>>().into();
        schema["properties"]["op"] = json!({ "const": op });
        schema["properties"]["id"] = json!({ "type": "string", "description": "The unique name of the step, which also determines its seed. By default it is the op." });
        schema["properties"]["mask"] =
            json!({ "type": "string", "description": "The step changes only the set cells of this plane." });
        schema["properties"]["scale"] = build_scale_schema();
        schema
    };
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "delvegen recipe",
        "type": "object",
        "anyOf": [{ "required": ["step"] }, { "required": ["include"] }],
        "additionalProperties": false,
        "properties": {
            "include": {
                "description": "The presets, or recipe files relative to this one, whose tables come first.",
                "type": ["string", "array"],
                "items": { "type": "string" },
                "maxItems": limits::MAX_INCLUDES,
            },
            "variables": super::variables::build_variables_schema(),
            "size": {
                "description": "Width and height in cells. Omit it for an endless world.",
                "type": "array",
                "items": { "anyOf": [{ "type": "integer", "minimum": 1, "maximum": limits::MAX_COORDINATE }, { "const": "endless" }] },
                "minItems": 2,
                "maxItems": 2,
            },
            "keep": {
                "description": "The names of the output layers, which generated maps and bakes contain.",
                "type": "array",
                "items": { "type": "string" },
                "default": [crate::FLOOR],
            },
            "material": { "type": "array", "maxItems": limits::MAX_MATERIALS, "items": get_schema::<Material>() },
            "storey": { "description": "The zero-based index of the storey to generate.", "type": "integer", "minimum": 0, "default": 0 },
            "difficulty": {
                "description": "The difficulty curve, as [fraction, difficulty] points. The fraction is a room's path length from the entrance, divided by the longest such length.",
                "type": "array",
                "items": { "type": "array", "items": { "type": "number" }, "minItems": 2, "maxItems": 2 },
            },
            "theme": { "description": "The name of the built-in theme that the styles extend.", "enum": Theme::iter_built_in_names().collect::<Value>(), "default": Theme::DEFAULT },
            "revision": {
                "description": "The revision of the generation rules. Revision 1 generates the cells of delvegen 0.1.0.",
                "type": "integer",
                "minimum": FIRST_REVISION,
                "maximum": LATEST_REVISION,
                "default": LATEST_REVISION,
            },
            "kind": { "type": "array", "maxItems": limits::MAX_ROOM_KINDS, "items": get_schema::<RoomKind>() },
            "style": { "type": "array", "maxItems": limits::MAX_STYLES, "items": get_schema::<Style>() },
            "fallback": get_schema::<Fallback>(),
            "tileset": get_schema::<Tileset>(),
            "require": super::require::build_require_schema(),
            "tier": {
                "description": "Overrides, as ID.PARAM = VALUE, that apply at difficulty level `from` and above.",
                "type": "array",
                "items": {
                    "type": "object",
                    "required": ["from"],
                    "properties": { "from": { "type": "integer", "minimum": 0 } },
                    "additionalProperties": { "type": "object" },
                },
            },
            "step": {
                "type": "array",
                "minItems": 1,
                "maxItems": limits::MAX_STEPS,
                "items": { "oneOf": registry.iter_step_types().map(build_step_schema).collect::<Value>() },
            },
        },
    })
}

/// Returns the Markdown reference of every step in `registry`, every other table, and their parameters.
pub fn build_step_reference(registry: &StepRegistry) -> String {
    let mut page = String::from(
        "# Steps\n\nPrinted by `delvegen schema --markdown`. Every step also takes `id`, `mask` and `scale`; see [Recipes](recipes.md).\n",
    );
    let tables = [
        ("[[material]]", get_schema::<Material>()),
        ("[[kind]]", get_schema::<RoomKind>()),
        ("[fallback]", get_schema::<Fallback>()),
        ("[[style]]", get_schema::<Style>()),
        ("[tileset]", get_schema::<Tileset>()),
    ];
    let steps = registry.iter_step_types().map(|step_type| (step_type.get_op(), step_type.get_schema()));
    for (name, schema) in steps.chain(tables) {
        append_table_reference(&mut page, "##", name, &schema);
    }
    page
}

/// Appends a section for the table `name` to `page`, followed by a subsection for each documented nested table.
fn append_table_reference(page: &mut String, heading_prefix: &str, name: &str, schema: &Value) {
    let get_description =
        |schema: &Value| schema["description"].as_str().unwrap_or_default().replace('\n', " ");
    *page += &format!("\n{heading_prefix} `{name}`\n\n{}\n", get_description(schema));
    for (index, (name, parameter)) in iter_members(&schema["properties"]).enumerate() {
        if index == 0 {
            *page += "\n| parameter | default | values | meaning |\n| --- | --- | --- | --- |\n";
        }
        let variants = iter_variants(parameter).chain(iter_variants(&parameter["items"]));
        let variant_descriptions: String =
            variants.map(|(name, variant)| format!("<br>`{name}`: {}", get_description(variant))).collect();
        let default = parameter.get("default").map(|value| format!("`{value}`")).unwrap_or_default();
        *page += &format!(
            "| `{name}` | {default} | {} | {}{variant_descriptions} |\n",
            describe_valid_values(parameter),
            get_description(parameter)
        );
    }
    for (key, parameter) in iter_members(&schema["properties"]) {
        let table = parameter.get("items").filter(|items| items["type"] == "object").unwrap_or(parameter);
        if iter_members(&table["properties"])
            .any(|(_, nested_parameter)| nested_parameter.get("description").is_some())
        {
            append_table_reference(page, "###", &format!("{}.{key}", name.trim_matches(['[', ']'])), table);
        }
    }
}
