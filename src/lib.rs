//! A data-parallel engine for 2D tile worlds.
//!
//! A world is a pure function of a [`Recipe`], a [`Seed`] and a cell's coordinates. A small map, a chunk of an endless
//! world and a baked file are all windows of that function, so a cell has the same value for every window, thread count
//! and CPU.
//!
//! ```
//! use delvegen::{Generator, Rect};
//!
//! let world = Generator::preset("cave-world")?;
//! let map = world.window(1, Rect::new(-40, -12, 80, 24))?;
//! print!("{}", map.floor()?);
//! # Ok::<(), delvegen::Error>(())
//! ```
//!
//! | module | contents | Cargo feature |
//! | --- | --- | --- |
//! | [`steps`], [`extend`] | the built-in steps, and the API for custom steps | |
//! | [`kernels`], [`topology`], [`paths`] | algorithms on planes, which require no recipe | |
//! | [`features`] | rooms, doors and entities, and themes | |
//! | [`tiles`], [`geometry`] | tile ids and collision shapes | `tiles` |
//! | [`picture`] | PNG rendering | `picture` |
//! | [`store`] | baking and reading world files | `store` |
//! | [`live`] | streaming, editing and saving a world in a game | `live` |
//! | [`formats`] | reading and exporting map files | `formats`, and `editors` for Tiled and LDtk |
//! | [`Batch`] | datasets of many maps | `batch` |
//!
//! The default feature `cli` enables all of these, as does `full`. Without `parallel`, everything runs on the calling
//! thread.

// The internal modules are shared by all Cargo features, so parts of them are unused if a feature is disabled.
#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports, rustdoc::broken_intra_doc_links))]

mod assets;
#[cfg(feature = "batch")]
mod batch;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "formats")]
mod codecs;
mod error;
pub mod extend;
pub mod features;
mod files;
#[cfg(feature = "formats")]
pub mod formats;
mod generator;
#[cfg(feature = "tiles")]
pub mod geometry;
mod invariance;
pub mod kernels;
pub mod limits;
#[cfg(feature = "live")]
pub mod live;
mod loader;
mod map;
pub mod paths;
#[cfg(feature = "picture")]
pub mod picture;
mod recipe;
pub mod steps;
#[cfg(feature = "store")]
pub mod store;
mod text;
mod theme;
#[cfg(feature = "tiles")]
pub mod tiles;
pub mod topology;

pub use assets::{Asset, AssetContext, AssetKind, AssetLoader, AssetRequest, IndexGrid, NumberArray};
#[cfg(feature = "batch")]
pub use batch::{Batch, BatchDestination, BatchSummary};
pub use delvegen_core::error::{Error as CoreError, InsufficientCellsError};
pub use delvegen_core::{
    ArgumentError, BitPlane, Buffer, CancellationToken, Color, FLOOR, Field, Layer, LayerKind, Material,
    Materials, Measure, MemoryError, Point, Rect, Requirement, Seed, SimdLevel, Span, Survey,
    check_cancellation,
};
pub use delvegen_engine::{
    CompileContext, ConstraintViolated, NoFloorError, OpContext, OpFailed, RequirementNotMet, StepDefinition,
};
pub use error::{
    BakeError, BatchError, DrawError, Error, ErrorKind, ExportError, LiveError, Result, SourceLocation,
};
pub use generator::{Frame, Generator, Renderer, SharedRenderer, WorldSource};
pub use invariance::{CellMismatch, InvarianceError, LayerValue, check_invariance};
pub use loader::{FileAssets, MapBuilder, MemoryAssets};
pub use map::{FeatureCategory, LocateQuery, Location, Map, Source};
pub use recipe::{Fallback, Preset, Recipe, Size, build_schema, build_step_reference};
pub use steps::StepRegistry;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/live.md")]
struct LiveExamples;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustLibraryExamples;

#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!("../docs/custom-steps.md")]
struct CustomStepExamples;
