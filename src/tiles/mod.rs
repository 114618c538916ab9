//! Conversion of cells to tile ids, through the tile table of a theme.
//!
//! ```
//! use delvegen::tiles::{TileLayer, Tiler};
//! use delvegen::{Generator, Rect};
//!
//! let world = Generator::preset("mine-world")?.world(1);
//! let tiler = Tiler::new(&world)?;
//! let chunk = tiler.tiles(&world, Rect::new(-16, 32, 16, 16))?;
//! assert_eq!(chunk.get_layer(TileLayer::Wall).len(), 256);
//! # Ok::<(), delvegen::Error>(())
//! ```

mod art;
mod atlas;
mod planes;
mod table;

use std::borrow::Cow;
use std::sync::Arc;

pub use atlas::Atlas;
pub(crate) use atlas::decode_png;
use delvegen_core::error::find_by_name;
use delvegen_core::grid::{Field, PaletteKind, unpack_index_row};
use delvegen_core::kernels::{Autotiling, compute_row_samples};
use delvegen_dungeon::features::Facing;
use planes::TilingInput;
pub(crate) use planes::{find_corridor_cells, find_open_cells, read_with_neighbors};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use table::{TileEntry, TileTable};

use crate::theme::{StyleContext, Theme};
use crate::{Buffer, DrawError, Error, FLOOR, Map, Rect, Result, Seed, Source, limits};

/// The approximate maximum number of cells in a strip, which is the unit of parallel work.
const STRIP_CELLS: usize = 1 << 17;

/// A layer of a tile map. The variants are in drawing order, from bottom to top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileLayer {
    /// Floor tiles, which also extend under adjacent walls.
    Ground,
    /// Walls and solid materials, which are autotiled.
    Wall,
    /// Doors and entities.
    Prop,
    /// Locks, wall shadows and haze.
    Effect,
}

impl TileLayer {
    /// All layers, from bottom to top.
    pub const ALL: [Self; 4] = [Self::Ground, Self::Wall, Self::Prop, Self::Effect];

    /// Returns the name that the layer has in exported files.
    pub fn get_name(self) -> &'static str {
        ["ground", "wall", "prop", "effect"][self as usize]
    }

    /// Parses a name such as `tiles.wall`. Returns `None` if `name` does not refer to a tile layer.
    pub(crate) fn from_qualified_name(name: &str) -> Option<Self> {
        name.strip_prefix("tiles.")?.parse().ok()
    }
}

impl std::str::FromStr for TileLayer {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(find_by_name("tile layer", name, &Self::ALL.map(|layer| (layer.get_name(), layer)))?)
    }
}

/// The tile ids of a window. An id is 0 for no tile, and otherwise the tile's index in the atlas plus 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileMap {
    rect: Rect,
    layers: [Vec<u16>; 4],
}

impl TileMap {
    /// Returns the window that the ids cover.
    pub fn get_rect(&self) -> Rect {
        self.rect
    }

    /// Returns the tile ids of `layer`, in row-major order.
    pub fn get_layer(&self, layer: TileLayer) -> &[u16] {
        &self.layers[layer as usize]
    }
}

/// Computes tile ids for any number of windows of one source. A cell's ids do not depend on the window.
pub struct Tiler {
    table: Arc<TileTable>,
    /// The names of the input layers: the floor, and then the materials and cell classes if the source has them.
    input_layers: Vec<String>,
    seed: Seed,
}

impl Tiler {
    /// Creates a tiler for the theme and materials of `source`.
    ///
    /// # Errors
    ///
    /// Returns an error if `source` cannot be read or has no plane named `floor`, if its tileset is inconsistent with
    /// its styles, or if the theme requires more than 65,535 tiles.
    pub fn new(source: &(impl Source + ?Sized)) -> Result<Self> {
        let metadata = source.get_metadata()?;
        if metadata.floor().is_err() {
            let layers = metadata.layers().map(|(name, _)| name.into()).collect();
            return Err(DrawError::MissingFloor { layers }.into());
        }
        let material_layer = metadata.layer_table.layers.iter().find(|layer| layer.has_recipe_materials());
        let table = TileTable::get_or_build_table(
            metadata.get_theme(),
            material_layer.map_or(&[], |layer| &layer.palette),
        )?;
        let seed = metadata.get_seed().unwrap_or_default().mix_name("tiles");
        Ok(Self { table, input_layers: Self::select_layers(&metadata), seed })
    }

    /// Returns the names of the layers of `map` from which tiles are computed.
    pub(crate) fn select_layers(map: &Map) -> Vec<String> {
        let material_layer = map.layer_table.layers.iter().find(|layer| layer.has_recipe_materials());
        let class_layer =
            map.layer_table.layers.iter().find(|layer| layer.palette_kind == PaletteKind::Classes);
        let optional_names = material_layer.into_iter().chain(class_layer).map(|layer| layer.name.clone());
        std::iter::once(FLOOR.into()).chain(optional_names).collect()
    }

    /// Returns the theme that selects the tiles.
    pub fn get_theme(&self) -> &Theme {
        &self.table.theme
    }

    /// Returns the atlas that the tile ids index: the tileset's `image`, or a generated one.
    ///
    /// # Errors
    ///
    /// Returns an error if the image cannot be read or has too few tiles, if the styles list `tiles` and the
    /// tileset has no `image`, or if a generated atlas would exceed the pixel limit.
    pub fn load_atlas(&self) -> Result<Atlas> {
        Atlas::from_table(&self.table)
    }

    /// Returns whether an atlas exists. The result is `false` if the styles list `tiles` and the tileset has no
    /// `image`.
    pub(crate) fn has_atlas(&self) -> bool {
        self.get_theme().get_tileset().image.is_some() || !self.table.textures.is_empty()
    }

    /// Returns the number of tiles that the atlas must have, which is also the maximum tile id.
    pub fn get_tile_count(&self) -> usize {
        self.table.tile_count
    }

    /// Returns the number of pixels by which `layer` is shifted up and left, for tiles of `tile_size` pixels.
    pub fn get_layer_offset(&self, layer: TileLayer, tile_size: u32) -> u32 {
        if layer == TileLayer::Wall && self.get_theme().get_tileset().set == Autotiling::Dual {
            tile_size / 2
        } else {
            0
        }
    }

    /// Computes all tile layers of `window`. It reads a margin of one cell, so adjacent windows join seamlessly.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is empty, out of range or too large for memory, or if `source` cannot
    /// provide its cells.
    pub fn tiles(&self, source: &(impl Source + ?Sized), window: Rect) -> Result<TileMap> {
        window.check_window()?;
        self.compute_extended_tiles(source, window, window)
    }

    /// Writes one tile layer of `window` to `buffer`, as a `u16` for each cell.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::tiles`], or an error if `buffer` is too small.
    pub fn copy_to<'a>(
        &self,
        source: &dyn Source,
        window: Rect,
        layer: TileLayer,
        buffer: impl Into<Buffer<'a>>,
    ) -> Result<()> {
        window.check_window()?;
        Field::check_size(window)?;
        let mut output = buffer.into().bind_to_rect(window, 2)?;
        let mut rows = window.ys();
        self.for_each_band(source, window, layer, |ids| {
            for (row_ids, y) in ids.chunks(window.width() as usize).zip(&mut rows) {
                output.get_row_mut(y).copy_from_slice(bytemuck::cast_slice(row_ids));
            }
            Ok(())
        })
    }

    /// Computes the tiles of `extended_window`, which exceeds `window` by at most one cell on each side. Only `window`
    /// must be within the cells that `source` contains.
    pub(crate) fn compute_extended_tiles(
        &self,
        source: &(impl Source + ?Sized),
        window: Rect,
        extended_window: Rect,
    ) -> Result<TileMap> {
        Field::check_size(extended_window)?;
        let map = self.read_input_layers(source, window, 1 + i64::from(extended_window != window))?;
        let input = TilingInput::new(&map, extended_window, self.get_theme().get_tileset())?;
        let mut layers = <[Vec<u16>; 4]>::default();
        for (layer, ids) in TileLayer::ALL.into_iter().zip(&mut layers) {
            self.fill_layer(&input, layer, ids);
        }
        Ok(TileMap { rect: extended_window, layers })
    }

    /// Calls `visit` with the ids of `layer` for each band of rows of `window`, which may have any size.
    pub(crate) fn for_each_band<E: From<Error>>(
        &self,
        source: &dyn Source,
        window: Rect,
        layer: TileLayer,
        mut visit: impl FnMut(&[u16]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ids = Vec::new();
        // Each band also reads its features, so the band size grows with the window to amortize that cost.
        for band in window.iter_bands((window.count_cells() / 64).clamp(1 << 20, limits::MAX_DRAWN_SIDE * 2))
        {
            let map = self.read_input_layers(source, band, 1)?;
            self.fill_layer(&TilingInput::new(&map, band, self.get_theme().get_tileset())?, layer, &mut ids);
            visit(&ids)?;
        }
        Ok(())
    }

    fn read_input_layers<'a>(
        &self,
        source: &'a (impl Source + ?Sized),
        window: Rect,
        margin: i64,
    ) -> Result<Cow<'a, Map>> {
        source.read_with_margin(
            window,
            margin,
            &self.input_layers.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    }

    /// Resizes `ids` to the input's window, and writes the ids of `layer`: those of cells, and then of features.
    fn fill_layer(&self, input: &TilingInput<'_>, layer: TileLayer, ids: &mut Vec<u16>) {
        ids.resize(input.window.count_cells() as usize, 0);
        if layer == TileLayer::Prop {
            ids.fill(0);
        } else {
            self.write_cell_tiles(input, layer, ids);
        }
        if matches!(layer, TileLayer::Prop | TileLayer::Effect) {
            self.write_feature_tiles(input, layer, ids);
        }
    }

    /// Writes the tiles of doors and entities in the prop layer, or those of locks in the effect layer.
    fn write_feature_tiles(&self, input: &TilingInput<'_>, layer: TileLayer, ids: &mut [u16]) {
        let features = input.map.features();
        if features.doors.is_empty() && features.entities.is_empty() {
            return;
        }
        let seed = self.seed.mix_index(layer as i64);
        let find_context = StyleContext::build_lookup(features);
        let mut entry_cache = FxHashMap::default();
        let mut sample_buffer = Vec::new();
        let mut write_tile = |cells: Rect, keys, context| {
            let entry =
                *entry_cache.entry((keys, context)).or_insert_with(|| self.table.find_entry(keys, context));
            if entry == TileEntry::EMPTY {
                return;
            }
            for cell in cells.intersect_rect(input.window).iter_points() {
                let sample = compute_row_samples(
                    seed,
                    Rect::new_square(cell, 1),
                    input.to_world_row(cell.y),
                    &mut sample_buffer,
                )[0];
                ids[input.window.get_cell_index(cell)] = self.table.compute_tile_id(entry, sample, 0);
            }
        };
        for door in features.doors.iter().filter(|door| layer == TileLayer::Prop || door.lock.is_some()) {
            let keys = match (layer, door.facing) {
                (TileLayer::Effect, _) => ["lock"; 3],
                (_, Facing::North | Facing::South) => ["door"; 3],
                _ => ["door_side", "door", "door"],
            };
            for cell in door.get_bounds().intersect_rect(input.window).iter_points() {
                write_tile(Rect::new_square(cell, 1), keys, find_context(cell, Some(door.room)));
            }
        }
        if layer == TileLayer::Prop {
            for entity in &features.entities {
                let kind = entity.prefab.kind.as_str();
                let keys = [
                    entity.prefab.asset.as_deref().unwrap_or(kind),
                    kind,
                    if entity.prefab.blocks { "obstacle" } else { "entity" },
                ];
                write_tile(
                    Rect::new_square(entity.position, 1),
                    keys,
                    find_context(entity.position, entity.room),
                );
            }
        }
    }

    /// Looks up each cell's tile by its material and flags in the default style context, and then overwrites
    /// the areas whose zone or room has its own styles.
    fn write_cell_tiles(&self, input: &TilingInput<'_>, layer: TileLayer, ids: &mut [u16]) {
        let window = input.window;
        let seed = self.seed.mix_index(layer as i64);
        let planes = input.compute_lookup_planes(layer);
        let mut areas = vec![(window, StyleContext::default())];
        areas.extend(
            self.get_theme()
                .find_styled_areas(input.map.features(), |style| self.table.depends_on_style(style)),
        );
        let mut entries_by_context = FxHashMap::default();
        for &(_, context) in &areas {
            entries_by_context
                .entry(context)
                .or_insert_with(|| self.table.build_cell_entries(layer, context));
        }
        let areas: Vec<(Rect, &[TileEntry])> = areas
            .iter()
            .map(|(rect, context)| (rect.intersect_rect(window), &entries_by_context[context][..]))
            .collect();

        let width = window.width() as usize;
        let strip_height = STRIP_CELLS.div_ceil(width).min(32);
        let fill_strip = |(strip_index, ids): (usize, &mut [u16])| {
            let strip = Rect::new(
                window.x0,
                window.y0 + (strip_index * strip_height) as i64,
                width as u64,
                (ids.len() / width) as u64,
            );
            let areas: Vec<_> = areas.iter().filter(|(rect, _)| rect.overlaps_rect(strip)).collect();
            let [mut flag_buffer, mut material_buffer, mut mask_buffer, mut sample_buffer] =
                <[Vec<u64>; 4]>::default();
            for (y, ids) in strip.ys().zip(ids.chunks_mut(width)) {
                let flags = &unpack_index_row(&planes.flags, y, &mut flag_buffer)[1..];
                let materials = &unpack_index_row(&planes.materials, y, &mut material_buffer)[1..];
                let masks = &unpack_index_row(&planes.masks, y, &mut mask_buffer)[1..];
                let samples = compute_row_samples(seed, window, input.to_world_row(y), &mut sample_buffer);
                for (rect, entries) in areas.iter().filter(|(rect, _)| rect.ys().contains(&y)) {
                    let (start, end) = ((rect.x0 - window.x0) as usize, (rect.x1 - window.x0) as usize);
                    self.table.write_tile_ids(
                        entries,
                        [flags, materials, masks].map(|row| &row[start..]),
                        &samples[start..],
                        &mut ids[start..end],
                    );
                }
            }
        };
        if ids.len() <= STRIP_CELLS {
            ids.chunks_mut(strip_height * width).enumerate().for_each(fill_strip);
        } else {
            ids.par_chunks_mut(strip_height * width).enumerate().for_each(fill_strip);
        }
    }
}
