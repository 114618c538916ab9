//! Borrowed views of rows, and copying between views that intersect in world coordinates.

use super::plane::compute_span_mask;
use crate::simd::{Simd, dispatch};
use crate::{Point, Rect};

/// A borrowed view of the rows of a plane (`u64` words) or a field (`f32` values), independent of their
/// storage.
#[derive(Clone, Copy)]
pub struct RowsView<'a, T> {
    /// The rectangle that the rows cover, in world coordinates.
    pub rect: Rect,
    /// The number of items from the start of one row to the start of the next.
    pub stride: usize,
    /// The words or values of the rows, from top to bottom.
    pub items: &'a [T],
}

/// A mutable view of the rows of a plane (`u64` words) or a field (`f32` values).
pub struct RowsViewMut<'a, T> {
    /// The rectangle that the rows cover, in world coordinates.
    pub rect: Rect,
    /// The number of items from the start of one row to the start of the next.
    pub stride: usize,
    /// The words or values of the rows, from top to bottom.
    pub items: &'a mut [T],
}

impl<'a, T> RowsView<'a, T> {
    /// Returns the full-width rows `rect.y0..rect.y1`.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the view.
    #[inline(always)]
    pub fn iter_rows_in(self, rect: Rect) -> std::slice::ChunksExact<'a, T> {
        let start = (rect.y0 - self.rect.y0) as usize * self.stride;
        self.items[start..][..rect.height() as usize * self.stride].chunks_exact(self.stride)
    }
}

impl<'a, T> RowsViewMut<'a, T> {
    /// Returns the full-width rows `rect.y0..rect.y1`, mutably.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the view.
    #[inline(always)]
    pub fn iter_rows_in_mut(&mut self, rect: Rect) -> std::slice::ChunksExactMut<'_, T> {
        let start = (rect.y0 - self.rect.y0) as usize * self.stride;
        self.items[start..][..rect.height() as usize * self.stride].chunks_exact_mut(self.stride)
    }

    /// Restricts the view to the full-width rows `rect.y0..rect.y1`.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the view.
    pub fn into_band(self, rect: Rect) -> Self {
        let start = (rect.y0 - self.rect.y0) as usize * self.stride;
        let items = &mut self.items[start..][..rect.height() as usize * self.stride];
        Self { rect: Rect { y0: rect.y0, y1: rect.y1, ..self.rect }, stride: self.stride, items }
    }

    /// Returns a view of the field values in `rect`, with the same stride. `rect` must be inside this view.
    #[inline(always)]
    pub fn get_subview_mut(&mut self, rect: Rect) -> RowsViewMut<'_, T> {
        let start = (rect.y0 - self.rect.y0) as usize * self.stride + (rect.x0 - self.rect.x0) as usize;
        RowsViewMut { rect, stride: self.stride, items: &mut self.items[start..] }
    }

    /// Splits the view into disjoint bands of at most `height` rows, which threads can write in parallel.
    ///
    /// # Panics
    ///
    /// Panics if `height` or the stride is 0.
    pub fn into_bands(self, height: u64) -> impl Iterator<Item = RowsViewMut<'a, T>> {
        let Self { rect, stride, items } = self;
        let bands = rect.tiles(rect.width(), height).zip(items.chunks_mut(stride * height as usize));
        bands.map(move |(rect, items)| RowsViewMut { rect, stride, items })
    }
}

impl RowsViewMut<'_, f32> {
    /// Copies the values of `source` in the intersection of both views and `clip`.
    pub fn paste_view(&mut self, source: RowsView<'_, f32>, clip: Rect) {
        let overlap = self.rect.intersect_rect(source.rect).intersect_rect(clip);
        if overlap.is_empty() {
            return;
        }
        let get_columns = |rect: Rect| (overlap.x0 - rect.x0) as usize..(overlap.x1 - rect.x0) as usize;
        let (target_columns, source_columns) = (get_columns(self.rect), get_columns(source.rect));
        for (target, source) in self.iter_rows_in_mut(overlap).zip(source.iter_rows_in(overlap)) {
            target[target_columns.clone()].copy_from_slice(&source[source_columns.clone()]);
        }
    }
}

impl RowsViewMut<'_, u64> {
    /// Sets the cell, and returns whether it was clear before. Returns `false` if the cell is outside the view.
    #[inline(always)]
    pub fn insert_cell(&mut self, Point { x, y }: Point) -> bool {
        self.rect.contains(x, y) && {
            let column = (x - self.rect.x0) as usize;
            let word = &mut self.items[(y - self.rect.y0) as usize * self.stride + column / 64];
            std::mem::replace(word, *word | 1 << (column % 64)) >> (column % 64) & 1 == 0
        }
    }

    /// Sets every cell, and clears the padding bits.
    pub fn set_all_cells(&mut self) {
        self.items.fill(u64::MAX);
        let last_word_mask = (1 << (self.rect.width() % 64)) - 1;
        for last_word in self.items.chunks_exact_mut(self.stride).filter_map(|row| row.last_mut()) {
            *last_word = last_word_mask;
        }
    }

    /// Clears every cell outside `retained`.
    pub fn clear_cells_outside(&mut self, retained: Rect) {
        let Self { rect, stride, .. } = *self;
        let retained = retained.intersect_rect(rect);
        if retained == rect {
            return;
        } else if retained.is_empty() {
            return self.items.fill(0);
        }
        let rows = (retained.y0 - rect.y0) as usize * stride..(retained.y1 - rect.y0) as usize * stride;
        let columns = (retained.x0 - rect.x0) as usize..(retained.x1 - rect.x0) as usize;
        self.items[..rows.start].fill(0);
        self.items[rows.end..].fill(0);
        for column in (0..columns.start.div_ceil(64)).chain(columns.end / 64..stride) {
            let mask = compute_span_mask(&columns, column);
            for row in self.iter_rows_in_mut(retained) {
                row[column] &= mask;
            }
        }
    }

    /// Sets the cells that are set in `source` (bitwise OR), in the intersection of both views and `clip`.
    pub fn paste_view(&mut self, source: RowsView<'_, u64>, clip: Rect) {
        let overlap = self.rect.intersect_rect(source.rect).intersect_rect(clip);
        if !overlap.is_empty() {
            dispatch!(|simd| paste_bits(simd, self, source, overlap));
        }
    }
}

/// The number of rows pasted per band. A band is small enough to stay in the L1 cache from one word column to
/// the next.
const BAND_HEIGHT: u64 = 32;

/// ORs the cells of `source` in `overlap` into `target`. The left edges of the two may have any bit alignment.
///
/// ```text
/// word_offset, shift = floor_divmod(target.x0 - source.x0, 64)
/// for each band of rows, for each word column c of target that intersects overlap:
///     mask = the bits of column c that are in overlap
///     for each row of the band:
///         pair = source[c + word_offset + 1] << 64 | source[c + word_offset]
///         target[c] |= (pair >> shift) & mask
/// ```
///
/// `overlap` must be non-empty and inside both views. `mask` then selects only cells inside both views, so the padding
/// of `target` stays clear. The mask and shift are constant within a column, which is why rows are the inner loop.
/// Columns are processed a vector at a time wherever the loads stay within both rows.
#[inline(always)]
fn paste_bits<S: Simd>(simd: S, target: &mut RowsViewMut<'_, u64>, source: RowsView<'_, u64>, overlap: Rect) {
    let span = (overlap.x0 - target.rect.x0) as usize..(overlap.x1 - target.rect.x0) as usize;
    let offset = target.rect.x0 - source.rect.x0;
    let (word_offset, shift) = (offset.div_euclid(64) as isize, offset.rem_euclid(64) as u32);
    let columns = span.start / 64..span.end.div_ceil(64);
    for y in overlap.ys().step_by(BAND_HEIGHT as usize) {
        let band = Rect::new(overlap.x0, y, overlap.width(), BAND_HEIGHT).intersect_rect(overlap);
        let mut next_column = columns.start;
        while next_column < columns.end {
            // OR is idempotent, so the last vector may overlap the one before it.
            let vector_column = next_column.min(columns.end.saturating_sub(S::WORDS));
            let can_use_vector = columns.len() >= S::WORDS
                && vector_column as isize + word_offset >= 0
                && (vector_column + S::WORDS + usize::from(shift != 0)) as isize + word_offset
                    <= source.stride as isize;
            let column = if can_use_vector { vector_column } else { next_column };
            let source_column = column as isize + word_offset;
            let rows = target.iter_rows_in_mut(band).zip(source.iter_rows_in(band));
            // Each target word combines two source words. An index outside the source row contributes no cell
            // of `overlap`, so it is clamped to the row and the mask discards its bits.
            let low = source_column.max(0) as usize;
            let high = (source_column + isize::from(shift != 0)) as usize;
            if can_use_vector {
                let masks: [u64; 8] = std::array::from_fn(|lane| compute_span_mask(&span, column + lane));
                let mask = simd.load_words(&masks);
                for (target, source) in rows {
                    let shifted = simd.load_words(&source[low..]) >> shift
                        | simd.load_words(&source[high..]) << ((64 - shift) % 64);
                    simd.store_words(
                        simd.load_words(&target[column..]) | shifted & mask,
                        &mut target[column..],
                    );
                }
                next_column = column + S::WORDS;
            } else {
                let mask = compute_span_mask(&span, column);
                let high = high.min(source.stride - 1);
                for (target, source) in rows {
                    target[column] |=
                        ((u128::from(source[high]) << 64 | u128::from(source[low])) >> shift) as u64 & mask;
                }
                next_column += 1;
            }
        }
    }
}
