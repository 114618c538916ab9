//! The error types of the crate.

mod bake;
mod batch;
mod draw;
mod export;
mod live;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use bake::BakeError;
pub use batch::BatchError;
use delvegen_core::error::{ArgumentError, InsufficientCellsError, MemoryError};
use delvegen_engine::{ConstraintViolated, NoFloorError, OpFailed, PlanError, RequirementNotMet};
pub use draw::DrawError;
pub use export::ExportError;
pub use live::LiveError;

/// The result of a fallible function of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason why the contents of a file could not be decoded.
pub(crate) type DecodeError = Box<dyn std::error::Error>;

/// An error from any function of this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The recipe is invalid.
    #[error("{location}{message}")]
    Recipe {
        /// The file, line and step that caused the error.
        location: Box<SourceLocation>,
        /// The description of the error.
        message: String,
    },
    /// An argument, such as a window, a layer name or a count, is invalid.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// The options of a batch are invalid.
    #[error(transparent)]
    Batch(#[from] BatchError),
    /// A request for tiles, geometry or a picture is invalid.
    #[error(transparent)]
    Draw(#[from] DrawError),
    /// A request to export or read a map is invalid.
    #[error(transparent)]
    Export(#[from] ExportError),
    /// An operation on a bake or a world file is invalid.
    #[error(transparent)]
    Bake(#[from] BakeError),
    /// An operation on a live world or a save is invalid.
    #[error(transparent)]
    Live(#[from] LiveError),
    /// The request does not fit in memory.
    #[error(transparent)]
    Memory(#[from] MemoryError),
    /// The map has too few floor cells for the requested scenarios or agents.
    #[error(transparent)]
    TooFewCells(InsufficientCellsError),
    /// Every attempt produced a map with no floor cells.
    #[error("{cause}; {}", format_size_hint(*.smallest_size))]
    NoFloor {
        /// The step that requires floor cells, and the bounds of the map.
        cause: NoFloorError,
        /// The smallest enlarged width and height at which this seed produces floor cells, or `None` if none was found.
        smallest_size: Option<(u64, u64)>,
    },
    /// No attempt met the recipe's requirements.
    #[error("{0}. Widen that range, change the steps, or increase `tries`")]
    RequirementNotMet(RequirementNotMet),
    /// Every attempt at a map or a sector violated a rule.
    #[error("{0}. Change the recipe or the size, or add a `[fallback]`")]
    ConstraintViolated(Box<ConstraintViolated>),
    /// An op of a custom step returned an error.
    #[error(transparent)]
    OpFailed(Box<OpFailed>),
    /// A unique batch found fewer distinct maps than were requested.
    #[error(
        "`count` = {requested} distinct maps were requested, but the recipe produced only {found} at \
         {width}x{height}, followed by {consecutive_duplicates} consecutive duplicates"
    )]
    TooFewMaps {
        /// The requested number of maps.
        requested: u64,
        /// The number of distinct maps that were found.
        found: u64,
        /// The width of each map.
        width: u64,
        /// The height of each map.
        height: u64,
        /// The number of consecutive duplicates after which the search stopped.
        consecutive_duplicates: u64,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", .path.display())]
    Io {
        /// The path of the file.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// The contents of a file do not match the expected format.
    #[error("{}: {message}", .path.display())]
    Format {
        /// The path of the file.
        path: PathBuf,
        /// The description of the error, and its position in the file.
        message: String,
    },
    /// A layer that was passed to a [`MapBuilder`](crate::MapBuilder) has an invalid value.
    #[error("the layer `{name}` is invalid: {message}")]
    InvalidLayer {
        /// The name of the layer.
        name: String,
        /// A description of the invalid value, its position and the expected values.
        message: String,
    },
    /// The conventions of a map's format do not determine which of its cells are floor.
    #[error(
        "{}: it is ambiguous which cells are floor: the file contains {values}.{format_hint} List the values that are floor in `floor_values`",
        .path.display()
    )]
    AmbiguousMap {
        /// The path of the map file.
        path: PathBuf,
        /// The distinct values in the file, each with the position of its first cell.
        values: String,
        /// A hint for this format, with a leading space, or an empty string.
        format_hint: &'static str,
    },
    /// A world file or a save is truncated or fails a checksum.
    #[error("{} is corrupt: {message}", .path.display())]
    Corrupt {
        /// The path of the file.
        path: PathBuf,
        /// The description of the error, and its position in the file.
        message: String,
    },
    /// The request requires a Cargo feature that is disabled in this build.
    #[error("{action} requires the Cargo feature `{feature}` of delvegen")]
    FeatureDisabled {
        /// A description of the requested operation.
        action: String,
        /// The name of the feature.
        feature: &'static str,
    },
    /// A save requires custom steps that are not registered.
    #[error(
        "{}: the recipe uses custom steps that are not registered: `{}`; open it with a program that registers them",
        .path.display(), .ops.join("`, `")
    )]
    MissingSteps {
        /// The path of the save.
        path: PathBuf,
        /// The `op` of each missing step.
        ops: Vec<String>,
    },
    /// A bake was interrupted before it finished.
    #[error("{} is an unfinished bake; resume the same bake to complete it", .0.display())]
    Unfinished(PathBuf),
    /// The job's [`CancellationToken`](crate::CancellationToken) was cancelled.
    #[error("{}", delvegen_core::Error::Cancelled)]
    Cancelled,
    /// The file system has too little free space for the output.
    #[error("{}: not enough disk space: the output requires {:.2} GiB, but {:.2} GiB are available", .path.display(), to_gibibytes(*.needed), to_gibibytes(u128::from(*.available)))]
    DiskSpace {
        /// The path of the output file.
        path: PathBuf,
        /// The size of the output in bytes.
        needed: u128,
        /// The free space in bytes.
        available: u64,
    },
}

fn to_gibibytes(bytes: u128) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

fn format_size_hint(smallest_size: Option<(u64, u64)>) -> String {
    match smallest_size {
        Some((width, height)) => format!(
            "increase `size`: with the shorter sides enlarged, the smallest size that has floor with this seed is {width}x{height}"
        ),
        None => "the preceding steps must produce at least one floor cell".into(),
    }
}

/// The category of an [`Error`], which the language bindings map to status codes and exception types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An argument is invalid.
    Request,
    /// The recipe is invalid.
    Recipe,
    /// The request does not fit in memory.
    TooLarge,
    /// Generation failed for this seed, or produced too few maps or floor cells.
    NoMap,
    /// A file could not be read or written, or the job was cancelled.
    Io,
    /// A file is corrupt or incomplete, has the wrong format, or belongs to a different world.
    File,
}

impl Error {
    /// Returns the category of the error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Argument(_)
            | Self::FeatureDisabled { .. }
            | Self::Batch(_)
            | Self::Draw(_)
            | Self::Export(_)
            | Self::Bake(_)
            | Self::Live(_) => ErrorKind::Request,
            Self::Recipe { .. } => ErrorKind::Recipe,
            Self::Memory(_) => ErrorKind::TooLarge,
            Self::NoFloor { .. }
            | Self::RequirementNotMet(_)
            | Self::ConstraintViolated(_)
            | Self::OpFailed(_)
            | Self::TooFewMaps { .. }
            | Self::TooFewCells(_) => ErrorKind::NoMap,
            Self::InvalidLayer { .. } => ErrorKind::Request,
            Self::Io { .. } | Self::DiskSpace { .. } | Self::Cancelled => ErrorKind::Io,
            Self::AmbiguousMap { .. } | Self::MissingSteps { .. } => ErrorKind::File,
            Self::Format { .. } | Self::Corrupt { .. } | Self::Unfinished(_) => ErrorKind::File,
        }
    }

    /// Returns `true` if the request or the recipe is invalid, and `false` if a valid job failed.
    pub fn is_usage_error(&self) -> bool {
        matches!(self.kind(), ErrorKind::Recipe | ErrorKind::Request | ErrorKind::TooLarge)
    }

    /// Returns a function for `map_err` that extracts the [`Error`] that an I/O error wraps, and converts any other I/O
    /// error with [`Self::from_io_error`].
    pub(crate) fn from_stream_error(path: &Path) -> impl Fn(io::Error) -> Self {
        |error| error.downcast().unwrap_or_else(Self::from_io_error(path))
    }

    /// Returns a function for `map_err` that converts an I/O error to [`Self::Io`] with `path`.
    pub(crate) fn from_io_error(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// The location of an error in a recipe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceLocation {
    /// The file path, preset name or override that contains the error.
    pub source: Option<String>,
    /// The one-based line number.
    pub line: Option<usize>,
    /// The id of the step that caused the error.
    pub step: Option<String>,
}

impl SourceLocation {
    pub(crate) fn into_error(self, message: impl Into<String>) -> Error {
        Error::Recipe { location: Box::new(self), message: message.into() }
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.source, self.line) {
            (Some(source), Some(line)) => write!(f, "{source}:{line}: ")?,
            (Some(source), None) => write!(f, "{source}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if let Some(step) = &self.step {
            write!(f, "step `{step}`: ")?;
        }
        Ok(())
    }
}

impl From<delvegen_core::Error> for Error {
    fn from(error: delvegen_core::Error) -> Self {
        match error {
            delvegen_core::Error::Argument(error) => Self::Argument(error),
            delvegen_core::Error::Memory(error) => Self::Memory(error),
            delvegen_core::Error::TooFewCells(error) => Self::TooFewCells(error),
            delvegen_core::Error::Cancelled => Self::Cancelled,
        }
    }
}

impl From<delvegen_engine::Error> for Error {
    fn from(error: delvegen_engine::Error) -> Self {
        match error {
            delvegen_engine::Error::Core(error) => error.into(),
            delvegen_engine::Error::Plan(PlanError { step_id, error }) => {
                SourceLocation { step: step_id, ..SourceLocation::default() }.into_error(error.to_string())
            }
            delvegen_engine::Error::NoFloor(cause) => Self::NoFloor { cause, smallest_size: None },
            delvegen_engine::Error::RequirementNotMet(error) => Self::RequirementNotMet(error),
            delvegen_engine::Error::ConstraintViolated(error) => Self::ConstraintViolated(error),
            delvegen_engine::Error::OpFailed(error) => Self::OpFailed(error),
        }
    }
}
