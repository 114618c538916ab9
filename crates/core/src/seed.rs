//! Seeds, and the hash functions that derive an independent random stream for every step, octave and sector.

use std::fmt;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::{Point, Rect};

/// The increment of SplitMix64: 2^64 divided by the golden ratio, rounded to an odd integer.
pub const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
/// The two multipliers of the SplitMix64 finalizer.
pub(crate) const MIX_MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// Applies the SplitMix64 finalizer, a bijection in which every input bit changes about half of the output
/// bits.
#[inline(always)]
pub(crate) fn mix_bits(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(MIX_MULTIPLIERS[0]);
    let word = (word ^ (word >> 27)).wrapping_mul(MIX_MULTIPLIERS[1]);
    word ^ (word >> 31)
}

/// A 64-bit seed, for a whole world or for one part of it.
///
/// Derive an independent seed for each purpose and position with [`Self::mix_name`] and [`Self::mix_index`],
/// then sample values from [`Self::to_stream`]. A seed that is derived from world coordinates gives the same
/// values for any window, request order or thread count.
///
/// ```
/// use delvegen_core::Seed;
///
/// let roll_die = |x, y| Seed(7).mix_name("loot").mix_index(x).mix_index(y).to_stream().sample_range(1, 6);
/// assert!((1..=6).contains(&roll_die(10, -3)));
/// assert_eq!(roll_die(10, -3), roll_die(10, -3));
/// ```
///
/// When converted from a string, a decimal `u64` is parsed as the seed value, and any other text is hashed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Seed(pub u64);

impl Seed {
    /// Hashes `index` into this seed, and returns a seed that is statistically independent for each `index`.
    #[inline(always)]
    pub fn mix_index(self, index: i64) -> Self {
        Self(mix_bits(
            mix_bits(self.0.wrapping_add(GOLDEN_GAMMA)) ^ (index as u64).wrapping_mul(GOLDEN_GAMMA),
        ))
    }

    /// Hashes `name` into this seed, and returns a seed that is statistically independent for each `name`.
    #[inline]
    pub fn mix_name(self, name: &str) -> Self {
        name.bytes().fold(self.mix_index(name.len() as i64), |seed, byte| seed.mix_index(byte.into()))
    }

    /// Creates the random stream of this seed. Equal seeds give equal streams on every platform.
    #[inline]
    pub fn to_stream(self) -> RandomStream {
        RandomStream(Xoshiro256PlusPlus::seed_from_u64(self.0))
    }
}

impl From<u64> for Seed {
    fn from(seed: u64) -> Self {
        Self(seed)
    }
}

impl From<&str> for Seed {
    fn from(text: &str) -> Self {
        match text.parse() {
            Ok(number) => Self(number),
            Err(_) => Self(0).mix_name(text),
        }
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A deterministic pseudorandom number generator (xoshiro256++), created by [`Seed::to_stream`].
///
/// Every sample advances the stream, so results depend on the order of the calls. The mapping from random words
/// to ranges is implemented here because `rand` may change its mapping between versions. The generator is not
/// cryptographically secure.
#[derive(Clone)]
pub struct RandomStream(Xoshiro256PlusPlus);

impl RandomStream {
    /// Returns 64 uniformly distributed random bits.
    #[inline]
    pub fn sample_word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Returns a uniformly selected element of `items`.
    ///
    /// # Panics
    ///
    /// Panics if `items` is empty.
    #[inline]
    pub fn choose_item<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.sample_below(items.len() as u64) as usize]
    }

    /// Returns a uniform integer in `min..=max`. `max` must not be less than `min`.
    #[inline]
    pub fn sample_range(&mut self, min: i64, max: i64) -> i64 {
        min + self.sample_below((max - min + 1) as u64) as i64
    }

    /// Returns a uniformly selected cell of `rect`, which must be non-empty, with sides below 2^31.
    #[inline]
    pub fn sample_cell(&mut self, rect: Rect) -> Point {
        let [x, y] = self.sample_pair([rect.x0, rect.y0], [rect.x1 - 1, rect.y1 - 1]);
        Point::new(x, y)
    }

    /// Returns a uniform integer in `min[i]..=max[i]` for `i` = 0 and 1, from a single random word. Each range
    /// must have fewer than 2^31 values.
    #[inline(always)]
    pub fn sample_pair(&mut self, min: [i64; 2], max: [i64; 2]) -> [i64; 2] {
        let word = self.sample_word();
        let scale_to_range = |random_bits: u64, axis: usize| {
            min[axis] + ((random_bits * (max[axis] - min[axis] + 1) as u64) >> 32) as i64
        };
        [scale_to_range(word >> 32, 0), scale_to_range(word & 0xffff_ffff, 1)]
    }

    /// Returns a uniform number in `0.0..1.0`.
    #[inline]
    pub fn sample_fraction(&mut self) -> f64 {
        (self.sample_word() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Selects one of the `(item, weight)` pairs in `items` with probability proportional to its weight.
    /// Returns `None` if no weight is positive.
    pub fn choose_weighted_item<T>(&mut self, items: impl Iterator<Item = (T, f64)>) -> Option<T> {
        let mut total_weight = 0.0;
        let mut selected = None;
        for (item, weight) in items.filter(|(_, weight)| *weight > 0.0) {
            total_weight += weight;
            if selected.is_none() || self.sample_fraction() * total_weight < weight {
                selected = Some(item);
            }
        }
        selected
    }

    /// Permutes `items` uniformly with the Fisher-Yates shuffle.
    pub fn shuffle_items<T>(&mut self, items: &mut [T]) {
        for last_index in (1..items.len()).rev() {
            items.swap(last_index, self.sample_below(last_index as u64 + 1) as usize);
        }
    }

    /// Returns a uniform integer in `0..count`, or 0 if `count` is 0.
    #[inline]
    pub fn sample_below(&mut self, count: u64) -> u64 {
        ((u128::from(self.sample_word()) * u128::from(count)) >> 64) as u64
    }
}
