//! Tests that save files are compact, are written atomically, and are rejected by a different world.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use delvegen::live::{LiveWorld, Options};
use delvegen::store::Bake;
use delvegen::tiles::Tiler;
use delvegen::{BitPlane, Generator, Point, Recipe, Rect};
use rand::RngExt;

use crate::common::*;

const FOREGROUND_OPTIONS: Options = Options { chunk: 16, margin: 32, budget: 64 << 20, background: false };

fn create_solid_world(seed: u64, overrides: &[&str]) -> LiveWorld {
    LiveWorld::new(&load_recipe("step = [{ op = 'fill', wall = 1 }]", overrides), seed, FOREGROUND_OPTIONS)
        .unwrap()
}

fn count_changed_cells(path: &Path) -> u64 {
    LiveWorld::open_save(path, FOREGROUND_OPTIONS).unwrap().edited_cells()[0]
}

#[test]
fn save_of_1000_scattered_edits_is_under_32_kib() {
    let mut world = create_solid_world(1, &[]);
    let mut rng = create_rng(1);
    let empty_size = world.snapshot().to_bytes().unwrap().len();
    for amount in [100, 30].repeat(500) {
        let [x, y] = [(); 2].map(|()| rng.random_range(-1 << 60..1 << 60));
        world.damage(Point::new(x, y), amount).unwrap();
    }
    world.set_host_data("level 3");
    let bytes = world.snapshot().to_bytes().unwrap();
    let mut reloaded = create_solid_world(1, &[]);
    reloaded.load_bytes(&bytes).unwrap();
    assert_eq!(
        LiveWorld::open_bytes(&bytes, FOREGROUND_OPTIONS).unwrap().compute_edited_bounds(),
        world.compute_edited_bounds()
    );
    assert!(
        bytes.len() - empty_size < 32 << 10,
        "the edits occupy {} bytes, expected less than 32 KiB",
        bytes.len() - empty_size
    );
    assert!(
        reloaded.host_data() == b"level 3"
            && reloaded.edited_cells() == [500, 500]
            && reloaded.snapshot().to_bytes().unwrap() == bytes
    );
}

#[test]
fn mismatched_newer_or_corrupt_save_is_rejected_and_edits_remain() {
    let mut world = create_solid_world(1, &[]);
    world.dig(Rect::new(0, 0, 3, 3)).unwrap();
    let valid_bytes = create_solid_world(1, &[]).snapshot().to_bytes().unwrap();
    let patch_byte = |offset: usize, byte: u8| {
        let mut bytes = valid_bytes.clone();
        bytes[offset] = byte;
        let checksum = crc32fast::hash(&bytes[16..]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        bytes
    };
    for (bytes, expected) in [
        (create_solid_world(2, &[]).snapshot().to_bytes().unwrap(), "the save has seed 2"),
        (
            create_solid_world(1, &["fill.wall=0.5"]).snapshot().to_bytes().unwrap(),
            "a different recipe: the saved recipe has the line `wall = 0.5` where this world's recipe has the line `wall = ",
        ),
        (patch_byte(8, 2), "save format 2"),
        (patch_byte(17, b'9'), "is newer than this"),
        (b"size = [80, 60]".into(), "not a save"),
    ] {
        let error = world.load_bytes(&bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "expected {expected:?} in the error: {error}");
    }
    for offset in 0..valid_bytes.len() {
        let mut flipped = valid_bytes.clone();
        flipped[offset] ^= 4;
        assert!(world.load_bytes(&flipped).is_err() && world.load_bytes(&valid_bytes[..offset]).is_err());
    }
    assert_eq!(world.edited_cells(), [9, 0]);
}

#[test]
fn save_embeds_files_referenced_by_recipe() {
    let source_directory = tempfile::tempdir().unwrap();
    let save_directory = tempfile::tempdir().unwrap();
    let path = save_directory.path().join("game.dls");
    let window = Rect::new(0, 0, 4, 3);
    fs::create_dir(source_directory.path().join("spare")).unwrap();
    fs::write(source_directory.path().join("spare/hall.txt"), "####\n#..#\n####\n").unwrap();
    fs::write(
        source_directory.path().join("spare/hall.toml"),
        "size = [4, 3]\nstep = [{ op = 'load', path = 'hall.txt' }]",
    )
    .unwrap();
    crate::common::save_plane(
        &BitPlane::new(Rect::new(0, 0, 48, 16)).unwrap(),
        source_directory.path().join("art.png"),
    )
    .unwrap();
    let text = "size = [4, 3]\nfallback.recipe = 'spare/hall.toml'\nrequire = { floor_share = { min = 0.1 }, tries = 1 }
        tileset.image = 'art.png'\nstyle = [{ of = 'floor', tiles = [2] }]\nstep = [{ op = 'fill', wall = 1 }]";
    fs::write(source_directory.path().join("game.toml"), text).unwrap();
    let mut world = LiveWorld::new(
        &Recipe::read(source_directory.path().join("game.toml")).unwrap(),
        1,
        FOREGROUND_OPTIONS,
    )
    .unwrap();
    world.dig(Point::new(0, 1)).unwrap();
    world.save(&path).unwrap();
    fs::write(
        source_directory.path().join("spare/hall.toml"),
        "step = [{ op = 'load', path = 'hall.txt' }, { op = 'expand' }]",
    )
    .unwrap();
    let mut modified_world = LiveWorld::new(
        &Recipe::read(source_directory.path().join("game.toml")).unwrap(),
        1,
        FOREGROUND_OPTIONS,
    )
    .unwrap();
    assert!(modified_world.load(&path).unwrap_err().to_string().contains("a different recipe"));
    source_directory.close().unwrap();

    let mut world = LiveWorld::open_save(&path, FOREGROUND_OPTIONS).unwrap();
    assert_eq!(world.floor(window).unwrap(), parse_plane("#### ...# ####"));
    assert_eq!(Tiler::new(&world).unwrap().load_atlas().unwrap().count_columns(), 3);
}

#[test]
fn save_opens_without_its_bake_and_cannot_overwrite_it() {
    let directory = tempfile::tempdir().unwrap();
    let rect = Rect::new(-100, -100, 300, 200);
    let [bake_path, save_path] = ["mine.dlv", "game.dls"].map(|name| directory.path().join(name));
    Bake::new(&Generator::preset("mine-world").unwrap(), 1).with_window(rect).run(&bake_path).unwrap();
    let mut world = LiveWorld::open_bake(&bake_path, FOREGROUND_OPTIONS).unwrap();
    assert!(!world.blast(Point::new(-98, 0), 20, 500).unwrap().is_empty());
    assert!(world.save(&bake_path).unwrap_err().to_string().contains("is not a save"));
    world.save(&save_path).unwrap();
    let floor = world.floor(rect.with_margin(30)).unwrap();
    drop(world);
    Bake::new(&Generator::preset("mine-world").unwrap(), 1)
        .with_window(Rect::new(0, 0, 9, 9))
        .run(&bake_path)
        .unwrap();
    assert_eq!(LiveWorld::open_save(&save_path, FOREGROUND_OPTIONS).unwrap().get_bounds(), rect);
    assert!(
        LiveWorld::open_bake(&bake_path, FOREGROUND_OPTIONS)
            .unwrap()
            .load(&save_path)
            .unwrap_err()
            .to_string()
            .contains("the saved edits cover")
    );
    fs::remove_file(bake_path).unwrap();
    assert_eq!(
        LiveWorld::open_save(&save_path, FOREGROUND_OPTIONS).unwrap().floor(rect.with_margin(30)).unwrap(),
        floor
    );
}

#[test]
fn stale_snapshot_does_not_overwrite_newer_save() {
    let directory = tempfile::tempdir().unwrap();
    let mut world = create_solid_world(1, &[]);
    let path = directory.path().join("game.dls");
    let stale_snapshot = world.snapshot();
    world.dig(Point::default()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..20 {
                stale_snapshot.write_file(&path).unwrap();
            }
        });
        world.save(&path).unwrap();
    });
    stale_snapshot.write_file(&path).unwrap();
    assert_eq!(count_changed_cells(&path), 1);
}

#[test]
fn live_world_opens_only_if_its_save_can_be_reopened() {
    let tiered = load_recipe(
        "size = [9, 9]\nstep = [{ op = 'fill' }]\n[[tier]]\nfrom = 3\nrequire.regions = [1, inf]",
        &[],
    );
    let bytes = LiveWorld::new(&tiered, 1, FOREGROUND_OPTIONS).unwrap().snapshot().to_bytes().unwrap();
    assert_eq!(
        LiveWorld::open_bytes(&bytes, FOREGROUND_OPTIONS).unwrap().get_bounds(),
        Rect::new(0, 0, 9, 9)
    );

    let mut oversized_recipe = load_recipe("cave", &[]);
    oversized_recipe.theme = "x".repeat(1 << 20);
    assert!(
        LiveWorld::new(&oversized_recipe, 1, FOREGROUND_OPTIONS)
            .err()
            .unwrap()
            .to_string()
            .contains("exceeds the limit of 1048576")
    );

    let file = tempfile::NamedTempFile::with_suffix(".dlv").unwrap();
    Bake::new(&create_generator("cave", &[]), 1)
        .with_window(Rect::new(1000, 0, 9, 9))
        .run(file.path())
        .unwrap();
    assert!(
        LiveWorld::open_bake(file.path(), FOREGROUND_OPTIONS)
            .err()
            .unwrap()
            .to_string()
            .contains("outside the map")
    );
}

#[test]
fn healing_does_not_destroy_cell_after_hardness_decreases() {
    let create_world = |hardness: u32| {
        let text = format!(
            "material = [{{ name = 'rock', hardness = {hardness} }}]\nstep = [{{ op = 'fill', wall = 1 }}]"
        );
        LiveWorld::new(&load_recipe(&text, &[]), 1, FOREGROUND_OPTIONS).unwrap()
    };
    let mut hard_world = create_world(200);
    let mut soft_world = create_world(100);
    hard_world.damage(Point::new(0, 0), 150).unwrap();
    soft_world.load_bytes(&hard_world.snapshot().to_bytes().unwrap()).unwrap();
    soft_world.damage(Point::new(0, 0), -10).unwrap();
    assert_eq!(soft_world.edited_cells(), [0, 1]);
}

/// Repeatedly digs a row of 1,000 non-adjacent cells and saves the world to the path in `DELVEGEN_SAVER`.
#[test]
#[ignore = "runs only as a subprocess of other tests"]
fn run_save_loop() {
    let Some(path) = std::env::var_os("DELVEGEN_SAVER") else { return };
    let mut world = create_solid_world(1, &[]);
    for y in 0..i64::MAX {
        for x in 0..1000 {
            world.dig(Point::new(2 * x, y)).unwrap();
        }
        world.save(&path).unwrap();
        println!("saved");
    }
}

fn build_save_loop_command(path: &Path, limits: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{limits} exec \"$0\" --ignored --nocapture --exact saves::run_save_loop")]);
    shell.arg(std::env::current_exe().unwrap()).env("DELVEGEN_SAVER", path).stdout(Stdio::piped());
    shell
}

#[test]
#[cfg(unix)]
fn save_is_atomic_when_process_is_killed() {
    let directory = tempfile::tempdir().unwrap();
    let mut rng = create_rng(1);
    let path = directory.path().join("game.dls");
    for _ in get_sweep_seeds(40).take(2000) {
        let mut child_process = build_save_loop_command(&path, "").spawn().unwrap();
        let mut save_lines = BufReader::new(child_process.stdout.take().unwrap())
            .lines()
            .filter(|line| line.as_ref().unwrap().ends_with("saved"));
        save_lines.next().unwrap().unwrap();
        std::thread::sleep(Duration::from_micros(rng.random_range(0..10_000)));
        child_process.kill().unwrap();
        child_process.wait().unwrap();
        let confirmed_count = 1 + save_lines.count() as u64;
        assert!(
            [confirmed_count, confirmed_count + 1]
                .map(|row_count| 1000 * row_count)
                .contains(&count_changed_cells(&path))
        );
    }
}

#[test]
#[cfg(unix)]
fn file_size_limit_error_preserves_old_save() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("game.dls");
    let output = build_save_loop_command(&path, "trap '' XFSZ; ulimit -f 64;").output().unwrap();
    let save_count = String::from_utf8(output.stdout).unwrap().matches("saved").count() as u64;
    assert!(String::from_utf8(output.stderr).unwrap().contains("FileTooLarge"));
    assert_eq!(
        (count_changed_cells(&path), fs::read_dir(&directory).unwrap().count()),
        (1000 * save_count, 1)
    );
}
