//! Tests of entity spawning and themes.

use std::collections::BTreeSet;

use delvegen::features::{StyleContext, Theme};
use delvegen::{Generator, Map};

use crate::common::dungeon::*;
use crate::common::level::*;
use crate::common::*;

const OPEN_FLOOR_STEPS: &str = "{op='fill', wall=0}, {op='border', width=1}";

#[test]
fn spawn_fills_small_map_and_rejects_excess_count() {
    let mixed_recipe = format!(
        "size=[5, 5]\nkeep=['floor', 'cells']\nstep=[{OPEN_FLOOR_STEPS}, {{op='spawn', id='start', place='center'}}, {{op='spawn', id='exit', place='center'}}, {{op='spawn', id='monster'}}, {{op='spawn', blocks=true, count=9, required=false}}]"
    );
    for_each_map(&create_generator(&mixed_recipe, &[]), get_sweep_seeds(200), |map, dungeon| {
        check_entities(map, dungeon);
        assert_eq!((find_unique_entity(map, "start"), find_unique_entity(map, "exit")), ((2, 2), (2, 1)));
    });
    let item_recipe = format!("size=[5, 5]\nstep=[{OPEN_FLOOR_STEPS}, {{op='spawn', count=9}}]");
    assert_eq!(create_generator(&item_recipe, &[]).generate(1).unwrap().features().entities.len(), 9);
    assert!(
        get_generation_error(&item_recipe, &["spawn.count=10"])
            .contains("only 9 of 10 entities fit on the 9 floor cells")
    );
}

#[test]
fn obstacles_preserve_connectivity_and_spacing_holds_across_sectors() {
    let cave_steps = "{op='fill', wall=0.5}, {op='automaton', iterations=2}, {op='border'}, {op='connect'}";
    let spawn_steps = "{op='spawn', id='rock', density=0.7, blocks=true, sector=32}, {op='spawn', id='bat', density=0.2, spacing=5},
        {op='spawn', id='moss', count=3, spacing=7, place='walls', required=false}";
    for_each_map(
        &create_generator(
            &format!("size=[130, 100]\nkeep=['floor', 'cells']\nstep=[{cave_steps}, {spawn_steps}]"),
            &[],
        ),
        get_sweep_seeds(20),
        |map, dungeon| {
            assert_eq!(dungeon.find_regions(b".").len(), 1);
            assert!(map.features().iter_entities_of_kind("rock").count() > 1000);
            assert!(map.features().iter_entities_of_kind("rock").all(|rock| {
                list_neighbors(get_position(rock)).iter().any(|&neighbor| dungeon.is_open(neighbor))
            }));
            for (kind, spacing) in [("bat", 5), ("moss", 7)] {
                let positions: Vec<Cell> =
                    map.features().iter_entities_of_kind(kind).map(get_position).collect();
                assert!(positions.len() > 15);
                assert!(positions.iter().all(|a| {
                    positions.iter().all(|b| a == b || a.0.abs_diff(b.0).max(a.1.abs_diff(b.1)) >= spacing)
                }));
            }
        },
    );
}

#[test]
fn spawn_tables_filter_by_field_material_and_level() {
    let table = "{kind='deep', when={depth=[0.5, 1]}}, {kind='wet', on=['mud']}, {kind='late', levels={min=4}, properties={hp=9}}";
    let source = format!(
        "size=[60, 60]\nmaterial=[{{name='dry', solid=false}}, {{name='mud', solid=false}}]\nstep=[{OPEN_FLOOR_STEPS}, {{op='gradient'}},
        {{op='bands', materials=['mud', 'dry'], limits=[0.25]}}, {{op='spawn', density=0.2, table=[{table}]}}]"
    );
    let generate_at_level = |level| {
        Generator::new(&load_recipe(&source, &[]).at_level(level).unwrap()).unwrap().generate(1).unwrap()
    };
    let collect_rows = |map: &Map, kind| {
        map.features().iter_entities_of_kind(kind).map(|entity| entity.position.y).collect::<BTreeSet<_>>()
    };
    let level_1 = generate_at_level(1);
    let level_4 = generate_at_level(4);
    assert_eq!(
        (collect_rows(&level_1, "wet"), collect_rows(&level_1, "deep"), collect_rows(&level_1, "late")),
        ((1..15).collect(), (30..59).collect(), [].into())
    );
    assert!(
        collect_rows(&level_4, "late").len() > 50
            && level_4
                .features()
                .iter_entities_of_kind("late")
                .all(|entity| entity.prefab.properties["hp"] == 9)
    );
}

#[test]
fn themes_change_appearance_but_not_layout() {
    let default_map = create_generator("dungeon-keys", &[]).generate(5).unwrap();
    let mut assets = BTreeSet::new();
    for name in Theme::iter_built_in_names() {
        let mut themed_recipe = load_recipe("dungeon-keys", &[]);
        themed_recipe.set_theme(name).unwrap();
        let map = Generator::new(&themed_recipe).unwrap().generate(5).unwrap();
        assert_eq!(
            (collect_cell_bits(&map, map.rect()), map.features()),
            (collect_cell_bits(&default_map, map.rect()), default_map.features())
        );
        for style_context in [
            StyleContext::default(),
            StyleContext { zone: Some("lair"), room: None },
            StyleContext { zone: None, room: Some("shop") },
        ] {
            let appearance = map.get_theme().resolve_appearance("floor", style_context);
            assert!(
                appearance.color.is_some()
                    && appearance.properties.contains_key("footsteps")
                    && assets.insert(appearance.asset)
            );
        }
    }
    let custom_style = "style=[{of='wall', storeys=1, asset='mine/{}'}]";
    let wall_assets: Vec<String> =
        create_storey_generators(load_recipe(&format_level_recipe("", custom_style), &[]), 2)
            .iter()
            .map(|generator| {
                generator
                    .generate(1)
                    .unwrap()
                    .get_theme()
                    .resolve_appearance("wall", StyleContext::default())
                    .asset
            })
            .collect();
    assert_eq!(wall_assets, ["cave/wall", "mine/wall"]);
}
