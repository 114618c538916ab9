//! Hints that name command-line flags. Library error messages omit flags, because the bindings share those messages.

use crate::picture::Coloring;
use crate::{ArgumentError, BakeError, BatchError, DrawError, Error, ExportError, MemoryError};

/// Returns the hint that is printed after the message of `error`, if there is one.
pub(super) fn find_hint(error: &Error) -> Option<String> {
    let hint = match error {
        Error::Argument(ArgumentError::UnknownName { category: Coloring::ERROR_CATEGORY, .. }) => {
            "to colour by material or biome, select that layer with --layer"
        }
        Error::Batch(BatchError::ExportOptionsForArray { .. }) => {
            "pass a directory as --output, with --format npy for one array per map"
        }
        Error::Draw(DrawError::PictureWindowTooLarge { .. } | DrawError::OverlayWindowTooLarge { .. }) => {
            "pass a smaller --window"
        }
        Error::Draw(DrawError::PictureTooLarge { .. }) => {
            "decrease --scale, or set a maximum size with --fit"
        }
        Error::Draw(DrawError::SheetTooLarge { .. }) => "decrease --count, --scale or --fit",
        Error::AmbiguousMap { .. } => "list the values that are floor with --floor-values",
        Error::Export(ExportError::FieldOutOfRange { min, max }) => {
            return Some(format!("pass --value-range {min},{max}"));
        }
        Error::Export(ExportError::WindowTooLarge { .. }) => "pass a smaller --window",
        Error::Export(ExportError::UnsupportedTileIds { .. }) => {
            "for a batch, pass --format npy; to draw the tiles in a .png, pass --tiles"
        }
        Error::Export(ExportError::WorldFileOutput) => "write a .dlv file with `delvegen bake`",
        Error::Bake(BakeError::ResumeMismatch { .. }) => {
            "pass the flags of the original bake, including --shard, or omit --resume to replace the file"
        }
        Error::Bake(BakeError::InconsistentShards { .. }) => {
            "bake every shard with the same flags, and the same N in --shard I/N"
        }
        Error::Bake(BakeError::UnmergedShard { .. }) => "run `delvegen merge` on all shards of the bake",
        Error::Bake(BakeError::InvalidExtension { .. }) => {
            "use `generate` or `export` to write a format other than .dlv"
        }
        Error::MissingSteps { .. } => {
            "use the command of the program that wrote the save, which passes its steps to \
             `delvegen::cli::run_command_with_registry`"
        }
        Error::Unfinished(_) => "run the same `bake` command with --resume",
        Error::Memory(MemoryError::TooLarge { .. }) => {
            "use `bake` to write a world of any size to disk, and `export --window` to read part of it"
        }
        _ => return None,
    };
    Some(hint.into())
}
