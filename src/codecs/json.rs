//! Writes a map and its features as JSON. The JSON Schema is derived from these types and their doc comments.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use delvegen_core::kernels::Autotiling;
use delvegen_dungeon::features::{self};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::export::{Export, ExportContext, TileResources};
use super::json_geometry::Geometry;
use super::json_relative::{RelativeOrigin, RelativePosition};
use super::json_stream::{JsonWriter, StreamedArray};
use super::{BitExpansionTable, json_features, json_geography};
use crate::theme::{Appearance, AppearanceCache, StyleContext};
use crate::tiles::{TileLayer, read_with_neighbors};
use crate::{Error, FLOOR, Layer, Map, Result, Source};

/// The cell classes whose appearance the document lists.
const CELL_CLASSES: [&str; 6] = ["void", "wall", FLOOR, "corridor", "door", "obstacle"];

/// A window of a world. Positions are world coordinates of cells, and y increases downward.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "delvegen map")]
struct MapDocument<'a> {
    width: u64,
    height: u64,
    /// The x and y of the top-left cell.
    origin: [i64; 2],
    /// `origin` as decimal strings. Present only if the window extends beyond ±2^52, where a parser that stores numbers
    /// as doubles may round world coordinates. Each feature then also has `relative`.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_text: Option<[String; 2]>,
    /// The seed as a decimal string, or null for a map that was not generated.
    seed: Option<String>,
    storey: u32,
    rooms: Vec<json_features::Room<'a>>,
    /// The id pairs of rooms that are connected by open cells, with the smaller id first.
    links: &'a [[u64; 2]],
    corridors: Vec<json_features::Corridor>,
    doors: Vec<json_features::Door>,
    entities: Vec<json_features::Entity<'a>>,
    zones: Vec<Zone<'a>>,
    sites: Vec<json_geography::Site<'a>>,
    roads: Vec<json_geography::Road>,
    rivers: Vec<json_geography::River>,
    /// The locks, in an order in which they can be opened.
    solution: Vec<json_features::Lock>,
    theme: Theme<'a>,
    report: Report<'a>,
    /// The rows from top to bottom, with `.` for floor and `#` for wall.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    floor: Option<StreamedArray<'a, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tiles: Option<Tiles<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    geometry: Option<Geometry<'a>>,
}

/// The appearance of each cell class.
type CellAppearances = BTreeMap<&'static str, Rc<Appearance>>;

/// The area around a room in which cells have a different appearance.
#[derive(Serialize, JsonSchema)]
struct Zone<'a> {
    name: &'a str,
    room: u64,
    #[serde(flatten)]
    bounds: json_features::Bounds,
    cells: CellAppearances,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative: Option<RelativePosition>,
}

#[derive(Serialize, JsonSchema)]
struct Theme<'a> {
    name: &'a str,
    cells: CellAppearances,
}

#[derive(Serialize, JsonSchema)]
struct Report<'a> {
    /// The rules that were relaxed to generate the map. It is normally empty.
    relaxed: Vec<&'a str>,
    /// The parameters whose actual value differs from the requested one.
    adjusted: Vec<Adjustment<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Adjustment<'a> {
    /// The step's id and the parameter's name, such as `rooms.count`.
    parameter: &'a str,
    requested: u64,
    actual: u64,
}

impl<'a> Report<'a> {
    fn new(report: &'a features::Report) -> Self {
        let convert_adjustment = |&features::Adjustment { ref parameter, requested, actual }| Adjustment {
            parameter,
            requested,
            actual,
        };
        Self {
            relaxed: report.relaxed.iter().map(|rule| &**rule).collect(),
            adjusted: report.adjusted.iter().map(convert_adjustment).collect(),
        }
    }
}

/// The tile ids of each layer in row-major order: 0 for no tile, and otherwise the tile's atlas index plus 1.
#[derive(Serialize, JsonSchema)]
struct Tiles<'a> {
    /// The path of the atlas relative to this file, or null if the theme specifies tiles but no image.
    image: Option<&'a str>,
    /// The number of tiles in each row of the atlas.
    columns: Option<u32>,
    /// The side length of a tile, in pixels.
    size: u32,
    margin: u32,
    spacing: u32,
    set: Autotiling,
    #[schemars(with = "Vec<u16>")]
    ground: StreamedArray<'a, u16>,
    #[schemars(with = "Vec<u16>")]
    wall: StreamedArray<'a, u16>,
    #[schemars(with = "Vec<u16>")]
    prop: StreamedArray<'a, u16>,
    #[schemars(with = "Vec<u16>")]
    effect: StreamedArray<'a, u16>,
}

/// Returns the JSON Schema of `.json` maps.
pub fn build_map_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    settings.into_generator().into_root_schema_for::<MapDocument<'_>>().to_value()
}

/// Returns the `.json` document for `map`, without its cells.
///
/// # Errors
///
/// Returns an error if the rectangle of `map` cannot be read as a window.
pub fn serialize_features(map: &Map) -> Result<String> {
    // The metadata has no floor layer, so `write_map` omits the cells.
    let context = ExportContext {
        export: &Export::default(),
        source: map,
        window: map.rect(),
        metadata: &Map::default(),
    };
    let mut json = Vec::new();
    write_map(&context, None, &mut json).map_err(Error::from_stream_error("output".as_ref()))?;
    Ok(String::from_utf8_lossy(&json).into())
}

/// Writes the `.json` document for `context.window`, with tile layers if `tile_resources` is `Some`.
pub(super) fn write_map(
    context: &ExportContext<'_>,
    tile_resources: Option<&TileResources>,
    writer: &mut impl Write,
) -> io::Result<()> {
    let ExportContext { export, source, window, metadata } = *context;
    let json_writer = JsonWriter::default();
    let padded_map = read_with_neighbors(source, window, if export.geometry { &[FLOOR] } else { &[] })?;
    let map = padded_map.read(window, &[], true)?;
    let features = map.features();
    let theme = map.get_theme();
    let appearances = AppearanceCache::new(padded_map.features(), theme);
    let resolve_cell_appearances = |zone| {
        CELL_CLASSES
            .into_iter()
            .map(|class| (class, appearances.resolve_key(class, StyleContext { zone, room: None })))
            .collect()
    };
    let floor = json_writer.create_array(|sink| {
        let mut table = BitExpansionTable::<8>::new(b"#", b".");
        context.for_each_band(FLOOR, &mut |band| match band {
            Layer::Plane(plane) => {
                table.expand_rows(plane, |row| sink(&[String::from_utf8_lossy(row).into()]))
            }
            _ => Ok(()),
        })
    });
    let relative_origin = RelativeOrigin::from_window(window);
    let document = MapDocument {
        width: window.width(),
        height: window.height(),
        origin: json_features::to_coordinates(window.get_origin()),
        origin_text: relative_origin.map(RelativeOrigin::format_coordinates),
        seed: map.get_seed().map(|seed| seed.to_string()),
        storey: theme.get_storey(),
        rooms: features
            .rooms
            .iter()
            .map(|room| json_features::Room::new(room, &appearances, relative_origin))
            .collect(),
        links: &features.links,
        corridors: features
            .corridors
            .iter()
            .map(|corridor| json_features::Corridor::new(corridor, relative_origin))
            .collect(),
        doors: features
            .doors
            .iter()
            .map(|door| json_features::Door::new(door, &appearances, relative_origin))
            .collect(),
        entities: features
            .entities
            .iter()
            .map(|entity| json_features::Entity::new(entity, &appearances, relative_origin))
            .collect(),
        zones: features
            .zones
            .iter()
            .map(|zone| Zone {
                name: &zone.name,
                room: zone.room,
                bounds: zone.bounds.into(),
                cells: resolve_cell_appearances(Some(&zone.name)),
                relative: relative_origin.map(|origin| origin.convert_position(zone.bounds.get_origin())),
            })
            .collect(),
        sites: features.sites.iter().map(|site| json_geography::Site::new(site, relative_origin)).collect(),
        roads: features.roads.iter().map(|road| json_geography::Road::new(road, relative_origin)).collect(),
        rivers: features
            .rivers
            .iter()
            .map(|river| json_geography::River::new(river, relative_origin))
            .collect(),
        solution: features.compute_solution().into_iter().map(json_features::Lock::new).collect(),
        theme: Theme { name: theme.get_name(), cells: resolve_cell_appearances(None) },
        report: Report::new(map.report()),
        floor: metadata.floor().is_ok().then_some(floor),
        tiles: tile_resources.map(|tile_resources| Tiles::new(context, tile_resources, &json_writer)),
        geometry: export
            .geometry
            .then(|| Geometry::new(&padded_map, window, export.compute_units(metadata)))
            .transpose()?,
    };
    json_writer.write_document(&document, writer)
}

impl<'a> Tiles<'a> {
    fn new(
        context: &'a ExportContext<'a>,
        TileResources { tiler, atlas }: &'a TileResources,
        json_writer: &'a JsonWriter,
    ) -> Self {
        let [ground, wall, prop, effect] = TileLayer::ALL.map(|layer| {
            json_writer
                .create_array(move |sink| tiler.for_each_band(context.source, context.window, layer, sink))
        });
        let tileset = tiler.get_theme().get_tileset();
        let (atlas, image) = atlas.as_ref().map(|(atlas, image_path)| (atlas, image_path.as_str())).unzip();
        let (margin, spacing) = match atlas {
            Some(atlas) => (atlas.margin, atlas.spacing),
            None => (tileset.margin, tileset.spacing),
        };
        Self {
            image,
            columns: atlas.map(|atlas| atlas.count_columns()),
            size: tileset.size,
            margin,
            spacing,
            set: tileset.set,
            ground,
            wall,
            prop,
            effect,
        }
    }
}
