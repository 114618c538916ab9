//! Generates requested blocks, on the background thread or on the host's thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};

use super::base::{BaseSource, BlockLayout, CallerRole};
use super::cell_buffer::{CellBuffer, get_block_rect};
use crate::{Point, Rect, Result};

/// A request to generate one block.
pub(super) struct BlockRequest {
    pub block: Point,
    /// A recycled buffer for the result. If it is `None`, the worker allocates one.
    pub buffer: Option<Box<CellBuffer>>,
}

/// The state that the host and the worker share. Each thread locks this state only to exchange requests and results,
/// and never while generating a block.
#[derive(Default)]
pub(super) struct WorkQueue {
    /// The pending requests. The last element is processed first.
    pub requests: Vec<BlockRequest>,
    /// The block that is currently being generated.
    pub active_block: Option<Point>,
    pub results: Vec<(Point, Result<Box<CellBuffer>>)>,
    is_closed: bool,
}

impl WorkQueue {
    /// Returns the number of requests that are pending or in progress.
    pub fn count_unfinished_requests(&self) -> u64 {
        self.requests.len() as u64 + u64::from(self.active_block.is_some())
    }
}

pub(super) struct BlockWorker {
    layout: Arc<BlockLayout>,
    pub base: BaseSource,
    queue: Mutex<WorkQueue>,
    /// Signalled when requests are added or the queue is closed.
    queue_changed: Condvar,
}

/// Locks `mutex`, ignoring poisoning.
pub(super) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks `mutex` without blocking, ignoring poisoning. Returns `None` if it is already locked.
pub(super) fn try_lock_mutex<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl BlockWorker {
    pub fn new(base: BaseSource, layout: Arc<BlockLayout>) -> Self {
        Self { layout, base, queue: Mutex::default(), queue_changed: Condvar::new() }
    }

    /// Loads `rect` of the base world into `buffer`, on the host's thread.
    pub fn load_cells(&self, buffer: &mut CellBuffer, rect: Rect, include_features: bool) -> Result<()> {
        self.base.with_source(CallerRole::Host, |source| {
            buffer.load_rect(&self.layout, source, rect, include_features)
        })
    }

    /// Locks the work queue without blocking. Returns `None` if the worker thread holds the lock.
    pub fn try_lock_queue(&self) -> Option<MutexGuard<'_, WorkQueue>> {
        try_lock_mutex(&self.queue)
    }

    pub fn notify_thread(&self) {
        self.queue_changed.notify_one();
    }

    /// Generates the next requested block. Returns `false` if no request was pending.
    pub fn process_next_request(&self) -> bool {
        let mut queue = lock_mutex(&self.queue);
        let Some(BlockRequest { block, buffer }) = queue.requests.pop() else { return false };
        queue.active_block = Some(block);
        drop(queue);
        let mut buffer = buffer.unwrap_or_default();
        let result = self
            .base
            .with_source(CallerRole::Worker, |source| {
                buffer.load_rect(&self.layout, source, get_block_rect(block), true)
            })
            .map(|()| buffer);
        let mut queue = lock_mutex(&self.queue);
        queue.active_block = None;
        queue.results.push((block, result));
        true
    }

    /// Processes requests until [`Self::close_queue`] is called, and blocks while the queue is empty.
    pub fn process_requests(&self) {
        let is_idle = |queue: &mut WorkQueue| queue.requests.is_empty() && !queue.is_closed;
        while self
            .queue_changed
            .wait_while(lock_mutex(&self.queue), is_idle)
            .is_ok_and(|queue| !queue.is_closed)
        {
            self.process_next_request();
        }
    }

    pub fn close_queue(&self) {
        lock_mutex(&self.queue).is_closed = true;
        self.notify_thread();
    }
}
