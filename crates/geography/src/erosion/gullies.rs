//! The kernel of the `erosion` step.
//!
//! Each octave has a square lattice. A lattice point emits a plane wave with a hashed phase, whose crests are parallel to
//! the slope at the cell that is being computed. The cell blends the phasors of its four lattice points, and normalizes the
//! sum to a triangle wave. The wave's slope is added to the terrain's, so the gullies of the next octave branch off it.
//!
//! Phases are 16-bit integers with 2^16 units per turn, so they wrap without rounding and fill twice as many vector lanes.

use std::ops::Range;

use delvegen_core::grid::ValueReader;
use delvegen_core::simd::run_vectorized;
use delvegen_core::{Field, Rect, Seed};

/// The distance from a sample to the furthest height that its slope depends on, along each axis.
pub(super) const SLOPE_RADIUS: usize = 4;
/// The shortest wavelength of an octave, in samples.
pub(super) const MIN_WAVELENGTH: f32 = 4.0;
/// The number of samples of a row that are computed together.
const LANE_COUNT: usize = 64;
const PADDED_LANE_COUNT: usize = LANE_COUNT + 2 * SLOPE_RADIUS;
const SLOPE_SIDE: usize = 2 * SLOPE_RADIUS + 1;
/// The distance between lattice points, in wavelengths.
const LATTICE_SPACING: f32 = 1.2;
/// The ratio of each octave's amplitude to that of the previous octave.
const GAIN: f32 = 0.45;
/// The term that is added to the norm of a phasor, which is about 4096, so that a wave fades out where phasors cancel.
const NORM_BIAS: f32 = 640.0;
/// The limit on each component of a relative slope, which keeps its square finite.
const MAX_SLOPE: f32 = 1e15;

type Lanes<T = f32> = [T; LANE_COUNT];

/// The parameters of the pattern, with distances in samples.
#[derive(Clone, Copy)]
pub(super) struct Gullies {
    /// The wavelength of the first octave, at least [`MIN_WAVELENGTH`].
    pub wavelength: f32,
    pub octave_count: u32,
    /// The slope at which the pattern has its full amplitude.
    pub full_slope: f32,
}

impl Gullies {
    /// Writes `heights` plus a fraction of `amounts` to `output`. All three must cover the same rectangle.
    pub fn erode_field(&self, seed: Seed, heights: &Field, amounts: ValueReader<'_>, output: &mut Field) {
        let rect = heights.get_rect();
        let width = rect.width() as usize;
        let create_strip =
            |column| (SlopeStencil::new(rect, column), self.create_octaves(seed, rect.x0 + column as i64));
        let mut strips: Vec<_> = (0..width).step_by(LANE_COUNT).map(create_strip).collect();
        run_vectorized(
            #[inline(always)]
            || {
                for (row, y) in rect.ys().enumerate() {
                    for (strip_index, (stencil, octaves)) in strips.iter_mut().enumerate() {
                        let first_column = strip_index * LANE_COUNT;
                        let (start, lane_count) =
                            (row * width + first_column, LANE_COUNT.min(width - first_column));
                        let inputs = &heights.as_slice()[start..][..lane_count];
                        let outputs = &mut output.as_mut_slice()[start..][..lane_count];
                        let amounts = &amounts.get_block(row, strip_index)[..lane_count];
                        if !amounts.iter().fold(false, |is_any, &amount| is_any | (amount > 0.0)) {
                            outputs.copy_from_slice(inputs);
                            continue;
                        }
                        let mut slopes = stencil.compute_slopes(heights.as_slice(), row, self.full_slope);
                        let mut fractions = [0.5; LANE_COUNT];
                        for octave in octaves {
                            octave.add_waves(y, &mut slopes, &mut fractions);
                        }
                        for lane in 0..lane_count {
                            let increase = amounts[lane] * clamp_value(fractions[lane], 0.0, 1.0);
                            outputs[lane] =
                                if increase > 0.0 { inputs[lane] + increase } else { inputs[lane] };
                        }
                    }
                }
            },
        );
    }

    /// Returns the octaves whose wavelength is at least [`MIN_WAVELENGTH`], for the strip that starts at `x`. Their
    /// amplitudes sum to 1/2.
    fn create_octaves(&self, seed: Seed, x: i64) -> Vec<Octave> {
        let series = std::iter::successors(Some((self.wavelength, 1.0)), |&(wavelength, amplitude)| {
            Some((wavelength / 2.0, amplitude * GAIN))
        });
        let series = series.take(self.octave_count as usize).filter(|term| term.0 >= MIN_WAVELENGTH);
        let amplitude_sum: f32 = series.clone().map(|term| term.1).sum();
        (0..)
            .zip(series)
            .map(|(index, (wavelength, amplitude))| {
                Octave::new(seed.mix_index(index), wavelength, 0.5 * amplitude / amplitude_sum, x)
            })
            .collect()
    }
}

/// Measures slopes in a strip of [`LANE_COUNT`] columns with a Prewitt operator, which averages out the quantization of
/// the heights. At the edge of the field, the stencil is clamped to it.
struct SlopeStencil {
    width: usize,
    last_row: usize,
    /// The columns of the field that the strip and its margin cover.
    columns: Range<usize>,
    /// The number of columns of the margin that precede the field.
    padding: usize,
    /// The reciprocal of the distance between the first and the last column of each lane's stencil.
    inverse_widths: Lanes,
}

impl SlopeStencil {
    #[inline(always)]
    fn new(rect: Rect, first_column: usize) -> Self {
        let width = rect.width() as usize;
        let clamp_column = |index: usize| (first_column + index).saturating_sub(SLOPE_RADIUS).min(width - 1);
        Self {
            width,
            last_row: rect.height() as usize - 1,
            columns: clamp_column(0)..clamp_column(PADDED_LANE_COUNT - 1) + 1,
            padding: SLOPE_RADIUS.saturating_sub(first_column),
            inverse_widths: std::array::from_fn(|lane| {
                1.0 / (clamp_column(lane + 2 * SLOPE_RADIUS) - clamp_column(lane)).max(1) as f32
            }),
        }
    }

    /// Returns the x and y components of the slopes in `row`, as multiples of `unit`.
    #[inline(always)]
    fn compute_slopes(&self, heights: &[f32], row: usize, unit: f32) -> [Lanes; 2] {
        let get_row = |index: usize| (row + index).saturating_sub(SLOPE_RADIUS).min(self.last_row);
        let (top_row, bottom_row) = (get_row(0), get_row(SLOPE_SIDE - 1));
        let [sums, differences] = &mut [[0.0; PADDED_LANE_COUNT]; 2];
        let len = self.columns.len();
        let mut rows = [&heights[..0]; SLOPE_SIDE];
        for (index, values) in rows.iter_mut().enumerate() {
            *values = &heights[get_row(index) * self.width + self.columns.start..][..len];
        }
        let outputs = sums[self.padding..][..len].iter_mut().zip(&mut differences[self.padding..][..len]);
        for (column, (sum, difference)) in (0..len).zip(outputs) {
            *sum = rows[1..].iter().fold(rows[0][column], |sum, values| sum + values[column]);
            *difference = rows[SLOPE_SIDE - 1][column] - rows[0][column];
        }
        if len < PADDED_LANE_COUNT {
            for values in [&mut *sums, &mut *differences] {
                let (first, last) = (values[self.padding], values[self.padding + len - 1]);
                values[..self.padding].fill(first);
                values[self.padding + len..].fill(last);
            }
        }
        let factor = 1.0 / (SLOPE_SIDE as f32 * unit);
        let factor_y = factor / (bottom_row - top_row).max(1) as f32;
        let mut slopes = [[0.0; LANE_COUNT]; 2];
        for lane in 0..LANE_COUNT {
            let slope_x = (sums[lane + SLOPE_SIDE - 1] - sums[lane]) * self.inverse_widths[lane] * factor;
            slopes[0][lane] = clamp_value(slope_x, -MAX_SLOPE, MAX_SLOPE);
            let mut difference_sum = 0.0;
            for index in 0..SLOPE_SIDE {
                difference_sum += differences[lane + index];
            }
            slopes[1][lane] = clamp_value(difference_sum * factor_y, -MAX_SLOPE, MAX_SLOPE);
        }
        slopes
    }
}

/// One octave, with the lattice data of one strip of columns.
struct Octave {
    seed: Seed,
    amplitude: f32,
    /// The distance between lattice points, in samples. It is an integer, so that lattice coordinates are exact.
    spacing: i64,
    /// The vertical translation of the lattice, which keeps the lattices of different octaves from aligning.
    shift_y: i64,
    /// The lattice column at or before the first lane.
    first_column: i64,
    /// For each lane, its lattice column relative to `first_column`.
    columns: [u8; LANE_COUNT],
    /// For each lane, its position between two lattice columns, in Q15.
    offsets: Lanes<i16>,
    /// For each lane, the weight of its right lattice column, in Q15.
    weights: Lanes<i16>,
    /// The lattice row of `phases[0]`, once `phases` has been loaded.
    phase_row: Option<i64>,
    /// The phases of the upper and lower, left and right lattice points of each lane.
    phases: [[Lanes<i16>; 2]; 2],
}

impl Octave {
    /// Creates the octave for the strip whose first lane is at `x`.
    fn new(seed: Seed, wavelength: f32, amplitude: f32, x: i64) -> Self {
        let spacing = (wavelength * LATTICE_SPACING).round() as i64;
        let [shift_x, shift_y] = seed.to_stream().sample_pair([0; 2], [spacing - 1; 2]);
        let positions: Lanes<_> =
            std::array::from_fn(|lane| split_coordinate(x + shift_x + lane as i64, spacing));
        let first_column = positions[0].0;
        Self {
            seed,
            amplitude,
            spacing,
            shift_y,
            first_column,
            columns: positions.map(|(column, _)| (column - first_column) as u8),
            offsets: positions.map(|(_, offset)| convert_to_q15(offset)),
            weights: positions.map(|(_, offset)| convert_to_q15(compute_smoothstep(offset))),
            phase_row: None,
            phases: [[[0; LANE_COUNT]; 2]; 2],
        }
    }

    /// Hashes the phases of the lattice rows `row` and `row + 1`.
    fn load_phases(&mut self, row: i64) {
        let is_next_row = self.phase_row.replace(row) == Some(row - 1);
        self.phases[0] = if is_next_row { self.phases[1] } else { self.hash_phases(row) };
        self.phases[1] = self.hash_phases(row + 1);
    }

    /// Returns the phases of the left and the right lattice point of each lane in the lattice row `row`.
    fn hash_phases(&self, row: i64) -> [Lanes<i16>; 2] {
        let row_seed = self.seed.mix_index(row);
        let mut phases = [0; LANE_COUNT];
        let point_count = usize::from(self.columns[LANE_COUNT - 1]) + 2;
        for (column, phase) in (self.first_column..).zip(&mut phases[..point_count]) {
            *phase = row_seed.mix_index(column).0 as i16;
        }
        [0, 1].map(|side| self.columns.map(|column| phases[usize::from(column) + side]))
    }

    /// Adds the octave's heights in row `y` to `fractions`, and its slopes to `slopes`. The work is split into several
    /// loops, because one loop would be limited by the latency of its dependency chain.
    #[inline(always)]
    fn add_waves(&mut self, y: i64, [slopes_x, slopes_y]: &mut [Lanes; 2], fractions: &mut Lanes) {
        let (mut waves, mut strengths) = ([[0; LANE_COUNT]; 2], [0.0; LANE_COUNT]);
        for lane in 0..LANE_COUNT {
            let (slope_x, slope_y) = (slopes_x[lane], slopes_y[lane]);
            let slope = (slope_x * slope_x + slope_y * slope_y + 1e-12).sqrt();
            // The wave vector is parallel to the contour.
            let factor = LATTICE_SPACING * 16384.0 / slope;
            (waves[0][lane], waves[1][lane]) =
                (round_to_i16(-slope_y * factor), round_to_i16(slope_x * factor));
            let strength = if slope < 1.0 { slope } else { 1.0 };
            strengths[lane] = strength * (2.0 - strength);
        }
        let [cosines, sines] = self.blend_waves(y, &waves);
        for lane in 0..LANE_COUNT {
            // Division by the L1 norm turns the cosine into an approximate triangle wave, with sharp ridges and gullies.
            let (cosine, sine) = (f32::from(cosines[lane]), f32::from(sines[lane]));
            let normalization = strengths[lane] / (cosine.abs() + sine.abs() + NORM_BIAS);
            fractions[lane] += self.amplitude * cosine * normalization;
            // The side of a gully is up to as steep as the terrain, so branches leave it at up to 45 degrees.
            let (slope_x, slope_y, side_slope) = (slopes_x[lane], slopes_y[lane], sine * normalization);
            slopes_x[lane] = slope_x + side_slope * slope_y;
            slopes_y[lane] = slope_y - side_slope * slope_x;
        }
    }

    /// Returns the cosines and sines of the blended phasors in row `y`. `waves` has the x and y components of the wave
    /// vectors, in units of 2^-14 turns per lattice spacing.
    #[inline(always)]
    fn blend_waves(&mut self, y: i64, waves: &[Lanes<i16>; 2]) -> [Lanes<i16>; 2] {
        let (row, offset) = split_coordinate(y + self.shift_y, self.spacing);
        if self.phase_row != Some(row) {
            self.load_phases(row);
        }
        let (offset_y, weight_y) = (convert_to_q15(offset), convert_to_q15(compute_smoothstep(offset)));
        let mut corners = [[[0; LANE_COUNT]; 2]; 4];
        for lane in 0..LANE_COUNT {
            let (wave_x, wave_y) = (waves[0][lane], waves[1][lane]);
            let phase = (multiply_high(wave_x, self.offsets[lane]) << 3)
                .wrapping_add(multiply_high(wave_y, offset_y) << 3);
            for (corner, [cosines, sines]) in corners.iter_mut().enumerate() {
                let (column, row) = (corner % 2, corner / 2);
                let corner_phase = (wave_x << 2)
                    .wrapping_mul(column as i16)
                    .wrapping_add((wave_y << 2).wrapping_mul(row as i16));
                [cosines[lane], sines[lane]] = compute_phasor(
                    phase.wrapping_sub(corner_phase).wrapping_add(self.phases[row][column][lane]),
                );
            }
        }
        let [upper_left, upper_right, lower_left, lower_right] = &mut corners;
        blend_phasors(upper_left, upper_right, &self.weights);
        blend_phasors(lower_left, lower_right, &self.weights);
        blend_phasors(upper_left, lower_left, &[weight_y; LANE_COUNT]);
        *upper_left
    }
}

/// Returns the lattice coordinate at or before `coordinate`, and the fraction of `spacing` that remains.
#[inline(always)]
fn split_coordinate(coordinate: i64, spacing: i64) -> (i64, f32) {
    (coordinate.div_euclid(spacing), coordinate.rem_euclid(spacing) as f32 / spacing as f32)
}

/// Returns 4096 times the cosine and the sine of `phase`, each approximated by two parabolas.
#[inline(always)]
fn compute_phasor(phase: i16) -> [i16; 2] {
    let compute_sine = |angle: i16| multiply_high(angle, i16::MIN.wrapping_sub(angle.wrapping_abs()));
    [compute_sine(phase.wrapping_add(1 << 14)), compute_sine(phase)]
}

/// Interpolates each of `phasors` towards its target by its weight, which is in Q15.
#[inline(always)]
fn blend_phasors(phasors: &mut [Lanes<i16>; 2], targets: &[Lanes<i16>; 2], weights: &Lanes<i16>) {
    // Without this barrier, the compiler merges consecutive products and widens them to 32-bit lanes.
    std::hint::black_box((&mut *phasors, targets));
    for (values, targets) in phasors.iter_mut().zip(targets) {
        for lane in 0..LANE_COUNT {
            values[lane] += multiply_high((targets[lane] - values[lane]) << 1, weights[lane]);
        }
    }
}

/// Returns `a * b / 2^16`, rounded down.
#[inline(always)]
fn multiply_high(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b)) >> 16) as i16
}

#[inline(always)]
fn convert_to_q15(fraction: f32) -> i16 {
    (fraction * 32767.0) as i16
}

/// Rounds `value`, which must be in the range of `i16`. Unlike a saturating cast, this is vectorized.
#[inline(always)]
fn round_to_i16(value: f32) -> i16 {
    // After adding 1.5 * 2^23, the low bits of the mantissa are the integer.
    (value + 12_582_912.0).to_bits() as i16
}

#[inline(always)]
fn compute_smoothstep(fraction: f32) -> f32 {
    fraction * fraction * (3.0 - 2.0 * fraction)
}

/// Clamps `value` to the range from `min` to `max`. NaN becomes `min`.
#[inline(always)]
fn clamp_value(value: f32, min: f32, max: f32) -> f32 {
    let raised = if value > min { value } else { min };
    if raised < max { raised } else { max }
}
