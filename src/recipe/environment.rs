//! The dependencies that the host program supplies to a recipe: the step registry and the asset loader.

use std::sync::Arc;

use super::parse::{UnknownOpPolicy, parse_flat_recipe};
use super::{FIRST_REVISION, Fallback, Recipe, Size, require};
use crate::assets::AssetLoader;
use crate::theme::{Theme, Tileset};
use crate::{FLOOR, Result, StepRegistry};

/// The factory for recipes. The module `loader` creates the environment that reads assets from the file system.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    pub registry: StepRegistry,
    pub asset_loader: Option<Arc<dyn AssetLoader>>,
}

impl Environment {
    /// Creates a recipe with no steps.
    pub fn create_recipe(&self, size: Size) -> Recipe {
        Recipe {
            size,
            keep: vec![FLOOR.into()],
            variables: Default::default(),
            materials: Vec::new(),
            requirements: Vec::new(),
            tries: require::DEFAULT_MAX_ATTEMPTS,
            kinds: Vec::new(),
            difficulty: Vec::new(),
            fallback: Fallback::default(),
            storey: 0,
            theme: Theme::DEFAULT.into(),
            styles: Vec::new(),
            tileset: Tileset::default(),
            features: true,
            revision: None,
            entries: Vec::new(),
            levels: Default::default(),
            origin: Default::default(),
            files: Default::default(),
            environment: self.clone(),
        }
    }

    /// Parses the recipe text of a world file or a save. Steps that are not registered become placeholders.
    pub fn parse_stored_recipe(&self, text: &str) -> Result<Recipe> {
        let mut recipe = parse_flat_recipe(text, self, UnknownOpPolicy::Keep)?;
        recipe.revision.get_or_insert(FIRST_REVISION);
        Ok(recipe)
    }
}
