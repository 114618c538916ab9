//! The `batch`, `solve` and `scenarios` subcommands.

use std::convert::identity;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use delvegen_core::paths::{self, Moves};

use super::args::{ReadArgs, WorldArgs, parse_or_generate_seed};
use super::error::{CommandError, Result};
use super::export_args::ExportOptionArgs;
use super::{create_progress_bar, format_count, print_adjustments, print_diagnostic, print_output};
use crate::files::{InputFiles, has_extension};
use crate::formats::{self, Format};
use crate::{Batch, BatchDestination, StepRegistry};

#[derive(Args)]
pub(super) struct BatchArgs {
    #[command(flatten)]
    world: WorldArgs,
    /// Number of maps to write
    #[arg(long, value_name = "N")]
    count: u64,
    /// The output path: a .npy file, or a new or empty directory
    #[arg(short, long, value_name = "FILE.npy|DIR")]
    output: PathBuf,
    /// The index of the first map, for dividing a batch among machines [default: 0]
    #[arg(long, value_name = "I", conflicts_with = "unique")]
    first: Option<u64>,
    /// Skip each map that duplicates an earlier map
    #[arg(long)]
    unique: bool,
    /// For an array, pack eight cells into each byte, as numpy.packbits does
    #[arg(long, conflicts_with_all = ["format", "scenarios"])]
    packed: bool,
    /// For a directory, the format of each map: png, npy, txt, csv, map, json, tmx, tmj or ldtk [default: png, or map with --scenarios]
    #[arg(long, value_name = "EXT")]
    format: Option<Format>,
    /// For a directory, write a .scen file with this number of start and goal pairs for each map
    #[arg(long, value_name = "N")]
    scenarios: Option<usize>,
    /// The relative sizes of the train, validation and test splits
    #[arg(long, value_name = "A,B,C", default_value = "80,10,10", value_parser = parse_splits)]
    splits: [u32; 3],
    /// Allow the rotations and mirror images of a map to be in different splits
    #[arg(long)]
    split_orientations: bool,
    /// Add path_length and detour to the manifest; computing them takes longer than generating the maps
    #[arg(long)]
    measures: bool,
    #[command(flatten)]
    export_options: ExportOptionArgs,
}

fn parse_splits(text: &str) -> Result<[u32; 3], &'static str> {
    let numbers: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("expected three non-negative integers, such as 80,10,10")
}

#[derive(Args)]
pub(super) struct SolveArgs {
    /// A .map, .dlv, .png, .npy, .txt or .csv file
    map: PathBuf,
    #[command(flatten)]
    read_options: ReadArgs,
    /// A MovingAI scenario file
    #[arg(value_name = "FILE.scen")]
    scenarios: PathBuf,
    /// The movement model: `octile` (diagonal moves cost sqrt 2 and cannot cut corners) or `four`
    #[arg(long, default_value = "octile")]
    moves: Moves,
}

#[derive(Args)]
pub(super) struct ScenariosArgs {
    /// A .map, .dlv, .png, .npy, .txt or .csv file
    map: PathBuf,
    #[command(flatten)]
    read_options: ReadArgs,
    /// Number of start and goal pairs to write
    #[arg(long, value_name = "N")]
    count: usize,
    /// The path of the output file
    #[arg(short, long, value_name = "FILE.scen")]
    output: PathBuf,
    /// Generate a multi-agent set: random pairs with distinct starts and distinct goals
    #[arg(long)]
    agents: bool,
    /// The seed: an integer, or any text, which is hashed [default: random, and printed]
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = NonEmptyStringValueParser::new())]
    seed: Option<String>,
}

impl BatchArgs {
    /// Returns an array destination if `--output` is a `.npy` file, and otherwise a directory destination.
    fn resolve_destination(&self) -> Result<BatchDestination<'_>> {
        let path = self.output.as_path();
        if has_extension(path, "npy") && !path.is_dir() {
            if self.format.is_some() || self.scenarios.is_some() {
                let flag = if self.format.is_some() { "--format" } else { "--scenarios" };
                return Err(CommandError::FlagRequiresDirectory { flag, path: path.into() });
            }
            return Ok(BatchDestination::Array { path, packed: self.packed });
        }
        if self.packed {
            return Err(CommandError::PackedRequiresArray { path: path.into() });
        }
        let default_format = if self.scenarios.is_some() { Format::MovingAi } else { Format::Png };
        let format = self.format.unwrap_or(default_format);
        Ok(BatchDestination::Directory { path, format, scenarios: self.scenarios.unwrap_or(0) })
    }
}

pub(super) fn run_batch(args: &BatchArgs, registry: &StepRegistry) -> Result<()> {
    let destination = args.resolve_destination()?;
    let formats = [destination.get_format()];
    let export = args.export_options.build_export(args.world.get_single_layer()?, &formats)?;
    let generator = Batch::add_floor_layer(args.world.build_generator(&export, &formats, registry)?);
    let batch = Batch {
        window: Some(args.world.resolve_window(&generator)?),
        first: args.first.unwrap_or(0),
        unique: args.unique,
        splits: args.splits,
        split_orientations: args.split_orientations,
        path_measures: args.measures,
        export,
        ..Batch::new(args.world.resolve_seed()?, args.count)
    };
    let bar = create_progress_bar("generating", args.count);
    let start_time = Instant::now();
    let result = batch.write_files(&generator, destination, |map_count| bar.set_position(map_count));
    bar.finish_and_clear();
    let summary = result?;
    let seconds = start_time.elapsed().as_secs_f64();
    if summary.relaxed_map_count > 0 {
        print_diagnostic(format_args!(
            "rules relaxed in {} maps, which are flagged in the manifest: {}",
            summary.relaxed_map_count,
            summary.report.relaxed.join(", ")
        ));
    }
    print_adjustments(&summary.report);
    if summary.duplicate_count > 0 {
        print_diagnostic(format_args!("skipped {} duplicates", summary.duplicate_count));
    }
    let rate = format_count(args.count as f64 / seconds);
    print_output(format_args!(
        "generated {} maps in {seconds:.2} s, {rate} maps/s: {}\n",
        args.count,
        args.output.display()
    ))
}

pub(super) fn run_solve(args: &SolveArgs, registry: &StepRegistry) -> Result<()> {
    let solution = formats::solve_scenarios(
        &args.read_options.build_reader(registry),
        &args.map,
        &args.scenarios,
        args.moves,
    )?;
    if let Some(warning) = solution.warning {
        print_diagnostic(format_args!("warning: {warning}"));
    }
    print_output(solution.lengths.iter().map(|length| format!("{length:.8}\n")).collect::<String>())
}

pub(super) fn run_scenarios(args: &ScenariosArgs, registry: &StepRegistry) -> Result<()> {
    InputFiles::default().with_paths([&args.map]).check_output(&args.output)?;
    let floor = args.read_options.build_reader(registry).read_floor(&args.map)?;
    let seed = parse_or_generate_seed(args.seed.as_deref(), identity)?;
    let generate_scenarios =
        if args.agents { paths::generate_agent_scenarios } else { paths::generate_scenarios };
    let map_name = args.map.file_name().unwrap_or_default().to_string_lossy();
    let scenarios = generate_scenarios(&floor, args.count, seed)?;
    Ok(formats::save_scenarios(&scenarios, &map_name, floor.rect(), &args.output)?)
}
