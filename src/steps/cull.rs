//! The `cull` and `despeckle` steps, which remove small regions of floor and of wall.

use delvegen_core::topology::{fill_small_holes, remove_small_regions};
use delvegen_engine::{CompileContext, CompileError, ConnectivityEffect, Reach, StepDefinition, parameters};

use crate::FLOOR;

/// The largest `min_area` for which a local op is cheaper than keeping the whole map in memory.
const MAX_LOCAL_AREA: u64 = 1024;
/// The estimated cost of labelling regions per 64-cell word: one loop over the cells, independent of the reach.
const LABELLING_COST_PER_WORD: u64 = 64;

parameters! {
    /// Turns small floor regions into wall. A floor that earlier steps guarantee to be one region is not modified.
    Cull {
        /// The minimum cell count of a floor region. Smaller regions become wall. A value above 1024 requires the
        /// whole map in memory.
        min_area: u64 = 5,
        /// The plane to modify.
        layer: String = FLOOR.into(),
    }
}

parameters! {
    /// Turns small wall regions into floor, unless they touch the edge of the map.
    Despeckle {
        /// The minimum cell count of a wall region. Smaller regions become floor. A value above 1024 requires the
        /// whole map in memory.
        min_area: u64 = 5,
        /// The plane to modify.
        layer: String = FLOOR.into(),
    }
}

/// Returns the reach that is needed to decide whether a cell's region has at least `min_area` cells.
fn choose_reach(min_area: u64, context: &CompileContext) -> Result<Reach, CompileError> {
    if min_area <= MAX_LOCAL_AREA {
        // A region of at least n cells has n cells within n - 1 moves of any of its cells.
        return Ok(Reach::Local(min_area.saturating_sub(1) as i64));
    }
    context.require_whole_map(&format!("lower `min_area` from {min_area} to at most {MAX_LOCAL_AREA}"))?;
    Ok(Reach::Whole)
}

impl StepDefinition for Cull {
    const OP: &'static str = "cull";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let min_area = self.min_area;
        let plane_id = context.edit_plane(&self.layer)?;
        if context.is_floor_connected() && self.layer == FLOOR {
            return Ok(());
        }
        let reach = choose_reach(min_area, context)?;
        context
            .add_op(reach, move |op| {
                remove_small_regions(op.canvas.get_plane_mut(plane_id), min_area);
                Ok(())
            })
            .set_cost_per_word(LABELLING_COST_PER_WORD);
        Ok(())
    }
}

impl StepDefinition for Despeckle {
    const OP: &'static str = "despeckle";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let min_area = self.min_area;
        let plane_id = context.edit_plane(&self.layer)?;
        context.set_connectivity_effect(ConnectivityEffect::Preserves);
        let reach = choose_reach(min_area, context)?;
        context
            .add_op(reach, move |op| {
                fill_small_holes(op.canvas.get_plane_mut(plane_id), min_area);
                Ok(())
            })
            .set_cost_per_word(LABELLING_COST_PER_WORD);
        Ok(())
    }
}
