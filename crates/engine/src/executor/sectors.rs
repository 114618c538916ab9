//! Brings the sectors that a program or an op reads into the cache.

use delvegen_core::grid::{Canvas, Slot};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{Rect, check_cancellation, memory, parallel};

use super::AttemptExecution;
use super::probes::LoadedProbes;
use super::retry::{FailureLog, retry_until_success};
use super::stages::OpInvocation;
use crate::cache::StageOutput;
use crate::contract::{OpSeeds, Partition, Reach, RetryPolicy, Sector, SectorGrid};
use crate::planner::{Program, Stage};
use crate::{Cache, Error};

/// A sector's allocations are too small to be checked individually, so memory is checked for a group of sectors:
/// at the start of each part of a window, and again after this many.
const SECTORS_PER_MEMORY_CHECK: usize = 32;
pub(super) const SECTOR_GROUP_BYTES: u64 = 8 << 20;

/// The maximum ratio of the cells of a shared input to those of the separate inputs of its sectors.
const MAX_SHARED_WORK_RATIO: f64 = 0.85;
const MAX_SHARED_CELLS: u64 = 1 << 27;

/// The planes that a group of adjacent sectors reads. It has a type of its own, so that the scratch pool never
/// uses its large allocations for a block.
#[derive(Default)]
struct SharedInput(Canvas);

/// The source of the layers that the op of one sector reads.
#[derive(Clone, Copy)]
enum SectorInput<'a> {
    /// They are rendered for this sector alone.
    Separate,
    /// They are cropped from a canvas that covers several sectors.
    Shared(&'a Canvas),
    /// The op renders these rectangles on demand.
    Probes(&'a [Rect]),
}

impl AttemptExecution<'_> {
    /// Brings into the cache every sector that `program` will copy or read for `rect`.
    pub(super) fn load_program_sectors(
        &self,
        cache: &mut Cache,
        program: &Program,
        rect: Rect,
    ) -> Result<(), Error> {
        if rect.is_empty() {
            return Ok(());
        }
        for entry in program.iter_stages() {
            let (stage, required) = (&self.plan.stages[entry.stage], rect.with_margin(entry.margin));
            match (&entry.source, stage.op.reach) {
                (Some(source), _) => self.load_program_sectors(
                    cache,
                    source,
                    source.get_source_rect(required, program.scale, self.plan.bounds),
                )?,
                (None, Reach::Sector(grid)) => {
                    self.load_sectors(cache, entry.stage, &mut grid.iter_overlapping_sectors(required))?
                }
                (None, Reach::Whole) => {}
                (None, Reach::Cell | Reach::Local(_)) => {
                    self.load_data_dependencies(cache, stage, &[required], program.scale)?
                }
            }
        }
        Ok(())
    }

    /// Brings into the cache the sector data that `stage` reads when it runs on each of `areas`, which are in samples
    /// of `scale`.
    #[inline]
    pub(super) fn load_data_dependencies(
        &self,
        cache: &mut Cache,
        stage: &Stage,
        areas: &[Rect],
        scale: i64,
    ) -> Result<(), Error> {
        for dependency in stage.iter_data_dependencies() {
            if matches!(dependency.partition, Partition::Sectors(_)) {
                let mut sectors: Vec<Sector> =
                    areas.iter().flat_map(|&area| dependency.iter_sectors(area, scale)).collect();
                sectors.sort_unstable_by_key(|&(column, row)| (row, column));
                sectors.dedup();
                self.load_sectors(cache, dependency.stage, &mut sectors.into_iter())?;
            }
        }
        Ok(())
    }

    /// Brings distinct `sectors` of the stage at `index` into the cache, computing the missing ones in parallel.
    pub(super) fn load_sectors(
        &self,
        cache: &mut Cache,
        index: usize,
        sectors: &mut dyn Iterator<Item = Sector>,
    ) -> Result<(), Error> {
        let stage = &self.plan.stages[index];
        let Reach::Sector(grid) = stage.op.reach else { return Ok(()) };
        let missing: Vec<Sector> = sectors.filter(|&sector| !cache.pin_sector((index, sector))).collect();
        let squares: Vec<Rect> = missing.iter().map(|&sector| grid.get_square(sector)).collect();
        let Some(views) = squares
            .iter()
            .map(|&square| self.get_view_rect(grid, square, stage.op.scale))
            .reduce(Rect::union_rect)
        else {
            return Ok(());
        };
        self.load_data_dependencies(cache, stage, &squares, stage.op.scale)?;
        let mut probes = vec![Vec::new(); missing.len()];
        if stage.op.probes.is_some() {
            for ((&sector, &square), probes) in missing.iter().zip(&squares).zip(&mut probes) {
                *probes = self.load_probes(cache, index, sector, square)?;
            }
        } else {
            self.load_program_sectors(cache, &stage.input, views)?;
        }
        cache.evict_unused_sectors(index, grid.count_view_cells());
        let mut jobs: Vec<_> = missing.iter().map(|&sector| (sector, cache.allocate_output())).collect();
        with_scratch(|SharedInput(canvas): &mut SharedInput| {
            let is_shared =
                stage.op.probes.is_none() && self.should_share_input(&stage.input, grid, &squares, views);
            if is_shared {
                for &slot in &stage.input.outputs {
                    canvas.set_slot_rect(slot, views);
                }
                self.render_part(cache, &stage.input, views, views, canvas)?;
            }
            parallel::try_for_each(&mut jobs, |job_index, (sector, output)| {
                memory::with_headroom(0, || {
                    if (job_index + 1) % SECTORS_PER_MEMORY_CHECK == 0 {
                        check_cancellation()?;
                        memory::require_available_memory(SECTOR_GROUP_BYTES);
                    }
                    let input = match stage.op.probes {
                        Some(_) => SectorInput::Probes(&probes[job_index]),
                        None if is_shared => SectorInput::Shared(canvas),
                        None => SectorInput::Separate,
                    };
                    let compute = |output: &mut StageOutput| {
                        self.compute_sector(cache, index, grid, *sector, input, output)
                    };
                    if stage.op.writes.is_empty() {
                        output.with_temporary_canvas(compute)
                    } else {
                        compute(output)
                    }
                })
            })
        })?;
        for (sector, output) in jobs {
            cache.insert_sector((index, sector), output);
        }
        Ok(())
    }

    /// Returns whether rendering `input` once for `views`, the bounding rectangle of `squares` with their halos, is much
    /// less work than rendering each sector's view. Fields are never shared, because they would not stay in the cache.
    fn should_share_input(&self, input: &Program, grid: SectorGrid, squares: &[Rect], views: Rect) -> bool {
        let count_cells = |view: Rect| view.with_margin(input.margin).count_cells() as f64;
        let separate_cells: f64 =
            squares.iter().map(|&square| count_cells(self.get_view_rect(grid, square, input.scale))).sum();
        !input.is_copy_only
            && input.outputs.iter().all(|slot| matches!(slot, Slot::Plane(_)))
            && count_cells(views) <= MAX_SHARED_WORK_RATIO * separate_cells
            && views.count_cells() <= MAX_SHARED_CELLS
    }

    fn get_view_rect(&self, grid: SectorGrid, square: Rect, scale: i64) -> Rect {
        square.with_margin(grid.get_halo()).intersect_rect(self.get_bounds(scale))
    }

    pub(super) fn get_sector_seeds(&self, sector: Sector, attempt_index: i64) -> OpSeeds {
        let sector_seed = self.attempt.world_seed.mix_name("sector").mix_index(sector.0).mix_index(sector.1);
        OpSeeds { sector: sector_seed.mix_index(attempt_index), ..self.get_world_seeds() }
    }

    /// Runs a stage on one sector until it succeeds, with each plan that its retry policy allows.
    fn compute_sector(
        &self,
        cache: &Cache,
        index: usize,
        grid: SectorGrid,
        sector: Sector,
        input: SectorInput<'_>,
        output: &mut StageOutput,
    ) -> Result<(), Error> {
        let stage = &self.plan.stages[index];
        let area = grid.get_square(sector);
        let view = self.get_view_rect(grid, area, stage.op.scale);
        let probes = match input {
            SectorInput::Probes(rects) => Some(LoadedProbes { execution: self, cache, stage, rects }),
            _ => None,
        };
        let first_plan_index = self.attempt.plan_index;
        let plan_count = if stage.op.retry_policy == RetryPolicy::ReseedThenRelax { usize::MAX } else { 1 };
        let mut log = FailureLog::default();
        for (plan_index, plan) in
            self.executor.plans.iter().enumerate().skip(first_plan_index).take(plan_count)
        {
            log = FailureLog::default();
            let found = retry_until_success(plan.max_sector_attempts, &mut log, |attempt_index| {
                let seeds = self.get_sector_seeds(sector, attempt_index as i64);
                let mut run_stage = |stage_limit| {
                    match input {
                        SectorInput::Shared(input) => {
                            for &slot in &stage.input.outputs {
                                output.canvas.set_slot_rect(slot, view);
                                output.canvas.get_view_mut(slot).copy_from_layer(input.get_layer(slot));
                            }
                        }
                        SectorInput::Separate => {
                            self.render_block(cache, &stage.input, view, &mut output.canvas)?
                        }
                        SectorInput::Probes(_) => {}
                    }
                    let execution = AttemptExecution { plan, stage_limit, ..*self };
                    execution.run_cached_stage(
                        cache,
                        index,
                        &OpInvocation {
                            sector,
                            area,
                            view,
                            scale: stage.op.scale,
                            seeds,
                            probe_renderer: probes.as_ref().map(|probes| probes as _),
                        },
                        output,
                    )
                };
                // Passes beyond the stage limit still decide which attempt is shown.
                run_stage(None)?;
                if self.stage_limit.is_some_and(|limit| index >= limit) {
                    run_stage(self.stage_limit)?;
                }
                Ok(())
            })?;
            if found.is_some() {
                output.plan_index = output.plan_index.max(plan_index);
                return Ok(());
            }
        }
        Err(Box::new(log.into_violation_error(Some(area))).into())
    }
}
