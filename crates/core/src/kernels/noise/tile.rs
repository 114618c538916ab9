//! Fixed-point sums of octaves, and their conversion to `f32`.

use bytemuck::Zeroable;

use super::FractalStyle;
use super::axis::SPAN_LEN;
use crate::Rect;
use crate::grid::RowsViewMut;
use crate::simd::Simd;

/// The maximum magnitude of an octave sum. It leaves headroom in an `i16` for the difference of two sums.
pub(super) const HALF_RANGE: i16 = 1 << 14;
/// The scale factor of Perlin noise. Random gradients rarely reach their extremes, so unscaled noise would
/// use only part of the range.
pub(super) const PERLIN_SCALE: f32 = 1.5;
/// The scale factor of value noise. It is below 1 so that rounding errors cannot exceed the range.
pub(super) const VALUE_SCALE: f32 = 0.997;
/// The prefetch distance for the output, in columns.
pub(super) const PREFETCH_DISTANCE: usize = 4 * SPAN_LEN;

/// The running sum of the octaves of a tile. The lanes of each row are in the order of
/// [`Simd::get_fraction_index`].
#[derive(Zeroable)]
#[repr(align(64))]
pub(super) struct OctaveSums(pub [[i16; SPAN_LEN]; SPAN_LEN]);

impl Default for OctaveSums {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl OctaveSums {
    /// Adds `octave` to the vector at `row` and `lane`. The ridged and billow styles add its absolute value.
    #[inline(always)]
    pub fn add_octave<S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        lane: usize,
        octave: S::I16s,
        style: FractalStyle,
    ) {
        let sums = &mut self.0[row][lane..];
        let octave = if style == FractalStyle::Fbm {
            octave
        } else {
            simd.max_i16(octave, simd.splat_i16(0) - octave)
        };
        simd.store_i16(simd.load_i16(sums) + octave, sums);
    }
}

/// A mutable view of at most [`SPAN_LEN`] rows and columns of the output.
pub(super) struct OutputTile<'a> {
    pub values: &'a mut [f32],
    pub stride: usize,
    pub width: usize,
    pub height: usize,
}

impl<'a> OutputTile<'a> {
    #[inline(always)]
    pub fn new(output: &'a mut RowsViewMut<'_, f32>, tile_rect: Rect) -> Self {
        let RowsViewMut { stride, items, .. } = output.get_subview_mut(tile_rect);
        Self { values: items, stride, width: tile_rect.width() as usize, height: tile_rect.height() as usize }
    }

    /// Converts `sums` to `f32` values in `0..1` and writes them to the tile. Resets `sums` to zero for the
    /// next tile.
    ///
    /// ```text
    /// fbm:    clamp(sum + 1/2)
    /// billow: clamp(2 * sum)
    /// ridged: 1 - clamp(2 * sum)
    /// ```
    ///
    /// Rows narrower than [`SPAN_LEN`] are written via a temporary buffer, so that full-vector stores never write
    /// outside the tile.
    #[inline(always)]
    pub fn write_sums<S: Simd>(&mut self, simd: S, sums: &mut OctaveSums, style: FractalStyle) {
        let mut partial_row = [0.0; SPAN_LEN];
        for (sums, values) in sums.0[..self.height].iter_mut().zip(self.values.chunks_mut(self.stride)) {
            simd.prefetch_values(values, PREFETCH_DISTANCE, SPAN_LEN);
            let full_row = if self.width == SPAN_LEN { &mut values[..SPAN_LEN] } else { &mut partial_row };
            for lane in (0..SPAN_LEN).step_by(S::I16_LANES) {
                let sum = simd.load_i16(&sums[lane..]);
                simd.store_i16(simd.splat_i16(0), &mut sums[lane..]);
                let fractions = match style {
                    FractalStyle::Fbm => simd.add_clamped(sum, simd.splat_i16(HALF_RANGE)),
                    FractalStyle::Billow => simd.add_clamped(sum, sum),
                    FractalStyle::Ridged => simd.splat_i16(i16::MAX) - simd.add_clamped(sum, sum),
                };
                simd.store_fractions(fractions, &mut full_row[lane..]);
            }
            if self.width < SPAN_LEN {
                values[..self.width].copy_from_slice(&partial_row[..self.width]);
            }
        }
    }
}
