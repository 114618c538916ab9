//! The temporary file to which an output is written before it is renamed to the output path.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::sync::{Durability, check_close, sync_parent_directory};
use super::{append_suffix, check_writable, is_stream, mapping, resolve_symlink};
use crate::{Error, ExportError, Result};

/// The file `OUTPUT.partial`, locked against other writers. It is renamed to `OUTPUT` only after it is complete.
pub(crate) struct PartialFile {
    pub file: File,
    pub path: PathBuf,
    pub output: PathBuf,
    /// Whether the file remains on disk when this value is dropped.
    pub keep_on_drop: bool,
    /// Whether the file system has allocated space for the full length of the file.
    is_allocated: bool,
}

impl PartialFile {
    /// Returns the path of the partial file for `output`.
    pub fn get_path(output: &Path) -> PathBuf {
        append_suffix(&resolve_symlink(output), ".partial")
    }

    /// Creates an empty partial file for `output`, which is removed on drop unless it has been committed.
    pub fn create_file(output: &Path) -> Result<Self> {
        let mut partial = Self::open_file(output)?;
        partial.keep_on_drop = false;
        partial.file.set_len(0).map_err(Error::from_io_error(output))?;
        Ok(partial)
    }

    /// Opens or creates the partial file for `output`, and preserves any contents from a previous run.
    pub fn open_file(output: &Path) -> Result<Self> {
        check_writable(output)?;
        if is_stream(output) {
            return Err(ExportError::NotRegularFile { path: output.into() }.into());
        }
        let path = Self::get_path(output);
        let file = open_and_lock_file(&path).map_err(Error::from_io_error(output))?;
        if let Ok(existing_metadata) = fs::metadata(output) {
            // The error is ignored because some file systems do not support permissions.
            let _ = file.set_permissions(existing_metadata.permissions());
        }
        let is_kept = file.metadata().map_err(Error::from_io_error(output))?.len() > 0;
        Ok(Self { file, path, output: resolve_symlink(output), keep_on_drop: is_kept, is_allocated: false })
    }

    /// Writes `header`, and extends the file to at least `length` bytes.
    #[cfg(not(target_family = "wasm"))]
    pub fn reserve_space(&mut self, header: &[u8], length: u128) -> Result<()> {
        use fs4::FileExt;
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};

        let available = fs4::available_space(&self.path)
            .and_then(|free_bytes| Ok(free_bytes.saturating_add(self.file.allocated_size()?)))
            .unwrap_or(i64::MAX as u64);
        if length > available.into() {
            return Err(Error::DiskSpace { path: self.output.clone(), needed: length, available });
        }
        let extend_file = |length: u64| {
            self.write_bytes_at(0, header)?;
            let is_allocated = match self.file.allocate(length) {
                Ok(()) => true,
                Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                    return Err(error);
                }
                // File systems that do not support preallocation return various error codes.
                Err(_) => false,
            };
            self.file.set_len(length.max(self.file.metadata()?.len()))?;
            Ok(is_allocated)
        };
        self.is_allocated = extend_file(length as u64).map_err(Error::from_io_error(&self.output))?;
        Ok(())
    }

    #[cfg(target_family = "wasm")]
    pub fn reserve_space(&mut self, _header: &[u8], _length: u128) -> Result<()> {
        Err(Error::from_io_error(&self.output)(io::ErrorKind::Unsupported.into()))
    }

    pub fn write_bytes_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        (&self.file).write_all(bytes)
    }

    /// Calls `fill` to overwrite the bytes in `range`, which must be within the reserved length.
    ///
    /// The range is memory-mapped only if its space is allocated, because writing to a mapping on a full disk
    /// raises SIGBUS.
    pub fn fill_range<T>(&self, range: Range<u64>, fill: impl FnOnce(&mut [u8]) -> T) -> io::Result<T> {
        if self.is_allocated {
            let mut mapped = mapping::map_range_mut(&self.file, range)?;
            let result = fill(&mut mapped);
            // On Windows, syncing a file covers only the mapped pages that were flushed.
            mapped.flush_async()?;
            return Ok(result);
        }
        // Callers cast the bytes to `u64` words, so the buffer must have the alignment of `u64`.
        let length = (range.end - range.start) as usize;
        let mut words = vec![0u64; length.div_ceil(8)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..length];
        let result = fill(bytes);
        self.write_bytes_at(range.start, bytes)?;
        Ok(result)
    }

    /// Syncs the file, and returns any delayed write error.
    pub fn sync_to_disk(&self, durability: Durability) -> Result<()> {
        if durability.needs_sync() {
            self.file.sync_all().map_err(Error::from_io_error(&self.output))?;
        }
        check_close(&self.file).map_err(Error::from_io_error(&self.output))
    }

    /// Renames the file to the output path. The caller must first call [`Self::sync_to_disk`].
    pub fn rename_to_output(mut self, durability: Durability) -> Result<()> {
        fs::rename(&self.path, &self.output).map_err(Error::from_io_error(&self.output))?;
        self.keep_on_drop = true;
        if durability.needs_sync() {
            sync_parent_directory(&self.output).map_err(Error::from_io_error(&self.output))?;
        }
        Ok(())
    }

    /// Syncs the file and replaces the output with it.
    pub fn commit_output(self, durability: Durability) -> Result<()> {
        self.sync_to_disk(durability)?;
        self.rename_to_output(durability)
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if !self.keep_on_drop {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn open_and_lock_file(path: &Path) -> io::Result<File> {
    // A symbolic or hard link is removed, because writing through it would modify another file.
    if fs::symlink_metadata(path).is_ok_and(|metadata| !is_single_link_file(&metadata)) {
        fs::remove_file(path)?;
    }
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Any other error means that the file system does not support locks.
    let is_locked_elsewhere = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    // Another writer may have renamed or replaced the file before the lock was acquired.
    let is_current = fs::symlink_metadata(path).is_ok_and(|metadata| is_single_link_file(&metadata))
        && Handle::from_path(path).ok() == Some(Handle::from_file(file.try_clone()?)?);
    if is_locked_elsewhere || !is_current {
        return Err(io::Error::other("another delvegen process is writing this file"));
    }
    Ok(file)
}

/// Returns whether `metadata` describes a regular file with no other hard links.
fn is_single_link_file(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(metadata) > 1 {
        return false;
    }
    metadata.is_file()
}
