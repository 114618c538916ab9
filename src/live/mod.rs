//! Editable worlds for games: chunk streaming around a view, destructible terrain, and saves that store only the
//! edits.
//!
//! ```
//! use delvegen::live::{LiveWorld, Options};
//! use delvegen::{Point, Recipe, Rect};
//!
//! let mut world = LiveWorld::new(&Recipe::preset("mine-world")?, 1, Options::default())?;
//! // Each frame:
//! world.set_view(Rect::new(-60, -34, 120, 68))?;
//! for chunk in world.poll()?.arrived {
//!     println!("draw {}", chunk.rect);
//! }
//! let destroyed_count = world.blast(Point::new(3, 4), 5, 150)?.len();
//! for rect in world.take_dirty().rects {
//!     println!("redraw {rect}");
//! }
//! # Ok::<(), delvegen::Error>(())
//! ```

mod background;
mod base;
mod cache;
mod cell_buffer;
mod connectivity;
mod debris;
mod dirty;
mod edit_store;
mod editing;
mod level_queue;
mod locate;
mod queries;
mod save;
mod spread;
mod view;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base::{BaseSource, BlockLayout, WorldProvenance};
use cache::BlockCache;
pub use cache::StreamingCounters;
pub use connectivity::FloorDisconnection;
pub use debris::{Debris, DebrisSettings, Particle};
use delvegen_core::ArgumentError;
pub use dirty::DirtyRegions;
use dirty::DirtyTracker;
use edit_store::EditStore;
pub use editing::DestroyedCell;
pub use level_queue::LevelQueue;
pub use queries::{Cell, Channel};
pub use save::Snapshot;
use save::WrittenSequenceNumbers;
pub use spread::SpreadRule;
use view::ViewState;
pub use view::{Chunk, ChunkChanges};

use crate::recipe::Environment;
use crate::{LayerKind, LiveError, Material, Recipe, Rect, Result, Seed, limits};

const MAX_CHUNK_SIDE: u32 = 4096;

/// The streaming options of a live world. They do not affect the value of any cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The side length of a chunk in cells, from 1 to 4096.
    pub chunk: u32,
    /// The distance beyond the view, in cells, within which chunks are prefetched.
    pub margin: u32,
    /// The maximum number of bytes of cached cells and sectors. Edits do not count toward it, and are never evicted.
    pub budget: u64,
    /// Whether a background thread generates the chunks. If it is false, call [`LiveWorld::work`] each frame.
    pub background: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { chunk: 16, margin: 32, budget: 64 << 20, background: true }
    }
}

/// A generated or baked world, together with the edits that have been applied to it.
///
/// Streaming never blocks. Edits and queries accept any cell, and block while they generate cells that are not
/// cached.
pub struct LiveWorld {
    options: Options,
    provenance: Arc<WorldProvenance>,
    layout: Arc<BlockLayout>,
    cache: BlockCache,
    view: ViewState,
    edits: EditStore,
    dirty_tracker: DirtyTracker,
    /// The cells that the most recent edit destroyed.
    destroyed_cells: Vec<DestroyedCell>,
    host_data: Vec<u8>,
    written_sequence_numbers: WrittenSequenceNumbers,
}

impl LiveWorld {
    /// Creates the world of `recipe` and `seed`. The files that the recipe references are read immediately, and are
    /// embedded in saves.
    ///
    /// # Errors
    ///
    /// Returns an error if the recipe is invalid, cannot be stored in a save or has no `floor` plane, if one of its
    /// files cannot be read, if `options` is invalid, or if the background thread cannot be started.
    pub fn new(recipe: &Recipe, seed: impl Into<Seed>, options: Options) -> Result<Self> {
        // Serialize `recipe` now, so that a serialization error is reported before the first save.
        recipe.format_for_storage("", recipe.get_revision())?;
        let (base, provenance) = BaseSource::from_recipe(recipe.pack_files()?, seed.into(), options.budget)?;
        Self::from_base(base, provenance, options)
    }

    pub(crate) fn from_bake_file(path: &Path, options: Options, environment: &Environment) -> Result<Self> {
        let (base, provenance) = BaseSource::from_world_file(path, environment)?;
        Self::from_base(base, provenance, options)
    }

    fn from_base(base: BaseSource, provenance: WorldProvenance, options: Options) -> Result<Self> {
        if !(1..=MAX_CHUNK_SIDE).contains(&options.chunk) {
            let expected = format!("a side length from 1 to {MAX_CHUNK_SIDE} cells");
            return Err(ArgumentError::new_invalid_value("chunk", options.chunk, expected).into());
        }
        if provenance.bounds.is_empty() {
            return Err(LiveError::EmptyBounds { bounds: provenance.bounds }.into());
        }
        let layout = Arc::new(BlockLayout::new(&base, &provenance)?);
        let cache = BlockCache::new(base, layout.clone(), options)?;
        Ok(Self {
            options,
            provenance: provenance.into(),
            layout,
            cache,
            view: ViewState::new(options),
            edits: EditStore::default(),
            dirty_tracker: DirtyTracker::default(),
            destroyed_cells: Vec::new(),
            host_data: Vec::new(),
            written_sequence_numbers: WrittenSequenceNumbers::default(),
        })
    }

    /// Returns the bounds of the world. All cells outside them are unbreakable wall.
    pub fn get_bounds(&self) -> Rect {
        self.layout.bounds
    }

    /// Returns whether at least one axis of the world is unbounded.
    pub fn is_endless(&self) -> bool {
        self.layout.bounds.x1.max(self.layout.bounds.y1) == limits::MAX_COORDINATE
    }

    /// Returns the name and kind of each layer that the world provides as a [`Source`](crate::Source).
    pub fn iter_layers(&self) -> impl Iterator<Item = (&str, LayerKind)> {
        self.layout.layer_table.iter_layer_kinds()
    }

    /// Returns the seed of the world.
    pub fn get_seed(&self) -> Seed {
        self.provenance.seed
    }

    /// Returns the recipe of the world.
    pub fn get_recipe(&self) -> &Recipe {
        &self.provenance.recipe
    }

    /// Returns the palette, which every material index refers to. If the recipe declares no materials, it consists of
    /// `wall` and `floor`.
    pub fn materials(&self) -> &[Material] {
        &self.layout.palette
    }

    /// Returns the index in [`Self::materials`] of the material named `name`.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::UnknownName`] if no material has that name.
    pub fn find_material(&self, name: &str) -> Result<u8> {
        let names = self.materials().iter().map(|material| material.name.as_str());
        match names.clone().position(|candidate| candidate == name) {
            Some(index) => Ok(index as u8),
            None => Err(ArgumentError::new_unknown_name("material", name, names).into()),
        }
    }

    /// Returns the number of cells whose material was changed, and the number of damaged cells.
    pub fn edited_cells(&self) -> [u64; 2] {
        self.edits.count_edited_cells()
    }

    /// Returns the bounding rectangle of all changed and damaged cells, or `None` if there are none.
    pub fn compute_edited_bounds(&self) -> Option<Rect> {
        self.edits.compute_bounds()
    }

    /// Returns the cumulative streaming statistics and the current memory usage.
    pub fn counters(&self) -> StreamingCounters {
        StreamingCounters { edit_bytes: self.edits.count_bytes(), ..self.cache.get_counters() }
    }
}

impl fmt::Debug for LiveWorld {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "LiveWorld({}, seed {})", self.layout.bounds, self.provenance.seed)
    }
}
