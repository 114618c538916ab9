//! Estimates the work that a small window needs, to reject steps whose halos multiply.
//!
//! Each sector recomputes the local stages before it over its whole halo, and each sector stage in a chain needs
//! another ring of sectors from the one before. Neither shows in the sum of the reaches.

use delvegen_core::Rect;
use delvegen_core::grid::Slot;

use super::{Program, Stage};
use crate::contract::{Op, OpBody, Partition, Probes, Reach};
use crate::{PlanError, limits};

const WINDOW_SIDE: i64 = 16;
const SECTOR_HINT: &str = "use fewer sector steps such as `connect`, a larger `sector`, or a smaller `halo`, `max`, `radius` or `iterations`";
const COARSE_HINT: &str = "use a larger `scale` or `node_spacing` here or in an earlier step, or a smaller `max_length`. A \
                           coarse step is fast only on layers that come from pointwise steps, such as `noise` and `formula`";

/// Returns an error for the first stage whose output exceeds [`limits::MAX_WINDOW_WORK`].
pub(super) fn check_sector_work(stages: &[Stage], bounds: Rect) -> Result<(), PlanError> {
    for index in (0..stages.len()).filter(|&index| !stages[index].is_fused) {
        let work = estimate_work(&stages[..=index], bounds);
        if work > limits::MAX_WINDOW_WORK {
            let message = format!(
                "the steps up to here need an estimated {work} cell operations for one {WINDOW_SIDE}x{WINDOW_SIDE} window, \
                 which exceeds the limit of {}; {}",
                limits::MAX_WINDOW_WORK,
                if stages[index].op.scale > 1 { COARSE_HINT } else { SECTOR_HINT }
            );
            return Err(PlanError::from_step_error(&stages[index].step_id, message));
        }
    }
    Ok(())
}

struct WorkEstimate<'a> {
    stages: &'a [Stage],
    bounds: Rect,
    /// For each sector stage, the samples that later stages read from it.
    required: Vec<Option<Rect>>,
    work: u64,
}

/// Estimates the work for the last stage's output in a window at the centre of `bounds`. Whole-map stages count as
/// 0, since their work depends on the map's size and has its own limit.
fn estimate_work(stages: &[Stage], bounds: Rect) -> u64 {
    let mut estimate = WorkEstimate { stages, bounds, required: vec![None; stages.len()], work: 0 };
    let last = stages.len() - 1;
    let scale = stages[last].op.scale;
    let window = estimate.get_central_square(WINDOW_SIDE, scale);
    if stages[last].op.reach.is_cached() {
        estimate.require_samples(last, window);
    } else {
        estimate.add_program(&Program::new(stages, &stages[last].op.writes, scale), 1, WINDOW_SIDE, window);
    }
    for (index, stage) in stages.iter().enumerate().rev() {
        let (Some(required), Reach::Sector(grid)) = (estimate.required[index], stage.op.reach) else {
            continue;
        };
        let (sector_count, squares) = grid.get_coverage(required);
        let views =
            squares.with_margin(grid.get_halo()).intersect_rect(bounds.to_inner_samples(stage.op.scale));
        estimate.add_op(&stage.op, sector_count, count_block_cells(grid.get_view_size(), views));
        match &stage.op.probes {
            // Probes may be anywhere, so the sectors that they need are counted for one probe.
            Some(Probes { scale, estimate: (count, side), .. }) => {
                let side = (*side).min(limits::MAX_REACH as u64) as i64;
                let probe = estimate.get_central_square(side, *scale);
                estimate.add_program(&stage.input, sector_count.saturating_mul(*count), side, probe);
            }
            None => estimate.add_program(&stage.input, sector_count, grid.get_view_size(), views),
        }
        estimate.require_data(stage, squares, stage.op.scale);
    }
    estimate.work
}

impl WorkEstimate<'_> {
    /// Returns a square of about `side` samples at the centre of the world.
    fn get_central_square(&self, side: i64, scale: i64) -> Rect {
        let bounds = self.bounds.to_inner_samples(scale);
        Rect::new_square(bounds.get_center(), 0).with_margin_unclamped((side + 1) / 2).intersect_rect(bounds)
    }

    fn require_samples(&mut self, stage: usize, samples: Rect) {
        let samples = samples.intersect_rect(self.bounds.to_inner_samples(self.stages[stage].op.scale));
        self.required[stage] = Some(self.required[stage].map_or(samples, |known| known.union_rect(samples)));
    }

    /// Requires the sector data that `stage` reads when it runs on `area`, which is in samples of `scale`.
    fn require_data(&mut self, stage: &Stage, area: Rect, scale: i64) {
        for dependency in stage.iter_data_dependencies() {
            if let Partition::Sectors(grid) = dependency.partition {
                let samples = dependency.get_covering_samples(area, scale);
                self.require_samples(
                    dependency.stage,
                    samples.with_margin(i64::from(dependency.radius) * grid.get_size()),
                );
            }
        }
    }

    fn add_op(&mut self, op: &Op, block_count: u64, block_cells: u64) {
        let cost = block_count.saturating_mul(block_cells).saturating_mul(get_cost_per_word(op)) / 64;
        self.work = self.work.saturating_add(cost);
    }

    /// Adds `block_count` runs of `program`, on blocks of side `block_side` that together cover `area`.
    fn add_program(&mut self, program: &Program, block_count: u64, block_side: i64, area: Rect) {
        let canvas =
            area.with_margin(program.margin).intersect_rect(self.bounds.to_inner_samples(program.scale));
        let block_cells = count_block_cells(block_side + 2 * program.margin, canvas);
        for entry in program.iter_stages() {
            let stage = &self.stages[entry.stage];
            let required = area.with_margin(entry.margin);
            if let Some(source) = &entry.source {
                let source_side =
                    ((block_side + 2 * entry.margin).saturating_mul(program.scale) / source.scale + 2)
                        .min(1 << 40);
                self.add_program(
                    source,
                    block_count,
                    source_side,
                    source.get_source_rect(required, program.scale, self.bounds),
                );
            } else if stage.op.reach.is_cached() {
                self.require_samples(entry.stage, required);
            } else {
                self.add_op(&stage.op, block_count, block_cells);
                self.require_data(stage, required, program.scale);
            }
        }
    }
}

/// Returns the number of cells in a square block of this `side` that is clipped to the size of `area`.
fn count_block_cells(side: i64, area: Rect) -> u64 {
    area.width().min(side as u64).saturating_mul(area.height().min(side as u64))
}

fn get_cost_per_word(op: &Op) -> u64 {
    let writes_field = op.writes.iter().any(|slot| matches!(slot, Slot::Field(_)));
    op.cost_per_word.unwrap_or(match (op.reach, &op.body) {
        (_, OpBody::Pass(_)) => 4 * 64,
        (Reach::Local(radius), _) if !writes_field => 1 + radius as u64,
        _ => 64,
    })
}

impl super::Plan {
    /// Returns the largest estimate, over its stages, of the work that [`limits::MAX_WINDOW_WORK`] limits.
    pub fn estimate_window_work(&self) -> u64 {
        (1..=self.stages.len())
            .map(|count| estimate_work(&self.stages[..count], self.bounds))
            .max()
            .unwrap_or(0)
    }
}
