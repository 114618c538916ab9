//! The numeric layer type, which stores one `f32` per cell.

use std::fmt;

use super::{RowsView, RowsViewMut};
use crate::error::MemoryError;
use crate::{Point, Rect, Result, limits, memory};

/// A grid of one `f32` per cell that covers a rectangle of the world, such as a height map.
///
/// [`get_value`](Self::get_value) takes world coordinates. [`as_slice`](Self::as_slice) and
/// [`as_mut_slice`](Self::as_mut_slice) expose all values in row-major order with no padding, starting at the
/// top-left cell.
///
/// ```
/// use delvegen_core::{Field, Rect};
///
/// let mut field = Field::new(Rect::new(10, 20, 3, 2))?;
/// field.as_mut_slice()[4] = 0.5;
/// assert_eq!(field.get_value(11, 21), Some(0.5));
/// assert_eq!(field.get_value(0, 0), None);
/// # Ok::<(), delvegen_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Field {
    rect: Rect,
    /// The storage, with 64 padding values after the last row. It never shrinks, so a reused field is not
    /// zeroed again.
    values: Vec<f32>,
    /// The index of the first value. It is aligned to a cache line, because vector loads that cross two lines
    /// run at half speed.
    start: usize,
}

impl Field {
    /// Creates a field over `rect` with every value 0.
    ///
    /// # Errors
    ///
    /// Returns [`MemoryError::TooLarge`] if `rect` exceeds the size limit, or [`MemoryError::OutOfMemory`] if
    /// the allocation fails.
    pub fn new(rect: Rect) -> Result<Self> {
        Self::check_size(rect)?;
        memory::catch_allocation_failure(|| {
            let mut field = Self::default();
            field.set_rect(rect);
            Ok(field)
        })
    }

    /// Checks that a field over `rect` is within the size limit.
    ///
    /// # Errors
    ///
    /// Returns [`MemoryError::TooLarge`] if `rect` has more than [`limits::MAX_FIELD_CELLS`] cells.
    pub fn check_size(rect: Rect) -> Result<()> {
        if rect.count_cells() > limits::MAX_FIELD_CELLS {
            return Err(MemoryError::TooLarge {
                width: rect.width(),
                height: rect.height(),
                limit: limits::MAX_FIELD_CELLS,
            }
            .into());
        }
        Ok(())
    }

    /// Returns the rectangle that the field covers.
    #[inline]
    pub fn get_rect(&self) -> Rect {
        self.rect
    }

    /// Returns the value of the cell (`x`, `y`), or `None` if the cell is outside the field.
    #[inline]
    pub fn get_value(&self, x: i64, y: i64) -> Option<f32> {
        self.rect.contains(x, y).then(|| self.as_slice()[self.rect.get_cell_index(Point::new(x, y))])
    }

    /// Writes `value` to the cell (`x`, `y`). Does nothing if the cell is outside the field.
    #[inline]
    pub fn set_value(&mut self, x: i64, y: i64, value: f32) {
        if self.rect.contains(x, y) {
            let index = self.rect.get_cell_index(Point::new(x, y));
            self.as_mut_slice()[index] = value;
        }
    }

    /// Returns all values in row-major order.
    #[inline]
    pub fn as_slice(&self) -> &[f32] {
        &self.values[self.start..][..self.rect.count_cells() as usize]
    }

    /// Returns all values in row-major order, mutably.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut self.values[self.start..][..self.rect.count_cells() as usize]
    }

    /// Returns all values in row-major order, in blocks of 64. The last block may extend into padding.
    #[inline]
    pub fn as_blocks_mut(&mut self) -> &mut [[f32; 64]] {
        &mut self.values[self.start..].as_chunks_mut().0[..self.rect.count_cells().div_ceil(64) as usize]
    }

    /// Changes the field's rectangle to `rect`, reusing its allocation where possible. The values are
    /// unspecified until they are written. `rect` must pass [`Self::check_size`].
    pub fn set_rect(&mut self, rect: Rect) {
        // There are 64 padding values after the last row, and up to 16 before the first for alignment.
        let len = rect.count_cells() as usize + 64 + 16;
        if self.values.len() < len {
            // Unlike `try_reserve` and `resize`, `vec!` allocates zeroed pages without writing to them.
            *self = Self::default();
            memory::require_available_memory(4 * len as u64);
            self.values = vec![0.0; len];
            self.start = self.values.as_ptr().align_offset(64) % 16;
        }
        self.rect = rect;
    }

    /// Returns the size of the field's heap allocation in bytes.
    pub fn get_allocated_bytes(&self) -> u64 {
        self.values.capacity() as u64 * 4
    }

    /// Moves the values of `source` into this field where the two rectangles intersect. The values of `source` are
    /// unspecified afterwards.
    pub fn move_values_from(&mut self, source: &mut Self) {
        if source.rect == self.rect {
            std::mem::swap(self, source);
        } else {
            self.as_view_mut().paste_view(source.as_view(), source.rect);
        }
    }

    /// Returns a reader whose row 0 and word 0 start at the top-left cell of `rect`. `rect` must be inside the
    /// field.
    #[inline(always)]
    pub fn get_values_in(&self, rect: Rect) -> ValueReader<'_> {
        let row_stride = self.rect.width() as usize;
        let start = self.rect.get_cell_index(rect.get_origin());
        ValueReader { items: &self.values[self.start + start..], row_stride, word_stride: 64 }
    }

    /// Returns a borrowed view of the field's rows.
    #[inline]
    pub fn as_view(&self) -> RowsView<'_, f32> {
        RowsView { rect: self.rect, stride: self.rect.width() as usize, items: self.as_slice() }
    }

    /// Returns a mutable view of the field's rows.
    #[inline]
    pub fn as_view_mut(&mut self) -> RowsViewMut<'_, f32> {
        RowsViewMut { rect: self.rect, stride: self.rect.width() as usize, items: self.as_mut_slice() }
    }
}

/// Reads `f32` values in blocks of 64, one block per plane word, from a field or from a constant. Values beyond
/// the end of a row are unspecified.
#[derive(Clone, Copy)]
pub struct ValueReader<'a> {
    items: &'a [f32],
    row_stride: usize,
    word_stride: usize,
}

impl<'a> ValueReader<'a> {
    /// Creates a reader that returns `items` for every block. All 64 items must be equal.
    #[inline]
    pub fn from_constant(items: &'a [f32; 64]) -> Self {
        Self { items, row_stride: 0, word_stride: 0 }
    }

    /// Returns the values from the start of row `row_index` to the end of the field's storage.
    ///
    /// # Panics
    ///
    /// Panics if the row starts beyond the storage.
    #[inline(always)]
    pub fn get_row(self, row_index: usize) -> &'a [f32] {
        &self.items[row_index * self.row_stride..]
    }

    /// Returns the 64 values that correspond to word `word_index` of row `row_index`.
    ///
    /// # Panics
    ///
    /// Panics if the block extends beyond the storage.
    #[inline(always)]
    pub fn get_block(self, row_index: usize, word_index: usize) -> &'a [f32; 64] {
        &self.items[row_index * self.row_stride + word_index * self.word_stride..][..64].as_chunks().0[0]
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.rect == other.rect && self.as_slice() == other.as_slice()
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Field({})", self.rect)
    }
}
