//! The base world: the unedited cells to which a live world applies its edits.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use delvegen_core::grid::{LayerDescriptor, PaletteKind, complete_palette, count_material_planes};

use super::worker::{lock_mutex, try_lock_mutex};
use crate::map::LayerTable;
use crate::recipe::Environment;
use crate::steps::MATERIAL;
use crate::store::WorldFile;
use crate::{
    Error, FLOOR, Generator, LayerKind, LiveError, Material, Recipe, Rect, Result, Seed, Source, WorldSource,
};

/// The capacity of the sector cache is the memory budget divided by this value.
pub(super) const SECTOR_BUDGET_DIVISOR: u64 = 4;

/// The source of the unedited cells.
pub(super) enum BaseSource {
    Generated(Box<GeneratedBase>),
    Baked(Box<WorldFile>),
}

pub(super) struct GeneratedBase {
    pub generator: Generator,
    seed: Seed,
    /// The world source, which owns the sector cache.
    world: Mutex<WorldSource>,
    /// Held while waiting for `world`, so that the host acquires `world` after the worker's current block instead of
    /// after its whole queue.
    fairness_lock: Mutex<()>,
    is_held_by_worker: AtomicBool,
    /// The size of the sector cache after the most recent read.
    cache_bytes: AtomicU64,
}

impl GeneratedBase {
    /// Waits until the worker releases `world`, and locks it. Returns `None` if another thread holds the lock.
    fn wait_for_worker(&self) -> Option<MutexGuard<'_, WorldSource>> {
        let _fairness_guard = try_lock_mutex(&self.fairness_lock);
        while self.is_held_by_worker.load(Ordering::Acquire) && !self.world.is_poisoned() {
            std::thread::yield_now();
        }
        try_lock_mutex(&self.world)
    }
}

/// The role of the thread that reads the base world.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallerRole {
    /// The thread that generates the blocks of the view.
    Worker,
    /// A thread of the application that runs an edit or a query.
    Host,
}

/// The data that a save file requires to reconstruct the base world.
#[derive(Clone, Debug)]
pub(super) struct WorldProvenance {
    pub recipe: Recipe,
    /// The earliest revision of the generation rules that produces the same cells.
    pub revision: u32,
    pub seed: Seed,
    /// A hash of the map files that the recipe loads.
    pub input_hash: u32,
    pub bounds: Rect,
    /// The canonical path of the world file, if the base world is baked.
    pub bake_path: Option<PathBuf>,
}

impl BaseSource {
    /// Creates a base world that is generated on demand. `budget` is the live world's total memory budget in bytes.
    pub fn from_recipe(mut recipe: Recipe, seed: Seed, budget: u64) -> Result<(Self, WorldProvenance)> {
        if !recipe.keep.iter().any(|name| name == FLOOR) {
            recipe.keep.push(FLOOR.into());
        }
        recipe.features = true;
        let full_generator = Generator::new(&recipe)?;
        let revision = full_generator.get_revision();
        let required_layers: Vec<&str> =
            iter_required_layers(full_generator.get_layer_table()).map(|layer| layer.name.as_str()).collect();
        let generator = full_generator.select_outputs(&required_layers, true)?;
        let world = generator.world(seed).with_cache_bytes(budget / SECTOR_BUDGET_DIVISOR);
        let bounds = world.get_bounds().intersect_rect(Rect::LIMITS);
        // If generation fails for this seed, report the error now instead of once for each block.
        if generator.needs_whole_map() {
            world.read(Rect::new(0, 0, 1, 1), &[], false)?;
        }
        let provenance = WorldProvenance {
            recipe,
            revision,
            seed,
            input_hash: generator.get_input_hash(),
            bounds,
            bake_path: None,
        };
        let base = GeneratedBase {
            generator,
            seed,
            world: world.into(),
            fairness_lock: Mutex::new(()),
            is_held_by_worker: AtomicBool::new(false),
            cache_bytes: AtomicU64::new(0),
        };
        Ok((Self::Generated(base.into()), provenance))
    }

    /// Creates a base world that is read from the world file at `path`.
    pub fn from_world_file(path: &Path, environment: &Environment) -> Result<(Self, WorldProvenance)> {
        let file = WorldFile::open_in_environment(path, environment)?;
        let recipe = file.parse_recipe(environment)?;
        let provenance = WorldProvenance {
            revision: recipe.get_revision(),
            recipe,
            seed: file.get_seed(),
            input_hash: file.get_input_hash(),
            bounds: file.get_rect().intersect_rect(file.get_world_size().get_bounds()),
            bake_path: Some(path.canonicalize().map_err(Error::from_io_error(path))?),
        };
        Ok((Self::Baked(file.into()), provenance))
    }

    /// Calls `read_source` with the unedited world.
    ///
    /// A host thread that holds the sector cache may be waiting for a rayon pool. To avoid a deadlock, a pool thread
    /// therefore waits only for the worker, which has a dedicated pool. If any other thread holds the cache, the
    /// pool thread generates the cells without it.
    pub fn with_source<T>(&self, caller: CallerRole, read_source: impl FnOnce(&dyn Source) -> T) -> T {
        let base = match self {
            Self::Generated(base) => base,
            Self::Baked(file) => return read_source(&**file),
        };
        let world = if caller == CallerRole::Host && rayon::current_thread_index().is_some() {
            base.wait_for_worker()
        } else {
            let _fairness_guard = lock_mutex(&base.fairness_lock);
            let world = lock_mutex(&base.world);
            base.is_held_by_worker.store(caller == CallerRole::Worker, Ordering::Relaxed);
            Some(world)
        };
        let Some(world) = world else { return read_source(&base.generator.world(base.seed)) };
        let result = read_source(&*world);
        base.cache_bytes.store(world.count_cache_bytes(), Ordering::Relaxed);
        drop(world);
        if caller == CallerRole::Worker {
            base.is_held_by_worker.store(false, Ordering::Release);
        }
        result
    }

    /// Returns the size of the sector cache in bytes, which is 0 for a baked world.
    pub fn get_cache_bytes(&self) -> u64 {
        match self {
            Self::Generated(base) => base.cache_bytes.load(Ordering::Relaxed),
            Self::Baked(_) => 0,
        }
    }
}

/// Returns the layers of `table` that a live world reads: the floor, the first material layer and the first
/// cell-class layer.
fn iter_required_layers(table: &LayerTable) -> impl Iterator<Item = &LayerDescriptor> {
    let predicates: [fn(&&LayerDescriptor) -> bool; 3] = [
        |layer| layer.name == FLOOR,
        |layer| layer.has_recipe_materials(),
        |layer| layer.palette_kind == PaletteKind::Classes,
    ];
    predicates.into_iter().filter_map(|predicate| table.layers.iter().find(predicate))
}

/// The index of the floor plane in a [`CellBuffer`](super::cell_buffer::CellBuffer).
pub(super) const FLOOR_PLANE: usize = 0;
/// The index of the plane of open cells, which are the floor cells and the obstacle cells.
pub(super) const OPEN_PLANE: usize = 1;

/// The plane assignment, palette and bounds that all blocks of a live world share.
pub(super) struct BlockLayout {
    pub bounds: Rect,
    /// The bounds of the full world, of which `bounds` may be a baked window.
    pub world_bounds: Rect,
    pub seed: Seed,
    pub palette: Arc<[Material]>,
    /// The index of the first solid material.
    pub default_solid_material: u8,
    /// The index of the first open material.
    pub default_open_material: u8,
    /// The names of the layers that are read from the base world.
    pub input_layers: Vec<String>,
    /// The name of the material layer among `input_layers`, if there is one.
    pub material_layer: Option<String>,
    /// The indices of the planes that store the material index, least significant bit first.
    pub material_planes: Range<usize>,
    /// The indices of the planes that store the unedited cell classes. It is empty if there is no class layer.
    pub class_planes: Range<usize>,
    /// The layers that the live world provides, with the plane indices of this layout.
    pub layer_table: LayerTable,
}

impl BlockLayout {
    pub fn new(base: &BaseSource, provenance: &WorldProvenance) -> Result<Self> {
        let metadata = base.with_source(CallerRole::Host, |source| source.get_metadata())?;
        metadata.floor().map_err(|error| LiveError::MissingFloor { reason: error.to_string() })?;
        let base_table = &metadata.layer_table;
        let palette: Arc<[Material]> = complete_palette(&provenance.recipe.materials).into();
        let find_first_material =
            |is_solid| palette.iter().position(|material| material.solid == is_solid).unwrap_or(0) as u8;
        let material_layer = iter_required_layers(base_table)
            .find(|layer| layer.has_recipe_materials())
            .map(|layer| layer.name.clone());
        let class_layer =
            iter_required_layers(base_table).find(|layer| layer.palette_kind == PaletteKind::Classes);
        let material_range = OPEN_PLANE + 1..OPEN_PLANE + 1 + count_material_planes(palette.len());
        let class_range =
            material_range.end..material_range.end + class_layer.map_or(0, |layer| layer.indices.len());

        let mut layers = vec![LayerDescriptor {
            indices: FLOOR_PLANE..OPEN_PLANE,
            ..base_table.find_layer(FLOOR)?.clone()
        }];
        if !provenance.recipe.materials.is_empty() || material_layer.is_some() {
            layers.push(LayerDescriptor {
                name: material_layer.clone().unwrap_or(MATERIAL.into()),
                kind: LayerKind::Materials,
                indices: material_range.clone(),
                palette: palette.clone(),
                palette_kind: PaletteKind::Recipe,
            });
        }
        if let Some(layer) = class_layer {
            layers.push(LayerDescriptor { indices: class_range.clone(), ..layer.clone() });
        }
        Ok(Self {
            bounds: provenance.bounds,
            world_bounds: metadata.world_bounds,
            seed: provenance.seed,
            default_solid_material: find_first_material(true),
            default_open_material: find_first_material(false),
            input_layers: iter_required_layers(base_table).map(|layer| layer.name.clone()).collect(),
            layer_table: LayerTable { layers: layers.into(), ..base_table.clone() },
            palette,
            material_layer,
            material_planes: material_range,
            class_planes: class_range,
        })
    }

    /// Returns the material at `index`, or the first material if a corrupt world file has an out-of-range index.
    pub fn get_material(&self, index: u8) -> &Material {
        self.palette.get(usize::from(index)).unwrap_or(&self.palette[0])
    }

    /// Returns the maximum health of a non-floor cell of `material`, or `None` if it is unbreakable. A non-floor cell
    /// with an open material is an obstacle, which has the default hardness.
    pub fn get_hardness(&self, material: u8) -> Option<u32> {
        match self.get_material(material) {
            Material { solid: false, .. } => Some(Material::DEFAULT_HARDNESS),
            Material { unbreakable, hardness, .. } => (!unbreakable).then_some(*hardness),
        }
    }
}
