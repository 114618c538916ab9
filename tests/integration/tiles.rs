//! Tests that compare autotile masks, variants and tile layers with per-cell reference implementations.

use std::collections::{BTreeSet, HashMap};

use delvegen::features::Autotiling;
use delvegen::store::{Bake, WorldFile};
use delvegen::tiles::{TileLayer, TileMap, Tiler};
use delvegen::{BitPlane, Generator, Map, Rect, Source};

use crate::common::*;

/// Generates a map that loads `floor` and then runs `steps`. `extra_toml` is appended to the recipe, and
/// `keep` lists the output layers.
fn generate_from_floor(floor: &BitPlane, steps: &str, extra_toml: &str, keep: &[&str]) -> Map {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("map.txt");
    crate::common::save_plane(floor, &path).unwrap();
    let mut recipe =
        load_recipe(&format!("step = [{{op='load', path={path:?}}}, {steps}]\n{extra_toml}"), &[]);
    recipe.keep = keep.iter().map(|&name| name.into()).collect();
    Generator::new(&recipe).unwrap().generate(1).unwrap()
}

/// Computes the autotile index of a cell in `set`, as `docs/tiles.md` defines it. `is_match` returns whether
/// the cell at an offset belongs to the autotiled class.
fn compute_autotile_index(set: &str, is_match: impl Fn(i64, i64) -> bool) -> u8 {
    let pack_bits =
        |cells: &[(i64, i64)]| cells.iter().fold(0, |bits, &(x, y)| bits * 2 + u8::from(is_match(x, y)));
    let get_corner_bit = |(x, y): (i64, i64)| u8::from(is_match(x, y) && is_match(x, 0) && is_match(0, y));
    let sides = pack_bits(&[(0, -1), (1, 0), (0, 1), (-1, 0)]);
    let corners = [(1, -1), (1, 1), (-1, 1), (-1, -1)]
        .into_iter()
        .fold(0, |bits, offset| bits * 2 + get_corner_bit(offset));
    match set {
        "dual" => pack_bits(&[(-1, -1), (0, -1), (0, 0), (-1, 0)]),
        _ if !is_match(0, 0) => 0,
        "sides" => sides,
        _ => Autotiling::BLOB_MASKS.binary_search(&(corners * 16 + sides)).unwrap() as u8,
    }
}

fn get_tile_id(tiles: &TileMap, layer: TileLayer, x: i64, y: i64) -> u16 {
    let origin = tiles.get_rect().get_origin();
    let width = tiles.get_rect().width() as i64;
    tiles.get_layer(layer)[((y - origin.y) * width + x - origin.x) as usize]
}

fn compute_tiles(source: &dyn Source, window: Rect) -> TileMap {
    Tiler::new(source).unwrap().tiles(source, window).unwrap()
}

#[test]
fn masks_and_rims_match_documentation_at_every_simd_level() {
    let mut rng = create_rng(1);
    let mut blob_indices = BTreeSet::new();
    for_each_simd_level(|| {
        for iteration in 0..72 {
            let plane = generate_random_plane(&mut rng);
            let origin = plane.rect().get_origin();
            let size = Rect::new(0, 0, plane.rect().width(), plane.rect().height());
            let set = ["sides", "blob", "dual"][iteration % 3];
            let tiled_class = ["wall", "floor"][iteration / 3 % 2];
            let outside = ["wall", "floor"][iteration / 6 % 2];
            let steps = format!(
                "{{op='autotile', set='{set}', of='{tiled_class}', outside='{outside}'}}, {{op='rim'}}"
            );
            let map = generate_from_floor(&plane, &steps, "", &["mask", "rim"]);
            let is_floor = |x, y| plane.get(origin.x + x, origin.y + y);
            for (x, y) in iter_cells(size) {
                let is_match = |dx, dy| {
                    if size.contains(x + dx, y + dy) {
                        is_floor(x + dx, y + dy) == (tiled_class == "floor")
                    } else {
                        tiled_class == outside
                    }
                };
                let actual = map.materials("mask").unwrap().get_index(x, y).unwrap();
                assert_eq!(actual, compute_autotile_index(set, is_match), "{steps} at {x},{y} of {size}");
                blob_indices.extend((set == "blob").then_some(actual));
                let has_floor_neighbor = NEIGHBORS_8.iter().any(|(dx, dy)| is_floor(x + dx, y + dy));
                assert_eq!(map.plane("rim").unwrap().get(x, y), has_floor_neighbor && !is_floor(x, y));
            }
        }
    });
    assert!(blob_indices.into_iter().eq(0..47));
}

#[test]
fn solid_block_has_full_masks_unless_outside_is_floor() {
    let solid = parse_plane("### ### ###");
    for (set, full_mask) in [("sides", 15), ("blob", 46), ("dual", 15)] {
        let map = generate_from_floor(&solid, &format!("{{op='autotile', set='{set}'}}"), "", &["mask"]);
        assert!(
            iter_cells(map.rect())
                .all(|(x, y)| map.materials("mask").unwrap().get_index(x, y) == Some(full_mask))
        );
    }
    let map = generate_from_floor(&solid, "{op='autotile', set='sides', outside='floor'}", "", &["mask"]);
    let masks: Vec<u8> =
        iter_cells(map.rect()).filter_map(|(x, y)| map.materials("mask").unwrap().get_index(x, y)).collect();
    assert_eq!(masks, [6, 7, 3, 14, 15, 11, 12, 13, 9]);
}

#[test]
fn different_solid_materials_autotile_as_one_region() {
    let tables =
        "material = [{name='rock'}, {name='ore'}]\nstyle = [{of='rock', tiles=[0]}, {of='ore', tiles=[100]}]";
    let steps = "{op='fill', into='vein'}, {op='paint', material='ore', mask='vein'}";
    let map =
        generate_from_floor(&parse_plane(&"######## ".repeat(8)), steps, tables, &["floor", "material"]);
    let ids: BTreeSet<u16> =
        compute_tiles(&map, map.rect()).get_layer(TileLayer::Wall).iter().copied().collect();
    assert_eq!(ids, [47, 147].into());
}

/// Asserts that the variants of two cells are statistically independent at each small offset.
fn assert_uncorrelated(window: Rect, variant_count: usize, get_variant: impl Fn(i64, i64) -> usize) {
    for (dx, dy) in iter_cells(Rect::new(-4, 0, 13, 9)).filter(|&offset| offset != (0, 0)) {
        let mut pair_counts = vec![0.0; variant_count * variant_count];
        let positions = iter_cells(window).filter(|&(x, y)| window.contains(x + dx, y + dy));
        for (x, y) in positions {
            pair_counts[get_variant(x, y) * variant_count + get_variant(x + dx, y + dy)] += 1.0;
        }
        let expected = pair_counts.iter().sum::<f64>() / pair_counts.len() as f64;
        let max_z_score = pair_counts
            .iter()
            .map(|observed| (observed - expected).abs() / expected.sqrt())
            .fold(0.0, f64::max);
        assert!(
            max_z_score < 5.5,
            "{variant_count} variants at offset {dx},{dy}: z-score is {max_z_score}, expected less than 5.5"
        );
    }
}

#[test]
fn variants_have_no_spatial_correlation() {
    for (variant_count, origin) in [2, 3, 4, 5, 8].into_iter().zip([-70, 1 << 60].into_iter().cycle()) {
        let window = Rect::new(origin, -origin, 160, 160);
        let weights = vec![1; variant_count];
        let tiles = Vec::from_iter(0..variant_count);
        let text = format!(
            "keep=['floor', 'variant']\nstep=[{{op='fill', wall=0}}, {{op='variants', weights={weights:?}}}]\nstyle=[{{of='floor', tiles={tiles:?}}}]"
        );
        let world = Generator::new(&load_recipe(&text, &[])).unwrap();
        let map = world.window(3, window).unwrap();
        let tiles = compute_tiles(&world.world(3), window);
        let variants = map.materials("variant").unwrap();
        assert_uncorrelated(window, variant_count, |x, y| variants.get_index(x, y).unwrap().into());
        assert_uncorrelated(window, variant_count, |x, y| {
            usize::from(get_tile_id(&tiles, TileLayer::Ground, x, y)) - 1
        });
    }
}

#[test]
fn variant_frequencies_match_weights() {
    let text = "size=[512, 512]\nkeep=['variant']\nstep=[{op='variants', weights=[6, 0, 3, 1, 0.000001]}]";
    let map = Generator::new(&load_recipe(text, &[])).unwrap().generate(1).unwrap();
    let mut frequencies = [0.0; 5];
    for (x, y) in iter_cells(map.rect()) {
        frequencies[usize::from(map.materials("variant").unwrap().get_index(x, y).unwrap())] +=
            1.0 / 262_144.0
    }
    assert!(
        frequencies
            .iter()
            .zip([0.6f64, 0.0, 0.3, 0.1, 0.0])
            .all(|(actual, expected)| (actual - expected).abs() < 0.005),
        "`frequencies` = {frequencies:?}, expected [0.6, 0, 0.3, 0.1, 0] +- 0.005"
    );
    assert!(frequencies[1] == 0.0 && frequencies[4] > 0.0);
}

const STYLE_TABLE: &str = "
style = [
    {of='wall', tiles=[100]}, {of='floor', tiles=[1]}, {of='corridor', tiles=[2]}, {of='door', tiles=[3]}, {of='door_side', tiles=[4]},
    {of='floor', room='shop', tiles=[5]}, {of='floor', zone='lair', tiles=[6]}, {of='monster', tiles=[7]}, {of='rat', tiles=[8]},
    {of='obstacle', tiles=[9]}, {of='lock', tiles=[10]}, {of='shadow', tiles=[11]}, {of='haze', zone='lair', tiles=[12]},
]";

#[test]
fn level_tile_layers_match_style_table() {
    for (seed, set, rim_only) in
        [(1, "blob", false), (2, "sides", true), (3, "dual", false), (4, "dual", true)]
    {
        let order = Vec::from_iter((0..if set == "blob" { 47 } else { 16 }).rev());
        let tables =
            format!("{STYLE_TABLE}\ntileset = {{set='{set}', rim_only={rim_only}, order={order:?}}}\n");
        let text = tables + delvegen::Preset::find_by_name("dungeon-keys").unwrap().toml;
        let map = Generator::new(&load_recipe(&text, &[])).unwrap().generate(seed).unwrap();
        let tiles = compute_tiles(&map, map.rect());
        let features = map.features();
        let get_class =
            |x, y| map.materials("cells").unwrap().get_material(x, y).map_or("void", |class| &*class.name);
        let is_solid = |x, y| ["wall", "void"].contains(&get_class(x, y));
        let mut props = HashMap::new();
        for door in &features.doors {
            props.insert(
                (door.position.x, door.position.y),
                if door.facing.to_offset().0 == 0 { 4 } else { 5 },
            );
        }
        for entity in &features.entities {
            let tile = match (&*entity.prefab.kind, entity.prefab.asset.as_deref()) {
                (_, Some("rat")) => 9,
                ("monster", _) => 8,
                _ => 10 * u16::from(entity.prefab.blocks),
            };
            props.insert((entity.position.x, entity.position.y), tile);
        }
        for (x, y) in iter_cells(map.rect()) {
            let in_lair = features.zones.iter().any(|zone| zone.bounds.contains(x, y));
            let is_adjacent =
                |bounds: Rect| NEIGHBORS_8.iter().any(|(dx, dy)| bounds.contains(x + dx, y + dy));
            let in_shop = features.rooms.iter().any(|room| &*room.kind == "shop" && is_adjacent(room.bounds));
            let ground = match get_class(x, y) {
                "void" => 0,
                "corridor" => 3,
                _ if in_lair => 7,
                _ if in_shop => 6,
                _ => 2,
            };
            let mask_index = compute_autotile_index(set, |dx, dy| is_solid(x + dx, y + dy));
            let (has_wall, is_interior) = if set == "dual" {
                (mask_index != 0, mask_index == 15)
            } else {
                (is_solid(x, y), get_class(x, y) == "void")
            };
            let wall =
                if has_wall && !(rim_only && is_interior) { 101 + order[usize::from(mask_index)] } else { 0 };
            let is_locked =
                features.doors.iter().any(|door| door.lock.is_some() && door.get_bounds().contains(x, y));
            let effect = if is_locked {
                11
            } else if is_solid(x, y) {
                0
            } else if is_solid(x, y - 1) {
                12
            } else {
                13 * u16::from(in_lair)
            };
            let expected = [ground, wall, props.get(&(x, y)).copied().unwrap_or(0), effect];
            assert_eq!(
                TileLayer::ALL.map(|layer| get_tile_id(&tiles, layer, x, y)),
                expected,
                "{set} at {x},{y}"
            );
        }
    }
}

#[test]
fn chunk_and_bake_tiles_match_full_window() {
    let directory = tempfile::tempdir().unwrap();
    for (preset, set) in
        [("dungeon-world", "blob"), ("mine-world", "dual"), ("cave-world", "sides"), ("overworld", "blob")]
    {
        let mut recipe = delvegen::Recipe::preset(preset).unwrap();
        recipe.set(&format!("tileset.set={set}")).unwrap();
        let generator = Generator::new(&recipe).unwrap();
        let path = directory.path().join("world.dlv");
        let world = generator.world(5);
        let window = Rect::new(-70, -45, 600, 260);
        Bake::new(&generator, 5).with_window(Rect::new(-71, -46, 602, 262)).run(&path).unwrap();
        let expected = compute_tiles(&world, window);
        let tiler = Tiler::new(&world).unwrap();
        assert_eq!(compute_tiles(&WorldFile::open(&path).unwrap(), window), expected, "{preset}");
        assert!(
            TileLayer::ALL
                .iter()
                .flat_map(|&layer| expected.get_layer(layer))
                .all(|&id| usize::from(id) <= tiler.get_tile_count())
        );
        for chunk in Rect::new(-70, -45, 156, 104).tiles(13, 13) {
            let tiles = tiler.tiles(&world, chunk).unwrap();
            for (layer, (x, y)) in
                TileLayer::ALL.into_iter().flat_map(|layer| iter_cells(chunk).map(move |cell| (layer, cell)))
            {
                assert_eq!(
                    get_tile_id(&tiles, layer, x, y),
                    get_tile_id(&expected, layer, x, y),
                    "{preset} {layer:?} at {x},{y}"
                );
            }
        }
    }
}

#[test]
fn invalid_tile_table_is_rejected() {
    for (tables, expected) in [
        ("style=[{of='wall', tiles=[1, 2], weights=[1]}]", "one weight for each of the 2"),
        ("style=[{tiles=[1]}]", "needs `of`"),
        ("style=[{of='wall', tiles=[65500]}]", "65,535"),
        ("tileset={order=[1, 2]}", "each of the 47"),
        ("tileset={image='a.png'}", "no `[[style]]` has"),
        ("style=[{of='wall', tiles=[1]}]", "set `image` in the `[tileset]`"),
        ("style=[{of='wall', tiles=[1]}]\ntileset={image='nowhere.png'}", "nowhere.png"),
    ] {
        let generator = Generator::new(&load_recipe(&format!("{tables}\nstep=[{{op='fill'}}]"), &[]));
        let error = generator
            .and_then(|generator| Tiler::new(&generator.world(1))?.load_atlas())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{tables}: expected {expected:?} in the error: {error}");
    }
}

#[test]
fn window_edge_tiles_are_identical_for_every_source() {
    let directory = tempfile::tempdir().unwrap();
    let [exact_path, wider_path] = ["exact.dlv", "wider.dlv"].map(|name| directory.path().join(name));
    for (preset, overrides, window) in [
        ("cave-world", &[][..], Rect::new(0, 0, 64, 64)),
        ("mine-world", &["tileset.set=dual"], Rect::new(-70, 13, 50, 90)),
        ("dungeon-world", &[], Rect::new(-100, -100, 201, 133)),
        ("dungeon-keys", &["tileset.outside=floor"], Rect::new(-3, 30, 60, 40)),
    ] {
        let generator = create_generator(preset, overrides);
        let compute_window_tiles =
            |source: &dyn Source| Tiler::new(source).unwrap().tiles(source, window).unwrap();
        let expected = compute_window_tiles(&generator.window(1, window.with_margin(9)).unwrap());
        Bake::new(&generator, 1).with_window(window).run(&exact_path).unwrap();
        Bake::new(&generator, 1).with_window(window.with_margin(9)).run(&wider_path).unwrap();
        let [exact_bake, wider_bake] = [&exact_path, &wider_path].map(|path| WorldFile::open(path).unwrap());
        let mut shared = Map::default();
        delvegen::SharedRenderer::new(generator.clone()).render_into(1, Some(window), &mut shared).unwrap();
        let live = delvegen::live::LiveWorld::new(generator.get_recipe(), 1, Default::default()).unwrap();
        let maps = [
            generator.window(1, window).unwrap(),
            generator.renderer().window(1, window).unwrap().clone(),
            shared,
            exact_bake.load_window(window).unwrap(),
            wider_bake.load_window(window).unwrap(),
            live.read(window, &[], true).unwrap().into_owned(),
        ];
        assert!(
            compute_window_tiles(&exact_bake) == expected,
            "{preset}: the tiles of the bake differ from the expected tiles"
        );
        for (index, map) in maps.iter().enumerate() {
            assert!(
                compute_window_tiles(map) == expected,
                "{preset}: the tiles of map {index} differ from the expected tiles"
            );
        }
    }
}
