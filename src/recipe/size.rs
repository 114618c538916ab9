//! The size of a world, which may be unbounded on either axis.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::{Error, Rect, limits};

const ENDLESS: &str = "endless";

/// The extent of a world along each axis. A bounded axis starts at coordinate 0, and `None` is unbounded in
/// both directions.
///
/// It is parsed and formatted as `80x60`, `endlessx512` or `endless`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// The number of columns, or `None` if it is unbounded.
    pub width: Option<u64>,
    /// The number of rows, or `None` if it is unbounded.
    pub height: Option<u64>,
}

impl Size {
    /// The size of a world that is unbounded on both axes.
    pub const ENDLESS: Self = Self { width: None, height: None };

    /// Creates the size of a world that is bounded on both axes.
    pub const fn new(width: u64, height: u64) -> Self {
        Self { width: Some(width), height: Some(height) }
    }

    /// Returns the size of a world with the given `bounds`.
    pub(crate) fn from_bounds(bounds: Rect) -> Self {
        let to_extent = |end: i64| (end != Rect::ENDLESS.x1).then_some(end as u64);
        Self { width: to_extent(bounds.x1), height: to_extent(bounds.y1) }
    }

    /// Returns the bounds of the world, or `None` if either axis is unbounded.
    pub fn rect(self) -> Option<Rect> {
        Some(Rect::new(0, 0, self.width?, self.height?))
    }

    pub(crate) fn get_bounds(self) -> Rect {
        let to_range = |extent: Option<u64>| extent.map_or(Rect::ENDLESS.xs(), |cells| 0..cells as i64);
        Rect::from_ranges(to_range(self.width), to_range(self.height))
    }

    pub(crate) fn validate_sides(self) -> Result<Self, String> {
        let is_valid = |cells: &u64| (1..=limits::MAX_COORDINATE as u64).contains(cells);
        if self.width.iter().chain(&self.height).all(is_valid) {
            Ok(self)
        } else {
            Err(format!("`size` = {self} is invalid: expected each side to be from 1 to 2^61 cells"))
        }
    }

    pub(super) fn from_value(value: &Value) -> Result<Self, String> {
        let parse_extent =
            |value: &Value| if value == ENDLESS { Some(None) } else { value.as_u64().map(Some) };
        let size = match value.as_array().map(Vec::as_slice) {
            Some([width, height]) => parse_extent(width).zip(parse_extent(height)),
            _ => None,
        };
        let (width, height) = size.ok_or_else(|| {
            format!("`size` must be [width, height], each a number of cells or \"endless\", not {value}")
        })?;
        Self { width, height }.validate_sides()
    }

    pub(super) fn to_value(self) -> Value {
        [self.width, self.height].iter().map(|extent| extent.map_or(json!(ENDLESS), Value::from)).collect()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_extent = |extent: Option<u64>| extent.map_or(ENDLESS.into(), |cells| cells.to_string());
        match *self {
            Self::ENDLESS => f.write_str(ENDLESS),
            Self { width, height } => write!(f, "{}x{}", format_extent(width), format_extent(height)),
        }
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse_extent =
            |text: &str| if text.trim() == ENDLESS { Some(None) } else { text.trim().parse().ok().map(Some) };
        let size = match text.split_once(['x', 'X']) {
            Some((width, height)) => parse_extent(width).zip(parse_extent(height)),
            None => (text == ENDLESS).then_some((None, None)),
        };
        let size = size.and_then(|(width, height)| Self { width, height }.validate_sides().ok());
        let expected = "WxH with each side from 1 to 2^61 or `endless`, such as 80x60 or endlessx512";
        size.ok_or_else(|| {
            crate::ArgumentError::new_invalid_value("size", format!("{text:?}"), expected).into()
        })
    }
}
