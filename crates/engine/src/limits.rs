//! Limits on reach and work. A plan that exceeds one is rejected before any op runs.

/// The distance between the samples of a coarse layer, in cells.
pub const MAX_SCALE: u32 = 1 << 16;
/// The cumulative reach of all steps of one scale, in samples of that scale.
pub const MAX_REACH: i64 = 8192;
/// The estimated work for the first 16x16 window of a world, which includes every sector that it depends on. The unit
/// is one step on one cell: `connect` and passes over sector data count 4 times, `distance` 8 times, and a
/// bit-parallel iteration 1/64.
pub const MAX_WINDOW_WORK: u64 = 1 << 29;
/// The number of field values in the margin that the cumulative reach adds to a window.
pub const MAX_MARGIN_VALUES: u64 = 1 << 26;
/// The number of cells in a map that a step needs in memory at once. Labelling takes about 2 bytes a cell in a cave,
/// and up to 25 in white noise. It decides the default `scope`, so changing it would change the cells of saved worlds.
pub const MAX_WHOLE_MAP_CELLS: u64 = 1 << 28;
/// The number of cells in all attempts at one map or sector together.
pub const MAX_ATTEMPTED_CELLS: u64 = 1 << 36;
/// The radius, in sectors, within which an op may read sector data.
pub const MAX_DATA_RADIUS: u32 = 8;
/// The length of a layer's name, in bytes.
pub const MAX_LAYER_NAME_BYTES: usize = 32;
