//! The noise that hides the coarse grids of rivers and roads.

use delvegen_core::kernels::{FractalNoise, NoiseKind};
use delvegen_core::scratch::with_scratch;
use delvegen_core::simd::run_vectorized;
use delvegen_core::{Field, Point, Rect, Seed};

/// The number of rows of noise that are computed at a time, so that they stay in the cache.
const BAND_HEIGHT: u64 = 64;

/// Returns two independent uniform values in `-1..1` that depend only on `seed` and `point`.
#[inline]
fn hash_to_vector(seed: Seed, point: Point) -> [f32; 2] {
    let hash = seed.mix_index(point.x).mix_index(point.y).0;
    [hash as i16, (hash >> 16) as i16].map(|bits| f32::from(bits) / 32_768.0)
}

/// Returns the cell of `node`, on a grid whose nodes are `spacing` cells apart, displaced on each axis by at most
/// `jitter` times `spacing`.
pub fn jitter_node(seed: Seed, node: Point, spacing: i64, jitter: f32) -> Point {
    let [dx, dy] = hash_to_vector(seed, node).map(|offset| (offset * jitter * spacing as f32) as i64);
    Point::new(node.x * spacing + dx, node.y * spacing + dy)
}

/// Returns two values of smooth value noise in `-1..1` at `cell`, on a lattice whose points are `period` cells apart.
pub fn sample_smooth_noise(seed: Seed, cell: Point, period: i64) -> [f32; 2] {
    interpolate_lattice(cell, period, |point| hash_to_vector(seed, point))
}

/// Smoothly interpolates, at `cell`, the values of a lattice whose points are `period` cells apart.
#[inline]
pub fn interpolate_lattice<const N: usize>(
    cell: Point,
    period: i64,
    get_values: impl Fn(Point) -> [f32; N],
) -> [f32; N] {
    let corner = Point::new(cell.x.div_euclid(period), cell.y.div_euclid(period));
    let [x_weight, y_weight] = [cell.x, cell.y].map(|coordinate| {
        let fraction = coordinate.rem_euclid(period) as f32 / period as f32;
        fraction * fraction * (3.0 - 2.0 * fraction)
    });
    let blend = |a: [f32; N], b: [f32; N], weight: f32| {
        std::array::from_fn(|index| a[index] + (b[index] - a[index]) * weight)
    };
    let [top, bottom] = [0, 1].map(|dy| {
        blend(get_values(corner.with_offset(0, dy)), get_values(corner.with_offset(1, dy)), x_weight)
    });
    blend(top, bottom, y_weight)
}

/// Lowers the `costs` of `nodes` along a network of winding channels that are about `period` nodes apart, so that
/// cheapest paths curve and merge instead of running in parallel. The cost is about `slope` for each node of distance
/// from a channel, and at least `floor`.
///
/// The channels are the median contours of two noise fields. Those of one field never cross, so a second joins them.
pub fn carve_cost_channels(costs: &mut [u8], nodes: Rect, seed: Seed, period: f32, floor: u8, slope: f32) {
    let noise = FractalNoise::new(NoiseKind::Perlin, 0.5 / f64::from(period), 3);
    // The noise changes by about 0.3 in each period.
    let factor = slope * period / 0.3;
    with_scratch(|values: &mut Field| {
        let bands = nodes
            .tiles(nodes.width(), BAND_HEIGHT)
            .zip(costs.chunks_mut((nodes.width() * BAND_HEIGHT) as usize));
        for (band, costs) in bands {
            for index in 0..2 {
                values.set_rect(band);
                noise.fill_rows(seed.mix_index(index), 1, values.as_view_mut());
                let pairs = costs.iter_mut().zip(values.as_slice());
                run_vectorized(
                    #[inline(always)]
                    move || {
                        for (cost, value) in pairs {
                            // Adding 2^23 leaves the rounded value in the low bits.
                            let rise = ((value - 0.5).abs() * factor + 8_388_608.0).to_bits() % (1 << 23);
                            *cost = rise.max(floor.into()).min((*cost).into()) as u8;
                        }
                    },
                );
            }
        }
    });
}
