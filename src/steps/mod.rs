//! The built-in steps of a recipe, and the registry of custom steps.
//!
//! Each struct is the single declaration of its step's parameters: TOML, overrides, range checks, the schema and the
//! step reference are derived from it.

mod automaton;
mod biomes;
mod border;
mod combine;
mod connect;
mod cull;
mod curve;
mod distance;
mod expand;
mod fill;
mod formula;
mod gradient;
mod keep_largest;
mod load;
mod math;
mod maze;
mod morphology;
mod noise;
mod registry;
mod scale;
mod share;
mod shelves;
mod strongest;
mod threshold;
mod tiling;
mod trim;
mod walk;

pub use automaton::Automaton;
pub use biomes::{Bands, Biome, Biomes, Paint};
pub use border::Border;
pub use combine::{Combine, LogicOperator};
pub use connect::Connect;
pub use cull::{Cull, Despeckle};
pub use curve::Curve;
pub use delvegen_core::carve::{MapSide, MazeAlgorithm, WalkerStart};
pub use delvegen_dungeon::steps::*;
pub use delvegen_engine::{ConstantOrField, ProcessingScope, Step};
pub use delvegen_geography::{Erosion, Flow, Rivers, RoadStyle, Roads, Sites, Stamp, StampTemplate};
pub use distance::Distance;
pub use expand::Expand;
pub use fill::Fill;
pub use formula::{Formula, FormulaLayerKind};
pub use gradient::{Gradient, GradientKind};
pub use keep_largest::KeepLargest;
pub use load::Load;
pub use math::{ArithmeticOperator, Math};
pub use maze::Maze;
pub use morphology::{Close, Dilate, Erode, Open, StructuringElement};
pub use noise::Noise;
pub use registry::StepRegistry;
pub use shelves::Shelves;
pub use strongest::{Strongest, StrongestRow};
pub use threshold::Threshold;
pub use tiling::{Autotile, Rim, Variants};
pub use trim::Trim;
pub use walk::{DirectionWeights, Walk};

/// The default name of the layer of materials.
pub(crate) const MATERIAL: &str = "material";

/// Converts a probability to the threshold below which a uniform 32-bit value has that probability.
fn to_threshold(probability: f64) -> u64 {
    (probability * (1u64 << 32) as f64) as u64
}
