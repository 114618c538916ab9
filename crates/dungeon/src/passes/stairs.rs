//! Places staircases at the same position on adjacent storeys.

use std::sync::Arc;

use delvegen_core::{BitPlane, Point, Rect, Seed};

use super::Layout;
use super::layout::{Entity, NONE, StairAnchor};
use crate::features::Prefab;

/// One end of the stairs between two adjacent storeys.
pub struct Staircase {
    /// The index of the lower of the two storeys.
    pub lower_storey: u32,
    /// The kind of the room that contains the staircase on this storey.
    pub kind: u8,
    pub is_arrival: bool,
    pub prefab: Arc<Prefab>,
}

pub struct StairPlacer {
    /// The rectangle that must contain the staircases.
    pub bounds: Rect,
    /// The rectangles around pinned rooms, which staircases avoid if possible.
    pub pins: Vec<Rect>,
    pub staircases: Vec<Staircase>,
}

impl StairPlacer {
    /// Returns the cell of the staircase above `lower_storey`. Consecutive staircases alternate between the
    /// two ends of `bounds`, so that the two on one storey are far apart.
    fn choose_position(&self, lower_storey: u32, root_seed: Seed) -> Point {
        let bounds = self.bounds;
        let [width, height] = bounds.get_size();
        let (end_width, end_height) = ((width + 3) / 4, (height + 3) / 4);
        let end_region = match (width >= height, (u64::from(lower_storey) ^ root_seed.0) & 1 == 0) {
            (true, true) => Rect { x1: bounds.x0 + end_width, ..bounds },
            (true, false) => Rect { x0: bounds.x1 - end_width, ..bounds },
            (false, true) => Rect { y1: bounds.y0 + end_height, ..bounds },
            (false, false) => Rect { y0: bounds.y1 - end_height, ..bounds },
        };
        let mut random = root_seed.mix_index(lower_storey.into()).to_stream();
        let mut cells =
            (0..256).map(|attempt| random.sample_cell(if attempt < 128 { end_region } else { bounds }));
        cells
            .find(|&cell| !self.pins.iter().any(|pin| pin.contains_point(cell)))
            .unwrap_or(end_region.get_origin())
    }

    /// Adds the staircases to `layout`. `root_seed` must be the same for every storey and attempt.
    ///
    /// If `floor` is given, carves a 3x3 area around each staircase. Otherwise adds an anchor, around which a
    /// later step places a room.
    pub fn place_stairs(&self, layout: &mut Layout, mut floor: Option<&mut BitPlane>, root_seed: Seed) {
        for Staircase { lower_storey, kind, is_arrival, prefab } in &self.staircases {
            let cell = self.choose_position(*lower_storey, root_seed);
            match &mut floor {
                Some(floor) => floor.fill_rect(Rect::new_square(cell, 1).with_margin_unclamped(1)),
                None => layout.anchors.push(StairAnchor {
                    entity_index: layout.entities.len(),
                    kind: *kind,
                    is_arrival: *is_arrival,
                }),
            }
            layout.entities.push(Entity { position: cell, room: NONE, opens: None, prefab: prefab.clone() });
        }
    }
}
