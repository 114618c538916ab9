//! Reads a plane, a field or materials from an image, array or text file.

mod binarize;
mod csv;
mod npy;
mod png;
mod text;

use std::fs::File;
use std::path::Path;

use delvegen_core::memory::require_available_memory;

use super::Format;
use crate::assets::Asset;
use crate::assets::classifier::{CellClassifier, convert_read_error};
use crate::text::decode_text;
use crate::{Error, ExportError, Result};

/// Reads the file at `path`, which must be in a single-layer format.
pub(crate) fn read_layer_file(path: &Path, format: Format, classifier: CellClassifier<'_>) -> Result<Asset> {
    let open_file = || File::open(path).map_err(Error::from_io_error(path));
    let read_bytes = || {
        let bytes = std::fs::read(path).map_err(Error::from_io_error(path))?;
        // Decoding may copy the text twice.
        require_available_memory(2 * bytes.len() as u64);
        Ok::<_, Error>(bytes)
    };
    let layer = match format {
        Format::Png => png::read_cells(open_file()?, classifier),
        Format::Npy => npy::read_cells(&open_file()?, classifier),
        Format::Text => text::read_plain_text(&decode_text(&read_bytes()?), classifier),
        Format::Csv => csv::read_cells(&decode_text(&read_bytes()?), classifier),
        Format::MovingAi => text::read_moving_ai(&decode_text(&read_bytes()?), classifier),
        _ => {
            return Err(ExportError::WriteOnlyFormat {
                path: path.into(),
                extension: format.get_extension(),
            }
            .into());
        }
    };
    layer.map_err(|error| convert_read_error(error, path))
}
