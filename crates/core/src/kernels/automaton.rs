//! Life-like cellular automata. Carry-save adders count the neighbors of all cells of a SIMD vector in parallel.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::ArgumentError;
use crate::grid::BitPlane;
use crate::simd::{MAX_WORDS, Simd, dispatch};

/// The number of rows that are processed one column of vectors at a time. Their words stay in the L1 cache.
const BAND_HEIGHT: usize = 32;

/// A birth and survival rule such as `B5678/S45678`. Walls are the live cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AutomatonRule {
    /// Bit `n` is set if a floor cell with `n` wall neighbors becomes wall.
    birth: u16,
    /// Bit `n` is set if a wall cell with `n` wall neighbors remains wall.
    survival: u16,
}

impl AutomatonRule {
    /// `B5678/S45678`: each cell is set to the majority state of its 3x3 block.
    pub const CAVE: Self = Self { birth: 0b1_1110_0000, survival: 0b1_1111_0000 };
    /// `B12345678/S012345678`: a floor cell with at least one wall neighbor becomes wall.
    pub const ERODE: Self = Self { birth: 0b1_1111_1110, survival: 0b1_1111_1111 };

    /// Returns the rule under which a wall cell with at least `floor_count` floor neighbors becomes floor,
    /// and no other cell changes.
    ///
    /// # Panics
    ///
    /// Panics if `floor_count` exceeds 9 and overflow checks are enabled.
    #[inline]
    pub fn from_min_floor_neighbors(floor_count: u32) -> Self {
        Self { birth: 0, survival: 0b1_1111_1111 << (9 - floor_count) & 0b1_1111_1111 }
    }
}

impl FromStr for AutomatonRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse_counts = |letter: char| {
            let part = text
                .split('/')
                .find_map(|part| part.trim().strip_prefix([letter, letter.to_ascii_lowercase()]))?;
            part.chars().try_fold(0, |count_mask, digit| Some(count_mask | 1 << digit.to_digit(9)?))
        };
        match (parse_counts('B'), parse_counts('S'), text.matches('/').count()) {
            (Some(birth), Some(survival), 1) => Ok(Self { birth, survival }),
            _ => Err(ArgumentError::new_invalid_value(
                "rule",
                format!("{text:?}"),
                "B and S, each with neighbour counts from 0 to 8, such as B5678/S45678",
            )
            .into()),
        }
    }
}

impl fmt::Display for AutomatonRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_counts = |count_mask: u16| {
            ('0'..='8')
                .zip(0..)
                .filter(|(_, count)| count_mask >> count & 1 == 1)
                .map(|(digit, _)| digit)
                .collect::<String>()
        };
        write!(f, "B{}/S{}", format_counts(self.birth), format_counts(self.survival))
    }
}

impl TryFrom<String> for AutomatonRule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<AutomatonRule> for String {
    fn from(rule: AutomatonRule) -> Self {
        rule.to_string()
    }
}

/// Writes the next generation of `floor` under `rule` to `output`, which is resized to the same rectangle.
/// Cells outside `floor` count as wall.
pub fn step_automaton(floor: &BitPlane, output: &mut BitPlane, rule: AutomatonRule) {
    output.set_rect(floor.rect());
    if floor.rect().is_empty() {
        return;
    }
    if rule == AutomatonRule::CAVE {
        dispatch!(|simd| compute_generation(simd, floor, output, MajorityRule));
    } else {
        dispatch!(|simd| compute_generation(simd, floor, output, RuleTable::new(simd, rule)));
    }
}

/// The number of floor cells in each 3x3 block, in bit-sliced carry-save form:
/// `ones + 2 * (twos[0] + twos[1]) + 4 * fours`.
struct BlockCount<W> {
    ones: W,
    twos: [W; 2],
    fours: W,
}

/// A bit-sliced implementation of a rule.
trait TransitionFunction<S: Simd> {
    /// Returns the cells that are floor in the next generation. `count` includes `center`.
    fn compute_next_state(&self, simd: S, center: S::Words, count: BlockCount<S::Words>) -> S::Words;
}

/// The specialization for [`AutomatonRule::CAVE`]: a cell becomes floor if its block has at least 5 floor
/// cells.
struct MajorityRule;

impl<S: Simd> TransitionFunction<S> for MajorityRule {
    #[inline(always)]
    fn compute_next_state(
        &self,
        _: S,
        _: S::Words,
        BlockCount { ones, twos: [a, b], fours }: BlockCount<S::Words>,
    ) -> S::Words {
        // The count is at least 5 if `fours` and any other bit are set, or if all three other bits are set.
        fours & (ones | a | b) | ones & a & b
    }
}

/// The next state for any rule, indexed by the block's floor count and then by the center cell (0 for wall, 1
/// for floor). An entry is all ones for floor and all zeros for wall.
///
/// The lookup converts the count to binary and evaluates a multiplexer tree, with the center cell and the
/// bits of the count as selectors. The count is at most 9, so `eights` implies that `twos` and `fours` are 0.
struct RuleTable<W>([[W; 2]; 10]);

impl<W: Copy> RuleTable<W> {
    #[inline(always)]
    fn new<S: Simd<Words = W>>(simd: S, rule: AutomatonRule) -> Self {
        let mut table = [[simd.splat_word(0); 2]; 10];
        for (floor_count, entry) in table.iter_mut().enumerate() {
            let wall_count = 9 - floor_count;
            let stays_wall = u64::from(rule.survival) << 1 >> wall_count & 1;
            let becomes_wall = u64::from(rule.birth) >> wall_count & 1;
            *entry =
                [simd.splat_word(stays_wall.wrapping_sub(1)), simd.splat_word(becomes_wall.wrapping_sub(1))];
        }
        Self(table)
    }
}

impl<S: Simd> TransitionFunction<S> for RuleTable<S::Words> {
    #[inline(always)]
    fn compute_next_state(
        &self,
        simd: S,
        center: S::Words,
        BlockCount { ones, twos: [a, b], fours }: BlockCount<S::Words>,
    ) -> S::Words {
        let (twos, fours, eights) = (a ^ b, fours ^ (a & b), fours & a & b);
        let mut pairs = [center; 5];
        for (pair, [even, odd]) in pairs.iter_mut().zip(self.0.as_chunks::<2>().0) {
            *pair = simd.select_bits(
                ones,
                simd.select_bits(center, odd[1], odd[0]),
                simd.select_bits(center, even[1], even[0]),
            );
        }
        let low = simd.select_bits(twos, pairs[1], pairs[0]);
        let high = simd.select_bits(twos, pairs[3], pairs[2]);
        simd.select_bits(eights, pairs[4], simd.select_bits(fours, high, low))
    }
}

/// Returns the low and high bit of the sum of three vertically adjacent cells, for one vector of columns.
#[inline(always)]
fn sum_columns<S: Simd>(simd: S, above: &[u64], current: &[u64], below: &[u64]) -> [S::Words; 2] {
    let a = simd.load_words(above);
    let b = simd.load_words(current);
    let c = simd.load_words(below);
    [simd.compute_parity(a, b, c), simd.compute_majority(a, b, c)]
}

/// Returns the low and high bit of the sum of each bit of `current` and its west and east neighbors.
#[inline(always)]
fn sum_horizontal_neighbors<S: Simd>(
    simd: S,
    previous: S::Words,
    current: S::Words,
    next: S::Words,
) -> [S::Words; 2] {
    let (west, east) = simd.get_horizontal_neighbors(previous, current, next);
    [simd.compute_parity(west, current, east), simd.compute_majority(west, current, east)]
}

/// Writes the next generation of the non-empty plane `floor` to `output`, which must have the same rectangle.
#[inline(always)]
fn compute_generation<S: Simd>(
    simd: S,
    floor: &BitPlane,
    output: &mut BitPlane,
    rule: impl TransitionFunction<S>,
) {
    // By columns, a vector takes about two thirds of the operations, but each row is rounded up to whole vectors.
    // AVX-512 gains nothing from it, because it shifts across lanes and adds three bits in single instructions.
    let stride = floor.get_stride();
    if S::WORDS < MAX_WORDS && 3 * stride.next_multiple_of(S::WORDS) <= 4 * stride {
        compute_generation_by_columns(simd, floor, output, rule);
    } else {
        compute_generation_by_rows(simd, floor, output, rule);
    }
    output.clear_tail();
}

/// Implements [`compute_generation`] with the horizontal sums first, so that only the input is shifted.
///
/// ```text
/// for each band of rows, for each column of vectors, for each row:
///     low, high   = full_add(west, center, east) of the row below
///     ones, carry = full_add(low of the three rows)
///     twos, fours = full_add(high of the three rows)
///     output      = rule(center, count) & edge_mask
/// ```
///
/// The sums of a row stay in registers for the three outputs that need them. The last vector of a row may extend into
/// the next row, where it computes the correct cells too.
#[inline(always)]
fn compute_generation_by_columns<S: Simd>(
    simd: S,
    floor: &BitPlane,
    output: &mut BitPlane,
    rule: impl TransitionFunction<S>,
) {
    /// Returns the vector that starts at `words[1]`, and the low and high bit of its horizontal sums.
    #[inline(always)]
    fn sum_row<S: Simd>(simd: S, words: &[u64]) -> [S::Words; 3] {
        let words = &words[..S::WORDS + 2];
        let center = simd.load_words(&words[1..]);
        let west = center << 1 | simd.load_words(words) >> 63;
        let east = center >> 1 | simd.load_words(&words[2..]) << 63;
        [center, simd.compute_parity(west, east, center), simd.compute_majority(west, east, center)]
    }
    let stride = floor.get_stride();
    let word_count = floor.as_words().len();
    let input = floor.get_words_with_margin();
    let (words, edge_mask) = output.get_words_with_tail_mut::<S>();
    for band_start in (0..word_count).step_by(BAND_HEIGHT * stride) {
        let band_end = word_count.min(band_start + BAND_HEIGHT * stride);
        for column in (0..stride).step_by(S::WORDS) {
            let cell_mask = edge_mask.load_mask_at(simd, column);
            let mut index = band_start + column;
            let mut above = sum_row(simd, &input[index..]);
            let mut current = sum_row(simd, &input[index + stride..]);
            let rows_below = &input[2 * stride..];
            while index < band_end {
                let below = sum_row(simd, &rows_below[index..index + S::WORDS + 2]);
                let count = BlockCount {
                    ones: simd.compute_parity(above[1], current[1], below[1]),
                    twos: [
                        simd.compute_majority(above[1], current[1], below[1]),
                        simd.compute_parity(above[2], current[2], below[2]),
                    ],
                    fours: simd.compute_majority(above[2], current[2], below[2]),
                };
                let next_state = rule.compute_next_state(simd, current[0], count);
                simd.store_words(next_state & cell_mask, &mut words[index..index + S::WORDS]);
                (above, current) = (current, below);
                index += stride;
            }
        }
    }
}

/// Implements [`compute_generation`] in one pass over the flat plane, which suits rows of any length.
///
/// The 3x3 sum is separable, so three full adders compute it:
///
/// ```text
/// for each vector of the flat plane:
///     low, high   = full_add(north, center, south)
///     ones, carry = full_add(west of low, low, east of low)
///     twos, fours = full_add(west of high, high, east of high)
///     count       = ones + 2 * (carry + twos) + 4 * fours
///     output      = rule(center, count) & edge_mask
/// ```
///
/// The column sums are computed one vector ahead and kept in `previous`, `current` and `next`, so each is
/// computed once. Cells outside `floor` count as wall because its padding is zero, and the edge mask
/// keeps the padding of `output` zero.
#[inline(always)]
fn compute_generation_by_rows<S: Simd>(
    simd: S,
    floor: &BitPlane,
    output: &mut BitPlane,
    rule: impl TransitionFunction<S>,
) {
    let stride = floor.get_stride() as isize;
    let lookahead = S::WORDS as isize;
    let iter_vectors = |word_offset| floor.get_vector_words(word_offset).chunks_exact(S::WORDS);
    let mut previous = [simd.splat_word(0); 2];
    let mut current = sum_columns(
        simd,
        floor.get_vector_words(-stride),
        floor.get_vector_words(0),
        floor.get_vector_words(stride),
    );
    let (words, mut edge_mask) = output.get_vector_words_mut::<S>();
    let next_vectors =
        iter_vectors(lookahead - stride).zip(iter_vectors(lookahead)).zip(iter_vectors(lookahead + stride));
    for ((words, center), ((above, middle), below)) in
        words.chunks_exact_mut(S::WORDS).zip(iter_vectors(0)).zip(next_vectors)
    {
        let next = sum_columns(simd, above, middle, below);
        let [ones, carry] = sum_horizontal_neighbors(simd, previous[0], current[0], next[0]);
        let [twos, fours] = sum_horizontal_neighbors(simd, previous[1], current[1], next[1]);
        let count = BlockCount { ones, twos: [carry, twos], fours };
        simd.store_words(
            rule.compute_next_state(simd, simd.load_words(center), count) & edge_mask.load_next_mask(simd),
            words,
        );
        previous = current;
        current = next;
    }
}
