//! A pool of render states that threads share.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::Generator;
use super::render::RenderState;
use crate::map::MarginSource;
use crate::{Map, Rect, Result, Seed};

/// After a window or a whole map of more cells than this, the render state is freed instead of pooled.
const MAX_POOLED_CELLS: u64 = 1 << 25;

/// A [`Renderer`](super::Renderer) that any number of threads can call at once. It never waits for a lock.
pub struct SharedRenderer {
    pool: Arc<RendererPool>,
    /// The most recent result of [`Self::select_layer`].
    single_layer_generator: Mutex<Option<Generator>>,
}

impl SharedRenderer {
    /// Creates a renderer of the worlds of `generator`.
    pub fn new(generator: Generator) -> Self {
        Self { pool: RendererPool::new_shared(generator), single_layer_generator: Mutex::default() }
    }

    /// Returns the generator.
    pub fn get_generator(&self) -> &Generator {
        &self.pool.generator
    }

    /// As [`Generator::select_layer`]. It caches the last result, which takes longer to create than a small map.
    ///
    /// # Errors
    ///
    /// Returns an error if no step writes `layer`.
    pub fn select_layer(&self, layer: &str) -> Result<Generator> {
        let cached = self.single_layer_generator.try_lock().ok().and_then(|cached| cached.clone());
        let generator = cached.as_ref().unwrap_or(self.get_generator()).select_layer(layer)?;
        if let Ok(mut cached) = self.single_layer_generator.try_lock() {
            *cached = Some(generator.clone());
        }
        Ok(generator)
    }

    /// Generates `window`, or the whole of a bounded world if that is `None`, in the memory of `map`.
    ///
    /// # Errors
    ///
    /// As [`Generator::window`]. After an error, `map` is empty.
    pub fn render_into(&self, seed: impl Into<Seed>, window: Option<Rect>, map: &mut Map) -> Result<()> {
        self.pool.render_into(seed.into(), window, map)?;
        // The reference count is shared between threads, so it is modified only when it must be.
        let is_own_source =
            |source: &Arc<dyn MarginSource>| std::ptr::addr_eq(Arc::as_ptr(source), Arc::as_ptr(&self.pool));
        if !map.margin_source.as_ref().is_some_and(is_own_source) {
            map.margin_source = Some(self.pool.clone());
        }
        Ok(())
    }
}

/// The idle render states of a generator, with the sectors that they have cached.
pub(crate) struct RendererPool {
    generator: Generator,
    #[allow(clippy::vec_box, reason = "the states are large, and are moved in and out for each map")]
    idle_states: Mutex<Vec<Box<RenderState>>>,
}

impl RendererPool {
    pub fn new_shared(generator: Generator) -> Arc<Self> {
        Arc::new(Self { generator, idle_states: Mutex::default() })
    }

    fn render_into(&self, seed: Seed, window: Option<Rect>, map: &mut Map) -> Result<()> {
        let mut state =
            self.idle_states.try_lock().ok().and_then(|mut states| states.pop()).unwrap_or_default();
        let window = window.map_or_else(|| self.generator.get_whole_rect(), Ok);
        window
            .and_then(|window| self.generator.render_window(&mut state, &[], seed, window, map))
            .inspect_err(|_| *map = Map::default())?;
        let cached_area =
            if self.generator.needs_whole_map() { map.world_bounds.union_rect(map.rect) } else { map.rect };
        if cached_area.count_cells() <= MAX_POOLED_CELLS
            && let Ok(mut states) = self.idle_states.try_lock()
        {
            states.push(state);
        }
        Ok(())
    }
}

impl MarginSource for RendererPool {
    fn get_readable_bounds(&self) -> Rect {
        self.generator.size().get_bounds()
    }

    fn read_window(&self, seed: Seed, window: Rect, _layers: &[&str]) -> Result<Cow<'_, Map>> {
        let mut map = Map::default();
        self.render_into(seed, Some(window), &mut map)?;
        Ok(Cow::Owned(map))
    }
}

impl fmt::Debug for RendererPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RendererPool").finish_non_exhaustive()
    }
}
