//! A thread-local pool of scratch buffers that persist between calls, so that small maps need no allocation.

use std::any::{Any, TypeId};
use std::cell::RefCell;

/// A pool slot for one value of a type, which is `None` while the value is borrowed. Slots are never reordered,
/// so the linear search for one is short and its branches are predictable.
type Slot = (TypeId, Option<Box<dyn Any>>);

thread_local! {
    static SLOTS: RefCell<Vec<Slot>> = const { RefCell::new(Vec::new()) };
}

/// Calls `operation` with a `T` from this thread's pool, or with `T::default()` if none is available. A pooled
/// value keeps the contents from its previous use. Calls may be nested.
#[inline]
pub fn with_scratch<T: Default + 'static, R>(operation: impl FnOnce(&mut T) -> R) -> R {
    let requested_type = TypeId::of::<T>();
    let pooled = SLOTS.with_borrow_mut(|slots| {
        let index =
            slots.iter().position(|(type_id, value)| *type_id == requested_type && value.is_some())?;
        Some((index, slots[index].1.take()?))
    });
    let (slot_index, value) = match pooled {
        Some((index, value)) => (Some(index), value.downcast().ok()),
        None => (None, None),
    };
    let mut value: Box<T> = value.unwrap_or_default();
    let result = operation(&mut value);
    // `operation` may have released the pool, so the slot is validated before it is reused.
    SLOTS.with_borrow_mut(|slots| match slot_index.and_then(|index| slots.get_mut(index)) {
        Some((type_id, slot @ None)) if *type_id == requested_type => *slot = Some(value),
        _ => slots.push((requested_type, Some(value))),
    });
    result
}

/// Frees this thread's scratch buffers. Call it after a job whose buffers are too large to retain.
pub fn release_buffers() {
    SLOTS.take();
}
