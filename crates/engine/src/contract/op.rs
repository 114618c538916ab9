//! Ops: the units of work that a step compiles to.

use std::any::Any;
use std::sync::Arc;

use delvegen_core::grid::{Canvas, RowsViewMut, Slot};
use delvegen_core::{Rect, Seed};

use super::data::PassBody;
use super::probes::{ProbeRenderer, Probes};
use super::{DataDependency, DataStore, PassResult, Sector, SectorData, SectorGrid};
use crate::ConstraintViolation;

/// The result of running an op.
pub type OpResult = Result<(), ConstraintViolation>;

/// The input cells that one output cell of an op depends on. The planner sums the reaches to find the margin that a
/// window needs, so an op that reads further than it declares gives different cells in different windows.
///
/// An op of `Cell` or `Local` also runs on margin cells whose inputs are unspecified and whose outputs are discarded.
/// It must accept any input value, since an error that depends on one would depend on the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Only the same cell. Consecutive ops of this reach run together on a strip of rows, which is
    /// [`OpContext::area`], and must write no other rows.
    Cell,
    /// The cells within this many columns and rows. The op runs on a block that includes this margin, and its
    /// output within the margin of the block's edge is discarded.
    Local(i64),
    /// One sector of the grid and its halo. The op runs once for each sector, on a copy of those cells, and the
    /// outputs are combined by its [`MergeMode`].
    Sector(SectorGrid),
    /// The whole of a bounded map. See [`CompileContext::require_whole_map`](super::CompileContext::require_whole_map).
    Whole,
}

impl Reach {
    /// Returns whether the op runs before the blocks that need it, which then copy its output from the cache.
    #[inline]
    pub fn is_cached(self) -> bool {
        matches!(self, Self::Sector(_) | Self::Whole)
    }
}

/// How the outputs of a sector op are combined where the halos of sectors overlap other sectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MergeMode {
    /// A cell of a plane is set if any sector sets it, so a sector can dig into its halo. With a halo, it is invalid
    /// for fields and materials.
    #[default]
    Or,
    /// Each cell has the value from the sector whose square contains it, so the halo is read-only.
    Replace,
    /// Each cell has the minimum over the sectors whose square or halo contains it. For a plane, that is AND.
    /// The op must write its halo too.
    Min,
    /// Each cell has the maximum over the sectors whose square or halo contains it. For a plane, that is OR.
    /// The op must write its halo too.
    Max,
}

/// What happens when a sector or whole-map op returns a [`ConstraintViolation`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RetryPolicy {
    /// The request fails.
    #[default]
    Never,
    /// A sector op runs again with another [sector seed](OpContext::get_sector_seed). For a whole-map op, the
    /// whole map is generated again from another seed.
    Reseed,
    /// As `Reseed`, and a sector that exhausts its attempts then tries each relaxed plan. The step must report
    /// [the rules that were relaxed](crate::LoadedData::relaxed_rules).
    ReseedThenRelax,
}

/// The effect of a step that writes the floor on the guarantee that the floor is one region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConnectivityEffect {
    /// It may split a region, so it is rejected after a step that `Connects`.
    #[default]
    MaySplit,
    /// If the floor is one region, it stays one region.
    Preserves,
    /// It replaces the floor with one region, which later steps may split.
    ReplacesWithConnected,
    /// Its purpose is to make the floor one region, which later steps may not split. A whole-map op of such a step
    /// fails if there is no floor.
    Connects,
}

/// A unit of a step's work: a function, its reach, and the layers and data that it reads and writes.
pub struct Op {
    pub(crate) reach: Reach,
    pub(crate) reads: Vec<Slot>,
    pub(crate) writes: Vec<Slot>,
    pub(crate) data_reads: Vec<DataDependency>,
    pub(crate) body: OpBody,
    pub(crate) merge_mode: MergeMode,
    pub(crate) retry_policy: RetryPolicy,
    pub(crate) cost_per_word: Option<u64>,
    /// Whether it is a pass that may be fused with the pass before it.
    pub(crate) is_fusable: bool,
    /// The distance between its samples, in cells.
    pub(crate) scale: i64,
    /// Whether it can also run at any other scale.
    pub(crate) allows_any_scale: bool,
    pub(crate) probes: Option<Probes>,
    /// A function that is equivalent to `body`, if the op only writes one field.
    pub(crate) field_source: Option<Arc<FieldSource>>,
}

/// A function that fills any rows of a field from the step's seed and the scale alone.
pub(crate) type FieldSource = dyn Fn(Seed, i64, RowsViewMut<'_, f32>) + Send + Sync;

pub(crate) enum OpBody {
    Cells(Box<dyn Fn(OpContext<'_>) -> OpResult + Send + Sync>),
    Pass(PassBody),
}

impl Op {
    /// Sets how the outputs of overlapping sectors are combined.
    pub fn set_merge_mode(&mut self, merge_mode: MergeMode) -> &mut Self {
        self.merge_mode = merge_mode;
        self
    }

    /// Sets what happens when the op returns an error. Only sector and whole-map ops can be retried.
    pub fn set_retry_policy(&mut self, retry_policy: RetryPolicy) -> &mut Self {
        self.retry_policy = retry_policy;
        self
    }

    /// Sets the estimated cost of 64 cells, for [`limits::MAX_WINDOW_WORK`](crate::limits::MAX_WINDOW_WORK). One bit-parallel
    /// iteration costs 1, and a simple loop over the cells 64.
    pub fn set_cost_per_word(&mut self, cost: u64) -> &mut Self {
        self.cost_per_word = Some(cost);
        self
    }

    /// Declares that this op of [`Reach::Cell`] multiplies its coordinates by [`OpContext::scale`], or does not use them.
    /// A coarse step that reads its output then evaluates it only at the coarse samples.
    pub fn allow_any_scale(&mut self) -> &mut Self {
        self.allows_any_scale = true;
        self
    }

    /// Returns the scale of the layers that the op reads.
    pub(crate) fn get_input_scale(&self) -> i64 {
        self.probes.as_ref().map_or(self.scale, |probes| probes.scale)
    }

    /// Fuses this pass with the op before it, if both are retried passes over the same data and this one reads no
    /// neighbour's copy of that data. Fused passes run and are retried as one, so a violation in this pass also
    /// repeats the earlier one. They share one copy of the layers, with the largest of their halos.
    pub fn fuse_with_previous(&mut self) -> &mut Self {
        self.is_fusable = true;
        self
    }

    /// Returns whether `other` has the same reach, inputs, outputs and policies.
    pub(crate) fn has_same_declarations(&self, other: &Self) -> bool {
        self.reach == other.reach
            && (self.scale, self.get_input_scale()) == (other.scale, other.get_input_scale())
            && self.reads == other.reads
            && self.writes == other.writes
            && self.data_reads == other.data_reads
            && self.merge_mode == other.merge_mode
            && self.retry_policy == other.retry_policy
    }

    pub(crate) fn get_pass(&self) -> Option<&PassBody> {
        match &self.body {
            OpBody::Pass(pass) => Some(pass),
            OpBody::Cells(_) => None,
        }
    }
}

/// The seeds of one run of an op, before they are combined with the step's id.
#[derive(Clone, Copy)]
pub(crate) struct OpSeeds {
    pub root: Seed,
    pub world: Seed,
    pub sector: Seed,
}

/// The arguments of one run of an op.
pub struct OpContext<'a> {
    /// The layers that the op declared. They are addressed by world coordinates. A layer that the op writes without
    /// reading starts at zero in a sector or whole-map op, and with unspecified values in any other.
    pub canvas: &'a mut Canvas,
    /// The cells to compute: a strip, a block with its margin, a sector's square without its halo, or the map.
    pub area: Rect,
    /// The distance between adjacent samples of `canvas` and `area`, in cells. The sample `(x, y)` is at the cell
    /// `(x * scale, y * scale)`. It is 1 unless the step is coarse, or the op [allows any scale](Op::allow_any_scale).
    pub scale: i64,
    /// The step's seed, which is the same in every block and sector. Hash it with coordinates for random values.
    pub seed: Seed,
    pub(crate) sector: Sector,
    pub(crate) step_key: i64,
    pub(crate) seeds: &'a OpSeeds,
    pub(crate) data_reads: &'a [DataDependency],
    pub(crate) data_store: &'a dyn DataStore,
    pub(crate) probe_renderer: Option<&'a dyn ProbeRenderer>,
}

impl<'a> OpContext<'a> {
    /// Returns the column and row of the sector, or `(0, 0)` unless this is a sector op.
    #[inline]
    pub fn get_sector(&self) -> Sector {
        self.sector
    }

    /// Returns the step's seed for this sector and attempt. Unless this is a sector op, it equals `seed`.
    #[inline]
    pub fn get_sector_seed(&self) -> Seed {
        self.seeds.sector.mix_index(self.step_key)
    }

    /// Returns the seed of this sector and attempt that all steps share, for a choice that must not depend on
    /// which step makes it.
    #[inline]
    pub fn get_shared_sector_seed(&self) -> Seed {
        self.seeds.sector
    }

    /// Returns a seed of the step that depends only on the seed that the caller passed, so it is the same in every
    /// attempt at the map.
    #[inline]
    pub fn get_root_seed(&self) -> Seed {
        self.seeds.root.mix_index(self.step_key)
    }

    /// Iterates, row by row, over the data of the sectors that overlap `area` and of those within the radius or margin of
    /// `input`. The op must have declared `input` with [`read_data`](super::CompileContext::read_data);
    /// otherwise the iterator is empty.
    pub fn iter_data<T: SectorData>(&self, input: PassResult<T>) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let (data_store, dependency) = (self.data_store, input.dependency);
        // Undeclared data is in the cache only after some requests, so it is never returned.
        let is_declared = self.data_reads.contains(&dependency);
        dependency.iter_sectors(self.area, self.scale).take_while(move |_| is_declared).filter_map(
            move |sector| {
                (data_store.get_data(dependency.stage, dependency.partition, sector)? as &dyn Any)
                    .downcast_ref()
            },
        )
    }

    /// Returns a context for a nested call, which borrows this one's canvas.
    pub(crate) fn reborrow(&mut self) -> OpContext<'_> {
        OpContext { canvas: self.canvas, ..*self }
    }
}
