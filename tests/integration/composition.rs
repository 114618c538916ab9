//! Tests of `include`, `[variables]` and coarse layers.

use std::fs;
use std::path::PathBuf;

use delvegen::formats::Export;
use delvegen::live::{LiveWorld, Options};
use delvegen::steps::Noise;
use delvegen::store::{Bake, WorldFile};
use delvegen::{BitPlane, Generator, Recipe, Rect, Result, Size, check_invariance};

use crate::common::*;

const FILL_STEP: &str = "[[step]]\nop = 'fill'\n";
const FOREGROUND_OPTIONS: Options = Options { chunk: 16, margin: 32, budget: 64 << 20, background: false };

/// A temporary directory of recipes, of which `main.toml` is the outermost.
struct RecipeDirectory(tempfile::TempDir);

impl RecipeDirectory {
    fn new(files: &[(&str, &str)]) -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            directory.write_file(name, text);
        }
        directory
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write_file(&self, name: &str, text: &str) {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), text).unwrap();
    }

    fn read_recipe(&self) -> Result<Recipe> {
        Recipe::read(self.get_path("main.toml"))
    }

    /// Returns the error of parsing or planning, with paths relative to the directory.
    fn get_error_message(&self) -> String {
        let message = get_error_message(self.read_recipe());
        message.replace(self.0.path().to_str().unwrap(), "").replace(['/', '\\'], "")
    }
}

fn get_error_message(recipe: Result<Recipe>) -> String {
    recipe.and_then(|recipe| Generator::new(&recipe)).map(drop).unwrap_err().to_string()
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in: {text}");
}

#[test]
fn includes_equal_the_flat_recipe() {
    let base = "
        size = [9, 9]
        theme = 'snow'
        variables = { a = 1, b = 2 }
        require = { tries = 7, loops = [1, 3], floor_share = [0.1, 0.9] }
        tileset = { size = 8, margin = 1 }
        fallback = { tries = 3 }
        material = [{ name = 'air', solid = false }, { name = 'rock' }]
        kind = [{ name = 'shop', count = 2 }]
        style = [{ of = 'air' }]
        tier = [{ from = 1, variables.c = 4 }]
        step = [{ op = 'fill' }]";
    let main = "
        size = [40, 30]
        include = ['parts/left.toml', './right.toml']
        variables = { b = 5, c = 3 }
        require = { loops = { min = 4 } }
        tileset = { size = 32 }
        fallback = { relax = ['require.loops'] }
        material = [{ name = 'ore' }, { name = 'air', color = '#010203' }]
        kind = [{ name = 'shop' }, { name = 'vault' }]
        style = [{ of = 'ore' }]
        tier = [{ from = 2, fill.wall = 0.5 }]
        step = [{ op = 'connect' }]";
    let flat = "
        size = [40, 30]
        theme = 'snow'
        variables = { a = 1, b = 5, c = 3 }
        require = { tries = 7, floor_share = [0.1, 0.9], loops = { min = 4 } }
        tileset = { size = 32, margin = 1 }
        fallback = { tries = 3, relax = ['require.loops'] }
        material = [{ name = 'air', solid = false, color = '#010203' }, { name = 'rock' }, { name = 'ore' }]
        kind = [{ name = 'shop', count = 2 }, { name = 'vault' }]
        style = [{ of = 'air' }, { of = 'ore' }]
        tier = [{ from = 1, variables.c = 4 }, { from = 2, fill.wall = 0.5 }]
        step = [{ op = 'fill' }, { op = 'automaton' }, { op = 'cull' }, { op = 'connect' }]";
    let directory = RecipeDirectory::new(&[
        ("base.toml", base),
        ("parts/left.toml", "include = '../base.toml'\nstep = [{ op = 'automaton' }]"),
        ("right.toml", "include = 'base.toml'\nstep = [{ op = 'cull' }]"),
        ("main.toml", main),
    ]);
    assert_eq!(
        directory.read_recipe().unwrap().to_toml().unwrap(),
        load_recipe(flat, &[]).to_toml().unwrap()
    );
    assert_eq!(
        load_recipe("include = ['cave', 'cave']", &[]).to_toml().unwrap(),
        load_recipe("cave", &[]).to_toml().unwrap()
    );
}

#[test]
fn include_errors_name_the_file_and_line() {
    let include = "include = 'base.toml'\n";
    for (base, main, expected) in [
        ("\n[[step]]\nop = 'fill'\nwall = 7", include, "base.toml:4: step `fill`: `wall`"),
        ("\n\n[[step]]\nop = 'cull'", include, "base.toml:4: step `cull`: "),
        ("\n[[tier]]\nfrom = 1\nfill.wall = 7", &format!("{include}{FILL_STEP}"), "base.toml:2: step `fill`"),
        ("\nsize = ", include, "base.toml:2: "),
        (
            FILL_STEP,
            &format!("{include}{FILL_STEP}"),
            "main.toml:3: step `fill`: `id` = \"fill\" is also the id of an earlier step (base.toml:2)",
        ),
        (
            "material = [{ name = 'a' }]",
            &format!("{include}material = [{{ name = 'a' }}, {{ name = 'a' }}]\n{FILL_STEP}"),
            "duplicate material",
        ),
        (
            "revision = 1",
            &format!("{include}revision = 2"),
            "main.toml:2: `revision` = 2 conflicts with `revision` = 1 (base.toml:1)",
        ),
        ("include = './main.toml'", include, "cycle: main.toml -> base.toml -> main.toml"),
        ("", "include = [\n'cave',\n'absent.toml']", "main.toml:3: cannot include \"absent.toml\""),
        ("", "include = 'cave-wrld'", "did you mean `cave-world`"),
        ("", "include = 'parts.d'", "is not a regular file"),
        ("", "include = [3]", "main.toml:1: `include` must be a path"),
        ("", &format!("{FILL_STEP}{include}"), "move it above the first table"),
    ] {
        let directory =
            RecipeDirectory::new(&[("base.toml", base), ("main.toml", main), ("parts.d/part.toml", "")]);
        assert_contains(&directory.get_error_message(), expected);
    }
}

#[cfg(unix)]
#[test]
fn cycle_through_symlink_is_rejected() {
    let directory = RecipeDirectory::new(&[("main.toml", "include = 'link.toml'")]);
    std::os::unix::fs::symlink("main.toml", directory.get_path("link.toml")).unwrap();
    assert_contains(&directory.get_error_message(), "cycle: main.toml -> link.toml");
}

#[test]
fn include_limits_are_enforced() {
    let directory = RecipeDirectory::new(&[("main.toml", "include = '1.toml'"), ("16.toml", "")]);
    for index in 1..16 {
        directory.write_file(&format!("{index}.toml"), &format!("include = '{}.toml'", index + 1));
    }
    directory.read_recipe().unwrap();
    directory.write_file("16.toml", "include = 'cave'");
    assert_contains(&directory.get_error_message(), "depth of includes exceeds the limit of 16");

    let names: Vec<String> = (1..=64).map(|index| format!("{index}.toml")).collect();
    for name in &names {
        directory.write_file(name, "");
    }
    directory.write_file("main.toml", &format!("include = {names:?}"));
    directory.read_recipe().unwrap();
    directory.write_file("1.toml", "include = 'cave'");
    assert_contains(&directory.get_error_message(), "number of included recipes exceeds the limit of 64");

    for (text, expected) in [
        ("#".repeat(600_000), "its includes exceeds the limit of 1048576 bytes"),
        (FILL_STEP.repeat(200), "400 `[[step]]` tables"),
    ] {
        directory.write_file("1.toml", &text);
        directory.write_file("2.toml", &text);
        assert_contains(&directory.get_error_message(), expected);
    }
}

#[test]
fn included_paths_are_relative_to_their_file() {
    let part = "
        tileset = { image = 'atlas.png' }
        fallback = { recipe = 'spare.toml', maps = ['spare.csv'] }
        tier = [{ from = 1, load.path = 'hard.csv', fallback.recipe = 'cave' }]
        step = [{ op = 'load', path = 'sketch', into = 'sketch' }]";
    let main = "include = 'parts/part.toml'\ntileset.size = 8\nstep = [{ op = 'load', id = 'own', path = 'own.csv' }]";
    let directory = RecipeDirectory::new(&[("parts/part.toml", part), ("main.toml", main)]);
    let recipe = directory.read_recipe().unwrap();
    let expected = ["parts/sketch", "own.csv", "parts/spare.csv", "parts/spare.toml", "parts/atlas.png"];
    assert_eq!(recipe.iter_file_paths().collect::<Vec<_>>(), expected.map(|name| directory.get_path(name)));
    let text = recipe.at_level(1).unwrap().to_toml().unwrap();
    for expected in ["path = \"parts/hard.csv\"", "into = \"sketch\"", "recipe = \"cave\""] {
        assert_contains(&text, expected);
    }
}

#[test]
fn stored_recipes_do_not_depend_on_included_files() {
    let directory = RecipeDirectory::new(&[
        ("parts/part.txt", "step = [{ op = 'load', path = 'map.csv' }]"),
        ("main.toml", "include = 'parts/part.txt'"),
    ]);
    let plane = BitPlane::from_fn(Rect::new(0, 0, 20, 10), |x, y| x * y % 7 < 5).unwrap();
    save_plane(&plane, directory.get_path("parts/map.csv")).unwrap();
    let recipe = directory.read_recipe().unwrap();
    let generator = Generator::new(&recipe).unwrap();

    let map = generator.generate(1).unwrap();
    Export::default().save(&map, map.rect(), directory.get_path("parts/output.txt")).unwrap();
    assert!(Export::default().save(&map, map.rect(), directory.get_path("parts/part.txt")).is_err());

    let packed_bytes = recipe.to_bytes().unwrap();
    let save_bytes = LiveWorld::new(&recipe, 1, FOREGROUND_OPTIONS).unwrap().snapshot().to_bytes().unwrap();
    Bake::new(&generator, 1).run(directory.get_path("world.dlv")).unwrap();
    fs::remove_dir_all(directory.get_path("parts")).unwrap();
    let saved_world = LiveWorld::open_bytes(&save_bytes, FOREGROUND_OPTIONS).unwrap();
    for stored_recipe in [&Recipe::from_bytes(&packed_bytes).unwrap(), saved_world.get_recipe()] {
        assert!(generate_floor(&Generator::new(stored_recipe).unwrap(), 1) == plane);
    }
    assert_contains(
        WorldFile::open(directory.get_path("world.dlv")).unwrap().get_recipe_text(),
        "op = \"load\"",
    );
}

#[test]
fn packed_recipe_with_include_is_rejected() {
    let mut bytes = load_recipe(FILL_STEP, &[]).to_bytes().unwrap();
    let (original, replacement) = (b"keep = [\"floor\"]", b"include = 'cave'");
    let offset = bytes.windows(original.len()).position(|window| window == original).unwrap();
    bytes[offset..][..original.len()].copy_from_slice(replacement);
    assert_contains(&get_error_message(Recipe::from_bytes(&bytes)), "must be self-contained");
}

#[test]
fn variables_are_overridden_and_stored() {
    let text = format!(
        "variables = {{ sea = 0.1, far = {} }}\ntier = [{{ from = 2, variables.sea = -3 }}]\n{FILL_STEP}",
        (1_i64 << 60) - 128
    );
    let recipe = load_recipe(&load_recipe(&text, &[]).to_toml().unwrap(), &[]);
    assert_eq!((recipe.variables["sea"], recipe.variables["far"] as i64), (0.1, (1 << 60) - 128));
    assert_eq!(recipe.clone().at_level(2).unwrap().variables["sea"], -3.0);
    assert_contains(
        &get_error_message(recipe.clone().with_settings(&["variables.seaa=1"])),
        "did you mean `sea`",
    );

    let changed = load_recipe(&text, &["variables.sea=1.5"]);
    assert_eq!(changed.variables["sea"], 1.5);
    let create_world = |recipe| LiveWorld::new(recipe, 1, FOREGROUND_OPTIONS).unwrap();
    let save_bytes = create_world(&recipe).snapshot().to_bytes().unwrap();
    create_world(&recipe).load_bytes(&save_bytes).unwrap();
    assert_contains(&create_world(&changed).load_bytes(&save_bytes).unwrap_err().to_string(), "sea = 1.5");
}

#[test]
fn invalid_variables_are_rejected() {
    for (line, expected) in [
        ("pi = 3", "\"pi\" is invalid"),
        ("2d = 3", "\"2d\" is invalid"),
        ("sea-level = 3", "\"sea-level\" is invalid"),
        ("'' = 3", "\"\" is invalid"),
        ("a = inf", "finite"),
        ("a = '1'", "finite number, not \"1\""),
        ("a = 9007199254740993", "not exactly representable"),
        ("a = 9223372036854775807", "not exactly representable"),
    ] {
        let message = get_error_message(format!("[variables]\n{line}\n{FILL_STEP}").parse());
        assert_contains(&message, "line 2: ");
        assert_contains(&message, expected);
    }
    let mut recipe = load_recipe(FILL_STEP, &[]);
    recipe.variables.insert("a".into(), f64::NAN);
    assert_contains(&get_error_message(Ok(recipe)), "variable `a` must be a finite number");
}

#[test]
fn step_or_kind_may_be_named_variables() {
    let text = "size = [8, 8]\nstep = [{ op = 'fill', id = 'variables' }]";
    assert_eq!(generate_floor(&create_generator(text, &["variables.wall=0"]), 1).count(), 64);
    let recipe = load_recipe("kind = [{ name = 'variables' }]", &["variables.count=2"]);
    assert_eq!(recipe.kinds, load_recipe("kind = [{ name = 'variables', count = 2 }]", &[]).kinds);
}

#[test]
fn scale_is_parsed_overridden_and_serialized() {
    let built = Recipe::new(Size::ENDLESS).step(Noise::default()).with_scale(7).to_toml().unwrap();
    assert_contains(&built, "scale = 7");
    assert_eq!(load_recipe("step = [{ op = 'noise' }]", &["noise.scale=7"]).to_toml().unwrap(), built);
    assert_eq!(load_recipe(&built, &[]).to_toml().unwrap(), built);
    assert!(!load_recipe(&built, &["noise.scale=1"]).to_toml().unwrap().contains("scale"));
    for value in ["0", "65537", "2.5", "'4'"] {
        let message = get_error_message(format!("{FILL_STEP}scale = {value}").parse());
        assert_contains(&message, "line 3: step `fill`: `scale` must be an integer from 1 to 65536");
    }
    let zero_scale = Recipe::new(Size::ENDLESS).step(Noise::default()).with_scale(0);
    assert_contains(&get_error_message(Ok(zero_scale)), "1 to 65536");
}

#[test]
fn steps_that_need_cells_reject_a_scale() {
    for op in ["load", "border", "autotile", "bsp", "rooms", "spawn", "stairs", "automaton", "maze", "walk"] {
        let text = format!("size = [256, 256]\nstep = [{{ op = 'fill' }}, {{ op = '{op}', scale = 4 }}]");
        let message = get_error_message(text.parse());
        assert_contains(&message, &format!("step `{op}`"));
        assert_contains(&message, "scale");
    }
}

/// Asserts that in `window`, the field `height` of `coarse` is the bilinear interpolation of that of `fine`.
fn assert_interpolates(coarse: &Generator, fine: &Generator, scale: i64, window: Rect) {
    let bounds = fine.size().rect();
    let mut samples = std::collections::BTreeMap::new();
    let mut get_sample = |column: i64, row: i64| {
        // Beyond the last sample of a bounded map, the field has the value of that sample.
        let x = bounds.map_or(column, |bounds| column.min((bounds.x1 - 1) / scale)) * scale;
        let y = bounds.map_or(row, |bounds| row.min((bounds.y1 - 1) / scale)) * scale;
        *samples.entry((x, y)).or_insert_with(|| {
            let map = fine.window(5, Rect::new(x, y, 1, 1)).unwrap();
            f64::from(map.field("height").unwrap().as_slice()[0])
        })
    };
    let map = coarse.window(5, window).unwrap();
    for (x, y) in iter_cells(window) {
        let [column, row] = [x, y].map(|coordinate| coordinate.div_euclid(scale));
        let [weight_x, weight_y] =
            [x, y].map(|coordinate| coordinate.rem_euclid(scale) as f64 / scale as f64);
        let [above, below] = [row, row + 1]
            .map(|row| get_sample(column, row) * (1.0 - weight_x) + get_sample(column + 1, row) * weight_x);
        let expected = above * (1.0 - weight_y) + below * weight_y;
        let actual = f64::from(map.field("height").unwrap().get_value(x, y).unwrap());
        let tolerance = if weight_x == 0.0 && weight_y == 0.0 { 0.0 } else { 1e-6 };
        assert!(
            (actual - expected).abs() <= tolerance,
            "at x = {x}, y = {y}, the value is {actual}, expected {expected}:\n{}",
            coarse.get_recipe().to_toml().unwrap()
        );
    }
}

#[test]
fn coarse_noise_interpolates_the_fine_noise() {
    for kind in ["value", "perlin", "simplex", "cellular"] {
        for warp in [0, 30] {
            let text = format!(
                "keep = ['height']\nstep = [{{ op = 'noise', kind = '{kind}', frequency = 0.0137, warp = {warp} }}]"
            );
            let fine = create_generator(&text, &[]);
            for scale in [2, 7, 48, 1000, 65536] {
                let coarse = create_generator(&text, &[&format!("noise.scale={scale}")]);
                let far = (1 << 60) / scale * scale - scale;
                let middle = scale / 2;
                for (x, y) in [(0, 0), (middle, -middle), (far, -far), (-far + middle, far)] {
                    assert_interpolates(&coarse, &fine, scale, Rect::new(x - 9, y - 3, 19, 7));
                }
            }
        }
    }
}

#[test]
fn coarse_fields_cover_sizes_that_are_not_multiples_of_the_scale() {
    for step in ["op = 'noise'", "op = 'gradient', kind = 'radial', into = 'height'"] {
        for (size, scale) in [([71, 30], 7), ([65, 64], 16), ([20, 50], 48), ([5, 3], 1000)] {
            let text = format!("size = {size:?}\nkeep = ['height']\nstep = [{{ id = 'source', {step} }}]");
            let coarse = create_generator(&text, &[&format!("source.scale={scale}")]);
            assert_interpolates(
                &coarse,
                &create_generator(&text, &[]),
                scale,
                Rect::new(0, 0, size[0], size[1]),
            );
        }
    }
}

#[test]
fn coarse_steps_sample_a_fine_layer() {
    const SCALE: i64 = 5;
    let text = "
        size = [103, 61]
        keep = ['floor', 'distance', 'grown']
        step = [
            { op = 'fill' },
            { op = 'automaton' },
            { op = 'distance', max = 3, scale = 5 },
            { op = 'threshold', from = 'distance', wall_below = 0.5, into = 'grown', scale = 5 },
            { op = 'dilate', layer = 'grown', radius = 1, shape = 'square', scale = 5 },
        ]";
    let map = create_generator(text, &[]).generate(3).unwrap();
    let floor = map.floor().unwrap();
    let samples = Rect::new(0, 0, 21, 13);
    let is_floor = |column: i64, row: i64| floor.get(column * SCALE, row * SCALE);
    for (column, row) in iter_cells(samples) {
        // Samples outside the map are wall.
        let walls = iter_cells(samples.with_margin(1)).filter(|&(x, y)| !is_floor(x, y));
        let expected = walls.map(|(x, y)| (x - column).abs() + (y - row).abs()).min().unwrap().min(3);
        let actual = map.field("distance").unwrap().get_value(column * SCALE, row * SCALE);
        assert_eq!(actual, Some(expected as f32), "column = {column}, row = {row}");
    }
    for (x, y) in iter_cells(map.rect()) {
        let (column, row) = (((x + 2) / SCALE).min(20), ((y + 2) / SCALE).min(12));
        let expected = iter_cells(Rect::new(column - 1, row - 1, 3, 3)).any(|(x, y)| is_floor(x, y));
        assert_eq!(map.plane("grown").unwrap().get(x, y), expected, "x = {x}, y = {y}");
    }
}

#[test]
fn coarse_distance_takes_its_position_in_cells() {
    let text = "size = [100, 60]\nkeep = ['distance']
        step = [{ op = 'fill', wall = 0 }, { op = 'distance', at = [38, 22], scale = 10 }]";
    let map = create_generator(text, &[]).generate(1).unwrap();
    for (column, row) in iter_cells(Rect::new(0, 0, 10, 6)) {
        let expected = ((column - 4).abs() + (row - 2).abs()) as f32;
        assert_eq!(map.field("distance").unwrap().get_value(column * 10, row * 10), Some(expected));
    }
}

#[test]
fn coarse_layers_do_not_depend_on_the_window() {
    let text = "
        step = [
            { op = 'noise', warp = 10, scale = 3 },
            { op = 'threshold', into = 'land' },
            { op = 'automaton', layer = 'land', iterations = 2, scale = 2 },
            { op = 'distance', through = 'land', max = 6, scale = 4 },
            { op = 'maze', into = 'passages', sector = 32, scale = 7 },
            { op = 'walk', into = 'trails', sector = 32, halo = 16, scale = 5 },
            { op = 'variants', scale = 6 },
            { op = 'threshold', id = 'cave', from = 'distance', wall_above = 2.5 },
        ]";
    let far = (1 << 60) - 1000;
    for (overrides, window) in [
        (&[][..], Rect::new(-35, -20, 70, 40)),
        (&[], Rect::new(far, -far, 70, 40)),
        (&["size=101x53"], Rect::new(0, 0, 101, 53)),
    ] {
        check_invariance(&create_generator(text, overrides), 9, window).unwrap();
    }
}

#[test]
fn explain_counts_a_coarse_halo_in_cells() {
    let text = "keep = ['distance']
        step = [{ op = 'noise' }, { op = 'threshold' }, { op = 'distance', max = 100, scale = 32 }]";
    let explanation = create_generator(text, &[]).explain_plan(None);
    assert_contains(&explanation, "local, 100 samples at scale 32");
    assert_contains(&explanation, &format!("halo: {} cells", 100 * 32 + 31));
}
