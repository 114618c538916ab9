//! Evaluation of one octave at an arbitrary position in a lattice square, in 16-bit fixed point.

use super::axis::compute_fade;
use super::corners::CornerHashes;
use super::tile::{HALF_RANGE, PERLIN_SCALE, VALUE_SCALE};
use crate::simd::Simd;

/// `(3 - sqrt(3)) / 6` in Q15: the factor that inverts the skew of the simplex lattice.
const UNSKEW: i16 = 6925;

/// Returns the dot product of a lattice point's gradient, `(hash, hash << 8)`, and the offset (`x`, `y`) from
/// that point.
#[inline(always)]
fn compute_gradient_dot_product<S: Simd>(simd: S, hash: S::I16s, x: S::I16s, y: S::I16s) -> S::I16s {
    simd.mul_q15(hash, x) + simd.mul_q15(hash << 8, y)
}

/// A noise function that is evaluated independently in each lane.
pub(super) trait Sampler {
    /// Whether the lattice is the skewed simplex lattice.
    const IS_SKEWED: bool;
    /// The Q15 factor that is applied to the samples, summed over all octaves.
    const AMPLITUDE: f32;
    /// Converts lattice `fractions`, centered to `-1..1`, to the `offset` and `prepared` arguments of
    /// [`Self::sample_noise`].
    fn prepare_inputs<S: Simd>(simd: S, fractions: VectorPair<S>) -> (VectorPair<S>, VectorPair<S>);
    /// Returns the noise value at `offset` within `square`, in Q15.
    fn sample_noise<S: Simd, C: CornerHashes<S>>(
        simd: S,
        corners: &C,
        square: C::Square,
        offset: VectorPair<S>,
        prepared: VectorPair<S>,
    ) -> S::I16s;
}

type VectorPair<S> = [<S as Simd>::I16s; 2];

/// Samples value noise, or Perlin noise if `IS_GRADIENT` is true.
///
/// ```text
/// corner(i, j) = hash(i, j) / 2                      value noise
///              = dot(gradient(i, j), (u - i, v - j)) Perlin noise
/// row(j)       = lerp(corner(0, j), corner(1, j), fade(u))
/// result       = lerp(row(0), row(1), fade(v))
/// ```
///
/// Each `lerp` subtracts its operands, so the corner values are scaled down until that difference fits in an
/// `i16`. Perlin noise is scaled up again at the end, with saturation.
pub(super) struct SquareSampler<const IS_GRADIENT: bool>;

impl<const IS_GRADIENT: bool> Sampler for SquareSampler<IS_GRADIENT> {
    const IS_SKEWED: bool = false;
    const AMPLITUDE: f32 =
        2.0 * HALF_RANGE as f32 * if IS_GRADIENT { PERLIN_SCALE / 2.0 } else { VALUE_SCALE };

    #[inline(always)]
    fn prepare_inputs<S: Simd>(simd: S, [u, v]: VectorPair<S>) -> (VectorPair<S>, VectorPair<S>) {
        // The offsets are scaled by 1/4, so that the difference of two dot products fits in an `i16`.
        let eighth = simd.splat_i16(1 << 12);
        (
            [(u >> 3) + eighth, (v >> 3) + eighth],
            [compute_fade::<S, IS_GRADIENT>(simd, u), compute_fade::<S, IS_GRADIENT>(simd, v)],
        )
    }

    #[inline(always)]
    fn sample_noise<S: Simd, C: CornerHashes<S>>(
        simd: S,
        corners: &C,
        square: C::Square,
        [x, y]: VectorPair<S>,
        [x_weight, y_weight]: VectorPair<S>,
    ) -> S::I16s {
        let quarter = simd.splat_i16(1 << 13);
        let mut rows = [x; 2];
        for (row, (v, y)) in rows.iter_mut().zip([(0, y), (1, y - quarter)]) {
            let left = corners.get_corner_hash(simd, square, 0, v);
            let right = corners.get_corner_hash(simd, square, 1, v);
            let (left, right) = if IS_GRADIENT {
                (
                    compute_gradient_dot_product(simd, left, x, y),
                    compute_gradient_dot_product(simd, right, x - quarter, y),
                )
            } else {
                (left >> 1, right >> 1)
            };
            *row = left + simd.mul_q15(right - left, x_weight);
        }
        let value = rows[0] + simd.mul_q15(rows[1] - rows[0], y_weight);
        if IS_GRADIENT { simd.add_saturating(value << 1, value << 1) } else { value }
    }
}

/// Samples simplex noise.
///
/// ```text
/// for corner in [(0, 0), (1, 0) if u > v else (0, 1), (1, 1)]:
///     d    = the unskewed offset from the corner to the sample
///     sum += 32 * max(1/2 - |d|^2, 0)^4 * dot(gradient(corner), d)
/// ```
///
/// These are the corners of the triangle that contains the sample. The fourth corner of the rhombus is at a
/// squared distance of at least 1/2, so its term is 0. A saturating subtraction implements `max`.
pub(super) struct SimplexSampler;

impl Sampler for SimplexSampler {
    const IS_SKEWED: bool = true;
    const AMPLITUDE: f32 = 32_000.0;

    #[inline(always)]
    fn prepare_inputs<S: Simd>(simd: S, [u, v]: VectorPair<S>) -> (VectorPair<S>, VectorPair<S>) {
        // Compute the offset from the center of the rhombus.
        let u = u >> 1;
        let v = v >> 1;
        let unskew_offset = simd.mul_q15(u + v, simd.splat_i16(UNSKEW));
        ([u - unskew_offset, v - unskew_offset], [simd.compare_lt_i16(v, u), simd.splat_i16(0)])
    }

    #[inline(always)]
    fn sample_noise<S: Simd, C: CornerHashes<S>>(
        simd: S,
        corners: &C,
        square: C::Square,
        [x, y]: VectorPair<S>,
        [is_upper, _]: VectorPair<S>,
    ) -> S::I16s {
        // The middle corner is (1, 0) in the lanes where `is_upper` is set, and otherwise (0, 1). None of the three
        // offsets overflows.
        let diagonal_offset = simd.splat_i16(HALF_RANGE - UNSKEW);
        let middle_offset = simd.splat_i16(HALF_RANGE) | (is_upper & simd.splat_i16(i16::MIN));
        let hashes = [
            corners.get_corner_hash(simd, square, 0, 0),
            corners.get_middle_corner_hash(simd, square, is_upper),
            corners.get_corner_hash(simd, square, 1, 1),
        ];
        let offsets = [
            [x + diagonal_offset, y + diagonal_offset],
            [x + middle_offset, y - middle_offset],
            [x - diagonal_offset, y - diagonal_offset],
        ];
        // Each operation is applied to all three corners before the next, for instruction-level parallelism.
        let mut weights = [x; 3];
        for (weight, [x, y]) in weights.iter_mut().zip(offsets) {
            *weight = simd.mul_q15(x, x) + simd.mul_q15(y, y);
        }
        for weight in &mut weights {
            *weight = simd.sub_saturating_u16(simd.splat_i16(HALF_RANGE - 1), *weight);
        }
        let mut dot_products = hashes;
        for (hash, [x, y]) in dot_products.iter_mut().zip(offsets) {
            *hash = compute_gradient_dot_product(simd, *hash, x, y);
        }
        for weight in &mut weights {
            *weight = *weight + *weight;
        }
        for _ in 0..2 {
            for weight in &mut weights {
                *weight = simd.mul_q15(*weight, *weight);
            }
        }
        let sum = simd.mul_q15(dot_products[0], weights[0])
            + simd.mul_q15(dot_products[1], weights[1])
            + simd.mul_q15(dot_products[2], weights[2]);
        sum + sum
    }
}

#[cfg(test)]
mod tests {
    use super::super::coordinate::LatticeCoordinate;
    use super::super::corners::DirectHashes;
    use super::*;
    use crate::simd::Baseline;
    use crate::{Rect, Seed};

    /// Asserts that sampler `T` matches the `f64` reference `formula`, which receives the two random
    /// components of each corner and the position (u, v).
    fn assert_matches_formula<T: Sampler>(
        formula: impl Fn(&dyn Fn(usize, usize) -> [f64; 2], f64, f64) -> f64,
    ) {
        let mut random = Seed(1).to_stream();
        let axis =
            LatticeCoordinate::new::<Baseline>(Seed(1), 0, [0.1, 0.0], (0.0, 0.0), Rect::new(0, 0, 1, 1), 1);
        let corners = DirectHashes([&axis; 2]);
        for _ in 0..20_000 {
            let [left, top, u, v] = [(); 4].map(|()| Baseline.splat_i16(random.sample_word() as i16));
            let square = corners.locate_square(Baseline, [left, top]);
            let corner = |i: usize, j: usize| {
                let hash = corners.get_corner_hash(Baseline, square, i, j).to_array()[0];
                [hash, hash << 8].map(|component| f64::from(component) / 32768.0)
            };
            let (offset, prepared) = T::prepare_inputs(Baseline, [u, v]);
            let actual =
                f64::from(T::sample_noise(Baseline, &corners, square, offset, prepared).to_array()[0])
                    / 32768.0;
            let [u, v] = [u, v].map(|centered| 0.5 + f64::from(centered.to_array()[0]) / 65536.0);
            assert!(
                (actual - formula(&corner, u, v)).abs() < 5e-4,
                "sample {actual} at ({u}, {v}) differs from `formula`"
            );
        }
    }

    fn interpolate_bilinear(get_corner_value: impl Fn(usize, usize) -> f64, u: f64, v: f64) -> f64 {
        (get_corner_value(0, 0) * (1.0 - u) + get_corner_value(1, 0) * u) * (1.0 - v)
            + (get_corner_value(0, 1) * (1.0 - u) + get_corner_value(1, 1) * u) * v
    }

    #[test]
    fn value_and_perlin_samplers_match_reference_formulas() {
        let cubic = |t: f64| t * t * (3.0 - 2.0 * t);
        assert_matches_formula::<SquareSampler<false>>(|corner, u, v| {
            interpolate_bilinear(|i, j| corner(i, j)[0] / 2.0, cubic(u), cubic(v))
        });
        let quintic = |t: f64| t * t * t * (t * (t * 6.0 - 15.0) + 10.0);
        assert_matches_formula::<SquareSampler<true>>(|corner, u, v| {
            interpolate_bilinear(
                |i, j| corner(i, j)[0] * (u - i as f64) + corner(i, j)[1] * (v - j as f64),
                quintic(u),
                quintic(v),
            )
        });
    }

    #[test]
    fn simplex_sampler_matches_sum_over_all_corners() {
        assert_matches_formula::<SimplexSampler>(|corner, u, v| {
            let compute_term = |(i, j): (usize, usize)| {
                let u = u - i as f64;
                let v = v - j as f64;
                let unskew_offset = (u + v) * (3.0 - 3f64.sqrt()) / 6.0;
                let [gradient_x, gradient_y] = corner(i, j);
                let x = u - unskew_offset;
                let y = v - unskew_offset;
                32.0 * (0.5 - x * x - y * y).max(0.0).powi(4) * (gradient_x * x + gradient_y * y)
            };
            [(0, 0), (1, 0), (0, 1), (1, 1)].map(compute_term).iter().sum()
        });
    }
}
