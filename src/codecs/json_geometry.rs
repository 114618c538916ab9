//! The `geometry` object of a `.json` map.

use schemars::JsonSchema;
use serde::Serialize;

use crate::geometry::{self, CoordinateSystem, MarkerKind};
use crate::{Map, Point, Rect, Result};

/// Shapes in game engine units. A rectangle is an array of its minimum x, minimum y, width and height.
#[derive(Serialize, JsonSchema)]
pub(super) struct Geometry<'a> {
    cell_size: f64,
    y_up: bool,
    /// Rectangles that cover the cells that are not floor.
    collision: Vec<[f64; 4]>,
    /// The boundary of each connected region of floor.
    outlines: Vec<Outline>,
    /// Rectangles that cover the floor.
    walkable: Vec<[f64; 4]>,
    portals: Vec<Portal>,
    markers: Vec<Marker<'a>>,
}

/// A polygon as rings of vertices. On the screen, `outer` is clockwise and each of `holes` is counterclockwise.
#[derive(Serialize, JsonSchema)]
struct Outline {
    outer: Vec<[f64; 2]>,
    holes: Vec<Vec<[f64; 2]>>,
}

/// An edge segment that two walkable rectangles share.
#[derive(Serialize, JsonSchema)]
struct Portal {
    /// The indices of the two rectangles in `walkable`.
    between: [usize; 2],
    ends: [[f64; 2]; 2],
}

/// The centre point of a door or an entity.
#[derive(Serialize, JsonSchema)]
struct Marker<'a> {
    /// The array that contains the feature with this `id`: `doors` or `entities`.
    of: &'static str,
    id: u64,
    kind: &'a str,
    x: f64,
    y: f64,
    /// The facing direction, in degrees clockwise from the top of the screen.
    rotation: u32,
}

/// Returns rectangles that cover the cells of `window` that are not floor.
pub(super) fn compute_collision_rects(map: &Map, window: Rect) -> Result<Vec<Rect>> {
    let mut walls = map.floor()?.crop_to_rect(window)?;
    walls.invert();
    Ok(geometry::rectangles(&walls))
}

impl<'a> Geometry<'a> {
    /// Computes the geometry of `window`. `map` must cover `window` and any adjacent cells of the world.
    pub fn new(map: &'a Map, window: Rect, units: CoordinateSystem) -> Result<Self> {
        let floor = map.floor()?.crop_to_rect(window)?;
        let convert_ring =
            |corners: Vec<Point>| corners.into_iter().map(|corner| units.convert_point(corner)).collect();
        let convert_outline = |geometry::Outline { outer, holes }| Outline {
            outer: convert_ring(outer),
            holes: holes.into_iter().map(convert_ring).collect(),
        };
        let convert_portal = |geometry::Portal { rect_indices: between, endpoints: ends }| Portal {
            between,
            ends: ends.map(|end| units.convert_point(end)),
        };
        let convert_marker = |marker: geometry::Marker<'a>| {
            let (array_name, id, kind) = match marker.kind {
                MarkerKind::Door(door) => ("doors", door.id, "door"),
                MarkerKind::Entity(entity) => ("entities", entity.id, &*entity.prefab.kind),
            };
            let [x, y] = units.compute_center(marker.cells);
            Marker { of: array_name, id, kind, x, y, rotation: marker.get_rotation_degrees() }
        };
        let walkable = geometry::rectangles(&floor);
        Ok(Self {
            cell_size: units.cell_size,
            y_up: units.y_up_from.is_some(),
            collision: compute_collision_rects(map, window)?
                .into_iter()
                .map(|rect| units.convert_rect(rect))
                .collect(),
            outlines: geometry::trace_outlines(&floor).into_iter().map(convert_outline).collect(),
            portals: geometry::find_portals(&walkable).into_iter().map(convert_portal).collect(),
            walkable: walkable.into_iter().map(|rect| units.convert_rect(rect)).collect(),
            markers: geometry::collect_markers(map)?
                .into_iter()
                .filter(|marker| marker.cells.overlaps_rect(window))
                .map(convert_marker)
                .collect(),
        })
    }
}
