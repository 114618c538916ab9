//! Binary morphology on bit planes. All planes that are passed to one call must have the same rectangle.

use crate::Rect;
use crate::grid::{BitPlane, RowsView};
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};

/// Writes to `output` the set cells of `plane` whose four orthogonal neighbors are all set.
pub fn erode_plane_orthogonally(plane: &BitPlane, output: &mut BitPlane) {
    dispatch!(|simd| apply_cross_stencil::<_, ERODE>(simd, plane, plane, output));
}

/// Writes to `output` the cells of `mask` that are set in `plane` or orthogonally adjacent to a set cell.
pub(crate) fn dilate_plane_within_mask(plane: &BitPlane, mask: &BitPlane, output: &mut BitPlane) {
    dispatch!(|simd| apply_cross_stencil::<_, DILATE_MASKED>(simd, plane, mask, output));
}

/// Writes to `output` the cells that are set in `plane` or orthogonally adjacent to a set cell.
pub fn dilate_plane_orthogonally(plane: &BitPlane, output: &mut BitPlane) {
    dispatch!(|simd| apply_cross_stencil::<_, DILATE>(simd, plane, plane, output));
}

// The values of the `MODE` parameter of `apply_cross_stencil`.
const ERODE: u8 = 0;
const DILATE: u8 = 1;
const DILATE_MASKED: u8 = 2;
/// Selects the set cells that have exactly one set neighbor.
const FIND_DEAD_ENDS: u8 = 3;

/// Writes to `output` a Boolean function of each cell of `plane` and its four orthogonal neighbors.
///
/// ```text
/// for each vector of the flat plane:
///     north, south = the vectors one stride before and after it
///     west, east   = the vector shifted by 1 bit, with carries from the adjacent words
///     ERODE:          the AND of all five
///     FIND_DEAD_ENDS: current, with an odd number of neighbors and no opposite pair
///     DILATE:         the OR of all five, ANDed with the edge mask
///     DILATE_MASKED:  the OR of all five, ANDed with other
/// ```
///
/// Three neighbors always include an opposite pair, so `FIND_DEAD_ENDS` matches only cells with exactly one neighbor.
/// Only `DILATE` needs the edge mask: the other modes AND with a plane whose padding is already zero.
#[inline(always)]
fn apply_cross_stencil<S: Simd, const MODE: u8>(
    simd: S,
    plane: &BitPlane,
    other: &BitPlane,
    output: &mut BitPlane,
) {
    output.set_rect(plane.rect());
    let stride = plane.get_stride() as isize;
    let iter_vectors = |word_offset| plane.get_vector_words(word_offset).chunks_exact(S::WORDS);
    let (words, mut edge_mask) = output.get_vector_words_mut::<S>();
    let mut previous = simd.splat_word(0);
    let mut current = simd.load_words(plane.get_vector_words(0));
    let neighbors = iter_vectors(-stride).zip(iter_vectors(stride)).zip(iter_vectors(S::WORDS as isize));
    let targets = words.chunks_exact_mut(S::WORDS).zip(other.get_vector_words(0).chunks_exact(S::WORDS));
    for ((words, other), ((north, south), next)) in targets.zip(neighbors) {
        let north = simd.load_words(north);
        let south = simd.load_words(south);
        let next = simd.load_words(next);
        let (west, east) = simd.get_horizontal_neighbors(previous, current, next);
        let result = match MODE {
            ERODE => current & north & south & west & east,
            FIND_DEAD_ENDS => current & (north ^ south ^ west ^ east) & !(north & south | west & east),
            DILATE => (current | north | south | west | east) & edge_mask.load_next_mask(simd),
            _ => (current | north | south | west | east) & simd.load_words(other),
        };
        simd.store_words(result, words);
        previous = current;
        current = next;
    }
    output.clear_tail();
}

/// Clears each cell of `floor` that has exactly one orthogonal floor neighbor, but never removes a whole
/// region.
///
/// Two adjacent dead ends form a region of two cells, so both are kept.
pub fn trim_dead_ends(floor: &mut BitPlane) {
    with_scratch(|(dead_ends, isolated_pairs): &mut (BitPlane, BitPlane)| {
        dispatch!(|simd| apply_cross_stencil::<_, FIND_DEAD_ENDS>(simd, floor, floor, dead_ends));
        dispatch!(|simd| apply_cross_stencil::<_, FIND_DEAD_ENDS>(
            simd,
            dead_ends,
            dead_ends,
            isolated_pairs
        ));
        dead_ends.combine_words(isolated_pairs.as_words(), |dead_ends, isolated_pairs| {
            dead_ends & !isolated_pairs
        });
        floor.combine_words(dead_ends.as_words(), |floor, dead_ends| floor & !dead_ends);
    });
}

/// Dilates `plane` by a square of side `|extent|`, which extends right and down from each set cell, or left
/// and up if `extent` is negative.
///
/// ```text
/// for each axis:
///     covered_length = 1
///     while covered_length < |extent|:
///         shift = min(covered_length, |extent| - covered_length)
///         plane |= plane translated by shift
///         covered_length += shift
/// ```
///
/// Each original cell covers a segment of `covered_length` cells. `shift` never exceeds that length, so the
/// segment has no gaps, and the number of passes is logarithmic in `|extent|`.
pub fn dilate_one_sided(plane: &mut BitPlane, extent: i64) {
    with_scratch(|copy: &mut BitPlane| {
        let rect = plane.rect();
        for (dx, dy) in [(extent.signum(), 0), (0, extent.signum())] {
            let mut covered_length = 1;
            while covered_length < extent.abs() {
                let shift = covered_length.min(extent.abs() - covered_length);
                copy.copy_rect_from(plane, rect);
                paste_translated_plane(plane, copy, dx * shift, dy * shift);
                covered_length += shift;
            }
        }
    });
}

/// ORs `plane`, translated by (`dx`, `dy`) and clipped to its original rectangle, into `output`.
fn paste_translated_plane(output: &mut BitPlane, plane: &BitPlane, dx: i64, dy: i64) {
    let rect = plane.rect();
    let translated_rect = Rect::new(rect.x0 + dx, rect.y0 + dy, rect.width(), rect.height());
    output.as_view_mut().paste_view(RowsView { rect: translated_rect, ..plane.as_view() }, rect);
}
