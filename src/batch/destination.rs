//! The output location and layout of a batch.

use std::path::{Path, PathBuf};

use crate::codecs::Format;
use crate::files::{InputFiles, has_extension};
use crate::{ArgumentError, BatchError, Result};

/// Extensions of single-file formats that batches do not support. They are rejected as directory names.
const UNSUPPORTED_EXTENSIONS: [&str; 32] = [
    "7z",
    "arrow",
    "bin",
    "bmp",
    "bz2",
    "db",
    "feather",
    "gif",
    "gz",
    "h5",
    "hdf5",
    "jpeg",
    "jpg",
    "jsonl",
    "mat",
    "nc",
    "npz",
    "parquet",
    "pickle",
    "pkl",
    "pt",
    "pth",
    "safetensors",
    "scen",
    "sqlite",
    "tar",
    "tfrecord",
    "tgz",
    "xlsx",
    "zarr",
    "zip",
    "zst",
];

/// The output of a batch.
#[derive(Clone, Copy, Debug)]
pub enum BatchDestination<'a> {
    /// One `.npy` array of `[count, height, width]`, with the manifest in the same directory.
    Array {
        /// The path of the array.
        path: &'a Path,
        /// Whether each row is packed eight cells to a byte, as `numpy.packbits` does.
        packed: bool,
    },
    /// A new or empty directory, which receives one file for each map, and the manifest.
    Directory {
        /// The path of the directory.
        path: &'a Path,
        /// The file format of each map.
        format: Format,
        /// The number of scenarios in a `.scen` file that is written with each map, or 0 for no such file.
        scenarios: usize,
    },
}

impl BatchDestination<'_> {
    /// Returns the format in which the maps are written.
    pub fn get_format(self) -> Format {
        match self {
            Self::Array { .. } => Format::Npy,
            Self::Directory { format, .. } => format,
        }
    }

    /// Returns the paths of the manifest's CSV file and of its JSON summary.
    pub(super) fn get_manifest_paths(self) -> [PathBuf; 2] {
        ["manifest.csv", "manifest.json"].map(|name| match self {
            Self::Array { path, .. } => path.with_extension(name),
            Self::Directory { path, .. } => path.join(name),
        })
    }

    /// Returns an error if the path has the wrong extension, or if writing would replace one of `inputs`.
    pub(super) fn check_path(self, inputs: &InputFiles) -> Result<()> {
        match self {
            Self::Array { path, .. } if has_extension(path, "npy") => {
                inputs.check_output(path)?;
                self.get_manifest_paths().iter().try_for_each(|path| inputs.check_output(path))
            }
            Self::Array { path, .. } => {
                Err(ArgumentError::new_invalid_value("path", path.display(), "a .npy file for an array")
                    .into())
            }
            Self::Directory { path, .. } => {
                let is_file_name = Format::from_path(path).is_ok()
                    || UNSUPPORTED_EXTENSIONS.iter().any(|extension| has_extension(path, extension));
                if is_file_name && !path.is_dir() {
                    return Err(BatchError::UnsupportedExtension { path: path.into() }.into());
                }
                Ok(())
            }
        }
    }
}
