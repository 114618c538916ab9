//! Integer ranges and fractional rectangles, as they are specified in recipes.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::Rect;
use crate::seed::RandomStream;

/// An inclusive range of integers, serialized as `3`, `[1, 2]`, `{ min = 5 }` or `{ max = 2 }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SerializedSpan", into = "SerializedSpan")]
pub struct Span {
    /// The inclusive lower bound.
    pub min: u32,
    /// The inclusive upper bound, or `u32::MAX` if the range is unbounded.
    pub max: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum SerializedSpan {
    Exact(u32),
    Pair([u32; 2]),
    Table {
        #[serde(default)]
        min: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        max: Option<u32>,
    },
}

impl Span {
    /// The range that contains every `u32`.
    pub const ANY: Self = Self::new(0, u32::MAX);

    /// Creates the range `min..=max`.
    pub const fn new(min: u32, max: u32) -> Self {
        Self { min, max }
    }

    /// Returns whether `number` is in `min..=max`.
    #[inline]
    pub fn contains_value(self, number: u32) -> bool {
        (self.min..=self.max).contains(&number)
    }

    /// Returns a uniform value of the range. An unbounded range returns `min` and does not advance `random`.
    #[inline]
    pub fn sample_value(self, random: &mut RandomStream) -> u32 {
        if self.max == u32::MAX {
            self.min
        } else {
            random.sample_range(self.min.into(), self.max.into()) as u32
        }
    }
}

impl From<u32> for Span {
    fn from(exact: u32) -> Self {
        Self::new(exact, exact)
    }
}

impl TryFrom<SerializedSpan> for Span {
    type Error = String;

    fn try_from(serialized: SerializedSpan) -> Result<Self, String> {
        let (min, max) = match serialized {
            SerializedSpan::Exact(exact) => (exact, exact),
            SerializedSpan::Pair([min, max]) => (min, max),
            SerializedSpan::Table { min, max } => (min, max.unwrap_or(u32::MAX)),
        };
        if min <= max {
            Ok(Self { min, max })
        } else {
            Err(format!("`min` = {min} is invalid: expected at most `max` = {max}"))
        }
    }
}

impl From<Span> for SerializedSpan {
    fn from(Span { min, max }: Span) -> Self {
        match max {
            u32::MAX => Self::Table { min, max: None },
            _ if min == max => Self::Exact(min),
            _ => Self::Pair([min, max]),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { min, max: u32::MAX } => write!(f, "at least {min}"),
            Self { min, max } if min == max => write!(f, "{min}"),
            Self { min, max } => write!(f, "{min} to {max}"),
        }
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let bound_schema = serde_json::json!({ "type": "integer", "minimum": 0, "maximum": 1_000_000 });
        json_schema!({
            "type": ["integer", "array", "object"], "minimum": 0, "maximum": 1_000_000,
            "items": bound_schema, "minItems": 2, "maxItems": 2,
            "properties": { "min": bound_schema, "max": bound_schema }, "additionalProperties": false,
        })
    }
}

/// A rectangle whose left, top, right and bottom edges are fractions of a map's width and height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FractionalRect([f64; 4]);

impl FractionalRect {
    /// The rectangle that covers the entire map.
    pub const ALL: Self = Self([0.0, 0.0, 1.0, 1.0]);

    /// Creates a rectangle from `edges`, which is `[left, top, right, bottom]`. Returns [`Self::ALL`] for `None`.
    ///
    /// # Errors
    ///
    /// Returns an error message unless `left < right` and `top < bottom`.
    pub fn new(edges: Option<[f64; 4]>) -> Result<Self, String> {
        match edges.unwrap_or(Self::ALL.0) {
            edges @ [left, top, right, bottom] if left < right && top < bottom => Ok(Self(edges)),
            edges => Err(format!(
                "`within` = {edges:?} is empty: expected [left, top, right, bottom] with left < right and top < bottom"
            )),
        }
    }

    /// Returns the intersection of the two rectangles, which may be empty.
    pub fn intersect_rect(self, Self(other): Self) -> Self {
        Self(std::array::from_fn(|edge| {
            if edge < 2 { self.0[edge].max(other[edge]) } else { self.0[edge].min(other[edge]) }
        }))
    }

    /// Scales the fractions to `bounds`, and returns the cells that are entirely inside the result.
    pub fn to_cell_rect(self, bounds: Rect) -> Rect {
        let Self([left, top, right, bottom]) = self;
        let [width, height] = bounds.get_size().map(|side| side as f64);
        Rect::from_ranges(
            bounds.x0 + (left * width).ceil() as i64..bounds.x0 + (right * width) as i64,
            bounds.y0 + (top * height).ceil() as i64..bounds.y0 + (bottom * height) as i64,
        )
    }
}
