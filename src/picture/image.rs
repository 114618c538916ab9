//! An in-memory RGB image, drawing primitives that clip to its bounds, and PNG encoding.

use std::convert::Infallible;
use std::io::{self, Write};

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::iso_8859_1::FONT_6X10;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, RgbColor, Size};
use embedded_graphics::text::{Baseline, Text};

use crate::{Color, Point, Rect};

pub(super) type Pixel = [u8; 3];

pub(super) const BACKGROUND_COLOR: Color = Color([0x10, 0x0f, 0x14]);
pub(super) const TEXT_COLOR: Color = Color([0xf4, 0xf1, 0xea]);
/// The width of a character of the label font, in pixels.
pub(super) const GLYPH_WIDTH: i64 = 6;
/// The height of a character of the label font, in pixels.
pub(super) const GLYPH_HEIGHT: i64 = 10;

/// RGB pixels in row-major order.
#[derive(Default)]
pub(super) struct Image {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Pixel>,
}

impl Image {
    /// Sets the width and height. Added pixels have [`BACKGROUND_COLOR`], and the others are unspecified.
    pub fn set_size(&mut self, [width, height]: [u64; 2]) {
        (self.width, self.height) = (width as usize, height as usize);
        self.pixels.resize((width * height) as usize, BACKGROUND_COLOR.0);
    }

    pub fn get_bounds(&self) -> Rect {
        Rect::new_unclamped(0, 0, self.width as i64, self.height as i64)
    }

    #[inline]
    pub fn fill_rect(&mut self, rect: Rect, color: Color) {
        let rect = rect.intersect_rect(self.get_bounds());
        if rect.is_empty() {
            return;
        }
        for y in rect.ys() {
            self.pixels[y as usize * self.width..][rect.x0 as usize..rect.x1 as usize].fill(color.0);
        }
    }

    /// Copies `source` into the image with its top-left pixel at `origin`. `source` must fit within the image bounds.
    pub fn copy_from(&mut self, source: &Self, origin: Point) {
        for (y, row) in (origin.y as usize..).zip(source.pixels.chunks(source.width)) {
            self.pixels[y * self.width + origin.x as usize..][..source.width].copy_from_slice(row);
        }
    }

    /// Draws a line segment by filling a square of `thickness` pixels at each step along its major axis.
    pub fn draw_line(&mut self, [from, to]: [Point; 2], thickness: i64, color: Color) {
        let step_count = (to.x - from.x).abs().max((to.y - from.y).abs()).max(1);
        // The increments are fixed-point numbers with 32 fractional bits.
        let [dx, dy] = [to.x - from.x, to.y - from.y].map(|pixels| (pixels << 32) / step_count);
        for step in 0..=step_count {
            let [x, y] = [(from.x, dx), (from.y, dy)]
                .map(|(start, slope)| start - thickness / 2 + ((slope * step + (1 << 31)) >> 32));
            self.fill_rect(Rect::new_unclamped(x, y, thickness, thickness), color);
        }
    }

    /// Fills the circle that is inscribed in `square`.
    pub fn fill_circle(&mut self, square: Rect, color: Color) {
        let diameter = square.width() as i64;
        for (row, y) in (0..).zip(square.ys()) {
            let inset = (diameter - (diameter * diameter - (2 * row + 1 - diameter).pow(2)).isqrt()) / 2;
            self.fill_rect(Rect::new_unclamped(square.x0 + inset, y, diameter - 2 * inset, 1), color);
        }
    }

    /// Draws the first 64 characters of `text` on one line, centred on `center`, over a dark background.
    pub fn draw_label(&mut self, text: &str, center: Point, color: Color) {
        let text: String = text
            .chars()
            .take(64)
            .map(|character| if character.is_control() { ' ' } else { character })
            .collect();
        let width = text.chars().count() as i64 * GLYPH_WIDTH;
        let background = Rect::new_unclamped(
            center.x - width / 2 - 1,
            center.y - GLYPH_HEIGHT / 2,
            width + 1,
            GLYPH_HEIGHT,
        );
        if background.overlaps_rect(self.get_bounds()) {
            self.fill_rect(background, BACKGROUND_COLOR);
            let style = MonoTextStyle::new(&FONT_6X10, Rgb888::new(color.0[0], color.0[1], color.0[2]));
            let position = (background.x0 as i32 + 1, background.y0 as i32).into();
            let Ok(_) = Text::with_baseline(&text, position, style, Baseline::Top).draw(self);
        }
    }
}

impl OriginDimensions for Image {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Image {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = embedded_graphics::Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for embedded_graphics::Pixel(position, color) in pixels {
            self.fill_rect(
                Rect::new_unclamped(position.x.into(), position.y.into(), 1, 1),
                Color([color.r(), color.g(), color.b()]),
            );
        }
        Ok(())
    }
}

pub(super) fn create_encoder<W: Write>(
    [width, height]: [u64; 2],
    compression: png::Compression,
    output: W,
) -> png::Encoder<'static, W> {
    let mut encoder = png::Encoder::new(output, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    if matches!(compression, png::Compression::Fastest) {
        encoder.set_compression(compression);
    } else {
        let level = if width * height > 1 << 22 { 2 } else { 6 };
        encoder.set_deflate_compression(png::DeflateCompression::Level(level));
        // Cells and tiles repeat exactly, and PNG filters would break those matches for the compressor.
        encoder.set_filter(png::Filter::NoFilter);
    }
    encoder
}

/// Encodes a PNG. `write_pixels` must pass all pixels, in row-major order, to the callback that it receives.
pub(super) fn encode_png(
    encoder: png::Encoder<'_, impl Write>,
    write_pixels: impl FnOnce(&mut dyn FnMut(&[Pixel]) -> io::Result<()>) -> io::Result<()>,
) -> io::Result<()> {
    let mut png = encoder.write_header()?;
    let mut stream = png.stream_writer_with_size(1 << 16)?;
    write_pixels(&mut |pixels| stream.write_all(pixels.as_flattened()))?;
    stream.finish()?;
    Ok(png.finish()?)
}
