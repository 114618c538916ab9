//! The backend that is selected at compile time. It uses the 128-bit vectors of `wide` (SSE2, NEON or
//! WebAssembly SIMD).

use wide::{f32x4, i16x8, u16x8, u64x2};

use super::{HIGH_HALF_OF_256, IntegerLanes, Simd};

/// The token of the 128-bit backend, which needs no run-time feature detection.
#[derive(Clone, Copy)]
pub(crate) struct Baseline;

impl IntegerLanes for u64x2 {}
impl IntegerLanes for i16x8 {}

/// Returns the first `N` elements of `values`. Panics if `values.len()` is less than `N`.
#[inline(always)]
fn copy_prefix<T: Copy, const N: usize>(values: &[T]) -> [T; N] {
    let values = &values[..N];
    std::array::from_fn(|lane| values[lane])
}

impl Simd for Baseline {
    type Words = u64x2;
    type I16s = i16x8;
    type F32s = f32x4;
    const WORDS: usize = 2;

    #[inline(always)]
    fn splat_word(self, word: u64) -> u64x2 {
        u64x2::splat(word)
    }

    #[inline(always)]
    fn load_words(self, words: &[u64]) -> u64x2 {
        u64x2::from_array(copy_prefix(words))
    }

    #[inline(always)]
    fn store_words(self, vector: u64x2, words: &mut [u64]) {
        words[..2].copy_from_slice(&vector.to_array());
    }

    #[inline(always)]
    fn get_previous_lanes(self, previous: u64x2, current: u64x2) -> u64x2 {
        u64x2::from_array([previous.to_array()[1], current.to_array()[0]])
    }

    #[inline(always)]
    fn get_next_lanes(self, current: u64x2, next: u64x2) -> u64x2 {
        self.get_previous_lanes(current, next)
    }

    #[inline(always)]
    fn splat_i16(self, value: i16) -> i16x8 {
        i16x8::splat(value)
    }

    #[inline(always)]
    fn load_i16(self, values: &[i16]) -> i16x8 {
        i16x8::from_array(copy_prefix(values))
    }

    #[inline(always)]
    fn store_i16(self, vector: i16x8, values: &mut [i16]) {
        values[..8].copy_from_slice(&vector.to_array());
    }

    #[inline(always)]
    fn mul_q15(self, a: i16x8, weight: i16x8) -> i16x8 {
        a.mul_scale_round(weight)
    }

    #[inline(always)]
    fn splat_i16_pair(self, pair: u32) -> i16x8 {
        bytemuck::cast([pair; 4])
    }

    #[inline(always)]
    fn add_saturating(self, a: i16x8, b: i16x8) -> i16x8 {
        a.saturating_add(b)
    }

    #[inline(always)]
    fn sub_saturating_u16(self, a: i16x8, b: i16x8) -> i16x8 {
        bytemuck::cast(bytemuck::cast::<_, u16x8>(a).saturating_sub(bytemuck::cast(b)))
    }

    #[inline(always)]
    fn max_i16(self, a: i16x8, b: i16x8) -> i16x8 {
        a.max(b)
    }

    #[inline(always)]
    fn compare_lt_i16(self, a: i16x8, b: i16x8) -> i16x8 {
        a.simd_lt(b)
    }

    #[inline(always)]
    fn mul_high_i16(self, a: i16x8, b: i16x8) -> i16x8 {
        a.mul_keep_high(b)
    }

    #[inline(always)]
    fn shift_right_logical(self, a: i16x8, bit_count: u32) -> i16x8 {
        bytemuck::cast(bytemuck::cast::<_, u16x8>(a) >> bit_count)
    }

    #[inline(always)]
    fn load_fractions(self, values: &[f32]) -> i16x8 {
        i16x8::from_array(copy_prefix(values).map(|value: f32| (value + 256.0).to_bits() as i16))
    }

    #[inline(always)]
    fn store_fractions(self, vector: i16x8, values: &mut [f32]) {
        for (value, lane) in values[..8].iter_mut().zip(vector.to_array()) {
            *value = bytemuck::cast::<_, f32>([lane, HIGH_HALF_OF_256]) - 256.0;
        }
    }

    #[inline(always)]
    fn splat_f32(self, value: f32) -> f32x4 {
        f32x4::splat(value)
    }

    #[inline(always)]
    fn load_f32(self, values: &[f32]) -> f32x4 {
        f32x4::from_array(copy_prefix(values))
    }

    #[inline(always)]
    fn store_f32(self, vector: f32x4, values: &mut [f32]) {
        values[..4].copy_from_slice(&vector.to_array());
    }

    #[inline(always)]
    fn min_f32(self, a: f32x4, b: f32x4) -> f32x4 {
        a.fast_min(b)
    }

    #[inline(always)]
    fn max_f32(self, a: f32x4, b: f32x4) -> f32x4 {
        a.fast_max(b)
    }

    #[inline(always)]
    fn abs_f32(self, a: f32x4) -> f32x4 {
        a.abs()
    }

    #[inline(always)]
    fn sqrt_f32(self, a: f32x4) -> f32x4 {
        a.sqrt()
    }

    #[inline(always)]
    fn select_if_less(self, [a, b]: [f32x4; 2], if_true: f32x4, if_false: f32x4) -> f32x4 {
        a.simd_lt(b).select(if_true, if_false)
    }

    #[inline(always)]
    fn compare_gt_mask(self, a: f32x4, b: f32x4) -> u64 {
        a.simd_gt(b).to_bitmask().into()
    }
}
