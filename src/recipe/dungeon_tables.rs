//! Validates and overrides the tables of a dungeon recipe: room kinds, difficulty curve, fallback, styles and tileset.

use std::fmt::Display;

use delvegen_core::error::format_unknown_name;
use delvegen_dungeon::level::KindTable;
use serde_json::{Value, json};

use super::schema_validation::deserialize_table;
use super::settings::merge_key;
use super::{Fallback, Recipe};
use crate::Result;
use crate::steps::RoomKind;
use crate::theme::{Style, Theme, Tileset};

impl Recipe {
    /// Compiles the room kinds and the difficulty curve. An error has the location of the invalid kind.
    pub(crate) fn compile_kinds(&self) -> Result<KindTable> {
        KindTable::new(&self.kinds, &self.difficulty).map_err(|(kind_index, message)| {
            let location = self.origin.kind_locations.get(&kind_index).cloned();
            location.unwrap_or_else(|| self.get_location(None)).into_error(message)
        })
    }

    /// Sets `parameter` of the table `id`, which is `fallback`, `tileset` or the name of a room kind.
    pub(super) fn set_table_parameter(
        &mut self,
        id: &str,
        parameter: &str,
        value: Value,
    ) -> Result<(), String> {
        if id == "fallback" {
            self.fallback = deserialize_table(&merge_key(json!(self.fallback), parameter, value))?;
        } else if id == "tileset" {
            self.tileset = deserialize_table(&merge_key(json!(self.tileset), parameter, value))?;
            if parameter == "image" {
                self.discard_bundled_atlas();
            }
        } else if let Some(kind) = self.kinds.iter_mut().find(|kind| kind.name == id) {
            *kind = deserialize_table(&merge_key(json!(kind), parameter, value))?;
        } else {
            let category = if self.kinds.is_empty() { "step" } else { "step or kind" };
            let valid_names =
                self.entries.iter().map(|entry| &entry.id).chain(self.kinds.iter().map(|kind| &kind.name));
            return Err(format_unknown_name(category, id, valid_names.map(String::as_str)));
        }
        Ok(())
    }

    /// Validates the room kinds, styles, fallback, tileset, difficulty curve and theme name.
    pub(super) fn validate_dungeon_tables(&self) -> Result<(), String> {
        for kind in &self.kinds {
            deserialize_table::<RoomKind>(&json!(kind))?;
        }
        for style in &self.styles {
            deserialize_table::<Style>(&json!(style))?;
        }
        if self.fallback != Fallback::default() {
            deserialize_table::<Fallback>(&json!(self.fallback))?;
        }
        if self.tileset != Tileset::default() {
            deserialize_table::<Tileset>(&json!(self.tileset))?;
        }
        self.tileset.validate_styles(&self.styles).map_err(|error| error.to_string())?;
        validate_difficulty_curve(&self.difficulty)?;
        Theme::find_index(&self.theme).map_err(|error| error.to_string())?;
        Ok(())
    }
}

pub(super) fn format_difficulty_error(value: impl Display) -> String {
    format!(
        "`difficulty` = {value} is invalid: expected a list of [fraction of the longest path, difficulty] points, \
         with increasing fractions from 0 to 1 and difficulties within +-1e9, such as [[0, 1], [1, 10]]"
    )
}

pub(super) fn validate_difficulty_curve(points: &[[f64; 2]]) -> Result<(), String> {
    let is_valid = points.is_sorted_by(|a, b| a[0] < b[0])
        && points
            .iter()
            .all(|[fraction, difficulty]| (0.0..=1.0).contains(fraction) && difficulty.abs() <= 1e9);
    if is_valid { Ok(()) } else { Err(format_difficulty_error(format_args!("{points:?}"))) }
}
