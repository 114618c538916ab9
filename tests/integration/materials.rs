//! Tests of materials and biomes.

use delvegen::{Generator, Map, Preset, Rect};

use crate::common::*;

const PALETTE: &str = "material = [{name='a'}, {name='b'}, {name='c', hardness=7}, {name='air', solid=false}, {name='pool', solid=false}]";

fn generate_material_map(steps: &str, keep: &str) -> Map {
    let text = format!("size = [150, 90]\nkeep = ['floor', 'material', {keep}]\n{PALETTE}\nstep = [{steps}]");
    create_generator(&text, &[]).generate(1).unwrap()
}

#[track_caller]
fn assert_materials(map: &Map, expected: impl Fn(bool, &dyn Fn(&str) -> f32) -> &'static str) {
    for (x, y) in iter_cells(map.rect()) {
        let name = expected(map.floor().unwrap().get(x, y), &|field| {
            map.field(field).unwrap().get_value(x, y).unwrap()
        });
        assert_eq!(map.materials("material").unwrap().get_material(x, y).unwrap().name, name, "at {x},{y}");
    }
}

#[test]
fn bands_and_paint_apply_only_to_matching_cells() {
    let steps = "{op='fill'}, {op='gradient'}, {op='noise'}, {op='bands', materials=['c', 'b', 'a'], limits=[0.3, 0.7]},
        {op='paint', material='pool', from='height', below=0.45}, {op='paint', id='vein', material='c', from='height', above=0.6}";
    assert_materials(&generate_material_map(steps, "'depth', 'height'"), |is_floor, get_field_value| match (
        is_floor,
        get_field_value("depth"),
        get_field_value("height"),
    ) {
        (true, _, ..=0.45) => "pool",
        (true, _, _) => "air",
        (_, _, 0.6..) | (_, ..=0.3, _) => "c",
        (_, ..=0.7, _) => "b",
        _ => "a",
    });
}

#[test]
fn biomes_use_first_matching_row_and_set_floor() {
    let steps = "{op='noise'}, {op='noise', id='wet', into='wet'}, {op='biomes', table=[{material='b', height=[0, 0.45]},
        {material='pool', height=[0, 0.55], wet=[0.5, 1]}, {material='air'}]}";
    assert_materials(&generate_material_map(steps, "'wet', 'height'"), |is_floor, get_field_value| {
        assert_eq!(is_floor, get_field_value("height") > 0.45);
        match (get_field_value("height"), get_field_value("wet")) {
            (..=0.45, _) => "b",
            (..=0.55, 0.5..) => "pool",
            _ => "air",
        }
    });
}

#[test]
fn strongest_selects_highest_score_on_solid_cells() {
    let steps =
        "{op='fill'}, {op='noise'}, {op='gradient'}, {op='strongest', table=[{material='a', field=0.3},
        {material='b', field='height', weight=0.7}, {material='c', field='height', weight='depth'}]}";
    assert_materials(&generate_material_map(steps, "'depth', 'height'"), |is_floor, get_field_value| {
        let scores = [
            ("c", get_field_value("height") * get_field_value("depth")),
            ("b", get_field_value("height") * 0.7),
            ("a", 0.3),
        ];
        if is_floor { "air" } else { scores.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 }
    });
}

#[test]
fn walk_with_material_paints_only_solid_cells() {
    let vein_map = generate_material_map("{op='fill'}, {op='walk', material='c'}", "'floor'");
    let wall_map = generate_material_map("{op='fill'}, {op='paint', material='a'}", "'floor'");
    let walk_map = generate_material_map("{op='walk'}, {op='paint', material='a'}", "'floor'");
    assert_eq!(vein_map.floor().unwrap(), wall_map.floor().unwrap());
    for (x, y) in iter_cells(vein_map.rect()) {
        let is_vein = vein_map.materials("material").unwrap().get_material(x, y).unwrap().hardness == 7;
        assert_eq!(is_vein, walk_map.floor().unwrap().get(x, y) && !wall_map.floor().unwrap().get(x, y));
    }
}

#[test]
fn solid_materials_match_walls_after_later_floor_changes() {
    let reshaped_map = generate_material_map(
        "{op='fill'}, {op='paint', material='b'}, {op='automaton'}, {op='border'}, {op='connect'}",
        "'floor'",
    );
    let solid_only_generator = create_generator(
        "keep=['floor', 'material']\nmaterial=[{name='x'}]\nstep=[{op='fill'}, {op='paint', material='x'}]",
        &[],
    );
    let window = Rect::new(0, 0, 48, 40);
    let presets = Preset::ALL.iter().map(|preset| Generator::preset(preset.name).unwrap());
    for map in presets
        .chain([solid_only_generator])
        .map(|generator| generator.window(2, generator.size().rect().unwrap_or(window)).unwrap())
        .chain([reshaped_map])
    {
        for materials in map.layers().filter_map(|(name, _)| map.materials(name).ok()) {
            assert!(
                iter_cells(map.rect())
                    .all(|(x, y)| materials.get_material(x, y).unwrap().solid
                        != map.floor().unwrap().get(x, y))
            );
        }
    }
}

#[test]
fn mine_preserves_walked_floor_and_contains_three_materials() {
    let mine = create_generator("mine", &[]);
    let walk_generator = create_prefix_generator(mine.get_recipe(), "expand");
    for seed in get_sweep_seeds(300) {
        let map = mine.generate(seed).unwrap();
        let mut combined_floor = map.floor().unwrap().clone();
        combined_floor.paste_plane(&generate_floor(&walk_generator, seed));
        assert_eq!(&combined_floor, map.floor().unwrap());
        let wall_count = map.rect().count_cells() - map.floor().unwrap().count();
        for index in 0..3 {
            let count = iter_cells(map.rect())
                .filter(|&(x, y)| map.materials("material").unwrap().get_index(x, y) == Some(index))
                .count();
            assert!(
                count as u64 * 10 >= wall_count,
                "seed {seed}: material {index} has {count} of {wall_count}"
            );
        }
    }
}

#[test]
fn island_has_no_land_at_map_edges() {
    let island = create_generator("island", &[]);
    for seed in get_sweep_seeds(50) {
        let land = generate_floor(&island, seed);
        assert!(
            land.count() > 15_000
                && land.crop_to_rect(Rect::new(3, 3, 250, 250)).unwrap().count() == land.count(),
            "seed {seed}: expected more than 15000 land cells, and none within 3 cells of an edge"
        );
    }
}

#[test]
fn underworld_is_connected_and_top_row_is_sky() {
    let map = create_generator("underworld", &["size=3000x512"]).generate(1).unwrap();
    assert_eq!(count_regions(map.floor().unwrap()), 1);
    assert!((2..2998).all(|x| map.materials("material").unwrap().get_material(x, 0).unwrap().name == "sky"));
}
