//! The features of a landscape: sites, roads and rivers.

use std::sync::Arc;

use delvegen_core::{Point, Rect, Seed};

/// A point of interest, such as a village or the entrance of a dungeon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The site's id, which is derived from its step and its position, and is less than 2^53.
    pub id: u64,
    /// The `kind` of the step that placed it.
    pub kind: Arc<str>,
    /// The cell at the site's centre.
    pub position: Point,
    /// A seed that belongs to this site alone, for a map such as a dungeon below it.
    pub seed: Seed,
}

/// A road between two sites.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Road {
    /// The road's id, which is derived from its step and its sites, and is less than 2^53.
    pub id: u64,
    /// The ids of the sites at its first and last point.
    pub sites: [u64; 2],
    /// The width of the road, in cells.
    pub width: u32,
    /// The vertices of its centre line, from the first site to the second.
    pub points: Vec<Point>,
}

/// A stretch of river that has one width and no confluence between its ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct River {
    /// The river's id, which is derived from its step and its first point, and is less than 2^53.
    pub id: u64,
    /// The width of the river, in cells.
    pub width: u32,
    /// The vertices of its centre line, from upstream to downstream.
    pub points: Vec<Point>,
    /// The id of the river that starts at its last point, or `None` if it ends in the sea or a lake.
    pub downstream: Option<u64>,
}

impl Road {
    /// Returns a rectangle that contains the road's cells.
    pub fn compute_bounds(&self) -> Rect {
        compute_line_bounds(&self.points, self.width)
    }
}

impl River {
    /// Returns a rectangle that contains the river's cells.
    pub fn compute_bounds(&self) -> Rect {
        compute_line_bounds(&self.points, self.width)
    }
}

/// Returns a rectangle that contains a line of `width` cells through `points`.
pub fn compute_line_bounds(points: &[Point], width: u32) -> Rect {
    let cells = points.iter().map(|&point| Rect::new_square(point, 1));
    cells
        .reduce(Rect::union_rect)
        .map_or_else(Rect::default, |bounds| bounds.with_margin(i64::from(width / 2)))
}
