//! Tests that all floor forms one connected region, at every world size.

use delvegen::topology::{Adjacency, Regions};
use delvegen::{BitPlane, Error, Generator, Rect};
use rand::RngExt;

use crate::common::oracle::find_agent_positions;
use crate::common::*;

fn is_border_intact(floor: &BitPlane) -> bool {
    let rect = floor.rect();
    floor.crop_to_rect(Rect::new(2, 2, rect.width() - 4, rect.height() - 4)).unwrap().count() == floor.count()
}

#[test]
fn bounded_worlds_are_connected_at_any_size_and_wall_fraction() {
    let mut rng = create_rng(1);
    for seed in get_sweep_seeds(400) {
        let size = format!("size={}x{}", rng.random_range(40..300), rng.random_range(40..300));
        let wall = format!("fill.wall={}", 0.3 + 0.05 * (seed % 9) as f64);
        let sector = format!("connect.sector={}", [16, 33, 64, 128, 512][rng.random_range(0..5)]);
        let halo = format!("connect.halo={}", [1, 5, 32][rng.random_range(0..3)]);
        let tunnels = ["connect.tunnels=straight", "connect.tunnels=winding"][rng.random_range(0..2)];
        let overrides = [&size, &wall, &sector, &halo, tunnels];
        let floor = generate_floor(&create_generator("cave", &overrides), seed);
        assert_eq!(count_regions(&floor), 1, "seed {seed}, {overrides:?}");
        assert!(is_border_intact(&floor), "seed {seed}, {overrides:?}: the border contains floor cells");
    }
}

#[test]
fn default_sector_size_connects_large_and_narrow_worlds() {
    for size in ["size=1500x1300", "size=5000x37", "size=5x3000", "size=1025x770"] {
        for wall in ["0.3", "0.5", "0.6", "0.7", "1"] {
            let floor = generate_floor(&create_generator("cave", &[size, &format!("fill.wall={wall}")]), 2);
            assert_eq!(count_regions(&floor), 1, "{size}, wall {wall}");
            assert!(is_border_intact(&floor));
        }
    }
}

/// Checks that all floor in a 4x4 block of sectors is connected within the block plus a 96-cell margin, both
/// near the origin and at coordinates of magnitude 2^60.
#[test]
fn endless_worlds_are_connected_at_any_wall_fraction() {
    for wall in ["0.3", "0.5", "0.58", "0.7", "1"] {
        for corner in [-128, 1 << 60, -1 << 60] {
            let generator =
                create_generator("cave-world", &[&format!("fill.wall={wall}"), "connect.sector=64"]);
            let map = generator.window(4, Rect::new(corner - 96, corner - 96, 256 + 192, 256 + 192)).unwrap();
            let inner = Rect::new(corner, corner, 256, 256);
            let regions = find_regions_by_flood_fill(map.floor().unwrap(), &NEIGHBORS_4);
            let inner_regions =
                regions.iter().filter(|region| region.iter().any(|&(x, y)| inner.contains(x, y)));
            assert_eq!(inner_regions.count(), 1, "wall {wall} at {corner}");
        }
    }
}

#[test]
fn sectors_dig_at_most_15_percent_more_than_spanning_tree() {
    for preset in ["cave-open", "cave", "cave-dense", "cave-labyrinth"] {
        let straight = ["size=2048x2048", "connect.tunnels=straight"];
        let global_generator = create_generator(preset, &[straight[0], straight[1], "connect.scope=whole"]);
        let generators = [
            create_prefix_generator(global_generator.get_recipe(), "connect"),
            create_generator(preset, &straight),
            global_generator,
        ];
        let [unconnected_count, sector_count, tree_count] = generators
            .map(|generator| (0..3).map(|seed| generate_floor(&generator, seed).count()).sum::<u64>());
        let ratio = (sector_count - unconnected_count) as f64 / (tree_count - unconnected_count) as f64;
        println!("{preset}: {ratio:.3}");
        assert!(ratio <= 1.15, "{preset}: the ratio of dug cells is {ratio}, expected at most 1.15");
    }
}

#[test]
fn tunnel_density_is_uniform_across_sector_boundaries() {
    let generator = create_generator("cave-labyrinth", &["size=4096x4096"]);
    let unconnected = generate_floor(&create_prefix_generator(generator.get_recipe(), "connect"), 1);
    let connected = generate_floor(&generator, 1);
    let tunnel_cells: Vec<_> = iter_cells(unconnected.rect())
        .filter(|&(x, y)| connected.get(x, y) && !unconnected.get(x, y))
        .collect();
    let is_near_boundary = |coordinate: i64| (coordinate + 16) % 512 < 32;
    let boundary_fraction = tunnel_cells
        .iter()
        .map(|&(x, y)| f64::from(is_near_boundary(x)) + f64::from(is_near_boundary(y)))
        .sum::<f64>()
        / tunnel_cells.len() as f64;
    assert!(
        (boundary_fraction / (2.0 * 32.0 / 512.0) - 1.0).abs() < 0.15,
        "`boundary_fraction` = {boundary_fraction}, expected 0.125 within 15%"
    );
}

#[test]
fn small_size_generates_connected_map_or_suggests_valid_size() {
    for (width, height) in
        (1..=40).flat_map(|width| (1..=40).map(move |height| (width, height))).chain([(3, 200)])
    {
        let generate_map =
            |width, height| create_generator("cave", &[&format!("size={width}x{height}")]).generate(1);
        match generate_map(width, height) {
            Ok(map) => {
                assert!(count_regions(map.floor().unwrap()) == 1 && is_border_intact(map.floor().unwrap()))
            }
            Err(Error::NoFloor { smallest_size: Some(suggested_size), .. }) => {
                assert!(
                    width.min(height) < 9 && generate_map(suggested_size.0, suggested_size.1).is_ok(),
                    "{width}x{height}: expected a side below 9, and a map at {suggested_size:?}"
                );
            }
            Err(other) => panic!("{width}x{height}: expected a map or `Error::NoFloor`, got: {other}"),
        }
    }
}

#[test]
fn map_without_floor_returns_error() {
    let error = create_generator("cave", &["fill.wall=1"]).generate(1).unwrap_err();
    assert!(
        error.to_string().contains("no floor") && !error.is_usage_error(),
        "expected a \"no floor\" error that is not a usage error, got: {error}"
    );
}

#[test]
fn two_regions_are_connected_by_shortest_tunnel() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("pockets.txt");
    std::fs::write(&path, format!("...{}...\n", "#".repeat(20)).repeat(3)).unwrap();
    let steps =
        format!("step = [{{op='load', path='{}'}}, {{op='connect', tunnels='straight'}}]", path.display());
    let floor = generate_floor(&create_generator(&steps, &[]), 1);
    assert_eq!((count_regions(&floor), floor.count()), (1, 18 + 20));
}

#[test]
fn bounded_presets_are_connected_for_every_seed() {
    let mut regions = Regions::default();
    for preset in delvegen::Preset::ALL {
        let generator = Generator::preset(preset.name).unwrap();
        let mut renderer = generator.renderer();
        for seed in get_preset_seeds().filter(|_| generator.size().rect().is_some()) {
            regions.label_plane(renderer.generate(seed).unwrap().floor().unwrap(), Adjacency::Four);
            assert_eq!(regions.len(), 1, "{} with seed {seed}", preset.name);
        }
    }
}

#[test]
fn connect_with_clearance_links_all_agent_positions() {
    let mut rng = create_rng(2);
    for seed in get_sweep_seeds(120) {
        let clearance = rng.random_range(2..6);
        let overrides = [
            format!("size={}x{}", rng.random_range(40..200), rng.random_range(40..200)),
            format!("fill.wall={}", [0.45, 0.55, 0.62][seed as usize % 3]),
            format!("connect.clearance={clearance}"),
            format!("connect.sector={}", [24, 64, 512][rng.random_range(0..3)]),
            format!("connect.halo={}", [1, 32][rng.random_range(0..2)]),
            format!("connect.tunnels={}", ["straight", "winding"][rng.random_range(0..2)]),
        ];
        let generator = create_generator("cave", &overrides.each_ref().map(String::as_str));
        let old_floor = generate_floor(&create_prefix_generator(generator.get_recipe(), "connect"), seed);
        let new_floor = generate_floor(&generator, seed);
        let old_positions = find_agent_positions(&old_floor, clearance);
        let new_positions = find_agent_positions(&new_floor, clearance);
        let agent_regions = find_regions_by_flood_fill(&new_positions, &NEIGHBORS_4);
        let agent_regions =
            agent_regions.iter().filter(|region| region.iter().any(|&(x, y)| old_positions.get(x, y)));
        assert!(
            agent_regions.count() <= 1 && count_regions(&new_floor) == 1 && is_border_intact(&new_floor),
            "seed {seed}, {overrides:?}: expected connected floor and agent positions, and an intact border"
        );
        let has_clearance = |x: i64, y: i64| {
            iter_cells(Rect::new(x + 1 - clearance as i64, y + 1 - clearance as i64, clearance, clearance))
                .any(|(x, y)| new_positions.get(x, y))
        };
        assert!(
            old_floor.count() == 0
                || iter_cells(new_floor.rect())
                    .all(|(x, y)| new_floor.get(x, y) == old_floor.get(x, y) || has_clearance(x, y))
        );
    }
}
