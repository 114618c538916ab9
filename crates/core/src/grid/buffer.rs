//! Output of cells into caller-provided byte buffers.

use super::indices::unpack_index_rect;
use super::{BitPlane, Layer, LayerKind};
use crate::error::ArgumentError;
use crate::{Rect, Result, parallel};

/// The approximate size of each band of a parallel copy. A layer of up to twice this size is copied on one
/// thread.
const BAND_BYTES: usize = 1 << 21;

/// A caller-provided byte buffer that receives cells row by row. Any `&mut [u8]` converts to a buffer with
/// contiguous rows from top to bottom.
#[derive(Debug)]
pub struct Buffer<'a> {
    /// The destination bytes. Bytes between rows and after the last row are not modified.
    pub bytes: &'a mut [u8],
    /// The number of bytes from the start of one row to the start of the next, or 0 for contiguous rows.
    pub stride: usize,
    /// Whether the bottom row is stored first, for engines in which y increases upward.
    pub flip_y: bool,
}

impl<'a, T: AsMut<[u8]> + ?Sized> From<&'a mut T> for Buffer<'a> {
    fn from(bytes: &'a mut T) -> Self {
        Self { bytes: bytes.as_mut(), stride: 0, flip_y: false }
    }
}

/// A [`Buffer`] that has been validated for a rectangle, with its rows addressed by world coordinates.
pub struct RectBuffer<'a> {
    buffer: Buffer<'a>,
    /// The rectangle whose cells the buffer stores.
    pub rect: Rect,
    row_bytes: usize,
}

impl<'a> Buffer<'a> {
    /// Validates the buffer for the cells of `rect`, with `cell_bytes` bytes per cell.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::InvalidValue`] if a nonzero `stride` is smaller than a row, or if `bytes` is
    /// too short.
    pub fn bind_to_rect(self, rect: Rect, cell_bytes: usize) -> Result<RectBuffer<'a>> {
        let (width, height) = (rect.width(), rect.height());
        let row_bytes = u128::from(width) * cell_bytes as u128;
        let stride = if self.stride == 0 { row_bytes } else { self.stride as u128 };
        let required_bytes = if rect.is_empty() { 0 } else { (u128::from(height) - 1) * stride + row_bytes };
        if stride < row_bytes {
            let expected = format!("at least the {row_bytes} bytes of a row");
            return Err(ArgumentError::new_invalid_value("stride", stride, expected).into());
        }
        if required_bytes > self.bytes.len() as u128 {
            let actual = format!("{} bytes", self.bytes.len());
            let expected = format!("at least {required_bytes} bytes for {width}x{height} cells");
            return Err(ArgumentError::new_invalid_value("buffer", actual, expected).into());
        }
        let bytes = &mut self.bytes[..required_bytes as usize];
        let buffer = Self { bytes, stride: stride as usize, flip_y: self.flip_y };
        Ok(RectBuffer { buffer, rect, row_bytes: row_bytes as usize })
    }
}

impl RectBuffer<'_> {
    /// Returns the bytes of the row at world coordinate `y`.
    ///
    /// # Panics
    ///
    /// Panics if `y` is outside the buffer's rectangle.
    #[inline(always)]
    pub fn get_row_mut(&mut self, y: i64) -> &mut [u8] {
        let index = if self.buffer.flip_y { self.rect.y1 - 1 - y } else { y - self.rect.y0 };
        &mut self.buffer.bytes[index as usize * self.buffer.stride..][..self.row_bytes]
    }

    /// Writes `byte` to every byte of every row.
    pub fn fill_rows(&mut self, byte: u8) {
        for row in self.buffer.bytes.chunks_mut(self.buffer.stride.max(1)) {
            row[..self.row_bytes].fill(byte);
        }
    }

    /// Copies the buffer's rows from `cells`, the contiguous rows of `rect`. `rect` must contain the buffer's
    /// rectangle and have the same width.
    fn copy_rows(&mut self, cells: &[u8], rect: Rect) {
        for y in self.rect.ys() {
            let source_row = &cells[(y - rect.y0) as usize * self.row_bytes..][..self.row_bytes];
            self.get_row_mut(y).copy_from_slice(source_row);
        }
    }

    /// Calls `fill_band` on disjoint bands that cover the buffer, in parallel if the buffer is large.
    fn fill_bands(&mut self, fill_band: impl Fn(&mut RectBuffer<'_>) + Sync) {
        let Self { buffer: Buffer { ref mut bytes, stride, flip_y }, rect, row_bytes } = *self;
        if bytes.len() <= 2 * BAND_BYTES {
            return fill_band(self);
        }
        let band_height = BAND_BYTES.div_ceil(stride);
        let mut bands: Vec<&mut [u8]> = bytes.chunks_mut(band_height * stride).collect();
        parallel::for_each(&mut bands, |index, bytes| {
            let band = Rect::new_unclamped(
                rect.x0,
                rect.y0 + (index * band_height) as i64,
                rect.x1 - rect.x0,
                bytes.len().div_ceil(stride) as i64,
            );
            let rect = if flip_y { band.mirror_rows(rect.y0 + rect.y1 - 1) } else { band };
            fill_band(&mut RectBuffer { buffer: Buffer { bytes, stride, flip_y }, rect, row_bytes });
        });
    }
}

impl LayerKind {
    /// Returns the number of bytes per cell in a [`Buffer`].
    #[inline]
    pub fn get_bytes_per_cell(self) -> usize {
        if self == Self::Field { 4 } else { 1 }
    }
}

impl Layer<'_> {
    /// Copies the layer to `buffer`: a plane as bytes of 0 or 1, materials as one palette index byte per cell,
    /// and a field as `f32` values.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::InvalidValue`] if the buffer's stride or length is too small for the layer.
    pub fn copy_to_buffer<'a>(self, buffer: impl Into<Buffer<'a>>) -> Result<()> {
        let unpack_planes =
            |planes: &[BitPlane], output: &mut RectBuffer<'_>| unpack_index_rect(planes, output.rect, output);
        buffer.into().bind_to_rect(self.get_rect(), self.get_kind().get_bytes_per_cell())?.fill_bands(
            |output| match self {
                Self::Plane(plane) => unpack_planes(std::slice::from_ref(plane), output),
                Self::Materials(materials) => unpack_planes(materials.planes, output),
                Self::Field(field) => {
                    output.copy_rows(bytemuck::cast_slice(field.as_slice()), field.get_rect())
                }
            },
        );
        Ok(())
    }
}
