//! Loads and renders the probes of a pass.

use delvegen_core::Rect;
use delvegen_core::grid::{Canvas, Field};

use super::AttemptExecution;
use super::stages::OpInvocation;
use crate::contract::{ProbeRenderer, Sector};
use crate::planner::Stage;
use crate::{Cache, ConstraintViolation, Error};

/// The probes of one sector, whose own sectors are in the cache.
pub(super) struct LoadedProbes<'a> {
    pub execution: &'a AttemptExecution<'a>,
    pub cache: &'a Cache,
    pub stage: &'a Stage,
    pub rects: &'a [Rect],
}

impl ProbeRenderer for LoadedProbes<'_> {
    fn render_probe(&self, index: usize, canvas: &mut Canvas) -> Result<Rect, ConstraintViolation> {
        let create_violation =
            |message: String| ConstraintViolation::new(&self.stage.step_id, "probes", message);
        let &rect = self.rects.get(index).ok_or_else(|| {
            create_violation(format!(
                "`index` = {index} is invalid: expected less than the {} probes",
                self.rects.len()
            ))
        })?;
        self.execution
            .render_block(self.cache, &self.stage.input, rect, canvas)
            .map_err(|error| create_violation(error.to_string()))?;
        Ok(rect)
    }
}

impl AttemptExecution<'_> {
    /// Returns the probes of one sector of the stage at `index`, clipped to the world, and brings the sectors that they
    /// read into the cache. The stage's own data dependencies must be in the cache.
    pub(super) fn load_probes(
        &self,
        cache: &mut Cache,
        index: usize,
        sector: Sector,
        square: Rect,
    ) -> Result<Vec<Rect>, Error> {
        let stage = &self.plan.stages[index];
        let Some(probes) = &stage.op.probes else { return Ok(Vec::new()) };
        let invocation = OpInvocation {
            sector,
            ..OpInvocation::new(square, stage.op.scale, self.get_sector_seeds(sector, 0))
        };
        let mut rects =
            (probes.list_rects)(&self.create_op_context(cache, index, &invocation, &mut Canvas::default()));
        for rect in &mut rects {
            *rect = rect.intersect_rect(self.get_bounds(probes.scale));
            Field::check_size(*rect)?;
            self.load_program_sectors(cache, &stage.input, *rect)?;
        }
        Ok(rects)
    }
}
