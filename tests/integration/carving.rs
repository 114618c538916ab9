//! Tests of the `maze` and `walk` steps.

use delvegen::{BitPlane, Rect};
use rand::RngExt;

use crate::common::*;

const ALGORITHMS: [&str; 4] = ["backtracker", "kruskal", "wilson", "eller"];

/// Counts the independent loops of `floor`, by Euler's formula over its cells, adjacent cell pairs and 2x2
/// blocks.
fn count_loops(floor: &BitPlane) -> i64 {
    let count_matches = |shape: &[(i64, i64)]| {
        iter_cells(floor.rect())
            .filter(|(x, y)| shape.iter().all(|(dx, dy)| floor.get(x + dx, y + dy)))
            .count() as i64
    };
    let edge_count = count_matches(&[(0, 0), (1, 0)]) + count_matches(&[(0, 0), (0, 1)]);
    count_regions(floor) as i64 - floor.count() as i64 + edge_count
        - count_matches(&[(0, 0), (1, 0), (0, 1), (1, 1)])
}

fn count_dead_ends(floor: &BitPlane) -> usize {
    let count_floor_neighbors =
        |x: i64, y: i64| NEIGHBORS_4.iter().filter(|(dx, dy)| floor.get(x + dx, y + dy)).count();
    iter_cells(floor.rect()).filter(|&(x, y)| floor.get(x, y) && count_floor_neighbors(x, y) == 1).count()
}

fn generate_maze(parameters: &str, size: &str, seed: u64) -> BitPlane {
    generate_floor(
        &create_generator(&format!("step = [{{op='maze', {parameters}}}]"), &[&format!("size={size}")]),
        seed,
    )
}

#[test]
fn mazes_of_any_size_are_acyclic_connected_and_fill_the_map() {
    let mut rng = create_rng(1);
    for seed in get_sweep_seeds(160) {
        let (corridor_width, wall_width) =
            if seed % 3 == 0 { (rng.random_range(1..5), rng.random_range(1..4)) } else { (1, 1) };
        let max_extra_cells = [12, 90, 330][rng.random_range(0..3)];
        let [width, height] =
            [(); 2].map(|()| corridor_width + 2 * wall_width + rng.random_range(0..max_extra_cells));
        let algorithm = ALGORITHMS[seed as usize % 4];
        let scope = ["whole", "sector"][seed as usize / 4 % 2];
        let parameters = format!(
            "algorithm='{algorithm}', width={corridor_width}, wall={wall_width}, scope='{scope}', sector=32"
        );
        let floor = generate_maze(&parameters, &format!("{width}x{height}"), seed);
        let node_count = (width - wall_width) / (corridor_width + wall_width)
            * ((height - wall_width) / (corridor_width + wall_width));
        let expected_area =
            node_count * corridor_width * corridor_width + (node_count - 1) * corridor_width * wall_width;
        assert_eq!(
            (count_regions(&floor), count_loops(&floor), floor.count()),
            (1, 0, expected_area),
            "{parameters} {width}x{height}"
        );
        assert_eq!(
            floor
                .crop_to_rect(Rect::new(
                    wall_width as i64,
                    wall_width as i64,
                    width - 2 * wall_width,
                    height - 2 * wall_width
                ))
                .unwrap()
                .count(),
            expected_area
        );
    }
}

#[test]
fn large_and_bordered_mazes_are_acyclic_and_connected() {
    for algorithm in ALGORITHMS {
        let floor = generate_maze(&format!("algorithm='{algorithm}'"), "513x513", 1);
        assert_eq!((count_regions(&floor), count_loops(&floor)), (1, 0));
    }
    for border in 0..8 {
        let steps = format!(
            "size = [300, 90]\nstep = [{{op='fill'}}, {{op='border', width={border}}}, {{op='maze', width=2, scope='sector', sector=32}}]"
        );
        let floor = generate_floor(&create_generator(&steps, &[]), 1);
        assert_eq!((count_regions(&floor), count_loops(&floor)), (1, 0), "border {border}");
    }
}

#[test]
fn endless_maze_is_acyclic_connected_at_origin_and_has_no_sector_seams() {
    for algorithm in ALGORITHMS {
        let generator =
            create_generator("maze-world", &[&format!("maze.algorithm={algorithm}"), "maze.sector=32"]);
        for corner in [1 << 60, -1 << 60, -192] {
            let map = generator.window(5, Rect::new(corner - 16, corner - 16, 384 + 32, 384 + 32)).unwrap();
            let floor = map.floor().unwrap();
            assert_eq!(count_loops(floor), 0);
            let longest_wall = floor.to_string().split(['.', '\n']).map(str::len).max().unwrap();
            assert!(longest_wall < 60, "{algorithm}: `longest_wall` = {longest_wall}, expected less than 60");
            let inner = Rect::new(corner, corner, 384 - 16, 384 - 16);
            let regions = find_regions_by_flood_fill(floor, &NEIGHBORS_4);
            let inner_regions = regions.iter().filter(|region| {
                region.iter().any(|&(x, y)| inner.contains(x - 14, y - 14) && inner.contains(x, y))
            });
            assert!(
                corner != -192 || inner_regions.count() == 1,
                "{algorithm}: expected exactly one floor region in {inner}"
            );
        }
    }
}

#[test]
fn maze_algorithms_have_expected_dead_end_fractions() {
    // On a large grid, the dead-end fraction of Wilson's algorithm is (1 - 2 / pi) * 8 / pi^2.
    for (algorithm, expected) in
        [("backtracker", 0.10), ("kruskal", 0.306), ("wilson", 0.2945), ("eller", 0.30)]
    {
        let actual = count_dead_ends(&generate_maze(&format!("algorithm='{algorithm}'"), "601x601", 1))
            as f64
            / 90_000.0;
        assert!(
            (actual - expected).abs() < if algorithm == "eller" { 0.04 } else { 0.005 },
            "{algorithm}: the dead-end fraction is {actual}, expected {expected}"
        );
    }
}

#[test]
fn braiding_converts_dead_ends_to_loops() {
    for scope in ["whole", "sector"] {
        let generate_braided =
            |braid| generate_maze(&format!("braid={braid}, scope='{scope}', sector=32"), "301x201", 2);
        let [unbraided, half_braided, fully_braided] = [0.0, 0.5, 1.0].map(generate_braided);
        assert!(
            (count_dead_ends(&half_braided) as f64 / count_dead_ends(&unbraided) as f64 - 0.5).abs() < 0.06
        );
        assert_eq!((count_dead_ends(&fully_braided), count_regions(&fully_braided)), (0, 1));
        assert!(count_loops(&fully_braided) > count_loops(&half_braided) && count_loops(&half_braided) > 0);
    }
}

fn generate_walk(parameters: &str, seed: u64) -> BitPlane {
    generate_floor(
        &create_generator(&format!("size = [101, 81]\nstep = [{{op='walk', {parameters}}}]"), &[]),
        seed,
    )
}

fn get_first_region_bounds(floor: &BitPlane) -> Rect {
    delvegen::topology::Regions::of(floor, delvegen::topology::Adjacency::Four).iter().next().unwrap().bounds
}

#[test]
fn walks_from_one_start_form_one_region_within_margin() {
    for seed in 0..40 {
        for options in
            ["diagonal=3", "momentum=0.9", "brush=3, momentum=0.7", "floor_share=0.6", "start='left'"]
        {
            let floor = generate_walk(&format!("margin=4, steps=900, {options}"), seed);
            assert_eq!(count_regions(&floor), 1, "{options}");
            assert!(
                Rect::new(4, 4, 93, 73).contains_rect(get_first_region_bounds(&floor)),
                "{options}: the floor extends into the `margin` of 4 cells"
            );
        }
    }
}

#[test]
fn walk_applies_weights_start_stop_and_brush_parameters() {
    let down_only = "walkers=1, weights={up=0, down=1, left=0, right=0}";
    assert_eq!(
        get_first_region_bounds(&generate_walk(&format!("{down_only}, steps=10"), 1)),
        Rect::new(50, 40, 1, 11)
    );
    assert_eq!(
        get_first_region_bounds(&generate_walk(&format!("{down_only}, start='top', brush=4"), 1)),
        Rect::new(49, 1, 4, 79)
    );
    let down_biased = "walkers=1, steps=100000, start='top', weights={down=1}";
    let count_bottom_row = |floor: BitPlane| floor.crop_to_rect(Rect::new(0, 79, 101, 1)).unwrap().count();
    assert_eq!(count_bottom_row(generate_walk(&format!("{down_biased}, stop_at=['bottom']"), 1)), 1);
    assert!(count_bottom_row(generate_walk(down_biased, 1)) > 50);
    let sum_bounding_areas = |options: &str| {
        (0..60)
            .map(|seed| {
                get_first_region_bounds(&generate_walk(&format!("walkers=1, steps=60, {options}"), seed))
                    .count_cells()
            })
            .sum::<u64>()
    };
    assert!(
        sum_bounding_areas("momentum=0.8") > 2 * sum_bounding_areas("momentum=0")
            && sum_bounding_areas("diagonal=9") * 2 > 3 * sum_bounding_areas("diagonal=0")
    );
}

#[test]
fn walk_reaches_exact_floor_share_with_any_weights() {
    for floor_share in [0.0, 0.4, 0.9] {
        for options in
            ["walkers=1", "walkers=7", "weights={up=0, left=0, right=0}", "stop_at=['top', 'left']"]
        {
            let floor = generate_walk(&format!("floor_share={floor_share}, {options}"), 3);
            assert_eq!(floor.count(), ((floor_share * 8181.0) as u64).max(1), "{options}");
        }
    }
}

#[test]
fn walk_density_is_uniform_across_sector_boundaries() {
    let generator = create_generator("step = [{op='walk', walkers=30}]", &[]);
    let map = generator.window(1, Rect::new(-2048, -2048, 4096, 4096)).unwrap();
    let iter_strips =
        |offset: i64| (-16..15).map(move |sector| Rect::new(128 * sector + offset, -2048, 8, 4096));
    let count_floor_cells = |offset| {
        iter_strips(offset)
            .map(|strip| map.floor().unwrap().crop_to_rect(strip).unwrap().count())
            .sum::<u64>() as f64
    };
    assert!((count_floor_cells(124) / count_floor_cells(60) - 1.0).abs() < 0.06);
}

#[test]
fn connect_adds_no_loops_to_bordered_maze() {
    let floor = generate_floor(
        &create_generator(
            "size = [1025, 1025]\nstep = [{op='border', width=3}, {op='maze'}, {op='connect'}]",
            &[],
        ),
        1,
    );
    assert_eq!(
        (count_regions(&floor), count_loops(&floor), get_first_region_bounds(&floor)),
        (1, 0, Rect::new(3, 3, 1019, 1019))
    );
}

#[test]
fn maze_door_and_loops_parameters_set_opening_count() {
    let generate_rooms = |loops| generate_maze(&format!("width=7, door=1, loops={loops}"), "81x81", 1);
    assert_eq!(
        [0.0, 1.0].map(|loop_fraction| (
            count_regions(&generate_rooms(loop_fraction)),
            generate_rooms(loop_fraction).count() - 4900
        )),
        [(1, 99), (1, 180)]
    );
}

#[test]
fn sector_walkers_start_at_world_edge() {
    let steps = "size = ['endless', 600]\nstep = [{op='walk', start='top', steps=9999, weights={up=0, left=0, right=0}}]";
    let map = create_generator(steps, &[]).window(1, Rect::new(0, 0, 2000, 600)).unwrap();
    let shafts = find_regions_by_flood_fill(map.floor().unwrap(), &NEIGHBORS_4);
    let depths: std::collections::HashSet<_> =
        shafts.iter().map(|shaft| shaft.iter().map(|cell| cell.1).max()).collect();
    assert!(shafts.iter().all(|shaft| shaft[0].1 == 1) && depths.len() > 15);
}
