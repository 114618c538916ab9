//! The loop that repeats an attempt at a map or a sector, and its record of failures.

use delvegen_core::{Measure, Rect, check_cancellation};

use crate::{ConstraintViolated, ConstraintViolation, Error};

/// Retries stop early once the failed attempts have searched this many cells.
const MAX_SEARCHED_CELLS: u64 = 1 << 25;

/// The reason why an attempt failed.
pub(super) enum AttemptError {
    /// An op violated a rule.
    Violation(ConstraintViolation),
    /// The stage at this index left no floor.
    NoFloor(usize),
    /// The requirement at this index was not met.
    Requirement(usize),
    /// No other seed is tried.
    Fatal(Box<Error>),
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Fatal(error.into())
    }
}

/// The failures of the attempts so far.
#[derive(Default)]
pub(super) struct FailureLog {
    pub attempt_count: u64,
    /// The index of the last stage that left no floor.
    pub no_floor_stage: usize,
    /// The number of failures of each requirement.
    pub requirement_failures: [u64; Measure::ALL.len()],
    /// The first violation of each rule, with the number of its violations.
    violations: Vec<(ConstraintViolation, u64)>,
    searched_cells: u64,
}

impl FailureLog {
    fn add_violation(&mut self, violation: ConstraintViolation) {
        self.searched_cells = self.searched_cells.saturating_add(violation.searched_cells);
        match self.violations.iter_mut().find(|(first, _)| first.rule == violation.rule) {
            Some((_, count)) => *count += 1,
            None => self.violations.push((violation, 1)),
        }
    }

    fn is_budget_exhausted(&self) -> bool {
        self.searched_cells > MAX_SEARCHED_CELLS
            && self.violations.iter().map(|(_, count)| count).sum::<u64>() > 1
    }

    /// Returns the most frequent violation, or the earliest of those that tie.
    pub fn into_violation_error(self, sector: Option<Rect>) -> ConstraintViolated {
        let (violation, failure_count) =
            self.violations.into_iter().rev().max_by_key(|(_, count)| *count).unwrap_or_default();
        ConstraintViolated { violation, failure_count, attempt_count: self.attempt_count, sector }
    }
}

/// Calls `run_attempt` with 0, 1, 2 and so on, and returns its first success. Returns `None` once `max_attempts` or
/// the search budget is exhausted, with the failures in `log`.
#[inline]
pub(super) fn retry_until_success<T>(
    max_attempts: u64,
    log: &mut FailureLog,
    mut run_attempt: impl FnMut(u64) -> Result<T, AttemptError>,
) -> Result<Option<T>, Error> {
    while log.attempt_count < max_attempts && !log.is_budget_exhausted() {
        if log.attempt_count > 0 {
            check_cancellation()?;
        }
        match run_attempt(log.attempt_count) {
            Ok(value) => return Ok(Some(value)),
            Err(AttemptError::Fatal(error)) => return Err(*error),
            Err(AttemptError::Violation(violation)) => log.add_violation(violation),
            Err(AttemptError::NoFloor(stage)) => log.no_floor_stage = stage,
            Err(AttemptError::Requirement(index)) => log.requirement_failures[index] += 1,
        }
        log.attempt_count += 1;
    }
    Ok(None)
}
