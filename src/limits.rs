//! The documented limits. Input that exceeds one is rejected before any work starts.

pub use delvegen_core::limits::*;
pub use delvegen_dungeon::limits::*;
pub use delvegen_engine::limits::*;

/// The maximum length of a recipe's text together with that of its includes, in bytes.
pub const MAX_RECIPE_BYTES: u64 = 1 << 20;
/// The maximum number of files and presets that a recipe includes, directly or indirectly.
pub const MAX_INCLUDES: usize = 64;
/// The maximum length of a chain of includes.
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// The maximum number of steps in a recipe, and also of tiers.
pub const MAX_STEPS: usize = 256;
/// The maximum number of materials in a recipe. With the default wall or floor material, an index fits in a byte.
pub const MAX_MATERIALS: usize = 255;
/// The maximum number of attempts to meet a recipe's requirements.
pub const MAX_ATTEMPTS: u32 = 1_000_000;
/// The maximum number of styles that a recipe adds to its theme.
pub const MAX_STYLES: usize = 1024;
/// The maximum number of maps in a batch.
pub const MAX_BATCH_MAPS: u64 = 1 << 40;
/// The maximum number of cells in a window for which geometry, rooms, regions or overlays are computed.
pub const MAX_GEOMETRY_CELLS: u64 = 1 << 26;
/// The maximum number of cells in a row of a tile map or a picture, and of pixels in a side of a picture.
pub const MAX_DRAWN_SIDE: u64 = 1 << 22;
/// The maximum number of pixels in a picture.
pub const MAX_PICTURE_PIXELS: u64 = 1 << 33;
/// The maximum number of pixels in a picture that is kept in memory, such as a contact sheet or an atlas.
pub const MAX_IN_MEMORY_PIXELS: u64 = 1 << 28;
/// The maximum number of cells in a window that is exported as an overview directly from its recipe.
pub const MAX_OVERVIEW_CELLS: u64 = 1 << 40;
/// The maximum number of cells in one edit or query of a live world, with each side rounded down to a multiple of 128.
pub const MAX_LIVE_REQUEST_CELLS: u64 = 1 << 24;
/// The maximum number of chunks in a live world's view and its margin.
pub const MAX_VIEW_CHUNKS: u64 = 1 << 22;
/// The maximum number of results of one `locate` query.
pub const MAX_LOCATE_COUNT: usize = 1 << 16;
/// The maximum size of a save, in bytes.
pub const MAX_SAVE_BYTES: u64 = 1 << 30;
/// The maximum number of cells in a save's world for which the command `check` counts cells.
pub const MAX_CHECKED_SAVE_CELLS: u64 = 1 << 32;
