//! Runs a plan: whole-map stages first, then sectors, then cache-sized blocks.

mod blocks;
mod data_loader;
mod map_attempts;
mod merge;
mod parts;
mod probes;
mod retry;
mod sectors;
mod stages;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicU64;

pub use data_loader::{DataLoader, LoadedData};
use delvegen_core::grid::Canvas;
use delvegen_core::{Rect, Seed};

use crate::contract::OpSeeds;
use crate::planner::{Plan, Schedule};
use crate::{Cache, Error};

/// Renders the worlds of a plan.
///
/// [`find_attempt`](Self::find_attempt) prepares a [`Cache`] for a seed, after which
/// [`render_window`](Self::render_window) can be called with that cache any number of times.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    /// The plan, and then any plans with relaxed rules to fall back on. All have the same stages.
    plans: &'a [Plan],
    schedule: &'a Schedule,
    /// The nanoseconds spent in each stage. It is empty unless stages are timed.
    stage_nanos: &'a [AtomicU64],
}

/// The attempt at a map that satisfied every rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SuccessfulAttempt {
    /// The seed that the caller passed.
    pub root_seed: Seed,
    /// The index of the plan that succeeded.
    pub plan_index: usize,
    world_seed: Seed,
}

/// One attempt of one plan.
#[derive(Clone, Copy)]
struct AttemptExecution<'a> {
    executor: Executor<'a>,
    plan: &'a Plan,
    attempt: SuccessfulAttempt,
    /// The number of stages whose effect is shown, if that is not all.
    stage_limit: Option<usize>,
}

impl<'a> Executor<'a> {
    /// Creates an executor of `schedule`. `plans` holds its plan, followed by plans that
    /// [have the same stages](Plan::has_same_stages) and relax more rules. The time spent in each stage is added to
    /// its element of `stage_nanos`, which may be empty.
    #[inline]
    pub fn new(plans: &'a [Plan], schedule: &'a Schedule, stage_nanos: &'a [AtomicU64]) -> Self {
        Self { plans, schedule, stage_nanos }
    }

    /// Writes the scheduled layers of `window` to `output`. Outside the world, they are zero.
    ///
    /// A large window is rendered in parts. `visit_part` is called with each, while its sectors are in the cache.
    ///
    /// # Errors
    ///
    /// Returns an error if an op or `visit_part` fails, or if the job is cancelled.
    #[inline]
    pub fn render_window(
        self,
        cache: &mut Cache,
        attempt: SuccessfulAttempt,
        window: Rect,
        output: &mut Canvas,
        visit_part: &mut dyn FnMut(DataLoader<'_>, Rect) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let execution = self.start_execution(attempt, self.schedule.stage_limit);
        let mut visit = |cache: &mut Cache, part| visit_part(DataLoader { execution, cache }, part);
        execution.render_program(cache, &self.schedule.program, window, output, &mut visit)
    }

    /// Returns a loader of sector data, for a query that needs no cells. The sectors of earlier requests may then be
    /// evicted.
    pub fn create_data_loader(self, cache: &'a mut Cache, attempt: SuccessfulAttempt) -> DataLoader<'a> {
        cache.begin_epoch();
        DataLoader { execution: self.start_execution(attempt, self.schedule.stage_limit), cache }
    }

    #[inline]
    fn start_execution(self, attempt: SuccessfulAttempt, stage_limit: Option<usize>) -> AttemptExecution<'a> {
        AttemptExecution { executor: self, plan: &self.plans[attempt.plan_index], attempt, stage_limit }
    }
}

impl AttemptExecution<'_> {
    /// Returns the bounds of the world in samples of `scale`.
    #[inline]
    fn get_bounds(&self, scale: i64) -> Rect {
        self.plan.bounds.to_inner_samples(scale)
    }

    /// Returns the seeds of an op that does not run by sector.
    #[inline]
    fn get_world_seeds(&self) -> OpSeeds {
        OpSeeds {
            root: self.attempt.root_seed,
            world: self.attempt.world_seed,
            sector: self.attempt.world_seed,
        }
    }
}
