//! Weighted selection of tile variants by a hash of each cell's coordinates.

use crate::seed::{GOLDEN_GAMMA, mix_bits};
use crate::simd::dispatch;
use crate::{Rect, Seed};

/// The number of entries in a variant table. A sample modulo this value is an index into the table.
pub const VARIANT_TABLE_LEN: usize = 1 << 12;

/// Returns a random sample for each column of `rect` in row `y`, with `words` as the storage. Callers use the
/// low bits of a sample.
///
/// One 64-bit hash supplies the samples of 4 cells. The groups are aligned to world coordinates, so a sample
/// does not depend on `rect`.
pub fn compute_row_samples(seed: Seed, rect: Rect, y: i64, words: &mut Vec<u64>) -> &[u16] {
    let row_key = seed.mix_index(y).0;
    let first_group = rect.x0 >> 2;
    words.resize(rect.width() as usize / 4 + 2, 0);
    let hash_group =
        |index: usize| mix_bits(row_key ^ ((first_group + index as i64) as u64).wrapping_mul(GOLDEN_GAMMA));
    dispatch!(|_| for (index, word) in words.iter_mut().enumerate() {
        *word = hash_group(index);
    });
    &bytemuck::cast_slice(words)[(rect.x0 & 3) as usize..][..rect.width() as usize]
}

/// Returns the variant index for each sample in `0..VARIANT_TABLE_LEN`, in order. Each positive weight is assigned one
/// entry, and the remaining entries are distributed in proportion to `weights`.
///
/// # Errors
///
/// Returns an error if a weight is negative, if the sum of `weights` is zero, subnormal or not finite, or if
/// more than [`VARIANT_TABLE_LEN`] weights are positive.
pub fn build_variant_table(weights: &[f64]) -> Result<impl Iterator<Item = usize>, String> {
    let total_weight = weights.iter().sum::<f64>();
    let positive_count = weights.iter().filter(|&&weight| weight > 0.0).count();
    if let Some(index) = weights.iter().position(|&weight| weight < 0.0) {
        return Err(format!("`weights[{index}]` = {} is negative: expected at least 0", weights[index]));
    }
    if !total_weight.is_normal() {
        return Err(format!("the sum of `weights` is {total_weight:?}: expected a finite sum above 0"));
    }
    if positive_count > VARIANT_TABLE_LEN {
        return Err(format!(
            "`weights` has {positive_count} positive values: expected at most {}",
            VARIANT_TABLE_LEN
        ));
    }
    let mut cumulative_weight = 0.0;
    let mut reserved_count = 0;
    let mut previous_end = 0;
    Ok(weights.iter().enumerate().flat_map(move |(variant, &weight)| {
        cumulative_weight += weight;
        reserved_count += usize::from(weight > 0.0);
        let end = reserved_count
            + (cumulative_weight / total_weight * (VARIANT_TABLE_LEN - positive_count) as f64 + 0.5) as usize;
        std::iter::repeat_n(variant, end - std::mem::replace(&mut previous_end, end))
    }))
}
