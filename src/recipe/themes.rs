//! Applies themes to a recipe, and compiles its theme, styles and tileset.

use std::path::Path;

use super::{Environment, Recipe, Size};
use crate::Result;
use crate::theme::{Theme, Tileset};

impl Recipe {
    /// Selects a built-in theme, or applies the `theme`, `[tileset]` and `[[style]]` of a TOML file if
    /// `name_or_path` has an extension. The recipe's own styles are applied last, so they override the file's.
    ///
    /// # Errors
    ///
    /// Returns an error if no built-in theme has that name, or if the file is unreadable or invalid.
    pub fn set_theme(&mut self, name_or_path: impl AsRef<Path>) -> Result<()> {
        let path = name_or_path.as_ref();
        if path.extension().is_none() {
            self.theme = path.to_string_lossy().into();
            return self.compile_theme().map(drop);
        }
        let theme_file = self.environment.read_recipe(path)?;
        theme_file
            .validate_dungeon_tables()
            .map_err(|message| theme_file.get_location(None).into_error(message))?;
        self.files.source_files = self
            .files
            .source_files
            .with_paths(theme_file.files.source_files.get_paths())
            .with_paths(theme_file.get_atlas_path());
        if theme_file.origin.has_theme_key {
            self.theme = theme_file.theme;
        }
        self.styles.splice(..0, theme_file.styles);
        if theme_file.tileset != Tileset::default() {
            self.tileset = theme_file.tileset;
            self.files.tileset_directory = Some(theme_file.files.base_directory);
            self.discard_bundled_atlas();
        }
        Ok(())
    }

    /// Returns a recipe with no steps, and with the materials, theme, styles and tileset of this one.
    pub(crate) fn copy_appearance(&self) -> Self {
        let mut files = self.files.without_bundled_maps();
        files.source_files = self.find_input_files();
        let Self { materials, theme, styles, tileset, storey, .. } = self.clone();
        Self {
            materials,
            theme,
            styles,
            tileset,
            storey,
            files,
            ..self.environment.create_recipe(Size::ENDLESS)
        }
    }

    pub(crate) fn compile_theme(&self) -> Result<Theme> {
        let tileset_directory = self.get_tileset_directory();
        let mut theme = Theme::new(&self.theme, &self.styles, self.storey)?
            .with_tileset(self.tileset.clone(), tileset_directory);
        theme.embedded_image =
            self.files.bundle.as_ref().and_then(|bundle| bundle.atlas.as_deref()).map(Into::into);
        Ok(theme)
    }
}

impl Theme {
    /// Returns a copy of this theme with `name_or_path` applied, as by [`Recipe::set_theme`].
    ///
    /// # Errors
    ///
    /// Returns an error if no built-in theme has that name, or if the file is unreadable or invalid.
    pub fn with_theme(&self, name_or_path: impl AsRef<Path>) -> Result<Self> {
        let mut recipe = Recipe {
            storey: self.get_storey(),
            theme: self.get_name().into(),
            styles: self.get_custom_styles().into(),
            tileset: self.get_tileset().clone(),
            ..Environment::default().create_recipe(Size::ENDLESS)
        };
        recipe.files.base_directory = self.get_base_directory().into();
        recipe.set_theme(name_or_path)?;
        let mut theme = recipe.compile_theme()?;
        theme.embedded_image =
            self.embedded_image.clone().filter(|_| recipe.files.tileset_directory.is_none());
        Ok(theme)
    }
}
