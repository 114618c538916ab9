//! Connected regions: labelling, counting, removal, and connection by tunnels.

mod clearance;
mod cull;
mod dominant_component;
mod gaps;
mod gates;
mod nearest_floor;
mod partial_labeling;
mod pieces;
mod region_count;
mod regions;
mod spanning;
mod strip_plane;
mod tunnel;
mod union_find;

pub use clearance::connect_sector;
pub use cull::{fill_small_holes, flood_fill, keep_largest_region, remove_small_regions};
pub use region_count::RegionCounter;
pub use regions::{Adjacency, Region, Regions};
pub use spanning::connect_regions;
pub use tunnel::{TunnelShape, iter_line_cells};
pub use union_find::{find_root, merge_sets};
