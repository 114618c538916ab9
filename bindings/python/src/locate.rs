//! Conversion of the arguments and results of the `locate` methods.

use delvegen::{LocateQuery, Location};
use pyo3::prelude::*;

use crate::arguments::PointArg;

/// A [`Location`] that converts to a Python dict.
#[derive(IntoPyObject)]
pub struct LocationDict {
    id: u64,
    kind: String,
    x: i64,
    y: i64,
    distance: f64,
    category: &'static str,
    seed: Option<u64>,
}

/// Builds a query from the arguments, and converts the results of `locate` for it.
///
/// # Errors
///
/// Returns the error of `locate`.
pub fn run_query(
    kind: &str,
    near: PointArg,
    count: usize,
    max_distance: Option<u64>,
    locate: impl FnOnce(&LocateQuery) -> PyResult<Vec<Location>>,
) -> PyResult<Vec<LocationDict>> {
    let query = LocateQuery::new(kind, near.0).with_count(count).with_max_distance(max_distance);
    let convert_location = |location: Location| LocationDict {
        id: location.id,
        kind: kind.into(),
        x: location.position.x,
        y: location.position.y,
        distance: location.distance,
        category: location.category.get_name(),
        seed: location.seed.map(|seed| seed.0),
    };
    Ok(locate(&query)?.into_iter().map(convert_location).collect())
}
