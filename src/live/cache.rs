//! The in-memory cache of blocks, with CLOCK eviction under a byte budget.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Options;
use super::background::BackgroundThread;
use super::base::{BaseSource, BlockLayout, SECTOR_BUDGET_DIVISOR};
use super::cell_buffer::{BLOCK_SIDE, CellBuffer, get_block_rect};
use super::edit_store::EditStore;
use super::worker::{BlockRequest, BlockWorker, WorkQueue};
use crate::{Error, LiveError, Point, Rect, Result};

/// The number of blocks that must fit in the budget in addition to those of the view: one block that is being
/// generated, and four blocks for an edit.
const RESERVED_BLOCK_COUNT: u64 = 5;

/// Streaming statistics, counted in blocks of 256x256 cells, and the current memory usage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamingCounters {
    /// The number of blocks that were cached when the view, an edit or a query required them.
    pub hits: u64,
    /// The number of blocks that were not cached when they were required.
    pub misses: u64,
    /// The number of blocks that an edit or a query had to generate synchronously.
    pub waits: u64,
    /// The number of block requests that were cancelled because the view moved.
    pub cancelled: u64,
    /// The number of blocks that were evicted from the cache.
    pub evicted: u64,
    /// The number of blocks of the view that have not been generated yet.
    pub queued: u64,
    /// The size in bytes of the cached and requested blocks.
    pub block_bytes: u64,
    /// The size in bytes of the cached sectors, including any full map that a global step requires.
    pub sector_bytes: u64,
    /// The size of the edits in bytes.
    pub edit_bytes: u64,
}

struct CacheEntry {
    buffer: Box<CellBuffer>,
    byte_count: u64,
    /// The CLOCK reference bit: whether the block has been used since eviction last examined it.
    is_referenced: bool,
}

/// The cached blocks with their edits applied, keyed by block coordinates.
pub(super) struct BlockCache {
    layout: Arc<BlockLayout>,
    pub worker: Arc<BlockWorker>,
    thread: Option<BackgroundThread>,
    entries: FxHashMap<Point, CacheEntry>,
    /// The keys of `entries`, in the order in which eviction examines them.
    eviction_queue: VecDeque<Point>,
    cached_bytes: u64,
    /// The value of [`Options::budget`].
    total_budget: u64,
    /// The part of `total_budget` that is available for blocks.
    block_budget: u64,
    /// The size in bytes of a block without features.
    min_block_bytes: u64,
    /// The size in bytes of the largest block inserted so far, which is the estimated size of a requested block.
    max_block_bytes: u64,
    /// The blocks of the view, which are never evicted.
    pinned_blocks: Rect,
    /// The cell at the centre of the view. Requests are prioritized by their distance from this cell.
    view_center: Point,
    /// Whether the request queue must be rebuilt.
    has_stale_requests: bool,
    /// The number of requests that are pending or in progress.
    request_count: u64,
    /// The pinned blocks whose generation failed.
    failed_blocks: Vec<Point>,
    /// The generation errors that have not been returned to the host yet.
    pub pending_errors: VecDeque<Error>,
    #[allow(clippy::vec_box, reason = "the buffers are large, and are moved between collections")]
    free_buffers: Vec<Box<CellBuffer>>,
    counters: StreamingCounters,
}

impl BlockCache {
    pub fn new(base: BaseSource, layout: Arc<BlockLayout>, options: Options) -> Result<Self> {
        let mut empty_block = CellBuffer::default();
        empty_block.reset_to_rect(&layout, get_block_rect(Point::default()));
        let block_bytes = empty_block.count_bytes();
        let block_budget = options.budget - options.budget / SECTOR_BUDGET_DIVISOR;
        let worker = Arc::new(BlockWorker::new(base, layout.clone()));
        // Preallocate for every block that fits in the budget, so that streaming does not reallocate a collection.
        let max_block_count = (block_budget / block_bytes).min(1 << 16) as usize + 1;
        let mut cache = Self {
            layout,
            worker: worker.clone(),
            thread: None,
            entries: FxHashMap::with_capacity_and_hasher(2 * max_block_count, Default::default()),
            eviction_queue: VecDeque::with_capacity(max_block_count),
            cached_bytes: 0,
            total_budget: options.budget,
            block_budget,
            min_block_bytes: block_bytes,
            max_block_bytes: block_bytes,
            pinned_blocks: Rect::default(),
            view_center: Point::default(),
            has_stale_requests: false,
            request_count: 0,
            failed_blocks: Vec::new(),
            pending_errors: VecDeque::new(),
            free_buffers: Vec::new(),
            counters: StreamingCounters::default(),
        };
        cache.check_capacity(0)?;
        if options.background {
            cache.thread = Some(BackgroundThread::spawn_job(move || worker.process_requests())?);
        }
        Ok(cache)
    }

    /// Returns an empty cache that reads from `base`, with the view and the counters of this cache.
    pub fn with_base(&self, base: BaseSource, options: Options) -> Result<Self> {
        let mut cache = Self::new(base, self.layout.clone(), options)?;
        cache.pinned_blocks = self.pinned_blocks;
        cache.view_center = self.view_center;
        cache.counters = self.counters;
        Ok(cache)
    }

    /// Returns an error unless a view of `block_count` blocks fits in the budget.
    ///
    /// The size of features is ignored, so that the result does not depend on the position of the view.
    fn check_capacity(&self, block_count: u64) -> Result<(), LiveError> {
        let required_bytes =
            block_count.saturating_add(RESERVED_BLOCK_COUNT).saturating_mul(self.min_block_bytes);
        if required_bytes > self.block_budget {
            return Err(LiveError::BudgetTooSmall {
                budget: self.total_budget,
                required_budget: required_bytes
                    .div_ceil(SECTOR_BUDGET_DIVISOR - 1)
                    .saturating_mul(SECTOR_BUDGET_DIVISOR),
                subject: if block_count == 0 { "world" } else { "view" },
            });
        }
        Ok(())
    }

    /// Pins the blocks that overlap `area`, and unpins all others. Missing blocks are requested by the next call to
    /// [`Self::sync_with_worker`], in order of their distance from `view_center`.
    pub fn pin_area(&mut self, area: Rect, view_center: Point) -> Result<()> {
        let blocks = area.intersect_rect(self.layout.bounds).to_block_coordinates(BLOCK_SIDE);
        self.check_capacity(blocks.count_cells())?;
        for block in blocks.iter_points().filter(|&block| !self.pinned_blocks.contains_point(block)) {
            if let Some(entry) = self.entries.get_mut(&block) {
                entry.is_referenced = true;
                self.counters.hits += 1;
            } else {
                self.counters.misses += 1;
            }
        }
        self.failed_blocks.retain(|&block| blocks.contains_point(block));
        self.has_stale_requests |=
            blocks != self.pinned_blocks || (self.request_count > 1 && view_center != self.view_center);
        self.pinned_blocks = blocks;
        self.view_center = view_center;
        Ok(())
    }

    /// Returns the pinned blocks that are not cached.
    pub fn iter_missing_blocks(&self) -> impl Iterator<Item = Point> {
        self.pinned_blocks.iter_points().filter(|block| !self.entries.contains_key(block))
    }

    /// Inserts the blocks that the worker has finished, and rebuilds the request queue if it is stale. This method
    /// never blocks: if the worker holds the queue lock, it returns immediately.
    pub fn sync_with_worker(&mut self, edits: &EditStore) {
        let worker = self.worker.clone();
        let Some(mut queue) = worker.try_lock_queue() else { return };
        for (block, result) in queue.results.drain(..) {
            match result {
                Ok(buffer) if !self.entries.contains_key(&block) => self.insert_block(block, buffer, edits),
                Err(error) if self.pinned_blocks.contains_point(block) => {
                    self.failed_blocks.push(block);
                    self.pending_errors.push_back(error);
                }
                _ => {}
            }
        }
        let had_stale_requests = std::mem::take(&mut self.has_stale_requests);
        if had_stale_requests {
            self.rebuild_requests(&mut queue);
        }
        self.request_count = queue.count_unfinished_requests();
        while self.exceeds_budget(0) && self.evict_block().is_some() {}
        let has_new_requests = had_stale_requests && !queue.requests.is_empty();
        drop(queue);
        if has_new_requests {
            worker.notify_thread();
        }
    }

    /// Replaces the pending requests with one for each missing block, and assigns recycled buffers to them.
    fn rebuild_requests(&mut self, queue: &mut WorkQueue) {
        for BlockRequest { block, buffer } in queue.requests.drain(..) {
            self.counters.cancelled += u64::from(!self.pinned_blocks.contains_point(block));
            self.free_buffers.extend(buffer);
        }
        let capacity = self.pinned_blocks.count_cells() as usize + 1;
        queue.requests.reserve(capacity);
        queue.results.reserve(capacity);
        self.free_buffers.reserve(capacity.saturating_sub(self.free_buffers.len()));
        for block in self.iter_missing_blocks() {
            if queue.active_block != Some(block) && !self.failed_blocks.contains(&block) {
                queue.requests.push(BlockRequest { block, buffer: None });
            }
        }
        queue.requests.sort_unstable_by_key(|&BlockRequest { block, .. }| {
            std::cmp::Reverse((
                get_block_rect(block).get_center().compute_squared_distance(self.view_center),
                block,
            ))
        });
        self.request_count = u64::from(queue.active_block.is_some());
        for request in &mut queue.requests {
            request.buffer = self.free_buffers.pop().or_else(|| self.evict_for_block());
            self.request_count += 1;
        }
        self.free_buffers.clear();
    }

    /// Returns whether the cached blocks, the requested blocks and `extra_block_count` additional blocks exceed
    /// `block_budget`.
    fn exceeds_budget(&self, extra_block_count: u64) -> bool {
        self.cached_bytes + (self.request_count + extra_block_count) * self.max_block_bytes
            > self.block_budget
    }

    /// Evicts blocks until one additional block fits in `block_budget`, and returns the buffer of the last evicted
    /// block.
    fn evict_for_block(&mut self) -> Option<Box<CellBuffer>> {
        let mut last_buffer = None;
        while self.exceeds_budget(1)
            && let Some(buffer) = self.evict_block()
        {
            last_buffer = Some(buffer);
        }
        last_buffer
    }

    /// Evicts one block with the CLOCK algorithm, and returns its buffer. Returns `None` if all blocks are pinned.
    fn evict_block(&mut self) -> Option<Box<CellBuffer>> {
        // The first pass may only clear reference bits, so two passes are needed.
        for _ in 0..2 * self.eviction_queue.len() {
            let block = self.eviction_queue.pop_front()?;
            if self.pinned_blocks.contains_point(block)
                || std::mem::take(&mut self.entries.get_mut(&block)?.is_referenced)
            {
                self.eviction_queue.push_back(block);
            } else {
                let CacheEntry { buffer, byte_count, .. } = self.entries.remove(&block)?;
                self.cached_bytes -= byte_count;
                self.counters.evicted += 1;
                return Some(buffer);
            }
        }
        None
    }

    /// Applies `edits` to the unedited cells in `buffer`, and caches the result as `block`.
    fn insert_block(&mut self, block: Point, mut buffer: Box<CellBuffer>, edits: &EditStore) {
        edits.apply_edits(&self.layout, &mut buffer);
        let byte_count = buffer.count_bytes();
        self.cached_bytes += byte_count;
        self.max_block_bytes = self.max_block_bytes.max(byte_count);
        self.eviction_queue.push_back(block);
        self.entries.insert(block, CacheEntry { buffer, byte_count, is_referenced: false });
    }

    /// Returns `block` if it is cached, without updating its reference bit or the counters.
    pub fn peek_block(&self, block: Point) -> Option<&CellBuffer> {
        self.entries.get(&block).map(|entry| &*entry.buffer)
    }

    /// Returns `block`, and generates it synchronously if it is not cached.
    pub fn get_or_load_block(&mut self, block: Point, edits: &EditStore) -> Result<&mut CellBuffer> {
        if self.entries.contains_key(&block) {
            self.counters.hits += 1;
        } else {
            self.counters.misses += 1;
            self.counters.waits += 1;
            let mut buffer = self.evict_for_block().unwrap_or_default();
            self.worker.load_cells(&mut buffer, get_block_rect(block), true)?;
            self.insert_block(block, buffer, edits);
            self.has_stale_requests |= self.pinned_blocks.contains_point(block);
        }
        let entry = self.entries.get_mut(&block).expect("the block was cached or has just been inserted");
        entry.is_referenced = true;
        Ok(&mut entry.buffer)
    }

    /// Discards every cached block. This is required after the edits have been replaced.
    pub fn invalidate_blocks(&mut self) {
        self.entries.clear();
        self.eviction_queue.clear();
        self.cached_bytes = 0;
        self.has_stale_requests = true;
    }

    pub fn has_thread(&self) -> bool {
        self.thread.is_some()
    }

    pub fn get_counters(&self) -> StreamingCounters {
        StreamingCounters {
            queued: self.iter_missing_blocks().filter(|block| !self.failed_blocks.contains(block)).count()
                as u64,
            block_bytes: self.cached_bytes + self.request_count * self.max_block_bytes,
            sector_bytes: self.worker.base.get_cache_bytes(),
            ..self.counters
        }
    }
}

impl Drop for BlockCache {
    /// Closes the work queue, so that the background job returns and dropping `thread` can join it.
    fn drop(&mut self) {
        self.worker.close_queue();
    }
}
