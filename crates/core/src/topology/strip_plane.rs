//! A plane that is stored as strips: columns of 64-cell words, each contiguous from top to bottom.
//!
//! The words of a small region are then adjacent in memory, and a vector covers several rows of one strip.

use crate::grid::RowsView;
use crate::simd::MAX_WORDS;
use crate::{Point, Rect, memory};

/// The number of rows that are transposed at a time, so that their source words stay in the L1 cache.
const TRANSPOSE_ROW_COUNT: usize = 128;

/// A copy of a plane in which the word of column `64 * s` in row `r` is at index `(s + 1) * strip_len + r`.
// Invariant: the first and last strips, and the words below the last row of each strip, are clear padding.
#[derive(Clone, Default)]
pub(super) struct StripPlane {
    pub rect: Rect,
    /// The number of strips, without the two padding strips.
    pub strip_count: usize,
    /// The number of words in a strip. It is a multiple of [`MAX_WORDS`], and includes at least that much padding.
    pub strip_len: usize,
    pub words: Vec<u64>,
}

impl StripPlane {
    /// Replaces the contents with `plane`, whose padding bits must be clear.
    pub fn load_plane(&mut self, plane: RowsView<'_, u64>) {
        let height = plane.rect.height() as usize;
        let strip_count = (plane.rect.width() as usize).div_ceil(64);
        let strip_len = height.next_multiple_of(MAX_WORDS) + MAX_WORDS;
        if self.rect.get_size() != plane.rect.get_size() || self.words.is_empty() {
            self.words.clear();
            memory::ensure_len(&mut self.words, (strip_count + 2) * strip_len);
        }
        (self.rect, self.strip_count, self.strip_len) = (plane.rect, strip_count, strip_len);
        for top in (0..height).step_by(TRANSPOSE_ROW_COUNT) {
            let rows = top..height.min(top + TRANSPOSE_ROW_COUNT);
            let band = &plane.items[rows.start * plane.stride..rows.end * plane.stride];
            for (column, strip) in
                self.words.chunks_exact_mut(strip_len).skip(1).take(strip_count).enumerate()
            {
                for (word, row) in strip[rows.clone()].iter_mut().zip(band.chunks_exact(plane.stride)) {
                    *word = row[column];
                }
            }
        }
    }

    /// Returns the index of the word that has the cell in `column` of `row`. Both are relative to the origin.
    #[inline(always)]
    pub fn get_word_index(&self, column: usize, row: usize) -> usize {
        (column / 64 + 1) * self.strip_len + row
    }

    /// Returns the cell of bit 0 of the word at `index`.
    #[inline(always)]
    pub fn get_word_origin(&self, index: usize) -> Point {
        let strip = index as u32 / self.strip_len as u32;
        let row = index as u32 % self.strip_len as u32;
        self.rect.get_origin().with_offset(64 * (i64::from(strip) - 1), row.into())
    }

    /// Returns the pairs of words that cover rows `2k` and `2k + 1` of each strip.
    #[inline(always)]
    pub fn as_blocks(&self) -> &[[u64; 2]] {
        self.words.as_chunks().0
    }
}
