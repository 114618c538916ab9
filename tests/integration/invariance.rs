//! Tests that cell values do not depend on the window, request order, thread count or SIMD level. Every
//! registered step must appear in `SAMPLES`.

use delvegen::features::Features;
use delvegen::store::{Bake, WorldFile};
use delvegen::{BitPlane, ErrorKind, Generator, Map, Recipe, Rect, Size, check_invariance};
use rand::RngExt;

use crate::common::{select_for_sweep, *};

/// Each entry is a pair of space-separated layer names to compare and step tables in TOML. `MAP` is a
/// placeholder for the path of a map file of size `BOUNDED_SIZE`.
const SAMPLES: &[(&str, &str)] = &[
    ("floor", "{op='fill', wall=0.37}"),
    ("floor", "{op='load', path='MAP'}, {op='automaton', iterations=2}"),
    ("height", "{op='noise', kind='value', frequency=0.11, octaves=6, lacunarity=1.9}"),
    ("height", "{op='noise', kind='perlin', frequency=0.007}"),
    ("floor height", "{op='noise', frequency=0.3, octaves=3}, {op='threshold'}, {op='automaton'}"),
    ("floor", "{op='noise', kind='value'}, {op='threshold', wall_above=0.45}"),
    ("floor", "{op='fill'}, {op='automaton', rule='B3/S23', iterations=7}"),
    ("floor", "{op='fill'}, {op='border', width=3}, {op='automaton', rule='B1357/S02468', iterations=3}"),
    ("floor", "{op='fill', wall=0.5}, {op='cull', min_area=5}"),
    ("floor", "{op='fill', wall=0.45}, {op='cull', min_area=60}"),
    ("floor", "{op='fill', wall=0.45}, {op='cull', min_area=2000}"),
    ("floor", "{op='fill', wall=0.4}, {op='keep_largest'}"),
    ("floor", "{op='fill', wall=0.56}, {op='automaton'}, {op='border'}, {op='connect', sector=48, halo=9}"),
    ("floor", "{op='fill', wall=1}, {op='connect', sector=32, tunnels='straight'}"),
    ("floor", "{op='fill', wall=0.6}, {op='automaton'}, {op='connect', scope='whole'}"),
    (
        "floor height",
        "{op='noise'}, {op='threshold'}, {op='connect', sector=40, halo=3}, {op='automaton', iterations=2},
         {op='connect', id='again', sector=64}",
    ),
    ("floor", "{op='fill', wall=0.55}, {op='automaton'}, {op='border'}, {op='connect', sector=64, halo=6, clearance=3}"),
    ("height", "{op='noise', kind='simplex', frequency=0.7, frequency_y=0.013, fractal='billow'}"),
    ("height", "{op='noise', kind='simplex', warp=1000, frequency=2.9, octaves=2}"),
    ("height", "{op='noise', kind='perlin', warp=9, fractal='ridged', octaves=3}"),
    ("height", "{op='noise', kind='perlin', fractal='billow', frequency_y=0}"),
    ("height", "{op='noise', kind='value', warp=0.5, octaves=2}"),
    ("height", "{op='noise', kind='cellular', frequency=0.2, octaves=5, fractal='ridged'}"),
    ("height", "{op='noise', kind='cellular', warp=30, octaves=2}"),
    ("floor", "{op='gradient', kind='radial', rows=[-90, 300], columns=[-200, 5000]}, {op='fill', wall='depth'}"),
    (
        "height floor",
        "{op='noise'}, {op='curve', points=[[0.3, 1], [0.6, 0]], into='c'}, {op='math', from=['c', 'height'], how='product'},
         {op='threshold', wall_above='c', wall_below=0.1}",
    ),
    ("floor", "{op='fill'}, {op='fill', id='b', into='b'}, {op='border'}, {op='combine', how='not', from=['floor', 'b']}"),
    ("floor", "{op='fill', wall=0.7}, {op='expand', min_neighbors=2, iterations=4}"),
    ("floor", "{op='fill', wall=0.98}, {op='dilate', radius=3, shape='round'}"),
    ("floor", "{op='fill', wall=0.02}, {op='erode', radius=3, shape='diamond'}"),
    ("floor", "{op='fill', wall=0.08}, {op='open', radius=2}"),
    ("floor", "{op='fill', wall=0.92}, {op='close', radius=2}"),
    ("floor", "{op='fill', wall=0.5}, {op='despeckle', min_area=4}"),
    ("floor", "{op='fill', wall=0.5}, {op='trim', iterations=1}"),
    ("floor", "{op='maze', scope='sector', sector=32, braid=0.3}, {op='trim'}"),
    ("floor", "{op='maze', algorithm='wilson', width=3, wall=2, sector=32}"),
    ("floor", "{op='walk', scope='sector', sector=32, halo=16, steps=500, brush=2, diagonal=1, momentum=0.4}"),
    ("floor", "{op='maze', width=5, wall=2, door=2, loops=0.4, scope='sector', sector=32}"),
    ("floor", "{op='shelves', shelf=[7, 3], aisle=[2, 1], missing=0.3}"),
    ("distance", "{op='fill', wall=0.01}, {op='distance', max=4}"),
    ("distance", "{op='fill', wall=0.3}, {op='fill', id='s', into='s', wall=0.99}, {op='distance', from='s', max=9}"),
    ("distance", "{op='fill', wall=0.3}, {op='distance', at=[4100, 70]}"),
    ("floor", "{op='walk', floor_share=0.2, sector=48}"),
    (
        "floor height",
        "{op='noise'}, {op='threshold', into='zone'}, {op='fill'}, {op='automaton', mask='zone'},
         {op='maze', mask='zone', scope='sector', sector=32}, {op='noise', id='n', mask='floor'}",
    ),
    (
        "material floor",
        "{op='noise'}, {op='fill'}, {op='bands', from='height', materials=['a', 'b'], limits=[0.5]},
         {op='walk', material='c', scope='sector'}, {op='paint', material='d', from='height', above=0.55}, {op='automaton'}",
    ),
    ("material", "{op='noise'}, {op='biomes', table=[{material='c', height=[0.5, 1]}, {material='d'}]}"),
    ("material", "{op='noise'}, {op='fill'}, {op='strongest', table=[{material='b', field='height'}, {material='c', field=0.5}]}"),
    ("floor cells room", "{op='bsp', sector=48}, {op='link', loops=2}, {op='corridors', width=2}, {op='doors'}"),
    ("floor paving", "{op='rooms', sector=64, shapes=['cave']}, {op='link'}, {op='corridors', style='walk', decor_width=5}, {op='expand'}"),
    ("floor", "{op='stairs'}, {op='rooms', count=300}, {op='link'}, {op='corridors'}, {op='locks'}, {op='spawn', place='far'}"),
    ("floor cells", "{op='fill'}, {op='spawn', density=0.1, spacing=4, blocks=true, sector=32}, {op='spawn', id='b', count=5, place='walls'}"),
    ("mask rim", "{op='fill'}, {op='autotile'}, {op='rim'}"),
    ("mask b", "{op='fill'}, {op='autotile', set='dual', outside='floor'}, {op='autotile', id='b', into='b', set='sides', of='floor'}"),
    ("variant", "{op='fill'}, {op='variants', weights=[3, 1, 1, 0, 2], mask='floor'}"),
    ("floor", "{op='fill', wall=0.5}, {op='connect', sector=160}"),
    ("floor", "{op='fill'}, {op='automaton'}, {op='connect', sector=160}"),
    ("height", "{op='noise', kind='simplex', warp=40, frequency=0.01, scale=7}"),
    (
        "distance near",
        "{op='noise'}, {op='threshold', into='land'}, {op='distance', through='land', max=5, scale=6},
         {op='threshold', id='near', from='distance', wall_above=2, into='near', scale=3}",
    ),
    ("height floor", "{op='noise'}, {op='formula', expression='height + sin(x / 9) * (y % 5)'}, {op='threshold', wall_share=0.4}"),
    ("flow", "{op='noise'}, {op='flow', sea_level=0.4}"),
    ("height", "{op='noise', frequency=0.01}, {op='erosion'}"),
    ("height river water", "{op='noise', frequency=0.004}, {op='rivers', node_spacing=16, max_length=256, min_catchment=2, sea_level=0.4}"),
    (
        "floor material road glow",
        "{op='noise', frequency=0.02}, {op='threshold', wall_above=0.3, into='water'},
         {op='sites', spacing=20, away={water=2}, into='glow'}, {op='roads'},
         {op='stamp', templates=[{cells='#.B.M', materials={B='b'}, markers={M='guard'}}]}",
    ),
    ("floor", "{op='fill'}, {op='sites', spacing=50, mask='floor'}, {op='roads', style='l', into='floor', width=5}"),
];

const MATERIALS: &str =
    "material = [{name='a'}, {name='b'}, {name='c'}, {name='d', solid=false}, {name='e'}]";
/// The size of the bounded samples. Its width exceeds the width of one render block.
const BOUNDED_SIZE: Size = Size::new(4333, 150);
const FAR_COORDINATE: i64 = 1 << 60;

/// Creates a generator for each entry of `SAMPLES` at each size that its steps support.
fn create_sample_generators(directory: &std::path::Path) -> Vec<Generator> {
    let mut rng = create_rng(0);
    let map = BitPlane::from_fn(BOUNDED_SIZE.rect().unwrap(), |_, _| rng.random()).unwrap();
    let path = directory.join("map.txt");
    crate::common::save_plane(&map, &path).unwrap();
    let mut generators = Vec::new();
    for (layers, steps) in SAMPLES {
        let mut recipe = load_recipe(
            &format!("{MATERIALS}\nstep = [{}]", steps.replace("MAP", path.to_str().unwrap())),
            &[],
        );
        recipe.keep = layers.split(' ').map(String::from).collect();
        let create_with_size = |size| {
            Generator::new(&{
                let mut resized = recipe.clone();
                resized.size = size;
                resized
            })
        };
        generators.push(create_with_size(BOUNDED_SIZE).unwrap());
        let needs_bounds = ["load", " at=[", "=2000", "keep_largest", "whole", "'locks'", "'flow'"]
            .iter()
            .any(|keyword| steps.contains(keyword));
        for size in [Size::ENDLESS, Size { width: None, ..BOUNDED_SIZE }] {
            // If the recipe has no size, `load` uses the size of its file.
            match create_with_size(size) {
                Ok(generator) => {
                    assert_eq!(generator.size() == BOUNDED_SIZE, needs_bounds, "{steps}");
                    generators.push(generator);
                }
                Err(error) => assert!(
                    needs_bounds && error.kind() == ErrorKind::Recipe,
                    "{steps}: unexpected error with `size` = {size}: {error}"
                ),
            }
        }
    }
    generators.push(Generator::preset("dungeon-world").unwrap());
    generators
}

fn list_test_windows(size: Size) -> Vec<Rect> {
    let xs = if size.width.is_some() {
        vec![-7, 4140, 4000]
    } else {
        vec![-100, FAR_COORDINATE - 70, -FAR_COORDINATE - 70]
    };
    let get_y = |x: i64| if size.height.is_some() { x.rem_euclid(100) - 5 } else { -x - 100 };
    xs.into_iter().map(|x| Rect::new(x, get_y(x), 200, 90)).collect()
}

fn filter_features(map: &Map, window: Rect, size: Size) -> Features {
    let mut features = map.features().clone();
    let intersects_window = |bounds: Rect| !bounds.intersect_rect(window).is_empty();
    features.rooms.retain(|room| intersects_window(room.bounds));
    features.links.retain(|link| features.rooms.iter().any(|room| link.contains(&room.id)));
    features.corridors.retain(|corridor| intersects_window(corridor.compute_bounds()));
    features.doors.retain(|door| intersects_window(door.get_bounds()));
    features.entities.retain(|entity| window.contains(entity.position.x, entity.position.y));
    features.zones.retain(|zone| intersects_window(zone.bounds));
    features.splits.retain(|&split| intersects_window(split));
    features.sites.retain(|site| window.contains_point(site.position));
    // The bounds of a road or river include its width, so they can extend beyond the world.
    let get_range =
        |start: i64, end: i64, length: Option<u64>| length.map_or((start, end), |length| (0, length as i64));
    let ((x0, x1), (y0, y1)) =
        (get_range(window.x0, window.x1, size.width), get_range(window.y0, window.y1, size.height));
    let world = Rect::new(x0, y0, (x1 - x0) as u64, (y1 - y0) as u64);
    features.roads.retain(|road| intersects_window(road.compute_bounds().intersect_rect(world)));
    features.rivers.retain(|river| intersects_window(river.compute_bounds().intersect_rect(world)));
    features
}

fn describe_case(generator: &Generator, window: Rect) -> String {
    format!("window {window} of\n{}", generator.get_recipe().to_toml().unwrap())
}

fn assert_invariant(generator: &Generator, window: Rect) {
    if let Err(error) = check_invariance(generator, 9, window) {
        panic!("{error}\n{}", describe_case(generator, window));
    }
}

#[test]
fn every_step_has_invariance_sample() {
    let directory = tempfile::tempdir().unwrap();
    let generators = create_sample_generators(directory.path());
    for op in delvegen::StepRegistry::new().iter_ops() {
        assert!(
            generators
                .iter()
                .any(|generator| generator.get_recipe().iter_steps().any(|(_, step)| step.get_op() == op)),
            "step `{op}` has no entry in `SAMPLES`; add one"
        );
    }
}

/// A save file stores only edits, so the output of every step must be stable across versions. Each golden row
/// has one checksum for the cells and one for the features.
#[test]
fn samples_match_golden_checksums() {
    let directory = tempfile::tempdir().unwrap();
    let mut golden_rows = String::new();
    for generator in create_sample_generators(directory.path()) {
        let window = list_test_windows(generator.size())[0];
        let map = generator.window(9, window).unwrap();
        let ops = generator.get_recipe().iter_steps().map(|(_, step)| step.get_op());
        let cell_checksum = crc32fast::hash(bytemuck::cast_slice(&collect_cell_bits(&map, window)));
        let Features { rooms, doors, entities, sites, roads, rivers, .. } = map.features();
        let rooms = rooms.iter().map(|room| format!("{} {} {}", room.id, room.kind, room.bounds));
        let doors = doors.iter().map(|door| format!("{} {:?}", door.get_bounds(), door.lock));
        let entities = entities.iter().map(|entity| {
            format!("{} {} {},{}", entity.id, entity.prefab.kind, entity.position.x, entity.position.y)
        });
        let sites = sites
            .iter()
            .map(|site| format!("{} {} {},{}", site.id, site.seed.0, site.position.x, site.position.y));
        let roads = roads.iter().map(|road| format!("{} {}", road.id, road.compute_bounds()));
        let rivers = rivers.iter().map(|river| format!("{} {}", river.id, river.compute_bounds()));
        let feature_text: String =
            rooms.chain(doors).chain(entities).chain(sites).chain(roads).chain(rivers).collect();
        let feature_checksum = crc32fast::hash(feature_text.as_bytes());
        golden_rows += &format!(
            "{} {} {cell_checksum:08x} {feature_checksum:08x}\n",
            ops.collect::<Vec<_>>().join(","),
            generator.size()
        );
    }
    assert_matches_golden("samples.txt", &golden_rows);
}

#[test]
fn cells_are_independent_of_window_and_request_order() {
    let directory = tempfile::tempdir().unwrap();
    for (index, generator) in create_sample_generators(directory.path()).into_iter().enumerate() {
        let windows = list_test_windows(generator.size());
        // The quick run checks one window of each generator, and rotates through the positions.
        for &window in windows.iter().cycle().skip(index + index / 3).take(select_for_sweep(1, windows.len()))
        {
            assert_invariant(&generator, window);
        }
    }
}

#[test]
fn cells_are_independent_of_simd_level() {
    let directory = tempfile::tempdir().unwrap();
    for generator in create_sample_generators(directory.path()) {
        let windows = list_test_windows(generator.size());
        let expected_maps: Vec<Map> =
            windows.iter().map(|&window| generator.window(9, window).unwrap()).collect();
        for_each_simd_level(|| {
            for (&window, expected) in windows.iter().zip(&expected_maps) {
                assert!(
                    generator.window(9, window).unwrap() == *expected,
                    "the map depends on the SIMD level for {}",
                    describe_case(&generator, window)
                );
            }
            // Narrow subwindows exercise the partial vectors at the end of a row.
            assert_invariant(&generator, Rect::new(windows[0].x0, windows[0].y0, 80, 20));
        });
    }
}

#[test]
fn subwindow_has_the_features_that_overlap_it() {
    let directory = tempfile::tempdir().unwrap();
    for generator in create_sample_generators(directory.path()) {
        for window in list_test_windows(generator.size()) {
            let full_map = generator.window(9, window).unwrap();
            let mut renderer = generator.renderer();
            for subwindow in window.tiles(63, 31) {
                assert!(
                    *renderer.window(9, subwindow).unwrap().features()
                        == filter_features(&full_map, subwindow, generator.size()),
                    "the features differ from those of the full map for {}",
                    describe_case(&generator, subwindow)
                );
            }
        }
    }
}

#[test]
fn large_windows_are_independent_of_thread_count_and_baking() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("world.dlv");
    let pools =
        [1, 4].map(|thread_count| rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap());
    for generator in create_sample_generators(directory.path()) {
        let small_window = *list_test_windows(generator.size()).last().unwrap();
        // `large_window` spans several blocks and several bands, and `small_window` crosses their boundaries.
        let large_window =
            Rect::new(small_window.get_origin().x - 4000, small_window.get_origin().y - 100, 4300, 200);
        let maps = pools.each_ref().map(|pool| pool.install(|| generator.window(9, large_window).unwrap()));
        assert!(
            maps[0] == maps[1],
            "the map depends on the thread count for {}",
            describe_case(&generator, large_window)
        );
        let expected = generator.window(9, small_window).unwrap();
        assert!(
            collect_cell_bits(&maps[0], small_window) == collect_cell_bits(&expected, small_window),
            "the cells of `small_window` differ from those in {}",
            describe_case(&generator, large_window)
        );

        Bake::new(&generator, 9).with_window(large_window).run(&path).unwrap();
        let baked = WorldFile::open(&path).unwrap();
        assert!(
            baked.load_window(large_window).unwrap() == maps[0],
            "the baked and generated maps differ for {}",
            describe_case(&generator, large_window)
        );
        assert!(
            baked.load_window(small_window).unwrap() == expected,
            "the baked and generated maps differ for {}",
            describe_case(&generator, small_window)
        );
    }
}

#[test]
fn window_wider_than_one_pass_matches_subwindows() {
    let generator = create_generator("cave-world", &["connect.sector=64"]);
    let wide_map = generator.window(3, Rect::new(-5, 0, 70_000, 3)).unwrap();
    for x in [-5, 65_500, 69_900] {
        let subwindow = Rect::new(x, 0, 90, 3);
        assert_eq!(
            collect_cell_bits(&wide_map, subwindow),
            collect_cell_bits(&generator.window(3, subwindow).unwrap(), subwindow)
        );
    }
}

#[test]
fn layer_is_independent_of_other_kept_layers() {
    // At this size, some seeds generate no floor and are retried.
    let mut recipe = load_recipe("terrain", &["size=9x9"]);
    let mut create_with_layers = |layers: &[&str]| {
        recipe.keep = layers.iter().map(|&name| name.into()).collect();
        Generator::new(&recipe).unwrap()
    };
    let both_layers = create_with_layers(&["floor", "height"]);
    let height_only = create_with_layers(&["height"]);
    let unconnected = create_prefix_generator(both_layers.get_recipe(), "connect");
    assert!((0..50).any(|seed| generate_floor(&unconnected, seed).count() == 0));
    for seed in 0..50 {
        assert_eq!(
            both_layers.generate(seed).unwrap().field("height").unwrap(),
            height_only.generate(seed).unwrap().field("height").unwrap()
        );
    }
}

#[test]
fn inserting_step_does_not_reseed_other_steps() {
    use delvegen::steps::{Fill, Noise};
    let fill_only = Recipe::new(BOUNDED_SIZE).step(Fill::default());
    let fill_after_noise = Recipe::new(BOUNDED_SIZE).step(Noise::default()).step(Fill::default());
    let renamed = Recipe::new(BOUNDED_SIZE).with_named_step("other", Fill::default());
    let [fill_only, fill_after_noise, renamed] = [fill_only, fill_after_noise, renamed]
        .map(|recipe| generate_floor(&Generator::new(&recipe).unwrap(), 1));
    assert_eq!(fill_only, fill_after_noise);
    assert_ne!(fill_only, renamed);
}
