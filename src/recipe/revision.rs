//! Revisions of the generation rules.
//!
//! A save stores only edits, so its recipe must always generate the same cells as when the save was written.
//! A fix that changes cells, or that rejects a previously valid recipe, therefore requires a new revision.

use serde_json::Value;

use super::{Recipe, format_location};
use crate::{Result, SourceLocation, limits};

/// The revision of delvegen 0.1.0, which is the default for a recipe stored in a world file or a save.
pub(crate) const FIRST_REVISION: u32 = 1;
/// The default revision for every other recipe.
pub(crate) const LATEST_REVISION: u32 = 2;

/// Parses the value of the key `revision`.
fn parse_revision(value: &Value) -> Result<u32, String> {
    let revision = value.as_u64().and_then(|revision| u32::try_from(revision).ok());
    match revision {
        Some(revision @ FIRST_REVISION..=LATEST_REVISION) => Ok(revision),
        _ => Err(format!(
            "`revision` = {value} is not supported: expected an integer from {FIRST_REVISION} to {LATEST_REVISION}"
        )),
    }
}

impl Recipe {
    /// Applies the key `revision` at `location`. Its `value` must agree with that of every included recipe.
    pub(super) fn set_revision(&mut self, value: &Value, location: SourceLocation) -> Result<(), String> {
        let revision = parse_revision(value)?;
        if let Some(earlier) = self.revision.filter(|&earlier| earlier != revision) {
            return Err(format!(
                "`revision` = {revision} conflicts with `revision` = {earlier} ({}); set the same in both",
                format_location(&self.origin.revision_location)
            ));
        }
        (self.revision, self.origin.revision_location) = (Some(revision), location);
        Ok(())
    }

    /// Returns the revision of the generation rules that apply to this recipe.
    pub(crate) fn get_revision(&self) -> u32 {
        self.revision.unwrap_or(LATEST_REVISION)
    }

    /// Returns the TOML with an explicit `revision`, so that later versions of delvegen generate the same cells.
    pub(crate) fn format_with_revision(&self) -> Result<String> {
        Self { revision: Some(self.get_revision()), ..self.clone() }.to_toml()
    }

    /// Returns the text to store in a world file or a save: `comments`, followed by the recipe at `revision`.
    pub(crate) fn format_for_storage(&self, comments: &str, revision: u32) -> Result<String> {
        let recipe = Self { revision: (revision != FIRST_REVISION).then_some(revision), ..self.clone() };
        let text = comments.to_owned() + &recipe.to_toml()?;
        if text.len() as u64 > limits::MAX_RECIPE_BYTES {
            return Err(self.get_location(None).into_error(format!(
                "the recipe has {} bytes with its defaults written out, which exceeds the limit of {}",
                text.len(),
                limits::MAX_RECIPE_BYTES
            )));
        }
        Ok(text)
    }
}
