//! Opens files of any format, and connects recipes to the file system.
//!
//! A recipe can load a world file or a save, and those contain recipes. To avoid a dependency cycle, the modules for
//! those types take an [`Environment`], and this module defines the constructors that supply the default environment.

mod constructors;
mod map_builder;
#[cfg(feature = "formats")]
mod map_reader;
mod memory_assets;
#[cfg(feature = "formats")]
mod scenarios;
#[cfg(feature = "formats")]
mod stored_map;

use std::sync::Arc;

pub use map_builder::MapBuilder;
#[cfg(feature = "formats")]
pub use map_reader::{MapReader, read_floor};
pub use memory_assets::MemoryAssets;
#[cfg(feature = "formats")]
pub use scenarios::{SolvedScenarios, solve_scenarios};
#[cfg(feature = "formats")]
pub use stored_map::StoredMap;

use crate::assets::{Asset, AssetContext, AssetLoader, AssetRequest};
use crate::recipe::Environment;
use crate::{Result, StepRegistry};

/// The default [`AssetLoader`], which reads files relative to the recipe.
#[derive(Clone, Debug, Default)]
pub struct FileAssets {
    /// The steps that the recipes in world files and saves can use.
    pub registry: StepRegistry,
}

impl AssetLoader for FileAssets {
    #[cfg(not(feature = "formats"))]
    fn load_asset(&self, request: &AssetRequest, _context: AssetContext<'_>) -> Result<Asset> {
        Err(crate::Error::FeatureDisabled {
            action: format!("reading {}", request.path.display()),
            feature: "formats",
        })
    }

    #[cfg(feature = "formats")]
    fn load_asset(&self, request: &AssetRequest, context: AssetContext<'_>) -> Result<Asset> {
        let reader = MapReader {
            floor_values: request.floor_values.clone(),
            materials: context.materials.into(),
            registry: self.registry.clone(),
        };
        reader.read_asset(
            context.base_directory.join(&request.path),
            request.kind,
            request.source_layer.as_deref(),
        )
    }
}

/// Returns an environment with the steps of `registry` and an asset loader that reads files.
fn create_environment(registry: &StepRegistry) -> Environment {
    Environment {
        registry: registry.clone(),
        asset_loader: Some(Arc::new(FileAssets { registry: registry.clone() })),
    }
}
