//! The cells around a map that is a window of a larger world.
//!
//! Tiles depend on the neighbours of each cell. Most maps are never tiled, so a map stores only a handle to its
//! world, and the margin is read when it is needed.

use std::borrow::Cow;
use std::fmt::Debug;

use super::Map;
use crate::{Rect, Result, Seed};

/// The world from which the margin around a map is read.
pub(crate) trait MarginSource: Debug + Send + Sync {
    /// Returns the rectangle of the cells that can be read.
    fn get_readable_bounds(&self) -> Rect;

    /// Returns a map that covers `window`, with its features and at least `layers`.
    fn read_window(&self, seed: Seed, window: Rect, layers: &[&str]) -> Result<Cow<'_, Map>>;
}

/// A map can serve as a snapshot of the cells around a window of a mutable world.
impl MarginSource for Map {
    fn get_readable_bounds(&self) -> Rect {
        self.rect
    }

    fn read_window(&self, _seed: Seed, _window: Rect, _layers: &[&str]) -> Result<Cow<'_, Map>> {
        Ok(Cow::Borrowed(self))
    }
}

/// Extends `inner`, which covers `window`, by `margin` cells on each side, clipped to the world's bounds.
pub(crate) fn add_margin<'a>(
    inner: Cow<'a, Map>,
    window: Rect,
    margin: i64,
    layers: &[&str],
    margin_source: &dyn MarginSource,
) -> Result<Cow<'a, Map>> {
    if window.with_bounded_margin(margin, inner.world_bounds) == inner.rect {
        return Ok(inner);
    }
    let outer = window
        .with_bounded_margin(margin, inner.world_bounds.intersect_rect(margin_source.get_readable_bounds()))
        .union_rect(inner.rect);
    extend_map(&inner, outer, layers, margin_source).map(Cow::Owned)
}

/// Returns a map of `outer`. Cells and features are copied from `inner` where it covers them, and are read from
/// `margin_source` elsewhere.
fn extend_map(inner: &Map, outer: Rect, layers: &[&str], margin_source: &dyn MarginSource) -> Result<Map> {
    let mut map = Map {
        rect: outer,
        world_bounds: inner.world_bounds,
        seed: inner.seed,
        layer_table: inner.layer_table.select_layers(layers.iter().copied())?,
        report: inner.report.clone(),
        ..Map::default()
    };
    for slot in map.layer_table.iter_slots() {
        map.canvas.set_slot_rect(slot, outer);
        map.canvas.get_view_mut(slot).clear_cells();
    }
    paste_map(&mut map, inner)?;
    let inner_rect = inner.rect;
    let strips = [
        Rect { y1: inner_rect.y0, ..outer },
        Rect { y0: inner_rect.y1, ..outer },
        Rect { x0: outer.x0, x1: inner_rect.x0, ..inner_rect },
        Rect { x0: inner_rect.x1, x1: outer.x1, ..inner_rect },
    ];
    for strip in strips {
        let strip = strip.intersect_rect(inner.world_bounds);
        if !strip.is_empty() {
            let strip_map = margin_source.read_window(inner.seed.unwrap_or_default(), strip, layers)?;
            paste_map(&mut map, &strip_map)?;
        }
    }
    map.features.normalize_features(outer.intersect_rect(map.world_bounds));
    Ok(map)
}

/// Adds the cells and features of `source` to `map`. Layers are matched by name.
fn paste_map(map: &mut Map, source: &Map) -> Result<()> {
    for layer in map.layer_table.layers.iter() {
        for (slot, source_slot) in
            layer.iter_slots().zip(source.layer_table.find_layer(&layer.name)?.iter_slots())
        {
            map.canvas.get_view_mut(slot).paste_layer(source.canvas.get_layer(source_slot));
        }
    }
    map.features.append_features(source.features.clone());
    Ok(())
}
