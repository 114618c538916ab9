//! Tests of room kinds, rules, fallbacks, locks and storeys, which check the generated cells.

use std::collections::HashSet;

use delvegen::features::Room;
use delvegen::store::{Bake, WorldFile};
use delvegen::{Error, Generator, Map, Recipe, Rect};

use crate::common::dungeon::*;
use crate::common::level::*;
use crate::common::*;

/// Returns the kinds of the rooms that a passage connects to the room at index `room`.
fn list_neighbor_kinds<'a>(map: &'a Map, dungeon: &Dungeon, room: usize) -> Vec<&'a str> {
    let room_records = dungeon.find_room_records(map);
    dungeon
        .collect_links()
        .into_iter()
        .filter(|&(a, b)| a == room || b == room)
        .map(|(a, b)| &*room_records[a + b - room].kind)
        .collect()
}

fn find_rooms_of_kind(map: &Map, dungeon: &Dungeon, kind: &str) -> Vec<usize> {
    dungeon
        .find_room_records(map)
        .into_iter()
        .enumerate()
        .filter(|(_, room)| &*room.kind == kind)
        .map(|(index, _)| index)
        .collect()
}

/// Asserts the room rules of the `dungeon` preset for the rooms inside `bounds`.
fn check_room_rules(map: &Map, dungeon: &Dungeon, bounds: Rect) {
    assert!(map.report().relaxed.is_empty());
    let find_rooms = |kind| {
        find_rooms_of_kind(map, dungeon, kind)
            .into_iter()
            .filter(|&room| bounds.contains_rect(dungeon.rooms[room].1))
            .collect::<Vec<_>>()
    };
    assert_eq!((find_rooms("entrance").len(), find_rooms("boss").len()), (1, 1));
    assert!(
        find_rooms("monster").len() >= 5
            && (1..=2).contains(&find_rooms("treasure").len())
            && (1..=2).contains(&find_rooms("shop").len())
    );
    assert!(
        find_rooms("treasure")
            .into_iter()
            .all(|room| !list_neighbor_kinds(map, dungeon, room).contains(&"trap"))
    );
    let boss = find_rooms("boss")[0];
    let (boss_cells, _) = &dungeon.rooms[boss];
    assert_eq!(list_neighbor_kinds(map, dungeon, boss), ["monster"]);
    assert!(
        boss_cells.iter().filter(|&&cell| dungeon.is_open(cell)).count() >= 120,
        "expected at least 120 floor cells in the boss room"
    );
    let (x, y) = (
        bounds.get_origin().x + bounds.width() as i64 / 2,
        bounds.get_origin().y + bounds.height() as i64 / 2,
    );
    assert!(boss_cells.iter().all(|cell| cell.0 >= x && cell.1 >= y));
    for monster in map.features().iter_entities_of_kind("monster").map(get_position) {
        assert!(boss_cells.iter().all(|cell| cell.0.abs_diff(monster.0).max(cell.1.abs_diff(monster.1)) > 3));
    }
}

/// Simulates a playthrough whose state is the player position and the collected keys, and returns the keys in
/// collection order. Asserts that the exit can be reached from every reachable state.
fn simulate_playthrough(map: &Map, dungeon: &Dungeon) -> Vec<u32> {
    let features = map.features();
    let mut collected_keys = Vec::new();
    loop {
        let locked_doors = features
            .doors
            .iter()
            .filter(|door| door.lock.is_some_and(|lock| !collected_keys.contains(&lock)));
        let locked_cells: Vec<Cell> = locked_doors.flat_map(|door| iter_cells(door.get_bounds())).collect();
        let get_distance = dungeon.compute_distances(find_unique_entity(map, "start"), &locked_cells);
        let new_keys: Vec<u32> = features
            .iter_entities_of_kind("key")
            .filter(|key| get_distance(get_position(key)).is_some())
            .filter_map(|key| key.opens_lock)
            .filter(|lock| !collected_keys.contains(lock))
            .collect();
        assert_eq!(
            get_distance(find_unique_entity(map, "exit")).is_some(),
            locked_cells.is_empty(),
            "expected the exit to be reachable if and only if no door is locked"
        );
        match new_keys[..] {
            [] => {
                break assert!(
                    locked_cells.is_empty(),
                    "no key is reachable, but the doors at {locked_cells:?} are locked"
                );
            }
            // Exactly one new key is reachable per iteration and keys are never removed, so the collection
            // order is unique.
            [key] => collected_keys.push(key),
            _ => panic!("expected one new reachable key, found {new_keys:?}"),
        }
    }
    collected_keys
}

#[test]
fn dungeon_presets_satisfy_room_rules() {
    for (preset, expected_locks) in [("dungeon", vec![]), ("dungeon-keys", vec![1, 2, 3])] {
        for_each_map(&create_generator(preset, &[]), get_preset_seeds(), |map, dungeon| {
            check_room_rules(map, dungeon, map.rect());
            check_entities(map, dungeon);
            assert_eq!(simulate_playthrough(map, dungeon), expected_locks);
            assert!(
                map.features()
                    .compute_solution()
                    .iter()
                    .map(|(_, door)| door.lock.unwrap())
                    .eq(expected_locks.iter().copied())
            );
        });
    }
}

#[test]
fn tower_satisfies_room_rules_and_stairs_align() {
    let tower = create_storey_generators(load_recipe("tower", &[]), 5);
    for_each_map(&tower[0], get_preset_seeds(), |first_storey, _| {
        let maps: Vec<Map> =
            tower.iter().map(|storey| storey.generate(first_storey.get_seed().unwrap()).unwrap()).collect();
        for map in &maps {
            let dungeon = Dungeon::from_map(map);
            check_room_rules(map, &dungeon, map.rect());
            check_entities(map, &dungeon);
        }
        assert!(maps.windows(2).all(|pair| find_unique_entity(&pair[0], "stairs_up")
            == find_unique_entity(&pair[1], "stairs_down")
            && pair[0] != pair[1]));
        assert_eq!(
            maps[0].features().iter_entities_of_kind("stairs_down").count()
                + maps[4].features().iter_entities_of_kind("stairs_up").count(),
            0
        );
    });
    let mut out_of_range = load_recipe("tower", &[]);
    out_of_range.storey = 5;
    assert!(Generator::new(&out_of_range).unwrap_err().to_string().contains("`storey` = 5 is invalid"));
}

#[test]
fn cave_storeys_have_aligned_connected_stairs() {
    let steps = "{op='fill', wall=0.55}, {op='automaton'}, {op='border'}, {op='stairs'}";
    let caves = create_storey_generators(
        load_recipe(&format!("size=[60, 40]\nstep=[{steps}, {{op='connect'}}]"), &[]),
        3,
    );
    for seed in get_sweep_seeds(100) {
        let maps: Vec<Map> = caves.iter().map(|cave| cave.generate(seed).unwrap()).collect();
        for pair in maps.windows(2) {
            let (x, y) = find_unique_entity(&pair[0], "stairs_up");
            assert_eq!((x, y), find_unique_entity(&pair[1], "stairs_down"));
            assert!(
                pair.iter()
                    .all(|map| map.floor().unwrap().get(x, y) && count_regions(map.floor().unwrap()) == 1)
            );
        }
    }
    assert!(
        get_generation_error(&format!("size=[60, 40]\nstep=[{steps}]"), &[])
            .contains("may be disconnected from the floor")
    );
}

#[test]
fn each_sector_satisfies_room_rules() {
    for_each_map(
        &create_generator("dungeon-world", &["size=384x256"]),
        get_sweep_seeds(20),
        |map, dungeon| {
            for sector in map.rect().tiles(128, 128) {
                check_room_rules(map, dungeon, sector);
            }
            check_entities(map, dungeon);
        },
    );
}

#[test]
fn exit_is_in_room_with_maximum_walking_distance() {
    for_each_map(&create_generator("rooms", &[]), get_sweep_seeds(300), |map, dungeon| {
        let get_distance = dungeon.compute_distances(find_unique_entity(map, "start"), &[]);
        let rooms = &map.features().rooms;
        assert!(rooms.iter().all(|room| get_distance((room.center.x, room.center.y)) == room.distance));
        assert_eq!(
            get_distance(find_unique_entity(map, "exit")),
            rooms.iter().filter_map(|room| room.distance).max()
        );
    });
}

#[test]
fn rooms_satisfy_placement_and_link_rules() {
    let kinds = "{name='entrance', place='far_from_center'}, {name='boss', place='far_from_entrance', links=1, neighbors=['guard']},
        {name='guard', count=1}, {name='hub', count=1, links={min=4}}, {name='nook', count=2, place='dead_end'},
        {name='toll', count=1, place='main_route'}, {name='secret', count=2, place='off_route', area={max=80}},
        {name='red', never=['red']}, {name='blue', weight=2}";
    let generator = create_generator(
        &format_level_recipe(kinds, "").replace("keep", "difficulty=[[0, 2], [1, 6]]\nkeep"),
        &[],
    );
    for_each_map(&generator, get_sweep_seeds(200), |map, dungeon| {
        let find_rooms = |kind| find_rooms_of_kind(map, dungeon, kind);
        let room_records = dungeon.find_room_records(map);
        let get_degree = |room| list_neighbor_kinds(map, dungeon, room).len();
        let get_squared_center_distance = |room: usize| {
            (room_records[room].center.x - 45).pow(2) + (room_records[room].center.y - 35).pow(2)
        };
        assert!((0..room_records.len()).all(|room| get_squared_center_distance(room)
            <= get_squared_center_distance(find_rooms("entrance")[0])
            || &*room_records[room].kind == "secret"));
        assert_eq!(list_neighbor_kinds(map, dungeon, find_rooms("boss")[0]), ["guard"]);
        assert!(
            get_degree(find_rooms("hub")[0]) >= 4
                && find_rooms("nook").into_iter().map(get_degree).eq([1, 1])
        );
        assert!(
            find_rooms("red")
                .into_iter()
                .all(|room| !list_neighbor_kinds(map, dungeon, room).contains(&"red"))
        );
        assert!(room_records[find_rooms("toll")[0]].route_index.is_some());
        assert!(
            find_rooms("secret")
                .iter()
                .all(|&room| room_records[room].route_index.is_none() && dungeon.rooms[room].0.len() <= 80)
        );
        let route = map.features().collect_main_route();
        assert_eq!((&*route[0].kind, &*route[route.len() - 1].kind), ("entrance", "boss"));
        assert!(route.windows(2).all(|pair| {
            map.features().links.contains(&[pair[0].id.min(pair[1].id), pair[0].id.max(pair[1].id)])
        }));
        assert!(route.iter().all(|room| room.depth == room.route_index));
        let max_distance = room_records.iter().filter_map(|room| room.distance).max().unwrap() as f32;
        assert!(
            room_records.iter().all(|room| (room.difficulty
                - 2.0
                - 4.0 * room.distance.unwrap() as f32 / max_distance)
                .abs()
                < 1e-4)
        );
    });
}

#[test]
fn kind_weights_and_link_costs_change_frequencies() {
    let count_red_links = |cost: f64| {
        let generator = create_generator(
            &format_level_recipe(
                &format!("{{name='red', link_costs={{red={cost}}}}}, {{name='blue', weight=3}}"),
                "",
            ),
            &[],
        );
        let mut red_count = 0;
        let mut room_count = 0;
        let mut red_link_count = 0;
        for features in (0..100).map(|seed| generator.generate(seed).unwrap().features().clone()) {
            let is_red = |id: &u64| &*features.find_room(*id).unwrap().kind == "red";
            red_count += features.rooms.iter().filter(|room| is_red(&room.id)).count();
            room_count += features.rooms.len();
            red_link_count += features.links.iter().filter(|link| link.iter().all(is_red)).count();
        }
        assert!((0.21..0.29).contains(&(red_count as f64 / room_count as f64)));
        red_link_count
    };
    assert!(
        count_red_links(0.1) > count_red_links(1.0) * 3 / 2
            && count_red_links(1.0) > count_red_links(10.0) * 3 / 2
    );
}

#[test]
fn contradictory_rules_are_rejected_with_rule_names() {
    for (kinds, rules) in [
        ("{name='a', count=1, neighbors=['b'], never=['b']}, {name='b'}", &["a.neighbors", "a.never"][..]),
        ("{name='a', count=1, neighbors=['b']}, {name='b', never=['a']}", &["a.neighbors", "b.never"]),
        ("{name='a', count=1, neighbors=['b']}, {name='b', count=0}", &["a.neighbors", "b.count"]),
        ("{name='a', count=1, links=3, place='dead_end'}", &["a.links", "a.place"]),
        ("{name='a', count=[3, 2]}", &["expected at most `max`"]),
        ("{name='a', never=['c']}", &["unknown kind of room `c`"]),
        ("{name='a', count=500}", &["a.count", "500"]),
        ("{name='a', count=1, area={min=9000}}", &["a.area"]),
        ("{name='a', count=1, links=30}", &["a.links"]),
        ("{name='a', count=9, within=[0, 0, 0.2, 0.2]}", &["a.within"]),
    ] {
        let error = get_generation_error(&format_level_recipe(kinds, ""), &[]);
        assert!(
            rules.iter().all(|rule| error.contains(rule)),
            "expected each of {rules:?} in the error: {error}"
        );
    }
    assert!(
        get_generation_error(&format_level_recipe("{name='a', never=['a']}", ""), &["corridors.style=l"])
            .contains("`a.never` needs `corridors`")
    );
    let result = create_generator("dungeon-keys", &["locks.count=40"]).generate(1);
    assert!(matches!(result, Err(Error::ConstraintViolated(error)) if error.violation.rule == "locks.count"));
}

#[test]
fn violated_soft_rule_is_repaired_and_reported() {
    let kinds = "{name='trap', count=3, links={max=9}, area={max=999}}, {name='lair', count=0, soft=['count']},
        {name='treasure', count=1, neighbors=['lair'], soft=['neighbors'], repair='monster'}, {name='monster'}";
    let source = format_level_recipe(kinds, "")
        .replace("{op='doors'}", "{op='spawn', kind='coins', rooms=['monster'], was='treasure'}");
    for_each_map(&create_generator(&source, &[]), 0..30, |map, _| {
        let repaired: Vec<_> =
            map.features().rooms.iter().filter(|room| room.original_kind.is_some()).collect();
        assert_eq!(
            (repaired.len(), &*repaired[0].kind, repaired[0].original_kind.as_deref()),
            (1, "monster", Some("treasure"))
        );
        assert_eq!(
            map.features().entities.iter().map(|coins| coins.room).collect::<Vec<_>>(),
            [Some(repaired[0].id)]
        );
        assert_eq!(map.report().relaxed, ["treasure.count".into(), "treasure.neighbors".into()]);
    });
}

#[test]
fn fallback_chain_relaxes_minimum_rules_and_reports_them() {
    let directory = tempfile::tempdir().unwrap();
    let fallback_floor = generate_floor(&create_generator("cave", &["size=90x70"]), 3);
    std::fs::write(directory.path().join("hand.txt"), fallback_floor.to_string()).unwrap();
    let generate_map = |kinds: &str, chain: &str| {
        std::fs::write(
            directory.path().join("level.toml"),
            format_level_recipe(kinds, &format!("[fallback]\ntries=20\n{chain}")),
        )
        .unwrap();
        Generator::new(&Recipe::read(directory.path().join("level.toml"))?)?.generate(1)
    };
    let get_relaxed_rules = |kinds, chain| generate_map(kinds, chain).unwrap().report().relaxed.join(", ");
    let feasible_kinds = "{name='a', count=1, links=1}";
    let infeasible_kinds = "{name='a', count=1, links=1, area={min=9000}}";
    let full_chain = "relax=['a.within', 'a.area', 'a.links']\nrecipe='bsp'\nmaps=['hand.txt']";
    assert_eq!(get_relaxed_rules(feasible_kinds, full_chain), "");
    assert_eq!(get_relaxed_rules(infeasible_kinds, full_chain), "a.area, a.within");
    assert_eq!(
        get_relaxed_rules(infeasible_kinds, "relax=['a.links']\nrecipe='bsp'\nmaps=['hand.txt']"),
        "recipe bsp"
    );
    let fallback_map = generate_map(infeasible_kinds, "maps=['hand.txt']").unwrap();
    assert_eq!(
        (fallback_map.report().relaxed.join(""), fallback_map.floor().unwrap()),
        ("map hand.txt".into(), &fallback_floor)
    );
    assert_ne!(find_unique_entity(&fallback_map, "start"), find_unique_entity(&fallback_map, "exit"));
    assert!(generate_map(infeasible_kinds, "relax=['a.links']").unwrap_err().to_string().contains("a.area"));
    assert!(
        generate_map(feasible_kinds, "relax=['a.aera']")
            .unwrap_err()
            .to_string()
            .contains("did you mean `a.area`")
    );

    let window = Rect::new(-10, -10, 20, 20);
    let infeasible_overrides = ["shop.count=200", "fallback.tries=3"];
    assert!(matches!(
        create_generator("dungeon-world", &infeasible_overrides).window(1, window),
        Err(Error::ConstraintViolated(error)) if error.sector.is_some()
    ));
    let relaxing_generator = create_generator(
        "dungeon-world",
        &["boss.area={min=90000}", "fallback.tries=9", "fallback.relax=['boss.area']"],
    );
    assert_eq!(relaxing_generator.window(1, window).unwrap().report().relaxed, ["boss.area".into()]);
}

#[test]
fn steps_that_could_violate_rules_are_rejected_or_retried() {
    let format_recipe = |steps: &str| {
        format!(
            "size=[70, 50]\nkeep=['floor', 'cells']\nkind=[{{name='entrance'}}, {{name='boss'}}]\nstep=[{steps}]"
        )
    };
    let routed_steps = "{op='link'}, {op='corridors'}";
    for (source, expected) in [
        (
            format_recipe(&format!("{{op='fill'}}, {{op='rooms'}}, {routed_steps}, {{op='locks'}}")),
            "other floor may bypass a lock",
        ),
        (
            format_recipe(&format!("{{op='bsp'}}, {{op='border'}}, {routed_steps}")),
            "move it before the level's first step",
        ),
        (
            format_recipe(&format!("{{op='bsp', sector=32}}, {routed_steps}, {{op='expand'}}")),
            "no other step may occur between",
        ),
        (
            format_recipe(&format!("{{op='rooms', templates=[{{cells='+...'}}]}}, {routed_steps}")),
            "rules and sockets",
        ),
        (
            format!(
                "size=[96, 32]\nstep=[{{op='rooms', count=0, sector=32, pins=[{{at=[8, 8]}}]}}, {routed_steps}]"
            ),
            "contains no rooms",
        ),
    ] {
        assert!(
            get_generation_error(&source, &[]).contains(expected),
            "expected {expected:?} in the error: {}",
            get_generation_error(&source, &[])
        );
    }
    let tower = load_recipe("tower", &[]).to_toml().unwrap();
    assert!(
        get_generation_error(&tower, &["fallback.relax=['entrance.within']"])
            .contains("would move the stairs")
    );

    let endpoint_steps = "{op='spawn', id='start'}, {op='spawn', id='exit', rooms=['boss']}";
    let locked = create_generator(
        &format_recipe(&format!("{{op='rooms'}}, {routed_steps}, {{op='locks', count=2}}, {endpoint_steps}")),
        &[],
    );
    for_each_map(&locked, get_sweep_seeds(100), |map, dungeon| {
        assert_eq!(simulate_playthrough(map, dungeon), [1, 2])
    });
    let eroded = create_generator(
        &format_recipe(&format!(
            "{{op='rooms', size=[3, 9]}}, {routed_steps}, {{op='automaton'}}, {{op='connect'}}, {endpoint_steps}"
        )),
        &[],
    );
    for_each_map(&eroded, get_sweep_seeds(100), |map, dungeon| {
        assert!(dungeon.is_open(find_unique_entity(map, "exit")))
    });
}

#[test]
fn main_route_ends_at_boss_and_templates_respect_kind_count() {
    let source = "size=[80, 60]\nkeep=['floor', 'cells']
        kind=[{name='entrance'}, {name='boss', place='far_from_entrance'}, {name='shop', count=1}]
        step=[{op='rooms', templates=[{cells=\".......\\n.......\\n.......\", kind='shop'}]}, {op='link', loops=3}, {op='corridors', main_width=3}, {op='doors'}]";
    for_each_map(&create_generator(source, &[]), get_sweep_seeds(50), |map, dungeon| {
        let features = map.features();
        let route = map.features().collect_main_route();
        assert!(features.rooms.len() > 8 && find_rooms_of_kind(map, dungeon, "shop").len() == 1);
        assert_eq!(&*route[route.len() - 1].kind, "boss");
        let count_wide_doors = |room: &&Room| {
            features.doors.iter().filter(|door| door.room == room.id && door.width == 3).count()
        };
        assert_eq!(route.iter().map(count_wide_doors).sum::<usize>(), 2 * (route.len() - 1));
    });
}

#[test]
fn baked_window_has_same_report_as_generated_window() {
    let generator = create_generator(
        "dungeon-world",
        &["shop.links=6", "fallback.tries=4", "fallback.relax=['shop.links']"],
    );
    let directory = tempfile::tempdir().unwrap();
    let area = Rect::new(-300, 0, 900, 300);
    let path = directory.path().join("world.dlv");
    assert_eq!(
        Bake::new(&generator, 1).with_window(area).run(&path).unwrap().report.relaxed,
        ["shop.links".into()]
    );
    let baked = WorldFile::open(&path).unwrap();
    let mut relaxed_counts = HashSet::new();
    for window in area.tiles(60, 60).step_by(select_for_sweep(4, 1)) {
        let stored = baked.load_window(window).unwrap();
        let generated = generator.window(1, window).unwrap();
        assert!(stored == generated && stored.report() == generated.report());
        relaxed_counts.insert(generated.report().relaxed.len());
    }
    assert_eq!(relaxed_counts.len(), 2);

    // `verify` detects a corrupt feature record, and a resumed bake rewrites it.
    let valid_bytes = std::fs::read(&path).unwrap();
    let partial_path = directory.path().join("world.dlv.partial");
    let mut bytes = valid_bytes.clone();
    bytes[valid_bytes.len() - 9] ^= 1;
    std::fs::write(&path, &bytes).unwrap();
    assert!(
        WorldFile::open(&path)
            .unwrap()
            .verify_integrity()
            .unwrap_err()
            .to_string()
            .contains("feature record of tile 1")
    );
    bytes[12..16].copy_from_slice(b"BUSY");
    for length in [bytes.len(), bytes.len() - 5000] {
        std::fs::write(&partial_path, &bytes[..length]).unwrap();
        Bake::new(&generator, 1).with_window(area).with_resume(true).run(&path).unwrap();
        assert!(std::fs::read(&path).unwrap() == valid_bytes);
    }
}
