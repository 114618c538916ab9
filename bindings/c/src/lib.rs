//! The C ABI of delvegen. Pointer parameters are declared as references, which confines raw pointer access to
//! the `arguments` module.

mod arguments;
mod generator;
mod input;
mod listing;
mod live;
mod locate;
mod map;
mod status;
mod world;

/// cbindgen:ignore
#[cfg(target_family = "wasm")]
mod memory;
