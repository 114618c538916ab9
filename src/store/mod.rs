//! The world file, `.dlv`: checksummed tiles that are accessed through memory maps.
//!
//! `docs/file-format.md` specifies the format.

mod bake;
mod features;
mod header;
mod layout;
mod locate;
mod margin_source;
mod partial;
mod reader;
mod record;
mod shard;
mod tile_writer;

pub use bake::{Bake, BakeSummary};
pub use reader::WorldFile;
pub use shard::{Shard, merge_shards};

/// The prefix of the first line of a stored recipe that has a fallback recipe and a difficulty level.
const LEVEL_COMMENT: &str = "# level ";
/// The comment line in a stored recipe that indicates that the tile records contain only report entries.
const NO_FEATURES_COMMENT: &str = "# no features\n";
