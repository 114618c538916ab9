//! Empty, cropped, flipped and re-themed maps.

use std::sync::Arc;

use delvegen_core::grid::{LayerViewMut, PaletteKind, check_layer_size};
use delvegen_core::memory;

use super::{LayerTable, Map};
use crate::theme::{Theme, build_class_palette};
use crate::{Error, Rect, Result};

impl Map {
    /// Creates a map that has the layers of `table` and covers no cells.
    pub(crate) fn new_empty(table: LayerTable, bounds: Rect) -> Self {
        let mut map = Self { layer_table: table, world_bounds: bounds, ..Self::default() };
        for slot in map.layer_table.iter_slots() {
            map.canvas.set_slot_rect(slot, map.rect);
        }
        map
    }

    /// Returns a copy of `layers` in `window`, with the features and report if `include_features` is set.
    pub(crate) fn crop_to_window(
        &self,
        window: Rect,
        layers: &[&str],
        include_features: bool,
    ) -> Result<Self> {
        window.check_window()?;
        window.check_window_available(self.world_bounds, self.rect, "the map")?;
        let table = self.layer_table.select_layers(layers.iter().copied())?;
        for (_, kind) in table.iter_layer_kinds() {
            check_layer_size(kind, window)?;
        }
        let mut map = Self {
            rect: window,
            world_bounds: self.world_bounds,
            flip_row_sum: self.flip_row_sum,
            margin_source: self.margin_source.clone(),
            seed: self.seed,
            layer_table: table,
            ..Self::default()
        };
        memory::catch_allocation_failure(|| {
            for slot in map.layer_table.iter_slots() {
                map.canvas.set_slot_rect(slot, window);
                map.canvas.get_view_mut(slot).paste_layer(self.canvas.get_layer(slot));
            }
            if include_features {
                map.features = self.features.crop_to_window(window);
                map.report_entries = self.report_entries.clone();
                map.rebuild_report();
            }
            Ok::<_, Error>(())
        })?;
        Ok(map)
    }

    /// Moves each row `y` of the layers and features to row `row_sum - y`.
    pub(crate) fn flip_vertically(&mut self, row_sum: i64) {
        self.rect = self.rect.mirror_rows(row_sum);
        self.world_bounds = self.world_bounds.mirror_rows(row_sum);
        self.flip_row_sum = Some(row_sum);
        for slot in self.layer_table.iter_slots() {
            self.canvas.set_slot_rect(slot, self.rect);
            match self.canvas.get_view_mut(slot) {
                LayerViewMut::Plane(rows) => reverse_row_order(rows.items, rows.stride),
                LayerViewMut::Field(rows) => reverse_row_order(rows.items, rows.stride),
            }
        }
        self.features.flip_vertically(row_sum);
        self.margin_source = None;
    }

    /// Replaces the theme, and the palette of each layer of cell classes.
    pub(crate) fn set_theme(&mut self, theme: Arc<Theme>) {
        let mut layers = self.layer_table.layers.to_vec();
        for layer in &mut layers {
            if layer.palette_kind == PaletteKind::Classes {
                layer.palette = build_class_palette(&theme).into();
            }
        }
        self.layer_table.layers = layers.into();
        self.layer_table.theme = Some(theme);
    }
}

/// Reverses the order of the rows of `stride` items each, and preserves the order within each row.
fn reverse_row_order<T>(items: &mut [T], stride: usize) {
    items.reverse();
    for row in items.chunks_exact_mut(stride.max(1)) {
        row.reverse();
    }
}
