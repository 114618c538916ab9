//! Reads windows of a world file, and verifies the checksum of every tile that a window overlaps.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use delvegen_core::grid::{LayerViewMut, RowsView, check_layer_size};
use delvegen_core::{check_cancellation, memory};
use memmap2::Mmap;
use rayon::prelude::*;

use super::features::read_records;
use super::header::{Header, IDENTITY_RANGE};
use super::layout::FileLayout;
use super::margin_source::BakedMarginSource;
use super::record::decode_record;
use crate::files::{InputFiles, PartialFile, mapping};
use crate::map::{LayerTable, add_margin};
use crate::recipe::Environment;
use crate::theme::Theme;
use crate::{BakeError, Error, LayerKind, Map, Recipe, Rect, Result, Seed, Size, Source};

/// The maximum number of tile bytes that are memory-mapped at once.
const READ_BATCH_BYTES: u64 = 16 << 20;

/// A reader of a baked world. Opening it reads only the header.
#[derive(Debug)]
pub struct WorldFile {
    file: File,
    path: PathBuf,
    header: Header,
    layout: FileLayout,
    file_length: u64,
    /// The bytes in [`IDENTITY_RANGE`] at the time when the file was opened.
    identity_bytes: Vec<u8>,
    margin_source: Arc<BakedMarginSource>,
}

impl WorldFile {
    /// Opens a finished `.dlv` file that is not a shard. Its recipe generates margins in `environment`.
    pub(crate) fn open_in_environment(path: &Path, environment: &Environment) -> Result<Self> {
        let world = Self::open_file(path, environment)?;
        match world.header.shard {
            Some(shard) => {
                Err(BakeError::UnmergedShard { path: world.path, index: shard.index, count: shard.count }
                    .into())
            }
            None => Ok(world),
        }
    }

    /// Opens a finished `.dlv` file that may be a shard. The caller must not read windows from a shard.
    pub(super) fn open_world_or_shard(path: &Path) -> Result<Self> {
        Self::open_file(path, &Environment::default())
    }

    fn open_file(path: &Path, environment: &Environment) -> Result<Self> {
        let file = File::open(path).map_err(|error| {
            let partial_path = PartialFile::get_path(path);
            if !path.exists() && partial_path.exists() {
                Error::Unfinished(partial_path)
            } else {
                Error::from_io_error(path)(error)
            }
        })?;
        let (mut header, is_finished) = Header::from_reader(&file).map_err(|error| error.into_error(path))?;
        // The recipe's directory is not stored, so the atlas path is resolved against the file's directory.
        header.layer_table.theme = header.layer_table.theme.map(|theme| {
            Theme::clone(&theme)
                .with_tileset(theme.get_tileset().clone(), path.parent().unwrap_or(path))
                .into()
        });
        if !is_finished {
            return Err(Error::Unfinished(path.into()));
        }
        let file_length = file.metadata().map_err(Error::from_io_error(path))?.len();
        let identity_bytes =
            mapping::map_range(&file, IDENTITY_RANGE).map_err(Error::from_io_error(path))?.to_vec();
        header.layer_table.inputs = InputFiles::default().with_paths([path]);
        let absolute_path = std::path::absolute(path).map_err(Error::from_io_error(path))?;
        let margin_source = BakedMarginSource::new(absolute_path, header.clone(), environment.clone()).into();
        let layout = header.compute_layout();
        let world =
            Self { file, path: path.into(), header, layout, file_length, identity_bytes, margin_source };
        world.check_file_length()?;
        Ok(world)
    }

    /// Returns an error unless the file has the length that its header or its feature section specifies.
    fn check_file_length(&self) -> Result<()> {
        let actual_length = u128::from(self.file_length);
        let mut expected_length = self.layout.compute_fixed_length();
        if self.layout.has_features && actual_length >= expected_length {
            let length_field = mapping::map_range(&self.file, self.layout.get_length_field_range())
                .map_err(Error::from_io_error(&self.path))?;
            expected_length = bytemuck::pod_read_unaligned::<u64>(&length_field).into();
        }
        match actual_length.cmp(&expected_length) {
            Ordering::Less => Err(self.create_corruption_error(format!(
                "the file is truncated at byte {actual_length}: expected {expected_length} bytes"
            ))),
            Ordering::Greater => Err(self.create_corruption_error(format!(
                "the file length is {actual_length} bytes: expected {expected_length}"
            ))),
            Ordering::Equal => Ok(()),
        }
    }

    /// Returns the rectangle of cells that was baked.
    pub fn get_rect(&self) -> Rect {
        self.header.rect
    }

    /// Returns the size of the world from which the cells were baked.
    pub fn get_world_size(&self) -> Size {
        self.header.world_size
    }

    /// Returns the seed of the world.
    pub fn get_seed(&self) -> Seed {
        self.header.seed
    }

    /// Returns the stored recipe as TOML text.
    pub fn get_recipe_text(&self) -> &str {
        &self.header.recipe_text
    }

    pub(crate) fn parse_recipe(&self, environment: &Environment) -> Result<Recipe> {
        self.header.parse_recipe(environment)
    }

    /// Returns the name and kind of each stored layer.
    pub fn iter_layers(&self) -> impl ExactSizeIterator<Item = (&str, LayerKind)> {
        self.header.layer_table.iter_layer_kinds()
    }

    /// Reads every layer and the features of `window`. Cells outside a bounded world are wall.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is invalid, is too large for memory, or contains cells of the world that were
    /// not baked, or if the file cannot be read, is corrupt, or was overwritten after it was opened.
    pub fn load_window(&self, window: Rect) -> Result<Map> {
        self.load_layers(window, self.header.layer_table.clone(), true)
    }

    fn load_layers(&self, window: Rect, layer_table: LayerTable, include_features: bool) -> Result<Map> {
        let result = memory::catch_allocation_failure(|| {
            let mut map = self.load_cells(window, layer_table)?;
            if include_features {
                self.load_features(&mut map)?;
            }
            Ok(map)
        });
        self.check_unchanged()?;
        result
    }

    /// Verifies every byte of the file: the checksums of all tiles and feature records, and the padding.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read, is corrupt, or was overwritten after it was opened, or if the
    /// operation is cancelled.
    pub fn verify_integrity(&self) -> Result<()> {
        let padding_range = self.layout.get_padding_range();
        if !padding_range.is_empty() {
            let padding = mapping::map_range(&self.file, padding_range.clone())
                .map_err(Error::from_io_error(&self.path))?;
            if let Some(index) = padding.iter().position(|&byte| byte != 0) {
                return Err(self.create_corruption_error(format!(
                    "the padding byte at offset {} is {}: expected 0",
                    padding_range.start + index as u64,
                    padding[index]
                )));
            }
        }
        for tiles in self.layout.iter_write_batches() {
            check_cancellation()?;
            self.visit_records(&tiles, |_, _| Some(()))?;
            self.map_verified_tiles(tiles, 0..self.layout.block_ranges.len())?;
        }
        self.check_unchanged()
    }

    /// Returns an error if the open file has been overwritten in place with another world, which the tile checksums
    /// cannot detect. A file copy overwrites the header first, so call this method after reading tiles.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        if *mapping::map_range(&self.file, IDENTITY_RANGE).map_err(Error::from_io_error(&self.path))?
            == self.identity_bytes
        {
            return Ok(());
        }
        Err(self.create_corruption_error("the file was overwritten while it was open; open it again".into()))
    }

    /// Adds the stored features and report entries of `map.rect` to `map`.
    fn load_features(&self, map: &mut Map) -> Result<()> {
        let stored_rect = map.rect.intersect_rect(self.header.rect);
        for tiles in self.iter_read_batches(stored_rect) {
            self.visit_records(&tiles, |tile, bytes| {
                decode_record(bytes, self.layout.get_tile_rect(tile).get_origin(), map)
            })?;
        }
        map.features.normalize_features(stored_rect);
        map.rebuild_report();
        Ok(())
    }

    /// Returns the tiles that overlap `stored_rect`, in batches of about [`READ_BATCH_BYTES`].
    fn iter_read_batches(&self, stored_rect: Rect) -> impl Iterator<Item = Range<u64>> {
        self.layout.iter_batches(stored_rect, READ_BATCH_BYTES).take_while(move |_| !stored_rect.is_empty())
    }

    /// Calls `visit_record` with the index and the feature record of each of `tiles`, if the file has features.
    /// Returns an error if a record fails its checksum or `visit_record` returns `None`.
    pub(super) fn visit_records(
        &self,
        tiles: &Range<u64>,
        visit_record: impl FnMut(u64, &[u8]) -> Option<()>,
    ) -> Result<()> {
        if !self.layout.has_features {
            return Ok(());
        }
        let result = read_records(&self.file, self.file_length, &self.layout, tiles, visit_record)
            .map_err(Error::from_io_error(&self.path))?;
        match result {
            Ok(_) => Ok(()),
            Err(tile) => Err(self.create_corruption_error(format!(
                "the feature record of tile {tile} (cells {}) is malformed or fails its checksum",
                self.layout.get_tile_rect(tile)
            ))),
        }
    }

    /// Returns the hash of the map files that the recipe loaded.
    pub(crate) fn get_input_hash(&self) -> u32 {
        self.header.input_hash
    }

    pub(super) fn get_file_length(&self) -> u64 {
        self.file_length
    }

    pub(super) fn get_header(&self) -> &Header {
        &self.header
    }

    /// Reads the cells of `window` for the layers in `layer_table`.
    fn load_cells(&self, window: Rect, layer_table: LayerTable) -> Result<Map> {
        let world_bounds = self.header.world_size.get_bounds();
        window.check_window()?;
        window.check_window_available(world_bounds, self.header.rect, self.path.display())?;
        for (_, kind) in layer_table.iter_layer_kinds() {
            check_layer_size(kind, window)?;
        }
        let mut map = Map {
            rect: window,
            world_bounds,
            layer_table: layer_table.clone(),
            seed: Some(self.header.seed),
            margin_source: Some(self.margin_source.clone()),
            ..Map::default()
        };
        let stored_rect = window.intersect_rect(self.header.rect);
        let tile_width = self.layout.tile_width as usize;
        for (block, slot) in self.header.layer_table.iter_slots().enumerate() {
            if !layer_table.iter_slots().any(|requested_slot| requested_slot == slot) {
                continue;
            }
            map.canvas.set_slot_rect(slot, window);
            let mut target = map.canvas.get_view_mut(slot);
            for tiles in self.iter_read_batches(stored_rect) {
                let mapped_tiles = self.map_verified_tiles(tiles.clone(), block..block + 1)?;
                for tile in tiles {
                    let rect = self.layout.get_tile_rect(tile);
                    let bytes = mapped_tiles.get_block(tile, block);
                    match &mut target {
                        LayerViewMut::Plane(rows) => rows.paste_view(
                            RowsView { rect, stride: tile_width / 64, items: bytemuck::cast_slice(bytes) },
                            rect,
                        ),
                        LayerViewMut::Field(rows) => rows.paste_view(
                            RowsView { rect, stride: tile_width, items: bytemuck::cast_slice(bytes) },
                            rect,
                        ),
                    }
                }
            }
        }
        Ok(map)
    }

    /// Memory-maps `tiles`, and verifies the checksums of `blocks` in each of them.
    pub(super) fn map_verified_tiles(
        &self,
        tiles: Range<u64>,
        blocks: Range<usize>,
    ) -> Result<MappedTiles<'_>> {
        let mapped_tiles =
            MappedTiles::new(&self.file, &self.layout, tiles).map_err(Error::from_io_error(&self.path))?;
        let Some((tile, block)) = mapped_tiles.find_corrupt_block(blocks) else { return Ok(mapped_tiles) };
        let layer = self.header.layer_table.layers.iter().find(|layer| layer.indices.contains(&block));
        let layer_name = layer.map_or("", |layer| &layer.name);
        let tile_rect = self.layout.get_tile_rect(tile);
        let offset =
            self.layout.get_data_range(&(tile..tile)).start + self.layout.block_ranges[block].start as u64;
        Err(self.create_corruption_error(format!(
            "tile {tile} of layer `{layer_name}` (cells {tile_rect}, at byte offset {offset}) fails its checksum"
        )))
    }

    fn create_corruption_error(&self, message: String) -> Error {
        Error::Corrupt { path: self.path.clone(), message }
    }
}

impl Source for WorldFile {
    fn get_bounds(&self) -> Rect {
        self.header.rect
    }

    fn get_metadata(&self) -> Result<Map> {
        let empty_map = Map::new_empty(self.header.layer_table.clone(), self.header.world_size.get_bounds());
        Ok(Map { seed: Some(self.header.seed), ..empty_map })
    }

    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>> {
        let layer_table = self.header.layer_table.select_layers(layers.iter().copied())?;
        self.load_layers(window, layer_table, include_features).map(Cow::Owned)
    }

    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        let stored_map = self.read(window.with_bounded_margin(margin, self.header.rect), layers, true)?;
        add_margin(stored_map, window, margin, layers, &*self.margin_source)
    }
}

/// Read-only memory maps of consecutive tiles and of their checksums.
pub(super) struct MappedTiles<'a> {
    layout: &'a FileLayout,
    tiles: Range<u64>,
    pub data: Mmap,
    pub checksums: Mmap,
}

impl<'a> MappedTiles<'a> {
    pub fn new(file: &File, layout: &'a FileLayout, tiles: Range<u64>) -> std::io::Result<Self> {
        let data = mapping::map_range(file, layout.get_data_range(&tiles))?;
        let checksums = mapping::map_range(file, layout.get_checksum_range(&tiles))?;
        Ok(Self { layout, tiles, data, checksums })
    }

    fn get_block(&self, tile: u64, block: usize) -> &[u8] {
        let tile_offset = ((tile - self.tiles.start) * self.layout.tile_bytes) as usize;
        &self.data[tile_offset..][self.layout.block_ranges[block].clone()]
    }

    /// Returns the tile index and block index of the first of `blocks` that fails its checksum.
    pub fn find_corrupt_block(&self, blocks: Range<usize>) -> Option<(u64, usize)> {
        let check_tile = |index: usize| {
            let tile = self.tiles.start + index as u64;
            let checksums = &self.checksums.as_chunks().0[index * self.layout.block_ranges.len()..];
            let is_corrupt = |&block: &usize| {
                crc32fast::hash(self.get_block(tile, block)) != u32::from_le_bytes(checksums[block])
            };
            blocks.clone().find(is_corrupt).map(|block| (tile, block))
        };
        (0..(self.tiles.end - self.tiles.start) as usize)
            .into_par_iter()
            .with_min_len(16)
            .find_map_first(check_tile)
    }
}
