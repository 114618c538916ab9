//! Syncs written files and directories to disk.

use std::fs::File;
use std::io;
use std::path::Path;

/// The time at which a written file is synced to disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// The file is synced before its rename, and its directory is synced after the rename.
    Immediate,
    /// The caller writes many files and then calls [`sync_deferred_files`], which is much faster than syncing
    /// each file.
    Deferred,
}

impl Durability {
    /// Returns whether each file must be synced individually. Only Linux can sync an entire file system and
    /// report its write errors.
    pub(super) fn needs_sync(self) -> bool {
        self == Self::Immediate || !cfg!(target_os = "linux")
    }
}

/// Syncs every file that was written with [`Durability::Deferred`] to the file system of `marker`, which must
/// have been opened before they were written, because only write errors after that time are reported.
pub(crate) fn sync_deferred_files(marker: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(marker)?;
    marker.sync_all()
}

/// Syncs the directory entry of `path`, if the platform can open and sync a directory.
pub(crate) fn sync_parent_directory(path: &Path) -> io::Result<()> {
    let Ok(directory) = File::open(path.with_file_name(".")) else { return Ok(()) };
    match directory.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        result => result,
    }
}

/// Returns any error that closing `file` would report, which dropping it discards. Network file systems report
/// delayed write errors on each `close`, so closing a duplicate suffices and keeps the file's lock.
#[cfg(unix)]
#[allow(unsafe_code)]
pub(super) fn check_close(file: &File) -> io::Result<()> {
    use std::os::fd::IntoRawFd;

    let descriptor = file.try_clone()?.into_raw_fd();
    // SAFETY: the descriptor is open, and nothing else owns it or uses it afterwards.
    Ok(unsafe { rustix::io::try_close(descriptor) }?)
}

#[cfg(not(unix))]
pub(super) fn check_close(_file: &File) -> io::Result<()> {
    Ok(())
}
