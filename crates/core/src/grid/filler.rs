//! Batched filling of rectangles in a small plane.
//!
//! A loop over the rows of each rectangle has a variable trip count, which causes a branch misprediction. This
//! module instead records each rectangle in constant time in a sparse table, and applies the table once:
//!
//! ```text
//! for each rectangle:
//!     k = floor(log2(height))
//!     table[k][y0]       |= column_mask
//!     table[k][y1 - 2^k] |= column_mask
//! for k from the highest level down to 1, for each row y:
//!     table[k - 1][y] |= table[k][y] | table[k][y - 2^(k - 1)]
//! plane |= table[0]
//! ```
//!
//! Invariant: a bit in `table[k][y]` means that its column is set in the rows `y..y + 2^k`. The two row ranges
//! of a rectangle cover it exactly, and their overlap is harmless because OR is idempotent.

use super::BitPlane;
use crate::Rect;
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};

/// The maximum height of a plane that uses the table. The plane must also have a stride of two words.
const MAX_TABLE_ROWS: usize = 128;

/// Entry `i` has the bits `0..i` set.
static PREFIX_MASKS: [u128; 128] = {
    let mut masks = [0; 128];
    let mut column = 0;
    while column < 128 {
        masks[column] = (1 << column) - 1;
        column += 1;
    }
    masks
};

/// Level `k` stores, for each row `y`, the columns to set in the rows `y..y + 2^k`. Each level starts with
/// `MAX_TABLE_ROWS` padding rows of zeros. The entire table is zero between uses.
#[repr(align(64))]
struct SparseTable([[u128; 2 * MAX_TABLE_ROWS]; 8]);

impl Default for SparseTable {
    fn default() -> Self {
        Self([[0; 2 * MAX_TABLE_ROWS]; 8])
    }
}

/// Collects the rectangles to set during a call of [`BitPlane::fill_rects`].
pub struct RectFiller<'a> {
    plane: &'a mut BitPlane,
    bounds: Rect,
    table: Option<&'a mut SparseTable>,
    /// The bitwise OR of all recorded heights. Its highest set bit is the highest table level in use.
    height_bits: i64,
}

impl RectFiller<'_> {
    /// Sets the cells of `rect`, clipped to the plane. The write may be deferred until [`BitPlane::fill_rects`]
    /// returns.
    #[inline(always)]
    pub fn fill_rect(&mut self, rect: Rect) {
        let Some(SparseTable(levels)) = self.table else { return self.plane.fill_rect(rect) };
        let Rect { x0, y0, x1, y1 } = rect.with_offset(-self.bounds.x0, -self.bounds.y0);
        let [width, height] = self.bounds.get_size();
        // One sign test detects a `rect` that is empty or extends outside the plane.
        if (x0 | y0 | (width - x1) | (height - y1) | (x1 - x0 - 1) | (y1 - y0 - 1)) < 0 {
            return self.plane.fill_rect(rect);
        }
        // The `%` operations and `| 1` do not affect the result. They allow the compiler to elide bounds and zero
        // checks.
        let column_mask = PREFIX_MASKS[x1 as usize % 128] ^ PREFIX_MASKS[x0 as usize % 128];
        let level = ((y1 - y0) | 1).ilog2() as usize % 8;
        self.height_bits |= y1 - y0;
        levels[level][MAX_TABLE_ROWS + y0 as usize % MAX_TABLE_ROWS] |= column_mask;
        levels[level][MAX_TABLE_ROWS + (y1 - (1 << level)) as usize % MAX_TABLE_ROWS] |= column_mask;
    }
}

impl BitPlane {
    /// Sets the cells of every rectangle that `add_rects` passes to the filler.
    #[inline(always)]
    pub fn fill_rects(&mut self, add_rects: impl FnOnce(&mut RectFiller<'_>)) {
        let bounds = self.rect();
        let uses_table = self.get_stride() == 2 && bounds.height() <= MAX_TABLE_ROWS as u64;
        with_scratch(|table: &mut SparseTable| {
            let mut filler =
                RectFiller { plane: self, bounds, table: uses_table.then_some(table), height_bits: 1 };
            add_rects(&mut filler);
            if let RectFiller { plane, table: Some(table), height_bits, .. } = filler {
                dispatch!(|simd| flush_table(simd, table, height_bits.ilog2() as usize % 8, plane));
            }
        });
    }
}

/// ORs each level from `highest_level` down into the next lower one, and level 0 into `plane`. Leaves the table
/// zeroed.
#[inline(always)]
fn flush_table<S: Simd>(
    simd: S,
    SparseTable(levels): &mut SparseTable,
    highest_level: usize,
    plane: &mut BitPlane,
) {
    let words = plane.get_vector_words_mut::<S>().0;
    // Without `black_box`, the clearing loop compiles to a `memset` call, which is slower for short slices.
    let zero = std::hint::black_box(0);
    let word_range = 2 * MAX_TABLE_ROWS..2 * MAX_TABLE_ROWS + words.len();
    for level in (0..=highest_level).rev() {
        let (lower, [upper, ..]) = levels.split_at_mut(level) else { continue };
        let upper: &mut [u64] = bytemuck::cast_slice_mut(upper);
        // `shift` is 2^(level - 1) rows of two words, or 0 at level 0.
        let shift = (1 << level) & !1;
        let lower = match lower.last_mut() {
            Some(lower) => &mut bytemuck::cast_slice_mut(lower)[word_range.clone()],
            None => &mut *words,
        };
        let same_row = upper[word_range.clone()].chunks_exact(S::WORDS);
        let earlier_row = upper[word_range.start - shift..].chunks_exact(S::WORDS);
        for ((lower, same_row), earlier_row) in
            lower.chunks_exact_mut(S::WORDS).zip(same_row).zip(earlier_row)
        {
            simd.store_words(
                simd.load_words(lower) | simd.load_words(same_row) | simd.load_words(earlier_row),
                lower,
            );
        }
        for words in upper[word_range.clone()].chunks_exact_mut(S::WORDS) {
            simd.store_words(simd.splat_word(zero), words);
        }
    }
}
