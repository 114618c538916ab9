//! Resolves the key `include`, by applying each included file or preset to one flat recipe.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::parse::{Parser, UnknownOpPolicy};
use super::rebase::TABLE_PATH_KEYS;
use super::{Environment, Preset, Recipe, Size};
use crate::text::decode_text;
use crate::{Result, SourceLocation, limits};

/// The identity of a recipe's text, which is the same for every path to one file.
#[derive(Clone, PartialEq)]
enum SourceId {
    Text,
    Preset(&'static str),
    /// The canonical path.
    File(PathBuf),
}

/// A file, a preset or a string that contains a recipe.
struct RecipeSource {
    id: SourceId,
    /// The path or the preset, for error messages.
    name: Option<String>,
    text: String,
    /// The directory that its paths are relative to, itself relative to that of the outermost recipe.
    directory: PathBuf,
}

impl RecipeSource {
    fn from_preset(Preset { name, toml }: Preset) -> Self {
        let id = SourceId::Preset(name);
        Self { id, name: Some(format!("preset {name}")), text: toml.into(), directory: PathBuf::new() }
    }

    fn read_file(path: &Path, directory: PathBuf) -> io::Result<Self> {
        // Decoding UTF-16 and CRLF shrinks the text by up to 4 times, so a file that is truncated at `max_bytes`
        // still exceeds the limit afterwards.
        let max_bytes = 4 * (limits::MAX_RECIPE_BYTES + 2);
        let mut bytes = Vec::new();
        File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
        // A pipe has no canonical path.
        let id = SourceId::File(path.canonicalize().unwrap_or_else(|_| path.into()));
        Ok(Self { id, name: Some(path.display().to_string()), text: decode_text(&bytes).into(), directory })
    }
}

impl Environment {
    /// Parses `text`. The files that it includes are relative to the working directory.
    pub fn parse_recipe(&self, text: &str) -> Result<Recipe> {
        let source =
            RecipeSource { id: SourceId::Text, name: None, text: text.into(), directory: PathBuf::new() };
        compose_recipe(self.create_recipe(Size::ENDLESS), &source)
    }

    pub fn parse_preset(&self, name: &str) -> Result<Recipe> {
        let source = RecipeSource::from_preset(Preset::find_by_name(name)?);
        compose_recipe(self.create_recipe(Size::ENDLESS), &source)
    }

    pub fn read_recipe(&self, path: &Path) -> Result<Recipe> {
        let source = RecipeSource::read_file(path, PathBuf::new()).map_err(|error| {
            SourceLocation { source: Some(path.display().to_string()), ..SourceLocation::default() }
                .into_error(error.to_string())
        })?;
        let mut recipe = self.create_recipe(Size::ENDLESS);
        recipe.files.base_directory = path.parent().unwrap_or(path).into();
        recipe.files.source_files = recipe.files.source_files.with_paths([path]);
        compose_recipe(recipe, &source)
    }

    /// Returns the preset of that name if there is one, and otherwise reads the file.
    pub fn open_recipe(&self, path: &Path) -> Result<Recipe> {
        match path.to_str() {
            Some(name) if is_preset_name(name, path) => self.parse_preset(name),
            _ => self.read_recipe(path),
        }
    }
}

/// Returns whether `name`, which as a file would be `path`, denotes a preset or a misspelled one.
fn is_preset_name(name: &str, path: &Path) -> bool {
    let is_bare_name = Path::new(name).extension().is_none() && Path::new(name).components().count() == 1;
    Preset::find_by_name(name).is_ok() || is_bare_name && !path.is_file()
}

/// Applies `source`, and everything that it includes, to the empty `recipe`.
fn compose_recipe(mut recipe: Recipe, source: &RecipeSource) -> Result<Recipe> {
    recipe.origin.source.clone_from(&source.name);
    let mut composer = Composer {
        recipe,
        chain: Vec::new(),
        included_ids: Vec::new(),
        byte_count: source.text.len() as u64,
        tier_directories: Vec::new(),
    };
    composer.apply_source(source)?;
    // A tier may override a step of a later file, so its paths are known only now.
    composer.recipe.rebase_tiers(&composer.tier_directories);
    composer.recipe.finish_parsing()
}

/// The state of a depth-first traversal of the include graph.
struct Composer {
    recipe: Recipe,
    /// The id and the name of each source that is being applied, outermost first.
    chain: Vec<(SourceId, Option<String>)>,
    included_ids: Vec<SourceId>,
    /// The total length of the texts.
    byte_count: u64,
    /// The [directory](RecipeSource::directory) of each tier of `recipe`.
    tier_directories: Vec<PathBuf>,
}

impl Composer {
    /// Applies the includes of `source`, and then its own keys.
    fn apply_source(&mut self, source: &RecipeSource) -> Result<()> {
        let registry = self.recipe.environment.registry.clone();
        let parser = Parser::new(&source.text, source.name.clone(), &registry, UnknownOpPolicy::Reject);
        let document = parser.parse_document()?;
        self.chain.push((source.id.clone(), source.name.clone()));
        for (name, location) in parser.list_includes(&document)? {
            let included = self
                .open_include(source, &name)
                .map_err(|message| location.into_error(format!("cannot include {name:?}: {message}")))?;
            if let Some(included) = included {
                self.apply_source(&included)?;
            }
        }
        self.chain.pop();

        let first_step = self.recipe.entries.len();
        parser.apply_document(&document, &mut self.recipe)?;
        self.tier_directories.resize(self.recipe.levels.tiers.len(), source.directory.clone());
        let path_keys = TABLE_PATH_KEYS.into_iter().filter(|&(table, key)| {
            document.get(table).is_some_and(|table| table.get_ref().get(key).is_some())
        });
        let location = SourceLocation { source: source.name.clone(), ..SourceLocation::default() };
        if let Err(message) = self.recipe.rebase_paths(first_step, path_keys, &source.directory) {
            return Err(location.into_error(message));
        }
        if matches!(source.id, SourceId::File(_))
            && source.text.contains(char::REPLACEMENT_CHARACTER)
            && self.recipe.to_toml()?.contains(char::REPLACEMENT_CHARACTER)
        {
            return Err(location.into_error(
                "a key or a value contains bytes that are not valid UTF-8; save the file as UTF-8",
            ));
        }
        Ok(())
    }

    /// Reads the source that `parent` includes as `name`. Returns `None` if it has already been applied.
    fn open_include(&mut self, parent: &RecipeSource, name: &str) -> Result<Option<RecipeSource>, String> {
        let source = self.read_include(parent, name)?;
        if self.chain.iter().any(|(id, _)| *id == source.id) {
            return Err(format!("the includes form a cycle: {}", self.format_chain(&source)));
        }
        if self.included_ids.contains(&source.id) {
            return Ok(None);
        }
        if self.chain.len() > limits::MAX_INCLUDE_DEPTH {
            return Err(format!(
                "the depth of includes exceeds the limit of {}: {}",
                limits::MAX_INCLUDE_DEPTH,
                self.format_chain(&source)
            ));
        }
        self.included_ids.push(source.id.clone());
        if self.included_ids.len() > limits::MAX_INCLUDES {
            return Err(format!(
                "the number of included recipes exceeds the limit of {}",
                limits::MAX_INCLUDES
            ));
        }
        self.byte_count += source.text.len() as u64;
        if self.byte_count > limits::MAX_RECIPE_BYTES {
            return Err(format!(
                "the total text of the recipe and its includes exceeds the limit of {} bytes",
                limits::MAX_RECIPE_BYTES
            ));
        }
        Ok(Some(source))
    }

    /// Reads the preset or the file `name`, and records a file as an input of the recipe.
    fn read_include(&mut self, parent: &RecipeSource, name: &str) -> Result<RecipeSource, String> {
        let relative_path: PathBuf =
            parent.directory.join(name).components().filter(|&part| part != Component::CurDir).collect();
        let files = &mut self.recipe.files;
        let path = files.base_directory.join(&relative_path);
        if matches!(parent.id, SourceId::Preset(_)) || is_preset_name(name, &path) {
            return Preset::find_by_name(name)
                .map(RecipeSource::from_preset)
                .map_err(|error| error.to_string());
        }
        let format_error = |error: io::Error| format!("{}: {error}", path.display());
        // Reading a pipe or a device could block.
        if !path.metadata().map_err(format_error)?.is_file() {
            return Err(format!("{} is not a regular file", path.display()));
        }
        files.source_files = files.source_files.with_paths([&path]);
        let directory = relative_path.parent().unwrap_or(&relative_path).into();
        RecipeSource::read_file(&path, directory).map_err(format_error)
    }

    /// Returns the names of the sources from the outermost to `last`.
    fn format_chain(&self, last: &RecipeSource) -> String {
        let names = self.chain.iter().map(|(_, name)| name).chain([&last.name]);
        names.filter_map(Option::as_deref).collect::<Vec<_>>().join(" -> ")
    }
}
