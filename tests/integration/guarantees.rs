//! Tests that connectivity, clearance and placement guarantees hold with templates, masks and sectors, and
//! that revision 1 output is unchanged.

use delvegen::features::Room;
use delvegen::store::{Bake, WorldFile};
use delvegen::{Error, ErrorKind, Generator, Map, Preset, Rect};

use crate::common::oracle::{count_agent_regions, find_agent_positions, matches_template};
use crate::common::*;

fn read_recipe(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/recipes/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn load_generator(name: &str) -> Generator {
    create_generator(&read_recipe(name), &[])
}

fn load_revision_1(name: &str) -> Generator {
    create_generator(&format!("revision = 1\n{}", read_recipe(name)), &[])
}

fn get_load_error(source: &str, overrides: &[&str]) -> String {
    let error = Generator::new(&load_recipe(source, overrides)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Recipe, "{error}");
    error.to_string()
}

fn get_template_error(cells: &str, clearance: u32) -> String {
    let rooms = format!("{{op='rooms', templates=[{{name='t', cells='''{}'''}}]}}", cells.replace(' ', "\n"));
    get_load_error(&format!("size=[60, 60]\nstep=[{rooms}, {{op='connect', clearance={clearance}}}]"), &[])
}

fn get_min_squared_distance(rooms: &[Room]) -> i64 {
    let pairs = rooms.iter().enumerate().flat_map(|(index, a)| rooms[..index].iter().map(move |b| (a, b)));
    pairs.map(|(a, b)| (a.center.x - b.center.x).pow(2) + (a.center.y - b.center.y).pow(2)).min().unwrap()
}

/// The expected values are the CRC-32 checksums of the text output of version 0.1.0 for seeds 1 to 3.
#[test]
fn revision_1_matches_released_checksums_and_revision_2_differs() {
    for (name, expected) in [
        ("clearance-obstacles", [0xb75e5d7f, 0x1226dd52, 0x6b206127]),
        ("clearance-template", [0x242f4769, 0x3cf6f4d1, 0x26f167a7]),
        ("grow-templates", [0x4e59f5de, 0x184bd73b, 0x82578f9d]),
        ("masked-rooms-sparse", [0x601cfa81, 0x8238bd49, 0x3d54c3e4]),
        ("maze-template", [0x20679857, 0xce98565f, 0xf0ef202e]),
        ("narrow-socket", [0x909f5d1c, 0xfe1e5333, 0xf366ac51]),
        ("poisson-sectors", [0xf03519d8, 0x159f9300, 0xdb57b66b]),
        ("poisson-templates", [0x088dbf9d, 0xfd54f97b, 0x38cb49fe]),
        ("unwalled-template", [0x2096ef37, 0xa2080b95, 0x04f30690]),
        ("trim-template", [0x54707f34, 0x4ceeb087, 0x6dd7521d]),
    ] {
        let compute_checksums = |generator: Generator| {
            let window = generator.size().rect().unwrap_or(Rect::new(0, 0, 256, 256));
            [1, 2, 3].map(|seed| {
                crc32fast::hash(
                    generator.window(seed, window).unwrap().floor().unwrap().to_string().as_bytes(),
                )
            })
        };
        assert_eq!(compute_checksums(load_revision_1(name)), expected, "{name}");
        if name != "narrow-socket" {
            assert_ne!(compute_checksums(load_generator(name)), expected, "{name}");
        }
    }
}

#[test]
fn only_affected_recipes_are_stored_as_revision_2() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("world.dlv");
    let is_revision_2 = |generator: &Generator| {
        Bake::new(generator, 1).with_window(Rect::new(0, 0, 8, 8)).run(&path).unwrap();
        WorldFile::open(&path).unwrap().get_recipe_text().contains("revision = 2")
    };
    for preset in Preset::ALL {
        assert!(
            !is_revision_2(&Generator::preset(preset.name).unwrap()),
            "preset {} is stored as revision 2, expected revision 1",
            preset.name
        );
    }
    let trim_with_cycle = read_recipe("trim-template").replace(r"#+#\n#.#\n###", r"#+##\n#..#\n#..#\n####");
    assert!(!is_revision_2(&create_generator(&trim_with_cycle, &[])));
    assert!(is_revision_2(&load_generator("trim-template")));
}

#[test]
fn restored_template_preserves_connectivity() {
    for name in ["trim-template", "maze-template"] {
        let generator = load_generator(name);
        let revision_1 = load_revision_1(name);
        assert!(generator.is_connected() && generator.explain_plan(None).contains("floor: one region"));
        for seed in get_sweep_seeds(200) {
            assert_eq!(count_regions(&generate_floor(&generator, seed)), 1, "{name} with seed {seed}");
        }
        assert!(
            (0..20).any(|seed| count_regions(&generate_floor(&revision_1, seed)) > 1),
            "{name}: expected a disconnected floor at revision 1 for a seed in 0..20"
        );
        assert!(
            !revision_1.is_connected() && revision_1.explain_plan(None).contains("floor: not guaranteed")
        );
    }
}

#[test]
fn clearance_holds_around_and_inside_template() {
    let generator = load_generator("clearance-template");
    let template = "####### #.....# +.....+ +.....+ +.....+ #.....# #######";
    for seed in get_sweep_seeds(100) {
        let map = generator.generate(seed).unwrap();
        assert_eq!(count_regions(&find_agent_positions(map.floor().unwrap(), 3)), 1, "seed {seed}");
        assert!(
            matches_template(&map, Rect::new(17, 5, 5, 5), template),
            "seed {seed}: the room's cells differ from its template"
        );
    }
}

#[test]
fn template_walls_are_preserved_on_existing_floor() {
    let map = load_generator("unwalled-template").generate(1).unwrap();
    assert_eq!(map.features().rooms.len(), 3);
    for room in &map.features().rooms {
        assert!(
            matches_template(&map, room.bounds, "##+## #...# #.#.# #...# #####"),
            "the room at {} differs from its template",
            room.bounds
        );
    }
}

#[test]
fn obstacles_preserve_agent_connectivity() {
    let revision_1 = load_revision_1("clearance-obstacles");
    assert!(
        count_agent_regions(
            &generate_floor(&create_prefix_generator(revision_1.get_recipe(), "connect"), 1),
            &generate_floor(&revision_1, 1),
            2
        ) > 1
    );
    for overrides in [&[][..], &["size=100x70", "spawn.sector=32"]] {
        let generator = create_generator(&read_recipe("clearance-obstacles"), overrides);
        let unconnected = create_prefix_generator(generator.get_recipe(), "connect");
        for seed in get_sweep_seeds(30) {
            let map = generator.generate(seed).unwrap();
            assert!(map.features().entities.len() > 10);
            assert_eq!(
                count_agent_regions(&generate_floor(&unconnected, seed), map.floor().unwrap(), 2),
                1,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn template_narrower_than_clearance_is_rejected() {
    let message = get_load_error(&read_recipe("narrow-socket"), &[]);
    let expected =
        "template `cell`: row 1, column 3: the socket has width 1, which is less than `clearance` = 2";
    assert!(message.contains(expected), "expected {expected:?} in the error: {message}");
    for (cells, clearance, expected) in [
        ("##### +...+ +...+ +...# #####", 3, "row 2, column 5: the socket has width 2"),
        (
            "#++### #..#.# #....# #.#### #..### #..### ######",
            2,
            "row 5, column 2: an agent of `clearance` = 2 fits",
        ),
    ] {
        let message = get_template_error(cells, clearance);
        assert!(message.contains(expected), "expected {expected:?} in the error: {message}");
    }
}

#[test]
fn template_errors_report_row_and_column() {
    for (cells, expected) in [
        (
            "##### #..## ###.# #####",
            "row 3, column 4: this floor is not connected to the floor at row 2, column 2",
        ),
        ("##### #...# #.+.# #...# #####", "row 3, column 3: a `+` must be"),
        ("##### #...# #.#+# #.### #...#", "row 3, column 4: a `+` must be"),
        ("+### #..# ####", "row 1, column 1: a socket must"),
        (&".".repeat(257), "row 1, column 257: "),
    ] {
        let message = get_template_error(cells, 1);
        assert!(message.contains(expected), "expected {expected:?} in the error: {message}");
    }
}

#[test]
fn interior_plus_symbol_creates_door() {
    let wide_door_recipe = read_recipe("inner-door").replace("#\n###+###", "#\n##++###");
    for (source, expected_width) in [(read_recipe("inner-door"), 1), (wide_door_recipe, 2)] {
        let generator = create_generator(&format!("keep = ['floor', 'cells']\n{source}"), &[]);
        for seed in get_sweep_seeds(30) {
            let map = generator.generate(seed).unwrap();
            let ([room], [door]) = (&map.features().rooms[..], &map.features().doors[..]) else {
                panic!("expected one room and one door with seed {seed}");
            };
            let floor = map.floor().unwrap();
            let classes = map.materials("cells").unwrap();
            assert_eq!((count_regions(floor), floor.count()), (1, 10 + u64::from(expected_width)));
            assert_eq!((door.room, door.width), (room.id, expected_width));
            let (dx, dy) = door.facing.to_offset();
            for (x, y) in iter_cells(door.get_bounds()) {
                let names =
                    [-1, 0, 1].map(|side| &*classes.get_material(x + side * dx, y + side * dy).unwrap().name);
                assert_eq!(names, ["floor", "door", "floor"]);
            }
        }
    }
}

#[test]
fn poisson_spacing_holds_across_sectors_and_for_required_rooms() {
    for (spacing, min_room_count) in [(70, 64), (31, 128), (128, 64)] {
        let generator =
            create_generator(&read_recipe("poisson-sectors"), &[&format!("rooms.spacing={spacing}")]);
        for (seed, origin) in [(1, -512), (2, 1 << 60)] {
            let map = generator.window(seed, Rect::new(origin, origin, 1024, 1024)).unwrap();
            assert!(map.features().rooms.len() >= min_room_count);
            assert!(
                get_min_squared_distance(&map.features().rooms) >= spacing * spacing,
                "two room centres are closer than `spacing` = {spacing}"
            );
        }
    }
    let generator = load_generator("poisson-templates");
    for seed in get_sweep_seeds(50) {
        assert!(get_min_squared_distance(&generator.generate(seed).unwrap().features().rooms) >= 25 * 25);
    }
    let message = get_load_error(&read_recipe("poisson-sectors"), &["rooms.spacing=129"]);
    assert!(
        message.contains("`spacing` = 129") && message.contains("`sector` = 128"),
        "expected the values of `spacing` and `sector` in the error: {message}"
    );
}

#[test]
fn required_rooms_form_one_cluster_at_map_center() {
    // The distance from a room to its parent is at most `padding` + 2 walls + 2 cells.
    let is_one_cluster = |map: &Map| {
        let is_covered =
            |x, y| map.features().rooms.iter().any(|room| room.bounds.with_margin(4).contains(x, y));
        let covered = delvegen::BitPlane::from_fn(map.rect(), is_covered).unwrap();
        count_regions(&covered) == 1 && covered.get(100, 100)
    };
    let kinds = "size=[200, 200]\nkind=[{name='hall', count=4, area={min=100}}]\nstep=[{op='rooms', placement='grow', count=10}]";
    for generator in [load_generator("grow-templates"), create_generator(kinds, &[])] {
        for seed in get_sweep_seeds(20) {
            let map = generator.generate(seed).unwrap();
            assert!(
                map.features().rooms.len() == 10 && is_one_cluster(&map),
                "seed {seed}: expected 10 rooms in one cluster at the map's centre"
            );
        }
    }
}

#[test]
fn mask_allows_sectors_without_rooms() {
    let source = read_recipe("masked-rooms");
    let window = Rect::new(-512, -512, 1024, 1024);
    for source in [
        source.clone(),
        format!("kind = [{{name='entrance'}}]\n{}", source.replace("\"connect\"", "\"doors\"")),
    ] {
        let map = create_generator(&source, &[]).window(1, window).unwrap();
        let has_room =
            |sector: &Rect| map.features().rooms.iter().any(|room| sector.contains_rect(room.bounds));
        let occupied_count = window.tiles(128, 128).filter(has_room).count();
        assert!((8..56).contains(&occupied_count), "{occupied_count} of 64 sectors have a room");
    }
    for generator in [
        create_generator(&source, &["size=500x400", "rooms.sector=64"]),
        load_generator("masked-rooms-sparse"),
    ] {
        assert!(generator.is_connected());
        for seed in get_sweep_seeds(10) {
            assert_eq!(count_regions(&generate_floor(&generator, seed)), 1, "seed {seed}");
        }
    }
}

#[test]
fn size_error_suggests_only_valid_sizes() {
    for (source, size) in
        [("dungeon", "size=5x5"), ("maze", "size=2x2"), ("warehouse", "size=3x3"), ("walk", "size=2x2")]
    {
        let message = get_load_error(source, &[size]);
        assert!(
            !message.contains("works") && message.contains("needs"),
            "expected a required size and no suggested size in the error: {message}"
        );
    }
    let mut suggestion_count = 0;
    for min_fraction in [0.01, 0.2, 0.9] {
        let source = format!(
            "step=[{{op='fill'}}, {{op='border'}}, {{op='connect'}}]\nrequire={{floor_share={{min={min_fraction}}}}}"
        );
        match create_generator(&source, &["size=4x4"]).generate(1).unwrap_err() {
            Error::NoFloor { smallest_size: Some((width, height)), .. } => {
                create_generator(&source, &[&format!("size={width}x{height}")]).generate(1).unwrap();
                suggestion_count += 1;
            }
            Error::NoFloor { smallest_size: None, .. } => {}
            other => panic!("expected `Error::NoFloor`, got: {other}"),
        }
    }
    assert_eq!(suggestion_count, 2);
}

#[test]
fn recipe_exceeding_sector_work_limit_is_rejected() {
    let build_chain = |count: usize, parameters: &str| {
        let steps = (0..count).map(|index| {
            format!("{{op='automaton', id='a{index}'}}, {{op='connect', id='c{index}', {parameters}}}")
        });
        format!("step=[{{op='fill'}}, {}]", steps.collect::<Vec<_>>().join(", "))
    };
    let build_distance = |sector: u32| {
        format!(
            "step=[{{op='fill'}}, {{op='distance', max=1024}}, {{op='threshold', from='distance'}}, {{op='connect', sector={sector}}}]"
        )
    };
    let chains = [16, 64, 128, 256].map(|sector| build_chain(20, &format!("sector={sector}")));
    for source in chains.into_iter().chain([build_chain(12, "sector=512"), build_distance(16)]) {
        let message = get_load_error(&source, &[]);
        assert!(
            message.contains(&format!("limit of {}", delvegen::limits::MAX_WINDOW_WORK)),
            "expected `MAX_WINDOW_WORK` in the error: {message}"
        );
        create_generator(&format!("revision = 1\n{source}"), &[]);
        create_generator(&source, &["size=80x60"]);
    }
    for source in [build_chain(4, "sector=512"), build_chain(1, "sector=4096"), build_distance(512)] {
        create_generator(&source, &[]);
    }
}
