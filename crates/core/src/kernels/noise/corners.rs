//! The hashes of the corners of each lane's lattice square.

use super::coordinate::LatticeCoordinate;
use crate::simd::Simd;

const HASH_MULTIPLIERS: [i16; 2] = [0x88b5_u16 as i16, 0xdb2d_u16 as i16];
/// The number of lattice points along each side of [`CachedHashes`].
const TABLE_SIDE: i16 = 8;

/// A source of corner hashes. Both implementations return the same hash for the same lattice point.
pub(super) trait CornerHashes<S: Simd> {
    /// The representation of one lattice square per lane.
    type Square: Copy;
    /// Returns the squares whose corner (0, 0) is at the lattice coordinates `points`.
    fn locate_square(&self, simd: S, points: [S::I16s; 2]) -> Self::Square;
    /// Returns the hash of corner (`u`, `v`) of `square`, where `u` and `v` are 0 or 1.
    fn get_corner_hash(&self, simd: S, square: Self::Square, u: usize, v: usize) -> S::I16s;
    /// Returns the hash of corner (1, 0) in the lanes where `is_upper` is -1, and of corner (0, 1) where it
    /// is 0.
    fn get_middle_corner_hash(&self, simd: S, square: Self::Square, is_upper: S::I16s) -> S::I16s;
}

/// Combines the hashes of the two coordinates of a lattice point with a multiply-xorshift-multiply mixer.
#[inline(always)]
fn hash_corner<S: Simd>(simd: S, u: S::I16s, v: S::I16s) -> S::I16s {
    let word = (u ^ v) * simd.splat_i16(HASH_MULTIPLIERS[0]);
    (word ^ simd.shift_right_logical(word, 7)) * simd.splat_i16(HASH_MULTIPLIERS[1])
}

/// Computes the corner hashes separately in every lane.
pub(super) struct DirectHashes<'a>(pub [&'a LatticeCoordinate; 2]);

impl<S: Simd> CornerHashes<S> for DirectHashes<'_> {
    type Square = [[S::I16s; 2]; 2];

    #[inline(always)]
    fn locate_square(&self, simd: S, [u, v]: [S::I16s; 2]) -> Self::Square {
        [self.0[0].hash_points(simd, 0, u), self.0[1].hash_points(simd, 1, v)]
    }

    #[inline(always)]
    fn get_corner_hash(&self, simd: S, [u_values, v_values]: Self::Square, u: usize, v: usize) -> S::I16s {
        hash_corner(simd, u_values[u], v_values[v])
    }

    #[inline(always)]
    fn get_middle_corner_hash(
        &self,
        simd: S,
        [u_values, v_values]: Self::Square,
        is_upper: S::I16s,
    ) -> S::I16s {
        hash_corner(
            simd,
            u_values[0] ^ (is_upper & (u_values[0] ^ u_values[1])),
            v_values[1] ^ (is_upper & (v_values[0] ^ v_values[1])),
        )
    }
}

/// The hashes of an 8x8 block of lattice points, computed once for a tile that spans at most 8x8 points.
///
/// Point (u, v) is stored at index `(u + 8 * v) % 64`. This maps any 8x8 block one-to-one onto the table, so
/// a lookup does not need to subtract the origin of the block.
#[repr(align(64))]
pub(super) struct CachedHashes([i16; 64]);

impl CachedHashes {
    /// Returns whether the table has capacity for every corner that the tile samples along both axes.
    #[inline(always)]
    pub fn can_cover([u, v]: [&LatticeCoordinate; 2]) -> bool {
        u.extent.1.max(v.extent.1) + 2 <= TABLE_SIDE.into()
    }

    /// Hashes the 8x8 block that starts at the first lattice point of each of `axes`.
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, axes: [&LatticeCoordinate; 2]) -> Self {
        let [left, top] = [axes[0].extent.0, axes[1].extent.0];
        let [mut u_values, mut v_values, mut entries] = [[0; 64]; 3];
        for (index, (u, v)) in (0_i16..).zip(u_values.iter_mut().zip(&mut v_values)) {
            let offset = index.wrapping_sub(left).wrapping_sub(top.wrapping_mul(TABLE_SIDE)) & 63;
            *u = left.wrapping_add(offset % TABLE_SIDE);
            *v = top.wrapping_add(offset / TABLE_SIDE);
        }
        for lane in (0..64).step_by(S::I16_LANES) {
            let square = DirectHashes(axes)
                .locate_square(simd, [simd.load_i16(&u_values[lane..]), simd.load_i16(&v_values[lane..])]);
            simd.store_i16(DirectHashes(axes).get_corner_hash(simd, square, 0, 0), &mut entries[lane..]);
        }
        Self(entries)
    }
}

impl<S: Simd> CornerHashes<S> for CachedHashes {
    type Square = S::I16s;

    #[inline(always)]
    fn locate_square(&self, _: S, [u, v]: [S::I16s; 2]) -> S::I16s {
        u + (v << TABLE_SIDE.ilog2())
    }

    #[inline(always)]
    fn get_corner_hash(&self, simd: S, square: S::I16s, u: usize, v: usize) -> S::I16s {
        simd.look_up_entries(&self.0, square + simd.splat_i16(u as i16 + v as i16 * TABLE_SIDE))
    }

    #[inline(always)]
    fn get_middle_corner_hash(&self, simd: S, square: S::I16s, is_upper: S::I16s) -> S::I16s {
        simd.look_up_entries(
            &self.0,
            square + (is_upper & simd.splat_i16(1 ^ TABLE_SIDE) ^ simd.splat_i16(TABLE_SIDE)),
        )
    }
}
