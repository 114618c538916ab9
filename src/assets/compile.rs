//! The functions with which a step declares and loads its assets.

use delvegen_engine::{CompileContext, CompileError, SharedState};

use super::{Asset, AssetKind, AssetRequest};
use crate::{LayerKind, Result};

/// The assets that the steps of a recipe will load.
#[derive(Default)]
pub(crate) struct DeclaredAssets(pub Vec<AssetRequest>);

type LoadFunction = dyn Fn(&AssetRequest) -> Result<Asset> + Send + Sync;

/// The compile-time state of asset loading.
#[derive(Default)]
pub(crate) struct LoadedAssets {
    pub load_function: Option<Box<LoadFunction>>,
    /// A hash of the loaded assets, or `None` if no asset was loaded.
    pub hash: Option<u32>,
}

/// Declares that the step will load the asset of `request`. Saves and packed recipes then embed a copy of the asset,
/// and no export overwrites its file. Call this function from
/// [`StepDefinition::declare_shared_state`](crate::StepDefinition::declare_shared_state).
pub fn declare_asset(state: &mut SharedState, request: AssetRequest) {
    state.get_value_or_default::<DeclaredAssets>().0.push(request);
}

/// Loads an asset that the step has [declared](declare_asset), with its top-left cell at the origin.
///
/// # Errors
///
/// Returns an error if the asset was not declared or cannot be loaded, if it is empty, if a field has a value that
/// is not finite, or if a material index is not in the palette.
pub fn load_asset(context: &mut CompileContext, request: &AssetRequest) -> Result<Asset, CompileError> {
    let path = request.path.display();
    if !context.get_state::<DeclaredAssets>().0.contains(request) {
        return Err(format!(
            "the asset {path} is loaded but not declared; call `declare_asset` from `declare_shared_state`"
        )
        .into());
    }
    let palette_len = context.get_palette().len();
    let assets = context.get_state::<LoadedAssets>();
    let load_function = assets
        .load_function
        .as_ref()
        .ok_or_else(|| format!("cannot load the asset {path}: the plan has no asset loader"))?;
    let mut asset = load_function(request).map_err(|error| error.to_string())?;
    validate_asset(&asset, request.kind, palette_len).map_err(|message| format!("{path}: {message}"))?;
    let rect = asset.get_rect();
    match &mut asset {
        Asset::Plane(plane) => plane.set_rect(rect),
        Asset::Field(field) => field.set_rect(rect),
        Asset::Materials(_) => {}
    }
    #[cfg_attr(not(feature = "store"), allow(unused_variables))]
    let hash = assets.hash.get_or_insert(0);
    // Only world files and saves record the hash.
    #[cfg(feature = "store")]
    {
        let mut hasher = crc32fast::Hasher::new_with_initial(*hash);
        // The width of a plane is not hashed, for compatibility with saves from released versions.
        if request.kind != AssetKind::Plane {
            hasher.update(&rect.width().to_le_bytes());
        }
        hasher.update(asset.as_bytes());
        *hash = hasher.finalize();
    }
    Ok(asset)
}

/// Returns an error message if the kind, the size or a value of `asset` is invalid.
pub(crate) fn validate_asset(asset: &Asset, kind: AssetKind, palette_len: usize) -> Result<(), String> {
    let rect = asset.get_rect();
    if asset.get_kind() != kind {
        let [actual, expected] = [asset.get_kind(), kind].map(LayerKind::from);
        return Err(format!("the asset is a {actual}: expected a {expected}"));
    }
    if rect.is_empty() {
        return Err(format!("the asset has {}x{} cells: expected at least 1x1", rect.width(), rect.height()));
    }
    let format_position =
        |index: usize| format!("x = {}, y = {}", index as u64 % rect.width(), index as u64 / rect.width());
    match asset {
        Asset::Plane(_) => Ok(()),
        Asset::Field(field) => {
            match field.as_slice().iter().enumerate().find(|(_, value)| !value.is_finite()) {
                Some((index, value)) => Err(format!(
                    "the value at {} is {value}: expected a finite number",
                    format_position(index)
                )),
                None => Ok(()),
            }
        }
        Asset::Materials(grid) => {
            match grid.as_slice().iter().enumerate().find(|&(_, &value)| usize::from(value) >= palette_len) {
                Some((index, value)) => Err(format!(
                    "the material index at {} is {value}: expected 0 to {}; declare each material in a `[[material]]` table",
                    format_position(index),
                    palette_len - 1
                )),
                None => Ok(()),
            }
        }
    }
}
