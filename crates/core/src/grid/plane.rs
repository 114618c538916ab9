//! The bit-packed layer type, which stores one bit per cell.

use std::fmt;
use std::ops::Range;

use bitvec::prelude::{BitSlice, Lsb0};
use bitvec::view::BitView;
use bytemuck::{Pod, Zeroable};

use super::{RowsView, RowsViewMut};
use crate::error::MemoryError;
use crate::simd::{MAX_WORDS, Simd, dispatch};
use crate::{Point, Rect, Result, limits, memory};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u64; MAX_WORDS]);

/// A grid of one bit per cell that covers a rectangle of the world. In the floor plane, a set cell is floor and
/// a clear cell is wall.
///
/// Cells are addressed by world coordinates, not relative to the rectangle. Outside the rectangle, cells read
/// as clear and writes are ignored. [`Display`](fmt::Display) prints a text map, with `.` for set cells and `#`
/// for clear cells.
///
/// ```
/// use delvegen_core::{BitPlane, Rect};
///
/// let mut plane = BitPlane::new(Rect::new(10, 20, 3, 2))?;
/// plane.set(11, 20, true);
/// assert!(plane.get(11, 20) && !plane.get(0, 0));
/// assert_eq!(plane.to_string(), "#.#\n###\n");
/// # Ok::<(), delvegen_core::Error>(())
/// ```
///
/// # Word layout
///
/// Operating on `u64` words processes 64 cells at a time. Each row has [`get_stride`](Self::get_stride) words,
/// and the cell at `x` is bit `i % 64` of word `i / 64`, where `i = x - rect.x0`. The bits after the last cell
/// of a row are padding and must stay clear: after writing to words directly, call
/// [`clear_padding`](Self::clear_padding).
// Invariant: every row ends in at least one clear padding bit, and a clear padding row precedes and follows the
// rows. Kernels can therefore process a plane of any shape as one array of words, with no special case for edges.
#[derive(Clone, Default)]
pub struct BitPlane {
    rect: Rect,
    stride: usize,
    /// The number of clear padding words before the first row.
    leading_words: usize,
    /// The total number of words in all rows.
    word_count: usize,
    cache_lines: Vec<CacheLine>,
    /// For each word of a row, the mask of its non-padding bits. The pattern repeats for `MAX_WORDS` more
    /// words, so that a vector can be loaded at any offset.
    cell_masks: Vec<u64>,
}

impl BitPlane {
    /// Creates a plane over `rect` with every cell clear.
    ///
    /// # Errors
    ///
    /// Returns [`MemoryError::TooLarge`] if `rect` exceeds the size limit, or [`MemoryError::OutOfMemory`] if
    /// the allocation fails.
    pub fn new(rect: Rect) -> Result<Self> {
        Self::check_size(rect)?;
        memory::catch_allocation_failure(|| {
            let mut plane = Self::default();
            plane.set_rect(rect);
            Ok(plane)
        })
    }

    /// Creates a plane over `rect` in which the cell (x, y) is set if `is_set(x, y)` returns true.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::new`].
    pub fn from_fn(rect: Rect, mut is_set: impl FnMut(i64, i64) -> bool) -> Result<Self> {
        let mut plane = Self::new(rect)?;
        for (y, row) in rect.ys().zip(plane.iter_rows_mut()) {
            for (x, word) in rect.xs().step_by(64).zip(row) {
                *word = (0..(rect.x1 - x).min(64))
                    .fold(0, |word, bit| word | u64::from(is_set(x + bit, y)) << bit);
            }
        }
        Ok(plane)
    }

    /// Checks that a plane over `rect` is within the size limit.
    ///
    /// # Errors
    ///
    /// Returns [`MemoryError::TooLarge`] if `rect` exceeds [`limits::MAX_PLANE_CELLS`], or if its bit indices
    /// do not fit in `u32`.
    pub fn check_size(rect: Rect) -> Result<()> {
        let (width, height) = (rect.width(), rect.height());
        let limit = limits::MAX_PLANE_CELLS;
        // Bit indices must fit in `u32`, including the padding of each row and a padding row on both sides.
        let flat_bits = (width / 64 + 1).saturating_mul(64).saturating_mul(height.saturating_add(2));
        if width.next_multiple_of(64).saturating_mul(height) > limit || flat_bits >= u32::MAX.into() {
            return Err(MemoryError::TooLarge { width, height, limit }.into());
        }
        Ok(())
    }

    /// Returns the rectangle that the plane covers.
    #[inline]
    pub fn rect(&self) -> Rect {
        self.rect
    }

    /// Returns whether the cell (`x`, `y`) is set. Cells outside the plane are clear.
    #[inline]
    pub fn get(&self, x: i64, y: i64) -> bool {
        self.rect.contains(x, y) && {
            let bit = self.get_bit_index(x, y);
            self.get_padded_words()[self.leading_words + bit / 64] >> (bit % 64) & 1 == 1
        }
    }

    /// Writes `value` to the cell (`x`, `y`). Does nothing if the cell is outside the plane.
    #[inline]
    pub fn set(&mut self, x: i64, y: i64, value: bool) {
        if self.rect.contains(x, y) {
            let bit = self.get_bit_index(x, y);
            let word = &mut self.as_words_mut()[bit / 64];
            *word = *word & !(1 << (bit % 64)) | u64::from(value) << (bit % 64);
        }
    }

    /// Returns the cells of each row as a bit slice without padding, from top to bottom.
    pub fn iter_bit_rows(&self) -> impl ExactSizeIterator<Item = &BitSlice<u8, Lsb0>> {
        (0..self.rect.height() as usize).map(|row| self.get_bit_row(self.rect.y0 + row as i64))
    }

    pub(crate) fn get_bit_row(&self, y: i64) -> &BitSlice<u8, Lsb0> {
        &bytemuck::cast_slice::<u64, u8>(self.get_row(y)).view_bits()[..self.rect.width() as usize]
    }

    /// Returns the words of the row at world coordinate `y`.
    ///
    /// # Panics
    ///
    /// Panics if `y` is outside the plane.
    #[inline(always)]
    pub fn get_row(&self, y: i64) -> &[u64] {
        &self.as_words()[(y - self.rect.y0) as usize * self.stride..][..self.stride]
    }

    /// Returns the mutable words of the row at world coordinate `y`. The padding bits must stay clear.
    ///
    /// # Panics
    ///
    /// Panics if `y` is outside the plane.
    #[inline(always)]
    pub fn get_row_mut(&mut self, y: i64) -> &mut [u64] {
        let stride = self.stride;
        let start = (y - self.rect.y0) as usize * stride;
        &mut self.as_words_mut()[start..][..stride]
    }

    /// Returns the set cells in row-major order.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Point> {
        self.rect.ys().zip(self.iter_rows()).flat_map(move |(y, words)| {
            (self.rect.x0..)
                .step_by(64)
                .zip(words)
                .flat_map(move |(x, &word)| iter_set_bits(word).map(move |bit| Point::new(x + bit as i64, y)))
        })
    }

    /// Returns the words of each row, from top to bottom. Column `i` is bit `i % 64` of word `i / 64`, and
    /// padding bits are clear.
    #[inline]
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        self.as_words().chunks_exact(self.stride.max(1))
    }

    /// Returns the number of set cells.
    pub fn count(&self) -> u64 {
        let words = self.as_words();
        dispatch!(|_| words.iter().map(|word| u64::from(word.count_ones())).sum())
    }

    /// Returns a new plane over `rect` with a copy of this plane's cells. Cells outside this plane are clear.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::new`].
    pub fn crop_to_rect(&self, rect: Rect) -> Result<Self> {
        let mut cropped = Self::new(rect)?;
        cropped.paste_plane(self);
        Ok(cropped)
    }

    /// Sets every cell that is set in `other` at the same world coordinates (bitwise OR). The two rectangles
    /// may differ.
    pub fn paste_plane(&mut self, other: &Self) {
        if self.rect == other.rect {
            return self.combine_words(other.as_words(), |word, other| word | other);
        }
        self.as_view_mut().paste_view(other.as_view(), other.rect);
    }

    /// Inverts every cell.
    pub fn invert(&mut self) {
        for word in self.as_words_mut() {
            *word = !*word;
        }
        self.clear_padding();
    }

    /// Clears the padding bits after the last cell of each row.
    pub fn clear_padding(&mut self) {
        let mask = (1 << (self.rect.width() % 64)) - 1;
        for last_word in self.iter_rows_mut().filter_map(|row| row.last_mut()) {
            *last_word &= mask;
        }
    }

    /// Clears every cell outside `retained`.
    pub fn clear_cells_outside(&mut self, retained: Rect) {
        self.as_view_mut().clear_cells_outside(retained);
    }

    /// Changes the plane's rectangle to `rect`, reusing its allocation where possible.
    ///
    /// If the width and height are unchanged, the contents are preserved and translated. Otherwise, all words
    /// are unspecified until they are written. `rect` must pass [`Self::check_size`].
    pub fn set_rect(&mut self, rect: Rect) {
        let is_same_size = (rect.width(), rect.height()) == (self.rect.width(), self.rect.height());
        if is_same_size && self.stride != 0 {
            self.rect = rect;
            return;
        }
        let width = rect.width() as usize;
        let stride = width / 64 + 1;
        let leading_words = (stride + 1).next_multiple_of(MAX_WORDS);
        let word_count = stride * rect.height() as usize;
        let end = leading_words + word_count;
        let total_words = end.next_multiple_of(MAX_WORDS) + leading_words + MAX_WORDS;
        if self.cache_lines.len() < total_words / MAX_WORDS {
            // If the allocation fails, the plane remains empty.
            *self = Self::default();
            let mut cache_lines = Vec::new();
            memory::reserve_capacity(&mut cache_lines, total_words / MAX_WORDS);
            cache_lines.resize(total_words / MAX_WORDS, CacheLine::zeroed());
            self.cache_lines = cache_lines;
        } else {
            self.get_padded_words_mut()[..leading_words].fill(0);
            self.get_padded_words_mut()[end..total_words].fill(0);
        }
        self.rect = rect;
        self.stride = stride;
        self.leading_words = leading_words;
        self.word_count = word_count;
        self.cell_masks.clear();
        self.cell_masks.resize(self.stride + MAX_WORDS, u64::MAX);
        let mut last_word_index = self.stride - 1;
        while let Some(mask) = self.cell_masks.get_mut(last_word_index) {
            *mask = (1 << (width % 64)) - 1;
            last_word_index += self.stride;
        }
    }

    /// Changes the plane's rectangle to `rect` like [`Self::set_rect`], and clears every cell.
    pub fn reset_to_rect(&mut self, rect: Rect) {
        self.set_rect(rect);
        self.as_words_mut().fill(0);
    }

    /// Replaces this plane with the cells of `other` in `rect`, reusing its allocation. Cells outside `other`
    /// are clear.
    pub fn copy_rect_from(&mut self, other: &Self, rect: Rect) {
        if rect.xs() == other.rect.xs() && other.rect.contains_rect(rect) {
            self.set_rect(rect);
            return self.as_words_mut().copy_from_slice(other.get_band(rect));
        }
        self.reset_to_rect(rect);
        self.paste_plane(other);
    }

    /// Replaces word `i` with `operator(word, other[i])`. `other` must be the words of a plane with the same
    /// rectangle, and `operator` must keep the padding bits clear. It is vectorized only if it captures by `move`.
    #[inline(always)]
    pub fn combine_words(&mut self, other: &[u64], operator: impl Fn(u64, u64) -> u64) {
        let words = self.as_words_mut();
        dispatch!(|_| {
            // Moving the closure into a local proves that the stores do not modify its captured values.
            let operator = { operator };
            for (word, &other) in words.iter_mut().zip(other) {
                *word = operator(*word, other);
            }
        });
    }

    /// Returns the words of the full-width rows `rect.y0..rect.y1`.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the plane.
    #[inline]
    pub fn get_band(&self, rect: Rect) -> &[u64] {
        &self.as_words()[(rect.y0 - self.rect.y0) as usize * self.stride..]
            [..rect.height() as usize * self.stride]
    }

    /// Returns the mutable words of the full-width rows `rect.y0..rect.y1`. The padding bits must stay clear.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the plane.
    #[inline]
    pub fn get_band_mut(&mut self, rect: Rect) -> &mut [u64] {
        self.as_view_mut().into_band(rect).items
    }

    /// Sets the cell, and returns whether it was clear before. Returns `false` if the cell is outside the
    /// plane.
    #[inline(always)]
    pub fn insert_cell(&mut self, cell: Point) -> bool {
        self.as_view_mut().insert_cell(cell)
    }

    /// Returns the memory usage of the plane in bytes, including unused capacity.
    pub fn get_allocated_bytes(&self) -> u64 {
        (size_of::<Self>()
            + self.cache_lines.capacity() * size_of::<CacheLine>()
            + self.cell_masks.capacity() * 8) as u64
    }

    /// Sets every cell outside `excluded`.
    pub fn fill_cells_outside(&mut self, excluded: Rect) {
        self.invert();
        self.clear_cells_outside(excluded);
        self.invert();
    }

    /// Returns the number of words per row, which is `width / 64 + 1`.
    #[inline]
    pub fn get_stride(&self) -> usize {
        self.stride
    }

    /// Returns the index of the cell (`x`, `y`) among the bits of [`Self::as_words`]. The cell must be inside
    /// the plane.
    #[inline(always)]
    pub fn get_bit_index(&self, x: i64, y: i64) -> usize {
        (y - self.rect.y0) as usize * self.stride * 64 + (x - self.rect.x0) as usize
    }

    /// Returns the 64 bits that start at `bit_index`, as computed by [`Self::get_bit_index`].
    #[inline(always)]
    pub(crate) fn read_unaligned_word(&self, bit_index: usize) -> u64 {
        let words = &self.get_padded_words()[self.leading_words + bit_index / 64..][..2];
        ((u128::from(words[1]) << 64 | u128::from(words[0])) >> (bit_index % 64)) as u64
    }

    #[inline(always)]
    fn get_padded_words(&self) -> &[u64] {
        bytemuck::cast_slice(&self.cache_lines)
    }

    #[inline(always)]
    fn get_padded_words_mut(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(&mut self.cache_lines)
    }

    /// Returns the words of all rows as one contiguous slice, from top to bottom.
    #[inline(always)]
    pub fn as_words(&self) -> &[u64] {
        &self.get_padded_words()[self.leading_words..][..self.word_count]
    }

    /// Returns the words of all rows, followed by at least one vector of clear padding words.
    #[inline(always)]
    pub(crate) fn get_words_with_tail(&self) -> &[u64] {
        &self.get_padded_words()[self.leading_words..]
    }

    /// Returns the words of all rows, preceded by `stride + 1` clear words and followed by at least one vector more.
    #[inline(always)]
    pub(crate) fn get_words_with_margin(&self) -> &[u64] {
        &self.get_padded_words()[self.leading_words - self.stride - 1..]
    }

    /// Returns the words of all rows as one mutable slice. The padding bits must stay clear.
    #[inline(always)]
    pub fn as_words_mut(&mut self) -> &mut [u64] {
        let Self { leading_words, word_count, .. } = *self;
        &mut self.get_padded_words_mut()[leading_words..][..word_count]
    }

    #[inline(always)]
    pub(crate) fn iter_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, u64> {
        let stride = self.stride.max(1);
        self.as_words_mut().chunks_exact_mut(stride)
    }

    /// Returns the words of all rows, offset by `shift` words and extended to a multiple of the vector length.
    /// `shift` must be in `-(stride + 1)..=stride + MAX_WORDS`.
    #[inline(always)]
    pub(crate) fn get_vector_words(&self, shift: isize) -> &[u64] {
        &self.get_padded_words()[self.leading_words.wrapping_add_signed(shift)..]
            [..self.word_count.next_multiple_of(MAX_WORDS)]
    }

    /// Returns the mutable words of all rows, extended to a multiple of the vector length, and the masks that
    /// keep the row padding clear when ANDed with each stored vector. Call [`Self::clear_tail`] after writing.
    #[inline(always)]
    pub(crate) fn get_vector_words_mut<S: Simd>(&mut self) -> (&mut [u64], EdgeMask<'_>) {
        let words = &mut bytemuck::cast_slice_mut(&mut self.cache_lines)[self.leading_words..];
        (
            &mut words[..self.word_count.next_multiple_of(MAX_WORDS)],
            EdgeMask::new::<S>(&self.cell_masks, self.stride),
        )
    }

    /// As [`Self::get_vector_words_mut`], but the words extend one vector beyond the last row.
    #[inline(always)]
    pub(crate) fn get_words_with_tail_mut<S: Simd>(&mut self) -> (&mut [u64], EdgeMask<'_>) {
        let words = &mut bytemuck::cast_slice_mut(&mut self.cache_lines)[self.leading_words..];
        (&mut words[..self.word_count + MAX_WORDS], EdgeMask::new::<S>(&self.cell_masks, self.stride))
    }

    #[inline(always)]
    pub(crate) fn create_edge_mask<S: Simd>(&self) -> EdgeMask<'_> {
        EdgeMask::new::<S>(&self.cell_masks, self.stride)
    }

    /// Clears the padding words after the last row, which a full-vector store may have overwritten.
    #[inline(always)]
    pub(crate) fn clear_tail(&mut self) {
        let end = self.leading_words + self.word_count;
        self.get_padded_words_mut()[end..][..MAX_WORDS].fill(0);
    }

    /// Returns a borrowed view of the plane's words.
    #[inline]
    pub fn as_view(&self) -> RowsView<'_, u64> {
        RowsView { rect: self.rect, stride: self.stride, items: self.as_words() }
    }

    /// Returns a mutable view of the plane's words.
    #[inline]
    pub fn as_view_mut(&mut self) -> RowsViewMut<'_, u64> {
        RowsViewMut { rect: self.rect, stride: self.stride, items: self.as_words_mut() }
    }
}

/// Returns the mask of the bits of word `index` whose bit indices are in `span`.
#[inline(always)]
pub(super) fn compute_span_mask(span: &Range<usize>, index: usize) -> u64 {
    let compute_mask_below =
        |bit: usize| u64::MAX.unbounded_shr((index * 64 + 64).saturating_sub(bit).min(64) as u32);
    compute_mask_below(span.end) & !compute_mask_below(span.start)
}

/// Yields the mask of non-padding bits for each successive vector of a plane's words.
pub(crate) struct EdgeMask<'a> {
    cell_masks: &'a [u64],
    stride: usize,
    step: usize,
    offset: usize,
}

impl<'a> EdgeMask<'a> {
    #[inline(always)]
    fn new<S: Simd>(cell_masks: &'a [u64], stride: usize) -> Self {
        Self { cell_masks, stride, step: S::WORDS % stride, offset: 0 }
    }

    /// Returns the mask of the vector that starts at word `column` of a row.
    #[inline(always)]
    pub fn load_mask_at<S: Simd>(&self, simd: S, column: usize) -> S::Words {
        simd.load_words(&self.cell_masks[column..])
    }

    #[inline(always)]
    pub fn load_next_mask<S: Simd>(&mut self, simd: S) -> S::Words {
        let mask = simd.load_words(&self.cell_masks[self.offset..]);
        let offset = self.offset + self.step;
        // This computes `offset % stride` without a division, because `offset < 2 * stride`.
        self.offset = offset.min(offset.wrapping_sub(self.stride));
        mask
    }
}

impl PartialEq for BitPlane {
    fn eq(&self, other: &Self) -> bool {
        self.rect == other.rect && self.as_words() == other.as_words()
    }
}

impl Eq for BitPlane {}

impl fmt::Display for BitPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in self.iter_bit_rows() {
            let row: String = row.iter().by_vals().map(|floor| if floor { '.' } else { '#' }).collect();
            writeln!(f, "{row}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for BitPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BitPlane({}, {} set)", self.rect, self.count())
    }
}

/// Returns the indices of the set bits of `word`, in ascending order.
#[inline(always)]
pub fn iter_set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = std::num::NonZero::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(bit as usize)
    })
}
