//! Save files (`.dls`), which store the provenance of a world and its edits. `docs/file-format.md` specifies the
//! format.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use delvegen_core::ArgumentError;
use delvegen_core::grid::iter_set_bits;
use serde::{Deserialize, Serialize};

use super::base::{BaseSource, BlockLayout, WorldProvenance};
use super::cell_buffer::get_containing_block;
use super::edit_store::{EditStore, to_word_and_bit};
use super::worker::lock_mutex;
use super::{LiveWorld, Options};
use crate::recipe::{Environment, FileBundle};
use crate::{Error, LiveError, Point, Recipe, Rect, Result, Seed, files, limits};

const MAGIC: [u8; 8] = *b"\x89DLS\r\n\x1a\n";
const FORMAT_VERSION: u32 = 1;
const GENERATOR_VERSION: &str = env!("CARGO_PKG_VERSION");
/// The length of the signature, the format version and the checksum.
const HEADER_BYTES: usize = 16;
/// The path that errors report for a save that was passed as bytes.
const IN_MEMORY_PATH: &str = "the save";

/// The y and x offsets of a cell from the previous cell in a list, or from (0, 0) for the first cell.
type PositionDelta = [i64; 2];

/// The data that follows the header. `postcard` encodes fields by position, so their order must not change.
#[derive(Serialize, Deserialize)]
struct SaveBody {
    /// The version of delvegen that wrote the save.
    generator: String,
    seed: u64,
    recipe: String,
    level: Option<u32>,
    /// A hash of the map files that the recipe loads.
    inputs: u32,
    /// The name of the layer from which the materials were read.
    painted: Option<String>,
    bounds: [i64; 4],
    /// The path of the world file, if the base world is baked.
    bake: Option<String>,
    files: FileBundle,
    /// For each run of changed cells: the position of its first cell, its length, its material index and whether it
    /// was dug.
    runs: Vec<(PositionDelta, u8, u8, bool)>,
    /// The position and damage amount of each damaged cell.
    damage: Vec<(PositionDelta, u32)>,
    host_data: Vec<u8>,
}

/// Consecutive changed cells of one word that have the same material and the same dug flag.
struct EditRun {
    length: u8,
    material: u8,
    is_dug: bool,
}

/// An immutable copy of the state of a live world. It can be written on any thread while the world is being edited.
pub struct Snapshot {
    provenance: Arc<WorldProvenance>,
    layout: Arc<BlockLayout>,
    edits: EditStore,
    host_data: Vec<u8>,
    /// The creation order of the snapshot, from a monotonically increasing counter.
    sequence_number: u64,
    written_sequence_numbers: WrittenSequenceNumbers,
}

/// For each absolute path, the sequence number of the latest snapshot of one world that was written to it.
pub(super) type WrittenSequenceNumbers = Arc<Mutex<HashMap<PathBuf, u64>>>;

/// Sorts `items` by position in row-major order, and replaces each position with its offset from the previous one.
fn encode_position_deltas<T>(mut items: Vec<(Point, T)>) -> impl Iterator<Item = (PositionDelta, T)> {
    items.sort_unstable_by_key(|(position, _)| (position.y, position.x));
    let mut previous = Point::default();
    items.into_iter().map(move |(position, item)| {
        let delta = [position.y - previous.y, position.x - previous.x];
        previous = position;
        (delta, item)
    })
}

/// Returns `previous` offset by a delta, or `None` if the result is outside the supported coordinate range.
fn apply_position_delta(previous: Point, [delta_y, delta_x]: PositionDelta) -> Option<Point> {
    let position = Point::new(previous.x.checked_add(delta_x)?, previous.y.checked_add(delta_y)?);
    Rect::LIMITS.contains_point(position).then_some(position)
}

/// Returns whether `path` is a readable regular file whose first bytes differ from the save signature.
fn has_other_signature(path: &Path) -> bool {
    let mut signature = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(8).read_to_end(&mut signature)).is_ok()
        && !MAGIC.starts_with(&signature)
}

/// Returns the major, minor and patch numbers of `version`. A component that is not a number is read as 0.
fn parse_version(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).take(3).map(|component| component.parse().unwrap_or(0)).collect()
}

impl Snapshot {
    /// Writes the snapshot as a save file, which replaces `path` only after it is complete and synced.
    ///
    /// Writes of one world's snapshots are serialized. If a later snapshot has already been written to `path`, the call
    /// has no effect.
    ///
    /// # Errors
    ///
    /// Returns an error if `path` is an input of the world, or is an existing file that is not a save and does not
    /// have the extension `.dls`, if the save exceeds 1 GiB, or if the file cannot be written.
    pub fn write_file(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let mut written_sequence_numbers = lock_mutex(&self.written_sequence_numbers);
        let latest_sequence_number = written_sequence_numbers
            .entry(std::path::absolute(path).map_err(Error::from_io_error(path))?)
            .or_default();
        if *latest_sequence_number > self.sequence_number {
            return Ok(());
        }
        // A file with neither the save signature nor the extension `.dls` is probably a world file or a recipe.
        if has_other_signature(path) && !files::has_extension(path, "dls") {
            return Err(LiveError::OutputIsNotSave { path: path.into() }.into());
        }
        self.layout.layer_table.inputs.check_output(path)?;
        let bake_path = self
            .provenance
            .bake_path
            .as_ref()
            .map(|bake_path| files::compute_relative_path(bake_path, path).unwrap_or(bake_path.clone()));
        let bytes = self.encode_save(bake_path.as_deref())?;
        files::save_file(path, |writer| writer.write_all(&bytes))?;
        *latest_sequence_number = self.sequence_number;
        Ok(())
    }

    /// Returns the contents of the save file, for a host that stores them itself.
    ///
    /// # Errors
    ///
    /// Returns an error if the recipe cannot be serialized, or if the save exceeds 1 GiB.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.encode_save(self.provenance.bake_path.as_deref())
    }

    /// Returns the first cell and the contents of each run of changed cells. No run crosses a word boundary.
    fn collect_runs(&self) -> Vec<(Point, EditRun)> {
        let mut runs: Vec<(Point, EditRun)> = Vec::new();
        for (word_origin, word) in self.edits.iter_words() {
            for (index, bit) in iter_set_bits(word.changed_mask).enumerate() {
                let cell = word_origin.with_offset(bit as i64, 0);
                let material = word.get_material(bit);
                let is_dug = word.dug_mask >> bit & 1 == 1;
                if index > 0
                    && let Some((start, run)) = runs.last_mut()
                    && start.x + i64::from(run.length) == cell.x
                    && run.material == material
                    && run.is_dug == is_dug
                {
                    run.length += 1;
                } else {
                    runs.push((cell, EditRun { length: 1, material, is_dug }));
                }
            }
        }
        runs
    }

    /// Serializes the header and the body, with `bake_path` as the stored path of the world file.
    fn encode_save(&self, bake_path: Option<&Path>) -> Result<Vec<u8>> {
        let WorldProvenance { recipe, revision, seed, input_hash, bounds, .. } = &*self.provenance;
        let body = SaveBody {
            generator: GENERATOR_VERSION.into(),
            seed: seed.0,
            recipe: recipe.format_for_storage("", *revision)?,
            level: recipe.levels.applied,
            inputs: *input_hash,
            painted: self.layout.material_layer.clone(),
            bounds: [bounds.x0, bounds.y0, bounds.x1, bounds.y1],
            bake: bake_path.map(|path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")),
            files: recipe.files.bundle.as_deref().cloned().unwrap_or_default(),
            runs: encode_position_deltas(self.collect_runs())
                .map(|(delta, run)| (delta, run.length, run.material, run.is_dug))
                .collect(),
            damage: encode_position_deltas(self.edits.iter_damaged_cells().collect()).collect(),
            host_data: self.host_data.clone(),
        };
        let body = postcard::to_vec(&body)
            .map_err(|error| LiveError::SerializationFailed { reason: error.to_string() })?;
        ArgumentError::check_limit(
            "the size of the save in bytes",
            body.len() as u64,
            limits::MAX_SAVE_BYTES,
        )?;
        Ok([&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat())
    }
}

/// A deserialized save.
struct DecodedSave<'a> {
    body: SaveBody,
    /// The path that errors report, and against whose directory the bake path is resolved.
    path: &'a Path,
}

impl<'a> DecodedSave<'a> {
    fn from_file(path: &'a Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read_contents = |file: File| {
            // Stop after the signature if it differs from `MAGIC`, since the file may be arbitrarily large.
            (&file).take(8).read_to_end(&mut bytes)?;
            file.take(if bytes == MAGIC { limits::MAX_SAVE_BYTES + 9 } else { 0 }).read_to_end(&mut bytes)
        };
        File::open(path).and_then(read_contents).map_err(Error::from_io_error(path))?;
        Self::from_bytes(&bytes, path)
    }

    fn from_bytes(bytes: &[u8], path: &'a Path) -> Result<Self> {
        let create_format_error = |message: String| Error::Format { path: path.into(), message };
        let create_corruption_error = |message: String| Error::Corrupt { path: path.into(), message };
        if !MAGIC.starts_with(&bytes[..bytes.len().min(8)]) {
            return Err(create_format_error(
                "not a save: the first 8 bytes do not match the .dls signature".into(),
            ));
        }
        let Some((header, body)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
            return Err(create_corruption_error(format!(
                "the file is truncated at byte {}, inside the {HEADER_BYTES}-byte header",
                bytes.len()
            )));
        };
        let [.., format_version, expected_checksum] = bytemuck::cast::<_, [u32; 4]>(*header);
        if format_version != FORMAT_VERSION {
            return Err(create_format_error(format!(
                "save format {format_version} is not supported: expected format {FORMAT_VERSION}; a newer version of \
                 delvegen may support it"
            )));
        }
        let checksum = crc32fast::hash(body);
        if checksum != expected_checksum {
            return Err(create_corruption_error(format!(
                "the checksum of the save body is {checksum:08x}: expected {expected_checksum:08x}"
            )));
        }
        let body: SaveBody = postcard::from_bytes(body)
            .map_err(|error| create_corruption_error(format!("the body cannot be deserialized: {error}")))?;
        if parse_version(&body.generator) > parse_version(GENERATOR_VERSION) {
            return Err(create_format_error(format!(
                "the save was written by delvegen {}, which is newer than this version, {GENERATOR_VERSION}",
                body.generator
            )));
        }
        Ok(Self { body, path })
    }

    fn create_format_error(&self, message: String) -> Error {
        Error::Format { path: self.path.into(), message }
    }

    fn parse_recipe(&self, environment: &Environment) -> Result<Recipe> {
        let mut recipe = environment.parse_stored_recipe(&self.body.recipe).map_err(|error| {
            self.create_format_error(format!("the stored recipe cannot be parsed: {error}"))
        })?;
        recipe.levels.applied = self.body.level;
        recipe.files.bundle = Some(self.body.files.clone().into());
        Ok(recipe)
    }

    /// Opens the saved world. Its base is the referenced world file if that exists and matches the save, and is
    /// otherwise generated from the stored recipe.
    fn open_world(&self, options: Options, environment: &Environment) -> Result<LiveWorld> {
        let recipe = self.parse_recipe(environment)?;
        let generate_base = || BaseSource::from_recipe(recipe.clone(), Seed(self.body.seed), options.budget);
        let Some(stored_bake_path) = &self.body.bake else {
            let ops = recipe.list_unregistered_ops();
            if !ops.is_empty() {
                return Err(Error::MissingSteps { path: self.path.into(), ops });
            }
            let (base, provenance) = generate_base().map_err(|error| {
                self.create_format_error(format!("the saved world cannot be generated: {error}"))
            })?;
            return self.open_with_base(base, provenance, options);
        };
        let bake_path = self.path.with_file_name("").join(stored_bake_path);
        let open_with_bake = || {
            let (base, provenance) = BaseSource::from_world_file(&bake_path, environment)?;
            self.open_with_base(base, provenance, options)
        };
        open_with_bake().or_else(|bake_error| {
            let (base, provenance) = generate_base().map_err(|_| {
                self.create_format_error(format!(
                    "the save requires the world file {}: {bake_error}",
                    bake_path.display()
                ))
            })?;
            self.open_with_base(base, provenance, options)
        })
    }

    /// Creates a live world with the saved bounds from `base`, and restores the saved edits into it.
    fn open_with_base(
        &self,
        base: BaseSource,
        provenance: WorldProvenance,
        options: Options,
    ) -> Result<LiveWorld> {
        let [x0, y0, x1, y1] = self.body.bounds;
        let bounds = Rect::from_ranges(x0..x1, y0..y1);
        if !provenance.bounds.contains_rect(bounds) {
            return Err(self.create_format_error(format!(
                "the saved bounds {bounds} exceed the bounds of the base world, {}",
                provenance.bounds
            )));
        }
        let mut world = LiveWorld::from_base(base, WorldProvenance { bounds, ..provenance }, options)?;
        world.restore_save(self)?;
        Ok(world)
    }

    /// Returns an error unless the save has the seed, recipe and input maps of `provenance`.
    fn check_provenance(&self, provenance: &WorldProvenance) -> Result<()> {
        let message = if self.body.seed != provenance.seed.0 {
            format!("the save has seed {}: expected this world's seed, {}", self.body.seed, provenance.seed)
        } else if let Some(difference) =
            self.parse_recipe(provenance.recipe.get_environment())?.find_difference(&provenance.recipe)?
        {
            format!("the save has a different recipe: {difference}")
        } else if self.body.inputs != provenance.input_hash {
            format!(
                "the save has a different recipe: the hash of its input maps is {:08x}, expected {:08x}",
                self.body.inputs, provenance.input_hash
            )
        } else {
            return Ok(());
        };
        Err(self.create_format_error(message))
    }

    /// Decodes the saved edits. Returns `None` if a position, a run length or a material index is out of range.
    fn decode_edits(&self, layout: &BlockLayout) -> Option<EditStore> {
        let mut edits = EditStore::default();
        let mut position = Point::default();
        for &(delta, length, material, is_dug) in &self.body.runs {
            position = apply_position_delta(position, delta)?;
            let (word_origin, bit) = to_word_and_bit(position);
            if usize::from(material) >= layout.palette.len() || !(1..=64 - bit).contains(&length.into()) {
                return None;
            }
            let mask = u64::MAX >> (64 - length) << bit;
            let block_edits = edits.blocks.entry(get_containing_block(position)).or_default();
            block_edits.set_material(layout, word_origin, mask, material, is_dug);
        }
        position = Point::default();
        for &(delta, damage) in &self.body.damage {
            position = apply_position_delta(position, delta)?;
            let (word_origin, bit) = to_word_and_bit(position);
            let block_edits = edits.blocks.entry(get_containing_block(position)).or_default();
            block_edits.update_damage(word_origin, 1 << bit, |_, _| damage);
        }
        Some(edits)
    }
}

impl LiveWorld {
    /// Writes a save file to `path`, whose conventional extension is `.dls`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Snapshot::write_file`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.snapshot().write_file(path)
    }

    /// Returns a copy of the state that a save stores.
    pub fn snapshot(&self) -> Snapshot {
        static NEXT_SEQUENCE_NUMBER: AtomicU64 = AtomicU64::new(0);
        Snapshot {
            sequence_number: NEXT_SEQUENCE_NUMBER.fetch_add(1, Ordering::Relaxed),
            written_sequence_numbers: self.written_sequence_numbers.clone(),
            provenance: self.provenance.clone(),
            layout: self.layout.clone(),
            edits: self.edits.clone(),
            host_data: self.host_data.clone(),
        }
    }

    /// Returns the application-defined bytes, such as the player's position. They are saved and loaded atomically
    /// with the edits, so the two are always consistent.
    pub fn host_data(&self) -> &[u8] {
        &self.host_data
    }

    /// Replaces the [application-defined bytes](Self::host_data).
    pub fn set_host_data(&mut self, bytes: impl Into<Vec<u8>>) {
        self.host_data = bytes.into();
    }

    pub(crate) fn from_save_file(path: &Path, options: Options, environment: &Environment) -> Result<Self> {
        DecodedSave::from_file(path)?.open_world(options, environment)
    }

    pub(crate) fn from_save_bytes(bytes: &[u8], options: Options, environment: &Environment) -> Result<Self> {
        DecodedSave::from_bytes(bytes, Path::new(IN_MEMORY_PATH))?.open_world(options, environment)
    }

    /// Replaces the edits and the host data with those of the save at `path`. [`Self::poll`] then reports every chunk
    /// in `left`, and again in `arrived`.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read, is not a save, is corrupt or is from a newer version, if it has a
    /// different recipe or seed, or if it has edits outside the bounds. The world is then unchanged.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.restore_save(&DecodedSave::from_file(path.as_ref())?)
    }

    /// Replaces the edits and the host data with those in the result of [`Snapshot::to_bytes`], as [`Self::load`] does.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::load`].
    pub fn load_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.restore_save(&DecodedSave::from_bytes(bytes, Path::new(IN_MEMORY_PATH))?)
    }

    /// Replaces the base world with the one that the recipe generates at `revision`.
    fn switch_revision(&mut self, revision: u32) -> Result<()> {
        let mut recipe = self.provenance.recipe.pack_files()?;
        recipe.revision = Some(revision);
        let (base, provenance) = BaseSource::from_recipe(recipe, self.provenance.seed, self.options.budget)?;
        self.cache = self.cache.with_base(base, self.options)?;
        self.provenance = WorldProvenance { bounds: self.provenance.bounds, ..provenance }.into();
        Ok(())
    }

    fn restore_save(&mut self, save: &DecodedSave<'_>) -> Result<()> {
        save.check_provenance(&self.provenance)?;
        if save.body.painted != self.layout.material_layer {
            let format_layer = |name: &Option<String>| match name {
                Some(name) => format!("`{name}`"),
                None => "none".into(),
            };
            return Err(save.create_format_error(format!(
                "the save has a different recipe: its material layer is {}, expected {}",
                format_layer(&save.body.painted),
                format_layer(&self.layout.material_layer)
            )));
        }
        let Some(edits) = save.decode_edits(&self.layout) else {
            return Err(Error::Corrupt {
                path: save.path.into(),
                message: "an edit has a position, run length or material index that is out of range".into(),
            });
        };
        if let Some(edited_bounds) = edits.compute_bounds()
            && !self.layout.bounds.contains_rect(edited_bounds)
        {
            return Err(save.create_format_error(format!(
                "the saved edits cover {edited_bounds}, which exceeds the bounds of this world, {}",
                self.layout.bounds
            )));
        }
        let revision = save.parse_recipe(self.provenance.recipe.get_environment())?.get_revision();
        if revision != self.provenance.revision {
            self.switch_revision(revision).map_err(|error| {
                save.create_format_error(format!(
                    "the saved world cannot be generated at revision {revision}: {error}"
                ))
            })?;
        }
        self.edits = edits;
        self.dirty_tracker = Default::default();
        self.host_data.clone_from(&save.body.host_data);
        self.cache.invalidate_blocks();
        self.view.invalidate_chunks();
        Ok(())
    }
}
