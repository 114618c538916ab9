//! The subcommands and their flags. The doc comments in this file are the command's help text.

use std::convert::identity;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand};
use rand::TryRng;

use super::datasets::{BatchArgs, ScenariosArgs, SolveArgs};
use super::error::{CommandError, Result};
use super::export_args::{ExportOptionArgs, PictureArgs};
use super::locate::LocateArgs;
use super::{plan_recipe, print_diagnostic};
use crate::formats::{Export, Format, MapReader};
use crate::store::Shard;
use crate::{Generator, Recipe, Rect, Seed, Size, StepRegistry};

/// Generates 2D tile worlds: endless, connected, and deterministic across machines.
#[derive(Parser)]
#[command(name = "delvegen", version, after_help = "Try: delvegen generate cave --seed 1")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Number of worker threads [default: one per CPU core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Generate one map, or a window of a world
    Generate(GenerateArgs),
    /// Write a world of any size to a .dlv file, with bounded memory use
    Bake(BakeArgs),
    /// Merge the shards of a bake into one .dlv file
    Merge(MergeArgs),
    /// Convert a stored map, or a window of it, to another format
    Export(ExportArgs),
    /// Verify a stored map, and count its floor cells and regions
    Check(CheckArgs),
    /// List the sites, rooms or entities of one kind that are nearest to a cell
    Locate(LocateArgs),
    /// Write many maps to one .npy array or a directory, with a manifest
    Batch(BatchArgs),
    /// Print the shortest path length for each row of a scenario file, or `inf` if there is no path
    Solve(SolveArgs),
    /// Write a scenario file of start and goal pairs with their shortest path lengths
    Scenarios(ScenariosArgs),
    /// Draw the maps of consecutive seeds in a grid, each labelled with its seed
    Sheet(SheetArgs),
    /// Explore a recipe or a stored map in the browser
    View(ViewArgs),
    /// Measure a recipe's generation speed in memory, with a new seed for each map
    Bench(BenchArgs),
    /// List the presets, or print the recipe of one as TOML
    Presets {
        /// The name of the preset to print
        name: Option<String>,
    },
    /// Show a recipe's execution plan: each step's reach, the halo and the memory use
    Explain(WorldArgs),
    /// Print a shell completion script; the bash script also completes presets and themes
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of recipes
    Schema {
        /// Print a Markdown reference of every step and parameter instead
        #[arg(long)]
        markdown: bool,
        /// Print the JSON Schema of .json maps instead
        #[arg(long, conflicts_with = "markdown")]
        map: bool,
    },
}

#[derive(Args, Clone)]
pub(super) struct WorldArgs {
    /// A preset name or the path of a TOML recipe
    pub recipe: PathBuf,
    /// The seed: an integer, or any text, which is hashed [default: random, and printed]
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = NonEmptyStringValueParser::new())]
    pub seed: Option<String>,
    /// The world's size in cells; either side may be `endless`
    #[arg(long, value_name = "WxH", allow_hyphen_values = true)]
    pub size: Option<Size>,
    /// Restrict the output to this rectangle, in world coordinates
    #[arg(long, value_name = "X,Y,WxH", allow_hyphen_values = true)]
    pub window: Option<Rect>,
    /// The difficulty level, which selects among the recipe's tiers
    #[arg(long, value_name = "N")]
    pub level: Option<u32>,
    /// The index of the storey to generate, from 0
    #[arg(long, value_name = "N")]
    pub storey: Option<u32>,
    /// A built-in theme (cave, castle, forest, desert, snow), or a TOML file of styles
    #[arg(long, value_name = "NAME|FILE")]
    pub theme: Option<PathBuf>,
    /// Override a parameter of the step or room kind with that id; repeatable
    #[arg(long, value_name = "ID.PARAM=VALUE")]
    pub set: Vec<String>,
    /// The layer to generate, or a tile layer such as tiles.wall; repeatable for a .dlv [default: floor, or the recipe's `keep`]
    #[arg(long, value_name = "NAME")]
    pub layer: Vec<String>,
}

#[derive(Args)]
pub(super) struct GenerateArgs {
    #[command(flatten)]
    pub world: WorldArgs,
    /// A .png, .npy, .txt, .csv, .map, .json, .tmx, .tmj, .ldtk or .dlv file; repeatable [default: print the map to standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    /// Write a picture after each step: with -o NAME.png, as NAME-01-ID.png and so on
    #[arg(long)]
    pub frames: bool,
    #[command(flatten)]
    pub export_options: ExportOptionArgs,
}

#[derive(Args)]
pub(super) struct SheetArgs {
    #[command(flatten)]
    pub world: WorldArgs,
    /// Number of consecutive seeds, starting at --seed
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub count: u64,
    /// The path of the output picture
    #[arg(short, long, value_name = "FILE.png")]
    pub output: PathBuf,
    #[command(flatten)]
    pub picture: PictureArgs,
}

#[derive(Args)]
#[command(mut_arg("recipe", |arg| arg.value_name("RECIPE|MAP").help("A preset name, or the path of a TOML recipe or a stored map")))]
pub(super) struct ViewArgs {
    #[command(flatten)]
    pub world: WorldArgs,
    #[command(flatten)]
    pub read_options: ReadArgs,
    /// The port to listen on, at 127.0.0.1 [default: any free port]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
}

#[derive(Args)]
pub(super) struct BakeArgs {
    #[command(flatten)]
    pub world: WorldArgs,
    /// The path of the output file
    #[arg(short, long, value_name = "WORLD.dlv")]
    pub output: PathBuf,
    /// Keep a finished file of the same bake, and fail instead of replacing a different bake
    #[arg(long)]
    pub resume: bool,
    /// Bake only shard I of N, counting from 0; `merge` combines the shards
    #[arg(long, value_name = "I/N", requires = "seed")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub(super) struct MergeArgs {
    /// The paths of all shard files, in any order
    #[arg(value_name = "SHARD", required = true)]
    pub shards: Vec<PathBuf>,
    /// The path of the output file
    #[arg(short, long, value_name = "WORLD.dlv")]
    pub output: PathBuf,
}

#[derive(Args)]
pub(super) struct ExportArgs {
    /// A .dlv, .dls, .png, .npy, .txt, .csv or .map file
    pub map: PathBuf,
    /// A .png, .npy, .txt, .csv, .map, .json, .tmx, .tmj or .ldtk file; repeatable
    #[arg(short, long, value_name = "FILE", required = true)]
    pub output: Vec<PathBuf>,
    /// Restrict the output to this rectangle, in world coordinates
    #[arg(long, value_name = "X,Y,WxH", allow_hyphen_values = true)]
    pub window: Option<Rect>,
    /// The layer to write, or a tile layer such as tiles.wall [default: floor, or else the first layer]
    #[arg(long, value_name = "NAME")]
    pub layer: Option<String>,
    /// Override the map's theme with a built-in theme or a TOML file of styles
    #[arg(long, value_name = "NAME|FILE")]
    pub theme: Option<PathBuf>,
    #[command(flatten)]
    pub read_options: ReadArgs,
    #[command(flatten)]
    pub export_options: ExportOptionArgs,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    /// A .dlv, .dls, .png, .npy, .txt, .csv or .map file
    pub map: PathBuf,
    #[command(flatten)]
    pub read_options: ReadArgs,
    /// Also report every measure; this loads the entire map into memory
    #[arg(long)]
    pub measures: bool,
    /// The plane whose cells and regions are counted [default: floor]
    #[arg(long, value_name = "NAME")]
    pub layer: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct BenchArgs {
    #[command(flatten)]
    pub world: WorldArgs,
    /// The duration of the measurement, in seconds
    #[arg(long, default_value_t = 1.0)]
    pub seconds: f64,
    /// Also collect the lists of rooms, doors and entities
    #[arg(long)]
    pub features: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct ReadArgs {
    /// The symbols, numbers or #rrggbb colours to read as floor, if the map is ambiguous; repeatable
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    floor_values: Vec<String>,
}

impl ReadArgs {
    pub fn build_reader(&self, registry: &StepRegistry) -> MapReader {
        fn split_list(list: &str) -> Vec<&str> {
            if list == "," { vec![list] } else { list.split(',').collect() }
        }
        let mut reader =
            MapReader::with_floor_values(self.floor_values.iter().flat_map(|list| split_list(list)));
        reader.registry = registry.clone();
        reader
    }
}

impl WorldArgs {
    /// Loads the recipe, and applies every override flag except `--layer`.
    pub fn load_recipe(&self, registry: &StepRegistry) -> Result<Recipe> {
        let mut recipe = Recipe::open_with_registry(&self.recipe, registry)?;
        if let Some(level) = self.level {
            recipe = recipe.at_level(level)?;
        }
        recipe.storey = self.storey.unwrap_or(recipe.storey);
        if let Some(theme) = &self.theme {
            recipe.set_theme(theme)?;
        }
        recipe.size = self.size.unwrap_or(recipe.size);
        for assignment in &self.set {
            recipe.set(assignment)?;
        }
        Ok(recipe)
    }

    /// Calls [`Self::load_recipe`], and replaces the recipe's `keep` with the `--layer` values if there are any.
    pub fn load_recipe_with_layers(&self, registry: &StepRegistry) -> Result<Recipe> {
        let mut recipe = self.load_recipe(registry)?;
        if !self.layer.is_empty() {
            recipe.keep.clone_from(&self.layer);
        }
        Ok(recipe)
    }

    /// Returns the `--layer` value, or an error if the flag was repeated.
    pub fn get_single_layer(&self) -> Result<Option<&str>> {
        if self.layer.len() > 1 {
            return Err(CommandError::MultipleLayers { layers: self.layer.clone() });
        }
        Ok(self.layer.first().map(String::as_str))
    }

    /// Creates a generator for the layers and features that `export` requires to write `formats`.
    pub fn build_generator(
        &self,
        export: &Export,
        formats: &[Format],
        registry: &StepRegistry,
    ) -> Result<Generator> {
        let mut recipe = self.load_recipe(registry)?;
        export.configure_recipe(&mut recipe, formats);
        plan_recipe(&recipe)
    }

    /// Returns `--window`, or else the bounds of the world. An endless world without a window is an error.
    pub fn resolve_window(&self, generator: &Generator) -> Result<Rect> {
        self.window.or(generator.size().rect()).ok_or(CommandError::EndlessWorld)
    }

    /// Returns the first flag that changes the generated cells, and so cannot apply to a stored map.
    pub fn find_recipe_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--seed", self.seed.is_some()),
            ("--size", self.size.is_some()),
            ("--level", self.level.is_some()),
            ("--storey", self.storey.is_some()),
            ("--set", !self.set.is_empty()),
        ];
        flags.into_iter().find_map(|(flag, is_present)| is_present.then_some(flag))
    }

    pub fn parse_seed(&self) -> Option<Seed> {
        self.seed.as_deref().map(Seed::from)
    }

    /// Returns `--seed`, or else generates a random seed and prints it.
    pub fn resolve_seed(&self) -> Result<Seed> {
        parse_or_generate_seed(self.seed.as_deref(), identity)
    }
}

/// Parses `text` as a seed. If `text` is `None`, applies `reduce` to a random number, and prints and returns that seed.
pub(super) fn parse_or_generate_seed(text: Option<&str>, reduce: fn(u64) -> u64) -> Result<Seed> {
    if let Some(text) = text {
        return Ok(text.into());
    }
    let seed = Seed(reduce(rand::rngs::SysRng.try_next_u64().map_err(CommandError::RandomSeed)?));
    print_diagnostic(format_args!("seed: {seed}"));
    Ok(seed)
}
