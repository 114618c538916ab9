//! Tests of rooms, links, corridors and doors, which check the generated cells.

use std::collections::BTreeSet;

use delvegen::steps::{Connect, Template};
use delvegen::{Generator, Recipe, Rect, Size};

use crate::common::dungeon::*;
use crate::common::*;

fn create_level_generator(size: &str, steps: &str) -> Generator {
    create_generator(&format!("keep = ['floor', 'cells']\nstep = [{steps}]"), &[&format!("size={size}")])
}

fn get_error_message(size: &str, steps: &str) -> String {
    let recipe = format!("size = {size}\nstep = [{steps}]").parse::<Recipe>();
    recipe.and_then(|recipe| Generator::new(&recipe)?.generate(1)).unwrap_err().to_string()
}

const ROUTED_STEPS: &str = "{op='link', loops=3}, {op='corridors'}, {op='doors'}";
const VAULT_TEMPLATE: &str = r#"templates=[{markers={C='chest'}, cells="""
    ###+###
    #.....#
    +.###.#
    #.#C..#
    #.###O#
    #######"""}]"#;

#[test]
fn dungeon_presets_satisfy_invariants() {
    for (preset, min_side, padding, is_routed) in [
        ("bsp-small", 5, 0, false),
        ("bsp", 6, 0, false),
        ("bsp-large", 7, 0, false),
        ("bsp-worn", 6, 0, false),
        ("bsp-winding", 6, 2, false),
        ("rooms-small", 5, 2, false),
        ("rooms", 5, 2, false),
        ("rooms-large", 5, 2, false),
        ("halls", 4, 1, true),
        ("warren", 5, 1, true),
        ("vaults", 5, 3, true),
        ("dungeon", 8, 2, true),
        ("dungeon-keys", 8, 2, true),
        ("tower", 8, 2, true),
    ] {
        let overrides: &[&str] = if is_routed { &["doors.chance=1"] } else { &[] };
        for_each_map(&create_generator(preset, overrides), get_preset_seeds(), |map, dungeon| {
            dungeon.check_invariants(map, min_side, padding);
            if is_routed {
                dungeon.check_routed_corridors(map);
            }
        });
    }
}

#[test]
fn all_placement_link_and_corridor_combinations_satisfy_invariants() {
    let shapes = "shapes=['rectangle', 'l', 'cross', 'round', 'cave']";
    let placements = [
        "{op='bsp', min_room=4}".into(),
        format!("{{op='rooms', size=[4, 9], padding=0, count=30, {shapes}}}"),
        format!("{{op='rooms', size=[4, 9], placement='poisson', {shapes}}}"),
        "{op='rooms', size=[4, 7], placement='grow', padding=0}".into(),
        format!("{{op='rooms', size=[4, 7], template_share=0.5, {VAULT_TEMPLATE}}}"),
        format!(
            "{{op='rooms', count=0, pins=[{{at=[30, 9], size=[9, 4]}}]}}, {{op='bsp', min_room=4, {shapes}}}"
        ),
    ];
    for placement in &placements {
        for method in ["tree", "siblings", "chain", "sorted", "nearest"] {
            for (style, width) in [("routed", 1), ("routed", 2), ("l", 1), ("l", 3), ("walk", 1)] {
                let link_steps = format!(
                    "{{op='link', method='{method}', loops=2}}, {{op='corridors', style='{style}', width={width}}}, {{op='doors'}}"
                );
                for_each_map(
                    &create_level_generator("80x25", &format!("{placement}, {link_steps}")),
                    get_sweep_seeds(25),
                    |map, dungeon| {
                        dungeon.check_invariants(map, 4, 0);
                        if style == "routed" {
                            dungeon.check_routed_corridors(map);
                        }
                    },
                );
            }
        }
    }
}

#[test]
fn large_dense_maps_route_every_link() {
    for placement in
        ["{op='bsp', min_room=3}", "{op='rooms', count=5000, size=[3, 9], padding=0, shapes=['cave', 'l']}"]
    {
        for method in ["tree", "chain", "sorted"] {
            let steps = format!(
                "{placement}, {{op='link', method='{method}', loop_share=0.3}}, {{op='corridors'}}, {{op='doors'}}"
            );
            for_each_map(&create_level_generator("400x300", &steps), 0..2, |map, dungeon| {
                dungeon.check_invariants(map, 3, 1);
                dungeon.check_routed_corridors(map);
            });
        }
    }
}

#[test]
fn any_size_generates_valid_dungeon_or_error_with_values() {
    let sizes =
        (1..=40).flat_map(|width| (1..=40).map(move |height| (width, height))).chain([(3, 200), (200, 11)]);
    let stride_factor = select_for_sweep(11, 1);
    for (preset, size_stride) in [
        ("bsp", 1),
        ("rooms", 1),
        ("halls", 1),
        ("warren", 3),
        ("vaults", 3),
        ("dungeon-keys", 7),
        ("tower", 7),
    ] {
        let mut success_count = 0;
        for (width, height) in sizes.clone().step_by(size_stride * stride_factor) {
            match Generator::new(&load_recipe(preset, &[&format!("size={width}x{height}")]))
                .and_then(|generator| generator.generate(width))
            {
                Ok(map) => {
                    Dungeon::from_map(&map).check_invariants(&map, 4, 0);
                    success_count += 1;
                }
                Err(error) => assert!(
                    error.to_string().contains(&format!("{width}x{height}"))
                        || error.to_string().contains(" of 1000"),
                    "expected the size {width}x{height} or the attempt count in the error: {error}"
                ),
            }
        }
        assert!(
            success_count * stride_factor > 200 || size_stride == 7,
            "{preset}: `success_count` = {success_count}, expected more than 200"
        );
    }
    assert!(get_error_message("[7, 7]", "{op='bsp'}").contains("one room needs 8x8 cells"));
    assert_eq!(create_level_generator("8x8", "{op='bsp'}").generate(1).unwrap().floor().unwrap().count(), 36);
    assert!(
        get_error_message("[20, 20]", "{op='rooms', count=50, required=true}")
            .contains("50 rooms are required, but at most 4")
    );
    assert!(
        get_error_message("[40, 40]", "{op='rooms', count=16, required=true}")
            .contains("rooms fit in 40x40; expected `count` = 16")
    );
}

#[test]
fn floor_fractions_match_reference() {
    for (preset, expected) in [("bsp-small", 0.48), ("bsp", 0.51), ("bsp-large", 0.53), ("rooms", 0.22)] {
        let generator = create_generator(preset, &[]);
        let cell_count = generator.get_whole_rect().unwrap().count_cells() as f64;
        let actual = compute_mean_and_deviation(
            (0..300).map(|seed| generate_floor(&generator, seed).count() as f64 / cell_count),
        )
        .0;
        assert!(
            (actual - expected).abs() < 0.03,
            "{preset}: the floor fraction is {actual}, expected {expected} +- 0.03"
        );
    }
}

#[test]
fn bsp_respects_aspect_limit_and_has_no_axis_bias() {
    let generator = create_level_generator("90x90", "{op='bsp', aspect=1.5, max_room=11}");
    let mut vertical_split_count = 0;
    for seed in 0..1000 {
        let features = generator.generate(seed).unwrap().features().clone();
        for (width, height) in features.rooms.iter().map(|room| (room.bounds.width(), room.bounds.height())) {
            assert!(2 * width.max(height) <= 3 * width.min(height) && width.max(height) <= 11);
        }
        vertical_split_count += u32::from(features.splits.iter().any(|split| split.height() == 90));
    }
    assert!(
        (450..550).contains(&vertical_split_count),
        "`vertical_split_count` = {vertical_split_count}, expected 450 to 549"
    );
}

#[test]
fn link_count_matches_request_for_few_or_collinear_rooms() {
    for count in 1..7 {
        let pins: Vec<String> = (0..count).map(|index| format!("{{at=[{}, 5]}}", 2 + 9 * index)).collect();
        let steps =
            format!("{{op='rooms', count=0, pins=[{}]}}, {{op='link'}}, {{op='corridors'}}", pins.join(","));
        let map = create_level_generator("60x15", &steps).generate(1).unwrap();
        assert_eq!(map.features().links, (1..count).map(|id| [id, id + 1]).collect::<Vec<_>>());
        assert_eq!(map.features().rooms[0].bounds, Rect::new(2, 5, 5, 5));
    }
    for (loops, expected_link_count) in [("loops=0", 19), ("loops=4", 23), ("loop_share=0.25", 24)] {
        let generator = create_level_generator(
            "100x100",
            &format!("{{op='rooms', count=20, required=true}}, {{op='link', {loops}}}, {{op='corridors'}}"),
        );
        for_each_map(&generator, get_sweep_seeds(100), |_, dungeon| {
            assert_eq!(dungeon.collect_links().len(), expected_link_count)
        });
    }
}

/// The rooms are pinned along three sides of a square. The spanning tree has no link on the fourth side, so
/// `loops` = 1 must add the link on that side.
#[test]
fn loop_closes_longest_detour_and_links_avoid_marked_cells() {
    let pins = "pins=[{at=[2, 40]}, {at=[2, 21]}, {at=[2, 2]}, {at=[15, 2]}, {at=[28, 2]}, {at=[28, 21]}, {at=[28, 40]}]";
    let generate_links = |link: &str| {
        let mask_steps = "{op='gradient'}, {op='threshold', from='depth', wall_above=0.2, into='top'}";
        create_level_generator(
            "40x50",
            &format!("{mask_steps}, {{op='rooms', count=0, {pins}}}, {link}, {{op='corridors'}}"),
        )
        .generate(1)
        .unwrap()
        .features()
        .links
        .clone()
    };
    assert_eq!(generate_links("{op='link'}"), [[1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7]]);
    assert!(generate_links("{op='link', loops=1}").contains(&[1, 7]));
    assert!(generate_links("{op='link', avoid='top', avoid_cost=50}").contains(&[1, 7]));
}

#[test]
fn corridor_widths_are_exact() {
    let rooms = "{op='rooms', size=[7, 10]}, {op='link', loops=2}";
    for (width, main_width) in [(1, 1), (2, 2), (4, 4), (1, 3), (2, 4)] {
        let generator = create_level_generator(
            "100x80",
            &format!("{rooms}, {{op='corridors', width={width}, main_width={main_width}}}, {{op='doors'}}"),
        );
        for_each_map(&generator, get_sweep_seeds(50), |map, dungeon| {
            dungeon.check_invariants(map, 7, main_width.max(2));
            let room_records = dungeon.find_room_records(map);
            for (passage, rooms) in &dungeon.passages {
                let route_indices: Vec<_> =
                    rooms.iter().filter_map(|&room| room_records[room].route_index).collect();
                let expected_width =
                    if route_indices.len() == 2 && route_indices[0].abs_diff(route_indices[1]) == 1 {
                        main_width
                    } else {
                        width
                    };
                let contains_square = |&(x, y): &Cell, side: i64| {
                    iter_cells(Rect::new(x, y, side as u64, side as u64)).all(|cell| passage.contains(&cell))
                };
                let covered: BTreeSet<Cell> = passage
                    .iter()
                    .filter(|cell| contains_square(cell, expected_width))
                    .flat_map(|&(x, y)| {
                        iter_cells(Rect::new(x, y, expected_width as u64, expected_width as u64))
                    })
                    .collect();
                assert_eq!(
                    covered.len(),
                    passage.len(),
                    "the corridor at {:?} is narrower than the expected width {expected_width}",
                    passage[0]
                );
                assert!(
                    !passage.iter().any(|cell| contains_square(cell, expected_width + 1)),
                    "the corridor at {:?} is wider than the expected width {expected_width}",
                    passage[0]
                );
            }
        });
    }
}

#[test]
fn corridor_polylines_and_paving_match_corridor_cells() {
    let mut paved = load_recipe("halls", &["corridors.decor_width=3"]);
    paved.keep.push("paving".into());
    let paved = Generator::new(&paved).unwrap();
    let unpaved = create_generator("halls", &[]);
    for_each_map(&paved, 0..50, |map, dungeon| {
        assert_eq!(*map.floor().unwrap(), generate_floor(&unpaved, map.get_seed().unwrap().0));
        let segments = map.features().corridors.iter().flat_map(|corridor| corridor.points.windows(2));
        let corridor_cells: BTreeSet<Cell> = segments
            .flat_map(|endpoints| {
                iter_cells(Rect::new(
                    endpoints[0].x.min(endpoints[1].x),
                    endpoints[0].y.min(endpoints[1].y),
                    endpoints[0].x.abs_diff(endpoints[1].x) + 1,
                    endpoints[0].y.abs_diff(endpoints[1].y) + 1,
                ))
            })
            .collect();
        assert_eq!(corridor_cells, dungeon.passages.iter().flat_map(|passage| passage.0.clone()).collect());
        for (x, y) in iter_cells(map.rect()) {
            let is_near =
                iter_cells(Rect::new(x - 1, y - 1, 3, 3)).any(|cell| corridor_cells.contains(&cell));
            assert_eq!(map.plane("paving").unwrap().get(x, y), is_near);
        }
    });
}

#[test]
fn room_placement_respects_zones_masks_and_spacing() {
    let zoned = create_level_generator(
        "120x60",
        "{op='rooms', count=25, size=[4, 5], zones=[{within=[0.5, 0, 1, 1], size=[10, 12], min_count=4}]}",
    );
    for_each_map(&zoned, get_sweep_seeds(50), |_, dungeon| {
        let iter_room_bounds = || dungeon.rooms.iter().map(|room| room.1);
        assert!(iter_room_bounds().all(|room| (room.get_origin().x + room.width() as i64 / 2 >= 60)
            == (room.width().min(room.height()) >= 10)));
        assert!(iter_room_bounds().filter(|room| room.get_origin().x >= 60).count() >= 4);
    });
    let poisson =
        create_level_generator("150x150", "{op='rooms', placement='poisson', spacing=25, count=99}");
    for_each_map(&poisson, get_sweep_seeds(50), |map, _| {
        let rooms = &map.features().rooms;
        let meets_spacing = |a: usize, b: usize| {
            (rooms[a].center.x - rooms[b].center.x).pow(2) + (rooms[a].center.y - rooms[b].center.y).pow(2)
                >= 625
        };
        assert!(rooms.len() > 15 && (0..rooms.len()).all(|a| (0..a).all(|b| meets_spacing(a, b))));
    });
    for placement in ["op='bsp'", "op='rooms'"] {
        let masked = create_level_generator(
            "80x80",
            &format!(
                "{{op='gradient'}}, {{op='threshold', from='depth', into='top'}}, {{{placement}, mask='top'}}"
            ),
        );
        for_each_map(&masked, 0..20, |_, dungeon| {
            assert!(dungeon.rooms.iter().all(|room| room.1.ys().end <= 41))
        });
    }
}

#[test]
fn room_layer_contains_room_ids() {
    let mut recipe = load_recipe("warren", &[]);
    recipe.keep.push("room".into());
    for_each_map(&Generator::new(&recipe).unwrap(), 0..20, |map, dungeon| {
        let room_records = dungeon.find_room_records(map);
        for cell @ (x, y) in iter_cells(map.rect()) {
            assert_eq!(
                map.field("room").unwrap().get_value(x, y),
                Some(dungeon.find_room_at(cell).map_or(0, |room| room_records[room].id) as f32)
            );
        }
        assert!(
            dungeon
                .rooms
                .iter()
                .zip(room_records)
                .all(|((cells, _), room)| cells.len() == room.area as usize)
        );
    });
}

#[test]
fn templates_use_all_8_orientations_and_are_preserved_by_later_steps() {
    let cave = "{op='fill', wall=0.55}, {op='automaton'}, {op='border'}";
    for steps in [
        format!("{cave}, {{op='rooms', {VAULT_TEMPLATE}}}, {{op='automaton', id='again'}}, {{op='connect'}}"),
        format!("{{op='rooms', {VAULT_TEMPLATE}}}, {{op='connect', scope='whole', tunnels='straight'}}"),
        format!(
            "{{op='rooms', {VAULT_TEMPLATE}}}, {{op='link'}}, {{op='corridors', style='walk'}}, {{op='expand'}}, {{op='connect'}}"
        ),
        format!(
            "{cave}, {{op='rooms', sector=40, count=3, {VAULT_TEMPLATE}}}, {{op='connect', sector=32}}, {{op='dilate'}}"
        ),
    ] {
        let generator = create_level_generator("90x70", &steps);
        let mut orientations = BTreeSet::new();
        for seed in get_sweep_seeds(100) {
            let map = generator.generate(seed).unwrap();
            let floor = map.floor().unwrap();
            assert_eq!(count_regions(floor), 1, "seed {seed} of {steps}");
            for room in &map.features().rooms {
                let corner = room.bounds.get_origin();
                let chests = map.features().iter_entities_of_kind("chest");
                let walls =
                    Rect::new(corner.x - 1, corner.y - 1, room.bounds.width() + 2, room.bounds.height() + 2);
                assert!(
                    (1..=2).contains(&(floor.crop_to_rect(walls).unwrap().count() - 12)),
                    "expected 1 or 2 open sockets and no other change to the template"
                );
                assert_eq!(chests.filter(|chest| chest.room == Some(room.id)).count(), 1);
                orientations.insert(floor.crop_to_rect(room.bounds).unwrap().to_string());
            }
        }
        assert_eq!(orientations.len(), 8);
    }
}

#[test]
fn template_parsing_normalizes_whitespace_and_rejects_invalid_cells() {
    let canonical_text = "#+###\n#...#\n#.###\n###";
    let generate_from_template = |cells: &str| {
        let rooms = delvegen::steps::Rooms {
            templates: vec![Template { cells: cells.into(), ..Template::default() }],
            ..Default::default()
        };
        Generator::new(&Recipe::new(Size::new(50, 50)).step(rooms).step(Connect::default()))
            .map(|generator| generate_floor(&generator, 1))
    };
    for text in [
        "\r\n#+###\r\n#...#\r\n#.###\r\n###\r\n\r\n",
        "  #+###  \n  #...#\n  #.#\n  ###",
        "\t#+###\n\t#...#\n\t#.###\n\t###\n",
        " +\n ...\n .",
    ] {
        assert_eq!(
            generate_from_template(text).unwrap(),
            generate_from_template(canonical_text).unwrap(),
            "{text:?}"
        );
    }
    for (text, expected) in [
        ("###", "no floor"),
        (".#.", "one region, not 2"),
        ("..\n.x", "row 2, column 2: 'x'"),
        ("...\n.+.\n...", "outermost wall"),
    ] {
        assert!(
            generate_from_template(text).unwrap_err().to_string().contains(expected),
            "expected {expected:?} in the error for the template {text:?}"
        );
    }
}

#[test]
fn sectors_form_connected_dungeon_with_all_links_listed() {
    for size in ["300x200", "129x450"] {
        for_each_map(
            &create_generator("dungeon-world", &[&format!("size={size}")]),
            get_sweep_seeds(10),
            |map, dungeon| {
                dungeon.check_invariants(map, 8, 2);
                assert!(dungeon.passages.iter().all(|passage| passage.1.len() == 2));
            },
        );
    }
    for corridors in ["style='l'", "style='walk', width=2", "width=3"] {
        let steps = format!(
            "{{op='border', width=5}}, {{op='rooms', sector=48, count=4}}, {{op='link'}}, {{op='corridors', {corridors}}}"
        );
        for_each_map(&create_level_generator("200x170", &steps), get_sweep_seeds(20), |_, dungeon| {
            assert_eq!(dungeon.find_regions(b".,+").len(), 1)
        });
    }
}

#[test]
fn misordered_steps_are_rejected() {
    for (steps, expected) in [
        ("{op='link'}, {op='corridors'}".into(), "requires rooms"),
        ("{op='bsp'}, {op='corridors'}".into(), "add `link` before it"),
        ("{op='bsp'}, {op='link'}".into(), "add `corridors` after `link`"),
        (format!("{{op='bsp'}}, {ROUTED_STEPS}, {{op='expand'}}"), "step `doors` has finalized"),
        (format!("{{op='bsp'}}, {ROUTED_STEPS}, {{op='rooms'}}"), "precede step `doors`"),
        ("{op='bsp'}, {op='rooms', sector=64}".into(), "conflicts with the level's first step"),
        ("{op='rooms', pins=[{at=[5, 5]}, {at=[8, 8]}]}".into(), "pinned at 8,8,5x5"),
        (format!("{{op='rooms', {VAULT_TEMPLATE}}}, {{op='keep_largest'}}"), "use `connect`"),
    ] {
        let error = get_error_message("[60, 60]", &steps);
        assert!(error.contains(expected), "expected {expected:?} in the error: {error}");
    }
}

#[test]
fn rooms_sharing_floor_region_are_linked_across_sectors() {
    let generator = create_generator(
        "step = [{op='bsp', sector=64}, {op='link'}, {op='corridors'}, {op='dilate', radius=8}]",
        &[],
    );
    let map = generator.window(1, Rect::new(0, 0, 128, 64)).unwrap();
    let (left, right): (Vec<_>, Vec<_>) = map.features().rooms.iter().partition(|room| room.center.x < 64);
    let is_linked = |a: u64, b: u64| map.features().links.contains(&[a.min(b), a.max(b)]);
    assert!(left.len() > 9 && left.iter().all(|a| right.iter().all(|b| is_linked(a.id, b.id))));
}
