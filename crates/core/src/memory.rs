//! Reports a failed allocation as [`MemoryError::OutOfMemory`] instead of aborting the process.
//!
//! Kernels and ops are infallible, because returning a `Result` from each would slow down small maps. A buffer
//! that scales with the input therefore grows through [`reserve_capacity`], which on failure unwinds, without
//! running the panic hook, to the enclosing [`catch_allocation_failure`]. Unwinding also bypasses retries and
//! fallbacks, so a map never depends on the available memory. Outside `catch_allocation_failure`, or with
//! `panic = "abort"`, a failure aborts the process.

use std::cell::Cell;
use std::collections::TryReserveError;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::error::MemoryError;
use crate::scratch;

/// The minimum size of an allocation that is probed. Smaller allocations are assumed to fit in
/// [`BASE_HEADROOM_BYTES`].
const LARGE_ALLOCATION_BYTES: u64 = 1 << 20;
/// The number of bytes that must remain available after a large allocation, for subsequent small allocations.
/// It exceeds the 64 MiB of address space that glibc maps for a thread's arena.
const BASE_HEADROOM_BYTES: u64 = 80 << 20;

thread_local! {
    /// The additional bytes that must remain available, or `None` if no caller catches a failure.
    static HEADROOM: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The unwind payload that carries the size of the failed allocation.
struct AllocationFailure {
    bytes: u64,
}

/// Runs `operation`, and converts the failure of any checked allocation during the call to an error.
///
/// # Errors
///
/// Returns [`MemoryError::OutOfMemory`] if a checked allocation fails, or the error that `operation` returns.
#[inline]
pub fn catch_allocation_failure<T, E: From<MemoryError>>(
    operation: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let outcome = catch_unwind(AssertUnwindSafe(|| with_headroom(0, operation)));
    outcome.unwrap_or_else(|payload| match payload.downcast::<AllocationFailure>() {
        Ok(failure) => {
            scratch::release_buffers();
            Err(MemoryError::OutOfMemory { bytes: failure.bytes }.into())
        }
        Err(other_payload) => resume_unwind(other_payload),
    })
}

/// Runs `operation`, keeping `bytes` available for its unchecked allocations. The call must be inside
/// [`catch_allocation_failure`], or in a rayon job that such a call waits for.
#[inline]
pub fn with_headroom<T>(bytes: u64, operation: impl FnOnce() -> T) -> T {
    struct RestoreOnDrop(Option<u64>);
    impl Drop for RestoreOnDrop {
        #[inline]
        fn drop(&mut self) {
            HEADROOM.set(self.0);
        }
    }
    let _previous = RestoreOnDrop(HEADROOM.replace(cfg!(panic = "unwind").then_some(bytes)));
    if bytes >= LARGE_ALLOCATION_BYTES {
        probe_allocator(0);
    }
    operation()
}

/// Checks that `bytes` can be allocated, before code that allocates them infallibly.
#[inline]
pub fn require_available_memory(bytes: u64) {
    if bytes >= LARGE_ALLOCATION_BYTES {
        probe_allocator(bytes);
    }
}

/// Reserves capacity for `additional` more items like [`Vec::reserve`], and reports a failure to
/// [`catch_allocation_failure`].
#[inline(always)]
pub fn reserve_capacity<T>(items: &mut Vec<T>, additional: usize) {
    #[cold]
    fn grow_vector<T>(items: &mut Vec<T>, additional: usize) {
        let bytes = (items.len().saturating_add(additional) as u64).saturating_mul(size_of::<T>() as u64);
        check_reservation(items.try_reserve(additional), bytes);
        items.reserve(additional);
    }
    if items.capacity() - items.len() < additional {
        grow_vector(items, additional);
    }
}

/// Appends `item` like [`Vec::push`], and reports an allocation failure to [`catch_allocation_failure`].
#[inline(always)]
pub fn push_item<T>(items: &mut Vec<T>, item: T) {
    reserve_capacity(items, 1);
    items.push(item);
}

/// Checks the `result` of a `try_reserve` call for a total of `bytes`, and the headroom that remains after it.
pub fn check_reservation(result: Result<(), TryReserveError>, bytes: u64) {
    if result.is_err() && HEADROOM.get().is_some() {
        resume_unwind(Box::new(AllocationFailure { bytes }));
    } else if bytes >= LARGE_ALLOCATION_BYTES {
        probe_allocator(0);
    }
}

/// Allocates and frees `bytes` plus the headroom, without accessing any page of the allocation.
#[cold]
fn probe_allocator(bytes: u64) {
    let Some(headroom) = HEADROOM.get() else { return };
    let bytes = bytes.saturating_add(headroom + BASE_HEADROOM_BYTES);
    let mut probe = Vec::<u8>::new();
    if probe.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).is_err() {
        resume_unwind(Box::new(AllocationFailure { bytes }));
    }
    // The optimizer may otherwise remove the allocation and assume that it succeeds.
    std::hint::black_box(&mut probe);
}

/// Grows `items` to at least `len` elements and returns the first `len`. Existing elements are neither cleared
/// nor removed.
#[inline(always)]
pub(crate) fn ensure_len<T: Clone + Default>(items: &mut Vec<T>, len: usize) -> &mut [T] {
    if items.len() < len {
        reserve_capacity(items, len - items.len());
        items.resize(len, T::default());
    }
    &mut items[..len]
}
