//! The first stage of connected-component labelling: a union-find forest over the set cells of a plane.
//!
//! - A *block* is 64 columns of two rows.
//! - A *piece* is a connected component of one block. The two cells of a column are adjacent, so each piece occupies
//!   its own interval of columns, and a few bitwise operations find all pieces of a block. A smooth cave has about
//!   half as many pieces as horizontal runs.
//! - A *fragment* is a piece that touches no cell of the block above, together with each later piece whose leftmost
//!   upper neighbor is in the fragment. Fragments are the elements of the union-find forest.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::Adjacency;
use super::strip_plane::StripPlane;
use super::union_find::merge_sets;
use crate::grid::{RowsView, iter_set_bits};
use crate::memory::ensure_len;
use crate::simd::{MAX_WORDS, dispatch};

/// The number of consecutive blocks that are skipped with one test if they are empty. It divides the number of blocks
/// in a strip.
const GROUP_LEN: usize = MAX_WORDS / 2;

/// The pieces and fragments of a plane. Call [`Self::load_plane`] and then [`Self::build_forest`].
#[derive(Clone, Default)]
pub(super) struct PieceForest {
    pub strips: StripPlane,
    is_diagonal: bool,
    /// For each block, the number of pieces in all earlier blocks.
    earlier_piece_counts: Vec<u32>,
    pub piece_count: usize,
    /// The fragment of each piece. Pieces are numbered from 1, by block and then from left to right.
    pub piece_fragments: Vec<u32>,
    /// The union-find parent of each fragment, which is at most the fragment's own index. Until the forest is built,
    /// the length is an upper bound on the number of fragments.
    pub parents: Vec<u32>,
}

#[inline(always)]
fn is_group_empty(group: &[[u64; 2]; GROUP_LEN]) -> bool {
    group.as_flattened().iter().fold(0, |cells, word| cells | word) == 0
}

/// Returns the columns of `block` whose piece continues in the next column.
#[inline(always)]
fn find_joined_columns([upper, lower]: [u64; 2], is_diagonal: bool) -> u64 {
    if is_diagonal { (upper | lower) & (upper | lower) >> 1 } else { upper & upper >> 1 | lower & lower >> 1 }
}

/// Returns the first column of each piece of `block`.
#[inline(always)]
fn find_piece_starts(block: [u64; 2], is_diagonal: bool) -> u64 {
    (block[0] | block[1]) & !(find_joined_columns(block, is_diagonal) << 1)
}

impl PieceForest {
    /// Copies `plane`, and counts its pieces and its fragments.
    ///
    /// Adding a piece's contacts with the row above to its run of joined columns carries into its last column. The
    /// last columns that receive no carry and are no contact therefore belong to the pieces that start a fragment.
    pub fn load_plane(&mut self, plane: RowsView<'_, u64>, adjacency: Adjacency) {
        self.strips.load_plane(plane);
        let is_diagonal = adjacency == Adjacency::Eight;
        let blocks = self.strips.as_blocks();
        let earlier_piece_counts = ensure_len(&mut self.earlier_piece_counts, blocks.len());
        let (piece_count, max_fragment_count) = dispatch!(|_| {
            let (mut piece_count, mut fragment_count, mut row_above) = (0, 0, 0);
            let groups = blocks.as_chunks::<GROUP_LEN>().0.iter();
            for (group, earlier_counts) in groups.zip(earlier_piece_counts.as_chunks_mut::<GROUP_LEN>().0) {
                if is_group_empty(group) {
                    (*earlier_counts, row_above) = ([piece_count; GROUP_LEN], 0);
                    continue;
                }
                for (&block, earlier_count) in group.iter().zip(earlier_counts) {
                    let joined = find_joined_columns(block, is_diagonal);
                    let last_columns = (block[0] | block[1]) & !joined;
                    let contacts = block[0] & row_above;
                    *earlier_count = piece_count;
                    piece_count += last_columns.count_ones();
                    fragment_count +=
                        (last_columns & !((joined + (contacts & joined)) | contacts)).count_ones();
                    row_above = block[1];
                }
            }
            (piece_count, fragment_count)
        });
        self.is_diagonal = is_diagonal;
        self.piece_count = piece_count as usize;
        ensure_len(&mut self.piece_fragments, self.piece_count + 1);
        self.parents.clear();
        crate::memory::reserve_capacity(&mut self.parents, max_fragment_count as usize);
        self.parents.extend(0..max_fragment_count);
    }

    /// Assigns each piece to a fragment, and merges the sets of all fragments that touch. Returns the number of sets,
    /// which is the number of regions.
    ///
    /// `visit` receives the index of each piece, the index of its block, and a mask of columns in which the block has
    /// exactly the piece's cells.
    #[inline(always)]
    pub fn build_forest(&mut self, visit: impl FnMut(u32, u32, u64)) -> usize {
        // Each call is inlined with a constant, which removes the other adjacency's operations from the loop.
        let merge_count = match self.is_diagonal {
            false => self.link_within_strips(false, visit),
            true => self.link_within_strips(true, visit),
        };
        let merge_count = merge_count + self.link_across_strips();
        self.parents.len() - merge_count
    }

    /// Assigns the fragments, and returns the number of merges.
    ///
    /// ```text
    /// for each block:
    ///     contacts = one column for each pair of a piece above and a piece of this block that touch
    ///     for each piece:
    ///         fragment = that of the piece above its first contact, or a new one if it has none
    ///         for each further contact: merge the fragment with that of the piece above
    /// ```
    ///
    /// The piece that has a given column is found by counting the piece starts up to that column.
    #[inline(always)]
    fn link_within_strips(&mut self, is_diagonal: bool, mut visit: impl FnMut(u32, u32, u64)) -> usize {
        let piece_fragments = &mut self.piece_fragments[..];
        let parents = &mut self.parents[..];
        let (mut piece_count, mut fragment_count, mut merge_count) = (0, 0, 0);
        let (mut row_above, mut starts_above, mut count_before_above) = (0, 0, 0);
        for (block_index, &block) in (0..).zip(self.strips.as_blocks()) {
            if block[0] | block[1] == 0 {
                row_above = 0;
                continue;
            }
            let starts = find_piece_starts(block, is_diagonal);
            let contacts = if is_diagonal {
                let overlap: u64 = (row_above | row_above << 1) & (block[0] | block[0] << 1);
                overlap & (!(overlap << 1) | starts_above | starts)
            } else {
                row_above & block[0] & !((row_above & block[0]) << 1)
            };
            let find_piece_above = move |contacts: u64| {
                count_before_above + (starts_above & (contacts ^ contacts.wrapping_sub(1))).count_ones()
            };
            count_before_above = piece_count;
            let mut remaining_starts = starts;
            while remaining_starts != 0 {
                let start = remaining_starts & !remaining_starts.wrapping_sub(1);
                remaining_starts &= remaining_starts - 1;
                let columns = (remaining_starts & !remaining_starts.wrapping_sub(1)).wrapping_sub(start);
                let mut contacts = contacts & columns;
                let fragment_above = piece_fragments[find_piece_above(contacts) as usize];
                let fragment = select_unpredictable(contacts == 0, fragment_count, fragment_above);
                fragment_count += u32::from(contacts == 0);
                piece_count += 1;
                piece_fragments[piece_count as usize] = fragment;
                visit(piece_count, block_index, columns);
                contacts &= contacts.wrapping_sub(1);
                while contacts != 0 {
                    let other = piece_fragments[find_piece_above(contacts) as usize];
                    merge_count += usize::from(merge_sets(parents, fragment, other));
                    contacts &= contacts - 1;
                }
            }
            (row_above, starts_above) = (block[1], starts);
        }
        self.parents.truncate(fragment_count as usize);
        merge_count
    }

    /// Merges the fragments that touch across the boundary between two strips, and returns the number of merges.
    ///
    /// Touching pairs in consecutive rows belong to the same two regions, so only the first row of each run is merged.
    #[inline(always)]
    fn link_across_strips(&mut self) -> usize {
        let StripPlane { strip_len, ref words, .. } = self.strips;
        let right_words = &words[2 * strip_len..words.len().max(3 * strip_len) - strip_len];
        let mut merge_count = 0;
        for distance in strip_len - usize::from(self.is_diagonal)..=strip_len + usize::from(self.is_diagonal)
        {
            for (start, right) in (2 * strip_len..).step_by(64).zip(right_words.chunks(64)) {
                let pairs = words[start - distance..].iter().zip(right).enumerate();
                let touching_rows =
                    pairs.fold(0, |rows, (row, (left, right))| rows | (left >> 63 & right) << row);
                for index in iter_set_bits(touching_rows & !(touching_rows << 1)).map(|row| start + row) {
                    // The last piece of the left block, and the first piece of the right block.
                    let left =
                        self.piece_fragments[self.earlier_piece_counts[(index - distance) / 2 + 1] as usize];
                    let right = self.piece_fragments[self.earlier_piece_counts[index / 2] as usize + 1];
                    merge_count += usize::from(merge_sets(&mut self.parents, left, right));
                }
            }
        }
        merge_count
    }

    /// Returns the fragment of the cell in `column` of `row`, or `None` if that cell is clear. It must be in the plane.
    #[inline(always)]
    pub fn find_fragment_at(&self, column: usize, row: usize) -> Option<u32> {
        let index = self.strips.get_word_index(column, row);
        let block = self.strips.as_blocks()[index / 2];
        if block[index % 2] >> (column % 64) & 1 == 0 {
            return None;
        }
        let start_count = (find_piece_starts(block, self.is_diagonal) << (63 - column % 64)).count_ones();
        Some(self.piece_fragments[(self.earlier_piece_counts[index / 2] + start_count) as usize])
    }

    /// Returns the columns and the fragment of each run of set cells in `row`, from left to right. A run is split at
    /// each multiple of 64 columns.
    pub fn iter_runs_in_row(&self, row: usize) -> impl Iterator<Item = (Range<usize>, u32)> {
        (0..self.strips.strip_count).map(|strip| 64 * strip).flat_map(move |left| {
            let word = self.strips.words[self.strips.get_word_index(left, row)];
            let bounds = iter_set_bits(word & !(word << 1)).zip(iter_set_bits(word & !(word >> 1)));
            bounds.filter_map(move |(first, last)| {
                Some((left + first..left + last + 1, self.find_fragment_at(left + first, row)?))
            })
        })
    }
}
