//! Parameter types that steps share.

use std::borrow::Cow;

use delvegen_core::grid::{FieldId, ValueReader};
use delvegen_core::{Field, Rect};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::CompileContext;
use crate::CompileError;

/// A constant, or the name of a field that gives a number for each cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ConstantOrField {
    /// The same number for every cell.
    Constant(f64),
    /// The name of a field.
    Field(String),
}

impl From<f64> for ConstantOrField {
    fn from(constant: f64) -> Self {
        Self::Constant(constant)
    }
}

impl From<&str> for ConstantOrField {
    fn from(field: &str) -> Self {
        Self::Field(field.into())
    }
}

impl JsonSchema for ConstantOrField {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"], "minimum": -1e9, "maximum": 1e9 })
    }
}

impl ConstantOrField {
    /// Declares that the next op reads the field, if this names one, and returns the operand for that op.
    ///
    /// # Errors
    ///
    /// Returns an error if the name is a quoted number, or names a layer that is not a field.
    pub fn compile_operand(&self, context: &mut CompileContext) -> Result<Operand, CompileError> {
        match self {
            Self::Constant(constant) => Ok(Operand::Constant(Box::new([*constant as f32; 64]))),
            Self::Field(name) if name.parse::<f64>().is_ok() && !context.has_layer(name) => {
                Err(format!("\"{name}\" is not the name of a field; write a number without quotes").into())
            }
            Self::Field(name) => context.read_field(name).map(Operand::Field),
        }
    }
}

/// A compiled [`ConstantOrField`].
#[derive(Clone, Debug)]
pub enum Operand {
    /// The constant, repeated for the 64 cells of a word so that kernels can load it like a field.
    Constant(Box<[f32; 64]>),
    /// A field of the canvas.
    Field(FieldId),
}

impl Operand {
    /// Returns the values for the rows of `strip`, in the form that the kernels read.
    #[inline]
    pub fn get_values<'a>(&'a self, fields: &'a [Field], strip: Rect) -> ValueReader<'a> {
        match self {
            Self::Constant(values) => ValueReader::from_constant(values),
            Self::Field(id) => fields[id.0].get_values_in(strip),
        }
    }

    /// Returns the value at one cell, or `None` if the field does not cover it.
    #[inline]
    pub fn get_value(&self, fields: &[Field], x: i64, y: i64) -> Option<f32> {
        match self {
            Self::Constant(values) => Some(values[0]),
            Self::Field(id) => fields.get(id.0)?.get_value(x, y),
        }
    }
}

/// How much of the world a step processes at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProcessingScope {
    /// One sector at a time, for worlds of any size.
    Sector,
    /// The whole bounded map, in memory.
    Whole,
}

impl ProcessingScope {
    /// Returns whether to process the whole map: as `requested`, or by default if `prefers_whole` and it fits.
    ///
    /// # Errors
    ///
    /// Returns an error if the whole map is requested but does not fit in memory.
    pub fn is_whole(
        requested: Option<Self>,
        prefers_whole: bool,
        context: &CompileContext,
    ) -> Result<bool, CompileError> {
        match requested {
            Some(Self::Whole) => context.require_whole_map("use scope = \"sector\"").map(|()| true),
            Some(Self::Sector) => Ok(false),
            None => Ok(prefers_whole && context.can_process_whole_map()),
        }
    }
}
