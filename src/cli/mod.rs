//! The `delvegen` command. It parses arguments and calls the library, and contains no generation logic.

mod args;
mod bake;
mod bench;
mod completions;
mod datasets;
mod error;
mod export_args;
mod hints;
mod inspect;
mod locate;
mod maps;
mod view;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use args::{Cli, Command};
use clap::Parser;
use delvegen_dungeon::features::Report;
use error::{CommandError, EXIT_SUCCESS, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{Error, Generator, Recipe, SimdLevel, StepRegistry};

/// Runs the command line `args`, and returns its exit code: 0 for success, 1 if a valid request failed, and 2 if
/// the arguments or the recipe are invalid.
pub fn run_command(args: impl IntoIterator<Item = OsString>) -> u8 {
    run_command_with_registry(args, &StepRegistry::new())
}

/// Runs `args` as [`run_command`] does, with the custom steps of `registry` available in every subcommand and in the
/// explorer. The first item of `args` is the program name.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     let registry = delvegen::StepRegistry::new();
///     delvegen::cli::run_command_with_registry(std::env::args_os(), &registry).into()
/// }
/// ```
pub fn run_command_with_registry(
    args: impl IntoIterator<Item: Into<OsString> + Clone>,
    registry: &StepRegistry,
) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    match dispatch_command(cli, registry) {
        Ok(()) => EXIT_SUCCESS,
        Err(error) if error.is_broken_pipe() => EXIT_SUCCESS,
        Err(error) => {
            print_diagnostic(format_args!("error: {}", error.format_with_hint()));
            error.get_exit_code()
        }
    }
}

/// Validates the environment, and runs the subcommand in a thread pool of the requested size.
fn dispatch_command(cli: Cli, registry: &StepRegistry) -> Result<()> {
    if let Ok(name) = std::env::var(SimdLevel::ENVIRONMENT_VARIABLE)
        && !name.is_empty()
        && let Err(error) = name.parse::<SimdLevel>()
    {
        return Err(CommandError::InvalidSimdLevel { message: error.to_string() });
    }
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cli.threads.unwrap_or(0).into())
        .build()
        .map_err(CommandError::ThreadPool)?;
    pool.install(|| match cli.command {
        Command::Generate(args) => maps::run_generate(&args, registry),
        Command::Bake(args) => bake::run_bake(&args, registry),
        Command::Merge(args) => bake::run_merge(&args),
        Command::Export(args) => maps::run_export(&args, registry),
        Command::Check(args) => inspect::run_check(&args, registry),
        Command::Locate(args) => locate::run_locate(&args, registry),
        Command::Batch(args) => datasets::run_batch(&args, registry),
        Command::Solve(args) => datasets::run_solve(&args, registry),
        Command::Scenarios(args) => datasets::run_scenarios(&args, registry),
        Command::Bench(args) => bench::run_bench(&args, registry),
        Command::Presets { name } => inspect::run_presets(name.as_deref()),
        Command::Explain(args) => {
            print_output(Generator::new(&args.load_recipe_with_layers(registry)?)?.explain_plan(args.window))
        }
        Command::Sheet(args) => maps::run_sheet(&args, registry),
        Command::View(args) => view::run_view(&args, registry),
        Command::Completions { shell } => print_output(completions::generate_script(shell)),
        Command::Schema { map: true, .. } => {
            print_output(format_args!("{:#}\n", crate::formats::build_map_schema()))
        }
        Command::Schema { markdown: true, .. } => print_output(crate::build_step_reference(registry)),
        Command::Schema { .. } => print_output(format_args!("{:#}\n", crate::build_schema(registry))),
    })
}

/// Writes `text` to standard output.
fn print_output(text: impl Display) -> Result<()> {
    Ok(write!(io::stdout().lock(), "{text}").map_err(Error::from_io_error(Path::new("standard output")))?)
}

/// Writes `line` and a newline to standard error, and ignores write errors.
fn print_diagnostic(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Creates the generator for `recipe`, and prints its warnings.
fn plan_recipe(recipe: &Recipe) -> Result<Generator> {
    let generator = Generator::new(recipe)?;
    for warning in generator.collect_warnings() {
        print_diagnostic(format_args!("warning: {warning}"));
    }
    Ok(generator)
}

fn print_report(report: &Report) {
    if !report.relaxed.is_empty() {
        print_diagnostic(format_args!("relaxed: {}", report.relaxed.join(", ")));
    }
    print_adjustments(report);
}

fn print_adjustments(report: &Report) {
    for adjustment in &report.adjusted {
        print_diagnostic(format_args!("adjusted: {adjustment}"));
    }
}

/// Creates a progress bar on standard error, which is visible only in a terminal.
fn create_progress_bar(label: &str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{label} {{wide_bar}} {{percent}}%, {{eta}} remaining"));
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Formats `count` with a magnitude suffix if it is at least one million, as in `4.29 billion`.
fn format_count(count: f64) -> String {
    let units = [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")];
    match units.into_iter().find(|&(unit, _)| count >= unit) {
        Some((unit, name)) => format!("{:.2} {name}", count / unit),
        None if count < 100.0 && count.fract() != 0.0 => format!("{count:.2}"),
        None => format!("{count:.0}"),
    }
}
