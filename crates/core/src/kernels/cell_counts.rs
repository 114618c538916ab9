//! Bit-parallel counts of small patterns of floor cells.

use crate::grid::BitPlane;
use crate::scratch::with_scratch;
use crate::simd::dispatch;

/// The number of occurrences of each local pattern in a floor plane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CellCounts {
    /// The number of floor cells.
    pub cell_count: u64,
    /// The number of floor cells with exactly one orthogonal floor neighbor.
    pub dead_end_count: u64,
    /// The number of floor cells that belong to no 2x2 block of floor.
    pub corridor_cell_count: u64,
    /// The number of orthogonally adjacent pairs of floor cells.
    pub adjacent_pair_count: u64,
    /// The number of 2x2 blocks of floor, including overlapping ones.
    pub block_count: u64,
}

/// The flat words of a plane at word offsets -1, 0 and 1.
struct ShiftedWords<'a>([&'a [u64]; 3]);

impl<'a> ShiftedWords<'a> {
    /// Returns the words of `plane`, offset by `row_offset` rows. `row_offset` must be -1, 0 or 1, which the zero
    /// padding covers.
    #[inline(always)]
    fn new(plane: &'a BitPlane, row_offset: isize) -> Self {
        let shift = row_offset * plane.get_stride() as isize;
        let len = plane.get_vector_words(0).len();
        Self([
            &plane.get_vector_words(shift - 1)[..len],
            &plane.get_vector_words(shift)[..len],
            &plane.get_vector_words(shift + 1)[..len],
        ])
    }

    /// Returns `[west, center, east]`: word `index` and the horizontal neighbors of its cells.
    #[inline(always)]
    fn get_neighborhood(&self, index: usize) -> [u64; 3] {
        let [previous, center, next] = [self.0[0][index], self.0[1][index], self.0[2][index]];
        [center << 1 | previous >> 63, center, center >> 1 | next << 63]
    }
}

impl CellCounts {
    pub fn from_floor(floor: &BitPlane) -> Self {
        if floor.rect().is_empty() { Self::default() } else { dispatch!(|_| Self::count_patterns(floor)) }
    }

    /// Counts the patterns of a non-empty `floor`, 64 cells at a time.
    ///
    /// ```text
    /// for each word of the flat plane:
    ///     align the 8 neighbors of each cell with that cell
    ///     evaluate each pattern as a Boolean expression, and add its population count
    /// ```
    ///
    /// A cell has exactly one neighbor if the number of neighbors is odd and no two of them are opposite,
    /// since any three include an opposite pair. Pairs and blocks are counted only at their top-left cell, so
    /// each is counted once. Every expression is ANDed with `center`, so padding bits are not counted.
    #[inline(always)]
    fn count_patterns(floor: &BitPlane) -> Self {
        let above = ShiftedWords::new(floor, -1);
        let middle = ShiftedWords::new(floor, 0);
        let below = ShiftedWords::new(floor, 1);
        let mut counts = Self::default();
        let count_ones = |word: u64| u64::from(word.count_ones());
        for index in 0..floor.get_vector_words(0).len() {
            let [north_west, north, north_east] = above.get_neighborhood(index);
            let [west, center, east] = middle.get_neighborhood(index);
            let [south_west, south, south_east] = below.get_neighborhood(index);
            let in_block = north & (west & north_west | east & north_east)
                | south & (west & south_west | east & south_east);
            counts.cell_count += count_ones(center);
            counts.dead_end_count +=
                count_ones(center & (north ^ south ^ west ^ east) & !(north & south | west & east));
            counts.corridor_cell_count += count_ones(center & !in_block);
            counts.adjacent_pair_count += count_ones(center & east) + count_ones(center & south);
            counts.block_count += count_ones(center & east & south & south_east);
        }
        counts
    }
}

/// Returns the length of the longest horizontal or vertical run of floor cells that have wall on both sides.
///
/// In the flat bit array, horizontally adjacent cells are 1 bit apart and vertically adjacent cells are
/// `64 * stride` bits apart. The zero bit at the end of each row prevents a run from wrapping to the next row.
pub(crate) fn measure_longest_corridor(floor: &BitPlane) -> u64 {
    if floor.rect().is_empty() {
        return 0;
    }
    with_scratch(|corridor_words: &mut Vec<u64>| {
        let stride = floor.get_stride();
        let middle = ShiftedWords::new(floor, 0);
        let north = floor.get_vector_words(-(stride as isize));
        let south = floor.get_vector_words(stride as isize);
        corridor_words.clear();
        corridor_words.resize(north.len(), 0);
        dispatch!(|_| {
            for (index, word) in corridor_words.iter_mut().enumerate() {
                *word = middle.0[1][index] & !north[index] & !south[index];
            }
            let horizontal_length = find_longest_run(corridor_words, 1);
            for (index, word) in corridor_words.iter_mut().enumerate() {
                let [west, center, east] = middle.get_neighborhood(index);
                *word = center & !west & !east;
            }
            horizontal_length.max(find_longest_run(corridor_words, stride * 64))
        })
    })
}

/// Returns the length of the longest run of set bits that are `bit_step` bits apart. Overwrites `words`.
///
/// This is an exponential search followed by a binary search:
///
/// ```text
/// length = 1; increment = 1
/// while increment > 0:
///     longer = words & (words >> increment * bit_step)
///     if longer != 0: words = longer; length += increment
///     increment = length until the first failure, and increment / 2 from then on
/// ```
///
/// The invariant is that bit `i` is set if a run of at least `length` bits starts at `i`. Since
/// `increment <= length`, two such runs that start `increment` steps apart are contiguous. The update can be
/// done in place, because it proceeds in ascending order and never reads a lower index.
#[inline(always)]
fn find_longest_run(words: &mut [u64], bit_step: usize) -> u64 {
    #[inline(always)]
    fn read_bits_at_offset(words: &[u64], index: usize, bit_offset: usize) -> u64 {
        let get_word = |index: usize| words.get(index + bit_offset / 64).copied().unwrap_or(0);
        get_word(index) >> (bit_offset % 64) | get_word(index + 1) << 1 << (63 - bit_offset % 64)
    }
    let mut length = 1;
    let mut increment = 1;
    let mut is_doubling = true;
    // Only nonzero words can contain the start of a run, and `nonzero_indices` shrinks rapidly as `length` grows.
    with_scratch(|nonzero_indices: &mut Vec<usize>| {
        nonzero_indices.clear();
        nonzero_indices.extend((0..words.len()).filter(|&index| words[index] != 0));
        while increment > 0 && !nonzero_indices.is_empty() {
            if nonzero_indices
                .iter()
                .any(|&index| words[index] & read_bits_at_offset(words, index, increment * bit_step) != 0)
            {
                nonzero_indices.retain(|&index| {
                    words[index] &= read_bits_at_offset(words, index, increment * bit_step);
                    words[index] != 0
                });
                length += increment;
            } else {
                is_doubling = false;
            }
            increment = if is_doubling { length } else { increment / 2 };
        }
        if nonzero_indices.is_empty() { 0 } else { length as u64 }
    })
}
