//! Tests that compare distances, paths, visibility and scenarios with naive reference implementations and the
//! `pathfinding` crate.

use std::collections::HashSet;

use delvegen::formats::{read_floor, read_scenarios};
use delvegen::paths::*;
use delvegen::{BitPlane, Point, Rect};
use rand::RngExt;

use crate::common::*;

fn sample_point(rng: &mut TestRng, rect: Rect) -> Point {
    Point::new(rng.random_range(rect.xs()), rng.random_range(rect.ys()))
}

#[track_caller]
fn assert_close(actual: Option<f64>, expected: Option<f64>, tolerance: f64) {
    assert!(
        actual.is_some() == expected.is_some()
            && (actual.unwrap_or(0.0) - expected.unwrap_or(0.0)).abs() < tolerance,
        "actual {actual:?}, expected {expected:?} within a tolerance of {tolerance}"
    );
}

#[track_caller]
fn assert_walkable(floor: &BitPlane, path: &Path, endpoints: [Point; 2], moves: Moves) {
    let cells: Vec<Point> = path.cells().collect();
    assert_eq!([cells[0], cells[cells.len() - 1]], endpoints);
    let get_direction = |a: Point, b: Point| (b.x - a.x, b.y - a.y);
    assert!(
        cells
            .windows(3)
            .all(|triple| get_direction(triple[0], triple[1]) == get_direction(triple[1], triple[2])
                || path.get_corners().contains(&triple[1]))
    );
    for (a, b) in cells.iter().zip(&cells[1..]) {
        let (dx, dy) = (a.x.abs_diff(b.x), a.y.abs_diff(b.y));
        assert!(if moves == Moves::Four { dx + dy == 1 } else { dx.max(dy) == 1 });
        assert!(floor.get(b.x, b.y) && floor.get(a.x, b.y) && floor.get(b.x, a.y));
    }
}

#[test]
fn paths_are_walkable_and_match_reference_length() {
    let mut rng = create_rng(1);
    for seed in 0..150 {
        let floor = match seed % 3 {
            0 => generate_floor(&create_generator("cave-dense", &[]), seed),
            _ => generate_random_plane(&mut rng),
        };
        for moves in [Moves::Four, Moves::Octile] {
            let mut pathfinder = Pathfinder::new(&floor, moves).unwrap();
            for _ in 0..25 {
                let [from, to] = [(); 2].map(|()| sample_point(&mut rng, floor.rect()));
                let path = pathfinder.path(from, to);
                let expected = compute_reference_length(&floor, from, to, moves);
                assert_close(path.as_ref().map(Path::length), expected, 1e-6);
                if let Some(path) = &path {
                    assert_walkable(&floor, path, [from, to], moves);
                }
            }
        }
    }
}

#[test]
fn diagonal_moves_do_not_cut_corners() {
    let mut pathfinder = Pathfinder::new(&parse_plane("... .#. ..."), Moves::Octile).unwrap();
    assert_eq!(pathfinder.path(Point::new(0, 0), Point::new(2, 2)).unwrap().length(), 4.0);
    assert_eq!(pathfinder.path(Point::new(0, 0), Point::new(i64::MAX, i64::MIN)), None);
}

#[test]
fn distance_maps_match_nearest_source_distance() {
    let mut rng = create_rng(2);
    let mut distances = Distances::default();
    for_each_simd_level(|| {
        for _ in 0..40 {
            let floor = generate_random_plane(&mut rng);
            let sources: Vec<Point> =
                (0..rng.random_range(0..4)).map(|_| sample_point(&mut rng, floor.rect())).collect();
            let sources = [&sources[..], &sources[..]].concat();
            distances.compute_distances(&floor, sources.clone()).unwrap();
            let octile = octile_distances(&floor, sources.clone()).unwrap();
            for cell in (0..15).map(|_| sample_point(&mut rng, floor.rect())) {
                let get_min_distance = |moves| {
                    sources
                        .iter()
                        .filter_map(|&source| compute_reference_length(&floor, source, cell, moves))
                        .reduce(f64::min)
                };
                assert_close(
                    distances.get(cell.x, cell.y).map(f64::from),
                    get_min_distance(Moves::Four),
                    1e-9,
                );
                assert_close(
                    octile.get_value(cell.x, cell.y).map(f64::from).filter(|distance| distance.is_finite()),
                    get_min_distance(Moves::Octile),
                    1e-3,
                );
            }
            let reached =
                iter_cells(floor.rect()).filter_map(|(x, y)| Some((Point::new(x, y), distances.get(x, y)?)));
            assert_eq!(distances.farthest(), reached.min_by_key(|&(_, steps)| std::cmp::Reverse(steps)));
        }
    });
}

#[test]
fn distance_step_measures_from_walls_planes_and_points() {
    let recipe_prefix = "size = [70, 40]\nkeep = ['floor', 's', 'distance']\nstep = [{op='fill'}, {op='automaton'}, {op='fill', id='s', into='s', wall=0.995}";
    for options in ["max=3", "from='s', max=12", "at=[-5, 9]"] {
        let map = create_generator(&format!("{recipe_prefix}, {{op='distance', {options}}}]"), &[])
            .generate(1)
            .unwrap();
        let floor = map.floor().unwrap();
        let [plane_distances, point_distances] = [
            map.plane("s").unwrap().cells().collect(),
            vec![nearest_floor(floor, Point::new(-5, 9)).unwrap()],
        ]
        .map(|sources| Distances::of(floor, sources).unwrap());
        for (x, y) in iter_cells(map.rect()) {
            let walls = iter_cells(Rect::new(-3, -3, 7, 7)).filter(|(dx, dy)| !floor.get(x + dx, y + dy));
            let expected = match options {
                "max=3" => walls.map(|(dx, dy)| (dx.abs() + dy.abs()) as u32).fold(3, u32::min),
                "at=[-5, 9]" => point_distances.get(x, y).unwrap_or(1 << 24),
                _ => plane_distances.get(x, y).unwrap_or(12).min(12),
            };
            assert_eq!(
                map.field("distance").unwrap().get_value(x, y),
                Some(expected as f32),
                "{options} at {x},{y}"
            );
        }
    }
}

#[test]
fn cheapest_paths_match_dijkstra_over_material_costs() {
    let map = create_generator("mine", &[]).generate(1).unwrap();
    let mut rng = create_rng(3);
    let materials = map.materials("material").unwrap();
    let get_material_cost =
        |material: &delvegen::Material| (material.name != "bedrock").then_some(5 + material.hardness);
    let get_cell_cost = |x, y| materials.get_material(x, y).and_then(get_material_cost);
    for iteration in 0..60 {
        let [from, to] = [(); 2].map(|()| sample_point(&mut rng, map.rect()));
        let (moves, offsets) = if iteration % 2 == 0 {
            (Moves::Four, &NEIGHBORS_4[..])
        } else {
            (Moves::Octile, &NEIGHBORS_8[..])
        };
        let list_successors = |&(x, y): &(i64, i64)| {
            let try_move = move |&(dx, dy): &(i64, i64)| {
                let entry_cost = get_cell_cost(x + dx, y)
                    .and(get_cell_cost(x, y + dy))
                    .and(get_cell_cost(x + dx, y + dy))?;
                Some((
                    (x + dx, y + dy),
                    u64::from(entry_cost) * if dx * dy == 0 { 1_000_000_000 } else { 1_414_213_562 },
                ))
            };
            offsets.iter().filter_map(try_move)
        };
        let expected =
            pathfinding::prelude::dijkstra(&(from.x, from.y), list_successors, |&cell| cell == (to.x, to.y));
        let expected =
            expected.filter(|_| get_cell_cost(from.x, from.y).is_some()).map(|(_, total)| total as f64 / 1e9);
        let actual = cheapest_path_over(materials, (from, to), moves, get_material_cost);
        assert_close(actual.as_ref().map(|actual| actual.1), expected, 1e-3);
        let passable = BitPlane::from_fn(map.rect(), |x, y| get_cell_cost(x, y).is_some()).unwrap();
        if let Some((path, _)) = &actual {
            assert_walkable(&passable, path, [from, to], moves);
        }
    }
}

#[test]
fn nearest_floor_clearance_and_chokepoints_match_definitions() {
    let mut rng = create_rng(4);
    for _ in 0..80 {
        let plane = generate_random_plane(&mut rng);
        for _ in 0..10 {
            let target = sample_point(&mut rng, Rect::new(-300, -300, 900, 600));
            assert_eq!(
                nearest_floor(&plane, target),
                plane.cells().min_by_key(|cell| (cell.x - target.x).pow(2) + (cell.y - target.y).pow(2))
            );
        }
        let corner = plane.rect().get_origin();
        let floor = plane.crop_to_rect(Rect::new(corner.x, corner.y, 17, 12)).unwrap();
        let clearances = clearance(&floor).unwrap();
        let chokepoint_plane = chokepoints(&floor).unwrap();
        let region_count = count_regions(&floor);
        for (x, y) in iter_cells(floor.rect()) {
            let side = (1..)
                .take_while(|&side| iter_cells(Rect::new(x, y, side, side)).all(|(x, y)| floor.get(x, y)))
                .count();
            assert_eq!(clearances.get_value(x, y), Some(side as f32));
            let mut blocked = floor.clone();
            blocked.set(x, y, false);
            assert_eq!(chokepoint_plane.get(x, y), count_regions(&blocked) > region_count);
        }
    }
    let maze = generate_floor(&create_generator("maze", &["size=513x513"]), 1);
    assert!(chokepoints(&maze).unwrap().count() * 10 > maze.count() * 9);
}

/// Returns whether the segment between the centres of `from` and `to` is unobstructed. The segment may be
/// tangent to walls if those walls are all on the same side of it.
fn is_segment_clear(floor: &BitPlane, from: Point, to: Point) -> bool {
    let (dx, dy) = (to.x - from.x, to.y - from.y);
    let step_count = dx.abs().max(dy.abs());
    [0, 1].into_iter().any(|bias| {
        let interpolate_offset =
            |delta: i64, step: i64| (2 * delta * step + step_count - bias).div_euclid(2 * step_count);
        (1..step_count).all(|step| {
            floor.get(from.x + interpolate_offset(dx, step), from.y + interpolate_offset(dy, step))
        })
    })
}

/// Returns whether the segment between `from` and `to` crosses a segment that connects the centres of two
/// diagonally adjacent walls.
fn crosses_diagonal_gap(floor: &BitPlane, from: Point, to: Point) -> bool {
    let get_orientation =
        |a: Point, b: Point, c: Point| ((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)).signum();
    let pairs = iter_cells(floor.rect())
        .flat_map(|(x, y)| [-1, 1].map(|dx| (Point::new(x, y), Point::new(x + dx, y + 1))));
    pairs.filter(|(a, b)| !floor.get(a.x, a.y) && !floor.get(b.x, b.y)).any(|(a, b)| {
        get_orientation(from, to, a) * get_orientation(from, to, b) < 0
            && get_orientation(a, b, from) * get_orientation(a, b, to) < 0
    })
}

#[test]
fn visibility_is_symmetric_and_field_of_view_matches_line_of_sight() {
    let mut rng = create_rng(5);
    for iteration in 0..180 {
        let floor = BitPlane::from_fn(Rect::new(-9, 4, 31, 23), |_, _| {
            rng.random_bool([0.7, 0.9, 0.97][iteration % 3])
        })
        .unwrap();
        let viewpoint = sample_point(&mut rng, floor.rect());
        let sight = Sight { block_diagonals: iteration % 2 == 1 };
        let radius = [0, 7, u32::MAX, u32::MAX][iteration / 6 % 4];
        let visible = sight.compute_field_of_view(&floor, viewpoint, radius).unwrap();
        for cell in iter_cells(floor.rect().with_margin(1)).map(|(x, y)| Point::new(x, y)) {
            let is_in_radius = ((cell.x - viewpoint.x).pow(2) + (cell.y - viewpoint.y).pow(2)) as u64
                <= u64::from(radius).pow(2);
            let is_visible = sight.is_visible(&floor, viewpoint, cell);
            assert_eq!(
                visible.get(cell.x, cell.y),
                is_in_radius && is_visible,
                "{sight:?}, {viewpoint:?} to {cell:?} in\n{floor}"
            );
            if floor.get(cell.x, cell.y) {
                let expected = is_segment_clear(&floor, viewpoint, cell)
                    && !(sight.block_diagonals && crosses_diagonal_gap(&floor, viewpoint, cell));
                assert_eq!(is_visible, expected, "{sight:?}, {viewpoint:?} to {cell:?} in\n{floor}");
            }
        }
    }
    let enclosed_view = Sight { block_diagonals: true }.compute_field_of_view(
        &parse_plane("### #.# ##."),
        Point::new(1, 1),
        9,
    );
    assert_eq!(enclosed_view.unwrap(), parse_plane("... ... ..#"));
    assert!(line_of_sight(&parse_plane("#.#"), Point::new(0, 0), Point::new(2, 0)));
    let rooms = parse_plane("####### #...#.# #...#.# #######");
    assert_eq!(
        field_of_view(&rooms, Point::new(1, 1), 99).unwrap(),
        parse_plane(".....## .....## .....## .....##")
    );
}

#[test]
fn scenarios_are_distinct_uniformly_distributed_and_optimal() {
    for preset in ["obstacles", "room-grid", "maze-wide", "warehouse", "maze", "cave", "hills"] {
        let floor = generate_floor(&create_generator(preset, &[]), 1);
        let pairs = generate_scenarios(&floor, 300, 1).unwrap();
        let agents = generate_agent_scenarios(&floor, 60, 1).unwrap();
        for row in pairs.iter().step_by(3).chain(&agents).step_by(select_for_sweep(4, 1)) {
            assert_close(
                Some(row.length),
                compute_reference_length(&floor, row.start, row.goal, Moves::Octile),
                1e-6,
            );
            assert_ne!(row.start, row.goal);
        }
        assert_eq!(pairs.iter().map(|row| (row.start, row.goal)).collect::<HashSet<_>>().len(), 300);
        assert_eq!(
            agents.iter().flat_map(|row| [(0, row.start), (1, row.goal)]).collect::<HashSet<_>>().len(),
            120
        );
        let get_quadrant = |cell: Point| {
            (2 * cell.x as u64 / floor.rect().width(), 2 * cell.y as u64 / floor.rect().height())
        };
        for quadrant in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            assert!(
                pairs.iter().filter(|row| get_quadrant(row.start) == quadrant).count() > 20,
                "{preset}: expected more than 20 start cells in quadrant {quadrant:?}"
            );
        }
        let bucket_count = pairs[299].get_bucket() + 1;
        for (index, row) in pairs.iter().enumerate() {
            assert!(
                row.get_bucket().abs_diff(index as u64 * bucket_count / 300) <= 2 + bucket_count / 150,
                "{preset}: the bucket of row {index} deviates from a uniform distribution"
            );
        }
    }
}

#[test]
fn scenario_count_is_limited_by_available_cell_pairs() {
    let floor = parse_plane("... ... ...");
    assert_eq!(
        (
            generate_scenarios(&floor, 72, 1).unwrap().len(),
            generate_agent_scenarios(&floor, 9, 1).unwrap().len()
        ),
        (72, 9)
    );
    assert!(matches!(generate_scenarios(&floor, 73, 1), Err(delvegen::CoreError::TooFewCells(_))));
    assert!(
        generate_agent_scenarios(&floor, 10, 1)
            .unwrap_err()
            .to_string()
            .contains("10 agents on the 9 floor cells")
    );
    assert!(generate_scenarios(&parse_plane("##"), 1, 1).is_err());
    assert_eq!(generate_scenarios(&parse_plane(&".".repeat(30)), 870, 1).unwrap().len(), 870);
}

#[test]
#[ignore = "requires the environment variable MOVINGAI, a directory of published .map and .scen files"]
fn published_lengths_are_reproduced_to_printed_precision() {
    let file_pairs = find_scenario_files(std::env::var("MOVINGAI").unwrap().as_ref());
    assert!(!file_pairs.is_empty());
    for (map_path, scenario_path) in file_pairs {
        let floor = read_floor(map_path).unwrap();
        let mut pathfinder = Pathfinder::new(&floor, Moves::Octile).unwrap();
        let text = std::fs::read_to_string(&scenario_path).unwrap();
        let printed = text.lines().skip(1).filter_map(|row| row.split_whitespace().last());
        for (row, printed) in read_scenarios(&scenario_path, floor.rect()).unwrap().iter().zip(printed) {
            let decimal_places =
                printed.split_once('.').map_or(0, |(_, decimal_places)| decimal_places.len());
            let path = pathfinder.path(row.start, row.goal).unwrap();
            // Files with 8 decimal places use 1.414213562 for the square root of 2. Older files use the `f32`
            // value.
            let sqrt_2 =
                if decimal_places == 8 { 1_414_213_562.0 / 1e9 } else { f64::from(std::f32::consts::SQRT_2) };
            let diagonal_count =
                path.cells().zip(path.cells().skip(1)).filter(|(a, b)| a.x != b.x && a.y != b.y).count();
            let length = path.length() - diagonal_count as f64 * (std::f64::consts::SQRT_2 - sqrt_2);
            assert_eq!(format!("{length:.decimal_places$}"), printed, "{}: {row:?}", scenario_path.display());
        }
    }
}
