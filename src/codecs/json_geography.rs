//! The serialized form of sites, roads and rivers in a `.json` map.

use delvegen_dungeon::features;
use schemars::JsonSchema;
use serde::Serialize;

use super::json_features::to_coordinates;
use super::json_relative::{RelativeOrigin, RelativePath, RelativePosition};

/// A point of interest, such as a village. `x` and `y` are the position of its centre cell.
#[derive(Serialize, JsonSchema)]
pub(super) struct Site<'a> {
    id: u64,
    kind: &'a str,
    x: i64,
    y: i64,
    /// The site's own seed as a decimal string, for a map such as a dungeon below it.
    seed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePosition>,
}

impl<'a> Site<'a> {
    pub fn new(site: &'a features::Site, origin: Option<RelativeOrigin>) -> Self {
        Self {
            id: site.id,
            kind: &site.kind,
            x: site.position.x,
            y: site.position.y,
            seed: site.seed.to_string(),
            relative: origin.map(|origin| origin.convert_position(site.position)),
        }
    }
}

/// A road between two sites. It may extend outside the window.
#[derive(Serialize, JsonSchema)]
pub(super) struct Road {
    id: u64,
    /// The ids of the sites at the first and last point. They may be outside the window.
    sites: [u64; 2],
    /// The width in cells.
    width: u32,
    /// The vertices of the centre line.
    points: Vec<[i64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePath>,
}

impl Road {
    pub fn new(road: &features::Road, origin: Option<RelativeOrigin>) -> Self {
        Self {
            id: road.id,
            sites: road.sites,
            width: road.width,
            points: road.points.iter().copied().map(to_coordinates).collect(),
            relative: origin.map(|origin| origin.convert_path(&road.points)),
        }
    }
}

/// A stretch of river that has one width and no confluence between its ends. It may extend outside the window.
#[derive(Serialize, JsonSchema)]
pub(super) struct River {
    id: u64,
    /// The width in cells.
    width: u32,
    /// The id of the river that starts at the last point, or null if this one ends in the sea or a lake.
    downstream: Option<u64>,
    /// The vertices of the centre line, from upstream to downstream.
    points: Vec<[i64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePath>,
}

impl River {
    pub fn new(river: &features::River, origin: Option<RelativeOrigin>) -> Self {
        Self {
            id: river.id,
            width: river.width,
            downstream: river.downstream,
            points: river.points.iter().copied().map(to_coordinates).collect(),
            relative: origin.map(|origin| origin.convert_path(&river.points)),
        }
    }
}
