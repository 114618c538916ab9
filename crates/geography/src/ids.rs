//! Feature ids that depend only on a step and a position.

use delvegen_core::{Point, Seed};

/// The number of low bits of each coordinate that an id contains.
const AXIS_BITS: u32 = 26;

/// Returns an id from 1 to 2^52, which JavaScript and Lua represent exactly. For one `seed`, the positions in any square
/// of side 2^26 have distinct ids.
pub fn derive_position_id(seed: Seed, position: Point) -> u64 {
    let [x, y] = [position.x, position.y].map(|coordinate| coordinate as u64 % (1 << AXIS_BITS));
    to_feature_id(seed.0.wrapping_add(y << AXIS_BITS | x))
}

/// Returns an id from 1 to 2^52 that is a hash of `seed` and two other ids.
pub fn derive_pair_id(seed: Seed, [first, second]: [u64; 2]) -> u64 {
    to_feature_id(seed.mix_index(first as i64).mix_index(second as i64).0)
}

fn to_feature_id(bits: u64) -> u64 {
    bits % (1 << (2 * AXIS_BITS)) + 1
}
