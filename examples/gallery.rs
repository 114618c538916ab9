//! Renders every preset, and each recipe of `docs/levels.md`, into `docs/images`, and writes `docs/gallery.md`.

use std::error::Error;
use std::path::{Path, PathBuf};

use delvegen::formats::Export;
use delvegen::picture::{Overlay, Picture, Zoom};
use delvegen::{Generator, LocateQuery, Map, Point, Preset, Recipe, Rect};

/// The maximum width and height in pixels. Each picture is scaled by the largest integer factor that fits.
const MAX_IMAGE_SIDE: u32 = 520;

fn main() -> Result<(), Box<dyn Error>> {
    let docs_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let mut page = String::from(
        "# Gallery\n\nEvery preset with seed 1, drawn by `cargo run --example gallery`, which scales each to fit and adds\n`--overlay entities,locks` to the small ones.\nEach name links to its recipe.\n",
    );
    for preset in Preset::ALL {
        let name = preset.name;
        let generator = Generator::preset(name)?;
        let window_side = match name {
            "maze-world" => 129,
            "overworld" | "underworld" | "cave-varied" => 512,
            "catacomb-world" => 1024,
            "cavern-world" => 2048,
            "continents" => 16384,
            _ => 256,
        };
        let window = generator.size().rect().unwrap_or(Rect::new(0, 0, window_side, window_side));
        let corner_map = generator.window(1, Rect::new(0, 0, 1, 1))?;
        let (layer_name, _) = corner_map
            .layers()
            .last()
            .ok_or_else(|| format!("preset `{name}` has no layers: expected at least one"))?;
        save_picture(
            &generator.select_outputs(&[layer_name], true)?.window(1, window)?,
            layer_name,
            Zoom::Fit(MAX_IMAGE_SIDE),
            docs_directory.join(format!("images/{name}.png")),
        )?;

        let window_option =
            if generator.size().rect().is_some() { String::new() } else { format!(" --window {window}") };
        let layer_option =
            if layer_name == delvegen::FLOOR { String::new() } else { format!(" --layer {layer_name}") };
        page += &format!("\n## [`{name}`](../presets/{name}.toml)\n\n{}\n\n", preset.summary());
        page += &format!(
            "    delvegen generate {name} --seed 1{window_option}{layer_option} -o {name}.png\n\n![{name}](images/{name}.png)\n"
        );
    }
    let continents = Generator::preset("continents")?;
    let village = continents.locate(1, &LocateQuery::new("village", Point::new(8192, 8192)))?[0].position;
    for (name, radius) in [("region", 780), ("village", 130)] {
        let map = continents.window(
            1,
            Rect::new(village.x - radius, village.y - radius, 2 * radius as u64, 2 * radius as u64),
        )?;
        save_picture(
            &map,
            "biome",
            Zoom::Fit(MAX_IMAGE_SIDE),
            docs_directory.join(format!("images/continents-{name}.png")),
        )?;
    }
    let levels_page = std::fs::read_to_string(docs_directory.join("levels.md"))?;
    let recipes = levels_page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
    for (recipe_number, text) in (1..).zip(recipes.filter(|text| text.contains("[[step]]"))) {
        let mut recipe: Recipe = text.parse()?;
        recipe.keep = vec!["cells".into()];
        let storey_count = if text.contains("stairs") { 3 } else { 1 };
        for storey in 0..storey_count {
            recipe.storey = storey;
            let path = docs_directory.join(format!("images/level-{recipe_number}-{storey}.png"));
            save_picture(&Generator::new(&recipe)?.generate(1)?, "cells", Zoom::Enlarge(6), path)?;
        }
    }
    let dungeon_map = Generator::preset("dungeon-keys")?.generate(1)?;
    Export { tiles: true, ..Export::default() }.save(
        &dungeon_map,
        Rect::new(28, 36, 50, 36),
        docs_directory.join("images/tiles.png"),
    )?;
    let picture = Picture {
        zoom: Some(Zoom::Enlarge(6)),
        overlays: Overlay::ALL.map(|(_, overlay)| overlay).into(),
        ..Picture::default()
    };
    Export { picture, ..Export::default() }.save(
        &dungeon_map,
        dungeon_map.rect(),
        docs_directory.join("images/overlays.png"),
    )?;
    Ok(std::fs::write(docs_directory.join("gallery.md"), page)?)
}

/// Saves a picture of `layer` to `path`, with entities as dots and locked doors in the colour of keys unless it is shrunk.
fn save_picture(map: &Map, layer: &str, zoom: Zoom, path: PathBuf) -> delvegen::Result<()> {
    let is_overview = map.rect().width() > MAX_IMAGE_SIDE.into();
    let overlays = if is_overview { Vec::new() } else { vec![Overlay::Entities, Overlay::Locks] };
    let picture = Picture { zoom: Some(zoom), overlays, ..Picture::default() };
    Export { layer: Some(layer.into()), picture, ..Export::default() }.save(map, map.rect(), path)
}
