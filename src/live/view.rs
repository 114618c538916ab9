//! Tracks the view, and which of its chunks have been reported to the host.

use delvegen_core::ArgumentError;

use super::cell_buffer::get_block_rect;
use super::{LiveWorld, Options};
use crate::{BitPlane, Point, Rect, Result, limits};

/// A world-aligned square of cells whose side length is [`Options::chunk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Chunk {
    /// The column and row of the chunk. Division rounds down, so cell -1 is in chunk -1.
    pub index: Point,
    /// The cells of the chunk, which may extend beyond the bounds of the world.
    pub rect: Rect,
}

impl Chunk {
    fn new(index: Point, side: i64) -> Self {
        Self { index, rect: Rect::new(index.x * side, index.y * side, side as u64, side as u64) }
    }
}

/// The changes to the set of ready chunks since the previous poll. Remove the chunks in `left` before adding those
/// in `arrived`, because a chunk can be in both.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ChunkChanges<'a> {
    /// The chunks that became ready, sorted by distance from the centre of the view. Their cells and the adjacent
    /// cells can be read without blocking.
    pub arrived: &'a [Chunk],
    /// The previously reported chunks that are no longer in the view or its margin.
    pub left: &'a [Chunk],
}

/// The current view. Each plane has one bit per chunk.
#[derive(Default)]
pub(super) struct ViewState {
    pub chunk_side: i64,
    margin: i64,
    /// The columns and rows of the chunks in the view and its margin.
    required_chunks: Rect,
    /// The cell at the centre of the view.
    center: Point,
    /// The chunks that have been reported to the host as ready.
    reported_chunks: BitPlane,
    /// A scratch plane for the chunks that are currently ready.
    ready_chunks: BitPlane,
    /// A scratch plane for the difference between `reported_chunks` and `ready_chunks`.
    changed_chunks: BitPlane,
    /// Whether every reported chunk is stale.
    is_invalidated: bool,
    arrived: Vec<Chunk>,
    left: Vec<Chunk>,
}

impl ViewState {
    pub fn new(options: Options) -> Self {
        Self { chunk_side: options.chunk.into(), margin: options.margin.into(), ..Self::default() }
    }

    /// Marks all chunks as stale: the next poll lists every reported chunk in `left`, and every ready chunk in
    /// `arrived`.
    pub fn invalidate_chunks(&mut self) {
        self.is_invalidated = true;
    }
}

impl LiveWorld {
    /// Returns the chunk that contains `cell`.
    pub fn get_containing_chunk(&self, cell: Point) -> Chunk {
        // `Rect::new` clamps the coordinates to the supported range.
        let cell = Rect::new(cell.x, cell.y, 0, 0).get_origin();
        let side = self.view.chunk_side;
        Chunk::new(Point::new(cell.x.div_euclid(side), cell.y.div_euclid(side)), side)
    }

    /// Sets the view to `view_rect`, the rectangle of cells that the host displays. The call never blocks.
    ///
    /// The chunks of `view_rect` and its margin are generated in order of distance from its centre, and pending
    /// requests for other chunks are cancelled.
    ///
    /// # Errors
    ///
    /// Returns an error if the view and its margin have more than 2^22 chunks, or do not fit in [`Options::budget`].
    pub fn set_view(&mut self, view_rect: Rect) -> Result<()> {
        let side = self.view.chunk_side;
        let margin = if view_rect.is_empty() { 0 } else { self.view.margin };
        let chunks =
            view_rect.with_margin(margin).intersect_rect(self.layout.bounds).to_block_coordinates(side);
        ArgumentError::check_limit(
            "the chunk count of the view and its margin",
            chunks.count_cells(),
            limits::MAX_VIEW_CHUNKS,
        )?;
        let covered_rect =
            Rect::from_ranges(chunks.x0 * side..chunks.x1 * side, chunks.y0 * side..chunks.y1 * side);
        let center = view_rect.get_center();
        let center = Point::new(
            center.x.clamp(covered_rect.x0, covered_rect.x1),
            center.y.clamp(covered_rect.y0, covered_rect.y1),
        );
        // The autotile masks of a chunk depend on the adjacent cells, so those are pinned too.
        self.cache.pin_area(covered_rect.with_margin(i64::from(!covered_rect.is_empty())), center)?;
        self.view.required_chunks = chunks;
        self.view.center = center;
        self.cache.sync_with_worker(&self.edits);
        Ok(())
    }

    /// Returns the chunks that have become ready or have exited the view since the previous call. The call never
    /// blocks.
    ///
    /// # Errors
    ///
    /// If a block of the view cannot be generated, its error is returned once. Later calls continue with the
    /// remaining blocks.
    pub fn poll(&mut self) -> Result<ChunkChanges<'_>> {
        self.cache.sync_with_worker(&self.edits);
        if let Some(error) = self.cache.pending_errors.pop_front() {
            return Err(error);
        }
        let ViewState {
            chunk_side,
            required_chunks,
            center,
            ref mut reported_chunks,
            ref mut ready_chunks,
            ref mut changed_chunks,
            ref mut is_invalidated,
            ref mut arrived,
            ref mut left,
            ..
        } = self.view;
        for list in [&mut *arrived, &mut *left] {
            list.clear();
            list.reserve(required_chunks.count_cells() as usize);
        }
        ready_chunks.reset_to_rect(required_chunks);
        ready_chunks.fill_rect(required_chunks);
        for block in self.cache.iter_missing_blocks() {
            ready_chunks.clear_rect(get_block_rect(block).with_margin(1).to_block_coordinates(chunk_side));
        }
        let is_invalidated = std::mem::take(is_invalidated);
        let mut collect_difference = |included: &BitPlane, excluded: &BitPlane, list: &mut Vec<Chunk>| {
            changed_chunks.copy_rect_from(excluded, included.rect());
            changed_chunks.combine_words(included.as_words(), |excluded, included| {
                if is_invalidated { included } else { included & !excluded }
            });
            list.extend(changed_chunks.cells().map(|index| Chunk::new(index, chunk_side)));
        };
        collect_difference(reported_chunks, ready_chunks, left);
        collect_difference(ready_chunks, reported_chunks, arrived);
        std::mem::swap(reported_chunks, ready_chunks);
        arrived.sort_unstable_by_key(|chunk| {
            (chunk.rect.get_center().compute_squared_distance(center), chunk.index)
        });
        Ok(ChunkChanges { arrived, left })
    }

    /// Generates at most `max_block_count` blocks of the view if there is no background thread. Returns whether any
    /// blocks of the view remain to be generated.
    ///
    /// A block has 256x256 cells. Generating it also generates any uncached sectors that it depends on.
    pub fn work(&mut self, max_block_count: u32) -> bool {
        self.cache.sync_with_worker(&self.edits);
        if !self.cache.has_thread() {
            for _ in 0..max_block_count {
                if !self.cache.worker.process_next_request() {
                    break;
                }
            }
            self.cache.sync_with_worker(&self.edits);
        }
        self.cache.get_counters().queued > 0
    }
}
