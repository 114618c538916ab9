//! The part of a plan that a choice of outputs requires.

use delvegen_core::grid::{Slot, check_layer_size};

use super::{Plan, Program, Stage};
use crate::contract::Reach;
use crate::{CompileError, Error, PlanError, limits};

/// The stages that must run for some output layers. Creating one is much cheaper than planning.
pub struct Schedule {
    pub(crate) program: Program,
    /// The required stages of [`Reach::Whole`], in order.
    pub(crate) whole_stages: Vec<usize>,
    /// The number of stages whose effect is shown, if that is not all.
    pub(crate) stage_limit: Option<usize>,
    is_stage_required: Vec<bool>,
}

impl Schedule {
    /// Schedules the stages of `plan` that compute `outputs` and the data of the passes at `data_stages`, as they are
    /// after the first `stage_limit` stages.
    ///
    /// # Errors
    ///
    /// Returns an error if a layer or a margin would exceed the limits on memory.
    pub fn new(
        plan: &Plan,
        outputs: &[Slot],
        data_stages: &[usize],
        stage_limit: Option<usize>,
    ) -> Result<Self, Error> {
        let stages = &plan.stages[..];
        let program = Program::new(&stages[..plan.count_executed_stages(stage_limit)], outputs, 1);
        let is_whole =
            |index: &usize| matches!(stages[*index].op.reach, Reach::Whole) && !stages[*index].is_fused;
        // A stage that can reject an attempt decides which attempt becomes the map, so it runs for any outputs.
        let can_reject = |index: &usize| {
            stages[*index].can_reject_attempt()
                || plan.measured_floor.is_some_and(|(stage, _)| stage == *index)
        };
        let mut is_stage_required = vec![false; stages.len()];
        mark_program_stages(stages, &program, &mut is_stage_required);
        for index in data_stages.iter().copied().chain((0..stages.len()).filter(is_whole).filter(can_reject))
        {
            mark_required_stages(stages, index, &mut is_stage_required);
        }
        let whole_stages: Vec<usize> =
            (0..stages.len()).filter(is_whole).filter(|&index| is_stage_required[index]).collect();
        for op in whole_stages.iter().map(|&index| &stages[index].op) {
            for slot in op.reads.iter().chain(&op.writes) {
                check_layer_size(slot.get_kind(), plan.bounds.to_inner_samples(op.scale))?;
            }
        }
        let mut programs = Vec::new();
        for program in stages.iter().map(|stage| &stage.input).chain([&program]) {
            program.visit_programs(&mut |program| programs.push(program));
        }
        for program in programs {
            check_margin_values(plan, program).map_err(PlanError::from)?;
        }
        Ok(Self { program, whole_stages, stage_limit, is_stage_required })
    }

    /// Returns whether the stage at `index` runs.
    pub fn is_stage_required(&self, index: usize) -> bool {
        self.is_stage_required.get(index) == Some(&true)
    }

    /// Returns whether every window needs the whole map.
    pub fn needs_whole_map(&self) -> bool {
        !self.whole_stages.is_empty()
    }

    /// Returns the number of stages whose effect is shown, if that is not all.
    pub fn get_stage_limit(&self) -> Option<usize> {
        self.stage_limit
    }
}

/// Marks the stage at `index`, and every stage that it depends on.
fn mark_required_stages(stages: &[Stage], index: usize, is_required: &mut [bool]) {
    if is_required[index] {
        return;
    }
    let stage = &stages[index];
    is_required[stage.first_fused..=index].fill(true);
    mark_program_stages(stages, &stage.input, is_required);
    for dependency in stage.iter_data_dependencies() {
        mark_required_stages(stages, dependency.stage, is_required);
    }
}

fn mark_program_stages(stages: &[Stage], program: &Program, is_required: &mut [bool]) {
    program.visit_programs(&mut |program| {
        for entry in program.iter_stages() {
            mark_required_stages(stages, entry.stage, is_required);
        }
    });
}

fn check_margin_values(plan: &Plan, program: &Program) -> Result<(), CompileError> {
    let value_count =
        program.persistent_field_count * plan.bounds.count_cells().min((2 * program.margin as u64).pow(2));
    if value_count > limits::MAX_MARGIN_VALUES {
        return Err(format!(
            "the fields need {value_count} values in a margin of {} cells, which exceeds the limit of {}; lower the \
             reach of the steps after them",
            program.margin,
            limits::MAX_MARGIN_VALUES
        )
        .into());
    }
    Ok(())
}
