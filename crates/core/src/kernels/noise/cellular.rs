//! Cellular (Worley) noise: the distance to the nearest feature point, with one random feature point in each
//! lattice square.
//!
//! The noise is computed in `f32`, because the square root would magnify 16-bit quantization into visible steps
//! around each point.

use super::axis::{FRACTION_BITS, LatticeAxis, SPAN_LEN, SpanPhases};
use super::tile::{OutputTile, PREFETCH_DISTANCE};
use super::{DisplacementFields, FractalNoise, FractalStyle, Octave};
use crate::grid::RowsViewMut;
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};
use crate::{Rect, Seed};

/// The factor that maps distances to `0..1`. Any point outside the 3x3 block of squares around a sample maps
/// to more than 1, so it can be ignored.
const DISTANCE_SCALE: f32 = 1.1;
/// The bias that keeps lattice offsets non-negative. It exceeds the maximum warp displacement, in lattice
/// points.
const LATTICE_BIAS: u32 = 1 << 12;
/// The minimum number of rows for which [`prune_lines`] saves more time than it costs.
const MIN_ROWS_FOR_PRUNING: usize = 24;
/// The tolerance of [`prune_lines`]. It is much larger than the rounding error of a squared distance.
const PRUNING_TOLERANCE: f32 = 1e-4;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedRow([f32; SPAN_LEN]);

struct FloatSums([AlignedRow; SPAN_LEN]);

impl Default for FloatSums {
    fn default() -> Self {
        Self([AlignedRow([0.0; SPAN_LEN]); SPAN_LEN])
    }
}

/// Writes the cellular noise of `fractal` to `output`, one tile at a time. Samples are offset by `displacement` unless
/// it is `None`.
pub(super) fn fill_noise(
    fractal: &FractalNoise,
    seed: Seed,
    displacement: Option<&DisplacementFields>,
    mut output: RowsViewMut<'_, f32>,
) {
    with_scratch(|FloatSums(sums): &mut FloatSums| {
        for tile in output.rect.tiles(SPAN_LEN as u64, SPAN_LEN as u64) {
            let sums = &mut sums[..tile.height() as usize];

            for octave in fractal.iter_octaves(seed) {
                let [x, y] = LatticeAxis::create_pair(octave.seed, octave.frequency);
                let phases =
                    [x.get_biased_span(tile.x0, LATTICE_BIAS), y.get_biased_span(tile.y0, LATTICE_BIAS)];
                let accumulator = OctaveAccumulator {
                    weight: octave.weight,
                    is_folded: fractal.style != FractalStyle::Fbm,
                };
                match displacement {
                    // Passing `is_folded` as a constant allows the compiler to eliminate its branch from the inner
                    // loops.
                    None if !accumulator.is_folded => {
                        dispatch!(|simd| add_unwarped_octave(
                            simd,
                            phases,
                            OctaveAccumulator { is_folded: false, ..accumulator },
                            sums
                        ))
                    }
                    None => dispatch!(|simd| add_unwarped_octave(simd, phases, accumulator, sums)),
                    Some(displacement) => {
                        dispatch!(|simd| add_warped_octave(
                            simd,
                            phases,
                            accumulator,
                            compute_max_displacement(fractal, octave),
                            displacement,
                            tile,
                            sums
                        ))
                    }
                }
            }
            let (base, sign) = if fractal.style == FractalStyle::Ridged { (1.0, -1.0) } else { (0.0, 1.0) };
            let OutputTile { values, stride, width, .. } = OutputTile::new(&mut output, tile);
            dispatch!(|simd| for (values, AlignedRow(sums)) in values.chunks_mut(stride).zip(sums) {
                simd.prefetch_values(values, PREFETCH_DISTANCE, SPAN_LEN);
                let compute_value = |sum: f32| base + sign * select_min(sum, 1.0);
                // A row of constant length is vectorized without a remainder loop.
                if let Some(full_row) = values.first_chunk_mut::<SPAN_LEN>().filter(|_| width == SPAN_LEN) {
                    for (value, &sum) in full_row.iter_mut().zip(&*sums) {
                        *value = compute_value(sum);
                    }
                } else {
                    for (value, &sum) in values[..width].iter_mut().zip(&*sums) {
                        *value = compute_value(sum);
                    }
                }
                *sums = [0.0; SPAN_LEN];
            });
        }
    });
}

/// Returns the maximum warp displacement of `octave` along x and y, in lattice points.
fn compute_max_displacement(fractal: &FractalNoise, octave: Octave) -> [f32; 2] {
    octave.frequency.map(|frequency| (fractal.warp * frequency) as f32)
}

/// Returns the smaller of `a` and `b`. Unlike `f32::min`, this compiles to one instruction.
#[inline(always)]
fn select_min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Returns the position, in `0..1` on each axis, of the feature point within the square that has
/// `column_hash` and `row_hash`.
#[inline(always)]
fn compute_feature_point(column_hash: u32, row_hash: u32) -> [f32; 2] {
    let word = (column_hash ^ row_hash).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ word >> 15).wrapping_mul(0xc2b2_ae35);
    let to_fraction = |bits: u32| bits as i32 as f32 / 65_536.0;
    [to_fraction(word >> 16), to_fraction(word & 0xffff)]
}

/// Returns the fractional part of `phase`, a fixed-point number with `fraction_bits` fractional bits.
#[inline(always)]
fn extract_fraction(phase: u32, fraction_bits: u32) -> f32 {
    (phase % (1 << fraction_bits)) as i32 as f32 / (1 << fraction_bits) as f32
}

#[derive(Clone, Copy)]
struct OctaveAccumulator {
    weight: f32,
    /// Whether the octave contributes `|2 * value - 1|`, as in the ridged and billow styles.
    is_folded: bool,
}

impl OctaveAccumulator {
    /// Converts `squared_distance` to a noise value and adds it, times `self.weight`, to the first vector of
    /// `sums`.
    #[inline(always)]
    fn add_distance<S: Simd>(self, simd: S, sums: &mut [f32], squared_distance: S::F32s) {
        // Rounding can make `squared_distance` slightly negative.
        let distance = simd.sqrt_f32(simd.min_f32(
            simd.abs_f32(squared_distance),
            simd.splat_f32(1.0 / (DISTANCE_SCALE * DISTANCE_SCALE)),
        ));
        let term = if self.is_folded {
            simd.abs_f32(distance * simd.splat_f32(2.0 * DISTANCE_SCALE) - simd.splat_f32(1.0))
                * simd.splat_f32(self.weight)
        } else {
            distance * simd.splat_f32(DISTANCE_SCALE * self.weight)
        };
        simd.store_f32(simd.load_f32(sums) + term, sums);
    }
}

/// Adds one unwarped octave to `sums`, which stores the rows of a tile. Each lane is a column.
///
/// Within one row of lattice squares, a column has the same nine candidate points. The squared distance from
/// a sample at `y` to a point at horizontal distance `dx` and height `py` is `y^2 + (dx^2 + py^2) - py * 2y`.
/// The term `y^2` is common to all points and the rest is linear in `2y`, so a cell costs at most nine
/// multiplications.
///
/// ```text
/// for each run of rows within one row of lattice squares:
///     compute dx^2 and py for the lattice rows that are not yet in the ring buffer
///     for each vector of columns:
///         lines = (dx^2 + py^2, py) for the nine points
///         if the run is long: discard the lines that cannot be the minimum
///         for each row: sums += noise(min over lines + y^2)
/// ```
#[inline(always)]
fn add_unwarped_octave<S: Simd>(
    simd: S,
    [x_phases, y_phases]: [SpanPhases; 2],
    accumulator: OctaveAccumulator,
    sums: &mut [AlignedRow],
) {
    let mut hashes = [[0; SPAN_LEN]; 3];
    let [mut xs, mut doubled_ys, mut squared_ys] = [AlignedRow([0.0; SPAN_LEN]); 3];
    for (column_offset, hashes) in (0..).zip(&mut hashes) {
        for (column, hash) in hashes.iter_mut().enumerate() {
            *hash = x_phases
                .hash_point((x_phases.get_phase(column) >> FRACTION_BITS) + LATTICE_BIAS + column_offset - 1);
        }
    }
    for index in 0..SPAN_LEN {
        let y = extract_fraction(y_phases.get_phase(index), FRACTION_BITS);
        xs.0[index] = extract_fraction(x_phases.get_phase(index), FRACTION_BITS);
        doubled_ys.0[index] = 2.0 * y;
        squared_ys.0[index] = y * y;
    }
    // This ring buffer stores three lattice rows. For each point, it stores the squared x distance and the y
    // position.
    let mut points = [[[AlignedRow([0.0; SPAN_LEN]); 2]; 3]; 3];
    let mut row = 0;
    let mut next_lattice_row = 0;
    let mut candidates = [[simd.splat_f32(0.0); 2]; 9];
    while row < sums.len() {
        let center_row = (y_phases.get_phase(row) >> FRACTION_BITS) + LATTICE_BIAS;
        for lattice_row in next_lattice_row.max(center_row - 1)..=center_row + 1 {
            let row_hash = y_phases.hash_point(lattice_row);
            for (column_offset, ([squared_dxs, ys], hashes)) in
                points[lattice_row as usize % 3].iter_mut().zip(&hashes).enumerate()
            {
                for (column, &hash) in hashes.iter().enumerate() {
                    let [x, y] = compute_feature_point(hash, row_hash);
                    let dx = x + (column_offset as f32 - 1.0) - xs.0[column];
                    squared_dxs.0[column] = dx * dx;
                    ys.0[column] = y;
                }
            }
        }
        next_lattice_row = center_row + 2;
        let remaining_phase = (1 << FRACTION_BITS) - y_phases.get_phase(row) % (1 << FRACTION_BITS);
        let end_row = sums.len().min(row + remaining_phase.div_ceil(y_phases.step.max(1)) as usize);
        for lane in (0..SPAN_LEN).step_by(S::F32_LANES) {
            let mut lines = [[simd.splat_f32(0.0); 2]; 9];
            for (row_offset, lines) in lines.as_chunks_mut::<3>().0.iter_mut().enumerate() {
                for (line, [squared_dxs, ys]) in
                    lines.iter_mut().zip(&points[(center_row as usize - 1 + row_offset) % 3])
                {
                    let y = simd.load_f32(&ys.0[lane..]) + simd.splat_f32(row_offset as f32 - 1.0);
                    *line = [simd.load_f32(&squared_dxs.0[lane..]) + y * y, y];
                }
            }
            let ys = [&doubled_ys.0[row..end_row], &squared_ys.0[row..end_row]];
            let sums = &mut sums[row..end_row];
            if end_row - row < MIN_ROWS_FOR_PRUNING {
                add_nearest_distances::<S, 9>(simd, &lines, ys, accumulator, sums, lane);
                continue;
            }
            match prune_lines(simd, &lines, [doubled_ys.0[row], doubled_ys.0[end_row - 1]], &mut candidates) {
                ..=2 => add_nearest_distances::<S, 2>(simd, &candidates, ys, accumulator, sums, lane),
                3 => add_nearest_distances::<S, 3>(simd, &candidates, ys, accumulator, sums, lane),
                4..=5 => add_nearest_distances::<S, 5>(simd, &candidates, ys, accumulator, sums, lane),
                _ => add_nearest_distances::<S, 9>(simd, &lines, ys, accumulator, sums, lane),
            }
        }
        row = end_row;
    }
}

/// The `[intercept, slope]` pairs of nine points. The value of a line at `y` is `intercept - slope * 2y`.
type DistanceLines<S> = [[<S as Simd>::F32s; 2]; 9];

/// Copies the `lines` that can be the minimum in any lane, for `2y` in `first..=last`, to the front of
/// `candidates`, and returns their count. Other elements of `lines` pad `candidates` to a length of five.
///
/// ```text
/// reference = in each lane, the line that is lowest at the midpoint
/// keep a line if, in any lane:
///     value at midpoint - |slope - reference slope| * half_width < reference value + tolerance
/// ```
///
/// The difference of two lines is linear, so a line that exceeds the reference by the tolerance at both ends
/// exceeds it on the whole interval. Discarding such a line therefore leaves the minimum bit-identical.
#[inline(always)]
fn prune_lines<S: Simd>(
    simd: S,
    lines: &DistanceLines<S>,
    [first, last]: [f32; 2],
    candidates: &mut DistanceLines<S>,
) -> usize {
    let middle = simd.splat_f32((first + last) / 2.0);
    let mut lowest_slope = lines[0][1];
    let mut lowest = lines[0][0] - lines[0][1] * middle;
    for &[intercept, slope] in &lines[1..] {
        let value = intercept - slope * middle;
        lowest_slope = simd.select_if_less([value, lowest], slope, lowest_slope);
        lowest = simd.min_f32(value, lowest);
    }
    let threshold = lowest + simd.splat_f32(PRUNING_TOLERANCE);
    let half_width = simd.splat_f32((last - first) / 2.0);
    let mut count = 0;
    candidates[1..5].fill(lines[4]);
    for &[intercept, slope] in lines {
        candidates[count] = [intercept, slope];
        count += usize::from(
            simd.compare_gt_mask(
                threshold,
                intercept - slope * middle - simd.abs_f32(slope - lowest_slope) * half_width,
            ) != 0,
        );
    }
    count
}

/// Adds the noise value for the minimum of the first `N` of `lines` to the vector at `lane` in each row of
/// `sums`. `doubled_ys` and `squared_ys` contain `2y` and `y^2` for each row.
///
/// The even and odd lines have separate minima, which halves the dependency chain. `N` must be at least 2.
#[inline(always)]
fn add_nearest_distances<S: Simd, const N: usize>(
    simd: S,
    lines: &DistanceLines<S>,
    [doubled_ys, squared_ys]: [&[f32]; 2],
    accumulator: OctaveAccumulator,
    sums: &mut [AlignedRow],
    lane: usize,
) {
    for ((sums, &doubled_y), &squared_y) in sums.iter_mut().zip(doubled_ys).zip(squared_ys) {
        let doubled_y = simd.splat_f32(doubled_y);
        let mut lowest = [doubled_y; 2];
        for (index, &[intercept, slope]) in lines[..N].iter().enumerate() {
            let value = intercept - slope * doubled_y;
            lowest[index % 2] = if index < 2 { value } else { simd.min_f32(lowest[index % 2], value) };
        }
        accumulator.add_distance(
            simd,
            &mut sums.0[lane..],
            simd.min_f32(lowest[0], lowest[1]) + simd.splat_f32(squared_y),
        );
    }
}

/// Adds one warped octave to `sums`, which stores the rows of `tile`.
///
/// Adjacent samples can be in different lattice squares, so every sample tests its own nine points:
///
/// ```text
/// for each row:
///     for each axis and column:
///         phase = unwarped phase + displacement + LATTICE_BIAS
///         hash the lattice coordinates floor(phase) - 1, floor(phase) and floor(phase) + 1
///     for each of the 3x3 squares and each column:
///         nearest = min(nearest, squared distance to the feature point)
/// ```
///
/// The phase is an integer sum, so it does not depend on the position of `tile`. The columns are the inner
/// loops, which the compiler vectorizes.
#[inline(always)]
fn add_warped_octave<S: Simd>(
    simd: S,
    phases: [SpanPhases; 2],
    accumulator: OctaveAccumulator,
    max_displacement: [f32; 2],
    displacement: &DisplacementFields,
    tile: Rect,
    sums: &mut [AlignedRow],
) {
    for (row, sums) in sums.iter_mut().enumerate() {
        let mut hashes = [[[0; SPAN_LEN]; 3]; 2];
        let mut fractions = [[0.0; SPAN_LEN]; 2];
        for axis in 0..2 {
            let displacement = displacement[axis].get_values_in(tile).get_block(row, 0);
            // The displacement is computed in fixed point, with 16 fractional bits.
            let scale = (4.0 * max_displacement[axis] * 256.0) as i32;
            for column in 0..SPAN_LEN {
                let offset = ((displacement[column] + 256.0).to_bits() as i16).wrapping_sub(1 << 14);
                let offset =
                    i32::from(offset).wrapping_mul(scale >> 8) + ((i32::from(offset) * (scale & 255)) >> 8);
                let phase =
                    phases[axis].get_phase(if axis == 0 { column } else { row }) >> (FRACTION_BITS - 16);
                let phase = (phase + (LATTICE_BIAS << 16)).wrapping_add_signed(offset);
                fractions[axis][column] = extract_fraction(phase, 16);
                for (neighbor_offset, hashes) in (0..).zip(&mut hashes[axis]) {
                    hashes[column] =
                        phases[axis].hash_point((phase >> 16).wrapping_add(neighbor_offset).wrapping_sub(1));
                }
            }
        }
        let mut nearest = [f32::MAX; SPAN_LEN];
        for (column_offset, row_offset) in (0..9).map(|index| (index % 3, index / 3)) {
            for (column, nearest) in nearest.iter_mut().enumerate() {
                let [x, y] =
                    compute_feature_point(hashes[0][column_offset][column], hashes[1][row_offset][column]);
                let dx = x + (column_offset as f32 - 1.0) - fractions[0][column];
                let dy = y + (row_offset as f32 - 1.0) - fractions[1][column];
                *nearest = select_min(*nearest, dx * dx + dy * dy);
            }
        }
        for lane in (0..SPAN_LEN).step_by(S::F32_LANES) {
            accumulator.add_distance(simd, &mut sums.0[lane..], simd.load_f32(&nearest[lane..]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::NoiseKind;
    use super::*;

    #[test]
    fn warped_and_unwarped_kernels_match_5x5_search() {
        let rect = Rect::new(-90, 1 << 60, 200, 150);
        for (frequency, warp) in [(0.02, 0.0), (0.31, 0.0), (2.7, 0.0), (0.31, 1e-9)] {
            let fractal = FractalNoise { warp, ..FractalNoise::new(NoiseKind::Cellular, frequency, 1) };
            let mut values = vec![0.0; 200 * 150];
            fractal.fill_window(1, rect, &mut values).unwrap();
            let [x_axis, y_axis] = LatticeAxis::create_pair(Seed(1).mix_index(0), fractal.frequency);
            for ((x, y), value) in rect.ys().flat_map(|y| rect.xs().map(move |x| (x, y))).zip(values) {
                let x_phases = x_axis.get_biased_span(x, 2);
                let y_phases = y_axis.get_biased_span(y, 2);
                let compute_distance = |index: u32| {
                    let [x, y] =
                        compute_feature_point(x_phases.hash_point(index % 5), y_phases.hash_point(index / 5));
                    let compute_offset = |position: f32, square: u32, phases: SpanPhases| {
                        position + square as f32 - 2.0 - extract_fraction(phases.get_phase(0), FRACTION_BITS)
                    };
                    compute_offset(x, index % 5, x_phases).hypot(compute_offset(y, index / 5, y_phases))
                };
                let expected =
                    (0..25).map(|index| compute_distance(index) * DISTANCE_SCALE).fold(1.0, f32::min);
                assert!(
                    (value - expected).abs() < 5e-4,
                    "{fractal:?} at ({x}, {y}) is {value}, expected {expected}"
                );
            }
        }
    }
}
