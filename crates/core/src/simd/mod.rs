//! The portable vector operations that kernels use, and their run-time dispatch.
//!
//! A kernel is a function that is generic over the `Simd` trait. The kernel and every function that it calls
//! must be `#[inline(always)]`, because a call that is not inlined is compiled without the backend's CPU
//! features.

mod baseline;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};
use std::str::FromStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

pub(crate) use baseline::Baseline;

use crate::Error;

/// The maximum number of 64-bit lanes in a vector of any backend.
pub(crate) const MAX_WORDS: usize = 8;

/// The high 16 bits of `256.0_f32`. With `n` as the low 16 bits, the value is `256 + n / 2^15`.
const HIGH_HALF_OF_256: i16 = 0x4380;

/// A vector of integers with lane-wise wrapping arithmetic and bitwise operators.
pub(crate) trait IntegerLanes:
    Copy
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
}

/// The vector operations of one instruction set. All backends produce bit-identical results, except for the inputs that
/// a method's documentation lists as backend-dependent.
///
/// Loads and stores access the start of a slice, and panic if it is shorter than one vector. Q15 denotes
/// signed fixed point with 15 fractional bits.
pub(crate) trait Simd: Copy {
    /// A vector of `u64` lanes.
    type Words: IntegerLanes;
    /// A vector of `i16` lanes.
    type I16s: IntegerLanes;
    /// A vector of `f32` lanes. It provides only correctly rounded operations, so results are portable.
    type F32s: Copy + Add<Output = Self::F32s> + Sub<Output = Self::F32s> + Mul<Output = Self::F32s>;
    /// The number of `u64` lanes in a vector.
    const WORDS: usize;
    /// The number of `f32` lanes in a vector.
    const F32_LANES: usize = Self::WORDS * 2;
    /// The number of `i16` lanes in a vector.
    const I16_LANES: usize = Self::WORDS * 4;
    /// Whether [`Self::look_up_entries`] compiles to a single instruction.
    const HAS_TABLE_LOOKUP: bool = false;

    fn splat_word(self, word: u64) -> Self::Words;
    fn load_words(self, words: &[u64]) -> Self::Words;
    fn store_words(self, vector: Self::Words, words: &mut [u64]);
    /// Returns the predecessor of each lane of `current`, where `previous` precedes `current` in memory.
    fn get_previous_lanes(self, previous: Self::Words, current: Self::Words) -> Self::Words;
    /// Returns the successor of each lane of `current`, where `next` follows `current` in memory.
    fn get_next_lanes(self, current: Self::Words, next: Self::Words) -> Self::Words;

    fn splat_i16(self, value: i16) -> Self::I16s;
    fn load_i16(self, values: &[i16]) -> Self::I16s;
    fn store_i16(self, vector: Self::I16s, values: &mut [i16]);
    /// Returns `a * weight / 2^15`, rounded to nearest. Backends differ if both operands are `i16::MIN`, so
    /// callers never pass that value as `weight`.
    fn mul_q15(self, a: Self::I16s, weight: Self::I16s) -> Self::I16s;

    /// Broadcasts the two `i16` halves of `pair`. Unlike a 16-bit broadcast, a 32-bit broadcast from memory
    /// needs no shuffle.
    fn splat_i16_pair(self, pair: u32) -> Self::I16s;
    fn add_saturating(self, a: Self::I16s, b: Self::I16s) -> Self::I16s;
    /// Returns `a - b` with the lanes interpreted as `u16`, or 0 in the lanes where `b > a`.
    fn sub_saturating_u16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s;
    fn max_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s;
    /// Returns -1 in the lanes where `a < b`, and 0 in the other lanes.
    fn compare_lt_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s;
    /// Returns the high 16 bits of each signed product, which is `a * b / 2^16` rounded down.
    fn mul_high_i16(self, a: Self::I16s, b: Self::I16s) -> Self::I16s;
    /// Shifts each lane right by `bit_count`, filling the high bits with zeros.
    fn shift_right_logical(self, a: Self::I16s, bit_count: u32) -> Self::I16s;
    /// Loads `values` in `0..1` as Q15 lanes. This is the inverse of [`Self::store_fractions`].
    fn load_fractions(self, values: &[f32]) -> Self::I16s;
    /// Stores each lane divided by 2^15 at the index that [`Self::get_fraction_index`] returns. Every lane
    /// must be in `0..2^15`.
    ///
    /// The conversion is exact: one unit in the last place of `256.0_f32` is 2^-15, so the lane is used as
    /// the low 16 bits of that value, and 256 is subtracted.
    fn store_fractions(self, vector: Self::I16s, values: &mut [f32]);

    fn splat_f32(self, value: f32) -> Self::F32s;
    fn load_f32(self, values: &[f32]) -> Self::F32s;
    fn store_f32(self, vector: Self::F32s, values: &mut [f32]);
    /// Returns the lane-wise minimum. Backends differ on NaN and on zeros of opposite signs.
    fn min_f32(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    /// Returns the lane-wise maximum. Backends differ on NaN and on zeros of opposite signs.
    fn max_f32(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn abs_f32(self, a: Self::F32s) -> Self::F32s;
    fn sqrt_f32(self, a: Self::F32s) -> Self::F32s;
    /// Returns `if_true` in the lanes where `operands[0] < operands[1]`, and `if_false` in the other lanes.
    fn select_if_less(
        self,
        operands: [Self::F32s; 2],
        if_true: Self::F32s,
        if_false: Self::F32s,
    ) -> Self::F32s;
    /// Returns a bit mask in which bit `i` is set if `a > b` in lane `i`.
    fn compare_gt_mask(self, a: Self::F32s, b: Self::F32s) -> u64;

    /// Returns the west and east neighbors of the cells in `current`, given three consecutive vectors.
    ///
    /// Bit `i` of a word is the cell at x offset `i`. A shift by 1 therefore aligns each neighbor with its
    /// cell, and the vacated bit is taken from the adjacent word.
    #[inline(always)]
    fn get_horizontal_neighbors(
        self,
        previous: Self::Words,
        current: Self::Words,
        next: Self::Words,
    ) -> (Self::Words, Self::Words) {
        (
            current << 1 | self.get_previous_lanes(previous, current) >> 63,
            current >> 1 | self.get_next_lanes(current, next) << 63,
        )
    }

    /// Returns the index at which [`Self::store_fractions`] stores `lane`. A `lane` of `I16_LANES` or more
    /// refers to a subsequent vector.
    ///
    /// Widening is cheapest within each 128-bit block, which permutes the lanes, so callers order their
    /// inputs by this function.
    #[inline(always)]
    fn get_fraction_index(lane: usize) -> usize {
        let vector_lane = lane % Self::I16_LANES;
        lane - vector_lane
            + vector_lane / 8 * 4
            + vector_lane % 4
            + vector_lane / 4 % 2 * (Self::I16_LANES / 2)
    }

    /// Returns `a + b`, clamped to `0..2^15`.
    #[inline(always)]
    fn add_clamped(self, a: Self::I16s, b: Self::I16s) -> Self::I16s {
        self.max_i16(self.add_saturating(a, b), self.splat_i16(0))
    }

    /// Returns `table[index % 64]` for each lane of `indices`, interpreted as unsigned.
    #[inline(always)]
    fn look_up_entries(self, table: &[i16; 64], indices: Self::I16s) -> Self::I16s {
        let mut lanes = [0; 4 * MAX_WORDS];
        self.store_i16(indices, &mut lanes);
        self.load_i16(&lanes.map(|index| table[index as usize % 64]))
    }

    /// Returns the bitwise majority of `a`, `b` and `c`, which is the carry output of a full adder.
    #[inline(always)]
    fn compute_majority(self, a: Self::Words, b: Self::Words, c: Self::Words) -> Self::Words {
        // `a ^ b` is shared with the sum output.
        (a & b) | (c & (a ^ b))
    }

    /// Returns `a ^ b ^ c`, which is the sum output of a full adder.
    #[inline(always)]
    fn compute_parity(self, a: Self::Words, b: Self::Words, c: Self::Words) -> Self::Words {
        a ^ b ^ c
    }

    /// Returns the bits of `if_set` where `mask` is 1, and the bits of `if_clear` where it is 0.
    #[inline(always)]
    fn select_bits(self, mask: Self::Words, if_set: Self::Words, if_clear: Self::Words) -> Self::Words {
        if_clear ^ (mask & (if_set ^ if_clear))
    }

    /// Returns whether any bit of `vector` is set.
    #[inline(always)]
    fn has_set_bits(self, vector: Self::Words) -> bool {
        let mut lanes = [0; MAX_WORDS];
        self.store_words(vector, &mut lanes);
        lanes.iter().fold(0, |combined, lane| combined | lane) != 0
    }

    /// ORs `value` into `bytes[i]` for each set bit `i` of `bits`.
    ///
    /// The default implementation expands 8 bits at a time within a `u64`:
    ///
    /// ```text
    /// copies = byte * 0x0101..01             the byte, in all 8 positions
    /// masked = copies & 0x8040..01           byte i keeps only bit i
    /// flags  = (masked + 0x7f7f..7f) >> 7    bit 0 of byte i is set if that byte is nonzero
    /// chunk |= (flags & 0x0101..01) * value
    /// ```
    ///
    /// No byte of `masked` exceeds 0x80, so the addition never carries between bytes.
    #[inline(always)]
    fn expand_bits_to_bytes(self, bits: u64, value: u8, bytes: &mut [u8; 64]) {
        const BYTE_LOW_BITS: u64 = u64::MAX / 255;
        for (chunk, byte) in bytes.as_chunks_mut().0.iter_mut().zip(bits.to_le_bytes()) {
            let byte_flags =
                ((((u64::from(byte) * BYTE_LOW_BITS) & 0x8040_2010_0804_0201) + 0x7f * BYTE_LOW_BITS) >> 7)
                    & BYTE_LOW_BITS;
            *chunk = (u64::from_le_bytes(*chunk) | (byte_flags * u64::from(value))).to_le_bytes();
        }
    }

    /// Returns a bit mask in which bit `i` is set if `bytes[i] & value != 0`.
    #[inline(always)]
    fn pack_bytes_to_bits(self, bytes: &[u8; 64], value: u8) -> u64 {
        let find_zero_bytes = |chunk_bytes: &[u8; 16]| {
            (wide::u8x16::from_array(*chunk_bytes) & wide::u8x16::splat(value))
                .simd_eq(wide::u8x16::ZERO)
                .to_bitmask()
        };
        !bytes
            .as_chunks()
            .0
            .iter()
            .rfold(0, |word, chunk_bytes| word << 16 | u64::from(find_zero_bytes(chunk_bytes)))
    }

    /// Returns a bit mask in which bit `i` is set if `a[i] > b[i]`.
    #[inline(always)]
    fn compare_gt_mask_64(self, a: &[f32; 64], b: &[f32; 64]) -> u64 {
        let mut word = 0;
        for lane in (0..64).step_by(Self::F32_LANES) {
            word |= self.compare_gt_mask(self.load_f32(&a[lane..]), self.load_f32(&b[lane..])) << lane;
        }
        word
    }

    /// Prefetches `count` elements of `values`, starting at index `offset`. The range may be out of bounds.
    #[inline(always)]
    fn prefetch_values(self, _values: &[f32], _offset: usize, _count: usize) {}
}

/// An instruction set that kernels can run on. It affects speed, but never the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SimdLevel {
    /// The instruction set of the compilation target: SSE2, NEON or WebAssembly SIMD.
    Baseline,
    /// AVX2 and the other extensions of x86-64-v3.
    Avx2,
    /// AVX-512 with the extensions of Ice Lake, Zen 4 and later CPUs.
    Avx512,
}

/// The discriminant of the highest [`SimdLevel`] that kernels may use.
static MAX_LEVEL: LazyLock<AtomicU8> = LazyLock::new(|| {
    let requested_level =
        std::env::var(SimdLevel::ENVIRONMENT_VARIABLE).ok().and_then(|name| name.parse().ok());
    AtomicU8::new(requested_level.unwrap_or(SimdLevel::Avx512) as u8)
});

impl SimdLevel {
    /// All levels, in ascending order of speed.
    pub const ALL: [Self; 3] = [Self::Baseline, Self::Avx2, Self::Avx512];
    /// The name of the environment variable that sets the initial maximum level of the process.
    pub const ENVIRONMENT_VARIABLE: &str = "DELVEGEN_SIMD";

    /// Returns the level in use: the highest that the CPU supports and that does not exceed the maximum
    /// level.
    pub fn get_current() -> Self {
        match Backend::get_current() {
            Backend::Baseline(_) => Self::Baseline,
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => Self::Avx2,
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => Self::Avx512,
        }
    }

    /// Sets the maximum level of the whole process to `self`.
    pub fn set_as_max_level(self) {
        MAX_LEVEL.store(self as u8, Ordering::Relaxed);
    }

    fn as_str(self) -> &'static str {
        ["baseline", "avx2", "avx512"][self as usize]
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for SimdLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(crate::error::find_by_name("SIMD level", name, &Self::ALL.map(|level| (level.as_str(), level)))?)
    }
}

/// An implementation of [`Simd`]. The token in each variant proves that the CPU supports it.
#[derive(Clone, Copy)]
pub(crate) enum Backend {
    Baseline(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Backend {
    /// Returns the widest backend that the CPU supports and that [`MAX_LEVEL`] allows.
    #[inline]
    pub fn get_current() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(backend) = x86::select_backend(MAX_LEVEL.load(Ordering::Relaxed)) {
            return backend;
        }
        Self::Baseline(Baseline)
    }
}

/// Compiles `$body` once for each backend and evaluates it with the current backend, or with `$backend` in the
/// `on $backend` form.
macro_rules! dispatch {
    (|$simd:pat_param| $body:expr) => {
        $crate::simd::dispatch!(on $crate::simd::Backend::get_current(), |$simd| $body)
    };
    (on $backend:expr, |$simd:pat_param| $body:expr) => {
        match $backend {
            $crate::simd::Backend::Baseline($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx2(token) => $crate::simd::dispatch!(@with token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx512(token) => $crate::simd::dispatch!(@with token, $simd, $body),
        }
    };
    (@with $token:ident, $simd:pat_param, $body:expr) => {
        fearless_simd::Simd::vectorize($token, #[inline(always)] || {
            let $simd = $token;
            $body
        })
    };
}
pub(crate) use dispatch;

/// Runs `operation` with the instruction set of the current [`SimdLevel`] enabled, so that the compiler can
/// vectorize its loops. The closure must be `#[inline(always)]`.
#[inline(always)]
pub fn run_vectorized<T>(operation: impl FnOnce() -> T) -> T {
    dispatch!(|_| operation())
}
