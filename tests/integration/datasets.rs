//! Tests of measures, requirements and batches.

use std::collections::{HashMap, HashSet};
use std::fs;

use delvegen::formats::Format;
use delvegen::{Batch, BatchDestination, BitPlane, Error, Generator, Measure, Point, Rect, Survey};

use crate::common::*;

fn compute_measure(floor: &BitPlane, measure: Measure) -> f64 {
    Survey::from_floor(floor).unwrap().compute_measure(measure)
}

#[test]
fn measures_match_reference_definitions() {
    let mut rng = create_rng(1);
    for_each_simd_level(|| {
        for iteration in 0..120 {
            let floor = if iteration % 4 == 0 {
                generate_floor(&create_generator("maze", &["maze.braid=0.5"]), iteration)
            } else {
                generate_random_plane(&mut rng)
            };
            let rect = floor.rect();
            let is_floor = |(x, y)| floor.get(x, y);
            let count_matching = |predicate: &dyn Fn(i64, i64) -> bool| {
                floor.cells().filter(|cell| predicate(cell.x, cell.y)).count() as f64
            };
            let is_in_2x2_block = |x: i64, y: i64| {
                iter_cells(Rect::new(x - 1, y - 1, 2, 2))
                    .any(|(x, y)| iter_cells(Rect::new(x, y, 2, 2)).all(is_floor))
            };
            let get_corridor_length = |Point { x, y }, (dx, dy): (i64, i64)| {
                let line = (0..).map(|step| (x + step * dx, y + step * dy));
                line.take_while(|&(x, y)| {
                    floor.get(x, y) && !floor.get(x + dy, y + dx) && !floor.get(x - dy, y - dx)
                })
                .count()
            };
            let mut walls = floor
                .crop_to_rect(Rect::new(
                    rect.get_origin().x - 1,
                    rect.get_origin().y - 1,
                    rect.width() + 2,
                    rect.height() + 2,
                ))
                .unwrap();
            walls.invert();
            let expected = [
                floor.count() as f64 / rect.count_cells() as f64,
                count_matching(&|x, y| {
                    NEIGHBORS_4.iter().filter(|(dx, dy)| floor.get(x + dx, y + dy)).count() == 1
                }),
                count_matching(&|x, y| !is_in_2x2_block(x, y)) / floor.count().max(1) as f64,
                floor
                    .cells()
                    .map(|cell| get_corridor_length(cell, (1, 0)).max(get_corridor_length(cell, (0, 1))))
                    .max()
                    .unwrap_or(0) as f64,
                count_regions(&floor) as f64,
                find_regions_by_flood_fill(&walls, &NEIGHBORS_8).len() as f64 - 1.0,
            ];
            for (measure_kind, expected) in Measure::ALL.into_iter().zip(expected) {
                assert_eq!(compute_measure(&floor, measure_kind), expected, "{measure_kind} of\n{floor}");
            }
        }
    });
    let bent_corridor = parse_plane("....#. ###.## ....##");
    assert_eq!(
        [Measure::PathLength, Measure::Detour]
            .map(|measure_kind| compute_measure(&bent_corridor, measure_kind)),
        [8.0, 4.0]
    );
}

#[test]
fn maps_meet_requirements_and_passing_seeds_are_unchanged() {
    let unconstrained = create_generator("cave-dense", &[]);
    let constrained = create_generator(
        "cave-dense",
        &[
            "require.floor_share.min=0.42",
            "require.floor_share.max=0.46",
            "require.loops={ min = 3 }",
            "require.path_length.max=190",
        ],
    );
    let meets_requirements = |floor: &BitPlane| {
        (0.42..=0.46).contains(&compute_measure(floor, Measure::FloorShare))
            && compute_measure(floor, Measure::Loops) >= 3.0
            && compute_measure(floor, Measure::PathLength) <= 190.0
    };
    let maps: Vec<BitPlane> = (0..100).map(|seed| generate_floor(&constrained, seed)).collect();
    assert!(maps.iter().all(meets_requirements));
    assert_eq!(
        maps.iter().map(BitPlane::to_string).collect::<HashSet<_>>().len(),
        100,
        "expected 100 distinct maps, but a retry reproduced the map of another seed"
    );
    let passing_seeds = (0..100)
        .filter(|&seed| meets_requirements(&generate_floor(&unconstrained, seed)))
        .inspect(|&seed| assert_eq!(generate_floor(&unconstrained, seed), maps[seed as usize]));
    assert!((1..60).contains(&passing_seeds.count()));
    let window = Rect::new(30, 20, 9, 9);
    let reloaded = create_generator(&constrained.get_recipe().to_toml().unwrap(), &[]);
    assert_eq!(reloaded.window(7, window).unwrap().floor().unwrap(), &maps[7].crop_to_rect(window).unwrap());
}

#[test]
fn unmet_requirement_error_reports_observed_range() {
    let generator = create_generator(
        "cave",
        &["require.floor_share=[0.58, 1]", "require.dead_ends=500", "require.tries=50"],
    );
    let error = generator.generate(1).unwrap_err();
    let Error::RequirementNotMet(delvegen::RequirementNotMet {
        requirement, failure_count, value_range, ..
    }) = error
    else {
        panic!("expected `Error::RequirementNotMet`, got: {error}")
    };
    assert!(
        requirement.measure == Measure::DeadEnds
            && (26..50).contains(&failure_count)
            && value_range[0] < value_range[1]
            && value_range[1] < 100.0
    );
    assert!(error.to_string().contains("dead_ends = [500, 500]"));
}

/// Runs `batch` into a temporary `.npy` file. Returns the array data and the rows of the manifest.
fn run_batch(
    batch: &Batch,
    generator: &Generator,
    packed: bool,
) -> Result<(Vec<u8>, Vec<Vec<String>>), Error> {
    let directory = tempfile::tempdir().unwrap();
    let result = batch.write_files(
        generator,
        BatchDestination::Array { path: &directory.path().join("a.npy"), packed },
        |_| {},
    );
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), if result.is_ok() { 3 } else { 0 });
    result?;
    let rows = fs::read_to_string(directory.path().join("a.manifest.csv")).unwrap();
    let rows = rows.lines().skip(1).map(|row| row.split(',').map(String::from).collect()).collect();
    Ok((fs::read(directory.path().join("a.npy")).unwrap()[128..].to_vec(), rows))
}

fn create_unique_batch(seed: u64, count: u64) -> Batch {
    let mut batch = Batch::new(seed, count);
    batch.unique = true;
    batch
}

#[test]
fn batch_maps_match_their_seeds_and_index_ranges_concatenate() {
    let generator = create_generator("cave", &["size=67x20"]);
    let (cells, rows) = run_batch(&Batch::new(1, 900), &generator, false).unwrap();
    assert_eq!((cells.len(), rows.len()), (900 * 67 * 20, 900));
    for (bytes, row) in cells.chunks(67 * 20).zip(&rows) {
        let map = generator.generate(row[2].as_str()).unwrap();
        assert!(bytes.iter().map(|&byte| u32::from(byte)).eq(collect_cell_bits(&map, map.rect())));
        assert_eq!(row[10].parse::<f64>().unwrap(), compute_measure(map.floor().unwrap(), Measure::Loops));
    }
    let mut tail_batch = Batch::new(1, 300);
    tail_batch.first = 600;
    assert!(run_batch(&tail_batch, &generator, false).unwrap().0 == cells[600 * 67 * 20..]);
    assert_eq!(run_batch(&Batch::new(1, 900), &generator, true).unwrap().1, rows);
}

#[test]
fn unique_batch_keeps_first_distinct_maps_at_any_thread_count() {
    let generator = create_generator("maze", &["size=9x9", "maze.algorithm=wilson"]);
    let run_with_threads = |thread_count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .build()
            .unwrap()
            .install(|| run_batch(&create_unique_batch(1, 40_000), &generator, true).unwrap())
    };
    let (cells, rows) = run_with_threads(1);
    assert!(run_with_threads(3) == (cells.clone(), rows));
    let candidates = run_batch(&Batch::new(1, 60_000), &generator, true).unwrap().0;
    let mut seen_maps = HashSet::new();
    assert!(candidates.chunks(18).filter(|map| seen_maps.insert(*map)).take(40_000).eq(cells.chunks(18)));
}

#[test]
fn unique_batch_fails_when_distinct_maps_are_exhausted() {
    // A 3x3 grid has 192 spanning trees.
    let generator = create_generator("maze", &["size=7x7", "maze.algorithm=wilson"]);
    assert_eq!(run_batch(&create_unique_batch(1, 192), &generator, false).unwrap().1.len(), 192);
    assert!(
        run_batch(&create_unique_batch(1, 193), &generator, false)
            .unwrap_err()
            .to_string()
            .contains("193 distinct maps were requested, but the recipe produced only 192")
    );
}

#[test]
fn identical_maps_get_same_split_across_batches() {
    let generator = create_generator("maze", &["size=9x9", "maze.algorithm=kruskal"]);
    let mut splits = HashMap::new();
    let mut repeat_count = 0;
    for seed in 0..2 {
        let (cells, rows) = run_batch(&create_unique_batch(seed, 10_000), &generator, false).unwrap();
        for (map, row) in cells.chunks(81).zip(&rows) {
            repeat_count += usize::from(
                splits
                    .insert(map.to_vec(), row[4].clone())
                    .inspect(|split| assert_eq!(*split, row[4]))
                    .is_some(),
            );
        }
        for (split, expected_fraction) in [("train", 0.8), ("validation", 0.1), ("test", 0.1)] {
            assert!(
                (rows.iter().filter(|row| row[4] == split).count() as f64 / 1e4 - expected_fraction).abs()
                    < 0.015
            );
        }
    }
    assert!(repeat_count > 500);
}

#[test]
fn interrupted_batch_is_marked_incomplete_and_preserves_old_files() {
    let directory = tempfile::tempdir().unwrap();
    let generator = create_generator("cave", &[]);
    let array_path = directory.path().join("a.npy");
    let maps_directory = directory.path().join("maps");
    let destinations = [
        BatchDestination::Array { path: &array_path, packed: false },
        BatchDestination::Directory { path: &maps_directory, format: Format::Png, scenarios: 0 },
    ];
    Batch::new(1, 2).write_files(&generator, destinations[0], |_| {}).unwrap();
    let read_output_files = || {
        ["npy", "manifest.csv", "manifest.json"]
            .map(|extension| fs::read(array_path.with_extension(extension)).unwrap())
    };
    let original_files = read_output_files();
    for destination in destinations {
        let run_interrupted = || {
            Batch::new(2, 5).write_files(&generator, destination, |_| std::panic::resume_unwind(Box::new(())))
        };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run_interrupted)).is_err());
    }
    assert!(
        read_output_files() == original_files
            && maps_directory.join("INCOMPLETE").exists()
            && !maps_directory.join("manifest.json").exists()
    );
    assert!(
        Batch::new(2, 5)
            .write_files(&generator, destinations[1], |_| {})
            .unwrap_err()
            .to_string()
            .contains("incomplete batch")
    );
}

#[test]
fn rotations_and_reflections_get_same_split() {
    let directory = tempfile::tempdir().unwrap();
    let [input_path, batch_path] = ["input.txt", "a.npy"].map(|name| directory.path().join(name));
    let find_split = |floor: &BitPlane, keep: &str, split_orientations| {
        fs::write(&input_path, floor.to_string()).unwrap();
        let steps = format!(
            "step = [{{ op = 'load', path = {input_path:?} }}, {{ op = 'distance', into = 'depth' }}]"
        );
        let mut batch = Batch::new(1, 1);
        batch.splits = [1, 1, 1];
        batch.split_orientations = split_orientations;
        let generator = create_generator(&format!("keep = ['{keep}']\n{steps}"), &[]);
        batch
            .write_files(&generator, BatchDestination::Array { path: &batch_path, packed: false }, |_| {})
            .unwrap();
        let manifest = fs::read_to_string(batch_path.with_extension("manifest.csv")).unwrap();
        manifest.lines().nth(1).unwrap().split(',').nth(4).unwrap().trim().to_owned()
    };
    let mut rng = create_rng(2);
    let mut all_splits = HashSet::new();
    let mut has_differing_splits = false;
    for (width, height) in [(11, 11), (64, 64), (65, 65), (7, 130), (128, 3), (70, 69)] {
        let floor =
            BitPlane::from_fn(Rect::new(0, 0, width, height), |_, _| rand::RngExt::random(&mut rng)).unwrap();
        let orient_floor = |index: u8| {
            let flip_coordinate = |is_flipped: bool, side: u64, coordinate: i64| {
                if is_flipped { side as i64 - 1 - coordinate } else { coordinate }
            };
            let get_cell = |x, y| {
                floor.get(
                    flip_coordinate(index & 1 == 1, width, x),
                    flip_coordinate(index & 2 == 2, height, y),
                )
            };
            if index < 4 {
                BitPlane::from_fn(floor.rect(), get_cell)
            } else {
                BitPlane::from_fn(Rect::new(0, 0, height, width), |x, y| get_cell(y, x))
            }
        };
        let collect_splits = |keep, split_orientations| -> HashSet<String> {
            (0..8).map(|index| find_split(&orient_floor(index).unwrap(), keep, split_orientations)).collect()
        };
        for keep in ["floor", "depth"] {
            let splits = collect_splits(keep, false);
            assert_eq!(splits.len(), 1, "{width}x{height}, {keep}");
            all_splits.extend(splits);
        }
        has_differing_splits |= collect_splits("floor", true).len() > 1;
    }
    assert!(all_splits.len() == 3 && has_differing_splits);
}

#[test]
fn manifest_escapes_spreadsheet_formulas() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    let steps = "step = [{ op = 'rooms', id = '@SUM(1,2)', count = 9, required = true }]";
    let generator = create_generator(
        &format!("size = [24, 24]\n{steps}\nfallback = {{ tries = 1, relax = ['@SUM(1,2).count'] }}"),
        &[],
    );
    Batch::new(1, 1)
        .write_files(&generator, BatchDestination::Array { path: &path, packed: false }, |_| {})
        .unwrap();
    let manifest = fs::read_to_string(path.with_extension("manifest.csv")).unwrap();
    assert!(
        manifest.ends_with(",\"'@SUM(1,2).count\"\n"),
        "expected an escaped formula in the last field of the manifest: {manifest}"
    );
}
