//! Reads a layer from a PNG image.

use std::fs::File;
use std::io::BufReader;

use delvegen_core::memory;
use png::{BitDepth, Decoder, Info, Transformations};

use super::binarize::{PixelColor, binarize_image};
use crate::assets::classifier::{CellClassifier, CellGrid, FloorConvention, find_distinct_values};
use crate::assets::{Asset, AssetKind, CellValue};
use crate::error::DecodeError;
use crate::picture::COLOR_KEYWORDS;
use crate::{Color, Rect};

/// The maximum size of the decoded pixel data, in bytes.
const MAX_DECODED_BYTES: usize = 1 << 31;
/// The maximum number of colours for `floor_values`. An image with more has antialiasing or noise, so exact colour
/// matching would select scattered pixels.
const MAX_FLAT_COLORS: usize = 32;
/// The key of a pixel whose alpha is below 50%. Any other key packs three 16-bit samples.
const TRANSPARENT_KEY: u64 = u64::MAX;

/// A decoded image with `SAMPLES` samples per pixel and `BYTES` bytes per sample.
struct PixelGrid<'a, const SAMPLES: usize, const BYTES: usize> {
    pixels: &'a [[[u8; BYTES]; SAMPLES]],
    rect: Rect,
}

impl<const SAMPLES: usize, const BYTES: usize> CellGrid for PixelGrid<'_, SAMPLES, BYTES> {
    const FIELD_VALUES: &'static str = "an opaque grey";

    fn get_rect(&self) -> Rect {
        self.rect
    }

    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64> {
        let width = self.rect.width() as usize;
        self.pixels[row * width..][..width].iter().map(|pixel| {
            let sample = |index: usize| u64::from(pixel[index][0]) << 8 | u64::from(pixel[index][BYTES - 1]);
            match SAMPLES {
                2 | 4 if sample(SAMPLES - 1) < 1 << 15 => TRANSPARENT_KEY,
                1 | 2 => sample(0) * 0x1_0001_0001,
                _ => sample(0) << 32 | sample(1) << 16 | sample(2),
            }
        })
    }

    fn decode_value(&self, key: u64) -> CellValue<'_> {
        match decode_key(key) {
            None => CellValue::Transparent,
            Some([level, ..]) if BYTES == 2 && SAMPLES <= 2 => CellValue::Number(level.into()),
            Some(samples) => CellValue::Color(samples.map(|sample| (sample >> 8) as u8)),
        }
    }

    fn decode_number(&self, key: u64) -> Option<f32> {
        let [red, green, blue] = decode_key(key)?;
        (red == green && green == blue).then(|| f32::from(red) / f32::from(u16::MAX))
    }
}

fn decode_key(key: u64) -> PixelColor {
    (key != TRANSPARENT_KEY).then(|| [32, 16, 0].map(|shift| (key >> shift) as u16))
}

/// Returns the floor and wall colours that delvegen stores in the text chunks of an image of materials.
fn read_recorded_colors(info: &Info<'_>) -> FloorConvention<'static> {
    let [floor, wall] = COLOR_KEYWORDS.map(|keyword| {
        let chunks = info.uncompressed_latin1_text.iter().filter(|chunk| chunk.keyword == keyword);
        let colors = chunks.flat_map(|chunk| chunk.text.split(' ')).filter_map(|text| text.parse().ok());
        colors.take(256).map(|Color(color)| CellValue::Color(color)).collect()
    });
    FloorConvention { floor, wall }
}

fn classify_pixels<const SAMPLES: usize, const BYTES: usize>(
    bytes: &[u8],
    info: &Info<'_>,
    classifier: CellClassifier<'_>,
) -> Result<Asset, DecodeError> {
    let rect = Rect::new(0, 0, info.width.into(), info.height.into());
    let pixels = PixelGrid::<SAMPLES, BYTES> { pixels: bytes.as_chunks().0.as_chunks().0, rect };
    if classifier.kind != AssetKind::Plane {
        return classifier.decode_cells(&pixels, |_| Vec::new());
    }
    let recorded_colors = read_recorded_colors(info);
    // An image of materials is not binarized, because luma does not indicate which materials are solid. An editor
    // may preserve the text chunks but change the colours, so the first pixel must have a recorded colour.
    let first_color = pixels.iter_row_keys(0).next().map(|key| pixels.decode_value(key));
    let is_material_image =
        recorded_colors.floor.iter().chain(&recorded_colors.wall).any(|color| Some(*color) == first_color);
    if !is_material_image
        && !classifier.has_floor_values()
        && let Some(floor) = binarize_image(rect, |row| pixels.iter_row_keys(row).map(decode_key))?
    {
        return Ok(floor.into());
    }
    let material_colors = classifier.build_color_convention();
    let colors = find_distinct_values(&pixels);
    if !is_material_image && colors.len() > MAX_FLAT_COLORS && !material_colors.covers_all_values(&colors) {
        return Err(format!(
            "it is ambiguous which cells are floor: the image has more than {MAX_FLAT_COLORS} colours, which is the limit \
             for `floor_values`. Such an image must have one dark and one light tone, and no third colour. \
             Save it in two colours, or in flat colours without antialiasing"
        )
        .into());
    }
    classifier.decode_cells(&pixels, |_| vec![recorded_colors, material_colors])
}

pub(super) fn read_cells(file: File, classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
    let mut decoder = Decoder::new(BufReader::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(|error| format!("cannot decode the PNG header: {error}"))?;
    let byte_count = reader.output_buffer_size().filter(|&byte_count| byte_count <= MAX_DECODED_BYTES);
    let byte_count = byte_count
        .ok_or_else(|| format!("the decoded pixel data exceeds the limit of {MAX_DECODED_BYTES} bytes"))?;
    memory::require_available_memory(byte_count as u64);
    let mut bytes = vec![0; byte_count];
    let frame = reader
        .next_frame(&mut bytes)
        .map_err(|error| format!("cannot decode the PNG pixel data: {error}"))?;
    let classify_pixels = match (frame.color_type.samples(), frame.bit_depth == BitDepth::Sixteen) {
        (1, false) => classify_pixels::<1, 1>,
        (2, false) => classify_pixels::<2, 1>,
        (3, false) => classify_pixels::<3, 1>,
        (_, false) => classify_pixels::<4, 1>,
        (1, true) => classify_pixels::<1, 2>,
        (2, true) => classify_pixels::<2, 2>,
        (3, true) => classify_pixels::<3, 2>,
        (_, true) => classify_pixels::<4, 2>,
    };
    classify_pixels(&bytes, reader.info(), classifier)
}
