//! The single declaration of a step's parameters, and its JSON Schema.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Declares a struct of parameters, each with its documentation, range and default value.
///
/// The struct and its fields are public, and it implements every trait that [`StepDefinition`](crate::StepDefinition)
/// requires. The calling crate must depend on `serde`, with the feature `derive`, and on `schemars`.
///
/// ```
/// delvegen_engine::parameters! {
///     /// Digs round craters.
///     Craters {
///         /// The radius in cells.
///         #[schemars(range(min = 1, max = 16))]
///         radius: u32 = 4,
///     }
/// }
/// assert_eq!(Craters::default().radius, 4);
/// ```
#[macro_export]
macro_rules! parameters {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

/// Returns the JSON Schema of `T`, with its subschemas inlined. Each thread caches the result.
pub fn get_schema<T: JsonSchema + 'static>() -> Arc<Value> {
    thread_local! {
        static SCHEMAS: RefCell<FxHashMap<TypeId, Arc<Value>>> = RefCell::default();
    }
    if let Some(schema) = SCHEMAS.with_borrow(|schemas| schemas.get(&TypeId::of::<T>()).cloned()) {
        return schema;
    }
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(RecursiveTransform(expand_enum_names));
    let schema = Arc::new(settings.into_generator().into_root_schema_for::<T>().to_value());
    SCHEMAS.with_borrow_mut(|schemas| schemas.insert(TypeId::of::<T>(), schema.clone()));
    schema
}

/// Rewrites each `enum` list of names as `oneOf` with one `const` for each name. `schemars` emits the first form for
/// undocumented variants and the second for documented ones; validation and the explorer read only the second.
fn expand_enum_names(schema: &mut Schema) {
    fn expand_names(names: Option<&Value>) -> Option<Vec<Value>> {
        let expand_name = |name: &Value| match name {
            Value::String(_) => Some(json!({ "type": "string", "const": name })),
            Value::Null => Some(json!({ "type": "null" })),
            _ => None,
        };
        names?.as_array()?.iter().map(expand_name).collect()
    }
    if let Some(choices) = expand_names(schema.get("enum")) {
        schema.remove("enum");
        schema.remove("type");
        schema.insert("oneOf".into(), choices.into());
    } else if let Some(Value::Array(choices)) = schema.get_mut("oneOf") {
        *choices = std::mem::take(choices)
            .into_iter()
            .flat_map(|choice| expand_names(choice.get("enum")).unwrap_or_else(|| vec![choice]))
            .collect();
    }
}
