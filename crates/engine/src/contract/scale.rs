//! Coarse steps, whose layers have one sample for every `scale` x `scale` cells.

use delvegen_core::grid::Slot;

use super::{CompileContext, Op, Reach, SectorGrid};
use crate::{CompileError, limits};

/// The minimum side, in samples, of the sectors in which the output of a coarse local op is cached.
const MIN_CACHED_SECTOR_SIZE: u32 = 128;

/// Scales.
impl CompileContext {
    /// Returns the distance, in cells, between the samples of the next op. It starts as the step's `scale`.
    pub fn get_scale(&self) -> u32 {
        self.step.scale.max(1)
    }

    /// Sets the distance, in cells, between the samples of the step's later ops. Their reaches, sectors and
    /// [bounds](Self::get_bounds) are then in samples.
    ///
    /// An op can read a layer of any other scale. A coarser field is interpolated bilinearly, and a coarser plane has
    /// the value of the nearest sample.
    ///
    /// # Errors
    ///
    /// Returns an error if `scale` is 0 or exceeds [`limits::MAX_SCALE`].
    pub fn set_scale(&mut self, scale: u32) -> Result<(), CompileError> {
        check_scale(scale.into())?;
        self.step.scale = scale;
        Ok(())
    }

    /// Returns whether each cell of `slot` depends only on its position, as the earlier steps left it. Such a layer
    /// costs the same for each sample at any scale.
    pub fn is_pointwise(&self, slot: Slot) -> bool {
        self.pointwise_slots.contains(&slot)
    }

    /// Updates the result of [`Self::is_pointwise`] for the outputs of `op`.
    pub(crate) fn track_pointwise_slots(&mut self, op: &Op) {
        let is_pointwise = op.allows_any_scale
            && op.scale == 1
            && op.data_reads.is_empty()
            && op.reads.iter().all(|&slot| self.is_pointwise(slot));
        self.pointwise_slots.retain(|slot| !op.writes.contains(slot));
        self.pointwise_slots.extend(op.writes.iter().filter(|_| is_pointwise));
    }

    /// If the last op of the step is coarse and local, adds an op that keeps its output in the cache. Otherwise each
    /// block of cells would compute the op's whole margin again.
    pub(crate) fn cache_coarse_output(&mut self) -> Result<(), CompileError> {
        let Some(&Op { reach: Reach::Local(radius @ 1..), scale: scale @ 2.., ref writes, .. }) =
            self.step.ops.last()
        else {
            return Ok(());
        };
        (self.pending.reads, self.pending.writes) = (writes.clone(), writes.clone());
        self.step.scale = scale as u32;
        let grid = SectorGrid::new(
            self.get_bounds(),
            MIN_CACHED_SECTOR_SIZE.max(radius.min(limits::MAX_REACH) as u32),
        )?;
        self.add_op(Reach::Sector(grid), |_| Ok(())).set_cost_per_word(1);
        Ok(())
    }
}

pub(crate) fn check_scale(scale: i64) -> Result<(), CompileError> {
    if (1..=limits::MAX_SCALE.into()).contains(&scale) {
        return Ok(());
    }
    Err(CompileError::new_invalid_parameter("scale", scale, format!("1 to {} cells", limits::MAX_SCALE)))
}
