//! Filling, clearing and searching rectangles of a plane. Each rectangle is first clipped to the plane.

use std::ops::ControlFlow;

use super::{BitPlane, iter_set_bits};
use crate::simd::run_vectorized;
use crate::{Point, Rect};

impl BitPlane {
    /// Calls `visit(start, end, mask)` for each word column that `rect` intersects, in a plane that covers
    /// `bounds`. The column's word indices are `(start..end).step_by(stride)`, and `mask` selects their bits in
    /// `rect`.
    #[inline(always)]
    fn for_each_word_column(
        rect: Rect,
        bounds: Rect,
        stride: usize,
        mut visit: impl FnMut(usize, usize, u64) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let rect = rect.intersect_rect(bounds);
        if rect.is_empty() {
            return ControlFlow::Continue(());
        }
        let (left, right) = ((rect.x0 - bounds.x0) as usize, (rect.x1 - 1 - bounds.x0) as usize);
        let (top, bottom) =
            ((rect.y0 - bounds.y0) as usize * stride, (rect.y1 - bounds.y0) as usize * stride);
        let mut mask = u64::MAX << (left % 64);
        for column in left / 64..right / 64 {
            visit(top + column, bottom, mask)?;
            mask = u64::MAX;
        }
        visit(top + right / 64, bottom, mask & u64::MAX >> (63 - right % 64))
    }

    /// Replaces each word that `rect` intersects with `edit(word, mask)`, where `mask` selects its bits in
    /// `rect`.
    #[inline(always)]
    fn edit_rect(&mut self, rect: Rect, edit: impl Fn(u64, u64) -> u64) {
        let bounds = self.rect();
        let stride = self.get_stride();
        let words = self.as_words_mut();
        let _ = Self::for_each_word_column(rect, bounds, stride, |mut index, end, mask| {
            let words = &mut words[..end];
            while let Some(word) = words.get_mut(index) {
                *word = edit(*word, mask);
                index += stride;
            }
            ControlFlow::Continue(())
        });
    }

    /// Calls `visit(index, word, mask)` for each word that `rect` intersects, where `mask` selects its bits in
    /// `rect`. Stops and returns `true` as soon as `visit` returns `true`.
    #[inline(always)]
    fn search_rect(&self, rect: Rect, mut visit: impl FnMut(usize, u64, u64) -> bool) -> bool {
        let stride = self.get_stride();
        let words = self.as_words();
        let search_column = |mut index, end, mask| {
            while let Some(&word) = words[..end].get(index) {
                if visit(index, word, mask) {
                    return ControlFlow::Break(());
                }
                index += stride;
            }
            ControlFlow::Continue(())
        };
        Self::for_each_word_column(rect, self.rect(), stride, search_column).is_break()
    }

    /// Sets every cell of `rect` that is inside the plane.
    #[inline]
    pub fn fill_rect(&mut self, rect: Rect) {
        self.edit_rect(rect, |word, mask| word | mask);
    }

    /// Sets the cell at offset (`i % 8`, `i / 8`) from `origin` for each set bit `i` of `cells`, if it is inside
    /// `clip`. `clip` must be inside the plane.
    #[inline]
    pub(crate) fn insert_block(&mut self, origin: Point, cells: u64, clip: Rect) {
        if clip.contains_rect(Rect::new_square(origin, 8)) {
            let start = self.get_bit_index(origin.x, origin.y);
            let row_bytes = self.get_stride() * 8;
            let bytes: &mut [u8] = &mut bytemuck::cast_slice_mut(self.as_words_mut())[start / 8..];
            for (row, row_cells) in cells.to_le_bytes().into_iter().enumerate() {
                let [low, high] = (u16::from(row_cells) << (start % 8)).to_le_bytes();
                bytes[row * row_bytes] |= low;
                bytes[row * row_bytes + 1] |= high;
            }
            return;
        }
        for cell in iter_set_bits(cells).map(|bit| origin.with_offset(bit as i64 % 8, bit as i64 / 8)) {
            if clip.contains_point(cell) {
                self.insert_cell(cell);
            }
        }
    }

    /// Returns the 8x8 cells from `origin`, with the cell at offset (`i % 8`, `i / 8`) as bit `i`.
    #[inline]
    pub(crate) fn read_block(&self, origin: Point) -> u64 {
        let block = Rect::new_unclamped(origin.x, origin.y, 8, 8).intersect_rect(self.rect());
        if block.is_empty() {
            return 0;
        }
        let start = self.get_bit_index(block.x0, block.y0);
        let row_bits = self.get_stride() * 64;
        let read_row = |row: usize| self.read_unaligned_word(start + row * row_bits) % (1 << block.width());
        let cells = (0..block.height() as usize).fold(0, |cells, row| cells | read_row(row) << (8 * row));
        cells << (8 * (block.y0 - origin.y) + block.x0 - origin.x)
    }

    /// Calls `visit` with each set cell in row-major order. It is faster than [`Self::cells`] for a sparse plane.
    #[inline]
    pub(crate) fn for_each_cell(&self, mut visit: impl FnMut(Point)) {
        let stride = self.get_stride() as u32;
        for (start, words) in (0..).step_by(64).zip(self.as_words().chunks(64)) {
            let find_nonzero_words = || {
                words.iter().enumerate().fold(0, |mask, (index, &word)| mask | u64::from(word != 0) << index)
            };
            for offset in iter_set_bits(run_vectorized(find_nonzero_words)) {
                let index = start + offset as u32;
                let origin = self
                    .rect()
                    .get_origin()
                    .with_offset(i64::from(index % stride) * 64, (index / stride).into());
                iter_set_bits(words[offset]).for_each(|bit| visit(origin.with_offset(bit as i64, 0)));
            }
        }
    }

    /// Clears every cell of `rect` that is inside the plane.
    #[inline]
    pub fn clear_rect(&mut self, rect: Rect) {
        self.edit_rect(rect, |word, mask| word & !mask);
    }

    /// Returns whether at least one cell of `rect` is set.
    #[inline]
    pub fn is_any_set_in(&self, rect: Rect) -> bool {
        self.search_rect(rect, |_, word, mask| word & mask != 0)
    }

    /// Returns whether `rect` is inside the plane and all of its cells are set.
    #[inline]
    pub fn is_all_set_in(&self, rect: Rect) -> bool {
        self.rect().contains_rect(rect) && !self.search_rect(rect, |_, word, mask| !word & mask != 0)
    }

    /// Returns whether `predicate` is true for any set cell of `rect`. The iteration order depends on the
    /// plane's word alignment.
    #[inline]
    pub fn has_matching_cell_in(&self, rect: Rect, mut predicate: impl FnMut(Point) -> bool) -> bool {
        let origin = self.rect().get_origin();
        let stride = self.get_stride();
        self.search_rect(rect, |index, word, mask| {
            let to_cell =
                |bit| origin.with_offset((index % stride * 64 + bit) as i64, (index / stride) as i64);
            iter_set_bits(word & mask).any(|bit| predicate(to_cell(bit)))
        })
    }

    /// Returns whether `cell` is set. Cells outside the plane are clear.
    #[inline(always)]
    pub fn contains_cell(&self, cell: Point) -> bool {
        self.get(cell.x, cell.y)
    }
}
