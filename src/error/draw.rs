//! Errors from tiling and from drawing pictures.

use std::path::PathBuf;

/// An invalid request for tiles or for a picture.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DrawError {
    /// The source has no plane named `floor`, from which tiles are computed.
    #[error("tiles require a plane layer named `floor`, but the map's layers are [{}]", .layers.join(", "))]
    MissingFloor {
        /// The names of the source's layers.
        layers: Vec<String>,
    },
    /// The theme requires more tiles than a `u16` tile id can address.
    #[error("the theme requires at least {tile_count} tiles, which exceeds the limit of 65,535")]
    TooManyTiles {
        /// The number of tiles that had been counted when the limit was exceeded.
        tile_count: usize,
    },
    /// The tileset has an image, but no style refers to a tile of it.
    #[error("the `[tileset]` has `image` = {image:?}, but no `[[style]]` has a non-empty `tiles` list")]
    UnusedAtlasImage {
        /// The tileset's `image`.
        image: PathBuf,
    },
    /// The styles refer to tiles of an atlas, but the tileset has no image.
    #[error(
        "the styles use `tiles` up to index {max_index}, but there is no atlas: set `image` in the `[tileset]`"
    )]
    MissingAtlasImage {
        /// The highest tile index that the styles use.
        max_index: usize,
    },
    /// The window of a picture is too wide or has too many cells.
    #[error(
        "a window of {width}x{height} cells is too large for a picture: expected a width of at most {max_width} \
         and at most {max_cells} cells"
    )]
    PictureWindowTooLarge {
        /// The width of the window, in cells.
        width: u64,
        /// The height of the window, in cells.
        height: u64,
        /// The maximum width, in cells.
        max_width: u64,
        /// The maximum number of cells.
        max_cells: u64,
    },
    /// A picture has too many pixels at the requested scale.
    #[error(
        "a picture of {width}x{height} pixels is too large: expected at most {max_side} pixels on each side, \
         {max_pixels} in total and {max_row_pixels} in one row of cells"
    )]
    PictureTooLarge {
        /// The width of the picture, in pixels.
        width: u64,
        /// The height of the picture, in pixels.
        height: u64,
        /// The maximum width and height, in pixels.
        max_side: u64,
        /// The maximum number of pixels.
        max_pixels: u64,
        /// The maximum number of pixels that one row of cells may cover.
        max_row_pixels: u64,
    },
    /// The window is too large for overlays, or for colouring by room or region.
    #[error(
        "the window has {cell_count} cells, which exceeds the limit of {limit} for drawing rooms, regions or overlays"
    )]
    OverlayWindowTooLarge {
        /// The number of cells in the window.
        cell_count: u64,
        /// The maximum number of cells.
        limit: u64,
    },
    /// A contact sheet has too many pixels.
    #[error(
        "a sheet of {map_count} maps has {width}x{height} pixels, which exceeds the limit of {limit} pixels"
    )]
    SheetTooLarge {
        /// The requested number of maps.
        map_count: u64,
        /// The width of the sheet, in pixels.
        width: u64,
        /// The height of the sheet, in pixels.
        height: u64,
        /// The maximum number of pixels.
        limit: u64,
    },
}
