//! Conversion between planes and one index byte per cell. Plane `i` stores bit `i` of each cell's byte.
//!
//! All planes of one call must cover the same rectangle, and there must be 1 to 8 of them.

use super::BitPlane;
use super::buffer::RectBuffer;
use crate::error::ArgumentError;
use crate::simd::{Simd, dispatch};
use crate::{Rect, Result};

/// Returns the index byte of each cell in row `y` of `planes`, using `buffer` as storage.
///
/// # Panics
///
/// Panics if `planes` is empty. May panic if `y` is outside the planes.
pub fn unpack_index_row<'a>(planes: &[BitPlane], y: i64, buffer: &'a mut Vec<u64>) -> &'a [u8] {
    let width = planes[0].rect().width() as usize;
    buffer.resize(width.div_ceil(64) * 8, 0);
    let first_bit_index = planes[0].get_bit_index(planes[0].rect().x0, y);
    dispatch!(|simd| unpack_row(simd, planes, first_bit_index, bytemuck::cast_slice_mut(buffer)));
    &bytemuck::cast_slice(buffer)[..width]
}

/// Writes the index byte of each cell in `rect` to `output`.
///
/// # Panics
///
/// Panics if `planes` is empty. May panic unless both `planes` and `output` cover `rect`.
pub fn unpack_index_rect(planes: &[BitPlane], rect: Rect, output: &mut RectBuffer<'_>) {
    let start = (rect.x0 - output.rect.x0) as usize;
    let width = rect.width() as usize;
    if width <= 16 {
        return dispatch!(|simd| unpack_narrow_rect(simd, planes, rect, output));
    }
    dispatch!(|simd| for y in rect.ys() {
        unpack_row(
            simd,
            planes,
            planes[0].get_bit_index(rect.x0, y),
            &mut output.get_row_mut(y)[start..][..width],
        );
    });
}

/// Implements [`unpack_index_rect`] for a width of at most 16 cells, by packing four rows into each word.
#[inline(always)]
fn unpack_narrow_rect(simd: impl Simd, planes: &[BitPlane], rect: Rect, output: &mut RectBuffer<'_>) {
    let start = (rect.x0 - output.rect.x0) as usize;
    let width = rect.width() as usize;
    for top in rect.ys().step_by(4) {
        let rows = [0, 1, 2, 3].map(|row| (top + row).min(rect.y1 - 1));
        let mut bytes = [0; 64];
        let bit_indices = rows.map(|y| planes[0].get_bit_index(rect.x0, y));
        for (bit, plane) in planes.iter().enumerate() {
            simd.expand_bits_to_bytes(
                bit_indices
                    .iter()
                    .rfold(0, |word, &bit_index| word << 16 | plane.read_unaligned_word(bit_index) & 0xffff),
                1 << bit,
                &mut bytes,
            );
        }
        for (y, bytes) in rows.into_iter().zip(bytes.as_chunks::<16>().0) {
            let row = &mut output.get_row_mut(y)[start..][..width];
            match row.first_chunk_mut() {
                Some(full_row) => *full_row = *bytes,
                None => row.copy_from_slice(&bytes[..width]),
            }
        }
    }
}

/// Fills `row` with the index bytes of the cells that start at `first_bit_index`.
#[inline(always)]
fn unpack_row(simd: impl Simd, planes: &[BitPlane], first_bit_index: usize, row: &mut [u8]) {
    let (blocks, remainder) = row.as_chunks_mut();
    for (bit_index, bytes) in (first_bit_index..).step_by(64).zip(&mut *blocks) {
        *bytes = unpack_word(simd, planes, bit_index);
    }
    if !remainder.is_empty() {
        let bytes = unpack_word(simd, planes, first_bit_index + 64 * blocks.len());
        // Copies with a constant length compile to vector stores instead of `memcpy` calls.
        let (chunks, remainder) = remainder.as_chunks_mut::<16>();
        for index in 0..3 {
            if let Some(chunk) = chunks.get_mut(index) {
                *chunk = bytes.as_chunks().0[index];
            }
        }
        if !remainder.is_empty() {
            remainder.copy_from_slice(&bytes[16 * chunks.len()..][..remainder.len()]);
        }
    }
}

/// Returns the index bytes of the 64 cells that start at `bit_index`.
#[inline(always)]
fn unpack_word(simd: impl Simd, planes: &[BitPlane], bit_index: usize) -> [u8; 64] {
    let mut bytes = [0; 64];
    for (bit, plane) in planes.iter().enumerate() {
        simd.expand_bits_to_bytes(plane.read_unaligned_word(bit_index), 1 << bit, &mut bytes);
    }
    bytes
}

/// Writes one bit to `words` for each of `bytes`, which is set if `byte & bit_mask` is nonzero.
#[inline(always)]
fn pack_masked_row(simd: impl Simd, bytes: &[u8], bit_mask: u8, words: &mut [u64]) {
    let (blocks, remainder) = bytes.as_chunks();
    let mut last_block = [0; 64];
    last_block[..remainder.len()].copy_from_slice(remainder);
    for (word, bytes) in words.iter_mut().zip(blocks.iter().chain([&last_block])) {
        *word = simd.pack_bytes_to_bits(bytes, bit_mask);
    }
}

impl BitPlane {
    /// Creates a plane over `rect` from one byte slice per row. A cell is set if its byte is nonzero.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::InvalidValue`] if `rows` has fewer rows than `rect`, or if the length of a row
    /// differs from the width of `rect`. Also returns the errors of [`Self::new`].
    pub fn from_rows(rect: Rect, rows: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Self> {
        let mut plane = Self::new(rect)?;
        let mut rows = rows.into_iter();
        for (index, words) in plane.iter_rows_mut().enumerate() {
            let Some(row) = rows.next() else {
                return Err(ArgumentError::new_invalid_value(
                    "rows",
                    format!("{index} rows"),
                    format!("{} rows", rect.height()),
                )
                .into());
            };
            if row.as_ref().len() as u64 != rect.width() {
                let actual = format!("{} bytes", row.as_ref().len());
                return Err(ArgumentError::new_invalid_value(
                    &format!("rows[{index}]"),
                    actual,
                    format!("{} bytes", rect.width()),
                )
                .into());
            }
            pack_nonzero_row(row.as_ref(), words);
        }
        Ok(plane)
    }

    /// Returns the plane of the cells whose index byte in `planes` equals `index`.
    ///
    /// # Panics
    ///
    /// Panics if `planes` is empty.
    pub fn from_matching_index(planes: &[Self], index: u8) -> Self {
        let mut cells = planes[0].clone();
        cells.as_view_mut().set_all_cells();
        for (bit, plane) in planes.iter().enumerate() {
            let invert_mask = u64::from(index >> bit & 1).wrapping_sub(1);
            cells.combine_words(plane.as_words(), move |cells, word| cells & (word ^ invert_mask));
        }
        cells
    }
}

/// Calls `visit` with the index bytes of each row of `planes`, from top to bottom.
///
/// # Errors
///
/// Returns the first error that `visit` returns.
///
/// # Panics
///
/// Panics if `planes` is empty.
pub fn try_for_each_index_row<E>(
    planes: &[BitPlane],
    mut visit: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut bytes = Vec::new();
    planes[0].rect().ys().try_for_each(|y| visit(unpack_index_row(planes, y, &mut bytes)))
}

/// Writes the index `bytes` to row `y` of `planes`. This is the inverse of [`unpack_index_row`].
///
/// # Panics
///
/// Panics if `y` is outside the planes.
pub fn pack_index_row(bytes: &[u8], y: i64, planes: &mut [BitPlane]) {
    dispatch!(|simd| for (bit, plane) in planes.iter_mut().enumerate() {
        pack_masked_row(simd, bytes, 1 << bit, plane.get_row_mut(y));
    });
}

/// Writes one bit to `words` for each of `bytes`, which is set if the byte is nonzero.
fn pack_nonzero_row(bytes: &[u8], words: &mut [u64]) {
    dispatch!(|simd| pack_masked_row(simd, bytes, u8::MAX, words));
}
