//! Conversion of seeds, points, rectangles and enum names between Python and Rust.

use delvegen::{Point, Rect};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::calls::RequestError;

/// An integer or a string. As on the command line, an integer outside the `u64` range is hashed as a string.
#[derive(Clone, Copy)]
pub struct Seed(pub delvegen::Seed);

impl FromPyObject<'_, '_> for Seed {
    type Error = PyErr;

    fn extract(seed: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(number) = seed.extract::<u64>() {
            return Ok(Self(number.into()));
        }
        let text =
            seed.extract::<String>().or_else(|_| seed.extract::<i128>().map(|number| number.to_string()))?;
        Ok(Self(text.as_str().into()))
    }
}

/// A point argument, `(x, y)`.
#[derive(Clone, Copy)]
pub struct PointArg(pub Point);

impl FromPyObject<'_, '_> for PointArg {
    type Error = PyErr;

    fn extract(cell: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        cell.extract().map(|[x, y]: [i64; 2]| Self(Point::new(x, y)))
    }
}

/// An area argument: `(x, y, width, height)`, or `(x, y)` for a single cell.
#[derive(Clone, Copy)]
pub struct AreaArg(pub Rect);

impl FromPyObject<'_, '_> for AreaArg {
    type Error = PyErr;

    fn extract(area: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if area.len()? == 2 {
            area.extract().map(|PointArg(cell)| Self(cell.into()))
        } else {
            area.extract().map(|WindowArg(rect)| Self(rect))
        }
    }
}

/// A window argument, `(x, y, width, height)`.
#[derive(Clone, Copy)]
pub struct WindowArg(pub Rect);

impl FromPyObject<'_, '_> for WindowArg {
    type Error = PyErr;

    fn extract(window: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if window.len()? != 4 {
            return Err(RequestError::new_err(format!(
                "window {} is invalid: expected (x, y, width, height)",
                window.repr()?
            )));
        }
        parse_rect(window.extract()?).map(Self)
    }
}

/// Converts `[x, y, width, height]` to a rectangle.
///
/// # Errors
///
/// Returns a `RequestError` if `width` or `height` is negative.
pub fn parse_rect([x, y, width, height]: [i64; 4]) -> PyResult<Rect> {
    match (width.try_into(), height.try_into()) {
        (Ok(width), Ok(height)) => Ok(Rect::new(x, y, width, height)),
        _ => Err(RequestError::new_err(format!(
            "window size {width}x{height} is invalid: expected a non-negative `width` and `height`"
        ))),
    }
}

pub fn convert_rect_to_array(rect: Rect) -> [i64; 4] {
    [rect.get_origin().x, rect.get_origin().y, rect.width() as i64, rect.height() as i64]
}

pub type RectTuple = (i64, i64, i64, i64);

/// Parses `name` as an enum variant, with the serialized names that recipes use.
///
/// # Errors
///
/// Returns a `RequestError` if `T` has no variant named `name`.
pub fn parse_choice<T: DeserializeOwned>(name: &str) -> PyResult<T> {
    serde_json::from_value(name.into()).map_err(|error| RequestError::new_err(error.to_string()))
}

/// Parses `json` with Python's `json.loads`.
///
/// # Errors
///
/// Returns the exception that `json.loads` raises.
pub fn parse_json<'py>(py: Python<'py>, json: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (json,))
}
