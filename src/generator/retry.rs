//! Resolves a seed to an attempt: at the recipe itself if one succeeds, and otherwise at one of its fallbacks.

use std::sync::atomic::AtomicU64;

use delvegen_core::check_cancellation;
use delvegen_engine::{Cache, SuccessfulAttempt};

use super::Generator;
use crate::{Error, Map, Recipe, Result, Seed, Size};

/// The search for a size that has floor ends at this side, or at this many cells.
const MAX_SEARCHED_SIDE: u64 = 64;
const MAX_SEARCHED_CELLS: u64 = 1 << 22;
/// The number of sizes with floor on which the complete recipe is run, since each may use all its `tries`.
const MAX_VERIFIED_SIZES: usize = 4;

/// The successful attempt, and the generator that produced it.
#[derive(Clone, Copy)]
pub(super) struct ResolvedAttempt {
    pub attempt: SuccessfulAttempt,
    /// The index of the fallback generator that it belongs to, unless it is the recipe's own.
    pub fallback_index: Option<usize>,
}

impl Generator {
    /// Finds the attempt for `seed`, and prepares `cache` for it.
    #[inline]
    pub(super) fn resolve_attempt(
        &self,
        cache: &mut Cache,
        seed: Seed,
        stage_nanos: &[AtomicU64],
    ) -> Result<ResolvedAttempt> {
        match self.find_primary_attempt(cache, seed, stage_nanos) {
            Ok(attempt) => Ok(ResolvedAttempt { attempt, fallback_index: None }),
            // An op that is not retried runs only if its output is selected, so it must not choose the generator.
            Err(error @ Error::OpFailed(_)) => Err(error),
            Err(error) => self.resolve_fallback(cache, seed, error),
        }
    }

    #[inline]
    fn find_primary_attempt(
        &self,
        cache: &mut Cache,
        seed: Seed,
        stage_nanos: &[AtomicU64],
    ) -> Result<SuccessfulAttempt> {
        let storey = self.get_recipe().storey;
        let first_seed = if storey == 0 { seed } else { seed.mix_name("storey").mix_index(storey.into()) };
        self.create_executor(stage_nanos)
            .find_attempt(cache, seed, first_seed)
            .map_err(|error| self.get_recipe().convert_error(error))
    }

    /// Tries the fallback recipe and then one fallback map. If neither succeeds, returns the recipe's own `error`.
    #[cold]
    fn resolve_fallback(&self, cache: &mut Cache, seed: Seed, mut error: Error) -> Result<ResolvedAttempt> {
        let fallback = &self.get_recipe().fallback;
        let (recipe_count, map_count) = (fallback.recipe.iter().len(), fallback.maps.len() as u64);
        let map_index = (map_count > 0)
            .then(|| recipe_count + seed.mix_name("map").to_stream().sample_below(map_count) as usize);
        let found = (0..recipe_count).chain(map_index).find_map(|index| {
            let attempt =
                self.0.fallbacks.get(index)?.generator.find_primary_attempt(cache, seed, &[]).ok()?;
            Some(ResolvedAttempt { attempt, fallback_index: Some(index) })
        });
        // A search that was cancelled may have skipped the attempt that would have succeeded.
        check_cancellation()?;
        if let (None, Error::NoFloor { smallest_size, .. }) = (found, &mut error) {
            *smallest_size = self.find_smallest_size_with_floor(cache, seed);
        }
        found.ok_or(error)
    }

    /// Grows the shorter sides of the map until the recipe succeeds with `seed`.
    fn find_smallest_size_with_floor(&self, cache: &mut Cache, seed: Seed) -> Option<(u64, u64)> {
        let plan = self.get_plan();
        let (width, height) = (plan.bounds.width(), plan.bounds.height());
        let mut unconstrained = self.get_recipe().clone();
        unconstrained.requirements.clear();
        unconstrained.fallback = Default::default();
        let mut can_generate = |recipe: &Recipe, (width, height): (u64, u64)| {
            let mut recipe = recipe.clone();
            recipe.size = Size::new(width, height);
            let generate_map = |generator: Self| {
                let attempt = generator.find_primary_attempt(cache, seed, &[])?;
                generator.render_attempt(
                    cache,
                    attempt,
                    &[],
                    generator.get_whole_rect()?,
                    &mut Map::default(),
                )
            };
            Self::new(&recipe).and_then(generate_map).is_ok()
        };
        let sizes =
            (width.min(height) + 1..=MAX_SEARCHED_SIDE).map(|side| (width.max(side), height.max(side)));
        let mut failure_count = 0;
        for size in
            sizes.take_while(|(width, height)| plan.attempt_work.max(width * height) <= MAX_SEARCHED_CELLS)
        {
            if can_generate(&unconstrained, size) {
                if can_generate(self.get_recipe(), size) {
                    return Some(size);
                }
                failure_count += 1;
                if failure_count == MAX_VERIFIED_SIZES {
                    break;
                }
            }
        }
        None
    }
}
