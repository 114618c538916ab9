//! Contact sheets: the maps of consecutive seeds in a grid.

use std::path::Path;

use rayon::prelude::*;

use super::image::{self, GLYPH_HEIGHT, GLYPH_WIDTH, Image, TEXT_COLOR};
use super::{Picture, Zoom};
use crate::{ArgumentError, Color, DrawError, Error, Generator, Point, Rect, Result, Seed, limits};

/// The gap around each map, in pixels.
const GAP_PIXELS: u64 = 8;
const FAILURE_COLOR: Color = Color([0xe5, 0x48, 0x4d]);
const FAILURE_LABEL: &str = "failed";

/// A grid of the maps of consecutive seeds, each labelled with its seed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ContactSheet {
    /// The seed of the first map.
    pub first_seed: Seed,
    /// The number of maps.
    pub map_count: u64,
    /// The window of each world that is drawn.
    pub window: Rect,
    /// The layer to draw. The default is the first available of the materials, the cell classes and the floor.
    pub layer: Option<String>,
    /// The options for drawing each map. Without a zoom, each map is scaled to fit in 256x256 pixels.
    pub picture: Picture,
}

impl ContactSheet {
    /// Creates a sheet of `window` for `map_count` consecutive seeds, starting at `first_seed`.
    pub fn new(first_seed: impl Into<Seed>, map_count: u64, window: Rect) -> Self {
        Self { first_seed: first_seed.into(), map_count, window, layer: None, picture: Picture::default() }
    }

    /// Writes the sheet to `path` as a PNG. Returns each seed that produced no map, with its error. Those seeds
    /// are labelled as failed on the sheet.
    ///
    /// # Errors
    ///
    /// Returns an error if `path` does not end in `.png` or is an input of `generator`, if the window, zoom or map
    /// count is invalid or exceeds a limit, if every seed fails, or if the file cannot be written.
    pub fn save_png(&self, generator: &Generator, path: impl AsRef<Path>) -> Result<Vec<(Seed, Error)>> {
        let path = path.as_ref();
        let window = self.window;
        let map_count = self.map_count;
        if !crate::files::has_extension(path, "png") {
            return Err(
                ArgumentError::new_invalid_value("path", path.display(), "a .png file for a sheet").into()
            );
        }
        generator.get_layer_table().inputs.check_output(path)?;
        window.check_window()?;
        let picture = Picture { zoom: self.picture.zoom.or(Some(Zoom::Fit(256))), ..self.picture.clone() };
        let scale = picture.compute_scale(window, 1)?;
        if map_count == 0 {
            return Err(ArgumentError::new_invalid_value("count", map_count, "at least 1 map").into());
        }
        let layer = self.layer.as_deref().unwrap_or(generator.get_layer_table().get_preview_layer());
        let get_seed = |index: u64| Seed(self.first_seed.0.wrapping_add(index));

        let max_label_len =
            self.first_seed.0.saturating_add(map_count).to_string().len().max(FAILURE_LABEL.len()) as u64;
        let [map_width, map_height] = scale.compute_image_size(window);
        let column_stride = map_width.max(max_label_len * GLYPH_WIDTH as u64) + GAP_PIXELS;
        let row_stride = map_height + GLYPH_HEIGHT as u64 + 2 + GAP_PIXELS;
        let column_count = (map_count - 1).isqrt() + 1;
        let width = column_count.saturating_mul(column_stride).saturating_add(GAP_PIXELS);
        let height = map_count.div_ceil(column_count).saturating_mul(row_stride).saturating_add(GAP_PIXELS);
        if width.saturating_mul(height) > limits::MAX_IN_MEMORY_PIXELS {
            return Err(DrawError::SheetTooLarge {
                map_count,
                width,
                height,
                limit: limits::MAX_IN_MEMORY_PIXELS,
            }
            .into());
        }

        let draw_map = |index: u64| {
            let world = generator.world(get_seed(index));
            let mut image =
                Image { width: map_width as usize, height: map_height as usize, pixels: Vec::new() };
            picture.for_each_strip(&world, window, layer, scale, |strip| {
                image.pixels.extend(&strip.pixels);
                Ok::<_, Error>(())
            })?;
            Ok(image)
        };
        let mut sheet = Image::default();
        sheet.set_size([width, height]);
        let mut failures: Vec<(Seed, Error)> = Vec::new();
        let results: Vec<Result<Image>> = (0..map_count).into_par_iter().map(draw_map).collect();
        for (index, result) in (0..).zip(results) {
            let left = (GAP_PIXELS + index % column_count * column_stride) as i64;
            let top = (GAP_PIXELS + index / column_count * row_stride) as i64;
            let center_x = left + (column_stride - GAP_PIXELS) as i64 / 2;
            let label_center = Point::new(center_x, top + map_height as i64 + GLYPH_HEIGHT / 2 + 2);
            sheet.draw_label(&get_seed(index).to_string(), label_center, TEXT_COLOR);
            match result {
                Ok(image) => sheet.copy_from(&image, Point::new(center_x - map_width as i64 / 2, top)),
                Err(error) => {
                    sheet.draw_label(
                        FAILURE_LABEL,
                        Point::new(center_x, top + map_height as i64 / 2),
                        FAILURE_COLOR,
                    );
                    failures.push((get_seed(index), error));
                }
            }
        }
        if failures.len() as u64 == map_count {
            return Err(failures.swap_remove(0).1);
        }
        crate::files::save_file(path, |output| {
            let encoder = image::create_encoder([width, height], png::Compression::Fast, output);
            image::encode_png(encoder, |write_pixels| write_pixels(&sheet.pixels))
        })?;
        Ok(failures)
    }
}
