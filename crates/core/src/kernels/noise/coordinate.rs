//! The position of each cell of a tile along one axis of a skewed or warped lattice.

use super::axis::{FRACTION_BITS, SPAN_LEN, to_fixed_point};
use crate::simd::Simd;
use crate::{Rect, Seed};

/// The odd hash multipliers of the two lattice axes.
const AXIS_MULTIPLIERS: [i16; 2] = [0x6a5d, 0xb4e3_u16 as i16];

/// One lattice coordinate over a tile, stored as the sum of a column term and a row term. Both terms are computed from
/// exact integer products, so the position of a cell does not depend on the tile.
#[repr(C, align(64))]
pub(super) struct LatticeCoordinate {
    /// The low 16 bits of the lattice point, and 16 fractional bits. Along the coordinate's own axis the
    /// fraction is biased by -1/2, so that a signed comparison detects the carry.
    columns: [[i16; SPAN_LEN]; 2],
    rows: [[i16; SPAN_LEN]; 2],
    /// The hash keys for the high bits of the lattice point, before and after its low 16 bits wrap around.
    keys: [i16; 2],
    /// The signed threshold below which the low 16 bits of a lattice point have wrapped around, or `None` if no
    /// wraparound is possible within the tile.
    wrap_threshold: Option<i16>,
    /// The factor that converts a displacement to lattice units with 16 fractional bits.
    warp_scale: i16,
    /// The low 16 bits of the lowest lattice point that can precede a sample, and the distance to the highest such
    /// point. The warp contributes at most 16 points in each direction, which already exceeds the size of the hash
    /// cache.
    pub extent: (i16, i128),
}

impl LatticeCoordinate {
    /// Computes lattice coordinate `axis` (0 or 1) over `tile`, whose samples are `scale` cells apart. `frequency` is
    /// its increment per cell along x and y, in lattice points. The tile must span fewer than 2^15 lattice points.
    #[inline(always)]
    pub fn new<S: Simd>(
        seed: Seed,
        axis: usize,
        frequency: [f64; 2],
        (warp_scale, displacement_range): (f64, f64),
        tile: Rect,
        scale: i64,
    ) -> Self {
        /// Returns the integer parts and the fractions of `phase + get_cell_index(lane) * step` for each
        /// lane.
        #[inline(always)]
        fn compute_axis_terms(
            phase: i128,
            step: u64,
            is_signed: bool,
            get_cell_index: impl Fn(usize) -> usize,
        ) -> [[i16; SPAN_LEN]; 2] {
            let [mut points, mut fractions] = [[0; SPAN_LEN]; 2];
            // Only 32 bits are kept, so the 8 low bits that are discarded are multiplied separately for their
            // carry.
            let high_bits = (phase >> (FRACTION_BITS - 16)) as u32;
            let low_bits = phase as u32 & 255;
            for (lane, (point, fraction)) in points.iter_mut().zip(&mut fractions).enumerate() {
                let index = get_cell_index(lane) as u32;
                let position = high_bits
                    .wrapping_add(index.wrapping_mul((step >> 8) as u32))
                    .wrapping_add((low_bits + index * (step as u32 & 255)) >> 8);
                *point = (position >> 16) as i16;
                *fraction = position as i16 ^ i16::from(is_signed) << 15;
            }
            [points, fractions]
        }
        let [x_step, y_step] = frequency.map(|frequency| u64::from(to_fixed_point(frequency)) * scale as u64);
        let mut first_phases =
            [i128::from(tile.x0) * i128::from(x_step), i128::from(tile.y0) * i128::from(y_step)];
        first_phases[axis] += i128::from(seed.0 >> 8);
        let [first_column, first_row] = first_phases;
        // The low bits are signed, so they wrap around half a period later than unsigned bits would.
        let margin = ((warp_scale + 1.0) * displacement_range / 2.0) as i128 + 2;
        let lowest_point = ((first_column + first_row) >> FRACTION_BITS) - margin;
        let high = ((lowest_point + (1 << 15)) >> 16) as i64;
        let low = lowest_point as i16;
        // A displacement is at most `warp_scale * displacement_range / 2`. The `+ 1.0` and `+ 0.01` terms bound the
        // rounding error.
        let max_displacement =
            i128::from(to_fixed_point(((warp_scale + 1.0) * displacement_range / 2.0).min(16.0) + 0.01));
        let last_offset = (SPAN_LEN as i128 - 1) * (i128::from(x_step) + i128::from(y_step));
        let [min_point, max_point] = [-max_displacement, last_offset + max_displacement]
            .map(|offset| (first_column + first_row + offset) >> FRACTION_BITS);

        Self {
            columns: compute_axis_terms(first_column, x_step, axis == 0, S::get_fraction_index),
            rows: compute_axis_terms(first_row, y_step, axis == 1, |row| row),
            keys: [seed.mix_index(high).0 as i16, seed.mix_index(high + 1).0 as i16],
            wrap_threshold: Some(low).filter(|&low| {
                i128::from(low) + 2 * margin + (last_offset >> FRACTION_BITS) + 4 > i16::MAX.into()
            }),
            warp_scale: (warp_scale + 0.5) as i16,
            extent: (min_point as i16, max_point - min_point),
        }
    }

    /// Returns the lattice point that precedes each sample of the vector at `row` and `lane`, and the
    /// fraction of each sample, centered to `-1..1`.
    ///
    /// ```text
    /// position = the term of this coordinate's own axis
    /// if is_skewed: position += the term of the other axis
    /// if warped:    position += displacement * warp_scale
    /// ```
    ///
    /// Positions are 16.16 fixed point, with the two halves in separate vectors. The high and low halves of
    /// the 32-bit product are already in that format.
    #[inline(always)]
    pub fn locate_samples<S: Simd>(
        &self,
        simd: S,
        is_skewed: bool,
        axis: usize,
        (row, lane): (usize, usize),
        displacement: Option<S::I16s>,
    ) -> [S::I16s; 2] {
        let column_term = [simd.load_i16(&self.columns[0][lane..]), simd.load_i16(&self.columns[1][lane..])];
        let row_term = [simd.splat_i16(self.rows[0][row]), simd.splat_i16(self.rows[1][row])];
        let [primary, secondary] = if axis == 0 { [column_term, row_term] } else { [row_term, column_term] };
        let mut position = if is_skewed { add_fixed_point(simd, primary, secondary) } else { primary };
        if let Some(displacement) = displacement {
            let warp_scale = simd.splat_i16(self.warp_scale);
            position = add_fixed_point(
                simd,
                position,
                [simd.mul_high_i16(displacement, warp_scale), displacement * warp_scale],
            );
        }
        position
    }

    /// Returns the hashes of `point` and `point + 1` along `axis`.
    #[inline(always)]
    pub fn hash_points<S: Simd>(&self, simd: S, axis: usize, point: S::I16s) -> [S::I16s; 2] {
        let multiplier = simd.splat_i16(AXIS_MULTIPLIERS[axis]);
        let key = simd.splat_i16(self.keys[0]);
        let first_hash = point * multiplier + key;
        let mut hashes = [first_hash, first_hash + multiplier];
        if let Some(wrap_threshold) = self.wrap_threshold {
            let wrap_threshold = simd.splat_i16(wrap_threshold);
            let key_delta = simd.splat_i16(self.keys[1].wrapping_sub(self.keys[0]));
            hashes[0] = hashes[0] + (simd.compare_lt_i16(point, wrap_threshold) & key_delta);
            hashes[1] =
                hashes[1] + (simd.compare_lt_i16(point + simd.splat_i16(1), wrap_threshold) & key_delta);
        }
        if axis == 1 {
            // Without this xorshift, equal power-of-two steps along both axes would often cancel in the XOR
            // of the two hashes.
            hashes = [
                hashes[0] ^ simd.shift_right_logical(hashes[0], 8),
                hashes[1] ^ simd.shift_right_logical(hashes[1], 8),
            ];
        }
        hashes
    }
}

/// Adds two `[integer part, fraction]` numbers. The fraction of `a` is biased (signed), and that of `b` is
/// unsigned.
///
/// The addition carries exactly if the wrapped sum is less than `a[1]` as a signed value. The comparison
/// returns -1 in that case, so subtracting it adds the carry.
#[inline(always)]
fn add_fixed_point<S: Simd>(simd: S, a: [S::I16s; 2], b: [S::I16s; 2]) -> [S::I16s; 2] {
    let fraction = a[1] + b[1];
    [a[0] + b[0] - simd.compare_lt_i16(fraction, a[1]), fraction]
}
