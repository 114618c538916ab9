//! The edit operations: digging, damaging and building.

use delvegen_core::ArgumentError;
use delvegen_core::grid::iter_set_bits;

use super::LiveWorld;
use super::base::{BlockLayout, FLOOR_PLANE, OPEN_PLANE};
use super::cell_buffer::{BLOCK_SIDE, CellBuffer, get_block_rect};
use super::edit_store::BlockEdits;
use crate::{LiveError, Point, Rect, Result, limits};

/// The maximum width and height of an edit or a query, in cells.
const MAX_AREA_SIDE: u64 = 1 << 16;

/// A cell that an edit destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DestroyedCell {
    /// The position of the cell.
    pub position: Point,
    /// The material index of the cell before the edit. For an obstacle, this is the underlying open material.
    pub material: u8,
}

/// A cursor that edits one 64-cell word of a block. It updates both the cached planes and the stored edits.
pub(super) struct WordEditor<'a> {
    layout: &'a BlockLayout,
    buffer: &'a mut CellBuffer,
    edits: &'a mut BlockEdits,
    destroyed_cells: &'a mut Vec<DestroyedCell>,
    /// The first cell of the word.
    pub word_origin: Point,
    /// The index of the word in each plane of `buffer`.
    word_index: usize,
    /// The cells of the word that the edit has changed.
    dirty_mask: u64,
}

impl WordEditor<'_> {
    fn read_word(&self, plane: usize) -> u64 {
        self.buffer.planes[plane].as_words()[self.word_index]
    }

    /// Calls `visit` once for each distinct material among the cells in `mask`, with the mask of its cells.
    fn for_each_material(&mut self, mut mask: u64, mut visit: impl FnMut(&mut Self, u8, u64)) {
        while mask != 0 {
            // Read the material of the lowest remaining cell, and keep the cells that equal it in every plane.
            let bit = mask.trailing_zeros();
            let mut material = 0;
            let mut matching_mask = mask;
            for (shift, word) in
                self.layout.material_planes.clone().map(|plane| self.read_word(plane)).enumerate()
            {
                material |= (word >> bit & 1) << shift;
                matching_mask &= word ^ (word >> bit & 1).wrapping_sub(1);
            }
            visit(self, material as u8, matching_mask);
            mask &= !matching_mask;
        }
    }

    /// Sets the cells in `mask` to `material` at full health. `is_dug` records whether they were destroyed.
    pub fn set_material(&mut self, mask: u64, material: u8, is_dug: bool) {
        if mask != 0 {
            let word_edits = self.edits.set_material(self.layout, self.word_origin, mask, material, is_dug);
            word_edits.apply_to_buffer(self.layout, self.buffer, self.word_origin);
            self.dirty_mask |= mask;
        }
    }

    /// Subtracts `amount` from the health of the breakable cells in `mask`, and destroys those that reach 0.
    fn apply_damage(&mut self, mask: u64, amount: i64) {
        self.for_each_material(mask & !self.read_word(FLOOR_PLANE), |editor, material, mask| {
            let Some(hardness) = editor.layout.get_hardness(material) else { return };
            let max_health = i64::from(hardness).max(1);
            let mut destroyed_mask = 0;
            if amount >= max_health {
                destroyed_mask = mask;
            } else {
                editor.edits.update_damage(editor.word_origin, mask, |bit, stored_damage| {
                    // A loaded save may have been written when the material had a higher hardness.
                    let old_damage = i64::from(stored_damage).min(max_health - 1);
                    let new_damage = old_damage.saturating_add(amount).clamp(0, max_health);
                    destroyed_mask |= u64::from(new_damage == max_health) << bit;
                    editor.dirty_mask |= u64::from(new_damage != i64::from(stored_damage)) << bit;
                    new_damage as u32
                });
            }
            editor.destroyed_cells.extend(iter_set_bits(destroyed_mask).map(|bit| DestroyedCell {
                position: editor.word_origin.with_offset(bit as i64, 0),
                material,
            }));
            let is_solid = editor.layout.get_material(material).solid;
            let new_material = if is_solid { editor.layout.default_open_material } else { material };
            editor.set_material(destroyed_mask, new_material, true);
        });
    }
}

impl LiveWorld {
    /// Calls `edit_word` for each word that overlaps `area`, with the mask of the word's cells in `area`, and returns
    /// the destroyed cells. If any block of `area` cannot be loaded, no cell is edited.
    pub(super) fn edit_area(
        &mut self,
        area: Rect,
        mut edit_word: impl FnMut(&mut WordEditor<'_>, u64),
    ) -> Result<&[DestroyedCell]> {
        let Self { layout, cache, edits, dirty_tracker, destroyed_cells, .. } = self;
        let area = area.intersect_rect(layout.bounds);
        check_area_size("edit", area)?;
        let blocks = area.to_block_coordinates(BLOCK_SIDE);
        // Load every block first, so that a generation error cannot leave the edit partially applied.
        if blocks.count_cells() > 1 {
            for block in blocks.iter_points() {
                if cache.peek_block(block).is_none() {
                    cache.get_or_load_block(block, edits)?;
                }
            }
        }
        destroyed_cells.clear();
        for block in blocks.iter_points() {
            let buffer = cache.get_or_load_block(block, edits)?;
            let overlap = area.intersect_rect(get_block_rect(block));
            let mut editor = WordEditor {
                layout,
                buffer,
                edits: edits.blocks.entry(block).or_default(),
                destroyed_cells,
                word_origin: overlap.get_origin(),
                word_index: 0,
                dirty_mask: 0,
            };
            for word_origin in overlap.iter_word_origins() {
                editor.word_origin = word_origin;
                editor.word_index = editor.buffer.get_word_index(word_origin);
                editor.dirty_mask = 0;
                edit_word(&mut editor, overlap.compute_word_mask(word_origin));
                dirty_tracker.mark_cells(word_origin, editor.dirty_mask);
            }
            if editor.edits.is_empty() {
                edits.blocks.remove(&block);
            }
        }
        Ok(destroyed_cells)
    }

    /// Subtracts `amount` from the health of each breakable solid cell in `area`, and returns the destroyed cells. A
    /// negative `amount` restores health, up to the maximum.
    ///
    /// # Errors
    ///
    /// Returns an error if `area` exceeds the size limit of an edit, or if a block cannot be loaded.
    pub fn damage(&mut self, area: impl Into<Rect>, amount: i64) -> Result<&[DestroyedCell]> {
        self.edit_area(area.into(), |editor, mask| editor.apply_damage(mask, amount))
    }

    /// Destroys each breakable cell in `area` regardless of its health, and returns the destroyed cells.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::damage`].
    pub fn dig(&mut self, area: impl Into<Rect>) -> Result<&[DestroyedCell]> {
        self.damage(area, i64::MAX)
    }

    /// Applies [`Self::damage`] to the cells whose centres are within `radius` of the centre of the cell `center`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::damage`] for the bounding square of the disc.
    pub fn blast(&mut self, center: Point, radius: u32, amount: i64) -> Result<&[DestroyedCell]> {
        let radius = i64::from(radius.min(1 << 30));
        self.edit_area(Rect::from(center).with_margin(radius), |editor, mask| {
            let y = editor.word_origin.y;
            let half_width = (radius.pow(2) - (y - center.y).pow(2)).isqrt();
            let disc_row = Rect::new_unclamped(center.x - half_width, y, 2 * half_width + 1, 1);
            editor.apply_damage(mask & disc_row.compute_word_mask(editor.word_origin), amount);
        })
    }

    /// Sets each cell in `area` to `material`, at full health. Unbreakable cells are not changed.
    ///
    /// # Errors
    ///
    /// Returns an error if `material` is not an index into [`Self::materials`], if `area` exceeds the size limit of an
    /// edit, or if a block cannot be loaded.
    pub fn build(&mut self, area: impl Into<Rect>, material: u8) -> Result<()> {
        self.check_material_index(material)?;
        self.edit_area(area.into(), |editor, mask| {
            let mut replaced_mask = 0;
            editor.for_each_material(mask, |editor, old_material, mask| {
                let floor = editor.read_word(FLOOR_PLANE);
                let open = editor.read_word(OPEN_PLANE);
                let replaceable_mask = match editor.layout.get_hardness(old_material) {
                    None => open,
                    // A cell that already has `material` changes only if it is an obstacle, damaged or dug.
                    Some(_) if old_material == material => {
                        open & !floor | editor.edits.get_damaged_or_dug_mask(editor.word_origin)
                    }
                    Some(_) => u64::MAX,
                };
                replaced_mask |= mask & replaceable_mask;
            });
            editor.set_material(replaced_mask, material, false);
        })?;
        Ok(())
    }

    pub(super) fn check_material_index(&self, material: u8) -> Result<(), ArgumentError> {
        let material_count = self.materials().len();
        if usize::from(material) >= material_count {
            let expected = format!("an index less than the material count of {material_count}");
            return Err(ArgumentError::new_invalid_value("material", material, expected));
        }
        Ok(())
    }
}

/// Returns an error that names `operation` if `area` exceeds the size limit of an edit or a query.
pub(super) fn check_area_size(operation: &'static str, area: Rect) -> Result<(), LiveError> {
    let width = area.width();
    let height = area.height();
    // Each side is rounded down to a multiple of 128, to allow for the margins that some operations add.
    let cell_count = (width / 128 * 128).saturating_mul(height / 128 * 128);
    if cell_count > limits::MAX_LIVE_REQUEST_CELLS || width.max(height) > MAX_AREA_SIDE {
        return Err(LiveError::AreaTooLarge {
            operation,
            width,
            height,
            max_cells: limits::MAX_LIVE_REQUEST_CELLS,
            max_side: MAX_AREA_SIDE,
        });
    }
    Ok(())
}
