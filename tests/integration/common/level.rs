//! Helper functions shared by the tests in `levels.rs` and `contents.rs`.

use std::collections::HashSet;

use delvegen::features::Entity;
use delvegen::{Generator, Map, Recipe};

use super::dungeon::{Cell, Dungeon, list_neighbors};
use super::load_recipe;

const LAYOUT_STEPS: &str =
    "{op='bsp', min_room=7, margin=2}, {op='link', loops=3}, {op='corridors'}, {op='doors'}";

pub fn get_position(entity: &Entity) -> Cell {
    (entity.position.x, entity.position.y)
}

pub fn find_unique_entity(map: &Map, kind: &str) -> Cell {
    let positions: Vec<Cell> = map.features().iter_entities_of_kind(kind).map(get_position).collect();
    assert_eq!(positions.len(), 1, "expected exactly one entity of kind `{kind}`");
    positions[0]
}

pub fn check_entities(map: &Map, dungeon: &Dungeon) {
    let entities = &map.features().entities;
    assert_eq!(
        entities.iter().map(get_position).collect::<HashSet<_>>().len(),
        entities.len(),
        "two entities occupy the same cell"
    );
    assert_eq!(entities.iter().map(|entity| entity.id).collect::<HashSet<_>>().len(), entities.len());
    assert_eq!(dungeon.find_regions(b".,+").len(), 1);
    for entity in entities {
        assert_eq!(dungeon.get_symbol(get_position(entity)), if entity.prefab.blocks { b'O' } else { b'.' });
        assert!(
            list_neighbors(get_position(entity)).iter().all(|&neighbor| dungeon.get_symbol(neighbor) != b'+'),
            "{entity:?} is adjacent to a door cell"
        );
        assert!(
            list_neighbors(get_position(entity)).iter().any(|&neighbor| dungeon.is_open(neighbor)),
            "{entity:?} has no adjacent floor cell"
        );
    }
}

pub fn create_storey_generators(mut recipe: Recipe, count: u32) -> Vec<Generator> {
    let create_for_storey = |storey| {
        recipe.storey = storey;
        Generator::new(&recipe).unwrap()
    };
    (0..count).map(create_for_storey).collect()
}

pub fn format_level_recipe(kinds: &str, extra_toml: &str) -> String {
    format!("size=[90, 70]\nkeep=['floor', 'cells']\nkind=[{kinds}]\nstep=[{LAYOUT_STEPS}]\n{extra_toml}")
}

pub fn get_generation_error(source: &str, overrides: &[&str]) -> String {
    let recipe = source.parse::<Recipe>().map(|_| load_recipe(source, overrides));
    recipe.and_then(|recipe| Generator::new(&recipe)?.generate(1)).unwrap_err().to_string()
}
