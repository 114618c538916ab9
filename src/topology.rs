//! Connected regions, and the functions that remove or connect them.

pub use delvegen_core::topology::{
    Adjacency, Region, RegionCounter, Regions, TunnelShape, connect_regions, fill_small_holes, flood_fill,
    keep_largest_region, remove_small_regions,
};
