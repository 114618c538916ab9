//! Reads a layer from a NumPy `.npy` array.

use std::fs::File;
use std::io::{Read, Seek};

use serde::Deserialize;

use crate::BitPlane;
use crate::assets::classifier::CellClassifier;
use crate::assets::{ArrayLayout, Asset};
use crate::error::DecodeError;
use crate::files::mapping;

#[derive(Deserialize)]
struct NpyHeader {
    descr: serde_json::Value,
    fortran_order: bool,
    shape: Vec<u64>,
}

/// Reads the header, or returns `None` if it is invalid. The header is a Python dictionary literal, which is
/// converted to JSON by string replacement.
fn read_header(file: &mut impl Read) -> Option<NpyHeader> {
    // The prefix is the 6-byte magic string, followed by the major and minor version.
    let mut prefix = [0; 8];
    file.read_exact(&mut prefix).ok()?;
    if !prefix.starts_with(b"\x93NUMPY") {
        return None;
    }
    let mut length_bytes = [0; 4];
    let length_size = if prefix[6] == 1 { 2 } else { 4 };
    file.read_exact(&mut length_bytes[..length_size]).ok()?;
    let mut text = String::new();
    file.take(u32::from_le_bytes(length_bytes).min(1 << 20).into()).read_to_string(&mut text).ok()?;
    let replacements = [
        (" ", ""),
        ("'", "\""),
        ("(", "["),
        (")", "]"),
        (",]", "]"),
        (",}", "}"),
        ("True", "true"),
        ("False", "false"),
    ];
    serde_json::from_str(&replacements.iter().fold(text, |text, (python, json)| text.replace(python, json)))
        .ok()
}

/// Reads any two-dimensional array of numbers or booleans.
pub(super) fn read_cells(mut file: &File, classifier: CellClassifier<'_>) -> Result<Asset, DecodeError> {
    let header = read_header(&mut file)
        .ok_or("the file is not a NumPy array, or its header is corrupt: expected a `.npy` header")?;
    let dtype = header.descr.as_str().map_or_else(|| header.descr.to_string(), Into::into);
    let layout = ArrayLayout::parse_description(&dtype, &header.shape, header.fortran_order)?;
    BitPlane::check_size(layout.rect)?;
    let data_offset = file.stream_position()?;
    let expected_bytes = layout.rect.count_cells() * u64::from(layout.element_size);
    let actual_bytes = file.metadata()?.len().saturating_sub(data_offset);
    if actual_bytes < expected_bytes {
        let (height, width) = (header.shape[0], header.shape[1]);
        return Err(format!(
            "the file is truncated: it has {actual_bytes} bytes of data; expected {expected_bytes} for {width}x{height} cells"
        )
        .into());
    }
    layout.decode_elements(&mapping::map_range(file, data_offset..data_offset + expected_bytes)?, classifier)
}
