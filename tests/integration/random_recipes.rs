//! Tests that mutated presets and random levels satisfy every invariant, or fail with the expected kind of
//! error.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use delvegen::live::{LiveWorld, Options};
use delvegen::steps::Step;
use delvegen::{BitPlane, ErrorKind, Generator, Map, Preset, Recipe, Rect, Source};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::common::oracle::{count_agent_regions, matches_template};
use crate::common::*;

const STRING_VALUES: [&str; 9] =
    ["floor", "floor", "height", "depth", "zone", "soil", "ore", "B3/S23", "B5678/S45678"];

const LAYER_KINDS: [&str; 3] = ["plane", "field", "materials"];

/// Samples a value that is valid for `schema`. Numbers and array lengths are capped to limit the run time.
fn sample_value(schema: &Value, rng: &mut TestRng) -> Value {
    let get_array = |key: &str| schema[key].as_array().map(Vec::as_slice).unwrap_or_default();
    if let Some(choice) = get_array("oneOf").choose(rng).or(get_array("anyOf").choose(rng)) {
        return sample_value(choice, rng);
    } else if let Some(constant) = schema.get("const") {
        return constant.clone();
    }
    let min = schema["minimum"].as_f64().unwrap_or(0.0);
    let max = schema["maximum"]
        .as_f64()
        .unwrap_or(f64::MAX)
        .min(min + 2.0 * schema["default"].as_f64().unwrap_or(1.0).min(300.0) + 8.0);
    let number = *[min, max, rng.random_range(min..=max), rng.random_range(min..=max)].choose(rng).unwrap();
    match get_array("type").choose(rng).unwrap_or(&schema["type"]).as_str().unwrap_or_default() {
        "integer" => json!(number as i64),
        "number" => json!(number),
        "boolean" => json!(rng.random::<bool>()),
        "string" => json!(STRING_VALUES.choose(rng)),
        "array" => {
            let [min_items, max_items] = [("minItems", 0), ("maxItems", 2)]
                .map(|(key, default)| schema[key].as_u64().unwrap_or(default));
            let items = (0..rng.random_range(min_items..=max_items.min(min_items + 2).max(min_items)))
                .map(|_| sample_value(&schema["items"], rng));
            items.filter(|item| !item.is_null()).collect()
        }
        "object" => {
            let mut table = json!({});
            for _ in 0..2 {
                mutate_property(&mut table, schema, rng);
            }
            table
        }
        _ => Value::Null,
    }
}

fn mutate_property(table: &mut Value, schema: &Value, rng: &mut TestRng) {
    let keys: Vec<_> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["op", "id"].contains(&key.as_str()))
        .collect();
    if let Some((key, new_value)) = keys
        .choose(rng)
        .map(|(key, schema)| (key, sample_value(schema, rng)))
        .filter(|(_, new_value)| !new_value.is_null())
    {
        table[key] = new_value;
    }
}

fn try_create_generator(document: &Value) -> Option<Generator> {
    let text = toml::to_string(document).unwrap();
    let result = text.parse::<Recipe>().and_then(|recipe| Generator::new(&recipe));
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Recipe, "{error}\n{text}")).ok()
}

/// Applies 12 random mutations to a random preset, and discards those that make the recipe invalid.
fn generate_mutated_preset(schemas: &[Value], map_path: &str, rng: &mut TestRng) -> Value {
    let mut document: Value = toml::from_str(Preset::ALL.choose(rng).unwrap().toml).unwrap();
    document.as_object_mut().unwrap().remove("require");
    for iteration in 0..12 {
        let mut mutated = document.clone();
        let steps = mutated["step"].as_array_mut().unwrap();
        let step_index = rng.random_range(0..steps.len());
        match (iteration, rng.random_range(0..9)) {
            (0, 0) => mutated["size"] = json!(["endless", "endless"]),
            (0, 1) => mutated["size"] = json!(["endless", rng.random_range(1..200)]),
            (0, _) => mutated["size"] = json!([rng.random_range(1..200), rng.random_range(1..150)]),
            (_, 0) => _ = steps.remove(step_index),
            (_, 1..4) => {
                let schema = schemas
                    .iter()
                    .find(|schema| schema["properties"]["op"]["const"] == steps[step_index]["op"])
                    .unwrap();
                mutate_property(&mut steps[step_index], schema, rng);
            }
            (_, choice) => {
                let schema = schemas.choose(rng).unwrap();
                let mut step =
                    json!({ "op": schema["properties"]["op"]["const"], "id": format!("added{iteration}") });
                for _ in 4..choice {
                    mutate_property(&mut step, schema, rng);
                }
                if step["op"] == "load" {
                    let layer_kind = LAYER_KINDS.choose(rng);
                    step =
                        json!({ "op": "load", "id": step["id"], "path": map_path, "layer_kind": layer_kind });
                }
                let size = (step["op"] == "load").then(|| json!([80, 60]));
                steps.insert(step_index + 1, step);
                if let Some(size) = size {
                    mutated["size"] = size;
                }
            }
        }
        if try_create_generator(&mutated).is_some() {
            document = mutated;
        }
    }
    document
}

/// The template at each index contains the marker `get_template_marker(index)`, which identifies the rooms
/// that use that template.
const TEMPLATES: [&str; 9] = [
    "#+# #a# ###",
    "##+## #b..+ #.### #.### #+###",
    "###+### #.....# ###+### +..c..# #######",
    "###+### #.....# +.O.O.+ #..d..# ###+###",
    "#+++### +.....+ +..e..+ +.....+ ###+++#",
    "#++#### #..#..# #..#..+ #.f...+ #++####",
    "###### #....# #.g..# #....# ######",
    "######### #...#...# #.h.#...# #.......# #########",
    "### #i# ###",
];
/// The indices of the `TEMPLATES` that are valid with `clearance` = 2, and with `clearance` = 3.
const WIDE_TEMPLATES: [&[usize]; 2] = [&[4, 5, 6, 7, 8], &[4, 6, 7, 8]];

fn get_template_marker(template_index: usize) -> String {
    char::from(b'a' + template_index as u8).to_string()
}

fn choose_value(rng: &mut TestRng, values: Value) -> Value {
    values.as_array().unwrap().choose(rng).unwrap().clone()
}

fn generate_rooms_step(rng: &mut TestRng, clearance: usize) -> Value {
    let generate_template = |rng: &mut TestRng| {
        let index = match clearance {
            1 => rng.random_range(0..TEMPLATES.len()),
            _ => *WIDE_TEMPLATES[clearance - 2].choose(rng).unwrap(),
        };
        json!({
            "cells": TEMPLATES[index].replace(' ', "\n"),
            "markers": { get_template_marker(index): format!("template-{index}") },
            "count": choose_value(rng, json!([{ "min": 0 }, { "min": 0 }, [1, 3]])),
        })
    };
    let templates: Vec<_> = (0..rng.random_range(1..4)).map(|_| generate_template(rng)).collect();
    let mut step = json!({
        "op": "rooms",
        "count": rng.random_range(1..14),
        "size": [rng.random_range(1..6), 8],
        "padding": rng.random_range(0..4),
        "placement": choose_value(rng, json!(["scatter", "poisson", "grow"])),
        "template_share": choose_value(rng, json!([0.2, 0.5, 1.0])),
        "shapes": choose_value(rng, json!([["rectangle"], ["l", "round", "cave"]])),
        "walls": rng.random_bool(0.8),
        "tries": 40,
        "templates": templates,
    });
    if step["placement"] == "poisson" && rng.random() {
        step["spacing"] = json!(rng.random_range(8..24));
    }
    step
}

/// Generates a step that edits or replaces the floor. If `keeps_connected` is set, the step is valid after
/// `connect`.
fn generate_shaping_step(rng: &mut TestRng, keeps_connected: bool) -> Value {
    let preserving = json!([
        { "op": "trim", "iterations": rng.random_range(1..12) },
        { "op": "dilate", "shape": choose_value(rng, json!(["square", "diamond"])) },
        { "op": "despeckle", "min_area": rng.random_range(2..40) },
        { "op": "cull", "min_area": 20 },
    ]);
    if keeps_connected || rng.random_bool(0.3) {
        return choose_value(rng, preserving);
    }
    let splitting = json!([
        { "op": "automaton", "iterations": 1 }, { "op": "expand" }, { "op": "erode" }, { "op": "open" }, { "op": "close" },
        { "op": "walk" }, { "op": "shelves" }, { "op": "maze", "wall": rng.random_range(1..7) },
    ]);
    choose_value(rng, splitting)
}

/// Generates a level recipe that combines templates, shaping steps, masks, sectors, `clearance` and
/// obstacles.
fn generate_level_recipe(rng: &mut TestRng) -> Value {
    let clearance = *[1, 1, 2, 3].choose(rng).unwrap();
    let mut steps = vec![
        json!({ "op": "noise", "frequency": 0.03 }),
        json!({ "op": "threshold", "into": "zone", "wall_above": rng.random_range(0.45..0.7) }),
    ];
    if rng.random_bool(0.4) {
        steps.extend([
            json!({ "op": "fill", "wall": rng.random_range(0.45..0.62) }),
            json!({ "op": "automaton" }),
        ]);
    }
    if rng.random_bool(0.3) {
        steps.push(json!({ "op": "border", "width": rng.random_range(1..4) }));
    }
    let is_endless = rng.random_bool(0.05);
    let mut rooms = generate_rooms_step(rng, clearance);
    if is_endless || rng.random_bool(0.3) {
        rooms["sector"] = json!(rng.random_range(40..64));
    }
    if rng.random_bool(0.25) {
        rooms["mask"] = json!("zone");
    }
    steps.push(rooms);
    if rng.random_bool(0.2) {
        steps.push(if rng.random() { json!({ "op": "bsp" }) } else { generate_rooms_step(rng, clearance) });
    }
    if rng.random_bool(0.6) {
        let style = choose_value(rng, json!(["routed", "l", "walk"]));
        steps.push(json!({ "op": "link", "loops": rng.random_range(0..3) }));
        steps.push(
            json!({ "op": "corridors", "style": style, "width": choose_value(rng, json!([1, 1, 2, 3])) }),
        );
    }
    for _ in 0..rng.random_range(0..3) {
        let mut step = generate_shaping_step(rng, false);
        if rng.random_bool(0.3) && step["op"] != "cull" {
            step["mask"] = json!("zone");
        }
        steps.push(step);
    }
    if rng.random_bool(0.85) {
        steps.push(json!({
            "op": "connect",
            "clearance": clearance,
            "sector": choose_value(rng, json!([32, 64, 128])),
            "halo": choose_value(rng, json!([2, 32])),
            "tunnels": choose_value(rng, json!(["winding", "straight"])),
        }));
    }
    for _ in 0..rng.random_range(0..3) {
        steps.push(generate_shaping_step(rng, true));
    }
    if rng.random_bool(0.3) {
        steps.push(json!({ "op": "doors" }));
    }
    if rng.random_bool(0.3) {
        steps.push(json!({ "op": "spawn", "density": 0.08, "blocks": true }));
    }
    for (index, step) in steps.iter_mut().enumerate() {
        step["id"] = json!(format!("step{index}"));
    }
    let size = match is_endless {
        true => json!(["endless", "endless"]),
        false => json!([rng.random_range(40..130), rng.random_range(40..100)]),
    };
    json!({ "size": size, "step": steps, "fallback": { "tries": 12 } })
}

/// Asserts that the agent positions from before the last `connect` are connected in `map`, unless a later
/// step replaced the floor.
fn check_clearance(generator: &Generator, seed: u64, map: &Map) {
    let steps: Vec<&Step> = generator.get_recipe().iter_steps().map(|(_, step)| step).collect();
    let sets_connectivity =
        |step: &&Step| ["connect", "maze", "shelves", "keep_largest"].contains(&step.get_op());
    if let Some(index) = steps.iter().rposition(sets_connectivity)
        && let Some(connect) = steps[index].downcast_ref::<delvegen::steps::Connect>()
        && connect.clearance > 1
        && generator.size().rect().is_some()
        && let Ok(final_floor) = map.floor()
    {
        let earlier_floor =
            generate_floor(&generator.create_frame(index - 1, None).unwrap().unwrap().generator, seed);
        let region_count = count_agent_regions(&earlier_floor, final_floor, connect.clearance.into());
        assert!(region_count <= 1, "agent positions form {region_count} regions, expected at most 1");
    }
}

fn check_templates(map: &Map) {
    for entity in &map.features().entities {
        let Some(index) = entity.prefab.kind.strip_prefix("template-") else { continue };
        let template = TEMPLATES[index.parse::<usize>().unwrap()];
        let bounds = map.features().find_room(entity.room.unwrap()).unwrap().bounds;
        if map.rect().contains_rect(bounds.with_margin(1)) {
            assert!(
                matches_template(map, bounds, template),
                "the room at {bounds} differs from template {index}"
            );
        }
    }
}

/// Checks the recipe generated for each of `seeds`, and returns the recipes that produced a map. Asserts that
/// these are at least `min_percent` percent of all recipes.
fn check_recipes(
    seeds: std::ops::Range<u64>,
    min_percent: usize,
    generate_recipe: impl Fn(&mut TestRng) -> Value + Sync,
) -> Vec<Value> {
    let check_seed = |seed| {
        let mut rng = create_rng(seed);
        let document = generate_recipe(&mut rng);
        match catch_unwind(AssertUnwindSafe(|| check_recipe(&document, seed, &mut rng))) {
            Ok(has_map) => Ok(has_map.then_some(document)),
            Err(_) => {
                println!("# seed {seed}\n{}", toml::to_string(&document).unwrap());
                Err(seed)
            }
        }
    };
    let results: Vec<_> = seeds.into_par_iter().map(check_seed).collect();
    let failed_seeds: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert!(failed_seeds.is_empty(), "`check_recipe` failed for the seeds {failed_seeds:?}");
    let recipe_count = results.len();
    let documents: Vec<Value> = results.into_iter().flatten().flatten().collect();
    println!("{} of {recipe_count} recipes generated a map", documents.len());
    assert!(100 * documents.len() >= min_percent * recipe_count);
    documents
}

/// Returns the seed range from 0 with 400 * `DELVEGEN_SWEEP` seeds, capped at `max_count` seeds.
fn get_seeds(max_count: u64) -> std::ops::Range<u64> {
    0..get_sweep_seeds(400).end.min(max_count)
}

#[test]
fn random_levels_satisfy_invariants() {
    let documents = check_recipes(get_seeds(20_000), 70, generate_level_recipe);
    let has_step = |document: &Value, is_match: fn(&Value) -> bool| {
        document["step"].as_array().unwrap().iter().any(is_match)
    };
    let combines_all = |document: &&Value| {
        has_step(document, |step| step["clearance"].as_u64() > Some(1))
            && has_step(document, |step| step["op"] == "trim")
            && has_step(document, |step| step["mask"].is_string())
    };
    assert!(50 * documents.iter().filter(combines_all).count() >= documents.len());
}

/// Asserts the invariants of the recipe in `document` for `seed`. Returns whether it produced a map.
fn check_recipe(document: &Value, seed: u64, rng: &mut TestRng) -> bool {
    let Some(generator) = try_create_generator(document) else { return false };
    let far_coordinate = *[-70, 1 << 60, -1 << 60].choose(rng).unwrap();
    let [x, y] = [generator.size().width, generator.size().height]
        .map(|side| if side.is_some() { -3 } else { far_coordinate });
    let window = generator.size().rect().unwrap_or(Rect::new(x, y, 150, 100));
    let map = match generator.window(seed, window) {
        Ok(map) => map,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::NoMap, "{error}");
            return false;
        }
    };
    check_clearance(&generator, seed, &map);
    check_templates(&map);
    if generator.is_connected()
        && generator.size().rect().is_some()
        && let Ok(floor) = map.floor()
    {
        assert_eq!(count_regions(floor), 1, "expected exactly one floor region");
    }
    let subwindows: Vec<Rect> = window.tiles(37, 29).collect();
    let mut renderer = generator.renderer();
    for &subwindow in subwindows.sample(rng, 3) {
        assert!(
            collect_cell_bits(renderer.window(seed, subwindow).unwrap(), subwindow)
                == collect_cell_bits(&map, subwindow),
            "subwindow {subwindow} differs from the full window"
        );
    }
    if let Ok(live) =
        LiveWorld::new(generator.get_recipe(), seed, Options { background: false, ..Options::default() })
    {
        // A save records the earliest recipe revision that generates the same cells.
        let reopened =
            LiveWorld::open_bytes(&live.snapshot().to_bytes().unwrap(), Options::default()).unwrap();
        // A live world generates whole blocks, which may include a sector outside `window` that has no valid layout.
        let [actual, expected] =
            [&reopened, &live].map(|world| world.read(window, &[], true).map_err(|error| error.kind()));
        assert!(matches!(expected, Ok(_) | Err(ErrorKind::NoMap)), "expected a map or `ErrorKind::NoMap`");
        assert!(actual == expected, "the reopened save differs from the live world");
    }
    let mut extended_document = document.clone();
    extended_document["step"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({ "op": "noise", "id": "unused", "into": "unused" }));
    assert!(
        try_create_generator(&extended_document).unwrap().window(seed, window).unwrap() == map,
        "inserting an unused step changed the map"
    );
    true
}

#[test]
fn mutated_presets_satisfy_invariants() {
    let schema = delvegen::build_schema(&delvegen::StepRegistry::new());
    let directory = tempfile::tempdir().unwrap();
    let schemas = schema["properties"]["step"]["items"]["oneOf"].as_array().unwrap();
    let path = directory.path().join("map.csv");
    crate::common::save_plane(
        &BitPlane::from_fn(Rect::new(0, 0, 80, 60), |x, y| x * y % 7 < 5).unwrap(),
        &path,
    )
    .unwrap();
    let documents = check_recipes(get_seeds(20_000), 70, |rng| {
        generate_mutated_preset(schemas, path.to_str().unwrap(), rng)
    });
    let registry = delvegen::StepRegistry::new();
    let mut unused_ops: BTreeSet<_> = registry.iter_ops().collect();
    for step in documents.iter().flat_map(|document| document["step"].as_array().unwrap()) {
        unused_ops.remove(step["op"].as_str().unwrap());
    }
    assert!(unused_ops.is_empty(), "no recipe that generated a map uses the ops {unused_ops:?}");
    for layer_kind in LAYER_KINDS {
        let mut steps = documents.iter().flat_map(|document| document["step"].as_array().unwrap());
        assert!(
            steps.any(|step| step["layer_kind"] == layer_kind),
            "no recipe that generated a map uses `layer_kind` = {layer_kind}"
        );
    }
}
