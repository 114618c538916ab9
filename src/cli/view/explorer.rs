//! The state of the explorer's server, and its request handlers.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use delvegen_engine::get_schema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::inspect;
use crate::cli::args::{ReadArgs, WorldArgs};
use crate::cli::error::{CommandError, Result};
use crate::cli::plan_recipe;
use crate::formats::{Export, Format, MapReader, StoredMap};
use crate::picture::{Coloring, Overlay, Picture, Zoom};
use crate::recipe::build_scale_schema;
use crate::steps::RoomKind;
use crate::theme::{Theme, Tileset};
use crate::{Error, FLOOR, Generator, Point, Recipe, Rect, Seed, Source, StepRegistry};

/// The maximum number of pixels in one picture.
const MAX_PIXELS: u64 = 1 << 24;
/// The maximum number of cells in one picture of a recipe or a save, whose cells must be generated.
const MAX_GENERATED_CELLS: u64 = 1 << 27;
/// The maximum number of cells in one picture of any other stored map.
const MAX_STORED_CELLS: u64 = 1 << 32;

/// The overrides that the user has set in the page. No field is interpreted as a file path.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ViewSettings {
    seed: Option<String>,
    /// Assignments in the syntax of `--set`.
    set: Vec<String>,
    theme: Option<String>,
    /// The index of the last step to run, or `None` for all steps.
    stage: Option<usize>,
    layer: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PictureRequest {
    settings: ViewSettings,
    window: String,
    zoom: Zoom,
    #[serde(default)]
    coloring: Coloring,
    #[serde(default)]
    overlays: Vec<Overlay>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CellRequest {
    settings: ViewSettings,
    /// The cell in the window syntax `X,Y,1x1`, because a JSON number cannot represent every coordinate.
    cell: String,
}

/// The source that was loaded for one value of [`ViewSettings`].
struct LoadedWorld {
    settings: ViewSettings,
    source: Box<dyn Source + Send>,
    /// The export options, which contain the theme override for `source`, if any.
    export: Export,
    selected_layer: String,
    layer_names: Vec<String>,
    recipe_toml: String,
    /// The window that the page shows first, or `None` for the entire world.
    initial_window: Option<Rect>,
}

pub(super) struct Explorer {
    args: WorldArgs,
    registry: StepRegistry,
    reader: MapReader,
    seed: Seed,
    is_stored_map: bool,
    /// The path of each input file, with its [`FileStamp`] at the most recent poll.
    watched_files: Vec<(PathBuf, FileStamp)>,
    /// The error with which the recipe failed to load at the most recent poll, if any.
    load_error: Option<String>,
    version: u64,
    cached_world: Option<LoadedWorld>,
}

/// The modification time and length of a file, or `None` if its metadata cannot be read.
type FileStamp = Option<(SystemTime, u64)>;

fn read_file_stamp(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Returns the JSON from which the page builds the panel of one step or table.
fn describe_table(id: &str, op: &str, schema: &Value, values: Value) -> Value {
    json!({ "id": id, "op": op, "schema": schema, "values": values })
}

/// Returns the panel of the `[variables]` of `recipe`, or `None` if it has none.
fn describe_variables(recipe: &Recipe) -> Option<Value> {
    // Without a minimum, a slider starts at 0 even for a negative value.
    let number_schema = json!({ "type": "number", "minimum": f64::MIN });
    let properties: Value = recipe.variables.keys().map(|name| (name, number_schema.clone())).collect();
    let schema = json!({ "description": "The numbers that formulas read.", "properties": properties });
    (!recipe.variables.is_empty())
        .then(|| describe_table("variables", "variables", &schema, json!(recipe.variables)))
}

impl Explorer {
    /// Creates the explorer. An invalid preset or stored map is an error. An invalid recipe file is accepted, because
    /// the explorer reloads the file when it is modified.
    pub fn new(args: &WorldArgs, read_options: &ReadArgs, registry: &StepRegistry) -> Result<Self> {
        let reader = read_options.build_reader(registry);
        let is_stored_map = Format::from_path(&args.recipe).is_ok();
        if is_stored_map {
            if let Some(flag) = args.find_recipe_flag() {
                return Err(CommandError::FlagRequiresRecipe { flag, path: args.recipe.clone() });
            }
        } else if !reader.floor_values.is_empty() {
            return Err(CommandError::FloorValuesRequireMap { path: args.recipe.clone() });
        } else {
            // This call prints the recipe's warnings. Its error is ignored, because the page shows it.
            let _ = args.load_recipe(registry).and_then(|recipe| plan_recipe(&recipe));
        }
        let seed = if is_stored_map { Seed(0) } else { args.resolve_seed()? };
        let mut explorer = Self {
            args: args.clone(),
            registry: registry.clone(),
            reader,
            seed,
            is_stored_map,
            watched_files: Vec::new(),
            load_error: None,
            version: 0,
            cached_world: None,
        };
        explorer.update_watched_files();
        if is_stored_map || !args.recipe.is_file() {
            explorer.get_or_load_world(&ViewSettings {
                layer: args.get_single_layer()?.map(Into::into),
                ..ViewSettings::default()
            })?;
        }
        Ok(explorer)
    }

    /// Records the current stamps of the recipe or map, the theme file, and the files that the recipe includes or reads.
    fn update_watched_files(&mut self) {
        let recipe = (!self.is_stored_map).then(|| self.args.load_recipe(&self.registry));
        self.load_error = recipe.as_ref().and_then(|recipe| recipe.as_ref().err()).map(ToString::to_string);
        let dependencies =
            recipe.iter().flatten().flat_map(|recipe| recipe.find_input_files().get_paths().to_vec());
        let paths = dependencies.chain([self.args.recipe.clone()]).chain(self.args.theme.clone());
        self.watched_files = paths.map(|path| (path.clone(), read_file_stamp(&path))).collect();
    }

    /// Returns a counter that is incremented whenever a watched file has changed. A change also clears the cache.
    pub fn poll_version(&mut self) -> u64 {
        // The includes of a recipe that fails to load are unknown, so it is reloaded until the result changes.
        let has_new_result = self.load_error.is_some()
            && self.load_error != self.args.load_recipe(&self.registry).err().map(|error| error.to_string());
        if has_new_result || self.watched_files.iter().any(|(path, stamp)| read_file_stamp(path) != *stamp) {
            self.version += 1;
            self.cached_world = None;
            self.update_watched_files();
        }
        self.version
    }

    /// Returns the JSON from which the page builds its controls.
    pub fn describe_recipe(&mut self) -> Result<Value> {
        let mut steps = Vec::new();
        let mut tables = Vec::new();
        let mut seed = Some(self.seed);
        let mut window = self.args.window;
        let theme = if self.is_stored_map {
            let world = self.get_or_load_world(&ViewSettings::default())?;
            let metadata = world.export.transform_source(&*world.source, Rect::default()).get_metadata()?;
            seed = metadata.get_seed();
            window = window.or(world.initial_window);
            metadata.get_theme().get_name().to_owned()
        } else {
            let recipe = self.args.load_recipe(&self.registry)?;
            for entry in &recipe.entries {
                let step = &entry.step;
                let schema = step.get_step_type().map(|step_type| step_type.get_schema()).unwrap_or_default();
                let mut table = describe_table(
                    &entry.id,
                    step.get_op(),
                    &schema,
                    step.serialize_parameters().unwrap_or_default(),
                );
                table["schema"]["properties"]["scale"] = build_scale_schema();
                table["values"]["scale"] = entry.scale.into();
                steps.push(table);
            }
            tables.extend(describe_variables(&recipe));
            for kind in &recipe.kinds {
                tables.push(describe_table(&kind.name, "kind", &get_schema::<RoomKind>(), json!(kind)));
            }
            tables.push(describe_table(
                "tileset",
                "tileset",
                &get_schema::<Tileset>(),
                json!(recipe.tileset),
            ));
            recipe.theme
        };
        Ok(json!({
            "title": self.args.recipe.file_name().map(|name| name.to_string_lossy()),
            "stored": self.is_stored_map,
            "seed": self.args.seed.clone().or(seed.map(|seed| seed.to_string())),
            "window": window.map(|window| window.to_string()),
            "layer": self.args.layer.first(),
            "theme": theme,
            "themes": Theme::iter_built_in_names().collect::<Value>(),
            "colorings": Coloring::ALL.map(|(name, _)| name),
            "overlays": Overlay::ALL.map(|(name, _)| name),
            "most_cells": self.get_cell_limit(),
            "steps": steps,
            "tables": tables,
        }))
    }

    /// Returns the bounds, layer names and recipe text of the world for `settings`.
    pub fn describe_world(&mut self, settings: &ViewSettings) -> Result<Value> {
        let LoadedWorld { source, selected_layer, layer_names, recipe_toml, .. } =
            self.get_or_load_world(settings)?;
        let bounds = source.get_bounds().intersect_rect(Rect::LIMITS);
        let bounds = [bounds.x0, bounds.y0, bounds.x1, bounds.y1].map(|coordinate| coordinate.to_string());
        Ok(json!({ "bounds": bounds, "layer": selected_layer, "layers": layer_names, "toml": recipe_toml }))
    }

    /// Returns the requested window as a PNG.
    pub fn render_picture(&mut self, request: PictureRequest) -> Result<Vec<u8>> {
        let PictureRequest { settings, window, zoom, coloring, overlays } = request;
        let window: Rect = window.parse()?;
        let picture = Picture { coloring, zoom: Some(zoom), overlays };
        let [width, height] = picture.compute_scale(window, 1)?.compute_image_size(window);
        // Each side counts as at least 512 cells, because every sector or tile that the window crosses is loaded.
        let cell_count = window.width().max(512) * window.height().max(512);
        let max_cells = self.get_cell_limit();
        if width * height > MAX_PIXELS || cell_count > max_cells {
            return Err(CommandError::ViewTooLarge {
                width,
                height,
                cell_count,
                max_pixels: MAX_PIXELS,
                max_cells,
            });
        }
        let LoadedWorld { source, export, selected_layer, .. } = self.get_or_load_world(&settings)?;
        let mut png = Vec::new();
        picture
            .encode_png(
                &export.transform_source(&**source, window),
                window,
                selected_layer,
                png::Compression::Fastest,
                &mut png,
            )
            .map_err(Error::from_stream_error(Path::new("picture")))?;
        Ok(png)
    }

    pub fn describe_cell(&mut self, request: &CellRequest) -> Result<Vec<(String, String)>> {
        let Point { x, y } = request.cell.parse::<Rect>()?.get_origin();
        let cell = Rect::new(x, y, 1, 1);
        let LoadedWorld { source, export, .. } = self.get_or_load_world(&request.settings)?;
        Ok(inspect::describe_cell(&export.transform_source(&**source, cell), cell)?)
    }

    /// Returns the maximum number of cells in one picture.
    fn get_cell_limit(&self) -> u64 {
        if Format::from_path(&self.args.recipe).is_ok_and(|format| format != Format::Save) {
            MAX_STORED_CELLS
        } else {
            MAX_GENERATED_CELLS
        }
    }

    /// Returns the cached world if it was loaded with `settings`, and otherwise loads and caches a new world.
    fn get_or_load_world(&mut self, settings: &ViewSettings) -> Result<&LoadedWorld> {
        // Only a built-in theme is accepted, because any other value would be opened as a path.
        if let Some(name) = &settings.theme {
            Theme::find_index(name)?;
        }
        let world = match self.cached_world.take() {
            Some(world) if world.settings == *settings => world,
            _ if self.is_stored_map => self.load_stored_map(settings)?,
            _ => self.load_recipe_world(settings)?,
        };
        Ok(self.cached_world.insert(world))
    }

    fn load_stored_map(&self, settings: &ViewSettings) -> Result<LoadedWorld> {
        let map = self.reader.open_map(&self.args.recipe)?;
        let metadata = map.get_metadata()?;
        let layer_names = map.list_layers().into_iter().map(|(name, _)| name.into()).collect();
        let mut theme = metadata.get_theme().clone();
        if let Some(name_or_path) = &self.args.theme {
            theme = theme.with_theme(name_or_path)?;
        }
        if let Some(name) = &settings.theme {
            theme = theme.with_theme(name)?;
        }
        let selected_layer = metadata
            .layer_table
            .find_layer(settings.layer.as_deref().unwrap_or(metadata.layer_table.get_preview_layer()))?
            .name
            .clone();
        let recipe_toml = match &map {
            StoredMap::World(world) => world.get_recipe_text().into(),
            StoredMap::Save(world) => world.get_recipe().to_toml()?,
            StoredMap::Plane(_) => String::new(),
        };
        let initial_window = Some(map.get_rect()).filter(|&rect| rect != map.get_bounds());
        Ok(LoadedWorld {
            settings: settings.clone(),
            source: Box::new(map),
            export: Export { theme: Some(Arc::new(theme)), ..Export::default() },
            selected_layer,
            layer_names,
            recipe_toml,
            initial_window,
        })
    }

    fn load_recipe_world(&self, settings: &ViewSettings) -> Result<LoadedWorld> {
        let original_recipe = self.args.load_recipe(&self.registry)?;
        let mut recipe = original_recipe.clone();
        recipe.theme = settings.theme.clone().unwrap_or(recipe.theme);
        for assignment in &settings.set {
            recipe.set(assignment)?;
        }
        if !recipe.iter_file_paths().eq(original_recipe.iter_file_paths())
            || recipe.fallback != original_recipe.fallback
        {
            return Err(CommandError::RecipeFilesChanged { path: self.args.recipe.clone() });
        }
        let recipe_toml = recipe.to_toml()?;
        let generator = Generator::new(&recipe)?;
        let (generator, selected_layer, layer_names) = match settings.stage {
            Some(step_index) => {
                let frame = generator.create_frame(step_index, settings.layer.as_deref())?;
                let frame = frame.ok_or(CommandError::NoLayerAtStage { step_index })?;
                (frame.generator, frame.layer, frame.layers)
            }
            None => {
                let layer_names: Vec<String> = generator.iter_available_layers().map(Into::into).collect();
                let layer = settings.layer.clone().filter(|layer| layer_names.contains(layer));
                let layer = layer.unwrap_or_else(|| generator.get_layer_table().get_preview_layer().into());
                recipe
                    .keep
                    .extend(layer_names.iter().filter(|&name| *name == layer || name == FLOOR).cloned());
                (generator.select_outputs(&recipe.keep, recipe.features)?, layer, layer_names)
            }
        };
        let seed = settings.seed.as_deref().map_or(self.seed, Seed::from);
        Ok(LoadedWorld {
            settings: settings.clone(),
            source: Box::new(generator.world(seed)),
            export: Export::default(),
            selected_layer,
            layer_names,
            recipe_toml,
            initial_window: None,
        })
    }
}
