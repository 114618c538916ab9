//! The trait for reading windows of a world.

use std::borrow::Cow;

use super::{Map, add_margin};
use crate::{Rect, Result};

/// A provider of windows: a [`Map`] in memory, a [file](crate::formats::StoredMap), or a
/// [generator's world](crate::Generator::world).
///
/// Tiles, pictures and exports read a source one band of rows at a time, so they support windows of any size.
pub trait Source {
    /// Returns the rectangle of the cells that the source contains.
    fn get_bounds(&self) -> Rect;

    /// Returns whether the cells are already in memory, so that reading a large window requires no additional memory.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// Returns a map with the source's layers, theme and seed. Its cells are unspecified.
    ///
    /// # Errors
    ///
    /// Returns an error if the source cannot be read.
    fn get_metadata(&self) -> Result<Map>;

    /// Returns a map of exactly `window`, with at least `layers`, and with features if `include_features` is set.
    ///
    /// # Errors
    ///
    /// Returns an error if `window` is invalid, unavailable or too large for memory, if a layer is unknown, or if
    /// the cells cannot be read or generated.
    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>>;

    /// Reads like [`Self::read`] with features, for `window` and up to `margin` cells of the world around it.
    ///
    /// A source that contains only part of its world reads the margin from the rest of that world, so that the tiles
    /// at its edge equal those of the whole world.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::read`].
    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        self.read(window.with_bounded_margin(margin, self.get_bounds()), layers, true)
    }
}

impl Source for Map {
    fn get_bounds(&self) -> Rect {
        self.rect.intersect_rect(self.world_bounds)
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn get_metadata(&self) -> Result<Map> {
        Ok(Self {
            seed: self.seed,
            flip_row_sum: self.flip_row_sum,
            ..Self::new_empty(self.layer_table.clone(), self.world_bounds)
        })
    }

    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>> {
        if window == self.rect {
            Ok(Cow::Borrowed(self))
        } else {
            self.crop_to_window(window, layers, include_features).map(Cow::Owned)
        }
    }

    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        let inner = self.read(window.with_bounded_margin(margin, self.get_bounds()), layers, true)?;
        match &self.margin_source {
            Some(margin_source) => add_margin(inner, window, margin, layers, &**margin_source),
            None => Ok(inner),
        }
    }
}
