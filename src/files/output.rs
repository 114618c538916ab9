//! Writes files atomically, so that a failed write preserves the previous file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::is_same_file;

use super::{Durability, InputFiles, PartialFile};
use crate::{Error, ExportError, Result};

pub(crate) fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Returns the target of `path` if it is a symbolic link, and otherwise `path`, so that replacing an output
/// preserves the link.
pub(super) fn resolve_symlink(path: &Path) -> PathBuf {
    match fs::read_link(path) {
        Ok(target) => path.canonicalize().unwrap_or_else(|_| path.with_file_name(target)),
        Err(_) => path.into(),
    }
}

/// Returns whether `path` is a FIFO or a device. Such an output is written directly instead of being replaced.
pub(super) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Returns an error if `output` is a directory or is read-only.
pub(super) fn check_writable(output: &Path) -> Result<()> {
    let error = match fs::metadata(output) {
        Ok(metadata) if metadata.is_dir() => io::ErrorKind::IsADirectory.into(),
        Ok(metadata) if metadata.permissions().readonly() => {
            io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only")
        }
        _ => return Ok(()),
    };
    Err(Error::from_io_error(output)(error))
}

/// The buffered writer that receives the contents of an output.
pub(crate) type BufferedOutput<'a> = BufWriter<&'a mut dyn Write>;

/// Calls `write` with a buffered wrapper around `writer`, and then flushes the buffer.
pub(crate) fn write_buffered_output(
    writer: &mut dyn Write,
    write: impl FnOnce(&mut BufferedOutput<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 17, writer);
    write(&mut writer).and_then(|()| writer.flush())
}

/// Replaces `path` with the output of `write`, after that output is complete and synced.
pub(crate) fn save_file(
    path: &Path,
    write: impl FnOnce(&mut BufferedOutput<'_>) -> io::Result<()>,
) -> Result<()> {
    save_file_with_durability(path, Durability::Immediate, write)
}

/// Replaces `path` like [`save_file`], but syncs the file at the time that `durability` specifies.
pub(crate) fn save_file_with_durability(
    path: &Path,
    durability: Durability,
    write: impl FnOnce(&mut BufferedOutput<'_>) -> io::Result<()>,
) -> Result<()> {
    if is_stream(path) {
        let mut stream = File::options().write(true).open(path).map_err(Error::from_io_error(path))?;
        return write_buffered_output(&mut stream, write).map_err(Error::from_stream_error(path));
    }
    let partial = PartialFile::create_file(path)?;
    write_buffered_output(&mut &partial.file, write).map_err(Error::from_stream_error(path))?;
    partial.commit_output(durability)
}

/// Returns the path of `file` relative to the directory that contains `output`.
pub(crate) fn compute_relative_path(file: &Path, output: &Path) -> Result<PathBuf> {
    let output_directory = output.with_file_name(".").canonicalize().map_err(Error::from_io_error(output))?;
    let file = file.canonicalize().map_err(Error::from_io_error(file))?;
    Ok(pathdiff::diff_paths(&file, output_directory).unwrap_or(file))
}

impl InputFiles {
    /// Returns an error if writing `output` would replace one of these files, under any name, or if `output` is
    /// a directory or is read-only.
    pub fn check_output(&self, output: &Path) -> Result<()> {
        // Only regular files are compared, because `is_same_file` opens both files and opening a FIFO blocks.
        for written_path in [output, &PartialFile::get_path(output)].into_iter().filter(|path| path.is_file())
        {
            let is_overwritten =
                |input: &&PathBuf| input.is_file() && is_same_file(input, written_path).unwrap_or(false);
            if let Some(input) = self.get_paths().iter().find(is_overwritten) {
                return Err(ExportError::OutputIsInput { output: output.into(), input: input.clone() }.into());
            }
        }
        check_writable(output)
    }
}
