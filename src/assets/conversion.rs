//! Converts an in-memory asset to another layer kind, with the same rules as for a `.npy` file.

use std::path::Path;

use delvegen_core::memory::{catch_allocation_failure, require_available_memory};

use super::classifier::{CellClassifier, CellGrid, convert_read_error, list_array_conventions};
use crate::assets::{Asset, CellValue};
use crate::{Rect, Result};

struct AssetGrid<'a>(&'a Asset);

impl CellGrid for AssetGrid<'_> {
    fn get_rect(&self) -> Rect {
        self.0.get_rect()
    }

    /// Returns the keys of `row`. Each key is the bit pattern of the cell's value as an `f32`.
    fn iter_row_keys(&self, row: usize) -> impl Iterator<Item = u64> {
        let width = self.0.get_rect().width() as usize;
        (0..width).map(move |column| {
            let value = match self.0 {
                Asset::Plane(plane) => {
                    u8::from(plane.get(plane.rect().x0 + column as i64, plane.rect().y0 + row as i64)).into()
                }
                Asset::Field(field) => field.as_slice()[row * width + column],
                Asset::Materials(grid) => grid.as_slice()[row * width + column].into(),
            };
            value.to_bits().into()
        })
    }

    fn decode_value(&self, key: u64) -> CellValue<'_> {
        CellValue::from_number(f32::from_bits(key as u32).into())
    }
}

/// Converts `asset` to the layer kind that `classifier` specifies. `path` names the asset in error messages.
pub(crate) fn convert_asset(asset: &Asset, path: &Path, classifier: CellClassifier<'_>) -> Result<Asset> {
    catch_allocation_failure(|| {
        if asset.get_kind() == classifier.kind && !classifier.has_floor_values() {
            require_available_memory(asset.as_bytes().len() as u64);
            return Ok(asset.clone());
        }
        classifier
            .decode_cells(&AssetGrid(asset), list_array_conventions)
            .map_err(|error| convert_read_error(error, path))
    })
}
