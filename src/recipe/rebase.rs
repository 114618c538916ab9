//! Rewrites the paths of an included file, so that they are relative to the outermost recipe.

use std::path::{Path, PathBuf};

use delvegen_engine::SharedState;
use serde_json::{Value, json};

use super::Recipe;
use super::files::format_path_key;
use super::schema_validation::replace_parameters;
use super::settings::merge_key;
use crate::assets::DeclaredAssets;
use crate::steps::Step;

/// The table and the key of each path or list of paths that is not a parameter of a step.
pub(super) const TABLE_PATH_KEYS: [(&str, &str); 3] =
    [("tileset", "image"), ("fallback", "recipe"), ("fallback", "maps")];

impl Recipe {
    /// Prepends `directory` to the paths of the steps from the index `first_step`, and to those at `table_keys`.
    pub(super) fn rebase_paths<'a>(
        &mut self,
        first_step: usize,
        table_keys: impl Iterator<Item = (&'a str, &'a str)>,
        directory: &Path,
    ) -> Result<(), String> {
        if directory.as_os_str().is_empty() {
            return Ok(());
        }
        for entry in &mut self.entries[first_step..] {
            let mut parameters = entry.step.serialize_parameters().map_err(|error| error.to_string())?;
            rebase_asset_paths(&mut parameters, directory, |parameters| {
                list_asset_paths(&entry.id, &entry.step, parameters.clone())
            });
            entry.step = replace_parameters(&entry.step, parameters)?;
        }
        let mut tables = json!({ "tileset": self.tileset, "fallback": self.fallback });
        for (table, key) in table_keys {
            let mut value = tables[table][key].take();
            self.rebase_parameter(table, key, &mut value, directory);
            self.set_table_parameter(table, key, value)?;
        }
        Ok(())
    }

    /// Prepends each of `directories` to the paths in the overrides of the tier with the same index.
    pub(super) fn rebase_tiers(&mut self, directories: &[PathBuf]) {
        let mut tiers = std::mem::take(&mut self.levels.tiers);
        for (tier, directory) in tiers.iter_mut().zip(directories) {
            if !directory.as_os_str().is_empty() {
                for (id, parameter, value) in &mut tier.overrides {
                    self.rebase_parameter(id, parameter, value, directory);
                }
            }
        }
        self.levels.tiers = tiers;
    }

    /// Prepends `directory` to the paths in `value`, which is a value for `parameter` of the step or table `id`.
    fn rebase_parameter(&self, id: &str, parameter: &str, value: &mut Value, directory: &Path) {
        if TABLE_PATH_KEYS.contains(&(id, parameter)) {
            for text in collect_strings(value) {
                let path = directory.join(&*text);
                let is_preset = parameter == "recipe"
                    && path.extension().is_none()
                    && !self.files.base_directory.join(&path).is_file();
                if !is_preset {
                    *text = format_path_key(&path);
                }
            }
        } else if let Some(entry) = self.entries.iter().find(|entry| entry.id == id)
            && let Ok(parameters) = entry.step.serialize_parameters()
        {
            rebase_asset_paths(value, directory, |value| {
                list_asset_paths(id, &entry.step, merge_key(parameters.clone(), parameter, value.clone()))
            });
        }
    }
}

/// Returns the paths of the assets that `step` declares with `parameters`, or none if those are invalid.
fn list_asset_paths(id: &str, step: &Step, parameters: Value) -> Vec<PathBuf> {
    let mut state = SharedState::default();
    if let Ok(step) = replace_parameters(step, parameters) {
        step.declare_state(id, &mut state);
    }
    state.get_value_or_default::<DeclaredAssets>().0.drain(..).map(|request| request.path).collect()
}

/// Prepends `directory` to each string in `value` that is the path of an asset.
///
/// A step declares its assets, but not the parameters that name them. A string is therefore a path if `list_paths`
/// returns it, and if replacing it changes that result. A layer with the same name as an asset fails the second test.
fn rebase_asset_paths(value: &mut Value, directory: &Path, list_paths: impl Fn(&Value) -> Vec<PathBuf>) {
    let mut paths = list_paths(value);
    let strings: Vec<PathBuf> = collect_strings(value).into_iter().map(|text| text.as_str().into()).collect();
    for (index, path) in strings.iter().enumerate() {
        if path.as_os_str().is_empty() || !paths.contains(path) {
            continue;
        }
        let mut candidate = value.clone();
        *collect_strings(&mut candidate)[index] = format_path_key(&directory.join(path));
        let candidate_paths = list_paths(&candidate);
        if !candidate_paths.is_empty() && candidate_paths != paths {
            (*value, paths) = (candidate, candidate_paths);
        }
    }
}

/// Returns the strings in `value`, at any depth.
fn collect_strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(collect_strings).collect(),
        Value::Object(members) => members.values_mut().flat_map(collect_strings).collect(),
        _ => Vec::new(),
    }
}
