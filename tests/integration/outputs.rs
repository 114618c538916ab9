//! Tests that no output overwrites an input or a user-edited file, and that unused options are rejected.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use delvegen::formats::{Export, Format};
use delvegen::picture::{ContactSheet, Picture, Zoom};
use delvegen::store::{Bake, WorldFile};
use delvegen::{Batch, BatchDestination, ErrorKind, Generator, Recipe, Rect, Result};

use crate::common::*;

fn read_directory(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Request && error.to_string().contains(expected),
        "expected a request error that contains {expected:?}, got: {error}"
    );
}

#[test]
fn outputs_cannot_overwrite_recipe_or_fallback_inputs() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name: &str| directory.path().join(name);
    let cave = create_generator("cave", &[]);
    let map = cave.generate(1).unwrap();
    let inputs = ["own.png", "own.npy", "own.manifest.csv", "other.txt", "spare.map"];
    Export::default().save_files(&map, map.rect(), &inputs.map(get_path)).unwrap();
    Bake::new(&cave, 1).run(get_path("own.dlv")).unwrap();
    Export::default().save(&create_generator("mine", &[]).world(1), map.rect(), get_path("old.tmx")).unwrap();
    fs::write(get_path("other.toml"), "step = [{ op = 'load', path = 'other.txt' }]").unwrap();
    fs::write(get_path("theme.json"), "[tileset]\nimage = 'old.tmx.tiles.png'").unwrap();
    let load_steps = ["own.png", "own.npy", "own.manifest.csv", "own.dlv"].iter().enumerate();
    let load_steps: String = load_steps
        .map(|(index, name)| format!("{{ op = 'load', id = '{index}', path = '{name}' }}, "))
        .collect();
    let fallback = "fallback = { recipe = 'other.toml', maps = ['spare.map'] }";
    fs::write(
        get_path("recipe.txt"),
        format!("size = [80, 60]\n{fallback}\nstep = [{load_steps}{{ op = 'dilate' }}]"),
    )
    .unwrap();
    fs::rename(get_path("own.npy"), get_path("copy.npy")).unwrap();
    fs::hard_link(get_path("copy.npy"), get_path("own.npy")).unwrap();

    let original_files = read_directory(directory.path());
    let mut recipe = Recipe::read(get_path("recipe.txt")).unwrap();
    recipe.set_theme(get_path("theme.json")).unwrap();
    for recipe in [recipe.clone(), Recipe::from_bytes(&recipe.to_bytes().unwrap()).unwrap()] {
        let generator = Generator::new(&recipe).unwrap();
        let map = generator.generate(1).unwrap();
        let expected = "would replace the input";
        for name in inputs.into_iter().chain(["recipe.txt", "theme.json", "old.tmx.tiles.png", "copy.npy"]) {
            assert_rejected(
                Export::default().save_files(&map, map.rect(), &[get_path("new.png"), get_path(name)]),
                expected,
            );
        }
        assert_rejected(Bake::new(&generator, 1).run(get_path("own.dlv")), expected);
        assert_rejected(
            ContactSheet::new(1, 2, map.rect()).save_png(&generator, get_path("own.png")),
            expected,
        );
        for name in ["copy.npy", "own.NPY"] {
            assert_rejected(
                Batch::new(1, 2).write_files(
                    &generator,
                    BatchDestination::Array { path: &get_path(name), packed: false },
                    |_| {},
                ),
                expected,
            );
        }
    }
    assert_eq!(read_directory(directory.path()), original_files);
}

#[test]
fn atlas_is_overwritten_only_if_unmodified() {
    let directory = tempfile::tempdir().unwrap();
    let [map_path, atlas_path] = ["level.tmx", "level.tmx.tiles.png"].map(|name| directory.path().join(name));
    let export_preset = |preset| {
        let map = create_generator(preset, &[]).generate(1).unwrap();
        Export::default().save(&map, map.rect(), &map_path)
    };
    export_preset("mine").unwrap();
    let mine_atlas = fs::read(&atlas_path).unwrap();
    export_preset("cave").unwrap();
    assert_ne!(fs::read(&atlas_path).unwrap(), mine_atlas);

    // An image editor may preserve or remove the PNG text chunks.
    let mut reader = png::Decoder::new(std::io::Cursor::new(mine_atlas)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels[0] ^= 1;
    let mut info = reader.info().clone();
    for keeps_text in [true, false] {
        info.uncompressed_latin1_text.retain(|_| keeps_text);
        let encoder = png::Encoder::with_info(fs::File::create(&atlas_path).unwrap(), info.clone()).unwrap();
        encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
        let original_files = read_directory(directory.path());
        assert_rejected(export_preset("mine"), "level.tmx.tiles.png has been edited");
        assert_eq!(read_directory(directory.path()), original_files);
    }
}

#[test]
fn field_outside_png_range_is_rejected_unless_value_range_is_set() {
    let directory = tempfile::tempdir().unwrap();
    let [picture_path, csv_path] = ["a.png", "a.csv"].map(|name| directory.path().join(name));
    let steps = "step = [{ op = 'fill', wall = 0 }, { op = 'border', width = 1 }, { op = 'distance', into = 'depth' }]";
    let map =
        create_generator(&format!("size = [25, 25]\nkeep = ['depth']\n{steps}"), &[]).generate(1).unwrap();
    assert_rejected(Export::default().save(&map, map.rect(), &picture_path), "values from 0 to 12");
    assert!(read_directory(directory.path()).is_empty());

    let export = Export { value_range: Some([0.0, 12.0]), ..Export::default() };
    export.save_files(&map, map.rect(), &[&picture_path, &csv_path]).unwrap();
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(fs::read(picture_path).unwrap())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    let depths = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&level| (f32::from(u16::from_be_bytes(level)) * 12.0 / 65535.0).round());
    assert!(depths.eq(map.field("depth").unwrap().as_slice().iter().copied()));
    assert!(fs::read_to_string(csv_path).unwrap().contains("12.0"));
}

#[test]
fn unused_export_option_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name: &str| directory.path().join(name);
    let mut recipe = load_recipe("hills", &[]);
    recipe.keep.push("height".into());
    let generator = Generator::new(&recipe).unwrap();
    let map = generator.generate(1).unwrap();
    let scaled_export = Export {
        picture: Picture { zoom: Some(Zoom::Enlarge(4)), ..Picture::default() },
        ..Export::default()
    };
    let height_export = Export { layer: Some("height".into()), ..Export::default() };
    for (export, name, expected) in [
        (Export { tiles: true, ..Export::default() }, "a.npy", "`tiles` requires an output"),
        (scaled_export.clone(), "a.tmx", "`scale` or `fit` requires an output"),
        (Export { geometry: true, ..Export::default() }, "a.ldtk", "`geometry` requires an output"),
        (Export { y_up: true, ..Export::default() }, "a.json", "only with `geometry`"),
        (Export { value_range: Some([0.0, 2.0]), ..Export::default() }, "a.png", "picture of a field"),
        (Export { value_range: Some([2.0, 2.0]), ..height_export.clone() }, "a.png", "[2, 2] is invalid"),
        (Export { tiles: true, ..height_export.clone() }, "a.png", "`height` would not be in the output"),
        (height_export.clone(), "a.tmx", "`height` would not be in the output"),
        (height_export.clone(), "a.json", "`height` would not be in the output"),
    ] {
        assert_rejected(export.save(&map, map.rect(), get_path(name)), expected);
    }
    for (export, name, scenarios, expected) in [
        (Export::default(), "x.parquet", 0, "not to a .parquet file"),
        (scaled_export, "maps", 5, "scenarios require the untransformed cells"),
    ] {
        let mut batch = Batch::new(1, 2);
        batch.export = export;
        let destination =
            BatchDestination::Directory { path: &get_path(name), format: Format::Png, scenarios };
        assert_rejected(batch.write_files(&generator, destination, |_| {}), expected);
    }
    assert!(read_directory(directory.path()).is_empty());
    height_export.save_files(&map, map.rect(), &[get_path("a.tmx"), get_path("a.npy")]).unwrap();
}

#[test]
fn text_export_rejects_duplicate_material_symbols() {
    let materials = "material = [{ name = 'rock', symbol = '#' }, { name = 'ore', symbol = '#' }]";
    let steps = "step = [{ op = 'fill' }, { op = 'paint', material = 'ore' }]";
    let map = create_generator(&format!("size = [9, 9]\nkeep = ['material']\n{materials}\n{steps}"), &[])
        .generate(1)
        .unwrap();
    assert_rejected(Export::default().print_layer(&map, map.rect(), Vec::new()), "`rock` and `ore`");
}

#[test]
fn reading_overwritten_world_file_returns_error() {
    let directory = tempfile::tempdir().unwrap();
    let [first_path, second_path] = ["1.dlv", "2.dlv"].map(|name| directory.path().join(name));
    let cave = create_generator("cave", &[]);
    Bake::new(&cave, 1).run(&first_path).unwrap();
    Bake::new(&cave, 2).run(&second_path).unwrap();
    let world = WorldFile::open(&first_path).unwrap();
    fs::write(&first_path, fs::read(second_path).unwrap()).unwrap();
    for error in
        [world.load_window(Rect::new(0, 0, 9, 9)).unwrap_err(), world.verify_integrity().unwrap_err()]
    {
        assert!(
            error.kind() == ErrorKind::File && error.to_string().contains("overwritten"),
            "expected a file error that contains \"overwritten\", got: {error}"
        );
    }
}

#[test]
#[cfg(unix)]
fn partial_file_links_are_not_followed_and_fifos_are_written_directly() {
    use std::os::unix::fs::{FileTypeExt, symlink};

    let directory = tempfile::tempdir().unwrap();
    let get_path = |name: &str| directory.path().join(name);
    let cave = create_generator("cave", &[]);
    let map = cave.generate(1).unwrap();
    fs::write(get_path("notes"), "mine").unwrap();
    symlink(get_path("notes"), get_path("a.txt.partial")).unwrap();
    fs::hard_link(get_path("notes"), get_path("a.dlv.partial")).unwrap();
    Export::default().save(&map, map.rect(), get_path("a.txt")).unwrap();
    Bake::new(&cave, 1).run(get_path("a.dlv")).unwrap();
    assert_eq!(fs::read_to_string(get_path("notes")).unwrap(), "mine");

    assert!(
        std::process::Command::new("mkfifo")
            .args([get_path("pipe.txt"), get_path("pipe.dlv")])
            .status()
            .unwrap()
            .success()
    );
    let fifo_path = get_path("pipe.txt");
    let reader = std::thread::spawn(move || fs::read(fifo_path).unwrap());
    Export::default().save(&map, map.rect(), get_path("pipe.txt")).unwrap();
    assert!(fs::metadata(get_path("pipe.txt")).unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), fs::read(get_path("a.txt")).unwrap());
    assert_rejected(
        Bake::new(&cave, 1).with_resume(true).run(get_path("pipe.dlv")),
        "requires a regular file",
    );
}

#[test]
fn read_only_manifest_prevents_batch_overwrite() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    let cave = create_generator("cave", &[]);
    let run_batch = |seed| {
        Batch::new(seed, 2).write_files(&cave, BatchDestination::Array { path: &path, packed: false }, |_| {})
    };
    run_batch(1).unwrap();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(directory.path().join("a.manifest.json"), permissions).unwrap();
    let original_files = read_directory(directory.path());
    assert!(run_batch(2).unwrap_err().to_string().ends_with("a.manifest.json: the file is read-only"));
    assert_eq!(read_directory(directory.path()), original_files);
}
