//! Tests of baking, resuming, merging and corruption detection for world files.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use delvegen::formats::StoredMap;
use delvegen::store::{Bake, WorldFile};
use delvegen::{Error, Generator, Rect};

use crate::common::*;

/// Creates a fast generator whose map requires several bake batches.
fn create_large_generator() -> Generator {
    create_generator("size = [9000, 9000]\nstep = [{op = 'fill'}]", &[])
}

/// Interrupts a bake after its first batch. The resulting files are the same as if the process had been
/// killed.
fn interrupt_bake(generator: &Generator, seed: u64, path: &Path) {
    let bake = Bake::new(generator, seed).with_progress(|_| std::panic::resume_unwind(Box::new(())));
    assert!(catch_unwind(AssertUnwindSafe(|| bake.run(path))).is_err());
}

#[test]
fn interrupted_bake_preserves_old_file_and_resumes_to_identical_bytes() {
    let directory = tempfile::tempdir().unwrap();
    let [path, partial_path, reference_path] =
        ["w.dlv", "w.dlv.partial", "clean.dlv"].map(|name| directory.path().join(name));
    Bake::new(&create_large_generator(), 1).run(&reference_path).unwrap();

    interrupt_bake(&create_large_generator(), 1, &path);
    assert!(matches!(WorldFile::open(&path), Err(Error::Unfinished(_))));
    assert!(matches!(StoredMap::open_file(&partial_path), Err(Error::Unfinished(_))));
    fs::write(&path, "the old world").unwrap();
    interrupt_bake(&create_large_generator(), 1, &path);
    assert_eq!(fs::read(&path).unwrap(), b"the old world");

    assert!(
        Bake::new(&create_large_generator(), 2)
            .with_resume(true)
            .run(&path)
            .unwrap_err()
            .to_string()
            .contains("a different seed")
    );
    let baked = Bake::new(&create_large_generator(), 1).with_resume(true).run(&path).unwrap();
    assert!(0 < baked.resumed_cell_count && baked.resumed_cell_count < baked.cell_count);
    assert!(fs::read(&path).unwrap() == fs::read(&reference_path).unwrap() && !partial_path.exists());
    assert_eq!(
        Bake::new(&create_large_generator(), 1).with_resume(true).run(&path).unwrap().resumed_cell_count,
        baked.cell_count
    );
    assert!(Bake::new(&create_large_generator(), 2).with_resume(true).run(&path).is_err());
    assert!(fs::read(&path).unwrap() == fs::read(&reference_path).unwrap());
}

#[test]
fn resume_after_truncation_regenerates_missing_tiles() {
    let directory = tempfile::tempdir().unwrap();
    let [path, partial_path] = ["w.dlv", "w.dlv.partial"].map(|name| directory.path().join(name));
    interrupt_bake(&create_large_generator(), 1, &path);
    let mut bytes = fs::read(&partial_path).unwrap();
    bytes[40_960..45_056].fill(0);
    fs::write(&partial_path, &bytes[..bytes.len() / 2]).unwrap();
    Bake::new(&create_large_generator(), 1).with_resume(true).run(&path).unwrap();
    assert!(
        WorldFile::open(&path)
            .unwrap()
            .load_window(create_large_generator().get_whole_rect().unwrap())
            .unwrap()
            == create_large_generator().generate(1).unwrap()
    );
}

#[test]
fn concurrent_writer_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.dlv");
    let generator = create_generator("cave", &[]);
    let mut second_result = None;
    Bake::new(&generator, 1)
        .with_progress(|_| second_result = Some(Bake::new(&generator, 2).run(&path)))
        .run(&path)
        .unwrap();
    assert!(second_result.unwrap().unwrap_err().to_string().contains("another delvegen"));
    assert_eq!(
        WorldFile::open(&path).unwrap().load_window(generator.get_whole_rect().unwrap()).unwrap(),
        generator.generate(1).unwrap()
    );
}

#[test]
fn insufficient_disk_space_returns_error_and_creates_no_file() {
    let directory = tempfile::tempdir().unwrap();
    for size in ["size=100000000x100000000", "size=2000000000000000000x2000000000000000000"] {
        let result =
            Bake::new(&create_generator("cave-world", &[size]), 1).run(directory.path().join("w.dlv"));
        assert!(
            matches!(result, Err(Error::DiskSpace { .. })),
            "{size}: expected `Error::DiskSpace`, got {result:?}"
        );
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}

#[test]
fn verify_detects_bit_flips_and_truncation() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.dlv");
    Bake::new(&create_generator("cave", &["size=600x40"]), 1).run(&path).unwrap();
    let valid_bytes = fs::read(&path).unwrap();
    let verify_bytes = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        WorldFile::open(&path).and_then(|world| world.verify_integrity())
    };
    for offset in (0..200).chain((200..valid_bytes.len()).step_by(61)).chain(4096..4110) {
        let mut corrupt_bytes = valid_bytes.clone();
        corrupt_bytes[offset] ^= 1 << (offset % 8);
        assert!(verify_bytes(&corrupt_bytes).is_err(), "the bit flip in byte {offset} was not detected");
        assert!(
            verify_bytes(&valid_bytes[..offset])
                .unwrap_err()
                .to_string()
                .contains(&format!("truncated at byte {offset}"))
        );
    }
    assert!(verify_bytes(&[&valid_bytes[..], &[0]].concat()).is_err());
    verify_bytes(&valid_bytes).unwrap();
}

#[test]
fn corruption_error_names_tile_and_other_windows_remain_readable() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.dlv");
    let generator = create_generator("cave", &["size=1024x1024"]);
    Bake::new(&generator, 1).run(&path).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&path, bytes).unwrap();
    let file = WorldFile::open(&path).unwrap();
    let intact_window = Rect::new(100, 100, 800, 300);
    assert_eq!(file.load_window(intact_window).unwrap(), generator.window(1, intact_window).unwrap());
    assert!(
        file.load_window(Rect::new(600, 600, 1, 1))
            .unwrap_err()
            .to_string()
            .contains("cells 512,512,512x512")
    );
}

#[test]
fn stored_recipe_reproduces_file_and_outside_window_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.dlv");
    let window = Rect::new(-700, -20, 900, 40);
    Bake::new(&create_generator("terrain-world", &["noise.octaves=2"]), "moria")
        .with_window(window)
        .run(&path)
        .unwrap();
    let file = WorldFile::open(&path).unwrap();
    assert_eq!(
        create_generator(file.get_recipe_text(), &[]).window(file.get_seed(), file.get_rect()).unwrap(),
        file.load_window(window).unwrap()
    );
    assert!(
        file.load_window(Rect::new(190, 0, 20, 5)).unwrap_err().to_string().contains("which is all that")
    );
}

#[test]
fn file_region_count_matches_flood_fill() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("w.dlv");
    let unconnected = create_prefix_generator(&load_recipe("cave-dense", &["size=1500x2100"]), "connect");
    Bake::new(&unconnected, 1).run(&path).unwrap();
    let counter = StoredMap::open_file(&path).unwrap().count_regions("floor").unwrap();
    let floor = generate_floor(&unconnected, 1);
    assert_eq!((counter.regions, counter.floor_cells), (count_regions(&floor) as u64, floor.count()));
}

#[test]
fn merged_shards_are_identical_to_single_bake() {
    use delvegen::store::{Shard, merge_shards};
    let directory = tempfile::tempdir().unwrap();
    let [unsharded_path, merged_path] = ["whole.dlv", "merged.dlv"].map(|name| directory.path().join(name));
    for (preset, window, shard_counts) in [
        ("cave-world", Rect::new(-700, 33, 1700, 1100), &[1, 5, 17][..]),
        ("overworld", Rect::new(0, 0, 2100, 300), &[2]),
        ("dungeon-world", Rect::new(-9, -9, 4700, 1030), &[4]),
    ] {
        let generator = create_generator(preset, &[]);
        Bake::new(&generator, 1).with_window(window).run(&unsharded_path).unwrap();
        for &shard_count in shard_counts {
            let (paths, cells): (Vec<_>, Vec<_>) = (0..shard_count)
                .rev()
                .map(|index| {
                    let path = directory.path().join(format!("{index}.dlv"));
                    let create_bake = || {
                        Bake::new(&generator, 1)
                            .with_window(window)
                            .with_shard(Shard::new(index, shard_count).unwrap())
                    };
                    let cells = create_bake().run(&path).unwrap().cell_count;
                    assert_eq!(create_bake().with_resume(true).run(&path).unwrap().resumed_cell_count, cells);
                    (path, cells)
                })
                .unzip();
            merge_shards(&paths, &merged_path).unwrap();
            assert!(
                fs::read(&unsharded_path).unwrap() == fs::read(&merged_path).unwrap(),
                "{preset}: the merge of {shard_count} shards differs from the unsharded bake"
            );
            assert_eq!(cells.iter().sum::<u64>(), window.count_cells());
        }
    }
}

#[test]
fn resume_rejects_changed_fallback_or_features() {
    let directory = tempfile::tempdir().unwrap();
    let [path, fallback_path] = ["w.dlv", "spare.toml"].map(|name| directory.path().join(name));
    let create_with_fallback = |wall: f64, features: bool| {
        fs::write(&fallback_path, format!("step = [{{op = 'fill', wall = {wall}}}]")).unwrap();
        let text =
            "size = [600, 600]\nrequire.floor_share.min = 0.99\nrequire.tries = 1\nstep = [{op = 'fill'}]";
        let mut recipe = load_recipe(text, &[]);
        recipe.fallback.recipe = Some(fallback_path.clone());
        recipe.features = features;
        Generator::new(&recipe).unwrap()
    };
    interrupt_bake(&create_with_fallback(0.1, true), 1, &path);
    for other in [create_with_fallback(0.2, true), create_with_fallback(0.1, false)] {
        assert!(
            Bake::new(&other, 1)
                .with_resume(true)
                .run(&path)
                .unwrap_err()
                .to_string()
                .contains("a different recipe")
        );
    }
    Bake::new(&create_with_fallback(0.1, true), 1).with_resume(true).run(&path).unwrap();
}

#[test]
fn reading_file_truncated_while_open_returns_error() {
    let file = tempfile::NamedTempFile::with_suffix(".dlv").unwrap();
    Bake::new(&create_generator("cave", &["size=2000x2000"]), 1).run(file.path()).unwrap();
    let world = WorldFile::open(file.path()).unwrap();
    fs::write(file.path(), "short").unwrap();
    assert!(world.load_window(world.get_rect()).unwrap_err().to_string().contains("truncated"));
}

#[test]
fn float_properties_round_trip_exactly() {
    let file = tempfile::NamedTempFile::with_suffix(".dlv").unwrap();
    let mut rng = create_rng(1);
    let numbers: Vec<f64> = (0..99).map(|_| rand::RngExt::random(&mut rng)).collect();
    let text = format!(
        "size = [9, 9]\nstep = [{{op = 'fill', wall = 0}}, {{op = 'spawn', properties.odds = {numbers:?}}}]"
    );
    Bake::new(&create_generator(&text, &[]), 1).run(file.path()).unwrap();
    let map = WorldFile::open(file.path()).unwrap().load_window(Rect::new(0, 0, 9, 9)).unwrap();
    assert_eq!(map.features().entities[0].prefab.properties["odds"], serde_json::json!(numbers));
}

#[test]
fn partial_file_is_resumed_only_by_matching_bake() {
    let directory = tempfile::tempdir().unwrap();
    let [path, reference_path] = ["w.dlv", "clean.dlv"].map(|name| directory.path().join(name));
    Bake::new(&create_large_generator(), 1).run(&reference_path).unwrap();
    for (interrupted_seed, is_resumed) in [(1, true), (2, false)] {
        interrupt_bake(&create_large_generator(), interrupted_seed, &path);
        assert_eq!(
            Bake::new(&create_large_generator(), 1).run(&path).unwrap().resumed_cell_count > 0,
            is_resumed
        );
        assert!(fs::read(&path).unwrap() == fs::read(&reference_path).unwrap());
    }
}
