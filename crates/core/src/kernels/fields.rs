//! Element-wise arithmetic on fields. The compiler vectorizes the loop over each row.

use crate::Seed;
use crate::grid::{Field, RowsViewMut, ValueReader};
use crate::simd::{Simd, dispatch};

/// Calls `compute_block` with the index of each block of 64 consecutive values of `output`, and the block.
///
/// A [`ValueReader`](crate::grid::ValueReader) of the same cells has the block's operands at row 0 and that index, if
/// its field is as wide as `output`. `compute_block` must be `#[inline(always)]`.
#[inline(always)]
pub fn fill_blocks(output: &mut Field, compute_block: impl Fn(usize, &mut [f32; 64])) {
    dispatch!(|_| for (index, block) in output.as_blocks_mut().iter_mut().enumerate() {
        compute_block(index, block);
    });
}

/// Replaces each of `values` with `combine(value, operand)`.
#[inline(always)]
pub fn combine_blocks(values: &mut [f32; 64], operands: &[f32; 64], combine: impl Fn(f32, f32) -> f32) {
    for (value, &operand) in values.iter_mut().zip(operands) {
        *value = combine(*value, operand);
    }
}

/// A piecewise linear function that is constant before its first point and after its last.
pub struct LinearCurve {
    first_output: f32,
    /// The input, output and following slope of each point. The last slope is unused.
    points: Vec<[f32; 3]>,
}

impl LinearCurve {
    /// Creates the curve through `points`, which are `[input, output]` pairs with strictly ascending inputs.
    pub fn new(points: &[[f32; 2]]) -> Self {
        let slopes = points.windows(2).map(|pair| (pair[1][1] - pair[0][1]) / (pair[1][0] - pair[0][0]));
        Self {
            first_output: points.first().map_or(0.0, |point| point[1]),
            points: points.iter().zip(slopes.chain([0.0])).map(|(&[x, y], slope)| [x, y, slope]).collect(),
        }
    }

    /// Writes the curve's output for each of `inputs` to `output`. The field of `inputs` must be as wide as `output`.
    pub fn map_values(&self, inputs: ValueReader<'_>, output: &mut Field) {
        dispatch!(|simd| for (index, outputs) in output.as_blocks_mut().iter_mut().enumerate() {
            self.map_block(simd, inputs.get_block(0, index), outputs);
        });
    }

    /// Each segment overwrites the outputs whose input is not below its start, without branching.
    #[inline(always)]
    fn map_block<S: Simd>(&self, simd: S, inputs: &[f32; 64], outputs: &mut [f32; 64]) {
        const VECTOR_COUNT: usize = 4;
        let Some((&[last_x, last_y, _], segments)) = self.points.split_last() else { return };
        for start in (0..64).step_by(VECTOR_COUNT * S::F32_LANES) {
            let mut pairs = [[simd.splat_f32(self.first_output); 2]; VECTOR_COUNT];
            for (vector, [x, _]) in pairs.iter_mut().enumerate() {
                *x = simd.load_f32(&inputs[start + vector * S::F32_LANES..]);
            }
            for &[x0, y0, slope] in segments {
                let (x0, y0, slope) = (simd.splat_f32(x0), simd.splat_f32(y0), simd.splat_f32(slope));
                for [x, y] in &mut pairs {
                    *y = simd.select_if_less([*x, x0], *y, y0 + (*x - x0) * slope);
                }
            }
            for (vector, [x, y]) in pairs.into_iter().enumerate() {
                let y = simd.select_if_less([x, simd.splat_f32(last_x)], y, simd.splat_f32(last_y));
                simd.store_f32(y, &mut outputs[start + vector * S::F32_LANES..]);
            }
        }
    }
}

/// Clamps `value` to the range of a field, `-1e9..=1e9`, so that no sum or product of two values overflows.
#[inline(always)]
pub fn clamp_field_value(value: f32) -> f32 {
    value.clamp(-1e9, 1e9)
}

/// Writes `combine(column_terms[column], compute_row_term(y))` to each cell of `output`, where `column` is
/// relative to `output` and `y` is a world coordinate.
#[inline(always)]
pub fn fill_from_axes<T: Copy>(
    output: &mut RowsViewMut<'_, f32>,
    column_terms: &[T],
    compute_row_term: impl Fn(i64) -> T,
    combine: impl Fn(T, T) -> f32,
) {
    dispatch!(|_| for (y, values) in output.rect.ys().zip(output.items.chunks_exact_mut(output.stride)) {
        let row_term = compute_row_term(y);
        for (value, &column_term) in values.iter_mut().zip(column_terms) {
            *value = combine(column_term, row_term);
        }
    });
}

/// Writes an independent uniform value in `0..1` to each cell of `output`. A value depends only on `seed` and
/// the world position of its cell, which is `scale` times its coordinates in `output`.
///
/// Each column and each row is hashed to a 64-bit key once. A cell mixes the XOR of its two keys with 32-bit
/// multiplications, which vectorize, and keeps the high 24 bits, which convert to `f32` exactly.
pub fn fill_white_noise(output: &mut RowsViewMut<'_, f32>, seed: Seed, scale: i64) {
    crate::scratch::with_scratch(|keys: &mut (Vec<u32>, Vec<u32>)| {
        let x_seed = seed.mix_index(0);
        let y_seed = seed.mix_index(1);
        // The halves of the keys are in separate arrays, so that a vector of either needs no shuffle.
        keys.0.clear();
        keys.1.clear();
        keys.extend(
            output
                .rect
                .xs()
                .map(|x| x_seed.mix_index(x * scale).0)
                .map(|key| (key as u32, (key >> 32) as u32)),
        );
        dispatch!(
            |_| for (y, values) in output.rect.ys().zip(output.items.chunks_exact_mut(output.stride)) {
                let row_key = y_seed.mix_index(y * scale).0;
                for (value, (low, high)) in values.iter_mut().zip(keys.0.iter().zip(&keys.1)) {
                    let hash = (low ^ row_key as u32).wrapping_mul((high ^ (row_key >> 32) as u32) | 1);
                    *value =
                        ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as i32 as f32 / (1 << 24) as f32;
                }
            }
        );
    });
}
