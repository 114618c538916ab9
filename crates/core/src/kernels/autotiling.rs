//! The supported autotile sets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The scheme that selects a cell's tile from its neighbors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Autotiling {
    /// One tile, independent of the neighbors.
    Single,
    /// 16 tiles. The index is the sum of the matching sides: north 8, east 4, south 2 and west 1.
    Sides,
    /// 47 tiles, selected by the matching sides and corners.
    Blob,
    /// 16 tiles, each centered on a cell's top-left corner. The index is the sum of north-west 8, north-east 4, south-east 2 and south-west 1.
    Dual,
}

/// The bit of each corner and the bits of its two adjacent sides, clockwise from the north-east.
const CORNER_SIDE_MASKS: [(u8, u8); 4] = [(128, 8 | 4), (64, 4 | 2), (32, 2 | 1), (16, 1 | 8)];

impl Autotiling {
    /// The neighbor mask of each blob tile, in ascending order. The side bits are those of [`Self::Sides`],
    /// and the corner bits are north-east 128, south-east 64, south-west 32 and north-west 16. A corner bit
    /// is set only if both adjacent side bits are set.
    pub const BLOB_MASKS: [u8; 47] = {
        let mut masks = [0; 47];
        let mut count = 0;
        let mut mask = 0;
        while count < masks.len() {
            let mut corner = 0;
            let mut is_valid = true;
            while corner < 4 {
                let (corner_bit, side_bits) = CORNER_SIDE_MASKS[corner];
                is_valid &= mask & corner_bit == 0 || mask & side_bits == side_bits;
                corner += 1;
            }
            masks[count] = mask;
            count += is_valid as usize;
            mask = mask.wrapping_add(1);
        }
        masks
    };

    /// Returns the number of tiles in the set. The highest index is the tile whose neighbors all match.
    #[inline]
    pub const fn get_tile_count(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Sides | Self::Dual => 16,
            Self::Blob => Self::BLOB_MASKS.len(),
        }
    }
}
