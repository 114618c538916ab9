//! Tests that the fixtures of format version 1 open correctly, as they must in every later version. Never
//! regenerate the fixtures.

use std::path::{Path, PathBuf};

use delvegen::formats::Export;
use delvegen::live::{Channel, LiveWorld, Options};
use delvegen::store::{Bake, WorldFile};
use delvegen::{Generator, Recipe, Rect};

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

#[test]
fn world_file_fixture_matches_its_recipe() {
    for (name, entity_count) in [("level", 4), ("mine", 0)] {
        let file = WorldFile::open(get_fixture_path(name).with_extension("dlv")).unwrap();
        file.verify_integrity().unwrap();
        let map = file.load_window(file.get_rect()).unwrap();
        let recipe = Recipe::read(get_fixture_path(name).with_extension("toml")).unwrap();
        assert_eq!(map, Generator::new(&recipe).unwrap().generate(1).unwrap());
        assert!(file.get_recipe_text().parse::<Recipe>().unwrap().iter_steps().eq(recipe.iter_steps()));
        assert_eq!(map.features().entities.len(), entity_count);
    }
}

#[test]
fn save_fixture_opens_with_and_without_its_bake() {
    let mut baked_world = LiveWorld::open_bake(get_fixture_path("mine.dlv"), Options::default()).unwrap();
    baked_world.load(get_fixture_path("mine.dls")).unwrap();
    for mut world in
        [baked_world, LiveWorld::open_save(get_fixture_path("mine.dls"), Options::default()).unwrap()]
    {
        let mut text = Vec::new();
        let mut stages = [0; 9];
        Export { layer: Some("material".into()), ..Export::default() }
            .print_layer(&world, world.get_bounds(), &mut text)
            .unwrap();
        world.fill(Rect::new(26, 5, 9, 1), Channel::Stage, &mut stages).unwrap();
        assert_eq!(text, std::fs::read(get_fixture_path("mine.dls.txt")).unwrap());
        assert_eq!((stages, world.host_data()), ([0, 0, 0, 0, 4, 4, 2, 2, 0], &b"player 30,5"[..]));
    }
}

#[test]
fn save_preserves_cells_of_its_revision() {
    let recipe = Recipe::read(get_fixture_path("templates.toml")).unwrap();
    let get_cells = |world: &mut LiveWorld| world.floor(world.get_bounds()).unwrap().to_string();
    let expected = std::fs::read_to_string(get_fixture_path("templates.dls.txt")).unwrap();
    assert_eq!(
        get_cells(&mut LiveWorld::open_save(get_fixture_path("templates.dls"), Options::default()).unwrap()),
        expected
    );

    let directory = tempfile::tempdir().unwrap();
    let bake_path = directory.path().join("templates.dlv");
    Bake::new(&Generator::new(&recipe).unwrap(), 1).run(&bake_path).unwrap();
    for world in
        [LiveWorld::new(&recipe, 1, Options::default()), LiveWorld::open_bake(&bake_path, Options::default())]
    {
        let mut world = world.unwrap();
        let latest_cells = get_cells(&mut world);
        let latest_save = world.snapshot().to_bytes().unwrap();
        assert_eq!(crate::common::count_regions(&crate::common::parse_plane(&latest_cells)), 1);
        world.load(get_fixture_path("templates.dls")).unwrap();
        assert_eq!(get_cells(&mut world), expected);
        let resaved_bytes = world.snapshot().to_bytes().unwrap();
        assert_eq!(
            get_cells(&mut LiveWorld::open_bytes(&resaved_bytes, Options::default()).unwrap()),
            expected
        );
        world.load_bytes(&latest_save).unwrap();
        assert_eq!(get_cells(&mut world), latest_cells);
    }
}

#[test]
fn golden_update_only_appends_rows() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("golden.txt");
    std::fs::write(&path, "cave 1\nmaze 2\n").unwrap();
    for (actual, may_append) in
        [("cave 1\nmaze 3\n", true), ("cave 1\n", true), ("cave 1\nmaze 2\nmine 4\n", false)]
    {
        assert!(crate::common::compare_with_golden(&path, actual, may_append).is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "cave 1\nmaze 2\n");
    }
    crate::common::compare_with_golden(&path, "cave 1\nmine 4\nmaze 2\n", true).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "cave 1\nmaze 2\nmine 4\n");
}
