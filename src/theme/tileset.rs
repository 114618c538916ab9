//! The tileset: the atlas layout and autotiling parameters of a theme.

use std::path::PathBuf;

use delvegen_core::kernels::Autotiling;
use delvegen_engine::parameters;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Style;
use crate::ArgumentError;

parameters! {
    /// The atlas image, its layout, and the autotiling that converts cells to tiles.
    Tileset {
        /// The path of a PNG atlas, relative to this file. Each `[[style]]` lists its `tiles` in it. By default an atlas is generated in the theme's colours.
        #[serde(skip_serializing_if = "Option::is_none")]
        image: Option<PathBuf> = None,
        /// The side of a tile, in pixels.
        #[schemars(range(min = 1, max = 256))]
        size: u32 = 16,
        /// The border around the tiles in `image`, in pixels.
        #[schemars(range(min = 0, max = 256))]
        margin: u32 = 0,
        /// The gap between adjacent tiles in `image`, in pixels.
        #[schemars(range(min = 0, max = 256))]
        spacing: u32 = 0,
        /// The autotile set, which determines the tiles that each kind of wall has.
        set: Autotiling = Autotiling::Blob,
        /// For each tile of `set`, its offset from the set's first tile in `image`. By default 0, 1, 2 and so on.
        #[schemars(inner(range(min = 0, max = 65_534)))]
        #[serde(skip_serializing_if = "Vec::is_empty")]
        order: Vec<u16> = Vec::new(),
        /// The value that autotiling assumes for cells outside a bounded map.
        outside: CellValue = CellValue::Wall,
        /// Whether only wall cells that are adjacent to floor are assigned a tile.
        rim_only: bool = false,
    }
}

impl Tileset {
    /// Checks the tileset's own parameters, and the `tiles` and `weights` of `styles`.
    pub(crate) fn validate_styles(&self, styles: &[Style]) -> Result<(), ArgumentError> {
        let shape_count = self.set.get_tile_count();
        if !self.order.is_empty() && self.order.len() != shape_count {
            return Err(ArgumentError::new_invalid_value(
                "tileset.order",
                format_args!("a list of {} numbers", self.order.len()),
                format_args!("one number for each of the {shape_count} tiles of `set`"),
            ));
        }
        if !(1..=256).contains(&self.size) {
            return Err(ArgumentError::new_invalid_value(
                "tileset.size",
                self.size,
                "an integer from 1 to 256",
            ));
        }
        ArgumentError::check_limit("`tileset.margin`", self.margin.into(), 256)?;
        ArgumentError::check_limit("`tileset.spacing`", self.spacing.into(), 256)?;
        for Style { of: key, tiles, weights, .. } in styles {
            if tiles.is_some() && key == "*" {
                return Err(ArgumentError::new_invalid_value(
                    "style.of",
                    "\"*\"",
                    "a name, because a `[[style]]` with `tiles` needs `of` to select one target",
                ));
            }
            let variant_count = tiles.as_ref().map_or(0, Vec::len);
            if !weights.is_empty()
                && (weights.len() != variant_count || weights.iter().all(|&weight| weight <= 0.0))
            {
                return Err(ArgumentError::new_invalid_value(
                    "style.weights",
                    format_args!("{weights:?}"),
                    format_args!(
                        "one weight for each of the {variant_count} `tiles` of the style of `{key}`, \
                         with at least one above 0"
                    ),
                ));
            }
        }
        Ok(())
    }
}

/// The value of a cell of a plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Cell")]
pub enum CellValue {
    /// A clear cell.
    Wall,
    /// A set cell.
    Floor,
}
