//! Runs one op, or one group of fused passes.

use std::sync::atomic::Ordering;
use std::time::Instant;

use delvegen_core::Rect;
use delvegen_core::grid::Canvas;

use super::AttemptExecution;
use super::retry::AttemptError;
use crate::cache::StageOutput;
use crate::contract::{OpBody, OpContext, OpResult, OpSeeds, ProbeRenderer, RetryPolicy, Sector};
use crate::planner::Stage;
use crate::{Cache, ConstraintViolation, Error, OpFailed};

/// The position and seeds of one run of an op.
#[derive(Clone, Copy)]
pub(super) struct OpInvocation<'a> {
    pub sector: Sector,
    /// The value of [`OpContext::area`].
    pub area: Rect,
    /// The cells that the op may write.
    pub view: Rect,
    pub scale: i64,
    pub seeds: OpSeeds,
    pub probe_renderer: Option<&'a dyn ProbeRenderer>,
}

impl OpInvocation<'_> {
    /// Creates the invocation of an op that does not run by sector.
    #[inline]
    pub fn new(area: Rect, scale: i64, seeds: OpSeeds) -> Self {
        Self { sector: (0, 0), area, view: area, scale, seeds, probe_renderer: None }
    }
}

impl AttemptExecution<'_> {
    pub(super) fn compute_whole_stage(&self, cache: &mut Cache, index: usize) -> Result<(), AttemptError> {
        let mut output = cache.take_whole_map_output(index);
        let result = self.fill_whole_output(cache, index, &mut output);
        cache.insert_whole_map_output(index, output);
        result
    }

    #[inline]
    fn fill_whole_output(
        &self,
        cache: &mut Cache,
        index: usize,
        output: &mut StageOutput,
    ) -> Result<(), AttemptError> {
        let (stage, bounds) = (&self.plan.stages[index], self.get_bounds(self.plan.stages[index].op.scale));
        if !stage.input.groups.is_empty() {
            self.render_program(cache, &stage.input, bounds, &mut output.canvas, &mut |_, _| Ok(()))?;
        }
        self.load_data_dependencies(cache, stage, &[bounds], stage.op.scale)?;
        let invocation = OpInvocation::new(bounds, stage.op.scale, self.get_world_seeds());
        self.run_cached_stage(cache, index, &invocation, output)?;
        match stage.floor {
            Some((floor, _))
                if stage.needs_floor
                    && output.canvas.get_plane_mut(floor).as_words().iter().all(|&word| word == 0) =>
            {
                Err(AttemptError::NoFloor(index))
            }
            _ => Ok(()),
        }
    }

    /// Runs the stage at `index`, and the passes that are fused with it, on a canvas that holds what they read.
    #[inline]
    pub(super) fn run_cached_stage(
        &self,
        cache: &Cache,
        index: usize,
        invocation: &OpInvocation<'_>,
        output: &mut StageOutput,
    ) -> Result<(), AttemptError> {
        let stage = &self.plan.stages[index];
        for &slot in stage.op.writes.iter().filter(|slot| !stage.op.reads.contains(slot)) {
            output.canvas.set_slot_rect(slot, invocation.view);
            output.canvas.get_view_mut(slot).clear_cells();
        }
        let result = match &stage.op.body {
            OpBody::Cells(_) => self.run_cell_op(cache, index, invocation, &mut output.canvas),
            OpBody::Pass(pass) => {
                let previous = stage.previous_pass.and_then(|previous| {
                    cache.get_pass_output(previous.stage, previous.partition, invocation.sector)
                });
                (pass.initialize)(&mut output.data, previous.and_then(|previous| previous.data.as_deref()));
                output.plan_index = previous.map_or(self.attempt.plan_index, |previous| previous.plan_index);
                self.run_fused_passes(cache, index, invocation, output)
            }
        };
        result.map_err(|violation| match stage.op.retry_policy {
            RetryPolicy::Never => describe_op_failure(stage, invocation.area, violation).into(),
            _ => AttemptError::Violation(violation),
        })
    }

    fn run_fused_passes(
        &self,
        cache: &Cache,
        last_index: usize,
        invocation: &OpInvocation<'_>,
        output: &mut StageOutput,
    ) -> OpResult {
        let last = &self.plan.stages[last_index];
        let end_index = self.stage_limit.map_or(last_index + 1, |limit| limit.min(last_index + 1));
        for index in last.first_fused..end_index {
            if let Some(pass) = self.plan.stages[index].op.get_pass() {
                let context = self.create_op_context(cache, index, invocation, &mut output.canvas);
                self.time_stage(index, || (pass.run)(context, &mut output.data))?;
            }
        }
        clear_border(last, &mut output.canvas, invocation);
        Ok(())
    }

    #[inline]
    pub(super) fn run_cell_op(
        &self,
        cache: &Cache,
        index: usize,
        invocation: &OpInvocation<'_>,
        canvas: &mut Canvas,
    ) -> OpResult {
        let stage = &self.plan.stages[index];
        let OpBody::Cells(compute) = &stage.op.body else { return Ok(()) };
        self.time_stage(index, || {
            compute(self.create_op_context(cache, index, invocation, canvas))?;
            clear_border(stage, canvas, invocation);
            Ok(())
        })
    }

    #[inline(always)]
    pub(super) fn create_op_context<'a>(
        &'a self,
        cache: &'a Cache,
        index: usize,
        invocation: &'a OpInvocation<'a>,
        canvas: &'a mut Canvas,
    ) -> OpContext<'a> {
        let OpInvocation { sector, area, scale, ref seeds, probe_renderer, .. } = *invocation;
        let Stage { step_key, ref op, .. } = self.plan.stages[index];
        OpContext {
            canvas,
            area,
            scale,
            probe_renderer,
            seed: seeds.world.mix_index(step_key),
            sector,
            step_key,
            seeds,
            data_reads: &op.data_reads,
            data_store: cache,
        }
    }

    #[inline(always)]
    pub(super) fn time_stage<T>(&self, index: usize, work: impl FnOnce() -> T) -> T {
        let timer = self.executor.stage_nanos.get(index).map(|nanos| (nanos, Instant::now()));
        let result = work();
        if let Some((nanos, start)) = timer {
            nanos.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }
}

/// Clears the floor outside the area that the stage may open, in the rows that it has written.
#[inline]
fn clear_border(stage: &Stage, canvas: &mut Canvas, invocation: &OpInvocation<'_>) {
    if let Some((floor, floor_area)) = stage.floor {
        canvas
            .get_plane_mut(floor)
            .as_view_mut()
            .into_band(invocation.view)
            .clear_cells_outside(floor_area.to_inner_samples(invocation.scale));
    }
}

#[cold]
pub(super) fn describe_op_failure(stage: &Stage, area: Rect, violation: ConstraintViolation) -> Error {
    Box::new(OpFailed { step_id: stage.step_id.clone(), area, violation }).into()
}
