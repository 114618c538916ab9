//! C representations of the layers and features of a map.

use std::collections::HashMap;
use std::ffi::{CString, c_char};

use delvegen::{Layer, LayerKind, Map, Material, Point};

use crate::arguments::{DgList, DgPoint, DgRect};
use crate::status::to_c_string;

/// The element type of a layer.
#[repr(C)]
#[allow(clippy::enum_variant_names, reason = "C has no namespaces")]
pub enum DgKind {
    /// One byte per cell, which is 0 or 1.
    DgPlane = 0,
    /// One float per cell.
    DgField = 1,
    /// One byte per cell: an index into the layer's materials, or a small integer.
    DgMaterials = 2,
}

#[repr(C)]
pub struct DgLayer {
    name: *const c_char,
    kind: DgKind,
}

#[repr(C)]
pub struct DgMaterial {
    name: *const c_char,
    /// The color, encoded as 0xrrggbb.
    color: u32,
    hardness: u32,
    solid: bool,
    unbreakable: bool,
}

#[repr(C)]
pub struct DgRoom {
    /// The room id. Ids start at 1.
    id: u64,
    /// The bounding rectangle of the room's floor.
    bounds: DgRect,
    center: DgPoint,
    kind: *const c_char,
}

/// The ids of two rooms that are connected by open cells.
#[repr(C)]
pub struct DgLink {
    a: u64,
    b: u64,
}

#[repr(C)]
pub struct DgDoor {
    id: u64,
    bounds: DgRect,
    room: u64,
    /// The direction out of `room`: 0 is north, 1 east, 2 south and 3 west.
    facing: i32,
    /// The lock index, or -1 if the door has no lock.
    lock: i32,
}

#[repr(C)]
pub struct DgEntity {
    id: u64,
    at: DgPoint,
    /// The id of the containing room, or 0 if the entity is outside every room.
    room: u64,
    kind: *const c_char,
    /// The index of the lock that the entity opens, or -1 if it is not a key.
    opens: i32,
    blocks: bool,
}

/// A point of interest, such as a village.
#[repr(C)]
pub struct DgSite {
    id: u64,
    at: DgPoint,
    /// A seed that is unique to the site, for a map such as a dungeon below it.
    seed: u64,
    kind: *const c_char,
}

/// A road between two sites.
#[repr(C)]
pub struct DgRoad {
    id: u64,
    /// The ids of the sites at the first and the last point. They may be outside the map.
    sites: [u64; 2],
    /// The vertices of the center line, as a list of DgPoint.
    points: DgList,
    width: u32,
}

/// A section of river that has one width and no confluence between its ends.
#[repr(C)]
pub struct DgRiver {
    id: u64,
    /// The id of the river that starts at the last point, or 0 if this one ends in the sea or a lake.
    downstream: u64,
    /// The vertices of the center line from upstream to downstream, as a list of DgPoint.
    points: DgList,
    width: u32,
}

/// Owns the strings that list elements point to. Moving a `CString` does not move its heap allocation.
#[derive(Default)]
pub struct StringPool(HashMap<String, CString>);

impl StringPool {
    fn intern_string(&mut self, text: &str) -> *const c_char {
        match self.0.get(text) {
            Some(interned) => interned.as_ptr(),
            None => self.0.entry(text.into()).or_insert(to_c_string(text)).as_ptr(),
        }
    }

    pub fn convert_materials(&mut self, palette: &[Material]) -> Vec<DgMaterial> {
        let convert_material = |&Material { ref name, color, hardness, solid, unbreakable, .. }| {
            let [red, green, blue] = color.0;
            DgMaterial {
                name: self.intern_string(name),
                color: u32::from_be_bytes([0, red, green, blue]),
                hardness,
                solid,
                unbreakable,
            }
        };
        palette.iter().map(convert_material).collect()
    }
}

pub struct MapLists {
    pub layers: Vec<DgLayer>,
    /// The palette of each layer, indexed like `layers`.
    pub materials: Vec<Vec<DgMaterial>>,
    pub rooms: Vec<DgRoom>,
    pub links: Vec<DgLink>,
    pub doors: Vec<DgDoor>,
    pub entities: Vec<DgEntity>,
    pub sites: Vec<DgSite>,
    pub roads: Vec<DgRoad>,
    pub rivers: Vec<DgRiver>,
    /// Owns the points of `roads` and `rivers`.
    _polylines: Vec<Vec<DgPoint>>,
    _strings: StringPool,
}

impl MapLists {
    pub fn from_map(map: &Map) -> Self {
        let features = map.features();
        let mut strings = StringPool::default();
        let mut polylines = Vec::new();
        let mut store_polyline = |points: &[Point]| {
            let mut polyline: Vec<DgPoint> = Vec::new();
            let list = DgList::collect_items_into(&mut polyline, points.iter().copied());
            polylines.push(polyline);
            list
        };
        let encode_lock = |lock: Option<u32>| lock.map_or(-1, |lock| lock as i32);
        let get_kind = |layer: Layer<'_>| match layer.get_kind() {
            LayerKind::Plane => DgKind::DgPlane,
            LayerKind::Field => DgKind::DgField,
            _ => DgKind::DgMaterials,
        };
        Self {
            layers: map
                .layers()
                .map(|(name, layer)| DgLayer { name: strings.intern_string(name), kind: get_kind(layer) })
                .collect(),
            materials: map
                .layers()
                .map(|(name, _)| {
                    strings.convert_materials(map.materials(name).map_or(&[], |layer| layer.get_palette()))
                })
                .collect(),
            rooms: features
                .rooms
                .iter()
                .map(|room| DgRoom {
                    id: room.id,
                    bounds: room.bounds.into(),
                    center: room.center.into(),
                    kind: strings.intern_string(&room.kind),
                })
                .collect(),
            links: features.links.iter().map(|&[a, b]| DgLink { a, b }).collect(),
            doors: features
                .doors
                .iter()
                .map(|door| DgDoor {
                    id: door.id,
                    bounds: door.get_bounds().into(),
                    room: door.room,
                    facing: door.facing as i32,
                    lock: encode_lock(door.lock),
                })
                .collect(),
            entities: features
                .entities
                .iter()
                .map(|entity| DgEntity {
                    id: entity.id,
                    at: entity.position.into(),
                    room: entity.room.unwrap_or(0),
                    kind: strings.intern_string(&entity.prefab.kind),
                    opens: encode_lock(entity.opens_lock),
                    blocks: entity.prefab.blocks,
                })
                .collect(),
            sites: features
                .sites
                .iter()
                .map(|site| DgSite {
                    id: site.id,
                    at: site.position.into(),
                    seed: site.seed.0,
                    kind: strings.intern_string(&site.kind),
                })
                .collect(),
            roads: features
                .roads
                .iter()
                .map(|road| DgRoad {
                    id: road.id,
                    sites: road.sites,
                    points: store_polyline(&road.points),
                    width: road.width,
                })
                .collect(),
            rivers: features
                .rivers
                .iter()
                .map(|river| DgRiver {
                    id: river.id,
                    downstream: river.downstream.unwrap_or(0),
                    points: store_polyline(&river.points),
                    width: river.width,
                })
                .collect(),
            _polylines: polylines,
            _strings: strings,
        }
    }
}
