//! Generation of a batch's candidates: the cells, hash and manifest row of each.

use std::ops::Range;

use delvegen_core::grid::{BitPlane, LayerKind};
use delvegen_core::paths::check_scenario_count;
use delvegen_dungeon::features::Report;

use super::symmetry::SymmetricHasher;
use super::{Batch, BatchDestination, manifest};
use crate::codecs::Export;
use crate::picture::Picture;
use crate::{BatchError, FLOOR, Generator, Layer, Measure, Rect, Result, Source, Survey};

/// One generated map, which the batch accepts unless it is a duplicate.
pub(super) struct Candidate {
    pub index: u64,
    pub hash: u64,
    /// The index of the map in the batch, or `None` if the candidate was not accepted.
    pub map_index: Option<u64>,
    /// The byte range of its manifest row in [`CandidateChunk::manifest_rows`].
    pub row_range: Range<usize>,
    pub report: Report,
}

/// The consecutive candidates of one parallel task. The buffers are reused between rounds.
#[derive(Default)]
pub(super) struct CandidateChunk {
    pub candidates: Vec<Candidate>,
    /// The concatenated cells of the candidates, in the layout of the output array.
    pub cells: Vec<u8>,
    /// The concatenated manifest rows of the candidates, each without its first column.
    pub manifest_rows: Vec<u8>,
}

/// The validated parameters of a batch, from which any range of candidates can be generated.
pub(super) struct CandidateGenerator<'a> {
    pub batch: &'a Batch,
    pub generator: &'a Generator,
    pub rect: Rect,
    pub layer: &'a str,
    /// The layer that is hashed and measured. It is `floor` if the generator outputs that layer, so that batches of
    /// different layers have the same manifest.
    pub hashed_layer: &'a str,
    pub layer_kind: LayerKind,
    pub is_packed: bool,
    pub measures: &'static [Measure],
    pub export: Export,
}

impl<'a> CandidateGenerator<'a> {
    pub fn new(
        batch: &'a Batch,
        generator: &'a Generator,
        destination: BatchDestination<'_>,
    ) -> Result<Self> {
        let rect = batch.resolve_window(generator)?;
        let (layer, layer_kind) = generator.get_first_layer();
        let export =
            Export { layer: batch.export.layer.clone().or(Some(layer.into())), ..batch.export.clone() };
        let formats = [destination.get_format()];
        let metadata = generator.world(0).get_metadata()?;
        batch.export.check_options(&formats)?;
        if batch.export.layer.is_some() || export.value_range.is_some() {
            export.check_layer_options(&formats, &metadata)?;
        }
        let (is_packed, needs_plane) = match destination {
            BatchDestination::Array { path, packed } => {
                if export != (Export { layer: Some(layer.into()), ..Export::default() }) {
                    return Err(
                        BatchError::ExportOptionsForArray { path: path.into(), layer: layer.into() }.into()
                    );
                }
                (packed, packed)
            }
            BatchDestination::Directory { format, scenarios: scenario_count, .. } => {
                check_scenario_count(scenario_count)?;
                if scenario_count > 0
                    && (export.flip_y || export.tiles || export.picture != Picture::default())
                {
                    return Err(BatchError::ScenariosWithTransform { scenario_count }.into());
                }
                export.check_format(format, &metadata, rect)?;
                (true, scenario_count > 0)
            }
        };
        if needs_plane && layer_kind != LayerKind::Plane {
            return Err(BatchError::LayerNotPlane { layer: layer.into(), kind: layer_kind }.into());
        }
        let (hashed_layer, hashed_kind) =
            generator.layers().find(|&(name, _)| name == FLOOR).unwrap_or((layer, layer_kind));
        let measures = match (hashed_kind, batch.path_measures) {
            (LayerKind::Plane, true) => &Measure::ALL[..],
            (LayerKind::Plane, false) => &Measure::ALL[..Measure::PathLength as usize],
            _ => &[],
        };
        crate::Field::check_size(rect)?;
        Ok(Self {
            batch,
            generator,
            rect,
            layer,
            hashed_layer,
            layer_kind,
            is_packed: is_packed && layer_kind == LayerKind::Plane,
            measures,
            export,
        })
    }

    /// Returns the number of elements in one row of the output array.
    pub fn count_row_elements(&self) -> u64 {
        if self.is_packed { self.rect.width().div_ceil(8) } else { self.rect.width() }
    }

    /// Returns the size of one map in the output array, in bytes.
    pub fn count_map_bytes(&self) -> u64 {
        self.count_row_elements() * self.rect.height() * self.layer_kind.get_bytes_per_cell() as u64
    }

    /// Replaces the contents of `chunk` with the candidates in the range `indices`. After an error, `chunk` contains
    /// the candidates before the one that failed.
    pub fn generate_chunk(&self, indices: Range<u64>, chunk: &mut CandidateChunk) -> Result<()> {
        let CandidateChunk { candidates, cells, manifest_rows } = chunk;
        candidates.clear();
        cells.clear();
        manifest_rows.clear();
        let mut renderer = self.generator.renderer();
        let base_seed = self.batch.derive_base_seed();
        let is_one_region = self.generator.is_connected()
            && self.hashed_layer == FLOOR
            && self.generator.size().rect() == Some(self.rect);
        let mut hasher = SymmetricHasher::default();
        for index in indices {
            let seed = base_seed.mix_index(index as i64);
            let map = renderer.window(seed, self.rect)?;
            let layer = map.layer(self.layer)?;
            let hashed_layer = map.layer(self.hashed_layer)?;
            let cells_start = cells.len();
            let row_start = manifest_rows.len();
            // A plane is always hashed in packed form, so that its hash and split do not depend on the format.
            append_layer(hashed_layer, true, cells)?;
            let hash = xxhash_rust::xxh3::xxh3_64(&cells[cells_start..]);
            if self.layer != self.hashed_layer || self.layer_kind == LayerKind::Plane && !self.is_packed {
                cells.truncate(cells_start);
                append_layer(layer, self.is_packed, cells)?;
            }
            let split_hash =
                if self.batch.split_orientations { hash } else { hasher.hash_layer(hashed_layer)? };
            manifest::append_identifiers(manifest_rows, index, seed, hash);
            manifest::append_split(manifest_rows, split_hash, self.batch.splits);
            if let Layer::Plane(plane) = hashed_layer {
                let mut survey = Survey::new(plane, is_one_region);
                for &measure in self.measures {
                    manifest::append_measure(manifest_rows, measure, survey.compute_measure(measure));
                }
            }
            if self.generator.get_recipe().can_relax_rules() {
                manifest::append_relaxed_rules(manifest_rows, map.report());
            }
            manifest_rows.push(b'\n');
            candidates.push(Candidate {
                index,
                hash,
                map_index: None,
                row_range: row_start..manifest_rows.len(),
                report: map.report().clone(),
            });
        }
        Ok(())
    }
}

/// Appends the cells of `layer` to `output`. A plane has eight cells in each byte if `is_packed` is set.
fn append_layer(layer: Layer<'_>, is_packed: bool, output: &mut Vec<u8>) -> Result<()> {
    if let (Layer::Plane(plane), true) = (layer, is_packed) {
        append_packed_plane(plane, output);
        return Ok(());
    }
    let start = output.len();
    output.resize(start + layer.get_rect().count_cells() as usize * layer.get_kind().get_bytes_per_cell(), 0);
    Ok(layer.copy_to_buffer(&mut output[start..])?)
}

/// Appends the rows of `plane` as `numpy.packbits` would: padded to bytes, with the first cell in the highest bit.
fn append_packed_plane(plane: &BitPlane, output: &mut Vec<u8>) {
    let start = output.len();
    let row_bytes = plane.rect().width().div_ceil(8) as usize;
    let end = start + row_bytes * plane.rect().height() as usize;
    // The last word of a row can overrun into the next row, which overwrites it, or into these 8 extra bytes.
    output.resize(end + 8, 0);
    for (row, words) in plane.iter_rows().enumerate() {
        for (bytes, word) in output[start + row * row_bytes..].as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.to_le_bytes();
        }
    }
    output.truncate(end);
    let bytes = &mut output[start..];
    delvegen_core::simd::run_vectorized(
        #[inline(always)]
        || {
            for byte in bytes {
                *byte = byte.reverse_bits();
            }
        },
    );
}
