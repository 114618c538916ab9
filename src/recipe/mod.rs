//! Recipes, which specify the size of a world and the steps that generate it.

mod dungeon_tables;
mod environment;
mod fallback;
mod files;
mod include;
mod parse;
mod presets;
mod rebase;
mod require;
mod revision;
mod schema;
mod schema_validation;
mod serialize;
mod settings;
mod size;
mod themes;
mod tiers;
mod unresolved_names;
mod validate;
mod variables;

use std::collections::BTreeMap;

use delvegen_dungeon::level::DeclaredNames;
use delvegen_engine::{PlanError, SharedState, StepEntry};
pub(crate) use environment::Environment;
pub use fallback::Fallback;
pub(crate) use files::FileBundle;
use files::RecipeFiles;
pub use presets::Preset;
pub(crate) use revision::{FIRST_REVISION, LATEST_REVISION};
pub(crate) use schema::build_scale_schema;
pub use schema::{build_schema, build_step_reference};
pub use size::Size;
use tiers::{DifficultyLevels, Tier};

use crate::steps::{RoomKind, Step};
use crate::theme::{Style, Tileset};
use crate::{ArgumentError, Error, Material, Requirement, Result, SourceLocation};

/// A step of a recipe, with its id, its mask, its scale and its location in the source text.
#[derive(Clone, Debug)]
pub(crate) struct RecipeEntry {
    pub id: String,
    pub step: Step,
    /// The name of the plane whose set cells the step may modify.
    pub mask: Option<String>,
    /// The distance between the samples of the step's layers, in cells.
    pub scale: u32,
    location: SourceLocation,
}

impl RecipeEntry {
    pub fn to_step_entry(&self) -> StepEntry {
        StepEntry { id: self.id.clone(), step: self.step.clone(), mask: self.mask.clone(), scale: self.scale }
    }
}

/// The specification of a world. It is parsed from TOML, loaded from a preset, or built with [`Self::step`].
///
/// ```
/// use delvegen::steps::{Automaton, Border, Connect, Fill};
/// use delvegen::{Generator, Recipe, Size};
///
/// let recipe = Recipe::new(Size::new(80, 60))
///     .step(Fill { wall: 0.48.into(), ..Default::default() })
///     .step(Automaton { iterations: 4, ..Default::default() })
///     .step(Border::default())
///     .step(Connect::default());
/// let map = Generator::new(&recipe)?.generate(7)?;
/// assert!(map.floor()?.count() > 1000);
/// # Ok::<(), delvegen::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The width and height of the world.
    pub size: Size,
    /// The names of the output layers, which generated maps and bakes contain.
    pub keep: Vec<String>,
    /// The named numbers that formulas read. Each is finite, and its name is an identifier other than `x`, `y` and `pi`.
    pub variables: BTreeMap<String, f64>,
    /// The materials that steps can paint. A cell stores the index of its material in this list.
    pub materials: Vec<Material>,
    /// The required ranges of the map's measures. A map outside any range is regenerated from a derived seed.
    pub requirements: Vec<Requirement>,
    /// The maximum number of attempts to meet `requirements`.
    pub tries: u32,
    /// The room kinds and their rules.
    pub kinds: Vec<RoomKind>,
    /// The difficulty curve, as `[fraction, difficulty]` points. The fraction is a room's path length from the
    /// entrance, divided by the longest such length.
    pub difficulty: Vec<[f64; 2]>,
    /// The rules to relax and the replacements to use if every attempt violates a rule.
    pub fallback: Fallback,
    /// The zero-based index of the storey to generate. Storeys are independent, except that their `stairs` align.
    pub storey: u32,
    /// The name of the built-in theme that `styles` extends.
    pub theme: String,
    /// The styles that are appended to those of the theme.
    pub styles: Vec<Style>,
    /// The atlas layout and autotiling parameters.
    pub tileset: Tileset,
    /// Whether generated maps include their [features](crate::Map::features). Generation is faster without them.
    pub features: bool,
    /// The revision of the generation rules, if the recipe specifies one.
    pub(crate) revision: Option<u32>,
    pub(crate) entries: Vec<RecipeEntry>,
    pub(crate) levels: DifficultyLevels,
    origin: RecipeOrigin,
    pub(crate) files: RecipeFiles,
    environment: Environment,
}

/// Metadata about the source text that a recipe was parsed from.
#[derive(Clone, Debug, Default)]
struct RecipeOrigin {
    /// The path of the file or the name of the preset, for error messages.
    source: Option<String>,
    /// The value of `keep` in the source text. [`Recipe::keep`] may have been changed since.
    declared_layers: Vec<String>,
    /// Whether the text has the key `theme`. A theme file without it leaves the recipe's theme unchanged.
    has_theme_key: bool,
    /// The location of each room kind, by index.
    kind_locations: BTreeMap<usize, SourceLocation>,
    /// The location of the key `revision`.
    revision_location: SourceLocation,
}

impl Recipe {
    /// Appends `step`, with its op as its id.
    #[must_use]
    pub fn step(self, step: impl Into<Step>) -> Self {
        let step = step.into();
        self.with_named_step(step.clone().get_op(), step)
    }

    /// Appends `step` with an explicit `id`. Ids must be unique, so a second step with the same op needs one.
    #[must_use]
    pub fn with_named_step(mut self, id: &str, step: impl Into<Step>) -> Self {
        let step = step.into();
        if let Some(step_type) = step.get_step_type() {
            self.environment.registry = self.environment.registry.with_step_type(step_type);
        }
        self.entries.push(RecipeEntry {
            id: id.into(),
            step,
            mask: None,
            scale: 1,
            location: SourceLocation::default(),
        });
        self
    }

    /// Restricts the last step to the set cells of the layer named `plane`.
    #[must_use]
    pub fn with_mask(mut self, plane: &str) -> Self {
        if let Some(entry) = self.entries.last_mut() {
            entry.mask = Some(plane.into());
        }
        self
    }

    /// Makes the last step coarse: its layers have one sample for every `scale` x `scale` cells. The range is 1 to
    /// [`MAX_SCALE`](crate::limits::MAX_SCALE).
    #[must_use]
    pub fn with_scale(mut self, scale: u32) -> Self {
        if let Some(entry) = self.entries.last_mut() {
            entry.scale = scale;
        }
        self
    }

    /// Returns the recipe for the difficulty level `level`. It applies every tier whose `from` is at most `level`,
    /// in ascending order, and keeps only the rows of `spawn` tables whose `levels` include `level`.
    ///
    /// # Errors
    ///
    /// Returns an error if a different level has already been applied, or if an override of a tier is invalid.
    pub fn at_level(mut self, level: u32) -> Result<Self> {
        if let Some(applied) = self.levels.applied.filter(|&applied| applied != level) {
            let expected = format!(
                "{applied}, because the recipe is already at level {applied}; reload it to apply another level"
            );
            return Err(ArgumentError::new_invalid_value("level", level, expected).into());
        }
        if !self.levels.tiers.is_empty() {
            self.levels.is_used = true;
            self.levels.other_entity_kinds = self.collect_spawned_kinds().into_iter().collect();
        }
        let mut tiers = std::mem::take(&mut self.levels.tiers);
        tiers.sort_by_key(|tier| tier.from);
        for Tier { overrides, location, .. } in tiers.into_iter().filter(|tier| tier.from <= level) {
            for (id, parameter, value) in overrides {
                self.set_parameter(&id, &parameter, value).map_err(|message| {
                    SourceLocation { step: Some(id.clone()), ..location.clone() }.into_error(message)
                })?;
            }
        }
        for entry in &mut self.entries {
            if let Some(step) = entry.step.with_difficulty_level(level) {
                self.levels.is_used = true;
                entry.step = step;
            }
        }
        self.levels.applied = Some(level);
        Ok(self)
    }

    /// Iterates over the id and the step of each entry, in order.
    pub fn iter_steps(&self) -> impl ExactSizeIterator<Item = (&str, &Step)> {
        self.entries.iter().map(|entry| (entry.id.as_str(), &entry.step))
    }

    pub(crate) fn get_environment(&self) -> &Environment {
        &self.environment
    }

    /// Returns the distinct ops of this recipe and its fallback recipe that are not in the step registry.
    pub(crate) fn list_unregistered_ops(&self) -> Vec<String> {
        let fallback = self.fallback.recipe.as_ref().and_then(|path| self.open_named_recipe(path).ok());
        let steps = self.iter_steps().chain(fallback.iter().flat_map(Self::iter_steps)).map(|(_, step)| step);
        let ops: std::collections::BTreeSet<&str> =
            steps.filter(|step| step.get_step_type().is_none()).map(Step::get_op).collect();
        ops.into_iter().map(Into::into).collect()
    }

    /// Returns the shared state in which each step has declared its files and names.
    fn collect_declarations(&self) -> SharedState {
        let mut state = SharedState::default();
        for entry in &self.entries {
            entry.step.declare_state(&entry.id, &mut state);
        }
        state
    }

    fn collect_declared_names(&self) -> DeclaredNames {
        std::mem::take(self.collect_declarations().get_value_or_default())
    }

    /// Converts a planning error to a recipe error with the file and line of its step.
    pub(crate) fn locate_error(&self, PlanError { step_id, error }: PlanError) -> Error {
        self.get_location(self.entries.iter().find(|entry| Some(&entry.id) == step_id.as_ref()))
            .into_error(error.to_string())
    }

    /// Converts an error of the engine, and adds the file and line if it is a planning error.
    pub(crate) fn convert_error(&self, error: delvegen_engine::Error) -> Error {
        match error {
            delvegen_engine::Error::Plan(error) => self.locate_error(error),
            other => other.into(),
        }
    }

    /// Returns the source location of `entry`, or that of the whole recipe if it is `None`.
    pub(crate) fn get_location(&self, entry: Option<&RecipeEntry>) -> SourceLocation {
        let SourceLocation { source, line, .. } =
            entry.map(|entry| entry.location.clone()).unwrap_or_default();
        SourceLocation {
            source: source.or_else(|| self.origin.source.clone()),
            line,
            step: entry.map(|entry| entry.id.clone()),
        }
    }
}

/// Formats the file and the line of `location`, for a message that is reported at another location.
fn format_location(location: &SourceLocation) -> String {
    location.to_string().trim_end_matches(": ").into()
}
