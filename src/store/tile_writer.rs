//! Writes the batches of tiles of a bake, in file order.

use std::io;
use std::ops::Range;

use delvegen_core::grid::{LayerViewMut, RowsViewMut, Slot};
use delvegen_core::parallel::Scheduler;
use delvegen_dungeon::features::Report;
use rayon::prelude::*;

use super::features::{append_features, read_records};
use super::layout::FileLayout;
use super::reader::MappedTiles;
use crate::files::{Flusher, PartialFile};
use crate::{Map, Renderer, Result};

/// The output of a bake. It holds one generated batch, so that writing it can overlap the generation of the next.
pub(super) struct TileWriter<'a> {
    output: &'a PartialFile,
    layout: &'a FileLayout,
    flusher: Flusher,
    /// The tiles of `map`, if they are not yet written.
    pending_tiles: Option<Range<u64>>,
    map: Map,
    /// The file offset of the next feature record.
    end_offset: u64,
    /// The number of cells that have been written or reused.
    pub completed_cell_count: u64,
    report: Report,
}

impl<'a> TileWriter<'a> {
    pub fn new(output: &'a PartialFile, layout: &'a FileLayout) -> Result<Self> {
        Ok(Self {
            output,
            layout,
            flusher: Flusher::spawn_thread(output)?,
            pending_tiles: None,
            map: Map::default(),
            end_offset: layout.compute_fixed_length() as u64,
            completed_cell_count: 0,
            report: Report::default(),
        })
    }

    /// Takes the most recent window of `renderer`, which covers `tiles`. The previous tiles must have been written.
    pub fn set_pending_tiles(&mut self, tiles: Range<u64>, renderer: &mut Renderer) {
        renderer.swap_map(&mut self.map);
        self.pending_tiles = Some(tiles);
    }

    /// Writes the cells and features of the pending tiles, and returns whether there were any.
    pub fn write_pending_tiles(&mut self) -> io::Result<bool> {
        let Some(tiles) = self.pending_tiles.take() else { return Ok(false) };
        self.map.features.normalize_features(self.map.rect.intersect_rect(self.map.world_bounds));
        let Self { output, layout, ref map, .. } = *self;
        output.fill_range(layout.get_checksum_range(&tiles), |checksums| {
            output.fill_range(layout.get_data_range(&tiles), |data| {
                encode_tiles(layout, &tiles, map, data, checksums)
            })
        })??;
        if layout.has_features {
            append_features(&output.file, layout, &tiles, map, &mut self.end_offset)?;
        }
        self.report.merge_from(&map.report);
        self.map.features.clear_features();
        self.flusher.record_write((tiles.end - tiles.start) * layout.tile_bytes);
        self.completed_cell_count += layout.count_cells_in(&tiles);
        Ok(true)
    }

    /// Returns whether an earlier run wrote `tiles` completely, and if so counts them as written.
    ///
    /// The checksums are the only record of progress, so an incomplete tile is detected regardless of the order in
    /// which the writes were persisted.
    pub fn try_reuse_tiles(&mut self, tiles: &Range<u64>, scheduler: &Scheduler) -> io::Result<bool> {
        let (file, layout) = (&self.output.file, self.layout);
        let mapped_tiles = MappedTiles::new(file, layout, tiles.clone())?;
        if scheduler.run_job(|| mapped_tiles.find_corrupt_block(0..layout.block_ranges.len())).is_some() {
            return Ok(false);
        }
        scheduler.run_job(|| self.write_pending_tiles())?;
        if layout.has_features {
            match read_records(file, file.metadata()?.len(), layout, tiles, |_, _| Some(()))? {
                Ok(record_range) if record_range.start == self.end_offset => {
                    self.end_offset = record_range.end
                }
                _ => return Ok(false),
            }
        }
        self.completed_cell_count += layout.count_cells_in(tiles);
        Ok(true)
    }

    /// Waits for the background syncs, and returns the length of the file and the report of the written tiles.
    pub fn finish_writing(self) -> io::Result<(u64, Report)> {
        self.flusher.join_thread()?;
        Ok((self.end_offset, self.report))
    }
}

/// Copies `tiles` from `map` into `data` in parallel, and writes the checksum of each block to `checksums`.
fn encode_tiles(layout: &FileLayout, tiles: &Range<u64>, map: &Map, data: &mut [u8], checksums: &mut [u8]) {
    let tile_width = layout.tile_width as usize;
    let tile_buffers = data
        .par_chunks_mut(layout.tile_bytes as usize)
        .zip(checksums.par_chunks_mut(4 * layout.block_ranges.len()));
    tile_buffers.enumerate().for_each(|(index, (tile_data, tile_checksums))| {
        let rect = layout.get_tile_rect(tiles.start + index as u64);
        for ((slot, block_range), checksum) in
            map.layer_table.iter_slots().zip(&layout.block_ranges).zip(tile_checksums.chunks_mut(4))
        {
            let block = &mut tile_data[block_range.clone()];
            let layer = map.canvas.get_layer(slot);
            // A pasted field replaces the old bytes, while a pasted plane is ORed into them.
            let is_overwritten = matches!(slot, Slot::Field(_))
                && block.len() as u64 == 4 * rect.intersect_rect(layer.get_rect()).count_cells();
            let mut target = match slot {
                Slot::Plane(_) => LayerViewMut::Plane(RowsViewMut {
                    rect,
                    stride: tile_width / 64,
                    items: bytemuck::cast_slice_mut(block),
                }),
                Slot::Field(_) => LayerViewMut::Field(RowsViewMut {
                    rect,
                    stride: tile_width,
                    items: bytemuck::cast_slice_mut(block),
                }),
            };
            if !is_overwritten {
                target.clear_cells();
            }
            target.paste_layer(layer);
            checksum.copy_from_slice(&crc32fast::hash(block).to_le_bytes());
        }
    });
}
