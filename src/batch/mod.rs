//! Batches: many maps of one recipe, with a manifest.

mod candidate;
mod destination;
mod manifest;
mod memory;
mod output;
mod symmetry;

use std::collections::HashSet;
use std::ops::Range;

use delvegen_core::check_cancellation;
use delvegen_core::parallel::join_tasks;
use delvegen_dungeon::features::Report;
use rayon::prelude::*;

use self::candidate::{CandidateChunk, CandidateGenerator};
pub use self::destination::BatchDestination;
use self::manifest::ManifestWriter;
use self::output::MapWriter;
use crate::codecs::Export;
use crate::{ArgumentError, BatchError, Error, Generator, Rect, Result, Seed, limits};

/// The approximate number of cells that are generated in one round, between two writes.
const ROUND_CELLS: u64 = 1 << 25;
/// The approximate number of cells that one parallel task generates.
const TASK_CELLS: u64 = 1 << 19;
/// A unique batch fails after this number of consecutive duplicates, plus 20 for each distinct map so far. If all maps
/// are equally likely, the probability that another distinct map exists is then below e^-20.
const MAX_CONSECUTIVE_DUPLICATES: u64 = 10_000;

/// A request for exactly `count` maps, which are generated in parallel and streamed to the output.
///
/// Candidate `i` depends only on the recipe, the seed and `i`, so the files are identical for every thread count. Each
/// map is the generator's first layer. If the generator also keeps `floor`, that layer is hashed and measured, so
/// batches of different layers have the same manifest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The seed from which every candidate's seed is derived.
    pub seed: Seed,
    /// The number of maps to write.
    pub count: u64,
    /// The index of the first candidate.
    pub first: u64,
    /// Whether to skip each candidate that equals an earlier one.
    pub unique: bool,
    /// The window of each world to generate, or `None` for the entire world.
    pub window: Option<Rect>,
    /// The relative sizes of the train, validation and test splits.
    pub splits: [u32; 3],
    /// Whether a map's split depends on its orientation. By default its rotations and mirror images share its split.
    pub split_orientations: bool,
    /// Whether the manifest also has the measures that require a path search: `path_length` and `detour`.
    pub path_measures: bool,
    /// The export options for the files of a directory. A generated atlas is written once, as `tiles.png`.
    pub export: Export,
}

/// The statistics of a finished batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchSummary {
    /// The number of candidates that were skipped as duplicates.
    pub duplicate_count: u64,
    /// The number of maps for which a rule was relaxed.
    pub relaxed_map_count: u64,
    /// The merged reports of all maps.
    pub report: Report,
}

impl Batch {
    /// Creates a batch of the first `count` candidates, with train, validation and test splits of 80, 10 and 10.
    pub fn new(seed: impl Into<Seed>, count: u64) -> Self {
        Self {
            seed: seed.into(),
            count,
            first: 0,
            unique: false,
            window: None,
            splits: [80, 10, 10],
            split_orientations: false,
            path_measures: false,
            export: Export::default(),
        }
    }

    /// Returns the seed with which [`Generator::generate`] reproduces the candidate at `index`.
    pub fn derive_candidate_seed(&self, index: u64) -> Seed {
        self.derive_base_seed().mix_index(index as i64)
    }

    /// Returns `generator` with `floor` added to its kept layers, if the recipe has that layer, so that batches
    /// of different layers have the same manifest.
    pub fn add_floor_layer(generator: Generator) -> Generator {
        if generator.layers().any(|(name, _)| name == crate::FLOOR) {
            return generator;
        }
        let layers: Vec<&str> = generator.layers().map(|(name, _)| name).chain([crate::FLOOR]).collect();
        generator
            .select_outputs(&layers, generator.get_recipe().features)
            .unwrap_or_else(|_| generator.clone())
    }

    /// Returns `window`, or the bounds of the generator's world if `window` is `None`.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is `None` and the world is endless.
    pub fn resolve_window(&self, generator: &Generator) -> Result<Rect> {
        match self.window {
            Some(window) => Ok(window),
            None => generator.get_whole_rect(),
        }
    }

    /// Returns the seed from which the seed of each candidate is derived.
    fn derive_base_seed(&self) -> Seed {
        self.seed.mix_name("batch")
    }

    /// Writes the maps and the manifest to `destination`. Calls `on_progress` with the number of finished maps.
    ///
    /// # Errors
    ///
    /// Returns an error if a parameter or `destination` is invalid, if a map cannot be generated, if a `unique`
    /// batch has too few distinct maps, if a file cannot be written, or if the operation is cancelled.
    pub fn write_files(
        &self,
        generator: &Generator,
        destination: BatchDestination<'_>,
        mut on_progress: impl FnMut(u64),
    ) -> Result<BatchSummary> {
        self.validate_parameters()?;
        destination.check_path(&generator.get_layer_table().inputs)?;
        let candidate_generator = CandidateGenerator::new(self, generator, destination)?;
        // The first candidate is generated before the output is opened, so that a recipe that always fails creates no
        // file.
        candidate_generator.generate_chunk(self.first..self.first + 1, &mut CandidateChunk::default())?;
        let mut writer = MapWriter::create_output(destination, &candidate_generator, self.count)?;
        let mut manifest =
            ManifestWriter::create_files(&destination.get_manifest_paths(), &candidate_generator)?;
        let summary =
            match self.generate_maps(&candidate_generator, &mut writer, &mut manifest, &mut on_progress) {
                Ok(summary) => summary,
                Err(error) => {
                    drop(manifest);
                    writer.abort_output();
                    return Err(error);
                }
            };
        let is_packed_array =
            matches!(destination, BatchDestination::Array { .. }) && candidate_generator.is_packed;
        manifest.write_summary(&candidate_generator, summary.duplicate_count, is_packed_array)?;
        writer.publish_output(manifest)?;
        Ok(summary)
    }

    fn validate_parameters(&self) -> Result<()> {
        if !(1..=limits::MAX_BATCH_MAPS).contains(&self.count) {
            return Err(
                ArgumentError::new_invalid_value("count", self.count, "an integer from 1 to 2^40").into()
            );
        }
        if self.first > limits::MAX_BATCH_MAPS {
            return Err(
                ArgumentError::new_invalid_value("first", self.first, "an integer from 0 to 2^40").into()
            );
        }
        if self.unique && self.first > 0 {
            return Err(BatchError::UniqueWithOffset { first: self.first }.into());
        }
        if self.splits == [0; 3] {
            return Err(ArgumentError::new_invalid_value(
                "splits",
                "[0, 0, 0]",
                "at least one value above 0",
            )
            .into());
        }
        Ok(())
    }

    /// Generates candidates in parallel rounds, and writes the accepted ones, until there are `count` maps.
    fn generate_maps(
        &self,
        candidate_generator: &CandidateGenerator<'_>,
        writer: &mut MapWriter<'_>,
        manifest: &mut ManifestWriter,
        on_progress: &mut dyn FnMut(u64),
    ) -> Result<BatchSummary> {
        let map_cost = candidate_generator.rect.count_cells().max(1024)
            * candidate_generator.layer_kind.get_bytes_per_cell() as u64;
        let maps_per_task = (TASK_CELLS / map_cost).max(1);
        let scheduler = candidate_generator.generator.get_scheduler();
        let maps_per_round =
            (ROUND_CELLS / map_cost).max(scheduler.run_job(rayon::current_num_threads) as u64);
        let mut next_candidate = self.first;
        let mut accepted_count = 0;
        let mut consecutive_duplicates = 0;
        let mut seen_hashes = HashSet::new();
        let mut chunks: Vec<CandidateChunk> = Vec::new();
        // The chunks of the previous round and their maps' indices. They are written while the next is generated.
        let mut pending_chunks: Vec<CandidateChunk> = Vec::new();
        let mut pending_indices = 0..0;
        let mut write_round = |chunks: &[CandidateChunk], map_indices: Range<u64>| {
            writer.write_maps(candidate_generator, chunks, map_indices)?;
            manifest.write_rows(chunks)
        };
        let mut summary = BatchSummary::default();
        while accepted_count < self.count {
            check_cancellation()?;
            let round_end = next_candidate
                + maps_per_round.min((self.count - accepted_count).max(consecutive_duplicates));
            let ranges: Vec<_> = (next_candidate..round_end)
                .step_by(maps_per_task as usize)
                .map(|start| start..round_end.min(start + maps_per_task))
                .collect();
            chunks.resize_with(ranges.len(), CandidateChunk::default);
            let generate_round = || -> Vec<Result<()>> {
                let tasks = chunks.par_iter_mut().zip(ranges).with_max_len(1);
                tasks.map(|(chunk, range)| candidate_generator.generate_chunk(range, chunk)).collect()
            };
            let (written, results) = scheduler
                .run_job(|| join_tasks(|| write_round(&pending_chunks, pending_indices), generate_round));
            written?;
            if accepted_count > 0 {
                on_progress(accepted_count);
            }
            let first_map_index = accepted_count;
            for (chunk, result) in chunks.iter_mut().zip(results) {
                for candidate in &mut chunk.candidates {
                    if accepted_count == self.count {
                        break;
                    }
                    next_candidate = candidate.index + 1;
                    if self.unique && !seen_hashes.insert(candidate.hash) {
                        consecutive_duplicates += 1;
                    } else {
                        candidate.map_index = Some(accepted_count);
                        accepted_count += 1;
                        consecutive_duplicates = 0;
                        summary.relaxed_map_count += u64::from(!candidate.report.relaxed.is_empty());
                        summary.report.merge_from(&candidate.report);
                    }
                    if consecutive_duplicates > MAX_CONSECUTIVE_DUPLICATES + 20 * accepted_count {
                        return Err(Error::TooFewMaps {
                            requested: self.count,
                            found: accepted_count,
                            width: candidate_generator.rect.width(),
                            height: candidate_generator.rect.height(),
                            consecutive_duplicates,
                        });
                    }
                }
                // The error of a candidate is ignored if the batch is complete before that candidate.
                if accepted_count < self.count {
                    result?;
                }
            }
            std::mem::swap(&mut chunks, &mut pending_chunks);
            pending_indices = first_map_index..accepted_count;
        }
        scheduler.run_job(|| write_round(&pending_chunks, pending_indices))?;
        on_progress(accepted_count);
        Ok(BatchSummary { duplicate_count: next_candidate - self.first - self.count, ..summary })
    }
}
