//! Tests that bakes, live worlds, exports and pictures have the sites, roads, rivers and markers of the generator.

use std::fs;
use std::path::{Path, PathBuf};

use delvegen::features::Features;
use delvegen::formats::Export;
use delvegen::live::{LiveWorld, Options};
use delvegen::picture::{Overlay, Picture, Zoom};
use delvegen::store::{Bake, Shard, WorldFile, merge_shards};
use delvegen::{Generator, Map, Point, Rect, Source};
use serde_json::{Value, json};
use tiled::{ObjectShape, PropertyValue};

use crate::common::*;

/// The kind of the sites has characters that XML and JSON must escape.
const RECIPE: &str = r#"
keep = ["floor"]
step = [
    { op = "noise", into = "height", frequency = 0.004 },
    { op = "rivers", node_spacing = 16, max_length = 512, min_catchment = 8, sea_level = 0.42 },
    { op = "threshold", from = "height", wall_below = 0.42 },
    { op = "sites", kind = 'inn <"é">', spacing = 80, away = { water = 4 } },
    { op = "roads" },
    { op = "stamp", templates = [{ cells = ".w.", markers = { w = "well" } }] },
]
"#;
const SITE_KIND: &str = "inn <\"é\">";
const SEED: u64 = 1;
const TILE_SIZE: i64 = 16;

fn list_windows() -> [Rect; 2] {
    [Rect::new(-300, -200, 700, 500), Rect::new(1 << 60, -(1 << 60), 700, 500)]
}

/// Generates `window`, and asserts that it has no rooms and each type of geographic feature.
fn generate_map(generator: &Generator, window: Rect) -> Map {
    let map = generator.window(SEED, window).unwrap();
    let Features { rooms, sites, roads, rivers, entities, .. } = map.features();
    let counts = [sites.len(), roads.len(), rivers.len(), entities.len()];
    assert!(rooms.is_empty() && !counts.contains(&0), "feature counts in {window}: {counts:?}");
    map
}

fn export_map(export: &Export, map: &Map, path: PathBuf) -> PathBuf {
    export.save(map, map.rect(), &path).unwrap();
    path
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn compute_offsets(points: &[Point], origin: Point) -> Vec<[i64; 2]> {
    points.iter().map(|point| [point.x - origin.x, point.y - origin.y]).collect()
}

/// The id, vertices and other editor fields of a feature.
type ExpectedObject = (u64, Vec<Point>, Value);

fn list_expected_objects(features: &Features) -> [(&'static str, Vec<ExpectedObject>); 3] {
    let sites = features.sites.iter().map(|site| {
        (site.id, vec![site.position], json!({ "kind": SITE_KIND, "seed": site.seed.0.to_string() }))
    });
    let roads = features.roads.iter().map(|road| {
        let [from_site, to_site] = road.sites.map(|id| id.to_string());
        (
            road.id,
            road.points.clone(),
            json!({ "width": road.width, "from_site": from_site, "to_site": to_site }),
        )
    });
    let rivers = features.rivers.iter().map(|river| {
        let downstream = river.downstream.map(|id| id.to_string());
        (river.id, river.points.clone(), json!({ "width": river.width, "downstream": downstream }))
    });
    [("sites", sites.collect()), ("roads", roads.collect()), ("rivers", rivers.collect())]
}

#[test]
fn stored_and_live_windows_have_generated_features() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("world.dlv");
    let generator = create_generator(RECIPE, &[]);
    let live_world = LiveWorld::new(&load_recipe(RECIPE, &[]), SEED, Options::default()).unwrap();
    for window in list_windows() {
        let map = generate_map(&generator, window);
        Bake::new(&generator, SEED).with_window(window).run(&path).unwrap();
        let file = WorldFile::open(&path).unwrap();
        let sources: [(&str, &dyn Source); 3] = [("bake", &file), ("map", &map), ("live world", &live_world)];
        for subwindow in window.tiles(300, 270).chain([window]) {
            let expected = generator.window(SEED, subwindow).unwrap();
            for (name, source) in sources {
                let actual = source.read(subwindow, &[], true).unwrap();
                assert!(actual.features() == expected.features(), "{name}: features differ in {subwindow}");
            }
        }
        let expected = generator.window(SEED, window.with_margin(40)).unwrap();
        for (name, source) in sources {
            let actual = source.read_with_margin(window, 40, &[]).unwrap();
            assert!(actual.features() == expected.features(), "{name}: features differ in the margin");
        }
    }
}

#[test]
fn resumed_and_merged_shards_are_identical_to_single_bake() {
    let directory = tempfile::tempdir().unwrap();
    let [single_path, merged_path, shard_paths @ ..] =
        ["single.dlv", "merged.dlv", "0.dlv", "1.dlv"].map(|name| directory.path().join(name));
    let generator = create_generator(RECIPE, &[]);
    let window = generate_map(&generator, list_windows()[0]).rect();
    let create_bake = || Bake::new(&generator, SEED).with_window(window);
    create_bake().run(&single_path).unwrap();
    for (index, path) in (0..).zip(&shard_paths) {
        let shard = Shard::new(index, 2).unwrap();
        let cell_count = create_bake().with_shard(shard).run(path).unwrap().cell_count;
        let summary = create_bake().with_shard(shard).with_resume(true).run(path).unwrap();
        assert_eq!(summary.resumed_cell_count, cell_count);
    }
    merge_shards(&shard_paths, &merged_path).unwrap();
    assert!(fs::read(single_path).unwrap() == fs::read(merged_path).unwrap());
}

#[test]
fn json_has_absolute_relative_and_flipped_positions() {
    let directory = tempfile::tempdir().unwrap();
    let generator = create_generator(RECIPE, &[]);
    for (window, is_far) in list_windows().into_iter().zip([false, true]) {
        let map = generate_map(&generator, window);
        let features = map.features();
        for flip_y in [false, true] {
            let export = Export { flip_y, ..Export::default() };
            let document = read_json(&export_map(&export, &map, directory.path().join("a.json")));
            let row_sum = window.ys().start + window.ys().end - 1;
            let flip_point =
                |point: Point| Point::new(point.x, if flip_y { row_sum - point.y } else { point.y });
            let add_positions = |mut object: Value, points: &[Point]| {
                let points: Vec<Point> = points.iter().copied().map(flip_point).collect();
                let [absolute, relative] =
                    [Point::new(0, 0), window.get_origin()].map(|origin| compute_offsets(&points, origin));
                let relative = if object.get("kind").is_some() {
                    [object["x"], object["y"]] = absolute[0].map(Value::from);
                    json!({ "x": relative[0][0], "y": relative[0][1] })
                } else {
                    object["points"] = json!(absolute);
                    json!({ "points": relative })
                };
                if is_far {
                    object["relative"] = relative;
                }
                object
            };
            let sites = features.sites.iter().map(|site| {
                let object = json!({ "id": site.id, "kind": SITE_KIND, "seed": site.seed.0.to_string() });
                add_positions(object, &[site.position])
            });
            let roads = features.roads.iter().map(|road| {
                add_positions(
                    json!({ "id": road.id, "sites": road.sites, "width": road.width }),
                    &road.points,
                )
            });
            let rivers = features.rivers.iter().map(|river| {
                let object = json!({ "id": river.id, "downstream": river.downstream, "width": river.width });
                add_positions(object, &river.points)
            });
            assert_eq!(document["sites"], sites.collect::<Value>());
            assert_eq!(document["roads"], roads.collect::<Value>());
            assert_eq!(document["rivers"], rivers.collect::<Value>());
            assert_eq!(document["entities"].as_array().unwrap().len(), features.entities.len());
        }
    }
}

#[test]
fn tiled_maps_have_points_and_polylines() {
    let directory = tempfile::tempdir().unwrap();
    let map = generate_map(&create_generator(RECIPE, &[]), list_windows()[1]);
    let [tmx_path, tmj_path] =
        ["a.tmx", "a.tmj"].map(|name| export_map(&Export::default(), &map, directory.path().join(name)));
    let tmx = tiled::Loader::new().load_tmx_map(tmx_path).unwrap();
    let tmj = read_json(&tmj_path);
    for (layer_name, expected_objects) in list_expected_objects(map.features()) {
        let layer_index = tmx.layers().position(|layer| layer.name == layer_name).unwrap();
        let layer = tmx.get_layer(layer_index).unwrap().as_object_layer().unwrap();
        assert_eq!(layer.objects().len(), expected_objects.len());
        for (index, (object, (id, points, fields))) in layer.objects().zip(expected_objects).enumerate() {
            let json_object = &tmj["layers"][layer_index]["objects"][index];
            let offsets = match &object.shape {
                ObjectShape::Point(..) if layer_name == "sites" => {
                    assert_eq!((&*object.user_type, &json_object["point"]), (SITE_KIND, &json!(true)));
                    vec![(0.0, 0.0)]
                }
                ObjectShape::Polyline { points } if layer_name != "sites" => {
                    let vertices = points.iter().map(|&(x, y)| json!({ "x": x as i64, "y": y as i64 }));
                    assert_eq!(json_object["polyline"], vertices.collect::<Value>());
                    points.clone()
                }
                shape => panic!("unexpected shape {shape:?} in layer `{layer_name}`"),
            };
            let pixels: Vec<_> =
                offsets.iter().map(|(x, y)| [(object.x + x) as i64, (object.y + y) as i64]).collect();
            let expected_pixels: Vec<_> = compute_offsets(&points, map.rect().get_origin())
                .into_iter()
                .map(|cell| cell.map(|coordinate| coordinate * TILE_SIZE + TILE_SIZE / 2))
                .collect();
            assert_eq!(pixels, expected_pixels);
            assert_eq!(json!([json_object["x"], json_object["y"]]), json!(expected_pixels[0]));
            let get_property = |name: &str| match object.properties.get(name) {
                Some(PropertyValue::StringValue(text)) => json!(text),
                Some(PropertyValue::IntValue(number)) => json!(number),
                _ => Value::Null,
            };
            assert_eq!(get_property("feature_id"), id.to_string());
            for (name, expected) in fields.as_object().unwrap() {
                assert_eq!(get_property(&name.replace("width", "feature_width")), *expected, "{name}");
            }
        }
    }
}

#[test]
fn ldtk_entities_have_the_points_inside_the_level() {
    let directory = tempfile::tempdir().unwrap();
    let generator = create_generator(RECIPE, &[]);
    // LDtk stores each tile as an object, so a small window around a site keeps the file small.
    let large_map = generate_map(&generator, list_windows()[0]);
    let has_all_features = |window: &Rect| {
        list_expected_objects(&large_map.features().crop_to_window(*window)).iter().all(|(_, objects)| {
            objects.iter().flat_map(|(_, points, _)| points).any(|&point| window.contains_point(point))
        })
    };
    let sites = &large_map.features().sites;
    let window =
        sites.iter().map(|site| Rect::from(site.position).with_margin(50)).find(has_all_features).unwrap();
    let map = generate_map(&generator, window);
    let path = export_map(&Export::default(), &map, directory.path().join("a.ldtk"));
    let project = ldtk2::Ldtk::from_path(path).unwrap();
    let layers = project.levels[0].layer_instances.as_ref().unwrap();
    let level_rect = Rect::new(0, 0, window.width(), window.height());
    let mut outside_count = 0;
    for (layer_name, expected_objects) in list_expected_objects(map.features()) {
        let layer = layers.iter().find(|layer| layer.identifier == layer_name).unwrap();
        for (id, points, expected_fields) in expected_objects {
            let mut actual_cells = Vec::new();
            for entity in &layer.entity_instances {
                let fields: Value = entity
                    .field_instances
                    .iter()
                    .map(|field| (field.identifier.clone(), json!(field.value)))
                    .collect();
                if fields["id"] != json!(id.to_string()) {
                    continue;
                }
                for (name, expected) in expected_fields.as_object().unwrap() {
                    assert_eq!(fields[name], *expected, "{name}");
                }
                let first_cell = [entity.grid[0], entity.grid[1]];
                let parse_point = |point: &Value| ["cx", "cy"].map(|key| point[key].as_i64().unwrap());
                let cells: Vec<_> = match fields["points"].as_array() {
                    Some(points) => points.iter().map(parse_point).collect(),
                    None => vec![first_cell],
                };
                assert_eq!(cells[0], first_cell);
                actual_cells.extend(cells);
            }
            assert!(actual_cells.iter().all(|&[x, y]| level_rect.contains(x, y)));
            let mut expected_cells = compute_offsets(&points, window.get_origin());
            outside_count += expected_cells.iter().filter(|&&[x, y]| !level_rect.contains(x, y)).count();
            // Clipping adds vertices only in the outermost cells.
            for cells in [&mut actual_cells, &mut expected_cells] {
                cells.retain(|&[x, y]| level_rect.with_margin(-1).contains(x, y));
                cells.dedup();
            }
            assert_eq!(actual_cells, expected_cells, "{layer_name} {id}");
        }
    }
    assert!(outside_count > 0);

    let definitions = &project.defs;
    let mut uids: Vec<_> = definitions.layers.iter().map(|layer| layer.uid).collect();
    uids.extend(definitions.level_fields.iter().map(|field| field.uid));
    for entity in &definitions.entities {
        uids.extend(entity.field_defs.iter().map(|field| field.uid).chain([entity.uid]));
    }
    uids.sort_unstable();
    assert_eq!(uids, (2..project.next_uid).collect::<Vec<_>>());
}

#[test]
fn overlays_mark_each_vertex_at_any_zoom() {
    let map = generate_map(&create_generator(RECIPE, &[]), list_windows()[0]);
    let window = map.rect();
    for cells_per_pixel in [1, 10] {
        let draw_pixels = |overlays: Vec<Overlay>| {
            let mut png = Vec::new();
            let picture =
                Picture { zoom: Some(Zoom::Shrink(cells_per_pixel)), overlays, ..Picture::default() };
            picture.write_png(&map, window, "floor", &mut png).unwrap();
            let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
            let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
            reader.next_frame(&mut bytes).unwrap();
            bytes.as_chunks::<3>().0.to_vec()
        };
        let baseline = draw_pixels(Vec::new());
        for (name, objects) in list_expected_objects(map.features()) {
            let pixels = draw_pixels(vec![name.parse().unwrap()]);
            let points: Vec<Point> = objects.into_iter().flat_map(|(_, points, _)| points).collect();
            let (width, height, factor) =
                (window.width() as i64, window.height() as i64, i64::from(cells_per_pixel));
            for [x, y] in compute_offsets(&points, window.get_origin()) {
                if (0..width).contains(&x) && (0..height).contains(&y) {
                    let index = (y / factor * (width / factor) + x / factor) as usize;
                    assert_ne!(pixels[index], baseline[index], "`{name}` at {x}, {y}, scale 1/{factor}");
                }
            }
            let changed_count =
                pixels.iter().zip(&baseline).filter(|(actual, original)| actual != original).count();
            assert!(
                factor > 1 || changed_count < pixels.len() / 5,
                "`{name}` changed {changed_count} pixels"
            );
        }
    }
}
