//! Errors for invalid requests to bake, merge or read a world file.

use std::path::PathBuf;

use crate::Rect;

/// An invalid request to bake, merge or read a world file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BakeError {
    /// The output path does not have the extension `.dlv`.
    #[error("the output path {} is invalid for a world file: expected the extension .dlv", .path.display())]
    InvalidExtension {
        /// The output path.
        path: PathBuf,
    },
    /// The file to resume belongs to a different bake.
    #[error(
        "cannot resume {}: it was started with a different {property}, and `resume` = true prevents overwriting it",
        .path.display()
    )]
    ResumeMismatch {
        /// The existing file.
        path: PathBuf,
        /// The first property that differs, such as `seed`.
        property: &'static str,
    },
    /// Writing a shard would replace another shard of the same bake.
    #[error(
        "{} already contains shard {index}/{count} of this bake: each shard requires its own output path",
        .path.display()
    )]
    OutputIsOtherShard {
        /// The output path.
        path: PathBuf,
        /// The index of the existing shard.
        index: u32,
        /// The number of shards in the bake.
        count: u32,
    },
    /// Writing a shard would replace a complete world file.
    #[error(
        "{} is a complete world file, which a shard may not replace: each shard requires its own output path",
        .path.display()
    )]
    OutputIsCompleteWorld {
        /// The output path.
        path: PathBuf,
    },
    /// A shard was opened where a complete world file is required.
    #[error(
        "{} is shard {index}/{count} of a world: expected a complete world file, so merge the shards first",
        .path.display()
    )]
    UnmergedShard {
        /// The shard file.
        path: PathBuf,
        /// The index of the shard.
        index: u32,
        /// The number of shards in the bake.
        count: u32,
    },
    /// An input of a merge is a complete world file.
    #[error("{} is a complete world file: expected a shard", .path.display())]
    NotAShard {
        /// The input file.
        path: PathBuf,
    },
    /// The inputs of a merge are not exactly the shards of one bake.
    #[error(
        "cannot merge the shards: expected each shard of one bake exactly once\n  {}",
        .reasons.join("\n  ")
    )]
    InconsistentShards {
        /// One message for each group of mismatched, repeated or missing shards.
        reasons: Vec<String>,
    },
    /// A shard file was replaced while it was being merged.
    #[error("{} was replaced during the merge by a file with a different {property}", .path.display())]
    ShardReplaced {
        /// The shard file.
        path: PathBuf,
        /// The first property that differs, such as `seed`.
        property: &'static str,
    },
    /// A window is not stored in the world file, and the stored recipe cannot regenerate it.
    #[error(
        "{} does not contain the window {window}, and its stored recipe cannot regenerate it",
        .path.display()
    )]
    WindowUnavailable {
        /// The world file.
        path: PathBuf,
        /// The requested window.
        window: Rect,
    },
}
