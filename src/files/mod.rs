//! Input files, memory maps and atomic output.

#[cfg(feature = "file-output")]
mod flusher;
mod inputs;
#[cfg(feature = "file-output")]
pub(crate) mod mapping;
#[cfg(feature = "file-output")]
mod output;
#[cfg(feature = "file-output")]
mod partial;
#[cfg(feature = "file-output")]
mod sync;

use std::path::Path;

pub(crate) use inputs::InputFiles;
#[cfg(feature = "file-output")]
pub(crate) use {
    flusher::Flusher,
    output::*,
    partial::PartialFile,
    sync::{Durability, sync_deferred_files, sync_parent_directory},
};

pub(crate) fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}
