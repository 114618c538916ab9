//! What a step can learn about the steps before it, and declare for those after it.

use std::any::Any;
use std::fmt::Display;
use std::mem::take;
use std::sync::Arc;

use delvegen_core::grid::{PlaneId, RowsViewMut, Slot};
use delvegen_core::{FLOOR, Material, Rect, Seed};

use super::layers::DeclaredLayers;
use super::{
    ConnectivityEffect, DataDependency, MergeMode, Op, OpBody, OpContext, OpResult, Reach, RetryPolicy,
    SharedState, StepHooks,
};
use crate::{CompileError, limits};

/// The argument of [`StepDefinition::compile_step`](super::StepDefinition::compile_step).
///
/// A step first declares the layers and data that an op uses, with methods such as [`read_plane`](Self::read_plane)
/// and [`write_field`](Self::write_field), and then adds the op with [`add_op`](Self::add_op). It may repeat that.
#[derive(Default)]
pub struct CompileContext {
    pub(crate) bounds: Rect,
    pub(crate) floor_area: Rect,
    pub(crate) palette: Vec<Material>,
    pub(crate) layers: DeclaredLayers,
    pub(crate) connectivity: ConnectivityState,
    pub(crate) state: SharedState,
    pub(crate) hooks: Vec<&'static dyn StepHooks>,
    /// For each kind of sector data, the index of the latest pass over it.
    pub(crate) latest_passes: Vec<Option<usize>>,
    /// The work that an attempt costs whatever its size, in cells.
    pub(crate) fixed_work: u64,
    pub(crate) revision: u32,
    /// The latest revision that a step has [used](Self::use_revision).
    pub(crate) used_revision: Option<u32>,
    /// The number of ops of the earlier steps.
    pub(crate) earlier_op_count: usize,
    pub(crate) pointwise_slots: Vec<Slot>,
    pub(crate) step: CurrentStep,
    pub(crate) pending: PendingAccesses,
}

/// What is known about the floor's connectivity.
#[derive(Default)]
pub(crate) struct ConnectivityState {
    pub is_connected: bool,
    /// Whether `is_connected` must not be promised to users.
    pub is_guarantee_withdrawn: bool,
    /// The sides above 1 of the square agents that can travel wherever they fit.
    pub clearances: Vec<i64>,
}

/// What the step that is being compiled has declared.
#[derive(Default)]
pub(crate) struct CurrentStep {
    pub id: String,
    pub effect: ConnectivityEffect,
    /// The scale of the next op, where 0 means 1.
    pub scale: u32,
    pub ops: Vec<Op>,
    pub mask: Option<PlaneId>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub infeasible_reason: Option<String>,
}

/// The accesses that were declared since the last op.
#[derive(Default)]
pub(crate) struct PendingAccesses {
    pub reads: Vec<Slot>,
    pub writes: Vec<Slot>,
    pub data_reads: Vec<DataDependency>,
}

/// Ops.
impl CompileContext {
    /// Adds an op on the layers and data that were declared since the last one, and returns it for configuration.
    ///
    /// `compute` is called on many threads, for areas in any order. Its output must depend only on the declared
    /// inputs within `reach`, the coordinates and the seeds.
    pub fn add_op(
        &mut self,
        reach: Reach,
        compute: impl Fn(OpContext<'_>) -> OpResult + Send + Sync + 'static,
    ) -> &mut Op {
        self.push_op(reach, OpBody::Cells(Box::new(compute)))
    }

    /// Adds an op of [`Reach::Cell`] that reads nothing and writes the field `name`. `fill` receives the step's seed,
    /// the [scale](OpContext::scale), and the samples to write, whose rows may be longer than their rectangle.
    ///
    /// If all the outputs of a window come from such ops, they are written in place, without a copy.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::write_field`].
    pub fn add_field_source(
        &mut self,
        name: &str,
        fill: impl Fn(Seed, i64, RowsViewMut<'_, f32>) + Send + Sync + 'static,
    ) -> Result<(), CompileError> {
        let field_id = self.write_field(name)?;
        let fill = Arc::new(fill);
        let field_source = fill.clone();
        let op = self.add_op(Reach::Cell, move |op| {
            fill(op.seed, op.scale, op.canvas.get_field_mut(field_id).as_view_mut().into_band(op.area));
            Ok(())
        });
        op.allow_any_scale().field_source = Some(field_source);
        Ok(())
    }

    pub(super) fn push_op(&mut self, reach: Reach, body: OpBody) -> &mut Op {
        let PendingAccesses { reads, writes, data_reads } = take(&mut self.pending);
        let (index, scale) = (self.step.ops.len(), self.get_scale().into());
        self.step.ops.push(Op {
            reach,
            reads,
            writes,
            data_reads,
            body,
            merge_mode: MergeMode::default(),
            retry_policy: RetryPolicy::default(),
            cost_per_word: None,
            is_fusable: false,
            scale,
            allows_any_scale: false,
            probes: None,
            field_source: None,
        });
        &mut self.step.ops[index]
    }

    /// Returns the number of ops so far, which is the stage index of the next one.
    pub fn count_ops(&self) -> usize {
        self.earlier_op_count + self.step.ops.len()
    }

    /// Returns whether an op that the current step has added writes `plane`.
    pub fn is_written_by_step(&self, plane: PlaneId) -> bool {
        self.step.ops.iter().any(|op| op.writes.contains(&Slot::Plane(plane)))
    }

    /// Adds `cells` to the estimated cost of one attempt, for work that does not scale with the map. A higher cost
    /// lowers the default number of attempts.
    pub fn add_fixed_work(&mut self, cells: u64) {
        self.fixed_work = self.fixed_work.saturating_add(cells);
    }
}

/// The world.
impl CompileContext {
    /// Returns the bounds of the world in samples of the [current scale](Self::get_scale). Along an endless axis they
    /// are those of [`Rect::ENDLESS`].
    pub fn get_bounds(&self) -> Rect {
        self.bounds.to_inner_samples(self.get_scale().into())
    }

    /// Returns the bounds of the world in cells, at any scale.
    pub fn get_cell_bounds(&self) -> Rect {
        self.bounds
    }

    /// Sets the bounds of a world that is endless and has no layers yet. Returns whether the world has `bounds` now.
    pub fn try_set_bounds(&mut self, bounds: Rect) -> bool {
        if self.bounds == Rect::ENDLESS && self.iter_layers().next().is_none() {
            self.bounds = bounds;
            self.floor_area = bounds;
        }
        self.bounds == bounds
    }

    /// Returns the cells that may be floor: the world without its border. After every op that writes the floor,
    /// the engine clears the other cells.
    pub fn get_floor_area(&self) -> Rect {
        self.floor_area.to_inner_samples(self.get_scale().into())
    }

    /// Limits the floor to `area`, for this step and every later one.
    pub fn restrict_floor_area(&mut self, area: Rect) {
        self.floor_area = area.intersect_rect(self.floor_area);
    }

    /// Returns the cells that may be set in the plane called `name`.
    pub fn get_writable_area(&self, name: &str) -> Rect {
        if name == FLOOR { self.get_floor_area() } else { self.get_bounds() }
    }

    /// Returns the materials that steps can paint. A cell stores an index into this list.
    pub fn get_palette(&self) -> &[Material] {
        &self.palette
    }

    /// Returns whether the world is small enough for an op of [`Reach::Whole`].
    pub fn can_process_whole_map(&self) -> bool {
        self.get_bounds().width().next_multiple_of(64).saturating_mul(self.get_bounds().height())
            <= limits::MAX_WHOLE_MAP_CELLS
    }

    /// Checks that the world is small enough for an op of [`Reach::Whole`].
    ///
    /// # Errors
    ///
    /// Returns an error that ends with `hint` if the world is endless or exceeds [`limits::MAX_WHOLE_MAP_CELLS`].
    pub fn require_whole_map(&self, hint: &str) -> Result<(), CompileError> {
        if self.can_process_whole_map() {
            return Ok(());
        }
        let message = if self.bounds.x1 == Rect::ENDLESS.x1 || self.bounds.y1 == Rect::ENDLESS.y1 {
            format!("the step needs the whole map, but `size` is endless; set a bounded `size`, or {hint}")
        } else {
            format!(
                "the step needs the whole map in memory, but `size` = {}x{} exceeds the limit of {} cells; {hint}",
                self.bounds.width(),
                self.bounds.height(),
                limits::MAX_WHOLE_MAP_CELLS
            )
        };
        Err(message.into())
    }
}

/// Connectivity.
impl CompileContext {
    /// Returns whether the earlier steps leave the floor as one region.
    pub fn is_floor_connected(&self) -> bool {
        self.connectivity.is_connected
    }

    /// Returns the effect that the current step has declared.
    pub fn get_connectivity_effect(&self) -> ConnectivityEffect {
        self.step.effect
    }

    /// Declares what the current step does to the floor's connectivity. The default is
    /// [`MaySplit`](ConnectivityEffect::MaySplit). The engine trusts the declaration.
    pub fn set_connectivity_effect(&mut self, effect: ConnectivityEffect) {
        self.step.effect = effect;
    }

    /// Sets whether the plan may promise one region, without changing how later steps compile. `false` is for an
    /// earlier [revision](Self::use_revision) whose cells must not change.
    pub fn set_connectivity_guaranteed(&mut self, is_guaranteed: bool) {
        self.connectivity.is_guarantee_withdrawn = !is_guaranteed;
    }

    /// Returns the sides, above 1, of the square agents that can travel between all positions where they fit.
    pub fn get_clearances(&self) -> &[i64] {
        &self.connectivity.clearances
    }

    /// Declares that after the current step, a square agent of this side can travel wherever it fits.
    pub fn add_clearance(&mut self, side: i64) {
        self.connectivity.clearances.push(side);
    }
}

/// The current step.
impl CompileContext {
    /// Returns the id of the current step.
    pub fn get_step_id(&self) -> &str {
        &self.step.id
    }

    /// Returns the name that reports give to a parameter of the current step: `ID.PARAMETER`.
    pub fn qualify_parameter(&self, parameter: &str) -> Arc<str> {
        format!("{}.{parameter}", self.step.id).into()
    }

    /// Adds advice on a value that is valid but unusual. The plan's explanation shows it.
    pub fn add_note(&mut self, message: impl Display) {
        self.step.notes.push(message.to_string());
    }

    /// Adds the warning "`parameter` has no effect `reason`" if `is_ignored`.
    pub fn warn_if_ignored(&mut self, is_ignored: bool, parameter: &str, reason: &str) {
        if is_ignored {
            self.step.warnings.push(format!("`{parameter}` has no effect {reason}"));
        }
    }

    /// Declares that no attempt can succeed. Unlike an error from `compile_step`, it lets a fallback take over.
    pub fn mark_infeasible(&mut self, reason: String) {
        self.step.infeasible_reason.get_or_insert(reason);
    }

    /// Returns whether the current step has a `mask` that it has not [taken](Self::take_mask).
    pub fn has_mask(&self) -> bool {
        self.step.mask.is_some()
    }

    /// Declares that the next op reads the step's `mask` and applies it itself. Otherwise the engine confines the
    /// step's last op to the mask.
    pub fn take_mask(&mut self) -> Option<PlaneId> {
        self.step.mask.take().inspect(|&mask| self.read_private_plane(mask))
    }

    /// Returns whether a correction from `revision` of the generation rules applies. Call it only where the
    /// correction may change the output, since the plan then records that revision.
    pub fn use_revision(&mut self, revision: u32) -> bool {
        let is_applicable = self.revision >= revision;
        if is_applicable {
            self.used_revision = self.used_revision.max(Some(revision));
        }
        is_applicable
    }
}

/// Cooperation between steps.
impl CompileContext {
    /// Returns the shared value of type `T`, after inserting its default if there is none.
    pub fn get_state<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        self.state.get_value_or_default()
    }

    /// Calls `work` with both this context and the shared value of type `T`. During the call, the context holds a
    /// default value in its place.
    pub fn with_state<T: Any + Default + Send + Sync, R>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> R {
        let mut state = take(self.get_state::<T>());
        let result = work(self, &mut state);
        *self.get_state() = state;
        result
    }

    /// Calls `hooks` after the current step, and before and after every later step.
    pub fn add_hooks(&mut self, hooks: &'static dyn StepHooks) {
        self.hooks.push(hooks);
    }
}
