//! Map handles and their accessors.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use delvegen::formats::{Export, serialize_features};
use delvegen::paths::{Moves, Path, Pathfinder};
use delvegen::tiles::Tiler;
use delvegen::{Map, Point};

use crate::arguments::{
    DgBuffer, DgList, DgPoint, DgRect, DgText, create_handle, require_non_null, write_output,
};
use crate::listing::MapLists;
use crate::status::{DgStatus, catch_errors, to_c_string};

/// The layers and features of a window. Refilling a map reuses its memory. If generating or reading the
/// window fails, the map is cleared.
#[derive(Default)]
pub struct DgMap {
    map: Map,
    lists: Option<MapLists>,
    json: Option<CString>,
    pathfinder: Option<(Moves, Pathfinder)>,
    path: Vec<DgPoint>,
}

impl DgMap {
    /// Clears the caches that are derived from the cells, and returns the map so that it can be overwritten.
    pub(crate) fn invalidate_caches(&mut self) -> &mut Map {
        self.lists = None;
        self.json = None;
        self.pathfinder = None;
        &mut self.map
    }

    fn get_lists(&mut self) -> &MapLists {
        self.lists.get_or_insert_with(|| MapLists::from_map(&self.map))
    }
}

fn write_list<T>(
    map: Option<&mut DgMap>,
    out: Option<&mut MaybeUninit<DgList>>,
    select_list: fn(&MapLists) -> &[T],
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || Ok(DgList::from_slice(select_list(require_non_null(map, "map")?.get_lists()))))
    })
}

/// Creates an empty map and writes its handle to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_new(out: Option<&mut MaybeUninit<Option<Box<DgMap>>>>) -> DgStatus {
    catch_errors(|| create_handle(out, || Ok(DgMap::default())))
}

/// Frees a map, or does nothing if the pointer is null.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_free(_map: Option<Box<DgMap>>) {}

/// Writes the window of `map` to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_rect(map: Option<&DgMap>, out: Option<&mut MaybeUninit<DgRect>>) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(require_non_null(map, "map")?.map.rect().into())))
}

/// Writes to `out` the size in bytes of one cell of `layer`: 4 for a field, and otherwise 1.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_cell_bytes(
    map: Option<&DgMap>,
    layer: DgText,
    out: Option<&mut MaybeUninit<u32>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            Ok(require_non_null(map, "map")?
                .map
                .layer(layer.to_str("layer")?)?
                .get_kind()
                .get_bytes_per_cell() as u32)
        })
    })
}

/// Copies the cells of `layer` to `buffer`. In the layer "floor", 1 means walkable.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_copy(map: Option<&DgMap>, layer: DgText, buffer: Option<&DgBuffer>) -> DgStatus {
    catch_errors(|| {
        Ok(require_non_null(map, "map")?
            .map
            .layer(layer.to_str("layer")?)?
            .copy_to_buffer(DgBuffer::to_buffer(buffer)?)?)
    })
}

/// Writes to `buffer` a uint16_t tile id for each cell of `window`, or of the entire map if `window` is null.
/// `layer` is "ground", "wall", "prop" or "effect". The tiles of adjacent windows are seamless. The call is
/// fastest if `map` extends one cell beyond `window` on each side.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_tiles(
    map: Option<&DgMap>,
    layer: DgText,
    window: Option<&DgRect>,
    buffer: Option<&DgBuffer>,
) -> DgStatus {
    catch_errors(|| {
        let map = &require_non_null(map, "map")?.map;
        Tiler::new(map)?.copy_to(
            map,
            window.map_or(map.rect(), DgRect::to_rect),
            layer.to_str("layer")?.parse()?,
            DgBuffer::to_buffer(buffer)?,
        )
    })
}

/// Writes the layers of `map` to `out`, as a list of DgLayer.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_layers(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.layers)
}

/// Writes the palette of `layer` to `out`, as a list of DgMaterial that is indexed by cell value.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_materials(
    map: Option<&mut DgMap>,
    layer: DgText,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let map = require_non_null(map, "map")?;
            let layer = layer.to_str("layer")?;
            map.map.materials(layer)?;
            let layer_index = map.map.layers().take_while(|(name, _)| *name != layer).count();
            Ok(DgList::from_slice(&map.get_lists().materials[layer_index]))
        })
    })
}

/// Writes the rooms of `map` to `out`, as a list of DgRoom.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_rooms(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.rooms)
}

/// Writes the room links of `map` to `out`, as a list of DgLink.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_links(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.links)
}

/// Writes the doors of `map` to `out`, as a list of DgDoor.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_doors(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.doors)
}

/// Writes the entities of `map` to `out`, as a list of DgEntity.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_entities(
    map: Option<&mut DgMap>,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    write_list(map, out, |lists| &lists.entities)
}

/// Writes the sites of `map` to `out`, as a list of DgSite.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_sites(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.sites)
}

/// Writes the roads of `map` to `out`, as a list of DgRoad.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_roads(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.roads)
}

/// Writes the rivers of `map` to `out`, as a list of DgRiver.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_rivers(map: Option<&mut DgMap>, out: Option<&mut MaybeUninit<DgList>>) -> DgStatus {
    write_list(map, out, |lists| &lists.rivers)
}

/// Writes to `out` a JSON string in the .json map format, without the cells. It includes the corridors, zones,
/// assets, properties and the report.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_json(
    map: Option<&mut DgMap>,
    out: Option<&mut MaybeUninit<*const c_char>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgMap { map, json, .. } = require_non_null(map, "map")?;
            let text = match json.take() {
                Some(cached) => cached,
                None => to_c_string(&serialize_features(map)?),
            };
            Ok(json.insert(text).as_ptr())
        })
    })
}

/// Writes every cell of a shortest path to `out`, as a list of DgPoint. The list is empty if no path exists.
/// `moves` is "four" or "octile".
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_path(
    map: Option<&mut DgMap>,
    from_x: i64,
    from_y: i64,
    to_x: i64,
    to_y: i64,
    moves: DgText,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgMap { map, pathfinder, path, .. } = require_non_null(map, "map")?;
            let moves = moves.to_str("moves")?.parse()?;
            let (_, pathfinder) = match pathfinder {
                Some(cached) if cached.0 == moves => cached,
                _ => pathfinder.insert((moves, Pathfinder::new(map.floor()?, moves)?)),
            };
            Ok(DgList::collect_items_into(
                path,
                pathfinder
                    .path(Point::new(from_x, from_y), Point::new(to_x, to_y))
                    .iter()
                    .flat_map(Path::cells),
            ))
        })
    })
}

/// Saves `map` to `path` in the format that the file extension selects. A null `layer` selects the floor.
#[unsafe(no_mangle)]
pub extern "C" fn dg_map_save(map: Option<&DgMap>, path: DgText, layer: DgText) -> DgStatus {
    catch_errors(|| {
        let map = &require_non_null(map, "map")?.map;
        let layer = layer.to_optional_str("layer")?.map(Into::into);
        Export { layer, ..Export::default() }.save(map, map.rect(), path.to_str("path")?)
    })
}
