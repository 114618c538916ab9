//! Writes the raw values of a layer as a PNG.

use std::io::{self, Write};

use png::{BitDepth, ColorType, Compression, DeflateCompression, Encoder, Filter};

use super::LayerStream;
use crate::picture::record_colors;
use crate::{Color, Error, ExportError, Layer};

pub(super) fn write_layer(stream: LayerStream<'_>, writer: &mut dyn Write) -> io::Result<()> {
    let width = stream.rect.width() as usize;
    let mut encoder = Encoder::new(writer, width as u32, stream.rect.height() as u32);
    match stream.metadata {
        Layer::Plane(_) => {
            configure_indexed_color(&mut encoder, BitDepth::One, [Color::WALL.0, Color::FLOOR.0].concat())
        }
        Layer::Materials(materials) => {
            let colors: Vec<_> = materials.get_palette().iter().map(|material| material.color.0).collect();
            configure_indexed_color(&mut encoder, BitDepth::Eight, colors.concat());
            record_colors(&mut encoder, stream.metadata, &colors)?;
        }
        Layer::Field(_) => {
            encoder.set_depth(BitDepth::Sixteen);
            encoder.set_compression(Compression::Fast);
        }
    }
    let mut png_writer = encoder.write_header()?;
    let mut pixel_writer = png_writer.stream_writer_with_size(1 << 16)?;
    let mut row_bytes = Vec::new();
    let (mut min, mut max) = (f32::INFINITY, f32::NEG_INFINITY);
    (stream.for_each_band)(&mut |band| match band {
        Layer::Plane(plane) => plane.iter_rows().try_for_each(|row| {
            row_bytes.clear();
            row_bytes.extend(
                bytemuck::cast_slice::<u64, u8>(row)[..width.div_ceil(8)]
                    .iter()
                    .map(|byte| byte.reverse_bits()),
            );
            pixel_writer.write_all(&row_bytes)
        }),
        Layer::Materials(materials) => materials.try_for_each_row(|row| pixel_writer.write_all(row)),
        Layer::Field(field) => field.as_slice().chunks(width).try_for_each(|row| {
            row_bytes.clear();
            (min, max) = row.iter().fold((min, max), |(min, max), &value| (min.min(value), max.max(value)));
            row_bytes.extend(row.iter().flat_map(|value| ((value * 65_535.0 + 0.5) as u16).to_be_bytes()));
            pixel_writer.write_all(&row_bytes)
        }),
    })?;
    // A value within half a quantization step of 0 or 1 rounds to a valid sample, so it is accepted.
    let half_step = 0.5 / 65_535.0;
    if min < -half_step || max > 1.0 + half_step {
        return Err(Error::from(ExportError::FieldOutOfRange { min, max }).into());
    }
    pixel_writer.finish()?;
    Ok(png_writer.finish()?)
}

fn configure_indexed_color(encoder: &mut Encoder<'_, impl Write>, depth: BitDepth, palette: Vec<u8>) {
    encoder.set_color(ColorType::Indexed);
    encoder.set_depth(depth);
    encoder.set_palette(palette);
    encoder.set_deflate_compression(DeflateCompression::Level(1));
    encoder.set_filter(Filter::NoFilter);
}
