//! Bit-sliced autotile indices, computed from the neighbors of 64 cells per word.

use super::Autotiling;
use crate::grid::{BitPlane, count_material_planes, unpack_index_rect};
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};
use crate::{Buffer, Result};

/// Writes the tile index of each wall cell of `floor` to `buffer`, one byte per cell. Cells outside `floor`
/// count as wall.
///
/// # Errors
///
/// Returns an error if `buffer` or its stride is too small for the rectangle of `floor`.
pub fn write_autotile_indices<'a>(
    floor: &BitPlane,
    tile_set: Autotiling,
    buffer: impl Into<Buffer<'a>>,
) -> Result<()> {
    let mut output = buffer.into().bind_to_rect(floor.rect(), 1)?;
    with_scratch(|index_planes: &mut [BitPlane; 6]| {
        compute_autotile_planes(floor, false, tile_set, index_planes);
        unpack_index_rect(&index_planes[..count_index_planes(tile_set)], floor.rect(), &mut output);
    });
    Ok(())
}

/// Returns the number of bit planes that a tile index of `tile_set` requires.
#[inline]
pub fn count_index_planes(tile_set: Autotiling) -> usize {
    count_material_planes(tile_set.get_tile_count())
}

/// Writes bit `i` of each cell's tile index to `output[i]`, for each `i` below [`count_index_planes`].
///
/// The tiled cells are those of `plane` whose bit equals `tiled_value`; cells outside `plane` read as
/// `false`. All other cells have index 0, except with [`Autotiling::Dual`], whose tiles do not belong to a
/// single cell.
///
/// # Panics
///
/// Panics if `output` has too few planes for `tile_set`.
pub fn compute_autotile_planes(
    plane: &BitPlane,
    tiled_value: bool,
    tile_set: Autotiling,
    output: &mut [BitPlane],
) {
    let invert_mask = u64::from(tiled_value).wrapping_sub(1);
    match tile_set {
        Autotiling::Single => output[0].reset_to_rect(plane.rect()),
        Autotiling::Sides => {
            dispatch!(|simd| write_index_planes::<_, 4, false>(simd, plane, invert_mask, output))
        }
        Autotiling::Dual => {
            dispatch!(|simd| write_index_planes::<_, 4, true>(simd, plane, invert_mask, output))
        }
        Autotiling::Blob => {
            dispatch!(|simd| write_index_planes::<_, 6, false>(simd, plane, invert_mask, output))
        }
    }
}

/// Writes the tile indices of `plane` to the first `PLANE_COUNT` planes of `output`.
///
/// ```text
/// for each vector of the flat plane:
///     load the 3x3 neighborhood, XORed with invert_mask so that tiled cells are 1
///     bits = dual:  [west, center, north, north_west]
///            sides: [west, south, east, north] & center
///            blob:  compute_blob_index(sides, corners) & center
///     output[i] = bits[i] & edge_mask
/// ```
///
/// For the two 16-tile sets, each bit of the index is one cell of the neighborhood, so no arithmetic is
/// needed. The zero padding of `plane` supplies the cells outside it. `invert_mask` can set padding bits, which the
/// edge mask clears.
#[inline(always)]
fn write_index_planes<S: Simd, const PLANE_COUNT: usize, const IS_DUAL: bool>(
    simd: S,
    plane: &BitPlane,
    invert_mask: u64,
    output: &mut [BitPlane],
) {
    let output = &mut output[..PLANE_COUNT];
    for index_plane in output.iter_mut() {
        index_plane.set_rect(plane.rect());
    }
    let stride = plane.get_stride() as isize;
    let invert_mask = simd.splat_word(invert_mask);
    let rows = [-stride, 0, stride].map(|row| [-1, 0, 1].map(|word| plane.get_vector_words(row + word)));
    let mut edge_mask = plane.create_edge_mask::<S>();
    let mut planes = output.iter_mut();
    let mut targets: [_; PLANE_COUNT] =
        std::array::from_fn(|_| planes.next().map(|bits| bits.get_vector_words_mut::<S>().0));
    for word_index in (0..rows[1][1].len()).step_by(S::WORDS) {
        let [north_west, north, north_east] = load_neighborhood(simd, rows[0], word_index, invert_mask);
        let [west, center, east] = load_neighborhood(simd, rows[1], word_index, invert_mask);
        let [south_west, south, south_east] = load_neighborhood(simd, rows[2], word_index, invert_mask);
        let cell_mask = edge_mask.load_next_mask(simd);
        let zero = simd.splat_word(0);
        let (bits, output_mask) = match PLANE_COUNT {
            _ if IS_DUAL => ([west, center, north, north_west, zero, zero], cell_mask),
            4 => ([west, south, east, north, zero, zero], cell_mask & center),
            _ => {
                let corners = [
                    north_west & north & west,
                    south_west & south & west,
                    south_east & south & east,
                    north_east & north & east,
                ];
                (compute_blob_index(simd, [west, south, east, north], corners), cell_mask & center)
            }
        };
        for (target, bits) in targets.iter_mut().flatten().zip(bits) {
            simd.store_words(bits & output_mask, &mut target[word_index..]);
        }
    }
    for index_plane in output {
        index_plane.clear_tail();
    }
}

/// Returns `[west, center, east]` for the vector at `word_index`, each XORed with `invert_mask`. The three
/// slices are the same row at word offsets -1, 0 and 1.
#[inline(always)]
fn load_neighborhood<S: Simd>(
    simd: S,
    [previous, current, next]: [&[u64]; 3],
    word_index: usize,
    invert_mask: S::Words,
) -> [S::Words; 3] {
    let previous = simd.load_words(&previous[word_index..]);
    let current = simd.load_words(&current[word_index..]);
    let next = simd.load_words(&next[word_index..]);
    [
        (current << 1 | previous >> 63) ^ invert_mask,
        current ^ invert_mask,
        (current >> 1 | next << 63) ^ invert_mask,
    ]
}

/// Returns the 6 bits of each cell's index in [`Autotiling::BLOB_MASKS`], least significant first.
///
/// `sides` is `[west, south, east, north]`. `corners` is `[north_west, south_west, south_east, north_east]`,
/// and a corner may be set only if both adjacent sides are.
///
/// ```text
/// base_index = FIRST_INDEX_BY_CORNERS[corners]    an OR of minterms for each bit
/// rank       = the sides that no corner implies, packed into the low bits
/// return base_index + rank                        a ripple-carry adder
/// ```
///
/// The masks are sorted and have the corners in their high 4 bits, so masks with equal corners are
/// contiguous. Within such a group the implied sides are always 1 and the other sides take every combination
/// in ascending order, so the packed bits are the offset within the group.
#[inline(always)]
fn compute_blob_index<S: Simd>(simd: S, sides: [S::Words; 4], corners: [S::Words; 4]) -> [S::Words; 6] {
    const FIRST_INDEX_BY_CORNERS: [u8; 16] = {
        let mut first_indices = [0; 16];
        let mut tile_index = Autotiling::BLOB_MASKS.len();
        while tile_index > 0 {
            tile_index -= 1;
            first_indices[Autotiling::BLOB_MASKS[tile_index] as usize >> 4] = tile_index as u8;
        }
        first_indices
    };
    let [west, south, east, north] = sides;
    let [north_west, south_west, south_east, north_east] = corners;
    let zero = simd.splat_word(0);
    let west_minterms = [
        !(north_west | south_west),
        north_west & !south_west,
        south_west & !north_west,
        north_west & south_west,
    ];
    let east_minterms = [
        !(south_east | north_east),
        south_east & !north_east,
        north_east & !south_east,
        south_east & north_east,
    ];
    let mut base_index = [zero; 6];
    for (east_minterm, first_indices_row) in
        east_minterms.into_iter().zip(FIRST_INDEX_BY_CORNERS.as_chunks::<4>().0)
    {
        for (bit, base_index) in base_index.iter_mut().enumerate() {
            let mut matching = zero;
            for (west_minterm, tile_index) in west_minterms.into_iter().zip(first_indices_row) {
                matching = if tile_index >> bit & 1 == 1 { matching | west_minterm } else { matching };
            }
            *base_index = *base_index | east_minterm & matching;
        }
    }
    // Shift each side that no corner implies into `rank`, starting with the most significant side.
    let mut rank = [zero; 6];
    let implied =
        [north_west | south_west, south_west | south_east, south_east | north_east, north_east | north_west];
    for (side, implied) in [west, south, east, north].into_iter().zip(implied).rev() {
        let shifted = [side, rank[0], rank[1], rank[2]];
        for (rank, shifted) in rank.iter_mut().zip(shifted) {
            *rank = simd.select_bits(implied, *rank, shifted);
        }
    }
    let mut carry = zero;
    for (base_index, rank) in base_index.iter_mut().zip(rank) {
        (*base_index, carry) =
            (simd.compute_parity(*base_index, rank, carry), simd.compute_majority(*base_index, rank, carry));
    }
    base_index
}
