//! The `[fallback]` table: the rules to relax and the replacements to use if every attempt violates a rule.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use delvegen_core::error::format_unknown_name;
use delvegen_core::topology::{Adjacency, Regions};
use delvegen_dungeon::steps::{KindRule, SpawnPlacement};
use delvegen_engine::parameters;

use super::Recipe;
use crate::assets::{Asset, AssetRequest};
use crate::steps::{KeepLargest, Load, Spawn, Step};
use crate::{Error, Result};

parameters! {
    /// The stages to run if every attempt violates a rule. The map's report names each relaxed rule and replacement.
    Fallback {
        /// The maximum number of attempts at each stage. By default it is up to 1000, and lower for a large map.
        #[schemars(range(min = 1, max = 100_000))]
        #[serde(skip_serializing_if = "Option::is_none")]
        tries: Option<u32> = None,
        /// The rules to relax, cumulatively and one per stage: `KIND.RULE`, `STEP.count` or `require.MEASURE`.
        #[schemars(length(max = 32))]
        relax: Vec<String> = Vec::new(),
        /// A preset or recipe file that is generated at the same size if every stage of `relax` fails.
        #[serde(skip_serializing_if = "Option::is_none")]
        recipe: Option<PathBuf> = None,
        /// Map files for the last stage, each with the recipe's size and one floor region. The seed selects one,
        /// and a `start` and an `exit` are spawned on it.
        #[schemars(length(max = 256))]
        maps: Vec<PathBuf> = Vec::new(),
    }
}

impl Recipe {
    /// Returns whether a map's report can list a relaxed rule or a fallback.
    pub(crate) fn can_relax_rules(&self) -> bool {
        let Fallback { relax, recipe, maps, .. } = &self.fallback;
        !relax.is_empty()
            || recipe.is_some()
            || !maps.is_empty()
            || self.kinds.iter().any(|kind| !kind.soft.is_empty())
    }

    /// Relaxes the rule `name`, which has the form `OWNER.RULE`. The order and the layers of the steps do not change.
    pub(crate) fn relax_rule(&mut self, name: &str) -> Result<(), String> {
        let (owner, rule_name) = name.split_once('.').unwrap_or((name, ""));
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == owner)
            && let Some(relaxed_step) = entry.step.with_relaxed_rule(rule_name)
        {
            entry.step = relaxed_step;
        } else if let Some(kind) = self.kinds.iter_mut().find(|kind| kind.name == owner)
            && let Some(rule) = KindRule::ALL.into_iter().find(|rule| rule.as_str() == rule_name)
        {
            kind.relax_rule(rule);
        } else if owner == "require"
            && let Some(requirement) =
                self.requirements.iter_mut().find(|requirement| requirement.measure.get_name() == rule_name)
        {
            requirement.min = 0.0;
            requirement.max = f64::INFINITY;
        } else {
            let valid_names = self.list_relaxable_rules();
            let message = format_unknown_name("rule", name, valid_names.iter().map(String::as_str));
            return Err(format!("[fallback]: {message}"));
        }
        Ok(())
    }

    /// Returns every name that [`Self::relax_rule`] accepts.
    fn list_relaxable_rules(&self) -> Vec<String> {
        let kind_rules = self
            .kinds
            .iter()
            .flat_map(|kind| KindRule::ALL.map(|rule| format!("{}.{}", kind.name, rule.as_str())));
        let step_rules = self.entries.iter().flat_map(|entry| {
            entry.step.list_relaxable_rules().iter().map(|rule| format!("{}.{rule}", entry.id))
        });
        let requirement_rules =
            self.requirements.iter().map(|requirement| format!("require.{}", requirement.measure));
        kind_rules.chain(step_rules).chain(requirement_rules).collect()
    }

    /// Opens the recipe that `fallback.recipe` names, if it is set, at the difficulty level of this recipe.
    pub(crate) fn open_fallback_recipe(&self) -> Result<Option<Self>> {
        let Some(path) = &self.fallback.recipe else { return Ok(None) };
        let mut fallback_recipe = self.open_named_recipe(path)?;
        if let Some(nested_path) = &fallback_recipe.fallback.recipe {
            return Err(self.create_fallback_error(format_args!(
                "`recipe` = {path:?} has its own fallback recipe, {nested_path:?}; nested fallback recipes are not supported"
            )));
        }
        let stairs_steps = self.list_stairs_steps();
        if !stairs_steps.is_empty() && stairs_steps != fallback_recipe.list_stairs_steps() {
            return Err(self.create_fallback_error(format_args!(
                "`recipe` = {path:?} must have the same `stairs` step as this recipe, so that the storeys align"
            )));
        }
        if let Some(level) = self.levels.applied {
            fallback_recipe = fallback_recipe.at_level(level)?;
        }
        Ok(Some(self.adapt_as_fallback(fallback_recipe)))
    }

    /// Creates a recipe that loads the fallback map at `path`, and spawns a `start` and an `exit` on it.
    pub(crate) fn create_fallback_map_recipe(&self, path: &Path) -> Result<Self> {
        let request = AssetRequest { path: path.into(), ..AssetRequest::default() };
        let asset =
            self.create_load_function()(&request).map_err(|error| self.create_fallback_error(error))?;
        let Asset::Plane(floor) = asset else {
            return Err(self.create_fallback_error(format_args!(
                "the asset {} in `maps` is not a plane",
                path.display()
            )));
        };
        if !self.list_stairs_steps().is_empty() {
            return Err(self.create_fallback_error(
                "`maps` cannot be used with a `stairs` step: a fallback map has no stairs, so the storeys would not align",
            ));
        }
        let region_count = Regions::of(&floor, Adjacency::Four).len();
        if region_count != 1 {
            return Err(self.create_fallback_error(format_args!(
                "{} in `maps` has {region_count} regions of floor: expected 1",
                path.display()
            )));
        }
        let far_spawn = Spawn { place: SpawnPlacement::Far, ..Spawn::default() };
        let mut map_recipe = self.environment.create_recipe(self.size);
        map_recipe.files = self.files.clone();
        map_recipe.origin.source.clone_from(&self.origin.source);
        map_recipe.materials.clone_from(&self.materials);
        let map_recipe = map_recipe
            .step(Load { path: path.into(), ..Load::default() })
            .step(KeepLargest {})
            .with_named_step("start", far_spawn.clone())
            .with_named_step("exit", far_spawn);
        Ok(self.adapt_as_fallback(map_recipe))
    }

    pub(super) fn create_fallback_error(&self, message: impl Display) -> Error {
        self.get_location(None).into_error(format!("[fallback]: {message}"))
    }

    /// Returns `other` with the size, storey, revision, outputs and appearance of this recipe.
    fn adapt_as_fallback(&self, mut other: Self) -> Self {
        other.files.source_files = self.find_input_files();
        other.files.tileset_directory = Some(self.get_tileset_directory().into());
        let Self { size, storey, features, revision, .. } = *self;
        Self {
            revision,
            size,
            storey,
            features,
            keep: self.keep.clone(),
            theme: self.theme.clone(),
            styles: self.styles.clone(),
            tileset: self.tileset.clone(),
            ..other
        }
    }

    fn list_stairs_steps(&self) -> Vec<(String, Step)> {
        self.collect_declared_names().stairs_steps
    }
}
