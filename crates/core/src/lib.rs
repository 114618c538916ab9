//! The core library of [delvegen](https://docs.rs/delvegen): layers, SIMD kernels, connectivity and paths.
//! This crate performs no I/O. Applications depend on `delvegen`, which re-exports the supported part of this crate.
//!
//! Each module depends only on the modules to its left in this order:
//!
//! ```text
//! error, coords, seed, simd, scratch < grid < kernels < formula, topology < paths, carve < measure
//! ```

#[cfg(target_endian = "big")]
compile_error!("planes and world files require a little-endian target");

mod cancellation;
pub mod carve;
mod color;
mod coords;
pub mod error;
pub mod formula;
pub mod grid;
pub mod kernels;
pub mod limits;
mod measure;
pub mod memory;
pub mod parallel;
pub mod paths;
pub mod scratch;
pub mod seed;
pub mod simd;
pub mod span;
pub mod topology;

pub use cancellation::{CancellationToken, check_cancellation};
pub use color::Color;
pub use coords::{Point, Rect};
pub use error::{ArgumentError, Error, MemoryError, Result};
pub use grid::{BitPlane, Buffer, Field, Layer, LayerKind, Material, Materials};
pub use measure::{Measure, Requirement, Survey};
pub use seed::Seed;
pub use simd::SimdLevel;
pub use span::Span;

/// The name of the plane whose set cells are walkable.
pub const FLOOR: &str = "floor";
