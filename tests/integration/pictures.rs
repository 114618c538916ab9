//! Tests of pictures, frames and contact sheets, which decode the PNG output and check its pixels.

use std::collections::HashMap;

use delvegen::picture::{Coloring, ContactSheet, Overlay, Picture, Zoom};
use delvegen::topology::{Adjacency, Regions};
use delvegen::{Generator, Map, Preset, Recipe, Rect, Source};

use crate::common::*;

#[derive(PartialEq)]
struct DecodedImage(Rect, Vec<u8>);

impl DecodedImage {
    fn from_png(png: Vec<u8>) -> Self {
        let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        Self(Rect::new(0, 0, frame.width.into(), frame.height.into()), bytes)
    }

    fn get_pixel(&self, x: i64, y: i64) -> [u8; 3] {
        self.1.as_chunks().0[(y * self.0.width() as i64 + x) as usize]
    }
}

fn draw_picture(
    source: &dyn Source,
    window: Rect,
    layer: &str,
    coloring: Coloring,
    zoom: Zoom,
    overlays: &[Overlay],
) -> DecodedImage {
    let mut png = Vec::new();
    Picture { coloring, zoom: Some(zoom), overlays: overlays.into() }
        .write_png(source, window, layer, &mut png)
        .unwrap();
    DecodedImage::from_png(png)
}

fn generate_level() -> Map {
    let mut recipe = Recipe::preset("dungeon-keys").unwrap();
    recipe.keep.push("room".into());
    Generator::new(&recipe).unwrap().generate(1).unwrap()
}

#[test]
fn material_colors_are_correct_at_any_zoom() {
    let generator = Generator::preset("overworld").unwrap();
    let window = Rect::new(-50, -31, 103, 70);
    let map = generator.window(1, window).unwrap();
    let get_color =
        |x, y| map.materials("biome").unwrap().get_material(x - 50, y - 31).map(|biome| biome.color.0);
    let enlarged = draw_picture(&generator.world(1), window, "biome", Coloring::Layer, Zoom::Fit(400), &[]);
    assert!(
        enlarged.0 == Rect::new(0, 0, 309, 210)
            && iter_cells(enlarged.0).all(|(x, y)| Some(enlarged.get_pixel(x, y)) == get_color(x / 3, y / 3))
    );

    let reduced = draw_picture(&generator.world(1), window, "biome", Coloring::Layer, Zoom::Fit(30), &[]);
    assert_eq!(reduced.0, Rect::new(0, 0, 26, 18));
    for ((x, y), channel) in iter_cells(reduced.0).zip((0..3).cycle()) {
        let source_values: Vec<f64> = iter_cells(Rect::new(4 * x, 4 * y, 4, 4))
            .filter_map(|(x, y)| Some(get_color(x, y)?[channel].into()))
            .collect();
        assert!(
            (f64::from(reduced.get_pixel(x, y)[channel])
                - source_values.iter().sum::<f64>() / source_values.len() as f64)
                .abs()
                <= 0.5
        );
    }
}

#[test]
fn overview_color_matches_floor_fraction() {
    let window = Rect::new(0, 0, 8192, 4096);
    let world = Generator::new(&load_recipe("step=[{op='fill', wall=0.25}]", &[])).unwrap().world(1);
    let overview = draw_picture(&world, window, "floor", Coloring::Layer, Zoom::Shrink(256), &[]);
    let expected_red = 0.25 * f64::from(0x4a) + 0.75 * f64::from(0xea);
    assert!(
        overview.0 == Rect::new(0, 0, 32, 16)
            && iter_cells(overview.0)
                .all(|(x, y)| (f64::from(overview.get_pixel(x, y)[0]) - expected_red).abs() < 8.0)
    );
}

#[test]
fn each_room_and_region_has_unique_color() {
    let level = generate_level();
    let cave =
        Generator::new(&load_recipe("size=[40, 30]\nstep=[{op='fill', wall=0.55}, {op='automaton'}]", &[]))
            .unwrap()
            .generate(1)
            .unwrap();
    let regions = Regions::of(cave.floor().unwrap(), Adjacency::Four);
    let get_room_id = |x, y| {
        level
            .field("room")
            .unwrap()
            .get_value(x, y)
            .filter(|&id| id > 0.0 && level.floor().unwrap().get(x, y))
            .map(|id| id as usize)
    };
    let cases = [
        (&level, Coloring::Room, &get_room_id as &dyn Fn(i64, i64) -> Option<usize>),
        (&cave, Coloring::Region, &|x, y| regions.get_region_at(x, y)),
    ];
    for (map, coloring, get_id) in cases {
        let pixels = draw_picture(map, map.rect(), "floor", coloring, Zoom::Enlarge(1), &[]);
        let mut ids_by_color = HashMap::new();
        let mut colors_by_id = HashMap::new();
        for (color, id) in
            iter_cells(map.rect()).filter_map(|(x, y)| Some((pixels.get_pixel(x, y), get_id(x, y)?)))
        {
            assert_eq!(
                (*ids_by_color.entry(color).or_insert(id), *colors_by_id.entry(id).or_insert(color)),
                (id, color)
            );
        }
        assert!(ids_by_color.len() > 3);
    }
}

#[test]
fn each_overlay_draws_its_features() {
    let map = generate_level();
    let features = map.features();
    let draw_overlays = |overlays: &[Overlay]| {
        draw_picture(&map, map.rect(), "cells", Coloring::Layer, Zoom::Enlarge(8), overlays)
    };
    let get_center_pixel = |position: delvegen::Point| (position.x * 8 + 4, position.y * 8 + 4);
    let list_room_centers = |y_offset: i64| {
        features
            .rooms
            .iter()
            .map(|room| get_center_pixel(room.center))
            .map(|(x, y)| (x, y + y_offset))
            .collect::<Vec<_>>()
    };
    let baseline = draw_overlays(&[]);
    for (name, overlay) in Overlay::ALL {
        let expected_pixels = match overlay {
            // `geography_exports` tests these overlays, because a level has none of their features.
            Overlay::Sites | Overlay::Roads | Overlay::Rivers => continue,
            Overlay::Splits => features
                .splits
                .iter()
                .map(|split| (split.get_origin().x * 8, split.get_origin().y * 8))
                .collect(),
            Overlay::Route => {
                features.collect_main_route().iter().map(|room| get_center_pixel(room.center)).collect()
            }
            Overlay::Doors => features.doors.iter().map(|door| get_center_pixel(door.position)).collect(),
            Overlay::Entities => features
                .entities
                .iter()
                .filter(|entity| !entity.prefab.blocks)
                .map(|entity| get_center_pixel(entity.position))
                .collect(),
            Overlay::Locks => features
                .compute_solution()
                .iter()
                .flat_map(|(key, door)| [get_center_pixel(key.position), get_center_pixel(door.position)])
                .collect(),
            Overlay::Ids => list_room_centers(-11),
            Overlay::Kinds => list_room_centers(11),
            _ => list_room_centers(0),
        };
        let drawn = draw_overlays(&[overlay]);
        assert!(
            !expected_pixels.is_empty()
                && expected_pixels.iter().all(|&(x, y)| drawn.get_pixel(x, y) != baseline.get_pixel(x, y)),
            "expected the overlay `{name}` to change every pixel in `expected_pixels`"
        );
        let changed_count = iter_cells(baseline.0)
            .filter(|&(x, y)| drawn.get_pixel(x, y) != baseline.get_pixel(x, y))
            .count() as u64;
        assert!(
            if overlay == Overlay::Distance {
                changed_count == map.floor().unwrap().count() * 64
            } else {
                changed_count < 32_000
            },
            "the overlay `{name}` changed an unexpected number of pixels: {changed_count}"
        );
    }
}

#[test]
fn picture_is_independent_of_strips_and_window() {
    let overlays = &Overlay::ALL.map(|(_, overlay)| overlay)[1..];
    let mut recipe = Recipe::preset("dungeon-world").unwrap();
    recipe.set("tileset.set=dual").unwrap();
    let world = Generator::new(&recipe).unwrap().world(1);
    let [full_image, sub_image] = [Rect::new(-100, -100, 300, 200), Rect::new(-13, -50, 60, 100)]
        .map(|window| draw_picture(&world, window, "cells", Coloring::Tiles, Zoom::Enlarge(10), overlays));
    assert!(
        iter_cells(sub_image.0)
            .all(|(x, y)| sub_image.get_pixel(x, y) == full_image.get_pixel(x + 870, y + 500))
    );
}

#[test]
fn frames_match_final_map_after_retries() {
    let constrained_recipe =
        format!("{}\n[require]\nfloor_share = [0.64, 1]", Preset::find_by_name("cave").unwrap().toml);
    let recipes = Preset::ALL.iter().map(|preset| preset.toml).chain([&*constrained_recipe]);
    for (text, seed) in recipes.flat_map(|text| [(text, 1), (text, 2)]) {
        let generator = Generator::new(&text.parse().unwrap()).unwrap();
        let window = generator.size().rect().unwrap_or(Rect::new(-60, 20, 200, 200));
        let final_map = generator.window(seed, window).unwrap();
        let mut last_frame = None;
        for (step, (id, kind)) in generator.get_recipe().iter_steps().enumerate() {
            let Some(frame) = generator.create_frame(step, None).unwrap() else { continue };
            let map = frame.generator.window(seed, window).unwrap();
            map.layer(&frame.layer).unwrap();
            let frame_features = map.features();
            let final_features = final_map.features();
            if ["link", "corridors"].contains(&kind.get_op()) {
                assert!(
                    frame_features
                        .rooms
                        .iter()
                        .map(|room| room.bounds)
                        .eq(final_features.rooms.iter().map(|room| room.bounds)),
                    "the room bounds after step `{id}` differ from the final bounds in:\n{text}"
                );
                assert!(
                    !frame_features.links.is_empty()
                        && frame_features.corridors.is_empty() == (kind.get_op() == "link")
                        && frame_features.doors.is_empty()
                );
            }
            last_frame = Some(map);
        }
        let mut floor = last_frame.unwrap().floor().unwrap().clone();
        for entity in final_map.features().entities.iter().filter(|entity| entity.prefab.blocks) {
            floor.set(entity.position.x, entity.position.y, false);
        }
        assert!(
            floor == *final_map.floor().unwrap(),
            "the floor of the last frame differs from the final floor in:\n{text}"
        );
    }
}

#[test]
fn sheet_draws_each_seed_and_reports_failures() {
    let directory = tempfile::tempdir().unwrap();
    let window = Rect::new(0, 0, 80, 60);
    let text = format!(
        "{}\n[require]\nfloor_share = [0.61, 1]\ntries = 1",
        Preset::find_by_name("cave").unwrap().toml
    );
    let generator = Generator::new(&load_recipe(&text, &[])).unwrap();
    let path = directory.path().join("sheet.png");
    let failures = ContactSheet::new(40, 14, window).save_png(&generator, &path).unwrap();
    let sheet = DecodedImage::from_png(std::fs::read(&path).unwrap());
    assert!((1..14).contains(&failures.len()));
    let mut labels = std::collections::HashSet::new();
    for (index, seed) in (0..).zip(40..54) {
        let (left, top) = (8 + index % 4 * 248, 8 + index / 4 * 200);
        assert!(labels.insert(Vec::from_iter(
            iter_cells(Rect::new(left, top + 180, 240, 12)).map(|(x, y)| sheet.get_pixel(x, y))
        )));
        match generator.generate(seed) {
            Ok(map) => assert!(
                iter_cells(window).all(|(x, y)| (sheet.get_pixel(left + 3 * x, top + 3 * y)[0] > 128)
                    == map.floor().unwrap().get(x, y))
            ),
            Err(_) => assert!(failures.iter().any(|(failed_seed, _)| failed_seed.0 == seed)),
        }
    }
    assert!(
        ContactSheet::new(0, u64::MAX, window).save_png(&generator, &path).is_err()
            && ContactSheet::new(0, 0, window).save_png(&generator, &path).is_err()
    );
}

#[test]
fn fallback_map_keeps_tileset_and_has_no_frames() {
    let source = "size = [30, 30]\ntileset.size = 8\nfallback.recipe = 'cave'\nrequire = { floor_share = { min = 0.99 }, tries = 2 }\nstep = [{ op = 'fill' }]";
    let generator = create_generator(source, &[]);
    let map = generator.generate(1).unwrap();
    assert_eq!((map.report().relaxed.len(), map.get_theme().get_tileset().size), (1, 8));
    let error = generator.create_frame(0, None).unwrap().unwrap().generator.generate(1).unwrap_err();
    assert!(error.to_string().contains("floor_share"), "expected `floor_share` in the error: {error}");
}

#[test]
fn one_pixel_tiles_blend_like_larger_tiles() {
    let map = create_generator("dungeon-keys", &["tileset.size=1"]).generate(1).unwrap();
    let [small, large] = [1, 2]
        .map(|scale| draw_picture(&map, map.rect(), "floor", Coloring::Tiles, Zoom::Enlarge(scale), &[]));
    assert!(iter_cells(small.0).all(|(x, y)| small.get_pixel(x, y) == large.get_pixel(2 * x, 2 * y)));
}
