//! Solves the rows of a MovingAI scenario file on a map file.

use std::path::Path;

use delvegen_core::paths::{Moves, Pathfinder, Scenario};
use rayon::prelude::*;

use super::MapReader;
use crate::codecs::{Format, read_numbered_rows};
use crate::{BitPlane, Result};

/// The maximum number of rows with a mismatched length that a warning lists.
const MAX_LISTED_MISMATCHES: usize = 3;

/// The result of [`solve_scenarios`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolvedScenarios {
    /// The optimal length of each row, or infinity if there is no path.
    pub lengths: Vec<f64>,
    /// With octile moves, a description of the rows whose stated length differs from the computed length, if any.
    pub warning: Option<String>,
}

/// Computes the shortest path length for each row of the `.scen` file at `scenario_path`, on the map at `map_path`. In
/// a MovingAI map, water can be traversed but not entered from land, so a row that starts in water is solved within the
/// water.
///
/// # Errors
///
/// Returns an error if [`MapReader::read_floor`] or [`read_scenarios`](crate::formats::read_scenarios) fails, or if the
/// map is too large for a [`Pathfinder`].
pub fn solve_scenarios(
    reader: &MapReader,
    map_path: impl AsRef<Path>,
    scenario_path: impl AsRef<Path>,
    moves: Moves,
) -> Result<SolvedScenarios> {
    let floor = reader.read_floor(&map_path)?;
    let rows = read_numbered_rows(scenario_path.as_ref(), floor.rect())?;
    let mut lengths = vec![f64::INFINITY; rows.len()];
    solve_rows(&floor, moves, &rows, &mut lengths)?;
    if reader.floor_values.is_empty()
        && rows.iter().any(|(_, row)| !floor.contains_cell(row.start))
        && let Some(water) = read_water(map_path.as_ref()).filter(|water| water.rect() == floor.rect())
    {
        solve_rows(&water, moves, &rows, &mut lengths)?;
    }
    let warning = if moves == Moves::Octile { describe_mismatches(&rows, &lengths) } else { None };
    Ok(SolvedScenarios { lengths, warning })
}

/// Sets the entry of `lengths` for each of `rows` that has a path within `passable`.
fn solve_rows(
    passable: &BitPlane,
    moves: Moves,
    rows: &[(usize, Scenario)],
    lengths: &mut [f64],
) -> Result<()> {
    // Each task allocates a pathfinder, so the task count is kept low. Rows are sorted by path length, so each
    // thread still gets several tasks to balance the load.
    let task_len = rows.len().div_ceil(8 * rayon::current_num_threads()).max(16);
    let tasks = rows.par_iter().zip(lengths).with_min_len(task_len);
    tasks.for_each_with(Pathfinder::new(passable, moves)?, |pathfinder, ((_, row), length)| {
        if let Some(path) = pathfinder.path(row.start, row.goal) {
            *length = path.length();
        }
    });
    Ok(())
}

/// Returns a warning about the `rows` whose stated length differs from `lengths`, or `None` if all match.
fn describe_mismatches(rows: &[(usize, Scenario)], lengths: &[f64]) -> Option<String> {
    let is_match = |stated: f64, actual: f64| {
        // Published benchmark sets state 0 for an unreachable goal, and some round lengths to two decimal places or six
        // significant digits.
        let is_unreachable = stated <= 0.0 || stated.is_infinite();
        if actual.is_infinite() { is_unreachable } else { (stated - actual).abs() <= 0.01 + actual * 1e-5 }
    };
    let mismatches: Vec<_> =
        rows.iter().zip(lengths).filter(|((_, row), actual)| !is_match(row.length, **actual)).collect();
    let listed: Vec<String> = mismatches
        .iter()
        .take(MAX_LISTED_MISMATCHES)
        .map(|((line_number, row), actual)| format!("line {line_number} has {}, not {actual:.8}", row.length))
        .collect();
    (!listed.is_empty()).then(|| {
        format!(
            "{} of {} rows state a length that differs from the computed length: {}",
            mismatches.len(),
            rows.len(),
            listed.join("; ")
        )
    })
}

/// Returns the water cells of a MovingAI `.map` file, or `None` if the file has another format, is unreadable or
/// has no water.
fn read_water(path: &Path) -> Option<BitPlane> {
    let is_moving_ai = Format::from_path(path).is_ok_and(|format| format == Format::MovingAi);
    if !is_moving_ai {
        return None;
    }
    MapReader::with_floor_values(["W", "w"]).read_floor(path).ok()
}
