//! Renders one window after another, reusing memory and sectors.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::Generator;
use super::render::RenderState;
use crate::{Map, Rect, Result, Seed};

/// Renders successive windows of a [`Generator`]'s worlds.
///
/// It allocates nothing once it has generated a small map. It also caches the most recent sectors, so the chunks
/// around a player cost little after the first.
pub struct Renderer {
    generator: Generator,
    pub(super) state: RenderState,
    /// The nanoseconds spent in each stage. It is empty unless steps are timed.
    stage_nanos: Vec<AtomicU64>,
    map: Map,
}

impl Renderer {
    pub(super) fn new(generator: Generator) -> Self {
        Self {
            map: generator.create_empty_map(),
            generator,
            state: RenderState::default(),
            stage_nanos: Vec::new(),
        }
    }

    /// Generates the whole of a bounded map.
    ///
    /// # Errors
    ///
    /// As [`Generator::generate`].
    pub fn generate(&mut self, seed: impl Into<Seed>) -> Result<&Map> {
        self.window(seed, self.generator.get_whole_rect()?)
    }

    /// Generates any rectangle of the world. Outside a bounded map is wall.
    ///
    /// # Errors
    ///
    /// As [`Generator::window`].
    pub fn window(&mut self, seed: impl Into<Seed>, window: Rect) -> Result<&Map> {
        self.generator.render_window(
            &mut self.state,
            &self.stage_nanos,
            seed.into(),
            window,
            &mut self.map,
        )?;
        Ok(&self.map)
    }

    /// Leaves the features of later windows unsorted. The caller must normalize them.
    #[cfg(feature = "store")]
    pub(crate) fn defer_normalization(&mut self) {
        self.state.defers_normalization = true;
    }

    /// Exchanges the most recent window with `map`, whose memory the next window reuses.
    #[cfg(feature = "store")]
    pub(crate) fn swap_map(&mut self, map: &mut Map) {
        std::mem::swap(&mut self.map, map);
    }

    /// Starts to time each step, from zero.
    pub fn start_step_timers(&mut self) {
        self.stage_nanos = self.generator.get_plan().get_stages().iter().map(|_| AtomicU64::new(0)).collect();
    }

    /// Returns the id of each step, with the time spent in it since [`Self::start_step_timers`], summed
    /// over threads.
    pub fn get_step_times(&self) -> Vec<(&str, Duration)> {
        let mut step_times: Vec<(&str, Duration)> = Vec::new();
        for (index, stage) in self.generator.iter_listed_stages() {
            let Some(nanos) = self.stage_nanos.get(index) else { break };
            let time = Duration::from_nanos(nanos.load(Ordering::Relaxed));
            match step_times.last_mut() {
                Some((step_id, total)) if *step_id == stage.get_step_id() => *total += time,
                _ => step_times.push((stage.get_step_id(), time)),
            }
        }
        step_times
    }
}
