//! Writes a map as an LDtk 1.5.3 project with one level.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use delvegen_core::grid::try_for_each_index_row;
use serde::Serialize;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::export::ExportContext;
use super::json_stream::{ChunkSink, IteratorArray, JsonWriter, StreamedArray};
use super::ldtk_definitions::{
    EntityDefinition, FIRST_FREE_UID, FieldTypeNames, LayerDefinition, {self as definitions},
};
use super::ldtk_iids::IidNamespace;
use super::objects::{FieldValue, GridPoint, MapObject, MapObjects, ObjectGroup, convert_to_pixels};
use crate::theme::StyleContext;
use crate::tiles::{Atlas, TileLayer, Tiler, read_with_neighbors};
use crate::{Color, FLOOR, Layer, Source};

#[derive(Serialize)]
struct LdtkProject<'a, E> {
    #[serde(flatten)]
    attributes: Json,
    levels: [LdtkLevel<'a, E>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LdtkLevel<'a, E> {
    #[serde(flatten)]
    attributes: Json,
    field_instances: Vec<FieldInstance<'a>>,
    layer_instances: Vec<LayerInstance<'a, E>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LayerInstance<'a, E> {
    #[serde(flatten)]
    attributes: Json,
    int_grid_csv: StreamedArray<'a, u8>,
    grid_tiles: StreamedArray<'a, TileInstance>,
    entity_instances: E,
}

/// A tile in a layer. The fields have LDtk's names: `px` is the position in the layer and `src` the position in the
/// atlas, both in pixels; `f` is the flip bits, `t` the tile id, `d` the cell index and `a` the opacity.
#[derive(Serialize)]
struct TileInstance {
    px: [u32; 2],
    src: [u32; 2],
    f: u8,
    t: u32,
    d: [u32; 1],
    a: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EntityInstance<'a> {
    #[serde(rename = "__identifier")]
    identifier: &'a str,
    #[serde(rename = "__grid")]
    grid: [i64; 2],
    #[serde(rename = "__pivot")]
    pivot: [u8; 2],
    #[serde(rename = "__tags")]
    tags: [&'a str; 1],
    #[serde(rename = "__tile")]
    tile: (),
    #[serde(rename = "__smartColor")]
    color: Color,
    #[serde(rename = "__worldX")]
    world_x: i64,
    #[serde(rename = "__worldY")]
    world_y: i64,
    iid: Uuid,
    width: i64,
    height: i64,
    def_uid: usize,
    px: [i64; 2],
    field_instances: Vec<FieldInstance<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FieldInstance<'a> {
    #[serde(rename = "__identifier")]
    identifier: &'static str,
    #[serde(rename = "__type")]
    type_name: &'static str,
    #[serde(rename = "__value")]
    value: FieldValue<'a>,
    #[serde(rename = "__tile")]
    tile: (),
    def_uid: usize,
    real_editor_values: Vec<EditorValue<'a>>,
}

/// The representation of a field value that the LDtk editor reads. Importers read `__value` instead.
#[derive(Serialize)]
struct EditorValue<'a> {
    id: &'static str,
    params: [FieldValue<'a>; 1],
}

/// Returns an instance of each of `fields`, whose definitions have consecutive uids from `first_uid`.
fn build_field_instances<'a>(
    fields: Vec<(&'static str, FieldValue<'a>)>,
    first_uid: usize,
) -> Vec<FieldInstance<'a>> {
    let build_instance = |(def_uid, (identifier, value)): (usize, (&'static str, FieldValue<'a>))| {
        let FieldTypeNames { type_name, editor_value_id, .. } = FieldTypeNames::from_value(&value);
        // The editor unescapes only `F_Text` values when it loads a project, so an `F_String` is written verbatim.
        let wrap_value = |value| EditorValue { id: editor_value_id, params: [value] };
        let real_editor_values = match &value {
            FieldValue::Points(points) => points
                .iter()
                .map(|GridPoint { cx, cy }| wrap_value(FieldValue::from_text(format!("{cx},{cy}"))))
                .collect(),
            value if value.is_null() => Vec::new(),
            value => vec![wrap_value(value.clone())],
        };
        FieldInstance { identifier, type_name, value, tile: (), def_uid, real_editor_values }
    };
    (first_uid..).zip(fields).map(build_instance).collect()
}

/// Returns the fields of `object`, followed by a field that contains its user properties as JSON text.
fn collect_object_fields<'a>(object: MapObject<'a>) -> Vec<(&'static str, FieldValue<'a>)> {
    let MapObject { mut fields, appearance, .. } = object;
    let properties_json = serde_json::to_string(&appearance.properties).unwrap_or_default();
    fields.push(("properties", FieldValue::from_text(properties_json)));
    fields
}

/// Returns the key of the entity definition for an object, whose first element is the name of the definition. All
/// rooms share one definition, as do all doors, roads and rivers. Each `kind` of site or entity has its own.
fn get_definition_key(group: ObjectGroup, kind: &str) -> (&str, ObjectGroup) {
    match group {
        ObjectGroup::Rooms => ("Room", group),
        ObjectGroup::Doors => ("Door", group),
        ObjectGroup::Rivers | ObjectGroup::Roads | ObjectGroup::Sites | ObjectGroup::Entities => {
            (kind, group)
        }
    }
}

/// Writes an `.ldtk` project that refers to `atlas` by `image_path`.
pub(super) fn write_project(
    context: &ExportContext<'_>,
    tiler: &Tiler,
    atlas: &Atlas,
    image_path: &str,
    writer: &mut impl Write,
) -> io::Result<()> {
    let ExportContext { source, window, .. } = *context;
    let json_writer = JsonWriter::default();
    let tile_size = atlas.tile_size;
    let [width, height] = window.get_size().map(|cells| cells as u32);
    let padded_map = read_with_neighbors(source, window, &[])?;
    let map = padded_map.read(window, &[], true)?;
    // LDtk requires the points of a field to be inside the level.
    let objects = MapObjects::new(&map, &padded_map).with_clipped_polylines();
    let iids = IidNamespace::from_content(context, tiler, &objects)?;

    let level_fields = objects.build_map_fields();
    let mut entity_definitions = Vec::<EntityDefinition>::new();
    let mut definition_indices = HashMap::new();
    let mut used_identifiers = HashSet::new();
    let mut next_uid = FIRST_FREE_UID + level_fields.len();
    for group in ObjectGroup::ALL {
        for index in 0..objects.count_objects(group) {
            let key = get_definition_key(group, objects.get_kind(group, index));
            definition_indices.entry(key).or_insert_with_key(|(name, _)| {
                let object = objects.build_object(group, index);
                let color = object.appearance.color.unwrap_or(Color([0xff; 3]));
                let fields = collect_object_fields(object);
                let identifier = definitions::allocate_identifier(name, &mut used_identifiers);
                entity_definitions
                    .push(EntityDefinition::new(identifier, group, color, next_uid, &fields, tile_size));
                next_uid += fields.len() + 1;
                entity_definitions.len() - 1
            });
        }
    }
    let entity_definitions = &entity_definitions;
    let definition_indices = &definition_indices;
    let build_entity_instances = |group: Option<ObjectGroup>| {
        let indexed_objects = group.into_iter().flat_map(|group| {
            objects.iter_objects(group).enumerate().map(move |(index, object)| (group, index, object))
        });
        IteratorArray(indexed_objects.map(move |(group, index, object)| {
            let EntityDefinition { identifier, color, uid, .. } =
                &entity_definitions[definition_indices[&get_definition_key(group, object.kind)]];
            let bounds = object.bounds;
            let [x, y, width, height] = convert_to_pixels(bounds, tile_size);
            EntityInstance {
                identifier,
                grid: [bounds.x0, bounds.y0],
                pivot: [0, 0],
                tags: [group.get_name()],
                tile: (),
                color: *color,
                world_x: x,
                world_y: y,
                iid: iids.derive_iid(group.get_name(), index),
                width,
                height,
                def_uid: *uid,
                px: [x, y],
                field_instances: build_field_instances(collect_object_fields(object), uid + 1),
            }
        }))
    };

    let layers = definitions::list_layer_definitions(tiler, tile_size, &objects, &mut next_uid);
    let build_layer_instance = |layer: &LayerDefinition| {
        let tile_layer = layer.get_tile_layer();
        let is_int_grid = layer.is_int_grid();
        let iid = iids.derive_iid("layer", layer.uid);
        LayerInstance {
            attributes: layer.build_instance_attributes([width, height], tile_size, image_path, iid),
            int_grid_csv: json_writer.create_array(move |sink| {
                if is_int_grid { stream_collision_rows(context, sink) } else { Ok(()) }
            }),
            grid_tiles: json_writer.create_array(move |sink| match tile_layer {
                Some(tile_layer) => stream_tile_rows(context, tiler, atlas, tile_layer, sink),
                None => Ok(()),
            }),
            entity_instances: build_entity_instances(layer.get_object_group()),
        }
    };
    let background = tiler.get_theme().resolve_color("void", StyleContext::default());
    let pixel_size = [width * tile_size, height * tile_size];
    let level = LdtkLevel {
        attributes: definitions::build_level_attributes(pixel_size, background, iids.derive_iid("level", 0)),
        layer_instances: layers.iter().map(build_layer_instance).collect(),
        field_instances: build_field_instances(level_fields.clone(), FIRST_FREE_UID),
    };
    let project_iids = ["project", "world"].map(|category| iids.derive_iid(category, 0));
    let mut attributes = definitions::build_project_attributes(tile_size, background, next_uid, project_iids);
    attributes["defs"] = json!({
        "layers": layers.iter().map(|layer| layer.to_json(tile_size)).collect::<Json>(),
        "entities": entity_definitions.iter().map(|definition| definition.json.clone()).collect::<Json>(),
        "tilesets": [definitions::build_tileset_definition(atlas, image_path)],
        "enums": [],
        "externalEnums": [],
        "levelFields": definitions::build_field_definitions(&level_fields, FIRST_FREE_UID),
    });
    json_writer.write_document(&LdtkProject { attributes, levels: [level] }, writer)
}

/// Passes each row of the collision layer to `sink`, with 0 for a floor cell and 1 for any other cell.
fn stream_collision_rows(context: &ExportContext<'_>, sink: ChunkSink<'_, u8>) -> io::Result<()> {
    context.for_each_band(FLOOR, &mut |band| {
        let Layer::Plane(floor) = band else { return Ok(()) };
        let mut walls = floor.clone();
        walls.invert();
        try_for_each_index_row(&[walls], &mut *sink)
    })
}

/// Passes the tiles in each row of `layer` to `sink`. Cells with no tile are omitted.
fn stream_tile_rows(
    context: &ExportContext<'_>,
    tiler: &Tiler,
    atlas: &Atlas,
    layer: TileLayer,
    sink: ChunkSink<'_, TileInstance>,
) -> io::Result<()> {
    let width = context.window.width() as u32;
    let tile_size = atlas.tile_size;
    let [ldtk_columns, _] = definitions::compute_tileset_grid_size(atlas);
    let atlas_columns = atlas.count_columns();
    // For each tile index, this table stores the pixel position in the atlas and LDtk's tile id.
    let tile_table: Vec<_> = (0..tiler.get_tile_count() as u32)
        .map(|index| {
            (atlas.get_tile_origin(index), index / atlas_columns * ldtk_columns + index % atlas_columns)
        })
        .collect();
    let mut y = 0;
    let mut row_tiles = Vec::new();
    tiler.for_each_band(context.source, context.window, layer, |ids| {
        for row in ids.chunks(width as usize) {
            let build_tile = |(x, id): (u32, &u16)| {
                let (atlas_position, ldtk_id) = tile_table[usize::from(id.checked_sub(1)?)];
                let position = [x * tile_size, y * tile_size];
                Some(TileInstance {
                    px: position,
                    src: atlas_position,
                    f: 0,
                    t: ldtk_id,
                    d: [y * width + x],
                    a: 1,
                })
            };
            row_tiles.clear();
            row_tiles.extend((0..).zip(row).filter_map(build_tile));
            y += 1;
            sink(&row_tiles)?;
        }
        Ok(())
    })
}
