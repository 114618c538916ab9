//! The `bench` subcommand.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::args::BenchArgs;
use super::error::{CommandError, Result};
use super::{format_count, plan_recipe, print_output};
use crate::formats::Export;
use crate::{Rect, Renderer, Seed, SimdLevel, StepRegistry};

/// The length of the measured window along an endless axis, in cells.
const DEFAULT_WINDOW_SIDE: u64 = 4096;

pub(super) fn run_bench(args: &BenchArgs, registry: &StepRegistry) -> Result<()> {
    let duration =
        Duration::try_from_secs_f64(args.seconds).ok().filter(|duration| duration.as_secs() <= 3600);
    let duration = duration.ok_or(CommandError::InvalidDuration { seconds: args.seconds })?;
    let mut recipe = args.world.load_recipe(registry)?;
    Export { layer: args.world.get_single_layer()?.map(Into::into), ..Export::default() }
        .configure_recipe(&mut recipe, &[]);
    recipe.features = args.features;
    let generator = plan_recipe(&recipe)?;
    let size = generator.size();
    let default_window = Rect::new(
        0,
        0,
        size.width.unwrap_or(DEFAULT_WINDOW_SIDE),
        size.height.unwrap_or(DEFAULT_WINDOW_SIDE),
    );
    let rect = args.world.window.unwrap_or(default_window);
    let mut runner = BenchmarkRunner {
        renderer: generator.renderer(),
        rect,
        seed: args.world.parse_seed().unwrap_or_default(),
    };

    runner.generate_maps_for_duration(duration / 10)?;
    let (map_count, seconds) = runner.generate_maps_for_duration(duration)?;
    // Reading the clock around each step would lower the rate for small maps, so steps are timed separately.
    runner.renderer.start_step_timers();
    let (timed_map_count, _) = runner.generate_maps_for_duration(duration / 4)?;
    let step_seconds: Vec<(&str, f64)> = runner
        .renderer
        .get_step_times()
        .into_iter()
        .map(|(id, time)| (id, time.as_secs_f64() / timed_map_count))
        .collect();

    let maps_per_second = map_count / seconds;
    let cells_per_map = rect.count_cells() as f64;
    let thread_count = rayon::current_num_threads();
    let simd_level = SimdLevel::get_current();
    if args.json {
        let report = json!({
            "width": rect.width(),
            "height": rect.height(),
            "threads": thread_count,
            "simd": simd_level.to_string(),
            "maps": map_count as u64,
            "seconds": seconds,
            "maps_per_second": maps_per_second,
            "cells_per_second": maps_per_second * cells_per_map,
            "steps": step_seconds.iter().map(|(id, seconds)| json!({ "id": id, "seconds_per_map": seconds })).collect::<Value>(),
        });
        return print_output(format_args!("{report}\n"));
    }
    print_output(format_args!(
        "{}x{}, {simd_level}, threads: {thread_count}\n",
        rect.width(),
        rect.height()
    ))?;
    print_output(format_args!(
        "{} maps/s, {} cells/s\n",
        format_count(maps_per_second),
        format_count(maps_per_second * cells_per_map)
    ))?;
    let total_seconds: f64 = step_seconds.iter().map(|(_, seconds)| seconds).sum();
    for &(id, seconds) in &step_seconds {
        print_output(format_args!(
            "  {id:16}{:>10.2?} per map {:4.0}%\n",
            Duration::from_secs_f64(seconds),
            100.0 * seconds / total_seconds
        ))?;
    }
    Ok(())
}

struct BenchmarkRunner {
    renderer: Renderer,
    rect: Rect,
    seed: Seed,
}

impl BenchmarkRunner {
    /// Generates at least one map, with consecutive seeds, until `duration` has elapsed. Returns the number of maps and
    /// the elapsed seconds.
    fn generate_maps_for_duration(&mut self, duration: Duration) -> Result<(f64, f64)> {
        let start_time = Instant::now();
        let mut map_count = 0;
        while map_count == 0 || start_time.elapsed() < duration {
            for _ in 0..=map_count / 64 {
                std::hint::black_box(self.renderer.window(self.seed, self.rect)?);
                self.seed.0 = self.seed.0.wrapping_add(1);
                map_count += 1;
            }
        }
        Ok((map_count as f64, start_time.elapsed().as_secs_f64()))
    }
}
