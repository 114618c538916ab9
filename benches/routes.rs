//! Benchmarks optimal octile paths against the `pathfinding` crate's A* on one thread, and prints a Markdown
//! table. `MOVINGAI` is the path of a directory of `.map` and `.scen` files.

#[path = "../tests/integration/common/mod.rs"]
mod common;

use std::time::Instant;

use delvegen::formats::{read_floor, read_scenarios};
use delvegen::paths::{Moves, Pathfinder};

fn main() -> delvegen::Result<()> {
    let Some(directory) = std::env::var_os("MOVINGAI") else {
        eprintln!("set MOVINGAI to a directory of .map and .scen files");
        return Ok(());
    };
    println!("| map | paths | `pathfinding`, paths/s | delvegen | ratio |\n| --- | --: | --: | --: | --: |");
    for (map_path, scenario_path) in common::find_scenario_files(directory.as_ref()) {
        let floor = read_floor(&map_path)?;
        let scenarios = read_scenarios(scenario_path, floor.rect())?;

        let start = Instant::now();
        let expected_length: f64 = scenarios
            .iter()
            .filter_map(|scenario| {
                common::compute_reference_length(&floor, scenario.start, scenario.goal, Moves::Octile)
            })
            .sum();
        let reference_rate = scenarios.len() as f64 / start.elapsed().as_secs_f64();

        // The delvegen time includes the preprocessing in `Pathfinder::new`.
        let start = Instant::now();
        let mut pathfinder = Pathfinder::new(&floor, Moves::Octile)?;
        let actual_length: f64 = scenarios
            .iter()
            .filter_map(|scenario| pathfinder.path(scenario.start, scenario.goal))
            .map(|path| path.length())
            .sum();
        let delvegen_rate = scenarios.len() as f64 / start.elapsed().as_secs_f64();

        assert!(
            (actual_length - expected_length).abs() < 1e-2,
            "total path length is {actual_length}, expected {expected_length}"
        );
        let name = map_path.file_stem().unwrap_or_default().display();
        println!(
            "| `{name}` | {} | {reference_rate:.0} | {delvegen_rate:.0} | {:.1} |",
            scenarios.len(),
            delvegen_rate / reference_rate
        );
    }
    Ok(())
}
