//! Tests the guarantees of `rivers`, `sites`, `stamp` and `roads` on the finished cells, and shares of a field.

use std::collections::{HashMap, HashSet};

use delvegen::features::{River, Site};
use delvegen::{BitPlane, Generator, Map, Point, Rect};

use crate::common::*;

/// A small landscape, in which a window of 1000 cells has many rivers, lakes, sites and roads.
const LANDSCAPE: &str = r#"
keep = ["floor", "height", "water", "river", "road"]
step = [
  { op = "noise", frequency = 0.0012, octaves = 6 },
  { op = "rivers", sea_level = 0.42, node_spacing = 16, max_length = 640, min_catchment = 6, lake_radius = 30 },
  { op = "combine", how = "not", from = ["water"] },
  { op = "sites", kind = "village", spacing = 70, away = { water = 3 } },
  { op = "roads" },
]"#;

const RAW_CAVE: &str = "{op='noise', frequency=0.01}, {op='threshold'}";

/// Returns windows near the origin and near 2^60. The last contains a corner of four river sectors of `LANDSCAPE`.
fn list_windows(side: u64) -> [Rect; 3] {
    [
        Rect::new(-300, -400, side, side),
        Rect::new(1 << 60, -1 << 60, side, side),
        Rect::new(1600, 1500, side, side),
    ]
}

fn iter_landscapes(generator: &Generator, side: u64, seed_count: u64) -> impl Iterator<Item = Map> {
    get_sweep_seeds(seed_count)
        .map(move |seed| generator.window(seed, list_windows(side)[seed as usize % 3]).unwrap())
}

/// Returns the cells of a 4-connected line through `points` that stays nearest to each segment.
fn trace_center_line(points: &[Point]) -> Vec<Point> {
    let mut cells = vec![points[0]];
    for pair in points.windows(2) {
        let (dx, dy) = (pair[1].x - pair[0].x, pair[1].y - pair[0].y);
        let (mut x_steps, mut y_steps) = (0, 0);
        while x_steps < dx.abs() || y_steps < dy.abs() {
            let is_horizontal = (2 * x_steps + 1) * dy.abs() < (2 * y_steps + 1) * dx.abs();
            *(if is_horizontal { &mut x_steps } else { &mut y_steps }) += 1;
            cells.push(pair[0].with_offset(x_steps * dx.signum(), y_steps * dy.signum()));
        }
    }
    cells
}

/// Asserts the guarantees of each river of `map`, and returns the numbers of mouths and of confluences.
fn check_rivers(map: &Map) -> [usize; 2] {
    let (height, water, channel) =
        (map.field("height").unwrap(), map.plane("water").unwrap(), map.plane("river").unwrap());
    let rivers: HashMap<u64, &River> = map.features().rivers.iter().map(|river| (river.id, river)).collect();
    assert_eq!(rivers.len(), map.features().rivers.len(), "river ids are not distinct");
    let mut inflow_counts: HashMap<u64, usize> = HashMap::new();
    let mut mouth_count = 0;
    for river in rivers.values() {
        let cells = trace_center_line(&river.points);
        assert!(cells.iter().all(|&cell| channel.contains_cell(cell) || !map.rect().contains_point(cell)));
        let levels: Vec<f32> = cells.iter().filter_map(|cell| height.get_value(cell.x, cell.y)).collect();
        assert!(
            levels.is_sorted_by(|a, b| a >= b),
            "seed {:?}: {river:?} runs uphill: {levels:?}",
            map.get_seed()
        );
        let end = *river.points.last().unwrap();
        if !map.rect().contains_point(end) {
            continue;
        } else if let Some(id) = river.downstream {
            assert!(
                rivers[&id].points[0] == end && rivers[&id].width >= river.width,
                "{river:?} does not continue in {:?}",
                rivers[&id]
            );
            *inflow_counts.entry(id).or_default() += 1;
        } else {
            assert!(water.contains_cell(end), "{river:?} does not end in water");
            mouth_count += 1;
        }
        let chain = std::iter::successors(Some(river), |river| rivers.get(&river.downstream?));
        assert!(chain.take(rivers.len() + 1).count() <= rivers.len(), "{river:?} is part of a cycle");
    }
    [mouth_count, inflow_counts.values().filter(|&&count| count > 1).count()]
}

/// Returns whether a 4-connected path of set cells of `plane` joins `start` and `goal`.
fn are_connected(plane: &BitPlane, start: Point, goal: Point) -> bool {
    let mut visited = HashSet::new();
    let mut stack = vec![start];
    while let Some(cell) = stack.pop() {
        if plane.contains_cell(cell) && visited.insert(cell) {
            stack.extend(NEIGHBORS_4.map(|(dx, dy)| cell.with_offset(dx, dy)));
        }
    }
    visited.contains(&goal)
}

/// Asserts that each road inside `map` is continuous between its sites, and that no road is on water. Returns the number
/// of roads that were checked.
fn check_roads(map: &Map) -> usize {
    let (paved, water) = (map.plane("road").unwrap(), map.plane("water").unwrap());
    assert!(paved.cells().all(|cell| !water.contains_cell(cell)), "a road is on water");
    let sites: HashMap<u64, Point> =
        map.features().sites.iter().map(|site| (site.id, site.position)).collect();
    let roads: Vec<_> =
        map.features().roads.iter().filter(|road| map.rect().contains_rect(road.compute_bounds())).collect();
    for road in &roads {
        let [start, goal] = road.sites.map(|id| sites[&id]);
        assert_eq!([road.points[0], *road.points.last().unwrap()], [start, goal]);
        assert!(
            are_connected(&paved.crop_to_rect(road.compute_bounds()).unwrap(), start, goal),
            "{road:?} is interrupted"
        );
    }
    roads.len()
}

fn assert_sites_are_spaced(sites: &[&Site], spacing: i64) {
    for (index, a) in sites.iter().enumerate() {
        for b in &sites[..index] {
            assert!(
                a.position.compute_squared_distance(b.position) >= spacing * spacing,
                "{a:?} is too near {b:?}"
            );
            assert!(a.id != b.id && a.seed != b.seed && a.id < 1 << 53);
        }
    }
}

#[test]
fn rivers_merge_descend_and_reach_water() {
    for overrides in [
        &[][..],
        &["rivers.node_spacing=40", "rivers.max_length=1600", "rivers.min_catchment=2"],
        &["size=700x500"],
    ] {
        let generator = create_generator(LANDSCAPE, overrides)
            .select_outputs(&["height", "water", "river"], true)
            .unwrap();
        let counts: Vec<[usize; 2]> =
            iter_landscapes(&generator, 1000, 9).map(|map| check_rivers(&map)).collect();
        let [mouth_count, confluence_count] =
            [0, 1].map(|index| counts.iter().map(|counts| counts[index]).sum::<usize>());
        assert!(
            mouth_count > 20 && confluence_count > 20,
            "{mouth_count} mouths and {confluence_count} confluences"
        );
    }
}

#[test]
fn rivers_cut_valleys_and_flood_only_lakes_and_mouths() {
    let recipe = load_recipe(LANDSCAPE, &[]);
    let window = list_windows(1000)[0];
    let map = Generator::new(&recipe).unwrap().window(3, window).unwrap();
    let uncarved = create_generator("keep=['height']\nstep=[{op='noise', frequency=0.0012, octaves=6}]", &[])
        .window(3, window)
        .unwrap();
    let (mut lowered_count, mut unchanged_count) = (0, 0);
    for (x, y) in iter_cells(window).filter(|&(x, y)| !map.plane("river").unwrap().get(x, y)) {
        let [before, after] =
            [&uncarved, &map].map(|map| map.field("height").unwrap().get_value(x, y).unwrap());
        assert!(after <= before && (after >= 0.42 || map.plane("water").unwrap().get(x, y)));
        *(if after < before { &mut lowered_count } else { &mut unchanged_count }) += 1;
    }
    assert!(lowered_count > map.plane("river").unwrap().count() && unchanged_count > lowered_count);
}

#[test]
fn roads_join_their_sites_and_avoid_water() {
    for style in ["routed", "straight", "l"] {
        let generator = create_generator(LANDSCAPE, &[&format!("roads.style={style}")]);
        let road_count: usize = iter_landscapes(&generator, 700, 6).map(|map| check_roads(&map)).sum();
        assert!(road_count > 60, "{road_count} roads of style {style}");
    }
}

#[test]
fn roads_are_the_relative_neighborhood_graph() {
    let generator = create_generator(
        &format!("step=[{RAW_CAVE}, {{op='sites', spacing=30}}, {{op='roads', style='l'}}]"),
        &["size=700x600"],
    );
    let map = generator.generate(1).unwrap();
    let sites = &map.features().sites;
    let get_distance = |a: &Site, b: &Site| a.position.compute_squared_distance(b.position);
    let mut expected = HashSet::new();
    for (a, b) in sites.iter().flat_map(|a| sites.iter().map(move |b| (a, b))).filter(|(a, b)| a.id < b.id) {
        let length = get_distance(a, b);
        if length <= 90 * 90
            && !sites.iter().any(|other| get_distance(a, other).max(get_distance(b, other)) < length)
        {
            expected.insert([a.id, b.id]);
        }
    }
    let roads = &map.features().roads;
    assert!(expected.len() > 100 && roads.len() == expected.len());
    assert!(roads.iter().all(|road| {
        expected.contains(&[road.sites[0].min(road.sites[1]), road.sites[0].max(road.sites[1])])
    }));
}

#[test]
fn routed_roads_prefer_valleys_merge_and_bridge_rivers() {
    let map = create_generator(LANDSCAPE, &[]).window(1, list_windows(1500)[0]).unwrap();
    let straight_map = create_generator(LANDSCAPE, &["roads.style=straight"]).window(1, map.rect()).unwrap();
    let compute_mean_height = |points: &[Point]| {
        let heights = trace_center_line(points)
            .into_iter()
            .filter_map(|cell| map.field("height").unwrap().get_value(cell.x, cell.y));
        compute_mean_and_deviation(heights.map(f64::from)).0
    };
    let roads = || map.features().roads.iter().filter(|road| map.rect().contains_rect(road.compute_bounds()));
    let gains = roads().filter_map(|road| {
        let straight = straight_map.features().roads.iter().find(|straight| straight.id == road.id)?;
        Some(compute_mean_height(&straight.points) - compute_mean_height(&road.points))
    });
    assert!(compute_mean_and_deviation(gains).0 > 0.0, "routed roads are no lower than straight ones");

    let mut uses: HashMap<Point, usize> = HashMap::new();
    roads()
        .flat_map(|road| &road.points[1..road.points.len() - 1])
        .for_each(|&point| *uses.entry(point).or_default() += 1);
    assert!(
        50 * uses.values().filter(|&&count| count > 1).count() > uses.len(),
        "under 2% of the points are shared"
    );
    assert!(map.plane("road").unwrap().cells().any(|cell| map.plane("river").unwrap().contains_cell(cell)));
}

#[test]
fn sites_keep_their_spacing_at_any_size() {
    for spacing in [2, 9, 48, 49, 300, 30_000] {
        let generator = create_generator(
            &format!("step=[{RAW_CAVE}, {{op='sites', spacing={spacing}, mask='floor'}}]"),
            &[],
        );
        for seed in get_sweep_seeds(3) {
            let near = list_windows(1)[seed as usize % 3].get_origin();
            let query = delvegen::LocateQuery::new("sites", near).with_count(120);
            let found = generator.locate(seed, &query).unwrap();
            let to_site = |feature: &delvegen::Location| Site {
                id: feature.id,
                kind: "sites".into(),
                position: feature.position,
                seed: feature.seed.unwrap(),
            };
            let sites: Vec<Site> = found.iter().map(to_site).collect();
            assert_eq!(sites.len(), 120);
            assert_sites_are_spaced(&sites.iter().collect::<Vec<_>>(), spacing);
        }
    }
}

#[test]
fn sites_meet_their_conditions() {
    for spacing in [12, 60] {
        let recipe = format!(
            "keep=['floor', 'height', 'material', 'glow']
            material=[{{name='rock'}}, {{name='sand', solid=false}}, {{name='moss', solid=false}}]
            step=[{RAW_CAVE}, {{op='paint', material='moss', from='height', below=0.47}},
                {{op='sites', id='town', spacing=200, into='glow', radius=150}},
                {{op='sites', spacing={spacing}, tries=16, on=['moss'], when={{height=[0.4, 1]}}, max_slope={{height=0.003}},
                  near={{floor=0}}, away={{wall=5}}, around={{town=150}}}}]"
        );
        let recipe = recipe
            .replace("{op='paint'", "{op='combine', how='not', from=['floor'], into='wall'}, {op='paint'");
        let map = create_generator(&recipe, &["size=900x900"]).generate(2).unwrap();
        let (towns, sites): (Vec<&Site>, Vec<&Site>) =
            map.features().sites.iter().partition(|site| &*site.kind == "town");
        assert!(sites.len() > 15, "{} sites", sites.len());
        assert_sites_are_spaced(&sites, spacing);
        for &Site { position: cell @ Point { x, y }, .. } in sites {
            let get_height = |dx, dy| {
                map.field("height")
                    .unwrap()
                    .get_value(x + dx, y + dy)
                    .or(map.field("height").unwrap().get_value(x, y))
                    .unwrap()
            };
            assert!((0.4..=0.47).contains(&get_height(0, 0)));
            assert!(
                (get_height(4, 0) - get_height(-4, 0)).hypot(get_height(0, 4) - get_height(0, -4))
                    <= 8.001 * 0.003
            );
            let surroundings = Rect::new(x, y, 1, 1).with_margin(5).intersect_rect(map.rect());
            assert!(surroundings.iter_points().all(|other| other.compute_squared_distance(cell) > 25
                || map.floor().unwrap().contains_cell(other)));
            let distance =
                (towns.iter().map(|town| town.position.compute_squared_distance(cell)).min().unwrap() as f32)
                    .sqrt();
            assert!(distance <= 150.0);
            assert!(
                (map.field("glow").unwrap().get_value(x, y).unwrap() - (1.0 - distance / 150.0)).abs() < 1e-5
            );
        }
    }
}

#[test]
fn stamps_paint_materials_and_place_markers_across_windows() {
    let recipe = r#"keep = ["floor", "material"]
        material = [{ name = "rock" }, { name = "brick" }, { name = "dust", solid = false }, { name = "rug", solid = false }]
        step = [{ op = "sites", spacing = 16 },
          { op = "stamp", templates = [{ cells = "BBBB\nBr.M\nBBr", materials = { B = "brick", r = "rug" }, markers = { M = "guard" } }] }]"#;
    let generator = create_generator(recipe, &[]);
    for window in list_windows(200) {
        let map = generator.window(5, window).unwrap();
        let mut marker_offsets = HashSet::new();
        for site in
            map.features().sites.iter().filter(|site| window.with_margin(-3).contains_point(site.position))
        {
            let area = Rect::new_square(site.position, 1).with_margin(3);
            let mut counts = [0; 4];
            for (x, y) in iter_cells(area) {
                let material = map.materials("material").unwrap().get_index(x, y).unwrap();
                assert_eq!(map.floor().unwrap().get(x, y), material >= 2);
                counts[usize::from(material)] += 1;
            }
            assert_eq!(counts, [49 - 11, 7, 2, 2]);
            let guards: Vec<_> = map
                .features()
                .entities
                .iter()
                .filter(|entity| area.contains_point(entity.position))
                .collect();
            assert!(
                guards.len() == 1
                    && guards[0].prefab.kind == "guard"
                    && map.floor().unwrap().contains_cell(guards[0].position)
            );
            marker_offsets
                .insert((guards[0].position.x - site.position.x, guards[0].position.y - site.position.y));
        }
        assert_eq!(marker_offsets, HashSet::from(NEIGHBORS_4));
    }
}

#[test]
fn continents_keep_every_guarantee() {
    let generator = Generator::preset("continents").unwrap();
    let (mut mouth_count, mut road_count) = (0, 0);
    for map in iter_landscapes(&generator, 2048, 3) {
        mouth_count += check_rivers(&map).iter().sum::<usize>();
        road_count += check_roads(&map);
        assert_sites_are_spaced(
            &map.features().sites.iter().filter(|site| &*site.kind == "village").collect::<Vec<_>>(),
            400,
        );
    }
    assert!(mouth_count > 0 && road_count > 0);
}

#[test]
fn share_selects_that_fraction_of_cells() {
    let measure_wall = |steps: &str, overrides: &[&str], window: Rect| {
        let map = create_generator(&format!("step=[{steps}]"), overrides).window(4, window).unwrap();
        1.0 - map.floor().unwrap().count() as f64 / window.count_cells() as f64
    };
    let pointwise = "{op='noise', frequency=0.08}, {op='threshold', wall_share=0.03}";
    assert!((measure_wall(pointwise, &["size=300x200"], Rect::new(0, 0, 300, 200)) - 0.03).abs() < 2e-4);
    for window in list_windows(1500) {
        assert!((measure_wall(pointwise, &[], window) - 0.03).abs() < 0.003);
    }
    let coarse = "{op='noise', frequency=0.08, scale=2}, {op='threshold', wall_share=0.3}";
    assert!((measure_wall(coarse, &[], list_windows(1500)[1]) - 0.3).abs() < 0.02);
    for share in [0.0, 1.0] {
        assert_eq!(
            measure_wall(pointwise, &[&format!("threshold.wall_share={share}")], Rect::new(0, 0, 500, 500)),
            share
        );
    }

    let ore = "keep=['material']\nmaterial=[{name='rock'}, {name='ore'}]
        step=[{op='fill', wall=1}, {op='noise', frequency=0.1}, {op='paint', material='ore', from='height', share=0.03}]";
    let window = Rect::new(0, 0, 1000, 1000);
    let map = create_generator(ore, &[]).window(1, window).unwrap();
    let ore_count = iter_cells(window)
        .filter(|&(x, y)| map.materials("material").unwrap().get_index(x, y) == Some(1))
        .count();
    assert!((27_000..33_000).contains(&ore_count), "{ore_count} cells of ore");
}

#[test]
fn invalid_parameters_are_named() {
    for (steps, expected) in [
        ("{op='roads'}", "needs an earlier `sites` step"),
        ("{op='sites', id='towns'}, {op='roads', sites='town'}", "towns"),
        ("{op='sites', spacing=10}, {op='roads', max_length=81}", "`max_length` = 81"),
        ("{op='sites', near={floor=129}}", "`near.floor` = 129"),
        ("{op='sites', when={height=[1, 0]}}", "`when.height`"),
        ("{op='sites', on=['sand']}", "paints materials"),
        ("{op='sites'}, {op='stamp'}", "at least one template"),
        ("{op='sites'}, {op='stamp', templates=[{cells='.?'}]}", "'?' in row 1, column 2"),
        ("{op='sites'}, {op='stamp', templates=[{cells='M', markers={M=''}}]}", "empty kind"),
        ("{op='rivers', max_length=300}", "`max_length` = 300"),
        ("{op='rivers', mask='floor'}", "`mask` is not supported"),
        ("{op='distance'}, {op='rivers', height='distance', node_spacing=64}", "pointwise"),
        ("{op='threshold', id='again', wall_share=0.1, wall_above=0.5}", "conflicts"),
    ] {
        let error = Generator::new(&load_recipe(&format!("step=[{RAW_CAVE}, {steps}]"), &[]))
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{steps}: {error}");
    }
}

#[test]
fn coarser_steps_read_the_same_values_as_cells_do() {
    for (size, window) in
        [("size=endlessxendless", list_windows(200)[1]), ("size=203x197", Rect::new(0, 0, 203, 197))]
    {
        for scale in [4, 10, 12] {
            let recipe = format!(
                "keep=['height', 'copy']
                step=[{{op='noise', scale=3}}, {{op='formula', expression='height * height + x % 5', scale=4}},
                    {{op='formula', id='copy', expression='height', into='copy', scale={scale}}}]"
            );
            let map = create_generator(&recipe, &[size]).window(2, window).unwrap();
            for (x, y) in iter_cells(window).filter(|(x, y)| x % scale == 0 && y % scale == 0) {
                let [expected, actual] =
                    ["height", "copy"].map(|name| map.field(name).unwrap().get_value(x, y));
                assert_eq!(actual, expected, "at {x}, {y} with scale {scale}");
            }
        }
    }
}

#[test]
fn border_removes_the_entities_that_it_covers() {
    let map = create_generator("catacomb-world", &["size=300x300"])
        .select_outputs(&["floor"], true)
        .unwrap()
        .generate(1)
        .unwrap();
    let entities = &map.features().entities;
    assert!(
        entities.len() > 50
            && entities.iter().all(|entity| map.floor().unwrap().contains_cell(entity.position))
    );
}

#[test]
fn roads_join_sites_that_are_thousands_of_cells_apart() {
    let overrides =
        ["sites.spacing=4000", "rivers.node_spacing=256", "rivers.max_length=4096", "noise.frequency=0.0001"];
    let generator = create_generator(LANDSCAPE, &overrides);
    let sites =
        generator.locate(1, &delvegen::LocateQuery::new("village", Point::new(0, 0)).with_count(4)).unwrap();
    let has_road = |site: &delvegen::Location| {
        let map = generator.window(1, Rect::new_square(site.position, 1)).unwrap();
        map.plane("road").unwrap().contains_cell(site.position)
    };
    assert!(sites.iter().any(has_road));
}

#[test]
fn unused_variable_is_reported() {
    let recipe = "keep=['height']\nvariables={land=1, lnad=2}\nstep=[{op='formula', expression='land'}]";
    let warnings = create_generator(recipe, &[]).collect_warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("`lnad`"), "{warnings:?}");
}
