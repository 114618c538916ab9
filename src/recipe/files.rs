//! Loads a recipe's files from its asset loader, or from the bundle that a packed recipe or a save contains.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::parse::{UnknownOpPolicy, parse_flat_recipe};
use super::{Environment, FIRST_REVISION, Recipe};
use crate::assets::{Asset, AssetContext, AssetKind, AssetLoader, AssetRequest, DeclaredAssets};
use crate::files::InputFiles;
use crate::{ArgumentError, Material, Result};

/// The locations of a recipe's files.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecipeFiles {
    /// The directory that the recipe's paths are relative to.
    pub base_directory: PathBuf,
    /// The directory of the theme file that defined the tileset, if any.
    pub tileset_directory: Option<PathBuf>,
    /// The files that the recipe was read from, and those that were copied into `bundle`.
    pub source_files: InputFiles,
    /// The copies of the referenced files, if the recipe is packed.
    pub bundle: Option<Arc<FileBundle>>,
}

/// Copies of files, keyed by their paths relative to the recipe, with `/` as the separator. It is part of the `.dls` format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileBundle {
    /// The width, the height and the [bytes](Asset::as_bytes) of each asset.
    maps: BTreeMap<String, (u64, u64, Vec<u8>)>,
    recipes: BTreeMap<String, String>,
    pub atlas: Option<Vec<u8>>,
}

pub(super) fn format_path_key(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// Returns the bundle key of an asset. It includes the read options, because they change the decoded asset.
fn format_asset_key(directory: &Path, request: &AssetRequest) -> String {
    let mut key = format_path_key(&directory.join(&request.path));
    if !request.floor_values.is_empty() {
        key += &format!("?{}", json!(request.floor_values));
    }
    if request.kind != AssetKind::Plane || request.source_layer.is_some() {
        key += &format!("?{}", json!({ "kind": request.kind, "layer": request.source_layer }));
    }
    key
}

impl RecipeFiles {
    /// Returns a copy of `self` whose `bundle` contains only the atlas.
    pub(super) fn without_bundled_maps(&self) -> Self {
        let copy_atlas = |bundle: &Arc<FileBundle>| {
            FileBundle { atlas: bundle.atlas.clone(), ..FileBundle::default() }.into()
        };
        Self { bundle: self.bundle.as_ref().map(copy_atlas), ..self.clone() }
    }
}

impl AssetLoader for FileBundle {
    fn load_asset(&self, request: &AssetRequest, context: AssetContext<'_>) -> Result<Asset> {
        let asset = match self.maps.get(&format_asset_key(context.base_directory, request)) {
            Some((width, height, bytes)) => Asset::from_bytes(request.kind, *width, *height, bytes)?,
            None => None,
        };
        let expected = "a file that the save or packed recipe contains";
        asset.ok_or_else(|| ArgumentError::new_invalid_value("path", request.path.display(), expected).into())
    }
}

impl Recipe {
    /// Returns the recipe with `loader` as the source of the assets that its steps load, instead of the file system.
    /// A recipe that is already [packed](Self::pack_files) keeps using its copies.
    #[must_use]
    pub fn with_asset_loader(mut self, loader: impl AssetLoader + 'static) -> Self {
        self.environment.asset_loader = Some(Arc::new(loader));
        self
    }

    /// Returns a function that loads this recipe's assets.
    pub(crate) fn create_load_function(&self) -> impl Fn(&AssetRequest) -> Result<Asset> + use<> {
        let loader: Option<Arc<dyn AssetLoader>> = match &self.files.bundle {
            Some(bundle) => Some(bundle.clone()),
            None => self.environment.asset_loader.clone(),
        };
        let (base_directory, materials) = (self.files.base_directory.clone(), self.materials.clone());
        move |request| match &loader {
            Some(loader) => loader
                .load_asset(request, AssetContext { base_directory: &base_directory, materials: &materials }),
            None => Err(ArgumentError::new_invalid_value(
                "path",
                request.path.display(),
                "a recipe with an asset loader",
            )
            .into()),
        }
    }

    /// Iterates over the paths of the files that the recipe references.
    pub fn iter_file_paths(&self) -> impl Iterator<Item = PathBuf> {
        let paths =
            self.iter_asset_requests().map(|request| request.path).chain(self.fallback.recipe.clone());
        paths.map(|path| self.files.base_directory.join(path)).chain(self.get_atlas_path())
    }

    /// Returns every file that the recipe or its fallback recipe was read from or references.
    pub(crate) fn find_input_files(&self) -> InputFiles {
        if self.files.bundle.is_some() {
            return self.files.source_files.clone();
        }
        let fallback = self.fallback.recipe.as_ref().and_then(|path| self.open_named_recipe(path).ok());
        self.files
            .source_files
            .with_paths(self.iter_file_paths().chain(fallback.iter().flat_map(Self::iter_file_paths)))
            .with_paths(fallback.iter().flat_map(|fallback| fallback.files.source_files.get_paths()))
    }

    pub(super) fn get_tileset_directory(&self) -> &Path {
        self.files.tileset_directory.as_ref().unwrap_or(&self.files.base_directory)
    }

    pub(super) fn get_atlas_path(&self) -> Option<PathBuf> {
        Some(self.get_tileset_directory().join(self.tileset.image.as_ref()?))
    }

    /// Iterates over the assets that the steps load, and then the fallback maps.
    fn iter_asset_requests(&self) -> impl Iterator<Item = AssetRequest> {
        let DeclaredAssets(requests) = std::mem::take(self.collect_declarations().get_value_or_default());
        let fallback_maps =
            self.fallback.maps.iter().map(|path| AssetRequest { path: path.clone(), ..Default::default() });
        requests.into_iter().chain(fallback_maps)
    }

    /// Removes the copies of the asset that this recipe or its fallback recipe names as `path`.
    pub(crate) fn discard_bundled_asset(&mut self, path: &Path) {
        let fallback_path = self.fallback.recipe.as_ref().map(|recipe| recipe.with_file_name("").join(path));
        let Some(bundle) = &mut self.files.bundle else { return };
        for path_key in [path, fallback_path.as_deref().unwrap_or(path)].map(format_path_key) {
            Arc::make_mut(bundle).maps.retain(|key, _| {
                !key.strip_prefix(&path_key)
                    .is_some_and(|options| options.is_empty() || options.starts_with('?'))
            });
        }
    }

    pub(super) fn discard_bundled_atlas(&mut self) {
        if let Some(bundle) = &mut self.files.bundle {
            Arc::make_mut(bundle).atlas = None;
        }
    }

    /// Opens the recipe file `name`, relative to this recipe, or the preset `name` if there is no such file.
    pub(super) fn open_named_recipe(&self, name: &Path) -> Result<Self> {
        let path = self.files.base_directory.join(name);
        let bundled_text =
            self.files.bundle.as_ref().map(|bundle| bundle.recipes.get(&format_path_key(&path)));
        let mut other = match bundled_text {
            Some(Some(text)) => {
                let mut other = parse_flat_recipe(text, &self.environment, UnknownOpPolicy::Keep)?;
                other.files.base_directory = path.with_file_name("");
                other
            }
            None if name.extension().is_some() || path.is_file() => self.environment.read_recipe(&path)?,
            _ => self.environment.parse_preset(&name.to_string_lossy())?,
        };
        if let Some(revision) = other.revision.filter(|&revision| revision != self.get_revision()) {
            return Err(self.create_fallback_error(format_args!(
                "`recipe` = {name:?} has `revision` = {revision}, but this recipe is at revision {}; set the same in both",
                self.get_revision()
            )));
        }
        other.files.bundle = self.files.bundle.clone();
        Ok(other)
    }

    /// Serializes the recipe and its files, to send to another process with the same version of delvegen.
    ///
    /// # Errors
    ///
    /// Returns an error if a referenced file cannot be loaded.
    #[cfg(feature = "store")]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let RecipeFiles { bundle, source_files, .. } = self.pack_files()?.files;
        let levels = (self.levels.applied, self.levels.is_used, &self.levels.other_entity_kinds);
        let parts = (self.to_toml()?, levels, self.features, bundle, source_files);
        postcard::to_vec(&parts).map_err(|error| self.get_location(None).into_error(error.to_string()))
    }

    /// Deserializes the result of [`Self::to_bytes`].
    #[cfg(feature = "store")]
    pub(crate) fn deserialize_bytes(bytes: &[u8], environment: &Environment) -> Result<Self> {
        let (text, levels, features, bundle, source_files): (&str, _, _, _, _) = postcard::from_bytes(bytes)
            .map_err(|_| {
                ArgumentError::new_invalid_value(
                    "bytes",
                    format!("{} bytes", bytes.len()),
                    "the result of `Recipe::to_bytes`",
                )
            })?;
        let mut recipe = parse_flat_recipe(text, environment, UnknownOpPolicy::Reject)?;
        (recipe.levels.applied, recipe.levels.is_used, recipe.levels.other_entity_kinds) = levels;
        Ok(Self { features, files: RecipeFiles { bundle, source_files, ..RecipeFiles::default() }, ..recipe })
    }

    /// Returns the recipe with a copy of every file that it references, so that the files may then change or be removed.
    ///
    /// # Errors
    ///
    /// Returns an error if a map or the fallback recipe cannot be loaded.
    pub fn pack_files(&self) -> Result<Self> {
        // Files that are already in the bundle are not reloaded.
        let mut bundle = self.files.bundle.as_deref().cloned().unwrap_or_default();
        let mut source_files = self.find_input_files();
        let remove_bundle = |mut recipe: Self| {
            recipe.files.bundle = None;
            recipe
        };
        let unpacked = remove_bundle(self.clone());
        let mut recipes = vec![(PathBuf::new(), unpacked.clone())];
        if let Some(path) = &self.fallback.recipe {
            let key = format_path_key(path);
            let parent_recipe = if bundle.recipes.contains_key(&key) { self } else { &unpacked };
            let other = parent_recipe.open_named_recipe(path)?;
            bundle.recipes.insert(key, other.format_for_storage("", FIRST_REVISION)?);
            recipes.push((path.with_file_name(""), remove_bundle(other)));
        }
        for (directory, recipe) in &recipes {
            for request in recipe.iter_asset_requests() {
                if let Entry::Vacant(entry) = bundle.maps.entry(format_asset_key(directory, &request)) {
                    let asset = recipe.create_load_function()(&request)?;
                    source_files = source_files.with_paths([recipe.files.base_directory.join(&request.path)]);
                    entry.insert((
                        asset.get_rect().width(),
                        asset.get_rect().height(),
                        asset.as_bytes().into(),
                    ));
                }
            }
        }
        // Only pictures use the atlas, so a missing atlas file is not an error.
        bundle.atlas = bundle.atlas.or_else(|| std::fs::read(self.get_atlas_path()?).ok());
        let files = RecipeFiles {
            base_directory: PathBuf::new(),
            bundle: Some(bundle.into()),
            source_files,
            ..self.files.clone()
        };
        Ok(Self { files, ..self.clone() })
    }

    /// Describes the first line in which this saved recipe differs from `other`, the recipe of the current world.
    /// Values that do not affect cells, such as styles and hardness, are ignored.
    pub(crate) fn find_difference(&self, other: &Self) -> Result<Option<String>> {
        let mut own_text = self.format_cell_rules()?;
        let mut other_text = other.format_cell_rules()?;
        // A baked file does not contain its fallback recipe, so fallback recipes are compared only if both are bundled.
        let has_bundled_recipe =
            |recipe: &Self| recipe.files.bundle.as_ref().is_some_and(|bundle| !bundle.recipes.is_empty());
        if own_text == other_text
            && has_bundled_recipe(self)
            && has_bundled_recipe(other)
            && let (Some(own_fallback), Some(other_fallback)) =
                (self.open_fallback_recipe()?, other.open_fallback_recipe()?)
        {
            own_text = own_fallback.format_cell_rules()?;
            other_text = other_fallback.format_cell_rules()?;
        }
        Ok(describe_first_difference(&own_text, &other_text))
    }

    /// Returns the recipe as TOML, with every value that does not affect its cells reset to its default.
    fn format_cell_rules(&self) -> Result<String> {
        let strip_material = |material: &Material| Material {
            name: material.name.clone(),
            solid: material.solid,
            ..Material::default()
        };
        let materials = self.materials.iter().map(strip_material).collect();
        let Self { keep, theme, styles, tileset, levels, revision, .. } =
            Environment::default().create_recipe(self.size);
        Self { keep, theme, styles, tileset, levels, revision, materials, ..self.clone() }.to_toml()
    }
}

/// Describes the first line that differs between the text of a saved recipe and that of the current world's recipe.
fn describe_first_difference(saved_text: &str, current_text: &str) -> Option<String> {
    let describe_line = |line: Option<&str>| match line {
        Some("") => "an empty line".into(),
        Some(line) => format!("the line `{line}`"),
        None => "no more lines".into(),
    };
    let mut saved_lines = saved_text.lines();
    let mut current_lines = current_text.lines();
    loop {
        let saved_line = saved_lines.next();
        let current_line = current_lines.next();
        if saved_line.is_none() && current_line.is_none() {
            return None;
        }
        if saved_line != current_line {
            return Some(format!(
                "the saved recipe has {} where this world's recipe has {}",
                describe_line(saved_line),
                describe_line(current_line)
            ));
        }
    }
}
