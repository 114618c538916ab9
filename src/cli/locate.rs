//! The `locate` subcommand.

use clap::Args;
use serde_json::{Value, json};

use super::args::WorldArgs;
use super::error::{CommandError, Result};
use super::{plan_recipe, print_diagnostic, print_output};
use crate::formats::{Format, MapReader};
use crate::{LocateQuery, Location, Point, StepRegistry};

#[derive(Args)]
#[command(
    mut_arg("recipe", |arg| arg.value_name("RECIPE|MAP").help("A preset name, or the path of a TOML recipe, a .dlv file or a .dls file")),
    mut_arg("layer", |arg| arg.hide(true).conflicts_with("kind"))
)]
pub(super) struct LocateArgs {
    #[command(flatten)]
    world: WorldArgs,
    /// The kind of the sites, rooms or entities to find
    #[arg(long, value_name = "K")]
    kind: String,
    /// The cell from which distances are measured
    #[arg(long, value_name = "X,Y", allow_hyphen_values = true, value_parser = parse_point)]
    near: Point,
    /// The maximum number of results
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: usize,
    /// The maximum distance of a result [default: unlimited in a bounded map; otherwise 64 site spacings, or 4096 for rooms and their entities, and more if --count exceeds 64]
    #[arg(long, value_name = "CELLS")]
    max_distance: Option<u64>,
    /// Print the result as a JSON list
    #[arg(long)]
    json: bool,
}

fn parse_point(text: &str) -> Result<Point, &'static str> {
    let point = text
        .split_once(',')
        .and_then(|(x, y)| Some(Point::new(x.trim().parse().ok()?, y.trim().parse().ok()?)));
    point.ok_or("expected two integers X,Y, such as -5,7")
}

pub(super) fn run_locate(args: &LocateArgs, registry: &StepRegistry) -> Result<()> {
    let LocateArgs { world, kind, count, .. } = args;
    let query = LocateQuery::new(kind, args.near)
        .with_count(*count)
        .with_max_distance(args.max_distance)
        .with_window(world.window);
    let locations = if Format::from_path(&world.recipe).is_ok() {
        if let Some(flag) = world.find_recipe_flag() {
            return Err(CommandError::FlagRequiresRecipe { flag, path: world.recipe.clone() });
        }
        let reader = MapReader { registry: registry.clone(), ..MapReader::default() };
        reader.open_map(&world.recipe)?.locate(&query)?
    } else {
        plan_recipe(&world.load_recipe(registry)?)?.locate(world.resolve_seed()?, &query)?
    };
    if locations.len() < *count {
        print_diagnostic(format_args!(
            "note: found {} of {count} features of kind `{kind}` before the search reached the bounds of the map \
             or the distance limit, which --max-distance sets",
            locations.len()
        ));
    }
    if args.json {
        let list: Value = locations.iter().map(|location| convert_to_json(location, kind)).collect();
        print_output(format_args!("{list}\n"))
    } else {
        print_output(format_table(&locations, kind))
    }
}

fn convert_to_json(&Location { id, category, position, distance, seed }: &Location, kind: &str) -> Value {
    let mut object = json!({
        "id": id, "kind": kind, "x": position.x, "y": position.y, "distance": distance,
        "category": category.get_name(),
    });
    if let Some(seed) = seed {
        object["seed"] = seed.to_string().into();
    }
    object
}

/// Formats `locations` as right-aligned columns below a header.
fn format_table(locations: &[Location], kind: &str) -> String {
    let mut rows = vec![["id", "kind", "x", "y", "distance", "category", "seed"].map(String::from)];
    rows.extend(locations.iter().map(|&Location { id, category, position, distance, seed }| {
        [
            id.to_string(),
            kind.into(),
            position.x.to_string(),
            position.y.to_string(),
            format!("{distance:.1}"),
            category.get_name().into(),
            seed.map_or("-".into(), |seed| seed.to_string()),
        ]
    }));
    let widths: [usize; 7] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max));
    let format_row = |row: &[String; 7]| {
        let cells: Vec<String> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
        cells.join("  ") + "\n"
    };
    rows.iter().map(format_row).collect()
}
