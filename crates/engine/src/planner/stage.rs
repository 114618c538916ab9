//! Ops at their positions in a plan, with consecutive passes fused where they ask for it.

use std::mem::take;

use delvegen_core::grid::{PlaneId, Slot};
use delvegen_core::{LayerKind, Rect, Seed};

use super::Program;
use crate::CompileError;
use crate::contract::{
    CompileContext, ConnectivityEffect, DataDependency, DataId, MergeMode, Op, Reach, RetryPolicy,
    SectorGrid, check_scale,
};

/// An op at its position in a plan.
pub struct Stage {
    pub(crate) step_id: String,
    /// A hash of the step's id, from which its seeds are derived. Adding a step therefore reseeds no other.
    pub(crate) step_key: i64,
    pub(crate) op: Op,
    /// If the op writes the floor: that plane, and the area outside of which it is cleared afterwards.
    pub(crate) floor: Option<(PlaneId, Rect)>,
    /// Whether an attempt fails if the op leaves no floor.
    pub(crate) needs_floor: bool,
    /// For a sector or whole-map op, the program that computes the layers that it reads.
    pub(crate) input: Program,
    /// The first of the fused passes that end at this stage, or its own index. The last declares the layers and
    /// data of all.
    pub(crate) first_fused: usize,
    /// Whether a later stage runs this one.
    pub(crate) is_fused: bool,
    /// For a pass, the result that the first of its fused passes starts from.
    pub(crate) previous_pass: Option<DataDependency>,
}

impl Stage {
    /// Returns the id of the op's step.
    pub fn get_step_id(&self) -> &str {
        &self.step_id
    }

    /// Returns the op's reach.
    pub fn get_reach(&self) -> Reach {
        self.op.reach
    }

    /// Returns the distance between the op's samples, in cells.
    pub fn get_scale(&self) -> i64 {
        self.op.scale
    }

    /// Returns the layers that the stage reads.
    pub fn get_reads(&self) -> &[Slot] {
        &self.op.reads
    }

    /// Returns the layers that the stage writes.
    pub fn get_writes(&self) -> &[Slot] {
        &self.op.writes
    }

    /// Returns whether the stage modifies sector data.
    pub fn is_pass(&self) -> bool {
        self.op.get_pass().is_some()
    }

    /// Returns whether the stage is a pass that runs as part of the next stage.
    pub fn is_fused(&self) -> bool {
        self.is_fused
    }

    /// Returns whether the stage starts from the cached result of an earlier pass, which its retries do not repeat.
    pub fn has_previous_pass(&self) -> bool {
        self.previous_pass.is_some()
    }

    /// Returns whether the stage reads or modifies `data`.
    pub fn uses_data<T>(&self, data: DataId<T>) -> bool {
        self.op.get_pass().is_some_and(|pass| pass.data_index == data.index)
            || self.op.data_reads.iter().any(|dependency| dependency.data_index == data.index)
    }

    /// Returns whether the stage can reject an attempt, and so decides which attempt becomes the map.
    pub(crate) fn can_reject_attempt(&self) -> bool {
        self.needs_floor || self.op.retry_policy != RetryPolicy::Never
    }

    /// Returns the grid of a sector op that can be retried.
    pub(crate) fn get_retried_grid(&self) -> Option<SectorGrid> {
        match self.op.reach {
            Reach::Sector(grid) if self.op.retry_policy != RetryPolicy::Never => Some(grid),
            _ => None,
        }
    }

    /// Iterates over the data that must be in the cache before the stage runs.
    pub(crate) fn iter_data_dependencies(&self) -> impl Iterator<Item = DataDependency> {
        self.previous_pass.into_iter().chain(self.op.data_reads.iter().copied())
    }
}

/// Appends the ops of the step that has just been compiled.
pub(super) fn append_stages(
    stages: &mut Vec<Stage>,
    context: &mut CompileContext,
) -> Result<(), CompileError> {
    for mut op in take(&mut context.step.ops) {
        validate_op(&op, context)?;
        check_inputs_are_written(&op, stages, context)?;
        let (first_fused, previous_pass) = match stages.last_mut() {
            Some(last) if can_fuse(&last.op, &op) => {
                fuse_passes(last, &mut op);
                (last.first_fused, last.previous_pass)
            }
            _ => (stages.len(), op.get_pass().and_then(|pass| pass.previous)),
        };
        let floor = context.find_floor().filter(|&floor| op.writes.contains(&Slot::Plane(floor)));
        context.track_pointwise_slots(&op);
        stages.push(Stage {
            step_id: context.step.id.clone(),
            step_key: Seed(0).mix_name(&context.step.id).0 as i64,
            floor: floor.map(|floor| (floor, context.floor_area)),
            needs_floor: floor.is_some()
                && context.step.effect == ConnectivityEffect::Connects
                && matches!(op.reach, Reach::Whole),
            input: if op.reach.is_cached() {
                Program::new(&stages[..first_fused], &op.reads, op.get_input_scale())
            } else {
                Program::default()
            },
            op,
            first_fused,
            is_fused: false,
            previous_pass,
        });
    }
    Ok(())
}

/// Rejects an op whose declarations the executor cannot honour.
fn validate_op(op: &Op, context: &CompileContext) -> Result<(), CompileError> {
    if op.scale > 1 && context.find_floor().is_some_and(|floor| op.writes.contains(&Slot::Plane(floor))) {
        return Err(format!("`floor` has one sample for each cell, but the step writes it with `scale` = {}; write another plane", op.scale).into());
    }
    if op.allows_any_scale && op.reach != Reach::Cell {
        return Err(
            format!("an op with `reach` = {:?} cannot allow any scale; expected `Cell`", op.reach).into()
        );
    }
    if op.probes.is_some()
        && !(matches!(op.reach, Reach::Sector(_)) && op.writes.is_empty() && !op.is_fusable)
    {
        return Err("an op with probes must be an unfused sector op that writes no layer".into());
    }
    check_scale(op.get_input_scale())?;
    match op.reach {
        Reach::Local(cells @ ..0) => {
            Err(CompileError::new_invalid_parameter("reach", format!("Local({cells})"), "at least 0"))
        }
        Reach::Cell | Reach::Local(_) if op.retry_policy != RetryPolicy::Never => Err(format!(
            "an op with `reach` = {:?} cannot be retried; expected `Sector` or `Whole`",
            op.reach
        )
        .into()),
        Reach::Cell | Reach::Local(_) => Ok(()),
        Reach::Whole => context.require_whole_map("use a step that works by sector"),
        Reach::Sector(grid) if grid.get_halo() == 0 || op.merge_mode == MergeMode::Replace => Ok(()),
        Reach::Sector(_) => {
            for layer in
                context.iter_layers().filter(|layer| layer.iter_slots().any(|slot| op.writes.contains(&slot)))
            {
                let expected = match (layer.kind, op.merge_mode) {
                    (LayerKind::Materials, _) => "`Replace`",
                    (LayerKind::Field, MergeMode::Or) => "`Replace`, `Min` or `Max`",
                    _ => continue,
                };
                let expected = format!(
                    "{expected} for a sector op with a halo that writes the {} `{}`",
                    layer.kind, layer.name
                );
                return Err(CompileError::new_invalid_parameter(
                    "merge_mode",
                    format!("{:?}", op.merge_mode),
                    expected,
                ));
            }
            Ok(())
        }
    }
}

/// Rejects an op that reads a layer which it is the first to write.
fn check_inputs_are_written(op: &Op, stages: &[Stage], context: &CompileContext) -> Result<(), CompileError> {
    let is_unwritten_input =
        |slot| op.reads.contains(&slot) && !stages.iter().any(|stage| stage.op.writes.contains(&slot));
    match context.iter_layers().find(|layer| layer.iter_slots().any(is_unwritten_input)) {
        Some(layer) => Err(format!(
            "an op reads the layer `{}` before any op writes it: expected only a `write_` declaration for its first op",
            layer.name
        )
        .into()),
        None => Ok(()),
    }
}

fn can_fuse(earlier: &Op, later: &Op) -> bool {
    let (Some(earlier_pass), Some(later_pass)) = (earlier.get_pass(), later.get_pass()) else { return false };
    later.is_fusable
        && earlier.probes.is_none()
        && earlier_pass.data_index == later_pass.data_index
        && earlier.retry_policy != RetryPolicy::Never
        && (earlier.retry_policy, earlier.merge_mode) == (later.retry_policy, later.merge_mode)
        && later.data_reads.iter().all(|dependency| dependency.data_index != later_pass.data_index)
}

/// Adds the declarations of `earlier` to those of `later`, which will run both.
fn fuse_passes(earlier: &mut Stage, later: &mut Op) {
    later.reads.retain(|slot| !earlier.op.writes.contains(slot));
    for (slots, earlier_slots) in
        [(&mut later.reads, &mut earlier.op.reads), (&mut later.writes, &mut earlier.op.writes)]
    {
        slots.append(earlier_slots);
        slots.sort_unstable();
        slots.dedup();
    }
    later.data_reads.extend_from_slice(&earlier.op.data_reads);
    if let (Reach::Sector(grid), Reach::Sector(earlier_grid)) = (&mut later.reach, earlier.op.reach)
        && earlier_grid.get_halo() > grid.get_halo()
    {
        *grid = earlier_grid;
    }
    earlier.is_fused = true;
}
