//! The x86-64 backends (AVX2 and AVX-512), which `fearless_simd` detects at run time.

use std::arch::x86_64::*;
use std::sync::LazyLock;

use fearless_simd::{
    Avx2, Avx512, Bytes, Level, Select, SimdBase, SimdFloat, SimdInt, SimdInto, SimdMask, f32x8, f32x16,
    i16x16, i16x32, kernel, mask8x64, u8x64, u16x16, u16x32, u64x4, u64x8,
};

use super::{Backend, HIGH_HALF_OF_256, IntegerLanes, Simd, SimdLevel};

static DETECTED_LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

/// Returns the widest backend that the CPU supports and whose [`SimdLevel`] discriminant is at most
/// `max_level`, or `None` if only the baseline qualifies.
#[inline]
pub(super) fn select_backend(max_level: u8) -> Option<Backend> {
    let is_allowed = |level: SimdLevel| level as u8 <= max_level;
    let avx512 = DETECTED_LEVEL.as_avx512().filter(|_| is_allowed(SimdLevel::Avx512));
    let avx2 = || DETECTED_LEVEL.as_avx2().filter(|_| is_allowed(SimdLevel::Avx2));
    avx512.map(Backend::Avx512).or_else(|| avx2().map(Backend::Avx2))
}

/// Expands to a safe function that applies `$instruction` to two vectors of `i16`.
macro_rules! wrap_intrinsic {
    ($token:ident, $i16s:ident, $instruction:ident) => {{
        kernel!(
            #[inline(always)]
            fn run_intrinsic(token: $token, a: $i16s<$token>, b: $i16s<$token>) -> $i16s<$token> {
                $instruction(a.into(), b.into()).simd_into(token)
            }
        );
        run_intrinsic
    }};
}

/// Implements [`Simd`] for `$token`. The two backends differ only in their vector types, their intrinsics and
/// the additional methods in `$overrides`.
macro_rules! impl_backend {
    (
        $token:ident, $lanes:literal, [$words:ident, $i16s:ident, $u16s:ident, $f32s:ident],
        [$mul_q15_intrinsic:ident, $mul_high_intrinsic:ident, $unpack_low:ident, $unpack_high:ident, $pack:ident],
        { $($overrides:tt)* }
    ) => {
        impl IntegerLanes for $words<$token> {}
        impl IntegerLanes for $i16s<$token> {}

        impl Simd for $token {
            type Words = $words<$token>;
            type I16s = $i16s<$token>;
            type F32s = $f32s<$token>;
            const WORDS: usize = $lanes;

            #[inline(always)]
            fn splat_word(self, word: u64) -> Self::Words {
                $words::splat(self, word)
            }

            #[inline(always)]
            fn load_words(self, words: &[u64]) -> Self::Words {
                $words::from_slice(self, &words[..$lanes])
            }

            #[inline(always)]
            fn store_words(self, vector: Self::Words, words: &mut [u64]) {
                vector.store_slice(&mut words[..$lanes]);
            }

            #[inline(always)]
            fn get_previous_lanes(self, previous: Self::Words, current: Self::Words) -> Self::Words {
                previous.slide::<{ $lanes - 1 }>(current)
            }

            #[inline(always)]
            fn get_next_lanes(self, current: Self::Words, next: Self::Words) -> Self::Words {
                current.slide::<1>(next)
            }

            #[inline(always)]
            fn splat_i16(self, value: i16) -> Self::I16s {
                $i16s::splat(self, value)
            }

            #[inline(always)]
            fn load_i16(self, values: &[i16]) -> Self::I16s {
                $i16s::from_slice(self, &values[..Self::I16_LANES])
            }

            #[inline(always)]
            fn store_i16(self, vector: Self::I16s, values: &mut [i16]) {
                vector.store_slice(&mut values[..Self::I16_LANES]);
            }

            #[inline(always)]
            fn mul_q15(self, a: Self::I16s, weight: Self::I16s) -> Self::I16s {
                wrap_intrinsic!($token, $i16s, $mul_q15_intrinsic)(self, a, weight)
            }

            #[inline(always)]
            fn splat_i16_pair(self, pair: u32) -> Self::I16s {
                $f32s::splat(self, f32::from_bits(pair)).bitcast()
            }

            #[inline(always)]
            fn add_saturating(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
                a.saturating_add(b)
            }

            #[inline(always)]
            fn sub_saturating_u16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
                a.bitcast::<$u16s<$token>>().saturating_sub(b.bitcast::<$u16s<$token>>()).bitcast()
            }

            #[inline(always)]
            fn max_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
                a.max(b)
            }

            #[inline(always)]
            fn compare_lt_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
                a.simd_lt(b).select(self.splat_i16(-1), self.splat_i16(0))
            }

            #[inline(always)]
            fn mul_high_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
                wrap_intrinsic!($token, $i16s, $mul_high_intrinsic)(self, a, b)
            }

            #[inline(always)]
            fn shift_right_logical(self, a: Self::I16s, bit_count: u32) -> Self::I16s {
                (a.bitcast::<$u16s<$token>>() >> bit_count).bitcast()
            }

            #[inline(always)]
            fn load_fractions(self, values: &[f32]) -> Self::I16s {
                let (first, second) = values[..Self::I16_LANES].split_at(2 * $lanes);
                let first = $f32s::from_slice(self, first);
                let second = $f32s::from_slice(self, second);
                let low_halves = self.splat_i16_pair(0xffff);
                let first = (first + 256.0).bitcast::<Self::I16s>() & low_halves;
                wrap_intrinsic!($token, $i16s, $pack)(self, first, (second + 256.0).bitcast::<Self::I16s>() & low_halves)
            }

            #[inline(always)]
            fn store_fractions(self, vector: Self::I16s, values: &mut [f32]) {
                let high_halves = self.splat_i16(HIGH_HALF_OF_256);
                let low = wrap_intrinsic!($token, $i16s, $unpack_low)(self, vector, high_halves);
                let high = wrap_intrinsic!($token, $i16s, $unpack_high)(self, vector, high_halves);
                let (first, second) = values[..Self::I16_LANES].split_at_mut(2 * $lanes);
                (low.bitcast::<$f32s<$token>>() - 256.0).store_slice(first);
                (high.bitcast::<$f32s<$token>>() - 256.0).store_slice(second);
            }

            #[inline(always)]
            fn splat_f32(self, value: f32) -> Self::F32s {
                $f32s::splat(self, value)
            }

            #[inline(always)]
            fn load_f32(self, values: &[f32]) -> Self::F32s {
                $f32s::from_slice(self, &values[..Self::F32_LANES])
            }

            #[inline(always)]
            fn store_f32(self, vector: Self::F32s, values: &mut [f32]) {
                vector.store_slice(&mut values[..Self::F32_LANES]);
            }

            #[inline(always)]
            fn min_f32(self, a: Self::F32s, b: Self::F32s) -> Self::F32s {
                a.min(b)
            }

            #[inline(always)]
            fn max_f32(self, a: Self::F32s, b: Self::F32s) -> Self::F32s {
                a.max(b)
            }

            #[inline(always)]
            fn abs_f32(self, a: Self::F32s) -> Self::F32s {
                a.abs()
            }

            #[inline(always)]
            fn sqrt_f32(self, a: Self::F32s) -> Self::F32s {
                a.sqrt()
            }

            #[inline(always)]
            fn select_if_less(self, [a, b]: [Self::F32s; 2], if_true: Self::F32s, if_false: Self::F32s) -> Self::F32s {
                a.simd_lt(b).select(if_true, if_false)
            }

            #[inline(always)]
            fn compare_gt_mask(self, a: Self::F32s, b: Self::F32s) -> u64 {
                a.simd_gt(b).to_bitmask()
            }

            #[inline(always)]
            fn expand_bits_to_bytes(self, bits: u64, value: u8, bytes: &mut [u8; 64]) {
                let old_bytes = u8x64::from_slice(self, bytes);
                mask8x64::from_bitmask(self, bits).select(old_bytes | value, old_bytes).store_slice(bytes);
            }

            #[inline(always)]
            fn pack_bytes_to_bits(self, bytes: &[u8; 64], value: u8) -> u64 {
                !(u8x64::from_slice(self, bytes) & value).simd_eq(0).to_bitmask()
            }

            #[inline(always)]
            fn prefetch_values(self, values: &[f32], offset: usize, count: usize) {
                kernel!(
                    #[inline(always)]
                    fn prefetch(_token: $token, address: *const f32) {
                        _mm_prefetch::<_MM_HINT_T1>(address.cast());
                    }
                );
                for cache_line in 0..count / 16 {
                    prefetch(self, values.as_ptr().wrapping_add(offset + 16 * cache_line));
                }
            }

            $($overrides)*
        }
    };
}

impl_backend!(
    Avx2,
    4,
    [u64x4, i16x16, u16x16, f32x8],
    [
        _mm256_mulhrs_epi16,
        _mm256_mulhi_epi16,
        _mm256_unpacklo_epi16,
        _mm256_unpackhi_epi16,
        _mm256_packs_epi32
    ],
    {}
);

type Words512 = u64x8<Avx512>;
type I16s512 = i16x32<Avx512>;

kernel!(
    #[inline(always)]
    fn permute_i16(token: Avx512, low: I16s512, indices: I16s512, high: I16s512) -> I16s512 {
        _mm512_permutex2var_epi16(low.into(), indices.into(), high.into()).simd_into(token)
    }
);

kernel!(
    #[inline(always)]
    fn apply_ternary_logic<const TRUTH_TABLE: i32>(
        token: Avx512,
        a: Words512,
        b: Words512,
        c: Words512,
    ) -> Words512 {
        _mm512_ternarylogic_epi64::<TRUTH_TABLE>(a.into(), b.into(), c.into()).simd_into(token)
    }
);

impl_backend!(
    Avx512,
    8,
    [u64x8, i16x32, u16x32, f32x16],
    [
        _mm512_mulhrs_epi16,
        _mm512_mulhi_epi16,
        _mm512_unpacklo_epi16,
        _mm512_unpackhi_epi16,
        _mm512_packs_epi32
    ],
    {
        const HAS_TABLE_LOOKUP: bool = true;

        #[inline(always)]
        fn look_up_entries(self, table: &[i16; 64], indices: I16s512) -> I16s512 {
            permute_i16(self, self.load_i16(table), indices, self.load_i16(&table[32..]))
        }

        #[inline(always)]
        fn compute_majority(self, a: Words512, b: Words512, c: Words512) -> Words512 {
            apply_ternary_logic::<0xe8>(self, a, b, c)
        }

        #[inline(always)]
        fn compute_parity(self, a: Words512, b: Words512, c: Words512) -> Words512 {
            apply_ternary_logic::<0x96>(self, a, b, c)
        }

        #[inline(always)]
        fn select_bits(self, mask: Words512, set: Words512, clear: Words512) -> Words512 {
            apply_ternary_logic::<0xca>(self, mask, set, clear)
        }
    }
);
