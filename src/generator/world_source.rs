//! Implements [`Source`] for a generator and a seed.

use std::borrow::Cow;
use std::cell::RefCell;

use super::{Generator, Renderer};
use crate::{Map, Rect, Result, Seed, Source};

/// A [`Source`] for the world of one seed. It generates windows on demand, and caches the sectors around the last one.
pub struct WorldSource {
    generator: Generator,
    renderer: RefCell<Renderer>,
    seed: Seed,
    max_cache_bytes: Option<u64>,
}

impl WorldSource {
    pub(super) fn new(generator: Generator, seed: Seed) -> Self {
        Self { renderer: generator.renderer().into(), generator, seed, max_cache_bytes: None }
    }

    /// Limits the size of the sector cache to `max_bytes` between reads.
    pub(crate) fn with_cache_bytes(self, max_bytes: u64) -> Self {
        Self { max_cache_bytes: Some(max_bytes), ..self }
    }

    pub(crate) fn count_cache_bytes(&self) -> u64 {
        self.renderer.borrow().state.cache.count_bytes()
    }
}

impl Source for WorldSource {
    fn get_bounds(&self) -> Rect {
        self.generator.size().get_bounds()
    }

    fn get_metadata(&self) -> Result<Map> {
        Ok(Map {
            seed: Some(self.seed),
            ..Map::new_empty(self.generator.get_layer_table().clone(), self.get_bounds())
        })
    }

    fn read(&self, window: Rect, layers: &[&str], features: bool) -> Result<Cow<'_, Map>> {
        let mut renderer = self.renderer.borrow_mut();
        let map =
            renderer.window(self.seed, window).and_then(|map| map.crop_to_window(window, layers, features));
        if let Some(max_bytes) = self.max_cache_bytes {
            renderer.state.cache.shrink_to(max_bytes);
        }
        map.map(Cow::Owned)
    }
}
