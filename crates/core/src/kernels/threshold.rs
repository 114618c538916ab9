//! Comparisons that convert field values to bit masks.

use crate::Result;
use crate::grid::{BitPlane, Field, RowsViewMut, ValueReader};
use crate::simd::{Simd, dispatch};

/// Returns the floor plane of a height field: the cells whose value is not greater than `wall_above`.
///
/// # Errors
///
/// Returns an error if a plane with the rectangle of `field` cannot be allocated.
pub fn threshold_field(field: &Field, wall_above: f32) -> Result<BitPlane> {
    let mut floor = BitPlane::new(field.get_rect())?;
    if !field.get_rect().is_empty() {
        floor.invert();
        retain_cells_by_comparison(
            &mut floor.as_view_mut(),
            field.get_values_in(field.get_rect()),
            Comparison::LessOrEqual,
            ValueReader::from_constant(&[wall_above; 64]),
        );
    }
    Ok(floor)
}

/// The comparison that [`retain_cells_by_comparison`] applies to each cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// The left operand is greater than the right operand.
    Greater,
    /// The left operand is not greater than the right operand. This includes NaN operands.
    LessOrEqual,
}

/// Clears each bit of `cells` for which `comparison` of `left` with `right` is false.
///
/// ```text
/// for each nonzero word of cells:
///     word &= (bit mask of left > right, for its 64 cells) ^ invert_mask
/// ```
///
/// The values past the end of a row are unspecified. They cannot affect the result, because the corresponding
/// bits of `cells` are already 0 and bits are only cleared.
pub fn retain_cells_by_comparison(
    cells: &mut RowsViewMut<'_, u64>,
    left: ValueReader<'_>,
    comparison: Comparison,
    right: ValueReader<'_>,
) {
    let invert_mask = if comparison == Comparison::Greater { 0 } else { u64::MAX };
    let word_count = (cells.rect.width() as usize).div_ceil(64);
    dispatch!(|simd| for (row, cells) in cells.items.chunks_exact_mut(cells.stride).enumerate() {
        for (index, word) in cells[..word_count].iter_mut().enumerate().filter(|(_, word)| **word != 0) {
            *word &= simd.compare_gt_mask_64(left.get_block(row, index), right.get_block(row, index))
                ^ invert_mask;
        }
    });
}

/// Clears each bit of `cells` whose product of `factors` is not greater than its element of `maxima`, and raises each
/// element of `maxima` to that product. `maxima` has one block of 64 values for each word of `cells`.
pub fn retain_cells_with_new_maximum(
    cells: &mut RowsViewMut<'_, u64>,
    factors: [ValueReader<'_>; 2],
    maxima: &mut [[f32; 64]],
) {
    let word_count = (cells.rect.width() as usize).div_ceil(64);
    let rows = cells.items.chunks_exact_mut(cells.stride).zip(maxima.chunks_exact_mut(cells.stride));
    dispatch!(|simd| for (row, (cells, maxima)) in rows.enumerate() {
        for (index, (word, maxima)) in cells[..word_count].iter_mut().zip(maxima).enumerate() {
            *word &= update_maxima(
                simd,
                factors[0].get_block(row, index),
                factors[1].get_block(row, index),
                maxima,
            );
        }
    });
}

/// Raises each of `maxima` to `a * b`, and returns the bit mask of those that increased.
#[inline(always)]
fn update_maxima<S: Simd>(simd: S, a: &[f32; 64], b: &[f32; 64], maxima: &mut [f32; 64]) -> u64 {
    let mut word = 0;
    for lane in (0..64).step_by(S::F32_LANES) {
        let product = simd.load_f32(&a[lane..]) * simd.load_f32(&b[lane..]);
        let maximum = simd.load_f32(&maxima[lane..]);
        word |= simd.compare_gt_mask(product, maximum) << lane;
        simd.store_f32(simd.max_f32(product, maximum), &mut maxima[lane..]);
    }
    word
}

/// Clears each bit of `cells` whose element of `values` is outside the inclusive `range`. Words that are
/// already 0 are skipped.
pub fn retain_cells_in_range(cells: &mut RowsViewMut<'_, u64>, values: ValueReader<'_>, range: [f32; 2]) {
    let word_count = (cells.rect.width() as usize).div_ceil(64);
    dispatch!(|simd| for (row, cells) in cells.items.chunks_exact_mut(cells.stride).enumerate() {
        for (word, values) in cells[..word_count].iter_mut().zip(values.get_row(row).as_chunks().0) {
            if *word != 0 {
                *word &= !compute_out_of_range_mask(simd, values, range);
            }
        }
    });
}

/// Returns a bit mask in which bit `i` is set if `values[i]` is outside `min..=max`.
///
/// A value is out of range exactly if the smaller of `value - min` and `max - value` is negative, so each
/// vector needs only one comparison and one mask extraction.
#[inline(always)]
fn compute_out_of_range_mask<S: Simd>(simd: S, values: &[f32; 64], [min, max]: [f32; 2]) -> u64 {
    let mut word = 0;
    for lane in (0..64).step_by(S::F32_LANES) {
        let value = simd.load_f32(&values[lane..]);
        let margin = simd.min_f32(value - simd.splat_f32(min), simd.splat_f32(max) - value);
        word |= simd.compare_gt_mask(simd.splat_f32(0.0), margin) << lane;
    }
    word
}
