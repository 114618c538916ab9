//! Compiles steps in order into a plan, and rejects what cannot keep the guarantees.

mod plan;
mod program;
mod schedule;
mod stage;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::RangeInclusive;

use delvegen_core::{FLOOR, Material, Rect, Requirement};
pub use plan::{Plan, StepEndCounts};
pub(crate) use program::{Program, ProgramStage};
pub use schedule::Schedule;
pub use stage::Stage;

use self::stage::append_stages;
use self::work::check_sector_work;
use crate::contract::{
    CompileContext, ConnectivityEffect, Reach, RetryPolicy, SectorGrid, SharedState, StepEntry,
};
use crate::{CompileError, PlanError, limits};

/// A map with no floor is regenerated until the attempts have covered about this many cells, within this range.
const DEFAULT_ATTEMPTS: (u64, RangeInclusive<u64>) = (1 << 22, 1..=256);
/// The same, for a plan with an op that can be retried.
const DEFAULT_ATTEMPTS_WITH_RETRIES: (u64, RangeInclusive<u64>) = (1 << 24, 2..=1000);
/// The revision of the generation rules from which [`limits::MAX_WINDOW_WORK`] is enforced.
const WORK_LIMIT_REVISION: u32 = 2;

/// Builds a [`Plan`]: first the user's steps, then any internal ones and the requirements.
pub struct Planner {
    context: CompileContext,
    plan: Plan,
}

/// The steps that decide whether a connected floor is split again.
#[derive(Default)]
struct ConnectivityHistory<'a> {
    last_connecting_id: Option<&'a str>,
    /// The first step after that one which may split the floor.
    splitting_id: Option<&'a str>,
}

impl Planner {
    /// Starts a plan for a world with these `bounds` and this `palette`, under a `revision` of the generation rules.
    /// `state` is the initial shared state of the steps.
    pub fn new(bounds: Rect, palette: Vec<Material>, revision: u32, state: SharedState) -> Self {
        let context =
            CompileContext { bounds, floor_area: bounds, palette, revision, state, ..Default::default() };
        Self { context, plan: Plan::default() }
    }

    /// Compiles `entries`, whose ids must be distinct.
    ///
    /// # Errors
    ///
    /// Returns an error if a step is invalid, reads a layer before it is written, may split a floor that an earlier
    /// step connected, or exceeds one of the [`limits`].
    pub fn add_steps(&mut self, entries: &[StepEntry]) -> Result<(), PlanError> {
        for entry in entries {
            entry.step.declare_state(&entry.id, &mut self.context.state);
        }
        let mut history = ConnectivityHistory::default();
        for (index, entry) in entries.iter().enumerate() {
            let in_step = |error| PlanError::from_step_error(&entry.id, error);
            self.compile_step(entry, &entries[index + 1..]).map_err(in_step)?;
            let writes_floor =
                self.context.find_floor().is_some_and(|floor| self.context.is_written_by_step(floor));
            if writes_floor || self.context.step.effect == ConnectivityEffect::Connects {
                self.update_connectivity(&entry.id, &mut history);
            }
            self.finish_step().and_then(|()| self.check_cumulative_reach()).map_err(in_step)?;
            let layer_count = self.context.iter_layers().count();
            self.plan.step_extents.push(StepEndCounts { stage_count: self.plan.stages.len(), layer_count });
        }
        if let (Some(connecting_id), Some(splitting_id)) = (history.last_connecting_id, history.splitting_id)
        {
            let message = format!(
                "the step may split the floor that step `{connecting_id}` made one region; move it before that step"
            );
            return Err(PlanError::from_step_error(splitting_id, message));
        }
        if self.context.revision >= WORK_LIMIT_REVISION {
            check_sector_work(&self.plan.stages, self.context.bounds)?;
        }
        Ok(())
    }

    /// Adds ops that no step of the user's asks for, under the id `id`. Hooks and connectivity checks do not apply.
    ///
    /// # Errors
    ///
    /// Returns the error of `compile`.
    pub fn add_internal_step(
        &mut self,
        id: &str,
        compile: impl FnOnce(&mut CompileContext) -> Result<(), CompileError>,
    ) -> Result<(), CompileError> {
        self.begin_step(id);
        compile(&mut self.context)?;
        self.finish_step()
    }

    /// Requires measures of the floor, as it is now, to lie in ranges. A map that fails one is regenerated.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no floor, or if the whole map does not fit in memory.
    pub fn add_requirements(&mut self, id: &str, requirements: &[Requirement]) -> Result<(), CompileError> {
        self.context.require_whole_map("remove the requirements")?;
        let floor =
            self.context.find_floor().ok_or("no step writes `floor`, which the requirements measure")?;
        // An op that does nothing keeps the whole floor in the cache.
        self.add_internal_step(id, |context| {
            context.edit_plane(FLOOR)?;
            context.add_op(Reach::Whole, |_| Ok(()));
            Ok(())
        })?;
        self.plan.measured_floor = Some((self.plan.stages.len() - 1, floor));
        self.plan.requirements = requirements.to_vec();
        self.plan.requirements.sort_by_key(|requirement| requirement.measure);
        Ok(())
    }

    /// Returns the estimated cost, in cells, of one attempt at the whole map.
    pub fn estimate_map_work(&self) -> u64 {
        self.context.bounds.count_cells().saturating_add(self.context.fixed_work)
    }

    /// Returns the estimated cost, in cells, of one attempt: at a sector if sectors are retried, or else at the map.
    pub fn estimate_attempt_work(&self) -> u64 {
        match self.plan.stages.iter().filter_map(Stage::get_retried_grid).map(SectorGrid::get_size).max() {
            Some(size) => (size.pow(2) as u64).saturating_add(self.context.fixed_work),
            None => self.estimate_map_work(),
        }
    }

    /// Returns the plan, which makes `max_attempts` attempts at a map or a sector. The default falls with their size.
    pub fn into_plan(self, max_attempts: Option<u64>) -> Plan {
        let attempt_work = self.estimate_attempt_work();
        let has_retries = self.plan.stages.iter().any(|stage| stage.op.retry_policy != RetryPolicy::Never);
        let (budget, range) = if has_retries { DEFAULT_ATTEMPTS_WITH_RETRIES } else { DEFAULT_ATTEMPTS };
        let max_attempts =
            max_attempts.unwrap_or((budget / attempt_work.max(1)).clamp(*range.start(), *range.end()));
        let map_work = self.estimate_map_work();
        let Self { context, plan } = self;
        Plan {
            bounds: context.bounds,
            layers: context.iter_layers().cloned().collect(),
            assumes_connected: context.connectivity.is_connected,
            is_connected: context.connectivity.is_connected && !context.connectivity.is_guarantee_withdrawn,
            used_revision: context.used_revision,
            attempt_work,
            // The default follows the size of a retried sector, which may be far smaller than the map.
            max_map_attempts: max_attempts.min(limits::MAX_ATTEMPTED_CELLS / map_work.max(1)).max(1),
            max_sector_attempts: max_attempts,
            state: context.state,
            ..plan
        }
    }

    fn begin_step(&mut self, id: &str) {
        self.context.step = Default::default();
        self.context.step.id = id.into();
        self.context.pending = Default::default();
    }

    fn compile_step(&mut self, entry: &StepEntry, later_entries: &[StepEntry]) -> Result<(), CompileError> {
        self.begin_step(&entry.id);
        for hooks in self.context.hooks.clone() {
            hooks.run_before_step(&mut self.context, entry)?;
        }
        let result = self.context.compile_entry(entry);
        if let Some((layer, message)) = self.context.layers.first_missing.clone() {
            return Err(self.describe_missing_layer(&layer, later_entries).unwrap_or(message).into());
        }
        result?;
        self.check_layers_are_written()?;
        self.context.pending = Default::default();
        self.context.cache_coarse_output()?;
        self.context.set_scale(1)?;
        for hooks in self.context.hooks.clone() {
            hooks.run_after_step(&mut self.context)?;
        }
        Ok(())
    }

    /// Rejects a new layer that the current step declared after its last op, which no op would compute.
    fn check_layers_are_written(&self) -> Result<(), CompileError> {
        let iter_ops = || self.plan.stages.iter().map(|stage| &stage.op).chain(&self.context.step.ops);
        let is_unwritten = |slot| {
            self.context.pending.writes.contains(&slot) && !iter_ops().any(|op| op.writes.contains(&slot))
        };
        match self.context.iter_layers().find(|layer| layer.iter_slots().any(is_unwritten)) {
            Some(layer) => Err(format!(
                "the layer `{}` is declared, but no op writes it: expected a call of `add_op` or `add_pass` after the declaration",
                layer.name
            )
            .into()),
            None => Ok(()),
        }
    }

    /// Compiles the later steps, to name the first that writes `layer`.
    fn describe_missing_layer(&mut self, layer: &str, later_entries: &[StepEntry]) -> Option<String> {
        let writer = later_entries.iter().find(|entry| {
            self.begin_step(&entry.id);
            // The step's own errors do not matter here.
            let _ = self.context.compile_entry(entry);
            self.context.layers.find_writer_id(layer) == Some(&entry.id)
        })?;
        Some(format!(
            "the step reads `{layer}` before step `{}` writes it; move it after that step",
            writer.id
        ))
    }

    fn update_connectivity<'a>(&mut self, step_id: &'a str, history: &mut ConnectivityHistory<'a>) {
        let connectivity = &mut self.context.connectivity;
        match self.context.step.effect {
            ConnectivityEffect::Preserves => {}
            ConnectivityEffect::Connects => {
                connectivity.is_connected = true;
                *history = ConnectivityHistory { last_connecting_id: Some(step_id), splitting_id: None };
            }
            ConnectivityEffect::ReplacesWithConnected => {
                connectivity.is_connected = true;
                connectivity.clearances.clear();
                *history = ConnectivityHistory::default();
            }
            ConnectivityEffect::MaySplit => {
                connectivity.is_connected = false;
                connectivity.clearances.clear();
                history.splitting_id.get_or_insert(step_id);
            }
        }
    }

    /// Moves the ops and messages of the current step into the plan.
    fn finish_step(&mut self) -> Result<(), CompileError> {
        append_stages(&mut self.plan.stages, &mut self.context)?;
        self.context.earlier_op_count = self.plan.stages.len();
        let step = take(&mut self.context.step);
        let add_step_id = |message: String| format!("step `{}`: {message}", step.id);
        self.plan.notes.extend(step.notes.into_iter().map(add_step_id));
        self.plan.warnings.extend(step.warnings.into_iter().map(add_step_id));
        if let Some(reason) = step.infeasible_reason {
            self.plan.infeasibility.get_or_insert(PlanError::from_step_error(&step.id, reason));
        }
        Ok(())
    }

    fn check_cumulative_reach(&self) -> Result<(), CompileError> {
        let get_reach = |stage: &Stage| match stage.op.reach {
            Reach::Cell | Reach::Whole => 0,
            Reach::Local(cells) => cells,
            Reach::Sector(grid) => grid.get_view_size(),
        };
        let stages = || self.plan.stages.iter().filter(|stage| !stage.is_fused);
        for scale in stages().map(|stage| stage.op.scale).collect::<BTreeSet<i64>>() {
            let total =
                stages().filter(|stage| stage.op.scale == scale).map(get_reach).fold(0, i64::saturating_add);
            if total > limits::MAX_REACH {
                let unit = if scale == 1 { "cells".into() } else { format!("samples at scale {scale}") };
                return Err(format!(
                    "cumulative step reach is {total} {unit}, which exceeds the limit of {}",
                    limits::MAX_REACH
                )
                .into());
            }
        }
        Ok(())
    }
}
