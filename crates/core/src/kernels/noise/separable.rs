//! Unwarped value and Perlin noise in 16-bit fixed point.
//!
//! Both noise functions are separable. Each lattice row is hashed and interpolated along x once. A cell between two
//! lattice rows then costs one multiplication per octave for value noise, or three for Perlin noise. Up to four octaves
//! are summed in registers while iterating over the rows of a span of columns.

use super::axis::{LatticeAxis, SPAN_LEN};
use super::spans::{ColumnTables, RowTables};
use super::tile::{HALF_RANGE, OctaveSums, OutputTile, PERLIN_SCALE, PREFETCH_DISTANCE, VALUE_SCALE};
use super::{FractalNoise, FractalStyle, NoiseKind};
use crate::Seed;
use crate::grid::RowsViewMut;
use crate::scratch::with_scratch;
use crate::simd::{Backend, Simd, dispatch};

/// The number of columns whose tables are cached while all rows are computed.
const STRIP_WIDTH: usize = 4096;
/// The number of adjacent vectors that are computed per iteration.
const UNROLL_FACTOR: usize = 2;
/// The maximum number of octaves that are summed in one pass.
const MAX_GROUP_SIZE: usize = 4;

#[derive(Default)]
struct OctaveTables {
    /// The x axis, the y axis and the amplitude of each octave.
    octaves: Vec<(LatticeAxis, LatticeAxis, i16)>,
    /// The column tables of the current strip, indexed by `span * octave_count + octave`.
    columns: Vec<ColumnTables>,
    rows: Vec<RowTables>,
    sums: OctaveSums,
}

/// Writes the unwarped value or Perlin noise of `fractal` to `output`.
pub(super) fn fill_noise(fractal: &FractalNoise, seed: Seed, scale: i64, output: RowsViewMut<'_, f32>) {
    with_scratch(|tables: &mut OctaveTables| match fractal.kind {
        NoiseKind::Perlin => tables.fill_output::<true>(fractal, seed, scale, output),
        _ => tables.fill_output::<false>(fractal, seed, scale, output),
    });
}

impl OctaveTables {
    /// Writes the noise to `output` in vertical strips. Each strip is computed from top to bottom, because
    /// the column tables retain state between vertically adjacent tiles.
    fn fill_output<const IS_GRADIENT: bool>(
        &mut self,
        fractal: &FractalNoise,
        seed: Seed,
        scale: i64,
        output: RowsViewMut<'_, f32>,
    ) {
        let amplitude = f32::from(HALF_RANGE) * if IS_GRADIENT { PERLIN_SCALE } else { VALUE_SCALE };
        self.octaves.clear();
        self.octaves.extend(fractal.iter_octaves(seed).map(|octave| {
            let [x, y] = LatticeAxis::create_pair(octave.seed, octave.frequency);
            (x, y, (octave.weight * amplitude) as i16)
        }));
        let octave_count = self.octaves.len();
        let width = output.rect.width() as usize;
        let height = output.rect.height() as usize;
        let table_count = width.min(STRIP_WIDTH).div_ceil(SPAN_LEN) * octave_count;
        self.columns.resize_with(table_count.max(self.columns.len()), bytemuck::Zeroable::zeroed);
        self.rows.resize_with(octave_count.max(self.rows.len()), bytemuck::Zeroable::zeroed);

        // The lane order of the tables depends on the backend, and another thread can change the maximum SIMD
        // level, so the backend is read once.
        let backend = Backend::get_current();
        for strip_start in (0..width).step_by(STRIP_WIDTH) {
            let span_starts = (strip_start..width.min(strip_start + STRIP_WIDTH)).step_by(SPAN_LEN);
            dispatch!(on backend, |simd| for (left, columns) in span_starts.clone().zip(self.columns.chunks_mut(octave_count)) {
                for (columns, &(axis, _, amplitude)) in columns.iter_mut().zip(&self.octaves) {
                    columns.compute_tables::<_, IS_GRADIENT>(simd, axis.get_sample_span(output.rect.x0 + left as i64, scale), amplitude);
                }
            });
            // Rows with a large stride conflict in the same cache sets, so wide windows use shorter tiles.
            let tile_height = if width > 256 { SPAN_LEN / 4 } else { SPAN_LEN };
            for top in (0..height).step_by(tile_height) {
                dispatch!(on backend, |simd| for (rows, (_, axis, _)) in self.rows.iter_mut().zip(&self.octaves) {
                    rows.compute_tables::<_, IS_GRADIENT>(simd, axis.get_sample_span(output.rect.y0 + top as i64, scale), top == 0);
                });
                for (left, columns) in span_starts.clone().zip(self.columns.chunks_mut(octave_count)) {
                    let tile = OutputTile {
                        values: &mut output.items[top * output.stride + left..],
                        stride: output.stride,
                        width: SPAN_LEN.min(width - left),
                        height: tile_height.min(height - top),
                    };
                    tile.fill_tile::<IS_GRADIENT>(
                        backend,
                        fractal.style,
                        columns,
                        &self.rows,
                        &mut self.sums,
                    );
                }
            }
        }
    }
}

impl OutputTile<'_> {
    /// Writes the sum of all octaves to the tile. `columns` and `rows` have one element per octave.
    fn fill_tile<const IS_GRADIENT: bool>(
        mut self,
        backend: Backend,
        style: FractalStyle,
        columns: &mut [ColumnTables],
        rows: &[RowTables],
        sums: &mut OctaveSums,
    ) {
        macro_rules! dispatch_sum {
            ($octave_count:expr, $writes_output:literal, $columns:ident, $rows:ident) => {
                dispatch!(on backend, |simd| self.sum_octaves::<_, IS_GRADIENT, $octave_count, $writes_output>(simd, style, $columns, $rows, sums))
            };
        }
        // The ridged and billow styles take the absolute value of each octave, so their octaves cannot be
        // grouped.
        let group_size = if style == FractalStyle::Fbm { MAX_GROUP_SIZE } else { 1 };
        if (columns.len(), group_size, self.width) == (MAX_GROUP_SIZE, MAX_GROUP_SIZE, SPAN_LEN) {
            return dispatch_sum!(MAX_GROUP_SIZE, true, columns, rows);
        }

        for (columns, rows) in columns.chunks_mut(group_size).zip(rows.chunks(group_size)) {
            match columns.len() {
                1 => dispatch_sum!(1, false, columns, rows),
                2 => dispatch_sum!(2, false, columns, rows),
                3 => dispatch_sum!(3, false, columns, rows),
                _ => dispatch_sum!(MAX_GROUP_SIZE, false, columns, rows),
            }
        }
        dispatch!(on backend, |simd| self.write_sums(simd, sums, style));
    }

    /// Sums `N` octaves over the tile. Writes the result to `self.values` if `WRITES_OUTPUT` is true, and
    /// otherwise adds it to `sums`.
    ///
    /// ```text
    /// for each run of rows in which no octave crosses a lattice row:
    ///     advance the column tables of the octaves that cross one at the first row
    ///     for each group of UNROLL_FACTOR vectors:
    ///         load top_value and terms of all octaves into registers
    ///         for each row:
    ///             total = sum over octaves of top_value + dot(terms, weights[row])
    /// ```
    ///
    /// Within a run, the terms depend only on the column and the weights only on the row, so the inner loop
    /// loads only broadcast weights. `WRITES_OUTPUT` requires a tile of full width, the fBm style, and `N` equal to the
    /// total octave count.
    #[inline(always)]
    fn sum_octaves<S: Simd, const IS_GRADIENT: bool, const N: usize, const WRITES_OUTPUT: bool>(
        &mut self,
        simd: S,
        style: FractalStyle,
        columns: &mut [ColumnTables],
        rows: &[RowTables],
        sums: &mut OctaveSums,
    ) {
        let columns = &mut columns[..N];
        let rows = &rows[..N];
        let zero = simd.splat_i16(0);
        let values = &mut *self.values;
        let stride = self.stride;
        let height = self.height.min(SPAN_LEN);
        let mut crossings = rows.iter().fold(0, |combined, rows| combined | rows.crossing_mask) & !1;
        let mut first_row = 0;
        while first_row < height {
            for (columns, rows) in columns.iter_mut().zip(rows) {
                if rows.crossing_mask >> first_row & 1 == 1 {
                    columns.advance_to_row::<S, IS_GRADIENT>(simd, rows, first_row);
                }
            }
            // In `first_row..end_row`, every octave stays between the same two lattice rows.
            let end_row = (crossings.trailing_zeros() as usize).min(height);
            for lane in (0..SPAN_LEN).step_by(UNROLL_FACTOR * S::I16_LANES) {
                // Value noise needs no clamping, so the midpoint is added once here instead of once per row.
                let midpoint = simd.splat_i16(HALF_RANGE);
                let mut top_values =
                    [if WRITES_OUTPUT && !IS_GRADIENT { midpoint } else { zero }; UNROLL_FACTOR];
                let mut terms = [[[zero; UNROLL_FACTOR]; 3]; N];
                for (terms, columns) in terms.iter_mut().zip(&*columns) {
                    for (vector, top) in top_values.iter_mut().enumerate() {
                        let lane = lane + vector * S::I16_LANES;
                        *top = *top + simd.load_i16(&columns.top_value[lane..]);
                        for (term, stored) in terms.iter_mut().zip(&columns.terms) {
                            term[vector] = simd.load_i16(&stored[lane..]);
                        }
                    }
                }
                for row in first_row..end_row {
                    let mut totals = top_values;
                    for (terms, rows) in terms.iter().zip(rows) {
                        for (term, weights) in
                            terms[..if IS_GRADIENT { 3 } else { 1 }].iter().zip(&rows.weights)
                        {
                            let weight = simd.splat_i16_pair(weights[row]);
                            for (total, &term) in totals.iter_mut().zip(term) {
                                *total = *total + simd.mul_q15(term, weight);
                            }
                        }
                    }
                    if WRITES_OUTPUT {
                        let output = &mut values[row * stride + lane..][..UNROLL_FACTOR * S::I16_LANES];
                        simd.prefetch_values(output, PREFETCH_DISTANCE, UNROLL_FACTOR * S::I16_LANES);
                        for (total, output) in totals.into_iter().zip(output.chunks_exact_mut(S::I16_LANES)) {
                            simd.store_fractions(
                                if IS_GRADIENT { simd.add_clamped(total, midpoint) } else { total },
                                output,
                            );
                        }
                    } else {
                        for (vector, total) in totals.into_iter().enumerate() {
                            sums.add_octave(simd, row, lane + vector * S::I16_LANES, total, style);
                        }
                    }
                }
            }
            first_row = end_row;
            crossings &= crossings.wrapping_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::axis::FRACTION_BITS;
    use super::*;
    use crate::Rect;

    /// Evaluates the standard noise formula for cell (`x`, `y`) in `f64`, on the same lattice as the kernel.
    fn compute_reference_noise(fractal: &FractalNoise, x: i64, y: i64) -> f64 {
        let sample_octave = |octave: super::super::Octave| {
            let [x_axis, y_axis] = LatticeAxis::create_pair(octave.seed, octave.frequency);
            let x_phases = x_axis.get_span(x);
            let y_phases = y_axis.get_span(y);
            let [u, v] = [x_phases, y_phases]
                .map(|phases| f64::from(phases.get_phase(0)) / f64::from(1 << FRACTION_BITS));
            let fade = |t: f64| match fractal.kind {
                NoiseKind::Value => t * t * (3.0 - 2.0 * t),
                _ => t * t * t * (t * (t * 6.0 - 15.0) + 10.0),
            };
            let compute_corner = |i: u32, j: u32| {
                let x_hash = x_phases.hash_point(i);
                let y_hash = y_phases.hash_point(j);
                let corner_hash = ((x_hash ^ y_hash) as i16)
                    .wrapping_mul((((x_hash >> 16) | 1) + ((y_hash >> 16) & !1)) as i16);
                let gradient_x = f64::from(corner_hash) / 32768.0;
                let gradient_y = f64::from(corner_hash << 8 | 0x80) / 32768.0;
                match fractal.kind {
                    NoiseKind::Value => 0.997 * gradient_x,
                    _ => 1.5 * (gradient_x * (u - f64::from(i)) + gradient_y * (v - f64::from(j))),
                }
            };
            let interpolate = |a: f64, b: f64, t: f64| a + (b - a) * fade(t);
            f64::from(octave.weight)
                * interpolate(
                    interpolate(compute_corner(0, 0), compute_corner(1, 0), u),
                    interpolate(compute_corner(0, 1), compute_corner(1, 1), u),
                    v,
                )
        };
        (0.5 + 0.5 * fractal.iter_octaves(Seed(1)).map(sample_octave).sum::<f64>()).clamp(0.0, 1.0)
    }

    #[test]
    fn fixed_point_noise_matches_reference_formula() {
        let rect = Rect::new(-170, (1 << 60) - 30, 300, 70);
        for kind in [NoiseKind::Value, NoiseKind::Perlin] {
            for (frequency, octaves) in [(0.001, 1), (0.05, 4), (0.3, 7)] {
                let fractal = FractalNoise::new(kind, frequency, octaves);
                let mut values = vec![0.0; 300 * 70];
                fractal.fill_window(1, rect, &mut values).unwrap();
                let cells = rect.ys().flat_map(|y| rect.xs().map(move |x| (x, y)));
                for ((x, y), value) in cells.zip(values) {
                    assert!(
                        (f64::from(value) - compute_reference_noise(&fractal, x, y)).abs() < 4e-4,
                        "{fractal:?} at ({x}, {y}) is {value}, which differs from the reference noise"
                    );
                }
            }
        }
    }
}
