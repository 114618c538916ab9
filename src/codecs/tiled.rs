//! Writes maps for the Tiled editor, as XML (`.tmx`) and JSON (`.tmj`).

use std::borrow::Cow;
use std::io::{self, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, Event};
use serde::Serialize;
use serde_json::json;

use super::export::ExportContext;
use super::json_geometry::compute_collision_rects;
use super::json_stream::{IteratorArray, JsonWriter, StreamedArray};
use super::objects::{FieldValue, GridPoint, MapObject, MapObjects, ObjectGroup, convert_to_pixels};
use super::tiled_properties::{Property, build_map_properties, build_object_properties};
use crate::theme::StyleContext;
use crate::tiles::{Atlas, TileLayer, Tiler, read_with_neighbors};
use crate::{ExportError, FLOOR, Rect, Result, Source};

/// The value of `tiledversion`. pytiled-parser and Excalibur require that attribute, and Excalibur warns if it is below
/// 1.10.1.
const TILED_VERSION: &str = "1.10.2";

/// An object of a Tiled map. Its position and size are in pixels.
#[derive(Serialize)]
struct TiledObject<'a> {
    id: usize,
    name: &'a str,
    r#type: &'a str,
    x: i64,
    y: i64,
    width: i64,
    height: i64,
    rotation: u8,
    visible: bool,
    #[serde(flatten)]
    shape: Shape,
    properties: Vec<Property<'a>>,
}

/// The shape of an object, with the keys that identify it in a `.tmj` map.
#[derive(Serialize)]
#[serde(untagged)]
enum Shape {
    Rectangle {},
    Point { point: bool },
    Polyline { polyline: Vec<Vertex> },
}

/// The offset of a polyline's vertex from the position of its object, in pixels.
#[derive(Serialize)]
struct Vertex {
    x: i64,
    y: i64,
}

impl Shape {
    fn from_object(group: ObjectGroup, object: &MapObject<'_>, tile_size: u32) -> Self {
        let origin = object.bounds.get_origin();
        let convert_vertex = |point: &GridPoint| {
            let [x, y] = [point.cx - origin.x, point.cy - origin.y]
                .map(|cells| cells.saturating_mul(tile_size.into()));
            Vertex { x, y }
        };
        let polyline = object.fields.iter().find_map(|(_, value)| match value {
            FieldValue::Points(points) => Some(points.iter().map(convert_vertex).collect()),
            _ => None,
        });
        match polyline {
            Some(polyline) => Self::Polyline { polyline },
            None if group == ObjectGroup::Sites => Self::Point { point: true },
            None => Self::Rectangle {},
        }
    }

    /// Returns the x, y, width and height in pixels of an object with `bounds`. A point or a polyline has no size, and
    /// is positioned at the centre of its cell.
    fn compute_pixel_bounds(&self, bounds: Rect, tile_size: u32) -> [i64; 4] {
        let [x, y, width, height] = convert_to_pixels(bounds, tile_size);
        match self {
            Self::Rectangle {} => [x, y, width, height],
            _ => [x.saturating_add(width / 2), y.saturating_add(height / 2), 0, 0],
        }
    }
}

/// An object layer of a Tiled map.
#[derive(Clone, Copy)]
struct ObjectLayer {
    /// The group of features in the layer, or `None` for the layer of collision rectangles.
    group: Option<ObjectGroup>,
    first_object_id: usize,
}

/// The map contents that the XML and JSON writers share.
struct TiledDocument<'a> {
    context: &'a ExportContext<'a>,
    tiler: &'a Tiler,
    tile_size: u32,
    objects: MapObjects<'a>,
    collision_rects: Option<Vec<Rect>>,
}

/// Reads the features of `context.window`, and calls `write_document` with a document that borrows them.
fn with_document(
    context: &ExportContext<'_>,
    tiler: &Tiler,
    write_document: impl FnOnce(&TiledDocument<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let ExportContext { export, source, window, .. } = *context;
    let required_layers: &[&str] = if export.geometry { &[FLOOR] } else { &[] };
    let padded_map = read_with_neighbors(source, window, required_layers)?;
    let map = padded_map.read(window, &[], true)?;
    let collision_rects =
        export.geometry.then(|| compute_collision_rects(&padded_map, window)).transpose()?;
    let objects = MapObjects::new(&map, &padded_map);
    let tile_size = tiler.get_theme().get_tileset().size;
    write_document(&TiledDocument { context, tiler, tile_size, objects, collision_rects })
}

impl<'a> TiledDocument<'a> {
    /// Returns a layer for each non-empty object group, followed by the collision layer if it was requested.
    fn list_object_layers(&self) -> Vec<ObjectLayer> {
        let mut layers = Vec::new();
        let mut next_object_id = 1;
        for group in ObjectGroup::ALL {
            let object_count = self.objects.count_objects(group);
            if object_count > 0 {
                layers.push(ObjectLayer { group: Some(group), first_object_id: next_object_id });
                next_object_id += object_count;
            }
        }
        if self.collision_rects.is_some() {
            layers.push(ObjectLayer { group: None, first_object_id: next_object_id });
        }
        layers
    }

    /// Returns the number of objects in all object layers.
    fn count_all_objects(&self) -> usize {
        let feature_count: usize =
            ObjectGroup::ALL.iter().map(|&group| self.objects.count_objects(group)).sum();
        feature_count + self.collision_rects.as_ref().map_or(0, Vec::len)
    }

    fn iter_layer_objects(&self, layer: ObjectLayer) -> impl Iterator<Item = TiledObject<'a>> + Clone {
        let ObjectLayer { group, first_object_id } = layer;
        let tile_size = self.tile_size;
        let origin = self.context.window.get_origin();
        let features = group.into_iter().flat_map(move |group| {
            self.objects.iter_objects(group).map(move |object| {
                let shape = Shape::from_object(group, &object, tile_size);
                let MapObject { kind, bounds, fields, appearance } = object;
                (kind, bounds, shape, build_object_properties(fields, &appearance.properties))
            })
        });
        let collision_rects: &[Rect] = match (group, &self.collision_rects) {
            (None, Some(rects)) => rects,
            _ => &[],
        };
        let colliders = collision_rects.iter().map(move |rect| {
            ("solid", rect.with_offset(-origin.x, -origin.y), Shape::Rectangle {}, Vec::new())
        });
        (first_object_id..).zip(features.chain(colliders)).map(
            move |(id, (kind, bounds, shape, properties))| {
                let [x, y, width, height] = shape.compute_pixel_bounds(bounds, tile_size);
                TiledObject {
                    id,
                    name: "",
                    r#type: kind,
                    x,
                    y,
                    width,
                    height,
                    rotation: 0,
                    visible: true,
                    shape,
                    properties,
                }
            },
        )
    }

    fn build_map_attributes(&self) -> serde_json::Value {
        let window = self.context.window;
        json!({
            "version": "1.8",
            "tiledversion": TILED_VERSION,
            "orientation": "orthogonal",
            "renderorder": "right-down",
            "width": window.width(),
            "height": window.height(),
            "tilewidth": self.tile_size,
            "tileheight": self.tile_size,
            "infinite": false,
            "backgroundcolor": self.tiler.get_theme().resolve_color("void", StyleContext::default()),
            "nextlayerid": TileLayer::ALL.len() + self.list_object_layers().len() + 1,
            "nextobjectid": self.count_all_objects() + 1,
        })
    }

    fn build_tile_layer_attributes(&self, layer: TileLayer) -> serde_json::Value {
        let window = self.context.window;
        let offset = -i64::from(self.tiler.get_layer_offset(layer, self.tile_size));
        json!({
            "id": layer as u8 + 1,
            "name": layer.get_name(),
            "width": window.width(),
            "height": window.height(),
            "offsetx": offset,
            "offsety": offset,
        })
    }
}

/// Returns the attributes of `layer`, which is at `index` among the object layers.
fn build_object_layer_attributes(index: usize, layer: ObjectLayer) -> serde_json::Value {
    json!({ "id": TileLayer::ALL.len() + index + 1, "name": layer.group.map_or("collision", ObjectGroup::get_name) })
}

fn build_tileset_attributes(atlas: &Atlas) -> serde_json::Value {
    json!({
        "firstgid": 1,
        "name": "tiles",
        "tilewidth": atlas.tile_size,
        "tileheight": atlas.tile_size,
        "spacing": atlas.spacing,
        "margin": atlas.margin,
        "tilecount": atlas.count_tiles(),
        "columns": atlas.count_columns(),
    })
}

/// Writes a `.tmx` map that refers to `atlas` by `image_path`.
pub(super) fn write_xml(
    context: &ExportContext<'_>,
    tiler: &Tiler,
    atlas: &Atlas,
    image_path: &str,
    writer: &mut impl Write,
) -> io::Result<()> {
    with_document(context, tiler, |document| {
        let mut xml = Writer::new_with_indent(writer, ' ', 1);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.write_event(Event::Start(build_element("map", &document.build_map_attributes())?))?;
        write_properties(&mut xml, &build_map_properties(document.objects.build_map_fields()))?;
        xml.write_event(Event::Start(build_element("tileset", &build_tileset_attributes(atlas))?))?;
        let image_attributes = json!({ "source": image_path, "width": atlas.width, "height": atlas.height });
        xml.write_event(Event::Empty(build_element("image", &image_attributes)?))?;
        xml.write_event(Event::End(BytesEnd::new("tileset")))?;
        for layer in TileLayer::ALL {
            xml.write_event(Event::Start(build_element(
                "layer",
                &document.build_tile_layer_attributes(layer),
            )?))?;
            let data_attributes = json!({ "encoding": "base64", "compression": "zlib" });
            xml.write_event(Event::Start(build_element("data", &data_attributes)?))?;
            let mut encoder =
                ZlibEncoder::new(EncoderWriter::new(xml.get_mut(), &BASE64_STANDARD), Compression::new(2));
            let mut widened_ids = Vec::new();
            tiler.for_each_band(context.source, context.window, layer, |ids| {
                for chunk in ids.chunks(1 << 15) {
                    widened_ids.clear();
                    widened_ids.extend(chunk.iter().map(|&id| u32::from(id)));
                    encoder.write_all(bytemuck::cast_slice(&widened_ids))?;
                }
                io::Result::Ok(())
            })?;
            encoder.finish()?.finish()?;
            xml.write_event(Event::End(BytesEnd::new("data")))?;
            xml.write_event(Event::End(BytesEnd::new("layer")))?;
        }
        for (index, layer) in document.list_object_layers().into_iter().enumerate() {
            let attributes = build_object_layer_attributes(index, layer);
            xml.write_event(Event::Start(build_element("objectgroup", &attributes)?))?;
            for object in document.iter_layer_objects(layer) {
                write_object(&mut xml, &object)?;
            }
            xml.write_event(Event::End(BytesEnd::new("objectgroup")))?;
        }
        xml.write_event(Event::End(BytesEnd::new("map")))?;
        xml.get_mut().write_all(b"\n")
    })
}

/// Returns `text`, or an error if it contains a character that XML 1.0 cannot represent.
fn validate_xml_text(text: &str) -> Result<&str> {
    let is_invalid = |&character: &char| {
        character < ' ' && !"\t\n\r".contains(character) || ['\u{fffe}', '\u{ffff}'].contains(&character)
    };
    match text.chars().find(is_invalid) {
        Some(character) => Err(ExportError::InvalidXmlCharacter { character, text: text.into() }.into()),
        None => Ok(text),
    }
}

/// Returns the start tag `name`, with an attribute for each member of the JSON object `attributes`.
fn build_element(name: &'static str, attributes: &serde_json::Value) -> Result<BytesStart<'static>> {
    let mut element = BytesStart::new(name);
    for (key, value) in attributes.as_object().into_iter().flatten() {
        let text = match value {
            serde_json::Value::String(text) => text.clone(),
            serde_json::Value::Bool(flag) => u8::from(*flag).to_string(),
            number => number.to_string(),
        };
        element.push_attribute((key.as_str(), validate_xml_text(&text)?));
    }
    Ok(element)
}

fn write_object(xml: &mut Writer<impl Write>, object: &TiledObject<'_>) -> io::Result<()> {
    let mut element = BytesStart::new("object");
    let mut digits = itoa::Buffer::new();
    element.push_attribute(("id", digits.format(object.id)));
    element.push_attribute(("type", validate_xml_text(object.r#type)?));
    for (name, pixels) in
        [("x", object.x), ("y", object.y), ("width", object.width), ("height", object.height)]
    {
        element.push_attribute((name, digits.format(pixels)));
    }
    if object.properties.is_empty() {
        return xml.write_event(Event::Empty(element));
    }
    xml.write_event(Event::Start(element))?;
    write_properties(xml, &object.properties)?;
    match &object.shape {
        Shape::Rectangle {} => {}
        Shape::Point { .. } => xml.write_event(Event::Empty(BytesStart::new("point")))?,
        Shape::Polyline { polyline } => {
            let vertices: Vec<String> = polyline.iter().map(|Vertex { x, y }| format!("{x},{y}")).collect();
            let attributes = json!({ "points": vertices.join(" ") });
            xml.write_event(Event::Empty(build_element("polyline", &attributes)?))?;
        }
    }
    xml.write_event(Event::End(BytesEnd::new("object")))
}

fn write_properties(xml: &mut Writer<impl Write>, properties: &[Property<'_>]) -> io::Result<()> {
    xml.write_event(Event::Start(BytesStart::new("properties")))?;
    for Property { name, r#type, value } in properties {
        let text = if let FieldValue::Text(Some(text)) = value {
            Cow::from(&**text)
        } else {
            serde_json::to_string(value)?.into()
        };
        let attributes =
            [("name", validate_xml_text(name)?), ("type", r#type), ("value", validate_xml_text(&text)?)];
        xml.write_event(Event::Empty(BytesStart::new("property").with_attributes(attributes)))?;
    }
    xml.write_event(Event::End(BytesEnd::new("properties")))
}

/// Writes a `.tmj` map that refers to `atlas` by `image_path`.
pub(super) fn write_json(
    context: &ExportContext<'_>,
    tiler: &Tiler,
    atlas: &Atlas,
    image_path: &str,
    writer: &mut impl Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct JsonMap<'a, S> {
        #[serde(flatten)]
        attributes: serde_json::Value,
        r#type: &'static str,
        properties: Vec<Property<'a>>,
        tilesets: [serde_json::Value; 1],
        layers: Vec<JsonLayer<'a, S>>,
    }
    #[derive(Serialize)]
    struct JsonLayer<'a, S> {
        #[serde(flatten)]
        attributes: serde_json::Value,
        x: u8,
        y: u8,
        opacity: u8,
        visible: bool,
        #[serde(flatten)]
        content: JsonLayerContent<'a, S>,
    }
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "lowercase")]
    enum JsonLayerContent<'a, S> {
        TileLayer { data: StreamedArray<'a, u16> },
        ObjectGroup { draworder: &'static str, objects: S },
    }
    with_document(context, tiler, |document| {
        let json_writer = JsonWriter::default();
        let mut tileset = build_tileset_attributes(atlas);
        tileset["image"] = image_path.into();
        tileset["imagewidth"] = atlas.width.into();
        tileset["imageheight"] = atlas.height.into();
        let tile_layers = TileLayer::ALL.map(|layer| {
            let data = json_writer
                .create_array(move |sink| tiler.for_each_band(context.source, context.window, layer, sink));
            (document.build_tile_layer_attributes(layer), JsonLayerContent::TileLayer { data })
        });
        let object_layers = document.list_object_layers().into_iter().enumerate().map(|(index, layer)| {
            let objects = IteratorArray(document.iter_layer_objects(layer));
            (
                build_object_layer_attributes(index, layer),
                JsonLayerContent::ObjectGroup { draworder: "index", objects },
            )
        });
        let layers = tile_layers
            .into_iter()
            .chain(object_layers)
            .map(|(attributes, content)| JsonLayer {
                attributes,
                x: 0,
                y: 0,
                opacity: 1,
                visible: true,
                content,
            })
            .collect();
        let map = JsonMap {
            attributes: document.build_map_attributes(),
            r#type: "map",
            properties: build_map_properties(document.objects.build_map_fields()),
            tilesets: [tileset],
            layers,
        };
        json_writer.write_document(&map, writer)
    })
}
