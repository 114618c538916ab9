//! Layers that the caller supplies, as the assets of a recipe or the cells of a map.

use std::ffi::c_void;

use delvegen::{ArgumentError, Map, MapBuilder, MemoryAssets, NumberArray, Recipe, Result};

use crate::arguments::{DgText, borrow_slice, require_non_null};
use crate::listing::DgKind;
use crate::map::DgMap;
use crate::status::{DgStatus, catch_errors};

/// A caller-owned layer, in row-major order from the top. The function that receives it copies its cells.
#[repr(C)]
pub struct DgInputLayer {
    /// The name of the layer, or for an asset, the exact path string in the recipe.
    name: DgText,
    /// A DgKind, which specifies the element type of `data`. In a DG_PLANE, any nonzero byte means 1.
    kind: u32,
    width: u64,
    height: u64,
    /// The offset in bytes between the starts of consecutive rows, or 0 for rows without padding.
    stride: usize,
    /// A pointer to the cells. The last row requires no padding.
    data: *const c_void,
}

impl DgInputLayer {
    /// Returns the name and a copy of the cells.
    fn copy_cells(&self) -> Result<(&str, NumberArray)> {
        let Self { kind, width, height, stride, data, .. } = *self;
        let name = self.name.to_str("layer.name")?;
        let (dtype, cell_bytes) = match kind {
            _ if kind == DgKind::DgPlane as u32 => ("|b1", 1),
            _ if kind == DgKind::DgField as u32 => ("<f4", 4),
            _ if kind == DgKind::DgMaterials as u32 => ("|u1", 1),
            _ => {
                let expected = "DG_PLANE, DG_FIELD or DG_MATERIALS";
                return Err(ArgumentError::new_invalid_value("layer.kind", kind, expected).into());
            }
        };
        let row_bytes = width.saturating_mul(cell_bytes);
        let row_offset = if stride == 0 { row_bytes } else { stride as u64 };
        let byte_count = height.saturating_sub(1).saturating_mul(row_offset).saturating_add(row_bytes);
        if byte_count > isize::MAX as u64 {
            let size = format!("{width}x{height} cells with `stride` = {stride}");
            return Err(ArgumentError::new_invalid_value(name, size, "at most PTRDIFF_MAX bytes").into());
        }
        let byte_count = if width == 0 || height == 0 { 0 } else { byte_count as usize };
        // SAFETY: the C caller guarantees that `data` points to `height` rows that start `row_offset` bytes
        // apart.
        let bytes = unsafe { borrow_slice(data.cast::<u8>(), byte_count, "layer.data") }?;
        Ok((name, NumberArray::from_bytes(name, dtype, &[height, width], stride, bytes)?))
    }
}

/// Copies `layers` into an asset loader.
///
/// # Errors
///
/// Returns an error if a pointer, a kind or a size is invalid.
pub fn copy_assets(layers: &[DgInputLayer]) -> Result<MemoryAssets> {
    let mut assets = MemoryAssets::new();
    for layer in layers {
        let (name, array) = layer.copy_cells()?;
        assets = assets.with_array(name, array);
    }
    Ok(assets)
}

/// Fills `map` with copies of `layers`, which must have the same size. If there are materials but no layer
/// "floor", the floor is the cells whose material is not solid. `style` is null, or recipe text whose `theme`,
/// [[material]], [[style]] and [tileset] apply to the map. `seed` selects among the variants of each tile.
///
/// # Safety
/// `layers` must point to `count` layers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dg_map_from_layers(
    layers: *const DgInputLayer,
    count: usize,
    style: DgText,
    seed: u64,
    map: Option<&mut DgMap>,
) -> DgStatus {
    // SAFETY: the caller upholds the contract in the `# Safety` section.
    let layers = unsafe { borrow_slice(layers, count, "layers") };
    catch_errors(|| {
        let map = require_non_null(map, "map")?;
        let result = layers.and_then(|layers| build_map(layers, &style, seed));
        // The caches are cleared last, because the names of `layers` may point into them.
        let map = map.invalidate_caches();
        *map = Map::default();
        *map = result?;
        Ok(())
    })
}

fn build_map(layers: &[DgInputLayer], style: &DgText, seed: u64) -> Result<Map> {
    let style: Recipe = style.to_optional_str("style")?.unwrap_or_default().parse()?;
    let mut builder = MapBuilder::new(&style);
    for layer in layers {
        let (name, array) = layer.copy_cells()?;
        builder = builder.with_array(name, array);
    }
    builder.build_map(seed)
}
