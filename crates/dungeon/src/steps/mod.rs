//! The steps that generate a dungeon layout.

mod bsp;
mod corridors;
mod link;
mod locks;
mod placement;
mod rooms;
mod spawn;
mod stairs;

pub use bsp::Bsp;
pub use corridors::Corridors;
use delvegen_core::Rect;
use delvegen_engine::{CompileContext, CompileError, ProcessingScope, SectorGrid};
pub use link::Link;
pub use locks::{Doors, Locks};
pub use rooms::{Pin, PlacementZone, Rooms};
pub use spawn::{Spawn, SpawnRow};
pub use stairs::Stairs;

use crate::level::{LayoutGrid, LayoutProgress, LevelState};
pub use crate::passes::corridor::CorridorStyle;
pub use crate::passes::link::LinkMethod;
pub use crate::passes::scatter::PlacementMethod;
pub use crate::passes::spawn::SpawnPlacement;
pub use crate::passes::{KindPlacement, KindRule, KindZone, RoomKind, RoomRole, RoomShape, Template};

const DEFAULT_SECTOR_SIZE: u32 = 128;

/// Declares the level's grid if this is its first step, and otherwise checks that `scope` and `sector_size` match
/// that grid. Returns the bounds of the central sector, or the whole layout area if there are no sectors.
fn choose_grid(
    context: &mut CompileContext,
    level: &mut LevelState,
    scope: Option<ProcessingScope>,
    sector_size: Option<u32>,
) -> Result<Rect, CompileError> {
    let grid = match level.grid {
        Some(grid) => grid,
        None => create_grid(context, level, scope, sector_size)?,
    };
    let requests_whole = scope == Some(ProcessingScope::Whole);
    context.warn_if_ignored(sector_size.is_some() && requests_whole, "sector", "with scope = \"whole\"");
    check_grid_matches(grid, scope, sector_size)?;
    if let Some(sectors) = grid.sectors
        && let Some(central_sector) =
            sectors.iter_overlapping_sectors(Rect::new_square(grid.area.get_center(), 1)).next()
    {
        return Ok(sectors.get_square(central_sector));
    }
    Ok(grid.area)
}

/// Chooses between the whole map and sectors, and declares the resulting grid in `level`.
fn create_grid(
    context: &mut CompileContext,
    level: &mut LevelState,
    scope: Option<ProcessingScope>,
    sector_size: Option<u32>,
) -> Result<LayoutGrid, CompileError> {
    // The walls of rooms may be in the border, one cell outside the floor area.
    let floor_area = context.get_floor_area();
    let area = if floor_area.is_empty() {
        floor_area
    } else {
        floor_area.with_margin(1).intersect_rect(context.get_bounds())
    };
    let sectors = if ProcessingScope::is_whole(scope, sector_size.is_none(), context)? {
        None
    } else {
        Some(SectorGrid::new(area, sector_size.unwrap_or(DEFAULT_SECTOR_SIZE))?)
    };
    Ok(level.declare_grid(context, area, sectors))
}

/// Checks that a step's `scope` and `sector`, where they are set, describe `grid`.
fn check_grid_matches(
    grid: LayoutGrid,
    scope: Option<ProcessingScope>,
    sector_size: Option<u32>,
) -> Result<(), CompileError> {
    let grid_size = grid.sectors.map(SectorGrid::get_size);
    let (parameter, value) = match (scope, sector_size) {
        (Some(ProcessingScope::Whole), _) if grid_size.is_none() => return Ok(()),
        (Some(ProcessingScope::Whole), _) => ("scope", "\"whole\"".to_owned()),
        (Some(ProcessingScope::Sector), _) if grid_size.is_none() => ("scope", "\"sector\"".to_owned()),
        (_, Some(size)) if grid_size != Some(size.into()) => ("sector", size.to_string()),
        _ => return Ok(()),
    };
    let grid_setting = match grid_size {
        Some(size) => format!("sector = {size}"),
        None => "scope = \"whole\"".to_owned(),
    };
    Err(format!(
        "`{parameter}` = {value} conflicts with the level's first step, which has {grid_setting}; omit `{parameter}`"
    )
    .into())
}

/// Advances `level.progress` from `expected` to `next`, or returns an error if the step is out of order.
fn advance_progress(
    level: &mut LevelState,
    expected: LayoutProgress,
    next: LayoutProgress,
) -> Result<(), CompileError> {
    if let Some(step_id) = &level.finalized_by {
        return Err(format!("the step must precede step `{step_id}`, which finalizes the floor").into());
    }
    let places_more_rooms = level.progress == LayoutProgress::Placed && next == LayoutProgress::Placed;
    if level.progress == expected || places_more_rooms {
        level.progress = next;
        return Ok(());
    }
    let message = match level.progress {
        LayoutProgress::Empty => "the step requires rooms; add `bsp` or `rooms` before it",
        LayoutProgress::Placed => "the step requires planned links; add `link` before it",
        LayoutProgress::Linked | LayoutProgress::Carved => {
            "the step is out of order: expected `bsp` or `rooms` steps, then one `link`, then one `corridors`"
        }
    };
    Err(message.into())
}
