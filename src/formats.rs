//! Reads and writes map files. The file extension selects the format.

pub use crate::assets::FloorValue;
pub use crate::codecs::{
    Export, Format, build_map_schema, read_scenarios, save_scenarios, serialize_features,
};
pub use crate::loader::{MapReader, SolvedScenarios, StoredMap, read_floor, solve_scenarios};
