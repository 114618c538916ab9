//! Errors from validating a batch and its destination.

use std::path::PathBuf;

use delvegen_core::LayerKind;

/// An invalid batch request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// A unique batch does not start at candidate 0.
    #[error(
        "`first` = {first} is invalid with `unique`: expected 0, because each candidate is compared with all earlier ones"
    )]
    UniqueWithOffset {
        /// The index of the first candidate.
        first: u64,
    },
    /// `unique` is set for a batch that is written to a buffer.
    #[error("`unique` is not supported for a batch in memory; write the batch to a file")]
    UniqueInMemory,
    /// The output buffer is too small for the batch.
    #[error("the output buffer has {actual} bytes, but {map_count} maps require {required}")]
    BufferTooSmall {
        /// The number of maps.
        map_count: u64,
        /// The size of all maps, in bytes.
        required: u128,
        /// The size of the buffer, in bytes.
        actual: usize,
    },
    /// Export options are set for an array, which stores only the untransformed layer.
    #[error(
        "{}: an array stores the layer `{layer}` unchanged, without export options such as tile ids or `flip_y`; \
         write the batch to a directory",
        .path.display()
    )]
    ExportOptionsForArray {
        /// The path of the array.
        path: PathBuf,
        /// The layer that the array would store.
        layer: String,
    },
    /// Scenarios were combined with an export option that transforms the map's cells.
    #[error(
        "`scenarios` = {scenario_count} is invalid with `flip_y`, `tiles`, `scale`, `fit`, `color` or `overlay`: \
         scenarios require the untransformed cells of the map"
    )]
    ScenariosWithTransform {
        /// The requested number of scenarios for each map.
        scenario_count: usize,
    },
    /// Bit packing or scenarios were requested for a layer that is not a plane.
    #[error("`packed` and `scenarios` require a plane, but the layer `{layer}` is a {kind}")]
    LayerNotPlane {
        /// The name of the layer.
        layer: String,
        /// The kind of the layer.
        kind: LayerKind,
    },
    /// The output path has the extension of a file format in which a batch cannot be written.
    #[error(
        "{}: a batch is written to one .npy array or to a directory, not to a .{} file",
        .path.display(),
        .path.extension().unwrap_or_default().display()
    )]
    UnsupportedExtension {
        /// The output path.
        path: PathBuf,
    },
    /// The output directory already contains files.
    #[error("the output directory {} is not empty; remove it, or choose another directory", .path.display())]
    DirectoryNotEmpty {
        /// The output directory.
        path: PathBuf,
    },
    /// The output directory contains a batch that failed or was interrupted.
    #[error(
        "the output directory {} contains an incomplete batch; remove it, or choose another directory",
        .path.display()
    )]
    IncompleteBatch {
        /// The output directory.
        path: PathBuf,
    },
}
