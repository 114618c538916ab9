//! The `bake` and `merge` subcommands.

use std::path::Path;
use std::time::Instant;

use indicatif::HumanBytes;

use super::args::{BakeArgs, MergeArgs};
use super::error::{CommandError, Result};
use super::{create_progress_bar, format_count, plan_recipe, print_diagnostic, print_output, print_report};
use crate::StepRegistry;
use crate::store::{self, Bake};

/// The length of the progress bar, to which the completed fraction is scaled.
const PROGRESS_STEPS: u32 = 1 << 30;

pub(super) fn run_merge(args: &MergeArgs) -> Result<()> {
    let start_time = Instant::now();
    let summary = store::merge_shards(&args.shards, &args.output)?;
    let seconds = start_time.elapsed().as_secs_f64();
    print_output(format_args!(
        "merged {} shards in {seconds:.2} s: {} ({})\n",
        args.shards.len(),
        args.output.display(),
        HumanBytes(summary.file_length)
    ))
}

pub(super) fn run_bake(args: &BakeArgs, registry: &StepRegistry) -> Result<()> {
    let generator = plan_recipe(&args.world.load_recipe_with_layers(registry)?)?;
    let rect = args.world.resolve_window(&generator)?;
    let seed = if args.resume && args.world.seed.is_none() {
        Bake::find_resumable_seed(&args.output)
            .ok_or_else(|| CommandError::MissingResumeSeed { path: args.output.clone() })?
    } else if let (None, Some(seed)) = (&args.world.seed, Bake::find_interrupted_seed(&args.output)) {
        // Reuse the interrupted bake's seed, because a new random seed would invalidate its completed tiles.
        print_diagnostic(format_args!("seed: {seed}"));
        seed
    } else {
        args.world.resolve_seed()?
    };
    bake_with_progress(
        Bake::new(&generator, seed).with_window(rect).with_shard(args.shard),
        &args.output,
        args.resume,
    )
}

/// Writes `bake` to `path` while showing a progress bar, and then prints a summary.
pub(super) fn bake_with_progress(bake: Bake<'_>, path: &Path, should_resume: bool) -> Result<()> {
    let bar = create_progress_bar("baking", PROGRESS_STEPS.into());
    let start_time = Instant::now();
    let result = bake
        .with_resume(should_resume)
        .with_progress({
            let bar = bar.clone();
            move |fraction| bar.set_position((fraction * f64::from(PROGRESS_STEPS)) as u64)
        })
        .run(path);
    bar.finish_and_clear();
    let summary = result?;
    let seconds = start_time.elapsed().as_secs_f64();
    print_report(&summary.report);
    if summary.resumed_cell_count > 0 {
        print_diagnostic(format_args!(
            "resumed: {} cells were reused from an earlier run",
            format_count(summary.resumed_cell_count as f64)
        ));
    } else if should_resume {
        print_diagnostic("note: --resume found no reusable tiles, so every cell was generated");
    }
    let generated_cells = (summary.cell_count - summary.resumed_cell_count) as f64;
    // The file is complete, so a failure to print the summary is not an error.
    let _ = print_output(format_args!(
        "baked {} cells in {seconds:.2} s, {} cells/s: {} ({})\n",
        format_count(generated_cells),
        format_count(generated_cells / seconds),
        path.display(),
        HumanBytes(summary.file_length)
    ));
    Ok(())
}
