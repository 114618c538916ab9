//! Validates export options. The command and every language binding share these checks.

use super::{Export, Format};
use crate::map::ROOM;
use crate::picture::{Coloring, Picture};
use crate::tiles::Tiler;
use crate::{ArgumentError, ExportError, FLOOR, LayerKind, Map, Result};

impl Export {
    /// Checks that the options are consistent with each other and with `formats`.
    ///
    /// # Errors
    ///
    /// Returns an error if two options conflict, if an option applies to none of `formats`, or if `value_range` is
    /// not a finite, increasing range.
    pub fn check_options(&self, formats: &[Format]) -> Result<()> {
        use Format::{Json, Ldtk, Png, Tmj, Tmx, World};

        let Picture { coloring, zoom, overlays } = &self.picture;
        let has_color = !matches!(coloring, Coloring::Layer | Coloring::Tiles);
        let has_units = self.cell_size.is_some() || self.y_up;
        let options: [(bool, &str, &[Format]); 7] = [
            (self.tiles, "`tiles`", &[Png, Json, Tmx, Tmj, Ldtk]),
            (*coloring != Coloring::Layer && !self.tiles, "`color`", &[Png]),
            (zoom.is_some(), "`scale` or `fit`", &[Png]),
            (!overlays.is_empty(), "`overlay`", &[Png]),
            (self.value_range.is_some(), "`value_range`", &[Png]),
            (self.geometry, "`geometry`", &[Json, Tmx, Tmj]),
            (has_units, "`cell_size` or `y_up`", &[Json]),
        ];
        for (is_set, option, supported_formats) in options {
            if is_set && !supported_formats.iter().any(|format| formats.contains(format)) {
                let supported_extensions =
                    supported_formats.iter().map(|format| format.get_extension()).collect();
                return Err(ExportError::UnusedOption { option, supported_extensions }.into());
            }
        }
        if self.flip_y && formats.contains(&World) {
            let expected = "false for a `.dlv` output; flip the map when exporting it from that file";
            return Err(ArgumentError::new_invalid_value("flip_y", true, expected).into());
        }
        if has_units && !self.geometry {
            return Err(ExportError::UnitsWithoutGeometry.into());
        }
        if self.tiles && has_color {
            return Err(ExportError::TilesWithColor.into());
        }
        if let Some([min, max]) = self.value_range
            && !(min < max && (max - min).is_finite())
        {
            let expected = "a finite minimum that is less than a finite maximum";
            return Err(
                ArgumentError::new_invalid_value("value_range", format!("[{min}, {max}]"), expected).into()
            );
        }
        Ok(())
    }

    /// Returns an error if `self.layer` is set and no output in `formats` would contain it, or if `value_range` is
    /// set and the layer is not written as a greyscale field.
    pub(crate) fn check_layer_options(&self, formats: &[Format], metadata: &Map) -> Result<()> {
        let layer = self.resolve_layer_name(metadata);
        let renders_tiles = self.resolve_picture().coloring == Coloring::Tiles;
        let kind = if layer.starts_with("tiles.") { None } else { Some(metadata.layer(layer)?.get_kind()) };
        if self.value_range.is_some() && (kind != Some(LayerKind::Field) || layer == ROOM || renders_tiles) {
            return Err(ExportError::ValueRangeWithoutField { layer: layer.into() }.into());
        }
        let contains_layer = |&format: &Format| {
            if self.includes_tile_layers(format) || format == Format::Png && renders_tiles {
                Tiler::select_layers(metadata).iter().any(|name| name == layer)
            } else {
                format != Format::Json || layer == FLOOR
            }
        };
        if self.layer.is_some() && !formats.is_empty() && !formats.iter().any(contains_layer) {
            return Err(ExportError::LayerNotInOutput { layer: layer.into() }.into());
        }
        Ok(())
    }
}
