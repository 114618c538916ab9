//! Provides the cells around a window of a world file: from the file if it stores them, and otherwise from its
//! recipe.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::WorldFile;
use super::header::Header;
use crate::generator::RendererPool;
use crate::map::MarginSource;
use crate::recipe::Environment;
use crate::{BakeError, Generator, Map, Rect, Result, Seed, Source};

/// The [`MarginSource`] of the maps that are read from a world file. It reopens the file and plans the recipe
/// lazily, so that a map does not keep the file open.
#[derive(Debug)]
pub(super) struct BakedMarginSource {
    path: PathBuf,
    header: Header,
    environment: Environment,
    file: OnceLock<Option<WorldFile>>,
    renderers: OnceLock<Option<Arc<RendererPool>>>,
}

impl BakedMarginSource {
    pub fn new(path: PathBuf, header: Header, environment: Environment) -> Self {
        Self { path, header, environment, file: OnceLock::new(), renderers: OnceLock::new() }
    }

    /// Returns the reopened file, or `None` if it has been removed or replaced by a different bake.
    fn get_file(&self) -> Option<&WorldFile> {
        let open_file = || {
            WorldFile::open_in_environment(&self.path, &self.environment)
                .ok()
                .filter(|file| file.get_header().find_mismatch(&self.header).is_none())
        };
        self.file.get_or_init(open_file).as_ref()
    }

    /// Returns renderers for the stored recipe, or `None` if its input files, which are resolved against the
    /// directory of the world file, are missing or have changed.
    fn get_renderers(&self) -> Option<&RendererPool> {
        let create_renderers = || {
            let mut recipe = self.header.parse_recipe(&self.environment).ok()?;
            recipe.files.base_directory = self.path.with_file_name("");
            Generator::new(&recipe)
                .ok()
                .filter(|generator| generator.get_input_hash() == self.header.input_hash)
                .map(RendererPool::new_shared)
        };
        self.renderers.get_or_init(create_renderers).as_deref()
    }
}

impl MarginSource for BakedMarginSource {
    fn get_readable_bounds(&self) -> Rect {
        let world_bounds = self.header.world_size.get_bounds();
        let stored_rect = self.get_file().map(|file| file.get_rect()).unwrap_or_default();
        if stored_rect.contains_rect(world_bounds) || self.get_renderers().is_some() {
            world_bounds
        } else {
            stored_rect
        }
    }

    fn read_window(&self, seed: Seed, window: Rect, layers: &[&str]) -> Result<Cow<'_, Map>> {
        if let Some(file) = self.get_file().filter(|file| file.get_rect().contains_rect(window)) {
            return file.read(window, layers, true);
        }
        match self.get_renderers() {
            Some(renderers) => renderers.read_window(seed, window, layers),
            None => Err(BakeError::WindowUnavailable { path: self.path.clone(), window }.into()),
        }
    }
}
