//! The steps of [delvegen](https://docs.rs/delvegen) that give a world structure over thousands of cells: rivers, sites,
//! stamps and roads. They use only the public step contract. Applications depend on `delvegen`, which re-exports them.
//!
//! `flow` and `erosion` only transform fields, and use no other module. Each other step has a pass that computes its
//! features for large sectors on a coarse grid, and a per-cell op that draws the features near a block. Each module uses
//! only those to its left:
//!
//! ```text
//! ids, raster, curves < sites < stamp, roads, rivers < collector
//! ```

mod collector;
mod curves;
mod erosion;
mod flow;
mod ids;
mod raster;
mod rivers;
mod roads;
mod sites;
mod stamp;

pub use collector::GeographyCollector;
pub use erosion::Erosion;
pub use flow::Flow;
pub use rivers::Rivers;
pub use roads::{RoadStyle, Roads};
pub use sites::Sites;
pub use stamp::{Stamp, StampTemplate};
