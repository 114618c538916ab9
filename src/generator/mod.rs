//! A planned recipe: the function from a seed and a window to cells.

mod explain;
mod fallback;
mod frames;
mod locate;
mod plan;
mod render;
mod renderer;
mod retry;
mod shared;
mod warnings;
mod world_source;

use std::sync::Arc;

use delvegen_core::parallel::Scheduler;
use delvegen_core::scratch::{self, with_scratch};
use delvegen_dungeon::level::{self, FeatureCollector};
use delvegen_engine::{Plan, Schedule};
use delvegen_geography::GeographyCollector;
pub use frames::Frame;
pub use renderer::Renderer;
pub(crate) use shared::RendererPool;
pub use shared::SharedRenderer;
pub use world_source::WorldSource;

use self::fallback::FallbackGenerator;
use self::plan::{CompiledRecipe, DERIVED_LAYERS_ID};
use self::render::RenderState;
use crate::assets::LoadedAssets;
use crate::map::LayerTable;
use crate::recipe::FIRST_REVISION;
use crate::{ArgumentError, FLOOR, LayerKind, Map, Recipe, Rect, Result, Seed, Size};

/// After a whole-map step on more cells than this, the thread's scratch memory is freed.
const MAX_POOLED_CELLS: u64 = 1 << 25;

/// A validated and planned [`Recipe`], with a selection of output layers. It is cheap to clone, and threads can
/// share it.
#[derive(Clone)]
pub struct Generator(Arc<GeneratorState>);

struct GeneratorState {
    /// The recipe, whose `keep` and `features` state the selected outputs.
    recipe: Recipe,
    compiled: Arc<CompiledRecipe>,
    /// The layers that can be selected.
    available_layers: LayerTable,
    output_layers: LayerTable,
    schedule: Schedule,
    collector: Option<FeatureCollector>,
    /// The reader of sites, roads and rivers, if the recipe has such steps and its features are selected.
    geography: Option<GeographyCollector>,
    /// The fallback recipe, and then each fallback map.
    fallbacks: Vec<FallbackGenerator>,
    scheduler: Scheduler,
}

impl GeneratorState {
    /// Schedules the outputs that `recipe` keeps, as they are after the first `stage_limit` stages.
    fn new(
        recipe: Recipe,
        compiled: Arc<CompiledRecipe>,
        available_layers: LayerTable,
        stage_limit: Option<usize>,
    ) -> Result<Self> {
        let output_layers = select_layers(&recipe, &available_layers)?;
        Self::with_output_layers(recipe, compiled, available_layers, output_layers, stage_limit)
    }

    /// As [`Self::new`], with `output_layers` in place of the recipe's `keep`. It may be empty.
    fn with_output_layers(
        recipe: Recipe,
        compiled: Arc<CompiledRecipe>,
        available_layers: LayerTable,
        output_layers: LayerTable,
        stage_limit: Option<usize>,
    ) -> Result<Self> {
        let plan = &compiled.plans[0];
        let collector = FeatureCollector::new(plan, stage_limit, recipe.features);
        let outputs: Vec<_> = output_layers.iter_slots().collect();
        let geography = GeographyCollector::new(plan, stage_limit).filter(|_| recipe.features);
        let geography_stages = geography.iter().flat_map(GeographyCollector::iter_stage_indices);
        let data_stages: Vec<usize> =
            collector.iter().map(FeatureCollector::get_stage_index).chain(geography_stages).collect();
        let schedule = Schedule::new(plan, &outputs, &data_stages, stage_limit)
            .map_err(|error| recipe.convert_error(error))?;
        let (fallbacks, scheduler) = Default::default();
        Ok(Self {
            recipe,
            compiled,
            available_layers,
            output_layers,
            schedule,
            collector,
            geography,
            fallbacks,
            scheduler,
        })
    }
}

fn select_layers(recipe: &Recipe, available_layers: &LayerTable) -> Result<LayerTable> {
    if recipe.keep.is_empty() {
        return Err(recipe
            .get_location(None)
            .into_error("`keep` = [] is invalid: expected at least one layer"));
    }
    available_layers.select_layers(recipe.keep.iter().map(String::as_str)).map_err(|error| {
        let lacks_floor =
            available_layers.find_layer(FLOOR).is_err() && recipe.keep.iter().any(|name| name == FLOOR);
        let hint = "; add a step that writes it, such as `threshold`, or choose another layer with `keep`";
        recipe.get_location(None).into_error(format!("{error}{}", if lacks_floor { hint } else { "" }))
    })
}

impl Generator {
    /// Validates and plans a recipe, and reads any files that it names.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Recipe`](crate::Error::Recipe) if the recipe is invalid or a file cannot be loaded, and
    /// [`Error::Memory`](crate::Error::Memory) if a step needs a whole map that is too large.
    pub fn new(recipe: &Recipe) -> Result<Self> {
        recipe.validate_recipe()?;
        let compiled = Arc::new(CompiledRecipe::new(recipe)?);
        let mut state = GeneratorState::new(recipe.clone(), compiled.clone(), compiled.layers.clone(), None)?;
        state.fallbacks = fallback::plan_fallbacks(&state)?;
        if let Some(error) = &compiled.plans[0].infeasibility
            && state.fallbacks.is_empty()
            && compiled.plans.iter().all(|plan| plan.infeasibility.is_some())
        {
            return Err(recipe.locate_error(error.clone()));
        }
        Ok(Self(Arc::new(state)))
    }

    /// Returns a generator of the same worlds whose maps hold `layers`, and features if `has_features`. It shares
    /// this one's plan, and runs only the steps that those outputs need.
    ///
    /// # Errors
    ///
    /// Returns an error if `layers` is empty, or names a layer that no step writes.
    pub fn select_outputs(&self, layers: &[impl AsRef<str>], has_features: bool) -> Result<Self> {
        let names = || layers.iter().map(AsRef::as_ref);
        if self.layers().map(|(name, _)| name).eq(names())
            && (self.get_recipe().features == has_features || !has_features && !self.has_features())
        {
            return Ok(self.clone());
        }
        let mut recipe = self.get_recipe().clone();
        recipe.keep = names().map(Into::into).collect();
        recipe.features = has_features;
        self.rebuild_with_scheduler(recipe, self.0.scheduler.clone())
    }

    /// Returns a generator of one layer of the same worlds, with no features.
    ///
    /// # Errors
    ///
    /// As [`select_outputs`](Self::select_outputs).
    pub fn select_layer(&self, layer: &str) -> Result<Self> {
        self.select_outputs(&[layer], false)
    }

    /// Returns a generator whose windows, bakes and batches run on `thread_pool` instead of rayon's global pool.
    ///
    /// # Errors
    ///
    /// Returns an error only if this generator's own outputs cannot be scheduled again.
    #[cfg(feature = "parallel")]
    pub fn with_thread_pool(&self, thread_pool: Arc<rayon::ThreadPool>) -> Result<Self> {
        self.rebuild_with_scheduler(self.get_recipe().clone(), Scheduler::with_thread_pool(thread_pool))
    }

    fn rebuild_with_scheduler(&self, recipe: Recipe, scheduler: Scheduler) -> Result<Self> {
        let GeneratorState { compiled, available_layers, schedule, fallbacks, .. } = &*self.0;
        let mut state = GeneratorState::new(
            recipe,
            compiled.clone(),
            available_layers.clone(),
            schedule.get_stage_limit(),
        )?;
        state.fallbacks =
            fallbacks.iter().map(|fallback| fallback.select_outputs(&state)).collect::<Result<_>>()?;
        state.scheduler = scheduler;
        Ok(Self(Arc::new(state)))
    }

    /// Returns the recipe. Its `keep` and `features` are the selected outputs.
    pub fn get_recipe(&self) -> &Recipe {
        &self.0.recipe
    }

    /// Returns the size of the world.
    pub fn size(&self) -> Size {
        Size::from_bounds(self.get_plan().bounds)
    }

    /// Iterates over the name and kind of each layer that its maps hold.
    pub fn layers(&self) -> impl ExactSizeIterator<Item = (&str, LayerKind)> {
        self.0.output_layers.iter_layer_kinds()
    }

    /// Iterates over the layers that the steps write. `room` and `cells`, which any recipe with a floor can select,
    /// are included if the recipe has rooms or they are selected.
    pub fn iter_available_layers(&self) -> impl Iterator<Item = &str> {
        let plan = self.get_plan();
        let derived_stages =
            || plan.get_stages().iter().filter(|stage| stage.get_step_id() == DERIVED_LAYERS_ID);
        let listed_layers = self.0.available_layers.layers.iter().filter(move |layer| {
            let is_derived = layer
                .iter_slots()
                .any(|slot| derived_stages().any(|stage| stage.get_writes().contains(&slot)));
            !is_derived || level::has_rooms(plan) || self.0.output_layers.layers.contains(layer)
        });
        listed_layers.map(|layer| layer.name.as_str())
    }

    /// Returns the name and kind of the first selected layer, which batches hold.
    pub fn get_first_layer(&self) -> (&str, LayerKind) {
        self.layers().next().unwrap_or((FLOOR, LayerKind::Plane))
    }

    /// Returns whether all floor of each of its worlds is one region.
    pub fn is_connected(&self) -> bool {
        self.get_plan().is_connected
            && self.0.fallbacks.iter().all(|fallback| fallback.generator.is_connected())
    }

    /// Returns the estimated work for the first small window of a world, which [`limits::MAX_WINDOW_WORK`](crate::limits::MAX_WINDOW_WORK) limits.
    pub fn estimate_window_work(&self) -> u64 {
        self.get_plan().estimate_window_work()
    }

    /// Generates the whole of a bounded map.
    ///
    /// # Errors
    ///
    /// As [`window`](Self::window), and if the world is endless.
    pub fn generate(&self, seed: impl Into<Seed>) -> Result<Map> {
        self.window(seed, self.get_whole_rect()?)
    }

    /// Generates any rectangle of the world. Outside a bounded map is wall.
    ///
    /// For many windows of one world, a [`Renderer`] is faster.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is empty or too large, if no attempt with this seed gives a valid map, or if the
    /// job is [cancelled](crate::CancellationToken).
    pub fn window(&self, seed: impl Into<Seed>, window: Rect) -> Result<Map> {
        let mut map = self.create_empty_map();
        let result = with_scratch(|state: &mut RenderState| {
            // The scratch state may have served another generator.
            state.attempt = None;
            self.render_window(state, &[], seed.into(), window, &mut map)
        });
        if self.needs_whole_map() && self.get_plan().bounds.count_cells() > MAX_POOLED_CELLS {
            scratch::release_buffers();
        }
        result.map(|()| map)
    }

    /// Creates a renderer of this generator's worlds.
    pub fn renderer(&self) -> Renderer {
        Renderer::new(self.clone())
    }

    /// Returns the world of one seed, as a source for exports, pictures and tiles.
    pub fn world(&self, seed: impl Into<Seed>) -> WorldSource {
        WorldSource::new(self.clone(), seed.into())
    }

    /// Returns the rectangle of a bounded world.
    ///
    /// # Errors
    ///
    /// Returns an error if the world is endless.
    pub fn get_whole_rect(&self) -> Result<Rect> {
        let size = self.size();
        let expected = "a bounded size; give the world a size, or ask for a window";
        size.rect().ok_or_else(|| ArgumentError::new_invalid_value("size", size, expected).into())
    }

    fn get_plan(&self) -> &Plan {
        &self.0.compiled.plans[0]
    }

    fn create_empty_map(&self) -> Map {
        Map { margin_source: Some(RendererPool::new_shared(self.clone())), ..Map::default() }
    }

    /// Returns whether a step needs the whole map for any window.
    pub(crate) fn needs_whole_map(&self) -> bool {
        self.0.schedule.needs_whole_map()
    }

    pub(crate) fn get_layer_table(&self) -> &LayerTable {
        &self.0.output_layers
    }

    /// Returns the thread pool that bakes and batches of this generator run on.
    pub(crate) fn get_scheduler(&self) -> &Scheduler {
        &self.0.scheduler
    }

    /// Returns a hash of the files that steps loaded.
    pub(crate) fn get_input_hash(&self) -> u32 {
        let own_hash =
            self.get_plan().state.get_value::<LoadedAssets>().and_then(|assets| assets.hash).unwrap_or(0);
        self.0
            .fallbacks
            .iter()
            .fold(own_hash, |hash, fallback| hash.rotate_left(1) ^ fallback.generator.get_input_hash())
    }

    /// Returns the earliest revision of the generation rules that gives its cells, which world files and saves record.
    pub(crate) fn get_revision(&self) -> u32 {
        let plan_revisions = self.0.compiled.plans.iter().filter_map(|plan| plan.used_revision);
        let fallback_revisions = self.0.fallbacks.iter().map(|fallback| fallback.generator.get_revision());
        plan_revisions.chain(fallback_revisions).fold(FIRST_REVISION, u32::max)
    }

    /// Returns the recipe that it falls back on, as that was when it was planned.
    pub(crate) fn get_fallback_recipe(&self) -> Option<&Recipe> {
        self.get_recipe().fallback.recipe.as_ref()?;
        self.0.fallbacks.first().map(|fallback| fallback.generator.get_recipe())
    }

    /// Returns whether its maps may have features or report entries.
    pub(crate) fn has_features(&self) -> bool {
        self.0.collector.is_some() || self.0.geography.is_some() || self.get_recipe().can_relax_rules()
    }
}

impl std::fmt::Debug for Generator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Generator").field(self.get_recipe()).finish()
    }
}
