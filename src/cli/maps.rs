//! The `generate`, `export` and `sheet` subcommands.

use std::io;
use std::path::PathBuf;

use super::args::{ExportArgs, GenerateArgs, SheetArgs, parse_or_generate_seed};
use super::error::{CommandError, Result};
use super::{bake, plan_recipe, print_diagnostic, print_output, print_report};
use crate::formats::{Export, Format};
use crate::picture::{Coloring, ContactSheet, Overlay, Picture, Zoom};
use crate::store::Bake;
use crate::{FLOOR, Generator, LayerKind, Rect, Source, StepRegistry};

/// Above this number of cells, a scaled picture is streamed from the generator instead of from a map in memory.
const MAX_IN_MEMORY_CELLS: u64 = 1 << 26;

fn detect_formats(paths: &[PathBuf]) -> Result<Vec<Format>> {
    paths.iter().map(|path| Ok(Format::from_path(path)?)).collect()
}

pub(super) fn run_generate(args: &GenerateArgs, registry: &StepRegistry) -> Result<()> {
    let formats = detect_formats(&args.output)?;
    let (world_paths, export_paths): (Vec<&PathBuf>, Vec<&PathBuf>) = args
        .output
        .iter()
        .partition(|path| Format::from_path(path).is_ok_and(|format| format == Format::World));
    let has_only_worlds = export_paths.is_empty() && !world_paths.is_empty();
    let export = args
        .export_options
        .build_export(if has_only_worlds { None } else { args.world.get_single_layer()? }, &formats)?;
    let generator = if has_only_worlds || args.frames {
        plan_recipe(&args.world.load_recipe_with_layers(registry)?)
    } else {
        args.world.build_generator(&export, &formats, registry)
    }?;
    let rect = args.world.resolve_window(&generator)?;
    if args.frames {
        let conflict = match formats.iter().position(|&format| format != Format::Png) {
            Some(index) => Some(format!("with --output {}", args.output[index].display())),
            None if formats.is_empty() => Some("without --output".into()),
            None => export.tiles.then(|| "with --tiles".into()),
        };
        if let Some(conflict) = conflict {
            return Err(CommandError::InvalidFrameOutput { conflict });
        }
        return save_frames(args, &generator, rect, &export);
    }
    if !export_paths.is_empty() {
        export.check_outputs(&generator.world(0), rect, &export_paths)?;
    }
    for path in &world_paths {
        generator.get_layer_table().inputs.check_output(path)?;
    }
    let seed = args.world.resolve_seed()?;
    warn_if_out_of_bounds(rect, generator.size().get_bounds());
    if rect.count_cells() > MAX_IN_MEMORY_CELLS
        && export.picture.zoom.is_some()
        && formats.iter().all(|format| matches!(format, Format::Png | Format::World))
    {
        export.save_files(&generator.world(seed), rect, &export_paths)?;
    } else if !has_only_worlds {
        let map = export.generate_window(&generator, seed, rect, &formats)?;
        print_report(map.read(rect, &[], map.rect() != rect)?.report());
        if export_paths.is_empty() {
            export.print_layer(&map, rect, io::stdout().lock())?;
        } else {
            export.save_files(&map, rect, &export_paths)?;
        }
    }
    for path in world_paths {
        let generator = Generator::new(&args.world.load_recipe_with_layers(registry)?)?;
        bake::bake_with_progress(Bake::new(&generator, seed).with_window(rect), path, false)?;
    }
    Ok(())
}

/// Writes one picture for each step, as `NAME-01-ID.png` and so on. All paths are validated before any is written.
fn save_frames(args: &GenerateArgs, generator: &Generator, rect: Rect, export: &Export) -> Result<()> {
    let mut frames = Vec::new();
    for (step_index, (id, _)) in generator.get_recipe().iter_steps().enumerate() {
        let Some(frame) = generator.create_frame(step_index, export.layer.as_deref())? else { continue };
        let is_field = frame.generator.layers().any(|layer| layer == (&frame.layer, LayerKind::Field));
        let value_range = export.value_range.filter(|_| is_field);
        let mut export = Export { layer: Some(frame.layer), value_range, ..export.clone() };
        if !frame.layers.iter().any(|layer| layer == FLOOR) {
            export.picture.coloring = Coloring::Layer;
            export.picture.overlays.retain(|&overlay| overlay != Overlay::Distance);
        }
        // Links, doors, entities and sites modify no cells, so the frames of their steps require overlays.
        if export.picture.overlays.is_empty() && generator.has_features() {
            export.picture.overlays = vec![
                Overlay::Splits,
                Overlay::Links,
                Overlay::Doors,
                Overlay::Entities,
                Overlay::Locks,
                Overlay::Sites,
            ];
        }
        // An explicit zoom selects the colour renderer, which shows field values outside 0 to 1 as a gradient.
        if is_field && export.picture == Picture::default() {
            export.picture.zoom = Some(Zoom::Enlarge(1));
        }
        let id = id.replace(|character: char| !character.is_alphanumeric() && character != '_', "-");
        let get_frame_path = |path: &PathBuf| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{:02}-{id}.png", step_index + 1));
            path.with_file_name(name)
        };
        let paths: Vec<PathBuf> = args.output.iter().map(get_frame_path).collect();
        export.check_outputs(&frame.generator.world(0), rect, &paths)?;
        frames.push((frame.generator, export, paths));
    }
    let seed = args.world.resolve_seed()?;
    warn_if_out_of_bounds(rect, generator.size().get_bounds());
    for (generator, export, paths) in frames {
        export.save_files(&generator.world(seed), rect, &paths)?;
        for path in &paths {
            print_output(format_args!("{}\n", path.display()))?;
        }
    }
    Ok(())
}

pub(super) fn run_export(args: &ExportArgs, registry: &StepRegistry) -> Result<()> {
    let map = args.read_options.build_reader(registry).open_map(&args.map)?;
    let formats = detect_formats(&args.output)?;
    let window = args.window.unwrap_or(map.get_rect());
    let metadata = map.get_metadata()?;
    let inputs = metadata.layer_table.inputs.with_paths([&args.map].into_iter().chain(&args.theme));
    for path in &args.output {
        inputs.check_output(path)?;
    }
    let theme = args.theme.as_ref().map(|theme| metadata.get_theme().with_theme(theme)).transpose()?;
    let export = Export {
        theme: theme.map(Into::into),
        ..args.export_options.build_export(args.layer.as_deref(), &formats)?
    };
    window.check_window_available(metadata.world_bounds, map.get_bounds(), args.map.display())?;
    export.save_files(&map, window, &args.output)?;
    warn_if_out_of_bounds(window, map.get_bounds());
    Ok(())
}

pub(super) fn run_sheet(args: &SheetArgs, registry: &StepRegistry) -> Result<()> {
    let mut recipe = args.world.load_recipe(registry)?;
    let layer = args.world.get_single_layer()?;
    recipe.keep.extend(layer.map(Into::into));
    let generator = plan_recipe(&recipe)?;
    // A random seed is reduced to six digits, so that its label fits under the map.
    let first_seed = parse_or_generate_seed(args.world.seed.as_deref(), |random| random % 1_000_000)?;
    let endless_window = generator.size().get_bounds().intersect_rect(Rect::new(0, 0, 256, 256));
    let window = args.world.window.or(generator.size().rect()).unwrap_or(endless_window);
    let mut sheet = ContactSheet::new(first_seed, args.count, window);
    sheet.layer = layer.map(Into::into);
    sheet.picture = args.picture.to_picture();
    let failures = sheet.save_png(&generator, &args.output)?;
    if let Some((seed, error)) = failures.first() {
        print_diagnostic(format_args!(
            "{} of {} seeds produced no map, and are labelled `failed`. The first is seed {seed}: {error}",
            failures.len(),
            args.count
        ));
    }
    Ok(())
}

fn warn_if_out_of_bounds(window: Rect, bounds: Rect) {
    if !bounds.contains_rect(window) {
        print_diagnostic(format_args!(
            "note: the window {window} extends outside the map bounds {bounds}, \
             where planes are wall and other layers are 0"
        ));
    }
}
