//! The flags that control how a map is exported.

use clap::Args;

use super::error::{CommandError, Result};
use crate::formats::{Export, Format};
use crate::picture::{Coloring, Overlay, Picture, Zoom};

#[derive(Args)]
#[command(next_help_heading = "Pictures")]
pub(super) struct PictureArgs {
    /// Draw a .png with the tileset's tiles, and add the tile layers to a .json
    #[arg(long, conflicts_with = "color")]
    tiles: bool,
    /// Colour the floor by `room` or by `region`
    #[arg(long, value_name = "BY", value_parser = parse_coloring)]
    color: Option<Coloring>,
    /// Overlays to draw on top of the cells: any of splits, links, route, doors, entities, locks, ids, kinds, distance,
    /// sites, roads, rivers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    overlay: Vec<Overlay>,
    /// Pixels per cell, such as 8, or a fraction such as 1/64 for an overview
    #[arg(long, value_name = "N|1/N")]
    scale: Option<Zoom>,
    /// Use the largest scale at which neither side exceeds this number of pixels
    #[arg(long, value_name = "PIXELS", conflicts_with = "scale", value_parser = clap::value_parser!(u32).range(1..))]
    fit: Option<u32>,
}

#[derive(Args)]
pub(super) struct ExportOptionArgs {
    #[command(flatten)]
    picture: PictureArgs,
    /// The field values that map to black and to white in a .png [default: 0,1]
    #[arg(long, value_name = "MIN,MAX", allow_hyphen_values = true, value_parser = parse_range)]
    value_range: Option<[f64; 2]>,
    #[command(flatten)]
    geometry_args: GeometryArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Geometry")]
struct GeometryArgs {
    /// Add collision rectangles to a .tmx or .tmj; to a .json, also add outlines, walkable rectangles and markers
    #[arg(long)]
    geometry: bool,
    /// The side of a cell in the geometry of a .json [default: 1]
    #[arg(long, value_name = "UNITS", requires = "geometry")]
    cell_size: Option<f64>,
    /// In the geometry of a .json, measure y upward from the bottom of the map
    #[arg(long, requires = "geometry")]
    y_up: bool,
    /// Flip the map vertically before writing it, in any format
    #[arg(long)]
    flip_y: bool,
}

impl PictureArgs {
    pub fn to_picture(&self) -> Picture {
        let coloring = if self.tiles { Coloring::Tiles } else { self.color.unwrap_or_default() };
        Picture { coloring, zoom: self.scale.or(self.fit.map(Zoom::Fit)), overlays: self.overlay.clone() }
    }
}

impl ExportOptionArgs {
    /// Returns the export options for `layer`, or an error if an option applies to none of `formats`.
    pub fn build_export(&self, layer: Option<&str>, formats: &[Format]) -> Result<Export> {
        let GeometryArgs { geometry, cell_size, y_up, flip_y } = self.geometry_args;
        let export = Export {
            layer: layer.map(Into::into),
            picture: self.picture.to_picture(),
            tiles: self.picture.tiles,
            geometry,
            cell_size,
            y_up,
            flip_y,
            value_range: self.value_range,
            theme: None,
        };
        export.check_options(formats)?;
        Ok(export)
    }
}

/// Parses `--color`. Clap prints the error itself, so the hint is included here.
fn parse_coloring(text: &str) -> Result<Coloring, String> {
    text.parse::<Coloring>().map_err(|error| CommandError::Library(error).format_with_hint())
}

fn parse_range(text: &str) -> Result<[f64; 2], &'static str> {
    let bounds = text
        .split_once(',')
        .and_then(|(min, max)| Some([min.trim().parse().ok()?, max.trim().parse().ok()?]));
    bounds.ok_or("expected two numbers, such as 0,64")
}
