//! Search for the floor cell that is nearest to a set of floor cells, by bit-parallel dilation.
//!
//! The planes have the layout of a [`StripPlane`], so a search around a small set processes only a few vectors, and
//! needs no cropped copy of the floor.

use std::mem::swap;
use std::ops::Range;

use super::regions::Piece;
use super::strip_plane::StripPlane;
use crate::simd::Simd;
use crate::{Point, Rect, memory};

/// The minimum `step_count` of a multi-step dilation, which costs about as much as this many single steps.
const MIN_MULTI_STEP_COUNT: usize = 8;

/// A rectangle of words in the strip layout.
#[derive(Clone)]
pub(super) struct StripWindow {
    strips: Range<usize>,
    rows: Range<usize>,
}

impl StripWindow {
    #[inline(always)]
    pub fn count_words(&self) -> usize {
        self.strips.len() * self.rows.len()
    }
}

/// A copy of the source cells in a window. See [`NearestFloorSearch::save_sources`].
pub(super) struct SavedSources {
    window: StripWindow,
    /// The index of its first word in [`SearchBuffers::saved_words`].
    offset: usize,
}

/// The allocations of a [`NearestFloorSearch`].
// Invariant: `visited` and `next_visited` are clear between searches, and their padding strips are always clear.
#[derive(Default)]
pub(super) struct SearchBuffers {
    visited: Vec<u64>,
    next_visited: Vec<u64>,
    saved_words: Vec<u64>,
}

/// The state of successive searches in one floor plane. Each search adds its source cells, and then calls
/// [`find_nearest_floor`](Self::find_nearest_floor).
pub(super) struct NearestFloorSearch<'a> {
    floor: &'a StripPlane,
    visited: &'a mut [u64],
    next_visited: &'a mut [u64],
    saved_words: &'a mut Vec<u64>,
}

impl<'a> NearestFloorSearch<'a> {
    /// Prepares for searches in `floor`.
    pub fn new(floor: &'a StripPlane, buffers: &'a mut SearchBuffers) -> Self {
        buffers.saved_words.clear();
        Self {
            floor,
            visited: memory::ensure_len(&mut buffers.visited, floor.words.len()),
            next_visited: memory::ensure_len(&mut buffers.next_visited, floor.words.len()),
            saved_words: &mut buffers.saved_words,
        }
    }

    /// Adds the floor cells of `pieces` to the sources, and returns the number of pieces.
    #[inline(always)]
    pub fn add_source_pieces(&mut self, pieces: impl Iterator<Item = Piece>) -> usize {
        let floor_blocks = self.floor.as_blocks();
        let visited_blocks = &mut self.visited.as_chunks_mut::<2>().0[..floor_blocks.len()];
        let mut piece_count = 0;
        for Piece { columns, block, .. } in pieces {
            let [upper, lower] = floor_blocks[block as usize];
            let visited = &mut visited_blocks[block as usize];
            *visited = [visited[0] | upper & columns, visited[1] | lower & columns];
            piece_count += 1;
        }
        piece_count
    }

    /// Copies the sources, which must all be in `window`, for use in later searches.
    pub fn save_sources(&mut self, window: StripWindow) -> SavedSources {
        let offset = self.saved_words.len();
        memory::reserve_capacity(self.saved_words, window.count_words());
        for strip in window.strips.clone() {
            self.saved_words
                .extend_from_slice(&self.visited[strip * self.floor.strip_len..][window.rows.clone()]);
        }
        SavedSources { window, offset }
    }

    /// Adds `saved` to the sources.
    #[inline(always)]
    pub fn add_saved_sources(&mut self, SavedSources { window, offset }: &SavedSources) {
        let saved_strips = self.saved_words[*offset..].chunks_exact(window.rows.len());
        for (strip, saved_words) in window.strips.clone().zip(saved_strips) {
            let words = &mut self.visited[strip * self.floor.strip_len..][window.rows.clone()];
            for (word, saved_word) in words.iter_mut().zip(saved_words) {
                *word |= saved_word;
            }
        }
    }

    /// Returns the smallest window of whole vectors that has every cell of the plane within `margin` of `bounds`.
    #[inline(always)]
    pub fn get_window<S: Simd>(&self, bounds: Rect, margin: usize) -> StripWindow {
        let left = ((bounds.x0 - self.floor.rect.x0) as usize).saturating_sub(margin);
        let top = ((bounds.y0 - self.floor.rect.y0) as usize).saturating_sub(margin);
        let right = (bounds.x1 - self.floor.rect.x0) as usize + margin;
        let bottom = (bounds.y1 - self.floor.rect.y0) as usize + margin;
        StripWindow {
            strips: left / 64 + 1..right.div_ceil(64).min(self.floor.strip_count) + 1,
            rows: top / S::WORDS * S::WORDS
                ..bottom.next_multiple_of(S::WORDS).min(self.floor.strip_len - S::WORDS),
        }
    }

    /// Returns a source and another floor cell that have the minimum Manhattan distance. Ties resolve to the first
    /// floor cell, and then to the first source, in row-major order. The sources must be within `bounds`, and are
    /// cleared.
    ///
    /// ```text
    /// loop:
    ///     step_count = min(distance / 2, max_step_count), or 1 if that is small
    ///     next = visited, dilated by step_count
    ///     if next & !visited & floor == 0: visited = next; distance += step_count
    ///     else if step_count > 1:          max_step_count = step_count / 2
    ///     else:                            return the first such cell, with its nearest source
    /// ```
    ///
    /// Invariant: `visited` is the set of cells within `distance` of the sources, and has no other floor. A multi-step
    /// dilation ORs four translated copies, which is exact only if `step_count <= distance / 2`.
    #[inline(always)]
    pub fn find_nearest_floor<S: Simd>(&mut self, simd: S, bounds: Rect) -> Option<[Point; 2]> {
        let max_distance = (self.floor.rect.width() + self.floor.rect.height()) as usize;
        let mut max_step_count = max_distance;
        let mut distance = 0;
        // The margin never decreases, so that each dilation overwrites all of the one before last.
        let mut margin = 0;
        let nearest = loop {
            let step_count = (distance / 2).min(max_step_count);
            let step_count = if step_count < MIN_MULTI_STEP_COUNT { 1 } else { step_count };
            margin = margin.max(distance + step_count);
            let window = self.get_window::<S>(bounds, margin);
            let new_floor = match step_count {
                1 => self.dilate_once(simd, &window),
                _ => self.dilate_by_translation(&window, step_count),
            };
            match new_floor {
                None if distance >= max_distance => break None,
                None => {
                    swap(&mut self.visited, &mut self.next_visited);
                    distance += step_count;
                }
                Some(_) if step_count > 1 => max_step_count = step_count / 2,
                Some(target) => {
                    let origin = self.floor.rect.get_origin();
                    let to_point = |(row, column)| origin.with_offset(column as i64, row as i64);
                    break self
                        .find_source(target, distance + 1)
                        .map(|source| [source, target].map(to_point));
                }
            }
        };
        self.clear_window(simd, self.get_window::<S>(bounds, margin));
        nearest
    }

    /// Returns the row and column of the first source at `distance` from the cell in `column` of `row`. The sources
    /// are the only floor in `visited`.
    #[inline(always)]
    fn find_source(&self, (row, column): (usize, usize), distance: usize) -> Option<(usize, usize)> {
        let width = self.floor.rect.width() as usize;
        for source_row in row.saturating_sub(distance)..(row + distance + 1).min(self.floor.strip_len) {
            let offset = distance - source_row.abs_diff(row);
            // A column that is clamped is nearer than `distance`, and so has no source.
            for source_column in [column.saturating_sub(offset), (column + offset).min(width - 1)] {
                let index = self.floor.get_word_index(source_column, source_row);
                if (self.visited[index] & self.floor.words[index]) >> (source_column % 64) & 1 == 1 {
                    return Some((source_row, source_column));
                }
            }
        }
        None
    }

    /// Clears the sources and the visited cells in `window`.
    #[inline(always)]
    fn clear_window<S: Simd>(&mut self, simd: S, window: StripWindow) {
        // An opaque zero prevents calls of `memset`, which is slow for a few vectors.
        let zero = std::hint::black_box(simd.splat_word(0));
        for strip in window.strips {
            let words = strip * self.floor.strip_len + window.rows.start
                ..strip * self.floor.strip_len + window.rows.end;
            let vectors = self.visited[words.clone()].chunks_exact_mut(S::WORDS);
            for (visited, next_visited) in vectors.zip(self.next_visited[words].chunks_exact_mut(S::WORDS)) {
                simd.store_words(zero, visited);
                simd.store_words(zero, next_visited);
            }
        }
    }

    /// Writes `visited`, dilated by one cell, to `window` of `next_visited`. Returns the row and column of the first
    /// floor cell that this adds.
    #[inline(always)]
    fn dilate_once<S: Simd>(&mut self, simd: S, window: &StripWindow) -> Option<(usize, usize)> {
        let zero = simd.splat_word(0);
        let row_count = window.rows.len();
        let mut first_cell = None;
        for strip in window.strips.clone() {
            let start = strip * self.floor.strip_len + window.rows.start;
            let west = &self.visited[start - self.floor.strip_len..][..row_count];
            let east = &self.visited[start + self.floor.strip_len..][..row_count];
            // A window never includes the last vector of a strip, which is padding.
            let below = &self.visited[start + S::WORDS..][..row_count];
            let floor = &self.floor.words[start..][..row_count];
            let output = &mut self.next_visited[start..][..row_count];
            let mut previous = zero;
            let mut current = simd.load_words(&self.visited[start..]);
            let mut new_floor = zero;
            let sides = west.chunks_exact(S::WORDS).zip(east.chunks_exact(S::WORDS));
            let inputs = below.chunks_exact(S::WORDS).zip(floor.chunks_exact(S::WORDS)).zip(sides);
            for (output, ((next, floor), (west, east))) in output.chunks_exact_mut(S::WORDS).zip(inputs) {
                let next = simd.load_words(next);
                let neighbors = simd.get_previous_lanes(previous, current)
                    | simd.get_next_lanes(current, next)
                    | current << 1
                    | current >> 1
                    | simd.load_words(west) >> 63
                    | simd.load_words(east) << 63;
                simd.store_words(current | neighbors, output);
                new_floor = new_floor | neighbors & !current & simd.load_words(floor);
                previous = current;
                current = next;
            }
            if simd.has_set_bits(new_floor) {
                first_cell = first_cell.into_iter().chain(self.find_new_floor(strip, &window.rows)).min();
            }
        }
        first_cell
    }

    /// As [`Self::dilate_once`], but ORs `visited` with its four translations by `shift` cells.
    fn dilate_by_translation(&mut self, window: &StripWindow, shift: usize) -> Option<(usize, usize)> {
        for strip in window.strips.clone() {
            let get_word = |strip: usize, row: usize| match strip <= self.floor.strip_count
                && row < self.floor.strip_len
            {
                true => u128::from(self.visited[strip * self.floor.strip_len + row]),
                false => 0,
            };
            let (west_strip, east_strip) = (strip.wrapping_sub(shift / 64), strip + shift / 64);
            for row in window.rows.clone() {
                let west = get_word(west_strip, row) << 64 | get_word(west_strip.wrapping_sub(1), row);
                let east = get_word(east_strip + 1, row) << 64 | get_word(east_strip, row);
                let vertical = get_word(strip, row.wrapping_sub(shift))
                    | get_word(strip, row)
                    | get_word(strip, row + shift);
                self.next_visited[strip * self.floor.strip_len + row] =
                    (west << (shift % 64) >> 64 | east >> (shift % 64) | vertical) as u64;
            }
        }
        window.strips.clone().filter_map(|strip| self.find_new_floor(strip, &window.rows)).min()
    }

    /// Returns the row and column of the first floor cell in `rows` of `strip` that is only in `next_visited`.
    #[inline(always)]
    fn find_new_floor(&self, strip: usize, rows: &Range<usize>) -> Option<(usize, usize)> {
        let [floor, visited, next_visited] = [&self.floor.words[..], self.visited, self.next_visited]
            .map(|words| &words[strip * self.floor.strip_len..][rows.clone()]);
        let new_floor =
            floor.iter().zip(visited).zip(next_visited).map(|((floor, old), new)| floor & !old & new);
        let (row, word) = rows.clone().zip(new_floor).find(|&(_, word)| word != 0)?;
        Some((row, (strip - 1) * 64 + word.trailing_zeros() as usize))
    }
}
