//! The tables of one octave of separable noise, for a span of columns and for a span of rows.

use bytemuck::Zeroable;

use super::axis::{FRACTION_BITS, InterpolationWeights, SPAN_LEN, SpanPhases};
use crate::simd::Simd;

/// The maximum number of lattice rows that a span of rows intersects.
const MAX_LATTICE_ROWS: usize = 4 * SPAN_LEN;

/// The tables of a span of columns, and the interpolated lattice rows above and below the current row. Lanes
/// are in the order of [`Simd::get_fraction_index`].
#[derive(Zeroable)]
pub(super) struct ColumnTables {
    weights: InterpolationWeights,
    /// The low and high 16 bits of the hashes of the lattice points before and after each column. The high
    /// half is forced to be odd.
    keys: [[[i16; SPAN_LEN]; 2]; 2],
    /// The value of the upper lattice row at each column.
    pub top_value: [i16; SPAN_LEN],
    /// The lower value minus the upper value, the upper y gradient and the lower y gradient, at each column.
    pub terms: [[i16; SPAN_LEN]; 3],
}

/// The tables of a span of rows. Each 16-bit value is stored in both halves of a `u32`, which is cheaper to
/// broadcast.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct RowTables {
    /// The weight of each of [`ColumnTables::terms`], for each row.
    pub weights: [[u32; SPAN_LEN]; 3],
    /// The low and high 16 bits of each lattice row's hash. The high half is forced to be even. If the rows skip
    /// lattice points, entries `2 * i` and `2 * i + 1` are the lattice rows above and below row `i`.
    keys: [[u32; MAX_LATTICE_ROWS]; 2],
    phases: SpanPhases,
    /// Bit `i` is set if a lattice row is between row `i - 1` and row `i`.
    pub crossing_mask: u64,
    /// Bit `i` is set if row `i` cannot reuse the lower lattice row of row `i - 1` as its upper lattice row.
    reload_mask: u64,
}

impl ColumnTables {
    /// Computes the weights and hash keys of the columns at `phases`. The weights include `amplitude`.
    #[inline(always)]
    pub fn compute_tables<S: Simd, const IS_GRADIENT: bool>(
        &mut self,
        simd: S,
        phases: SpanPhases,
        amplitude: i16,
    ) {
        let cell_phases = phases.get_phases(S::get_fraction_index);
        self.weights.compute_weights::<S, IS_GRADIENT>(simd, &cell_phases, amplitude);
        for (side, [low, high]) in (0..).zip(&mut self.keys) {
            for index in 0..SPAN_LEN {
                let hash = phases.hash_point(
                    (cell_phases[index] >> FRACTION_BITS)
                        + S::get_fraction_index(index) as u32 * phases.skipped_points
                        + side,
                );
                low[index] = hash as i16;
                high[index] = (hash >> 16) as i16 | 1;
            }
        }
    }

    /// Updates `top_value` and `terms` to the two lattice rows that enclose `row`.
    ///
    /// ```text
    /// upper = interpolate(upper_row) if row is in reload_mask, else the previous lower
    /// lower = interpolate(upper_row + 1)
    /// top_value = upper.value
    /// terms     = [lower.value - upper.value, upper.gradient, lower.gradient]
    /// ```
    ///
    /// The previous lower value is recovered as `top_value + terms[0]`. That sum is exact in wrapping arithmetic,
    /// so the result does not depend on the first row of the window.
    #[inline(always)]
    pub fn advance_to_row<S: Simd, const IS_GRADIENT: bool>(
        &mut self,
        simd: S,
        rows: &RowTables,
        row: usize,
    ) {
        let upper_row = match rows.phases.skipped_points {
            0 => (rows.phases.get_phase(row) >> FRACTION_BITS) as usize,
            _ => 2 * row,
        };
        let lower_keys = rows.load_keys(simd, upper_row + 1);
        // Two calls keep this test out of the loop over the lanes.
        if rows.reload_mask >> row & 1 == 1 {
            self.update_terms::<S, IS_GRADIENT>(simd, Some(rows.load_keys(simd, upper_row)), lower_keys);
        } else {
            self.update_terms::<S, IS_GRADIENT>(simd, None, lower_keys);
        }
    }

    /// Sets `top_value` and `terms` from the hash keys of two lattice rows. If `upper_keys` is `None`, the upper row is
    /// the previous lower row.
    #[inline(always)]
    fn update_terms<S: Simd, const IS_GRADIENT: bool>(
        &mut self,
        simd: S,
        upper_keys: Option<[S::I16s; 2]>,
        lower_keys: [S::I16s; 2],
    ) {
        for lane in (0..SPAN_LEN).step_by(S::I16_LANES) {
            let [value_delta, _, lower_gradient] = &self.terms;
            let [top_value, top_gradient] = match upper_keys {
                Some(keys) => self.interpolate_lattice_row::<S, IS_GRADIENT>(simd, lane, keys),
                None => [
                    simd.load_i16(&self.top_value[lane..]) + simd.load_i16(&value_delta[lane..]),
                    simd.load_i16(&lower_gradient[lane..]),
                ],
            };
            let [bottom_value, bottom_gradient] =
                self.interpolate_lattice_row::<S, IS_GRADIENT>(simd, lane, lower_keys);
            simd.store_i16(top_value, &mut self.top_value[lane..]);
            simd.store_i16(bottom_value - top_value, &mut self.terms[0][lane..]);
            if IS_GRADIENT {
                simd.store_i16(top_gradient, &mut self.terms[1][lane..]);
                simd.store_i16(bottom_gradient, &mut self.terms[2][lane..]);
            }
        }
    }

    /// Interpolates the lattice row with these hash keys along x, and returns its value and its y gradient for the
    /// vector of columns at `lane`.
    #[inline(always)]
    fn interpolate_lattice_row<S: Simd, const IS_GRADIENT: bool>(
        &self,
        simd: S,
        lane: usize,
        [xor_key, add_key]: [S::I16s; 2],
    ) -> [S::I16s; 2] {
        let [mut value, mut gradient] = [simd.splat_i16(0); 2];
        for (side, [low, high]) in self.keys.iter().enumerate() {
            // The multiplier is odd, so the multiplication is a bijection and the product is as uniform as
            // the hashes.
            let corner_hash =
                (simd.load_i16(&low[lane..]) ^ xor_key) * (simd.load_i16(&high[lane..]) + add_key);
            let blend = simd.load_i16(&self.weights.blend[side][lane..]);
            if IS_GRADIENT {
                value = value
                    + simd.mul_q15(corner_hash, simd.load_i16(&self.weights.weighted_offset[side][lane..]));
                gradient = gradient + simd.mul_q15(corner_hash << 8 | simd.splat_i16(0x80), blend);
            } else {
                value = value + simd.mul_q15(corner_hash, blend);
            }
        }
        [value, gradient]
    }
}

impl RowTables {
    /// Returns the two hash keys of the lattice row at `offset`, in every lane.
    #[inline(always)]
    fn load_keys<S: Simd>(&self, simd: S, offset: usize) -> [S::I16s; 2] {
        let index = offset % MAX_LATTICE_ROWS;
        [simd.splat_i16_pair(self.keys[0][index]), simd.splat_i16_pair(self.keys[1][index])]
    }

    /// Computes the weights, hash keys and masks of the rows at `phases`. `is_first_span` must be true unless
    /// the column tables still contain the state of the row directly above.
    #[inline(always)]
    pub fn compute_tables<S: Simd, const IS_GRADIENT: bool>(
        &mut self,
        simd: S,
        phases: SpanPhases,
        is_first_span: bool,
    ) {
        let duplicate_halves = |half: u16| u32::from(half) << 16 | u32::from(half);
        let mut weights = InterpolationWeights::zeroed();
        let cell_phases = phases.get_phases(|row| row);
        weights.compute_weights::<S, IS_GRADIENT>(simd, &cell_phases, i16::MAX);
        let used_weights = [&weights.blend[1], &weights.weighted_offset[0], &weights.weighted_offset[1]];
        for (pairs, halves) in self.weights[..if IS_GRADIENT { 3 } else { 1 }].iter_mut().zip(used_weights) {
            for (pair, &half) in pairs.iter_mut().zip(halves) {
                *pair = duplicate_halves(half as u16);
            }
        }
        let [xor_keys, add_keys] = &mut self.keys;
        let batches = xor_keys.as_chunks_mut::<16>().0.iter_mut().zip(add_keys.as_chunks_mut::<16>().0);
        for (batch_start, (xor_keys, add_keys)) in
            (0..(phases.get_phase(SPAN_LEN - 1) >> FRACTION_BITS) + 2).step_by(16).zip(batches)
        {
            for offset in 0..16 {
                let hash = phases.hash_point(batch_start + offset as u32);
                xor_keys[offset] = duplicate_halves(hash as u16);
                add_keys[offset] = duplicate_halves((hash >> 16) as u16 & !1);
            }
        }
        if phases.skipped_points > 0 {
            for (index, (xor_key, add_key)) in (0..2 * SPAN_LEN as u32).zip(xor_keys.iter_mut().zip(add_keys))
            {
                let row = index / 2;
                let hash = phases.hash_point(
                    (cell_phases[row as usize] >> FRACTION_BITS) + row * phases.skipped_points + index % 2,
                );
                (*xor_key, *add_key) =
                    (duplicate_halves(hash as u16), duplicate_halves((hash >> 16) as u16 & !1));
            }
            (self.phases, self.crossing_mask, self.reload_mask) = (phases, u64::MAX, u64::MAX);
            return;
        }
        // A row has crossed a lattice row if the fractional part of its phase is less than `phases.step`.
        let mut fractions = [0.0; SPAN_LEN];
        for (fraction, phase) in fractions.iter_mut().zip(cell_phases) {
            *fraction = (phase % (1 << FRACTION_BITS)) as i32 as f32;
        }
        self.phases = phases;
        self.crossing_mask =
            simd.compare_gt_mask_64(&[phases.step as f32; SPAN_LEN], &fractions) | u64::from(is_first_span);
        self.reload_mask = if phases.step > 1 << FRACTION_BITS { u64::MAX } else { is_first_span.into() };
    }
}
