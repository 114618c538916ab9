//! The lattice positions, hashes and interpolation weights of an octave, precomputed per column or row.
//!
//! A *span* is [`SPAN_LEN`] consecutive columns or rows. A *phase* is a fixed-point position on the lattice.

use bytemuck::Zeroable;

use crate::Seed;
use crate::simd::Simd;

/// The number of columns or rows in a span.
pub(super) const SPAN_LEN: usize = 64;
/// The number of fractional bits in a phase. With 24 fractional bits, all phases of a span fit in 32 bits.
pub(super) const FRACTION_BITS: u32 = 24;
/// The maximum frequency, in lattice points per cell. Higher frequencies are indistinguishable from white
/// noise.
pub(super) const MAX_FREQUENCY: f64 = 3.618;

/// Maps cells along one axis to lattice positions. The integer arithmetic is exact, so precision does not
/// depend on the distance from the origin.
#[derive(Clone, Copy)]
pub(super) struct LatticeAxis {
    /// The frequency in lattice points per cell, with [`FRACTION_BITS`] fractional bits.
    step: u32,
    seed: Seed,
}

/// The lattice positions of the cells of one span.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct SpanPhases {
    first_phase: u32,
    pub step: u32,
    /// The number of whole lattice points from one sample to the next that `step` omits. It is 0 unless the samples
    /// are more than one cell apart.
    pub skipped_points: u32,
    /// The low 32 bits of the first lattice point's coordinate.
    point_low: u32,
    /// The hash keys for the high bits of the coordinate, before and after `point_low` wraps around.
    keys: [u32; 2],
}

impl LatticeAxis {
    /// Creates the x and y axes of an octave from its `seed` and its two frequencies.
    pub fn create_pair(seed: Seed, [x, y]: [f64; 2]) -> [Self; 2] {
        [Self { step: to_fixed_point(x), seed }, Self { step: to_fixed_point(y), seed: seed.mix_index(0) }]
    }

    /// Returns the span that starts at `cell`. The seed offsets the lattice, so that no cell has the same
    /// value for all seeds.
    #[inline(always)]
    pub fn get_span(self, cell: i64) -> SpanPhases {
        self.get_biased_span(cell, 0)
    }

    /// Returns the span of samples that are `scale` cells apart and start at the cell `sample * scale`.
    #[inline(always)]
    pub fn get_sample_span(self, sample: i64, scale: i64) -> SpanPhases {
        let span = self.get_span(sample * scale);
        if scale == 1 {
            return span;
        }
        let step = u64::from(self.step) * scale as u64;
        SpanPhases {
            step: step as u32 % (1 << FRACTION_BITS),
            skipped_points: (step >> FRACTION_BITS) as u32,
            ..span
        }
    }

    /// Returns the span that starts at `cell`, with the offsets of [`SpanPhases::hash_point`] measured from
    /// `bias` lattice points earlier.
    #[inline(always)]
    pub fn get_biased_span(self, cell: i64, bias: u32) -> SpanPhases {
        let phase = i128::from(cell) * i128::from(self.step) + i128::from(self.seed.0 >> 8);
        let point = (phase >> FRACTION_BITS) - i128::from(bias);
        let point_high = (point >> 32) as i64;
        let keys = [self.seed.mix_index(point_high).0 as u32, self.seed.mix_index(point_high + 1).0 as u32];
        SpanPhases {
            first_phase: phase as u32 % (1 << FRACTION_BITS),
            step: self.step,
            skipped_points: 0,
            point_low: point as u32,
            keys,
        }
    }
}

/// Rounds `frequency` to fixed point with [`FRACTION_BITS`] fractional bits.
#[inline(always)]
pub(super) fn to_fixed_point(frequency: f64) -> u32 {
    (frequency * f64::from(1 << FRACTION_BITS) + 0.5) as u32
}

impl SpanPhases {
    /// Returns the phase of cell `index`, relative to the lattice point at or before the first cell.
    #[inline(always)]
    pub fn get_phase(self, index: usize) -> u32 {
        self.first_phase + index as u32 * self.step
    }

    /// Returns the phase of cell `get_cell_index(lane)` for each lane of the span.
    #[inline(always)]
    pub fn get_phases(self, get_cell_index: impl Fn(usize) -> usize) -> [u32; SPAN_LEN] {
        let mut phases = [0; SPAN_LEN];
        for (lane, phase) in phases.iter_mut().enumerate() {
            *phase = self.get_phase(get_cell_index(lane));
        }
        phases
    }

    /// Returns the hash of the lattice point that is `offset` points after the first.
    #[inline(always)]
    pub fn hash_point(self, offset: u32) -> u32 {
        let point_low = self.point_low.wrapping_add(offset);
        let word = (point_low ^ if point_low < offset { self.keys[1] } else { self.keys[0] })
            .wrapping_mul(0x9e37_79b1);
        let word = (word ^ word >> 15).wrapping_mul(0x85eb_ca6b);
        let word = (word ^ word >> 13).wrapping_mul(0xc2b2_ae35);
        word ^ word >> 16
    }
}

/// The Q15 weights of the lattice points before (index 0) and after (index 1) each cell of a span.
#[derive(Zeroable)]
#[repr(align(64))]
pub(super) struct InterpolationWeights {
    /// The weight of the lattice point's value.
    pub blend: [[i16; SPAN_LEN]; 2],
    /// The weight of the lattice point's gradient: `blend` times the signed distance from the point to the
    /// cell.
    pub weighted_offset: [[i16; SPAN_LEN]; 2],
}

impl InterpolationWeights {
    /// Computes the weights of the cells at `phases`. The two `blend` weights of a cell sum to
    /// `total_weight`.
    ///
    /// ```text
    /// t               = the fractional part of the phase
    /// blend           = [1 - fade(t), fade(t)] * total_weight
    /// weighted_offset = [blend[0] * t, blend[1] * (t - 1)]    only if IS_GRADIENT
    /// ```
    #[inline(always)]
    pub fn compute_weights<S: Simd, const IS_GRADIENT: bool>(
        &mut self,
        simd: S,
        phases: &[u32; SPAN_LEN],
        total_weight: i16,
    ) {
        let mut fractions = [0; SPAN_LEN];
        for (fraction, phase) in fractions.iter_mut().zip(phases) {
            *fraction = (phase >> (FRACTION_BITS - 15)) as i16 & i16::MAX;
        }
        for lane in (0..SPAN_LEN).step_by(S::I16_LANES) {
            let t = simd.load_i16(&fractions[lane..]);
            let total_weight = simd.splat_i16(total_weight);
            let upper_blend = simd.mul_q15(
                compute_fade::<S, IS_GRADIENT>(simd, (t << 1) ^ simd.splat_i16(i16::MIN)),
                total_weight,
            );
            simd.store_i16(total_weight - upper_blend, &mut self.blend[0][lane..]);
            simd.store_i16(upper_blend, &mut self.blend[1][lane..]);
            if IS_GRADIENT {
                simd.store_i16(
                    simd.mul_q15(total_weight - upper_blend, t),
                    &mut self.weighted_offset[0][lane..],
                );
                simd.store_i16(
                    simd.mul_q15(upper_blend, t - simd.splat_i16(i16::MAX)),
                    &mut self.weighted_offset[1][lane..],
                );
            }
        }
    }
}

/// Evaluates the cubic or quintic smoothstep in Q15. The result increases from 0 at `centered` = -1 to 1 at `centered`
/// = 1.
///
/// ```text
/// cubic:   1/2 + c * (12 - 4 c^2) / 16
/// quintic: 1/2 + c * (15 - 10 c^2 + 3 c^4) / 16
/// ```
///
/// Expanded around the center, the polynomials have coefficients below 1, which fit in Q15 without losing
/// bits to scaling.
#[inline(always)]
pub(super) fn compute_fade<S: Simd, const IS_QUINTIC: bool>(simd: S, centered: S::I16s) -> S::I16s {
    let from_sixteenths = |count: i16| count << 11;
    // Setting the low bit avoids `i16::MIN * i16::MIN`, the only product on which backends differ.
    let square = simd.mul_q15(centered, centered | simd.splat_i16(1));
    let odd_factor = if IS_QUINTIC {
        let inner =
            simd.mul_q15(square, simd.splat_i16(from_sixteenths(3))) - simd.splat_i16(from_sixteenths(10));
        simd.mul_q15(inner, square) + simd.splat_i16(from_sixteenths(15) - 1)
    } else {
        simd.splat_i16(from_sixteenths(12) - 1) - (square >> 2)
    };
    simd.add_saturating(simd.mul_q15(centered, odd_factor), simd.splat_i16(from_sixteenths(8)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Baseline;

    #[test]
    fn hashes_match_across_32_bit_coordinate_wraparound() {
        let axis = LatticeAxis { step: 1 << FRACTION_BITS, seed: Seed(3) };
        for wrap_point in [0, 1 << 32, -1 << 32] {
            for offset in 0..8 {
                assert_eq!(
                    axis.get_span(wrap_point - 4).hash_point(offset),
                    axis.get_span(wrap_point - 4 + i64::from(offset)).hash_point(0)
                );
            }
        }
    }

    #[test]
    fn fade_is_within_four_units_of_exact_polynomials() {
        for fraction in 0..=i16::MAX {
            let t = f64::from(fraction) / 32768.0;
            let lanes = Baseline.splat_i16((fraction << 1) ^ i16::MIN);
            let cubic = (compute_fade::<_, false>(Baseline, lanes), t * t * (3.0 - 2.0 * t));
            let quintic =
                (compute_fade::<_, true>(Baseline, lanes), t * t * t * (t * (t * 6.0 - 15.0) + 10.0));
            for (actual, expected) in [cubic, quintic] {
                assert!(
                    (f64::from(actual.to_array()[0]) - expected * 32768.0).abs() < 4.0,
                    "fade error is at least 4 Q15 units at `fraction` = {fraction}"
                );
            }
        }
    }
}
