//! Renders one window into a map. Every interface that generates cells ends here.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use delvegen_core::grid::check_layer_size;
use delvegen_core::memory;
use delvegen_dungeon::features::ReportEntry;
use delvegen_engine::{Cache, DataLoader, Executor, SuccessfulAttempt};

use super::retry::ResolvedAttempt;
use super::{Generator, GeneratorState};
use crate::{Error, Map, Rect, Result, Seed};

/// What can be reused from one window of a generator to the next.
#[derive(Default)]
pub(super) struct RenderState {
    pub cache: Cache,
    /// The attempt that the cache belongs to.
    pub attempt: Option<ResolvedAttempt>,
    /// Whether the caller normalizes the features, which it may do in parallel with the next window.
    pub defers_normalization: bool,
}

impl Generator {
    /// Overwrites `map` with a window of the world of `seed`. The time spent in each stage is added to `stage_nanos`,
    /// which may be empty.
    #[inline]
    pub(super) fn render_window(
        &self,
        state: &mut RenderState,
        stage_nanos: &[AtomicU64],
        seed: Seed,
        window: Rect,
        map: &mut Map,
    ) -> Result<()> {
        self.check_window(window)?;
        let result = self.0.scheduler.run_job(|| {
            memory::catch_allocation_failure(|| {
                let resolved = match state.attempt.take() {
                    Some(resolved) if resolved.attempt.root_seed == seed => resolved,
                    _ => self.resolve_attempt(&mut state.cache, seed, stage_nanos)?,
                };
                state.attempt = Some(resolved);
                match resolved.fallback_index.map(|index| &self.0.fallbacks[index]) {
                    None => {
                        self.render_attempt(&mut state.cache, resolved.attempt, stage_nanos, window, map)?
                    }
                    Some(fallback) => {
                        fallback.generator.render_attempt(
                            &mut state.cache,
                            resolved.attempt,
                            &[],
                            window,
                            map,
                        )?;
                        map.report_entries
                            .push((self.get_plan().bounds, ReportEntry::Relaxed(fallback.name.clone())));
                    }
                }
                if self.has_features() && self.get_recipe().features && !state.defers_normalization {
                    map.features.normalize_features(window.intersect_rect(map.world_bounds));
                }
                map.rebuild_report();
                Ok(())
            })
        });
        if matches!(result, Err(Error::Memory(_))) {
            *state = RenderState::default();
        }
        result
    }

    pub(super) fn check_window(&self, window: Rect) -> Result<()> {
        window.check_window()?;
        Ok(self.layers().try_for_each(|(_, kind)| check_layer_size(kind, window))?)
    }

    pub(super) fn create_executor<'a>(&'a self, stage_nanos: &'a [AtomicU64]) -> Executor<'a> {
        Executor::new(&self.0.compiled.plans, &self.0.schedule, stage_nanos)
    }

    /// Writes the cells, unnormalized features and report entries of an attempt at this generator's own recipe.
    pub(super) fn render_attempt(
        &self,
        cache: &mut Cache,
        attempt: SuccessfulAttempt,
        stage_nanos: &[AtomicU64],
        window: Rect,
        map: &mut Map,
    ) -> Result<()> {
        let GeneratorState { recipe, compiled, output_layers, collector, geography, .. } = &*self.0;
        let plan = &compiled.plans[attempt.plan_index];
        if !Arc::ptr_eq(&map.layer_table.layers, &output_layers.layers) {
            map.layer_table = output_layers.clone();
        }
        map.rect = window;
        map.world_bounds = plan.bounds;
        map.seed = Some(attempt.root_seed);
        map.features.clear_features();
        map.report_entries.clear();
        for rule in &plan.relaxed_rules {
            map.report_entries.push((plan.bounds, ReportEntry::Relaxed(rule.clone())));
        }
        let Map { canvas, features, report_entries, .. } = map;
        let mut collect_features = |mut loader: DataLoader<'_>, part| {
            if let Some(geography) = geography {
                geography.collect_features(&mut loader, part, features)?;
            }
            let features = recipe.features.then_some(&mut *features);
            collector.map_or(Ok(()), |collector| {
                collector.collect_features(loader, part, features, report_entries)
            })
        };
        self.create_executor(stage_nanos).render_window(
            cache,
            attempt,
            window,
            canvas,
            &mut collect_features,
        )?;
        Ok(())
    }
}
