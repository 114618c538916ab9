//! Tracks the edited cells that the host must redraw.

use delvegen_core::grid::iter_set_bits;
use rustc_hash::FxHashMap;

use super::LiveWorld;
use crate::{Point, Rect};

/// The maximum capacity that the hash maps retain between calls, so that one large edit does not slow down all
/// subsequent calls.
const MAX_RETAINED_CAPACITY: usize = 1 << 10;

/// The cells that edits have changed since the previous call to [`LiveWorld::take_dirty`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DirtyRegions<'a> {
    /// The cells whose material or health changed, in row-major order and without duplicates.
    pub cells: &'a [Point],
    /// For each affected chunk, the bounding rectangle of the cells whose tiles or autotile masks may have changed,
    /// which are the changed cells and their neighbours.
    pub rects: &'a [Rect],
}

/// The set of dirty cells, and the buffers that [`LiveWorld::take_dirty`] reuses.
#[derive(Default)]
pub(super) struct DirtyTracker {
    /// The mask of dirty cells in each 64-cell word, keyed by the word's first cell. The map therefore grows no faster
    /// than the edit store, even if the host never calls `take_dirty`.
    word_masks: FxHashMap<Point, u64>,
    sorted_masks: Vec<(Point, u64)>,
    chunk_rects: FxHashMap<Point, Rect>,
    cells: Vec<Point>,
    rects: Vec<Rect>,
}

impl DirtyTracker {
    /// Marks the cells in `mask` as dirty, in the word whose first cell is `word_origin`.
    pub fn mark_cells(&mut self, word_origin: Point, mask: u64) {
        if mask != 0 {
            *self.word_masks.entry(word_origin).or_default() |= mask;
        }
    }
}

impl LiveWorld {
    /// Returns the cells that have changed since the previous call, and clears the dirty set.
    pub fn take_dirty(&mut self) -> DirtyRegions<'_> {
        let DirtyTracker { word_masks, sorted_masks, chunk_rects, cells, rects } = &mut self.dirty_tracker;
        let side = self.view.chunk_side;
        cells.clear();
        rects.clear();
        sorted_masks.extend(word_masks.drain());
        sorted_masks.sort_unstable_by_key(|(word_origin, _)| (word_origin.y, word_origin.x));
        for (word_origin, mask) in sorted_masks.drain(..) {
            cells.extend(iter_set_bits(mask).map(|bit| word_origin.with_offset(bit as i64, 0)));
            // Iterate over the first and last bit of each run of set bits.
            for (first_bit, last_bit) in
                iter_set_bits(mask & !(mask << 1)).zip(iter_set_bits(mask & !(mask >> 1)))
            {
                let run_length = (last_bit + 1 - first_bit) as i64;
                let padded_run =
                    Rect::new_unclamped(word_origin.x + first_bit as i64, word_origin.y, run_length, 1)
                        .with_margin_unclamped(1)
                        .intersect_rect(self.layout.bounds);
                for chunk in padded_run.to_block_coordinates(side).iter_points() {
                    let overlap = padded_run.intersect_rect(Rect::new_unclamped(
                        chunk.x * side,
                        chunk.y * side,
                        side,
                        side,
                    ));
                    chunk_rects
                        .entry(chunk)
                        .and_modify(|rect| *rect = rect.union_rect(overlap))
                        .or_insert(overlap);
                }
            }
        }
        rects.extend(chunk_rects.drain().map(|(_, rect)| rect));
        rects.sort_unstable_by_key(|rect| (rect.y0, rect.x0));
        word_masks.shrink_to(MAX_RETAINED_CAPACITY);
        chunk_rects.shrink_to(MAX_RETAINED_CAPACITY);
        DirtyRegions { cells, rects }
    }
}
