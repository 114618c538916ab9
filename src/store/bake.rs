//! Writes a world file in batches of tiles.

use std::fs::File;
use std::path::Path;

use delvegen_core::check_cancellation;
use delvegen_core::parallel::join_tasks;
use delvegen_dungeon::features::Report;

use super::header::{BakeProperty, Header};
use super::layout::FileLayout;
use super::partial::{check_output_path, check_same_bake, finalize_partial_file, open_partial_file};
use super::tile_writer::TileWriter;
use super::{LEVEL_COMMENT, NO_FEATURES_COMMENT, Shard, WorldFile};
use crate::files::PartialFile;
use crate::{BakeError, Error, Generator, Rect, Result, Seed};

/// A job that bakes a world of any size to a `.dlv` file, in constant memory.
///
/// The tiles are written to `PATH.partial`, which replaces `PATH` only when it is complete. If that file exists from an
/// interrupted run of the same bake, its valid tiles are reused.
///
/// ```
/// use delvegen::store::{Bake, WorldFile};
/// use delvegen::{Generator, Rect};
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let path = directory.path().join("world.dlv");
/// let generator = Generator::preset("cave-world")?;
/// Bake::new(&generator, 1).with_window(Rect::new(0, 0, 2000, 1000)).run(&path)?;
/// let window = Rect::new(700, 400, 64, 64);
/// assert_eq!(WorldFile::open(&path)?.load_window(window)?, generator.window(1, window)?);
/// # Ok::<(), delvegen::Error>(())
/// ```
pub struct Bake<'a> {
    generator: &'a Generator,
    seed: Seed,
    window: Option<Rect>,
    shard: Option<Shard>,
    must_resume: bool,
    report_progress: Box<dyn FnMut(f64) + 'a>,
}

/// The statistics of a finished bake or merge.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BakeSummary {
    /// The number of cells in the file.
    pub cell_count: u64,
    /// The number of cells that were reused from an earlier run.
    pub resumed_cell_count: u64,
    /// The length of the file in bytes.
    pub file_length: u64,
    /// The rules that were relaxed and the parameters that were adjusted in the cells that this run generated.
    pub report: Report,
}

impl<'a> Bake<'a> {
    /// Creates a bake of an entire bounded world. An endless world also requires [`Self::with_window`].
    pub fn new(generator: &'a Generator, seed: impl Into<Seed>) -> Self {
        Self {
            generator,
            seed: seed.into(),
            window: None,
            shard: None,
            must_resume: false,
            report_progress: Box::new(|_| {}),
        }
    }

    /// Returns the seed of the interrupted bake to `path` or, if there is none, of the world file at `path`.
    pub fn find_resumable_seed(path: impl AsRef<Path>) -> Option<Seed> {
        Self::find_interrupted_seed(&path)
            .or_else(|| read_header(path.as_ref()).map(|(header, _)| header.seed))
    }

    /// Returns the seed of the interrupted bake to `path`, if there is one.
    pub fn find_interrupted_seed(path: impl AsRef<Path>) -> Option<Seed> {
        read_header(&PartialFile::get_path(path.as_ref())).map(|(header, _)| header.seed)
    }

    /// Restricts the bake to `window`.
    #[must_use]
    pub fn with_window(self, window: impl Into<Option<Rect>>) -> Self {
        Self { window: window.into(), ..self }
    }

    /// Restricts the bake to the tiles of `shard`. [`merge_shards`](super::merge_shards) combines the shard files.
    #[must_use]
    pub fn with_shard(self, shard: impl Into<Option<Shard>>) -> Self {
        Self { shard: shard.into(), ..self }
    }

    /// Sets whether existing output must be resumed. If `resume` is true, a valid finished file of the same bake is
    /// kept, and a file of a different bake is an error instead of being replaced.
    #[must_use]
    pub fn with_resume(self, resume: bool) -> Self {
        Self { must_resume: resume, ..self }
    }

    /// Sets a callback that receives the completed fraction, from 0 to 1, after each batch of tiles.
    #[must_use]
    pub fn with_progress(self, report_progress: impl FnMut(f64) + 'a) -> Self {
        Self { report_progress: Box::new(report_progress), ..self }
    }

    /// Generates the world and writes it to `path`.
    ///
    /// # Errors
    ///
    /// Returns an error if:
    /// - the window is invalid, or is missing for an endless world;
    /// - `path` does not have the extension `.dlv`, or is an input of the recipe;
    /// - a shard would replace a complete world file or another shard of the same bake;
    /// - [`Self::with_resume`] is set and the existing file belongs to a different bake;
    /// - generation fails or is cancelled, or the file cannot be written.
    pub fn run(mut self, path: impl AsRef<Path>) -> Result<BakeSummary> {
        let path = path.as_ref();
        let header = self.build_header()?;
        check_output_path(path, &self.generator.get_layer_table().inputs)?;
        check_shard_output(path, &header)?;
        let layout = header.compute_layout();
        let cell_count = layout.count_cells();

        if self.must_resume
            && path.is_file()
            && !PartialFile::get_path(path).exists()
            && let Ok(finished_file) = WorldFile::open_world_or_shard(path)
        {
            check_same_bake(path, finished_file.get_header(), &header)?;
            if finished_file.verify_integrity().is_ok() {
                return Ok(BakeSummary {
                    cell_count,
                    resumed_cell_count: cell_count,
                    file_length: finished_file.get_file_length(),
                    report: Report::default(),
                });
            }
            // Verification also fails if it is cancelled, and then the file must not be treated as corrupt.
            check_cancellation()?;
        }
        let mut renderer = self.generator.renderer();
        renderer.defer_normalization();
        // A world that cannot be generated fails on every window, so render one cell before creating a file.
        renderer.window(self.seed, Rect::new(header.rect.x0, header.rect.y0, 1, 1))?;
        let (mut output, has_tiles) = open_partial_file(path, &header, self.must_resume)?;
        output.keep_on_drop = true;
        let to_io_error = Error::from_io_error(path);
        let mut writer = TileWriter::new(&output, &layout)?;
        let scheduler = self.generator.get_scheduler();
        let mut resumed_cell_count = 0;
        for tiles in layout.iter_write_batches() {
            check_cancellation()?;
            if has_tiles && writer.try_reuse_tiles(&tiles, scheduler).map_err(&to_io_error)? {
                resumed_cell_count += layout.count_cells_in(&tiles);
            } else {
                // The previous batch is written while this one is generated.
                let (seed, window) = (self.seed, layout.get_bounding_rect(&tiles));
                let (written, rendered) = scheduler.run_job(|| {
                    join_tasks(|| writer.write_pending_tiles(), || renderer.window(seed, window).map(drop))
                });
                written.map_err(&to_io_error)?;
                rendered?;
                writer.set_pending_tiles(tiles, &mut renderer);
            }
            if writer.completed_cell_count > 0 {
                (self.report_progress)(writer.completed_cell_count as f64 / cell_count as f64);
            }
        }
        if scheduler.run_job(|| writer.write_pending_tiles()).map_err(&to_io_error)? {
            (self.report_progress)(1.0);
        }
        let (file_length, report) = writer.finish_writing().map_err(&to_io_error)?;
        finalize_partial_file(output, &layout, file_length)?;
        Ok(BakeSummary { cell_count, resumed_cell_count, file_length, report })
    }

    fn build_header(&self) -> Result<Header> {
        let rect = match self.window {
            Some(window) => window,
            None => self.generator.get_whole_rect()?,
        };
        rect.check_window()?;
        Ok(Header {
            rect,
            world_size: self.generator.size(),
            seed: self.seed,
            tile_size: FileLayout::choose_tile_size(rect),
            input_hash: self.generator.get_input_hash(),
            has_features: self.generator.has_features(),
            generator_version: env!("CARGO_PKG_VERSION").into(),
            shard: self.shard,
            layer_table: self.generator.get_layer_table().clone(),
            recipe_text: self.format_stored_recipe()?,
        })
    }

    /// Formats the recipe as TOML, preceded by comments that record the other settings that affect the file.
    fn format_stored_recipe(&self) -> Result<String> {
        let recipe = self.generator.get_recipe();
        let mut comments = String::new();
        if let Some(fallback_recipe) = self.generator.get_fallback_recipe() {
            if let Some(level) = recipe.levels.applied {
                comments += &format!("{LEVEL_COMMENT}{level}\n");
            }
            comments +=
                &format!("# fallback {:08x}\n", crc32fast::hash(fallback_recipe.to_toml()?.as_bytes()));
        }
        if !recipe.features && self.generator.has_features() {
            comments += NO_FEATURES_COMMENT;
        }
        recipe.format_for_storage(&comments, self.generator.get_revision())
    }
}

/// Returns the header of the file at `path` and whether its bake finished, or `None` unless it is a regular file
/// with a valid header.
fn read_header(path: &Path) -> Option<(Header, bool)> {
    if !path.is_file() {
        return None;
    }
    Header::from_reader(File::open(path).ok()?).ok()
}

/// Returns an error if `header` describes a shard and `path` contains a complete world or another shard of the same
/// bake. Without this check, cluster jobs that share one output path would overwrite each other's shards.
fn check_shard_output(path: &Path, header: &Header) -> Result<(), BakeError> {
    let Some(shard) = header.shard else { return Ok(()) };
    let Some((existing_header, is_finished)) = read_header(path) else { return Ok(()) };
    match existing_header.shard {
        Some(Shard { index, count })
            if count == shard.count && existing_header.find_mismatch(header) == Some(BakeProperty::Shard) =>
        {
            Err(BakeError::OutputIsOtherShard { path: path.into(), index, count })
        }
        None if is_finished => Err(BakeError::OutputIsCompleteWorld { path: path.into() }),
        _ => Ok(()),
    }
}
