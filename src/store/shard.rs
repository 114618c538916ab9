//! Partitions a bake into shards, and merges the shard files.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use delvegen_core::{ArgumentError, check_cancellation};

use super::features::write_records;
use super::header::Header;
use super::layout::FileLayout;
use super::partial::{check_output_path, finalize_partial_file, open_partial_file};
use super::{BakeSummary, WorldFile};
use crate::files::{Flusher, InputFiles, PartialFile};
use crate::{BakeError, Error, Result};

/// The maximum number of paths or shards in one list of an error message.
const MAX_LISTED_ITEMS: usize = 100;

/// One of N equal, contiguous ranges of a world's tiles. It is parsed and displayed as `I/N`, where the index I
/// counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: u32,
    pub(super) count: u32,
}

impl Shard {
    /// Creates shard `index` of `count` shards.
    ///
    /// # Errors
    ///
    /// Returns an error unless `index` is less than `count`.
    pub fn new(index: u32, count: u32) -> Result<Self> {
        let shard = Self { index, count };
        if index >= count {
            let expected = "I/N with I less than N, since shard indices count from 0";
            return Err(ArgumentError::new_invalid_value("shard", shard, expected).into());
        }
        Ok(shard)
    }

    /// Returns the indices of this shard's tiles in a world of `tile_count` tiles.
    pub(super) fn get_tile_range(self, tile_count: u64) -> Range<u64> {
        let get_first_tile =
            |index: u32| (u128::from(tile_count) * u128::from(index) / u128::from(self.count)) as u64;
        get_first_tile(self.index)..get_first_tile(self.index + 1)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((index, count)) = text.split_once('/')
            && let Ok(index) = index.trim().parse()
            && let Ok(count) = count.trim().parse()
        {
            Self::new(index, count)
        } else {
            Err(ArgumentError::new_invalid_value("shard", format_args!("`{text}`"), "I/N, such as 0/8")
                .into())
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

/// Merges the files at `shard_paths`, in any order, into a world file at `output_path`.
///
/// The result is byte-identical to an unsharded bake. The checksum of each tile is verified as it is copied.
///
/// # Errors
///
/// Returns an error if `shard_paths` does not contain each shard of one bake exactly once, if a shard is unreadable
/// or corrupt, if `output_path` is an input, lacks the extension `.dlv` or cannot be written, or if the operation
/// is cancelled.
pub fn merge_shards(shard_paths: &[impl AsRef<Path>], output_path: impl AsRef<Path>) -> Result<BakeSummary> {
    let output_path = output_path.as_ref();
    let (header, shard_paths) = validate_shards(shard_paths)?;
    check_output_path(output_path, &InputFiles::default().with_paths(&shard_paths))?;
    let layout = header.compute_layout();
    let (output, _) = open_partial_file(output_path, &header, false)?;
    let file_length = copy_shards(&shard_paths, &header, &layout, &output, output_path)?;
    finalize_partial_file(output, &layout, file_length)?;
    Ok(BakeSummary {
        cell_count: header.rect.count_cells(),
        resumed_cell_count: 0,
        file_length,
        report: Default::default(),
    })
}

/// Copies the tiles and feature records from `shard_paths`, which is sorted by shard index, to `output`. Returns
/// the length of the merged file.
fn copy_shards(
    shard_paths: &[&Path],
    header: &Header,
    layout: &FileLayout,
    output: &PartialFile,
    output_path: &Path,
) -> Result<u64> {
    let count = shard_paths.len() as u32;
    let to_io_error = Error::from_io_error(output_path);
    let mut end_offset = layout.compute_fixed_length() as u64;
    let mut flusher = Flusher::spawn_thread(output)?;
    // Only one shard is open at a time, because the shard count may exceed the limit on open files.
    let mut shard_file = WorldFile::open_world_or_shard(shard_paths[0])?;
    let shard_ends: Vec<u64> =
        (0..count).map(|index| Shard { index, count }.get_tile_range(layout.tiles.end).end).collect();
    for mut remaining_tiles in layout.iter_write_batches() {
        check_cancellation()?;
        while !remaining_tiles.is_empty() {
            let index = shard_ends.partition_point(|&end| end <= remaining_tiles.start);
            let expected_header =
                Header { shard: Some(Shard { index: index as u32, count }), ..header.clone() };
            if shard_file.get_header().shard != expected_header.shard {
                shard_file = WorldFile::open_world_or_shard(shard_paths[index])?;
            }
            if let Some(property) = shard_file.get_header().find_mismatch(&expected_header) {
                let path = shard_paths[index].into();
                return Err(BakeError::ShardReplaced { path, property: property.get_description() }.into());
            }
            let tiles = remaining_tiles.start..remaining_tiles.end.min(shard_ends[index]);
            let mapped_tiles = shard_file.map_verified_tiles(tiles.clone(), 0..layout.block_ranges.len())?;
            let mut records = Vec::new();
            shard_file.visit_records(&tiles, |_, record| {
                records.push(record.to_vec());
                Some(())
            })?;
            output
                .write_bytes_at(layout.get_data_range(&tiles).start, &mapped_tiles.data)
                .map_err(&to_io_error)?;
            output
                .write_bytes_at(layout.get_checksum_range(&tiles).start, &mapped_tiles.checksums)
                .map_err(&to_io_error)?;
            shard_file.check_unchanged()?;
            write_records(&output.file, layout, &tiles, &records, &mut end_offset).map_err(&to_io_error)?;
            flusher.record_write(mapped_tiles.data.len() as u64);
            remaining_tiles.start = tiles.end;
        }
    }
    flusher.join_thread().map_err(&to_io_error)?;
    Ok(end_offset)
}

/// Checks that `paths` contains each shard of one bake exactly once. Returns the header of the merged world, and
/// the paths sorted by shard index.
fn validate_shards(paths: &[impl AsRef<Path>]) -> Result<(Header, Vec<&Path>)> {
    let mut bakes: Vec<(Header, Vec<&Path>)> = Vec::new();
    let mut shards = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let header = WorldFile::open_world_or_shard(path)?.get_header().clone();
        let Some(shard) = header.shard else { return Err(BakeError::NotAShard { path: path.into() }.into()) };
        // With the index cleared, the headers of all shards of one bake are equal.
        let header = Header { shard: Some(Shard { index: 0, ..shard }), ..header };
        match bakes.iter_mut().find(|(bake_header, _)| bake_header.find_mismatch(&header).is_none()) {
            Some((_, bake_paths)) => bake_paths.push(path),
            None => bakes.push((header, vec![path])),
        }
        shards.push((shard, path));
    }
    // The bake with the most files is the reference, and the files of all other bakes are reported as mismatches.
    bakes.sort_by_key(|(_, bake_paths)| std::cmp::Reverse(bake_paths.len()));
    let [(header, reference_paths), other_bakes @ ..] = &bakes[..] else {
        return Err(ArgumentError::new_invalid_value("shard_paths", "[]", "at least one shard file").into());
    };
    let mut reasons = Vec::new();
    for (other_header, other_paths) in other_bakes {
        reasons.push(format!(
            "baked with a different {} than {}: {}",
            other_header.find_mismatch(header).map_or("", |property| property.get_description()),
            reference_paths[0].display(),
            format_list(other_paths.iter().map(|path| path.display()))
        ));
    }
    shards.retain(|(_, path)| other_bakes.iter().all(|(_, other_paths)| !other_paths.contains(path)));
    shards.sort_by_key(|(shard, _)| shard.index);
    for duplicates in shards.chunk_by(|left, right| left.0 == right.0).filter(|group| group.len() > 1) {
        reasons.push(format!(
            "shard {} is repeated: {}",
            duplicates[0].0,
            format_list(duplicates.iter().map(|(_, path)| path.display()))
        ));
    }
    let count = shards[0].0.count;
    let is_missing = |index: &u32| shards.binary_search_by_key(index, |(shard, _)| shard.index).is_err();
    let missing_shards = format_list((0..count).filter(is_missing).map(|index| Shard { index, count }));
    if !missing_shards.is_empty() {
        reasons.push(format!("shards are missing: {missing_shards}"));
    }
    if !reasons.is_empty() {
        return Err(BakeError::InconsistentShards { reasons }.into());
    }
    Ok((Header { shard: None, ..header.clone() }, shards.into_iter().map(|(_, path)| path).collect()))
}

/// Joins the first [`MAX_LISTED_ITEMS`] of `items` with commas, and appends "and more" if there are others.
fn format_list(mut items: impl Iterator<Item: fmt::Display>) -> String {
    let listed_items: Vec<String> =
        items.by_ref().take(MAX_LISTED_ITEMS).map(|item| item.to_string()).collect();
    listed_items.join(", ") + if items.next().is_some() { " and more" } else { "" }
}
