//! Confines the last op of a step to the set cells of a plane.

use delvegen_core::BitPlane;
use delvegen_core::grid::{Canvas, LayerDescriptor, PlaneId, Slot};
use delvegen_core::scratch::with_scratch;

use super::{CompileContext, ConnectivityEffect, Op, OpBody, OpContext, Reach, StepEntry};
use crate::CompileError;

impl CompileContext {
    /// Compiles the step of `entry`, and applies its mask unless the step takes that itself.
    pub(crate) fn compile_entry(&mut self, entry: &StepEntry) -> Result<(), CompileError> {
        self.step.effect = ConnectivityEffect::default();
        self.pending = Default::default();
        self.set_scale(entry.scale)?;
        let Some(mask_name) = &entry.mask else { return entry.step.compile_ops(self) };
        let mask = self.read_plane(mask_name)?;
        self.pending.reads.clear();
        let earlier_slots: Vec<Slot> = self.iter_layers().flat_map(LayerDescriptor::iter_slots).collect();
        let (earlier_floor_area, earlier_op_count) = (self.floor_area, self.step.ops.len());
        self.step.mask = Some(mask);
        entry.step.compile_ops(self)?;
        if self.step.mask.take().is_none() {
            return Ok(());
        }
        let unsupported = || format!("`mask` = {mask_name:?} is not supported by `{}`", entry.step.get_op());
        if self.step.effect == ConnectivityEffect::Connects || self.floor_area != earlier_floor_area {
            return Err(unsupported().into());
        }
        if self.step.ops.len() > earlier_op_count
            && let Some(op) = self.step.ops.pop()
        {
            self.step.effect = ConnectivityEffect::MaySplit;
            self.step.ops.push(confine_op(op, mask, &earlier_slots).ok_or_else(unsupported)?);
        }
        Ok(())
    }
}

/// Wraps `op` so that outside `mask`, existing layers keep their values and new layers are zero. Returns `None` for
/// a pass, whose data cannot be masked.
fn confine_op(mut op: Op, mask: PlaneId, earlier_slots: &[Slot]) -> Option<Op> {
    let OpBody::Cells(compute) = op.body else { return None };
    let (reach, written_slots) = (op.reach, op.writes.clone());
    let is_existing = |slot: &Slot| earlier_slots.contains(slot) || op.reads.contains(slot);
    let existing_slots: Vec<Slot> = written_slots.iter().copied().filter(is_existing).collect();
    // Sector and whole-map ops expect the layers that they only write to start at zero.
    let cleared_slots: Vec<Slot> =
        existing_slots.iter().copied().filter(|slot| reach.is_cached() && !op.reads.contains(slot)).collect();
    op.reads.push(Slot::Plane(mask));
    op.reads.extend(&existing_slots);
    let compute_masked = move |mut context: OpContext<'_>| {
        // The mask is copied too, since the op may write it.
        with_scratch(|(saved, mask_copy): &mut (Canvas, BitPlane)| {
            let area = if matches!(reach, Reach::Cell) {
                context.area
            } else {
                context.canvas.get_plane_mut(mask).rect()
            };
            mask_copy.copy_rect_from(context.canvas.get_plane_mut(mask), area);
            for &slot in &written_slots {
                saved.set_slot_rect(slot, area);
                saved.get_view_mut(slot).clear_cells();
                if existing_slots.contains(&slot) {
                    saved.get_view_mut(slot).paste_layer(context.canvas.get_layer(slot));
                }
            }
            for &slot in &cleared_slots {
                context.canvas.get_view_mut(slot).clear_cells();
            }
            compute(context.reborrow())?;
            for &slot in &written_slots {
                restore_outside_mask(context.canvas, saved, slot, mask_copy);
            }
            Ok(())
        })
    };
    op.body = OpBody::Cells(Box::new(compute_masked));
    op.field_source = None;
    Some(op)
}

/// Copies the cells of `saved` at which `mask` is clear back into `canvas`.
fn restore_outside_mask(canvas: &mut Canvas, saved: &mut Canvas, slot: Slot, mask: &BitPlane) {
    let area = mask.rect();
    match slot {
        Slot::Plane(id) => {
            let words = canvas.get_plane_mut(id).get_band_mut(area);
            for ((word, saved_word), mask_word) in
                words.iter_mut().zip(saved.get_plane_mut(id).as_words()).zip(mask.as_words())
            {
                *word = *word & mask_word | saved_word & !mask_word;
            }
        }
        Slot::Field(id) => {
            let mut rows = canvas.get_field_mut(id).as_view_mut();
            let saved_rows = saved.get_field_mut(id).as_view().iter_rows_in(area);
            for ((row, saved_row), mask_row) in
                rows.iter_rows_in_mut(area).zip(saved_rows).zip(mask.iter_rows())
            {
                for ((values, saved_values), mask_word) in
                    row.chunks_mut(64).zip(saved_row.chunks(64)).zip(mask_row)
                {
                    for (bit, (value, &saved_value)) in values.iter_mut().zip(saved_values).enumerate() {
                        *value = if mask_word >> bit & 1 == 1 { *value } else { saved_value };
                    }
                }
            }
        }
    }
}
