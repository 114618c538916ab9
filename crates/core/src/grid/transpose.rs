//! Transposition of a plane in blocks of 64x64 bits.

use super::BitPlane;
use crate::simd::dispatch;
use crate::{Rect, Result};

impl BitPlane {
    /// Returns a plane in which the cell (y, x) equals this plane's cell (x, y).
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::new`], for the transposed rectangle.
    pub fn to_transposed(&self) -> Result<Self> {
        let rect = self.rect();
        let mut transposed = Self::new(Rect { x0: rect.y0, y0: rect.x0, x1: rect.y1, y1: rect.x1 })?;
        let (source_stride, target_stride) = (self.get_stride(), transposed.get_stride());
        let source_bands = self.as_words().chunks(64 * source_stride.max(1));
        let target_words = transposed.as_words_mut();
        dispatch!(|_| for (block_row, source_band) in source_bands.enumerate() {
            for (block_column, target_band) in target_words.chunks_mut(64 * target_stride).enumerate() {
                let mut block = [0; 64];
                for (word, row) in block.iter_mut().zip(source_band.chunks_exact(source_stride)) {
                    *word = row[block_column];
                }
                transpose_block(&mut block);
                for (row, word) in target_band.chunks_exact_mut(target_stride).zip(block) {
                    row[block_row] = word;
                }
            }
        });
        Ok(transposed)
    }
}

/// Transposes a 64x64 bit matrix in place, by swapping off-diagonal quadrants at each of six scales.
///
/// ```text
/// for half in 32, 16, 8, 4, 2, 1:
///     low_bits = the columns c with c & half == 0
///     for each row r with r & half == 0:
///         difference = (block[r] >> half ^ block[r + half]) & low_bits
///         block[r]        ^= difference << half
///         block[r + half] ^= difference
/// ```
///
/// Each pass exchanges one bit of every element's row index with the same bit of its column index. After six passes,
/// the row and column indices are swapped.
#[inline(always)]
fn transpose_block(block: &mut [u64; 64]) {
    for half in [32, 16, 8, 4, 2, 1] {
        let low_bits = u64::MAX / ((1 << half) + 1);
        for rows in block.chunks_exact_mut(2 * half) {
            let (upper, lower) = rows.split_at_mut(half);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let difference = (*upper >> half ^ *lower) & low_bits;
                *upper ^= difference << half;
                *lower ^= difference;
            }
        }
    }
}
