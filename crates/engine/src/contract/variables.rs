//! The named numbers of a recipe.

use std::collections::BTreeMap;

/// The values of a recipe's `[variables]` table, by name. A step reads them with
/// [`CompileContext::get_state`](super::CompileContext::get_state).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables(pub BTreeMap<String, f64>);
