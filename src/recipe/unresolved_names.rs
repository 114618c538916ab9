//! Finds unresolved names in zone bans and styles, and tracks whether layers and the difficulty level are used.

use std::collections::BTreeSet;

use delvegen_core::error::format_unknown_name;
use delvegen_core::grid::complete_palette;
use serde_json::Value;

use super::{FIRST_REVISION, Recipe};
use crate::theme::{Style, Theme};

/// Returns a message that starts with `owner` if `name` is not in `valid_names`.
fn report_unresolved_name(
    owner: &str,
    category: &str,
    name: &str,
    valid_names: &BTreeSet<&str>,
) -> Option<String> {
    (!valid_names.contains(name))
        .then(|| format!("{owner}: {}", format_unknown_name(category, name, valid_names.iter().copied())))
}

impl Recipe {
    /// Returns an error if a zone bans an entity kind that no step spawns, because a misspelled ban has no effect.
    /// At the first revision this is only a warning.
    pub(super) fn validate_bans(&self) -> Result<(), String> {
        match self.find_unresolved_bans().into_iter().next() {
            Some(message) if self.get_revision() > FIRST_REVISION => Err(message),
            _ => Ok(()),
        }
    }

    /// Returns a warning for each unresolved name in a ban or a style. Those of styles are not errors, because
    /// recipes with different kinds can share a theme file.
    pub(crate) fn find_ignored_requests(&self) -> Vec<String> {
        let mut messages = self.find_unresolved_bans();
        messages.extend(self.find_unresolved_styles());
        messages
    }

    /// Returns whether the difficulty level was used to select tiers or rows of a `spawn` table.
    pub(crate) fn is_level_used(&self) -> bool {
        self.levels.is_used
    }

    /// Returns whether `layer` is in `keep`, either now or in the recipe's source text.
    pub(crate) fn is_layer_kept(&self, layer: &str) -> bool {
        self.keep.iter().chain(&self.origin.declared_layers).any(|kept| kept == layer)
    }

    /// Returns the entity kinds that the recipe spawns at any difficulty level.
    pub(super) fn collect_spawned_kinds(&self) -> BTreeSet<String> {
        let mut kinds = self.collect_declared_names().entity_kinds;
        kinds.extend(self.levels.other_entity_kinds.iter().cloned());
        for (_, parameter, value) in self.levels.tiers.iter().flat_map(|tier| &tier.overrides) {
            match (parameter.as_str(), value) {
                ("kind", Value::String(kind)) => {
                    kinds.insert(kind.clone());
                }
                ("table", Value::Array(rows)) => {
                    kinds.extend(rows.iter().filter_map(|row| row["kind"].as_str()).map(Into::into))
                }
                _ => {}
            }
        }
        kinds
    }

    fn find_unresolved_bans(&self) -> Vec<String> {
        let spawned_kinds = self.collect_spawned_kinds();
        let spawned_kinds = spawned_kinds.iter().map(String::as_str).collect();
        let mut messages = Vec::new();
        for kind in &self.kinds {
            let owner = format!("kind `{}`: `zone.bans`", kind.name);
            let bans = kind.zone.iter().flat_map(|zone| &zone.bans);
            messages.extend(
                bans.filter_map(|ban| report_unresolved_name(&owner, "entity kind", ban, &spawned_kinds)),
            );
        }
        messages
    }

    fn find_unresolved_styles(&self) -> Vec<String> {
        let palette = complete_palette(&self.materials);
        let default_theme = Theme::default();
        let entity_kinds = self.collect_spawned_kinds();
        let style_keys = self.collect_declared_names().style_keys;
        let mut targets: BTreeSet<&str> =
            entity_kinds.iter().chain(&style_keys).map(String::as_str).collect();
        targets.insert("door_side");
        targets.extend(palette.iter().map(|material| material.name.as_str()));
        targets.extend(default_theme.get_styles().iter().map(|style| style.of.as_str()));
        let room_kinds = self.kinds.iter().map(|kind| kind.name.as_str()).chain(["room"]).collect();
        let zone_names = self
            .kinds
            .iter()
            .filter_map(|kind| Some(kind.zone.as_ref()?.name.as_deref().unwrap_or(&kind.name)))
            .collect();

        let owner = "[[style]]";
        let mut messages = Vec::new();
        for Style { of, room, zone, .. } in &self.styles {
            messages.extend(report_unresolved_name(owner, "`of`", of, &targets));
            messages.extend(
                room.iter().filter_map(|room| report_unresolved_name(owner, "room kind", room, &room_kinds)),
            );
            messages.extend(
                zone.iter().filter_map(|zone| report_unresolved_name(owner, "zone", zone, &zone_names)),
            );
        }
        messages
    }
}
