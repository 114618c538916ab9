//! Noise whose rows and columns are not aligned with the lattice, in 16-bit fixed point: simplex noise, and
//! warped value or Perlin noise. Each lane computes its own lattice coordinates.

use super::axis::{MAX_FREQUENCY, SPAN_LEN};
use super::coordinate::LatticeCoordinate;
use super::corners::{CachedHashes, CornerHashes, DirectHashes};
use super::samplers::{Sampler, SimplexSampler, SquareSampler};
use super::tile::{OctaveSums, OutputTile};
use super::{DisplacementFields, FractalNoise, FractalStyle, NoiseKind, Octave};
use crate::grid::RowsViewMut;
use crate::scratch::with_scratch;
use crate::simd::{Backend, Simd, dispatch};
use crate::{Rect, Seed};

/// `(sqrt(3) - 1) / 2`: the factor that skews the triangular lattice into a square lattice.
const SKEW: f64 = 0.366_025_403_784_438_6;
/// The frequency multiplier that scales simplex noise to the feature size of Perlin noise. The simplex lattice has
/// twice the point density of the Perlin lattice.
const SIMPLEX_FREQUENCY_SCALE: f64 = 0.62;
/// The maximum number of periods of an octave along one side of a tile. The low 16 bits of a lattice coordinate then
/// wrap around at most once in a tile.
const MAX_TILE_PERIODS: f64 = 16_384.0;
/// The number of vectors whose lattice coordinates are computed before any of them is sampled.
const BATCH_SIZE: usize = 16;

#[derive(Default)]
struct TileScratch {
    sums: OctaveSums,
    /// The Q15 displacements of the tile along the two lattice axes. The magnitude on axis `i` is at most
    /// `displacement_ranges[i]`.
    displacement: [OctaveSums; 2],
    /// The range of each displacement, chosen so that the warp scale of the first octave is an integer.
    displacement_ranges: [f64; 2],
}

/// Writes the noise of `fractal` to `output`, one tile at a time. `displacement` may be `None` only for
/// simplex noise.
pub(super) fn fill_noise(
    fractal: &FractalNoise,
    seed: Seed,
    scale: i64,
    displacement: Option<&DisplacementFields>,
    mut output: RowsViewMut<'_, f32>,
) {
    let backend = Backend::get_current();
    with_scratch(|scratch: &mut TileScratch| {
        let frequency_scale = if fractal.kind == NoiseKind::Simplex { SIMPLEX_FREQUENCY_SCALE } else { 1.0 };
        scratch.displacement_ranges = fractal.frequency.map(|frequency| {
            let warp_scale =
                (2.0 * fractal.warp * frequency.min(MAX_FREQUENCY) * frequency_scale).max(f64::MIN_POSITIVE);
            warp_scale / warp_scale.ceil()
        });
        let max_frequency =
            fractal.iter_octaves(seed).flat_map(|octave| octave.frequency).fold(0.0, f64::max);
        let tile_side =
            ((MAX_TILE_PERIODS / (max_frequency * scale as f64)) as u64).clamp(1, SPAN_LEN as u64);
        for tile in output.rect.tiles(tile_side, tile_side) {
            if let Some(displacement) = displacement {
                dispatch!(on backend, |simd| scratch.load_displacement(simd, displacement, tile));
            }
            for octave in fractal.iter_octaves(seed) {
                macro_rules! dispatch_octave {
                    ($sampler:ty, $warped:literal) => {
                        dispatch!(on backend, |simd| scratch.add_octave::<_, $sampler, $warped>(simd, fractal, octave, tile, scale))
                    };
                }
                match (fractal.kind, displacement) {
                    (NoiseKind::Value, _) => dispatch_octave!(SquareSampler<false>, true),
                    (NoiseKind::Perlin, _) => dispatch_octave!(SquareSampler<true>, true),
                    (_, Some(_)) => dispatch_octave!(SimplexSampler, true),
                    (_, None) => dispatch_octave!(SimplexSampler, false),
                }
            }
            dispatch!(on backend, |simd| OutputTile::new(&mut output, tile).write_sums(simd, &mut scratch.sums, fractal.style));
        }
    });
}

impl TileScratch {
    /// Converts the `displacement` of `tile` from `0..1` to signed Q15 and stores it in `self.displacement`.
    #[inline(always)]
    fn load_displacement<S: Simd>(&mut self, simd: S, displacement: &DisplacementFields, tile: Rect) {
        for ((fixed_values, field), range) in
            self.displacement.iter_mut().zip(displacement).zip(self.displacement_ranges)
        {
            let range = simd.splat_i16((range * 32_767.0) as i16);
            let values = field.get_values_in(tile);
            for (row, fixed_values) in fixed_values.0[..tile.height() as usize].iter_mut().enumerate() {
                for lane in (0..SPAN_LEN).step_by(S::I16_LANES) {
                    let fractions = simd.load_fractions(&values.get_block(row, 0)[lane..]);
                    let signed = (fractions << 1) ^ simd.splat_i16(i16::MIN);
                    simd.store_i16(simd.mul_q15(signed, range), &mut fixed_values[lane..]);
                }
            }
        }
    }

    /// Adds `octave` to the sums of `tile`. The corner hashes are cached if the backend has a table lookup
    /// instruction and the tile spans few lattice points.
    #[inline(always)]
    fn add_octave<S: Simd, T: Sampler, const IS_WARPED: bool>(
        &mut self,
        simd: S,
        fractal: &FractalNoise,
        octave: Octave,
        tile: Rect,
        scale: i64,
    ) {
        let [x_frequency, y_frequency] = octave
            .frequency
            .map(|frequency| if T::IS_SKEWED { frequency * SIMPLEX_FREQUENCY_SCALE } else { frequency });
        let skew = if T::IS_SKEWED { SKEW } else { 0.0 };
        let get_warp_parameters = |frequency: f64, axis: usize| {
            (2.0 * fractal.warp * frequency / self.displacement_ranges[axis], self.displacement_ranges[axis])
        };
        // Each displacement applies to one lattice axis, so a skewed lattice is warped along its skewed axes.
        let u = LatticeCoordinate::new::<S>(
            octave.seed,
            0,
            [x_frequency + skew * x_frequency, skew * y_frequency],
            get_warp_parameters(x_frequency, 0),
            tile,
            scale,
        );
        let v = LatticeCoordinate::new::<S>(
            octave.seed.mix_index(0),
            1,
            [skew * x_frequency, y_frequency + skew * y_frequency],
            get_warp_parameters(y_frequency, 1),
            tile,
            scale,
        );
        let amplitude = simd.splat_i16((octave.weight * T::AMPLITUDE) as i16);
        let axes = [&u, &v];
        let style = fractal.style;
        if S::HAS_TABLE_LOOKUP && CachedHashes::can_cover(axes) {
            self.add_octave_with_hashes::<S, T, IS_WARPED, _>(
                simd,
                axes,
                &CachedHashes::new(simd, axes),
                amplitude,
                style,
                tile,
            );
        } else {
            self.add_octave_with_hashes::<S, T, IS_WARPED, _>(
                simd,
                axes,
                &DirectHashes(axes),
                amplitude,
                style,
                tile,
            );
        }
    }

    /// Samples one octave at every cell of `tile` and adds it, times `amplitude`, to `self.sums`.
    ///
    /// ```text
    /// for each vector of columns and each batch of rows:
    ///     for each row: compute the lattice square and the offset within it
    ///     for each row: sums += amplitude * sample_noise(corner hashes, offset)
    /// ```
    ///
    /// Lanes are independent, and the coordinates, displacements and sums all use the lane order of
    /// [`Simd::get_fraction_index`], so no shuffle is needed.
    #[inline(always)]
    fn add_octave_with_hashes<S: Simd, T: Sampler, const IS_WARPED: bool, C: CornerHashes<S>>(
        &mut self,
        simd: S,
        [u, v]: [&LatticeCoordinate; 2],
        corners: &C,
        amplitude: S::I16s,
        style: FractalStyle,
        tile: Rect,
    ) {
        let height = (tile.height() as usize).min(SPAN_LEN);
        let zero = simd.splat_i16(0);
        // The row loop is split in two, because the dependency chain of a single loop would be too long for the CPU to
        // overlap consecutive iterations.
        let mut sample_inputs = [(corners.locate_square(simd, [zero; 2]), [zero; 2], [zero; 2]); BATCH_SIZE];
        for lane in (0..SPAN_LEN).step_by(S::I16_LANES).take_while(|&lane| (lane as u64) < tile.width()) {
            for first_row in (0..height).step_by(BATCH_SIZE) {
                let rows = first_row..height.min(first_row + BATCH_SIZE);
                for (row, sample_inputs) in rows.clone().zip(&mut sample_inputs) {
                    let u_displacement = if IS_WARPED {
                        Some(simd.load_i16(&self.displacement[0].0[row][lane..]))
                    } else {
                        None
                    };
                    let v_displacement = if IS_WARPED {
                        Some(simd.load_i16(&self.displacement[1].0[row][lane..]))
                    } else {
                        None
                    };
                    let [point_u, fraction_u] =
                        u.locate_samples(simd, T::IS_SKEWED, 0, (row, lane), u_displacement);
                    let [point_v, fraction_v] =
                        v.locate_samples(simd, T::IS_SKEWED, 1, (row, lane), v_displacement);
                    let (offsets, blends) = T::prepare_inputs(simd, [fraction_u, fraction_v]);
                    *sample_inputs = (corners.locate_square(simd, [point_u, point_v]), offsets, blends);
                }
                for (row, &(square, offsets, blends)) in rows.zip(&sample_inputs) {
                    let sample = T::sample_noise(simd, corners, square, offsets, blends);
                    self.sums.add_octave(simd, row, lane, simd.mul_q15(sample, amplitude), style);
                }
            }
        }
    }
}
