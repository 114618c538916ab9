//! [`Map`]: the layers and features of one window of a world.

mod derived;
mod locate;
mod margin_source;
mod source;

use std::sync::{Arc, LazyLock};

use delvegen_core::ArgumentError;
use delvegen_core::grid::{
    BitPlane, Canvas, Field, Layer, LayerDescriptor, LayerKind, Materials, PaletteKind, Slot,
};
use delvegen_dungeon::features::{Features, Report, ReportEntry};
pub(crate) use delvegen_dungeon::level::ROOM;
pub(crate) use locate::SearchArea;
pub use locate::{FeatureCategory, LocateQuery, Location};
pub(crate) use margin_source::{MarginSource, add_margin};
pub use source::Source;

use crate::files::InputFiles;
use crate::theme::Theme;
use crate::{Error, FLOOR, Rect, Result, Seed};

/// The descriptors of the layers in a canvas, with their theme and input files.
#[derive(Clone, Debug, Default)]
pub(crate) struct LayerTable {
    pub layers: Arc<[LayerDescriptor]>,
    /// The theme, or `None` for the default theme.
    pub theme: Option<Arc<Theme>>,
    /// The files that the layers were read from, which no output may overwrite.
    pub inputs: InputFiles,
}

impl LayerTable {
    /// Returns the layer called `name`, or an error that lists the valid names.
    pub fn find_layer(&self, name: &str) -> Result<&LayerDescriptor> {
        let layer = self.layers.iter().find(|layer| layer.name == name);
        layer.ok_or_else(|| {
            ArgumentError::new_unknown_name("layer", name, self.iter_layer_kinds().map(|(name, _)| name))
                .into()
        })
    }

    /// Returns a table of only the layers in `names`, without duplicates, or an error if a name is unknown.
    pub fn select_layers<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut layers = Vec::new();
        for name in names {
            let layer = self.find_layer(name)?;
            if !layers.contains(layer) {
                layers.push(layer.clone());
            }
        }
        Ok(Self { layers: layers.into(), ..self.clone() })
    }

    /// Iterates over the name and kind of each layer.
    pub fn iter_layer_kinds(&self) -> impl ExactSizeIterator<Item = (&str, LayerKind)> {
        self.layers.iter().map(|layer| (layer.name.as_str(), layer.kind))
    }

    /// Returns the name of the layer to display by default. See [`Map::get_preview_layer`].
    pub fn get_preview_layer(&self) -> &str {
        let get_sort_key = |layer: &&LayerDescriptor| {
            (!layer.has_recipe_materials(), layer.palette_kind != PaletteKind::Classes, layer.name != FLOOR)
        };
        self.layers.iter().min_by_key(get_sort_key).map_or(FLOOR, |layer| &layer.name)
    }

    pub fn iter_slots(&self) -> impl Iterator<Item = Slot> {
        self.layers.iter().flat_map(LayerDescriptor::iter_slots)
    }
}

/// The named layers and the features of one rectangle of a world.
#[derive(Clone, Debug, Default)]
pub struct Map {
    pub(crate) rect: Rect,
    /// The bounds of the world.
    pub(crate) world_bounds: Rect,
    /// If the map is flipped vertically, the sum of a row's y in the map and its y in the world.
    pub(crate) flip_row_sum: Option<i64>,
    pub(crate) margin_source: Option<Arc<dyn MarginSource>>,
    pub(crate) layer_table: LayerTable,
    pub(crate) canvas: Canvas,
    pub(crate) seed: Option<Seed>,
    pub(crate) features: Features,
    pub(crate) report: Report,
    /// The entries from which `report` is built, each with the rectangle of the world that it applies to.
    pub(crate) report_entries: Vec<(Rect, ReportEntry)>,
}

impl Map {
    /// Returns the rectangle that the map covers.
    pub fn rect(&self) -> Rect {
        self.rect
    }

    /// Returns the seed that the map was generated from, or `None` if it was read from a file without one, such
    /// as an image.
    pub fn get_seed(&self) -> Option<Seed> {
        self.seed
    }

    /// Returns the map's rooms, corridors, doors and entities.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Returns the report of the rules that were relaxed and the values that were adjusted to generate the map.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Returns the theme, which defines the appearance of cells and entities.
    pub fn get_theme(&self) -> &Theme {
        static DEFAULT_THEME: LazyLock<Theme> = LazyLock::new(Theme::default);
        self.layer_table.theme.as_deref().unwrap_or_else(|| &DEFAULT_THEME)
    }

    /// Returns the plane `floor`, whose set cells are passable.
    ///
    /// # Errors
    ///
    /// Returns an error if the map has no such layer.
    pub fn floor(&self) -> Result<&BitPlane> {
        self.plane(FLOOR)
    }

    /// Returns the plane called `name`.
    ///
    /// # Errors
    ///
    /// Returns an error if the map has no such layer, or if it is not a plane.
    pub fn plane(&self, name: &str) -> Result<&BitPlane> {
        match self.layer(name)? {
            Layer::Plane(plane) => Ok(plane),
            other => Err(create_kind_error(name, other.get_kind(), LayerKind::Plane)),
        }
    }

    /// Returns the field called `name`.
    ///
    /// # Errors
    ///
    /// Returns an error if the map has no such layer, or if it is not a field.
    pub fn field(&self, name: &str) -> Result<&Field> {
        match self.layer(name)? {
            Layer::Field(field) => Ok(field),
            other => Err(create_kind_error(name, other.get_kind(), LayerKind::Field)),
        }
    }

    /// Returns the material layer called `name`.
    ///
    /// # Errors
    ///
    /// Returns an error if the map has no such layer, or if it is not a material layer.
    pub fn materials(&self, name: &str) -> Result<Materials<'_>> {
        match self.layer(name)? {
            Layer::Materials(materials) => Ok(materials),
            other => Err(create_kind_error(name, other.get_kind(), LayerKind::Materials)),
        }
    }

    /// Returns the layer called `name`, of any kind.
    ///
    /// # Errors
    ///
    /// Returns an error if the map has no such layer.
    pub fn layer(&self, name: &str) -> Result<Layer<'_>> {
        Ok(self.resolve_layer(self.layer_table.find_layer(name)?))
    }

    /// Iterates over the layers, each with its name.
    pub fn layers(&self) -> impl Iterator<Item = (&str, Layer<'_>)> {
        self.layer_table.layers.iter().map(|layer| (layer.name.as_str(), self.resolve_layer(layer)))
    }

    /// Returns the name of the layer to display by default. In order of preference, that is a layer of the recipe's
    /// materials, a layer of cell classes, `floor`, or the first layer.
    pub fn get_preview_layer(&self) -> &str {
        self.layer_table.get_preview_layer()
    }

    /// Rebuilds `report` from the `report_entries` whose rectangle overlaps the map.
    pub(crate) fn rebuild_report(&mut self) {
        self.report.clear_entries();
        for (rect, entry) in &self.report_entries {
            if rect.overlaps_rect(self.rect) {
                self.report.add_entry(entry);
            }
        }
    }

    /// Returns the layer of the canvas that `descriptor` refers to.
    fn resolve_layer<'a>(&'a self, descriptor: &'a LayerDescriptor) -> Layer<'a> {
        let LayerDescriptor { kind, indices, palette, .. } = descriptor;
        match kind {
            LayerKind::Plane => Layer::Plane(&self.canvas.planes[indices.start]),
            LayerKind::Field => Layer::Field(&self.canvas.fields[indices.start]),
            LayerKind::Materials => {
                Layer::Materials(Materials { planes: &self.canvas.planes[indices.clone()], palette })
            }
        }
    }
}

fn create_kind_error(name: &str, actual: LayerKind, expected: LayerKind) -> Error {
    ArgumentError::new_invalid_value(
        "layer",
        format!("{name:?}"),
        format!("a {expected}, but it is a {actual}"),
    )
    .into()
}

impl From<BitPlane> for Map {
    /// Creates a map whose only layer is `floor`.
    fn from(floor: BitPlane) -> Self {
        let layers = [LayerDescriptor {
            name: FLOOR.into(),
            kind: LayerKind::Plane,
            indices: 0..1,
            palette: Arc::default(),
            palette_kind: PaletteKind::Recipe,
        }]
        .into();
        let table = LayerTable { layers, ..LayerTable::default() };
        Self {
            rect: floor.rect(),
            world_bounds: floor.rect(),
            layer_table: table,
            canvas: Canvas { planes: vec![floor], fields: Vec::new() },
            ..Self::default()
        }
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.layers().eq(other.layers()) && self.features == other.features
    }
}
