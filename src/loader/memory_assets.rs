//! Assets that a program supplies from memory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::FileAssets;
use crate::assets::classifier::CellClassifier;
use crate::assets::{Asset, AssetContext, AssetLoader, AssetRequest, NumberArray, convert_asset};
use crate::{ArgumentError, Recipe, Result};

/// A layer or an array that the caller supplies from memory.
#[derive(Clone, Debug)]
pub(super) enum MemoryAsset {
    Layer(Asset),
    Array(NumberArray),
}

/// An [`AssetLoader`] of layers in memory. Any path that has no in-memory asset is read from the file system.
///
/// An asset is decoded with the same rules as a `.npy` file, so `floor_values` and `layer_kind` apply to it.
///
/// ```
/// use delvegen::{BitPlane, Generator, MemoryAssets, Recipe, Rect};
///
/// let sketch = BitPlane::from_fn(Rect::new(0, 0, 40, 20), |x, y| x % 8 < 5 && y % 8 < 5)?;
/// let recipe: Recipe = "step = [{ op = 'load', path = 'sketch' }, { op = 'connect' }]".parse()?;
/// let recipe = recipe.with_asset_loader(MemoryAssets::new().with_asset("sketch", sketch.clone()));
/// assert!(Generator::new(&recipe)?.generate(1)?.floor()?.count() > sketch.count());
/// # Ok::<(), delvegen::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryAssets {
    assets: BTreeMap<PathBuf, Arc<MemoryAsset>>,
    files: FileAssets,
}

impl MemoryAssets {
    /// Creates a loader with no assets in memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the loader with `asset` registered for `path`, which must equal the path in the recipe.
    #[must_use]
    pub fn with_asset(mut self, path: impl Into<PathBuf>, asset: impl Into<Asset>) -> Self {
        self.assets.insert(path.into(), Arc::new(MemoryAsset::Layer(asset.into())));
        self
    }

    /// Returns the loader with `array` registered for `path`, which must equal the path in the recipe.
    #[must_use]
    pub fn with_array(mut self, path: impl Into<PathBuf>, array: NumberArray) -> Self {
        self.assets.insert(path.into(), Arc::new(MemoryAsset::Array(array)));
        self
    }
}

impl Recipe {
    /// Returns the recipe [packed](Self::pack_files) with `assets`. If the recipe is already packed, `assets` replaces
    /// the embedded assets that have the same paths.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::pack_files`].
    pub fn pack_assets(mut self, assets: MemoryAssets) -> Result<Self> {
        for path in assets.assets.keys() {
            self.discard_bundled_asset(path);
        }
        let files = FileAssets { registry: self.get_environment().registry.clone() };
        let packed = self.with_asset_loader(MemoryAssets { files: files.clone(), ..assets }).pack_files()?;
        // Replacing the loader frees `assets`, which the recipe now has copies of.
        Ok(packed.with_asset_loader(files))
    }
}

impl AssetLoader for MemoryAssets {
    fn load_asset(&self, request: &AssetRequest, context: AssetContext<'_>) -> Result<Asset> {
        let classifier = CellClassifier {
            kind: request.kind,
            floor_values: &request.floor_values,
            materials: context.materials,
        };
        match self.assets.get(&request.path).map(Arc::as_ref) {
            Some(_) if request.source_layer.is_some() => {
                let layer = request.source_layer.as_deref().unwrap_or_default();
                let expected = "none for an asset in memory";
                Err(ArgumentError::new_invalid_value("source_layer", format!("{layer:?}"), expected).into())
            }
            Some(MemoryAsset::Layer(asset)) => convert_asset(asset, &request.path, classifier),
            Some(MemoryAsset::Array(array)) => array.decode_layer(&request.path, classifier),
            None if self.assets.is_empty() || context.base_directory.join(&request.path).exists() => {
                self.files.load_asset(request, context)
            }
            None => {
                let names = self.assets.keys().filter_map(|path| path.to_str());
                Err(ArgumentError::new_unknown_name("asset or file", &request.path.to_string_lossy(), names)
                    .into())
            }
        }
    }
}
