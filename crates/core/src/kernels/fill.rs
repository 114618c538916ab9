//! Bit-parallel Bernoulli sampling: each random word contributes one bit to the samples of 64 cells.
//!
//! Each world-aligned word of 64 cells has its own xoroshiro128++ stream. Output `k` of that stream contains
//! binary digit `k` of the 64 uniform samples, so comparing all 64 samples with a probability requires one output
//! per binary digit of that probability.

use crate::grid::{BitPlane, EdgeMask};
use crate::seed::{GOLDEN_GAMMA, MIX_MULTIPLIERS};
use crate::simd::{Simd, dispatch};
use crate::{Rect, Seed};

/// The number of vectors of streams that advance in the same loop. A single vector is limited by the latency
/// of its own dependency chain.
const INTERLEAVED_VECTOR_COUNT: usize = 4;

/// Sets each cell of `plane` with the given `probability`, and clears the others. A cell depends only on
/// `seed` and its world position.
///
/// `probability` is rounded by at most 0.1% of the smaller of itself and its complement. Increasing it never
/// clears a cell.
pub fn fill_random_cells(plane: &mut BitPlane, seed: impl Into<Seed>, probability: f64) {
    crate::scratch::with_scratch(|scratch: &mut FillScratch| {
        scratch.fill_plane(plane, seed.into(), probability)
    });
}

#[derive(Default)]
struct FillScratch {
    /// The output for a plane whose left edge is not a multiple of 64, before it is cropped.
    aligned_plane: BitPlane,
    column_keys: Vec<u64>,
    row_keys: Vec<u64>,
}

impl FillScratch {
    fn fill_plane(&mut self, plane: &mut BitPlane, seed: Seed, probability: f64) {
        let rect = plane.rect();
        if rect.is_empty() {
            return;
        }
        let aligned_rect = Rect { x0: rect.x0 & !63, ..rect };
        let target = if aligned_rect == rect { &mut *plane } else { &mut self.aligned_plane };
        target.set_rect(aligned_rect);
        let probability = BinaryFraction::from_probability(probability);
        dispatch!(|simd| {
            write_stream_seeds(target, seed, &mut self.column_keys, &mut self.row_keys);
            sample_plane(simd, target, probability);
        });
        if aligned_rect != rect {
            plane.copy_rect_from(&self.aligned_plane, rect);
        }
    }
}

/// The probability `numerator / 2^bit_count`.
#[derive(Clone, Copy)]
struct BinaryFraction {
    numerator: u64,
    bit_count: u32,
}

impl BinaryFraction {
    fn from_probability(probability: f64) -> Self {
        let probability = probability.clamp(0.0, 1.0);
        // Use 10 bits, plus 1 for each halving of the probability of the less likely outcome.
        let min_probability_q32 = (probability.min(1.0 - probability) * (1u64 << 32) as f64) as u32;
        let bit_count = (9 + min_probability_q32.leading_zeros()).min(32) + 1;
        let numerator = (probability * (1u64 << bit_count) as f64).round() as u64;
        let trailing_zero_count = numerator.trailing_zeros().min(bit_count);
        Self { numerator: numerator >> trailing_zero_count, bit_count: bit_count - trailing_zero_count }
    }
}

/// Overwrites each word of `plane` with the seed of its stream: the XOR of its column key and its row key.
#[inline(always)]
fn write_stream_seeds(plane: &mut BitPlane, seed: Seed, column_keys: &mut Vec<u64>, row_keys: &mut Vec<u64>) {
    #[inline(always)]
    fn hash_axis(keys: &mut Vec<u64>, seed: Seed, first_coordinate: i64, key_count: usize) {
        keys.resize(key_count, 0);
        for (index, key) in keys.iter_mut().enumerate() {
            *key = seed.mix_index(first_coordinate + index as i64).0;
        }
    }
    let rect = plane.rect();
    hash_axis(column_keys, seed.mix_index(0), rect.x0 >> 6, plane.get_stride());
    hash_axis(row_keys, seed.mix_index(1), rect.y0, rect.height() as usize);
    for (words, row_key) in plane.iter_rows_mut().zip(row_keys.iter()) {
        for (word, column_key) in words.iter_mut().zip(column_keys.iter()) {
            *word = row_key ^ column_key;
        }
    }
}

/// Applies the SplitMix64 finalizer to each lane of `word`.
#[inline(always)]
fn mix_bits<S: Simd>(simd: S, word: S::Words) -> S::Words {
    let word = (word ^ (word >> 30)) * simd.splat_word(MIX_MULTIPLIERS[0]);
    let word = (word ^ (word >> 27)) * simd.splat_word(MIX_MULTIPLIERS[1]);
    word ^ (word >> 31)
}

#[inline(always)]
fn rotate_left<S: Simd>(word: S::Words, shift: u32) -> S::Words {
    word << shift | word >> (64 - shift)
}

/// Replaces the stream seed in each word of `plane` with 64 Bernoulli samples.
#[inline(always)]
fn sample_plane<S: Simd>(simd: S, plane: &mut BitPlane, probability: BinaryFraction) {
    let (words, mut edge_mask) = plane.get_vector_words_mut::<S>();
    let mut groups = words.chunks_exact_mut(INTERLEAVED_VECTOR_COUNT * S::WORDS);
    for words in &mut groups {
        sample_vectors::<S, INTERLEAVED_VECTOR_COUNT>(simd, words, &mut edge_mask, probability);
    }
    for words in groups.into_remainder().chunks_exact_mut(S::WORDS) {
        sample_vectors::<S, 1>(simd, words, &mut edge_mask, probability);
    }
    plane.clear_tail();
}

/// Replaces the stream seeds in the `N` vectors of `words` with Bernoulli samples.
///
/// Each bit position compares its own uniform sample with `probability`, most significant digit first:
///
/// ```text
/// is_less = 0 (all ones if probability is 1); is_equal = all ones
/// for each digit of probability:
///     random_bits = next output of the stream
///     if digit == 1: is_less |= is_equal & !random_bits; is_equal &= random_bits
///     else:          is_equal &= !random_bits
/// output is_less
/// ```
///
/// After each digit, `is_equal` marks the samples whose prefix equals that of `probability`, and `is_less`
/// those whose prefix is smaller. A sample that is still equal at the end is not smaller, regardless of its remaining
/// digits, so trailing zeros of `probability` need no iteration.
#[inline(always)]
fn sample_vectors<S: Simd, const N: usize>(
    simd: S,
    words: &mut [u64],
    edge_mask: &mut EdgeMask<'_>,
    probability: BinaryFraction,
) {
    let is_less = simd.splat_word((probability.numerator >> probability.bit_count).wrapping_neg());
    let mut streams = [[is_less, is_less, is_less, simd.splat_word(u64::MAX)]; N];
    for ([s0, s1, ..], words) in streams.iter_mut().zip(words.chunks_exact(S::WORDS)) {
        *s0 = mix_bits(simd, simd.load_words(words) + simd.splat_word(GOLDEN_GAMMA));
        *s1 = mix_bits(simd, simd.load_words(words) + simd.splat_word(GOLDEN_GAMMA.wrapping_mul(2)));
    }
    for bit_index in (0..probability.bit_count).rev() {
        for [s0, s1, is_less, is_equal] in &mut streams {
            let random_bits = rotate_left::<S>(*s0 + *s1, 17) + *s0;
            *s1 = *s1 ^ *s0;
            *s0 = simd.compute_parity(rotate_left::<S>(*s0, 49), *s1, *s1 << 21);
            *s1 = rotate_left::<S>(*s1, 28);
            if probability.numerator >> bit_index & 1 == 1 {
                *is_less = *is_less | (*is_equal & !random_bits);
                *is_equal = *is_equal & random_bits;
            } else {
                *is_equal = *is_equal & !random_bits;
            }
        }
    }
    for ([.., is_less, _], words) in streams.into_iter().zip(words.chunks_exact_mut(S::WORDS)) {
        simd.store_words(is_less & edge_mask.load_next_mask(simd), words);
    }
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::Xoroshiro128PlusPlus;
    use rand_xoshiro::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn fill_matches_scalar_reference_generator() {
        let seed = Seed(7);
        let rect = Rect::new(-100, -3, 700, 9);
        for numerator in [1, 461, 512, 1023] {
            let expected = BitPlane::from_fn(rect, |x, y| {
                let mut stream = Xoroshiro128PlusPlus::seed_from_u64(
                    seed.mix_index(0).mix_index(x >> 6).0 ^ seed.mix_index(1).mix_index(y).0,
                );
                (0..10).fold(0, |sample, _| 2 * sample + (stream.next_u64() >> (x & 63) & 1)) < numerator
            });
            let mut plane = BitPlane::new(rect).unwrap();
            fill_random_cells(&mut plane, seed, numerator as f64 / 1024.0);
            assert_eq!(plane, expected.unwrap());
        }
    }
}
