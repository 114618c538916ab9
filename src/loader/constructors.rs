//! The public constructors of recipes, world files and live worlds.

use std::path::Path;
use std::str::FromStr;

use super::create_environment;
#[cfg(feature = "live")]
use crate::live::{LiveWorld, Options};
use crate::recipe::Environment;
#[cfg(feature = "store")]
use crate::store::WorldFile;
use crate::{Error, Generator, Recipe, Result, Size, StepRegistry};

fn create_default_environment() -> Environment {
    create_environment(&StepRegistry::new())
}

impl Recipe {
    /// Creates a recipe with no steps.
    pub fn new(size: Size) -> Self {
        create_default_environment().create_recipe(size)
    }

    /// Returns one of the [presets](crate::Preset::ALL).
    ///
    /// # Errors
    ///
    /// Returns an error if there is no preset named `name`.
    pub fn preset(name: &str) -> Result<Self> {
        create_default_environment().parse_preset(name)
    }

    /// Reads a TOML file, and the files and presets that it includes.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Recipe`] if the file cannot be read or is not a valid recipe.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        create_default_environment().read_recipe(path.as_ref())
    }

    /// Returns the preset named `name_or_path` if it exists, and otherwise reads the file at that path.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no such preset or file, or if the file is not a valid recipe.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_registry(name_or_path, &StepRegistry::new())
    }

    /// Opens a preset or a file like [`Self::open`]. The recipe may use the custom steps of `registry`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open`].
    pub fn open_with_registry(name_or_path: impl AsRef<Path>, registry: &StepRegistry) -> Result<Self> {
        create_environment(registry).open_recipe(name_or_path.as_ref())
    }

    /// Parses a TOML recipe that may use the custom steps of `registry`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Recipe`] if `text` is not a valid recipe.
    pub fn parse_with_registry(text: &str, registry: &StepRegistry) -> Result<Self> {
        create_environment(registry).parse_recipe(text)
    }

    /// Deserializes the result of [`Self::to_bytes`].
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::from_bytes_with_registry`].
    #[cfg(feature = "store")]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with_registry(bytes, &StepRegistry::new())
    }

    /// Deserializes the result of [`Self::to_bytes`]. The recipe may use the custom steps of `registry`.
    ///
    /// # Errors
    ///
    /// Returns an error if `bytes` is not the result of [`Self::to_bytes`], or uses a step that is not registered.
    #[cfg(feature = "store")]
    pub fn from_bytes_with_registry(bytes: &[u8], registry: &StepRegistry) -> Result<Self> {
        Self::deserialize_bytes(bytes, &create_environment(registry))
    }
}

impl FromStr for Recipe {
    type Err = Error;

    /// Parses a TOML recipe that uses only built-in steps. Its paths are relative to the working directory.
    fn from_str(text: &str) -> Result<Self> {
        create_default_environment().parse_recipe(text)
    }
}

impl Generator {
    /// Creates a generator for one of the [presets](crate::Preset::ALL).
    ///
    /// # Errors
    ///
    /// Returns an error if there is no preset named `name`.
    pub fn preset(name: &str) -> Result<Self> {
        Self::new(&Recipe::preset(name)?)
    }
}

#[cfg(feature = "store")]
impl WorldFile {
    /// Opens the finished `.dlv` file at `path`. Reading its cells does not require the steps of its recipe.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read, is not a world file of a supported version, has a corrupt
    /// header or the wrong length, is an unfinished bake, or is an unmerged shard.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_registry(path, &StepRegistry::new())
    }

    /// Opens `path` like [`Self::open`]. The custom steps of `registry` are used to generate the cells around a baked
    /// window, on which the tiles at its edge depend.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open`].
    pub fn open_with_registry(path: impl AsRef<Path>, registry: &StepRegistry) -> Result<Self> {
        Self::open_in_environment(path.as_ref(), &create_environment(registry))
    }
}

#[cfg(feature = "live")]
impl LiveWorld {
    /// Opens the `.dlv` file at `path` as a live world. The file is never modified, and cells outside the baked
    /// rectangle are wall.
    ///
    /// # Errors
    ///
    /// Returns an error if [`WorldFile::open`] fails, if the file has no `floor` plane or no cells inside the map, if
    /// `options` is invalid, or if the background thread cannot be started.
    pub fn open_bake(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::from_bake_file(path.as_ref(), options, &create_default_environment())
    }

    /// Opens the save at `path` as a new world, using the recipe and the files that the save contains.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read, is not a save, is corrupt or is from a newer version, if its base
    /// world can be neither opened nor generated, or if `options` is invalid. Returns [`Error::MissingSteps`] if the
    /// save requires custom steps; use [`Self::open_save_with_registry`].
    pub fn open_save(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::from_save_file(path.as_ref(), options, &create_default_environment())
    }

    /// Opens `path` as a bake if its extension is `.dlv`, and otherwise as a save.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open_bake`] or [`Self::open_save`].
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::open_save_with_registry(path, options, &StepRegistry::new())
    }

    /// Opens `path` like [`Self::open`]. The world may use the custom steps of `registry`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open`].
    pub fn open_save_with_registry(
        path: impl AsRef<Path>,
        options: Options,
        registry: &StepRegistry,
    ) -> Result<Self> {
        let open_file = if crate::files::has_extension(path.as_ref(), "dlv") {
            Self::from_bake_file
        } else {
            Self::from_save_file
        };
        open_file(path.as_ref(), options, &create_environment(registry))
    }

    /// Opens the result of [`Snapshot::to_bytes`](crate::live::Snapshot::to_bytes) as a new world.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open_save`].
    pub fn open_bytes(bytes: &[u8], options: Options) -> Result<Self> {
        Self::open_bytes_with_registry(bytes, options, &StepRegistry::new())
    }

    /// Opens `bytes` like [`Self::open_bytes`]. The world may use the custom steps of `registry`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open_save`].
    pub fn open_bytes_with_registry(bytes: &[u8], options: Options, registry: &StepRegistry) -> Result<Self> {
        Self::from_save_bytes(bytes, options, &create_environment(registry))
    }
}
