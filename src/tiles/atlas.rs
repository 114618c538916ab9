//! The tile atlas: the image that tile ids index.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use delvegen_core::scratch::with_scratch;
use png::{ColorType, Decoder, Transformations};

use super::art::{TILE_TEXELS, Texture};
use super::table::TileTable;
use crate::error::DecodeError;
use crate::theme::{StyleContext, Theme};
use crate::{ArgumentError, Color, DrawError, Error, Result, limits};

/// The number of tiles in a row of a generated atlas.
const GENERATED_COLUMN_COUNT: u32 = 16;

/// A generated atlas, with the inputs that form its cache key.
struct CachedAtlas {
    theme: Theme,
    textures: Vec<(Texture, Color)>,
    atlas: Atlas,
}

/// An image of square tiles, which are indexed from 0 in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Atlas {
    /// The path of the user's image file, or `None` if the atlas was generated or embedded in a save.
    pub path: Option<PathBuf>,
    /// The width of the image, in pixels.
    pub width: u32,
    /// The height of the image, in pixels.
    pub height: u32,
    /// The side length of a tile, in pixels.
    pub tile_size: u32,
    /// The border around the grid of tiles, in pixels.
    pub margin: u32,
    /// The gap between adjacent tiles, in pixels.
    pub spacing: u32,
    /// The RGBA pixels, in row-major order.
    pub pixels: Vec<[u8; 4]>,
}

impl Atlas {
    /// Loads the image of the table's tileset, or generates an atlas if the tileset has none.
    pub(super) fn from_table(table: &TileTable) -> Result<Self> {
        if let Some(path) = table.theme.get_image_path() {
            return Self::load_image(table, &path);
        }
        // The last atlas is cached, because a batch or a contact sheet requests the same one for every map.
        with_scratch(|cache: &mut Option<CachedAtlas>| match cache {
            Some(cached) if cached.theme == table.theme && cached.textures == table.textures => {
                Ok(cached.atlas.clone())
            }
            _ => {
                let atlas = Self::generate_image(table)?;
                *cache = Some(CachedAtlas {
                    theme: table.theme.clone(),
                    textures: table.textures.clone(),
                    atlas: atlas.clone(),
                });
                Ok(atlas)
            }
        })
    }

    /// Decodes the theme's embedded image if it has one, and otherwise the file at `path`.
    fn load_image(table: &TileTable, path: &Path) -> Result<Self> {
        let build_error = |message: String| Error::Format {
            path: path.into(),
            message: format!("the tileset's image {message}"),
        };
        let decode_image = || match table.theme.embedded_image.as_deref() {
            Some(bytes) => decode_png(io::Cursor::new(bytes)),
            None => decode_png(BufReader::new(File::open(path)?)),
        };
        let ([width, height], pixels) = decode_image().map_err(|error| {
            build_error(format!(
                "cannot be read: {error}; the path is the `image` of the recipe, theme file or baked world"
            ))
        })?;
        let tileset = table.theme.get_tileset();
        let atlas = Self {
            path: table.theme.embedded_image.is_none().then(|| path.into()),
            width,
            height,
            tile_size: tileset.size,
            margin: tileset.margin,
            spacing: tileset.spacing,
            pixels,
        };
        if table.tile_count as u64 > atlas.count_tiles().into() {
            return Err(build_error(format!(
                "has {} tiles of {} pixels, but the styles use tile {}, counting from 0",
                atlas.count_tiles(),
                atlas.tile_size,
                table.tile_count - 1
            )));
        }
        Ok(atlas)
    }

    /// Rasterizes every tile of the table's built-in textures.
    fn generate_image(table: &TileTable) -> Result<Self> {
        if table.textures.is_empty() {
            return Err(DrawError::MissingAtlasImage { max_index: table.tile_count.saturating_sub(1) }.into());
        }
        let void_color = table.theme.resolve_color("void", StyleContext::default()).unwrap_or(Color([0; 3]));
        let tile_size = table.theme.get_tileset().size;
        let autotiling = table.theme.get_tileset().set;
        let width = GENERATED_COLUMN_COUNT * tile_size;
        let height = (table.tile_count as u32).div_ceil(GENERATED_COLUMN_COUNT) * tile_size;
        ArgumentError::check_limit(
            format_args!("the pixel count of an atlas of {} tiles of `size` = {tile_size}", table.tile_count),
            u64::from(width) * u64::from(height),
            limits::MAX_IN_MEMORY_PIXELS,
        )?;
        let mut atlas = Self {
            path: None,
            width,
            height,
            tile_size,
            margin: 0,
            spacing: 0,
            pixels: vec![[0; 4]; (width * height) as usize],
        };
        let tiles = table.textures.iter().flat_map(|&(texture, color)| {
            let tile_count = texture.get_variant_weights().len() * texture.count_shapes(autotiling);
            (0..tile_count).map(move |tile_index| (texture, color, tile_index))
        });
        let to_texel = |pixel: u32| i64::from(2 * pixel + 1) * TILE_TEXELS / i64::from(2 * tile_size);
        for (atlas_index, (texture, color, tile_index)) in (0..).zip(tiles) {
            let [left, top] = atlas.get_tile_origin(atlas_index);
            for y in 0..tile_size {
                for x in 0..tile_size {
                    let (Color([red, green, blue]), alpha) = texture.sample_texel(
                        color,
                        void_color,
                        autotiling,
                        tile_index,
                        (to_texel(x), to_texel(y)),
                    );
                    atlas.pixels[((top + y) * width + left + x) as usize] =
                        if alpha == 0 { [0; 4] } else { [red, green, blue, alpha] };
                }
            }
        }
        Ok(atlas)
    }

    /// Returns the number of tiles that fit along an image side of `length` pixels.
    fn count_tiles_along_side(&self, length: u32) -> u32 {
        length.saturating_add(self.spacing).saturating_sub(self.margin) / self.get_tile_stride()
    }

    /// Returns the distance between the origins of adjacent tiles, in pixels.
    fn get_tile_stride(&self) -> u32 {
        self.tile_size.saturating_add(self.spacing).max(1)
    }

    /// Returns the number of tiles in a row.
    pub fn count_columns(&self) -> u32 {
        self.count_tiles_along_side(self.width)
    }

    /// Returns the number of rows of tiles.
    pub fn count_rows(&self) -> u32 {
        self.count_tiles_along_side(self.height)
    }

    /// Returns the total number of tiles.
    pub fn count_tiles(&self) -> u32 {
        self.count_columns().saturating_mul(self.count_rows())
    }

    /// Returns the x and y of the top-left pixel of the tile `tile_index`.
    pub fn get_tile_origin(&self, tile_index: u32) -> [u32; 2] {
        let column_count = self.count_columns().max(1);
        [tile_index % column_count, tile_index / column_count]
            .map(|index| index.saturating_mul(self.get_tile_stride()).saturating_add(self.margin))
    }
}

/// Decodes a PNG of any colour type. Returns its width and height, and its RGBA pixels.
pub(crate) fn decode_png(png: impl io::BufRead + io::Seek) -> Result<([u32; 2], Vec<[u8; 4]>), DecodeError> {
    let mut decoder = Decoder::new(png);
    decoder.set_transformations(Transformations::ALPHA | Transformations::STRIP_16);
    let mut reader = decoder.read_info()?;
    let (width, height) = reader.info().size();
    let byte_count = reader
        .output_buffer_size()
        .filter(|_| u64::from(width) * u64::from(height) <= limits::MAX_IN_MEMORY_PIXELS)
        .ok_or_else(|| {
            format!("its {width}x{height} pixels exceed the limit of {}", limits::MAX_IN_MEMORY_PIXELS)
        })?;
    let mut bytes = vec![0; byte_count];
    let pixels = match reader.next_frame(&mut bytes)?.color_type {
        ColorType::GrayscaleAlpha => {
            bytes.as_chunks().0.iter().map(|&[gray, alpha]| [gray, gray, gray, alpha]).collect()
        }
        _ => bytes.as_chunks().0.to_vec(),
    };
    Ok(([width, height], pixels))
}
