//! The result of planning: every stage in order, and what is known about the world.

use std::sync::Arc;

use delvegen_core::grid::{LayerDescriptor, PlaneId};
use delvegen_core::{Rect, Requirement};

use super::Stage;
use crate::PlanError;
use crate::contract::{PassResult, SharedState};

/// The compiled steps of a world. It does not depend on a seed, a window or the choice of output layers.
#[derive(Default)]
pub struct Plan {
    /// The bounds of the world.
    pub bounds: Rect,
    /// Every layer, in the order in which they are first written.
    pub layers: Arc<[LayerDescriptor]>,
    /// Whether the final floor is guaranteed to be one region.
    pub is_connected: bool,
    /// The latest revision of the generation rules that affects the output, if any does.
    pub used_revision: Option<u32>,
    /// The estimated cost of one attempt, in cells.
    pub attempt_work: u64,
    /// Advice on parameter values that are valid but unusual.
    pub notes: Vec<String>,
    /// A message for each parameter that has no effect.
    pub warnings: Vec<String>,
    /// The reason why no attempt can succeed, if that is known.
    pub infeasibility: Option<PlanError>,
    /// For each of the user's steps, the size of the plan after it.
    pub step_extents: Vec<StepEndCounts>,
    /// The names of the rules that were relaxed to make this plan from a stricter one.
    pub relaxed_rules: Vec<Arc<str>>,
    /// The shared state, as the steps left it.
    pub state: SharedState,
    pub(crate) stages: Vec<Stage>,
    /// Whether requirements are measured as if the floor is one region. It may be true when `is_connected` is not.
    pub(crate) assumes_connected: bool,
    /// The requirements, in order of the cost of measuring them.
    pub(crate) requirements: Vec<Requirement>,
    /// If there are requirements, the whole-map stage that holds the floor that they measure, and that plane.
    pub(crate) measured_floor: Option<(usize, PlaneId)>,
    /// The limit on attempts at the map.
    pub(crate) max_map_attempts: u64,
    /// The limit on attempts at each sector.
    pub(crate) max_sector_attempts: u64,
}

/// The number of stages and layers that a plan has up to the end of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepEndCounts {
    /// The number of stages.
    pub stage_count: usize,
    /// The number of layers.
    pub layer_count: usize,
}

impl Plan {
    /// Returns the rectangle outside of which the first `stage_limit` stages leave no floor, such as the inside of a border.
    pub fn get_floor_area(&self, stage_limit: Option<usize>) -> Rect {
        let stages = self.stages.iter().take(stage_limit.unwrap_or(usize::MAX));
        stages.rev().find_map(|stage| stage.floor).map_or(self.bounds, |(_, floor_area)| floor_area)
    }

    /// Returns the stages, in order.
    pub fn get_stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Returns the number of stages that must run to show the first `stage_limit`, or all if that is `None`. It is
    /// larger where the last of those is fused with later ones.
    pub fn count_executed_stages(&self, stage_limit: Option<usize>) -> usize {
        let stage_count = self.stages.len();
        let ends_inside_group =
            |count: &usize| self.stages[..*count].last().is_some_and(|last| last.is_fused);
        (stage_limit.unwrap_or(stage_count)..stage_count)
            .find(|count| !ends_inside_group(count))
            .unwrap_or(stage_count)
    }

    /// Returns the last of the passes that are fused with `pass`. Only its result is cached.
    pub fn find_fused_result<T>(&self, pass: PassResult<T>) -> PassResult<T> {
        pass.with_stage_index(self.count_executed_stages(Some(pass.get_stage_index() + 1)).saturating_sub(1))
    }

    /// Returns the first stage that is retried for each sector separately.
    pub fn find_retried_sector_stage(&self) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.get_retried_grid().is_some())
    }

    /// Returns whether `other` has the same sequence of stages, so that one cache can serve both.
    pub fn has_same_stages(&self, other: &Self) -> bool {
        let is_same =
            |(a, b): (&Stage, &Stage)| a.first_fused == b.first_fused && a.op.has_same_declarations(&b.op);
        self.stages.len() == other.stages.len() && self.stages.iter().zip(&other.stages).all(is_same)
    }
}
