//! Overlays, which draw a map's features on top of its cells.

use std::borrow::Cow;
use std::ops::Range;
use std::str::FromStr;

use delvegen_core::error::find_by_name;
use delvegen_core::paths::{Distances, nearest_floor};
use delvegen_dungeon::features::{Features, Room};
use serde::Deserialize;

use super::Scale;
use super::image::{BACKGROUND_COLOR, GLYPH_HEIGHT, Image, TEXT_COLOR};
use crate::theme::{AppearanceCache, StyleContext};
use crate::{Color, Error, FLOOR, Map, Point, Rect, Result, Source, limits};

const SPLIT_COLOR: Color = Color([0x35, 0xc4, 0xe8]);
const LINK_COLOR: Color = Color([0x2b, 0x8f, 0xff]);
const ROUTE_COLOR: Color = Color([0xff, 0x4b, 0x2e]);
const DOOR_COLOR: Color = Color([0xff, 0x8c, 0x1a]);
const RIVER_COLOR: Color = Color([0x1e, 0x9b, 0xff]);
const ROAD_COLOR: Color = Color([0xff, 0xc8, 0x3c]);
const SITE_COLOR: Color = Color([0xff, 0x3b, 0x5c]);

/// The maximum number of cells in a window whose only overlays are sites, roads and rivers.
const MAX_GEOGRAPHY_CELLS: u64 = 1 << 32;
/// The side length of the squares in which the features of a large window are read, in cells.
const READ_TILE_SIDE: u64 = 2048;

/// An annotation that is drawn on top of the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Overlay {
    /// The path distance from an origin, from yellow (near) to blue (far). The origin is the first available of the
    /// start, the entrance and the window's centre.
    Distance,
    /// The split lines of the `bsp` step.
    Splits,
    /// A line between each pair of linked rooms.
    Links,
    /// The main route, from the entrance to the goal.
    Route,
    /// Every door.
    Doors,
    /// Every entity, in its theme's colour.
    Entities,
    /// Each locked door and its key, labelled with the lock number.
    Locks,
    /// The id of each room.
    Ids,
    /// The kind of each room and site.
    Kinds,
    /// The centre line of each river, which is thicker for a wider river.
    Rivers,
    /// The centre line of each road.
    Roads,
    /// Every site, as a disc that is at least 5 pixels wide.
    Sites,
}

impl Overlay {
    /// Every overlay with its name, in drawing order.
    pub const ALL: [(&str, Self); 12] = [
        ("distance", Self::Distance),
        ("rivers", Self::Rivers),
        ("roads", Self::Roads),
        ("sites", Self::Sites),
        ("splits", Self::Splits),
        ("links", Self::Links),
        ("route", Self::Route),
        ("doors", Self::Doors),
        ("entities", Self::Entities),
        ("locks", Self::Locks),
        ("ids", Self::Ids),
        ("kinds", Self::Kinds),
    ];
    /// The margin, in cells, within which rooms outside a window are read, because their links and labels can
    /// overlap the window.
    pub(crate) const MARGIN: i64 = 64;

    /// Returns the maximum number of cells in a window that has this overlay.
    pub(super) fn get_cell_limit(self) -> u64 {
        match self {
            Self::Rivers | Self::Roads | Self::Sites => MAX_GEOGRAPHY_CELLS,
            _ => limits::MAX_GEOMETRY_CELLS,
        }
    }
}

/// Returns a map with no cells that has the sites, roads and rivers of `window`. It reads one tile at a time, so the
/// cells of `window` need not fit in memory.
fn read_geography(source: &dyn Source, window: Rect) -> Result<Map> {
    let mut map = source.get_metadata()?;
    for tile in window.tiles(READ_TILE_SIDE, READ_TILE_SIDE) {
        let Features { sites, roads, rivers, .. } = source.read(tile, &[], true)?.into_owned().features;
        map.features.append_features(Features { sites, roads, rivers, ..Features::default() });
    }
    map.features.normalize_features(window);
    Ok(map)
}

impl FromStr for Overlay {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(find_by_name("overlay", name, &Self::ALL)?)
    }
}

/// A drawing primitive, in the pixel coordinates of the entire picture.
enum Primitive {
    Rectangle(Rect),
    /// The circle that is inscribed in a square.
    Circle(Rect),
    Line {
        endpoints: [Point; 2],
        thickness: i64,
    },
    Label {
        text: Box<str>,
        center: Point,
    },
}

/// The display list of the overlays of one picture.
#[derive(Default)]
pub(super) struct OverlayRenderer {
    /// The primitives in drawing order, each with the range of pixel rows that it can cover and its colour.
    primitives: Vec<(Range<i64>, Primitive, Color)>,
    /// The cell from which [`Overlay::Distance`] is measured, if that overlay is enabled.
    distance_origin: Option<Point>,
}

impl OverlayRenderer {
    pub fn new(source: &dyn Source, window: Rect, scale: Scale, enabled: &[Overlay]) -> Result<Self> {
        let mut renderer = Self::default();
        if !enabled.is_empty() {
            let map = if window.count_cells() > limits::MAX_GEOMETRY_CELLS {
                Cow::Owned(read_geography(source, window)?)
            } else {
                source.read_with_margin(window, Overlay::MARGIN, &[])?
            };
            for (_, overlay) in Overlay::ALL {
                if enabled.contains(&overlay) {
                    renderer.add_overlay(overlay, &map, window, scale);
                }
            }
        }
        Ok(renderer)
    }

    /// Returns the distance map for [`Overlay::Distance`], or `None` if that overlay is not enabled.
    pub fn compute_distances(&self, source: &dyn Source, window: Rect) -> Result<Option<Distances>> {
        let Some(origin) = self.distance_origin else { return Ok(None) };
        let map = source.read(window, &[FLOOR], false)?;
        let floor = map.floor()?;
        Ok(Some(Distances::of(floor, nearest_floor(floor, origin))?))
    }

    fn add_primitive(&mut self, primitive: Primitive, color: Color) {
        let rows = match &primitive {
            Primitive::Rectangle(rect) | Primitive::Circle(rect) => rect.ys(),
            Primitive::Line { endpoints: [from, to], thickness } => {
                from.y.min(to.y) - thickness..from.y.max(to.y) + thickness
            }
            Primitive::Label { center, .. } => center.y - GLYPH_HEIGHT..center.y + GLYPH_HEIGHT,
        };
        self.primitives.push((rows, primitive, color));
    }

    /// Adds `shape` with the bounds `rect`, surrounded by a dark outline of `outline_width` pixels.
    fn add_outlined_shape(
        &mut self,
        shape: fn(Rect) -> Primitive,
        rect: Rect,
        outline_width: i64,
        color: Color,
    ) {
        if outline_width > 0 {
            self.add_primitive(shape(rect.with_margin(outline_width)), BACKGROUND_COLOR);
        }
        self.add_primitive(shape(rect), color);
    }

    /// Adds a line between each pair of consecutive `vertices` that are different pixels.
    fn add_polyline(&mut self, vertices: impl Iterator<Item = Point>, thickness: i64, color: Color) {
        let mut previous_vertex = None;
        for vertex in vertices {
            let start = previous_vertex.replace(vertex);
            if start != Some(vertex) {
                let endpoints = [start.unwrap_or(vertex), vertex];
                self.add_primitive(Primitive::Line { endpoints, thickness }, color);
            }
        }
    }

    fn add_overlay(&mut self, overlay: Overlay, map: &Map, window: Rect, scale: Scale) {
        let features = map.features();
        let theme = map.get_theme();
        let [pixels, cells] = [scale.pixels, scale.cells].map(|count| count as i64);
        let to_pixel = |coordinate: i64, origin: i64| {
            // The clamps prevent overflow, because a corrupt world file can have a feature at any coordinate.
            let pixel = coordinate.saturating_sub(origin).clamp(-1 << 45, 1 << 45) * pixels;
            if cells == 1 { pixel } else { pixel.div_euclid(cells) }.clamp(-1 << 23, 1 << 23)
        };
        let to_pixel_rect = |rect: Rect| {
            let (x, y) = (to_pixel(rect.x0, window.x0), to_pixel(rect.y0, window.y0));
            Rect::from_ranges(
                x..to_pixel(rect.x1, window.x0).max(x + 1),
                y..to_pixel(rect.y1, window.y0).max(y + 1),
            )
        };
        let to_center_pixel = |cell: &Point| to_pixel_rect(Rect::new_square(*cell, 1)).get_center();
        let get_center_pixel = |room: &Room| to_center_pixel(&room.center);
        let site_radius = (pixels / 2).max(2);
        let thickness = (pixels / 4).clamp(1, 2);
        let outline_width = i64::from(pixels >= 4);
        let linked_rooms =
            features.links.iter().filter_map(|&[a, b]| features.find_room(a).zip(features.find_room(b)));
        match overlay {
            Overlay::Distance => {
                let entrances =
                    features.rooms.iter().filter(|room| room.depth == Some(0)).map(|room| room.center);
                let mut origins =
                    features.iter_entities_of_kind("start").map(|start| start.position).chain(entrances);
                self.distance_origin =
                    origins.find(|&origin| window.contains_point(origin)).or(Some(window.get_center()));
            }
            Overlay::Rivers => {
                for river in &features.rivers {
                    // The minimum thickness distinguishes a main river from its tributaries in an overview.
                    let width = i64::from(river.width);
                    let thickness = (width * pixels / cells / 2).clamp(1 + i64::from(width >= 6), 8);
                    self.add_polyline(river.points.iter().map(to_center_pixel), thickness, RIVER_COLOR);
                }
            }
            Overlay::Roads => {
                // All outlines are drawn first, so that none covers another road at a junction.
                for (thickness, color) in [(thickness + 2, BACKGROUND_COLOR), (thickness, ROAD_COLOR)] {
                    for road in &features.roads {
                        self.add_polyline(road.points.iter().map(to_center_pixel), thickness, color);
                    }
                }
            }
            Overlay::Sites => {
                for site in &features.sites {
                    let square = Rect::from(to_center_pixel(&site.position)).with_margin(site_radius);
                    let color =
                        theme.resolve_color(&site.kind, StyleContext::default()).unwrap_or(SITE_COLOR);
                    self.add_outlined_shape(Primitive::Circle, square, 1, color);
                }
            }
            Overlay::Splits => {
                for split in &features.splits {
                    let mut line = to_pixel_rect(*split);
                    if split.height() > split.width() {
                        line.x1 = line.x0 + thickness;
                    } else {
                        line.y1 = line.y0 + thickness;
                    }
                    self.add_primitive(Primitive::Rectangle(line), SPLIT_COLOR);
                }
            }
            Overlay::Links => {
                for (a, b) in linked_rooms {
                    let endpoints = [a, b].map(get_center_pixel);
                    self.add_primitive(Primitive::Line { endpoints, thickness }, LINK_COLOR);
                }
            }
            Overlay::Route => {
                for (a, b) in linked_rooms {
                    if a.route_index.zip(b.route_index).is_some_and(|(a, b)| a.abs_diff(b) == 1) {
                        let endpoints = [a, b].map(get_center_pixel);
                        self.add_primitive(
                            Primitive::Line { endpoints, thickness: 2 * thickness },
                            ROUTE_COLOR,
                        );
                    }
                }
            }
            Overlay::Doors => {
                for door in &features.doors {
                    let rect = to_pixel_rect(door.get_bounds()).with_margin(-outline_width);
                    self.add_outlined_shape(Primitive::Rectangle, rect, outline_width, DOOR_COLOR);
                }
            }
            Overlay::Entities => {
                let appearances = AppearanceCache::new(features, theme);
                for entity in &features.entities {
                    let rect = to_pixel_rect(Rect::new_square(entity.position, 1));
                    let color = appearances.resolve_entity(entity).color.unwrap_or(TEXT_COLOR);
                    self.add_outlined_shape(Primitive::Circle, rect, outline_width, color);
                }
            }
            Overlay::Locks => {
                let color = theme.resolve_color("lock", StyleContext::default()).unwrap_or(TEXT_COLOR);
                let doors = features
                    .doors
                    .iter()
                    .filter_map(|door| Some((to_pixel_rect(door.get_bounds()), 'L', door.lock?)));
                let keys = features.entities.iter().filter_map(|key| {
                    key.opens_lock.map(|lock| (to_pixel_rect(Rect::new_square(key.position, 1)), 'K', lock))
                });
                let markers: Vec<_> = doors.chain(keys).collect();
                for &(rect, ..) in &markers {
                    self.add_outlined_shape(Primitive::Rectangle, rect, 1, color);
                }
                if outline_width > 0 {
                    for (rect, prefix, lock) in markers {
                        let text = format!("{prefix}{lock}").into();
                        let center = Point::new(rect.get_center().x, rect.y0 - GLYPH_HEIGHT / 2 - 1);
                        self.add_primitive(Primitive::Label { text, center }, color);
                    }
                }
            }
            Overlay::Ids | Overlay::Kinds => {
                // The id is above the centre cell and the kind below it, because that cell often has an entity.
                let label_offset = (pixels + GLYPH_HEIGHT) / 2 + 2;
                for room in &features.rooms {
                    let (text, dy) = if overlay == Overlay::Ids {
                        (room.id.to_string(), -label_offset)
                    } else {
                        (room.kind.to_string(), label_offset)
                    };
                    let center = get_center_pixel(room).with_offset(0, dy);
                    self.add_primitive(Primitive::Label { text: text.into(), center }, TEXT_COLOR);
                }
                for site in features.sites.iter().filter(|_| overlay == Overlay::Kinds) {
                    let center =
                        to_center_pixel(&site.position).with_offset(0, site_radius + GLYPH_HEIGHT / 2 + 3);
                    self.add_primitive(Primitive::Label { text: (*site.kind).into(), center }, TEXT_COLOR);
                }
            }
        }
    }

    /// Draws the primitives that overlap `strip`, whose first row is the pixel row `top` of the picture.
    pub fn draw_on_strip(&self, top: i64, strip: &mut Image) {
        let bottom = top + strip.get_bounds().y1;
        for (_, primitive, color) in
            self.primitives.iter().filter(|(rows, ..)| rows.start < bottom && top < rows.end)
        {
            match primitive {
                Primitive::Rectangle(rect) => strip.fill_rect(rect.with_offset(0, -top), *color),
                Primitive::Circle(square) => strip.fill_circle(square.with_offset(0, -top), *color),
                Primitive::Line { endpoints, thickness } => {
                    strip.draw_line(endpoints.map(|point| point.with_offset(0, -top)), *thickness, *color);
                }
                Primitive::Label { text, center } => {
                    strip.draw_label(text, center.with_offset(0, -top), *color)
                }
            }
        }
    }
}
