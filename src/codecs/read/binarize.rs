//! Binarizes a two-tone image, such as a drawing or a scan, into dark wall and light floor by thresholding its luma.
//! An image with a third colour is rejected.

use delvegen_core::memory;

use crate::{BitPlane, Rect, Result};

/// The red, green and blue channels of a pixel, or `None` if it is transparent.
pub(super) type PixelColor = Option<[u16; 3]>;

const LUMA_LEVEL_COUNT: usize = 1 << 16;
/// An image with at most this many luma levels is assumed to have no antialiasing, so every level is intentional.
const MAX_FLAT_LUMA_LEVELS: usize = 4;
/// An image with at most this many luma levels is assumed to have no noise, so a level between the two tones is valid
/// only on an antialiased edge.
const MAX_NOISE_FREE_LUMA_LEVELS: usize = 16;
/// The maximum difference between a 16-bit channel of a pixel and of its tone that is treated as noise.
const MAX_NOISE: f32 = 48.0 * 257.0;

fn compute_luma([red, green, blue]: [u16; 3]) -> usize {
    (77 * usize::from(red) + 150 * usize::from(green) + 29 * usize::from(blue)) >> 8
}

/// The statistics of the pixels that have one luma level.
#[derive(Clone, Copy)]
struct HistogramBin {
    count: u64,
    /// The minimum value of each channel.
    min: [u16; 3],
    /// The maximum value of each channel.
    max: [u16; 3],
}

/// Returns the floor of the image whose rows `get_row` returns, or `None` if it is not a two-tone image.
///
/// The lighter tone is floor, and the threshold is the midpoint of the luma range. If the image has transparency,
/// transparent pixels are floor, and the opaque pixels must have a single colour and are wall.
pub(super) fn binarize_image<Row: Iterator<Item = PixelColor>>(
    rect: Rect,
    get_row: impl Fn(usize) -> Row,
) -> Result<Option<BitPlane>> {
    let rows = || (0..rect.height() as usize).map(&get_row);
    let (bins, has_transparency) = build_luma_histogram(rows().flatten());
    let (Some(&(darkest, _)), Some(&(lightest, _))) = (bins.first(), bins.last()) else { return Ok(None) };
    let threshold = if has_transparency || darkest == lightest {
        let foreground = find_median_tone(&bins);
        let tolerance = if bins.len() <= MAX_FLAT_LUMA_LEVELS { MAX_NOISE / 3.0 } else { MAX_NOISE };
        if !bins.iter().all(|(_, bin)| is_within_tolerance(bin, foreground.color, tolerance)) {
            return Ok(None);
        }
        if has_transparency { LUMA_LEVEL_COUNT } else { LUMA_LEVEL_COUNT / 2 }
    } else {
        let threshold = darkest.midpoint(lightest);
        let (dark, light) = bins.split_at(bins.partition_point(|&(luma, _)| luma <= threshold));
        let tones = TonePair { dark: find_median_tone(dark), light: find_median_tone(light) };
        if tones.has_third_color(&bins) || tones.has_third_luma_level(&bins, rows()) {
            return Ok(None);
        }
        threshold
    };
    let is_floor = |pixel: PixelColor| u8::from(pixel.is_none_or(|color| compute_luma(color) > threshold));
    Ok(BitPlane::from_rows(rect, rows().map(|row| row.map(is_floor).collect::<Vec<_>>())).map(Some)?)
}

/// Returns the non-empty bins of the opaque pixels, each with its luma and in ascending order, and whether any pixel
/// is transparent.
fn build_luma_histogram(pixels: impl Iterator<Item = PixelColor>) -> (Vec<(usize, HistogramBin)>, bool) {
    let mut bins = vec![HistogramBin { count: 0, min: [u16::MAX; 3], max: [0; 3] }; LUMA_LEVEL_COUNT];
    let mut has_transparency = false;
    // This hot loop uses `for_each`, because internal iteration over flattened rows compiles to nested loops.
    pixels.for_each(|pixel| match pixel {
        None => has_transparency = true,
        Some(color) => {
            let bin = &mut bins[compute_luma(color)];
            bin.count += 1;
            if color != bin.min || color != bin.max {
                bin.min = std::array::from_fn(|channel| bin.min[channel].min(color[channel]));
                bin.max = std::array::from_fn(|channel| bin.max[channel].max(color[channel]));
            }
        }
    });
    (bins.into_iter().enumerate().filter(|(_, bin)| bin.count > 0).collect(), has_transparency)
}

#[derive(Clone, Copy)]
struct LumaColor {
    luma: usize,
    color: [f32; 3],
}

/// Returns the tone of the median pixel of `bins`, which must not be empty.
fn find_median_tone(bins: &[(usize, HistogramBin)]) -> LumaColor {
    let total_count: u64 = bins.iter().map(|(_, bin)| bin.count).sum();
    let mut cumulative_count = 0;
    let is_median = |(_, bin): &&(usize, HistogramBin)| {
        cumulative_count += bin.count;
        2 * cumulative_count >= total_count
    };
    let &(luma, bin) = bins.iter().find(is_median).unwrap_or(&bins[0]);
    LumaColor {
        luma,
        color: std::array::from_fn(|channel| bin.min[channel].midpoint(bin.max[channel]).into()),
    }
}

/// Returns whether every channel of every pixel in `bin` is within `tolerance` of `color`.
fn is_within_tolerance(bin: &HistogramBin, color: [f32; 3], tolerance: f32) -> bool {
    [bin.min, bin.max].iter().all(|bound| {
        bound.iter().zip(color).all(|(&value, expected)| (f32::from(value) - expected).abs() <= tolerance)
    })
}

struct TonePair {
    dark: LumaColor,
    light: LumaColor,
}

impl TonePair {
    /// Returns `luma` normalized so that the dark tone is 0 and the light tone is 1.
    fn compute_lightness(&self, luma: usize) -> f32 {
        (luma as f32 - self.dark.luma as f32) / (self.light.luma - self.dark.luma) as f32
    }

    /// Returns whether any pixel is not a blend of the two tones, such as a red marker in a black and white image.
    fn has_third_color(&self, bins: &[(usize, HistogramBin)]) -> bool {
        // JPEG subsamples chroma, so the chroma of each tone bleeds across an edge.
        let compute_chroma = |tone: LumaColor, channel: usize| tone.color[channel] - tone.luma as f32;
        let differences = (0..3)
            .map(|channel| (compute_chroma(self.dark, channel) - compute_chroma(self.light, channel)).abs());
        let tolerance = MAX_NOISE
            + if bins.len() > MAX_NOISE_FREE_LUMA_LEVELS {
                differences.fold(0.0, f32::max) / 2.0
            } else {
                0.0
            };
        bins.iter().any(|(luma, bin)| {
            let lightness = self.compute_lightness(*luma);
            let (dark, light) = (self.dark.color, self.light.color);
            let blend =
                std::array::from_fn(|channel| dark[channel] + (light[channel] - dark[channel]) * lightness);
            !is_within_tolerance(bin, blend, tolerance)
        })
    }

    /// Returns whether any pixel has a luma that is far from both tones and is not on an antialiased edge.
    fn has_third_luma_level<Row: Iterator<Item = PixelColor>>(
        &self,
        bins: &[(usize, HistogramBin)],
        rows: impl Iterator<Item = Row>,
    ) -> bool {
        let is_noise_free = bins.len() <= MAX_NOISE_FREE_LUMA_LEVELS;
        let tolerance = if is_noise_free { 1.0 / 16.0 } else { 1.0 / 8.0 };
        let is_outlier = |luma: usize| {
            let lightness = self.compute_lightness(luma);
            lightness.abs() > tolerance && (lightness - 1.0).abs() > tolerance
        };
        let count_pixels = |is_counted: &dyn Fn(usize) -> bool| -> u64 {
            bins.iter().filter(|(luma, _)| is_counted(*luma)).map(|(_, bin)| bin.count).sum()
        };
        let outlier_count = count_pixels(&is_outlier);
        if outlier_count == 0 {
            return false;
        } else if bins.len() <= MAX_FLAT_LUMA_LEVELS || 3 * outlier_count > count_pixels(&|_| true) {
            return true;
        }
        memory::require_available_memory(2 * count_pixels(&|_| true));
        let luma_rows: Vec<Vec<u16>> =
            rows.map(|row| row.map(|pixel| pixel.map_or(0, compute_luma) as u16).collect()).collect();
        let is_third_level = |x: usize, y: usize| {
            let iter_neighborhood = || {
                let rows = luma_rows[y.saturating_sub(1)..].iter().take(2 + y.min(1));
                rows.flat_map(|row| row[x.saturating_sub(1)..].iter().take(2 + x.min(1))).copied()
            };
            if is_noise_free {
                // A pixel on an antialiased edge has both a darker and a lighter neighbour.
                iter_neighborhood().min() == Some(luma_rows[y][x])
                    || iter_neighborhood().max() == Some(luma_rows[y][x])
            } else {
                iter_neighborhood().all(|luma| is_outlier(luma.into()))
            }
        };
        luma_rows.iter().enumerate().any(|(y, row)| {
            row.iter().enumerate().any(|(x, &luma)| is_outlier(luma.into()) && is_third_level(x, y))
        })
    }
}
