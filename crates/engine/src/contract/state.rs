//! Typed values through which steps share information at compile time.

use std::any::{Any, TypeId};

use rustc_hash::FxHashMap;

/// A map with at most one value of each type. Steps that cooperate agree on a type and keep their state in it.
#[derive(Default)]
pub struct SharedState(FxHashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl SharedState {
    /// Returns the value of type `T`, if there is one.
    pub fn get_value<T: Any>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// Returns the value of type `T`, after inserting its default if there is none.
    pub fn get_value_or_default<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        let value = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        value.downcast_mut().unwrap_or_else(|| unreachable!("each value is stored under its own type id"))
    }

    /// Inserts `value`, and replaces any other of its type.
    pub fn insert_value<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Box::new(value));
    }
}
