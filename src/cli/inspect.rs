//! The `check` and `presets` subcommands.

use serde_json::json;

use super::args::CheckArgs;
use super::error::Result;
use super::{print_diagnostic, print_output};
use crate::formats::StoredMap;
use crate::{FLOOR, Field, Measure, Preset, Source, StepRegistry, Survey, limits};

pub(super) fn run_check(args: &CheckArgs, registry: &StepRegistry) -> Result<()> {
    let map = args.read_options.build_reader(registry).open_map(&args.map)?;
    let mut report = json!({ "width": map.get_rect().width(), "height": map.get_rect().height() });
    if let StoredMap::World(world) = &map {
        world.verify_integrity()?;
    }
    let is_too_large_to_count = matches!(&map, StoredMap::Save(world) if world.get_bounds().count_cells() > limits::MAX_CHECKED_SAVE_CELLS);
    if is_too_large_to_count {
        report = json!({});
        print_diagnostic(format_args!(
            "note: the save's world is endless or exceeds {} cells, so it is too large to count; \
             use `export --window`, and run `check` on its output",
            limits::MAX_CHECKED_SAVE_CELLS
        ));
    } else if let Some(layer) = args.layer.as_deref().or(map.get_layer_kind(FLOOR).is_ok().then_some(FLOOR)) {
        let counts = map.count_regions(layer)?;
        report["floor_cells"] = counts.floor_cells.into();
        report["regions"] = counts.regions.into();
        if args.measures {
            Field::check_size(map.get_rect())?;
            let loaded_map = map.read_window(layer, map.get_rect())?;
            let mut survey = Survey::from_floor(loaded_map.plane(layer)?)?;
            for measure in Measure::ALL {
                let value = survey.compute_measure(measure);
                report[measure.get_name()] =
                    if measure.is_count() { (value as u64).into() } else { value.into() };
            }
        }
    } else {
        print_diagnostic("note: the map has no layer `floor`, so no cells or regions are counted");
    }
    if let StoredMap::World(world) = &map {
        report["origin"] = json!([world.get_rect().x0, world.get_rect().y0]);
    }
    if let Some(seed) = map.get_metadata()?.get_seed() {
        report["seed"] = seed.to_string().into();
        report["layers"] = map.list_layers().into_iter().map(|(name, _)| name).collect();
        if let StoredMap::Save(world) = &map {
            let [changed_count, damaged_count] = world.edited_cells();
            report["changed_cells"] = changed_count.into();
            report["damaged_cells"] = damaged_count.into();
            report["edited_window"] = world.compute_edited_bounds().map(|rect| rect.to_string()).into();
        }
        report["checksums"] = "ok".into();
    }
    if args.json {
        return print_output(format_args!("{report}\n"));
    }
    for (key, value) in report.as_object().into_iter().flatten() {
        match value.as_str() {
            Some(text) => print_output(format_args!("{key}: {text}\n"))?,
            None => print_output(format_args!("{key}: {value}\n"))?,
        }
    }
    Ok(())
}

/// Prints the recipe of the preset `name`, or lists all presets if `name` is `None`.
pub(super) fn run_presets(name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        return print_output(Preset::find_by_name(name)?.toml);
    }
    for preset in Preset::ALL {
        print_output(format_args!("{:16}{}\n", preset.name, preset.summary()))?;
    }
    Ok(())
}
