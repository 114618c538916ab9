//! Tests that preset output is stable and matches the statistics of a naive reference implementation.

use delvegen::steps::Border;
use delvegen::topology::{Adjacency, Regions};
use delvegen::{Generator, Preset, Recipe, Rect};

use crate::common::*;

/// Each golden row has a preset, a seed, a window and the CRC-32 of the cells of its layers as 32-bit values.
#[test]
fn presets_match_golden_checksums() {
    let mut golden_rows = String::new();
    for preset in Preset::ALL {
        let generator = Generator::preset(preset.name).unwrap();
        for (seed, corner) in [(0, -100), (1, 1 << 60), (u64::MAX, -1 << 60)] {
            let window = generator.size().rect().unwrap_or_else(|| {
                Rect::new(corner, if generator.size().height.is_some() { 0 } else { corner }, 300, 200)
            });
            let bits = collect_cell_bits(&generator.window(seed, window).unwrap(), window);
            golden_rows += &format!(
                "{} {seed} {window} {:08x}\n",
                preset.name,
                crc32fast::hash(bytemuck::cast_slice(&bits))
            );
        }
    }
    assert_matches_golden("catalogue.txt", &golden_rows);
}

#[test]
fn preset_files_are_registered_and_round_trip() {
    assert_eq!(
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets")).unwrap().count(),
        Preset::ALL.len()
    );
    for preset in Preset::ALL {
        let recipe = Recipe::preset(preset.name).unwrap();
        let reparsed: Recipe = recipe.to_toml().unwrap().parse().unwrap();
        assert!(
            recipe.iter_steps().eq(reparsed.iter_steps())
                && recipe.size == reparsed.size
                && recipe.keep == reparsed.keep
        );
        assert_eq!(recipe.materials, reparsed.materials);
    }
}

/// Creates a generator from the steps of `preset` that precede `border`. As in the reference implementation,
/// the outermost cells are set to wall before smoothing.
fn create_raw_generator(preset: &str, overrides: &[&str]) -> Generator {
    let full_recipe = load_recipe(preset, overrides);
    let mut recipe = Recipe::new(full_recipe.size);
    for (id, step) in full_recipe.iter_steps().take_while(|(id, _)| *id != "border") {
        recipe = recipe.with_named_step(id, step.clone());
        if step.get_op() == "fill" {
            recipe = recipe.step(Border { width: 1, ..Border::default() });
        }
    }
    Generator::new(&recipe).unwrap()
}

#[track_caller]
fn assert_statistics_match(name: &str, (mean, deviation): (f64, f64), measure: impl FnMut(u64) -> f64) {
    let actual = compute_mean_and_deviation((0..400).map(measure));
    println!("{name}: {:.3} +- {:.3}, expected {mean} +- {deviation}", actual.0, actual.1);
    assert!((actual.0 - mean).abs() < 0.45 * deviation, "{name}: mean is {}, expected {mean}", actual.0);
    assert!(
        (0.7..1.4).contains(&(actual.1 / deviation)),
        "{name}: deviation is {}, expected {deviation}",
        actual.1
    );
}

fn measure_floor_fraction(generator: &Generator) -> impl FnMut(u64) -> f64 {
    |seed| {
        generate_floor(generator, seed).count() as f64
            / generator.get_whole_rect().unwrap().count_cells() as f64
    }
}

#[test]
fn caves_match_reference_statistics() {
    for (preset, small_statistics, large_statistics, region_statistics) in [
        ("cave-open", (0.748, 0.021), (0.825, 0.006), (3.0, 1.4)),
        ("cave", (0.611, 0.029), (0.683, 0.009), (13.0, 4.0)),
        ("cave-dense", (0.423, 0.033), (0.478, 0.010), (90.0, 12.0)),
        ("cave-labyrinth", (0.229, 0.030), (0.262, 0.009), (258.0, 14.0)),
    ] {
        assert_statistics_match(
            preset,
            small_statistics,
            measure_floor_fraction(&create_raw_generator(preset, &[])),
        );
        let generator = create_raw_generator(preset, &["size=256x256"]);
        assert_statistics_match(preset, large_statistics, measure_floor_fraction(&generator));
        assert_statistics_match(preset, region_statistics, |seed| {
            Regions::of(&generate_floor(&generator, seed), Adjacency::Four).len() as f64
        });
    }
}

#[test]
fn terrain_matches_reference_statistics() {
    for (preset, expected) in [
        ("terrain", (0.5, 0.035)),
        ("plains", (0.496, 0.059)),
        ("hills", (0.451, 0.028)),
        ("crags", (0.554, 0.022)),
    ] {
        assert_statistics_match(preset, expected, measure_floor_fraction(&create_raw_generator(preset, &[])));
    }
}

#[test]
fn walkers_match_reference_statistics() {
    for (preset, walked, expanded) in [
        ("walk-small", (0.132, 0.019), (0.158, 0.026)),
        ("walk", (0.137, 0.016), (0.160, 0.022)),
        ("walk-large", (0.146, 0.017), (0.185, 0.025)),
        ("mine", (0.132, 0.018), (0.153, 0.024)),
    ] {
        assert_statistics_match(
            preset,
            walked,
            measure_floor_fraction(&create_prefix_generator(&load_recipe(preset, &[]), "expand")),
        );
        assert_statistics_match(preset, expanded, measure_floor_fraction(&create_raw_generator(preset, &[])));
    }
}

#[test]
fn cave_levels_match_reference_means() {
    for (level, mean) in [(1, 0.774), (5, 0.663), (9, 0.505)] {
        let tiered = load_recipe("cave-levels", &[]).at_level(level).unwrap().to_toml().unwrap();
        let actual = compute_mean_and_deviation(
            (0..400).map(measure_floor_fraction(&create_raw_generator(&tiered, &[]))),
        )
        .0;
        assert!(
            (actual - mean).abs() < 0.012,
            "level {level}: the mean floor fraction is {actual}, expected {mean} +- 0.012"
        );
    }
}

#[test]
fn gallery_lists_every_preset() {
    for Preset { name, .. } in Preset::ALL {
        assert!(
            include_str!("../../docs/gallery.md").contains(&format!("presets/{name}.toml")),
            "preset `{name}` is missing from docs/gallery.md; run: cargo run --example gallery"
        );
    }
}

#[test]
fn every_preset_is_far_below_the_work_limit() {
    for preset in Preset::ALL {
        let work = Generator::preset(preset.name).unwrap().estimate_window_work();
        // The first window of these presets also routes the rivers or roads of large sectors.
        let divisor =
            if matches!(preset.name, "continents" | "cavern-world" | "catacomb-world") { 4 } else { 32 };
        assert!(
            work < delvegen::limits::MAX_WINDOW_WORK / divisor,
            "{}: `work` = {work}, expected less than `MAX_WINDOW_WORK` / {divisor}",
            preset.name
        );
    }
}

/// Poisson placement shares its thread-local buffers with the search for room distances on large maps, which leaves points in them.
#[test]
fn poisson_placement_ignores_stale_buffers() {
    use delvegen::{BitPlane, Point};

    let generator = Generator::preset("vaults").unwrap();
    let expected = generator.renderer().window(0, generator.size().rect().unwrap()).unwrap().clone();
    delvegen_core::scratch::with_scratch(|(_, first, second): &mut (BitPlane, Vec<Point>, Vec<Point>)| {
        (*first, *second) = (vec![Point::new(20, 20)], vec![Point::new(30, 20)]);
    });
    assert!(*generator.renderer().window(0, expected.rect()).unwrap() == expected);
}
