//! Custom properties of Tiled maps and objects, with names that importers accept.

use std::borrow::Cow;

use delvegen_dungeon::features::Properties;
use serde::Serialize;

use super::objects::FieldValue;

/// The attributes of a TMX `<object>` element.
const OBJECT_ATTRIBUTES: [&str; 13] = [
    "class", "gid", "height", "id", "name", "opacity", "rotation", "template", "type", "visible", "width",
    "x", "y",
];

/// The other members of pytmx's `TiledObject`. pytmx rejects a map in which a property shadows a member.
const PYTMX_MEMBERS: [&str; 15] = [
    "_cast_and_set_attributes_from_node_items",
    "_contains_invalid_property_name",
    "_log_property_error_message",
    "_set_properties",
    "allow_duplicate_names",
    "apply_transformations",
    "as_points",
    "closed",
    "custom_types",
    "from_xml_string",
    "image",
    "parent",
    "parse_xml",
    "points",
    "properties",
];

/// The properties that mark an object as a trigger. Without them, YATI (Godot) and SuperTiled2Unity import a
/// rectangle as a solid body. Both importers match the names case-insensitively.
const TRIGGER_PROPERTIES: [(&str, FieldValue<'static>); 2] = [
    ("godot_node_type", FieldValue::Text(Some(Cow::Borrowed("area")))),
    ("unity:isTrigger", FieldValue::Bool(true)),
];

#[derive(Serialize)]
pub(super) struct Property<'a> {
    pub name: Cow<'a, str>,
    pub r#type: &'static str,
    pub value: FieldValue<'a>,
}

impl<'a> Property<'a> {
    /// Converts a field to a property. Returns `None` if `value` is null, because Tiled has no null value,
    /// or a list of points, which is written as the shape of the object.
    fn from_field((name, value): (impl Into<Cow<'a, str>>, FieldValue<'a>)) -> Option<Self> {
        let r#type = match value {
            FieldValue::Text(_) => "string",
            FieldValue::Int(_) => "int",
            FieldValue::Float(_) => "float",
            FieldValue::Bool(_) => "bool",
            FieldValue::Points(_) => return None,
        };
        (!value.is_null()).then(|| Self { name: name.into(), r#type, value })
    }
}

pub(super) fn build_map_properties<'a>(fields: Vec<(&'static str, FieldValue<'a>)>) -> Vec<Property<'a>> {
    fields.into_iter().filter_map(Property::from_field).collect()
}

/// Returns the built-in `fields`, the trigger properties that `user_properties` does not override, and
/// `user_properties`, in that order.
pub(super) fn build_object_properties<'a>(
    mut fields: Vec<(&'static str, FieldValue<'a>)>,
    user_properties: &Properties,
) -> Vec<Property<'a>> {
    // These fields are renamed because they would conflict with attributes of `<object>`.
    for (name, _) in &mut fields {
        match *name {
            "id" => *name = "feature_id",
            "width" => *name = "feature_width",
            _ => {}
        }
    }
    let renamed_properties: Vec<_> = user_properties
        .iter()
        .map(|(name, value)| (resolve_property_name(name, &fields, user_properties), convert_value(value)))
        .filter_map(Property::from_field)
        .collect();
    let trigger_properties = TRIGGER_PROPERTIES
        .into_iter()
        .filter(|(name, _)| !user_properties.keys().any(|user_name| user_name.eq_ignore_ascii_case(name)));
    fields
        .into_iter()
        .chain(trigger_properties)
        .filter_map(Property::from_field)
        .chain(renamed_properties)
        .collect()
}

/// Returns `name`, or if it is reserved, `name` with the fewest `user_` prefixes that make it distinct from
/// every key of `user_properties`. No reserved name starts with `user_`, so the mapping is injective.
fn resolve_property_name(
    name: &str,
    fields: &[(&str, FieldValue<'_>)],
    user_properties: &Properties,
) -> String {
    let is_python_special_name = name.starts_with("__") && name.ends_with("__");
    // Excalibur lowercases names, so a user's `Kind` would overwrite the built-in `kind`.
    let is_reserved = fields.iter().any(|(field_name, _)| field_name.eq_ignore_ascii_case(name))
        || OBJECT_ATTRIBUTES.contains(&name)
        || PYTMX_MEMBERS.contains(&name)
        || is_python_special_name;
    let mut resolved_name = name.to_owned();
    while is_reserved && user_properties.contains_key(&resolved_name) {
        resolved_name.insert_str(0, "user_");
    }
    resolved_name
}

/// Converts a user property to a field value. Arrays, tables and integers outside the `i32` range become JSON text.
fn convert_value(value: &serde_json::Value) -> FieldValue<'static> {
    match value {
        serde_json::Value::String(text) => FieldValue::from_text(text.clone()),
        serde_json::Value::Bool(flag) => FieldValue::Bool(*flag),
        number if number.is_f64() => FieldValue::Float(number.as_f64().unwrap_or_default()),
        integer if integer.as_i64().is_some_and(|integer| i32::try_from(integer).is_ok()) => {
            FieldValue::Int(integer.as_i64())
        }
        other => FieldValue::from_text(other.to_string()),
    }
}
