//! The functions that find the nearest sites, rooms and entities.

use std::mem::MaybeUninit;

use delvegen::{LocateQuery, Location, Point, Result};

use crate::arguments::{DgPoint, DgText, require_non_null, write_output};
use crate::generator::DgGenerator;
use crate::live::DgLive;
use crate::status::{DgStatus, catch_errors};
use crate::world::DgWorld;

/// A request for the sites, rooms and entities of one kind that are nearest to a cell.
#[repr(C)]
pub struct DgLocateQuery {
    /// The cell from which distances are measured.
    origin: DgPoint,
    /// The inclusive maximum distance of a result in cells, or 0 for the default of the `locate` command.
    max_distance: u64,
    kind: DgText,
}

/// A site, room or entity that matches a DgLocateQuery.
#[repr(C)]
pub struct DgLocation {
    id: u64,
    /// The position of a site or an entity, or the center of a room.
    at: DgPoint,
    /// The Euclidean distance from the query's `origin`, in cells.
    distance: f64,
    /// The seed of a site, or 0 for a room or an entity.
    seed: u64,
    /// 0 for a site, 1 for a room and 2 for an entity.
    category: i32,
}

impl From<Location> for DgLocation {
    fn from(Location { id, category, position, distance, seed, .. }: Location) -> Self {
        let seed = seed.map_or(0, |seed| seed.0);
        Self { id, at: position.into(), distance, seed, category: category as i32 }
    }
}

/// Writes at most `count` results of `locate` to `locations`, and their number to `out`.
///
/// # Safety
/// Unless it is null, `locations` must point to `count` writable elements.
unsafe fn write_locations(
    query: Option<&DgLocateQuery>,
    locations: *mut DgLocation,
    count: usize,
    out: Option<&mut MaybeUninit<usize>>,
    locate: impl FnOnce(&LocateQuery) -> Result<Vec<Location>>,
) -> DgStatus {
    catch_errors(|| {
        write_output(out, || {
            let DgLocateQuery { origin, max_distance, kind } = require_non_null(query, "query")?;
            require_non_null((!locations.is_null()).then_some(()), "locations")?;
            let query = LocateQuery::new(kind.to_str("query.kind")?, Point::from(origin))
                .with_count(count)
                .with_max_distance((*max_distance != 0).then_some(*max_distance));
            let results = locate(&query)?;
            for (index, &location) in (0..count).zip(&results) {
                // SAFETY: `locations` is not null, and the caller guarantees that it points to `count` elements.
                unsafe { locations.add(index).write(location.into()) };
            }
            Ok(results.len())
        })
    })
}

/// Finds the `count` nearest features that match `query` in the world of `seed`, without generating its cells.
/// Writes them to `locations`, ordered by distance and then by id, and writes their number to `out`. That number
/// is less than `count` if the search reached the bounds of the world or the maximum distance.
///
/// # Safety
/// `locations` must point to `count` writable elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_generator_locate(
    generator: Option<&DgGenerator>,
    seed: u64,
    query: Option<&DgLocateQuery>,
    locations: *mut DgLocation,
    count: usize,
    out: Option<&mut MaybeUninit<usize>>,
) -> DgStatus {
    let locate = |query: &LocateQuery| {
        require_non_null(generator, "generator")?.renderer.get_generator().locate(seed, query)
    };
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    unsafe { write_locations(query, locations, count, out, locate) }
}

/// Finds the nearest features in the baked rectangle of `world`, as dg_generator_locate does.
///
/// # Safety
/// `locations` must point to `count` writable elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_world_locate(
    world: Option<&DgWorld>,
    query: Option<&DgLocateQuery>,
    locations: *mut DgLocation,
    count: usize,
    out: Option<&mut MaybeUninit<usize>>,
) -> DgStatus {
    let locate = |query: &LocateQuery| require_non_null(world, "world")?.0.locate(query);
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    unsafe { write_locations(query, locations, count, out, locate) }
}

/// Finds the nearest features of `live`, as dg_generator_locate does. Edits do not affect the result.
///
/// # Safety
/// `locations` must point to `count` writable elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_live_locate(
    live: Option<&DgLive>,
    query: Option<&DgLocateQuery>,
    locations: *mut DgLocation,
    count: usize,
    out: Option<&mut MaybeUninit<usize>>,
) -> DgStatus {
    let locate = |query: &LocateQuery| require_non_null(live, "live")?.world.locate(query);
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    unsafe { write_locations(query, locations, count, out, locate) }
}
