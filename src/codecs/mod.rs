//! The encoders and decoders of map files. The public module `formats` re-exports them.

mod atlas_file;
mod export;
mod json;
mod json_features;
mod json_geography;
mod json_geometry;
mod json_relative;
mod json_stream;
#[cfg(feature = "editors")]
mod ldtk;
#[cfg(feature = "editors")]
mod ldtk_definitions;
#[cfg(feature = "editors")]
mod ldtk_iids;
mod npy;
#[cfg(feature = "editors")]
mod objects;
mod options;
mod png;
#[cfg(feature = "editors")]
pub(crate) mod polyline;
mod read;
mod scen;
mod text;
#[cfg(feature = "editors")]
mod tiled;
#[cfg(feature = "editors")]
mod tiled_properties;
mod transformed;

use std::io;
use std::path::Path;

use delvegen_core::error::find_by_name;
use delvegen_core::grid::BitPlane;
pub use export::Export;
pub(crate) use export::MAX_BAND_BITS;
pub use json::{build_map_schema, serialize_features};
pub(crate) use npy::build_npy_header;
pub(crate) use read::read_layer_file;
pub(crate) use scen::{read_numbered_rows, write_scenarios};
pub use scen::{read_scenarios, save_scenarios};

use crate::{ArgumentError, Error, ExportError, Layer, LayerKind, Rect, Result, files};

/// A map file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.dlv`: a baked world.
    World,
    /// `.png`: a plane as light floor and dark wall, a field as 16-bit greyscale, or materials as a palette image.
    Png,
    /// `.npy`: `bool`, `float32` or `uint8`, with the shape `[height, width]`.
    Npy,
    /// `.txt`: `.` for floor and `#` for wall.
    Text,
    /// `.csv`: 1 for floor and 0 for wall, or the values of a field.
    Csv,
    /// `.map`: a MovingAI grid, with `.` for floor and `@` for wall.
    MovingAi,
    /// `.json`: rooms, links, corridors, doors and entities, with the floor as text.
    Json,
    /// `.tmx`: a map for Tiled, as XML.
    Tmx,
    /// `.tmj`: a map for Tiled, as JSON.
    Tmj,
    /// `.ldtk`: a project for LDtk.
    Ldtk,
    /// `.dls`: a save file of a live world.
    Save,
}

impl Format {
    const EXTENSIONS: [(&str, Self); 11] = [
        ("dlv", Self::World),
        ("png", Self::Png),
        ("npy", Self::Npy),
        ("txt", Self::Text),
        ("csv", Self::Csv),
        ("map", Self::MovingAi),
        ("json", Self::Json),
        ("tmx", Self::Tmx),
        ("tmj", Self::Tmj),
        ("ldtk", Self::Ldtk),
        ("dls", Self::Save),
    ];

    /// Returns the format that the extension of `path` identifies, ignoring case.
    ///
    /// # Errors
    ///
    /// Returns [`ExportError::UnknownExtension`] if the extension is missing or unknown.
    pub fn from_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        find_by_name("extension", &extension, &Self::EXTENSIONS)
            .map_err(|reason| ExportError::UnknownExtension { path: path.into(), reason }.into())
    }

    /// Returns the file extension, without the leading dot.
    pub fn get_extension(self) -> &'static str {
        Self::EXTENSIONS[self as usize].0
    }

    /// Returns whether this is a level editor's format, which has tile layers and objects.
    pub(crate) fn is_tile_map(self) -> bool {
        matches!(self, Self::Tmx | Self::Tmj | Self::Ldtk)
    }

    /// Returns an error if a layer of `kind` that covers `rect` cannot be exported in this format.
    fn check_layer(self, kind: LayerKind, rect: Rect) -> Result<()> {
        match (self, kind) {
            (Self::World, _) => Err(ExportError::WorldFileOutput.into()),
            (format, _) if format.is_tile_map() && !cfg!(feature = "editors") => {
                Err(Error::FeatureDisabled {
                    action: format!("writing a .{} file", self.get_extension()),
                    feature: "editors",
                })
            }
            (Self::Save, _) => Err(ExportError::SaveFileOutput.into()),
            (Self::Text, LayerKind::Field) | (Self::MovingAi, LayerKind::Field | LayerKind::Materials) => {
                Err(ExportError::UnsupportedLayerKind { kind, extension: self.get_extension() }.into())
            }
            (Self::Png, _) => {
                let longer_side = rect.width().max(rect.height());
                Ok(ArgumentError::check_limit(
                    "the PNG's longer side in pixels",
                    longer_side,
                    i32::MAX as u64,
                )?)
            }
            _ => Ok(()),
        }
    }
}

impl std::str::FromStr for Format {
    type Err = Error;

    /// Parses a file extension, with or without the leading dot.
    fn from_str(extension: &str) -> Result<Self> {
        Ok(find_by_name("extension", extension.trim_start_matches('.'), &Self::EXTENSIONS)?)
    }
}

/// A callback that receives one band of rows of a layer.
type BandCallback<'a> = &'a mut dyn FnMut(Layer<'_>) -> io::Result<()>;

/// A layer that is read one band of rows at a time, from top to bottom.
#[derive(Clone, Copy)]
struct LayerStream<'a> {
    /// An arbitrary part of the layer, which provides its kind and palette.
    metadata: Layer<'a>,
    rect: Rect,
    /// Passes each band to a callback. An [`Error`] from the source is wrapped in the [`io::Error`].
    for_each_band: &'a dyn Fn(BandCallback<'_>) -> io::Result<()>,
}

impl LayerStream<'_> {
    /// Writes the layer in `format`, which must be a single-layer format.
    fn write_layer(self, format: Format, writer: &mut files::BufferedOutput<'_>) -> io::Result<()> {
        match format {
            Format::Png => png::write_layer(self, writer),
            Format::Npy => npy::write_layer(self, writer),
            Format::MovingAi => text::write_moving_ai(self, writer),
            Format::Csv => text::write_csv(self, writer),
            Format::Text => text::write_plain_text(self, writer),
            _ => {
                let kind = self.metadata.get_kind();
                Err(Error::from(ExportError::UnsupportedLayerKind {
                    kind,
                    extension: format.get_extension(),
                })
                .into())
            }
        }
    }
}

/// Converts the rows of a plane to text with a lookup table that expands each 8 cells to `N` bytes.
struct BitExpansionTable<const N: usize> {
    entries: Box<[[u8; N]; 256]>,
    row_buffer: Vec<[u8; N]>,
}

impl<const N: usize> BitExpansionTable<N> {
    /// Builds the table from the text of one wall cell and one floor cell, each `N / 8` bytes long.
    fn new(wall_text: &[u8], floor_text: &[u8]) -> Self {
        let cell_len = wall_text.len();
        let expand_byte = |byte: usize| {
            std::array::from_fn(|index| {
                [wall_text, floor_text][byte >> (index / cell_len) & 1][index % cell_len]
            })
        };
        Self { entries: Box::new(std::array::from_fn(expand_byte)), row_buffer: Vec::new() }
    }

    /// Passes the text of each row of `plane` to `write_row`.
    fn expand_rows(
        &mut self,
        plane: &BitPlane,
        mut write_row: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        for row in plane.iter_rows() {
            self.row_buffer.clear();
            self.row_buffer.extend(
                bytemuck::cast_slice::<u64, u8>(row).iter().map(|&byte| self.entries[usize::from(byte)]),
            );
            write_row(&self.row_buffer.as_flattened()[..plane.rect().width() as usize * (N / 8)])?;
        }
        Ok(())
    }
}
