//! A batch's manifest: a CSV row for each map, and a JSON summary of the parameters that all maps share.

use std::io::Write;
use std::path::PathBuf;

use delvegen_dungeon::features::Report;
use serde_json::json;

use super::candidate::{CandidateChunk, CandidateGenerator};
use crate::files::{Durability, PartialFile};
use crate::{Error, LayerKind, Measure, Result, Seed};

const SPLIT_NAMES: [&str; 3] = ["train", "validation", "test"];

pub(super) struct ManifestWriter {
    rows: PartialFile,
    summary: PartialFile,
    first_map_index: u64,
    buffer: Vec<u8>,
}

impl ManifestWriter {
    /// Creates the partial files of the CSV rows and the JSON summary, and buffers the CSV header.
    pub fn create_files(
        [rows_path, summary_path]: &[PathBuf; 2],
        candidate_generator: &CandidateGenerator<'_>,
    ) -> Result<Self> {
        let measure_columns: String =
            candidate_generator.measures.iter().map(|measure| format!(",{measure}")).collect();
        let relaxed_column =
            if candidate_generator.generator.get_recipe().can_relax_rules() { ",relaxed" } else { "" };
        Ok(Self {
            rows: PartialFile::create_file(rows_path)?,
            summary: PartialFile::create_file(summary_path)?,
            first_map_index: candidate_generator.batch.first,
            buffer: format!("map,candidate,seed,hash,split{measure_columns}{relaxed_column}\n").into(),
        })
    }

    /// Writes a CSV row for each accepted candidate of `chunks`.
    pub fn write_rows(&mut self, chunks: &[CandidateChunk]) -> Result<()> {
        for chunk in chunks {
            for candidate in &chunk.candidates {
                let Some(map_index) = candidate.map_index else { continue };
                self.buffer.extend(itoa::Buffer::new().format(self.first_map_index + map_index).as_bytes());
                self.buffer.extend(&chunk.manifest_rows[candidate.row_range.clone()]);
            }
        }
        self.rows.file.write_all(&self.buffer).map_err(Error::from_io_error(&self.rows.output))?;
        self.buffer.clear();
        Ok(())
    }

    /// Writes the summary, and syncs both files to disk.
    pub fn write_summary(
        &self,
        candidate_generator: &CandidateGenerator<'_>,
        duplicate_count: u64,
        is_packed: bool,
    ) -> Result<()> {
        let CandidateGenerator { batch, generator, rect, layer, layer_kind, .. } = *candidate_generator;
        let materials = match generator.get_layer_table().find_layer(layer) {
            Ok(descriptor) if layer_kind == LayerKind::Materials => Some(&descriptor.palette[..]),
            _ => None,
        };
        let summary = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "seed": batch.seed.to_string(),
            "count": batch.count,
            "first": batch.first,
            "unique": batch.unique,
            "duplicates": duplicate_count,
            "layer": layer,
            "packed": is_packed,
            "materials": materials,
            "width": rect.width(),
            "height": rect.height(),
            "origin": [rect.x0, rect.y0],
            "splits": { SPLIT_NAMES[0]: batch.splits[0], SPLIT_NAMES[1]: batch.splits[1], SPLIT_NAMES[2]: batch.splits[2] },
            "split_orientations": batch.split_orientations,
            "recipe": generator.get_recipe().format_with_revision()?,
        });
        self.summary
            .write_bytes_at(0, format!("{summary:#}\n").as_bytes())
            .map_err(Error::from_io_error(&self.summary.output))?;
        self.rows.sync_to_disk(Durability::Immediate)?;
        self.summary.sync_to_disk(Durability::Immediate)
    }

    /// Renames the synced `array`, if there is one, and the finished manifest. The summary is removed first and
    /// renamed last, so that if it exists, the other files are from the same batch.
    pub fn publish_files(self, array: Option<PartialFile>) -> Result<()> {
        let _ = std::fs::remove_file(&self.summary.output);
        for file in array.into_iter().chain([self.rows, self.summary]) {
            file.rename_to_output(Durability::Immediate)?;
        }
        Ok(())
    }
}

/// Appends the `candidate`, `seed` and `hash` columns to `row`.
pub(super) fn append_identifiers(row: &mut Vec<u8>, candidate: u64, seed: Seed, hash: u64) {
    for number in [candidate, seed.0] {
        row.push(b',');
        row.extend(itoa::Buffer::new().format(number).as_bytes());
    }
    row.push(b',');
    row.extend((0..16).rev().map(|digit| b"0123456789abcdef"[(hash >> (4 * digit) & 15) as usize]));
}

/// Appends the `split` column. The range of `hash` is divided in the ratio `splits`, from train to test.
pub(super) fn append_split(row: &mut Vec<u8>, hash: u64, splits: [u32; 3]) {
    let [train, validation, test] = splits.map(u128::from);
    let scaled_hash = (u128::from(hash) * (train + validation + test)) >> 64;
    row.push(b',');
    row.extend(
        SPLIT_NAMES[usize::from(scaled_hash >= train) + usize::from(scaled_hash >= train + validation)]
            .as_bytes(),
    );
}

/// Appends the relaxed rules of `report`, as one quoted field.
pub(super) fn append_relaxed_rules(row: &mut Vec<u8>, report: &Report) {
    let text = report.relaxed.join(";").replace('"', "\"\"");
    // A spreadsheet evaluates a field that starts like a formula, unless it is prefixed with an apostrophe.
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    row.extend(format!(",\"{prefix}{text}\"").as_bytes());
}

/// Appends `value` as an integer if `measure` is a count, and otherwise with six decimal places.
pub(super) fn append_measure(row: &mut Vec<u8>, measure: Measure, value: f64) {
    let mut digits = itoa::Buffer::new();
    let millionths = (value * 1e6 + 0.5) as u64;
    row.push(b',');
    row.extend(digits.format(millionths / 1_000_000).as_bytes());
    if !measure.is_count() {
        row.push(b'.');
        row.extend(&digits.format(1_000_000 + millionths % 1_000_000).as_bytes()[1..]);
    }
}
