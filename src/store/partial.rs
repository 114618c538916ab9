//! Creation, resumption and publication of the partial file that a bake or a merge writes.

use std::path::Path;

use super::header::{Header, STATE_DONE, STATE_OFFSET};
use super::layout::FileLayout;
use crate::files::{Durability, InputFiles, PartialFile, has_extension};
use crate::{BakeError, Error, Result};

/// Returns an error unless `output_path` has the extension `.dlv` and can be replaced.
pub(super) fn check_output_path(output_path: &Path, inputs: &InputFiles) -> Result<()> {
    // A file with another extension is probably not a world file, so it must not be replaced.
    if !has_extension(output_path, "dlv") {
        return Err(BakeError::InvalidExtension { path: output_path.into() }.into());
    }
    inputs.check_output(output_path)
}

/// Opens the partial file at its full length, and returns whether it contains tiles from an earlier run of the same
/// bake. A partial file of a different bake is an error if `must_resume` is true, and is otherwise replaced.
pub(super) fn open_partial_file(
    output_path: &Path,
    header: &Header,
    must_resume: bool,
) -> Result<(PartialFile, bool)> {
    let mut partial_file = PartialFile::open_file(output_path)?;
    let existing_header =
        Header::from_reader(&partial_file.file).ok().map(|(existing_header, _)| existing_header);
    if must_resume && let Some(existing_header) = &existing_header {
        check_same_bake(&partial_file.path, existing_header, header)?;
    }
    let has_tiles =
        existing_header.is_some_and(|existing_header| existing_header.find_mismatch(header).is_none());
    if !has_tiles {
        partial_file.keep_on_drop = false;
        partial_file.file.set_len(0).map_err(Error::from_io_error(output_path))?;
    }
    partial_file.reserve_space(&header.to_bytes(), header.compute_layout().compute_fixed_length())?;
    Ok((partial_file, has_tiles))
}

/// Truncates `partial_file` to `file_length` and syncs its data, then sets its state to `DONE` and renames it to the
/// output path.
pub(super) fn finalize_partial_file(
    partial_file: PartialFile,
    layout: &FileLayout,
    file_length: u64,
) -> Result<()> {
    let mark_done = || {
        partial_file.file.set_len(file_length)?;
        if layout.has_features {
            partial_file.write_bytes_at(layout.get_length_field_range().start, &file_length.to_le_bytes())?;
        }
        partial_file.file.sync_data()?;
        partial_file.write_bytes_at(STATE_OFFSET, &STATE_DONE)
    };
    mark_done().map_err(Error::from_io_error(&partial_file.output))?;
    partial_file.commit_output(Durability::Immediate)
}

/// Returns an error unless `actual`, the header of the file at `path`, belongs to the same bake as `expected`.
pub(super) fn check_same_bake(path: &Path, actual: &Header, expected: &Header) -> Result<()> {
    match actual.find_mismatch(expected) {
        Some(property) => {
            Err(BakeError::ResumeMismatch { path: path.into(), property: property.get_description() }.into())
        }
        None => Ok(()),
    }
}
