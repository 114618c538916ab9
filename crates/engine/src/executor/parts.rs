//! Renders one part of a window in cache-sized blocks, in parallel.

use std::sync::{Mutex, PoisonError};

use delvegen_core::grid::{Canvas, LayerViewMut, Slot};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{Rect, check_cancellation, memory, parallel};

use super::AttemptExecution;
use super::merge::{is_merged_by_pasting, iter_cached_sectors};
use crate::contract::{Op, Reach};
use crate::planner::{Program, ProgramStage, Stage};
use crate::{Cache, Error};

/// The width and height of a block, whose planes stay in the L2 cache from its first stage to its last.
pub(super) const BLOCK_SIZE: (u64, u64) = (4096, 128);
const BLOCK_SIZE_WITH_FIELDS: (u64, u64) = (512, 128);

/// Consecutive rows of the output layers, over the whole width of the window.
struct OutputBand<'a> {
    targets: Vec<(Slot, LayerViewMut<'a>)>,
    /// The function that the first block must apply to each target, if this part is the first to write these rows.
    clear_target: Option<fn(&mut LayerViewMut<'a>)>,
}

impl<'a> OutputBand<'a> {
    /// Locks `band`, and calls `write` with its targets.
    fn write_targets(band: &Mutex<Self>, write: impl FnOnce(&mut [(Slot, LayerViewMut<'a>)])) {
        let mut band = band.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(clear_target) = band.clear_target.take() {
            band.targets.iter_mut().for_each(|(_, target)| clear_target(target));
        }
        write(&mut band.targets);
    }
}

impl AttemptExecution<'_> {
    /// Writes the outputs of `program` for `part` to `output`, which covers `window`. The parts of a window must be
    /// rendered from left to right, and the sectors that they copy must be in the cache.
    ///
    /// Each task computes one block in its thread's canvas, and locks a band of `output` only to paste the result.
    pub(super) fn render_part(
        &self,
        cache: &Cache,
        program: &Program,
        window: Rect,
        part: Rect,
        output: &mut Canvas,
    ) -> Result<(), Error> {
        let bounds = self.get_bounds(program.scale);
        let is_in_place = self.can_render_in_place(program);
        let (width, height) = choose_block_size(program, part, is_in_place);
        let clear_target: fn(&mut _) =
            if bounds.contains_rect(window) { LayerViewMut::clear_bits } else { LayerViewMut::clear_cells };
        let create_band = |_| OutputBand {
            targets: Vec::new(),
            clear_target: (part.x0 == window.x0).then_some(clear_target),
        };
        let mut bands: Vec<OutputBand<'_>> = (0..part.height().div_ceil(height)).map(create_band).collect();
        for (slot, target) in output.get_views_mut(&program.outputs) {
            for (band, rows) in bands.iter_mut().zip(target.into_bands(part, height)) {
                band.targets.push((slot, rows));
            }
        }
        let bands: Vec<Mutex<OutputBand<'_>>> = bands.into_iter().map(Mutex::new).collect();
        let mut blocks: Vec<Rect> = part.tiles(width, height).collect();
        parallel::try_for_each(&mut blocks, |_, block| {
            check_cancellation()?;
            let band = &bands[((block.y0 - part.y0) as u64 / height) as usize];
            let block = block.intersect_rect(bounds);
            if block.is_empty() {
                OutputBand::write_targets(band, |_| {});
                return Ok(());
            } else if is_in_place {
                OutputBand::write_targets(band, |targets| {
                    self.render_in_place(cache, program, block, targets)
                });
                return Ok(());
            }
            let render_block = |canvas: &mut Canvas| {
                self.run_program(cache, program, block, canvas)?;
                OutputBand::write_targets(band, |targets| {
                    for (slot, target) in targets {
                        target.paste_layer_clipped(canvas.get_layer(*slot), block);
                    }
                });
                Ok(())
            };
            memory::with_headroom(0, || with_scratch(render_block))
        })
    }

    /// Returns whether `program` needs no canvas: it has only field sources, or only pastes the planes of one sector
    /// stage.
    fn can_render_in_place(&self, program: &Program) -> bool {
        let can_write_in_place = |op: &Op| match op.reach {
            Reach::Sector(grid) => {
                let is_pasted_plane = |&slot: &Slot| {
                    matches!(slot, Slot::Plane(_)) && is_merged_by_pasting(grid, op.merge_mode, slot)
                };
                program.groups.len() == 1 && program.outputs.iter().all(is_pasted_plane)
            }
            _ => op.field_source.is_some(),
        };
        program.iter_stages().all(|entry| entry.get_op(&self.plan.stages).is_some_and(can_write_in_place))
    }

    /// Writes `block` of `targets` with a program that needs no canvas. The planes of `targets` must be clear.
    fn render_in_place(
        &self,
        cache: &Cache,
        program: &Program,
        block: Rect,
        targets: &mut [(Slot, LayerViewMut<'_>)],
    ) {
        for &ProgramStage { stage: index, .. } in program.iter_stages() {
            let Stage { op, step_key, .. } = &self.plan.stages[index];
            for (slot, target) in targets.iter_mut().filter(|(slot, _)| op.writes.contains(slot)) {
                if let Reach::Sector(grid) = op.reach {
                    for (_, source) in iter_cached_sectors(cache, index, grid, block) {
                        target.paste_layer_clipped(source.get_layer(*slot), block);
                    }
                } else if let (Some(fill), LayerViewMut::Field(rows)) = (&op.field_source, target) {
                    let seed = self.attempt.world_seed.mix_index(*step_key);
                    self.time_stage(index, || fill(seed, program.scale, rows.get_subview_mut(block)));
                }
            }
        }
    }
}

/// Returns the width and height of the blocks of `part`. A block that is rendered in place holds its band's lock
/// throughout, so it spans the part.
fn choose_block_size(program: &Program, part: Rect, is_in_place: bool) -> (u64, u64) {
    let (width, height) = if program.has_fields() { BLOCK_SIZE_WITH_FIELDS } else { BLOCK_SIZE };
    // Narrow windows get taller blocks, and a wide margin needs a block that is much larger than it.
    let height = (height * width / part.width().clamp(256, width)).max(16 * program.margin as u64);
    let width = if is_in_place { part.width() } else { width };
    let min_band_count = (parallel::get_thread_count() as u64).div_ceil(part.width().div_ceil(width));
    (
        width,
        height.min(part.height().div_ceil(min_band_count)).next_multiple_of(if is_in_place {
            16
        } else {
            64
        }),
    )
}
