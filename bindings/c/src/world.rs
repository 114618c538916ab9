//! Handles for reading baked world files.

use std::mem::MaybeUninit;

use delvegen::store::WorldFile;

use crate::arguments::{DgRect, DgText, create_handle, require_non_null, write_output};
use crate::map::DgMap;
use crate::status::{DgStatus, catch_errors};

/// An open baked world file.
pub struct DgWorld(pub(crate) WorldFile);

/// Opens the .dlv file at `path`. This call reads only the file header.
#[unsafe(no_mangle)]
pub extern "C" fn dg_world_open(
    path: DgText,
    out: Option<&mut MaybeUninit<Option<Box<DgWorld>>>>,
) -> DgStatus {
    catch_errors(|| create_handle(out, || WorldFile::open(path.to_str("path")?).map(DgWorld)))
}

/// Frees a world, or does nothing if the pointer is null.
#[unsafe(no_mangle)]
pub extern "C" fn dg_world_free(_world: Option<Box<DgWorld>>) {}

/// Writes the bounds of the baked cells to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_world_rect(world: Option<&DgWorld>, out: Option<&mut MaybeUninit<DgRect>>) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(require_non_null(world, "world")?.0.get_rect().into())))
}

/// Reads `window` into `map`, or all baked cells if `window` is null.
#[unsafe(no_mangle)]
pub extern "C" fn dg_world_read(
    world: Option<&DgWorld>,
    window: Option<&DgRect>,
    map: Option<&mut DgMap>,
) -> DgStatus {
    catch_errors(|| {
        let world = &require_non_null(world, "world")?.0;
        let map = require_non_null(map, "map")?;
        // Copy `window` first, because it may point into a list that `map` owns.
        let window = window.map_or(world.get_rect(), DgRect::to_rect);
        *map.invalidate_caches() = Default::default();
        *map.invalidate_caches() = world.load_window(window)?;
        Ok(())
    })
}
