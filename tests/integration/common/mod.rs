//! Naive reference implementations and helper functions shared by the tests.
#![allow(dead_code)]

pub mod dungeon;
pub mod level;
pub mod oracle;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use delvegen::paths::Moves;
use delvegen::{BitPlane, Generator, Layer, Map, Point, Recipe, Rect, SimdLevel};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub type TestRng = Xoshiro256PlusPlus;

pub const NEIGHBORS_4: [(i64, i64); 4] = [(1, 0), (-1, 0), (0, 1), (0, -1)];
pub const NEIGHBORS_8: [(i64, i64); 8] =
    [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)];

pub fn create_rng(seed: u64) -> TestRng {
    TestRng::seed_from_u64(seed)
}

/// Runs `test` once at each SIMD level that this CPU supports.
pub fn for_each_simd_level(mut test: impl FnMut()) {
    static SIMD_LEVEL_LOCK: Mutex<()> = Mutex::new(());
    let _guard = SIMD_LEVEL_LOCK.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    for level in SimdLevel::ALL {
        level.set_as_max_level();
        if SimdLevel::get_current() == level {
            test();
        }
    }
}

pub fn iter_cells(rect: Rect) -> impl Iterator<Item = (i64, i64)> {
    rect.ys().flat_map(move |y| rect.xs().map(move |x| (x, y)))
}

/// Generates a plane with a random density and origin. Its width is often at a 64-bit word boundary.
pub fn generate_random_plane(rng: &mut TestRng) -> BitPlane {
    let widths = [1, 2, 63, 64, 65, 127, 128, 129, 511, 512, 600];
    let width =
        if rng.random() { widths[rng.random_range(0..widths.len())] } else { rng.random_range(1..150) };
    let rect =
        Rect::new(rng.random_range(-200..200), rng.random_range(-200..200), width, rng.random_range(1..40));
    let density = [0.0, 0.05, 0.3, 0.5, 0.6, 0.8, 0.97, 1.0][rng.random_range(0..8)];
    BitPlane::from_fn(rect, |_, _| rng.random_bool(density)).unwrap()
}

pub fn parse_plane(text: &str) -> BitPlane {
    let rows: Vec<&[u8]> = text.split_whitespace().map(str::as_bytes).collect();
    let rect = Rect::new(0, 0, rows[0].len() as u64, rows.len() as u64);
    BitPlane::from_fn(rect, |x, y| rows[y as usize][x as usize] == b'.').unwrap()
}

/// Returns the cells of each connected region of `plane`, with `offsets` as the neighbourhood. Regions are in
/// the row-major order of their first cells.
pub fn find_regions_by_flood_fill(plane: &BitPlane, offsets: &[(i64, i64)]) -> Vec<Vec<(i64, i64)>> {
    let mut unvisited = plane.clone();
    let mut regions = Vec::new();
    for start in iter_cells(plane.rect()) {
        let mut region = Vec::new();
        let mut stack = vec![start];
        while let Some((x, y)) = stack.pop() {
            if unvisited.get(x, y) {
                unvisited.set(x, y, false);
                region.push((x, y));
                stack.extend(offsets.iter().map(|(dx, dy)| (x + dx, y + dy)));
            }
        }
        if !region.is_empty() {
            regions.push(region);
        }
    }
    regions
}

pub fn count_regions(plane: &BitPlane) -> usize {
    find_regions_by_flood_fill(plane, &NEIGHBORS_4).len()
}

/// Returns the length of a shortest path between `from` and `to`, computed by the `pathfinding` crate's A*.
pub fn compute_reference_length(floor: &BitPlane, from: Point, to: Point, moves: Moves) -> Option<f64> {
    const STRAIGHT_COST: u64 = 1 << 32;
    const DIAGONAL_COST: u64 = 6_074_001_000;
    let offsets = if moves == Moves::Four { &NEIGHBORS_4[..] } else { &NEIGHBORS_8[..] };
    let list_successors = |&(x, y): &(i64, i64)| {
        let is_open = move |(dx, dy): &&(i64, i64)| {
            floor.get(x + dx, y + dy) && (dx * dy == 0 || floor.get(x + dx, y) && floor.get(x, y + dy))
        };
        offsets
            .iter()
            .filter(is_open)
            .map(move |(dx, dy)| ((x + dx, y + dy), if dx * dy == 0 { STRAIGHT_COST } else { DIAGONAL_COST }))
    };
    let estimate_cost = |&(x, y): &(i64, i64)| {
        let (dx, dy) = (x.abs_diff(to.x), y.abs_diff(to.y));
        dx.abs_diff(dy) * STRAIGHT_COST + dx.min(dy) * DIAGONAL_COST
    };
    let result = pathfinding::prelude::astar(&(from.x, from.y), list_successors, estimate_cost, |&cell| {
        cell == (to.x, to.y)
    });
    result.filter(|_| floor.get(from.x, from.y)).map(|(_, cost)| cost as f64 / STRAIGHT_COST as f64)
}

/// Returns a `(map_path, scenario_path)` pair for each `.scen` file under `directory`, recursively. The map
/// is the `.map` file in the same directory whose stem is a prefix of the scenario's file name.
pub fn find_scenario_files(directory: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let filter_by_extension = |extension: &'static str| {
        paths.iter().filter(move |path| path.extension().is_some_and(|actual| actual == extension))
    };
    let find_map_path = |scenario_path: &Path| {
        filter_by_extension("map")
            .find(|map| scenario_path.to_str().unwrap().starts_with(map.with_extension("").to_str().unwrap()))
    };
    let direct_pairs = filter_by_extension("scen")
        .map(|scenario_path| (find_map_path(scenario_path).unwrap().clone(), scenario_path.clone()));
    direct_pairs
        .chain(paths.iter().filter(|path| path.is_dir()).flat_map(|path| find_scenario_files(path)))
        .collect()
}

/// Loads `source`, which is a preset name or TOML text, and applies `overrides`. The override `size=WxH` sets
/// the size.
pub fn load_recipe(source: &str, overrides: &[&str]) -> Recipe {
    let mut recipe = if source.contains('=') { source.parse() } else { Recipe::preset(source) }.unwrap();
    for assignment in overrides {
        match assignment.strip_prefix("size=") {
            Some(size) => recipe.size = size.parse().unwrap(),
            None => recipe.set(assignment).unwrap(),
        }
    }
    recipe
}

pub fn create_generator(source: &str, overrides: &[&str]) -> Generator {
    Generator::new(&load_recipe(source, overrides)).unwrap()
}

/// Creates a generator from the steps of `recipe` that precede the step named `id`.
pub fn create_prefix_generator(recipe: &Recipe, id: &str) -> Generator {
    let steps = recipe.iter_steps().take_while(|(step, _)| *step != id);
    Generator::new(
        &steps.fold(Recipe::new(recipe.size), |prefix, (id, step)| prefix.with_named_step(id, step.clone())),
    )
    .unwrap()
}

pub fn generate_floor(generator: &Generator, seed: u64) -> BitPlane {
    generator.generate(seed).unwrap().floor().unwrap().clone()
}

/// Returns the cells of every layer within `rect` as bit patterns, so that they compare exactly.
pub fn collect_cell_bits(map: &Map, rect: Rect) -> Vec<u32> {
    let get_bits = |layer: Layer, x, y| match layer {
        Layer::Plane(plane) => plane.get(x, y).into(),
        Layer::Materials(materials) => materials.get_index(x, y).unwrap().into(),
        Layer::Field(field) => field.get_value(x, y).unwrap().to_bits(),
    };
    map.layers().flat_map(|(_, layer)| iter_cells(rect).map(move |(x, y)| get_bits(layer, x, y))).collect()
}

pub fn compute_mean_and_deviation(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let values: Vec<f64> = values.into_iter().collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

pub fn compute_correlation(pairs: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let (a, b): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
    let ((mean_a, deviation_a), (mean_b, deviation_b)) =
        (compute_mean_and_deviation(a.clone()), compute_mean_and_deviation(b.clone()));
    a.iter().zip(&b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>()
        / a.len() as f64
        / deviation_a
        / deviation_b
}

/// Returns `sweep_value` if `DELVEGEN_SWEEP` is set, and otherwise `quick_value`.
pub fn select_for_sweep<T>(quick_value: T, sweep_value: T) -> T {
    if std::env::var_os("DELVEGEN_SWEEP").is_some() { sweep_value } else { quick_value }
}

/// Returns the seeds with which each preset is tested.
pub fn get_preset_seeds() -> std::ops::Range<u64> {
    get_sweep_seeds(select_for_sweep(100, 500))
}

/// Returns the range `0..seed_count`. If `DELVEGEN_SWEEP` is set, `seed_count` is multiplied by its value.
pub fn get_sweep_seeds(seed_count: u64) -> std::ops::Range<u64> {
    0..seed_count * std::env::var("DELVEGEN_SWEEP").map_or(1, |factor| factor.parse().unwrap())
}

/// Asserts that `actual` has exactly the rows of a golden file in `tests`.
pub fn assert_matches_golden(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name);
    let may_append = std::env::var_os("DELVEGEN_REPIN").is_some();
    if let Err(message) = compare_with_golden(&path, actual, may_append) {
        panic!("{name}: {message}");
    }
}

/// Checks that every row of the golden file at `path` is in `actual`. Any other row of `actual` is appended
/// if `may_append` is set and is otherwise an error, so existing rows are never changed or removed.
pub fn compare_with_golden(path: &Path, actual: &str, may_append: bool) -> Result<(), String> {
    let golden = std::fs::read_to_string(path).unwrap();
    let find_missing = |rows: &str, within: &str| -> String {
        let is_missing = |row: &&str| !within.lines().any(|other| other == *row);
        rows.lines().filter(is_missing).map(|row| format!("{row}\n")).collect()
    };
    let changed = find_missing(&golden, actual);
    let added = find_missing(actual, &golden);
    if !changed.is_empty() {
        return Err(format!("released output changed; expected:\n{changed}actual:\n{added}"));
    }
    if !added.is_empty() {
        if !may_append {
            return Err(format!("set DELVEGEN_REPIN=1 to append these rows:\n{added}"));
        }
        std::fs::write(path, golden + &added).unwrap();
    }
    Ok(())
}

/// Exports `plane` as the floor of a map, in the format of the path's extension.
pub fn save_plane(plane: &BitPlane, path: impl AsRef<std::path::Path>) -> delvegen::Result<()> {
    delvegen::formats::Export::default()
        .save(&delvegen::Map::from(plane.clone()), plane.rect(), path)
        .map(drop)
}
