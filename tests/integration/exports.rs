//! Tests of Tiled, LDtk and JSON exports, which parse them with the `tiled` and `ldtk2` crates and serde.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use delvegen::formats::{Export, Format, StoredMap, build_map_schema};
use delvegen::store::Bake;
use delvegen::tiles::{TileLayer, TileMap, Tiler};
use delvegen::{Batch, BatchDestination, Generator, Map, Preset, Rect, Source, formats};
use serde_json::{Value, json};
use tiled::PropertyValue;

use crate::common::*;

fn export_to_file(export: &Export, source: &dyn Source, window: Rect, path: PathBuf) -> PathBuf {
    export.save(source, window, &path).unwrap();
    path
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn read_tmx(path: &Path) -> tiled::Map {
    tiled::Loader::new().load_tmx_map(path).unwrap()
}

fn collect_gids(map: &tiled::Map, name: &str) -> Vec<u16> {
    let layer = map.layers().find(|layer| layer.name == name).unwrap().as_tile_layer().unwrap();
    let positions = iter_cells(Rect::new(0, 0, map.width.into(), map.height.into()));
    positions
        .map(|(x, y)| layer.get_tile(x as i32, y as i32).map_or(0, |tile| tile.id() as u16 + 1))
        .collect()
}

fn collect_objects<'a>(map: &'a tiled::Map, name: &str) -> Vec<tiled::Object<'a>> {
    map.layers()
        .filter(|layer| layer.name == name)
        .flat_map(|layer| layer.as_object_layer().unwrap().objects())
        .collect()
}

fn get_object_bounds(object: &tiled::Object<'_>, window: Rect) -> Rect {
    let tiled::ObjectShape::Rect { width, height } = object.shape else {
        panic!("expected a rectangle, found {:?}", object.shape)
    };
    let [x, y, width, height] = [object.x, object.y, width, height].map(|pixels| (pixels / 16.0) as i64);
    Rect::new(window.get_origin().x + x, window.get_origin().y + y, width as u64, height as u64)
}

fn compute_tiles(source: &dyn Source, window: Rect) -> TileMap {
    Tiler::new(source).unwrap().tiles(source, window).unwrap()
}

#[test]
fn third_party_readers_parse_exported_cells_and_objects() {
    let directory = tempfile::tempdir().unwrap();
    let far_x = -(1 << 60);
    for (preset, window) in [
        ("dungeon-keys", Rect::new(0, 0, 100, 100)),
        ("dungeon-world", Rect::new(far_x, 77, 150, 61)),
        ("mine", Rect::new(-3, -2, 70, 55)),
    ] {
        let generator = Generator::preset(preset).unwrap();
        let world = generator.world(7);
        let map = generator.window(7, window).unwrap();
        let tiles = compute_tiles(&world, window);
        let features = map.features();
        let export = Export { tiles: true, geometry: window.get_origin().x != far_x, ..Export::default() };
        let paths =
            ["tmx", "tmj", "ldtk", "json"].map(|extension| directory.path().join(format!("a.{extension}")));
        export.save_files(&world, window, &paths).unwrap();
        let [tmx, tmj, ldtk, json] = paths;
        let tmx = read_tmx(&tmx);
        let tmj = read_json(&tmj);
        let ldtk = ldtk2::Ldtk::from_path(ldtk).unwrap();
        let json = read_json(&json);
        let instances = ldtk.levels[0].layer_instances.as_ref().unwrap();
        let find_instance = |name: &str| instances.iter().find(|layer| layer.identifier == name).unwrap();
        for layer in TileLayer::ALL {
            let ids = tiles.get_layer(layer);
            let mut ldtk_ids = vec![0; window.count_cells() as usize];
            for tile in &find_instance(layer.get_name()).grid_tiles {
                assert_eq!(
                    (tile.d[0], &tile.src[..]),
                    (
                        tile.px[1] / 16 * window.width() as i64 + tile.px[0] / 16,
                        &[tile.t % 16 * 16, tile.t / 16 * 16][..]
                    )
                );
                ldtk_ids[tile.d[0] as usize] = tile.t as u16 + 1;
            }
            assert!(
                collect_gids(&tmx, layer.get_name()) == ids && ldtk_ids == ids,
                "{preset}: tile ids differ in layer {layer:?}"
            );
            assert!(
                tmj["layers"][layer as usize]["data"] == json!(ids)
                    && json["tiles"][layer.get_name()] == json!(ids)
            );
        }
        let walls =
            Vec::from_iter(iter_cells(window).map(|(x, y)| i64::from(!map.floor().unwrap().get(x, y))));
        assert_eq!(find_instance("collision").int_grid_csv, walls);
        let collision_rects: Vec<Rect> = collect_objects(&tmx, "collision")
            .iter()
            .map(|object| get_object_bounds(object, window))
            .collect();
        let coverage_counts = iter_cells(window)
            .map(|(x, y)| collision_rects.iter().filter(|rect| rect.contains(x, y)).count() as i64);
        assert!(!export.geometry || coverage_counts.eq(walls));

        let rooms = features.rooms.iter().map(|room| (room.id, &*room.kind, room.bounds)).collect();
        let doors = features.doors.iter().map(|door| (door.id, "door", door.get_bounds())).collect();
        let entities = features
            .entities
            .iter()
            .map(|entity_record| {
                (
                    entity_record.id,
                    &*entity_record.prefab.kind,
                    Rect::new(entity_record.position.x, entity_record.position.y, 1, 1),
                )
            })
            .collect();
        let groups: [(&str, Vec<_>); 3] = [("rooms", rooms), ("doors", doors), ("entities", entities)];
        for (name, expected) in groups {
            let objects = collect_objects(&tmx, name);
            let entities = &find_instance(name).entity_instances;
            assert_eq!([objects.len(), entities.len()], [expected.len(); 2]);
            assert_eq!(expected.is_empty(), preset == "mine");
            for ((id, kind, bounds), (object, entity)) in
                expected.into_iter().zip(objects.iter().zip(entities))
            {
                assert_eq!(
                    (&object.properties["feature_id"], &*object.user_type, get_object_bounds(object, window)),
                    (&PropertyValue::StringValue(id.to_string()), kind, bounds)
                );
                let origin = window.get_origin();
                let fields = &entity.field_instances;
                let actual_bounds = Rect::new(
                    origin.x + entity.px[0] / 16,
                    origin.y + entity.px[1] / 16,
                    entity.width as u64 / 16,
                    entity.height as u64 / 16,
                );
                assert_eq!(
                    (&fields[0].value, &fields[1].value, actual_bounds),
                    (&Some(json!(id.to_string())), &Some(json!(kind)), bounds)
                );
                let definition = ldtk
                    .defs
                    .entities
                    .iter()
                    .find(|entity_record| entity_record.uid == entity.def_uid)
                    .unwrap();
                assert!(
                    definition
                        .field_defs
                        .iter()
                        .map(|field| field.uid)
                        .eq(fields.iter().map(|field| field.def_uid))
                );
            }
        }
    }
}

#[test]
fn tiled_gids_are_one_based_and_flip_y_applies_to_all_layers() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name: &str| directory.path().join(name);
    crate::common::save_plane(&parse_plane(".## ..#"), get_path("map.txt")).unwrap();
    let atlas = Generator::preset("cave").unwrap().window(1, Rect::new(0, 0, 256, 256)).unwrap();
    crate::common::save_plane(atlas.floor().unwrap(), get_path("my atlas.png")).unwrap();
    let text = "step = [{op='load', path='map.txt'}, {op='spawn', kind='key', count=1}]
        tileset = {image='my atlas.png', set='sides', outside='floor'}
        style = [{of='floor', tiles=[221]}, {of='wall', tiles=[0]}, {of='key', tiles=[30]}]";
    fs::write(get_path("recipe.toml"), text).unwrap();
    fs::create_dir(get_path("out")).unwrap();
    let map = Generator::new(&delvegen::Recipe::read(get_path("recipe.toml")).unwrap())
        .unwrap()
        .generate(1)
        .unwrap();
    let key = map.features().entities[0].position;
    // In row-major order, the three wall cells have the neighbour masks {east}, {south, west} and {north}.
    // `flip_y` swaps the north and south bits.
    for (flip_y, walls, row) in [(false, [0, 5, 4, 0, 0, 9], key.y), (true, [0, 0, 3, 0, 5, 10], 1 - key.y)] {
        let tmx = read_tmx(&export_to_file(
            &Export { flip_y, ..Export::default() },
            &map,
            map.rect(),
            get_path("out/a.tmx"),
        ));
        assert_eq!((collect_gids(&tmx, "ground"), collect_gids(&tmx, "wall")), (vec![222; 6], walls.into()));
        assert_eq!(collect_gids(&tmx, "prop")[(row * 3 + key.x) as usize], 31);
        assert_eq!(
            get_object_bounds(&collect_objects(&tmx, "entities")[0], map.rect()),
            Rect::new(key.x, row, 1, 1)
        );
        assert_eq!(tmx.tilesets()[0].image.as_ref().unwrap().source, get_path("out/../my atlas.png"));
    }
    assert_eq!(fs::read_dir(get_path("out")).unwrap().count(), 1);
}

#[test]
fn flip_y_mirrors_variants_features_and_fields() {
    let directory = tempfile::tempdir().unwrap();
    let window = Rect::new(-20, -33, 120, 90);
    let mut recipe = delvegen::Recipe::preset("dungeon-world").unwrap();
    recipe.keep.push("room".into());
    let world = Generator::new(&recipe).unwrap().world(2);
    let save_both_orientations = |layer: &str, name: &str| {
        [false, true].map(|flip_y| {
            export_to_file(
                &Export { flip_y, layer: Some(layer.into()), ..Export::default() },
                &world,
                window,
                directory.path().join(format!("{flip_y}{name}")),
            )
        })
    };
    for layer in ["tiles.ground", "tiles.prop", "cells", "room"] {
        let [unflipped, flipped] =
            save_both_orientations(layer, ".csv").map(|path| fs::read_to_string(path).unwrap());
        assert!(
            unflipped != flipped && unflipped.lines().eq(flipped.lines().rev()),
            "expected `flip_y` to reverse the rows of `{layer}`"
        );
    }
    let [unflipped, flipped] = save_both_orientations("floor", ".json").map(|path| read_json(&path));
    for list in ["rooms", "doors", "entities"] {
        assert!(
            unflipped[list].as_array().is_some_and(
                |items| !items.is_empty() && items.len() == flipped[list].as_array().unwrap().len()
            )
        );
        for (original, mirrored) in
            unflipped[list].as_array().unwrap().iter().zip(flipped[list].as_array().unwrap())
        {
            assert_eq!(
                original["y"].as_i64().unwrap()
                    + mirrored["y"].as_i64().unwrap()
                    + original["height"].as_i64().unwrap_or(1),
                -33 + 57
            );
            assert_eq!(original["facing"] == "north", mirrored["facing"] == "south");
        }
    }
}

#[test]
fn user_strings_are_escaped_in_every_format() {
    const TEXT: &str = "a\"<b>&amp;'\\n\n\t</map> é龍";
    let directory = tempfile::tempdir().unwrap();
    let generate_with_text = |text: &str| {
        let text = json!(text);
        let spawn = format!(
            "[[step]]\nop='spawn'\nkind={text}\ncount=1\nproperties={{{text}={text}, id=7, big=9007199254740993, list=[1, 2], half=0.5}}"
        );
        Generator::new(&load_recipe(&format!("{}\n{spawn}", Preset::find_by_name("cave").unwrap().toml), &[]))
            .unwrap()
            .generate(1)
            .unwrap()
    };
    let map = generate_with_text(TEXT);
    let [tmx, tmj, ldtk] = ["tmx", "tmj", "ldtk"].map(|extension| {
        export_to_file(
            &Export::default(),
            &map,
            map.rect(),
            directory.path().join(format!("a&'b.{extension}")),
        )
    });
    let tmx = read_tmx(&tmx);
    let object = collect_objects(&tmx, "entities")[0];
    let to_string_property = |text: &str| PropertyValue::StringValue(text.into());
    assert_eq!(object.user_type, TEXT);
    let expected = [
        to_string_property(TEXT),
        PropertyValue::IntValue(7),
        to_string_property("9007199254740993"),
        to_string_property("[1,2]"),
        PropertyValue::FloatValue(0.5),
    ];
    assert_eq!(
        [TEXT, "user_id", "big", "list", "half"].map(|name| object.properties[name].clone()),
        expected
    );
    assert!(tmx.tilesets()[0].image.as_ref().unwrap().source.is_file());
    assert_eq!(read_json(&tmj)["layers"][4]["objects"][0]["type"], TEXT);
    let ldtk = read_json(&ldtk);
    let entity = &ldtk["levels"][0]["layerInstances"][0]["entityInstances"][0];
    assert!(
        entity["__identifier"]
            .as_str()
            .unwrap()
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_')
    );
    let properties: Value =
        serde_json::from_str(entity["fieldInstances"][6]["__value"].as_str().unwrap()).unwrap();
    assert_eq!([&entity["fieldInstances"][1]["__value"], &properties[TEXT]], [TEXT; 2]);
    // The LDtk editor reads `realEditorValues`, and does not unescape an `F_String`.
    for field in [1, 6].map(|index| &entity["fieldInstances"][index]) {
        assert_eq!(field["realEditorValues"], json!([{ "id": "V_String", "params": [field["__value"]] }]));
    }

    let map = generate_with_text("bell\u{7}");
    let path = directory.path().join("bell.tmx");
    assert!(
        Export::default()
            .save(&map, map.rect(), &path)
            .unwrap_err()
            .to_string()
            .contains("is not valid in XML")
    );
    assert!(!path.exists() && !path.with_extension("tmx.tiles.png").exists());
}

#[test]
fn bake_export_matches_generated_export_and_corruption_preserves_output() {
    let directory = tempfile::tempdir().unwrap();
    let generator = Generator::preset("dungeon-world").unwrap();
    let get_path = |name: &str| directory.path().join(name);
    Bake::new(&generator, 4).with_window(Rect::new(-10, -10, 2200, 700)).run(get_path("world.dlv")).unwrap();
    fs::create_dir(get_path("baked")).unwrap();
    let stored = StoredMap::open_file(get_path("world.dlv")).unwrap();
    let window = Rect::new(-7, 3, 2100, 600);
    let export = Export { tiles: true, geometry: true, ..Export::default() };
    let map = export.generate_window(&generator, 4.into(), window, &[Format::Tmx]).unwrap();
    for name in ["a.tmx", "a.tmj", "a.json"] {
        let files = [
            export_to_file(&export, &stored, window, get_path("baked").join(name)),
            export_to_file(&export, &map, window, get_path(name)),
        ];
        assert!(
            fs::read(&files[0]).unwrap() == fs::read(&files[1]).unwrap(),
            "{name} differs between the bake and the generated map"
        );
    }
    assert!(
        collect_gids(&read_tmx(&get_path("a.tmx")), "wall")
            == compute_tiles(&map, window).get_layer(TileLayer::Wall)
    );

    let mut bytes = fs::read(get_path("world.dlv")).unwrap();
    bytes[20_000] ^= 1;
    fs::write(get_path("damaged.dlv"), bytes).unwrap();
    let original_bytes = fs::read(get_path("a.tmj")).unwrap();
    let corrupt_world = StoredMap::open_file(get_path("damaged.dlv")).unwrap();
    assert!(matches!(
        Export::default().save(&corrupt_world, window, get_path("a.tmj")),
        Err(delvegen::Error::Corrupt { .. })
    ));
    assert!(fs::read(get_path("a.tmj")).unwrap() == original_bytes);
}

#[test]
fn batch_maps_share_one_atlas() {
    let directory = tempfile::tempdir().unwrap();
    let generator = Generator::preset("dungeon").unwrap();
    let batch = Batch::new(1, 3);
    batch
        .write_files(
            &generator,
            BatchDestination::Directory { path: directory.path(), format: Format::Tmx, scenarios: 0 },
            |_| {},
        )
        .unwrap();
    let tmx = read_tmx(&directory.path().join("000002.tmx"));
    let map = generator.generate(batch.derive_candidate_seed(2)).unwrap();
    assert_eq!(collect_gids(&tmx, "ground"), compute_tiles(&map, map.rect()).get_layer(TileLayer::Ground));
    assert_eq!(tmx.tilesets()[0].image.as_ref().unwrap().source, directory.path().join("tiles.png"));
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 6);
}

#[test]
fn published_schema_matches_generated_schema() {
    assert_eq!(
        serde_json::from_str::<Value>(include_str!("../../docs/map.schema.json")).unwrap(),
        build_map_schema()
    );
}

#[test]
fn door_style_is_resolved_when_room_is_outside_window() {
    let directory = tempfile::tempdir().unwrap();
    let mut level = load_recipe("dungeon-keys", &[]);
    let style_recipe = "[[style]]\nof = 'door'\nroom = 'boss'\nasset = 'gate'\n[[step]]\nop = 'fill'";
    level.styles.extend(load_recipe(style_recipe, &[]).styles);
    let generator = Generator::new(&level).unwrap();
    let map = generator.generate(1).unwrap();
    let boss = map.features().rooms.iter().find(|room| &*room.kind == "boss").unwrap();
    let door = map.features().doors.iter().find(|door| door.room == boss.id).unwrap();
    for extension in ["json", "tmj", "ldtk"] {
        let path = export_to_file(
            &Export::default(),
            &generator.world(1),
            door.position.into(),
            directory.path().join(format!("a.{extension}")),
        );
        assert!(
            fs::read_to_string(path).unwrap().contains("\"gate\""),
            "expected the door asset `gate` in the .{extension} export"
        );
    }
}

#[test]
fn ldtk_tile_ids_use_rounded_up_column_count() {
    let directory = tempfile::tempdir().unwrap();
    // The atlas has two complete columns of 16 pixels and a partial third column.
    let atlas = delvegen::BitPlane::new(Rect::new(0, 0, 40, 32)).unwrap();
    crate::common::save_plane(&atlas, directory.path().join("art.png")).unwrap();
    let text = "size = [2, 2]\ntileset.image = 'art.png'\nstyle = [{ of = 'floor', tiles = [3] }]\nstep = [{ op = 'fill', wall = 0 }]";
    fs::write(directory.path().join("open.toml"), text).unwrap();
    let map = Generator::new(&delvegen::Recipe::read(directory.path().join("open.toml")).unwrap())
        .unwrap()
        .generate(1)
        .unwrap();
    let project =
        read_json(&export_to_file(&Export::default(), &map, map.rect(), directory.path().join("a.ldtk")));
    let layers = project["levels"][0]["layerInstances"].as_array().unwrap();
    let tile = &layers.iter().find(|layer| layer["__identifier"] == "ground").unwrap()["gridTiles"][0];
    assert_eq!(
        (&project["defs"]["tilesets"][0]["__cWid"], &tile["src"], &tile["t"]),
        (&json!(3), &json!([16, 16]), &json!(4))
    );
}

#[test]
fn flip_y_is_rejected_for_autotile_masks() {
    let map = create_generator(
        "size = [9, 9]\nkeep = ['mask']\nstep = [{ op = 'fill' }, { op = 'autotile' }]",
        &[],
    )
    .generate(1)
    .unwrap();
    let error =
        Export { flip_y: true, ..Export::default() }.print_layer(&map, map.rect(), Vec::new()).unwrap_err();
    assert!(
        error.to_string().contains("`flip_y` is not supported"),
        "expected an error for `flip_y`, got: {error}"
    );
}

#[test]
fn theme_file_overrides_only_listed_styles_and_protects_its_image() {
    let directory = tempfile::tempdir().unwrap();
    let mut level = load_recipe("dungeon-keys", &[]);
    let [theme_path, image_path] = ["theme.toml", "art.png"].map(|name| directory.path().join(name));
    let default_map = Generator::new(&level).unwrap().generate(1).unwrap();
    fs::write(&theme_path, "style = [{ of = 'door', tiles = [] }]").unwrap();
    level.set_theme(&theme_path).unwrap();
    let map = Generator::new(&level).unwrap().generate(1).unwrap();
    let default_tiles = compute_tiles(&default_map, map.rect());
    let themed_tiles = compute_tiles(&map, map.rect());
    let door = map.features().doors[0].position;
    let props = [&default_tiles, &themed_tiles]
        .map(|tiles| tiles.get_layer(TileLayer::Prop)[(door.y * 100 + door.x) as usize]);
    assert!(
        default_tiles.get_layer(TileLayer::Wall) == themed_tiles.get_layer(TileLayer::Wall)
            && props[0] > 0
            && props[1] == 0
    );

    crate::common::save_plane(default_map.floor().unwrap(), &image_path).unwrap();
    fs::write(&theme_path, "tileset.image = 'art.png'\nstyle = [{ of = 'floor', tiles = [0] }]").unwrap();
    let export = Export {
        theme: Some(default_map.get_theme().with_theme(&theme_path).unwrap().into()),
        ..Export::default()
    };
    assert!(
        export
            .save(&default_map, default_map.rect(), &image_path)
            .unwrap_err()
            .to_string()
            .contains("would replace the input")
    );
}

/// Generates a 9x9 open map with one entity, whose `properties` is the given TOML inline table.
fn generate_entity_map(properties: &str) -> Map {
    let steps =
        format!("[{{ op = 'fill', wall = 0 }}, {{ op = 'spawn', count = 1, properties = {properties} }}]");
    create_generator(&format!("size = [9, 9]\nstep = {steps}"), &[]).generate(1).unwrap()
}

/// Returns the properties of the first entity as a JSON object, after asserting that `.tmx` and `.tmj` agree.
fn export_entity_properties(map: &Map) -> Value {
    let directory = tempfile::tempdir().unwrap();
    let [tmx_path, tmj_path] = ["a.tmx", "a.tmj"]
        .map(|name| export_to_file(&Export::default(), map, map.rect(), directory.path().join(name)));
    let tmx = read_tmx(&tmx_path);
    let tmj = read_json(&tmj_path);
    let tmj_properties = tmj["layers"][4]["objects"][0]["properties"].as_array().unwrap();
    let tmx_properties: Value = collect_objects(&tmx, "entities")[0]
        .properties
        .iter()
        .map(|(name, value)| match value {
            PropertyValue::StringValue(text) => (name, json!(text)),
            PropertyValue::IntValue(integer) => (name, json!(integer)),
            PropertyValue::BoolValue(flag) => (name, json!(flag)),
            other => panic!("unexpected value {other:?} for property {name}"),
        })
        .collect();
    assert_eq!(tmx_properties.as_object().unwrap().len(), tmj_properties.len());
    for property in tmj_properties {
        assert_eq!(tmx_properties[property["name"].as_str().unwrap()], property["value"]);
    }
    tmx_properties
}

#[test]
fn reserved_tiled_property_names_are_prefixed_without_collisions() {
    let map = generate_entity_map(
        "{ name = 1, user_name = 2, user_user_name = 3, id = 4, feature_id = 5, Kind = 6, parent = 7, __doc__ = 8, \
         value = 9, Type = 10, opens = 11 }",
    );
    let actual = export_entity_properties(&map);
    let entity = &map.features().entities[0];
    let expected = json!({
        "feature_id": entity.id.to_string(), "kind": entity.prefab.kind, "asset": actual["asset"], "blocks": false,
        "godot_node_type": "area", "unity:isTrigger": true,
        "user_user_user_name": 1, "user_name": 2, "user_user_name": 3, "user_id": 4, "user_feature_id": 5,
        "user_Kind": 6, "user_parent": 7, "user___doc__": 8, "value": 9, "Type": 10, "user_opens": 11,
    });
    assert_eq!(actual, expected);
}

#[test]
fn user_properties_override_trigger_properties() {
    let actual = export_entity_properties(&generate_entity_map(
        "{ godot_node_type = 'instance', 'unity:IsTrigger' = false }",
    ));
    assert_eq!(
        ["godot_node_type", "unity:IsTrigger", "unity:isTrigger"].map(|name| actual.get(name)),
        [Some(&json!("instance")), Some(&json!(false)), None]
    );
}

/// Returns every iid of an LDtk project, in document order.
fn read_iids(path: &Path) -> Vec<String> {
    let project = read_json(path);
    let level = &project["levels"][0];
    let layers = level["layerInstances"].as_array().unwrap();
    let entities = layers.iter().flat_map(|layer| layer["entityInstances"].as_array().unwrap());
    let iids = [&project, level].into_iter().chain(layers).chain(entities).map(|instance| &instance["iid"]);
    iids.chain([&project["dummyWorldIid"]]).map(|iid| iid.as_str().unwrap().into()).collect()
}

#[test]
fn different_maps_share_no_ldtk_iids() {
    let directory = tempfile::tempdir().unwrap();
    let generate_map =
        |source: &str, overrides: &[&str]| create_generator(source, overrides).generate(1).unwrap();
    let generate_level = |level| {
        Generator::new(&load_recipe("dungeon-keys", &[]).at_level(level).unwrap())
            .unwrap()
            .generate(1)
            .unwrap()
    };
    let open_recipe = "size = [9, 9]\nstep = [{ op = 'fill', wall = 0 }]";
    let maps = [
        generate_map("cave", &["size=64x64"]),
        generate_map("dungeon", &["size=64x64"]),
        generate_level(1),
        generate_level(5),
        // The next two maps differ only in one entity property, and the last two only in their tiles.
        generate_entity_map("{ gold = 1 }"),
        generate_entity_map("{ gold = 2 }"),
        generate_map(open_recipe, &[]),
        generate_map(&format!("style = [{{ of = 'floor', tiles = [] }}]\n{open_recipe}"), &[]),
    ];
    let mut seen_iids = HashSet::new();
    for (index, map) in maps.iter().enumerate() {
        for iid in
            read_iids(&export_to_file(&Export::default(), map, map.rect(), directory.path().join("a.ldtk")))
        {
            assert!(seen_iids.insert(iid), "map {index} contains a duplicate iid");
        }
    }
}

#[test]
fn ldtk_iids_do_not_depend_on_the_source_or_output_path() {
    let directory = tempfile::tempdir().unwrap();
    let generator = Generator::preset("dungeon").unwrap();
    let batch = Batch::new(1, 2);
    let batch_directory = directory.path().join("batch");
    let destination =
        BatchDestination::Directory { path: &batch_directory, format: Format::Ldtk, scenarios: 0 };
    batch.write_files(&generator, destination, |_| {}).unwrap();
    let [other_iids, expected] =
        ["000000.ldtk", "000001.ldtk"].map(|name| read_iids(&batch_directory.join(name)));
    assert!(other_iids.iter().all(|iid| !expected.contains(iid)));

    let seed = batch.derive_candidate_seed(1);
    let bake_path = directory.path().join("world.dlv");
    Bake::new(&generator, seed).run(&bake_path).unwrap();
    let map = generator.generate(seed).unwrap();
    let sources: [&dyn Source; 3] =
        [&map, &generator.world(seed), &StoredMap::open_file(&bake_path).unwrap()];
    for (index, source) in sources.into_iter().enumerate() {
        let path = export_to_file(
            &Export::default(),
            source,
            map.rect(),
            directory.path().join(format!("{index}.ldtk")),
        );
        assert_eq!(read_iids(&path), expected, "source {index}");
    }
}

#[test]
fn features_json_adds_relative_positions_only_beyond_2_pow_52() {
    let generator = Generator::preset("dungeon-world").unwrap();
    let limit = 1 << 52;
    for (x, y, is_relative) in [
        (0, 0, false),
        (limit - 128, -limit, false),
        (limit - 127, 0, true),
        (0, -limit - 1, true),
        (1 << 60, -(1 << 60), true),
    ] {
        let map = generator.window(1, Rect::new(x, y, 128, 128)).unwrap();
        let text = formats::serialize_features(&map).unwrap();
        let document = serde_json::from_str::<Value>(&text).unwrap();
        let position = map.features().entities[0].position;
        let entity = &document["entities"][0];
        assert_eq!(
            [&document["origin"], &json!([entity["x"], entity["y"]])],
            [&json!([x, y]), &json!([position.x, position.y])]
        );
        assert_eq!(text.contains("\"relative\""), is_relative, "window at {x}, {y}");
        assert_eq!(
            document.get("origin_text"),
            is_relative.then_some(&json!([x.to_string(), y.to_string()]))
        );
        assert_eq!(
            entity.get("relative"),
            is_relative.then_some(&json!({ "x": position.x - x, "y": position.y - y }))
        );
    }
}

/// Returns the path of each key in `reference` that `actual` lacks.
fn find_missing_keys(actual: &Value, reference: &Value, path: &str) -> Vec<String> {
    match reference {
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, member)| match actual.get(key) {
                Some(value) => find_missing_keys(value, member, &format!("{path}/{key}")),
                None => vec![format!("{path}/{key}")],
            })
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| find_missing_keys(&actual[index], item, path))
            .collect(),
        _ => Vec::new(),
    }
}

/// The types of `ldtk2` are generated from the LDtk schema and serialize every key, so this test does not
/// require the schema file.
#[test]
fn ldtk_projects_have_every_nullable_key() {
    let directory = tempfile::tempdir().unwrap();
    let map = generate_entity_map("{}");
    let path = export_to_file(&Export::default(), &map, map.rect(), directory.path().join("a.ldtk"));
    let reference = json!(ldtk2::Ldtk::from_path(&path).unwrap());
    assert_eq!(find_missing_keys(&read_json(&path), &reference, ""), ["/__FORCED_REFS"]);
}
