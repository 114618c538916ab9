//! Rendering of maps as PNG images: coloured cells or tiles, at any scale, with optional overlays.

mod image;
mod legend;
mod overlay;
mod paint;
mod sheet;

use std::io::{self, Write};
use std::str::FromStr;

use delvegen_core::error::find_by_name;
use image::{Image, Pixel};
pub(crate) use legend::{COLOR_KEYWORDS, record_colors};
pub use overlay::Overlay;
use overlay::OverlayRenderer;
use paint::CellPainter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sheet::ContactSheet;

use crate::{ArgumentError, DrawError, Error, Rect, Result, Source, limits};

/// The approximate number of pixels in a strip, which is drawn and encoded as a unit.
const STRIP_PIXELS: u64 = 1 << 21;
/// The maximum number of cells that are read at once, for an overview or for a window that is cached.
const BAND_CELLS: u64 = 1 << 23;
/// The approximate number of rows of cells that an overview samples for each row of pixels.
const SAMPLED_ROWS: u64 = 8;

/// The property that determines a cell's colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coloring {
    /// The cell's value in the layer: a material or biome, a cell class, a number, or wall and floor.
    #[default]
    Layer,
    /// The room that contains the cell.
    Room,
    /// The 4-connected region of the window's floor that contains the cell.
    Region,
    /// The cell's tiles, drawn from the atlas.
    Tiles,
}

impl Coloring {
    /// The `category` of the error for an unknown name.
    pub(crate) const ERROR_CATEGORY: &str = "colouring";
    /// Every colouring, with its name.
    pub const ALL: [(&str, Self); 4] =
        [("layer", Self::Layer), ("room", Self::Room), ("region", Self::Region), ("tiles", Self::Tiles)];
}

impl FromStr for Coloring {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(find_by_name(Self::ERROR_CATEGORY, name, &Self::ALL)?)
    }
}

/// The scale of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Zoom {
    /// The side length of a cell, in pixels.
    Enlarge(u32),
    /// The number of cells along the side of a pixel. The pixel has their mean colour.
    Shrink(u32),
    /// The maximum width and height in pixels. The largest scale that fits is used.
    Fit(u32),
}

impl FromStr for Zoom {
    type Err = Error;

    /// Parses an integer such as `8` as [`Self::Enlarge`], or a fraction such as `1/64` as [`Self::Shrink`].
    fn from_str(text: &str) -> Result<Self> {
        let zoom = match text.strip_prefix("1/") {
            Some(denominator) => denominator.parse().map(Self::Shrink),
            None => text.parse().map(Self::Enlarge),
        };
        let expected = "pixels per cell as an integer such as 8, or as a fraction such as 1/64";
        zoom.map_err(|_| ArgumentError::new_invalid_value("scale", text, expected).into())
    }
}

/// The ratio of `pixels` to `cells` along each axis. At least one of the two is 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub pixels: u64,
    pub cells: u64,
}

impl Scale {
    /// Returns the width and height of the picture of `window`, in pixels.
    pub fn compute_image_size(self, window: Rect) -> [u64; 2] {
        [window.width(), window.height()].map(|side| side.div_ceil(self.cells).saturating_mul(self.pixels))
    }
}

/// The options for drawing a window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picture {
    /// The property that determines a cell's colour.
    pub coloring: Coloring,
    /// The scale. By default a cell is one tile with [`Coloring::Tiles`], up to 8 pixels with overlays, and
    /// otherwise one pixel.
    pub zoom: Option<Zoom>,
    /// The overlays that are drawn on top of the cells.
    pub overlays: Vec<Overlay>,
}

impl Picture {
    /// Returns the scale at which `window` is drawn, or an error if the picture would exceed a limit.
    pub(crate) fn compute_scale(&self, window: Rect, tile_size: u32) -> Result<Scale> {
        let longer_side = window.width().max(window.height());
        let (pixels, cells) = match self.zoom {
            Some(Zoom::Enlarge(pixels)) => (pixels.into(), 1),
            Some(Zoom::Shrink(cells)) => (1, cells.into()),
            Some(Zoom::Fit(0)) => (0, 1),
            Some(Zoom::Fit(max_side)) => {
                ((u64::from(max_side) / longer_side).clamp(1, 256), longer_side.div_ceil(max_side.into()))
            }
            None if self.coloring == Coloring::Tiles => (tile_size.into(), 1),
            None if self.overlays.is_empty() => (1, 1),
            None => ((4096 / longer_side).clamp(1, 8), 1),
        };
        let max_side = limits::MAX_DRAWN_SIDE;
        if !(1..=256).contains(&pixels) || !(1..=max_side).contains(&cells) {
            let value = if cells == 1 { pixels.to_string() } else { format!("{pixels}/{cells}") };
            let expected = format!("from 1/{max_side} to 256 pixels per cell");
            return Err(ArgumentError::new_invalid_value("scale", value, expected).into());
        }
        if window.width() > max_side || window.count_cells() > limits::MAX_OVERVIEW_CELLS {
            return Err(DrawError::PictureWindowTooLarge {
                width: window.width(),
                height: window.height(),
                max_width: max_side,
                max_cells: limits::MAX_OVERVIEW_CELLS,
            }
            .into());
        }
        let scale = Scale { pixels, cells };
        let [width, height] = scale.compute_image_size(window);
        let max_pixels = limits::MAX_PICTURE_PIXELS;
        let max_row_pixels = limits::MAX_IN_MEMORY_PIXELS / 4;
        if width.max(height) > max_side || width * height > max_pixels || width * pixels > max_row_pixels {
            return Err(
                DrawError::PictureTooLarge { width, height, max_side, max_pixels, max_row_pixels }.into()
            );
        }
        let coloring_limit =
            matches!(self.coloring, Coloring::Region | Coloring::Room).then_some(limits::MAX_GEOMETRY_CELLS);
        if let Some(limit) =
            self.overlays.iter().map(|overlay| overlay.get_cell_limit()).chain(coloring_limit).min()
            && window.count_cells() > limit
        {
            return Err(DrawError::OverlayWindowTooLarge { cell_count: window.count_cells(), limit }.into());
        }
        Ok(scale)
    }

    /// Returns whether drawing reads the floor and the features, in addition to the layer that is drawn.
    pub(crate) fn needs_features(&self) -> bool {
        self.coloring != Coloring::Layer || !self.overlays.is_empty()
    }

    /// Draws `layer` of `source` within `window`, and writes it to `output` as a PNG.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` or the zoom is invalid, if the picture exceeds a limit, if `source` cannot
    /// provide the required layers or atlas, or if writing to `output` fails.
    pub fn write_png(
        &self,
        source: &dyn Source,
        window: Rect,
        layer: &str,
        output: impl Write,
    ) -> Result<()> {
        self.encode_png(source, window, layer, png::Compression::Fast, output)
            .map_err(Error::from_stream_error("output".as_ref()))
    }

    /// Writes a PNG as [`Self::write_png`] does, with `compression`.
    pub(crate) fn encode_png(
        &self,
        source: &dyn Source,
        window: Rect,
        layer: &str,
        compression: png::Compression,
        output: impl Write,
    ) -> io::Result<()> {
        window.check_window().map_err(Error::from)?;
        let metadata = source.get_metadata()?;
        let scale = self.compute_scale(window, metadata.get_theme().get_tileset().size)?;
        let mut encoder = image::create_encoder(scale.compute_image_size(window), compression, output);
        if self.coloring == Coloring::Layer
            && scale.cells == 1
            && let Ok(layer) = metadata.layer(layer)
        {
            record_colors(
                &mut encoder,
                layer,
                &paint::build_palette(layer, metadata.get_theme(), Default::default()),
            )?;
        }
        image::encode_png(encoder, |write_pixels| {
            self.for_each_strip(source, window, layer, scale, |strip| write_pixels(&strip.pixels))
        })
    }

    /// Draws the picture in horizontal strips from top to bottom, and calls `visit` with each strip.
    fn for_each_strip<E: From<Error>>(
        &self,
        source: &dyn Source,
        window: Rect,
        layer: &str,
        scale: Scale,
        mut visit: impl FnMut(&Image) -> Result<(), E>,
    ) -> Result<(), E> {
        // A small window is loaded into memory once, so that the painter and the overlays do not each read it.
        let metadata = source.get_metadata()?;
        let padded_window = window.with_bounded_margin(Overlay::MARGIN, source.get_bounds());
        let cached_map =
            if self.needs_features() && !source.is_in_memory() && padded_window.count_cells() <= BAND_CELLS {
                let layer_names: Vec<&str> = metadata.layers().map(|(name, _)| name).collect();
                Some(source.read_with_margin(window, Overlay::MARGIN, &layer_names)?)
            } else {
                None
            };
        let source = cached_map.as_deref().map_or(source, |map| map as &dyn Source);
        let overlays = OverlayRenderer::new(source, window, scale, &self.overlays)?;
        let distances = overlays.compute_distances(source, window)?;
        let painter = CellPainter::new(self, source, window, layer, scale.pixels as usize, distances)?;
        let [width, _] = scale.compute_image_size(window);
        let rows_per_strip = scale.cells << (STRIP_PIXELS / width / scale.pixels).max(1).ilog2();
        let mut strip = Image::default();
        for strip_rect in window.tiles(window.width(), rows_per_strip) {
            strip.set_size(scale.compute_image_size(strip_rect));
            if scale.cells == 1 {
                painter.load_band(strip_rect)?.paint_all_rows(&mut strip.pixels);
            } else {
                downsample_strip(&painter, strip_rect, scale.cells, &mut strip)?;
            }
            let strip_top = (strip_rect.y0 - window.y0) as u64 / scale.cells * scale.pixels;
            overlays.draw_on_strip(strip_top as i64, &mut strip);
            visit(&strip)?;
        }
        Ok(())
    }
}

/// Sets each pixel of `image` to the mean colour of a square of `factor` x `factor` cells of `rect`. The mean is
/// taken over all columns of the square and a sample of its rows.
fn downsample_strip(painter: &CellPainter<'_>, rect: Rect, factor: u64, image: &mut Image) -> Result<()> {
    // Each element has the sums of red, green and blue, and the number of cells.
    let mut sums = vec![[0u64; 4]; image.pixels.len()];
    let mut row = vec![Pixel::default(); rect.width() as usize];
    // The step is odd, to avoid aliasing with the even period of a maze.
    let row_step = (factor / SAMPLED_ROWS) | 1;
    for band_rect in rect.iter_bands(BAND_CELLS) {
        let mut sampled_rows =
            band_rect.ys().filter(|y| ((y - rect.y0) as u64 % factor).is_multiple_of(row_step)).peekable();
        if sampled_rows.peek().is_none() {
            continue;
        }
        let band = painter.load_band(band_rect)?;
        for y in sampled_rows {
            band.paint_row(y, &mut row);
            let row_sums = &mut sums[((y - rect.y0) as u64 / factor) as usize * image.width..];
            for (pixel_sums, cells) in row_sums.iter_mut().zip(row.chunks(factor as usize)) {
                let [red, green, blue] = cells.iter().fold([0u32; 3], |total, cell| {
                    std::array::from_fn(|channel| total[channel] + u32::from(cell[channel]))
                });
                for (sum, addend) in pixel_sums.iter_mut().zip([red, green, blue, cells.len() as u32]) {
                    *sum += u64::from(addend);
                }
            }
        }
    }
    for (pixel, [red, green, blue, count]) in image.pixels.iter_mut().zip(sums) {
        *pixel = [red, green, blue].map(|sum| ((sum + count / 2) / count.max(1)) as u8);
    }
    Ok(())
}
