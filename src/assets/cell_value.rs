//! The cell values of a map file, and the values that a user lists in `floor_values`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::Color;

/// An item of `floor_values`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FloorValue {
    /// A number in an array or a CSV file, a digit in a text map, or a grey level in an image.
    Number(f64),
    /// A symbol, a CSV field, a colour as `#rrggbb`, `transparent`, or a number as a decimal string.
    Text(String),
}

impl JsonSchema for FloorValue {
    fn schema_name() -> Cow<'static, str> {
        "FloorValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"] })
    }
}

impl From<f64> for FloorValue {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for FloorValue {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for FloorValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl FloorValue {
    /// Returns the cell values that this item matches in any format.
    pub(crate) fn to_cell_values(&self) -> Vec<CellValue<'_>> {
        let value = match self {
            Self::Number(number) => CellValue::Number(*number),
            Self::Text(text) => CellValue::from_text(text),
        };
        let alias = match value {
            CellValue::Number(level) if level == f64::from(level as u8) => {
                Some(CellValue::Color([level as u8; 3]))
            }
            // A decimal fraction rounds differently to `float32` and to `float64`, so both values are matched.
            CellValue::Number(number) if number.fract() != 0.0 => {
                Some(CellValue::Number((number as f32).into()))
            }
            CellValue::Word("transparent") => Some(CellValue::Transparent),
            CellValue::Word(text) => text.parse().ok().map(|Color(color)| CellValue::Color(color)),
            _ => None,
        };
        [value].into_iter().chain(alias).collect()
    }
}

/// The value of one cell in a map file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CellValue<'a> {
    /// A number other than NaN. NaN is stored as `Word("nan")`, so that it compares equal to itself.
    Number(f64),
    /// A character other than an ASCII digit. A digit is stored as a `Number`.
    Symbol(char),
    /// Any other text, including that of an empty cell.
    Word(&'a str),
    Color([u8; 3]),
    Transparent,
}

impl<'a> CellValue<'a> {
    pub const EMPTY: Self = Self::Word("");

    pub fn from_number(number: f64) -> Self {
        // Adding zero normalizes -0 to 0.
        if number.is_nan() { Self::Word("nan") } else { Self::Number(number + 0.0) }
    }

    pub fn from_symbol(symbol: char) -> Self {
        symbol.to_digit(10).map_or(Self::Symbol(symbol), |digit| Self::Number(digit.into()))
    }

    /// Parses `text` as a symbol, a boolean, or a number with a decimal point or comma. Any other text is a `Word`.
    pub fn from_text(text: &'a str) -> Self {
        if let Ok(symbol) = text.parse() {
            Self::from_symbol(symbol)
        } else if let Ok(is_true) = text.to_ascii_lowercase().parse::<bool>() {
            Self::Number(is_true.into())
        } else {
            text.replace(',', ".").parse().map_or(Self::Word(text), Self::from_number)
        }
    }
}

impl fmt::Display for CellValue<'_> {
    /// Formats the value in the syntax of an item of `floor_values`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(number) if number.fract() != 0.0 && f64::from(number as f32) == number => {
                write!(f, "{}", number as f32)
            }
            Self::Number(number) => write!(f, "{number}"),
            Self::Symbol(symbol) => write!(f, "{:?}", symbol.to_string()),
            Self::Word(word) => write!(f, "{:?}", word.chars().take(32).collect::<String>()),
            Self::Color(color) => write!(f, "\"{}\"", Color(color)),
            Self::Transparent => f.write_str("\"transparent\""),
        }
    }
}
