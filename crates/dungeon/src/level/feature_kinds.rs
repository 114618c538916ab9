//! Lists the kinds of the rooms and entities that a plan can generate.

use std::collections::BTreeSet;

use delvegen_engine::Plan;

use super::{DeclaredNames, LevelState};

/// Returns the kind of every room and entity that the layout steps of `plan` can generate.
pub fn collect_feature_kinds(plan: &Plan) -> BTreeSet<&str> {
    let mut kinds = BTreeSet::new();
    let Some(level) = plan.state.get_value::<LevelState>() else { return kinds };
    if level.requirements.has_rooms {
        let table = &level.requirements.kinds;
        kinds.extend((0..=table.get_default_index()).map(|index| &*table.get_kind(index).name));
    }
    if let Some(names) = plan.state.get_value::<DeclaredNames>() {
        kinds.extend(names.entity_kinds.iter().map(String::as_str));
    }
    let markers = level.templates.iter().flat_map(|(_, pattern)| &pattern.markers);
    kinds.extend(markers.map(|(_, prefab)| prefab.kind.as_str()));
    if level.has_locks {
        kinds.insert("key");
    }
    if level.stair_area.is_some() {
        kinds.extend(["stairs_down", "stairs_up"]);
    }
    kinds
}
