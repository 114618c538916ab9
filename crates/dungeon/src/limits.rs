//! Limits on dungeon layouts.

/// The maximum number of room kinds in a recipe.
pub const MAX_ROOM_KINDS: usize = 63;
/// The maximum number of rooms in a map that is not divided into sectors.
pub const MAX_ROOMS: usize = 1 << 22;
