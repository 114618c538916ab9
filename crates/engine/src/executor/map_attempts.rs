//! Finds the first attempt at a map that has floor, satisfies every rule and meets the requirements.

use delvegen_core::{Measure, Seed, Survey, check_cancellation};

use super::retry::{AttemptError, FailureLog, retry_until_success};
use super::{AttemptExecution, Executor, SuccessfulAttempt};
use crate::planner::Plan;
use crate::{Cache, Error, NoFloorError, RequirementNotMet};

/// For each requirement, the minimum and maximum of its measure over the attempts.
type MeasuredRanges = [[f64; 2]; Measure::ALL.len()];

impl Executor<'_> {
    /// Runs the whole-map stages until an attempt succeeds, trying each plan in turn, and leaves their outputs in
    /// `cache`. The first attempt uses `first_seed`, and later ones use seeds that are derived from it.
    ///
    /// # Errors
    ///
    /// Returns the failure of the last plan if none succeeds.
    #[inline]
    pub fn find_attempt(
        self,
        cache: &mut Cache,
        root_seed: Seed,
        first_seed: Seed,
    ) -> Result<SuccessfulAttempt, Error> {
        let mut result = self.find_attempt_of_plan(
            cache,
            SuccessfulAttempt { root_seed, plan_index: 0, world_seed: first_seed },
        );
        for plan_index in 1..self.plans.len() {
            // An op that is not retried runs only if its output is selected, so it must not choose the plan.
            if result.as_ref().is_err_and(|error| !matches!(error, Error::OpFailed(_))) {
                check_cancellation()?;
                result = self.find_attempt_of_plan(
                    cache,
                    SuccessfulAttempt { root_seed, plan_index, world_seed: first_seed },
                );
            }
        }
        result
    }

    fn find_attempt_of_plan(
        self,
        cache: &mut Cache,
        first: SuccessfulAttempt,
    ) -> Result<SuccessfulAttempt, Error> {
        let plan = &self.plans[first.plan_index];
        if let Some(error) = &plan.infeasibility {
            return Err(error.clone().into());
        }
        let mut ranges: MeasuredRanges = [[f64::INFINITY, f64::NEG_INFINITY]; Measure::ALL.len()];
        let mut log = FailureLog::default();
        let found = retry_until_success(plan.max_map_attempts, &mut log, |index| {
            let world_seed =
                if index == 0 { first.world_seed } else { derive_retry_seed(first.world_seed, index) };
            let execution = self.start_execution(SuccessfulAttempt { world_seed, ..first }, None);
            cache.clear_sectors();
            for &stage in &self.schedule.whole_stages {
                execution.compute_whole_stage(cache, stage)?;
            }
            check_requirements(plan, cache, &mut ranges)?;
            execution.rerun_prefix(cache)?;
            Ok(execution.attempt)
        })?;
        found.ok_or_else(|| describe_failure(plan, first.root_seed, log, &ranges))
    }
}

impl AttemptExecution<'_> {
    /// If the stage limit lies within a group of fused passes, reruns the group without those beyond the limit.
    #[inline]
    fn rerun_prefix(self, cache: &mut Cache) -> Result<(), AttemptError> {
        let schedule = self.executor.schedule;
        let Some(stage_limit) = schedule.stage_limit else { return Ok(()) };
        let executed_count = self.plan.count_executed_stages(Some(stage_limit));
        if stage_limit < executed_count {
            cache.clear_sectors();
            if schedule.whole_stages.contains(&(executed_count - 1)) {
                Self { stage_limit: Some(stage_limit), ..self }
                    .compute_whole_stage(cache, executed_count - 1)?;
            }
        }
        Ok(())
    }
}

/// Returns the seed of the attempt at `index`. If it were inlined, the compiler would compute the hash before the first
/// attempt too, which costs several percent of a small map.
#[cold]
#[inline(never)]
fn derive_retry_seed(first_seed: Seed, index: u64) -> Seed {
    first_seed.mix_name("retry").mix_index(index as i64)
}

/// Stops at the first requirement that is not met, since they are in order of cost.
fn check_requirements(plan: &Plan, cache: &Cache, ranges: &mut MeasuredRanges) -> Result<(), AttemptError> {
    let Some((stage, floor)) = plan.measured_floor else { return Ok(()) };
    let Some(output) = cache.get_whole_map_output(stage) else { return Ok(()) };
    let mut survey = Survey::new(&output.canvas.planes[floor.0], plan.assumes_connected);
    for (index, (requirement, [min, max])) in plan.requirements.iter().zip(ranges).enumerate() {
        let value = survey.compute_measure(requirement.measure);
        *min = min.min(value);
        *max = max.max(value);
        if !(requirement.min..=requirement.max).contains(&value) {
            return Err(AttemptError::Requirement(index));
        }
    }
    Ok(())
}

/// Returns the error for the most frequent cause of failure.
fn describe_failure(plan: &Plan, seed: Seed, log: FailureLog, ranges: &MeasuredRanges) -> Error {
    let FailureLog { attempt_count, no_floor_stage, requirement_failures, .. } = log;
    let violated = log.into_violation_error(None);
    match (0..plan.requirements.len().min(ranges.len()))
        .rev()
        .max_by_key(|&index| requirement_failures[index])
    {
        Some(index) if requirement_failures[index] > violated.failure_count => RequirementNotMet {
            seed,
            attempt_count,
            requirement: plan.requirements[index],
            failure_count: requirement_failures[index],
            value_range: ranges[index],
        }
        .into(),
        _ if violated.failure_count > 0 => Box::new(violated).into(),
        _ => {
            NoFloorError { step_id: plan.stages[no_floor_stage].step_id.clone(), bounds: plan.bounds }.into()
        }
    }
}
