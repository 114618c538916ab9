//! Access to sector data from outside the plan, such as to collect the objects of a window.

use std::any::Any;
use std::sync::Arc;

use delvegen_core::Rect;

use super::AttemptExecution;
use crate::contract::{PassResult, Sector, SectorData};
use crate::planner::Plan;
use crate::{Cache, Error};

/// Computes and reads the data of passes while a window is [rendered](super::Executor::render_window).
pub struct DataLoader<'a> {
    pub(super) execution: AttemptExecution<'a>,
    pub(super) cache: &'a mut Cache,
}

/// The result of a pass in one sector.
pub struct LoadedData<'a, T> {
    /// The data.
    pub value: &'a T,
    /// The rules that were relaxed to compute it.
    pub relaxed_rules: &'a [Arc<str>],
}

impl<'a> DataLoader<'a> {
    /// Returns the plan of the attempt that is being rendered.
    #[inline]
    pub fn get_plan(&self) -> &'a Plan {
        self.execution.plan
    }

    /// Computes those of the distinct `sectors` of `pass` that are not cached. The pass must be part of the schedule,
    /// and the [last of its fused group](Plan::find_fused_result).
    ///
    /// # Errors
    ///
    /// Returns an error if an op fails, or if the job is cancelled.
    pub fn load_sectors<T>(
        &mut self,
        pass: PassResult<T>,
        mut sectors: impl Iterator<Item = Sector>,
    ) -> Result<(), Error> {
        self.execution.load_sectors(self.cache, pass.get_stage_index(), &mut sectors)
    }

    /// Computes the data of `pass` in the sectors that overlap `cells`, and returns it row by row. The pass must be as for
    /// [`Self::load_sectors`].
    ///
    /// # Errors
    ///
    /// As [`Self::load_sectors`].
    pub fn load_data_in<T: SectorData>(
        &mut self,
        pass: PassResult<T>,
        cells: Rect,
    ) -> Result<impl Iterator<Item = &T>, Error> {
        let sectors = pass.dependency.iter_sectors(cells, 1);
        self.load_sectors(pass, sectors.clone())?;
        let loader = &*self;
        Ok(sectors.filter_map(move |sector| Some(loader.get_data(pass, sector)?.value)))
    }

    /// Returns the result of `pass` in a sector that has been [loaded](Self::load_sectors). For data of the whole map,
    /// `sector` is ignored.
    pub fn get_data<T: SectorData>(&self, pass: PassResult<T>, sector: Sector) -> Option<LoadedData<'_, T>> {
        let output = self.cache.get_pass_output(pass.get_stage_index(), pass.dependency.partition, sector)?;
        let value = (output.data.as_deref()? as &dyn Any).downcast_ref()?;
        Some(LoadedData {
            value,
            relaxed_rules: &self.execution.executor.plans.get(output.plan_index)?.relaxed_rules,
        })
    }
}
