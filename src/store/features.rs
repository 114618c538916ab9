//! The feature section of a world file: an index with one entry per tile, followed by one record per tile.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;

use bytemuck::{Pod, Zeroable, pod_read_unaligned};
use delvegen_dungeon::features::Features;
use rayon::prelude::*;

use super::layout::FileLayout;
use super::record::encode_record;
use crate::files::mapping;
use crate::{Map, Rect};

/// The file offset, length and checksum of one tile's record.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct IndexEntry {
    offset: u64,
    length: u32,
    checksum: u32,
}

/// Encodes the features of `map` as one record for each of `tiles`, and writes them with [`write_records`].
pub(super) fn append_features(
    file: &File,
    layout: &FileLayout,
    tiles: &Range<u64>,
    map: &Map,
    end_offset: &mut u64,
) -> io::Result<()> {
    let encode_tile = |(index, mut features): (usize, Features)| {
        let tile_rect = layout.get_tile_rect(tiles.start + index as u64);
        features.normalize_features(tile_rect);
        encode_record(&features, &map.report_entries, tile_rect)
    };
    let records: Vec<Vec<u8>> = group_features_by_tile(layout, tiles, map)
        .into_par_iter()
        .enumerate()
        .map(encode_tile)
        .collect::<io::Result<_>>()?;
    write_records(file, layout, tiles, &records, end_offset)
}

/// Writes the encoded `records` of `tiles` at `end_offset`, writes their index entries, and advances `end_offset`
/// past the records.
pub(super) fn write_records(
    mut file: &File,
    layout: &FileLayout,
    tiles: &Range<u64>,
    records: &[Vec<u8>],
    end_offset: &mut u64,
) -> io::Result<()> {
    file.seek(SeekFrom::Start(*end_offset))?;
    let mut entries = Vec::new();
    for record in records {
        file.write_all(record)?;
        entries.push(IndexEntry {
            offset: *end_offset,
            length: record.len() as u32,
            checksum: crc32fast::hash(record),
        });
        *end_offset += record.len() as u64;
    }
    file.seek(SeekFrom::Start(layout.get_index_range(tiles).start))?;
    file.write_all(bytemuck::cast_slice(&entries))
}

/// Returns, for each of `tiles`, the features of `map` that overlap it.
fn group_features_by_tile(layout: &FileLayout, tiles: &Range<u64>, map: &Map) -> Vec<Features> {
    let features = &map.features;
    let mut groups = vec![Features::default(); (tiles.end - tiles.start) as usize];
    let mut add_to_tiles = |bounds: Rect, add_feature: &dyn Fn(&mut Features)| {
        for tile in layout.iter_overlapping_tiles(bounds.intersect_rect(map.rect)) {
            if tiles.contains(&tile) {
                add_feature(&mut groups[(tile - tiles.start) as usize]);
            }
        }
    };
    for room in &features.rooms {
        add_to_tiles(room.bounds, &|group| group.rooms.push(room.clone()));
    }
    for corridor in &features.corridors {
        add_to_tiles(corridor.compute_bounds(), &|group| group.corridors.push(corridor.clone()));
    }
    for door in &features.doors {
        add_to_tiles(door.get_bounds(), &|group| group.doors.push(*door));
    }
    for entity in &features.entities {
        add_to_tiles(Rect::new_square(entity.position, 1), &|group| group.entities.push(entity.clone()));
    }
    for zone in &features.zones {
        add_to_tiles(zone.bounds, &|group| group.zones.push(zone.clone()));
    }
    for split in &features.splits {
        add_to_tiles(*split, &|group| group.splits.push(*split));
    }
    for site in &features.sites {
        add_to_tiles(site.position.into(), &|group| group.sites.push(site.clone()));
    }
    for road in &features.roads {
        add_to_tiles(road.compute_bounds(), &|group| group.roads.push(road.clone()));
    }
    for river in &features.rivers {
        add_to_tiles(river.compute_bounds(), &|group| group.rivers.push(river.clone()));
    }
    for link in &features.links {
        for room in link.iter().filter_map(|&id| features.find_room(id)) {
            add_to_tiles(room.bounds, &|group| group.links.push(*link));
        }
    }
    groups
}

/// Calls `visit_record` with the index and the record of each of `tiles`.
///
/// The inner result is the byte range that the records occupy, or the index of the first tile whose record is
/// corrupt or for which `visit_record` returns `None`.
pub(super) fn read_records(
    file: &File,
    file_length: u64,
    layout: &FileLayout,
    tiles: &Range<u64>,
    mut visit_record: impl FnMut(u64, &[u8]) -> Option<()>,
) -> io::Result<Result<Range<u64>, u64>> {
    let index = mapping::map_range(file, layout.get_index_range(tiles))?;
    let entries = index.chunks(size_of::<IndexEntry>()).map(pod_read_unaligned::<IndexEntry>);
    let start_offset = entries.clone().next().map_or(0, |entry| entry.offset);
    let mut end_offset = start_offset;
    for (tile, IndexEntry { offset, length, checksum }) in tiles.clone().zip(entries) {
        end_offset = offset.saturating_add(length.into());
        if offset < layout.compute_fixed_length() as u64 || length == 0 || end_offset > file_length {
            return Ok(Err(tile));
        }
        let record = mapping::map_range(file, offset..end_offset)?;
        if crc32fast::hash(&record) != checksum || visit_record(tile, &record).is_none() {
            return Ok(Err(tile));
        }
    }
    Ok(Ok(start_offset..end_offset))
}
