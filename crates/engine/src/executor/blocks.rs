//! Splits a window into parts, and runs a program on one block.

use delvegen_core::grid::{Canvas, Resampler, Slot};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{Rect, check_cancellation, memory};

use super::AttemptExecution;
use super::merge::copy_cached_output;
use super::parts::BLOCK_SIZE;
use super::sectors::SECTOR_GROUP_BYTES;
use super::stages::{OpInvocation, describe_op_failure};
use crate::planner::Program;
use crate::{Cache, Error};

/// A window of up to this many cells is one block, which the calling thread renders.
const MAX_SINGLE_BLOCK_CELLS: u64 = 1 << 19;
/// The number of cells in a strip, on which consecutive per-cell stages run.
const STRIP_CELLS: u64 = 1 << 15;
/// A large window is rendered in parts of about this many cells, which bounds the memory of their sectors.
const PART_CELLS: u64 = 1 << 24;
/// A part has fewer rows if it would exceed this many sectors, so that later parts reuse the memory of earlier ones.
const MAX_PART_SECTORS: u64 = 256;
const MAX_PART_WIDTH: u64 = 1 << 16;
/// The approximate side, in samples, of the blocks in which a layer is computed before it is resampled.
const MAX_SOURCE_SIDE: i64 = 512;

/// The layers of another scale, before they are resampled.
#[derive(Default)]
struct SourceCanvas(Canvas);

impl AttemptExecution<'_> {
    /// Writes the outputs of `program` for `window` to `output`, and calls `visit_part` with each part of the window
    /// that lies in the world. The whole-map stages that it copies must be in the cache.
    pub(super) fn render_program(
        &self,
        cache: &mut Cache,
        program: &Program,
        window: Rect,
        output: &mut Canvas,
        visit_part: &mut dyn FnMut(&mut Cache, Rect) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let is_small = window.count_cells() <= MAX_SINGLE_BLOCK_CELLS
            && window.width().max(window.height()) <= BLOCK_SIZE.0
            && window.count_cells() * program.sector_overhead <= PART_CELLS;
        let bounds = self.get_bounds(program.scale);
        if is_small && bounds.contains_rect(window) {
            cache.begin_epoch();
            self.load_program_sectors(cache, program, window)?;
            self.render_block(cache, program, window, output)?;
            return visit_part(cache, window);
        }
        for &slot in &program.outputs {
            output.set_slot_rect(slot, window);
        }
        let part_width = window.width().min(MAX_PART_WIDTH / program.sector_overhead).max(1);
        let part_cells = program.min_sector_cells.map_or(u64::MAX, |cells| cells * MAX_PART_SECTORS);
        let part_cells = part_cells.min(PART_CELLS / program.sector_overhead);
        let part_height = (part_cells / part_width.max(1024)).max(1).next_multiple_of(512);
        for part in window.tiles(part_width, part_height) {
            check_cancellation()?;
            if !is_small {
                memory::require_available_memory(SECTOR_GROUP_BYTES);
            }
            cache.begin_epoch();
            let part_in_world = part.intersect_rect(bounds);
            self.load_program_sectors(cache, program, part_in_world)?;
            self.render_part(cache, program, window, part, output)?;
            if !part_in_world.is_empty() {
                visit_part(cache, part_in_world)?;
            }
        }
        Ok(())
    }

    /// Writes the outputs of `program` for `block` to `output`. The sectors that it copies must be in the cache.
    pub(super) fn render_block(
        &self,
        cache: &Cache,
        program: &Program,
        block: Rect,
        output: &mut Canvas,
    ) -> Result<(), Error> {
        // A sector of a grid that exceeds the world may have no cells.
        if block.is_empty() {
            for &slot in &program.outputs {
                output.set_slot_rect(slot, block);
            }
            return Ok(());
        }
        if program.is_copy_only {
            return self.run_program(cache, program, block, output);
        }
        with_scratch(|canvas: &mut Canvas| {
            self.run_program(cache, program, block, canvas)?;
            for &slot in &program.outputs {
                output.move_slot_from(canvas, slot, block);
            }
            Ok(())
        })
    }

    /// Leaves the outputs of `program` in `canvas`. They are valid within `block`, and unspecified in its margin.
    pub(super) fn run_program(
        &self,
        cache: &Cache,
        program: &Program,
        block: Rect,
        canvas: &mut Canvas,
    ) -> Result<(), Error> {
        let (stages, scale) = (&self.plan.stages[..], program.scale);
        let area = block.with_margin(program.margin).intersect_rect(self.get_bounds(scale));
        for group in &program.groups {
            let strip_height = match group[0].is_per_cell(stages) {
                true => (STRIP_CELLS / area.width()).max(1).next_multiple_of(64),
                false => area.height(),
            };
            for strip in area.tiles(area.width(), strip_height) {
                let invocation = OpInvocation::new(strip, scale, self.get_world_seeds());
                for entry in group {
                    let stage = &stages[entry.stage];
                    for slot in entry.get_writes(stages) {
                        let rect = if program.transient_fields.contains(slot) { strip } else { area };
                        resize_slot(canvas, *slot, rect);
                    }
                    let required = block.with_margin(entry.margin);
                    if let Some(source) = &entry.source {
                        self.resample_outputs(cache, source, scale, required.intersect_rect(area), canvas)?;
                    } else if stage.op.reach.is_cached() {
                        copy_cached_output(cache, entry.stage, &stage.op, required, canvas);
                    } else if let Err(violation) = self.run_cell_op(cache, entry.stage, &invocation, canvas) {
                        return Err(describe_op_failure(stage, strip, violation));
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs `source` at its own scale, and writes its outputs to `area` of `canvas`, whose samples are `scale` apart.
    fn resample_outputs(
        &self,
        cache: &Cache,
        source: &Program,
        scale: i64,
        area: Rect,
        canvas: &mut Canvas,
    ) -> Result<(), Error> {
        let resampler = Resampler { source_scale: source.scale, target_scale: scale };
        for &slot in &source.outputs {
            canvas.get_view_mut(slot).clear_bits();
        }
        let tile_side = (MAX_SOURCE_SIDE.max(2 * source.margin) * source.scale / scale).max(1) as u64;
        with_scratch(|SourceCanvas(samples): &mut SourceCanvas| {
            for tile in area.tiles(tile_side, tile_side) {
                self.render_block(
                    cache,
                    source,
                    source.get_source_rect(tile, scale, self.plan.bounds),
                    samples,
                )?;
                for &slot in &source.outputs {
                    match slot {
                        Slot::Plane(id) => {
                            resampler.copy_nearest_bits(samples.get_plane(id), canvas.get_plane_mut(id), tile)
                        }
                        Slot::Field(id) => {
                            resampler.interpolate_field(samples.get_field(id), canvas.get_field_mut(id), tile)
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// Changes the rectangle of `slot` to `rect`. A plane whose size changes has its padding bits cleared, since an op
/// that writes one cell at a time never writes them.
#[inline]
fn resize_slot(canvas: &mut Canvas, slot: Slot, rect: Rect) {
    match slot {
        Slot::Plane(id) => {
            let plane = canvas.get_plane_mut(id);
            let is_resized = plane.rect().get_size() != rect.get_size();
            plane.set_rect(rect);
            if is_resized {
                plane.clear_padding();
            }
        }
        Slot::Field(id) => canvas.get_field_mut(id).set_rect(rect),
    }
}
