//! The errors of the command, and their exit codes.

use std::io;
use std::path::PathBuf;

use super::hints::find_hint;
use crate::{Error, SimdLevel};

/// The result of a subcommand.
pub(super) type Result<T, E = CommandError> = std::result::Result<T, E>;

/// The exit code of a command that succeeded.
pub(super) const EXIT_SUCCESS: u8 = 0;
/// The exit code of a valid request that failed.
const EXIT_FAILURE: u8 = 1;
/// The exit code for invalid arguments or an invalid recipe.
const EXIT_USAGE: u8 = 2;

/// An error from the library, or an invalid use of the command or of the explorer.
#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error(transparent)]
    Library(Error),
    #[error("the environment variable {} is invalid: {message}", SimdLevel::ENVIRONMENT_VARIABLE)]
    InvalidSimdLevel { message: String },
    #[error("cannot start the thread pool: {0}; pass a lower value for --threads")]
    ThreadPool(rayon::ThreadPoolBuildError),
    #[error("cannot get a random seed from the operating system: {0}; pass --seed")]
    RandomSeed(rand::rngs::SysError),
    #[error(
        "--layer was given {} times ({}), but this output contains only one layer: expected at most one --layer",
        .layers.len(), .layers.join(", ")
    )]
    MultipleLayers { layers: Vec<String> },
    #[error("the world is endless: pass --window X,Y,WxH, or a finite width and height with --size WxH")]
    EndlessWorld,
    #[error("--resume cannot read the seed of a bake from {}; pass --seed", .path.display())]
    MissingResumeSeed { path: PathBuf },
    #[error("--seconds {seconds} is invalid: expected a number from 0 to 3600")]
    InvalidDuration { seconds: f64 },
    #[error("{flag} requires a directory as --output, but {} is a .npy array", .path.display())]
    FlagRequiresDirectory { flag: &'static str, path: PathBuf },
    #[error("--packed requires a .npy array as --output, but {} names a directory", .path.display())]
    PackedRequiresArray { path: PathBuf },
    #[error("--frames writes one .png per step, and is invalid {conflict}")]
    InvalidFrameOutput { conflict: String },
    #[error(
        "{flag} does not apply to the stored map {}, which supports only --window, --layer, --theme and \
         --floor-values",
        .path.display()
    )]
    FlagRequiresRecipe { flag: &'static str, path: PathBuf },
    #[error(
        "--floor-values applies to a stored map, but {} is a recipe; set `floor_values` in its `load` step",
        .path.display()
    )]
    FloorValuesRequireMap { path: PathBuf },
    #[error(
        "a view of {width}x{height} pixels and {cell_count} cells is too large: expected at most {max_pixels} pixels \
         and {max_cells} cells"
    )]
    ViewTooLarge { width: u64, height: u64, cell_count: u64, max_pixels: u64, max_cells: u64 },
    #[error(
        "an explorer override cannot change the input file paths or `fallback` of the recipe {}; edit the recipe \
         file instead",
        .path.display()
    )]
    RecipeFilesChanged { path: PathBuf },
    #[error("`stage` = {step_index} is invalid: no step up to that index writes a layer to display")]
    NoLayerAtStage { step_index: usize },
}

impl CommandError {
    /// Returns whether the process that reads the output, such as `head`, closed the pipe.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Library(Error::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn get_exit_code(&self) -> u8 {
        match self {
            Self::Library(error) if !error.is_usage_error() => EXIT_FAILURE,
            _ => EXIT_USAGE,
        }
    }

    /// Returns the message, followed by a `hint:` line if a hint applies.
    pub fn format_with_hint(&self) -> String {
        if let Self::Library(error) = self
            && let Some(hint) = find_hint(error)
        {
            format!("{error}\nhint: {hint}")
        } else {
            self.to_string()
        }
    }
}

impl<E> From<E> for CommandError
where
    Error: From<E>,
{
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}
