//! Exports a window of a source to files or to a stream.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use delvegen_core::grid::{PaletteKind, check_layer_size};
use delvegen_core::memory;

use super::transformed::TransformedSource;
use super::{BandCallback, Format, LayerStream, atlas_file, json, npy, text};
#[cfg(feature = "editors")]
use super::{ldtk, tiled};
use crate::files::Durability;
use crate::geometry::CoordinateSystem;
use crate::map::ROOM;
use crate::picture::{Coloring, Overlay, Picture};
use crate::theme::Theme;
use crate::tiles::{Atlas, TileLayer, Tiler};
use crate::{
    Error, ExportError, FLOOR, Generator, Layer, LayerKind, Map, Recipe, Rect, Result, Seed, Size, Source,
    files, limits,
};

/// The maximum size in bits of a band that is read into memory. A band always has at least one row.
pub(crate) const MAX_BAND_BITS: u64 = 1 << 27;

/// The options of an export, with the methods that run it. Setting an option that no output uses is an error.
///
/// ```
/// use delvegen::Generator;
/// use delvegen::formats::Export;
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("level.tmx");
/// let level = Generator::preset("dungeon-keys")?.generate(1)?;
/// Export { geometry: true, ..Export::default() }.save(&level, level.rect(), path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Export {
    /// The layer to write in single-layer formats. The default is `floor`, or the first layer if there is no `floor`.
    /// `tiles.ground`, `tiles.wall`, `tiles.prop` and `tiles.effect` select final tile ids.
    pub layer: Option<String>,
    /// The rendering options for a `.png`. With the defaults, the file stores the raw values of the layer.
    pub picture: Picture,
    /// Whether a `.json` includes the tile layers, and a `.png` is rendered with tiles.
    pub tiles: bool,
    /// Whether a `.json` includes geometry, and a Tiled map includes collision rectangles.
    pub geometry: bool,
    /// The side length of a cell in the geometry of a `.json`. The default is 1.
    pub cell_size: Option<f64>,
    /// Whether the y axis of that geometry points up, from the bottom edge of a bounded world or otherwise from y = 0.
    pub y_up: bool,
    /// Whether the window is flipped vertically before it is written.
    pub flip_y: bool,
    /// The field values that map to black and white in a `.png`; values outside this range are clamped. If it is
    /// `None`, the range is 0 to 1, and a value outside it is an error.
    pub value_range: Option<[f64; 2]>,
    /// A theme that overrides the theme of the source.
    pub theme: Option<Arc<Theme>>,
}

/// The arguments that every format writer receives.
#[derive(Clone, Copy)]
pub(super) struct ExportContext<'a> {
    pub export: &'a Export,
    pub source: &'a dyn Source,
    pub window: Rect,
    /// An empty map that provides the layer descriptors, theme and seed of `source`.
    pub metadata: &'a Map,
}

/// The tiler and atlas for an output that includes tile layers.
pub(super) struct TileResources {
    pub tiler: Tiler,
    /// The atlas and its path relative to the output file.
    pub atlas: Option<(Atlas, String)>,
}

/// An output file that has passed validation and is ready to be written.
struct PreparedOutput<'a> {
    path: &'a Path,
    format: Format,
    source: TransformedSource<'a>,
    metadata: Map,
    tile_resources: Option<TileResources>,
    /// The path to write the built-in atlas to, or `None` if it is unused or the existing file is up to date.
    atlas_path: Option<PathBuf>,
}

impl Export {
    /// Writes `window` of `source` to `path`, in the format that its extension selects. An existing file is replaced
    /// only after the new one is complete. If the output refers to the built-in atlas, the atlas is written to
    /// `path` with `.tiles.png` appended.
    ///
    /// # Errors
    ///
    /// Returns an error if [`Self::check_outputs`] fails, if `source` cannot be read, if the format cannot
    /// represent a value, or if a file cannot be written.
    pub fn save(&self, source: &dyn Source, window: Rect, path: impl AsRef<Path>) -> Result<()> {
        self.save_files(source, window, &[path])
    }

    /// Writes `window` of `source` to each of `paths`. Each option applies to the formats that support it.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Self::save`]. Every output is checked before the first is written.
    pub fn save_files(&self, source: &dyn Source, window: Rect, paths: &[impl AsRef<Path>]) -> Result<()> {
        for output in &self.prepare_outputs(source, window, paths)? {
            self.write_output(output, window, Durability::Immediate)?;
        }
        Ok(())
    }

    /// Runs the checks that [`Self::save_files`] runs before it reads any cell.
    ///
    /// # Errors
    ///
    /// Returns an error if an option applies to none of the outputs, if a format cannot store the layer, or if an
    /// output is an input file, a read-only file or an edited atlas.
    pub fn check_outputs(&self, source: &dyn Source, window: Rect, paths: &[impl AsRef<Path>]) -> Result<()> {
        self.prepare_outputs(source, window, paths).map(drop)
    }

    /// Writes one map of a batch. The caller has checked the options and written the built-in atlas to `atlas_path`.
    pub(crate) fn save_in_batch(
        &self,
        source: &dyn Source,
        window: Rect,
        path: &Path,
        atlas_path: &Path,
    ) -> Result<()> {
        let output = self.prepare_output(source, window, path, atlas_path)?;
        self.write_output(&output, window, Durability::Deferred)
    }

    /// Writes the built-in atlas to `path`, if files in `format` refer to it.
    pub(crate) fn save_atlas(&self, source: &dyn Source, format: Format, path: &Path) -> Result<()> {
        let tile_resources =
            self.prepare_tile_resources(&self.transform_source(source, Rect::default()), format, path, path)?;
        match tile_resources.as_ref().and_then(TileResources::get_builtin_atlas) {
            Some(atlas) => atlas_file::save_atlas(atlas, path),
            None => Ok(()),
        }
    }

    fn prepare_outputs<'a>(
        &'a self,
        source: &'a dyn Source,
        window: Rect,
        paths: &'a [impl AsRef<Path>],
    ) -> Result<Vec<PreparedOutput<'a>>> {
        let formats: Vec<Format> =
            paths.iter().map(|path| Format::from_path(path.as_ref())).collect::<Result<_>>()?;
        let metadata = self.transform_source(source, window).get_metadata()?;
        self.check_options(&formats)?;
        self.check_layer_options(&formats, &metadata)?;
        let inputs = metadata.layer_table.inputs.with_paths(metadata.get_theme().get_image_path());
        let mut outputs = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            inputs.check_output(path)?;
            let atlas_path = files::append_suffix(path, ".tiles.png");
            let mut output = self.prepare_output(source, window, path, &atlas_path)?;
            let is_atlas_path =
                |other: &Path| std::path::absolute(other).ok() == std::path::absolute(&atlas_path).ok();
            if output.tile_resources.is_some() && paths.iter().map(AsRef::as_ref).any(is_atlas_path) {
                return Err(ExportError::OutputIsAtlas { atlas_path, map_path: path.into() }.into());
            }
            if let Some(atlas) = output.tile_resources.as_ref().and_then(TileResources::get_builtin_atlas)
                && atlas_file::is_missing_or_outdated(atlas, &atlas_path)?
            {
                inputs.check_output(&atlas_path)?;
                output.atlas_path = Some(atlas_path);
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    fn prepare_output<'a>(
        &'a self,
        source: &'a dyn Source,
        window: Rect,
        path: &'a Path,
        atlas_path: &Path,
    ) -> Result<PreparedOutput<'a>> {
        let format = Format::from_path(path)?;
        let value_range = self.value_range.filter(|_| format == Format::Png);
        let source = TransformedSource { value_range, ..self.transform_source(source, window) };
        let metadata = source.get_metadata()?;
        self.check_format(format, &metadata, window)?;
        let tile_resources = self.prepare_tile_resources(&source, format, path, atlas_path)?;
        Ok(PreparedOutput { path, format, source, metadata, tile_resources, atlas_path: None })
    }

    fn prepare_tile_resources(
        &self,
        source: &dyn Source,
        format: Format,
        path: &Path,
        atlas_path: &Path,
    ) -> Result<Option<TileResources>> {
        self.includes_tile_layers(format)
            .then(|| TileResources::new(source, format, path, atlas_path))
            .transpose()
    }

    fn write_output(&self, output: &PreparedOutput<'_>, window: Rect, durability: Durability) -> Result<()> {
        let PreparedOutput { path, format, source, metadata, tile_resources, atlas_path } = output;
        memory::catch_allocation_failure(|| {
            files::save_file_with_durability(path, durability, |writer| {
                ExportContext { export: self, source, window, metadata }.write_contents(
                    *format,
                    tile_resources.as_ref(),
                    writer,
                )?;
                // The map is flushed before the atlas is saved, so that a write error preserves the previous map and
                // its matching atlas.
                writer.flush()?;
                if let Some((atlas, atlas_path)) = tile_resources
                    .as_ref()
                    .and_then(TileResources::get_builtin_atlas)
                    .zip(atlas_path.as_ref())
                {
                    atlas_file::save_atlas(atlas, atlas_path)?;
                }
                Ok(())
            })
        })
    }

    /// Writes `window` of the selected layer to `writer`: as CSV for a field or tile ids, and otherwise as text.
    ///
    /// # Errors
    ///
    /// Returns an error if [`Self::check_options`] or [`Self::check_format`] fails for that format, if `source`
    /// cannot be read, or if `writer` fails.
    pub fn print_layer(&self, source: &dyn Source, window: Rect, mut writer: impl Write) -> Result<()> {
        let source = &self.transform_source(source, window);
        let metadata = &source.get_metadata()?;
        let is_text = self.get_tile_layer().is_none()
            && metadata.layer(self.resolve_layer_name(metadata))?.get_kind() != LayerKind::Field;
        let format = if is_text { Format::Text } else { Format::Csv };
        self.check_options(&[format])?;
        self.check_format(format, metadata, window)?;
        let context = ExportContext { export: self, source, window, metadata };
        files::write_buffered_output(&mut writer, |writer| context.write_contents(format, None, writer))
            .map_err(Error::from_stream_error(Path::new("output")))
    }

    /// Sets `recipe.keep` and `recipe.features` so that the recipe generates only what `formats` require. The
    /// selected layer becomes the first entry of `recipe.keep`.
    pub fn configure_recipe(&self, recipe: &mut Recipe, formats: &[Format]) {
        let requested_layer = self.layer.as_deref().filter(|layer| !layer.starts_with("tiles."));
        let default_layer = select_default_layer(recipe.keep.iter().map(String::as_str));
        let mut kept_layers = vec![requested_layer.unwrap_or(default_layer).to_owned()];
        let needs_all_layers = self.needs_all_layers(formats);
        if needs_all_layers {
            kept_layers.extend(recipe.keep.iter().cloned().chain([FLOOR.into()]));
        }
        recipe.keep = kept_layers;
        recipe.features = needs_all_layers || self.needs_features(formats);
    }

    /// Generates `window` with `seed`, plus the margin of surrounding cells that exporting it in `formats` reads.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`Generator::window`].
    pub fn generate_window(
        &self,
        generator: &Generator,
        seed: Seed,
        window: Rect,
        formats: &[Format],
    ) -> Result<Map> {
        let margin = if !self.picture.overlays.is_empty() {
            Overlay::MARGIN
        } else if self.needs_all_layers(formats) || self.needs_features(formats) {
            2
        } else {
            0
        };
        generator.window(seed, window.with_bounded_margin(margin, generator.size().get_bounds()))
    }

    /// Checks that `window` can be exported in `format`, without reading any cell. `metadata` is the empty map
    /// that describes the [`Source`].
    ///
    /// # Errors
    ///
    /// Returns an error if the layer does not exist, if `format` cannot store it, if `flip_y` is set for a layer of
    /// autotile masks, or if `window` is invalid or exceeds a limit.
    pub fn check_format(&self, format: Format, metadata: &Map, window: Rect) -> Result<()> {
        window.check_window()?;
        let layer = self.resolve_layer_name(metadata);
        if let Some(tile_layer_name) = layer.strip_prefix("tiles.") {
            tile_layer_name.parse::<TileLayer>()?;
        }
        let is_tile_layer = self.get_tile_layer().is_some();
        let kind = if is_tile_layer { LayerKind::Field } else { metadata.layer(layer)?.get_kind() };
        if self.flip_y
            && metadata
                .layer_table
                .find_layer(layer)
                .is_ok_and(|layer| layer.palette_kind == PaletteKind::Masks)
        {
            return Err(ExportError::FlippedMaskLayer { layer: layer.into() }.into());
        }
        if let (Format::Text, Ok(Layer::Materials(materials))) = (format, metadata.layer(layer)) {
            text::check_symbols(materials.get_palette())?;
        }
        if self.geometry && matches!(format, Format::Json | Format::Tmx | Format::Tmj) {
            self.compute_units(metadata).validate_window(if format == Format::Json {
                window
            } else {
                Rect::default()
            })?;
            check_window_limit("geometry", "cell count", window.count_cells(), limits::MAX_GEOMETRY_CELLS)?;
        }
        if format == Format::Png && self.needs_rendering(layer) {
            let tile_size = metadata.get_theme().get_tileset().size;
            return self.resolve_picture().compute_scale(window, tile_size).map(drop);
        }
        if is_tile_layer && matches!(format, Format::Png | Format::Text | Format::MovingAi) {
            return Err(ExportError::UnsupportedTileIds {
                layer: layer.into(),
                extension: format.get_extension(),
            }
            .into());
        }
        if is_tile_layer || self.includes_tile_layers(format) {
            let longer_side = window.width().max(window.height());
            check_window_limit("a tile map", "longer side", longer_side, limits::MAX_DRAWN_SIDE)?;
            check_window_limit("a tile map", "cell count", window.count_cells(), limits::MAX_PLANE_CELLS)?;
        }
        format.check_layer(kind, window)?;
        check_layer_size(kind, Rect::new(0, 0, window.width(), 1))?;
        // Without this limit, a window that is much larger than the world could fill the disk with wall cells.
        if window.count_cells() > metadata.world_bounds.count_cells() {
            check_layer_size(kind, window)?;
        }
        Ok(())
    }

    /// Returns the tile layer that `self.layer` selects, if any.
    fn get_tile_layer(&self) -> Option<TileLayer> {
        TileLayer::from_qualified_name(self.layer.as_deref()?)
    }

    /// Returns `self.layer` if it is set, and otherwise the default layer of `metadata`.
    pub(super) fn resolve_layer_name<'a>(&'a self, metadata: &'a Map) -> &'a str {
        self.layer.as_deref().unwrap_or_else(|| select_default_layer(metadata.layers().map(|(name, _)| name)))
    }

    /// Returns whether an output in `format` contains the tile ids of every tile layer.
    pub(super) fn includes_tile_layers(&self, format: Format) -> bool {
        format.is_tile_map() || self.tiles && format == Format::Json
    }

    /// Returns whether exporting in any of `formats` reads the floor, the materials and the features together.
    fn needs_all_layers(&self, formats: &[Format]) -> bool {
        self.tiles
            || self.geometry
            || self.get_tile_layer().is_some()
            || self.picture.needs_features()
            || formats.iter().any(|format| format.is_tile_map())
    }

    fn needs_features(&self, formats: &[Format]) -> bool {
        formats.contains(&Format::Json)
            || formats.contains(&Format::Png) && self.picture != Picture::default()
    }

    /// Returns whether a PNG of `layer` is rendered as a [`Picture`] instead of storing the raw values. The room
    /// layer is always rendered, because every room id would be white in a greyscale image.
    fn needs_rendering(&self, layer: &str) -> bool {
        self.tiles || self.picture != Picture::default() || layer == ROOM
    }

    /// Returns `self.picture`, with tile colouring if `self.tiles` is set.
    pub(super) fn resolve_picture(&self) -> Picture {
        Picture {
            coloring: if self.tiles { Coloring::Tiles } else { self.picture.coloring },
            ..self.picture.clone()
        }
    }

    /// Returns the geometry units that `cell_size` and `y_up` specify for the world of `metadata`.
    pub(super) fn compute_units(&self, metadata: &Map) -> CoordinateSystem {
        let world = match metadata.flip_row_sum {
            Some(y_sum) => metadata.world_bounds.mirror_rows(y_sum),
            None => metadata.world_bounds,
        };
        let height = Size::from_bounds(world)
            .height
            .filter(|&height| height <= limits::MAX_COORDINATE as u64)
            .unwrap_or(0);
        CoordinateSystem {
            cell_size: self.cell_size.unwrap_or(1.0),
            y_up_from: self.y_up.then_some(height as i64),
        }
    }

    /// Wraps `source` in an adapter that applies `theme`, and `flip_y` about the centre of `window`.
    pub(crate) fn transform_source<'a>(
        &'a self,
        source: &'a dyn Source,
        window: Rect,
    ) -> TransformedSource<'a> {
        let flip_y_sum = self.flip_y.then(|| window.y0 + window.y1 - 1);
        TransformedSource { source, flip_y_sum, theme: self.theme.as_ref(), value_range: None }
    }
}

/// Returns `floor` if `layers` contains it or is empty, and otherwise the first of `layers`.
fn select_default_layer<'a>(layers: impl Iterator<Item = &'a str>) -> &'a str {
    layers.min_by_key(|&name| name != FLOOR).unwrap_or(FLOOR)
}

/// Returns [`ExportError::WindowTooLarge`] if `actual` exceeds `limit`.
fn check_window_limit(content: &'static str, quantity: &'static str, actual: u64, limit: u64) -> Result<()> {
    if actual > limit {
        return Err(ExportError::WindowTooLarge { content, quantity, actual, limit }.into());
    }
    Ok(())
}

impl ExportContext<'_> {
    /// Writes the contents of one output file in `format`.
    fn write_contents(
        &self,
        format: Format,
        tile_resources: Option<&TileResources>,
        writer: &mut files::BufferedOutput<'_>,
    ) -> io::Result<()> {
        let Self { export, source, window, metadata } = *self;
        let layer = export.resolve_layer_name(metadata);
        match (format, tile_resources, export.get_tile_layer()) {
            (Format::Json, ..) => json::write_map(self, tile_resources, writer),
            #[cfg(feature = "editors")]
            (_, Some(TileResources { tiler, atlas: Some((atlas, image_path)) }), _) => match format {
                Format::Tmx => tiled::write_xml(self, tiler, atlas, image_path, writer),
                Format::Tmj => tiled::write_json(self, tiler, atlas, image_path, writer),
                _ => ldtk::write_project(self, tiler, atlas, image_path, writer),
            },
            (Format::Png, ..) if export.needs_rendering(layer) => {
                export.resolve_picture().encode_png(source, window, layer, png::Compression::Fast, writer)
            }
            (Format::Npy, _, Some(tile_layer)) => {
                writer.write_all(&npy::build_header_with_dtype("<u2", &[window.height(), window.width()]))?;
                Tiler::new(source)?.for_each_band(source, window, tile_layer, |ids| {
                    writer.write_all(bytemuck::cast_slice(ids))
                })
            }
            (_, _, Some(tile_layer)) => {
                Tiler::new(source)?.for_each_band(source, window, tile_layer, |ids| {
                    text::write_number_rows(ids, window.width() as usize, writer)
                })
            }
            _ => {
                let stream = LayerStream {
                    metadata: metadata.layer(layer)?,
                    rect: window,
                    for_each_band: &|callback| self.for_each_band(layer, callback),
                };
                stream.write_layer(format, writer)
            }
        }
    }

    /// Reads the window of `layer` one band of rows at a time, and passes each band to `callback`.
    pub fn for_each_band(&self, layer: &str, callback: BandCallback<'_>) -> io::Result<()> {
        let bits_per_cell = self.metadata.layer_table.find_layer(layer)?.get_bits_per_cell();
        let max_band_cells = if self.source.is_in_memory() { 1 << 62 } else { MAX_BAND_BITS / bits_per_cell };
        for band in self.window.iter_bands(max_band_cells) {
            callback(self.source.read(band, &[layer], false)?.layer(layer)?)?;
        }
        Ok(())
    }
}

impl TileResources {
    /// Returns the atlas if it is the built-in one, and `None` if there is no atlas or the user supplied it.
    fn get_builtin_atlas(&self) -> Option<&Atlas> {
        self.atlas.as_ref().map(|(atlas, _)| atlas).filter(|atlas| atlas.path.is_none())
    }

    fn new(
        source: &dyn Source,
        format: Format,
        output_path: &Path,
        builtin_atlas_path: &Path,
    ) -> Result<Self> {
        let tiler = Tiler::new(source)?;
        if format == Format::Json && !tiler.has_atlas() {
            return Ok(Self { tiler, atlas: None });
        }
        let atlas = tiler.load_atlas()?;
        let relative_path = match &atlas.path {
            Some(user_atlas_path) => files::compute_relative_path(user_atlas_path, output_path)?,
            None => builtin_atlas_path.file_name().unwrap_or_default().into(),
        };
        let Some(image_path) = relative_path.to_str() else {
            return Err(ExportError::NonUnicodeAtlasPath { path: relative_path }.into());
        };
        Ok(Self { tiler, atlas: Some((atlas, image_path.replace(std::path::MAIN_SEPARATOR, "/"))) })
    }
}
