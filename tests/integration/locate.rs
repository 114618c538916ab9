//! Compares `locate` with a brute-force scan of the features of generated windows.

use delvegen::{CancellationToken, Error, Generator, LocateQuery, Location, Map, Point, Rect, Seed, limits};

use crate::common::*;

const VILLAGES: &str = "step = [{ op = 'noise', frequency = 0.004 }, { op = 'threshold' }, \
                        { op = 'sites', kind = 'village', spacing = 80, mask = 'floor' }]";

/// The id, position and seed of a feature.
type Record = (u64, Point, Option<Seed>);

fn compute_squared_distance(a: Point, b: Point) -> i128 {
    i128::from(a.x - b.x).pow(2) + i128::from(a.y - b.y).pow(2)
}

/// Returns every feature of `kind` whose position is in `map`, ordered by distance from `near` and then by id.
fn scan_features(map: &Map, kind: &str, near: Point) -> Vec<Record> {
    let features = map.features();
    let sites = features.sites.iter().filter(|site| &*site.kind == kind);
    let rooms = features.rooms.iter().filter(|room| &*room.kind == kind);
    let mut records: Vec<Record> = sites
        .map(|site| (site.id, site.position, Some(site.seed)))
        .chain(rooms.map(|room| (room.id, room.center, None)))
        .chain(features.iter_entities_of_kind(kind).map(|entity| (entity.id, entity.position, None)))
        .filter(|record| map.rect().contains_point(record.1))
        .collect();
    records.sort_by_key(|&(id, position, _)| (compute_squared_distance(position, near), id));
    records
}

fn convert_to_records(locations: delvegen::Result<Vec<Location>>) -> Vec<Record> {
    locations.unwrap().iter().map(|location| (location.id, location.position, location.seed)).collect()
}

#[test]
fn endless_worlds_match_brute_force() {
    let cases = [(VILLAGES, &["village"][..], 700), ("dungeon-world", &["shop", "chest", "boss"], 300)];
    for (source, kinds, radius) in cases {
        let generator = create_generator(source, &["size=endlessxendless"]);
        let floor_generator = generator.select_layer("floor").unwrap();
        for (seed, near) in [(1, Point::new(-5, -7)), (2, Point::new(1 << 60, 77 - (1 << 60)))] {
            let map = generator.window(seed, Rect::from(near).with_margin(radius)).unwrap();
            for &kind in kinds {
                let mut expected = scan_features(&map, kind, near);
                expected
                    .retain(|record| compute_squared_distance(record.1, near) <= (radius * radius).into());
                assert!(expected.len() > 5, "{kind}");
                let query = LocateQuery::new(kind, near);
                assert_eq!(convert_to_records(generator.locate(seed, &query)), expected[..1]);
                let counted_query = query.clone().with_count(expected.len());
                assert_eq!(convert_to_records(floor_generator.locate(seed, &counted_query)), expected);
                let limited_query = query.with_count(10_000).with_max_distance(radius as u64);
                assert_eq!(convert_to_records(generator.locate(seed, &limited_query)), expected);
            }
        }
    }
}

#[test]
fn bounded_map_is_searched_completely_from_any_point() {
    let generator = create_generator("dungeon-keys", &[]);
    let map = generator.generate(1).unwrap();
    for kind in ["key", "monster", "entrance"] {
        // A grid of points includes some that are equidistant from two features.
        let points = (0..25).map(|index| Point::new(index % 5 * 25, index / 5 * 25));
        for near in points.chain([Point::new(-(1 << 60), 1 << 60), Point::new(50, -100_000)]) {
            let expected = scan_features(&map, kind, near);
            assert!(!expected.is_empty(), "{kind}");
            let query = LocateQuery::new(kind, near).with_count(1000);
            assert_eq!(convert_to_records(generator.locate(1, &query)), expected);
        }
    }
}

#[test]
fn max_distance_is_inclusive_and_window_restricts_results() {
    let generator = create_generator("dungeon-keys", &[]);
    let start = scan_features(&generator.generate(1).unwrap(), "start", Point::default())[0].1;
    let query = LocateQuery::new("start", start.with_offset(-300, 400));
    let locate = |query: LocateQuery| generator.locate(1, &query).unwrap();
    assert_eq!(locate(query.clone().with_max_distance(500))[0].distance, 500.0);
    assert_eq!(locate(query.clone().with_max_distance(499)), []);
    assert_eq!(locate(query.clone().with_window(Rect::from(start))).len(), 1);
    assert_eq!(locate(query.with_window(Rect::from(start.with_offset(1, 0)))), []);
}

#[test]
fn search_of_endless_world_without_sites_terminates_and_is_cancellable() {
    let source =
        "step = [{ op = 'fill', wall = 1 }, { op = 'sites', spacing = 64, tries = 1, mask = 'floor' }]";
    let generator = create_generator(source, &["size=endlessx64"]);
    let query = LocateQuery::new("sites", Point::default());
    assert_eq!(generator.locate(1, &query).unwrap(), []);
    let poll_count = std::sync::atomic::AtomicU32::new(0);
    let token = CancellationToken::with_poll(move || {
        poll_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 500
    });
    let result = token.run_job(|| generator.locate(1, &query.with_max_distance(u64::MAX)));
    assert!(matches!(result, Err(Error::Cancelled)), "{result:?}");
}

#[test]
fn invalid_queries_are_rejected() {
    let generator = Generator::preset("dungeon-world").unwrap();
    let query = LocateQuery::new("shop", Point::default());
    for (query, expected) in [
        (LocateQuery::new("shopp", Point::default()), "did you mean `shop`"),
        (LocateQuery::new("rat", Point::default()), "unknown kind `rat`"),
        (LocateQuery::new("shop", Point::new(i64::MIN, 0)), "`near`"),
        (query.clone().with_count(0), "`count` = 0"),
        (query.with_count(limits::MAX_LOCATE_COUNT + 1), "`count`"),
    ] {
        let message = generator.locate(1, &query).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[cfg(feature = "full")]
fn fallback_recipe_is_searched() {
    let directory = tempfile::tempdir().unwrap();
    let format_recipe = |wall: u32, kind: &str| {
        format!(
            "size = [200, 200]\n\
             step = [{{ op = 'fill', wall = {wall} }}, {{ op = 'sites', kind = '{kind}', spacing = 20 }}]\n"
        )
    };
    let path = directory.path().join("primary.toml");
    std::fs::write(
        &path,
        format_recipe(1, "village")
            + "[require]\nfloor_share = [0.5, 1]\ntries = 2\n[fallback]\nrecipe = 'fallback.toml'",
    )
    .unwrap();
    std::fs::write(directory.path().join("fallback.toml"), format_recipe(0, "camp")).unwrap();
    let generator = Generator::new(&delvegen::Recipe::open(path).unwrap()).unwrap();
    let near = Point::new(90, 90);
    let expected = scan_features(&generator.generate(1).unwrap(), "camp", near);
    let query = LocateQuery::new("camp", near).with_count(4);
    assert_eq!(convert_to_records(generator.select_layer("floor").unwrap().locate(1, &query)), expected[..4]);
    assert_eq!(generator.locate(1, &LocateQuery::new("village", near)).unwrap(), []);
}

#[test]
#[cfg(feature = "full")]
fn bakes_and_saves_match_brute_force() {
    use delvegen::formats::StoredMap;
    use delvegen::live::{LiveWorld, Options};

    let directory = tempfile::tempdir().unwrap();
    let (bake_path, save_path) = (directory.path().join("world.dlv"), directory.path().join("game.dls"));
    let window = Rect::new(-600, -300, 1300, 700);
    for (source, kind) in [(VILLAGES, "village"), ("dungeon-world", "monster")] {
        let generator = create_generator(source, &["size=endlessxendless"]);
        delvegen::store::Bake::new(&generator, 1).with_window(Some(window)).run(&bake_path).unwrap();
        let options = Options { background: false, ..Options::default() };
        LiveWorld::new(generator.get_recipe(), 1, options).unwrap().save(&save_path).unwrap();
        let map = generator.window(1, window).unwrap();
        for near in [Point::new(3, 4), Point::new(-(1 << 60), 5000)] {
            let expected = &scan_features(&map, kind, near)[..6];
            let query = LocateQuery::new(kind, near).with_count(6);
            assert_eq!(
                convert_to_records(StoredMap::open_file(&bake_path).unwrap().locate(&query)),
                expected
            );
            assert_eq!(
                convert_to_records(LiveWorld::open(&bake_path, options).unwrap().locate(&query)),
                expected
            );
            let save = StoredMap::open_file(&save_path).unwrap();
            assert_eq!(convert_to_records(save.locate(&query.with_window(window))), expected);
        }
    }
}

#[test]
#[cfg(feature = "cli")]
fn command_prints_json_and_table() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("villages.toml"), VILLAGES).unwrap();
    let run_command = |flags: &str| {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_delvegen"))
            .current_dir(&directory)
            .args("locate villages.toml --size 900x900 --seed 1 --near -5,-7".split(' '))
            .args(flags.split(' '))
            .output()
            .unwrap();
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), decode_utf8(output.stdout), decode_utf8(output.stderr))
    };
    let map = create_generator(VILLAGES, &["size=900x900"]).generate(1).unwrap();
    let expected = scan_features(&map, "village", Point::new(-5, -7));
    let (id, Point { x, y }, seed) = expected[0];
    let distance = (((x + 5).pow(2) + (y + 7).pow(2)) as f64).sqrt();
    let expected_json = serde_json::json!([{
        "id": id, "kind": "village", "x": x, "y": y, "distance": distance, "category": "site",
        "seed": seed.unwrap().0.to_string(),
    }]);
    assert_eq!(run_command("--kind village --json").1.parse::<serde_json::Value>().unwrap(), expected_json);

    let (status, table, stderr) = run_command("--kind village --count 999");
    assert_eq!((status, table.lines().count()), (0, expected.len() + 1));
    assert_eq!(table.lines().nth(1).unwrap().split_whitespace().next().unwrap(), id.to_string());
    assert!(stderr.contains(&format!("found {} of 999", expected.len())), "{stderr}");

    let (status, _, stderr) = run_command("--kind vilage");
    assert!(status == 2 && stderr.contains("did you mean `village`"), "{stderr}");
}
