//! Fractal noise with values in `0..=1`.

mod axis;
mod cellular;
mod coordinate;
mod corners;
mod per_lane;
mod samplers;
mod separable;
mod spans;
mod tile;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::ArgumentError;
use crate::grid::{Field, RowsViewMut};
use crate::scratch::with_scratch;
use crate::{Rect, Result, Seed};

/// The maximum number of octaves in a fractal.
const MAX_OCTAVES: u32 = 16;
/// The maximum of `warp`, in cells. It is also the maximum of `frequency`, `gain` and `lacunarity`.
const MAX_WARP: f64 = 1024.0;
/// The width and height of the tiles in which warped noise is computed, so that the displacements stay in the
/// cache.
const WARP_TILE_SIZE: (u64, u64) = (256, 64);

/// The noise function of each octave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoiseKind {
    /// Random values on a square lattice, smoothly interpolated: broad plateaus and basins. The fastest kind.
    Value,
    /// Random gradients on a square lattice: rounder, more uniform hills.
    Perlin,
    /// Random gradients on a triangular lattice: blobs without axis-aligned artifacts.
    Simplex,
    /// The distance to the nearest of a set of random points (Worley noise): pits separated by ridges.
    Cellular,
}

/// The function that combines the octaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FractalStyle {
    /// The weighted sum of the octaves (fractional Brownian motion): rolling terrain.
    Fbm,
    /// The inverted sum of absolute values, with sharp crests near 1: mountain ranges, veins and winding tunnels.
    Ridged,
    /// The sum of absolute values, with sharp creases near 0: clouds and boulders.
    Billow,
}

/// A sum of noise octaves whose frequencies and amplitudes form geometric series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FractalNoise {
    /// The noise function of each octave.
    pub kind: NoiseKind,
    /// The function that combines the octaves.
    pub style: FractalStyle,
    /// The frequency of the first octave along x and y, in lattice points per cell. The noise is constant
    /// along an axis whose frequency is 0.
    pub frequency: [f64; 2],
    /// The number of octaves, from 1 to 16.
    pub octaves: u32,
    /// The ratio of each octave's amplitude to that of the previous octave.
    pub gain: f64,
    /// The ratio of each octave's frequency to that of the previous octave.
    pub lacunarity: f64,
    /// The maximum displacement of a sample along each axis, in cells. The displacement is four octaves of
    /// Perlin noise.
    pub warp: f64,
}

/// The parameters of one octave of a fractal.
#[derive(Clone, Copy)]
struct Octave {
    seed: Seed,
    frequency: [f64; 2],
    /// The amplitude of this octave as a fraction of the sum of all amplitudes.
    weight: f32,
}

/// The displacement of each cell along x and y. A value of 0 means `-warp`, and 1 means `+warp`.
type DisplacementFields = [Field; 2];

impl FractalNoise {
    /// Creates unwarped fBm noise in which each octave has twice the frequency and half the amplitude of the
    /// previous one.
    pub fn new(kind: NoiseKind, frequency: f64, octaves: u32) -> Self {
        Self {
            kind,
            style: FractalStyle::Fbm,
            frequency: [frequency; 2],
            octaves,
            gain: 0.5,
            lacunarity: 2.0,
            warp: 0.0,
        }
    }

    /// Writes the noise of `window` to `values`, in row-major order.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is empty or outside the coordinate limits, if `values.len()` differs from
    /// its cell count, if `octaves` is outside `1..=16`, or if `frequency`, `gain`, `lacunarity` or `warp` is
    /// outside `0..=1024`.
    pub fn fill_window(&self, seed: impl Into<Seed>, window: Rect, values: &mut [f32]) -> Result<()> {
        window.check_window()?;
        if values.len() as u64 != window.count_cells() {
            return Err(ArgumentError::new_invalid_value(
                "values",
                format!("{} items", values.len()),
                format!("{} items, one for each cell of the window {window}", window.count_cells()),
            )
            .into());
        }
        if !(1..=MAX_OCTAVES).contains(&self.octaves) {
            return Err(ArgumentError::new_invalid_value(
                "octaves",
                self.octaves,
                format!("1 to {MAX_OCTAVES}"),
            )
            .into());
        }
        let parameters = [
            ("frequency", self.frequency[0]),
            ("frequency", self.frequency[1]),
            ("gain", self.gain),
            ("lacunarity", self.lacunarity),
            ("warp", self.warp),
        ];
        if let Some((name, value)) =
            parameters.into_iter().find(|(_, value)| !(0.0..=MAX_WARP).contains(value))
        {
            return Err(ArgumentError::new_invalid_value(name, value, format!("0 to {MAX_WARP}")).into());
        }
        self.fill_rows(
            seed.into(),
            1,
            RowsViewMut { rect: window, stride: window.width() as usize, items: values },
        );
        Ok(())
    }

    /// Writes the noise of the cell `(x * scale, y * scale)` to each sample `(x, y)` of `output`. `scale` must be from 1
    /// to 2^24. Unlike [`Self::fill_window`], this function does not validate the fields of `self`.
    pub fn fill_rows(&self, seed: Seed, scale: i64, mut output: RowsViewMut<'_, f32>) {
        if self.frequency[1] == 0.0 && output.rect.height() > 1 {
            // The noise is constant along y, so the first row is computed and then copied.
            let first_row = Rect { y1: output.rect.y0 + 1, ..output.rect };
            self.fill_rows(seed, scale, output.get_subview_mut(first_row));
            for row in 1..output.rect.height() as usize {
                output.items.copy_within(..first_row.width() as usize, row * output.stride);
            }
            return;
        }
        if self.kind == NoiseKind::Cellular && scale > 1 {
            return self.pick_samples(seed, scale, output);
        }
        if self.warp == 0.0 {
            return self.fill_displaced_rows(seed, scale, None, output);
        }
        let warp_noise = Self { frequency: self.frequency, ..Self::new(NoiseKind::Perlin, 0.0, 4) };
        with_scratch(|displacement: &mut DisplacementFields| {
            for tile in output.rect.tiles(WARP_TILE_SIZE.0, WARP_TILE_SIZE.1) {
                for (axis, field) in [-1, -2].into_iter().zip(&mut *displacement) {
                    field.set_rect(tile);
                    warp_noise.fill_displaced_rows(seed.mix_index(axis), scale, None, field.as_view_mut());
                }
                self.fill_displaced_rows(seed, scale, Some(displacement), output.get_subview_mut(tile));
            }
        });
    }

    /// Implements [`Self::fill_rows`] for a kernel that needs adjacent cells, by computing each run of nearby samples
    /// with the cells between them.
    fn pick_samples(&self, seed: Seed, scale: i64, mut output: RowsViewMut<'_, f32>) {
        let run_len = if scale <= axis::SPAN_LEN as i64 { axis::SPAN_LEN as u64 } else { 1 };
        with_scratch(|cells: &mut Field| {
            for run in output.rect.tiles(run_len, 1) {
                cells.set_rect(run.to_sampled_cells(scale));
                self.fill_rows(seed, 1, cells.as_view_mut());
                let values = cells.as_slice().iter().step_by(scale as usize);
                output
                    .get_subview_mut(run)
                    .items
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sample, value)| *sample = *value);
            }
        });
    }

    /// Writes the noise to `output` with the kernel for `self.kind`, offsetting each sample by `displacement` unless it
    /// is `None`.
    fn fill_displaced_rows(
        &self,
        seed: Seed,
        scale: i64,
        displacement: Option<&DisplacementFields>,
        output: RowsViewMut<'_, f32>,
    ) {
        match (self.kind, displacement) {
            (NoiseKind::Value | NoiseKind::Perlin, None) => separable::fill_noise(self, seed, scale, output),
            (NoiseKind::Cellular, _) => cellular::fill_noise(self, seed, displacement, output),
            _ => per_lane::fill_noise(self, seed, scale, displacement, output),
        }
    }

    /// Returns the parameters of each octave. The weights sum to 1.
    fn iter_octaves(&self, seed: Seed) -> impl Iterator<Item = Octave> {
        // The series uses repeated multiplication, because the rounding of `powi` can differ between platforms.
        let iter_geometric_series =
            |first: f64, ratio: f64| std::iter::successors(Some(first), move |term| Some(term * ratio));
        let total_weight: f64 = iter_geometric_series(1.0, self.gain).take(self.octaves as usize).sum();
        let terms = iter_geometric_series(1.0, self.lacunarity)
            .zip(iter_geometric_series(1.0 / total_weight, self.gain));
        (0..i64::from(self.octaves)).zip(terms).map(move |(index, (frequency_scale, weight))| Octave {
            seed: seed.mix_index(index),
            frequency: self.frequency.map(|frequency| (frequency * frequency_scale).min(axis::MAX_FREQUENCY)),
            weight: weight as f32,
        })
    }
}
