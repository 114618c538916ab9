//! The byte offsets of the tiles, checksums and feature index in a world file.

use std::ops::Range;

use delvegen_core::grid::Slot;

use super::Shard;
use crate::Rect;

pub(super) const PAGE_BYTES: u64 = 4096;
const INDEX_ENTRY_BYTES: u64 = size_of::<super::features::IndexEntry>() as u64;
const MAX_TILE_SIDE: u64 = 512;
const MAX_BATCH_TILES: u64 = 128;
/// The maximum number of tile bytes that are written in one batch.
const WRITE_BATCH_BYTES: u64 = 32 << 20;
/// The number of tile bytes in one batch for a file with features. It is lower because layouts and features use many
/// times the memory of their cells.
const WRITE_BATCH_BYTES_WITH_FEATURES: u64 = 1 << 20;
/// The number of tiles that keeps several threads busy. A batch has at least that many if they fit in
/// [`WRITE_BATCH_BYTES`].
const MIN_WRITE_BATCH_TILES: u64 = 8;

/// The tile grid and section offsets of a world file. Tiles are indexed in row-major order.
///
/// The byte ranges are valid only after [`Self::compute_fixed_length`] has been checked to fit in a file.
#[derive(Clone, Debug)]
pub(super) struct FileLayout {
    /// The rectangle of cells that the tile grid covers.
    pub rect: Rect,
    pub tile_width: u64,
    pub tile_height: u64,
    pub column_count: u64,
    /// The indices of the stored tiles: all tiles of the grid, unless the file is a shard.
    pub tiles: Range<u64>,
    header_bytes: u64,
    /// The byte range of each plane or field within a tile.
    pub block_ranges: Vec<Range<usize>>,
    pub tile_bytes: u64,
    pub has_features: bool,
}

impl FileLayout {
    /// Returns the tile width and height for a new file that stores `rect`.
    pub fn choose_tile_size(rect: Rect) -> (u64, u64) {
        (rect.width().min(MAX_TILE_SIDE).next_multiple_of(64), rect.height().min(MAX_TILE_SIDE))
    }

    pub fn new(
        rect: Rect,
        (tile_width, tile_height): (u64, u64),
        header_bytes: u64,
        slots: impl Iterator<Item = Slot>,
        has_features: bool,
        shard: Option<Shard>,
    ) -> Self {
        let column_count = rect.width().div_ceil(tile_width);
        let tile_count = column_count.saturating_mul(rect.height().div_ceil(tile_height));
        let mut block_ranges = Vec::new();
        let mut tile_bytes = 0;
        for slot in slots {
            let bits_per_cell = if matches!(slot, Slot::Field(_)) { 32 } else { 1 };
            let block_offset = tile_bytes;
            tile_bytes += (tile_width * tile_height * bits_per_cell / 8).next_multiple_of(PAGE_BYTES);
            block_ranges.push(block_offset as usize..tile_bytes as usize);
        }
        Self {
            rect,
            tile_width,
            tile_height,
            column_count,
            tiles: shard.map_or(0..tile_count, |shard| shard.get_tile_range(tile_count)),
            header_bytes,
            block_ranges,
            tile_bytes,
            has_features,
        }
    }

    /// Returns the length of the file in bytes, excluding the variable-length feature records.
    pub fn compute_fixed_length(&self) -> u128 {
        let tile_count = u128::from(self.tiles.end - self.tiles.start);
        let checksum_bytes = tile_count
            .saturating_mul(4 * self.block_ranges.len() as u128)
            .div_ceil(PAGE_BYTES.into())
            .saturating_mul(PAGE_BYTES.into());
        tile_count
            .saturating_mul((self.tile_bytes + u64::from(self.has_features) * INDEX_ENTRY_BYTES).into())
            .saturating_add(u128::from(self.has_features) * 8)
            .saturating_add(checksum_bytes)
            .saturating_add(self.header_bytes.into())
    }

    /// Returns the number of cells in the stored tiles.
    pub fn count_cells(&self) -> u64 {
        self.count_cells_in(&self.tiles)
    }

    /// Returns the number of cells in `tiles`.
    pub fn count_cells_in(&self, tiles: &Range<u64>) -> u64 {
        let count_cells_before = |tile: u64| {
            let rows_above =
                (tile / self.column_count).saturating_mul(self.tile_height).min(self.rect.height());
            let cells_to_left = (tile % self.column_count * self.tile_width)
                .saturating_mul(self.tile_height.min(self.rect.height() - rows_above));
            rows_above.saturating_mul(self.rect.width()).saturating_add(cells_to_left)
        };
        count_cells_before(tiles.end) - count_cells_before(tiles.start)
    }

    /// Returns the byte range of the checksums of `tiles`.
    pub fn get_checksum_range(&self, tiles: &Range<u64>) -> Range<u64> {
        let get_offset =
            |tile: u64| self.header_bytes + (tile - self.tiles.start) * 4 * self.block_ranges.len() as u64;
        get_offset(tiles.start)..get_offset(tiles.end)
    }

    /// Returns the byte range of the zero padding between the checksums and the first tile.
    pub fn get_padding_range(&self) -> Range<u64> {
        let checksums_end = self.get_checksum_range(&self.tiles).end;
        checksums_end..checksums_end.next_multiple_of(PAGE_BYTES)
    }

    /// Returns the byte range of the cell data of `tiles`.
    pub fn get_data_range(&self, tiles: &Range<u64>) -> Range<u64> {
        let get_offset =
            |tile: u64| self.get_padding_range().end + (tile - self.tiles.start) * self.tile_bytes;
        get_offset(tiles.start)..get_offset(tiles.end)
    }

    /// Returns the byte range of the feature index entries of `tiles`.
    pub fn get_index_range(&self, tiles: &Range<u64>) -> Range<u64> {
        let get_offset =
            |tile: u64| self.get_data_range(&self.tiles).end + (tile - self.tiles.start) * INDEX_ENTRY_BYTES;
        get_offset(tiles.start)..get_offset(tiles.end)
    }

    /// Returns the byte range of the `u64` that stores the total length of a file with features.
    pub fn get_length_field_range(&self) -> Range<u64> {
        self.get_index_range(&self.tiles).end..self.compute_fixed_length() as u64
    }

    /// Returns the columns and rows of the tiles that overlap `area`, which must be contained in `self.rect`.
    fn to_tile_coordinates(&self, area: Rect) -> Rect {
        let to_tile_indices = |cells: Range<i64>, origin: i64, side: u64| {
            ((cells.start - origin) as u64 / side) as i64..((cells.end - origin) as u64).div_ceil(side) as i64
        };
        Rect::from_ranges(
            to_tile_indices(area.xs(), self.rect.x0, self.tile_width),
            to_tile_indices(area.ys(), self.rect.y0, self.tile_height),
        )
    }

    /// Returns the indices of the tiles that overlap `area`.
    pub fn iter_overlapping_tiles(&self, area: Rect) -> impl Iterator<Item = u64> {
        self.to_tile_coordinates(area)
            .iter_points()
            .filter(move |_| !area.is_empty())
            .map(|tile| tile.y as u64 * self.column_count + tile.x as u64)
    }

    /// Returns the cells of the tile with index `tile`, clipped to `self.rect`.
    pub fn get_tile_rect(&self, tile: u64) -> Rect {
        let corner = self.rect.get_origin().with_offset(
            (tile % self.column_count * self.tile_width) as i64,
            (tile / self.column_count * self.tile_height) as i64,
        );
        Rect::new(corner.x, corner.y, self.tile_width, self.tile_height).intersect_rect(self.rect)
    }

    /// Returns the bounding rectangle of the non-empty range `tiles`.
    pub fn get_bounding_rect(&self, tiles: &Range<u64>) -> Rect {
        let first_rect = self.get_tile_rect(tiles.start);
        let last_rect = self.get_tile_rect(tiles.end - 1);
        Rect::from_ranges(
            if first_rect.y0 == last_rect.y0 { first_rect.x0..last_rect.x1 } else { self.rect.xs() },
            first_rect.y0..last_rect.y1,
        )
    }

    /// Returns the stored tiles in batches, in the order in which a bake writes them.
    pub fn iter_write_batches(&self) -> impl Iterator<Item = Range<u64>> {
        let area =
            if self.tiles.is_empty() { self.get_tile_rect(0) } else { self.get_bounding_rect(&self.tiles) };
        let batch_bytes = if self.has_features {
            (MIN_WRITE_BATCH_TILES * self.tile_bytes)
                .clamp(WRITE_BATCH_BYTES_WITH_FEATURES, WRITE_BATCH_BYTES)
        } else {
            WRITE_BATCH_BYTES
        };
        self.iter_batches(area, batch_bytes)
            .map(|batch| batch.start.max(self.tiles.start)..batch.end.min(self.tiles.end))
            .filter(|batch| !batch.is_empty())
    }

    /// Returns the tiles that overlap `area`, in batches of about `batch_bytes`.
    ///
    /// Each batch is contiguous in the file and covers a rectangle of cells. The batches traverse one vertical strip
    /// at a time from top to bottom, so that each batch reuses the cached sectors of the previous batch.
    pub fn iter_batches(&self, area: Rect, batch_bytes: u64) -> impl Iterator<Item = Range<u64>> {
        let grid = self.to_tile_coordinates(area);
        let tiles_per_batch = (batch_bytes / self.tile_bytes).clamp(1, MAX_BATCH_TILES);
        let column_count = self.column_count;
        let rows_per_batch =
            if grid.width() == column_count { (tiles_per_batch / column_count).max(1) } else { 1 };
        grid.tiles(tiles_per_batch, grid.height())
            .flat_map(move |strip| strip.tiles(tiles_per_batch, rows_per_batch))
            .map(move |batch| {
                let start = batch.y0 as u64 * column_count + batch.x0 as u64;
                let end = (batch.y1 - 1) as u64 * column_count + batch.x1 as u64;
                start..end
            })
    }
}
