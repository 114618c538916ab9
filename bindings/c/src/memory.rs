//! Allocation functions that JavaScript uses to pass arguments in WebAssembly memory.

use std::alloc::{self, Layout};

fn compute_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), 8).ok()
}

/// Allocates `bytes` bytes. Returns null if the allocation fails.
#[unsafe(no_mangle)]
pub extern "C" fn dg_alloc(bytes: usize) -> *mut u8 {
    // SAFETY: `compute_layout` never returns a zero-sized layout.
    compute_layout(bytes).map_or(std::ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) })
}

/// Frees the allocation at `memory`.
///
/// # Safety
/// `memory` must have been returned by [`dg_alloc`] with the same `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_dealloc(memory: *mut u8, bytes: usize) {
    if let Some(layout) = compute_layout(bytes) {
        // SAFETY: the caller guarantees that `memory` was allocated with this layout.
        unsafe { alloc::dealloc(memory, layout) };
    }
}
