//! Sparse storage for the edits. It is separate from the block cache, so that eviction cannot lose an edit.

use delvegen_core::grid::iter_set_bits;
use rustc_hash::FxHashMap;

use super::base::{BlockLayout, FLOOR_PLANE, OPEN_PLANE};
use super::cell_buffer::{BLOCK_SIDE, CellBuffer, get_block_rect};
use crate::{Point, Rect};

/// The material changes in one word, which is 64 consecutive cells of a row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WordEdits {
    /// The cells whose material has been set. The other masks are subsets of `changed_mask`.
    pub changed_mask: u64,
    /// The cells whose new material is open.
    pub floor_mask: u64,
    /// The cells that were destroyed, and whose material has not been set since.
    pub dug_mask: u64,
    /// One mask for each bit of the material index, least significant bit first.
    pub material_bits: [u64; 8],
}

impl WordEdits {
    pub fn get_material(&self, bit: usize) -> u8 {
        self.material_bits.iter().rfold(0, |index, plane| index << 1 | (plane >> bit & 1) as u8)
    }

    /// Overwrites the changed cells in the word of `buffer` whose first cell is `word_origin`.
    pub fn apply_to_buffer(&self, layout: &BlockLayout, buffer: &mut CellBuffer, word_origin: Point) {
        let word_index = buffer.get_word_index(word_origin);
        let plane_bits = [(FLOOR_PLANE, self.floor_mask), (OPEN_PLANE, self.floor_mask)]
            .into_iter()
            .chain(layout.material_planes.clone().zip(self.material_bits));
        for (plane, bits) in plane_bits {
            let word = &mut buffer.planes[plane].as_words_mut()[word_index];
            *word = *word & !self.changed_mask | bits;
        }
    }
}

/// Returns the first cell of the word that contains `cell`, and the bit index of `cell` in that word.
#[inline(always)]
pub(super) fn to_word_and_bit(cell: Point) -> (Point, usize) {
    (Point::new(cell.x & !63, cell.y), (cell.x & 63) as usize)
}

/// The edits of one block. Both maps are keyed by the [local index](to_local_index) of a word's first cell.
#[derive(Clone, Debug, Default)]
pub(super) struct BlockEdits {
    /// The material changes of each word. The values are boxed, to reduce the cost of rehashing during an edit.
    words: FxHashMap<u16, Box<WordEdits>>,
    damage: FxHashMap<u16, WordDamage>,
}

/// The damaged cells of one word.
#[derive(Clone, Debug, Default)]
struct WordDamage {
    mask: u64,
    /// The damage amount of each cell in `mask`, in ascending bit order.
    amounts: Box<[u32]>,
}

/// Returns the row-major index of `cell` within its block.
#[inline(always)]
fn to_local_index(cell: Point) -> u16 {
    ((cell.y & (BLOCK_SIDE - 1)) * BLOCK_SIDE + (cell.x & (BLOCK_SIDE - 1))) as u16
}

/// Returns the world position of the cell at `local_index` in `block`.
fn to_world_position(block: Point, local_index: u16) -> Point {
    let local_index = i64::from(local_index);
    get_block_rect(block).get_origin().with_offset(local_index % BLOCK_SIDE, local_index / BLOCK_SIDE)
}

impl BlockEdits {
    /// Sets the cells in `mask`, in the word at `word_origin`, to `material` at full health. Returns the updated edits
    /// of that word.
    pub fn set_material(
        &mut self,
        layout: &BlockLayout,
        word_origin: Point,
        mask: u64,
        material: u8,
        is_dug: bool,
    ) -> &WordEdits {
        if !self.damage.is_empty() {
            self.update_damage(word_origin, mask, |_, _| 0);
        }
        let word = self.words.entry(to_local_index(word_origin)).or_default();
        let assign_bits =
            |bits: &mut u64, value: bool| *bits = if value { *bits | mask } else { *bits & !mask };
        assign_bits(&mut word.changed_mask, true);
        assign_bits(&mut word.floor_mask, !layout.get_material(material).solid);
        assign_bits(&mut word.dug_mask, is_dug);
        for (shift, bits) in word.material_bits.iter_mut().enumerate() {
            assign_bits(bits, material >> shift & 1 == 1);
        }
        word
    }

    /// Returns the damage of `cell`, which is its maximum health minus its current health.
    pub fn get_damage(&self, cell: Point) -> u32 {
        let (word_origin, bit) = to_word_and_bit(cell);
        match self.damage.get(&to_local_index(word_origin)) {
            Some(damage) if damage.mask >> bit & 1 == 1 => {
                let rank = (damage.mask & ((1 << bit) - 1)).count_ones();
                damage.amounts[rank as usize]
            }
            _ => 0,
        }
    }

    /// Replaces the damage of each cell in `mask`, in the word at `word_origin`, with the result of calling
    /// `compute_damage` with the cell's bit index and current damage.
    pub fn update_damage(
        &mut self,
        word_origin: Point,
        mask: u64,
        mut compute_damage: impl FnMut(usize, u32) -> u32,
    ) {
        let key = to_local_index(word_origin);
        let old_damage = self.damage.remove(&key).unwrap_or_default();
        let mut old_amounts = old_damage.amounts.iter().copied();
        let mut new_mask = 0;
        let mut new_amounts = [0; 64];
        let mut damaged_count = 0;
        for bit in iter_set_bits(old_damage.mask | mask) {
            let old_amount =
                if old_damage.mask >> bit & 1 == 1 { old_amounts.next().unwrap_or(0) } else { 0 };
            let new_amount = if mask >> bit & 1 == 1 { compute_damage(bit, old_amount) } else { old_amount };
            new_amounts[damaged_count] = new_amount;
            new_mask |= u64::from(new_amount > 0) << bit;
            damaged_count += usize::from(new_amount > 0);
        }
        if new_mask != 0 {
            self.damage
                .insert(key, WordDamage { mask: new_mask, amounts: new_amounts[..damaged_count].into() });
        }
    }

    /// Returns the mask of the cells in the word at `word_origin` that are damaged or were dug.
    pub fn get_damaged_or_dug_mask(&self, word_origin: Point) -> u64 {
        let key = to_local_index(word_origin);
        self.words.get(&key).map_or(0, |word| word.dug_mask)
            | self.damage.get(&key).map_or(0, |damage| damage.mask)
    }

    pub fn is_dug(&self, cell: Point) -> bool {
        let (word_origin, bit) = to_word_and_bit(cell);
        self.words.get(&to_local_index(word_origin)).is_some_and(|word| word.dug_mask >> bit & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.damage.is_empty()
    }
}

/// All edits of a live world, keyed by block coordinates.
#[derive(Clone, Debug, Default)]
pub(super) struct EditStore {
    pub blocks: FxHashMap<Point, BlockEdits>,
}

impl EditStore {
    /// Applies the edits that overlap `buffer` to its unedited cells.
    pub fn apply_edits(&self, layout: &BlockLayout, buffer: &mut CellBuffer) {
        let rect = buffer.get_rect();
        for block in rect.to_block_coordinates(BLOCK_SIDE).iter_points() {
            let Some(edits) = self.blocks.get(&block) else { continue };
            for (&local_index, word) in &edits.words {
                let word_origin = to_world_position(block, local_index);
                if rect.contains_point(word_origin) {
                    word.apply_to_buffer(layout, buffer, word_origin);
                }
            }
        }
    }

    /// Returns the first cell and the edits of each edited word, in arbitrary order.
    pub fn iter_words(&self) -> impl Iterator<Item = (Point, &WordEdits)> {
        self.blocks.iter().flat_map(|(&block, edits)| {
            edits
                .words
                .iter()
                .map(move |(&local_index, word)| (to_world_position(block, local_index), &**word))
        })
    }

    /// Returns the position and the damage amount of each damaged cell, in arbitrary order.
    pub fn iter_damaged_cells(&self) -> impl Iterator<Item = (Point, u32)> {
        self.blocks.iter().flat_map(|(&block, edits)| {
            edits.damage.iter().flat_map(move |(&local_index, damage)| {
                iter_set_bits(damage.mask)
                    .map(move |bit| to_world_position(block, local_index + bit as u16))
                    .zip(damage.amounts.iter().copied())
            })
        })
    }

    /// Returns the number of changed cells and the number of damaged cells.
    pub fn count_edited_cells(&self) -> [u64; 2] {
        [
            self.iter_words().map(|(_, word)| u64::from(word.changed_mask.count_ones())).sum(),
            self.iter_damaged_cells().count() as u64,
        ]
    }

    /// Returns the bounding rectangle of all changed and damaged cells, or `None` if there are none.
    pub fn compute_bounds(&self) -> Option<Rect> {
        let get_first_and_last_cell = |(word_origin, word): (Point, &WordEdits)| {
            [word.changed_mask.trailing_zeros(), word.changed_mask.max(1).ilog2()]
                .map(|bit| word_origin.with_offset(bit.into(), 0))
        };
        self.iter_words()
            .flat_map(get_first_and_last_cell)
            .chain(self.iter_damaged_cells().map(|(cell, _)| cell))
            .map(|cell| Rect::new_square(cell, 1))
            .reduce(Rect::union_rect)
    }

    /// Returns the approximate heap usage in bytes.
    pub fn count_bytes(&self) -> u64 {
        let count_block_bytes = |edits: &BlockEdits| {
            edits.words.capacity() * size_of::<(u16, Box<WordEdits>)>()
                + edits.words.len() * size_of::<WordEdits>()
                + edits.damage.capacity() * size_of::<(u16, WordDamage)>()
                + edits.damage.values().map(|damage| size_of_val(&*damage.amounts)).sum::<usize>()
        };
        (self.blocks.capacity() * size_of::<(Point, BlockEdits)>()
            + self.blocks.values().map(count_block_bytes).sum::<usize>()) as u64
    }
}
