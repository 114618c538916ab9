//! Live world handles: streaming, edits, queries and saves.

use std::mem::MaybeUninit;

use delvegen::live::{DestroyedCell, LiveWorld, Options, SpreadRule};
use delvegen::paths::{Path, Sight};
use delvegen::{Point, Result, Source};

use crate::arguments::{
    DgBuffer, DgList, DgPoint, DgRect, DgText, borrow_slice, create_handle, require_non_null, write_output,
};
use crate::generator::DgGenerator;
use crate::listing::{DgMaterial, StringPool};
use crate::map::DgMap;
use crate::status::{DgStatus, catch_errors};

/// A world that streams chunks around a view, and can be edited and saved.
pub struct DgLive {
    pub(crate) world: LiveWorld,
    materials: Vec<DgMaterial>,
    /// Owns the strings that `materials` points to.
    _strings: StringPool,
    rects: [Vec<DgRect>; 2],
    points: Vec<DgPoint>,
    destroyed: Vec<DgDestroyed>,
}

impl From<LiveWorld> for DgLive {
    fn from(world: LiveWorld) -> Self {
        let mut strings = StringPool::default();
        Self {
            materials: strings.convert_materials(world.materials()),
            _strings: strings,
            world,
            rects: Default::default(),
            points: Vec::new(),
            destroyed: Vec::new(),
        }
    }
}

#[repr(C)]
pub struct DgLiveOptions {
    /// The maximum cache size in bytes.
    budget: u64,
    /// The side length of a chunk, in cells.
    chunk: u32,
    /// The distance beyond the view, in cells, within which chunks are prefetched.
    margin: u32,
    /// Whether a background thread generates the chunks. If false, call dg_live_work each frame.
    background: bool,
}

fn resolve_options(options: Option<&DgLiveOptions>) -> Options {
    match options {
        Some(&DgLiveOptions { budget, chunk, margin, background }) => {
            Options { chunk, margin, budget, background }
        }
        None => Options::default(),
    }
}

#[repr(C)]
pub struct DgDestroyed {
    at: DgPoint,
    material: u8,
}

impl From<&DestroyedCell> for DgDestroyed {
    fn from(cell: &DestroyedCell) -> Self {
        Self { at: cell.position.into(), material: cell.material }
    }
}

#[repr(C)]
pub struct DgCell {
    /// The remaining health. `health` and `full_health` are both 0 if the cell is unbreakable.
    health: u32,
    full_health: u32,
    material: u8,
    /// The damage stage: 1 to 3 as damage increases, and 4 once the cell is destroyed.
    stage: u8,
    is_floor: bool,
}

/// Cache statistics. `hits`, `misses`, `waits` and `queued` count blocks of 256x256 cells.
#[repr(C)]
pub struct DgCounters {
    hits: u64,
    misses: u64,
    /// The number of blocks that an edit or a query had to wait for.
    waits: u64,
    queued: u64,
    cached_bytes: u64,
    edit_bytes: u64,
}

fn require_world(live: Option<&mut DgLive>) -> Result<&mut LiveWorld> {
    Ok(&mut require_non_null(live, "live")?.world)
}

/// Writes the default options to `out`. Passing a null `options` pointer selects the same defaults.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_defaults(out: Option<&mut MaybeUninit<DgLiveOptions>>) -> DgStatus {
    let Options { chunk, margin, budget, background } = Options::default();
    catch_errors(|| write_output(out, || Ok(DgLiveOptions { budget, chunk, margin, background })))
}

/// Creates a live world from `generator` and `seed`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_new(
    generator: Option<&DgGenerator>,
    seed: u64,
    options: Option<&DgLiveOptions>,
    out: Option<&mut MaybeUninit<Option<Box<DgLive>>>>,
) -> DgStatus {
    catch_errors(|| {
        create_handle(out, || {
            LiveWorld::new(
                require_non_null(generator, "generator")?.renderer.get_generator().get_recipe(),
                seed,
                resolve_options(options),
            )
            .map(Into::into)
        })
    })
}

/// Opens a live world from the .dlv file or save file at `path`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_open(
    path: DgText,
    options: Option<&DgLiveOptions>,
    out: Option<&mut MaybeUninit<Option<Box<DgLive>>>>,
) -> DgStatus {
    catch_errors(|| {
        create_handle(out, || LiveWorld::open(path.to_str("path")?, resolve_options(options)).map(Into::into))
    })
}

/// Stops the background thread and frees the live world, or does nothing if the pointer is null.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_free(_live: Option<Box<DgLive>>) {}

/// Writes the palette to `out`, as a list of DgMaterial that is valid until `live` is freed. Other calls
/// identify a material by its index in this list.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_materials(
    live: Option<&DgLive>,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(DgList::from_slice(&require_non_null(live, "live")?.materials))))
}

/// Sets the visible rectangle to `view`. The call never blocks.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_set_view(live: Option<&mut DgLive>, view: Option<&DgRect>) -> DgStatus {
    catch_errors(|| require_world(live)?.set_view(require_non_null(view, "view")?.to_rect()))
}

/// Writes two lists of DgRect: the chunks that became available to `arrived`, nearest first, and the chunks
/// that exited the view to `left`. Process `left` first. The call never blocks.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_poll(
    live: Option<&mut DgLive>,
    arrived: Option<&mut MaybeUninit<DgList>>,
    left: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        let DgLive { world, rects, .. } = require_non_null(live, "live")?;
        let outputs = [require_non_null(arrived, "arrived")?, require_non_null(left, "left")?];
        let changes = world.poll()?;
        for ((out, storage), chunks) in outputs.into_iter().zip(rects).zip([changes.arrived, changes.left]) {
            out.write(DgList::collect_items_into(storage, chunks.iter().map(|chunk| chunk.rect)));
        }
        Ok(())
    })
}

/// Generates at most `blocks` blocks if there is no background thread. Writes to `out` whether more blocks
/// are pending.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_work(
    live: Option<&mut DgLive>,
    blocks: u32,
    out: Option<&mut MaybeUninit<bool>>,
) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(require_world(live)?.work(blocks))))
}

/// Writes the cache statistics of `live` to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_counters(
    live: Option<&mut DgLive>,
    out: Option<&mut MaybeUninit<DgCounters>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let counters @ delvegen::live::StreamingCounters {
                hits, misses, waits, queued, edit_bytes, ..
            } = require_world(live)?.counters();
            Ok(DgCounters {
                hits,
                misses,
                waits,
                queued,
                cached_bytes: counters.block_bytes + counters.sector_bytes,
                edit_bytes,
            })
        })
    })
}

/// Writes one byte to `buffer` for each cell of `window`. `channel` is "floor", "material" or "stage", or
/// "sides", "blob" or "dual" for the cell's autotile index in that set.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_fill(
    live: Option<&mut DgLive>,
    window: Option<&DgRect>,
    channel: DgText,
    buffer: Option<&DgBuffer>,
) -> DgStatus {
    catch_errors(|| {
        require_world(live)?.fill(
            require_non_null(window, "window")?.to_rect(),
            channel.to_str("channel")?.parse()?,
            DgBuffer::to_buffer(buffer)?,
        )
    })
}

/// Reads the current state of `window` into `map`, which provides its features and tiles.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_read(
    live: Option<&mut DgLive>,
    window: Option<&DgRect>,
    map: Option<&mut DgMap>,
) -> DgStatus {
    catch_errors(|| {
        let world = require_world(live)?;
        let map = require_non_null(map, "map")?;
        // Copy `window` first, because it may point into a list that `map` owns.
        let window = require_non_null(window, "window").map(DgRect::to_rect);
        *map.invalidate_caches() = Default::default();
        *map.invalidate_caches() = world.read(window?, &[], true)?.into_owned();
        Ok(())
    })
}

/// Writes the state of the cell at (`x`, `y`) to `out`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_cell(
    live: Option<&mut DgLive>,
    x: i64,
    y: i64,
    out: Option<&mut MaybeUninit<DgCell>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let cell = require_world(live)?.cell(Point::new(x, y))?;
            let [health, full_health] = cell.health.unwrap_or_default();
            Ok(DgCell {
                health,
                full_health,
                material: cell.material,
                stage: cell.stage,
                is_floor: cell.is_floor,
            })
        })
    })
}

/// Subtracts `amount` from the health of each solid cell in `area`, and writes a list of DgDestroyed to `out`.
/// A negative `amount` restores health, and INT64_MAX destroys every breakable cell.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_damage(
    live: Option<&mut DgLive>,
    area: Option<&DgRect>,
    amount: i64,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLive { world, destroyed, .. } = require_non_null(live, "live")?;
            Ok(DgList::collect_items_into(
                destroyed,
                world.damage(require_non_null(area, "area")?.to_rect(), amount)?,
            ))
        })
    })
}

/// Applies damage as dg_live_damage does, to the disc of `radius` cells around (`x`, `y`).
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_blast(
    live: Option<&mut DgLive>,
    x: i64,
    y: i64,
    radius: u32,
    amount: i64,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLive { world, destroyed, .. } = require_non_null(live, "live")?;
            Ok(DgList::collect_items_into(destroyed, world.blast(Point::new(x, y), radius, amount)?))
        })
    })
}

/// Sets each cell of `area` to the material with index `material`.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_build(live: Option<&mut DgLive>, area: Option<&DgRect>, material: u8) -> DgStatus {
    catch_errors(|| require_world(live)?.build(require_non_null(area, "area")?.to_rect(), material))
}

/// Runs one tick of material spreading in `area`, and writes the number of changed cells to `out`.
///
/// # Safety
/// `turns` must point to `count` pairs of bytes, each a source material index and a target material index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_live_spread(
    live: Option<&mut DgLive>,
    area: Option<&DgRect>,
    turns: *const u8,
    count: usize,
    min_neighbors: u32,
    chance: f64,
    tick: u64,
    out: Option<&mut MaybeUninit<u64>>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let turns = unsafe { borrow_slice(turns.cast::<[u8; 2]>(), count, "turns") };
    catch_errors(|| {
        write_output(out, || {
            require_world(live)?.spread(
                &SpreadRule { turns: turns?.into(), min_neighbors, chance },
                require_non_null(area, "area")?.to_rect(),
                tick,
            )
        })
    })
}

/// Returns and clears the changes since the previous call. Writes the edited cells to `cells`, as a list of
/// DgPoint, and one dirty rectangle per chunk to `rects`, as a list of DgRect.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_take_dirty(
    live: Option<&mut DgLive>,
    cells: Option<&mut MaybeUninit<DgList>>,
    rects: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        let live = require_non_null(live, "live")?;
        let cells = require_non_null(cells, "cells")?;
        let rects = require_non_null(rects, "rects")?;
        let dirty = live.world.take_dirty();
        cells.write(DgList::collect_items_into(&mut live.points, dirty.cells.iter().copied()));
        rects.write(DgList::collect_items_into(&mut live.rects[0], dirty.rects.iter().copied()));
        Ok(())
    })
}

/// Finds a path as dg_map_path does, within `bound` cells of the bounding rectangle of the two endpoints.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_path(
    live: Option<&mut DgLive>,
    from_x: i64,
    from_y: i64,
    to_x: i64,
    to_y: i64,
    moves: DgText,
    bound: u32,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLive { world, points, .. } = require_non_null(live, "live")?;
            let path = world.path(
                Point::new(from_x, from_y),
                Point::new(to_x, to_y),
                moves.to_str("moves")?.parse()?,
                bound,
            )?;
            Ok(DgList::collect_items_into(points, path.iter().flat_map(Path::cells)))
        })
    })
}

/// Writes the cells that are visible from (`x`, `y`) within `radius` to `out`, as a list of DgPoint.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_field_of_view(
    live: Option<&mut DgLive>,
    x: i64,
    y: i64,
    radius: u32,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    dg_live_compute_field_of_view(live, x, y, radius, false, out)
}

/// Computes visibility as dg_live_field_of_view does. If `block_diagonals` is true, two walls that touch only
/// at a corner block the line of sight between them.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_compute_field_of_view(
    live: Option<&mut DgLive>,
    x: i64,
    y: i64,
    radius: u32,
    block_diagonals: bool,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLive { world, points, .. } = require_non_null(live, "live")?;
            let visible = world.compute_field_of_view(Point::new(x, y), radius, Sight { block_diagonals })?;
            Ok(DgList::collect_items_into(points, visible.cells()))
        })
    })
}

/// Writes to `cuts` whether filling `area` would disconnect the floor within `reach` cells of it. Writes to
/// `out` the cells to dig to reconnect it, as a list of DgPoint, which is empty if no repair exists.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_would_cut(
    live: Option<&mut DgLive>,
    area: Option<&DgRect>,
    reach: u32,
    cuts: Option<&mut MaybeUninit<bool>>,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLive { world, points, .. } = require_non_null(live, "live")?;
            let cut = world.would_cut(require_non_null(area, "area")?.to_rect(), reach)?;
            require_non_null(cuts, "cuts")?.write(cut.is_some());
            Ok(DgList::collect_items_into(points, cut.and_then(|cut| cut.repair_cells).unwrap_or_default()))
        })
    })
}

/// Stores a copy of the application-defined bytes in `data`, which are saved and loaded with the edits.
///
/// # Safety
/// `data` must point to `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_live_set_host_data(
    live: Option<&mut DgLive>,
    data: *const u8,
    count: usize,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let data = unsafe { borrow_slice(data, count, "data") };
    catch_errors(|| {
        require_world(live)?.set_host_data(data?);
        Ok(())
    })
}

/// Writes the host data to `out`, as a list of bytes that is valid until the data is next set or loaded.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_host_data(
    live: Option<&mut DgLive>,
    out: Option<&mut MaybeUninit<DgList>>,
) -> DgStatus {
    catch_errors(|| write_output(out, || Ok(DgList::from_slice(require_world(live)?.host_data()))))
}

/// Writes a save file to `path`. An existing file is replaced only after the new file is complete.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_save(live: Option<&mut DgLive>, path: DgText) -> DgStatus {
    catch_errors(|| require_world(live)?.save(path.to_str("path")?))
}

/// Replaces the edits of `live` with those in the save file at `path`, which must have the same recipe and
/// seed.
#[unsafe(no_mangle)]
pub extern "C" fn dg_live_load(live: Option<&mut DgLive>, path: DgText) -> DgStatus {
    catch_errors(|| require_world(live)?.load(path.to_str("path")?))
}
