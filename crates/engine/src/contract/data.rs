//! Typed data that passes compute for each sector, and that later ops read.

use std::any::Any;
use std::marker::PhantomData;

use delvegen_core::{Rect, memory};

use super::op::OpBody;
use super::{CompileContext, Op, OpContext, OpResult, Reach, Sector, SectorGrid};

/// A value that is computed and cached for each sector, such as a list of points.
///
/// `impl SectorData for MyType {}` is enough. Override the methods to reuse allocations and to let the cache
/// account for them.
pub trait SectorData: Any + Clone + Default + Send + Sync {
    /// Resets a recycled value before the first pass.
    fn reset_to_default(&mut self) {
        *self = Self::default();
    }

    /// Copies the result of the previous pass into a recycled value.
    fn copy_from(&mut self, source: &Self) {
        self.clone_from(source);
    }

    /// Returns the number of bytes that the value has allocated.
    fn count_heap_bytes(&self) -> u64 {
        0
    }
}

/// How the world is divided for a kind of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    /// There is one value for the whole of a bounded map.
    Whole,
    /// There is one value for each sector. The grid's halo is ignored.
    Sectors(SectorGrid),
}

impl Partition {
    /// Returns the reach of an op that runs once for each value, and sees `halo` cells around each sector.
    pub fn to_reach(self, halo: u32) -> Reach {
        match self {
            Self::Whole => Reach::Whole,
            Self::Sectors(grid) => Reach::Sector(grid.with_halo(halo)),
        }
    }
}

/// A kind of sector data, from [`CompileContext::declare_data`].
pub struct DataId<T> {
    pub(crate) index: usize,
    partition: Partition,
    scale: i64,
    data_type: PhantomData<fn() -> T>,
}

impl<T> DataId<T> {
    /// Returns the partition that the data was declared with.
    pub fn get_partition(self) -> Partition {
        self.partition
    }
}

impl<T> Clone for DataId<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DataId<T> {}

/// The data as one pass left it, and the radius within which an op reads it. See [`OpContext::iter_data`].
pub struct PassResult<T> {
    pub(crate) dependency: DataDependency,
    data_type: PhantomData<fn() -> T>,
}

impl<T> PassResult<T> {
    /// Returns the index of the pass among the plan's stages.
    pub fn get_stage_index(self) -> usize {
        self.dependency.stage
    }

    pub(crate) fn with_stage_index(self, stage: usize) -> Self {
        Self { dependency: DataDependency { stage, ..self.dependency }, ..self }
    }
}

impl<T> Clone for PassResult<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for PassResult<T> {}

/// A [`PassResult`] without its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DataDependency {
    pub data_index: usize,
    /// The index of the pass that produces the data.
    pub stage: usize,
    pub partition: Partition,
    /// The scale of the samples in which `partition` is defined.
    pub scale: i64,
    /// The number of sectors beyond `margin` that are read.
    pub radius: u32,
    /// The number of cells around the op's area whose sectors are read.
    pub margin: u32,
}

impl DataDependency {
    /// Returns the samples of the data's scale that cover `area` and the margin. `area` is in samples of `area_scale`.
    pub fn get_covering_samples(self, area: Rect, area_scale: i64) -> Rect {
        if (area_scale, self.scale, self.margin) == (1, 1, 0) {
            return area;
        }
        let cells = Rect { x1: area.x1 + 1, y1: area.y1 + 1, ..area }.to_sampled_cells(area_scale);
        Rect { x1: cells.x1 - 1, y1: cells.y1 - 1, ..cells }
            .with_margin(self.margin.into())
            .to_block_coordinates(self.scale)
    }

    /// Iterates over the sectors whose data an op on `area` reads. `area` is in samples of `area_scale`.
    pub fn iter_sectors(self, area: Rect, area_scale: i64) -> impl Iterator<Item = Sector> + Clone {
        let (columns, rows) = match self.partition {
            Partition::Whole => (0..=0, 0..=0),
            Partition::Sectors(grid) => {
                grid.get_index_ranges(self.get_covering_samples(area, area_scale), self.radius)
            }
        };
        rows.flat_map(move |row| columns.clone().map(move |column| (column, row)))
    }
}

/// The cached data that an op can read.
pub(crate) trait DataStore {
    fn get_data(&self, stage: usize, partition: Partition, sector: Sector) -> Option<&dyn ErasedData>;
}

/// The object-safe form of [`SectorData`].
pub(crate) trait ErasedData: Any + Send + Sync {
    fn count_bytes(&self) -> u64;
}

impl<T: SectorData> ErasedData for T {
    fn count_bytes(&self) -> u64 {
        size_of::<T>() as u64 + self.count_heap_bytes()
    }
}

type DataSlot = Option<Box<dyn ErasedData>>;
type PassFunction = dyn Fn(OpContext<'_>, &mut DataSlot) -> OpResult + Send + Sync;

/// An op that modifies sector data.
pub(crate) struct PassBody {
    pub data_index: usize,
    /// The result of the previous pass over the same data, if there is one.
    pub previous: Option<DataDependency>,
    /// Sets a slot to a copy of the previous pass's result, or to the default.
    pub initialize: fn(&mut DataSlot, Option<&dyn ErasedData>),
    pub run: Box<PassFunction>,
}

/// Returns the value in `slot`, after replacing any value of another type by the default.
fn get_or_replace_data<T: SectorData>(slot: &mut DataSlot) -> &mut T {
    slot.take_if(|data| !(&**data as &dyn Any).is::<T>());
    let data: &mut dyn Any = &mut **slot.get_or_insert_with(|| Box::new(T::default()));
    data.downcast_mut().unwrap_or_else(|| unreachable!("a value of another type has just been replaced"))
}

fn initialize_data<T: SectorData>(slot: &mut DataSlot, previous: Option<&dyn ErasedData>) {
    let data = get_or_replace_data::<T>(slot);
    match previous.and_then(|previous| (previous as &dyn Any).downcast_ref::<T>()) {
        Some(previous) => {
            memory::require_available_memory(
                previous.count_heap_bytes().saturating_sub(data.count_heap_bytes()),
            );
            data.copy_from(previous);
        }
        None => data.reset_to_default(),
    }
}

impl CompileContext {
    /// Declares a kind of data with one `T` for each part of `partition`. [`add_pass`](Self::add_pass) computes it.
    /// `partition` is in samples of the current scale, and so are the passes.
    pub fn declare_data<T: SectorData>(&mut self, partition: Partition) -> DataId<T> {
        self.latest_passes.push(None);
        DataId {
            index: self.latest_passes.len() - 1,
            partition,
            scale: self.get_scale().into(),
            data_type: PhantomData,
        }
    }

    /// Adds a pass: an op that modifies the data of each sector, starting from the previous pass's result or from
    /// the default. Like any op, it may use the layers and data that were declared since the last one. Its layers
    /// cover the sector's square and `halo` cells around it.
    pub fn add_pass<T: SectorData>(
        &mut self,
        data: DataId<T>,
        halo: u32,
        pass: impl Fn(OpContext<'_>, &mut T) -> OpResult + Send + Sync + 'static,
    ) -> &mut Op {
        let previous = self.get_latest_pass(data).map(|input| input.dependency);
        let stage_index = self.count_ops();
        if let Some(latest_pass) = self.latest_passes.get_mut(data.index) {
            *latest_pass = Some(stage_index);
        }
        let body = PassBody {
            data_index: data.index,
            previous,
            initialize: initialize_data::<T>,
            run: Box::new(move |op, slot| pass(op, get_or_replace_data(slot))),
        };
        let op = self.push_op(data.partition.to_reach(halo), OpBody::Pass(body));
        op.scale = data.scale;
        op
    }

    /// Returns the result of the latest pass over `data`, without declaring that the next op reads it.
    pub fn get_latest_pass<T>(&self, data: DataId<T>) -> Option<PassResult<T>> {
        let stage = (*self.latest_passes.get(data.index)?)?;
        let dependency = DataDependency {
            data_index: data.index,
            stage,
            partition: data.partition,
            scale: data.scale,
            radius: 0,
            margin: 0,
        };
        Some(PassResult { dependency, data_type: PhantomData })
    }

    /// Returns whether the latest op, of this step or an earlier one, is a pass over `data`.
    pub fn is_latest_op_pass<T>(&self, data: DataId<T>) -> bool {
        self.get_latest_pass(data).is_some_and(|pass| pass.dependency.stage + 1 == self.count_ops())
    }

    /// Declares that the next op reads `data` as the latest pass left it: in the sectors that overlap the op's
    /// area, and in those within `radius` sectors of them.
    ///
    /// # Errors
    ///
    /// Returns an error if no pass has computed `data`, or if `radius` exceeds
    /// [`limits::MAX_DATA_RADIUS`](crate::limits::MAX_DATA_RADIUS).
    pub fn read_data<T>(
        &mut self,
        data: DataId<T>,
        radius: u32,
    ) -> Result<PassResult<T>, crate::CompileError> {
        delvegen_core::ArgumentError::check_limit(
            "the `radius` of `read_data`",
            radius.into(),
            crate::limits::MAX_DATA_RADIUS.into(),
        )?;
        self.declare_data_read(data, radius, 0)
    }

    /// As [`read_data`](Self::read_data), for the sectors within `margin` cells of the op's area. An op of
    /// [`Reach::Cell`] or [`Reach::Local`] must make each cell depend only on the sectors within `margin` of that cell.
    ///
    /// # Errors
    ///
    /// Returns an error if no pass has computed `data`.
    pub fn read_data_within<T>(
        &mut self,
        data: DataId<T>,
        margin: u32,
    ) -> Result<PassResult<T>, crate::CompileError> {
        self.declare_data_read(data, 0, margin)
    }

    fn declare_data_read<T>(
        &mut self,
        data: DataId<T>,
        radius: u32,
        margin: u32,
    ) -> Result<PassResult<T>, crate::CompileError> {
        let mut input =
            self.get_latest_pass(data).ok_or("`read_data` needs an earlier `add_pass` over the same data")?;
        (input.dependency.radius, input.dependency.margin) = (radius, margin);
        self.pending.data_reads.push(input.dependency);
        Ok(input)
    }
}
