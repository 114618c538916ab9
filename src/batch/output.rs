//! Writes a batch's maps to an array or a directory.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use delvegen_core::paths;
use rayon::prelude::*;

use super::BatchDestination;
use super::candidate::{CandidateChunk, CandidateGenerator};
use super::manifest::ManifestWriter;
use crate::codecs::{self, Format, build_npy_header};
use crate::files::{self, Durability, Flusher, PartialFile};
use crate::{BatchError, Error, Result};

/// The name of the marker file that exists in the output directory until the batch is complete.
const MARKER_FILE_NAME: &str = "INCOMPLETE";
const ATLAS_FILE_NAME: &str = "tiles.png";

/// The open output of a batch.
pub(super) enum MapWriter<'a> {
    Array { file: PartialFile, flusher: Flusher, header_bytes: u64 },
    Directory { path: &'a Path, format: Format, scenario_count: usize, digit_count: usize, marker: File },
}

impl<'a> MapWriter<'a> {
    /// Preallocates an array of `map_count` maps, or creates the output directory with its atlas and marker file.
    pub fn create_output(
        destination: BatchDestination<'a>,
        candidate_generator: &CandidateGenerator<'_>,
        map_count: u64,
    ) -> Result<Self> {
        match destination {
            BatchDestination::Array { path, packed } => {
                let shape =
                    [map_count, candidate_generator.rect.height(), candidate_generator.count_row_elements()];
                let header = build_npy_header(candidate_generator.layer_kind, packed, &shape);
                let file_bytes = header.len() as u128
                    + u128::from(map_count) * u128::from(candidate_generator.count_map_bytes());
                let mut file = PartialFile::create_file(path)?;
                file.reserve_space(&header, file_bytes)?;
                Ok(Self::Array {
                    flusher: Flusher::spawn_thread(&file)?,
                    file,
                    header_bytes: header.len() as u64,
                })
            }
            BatchDestination::Directory { path, format, scenarios: scenario_count } => {
                fs::create_dir_all(path).map_err(Error::from_io_error(path))?;
                if fs::read_dir(path).map_err(Error::from_io_error(path))?.next().is_some() {
                    let error = if path.join(MARKER_FILE_NAME).exists() {
                        BatchError::IncompleteBatch { path: path.into() }
                    } else {
                        BatchError::DirectoryNotEmpty { path: path.into() }
                    };
                    return Err(error.into());
                }
                candidate_generator.export.save_atlas(
                    &candidate_generator.generator.world(0),
                    format,
                    &path.join(ATLAS_FILE_NAME),
                )?;
                let marker =
                    File::create_new(path.join(MARKER_FILE_NAME)).map_err(Error::from_io_error(path))?;
                let digit_count = (candidate_generator.batch.first + map_count - 1).to_string().len().max(6);
                Ok(Self::Directory { path, format, scenario_count, digit_count, marker })
            }
        }
    }

    /// Writes the accepted candidates of `chunks`, whose indices in the batch are `map_indices`.
    pub fn write_maps(
        &mut self,
        candidate_generator: &CandidateGenerator<'_>,
        chunks: &[CandidateChunk],
        map_indices: Range<u64>,
    ) -> Result<()> {
        if map_indices.is_empty() {
            return Ok(());
        }
        match self {
            Self::Array { file, flusher, header_bytes } => {
                let map_bytes = candidate_generator.count_map_bytes();
                let byte_range = *header_bytes + map_indices.start * map_bytes
                    ..*header_bytes + map_indices.end * map_bytes;
                let accepted_cells: Vec<&[u8]> = chunks
                    .iter()
                    .flat_map(|chunk| chunk.candidates.iter().zip(chunk.cells.chunks(map_bytes as usize)))
                    .filter(|(candidate, _)| candidate.map_index.is_some())
                    .map(|(_, cells)| cells)
                    .collect();
                let copy_maps = |output: &mut [u8]| {
                    output
                        .par_chunks_mut(map_bytes as usize)
                        .zip(accepted_cells)
                        .for_each(|(map, cells)| map.copy_from_slice(cells));
                };
                file.fill_range(byte_range.clone(), copy_maps).map_err(Error::from_io_error(&file.output))?;
                flusher.record_write(byte_range.end - byte_range.start);
                Ok(())
            }
            // Each map is regenerated, which is cheap compared with writing a file and avoids storing all its layers.
            &mut Self::Directory { path, format, scenario_count, digit_count, .. } => {
                let CandidateGenerator { batch, generator, rect, layer, ref export, .. } =
                    *candidate_generator;
                let accepted = chunks
                    .par_iter()
                    .flat_map(|chunk| &chunk.candidates)
                    .filter_map(|candidate| Some((candidate.index, candidate.map_index?)));
                accepted.try_for_each(|(candidate_index, map_index)| {
                    let seed = batch.derive_candidate_seed(candidate_index);
                    let file_name =
                        format!("{:0digit_count$}.{}", batch.first + map_index, format.get_extension());
                    let map = export.generate_window(generator, seed, rect, &[format])?;
                    export.save_in_batch(&map, rect, &path.join(&file_name), &path.join(ATLAS_FILE_NAME))?;
                    if scenario_count > 0 {
                        let floor = &map.plane(layer)?.crop_to_rect(rect)?;
                        let scenarios = paths::generate_scenarios(floor, scenario_count, seed)?;
                        files::save_file_with_durability(
                            &path.join(format!("{file_name}.scen")),
                            Durability::Deferred,
                            |output| codecs::write_scenarios(&scenarios, &file_name, rect, output),
                        )?;
                    }
                    Ok(())
                })
            }
        }
    }

    /// Cleans up after an error. A directory keeps its maps and its marker file. If the marker is its only entry,
    /// the marker is removed, so that a corrected request can use the directory.
    pub fn abort_output(self) {
        if let Self::Directory { path, .. } = self
            && fs::read_dir(path).is_ok_and(|entries| entries.count() == 1)
        {
            let _ = fs::remove_file(path.join(MARKER_FILE_NAME));
        }
    }

    /// Syncs the maps to disk, and then publishes them with their finished manifest.
    pub fn publish_output(self, manifest: ManifestWriter) -> Result<()> {
        match self {
            Self::Array { file, flusher, .. } => {
                flusher.join_thread().map_err(Error::from_io_error(&file.output))?;
                file.sync_to_disk(Durability::Immediate)?;
                manifest.publish_files(Some(file))
            }
            Self::Directory { path, marker, .. } => {
                files::sync_deferred_files(&marker).map_err(Error::from_io_error(path))?;
                drop(marker);
                manifest.publish_files(None)?;
                let marker_path = path.join(MARKER_FILE_NAME);
                fs::remove_file(&marker_path)
                    .and_then(|()| files::sync_parent_directory(&marker_path))
                    .map_err(Error::from_io_error(path))
            }
        }
    }
}
