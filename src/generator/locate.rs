//! Finds the nearest sites, rooms and entities of a world from sector data, without rendering its layers.

use std::collections::BTreeSet;
use std::sync::Arc;

use delvegen_core::memory;
use delvegen_dungeon::features::Features;
use delvegen_dungeon::level;
use delvegen_engine::Cache;
use delvegen_geography::GeographyCollector;

use super::fallback::FallbackGenerator;
use super::{Generator, GeneratorState};
use crate::map::{LayerTable, SearchArea};
use crate::{ArgumentError, LocateQuery, Location, Result, Seed};

/// The nominal distance between rooms, in cells.
const ROOM_SPACING: u32 = 64;
/// The minimum side of a window of the search, in cells.
const MIN_WINDOW_SIDE: u64 = 128;

impl Generator {
    /// Returns the sites, rooms and entities of the world of `seed` that match `query`, ordered by distance and then
    /// by id. The result does not depend on the selected outputs, and no layer is rendered.
    ///
    /// # Errors
    ///
    /// Returns an error if `query` is invalid, if the recipe cannot generate its kind, if no attempt with this seed
    /// gives a valid map, or if the job is [cancelled](crate::CancellationToken).
    pub fn locate(&self, seed: impl Into<Seed>, query: &LocateQuery) -> Result<Vec<Location>> {
        query.validate_arguments()?;
        let generator = self.select_only_features()?;
        let kinds = generator.collect_feature_kinds();
        if !kinds.contains(query.kind.as_str()) {
            return Err(ArgumentError::new_unknown_name("kind", &query.kind, kinds).into());
        }
        let seed = seed.into();
        self.0.scheduler.run_job(|| memory::catch_allocation_failure(|| generator.search_world(seed, query)))
    }

    /// Returns a generator of the same worlds that has features and no layers.
    fn select_only_features(&self) -> Result<Self> {
        let GeneratorState { recipe, compiled, available_layers, schedule, fallbacks, .. } = &*self.0;
        let mut recipe = recipe.clone();
        recipe.features = true;
        let mut state = GeneratorState::with_output_layers(
            recipe,
            compiled.clone(),
            available_layers.clone(),
            LayerTable::default(),
            schedule.get_stage_limit(),
        )?;
        for FallbackGenerator { name, generator } in fallbacks {
            let generator = generator.select_only_features()?;
            state.fallbacks.push(FallbackGenerator { name: name.clone(), generator });
        }
        Ok(Self(Arc::new(state)))
    }

    /// Returns the kinds of the sites, rooms and entities of the recipe and of its fallbacks.
    fn collect_feature_kinds(&self) -> BTreeSet<&str> {
        let mut kinds = level::collect_feature_kinds(self.get_plan());
        kinds.extend(self.0.geography.iter().flat_map(GeographyCollector::iter_kinds).map(|(kind, _)| kind));
        kinds.extend(self.0.fallbacks.iter().flat_map(|fallback| fallback.generator.collect_feature_kinds()));
        kinds
    }

    fn search_world(&self, seed: Seed, query: &LocateQuery) -> Result<Vec<Location>> {
        let mut cache = Cache::default();
        let resolved = self.resolve_attempt(&mut cache, seed, &[])?;
        let generator = resolved.fallback_index.map_or(self, |index| &self.0.fallbacks[index].generator);
        let (plan, kind) = (generator.get_plan(), query.kind.as_str());
        let geography = generator.0.geography.as_ref().map(|geography| geography.select_kind(kind));
        let collector = generator.0.collector.filter(|_| level::collect_feature_kinds(plan).contains(kind));
        let site_spacings =
            geography.iter().flat_map(GeographyCollector::iter_kinds).map(|(_, spacing)| spacing);
        let spacings: BTreeSet<u32> = site_spacings.chain(collector.map(|_| ROOM_SPACING)).collect();
        // Only one of the recipe and its fallbacks may have the kind.
        let Some((&min_spacing, &max_spacing)) = spacings.first().zip(spacings.last()) else {
            return Ok(Vec::new());
        };
        let area = SearchArea {
            bounds: plan.bounds,
            min_window_side: MIN_WINDOW_SIDE.max(2 * u64::from(min_spacing)),
            spacing: max_spacing.into(),
        };
        query.find_nearest(area, |window| {
            let mut features = Features::default();
            let mut loader = generator.create_executor(&[]).create_data_loader(&mut cache, resolved.attempt);
            if let Some(geography) = &geography {
                geography.collect_features(&mut loader, window, &mut features)?;
            }
            if let Some(collector) = collector {
                collector.collect_features(loader, window, Some(&mut features), &mut Vec::new())?;
            }
            Ok(features)
        })
    }
}
