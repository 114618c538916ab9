//! Copies the cached output of a stage into a block, merging the sectors that overlap.

use delvegen_core::grid::{Canvas, Slot};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{BitPlane, Field, Rect};

use crate::Cache;
use crate::contract::{MergeMode, Op, Reach, Sector, SectorGrid};

/// Writes the layers of the stage at `index` to `canvas`. They are valid within `required`.
#[inline]
pub(super) fn copy_cached_output(cache: &Cache, index: usize, op: &Op, required: Rect, canvas: &mut Canvas) {
    for &slot in &op.writes {
        if let Reach::Sector(grid) = op.reach {
            merge_sectors(cache, index, grid, op.merge_mode, required, slot, canvas);
        } else if let Some(output) = cache.get_whole_map_output(index) {
            canvas.get_view_mut(slot).copy_from_layer(output.canvas.get_layer(slot));
        }
    }
}

/// Returns the cached sectors of the stage at `index` whose square or halo overlaps `rect`.
pub(super) fn iter_cached_sectors(
    cache: &Cache,
    index: usize,
    grid: SectorGrid,
    rect: Rect,
) -> impl Iterator<Item = (Sector, &Canvas)> {
    grid.iter_overlapping_sectors(rect)
        .filter_map(move |sector| Some((sector, &cache.get_sector((index, sector))?.canvas)))
}

/// Returns whether pasting every sector in any order merges `slot`. Pasting ORs planes and replaces fields.
pub(super) fn is_merged_by_pasting(grid: SectorGrid, mode: MergeMode, slot: Slot) -> bool {
    grid.get_halo() == 0 || matches!((slot, mode), (Slot::Plane(_), MergeMode::Or | MergeMode::Max))
}

fn merge_sectors(
    cache: &Cache,
    index: usize,
    grid: SectorGrid,
    mode: MergeMode,
    required: Rect,
    slot: Slot,
    canvas: &mut Canvas,
) {
    let iter_sectors = || iter_cached_sectors(cache, index, grid, required);
    let mut target = canvas.get_view_mut(slot);
    target.clear_cells();
    if is_merged_by_pasting(grid, mode, slot) {
        for (_, source) in iter_sectors() {
            target.paste_layer(source.get_layer(slot));
        }
        return;
    }
    for (sector, source) in iter_sectors() {
        target.paste_layer_clipped(source.get_layer(slot), grid.get_square(sector));
    }
    let sources = iter_sectors().map(|(_, source)| source);
    match (slot, mode) {
        (_, MergeMode::Replace | MergeMode::Or) => {}
        (Slot::Plane(id), _) => {
            intersect_planes(canvas.get_plane_mut(id), sources.map(|source| &source.planes[id.0]))
        }
        // A total order makes the result independent of the order of the sectors, for zeros and NaN too.
        (Slot::Field(id), MergeMode::Min) => {
            for source in sources {
                combine_field(canvas.get_field_mut(id), &source.fields[id.0], |a, b| {
                    std::cmp::min_by(a, b, f32::total_cmp)
                });
            }
        }
        (Slot::Field(id), MergeMode::Max) => {
            for source in sources {
                combine_field(canvas.get_field_mut(id), &source.fields[id.0], |a, b| {
                    std::cmp::max_by(a, b, f32::total_cmp)
                });
            }
        }
    }
}

/// Clears each cell of `target` that one of `sources` covers and does not set.
fn intersect_planes<'a>(target: &mut BitPlane, sources: impl Iterator<Item = &'a BitPlane>) {
    with_scratch(|(inverted, cleared): &mut (BitPlane, BitPlane)| {
        cleared.reset_to_rect(target.rect());
        for source in sources {
            inverted.copy_rect_from(source, source.rect());
            inverted.invert();
            cleared.paste_plane(inverted);
        }
        target.combine_words(cleared.as_words(), |word, cleared| word & !cleared);
    });
}

/// Replaces each value of `target` that `source` covers by `combine` of the two.
fn combine_field(target: &mut Field, source: &Field, combine: impl Fn(f32, f32) -> f32) {
    let overlap = target.get_rect().intersect_rect(source.get_rect());
    if overlap.is_empty() {
        return;
    }
    let get_columns = |rect: Rect| (overlap.x0 - rect.x0) as usize..(overlap.x1 - rect.x0) as usize;
    let (target_columns, source_columns) = (get_columns(target.get_rect()), get_columns(source.get_rect()));
    for (target_row, source_row) in
        target.as_view_mut().iter_rows_in_mut(overlap).zip(source.as_view().iter_rows_in(overlap))
    {
        for (value, &other) in
            target_row[target_columns.clone()].iter_mut().zip(&source_row[source_columns.clone()])
        {
            *value = combine(*value, other);
        }
    }
}
