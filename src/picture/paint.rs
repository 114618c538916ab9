//! Rasterization of cells and tiles into rows of pixels.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use delvegen_core::grid::{PaletteKind, unpack_index_row};
use delvegen_core::paths::Distances;
use delvegen_core::topology::{Adjacency, Regions};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::image::{BACKGROUND_COLOR, Pixel};
use super::{Coloring, Picture};
use crate::map::ROOM;
use crate::theme::{StyleContext, Theme};
use crate::tiles::{Atlas, TileLayer, TileMap, Tiler, find_corridor_cells, read_with_neighbors};
use crate::{ArgumentError, BitPlane, Color, FLOOR, Layer, Map, Rect, Result, Source, limits};

/// The colour stops of the distance gradient, from near to far.
const GRADIENT_STOPS: [Color; 4] = [
    Color([0xff, 0xe9, 0x6b]),
    Color([0xf0, 0x6b, 0x3c]),
    Color([0xa3, 0x2c, 0x93]),
    Color([0x2c, 0x3c, 0xb8]),
];

/// Loads the bands of one picture, and owns the state that they share.
pub(super) struct CellPainter<'a> {
    source: &'a dyn Source,
    layer_names: Vec<String>,
    tiler: Option<Tiler>,
    /// Areas of the window, each with the colour of every palette index. Later areas override earlier ones.
    palettes: Vec<(Rect, Arc<[Pixel]>)>,
    /// The bounds and colour of each room, for [`Coloring::Room`].
    room_colors: Vec<(Rect, Pixel)>,
    context: PaintContext,
}

/// The parameters and lookup tables that are needed to paint any row of a picture.
struct PaintContext {
    coloring: Coloring,
    layer_name: String,
    /// The side length of a cell, in pixels.
    cell_size: usize,
    background: Color,
    regions: Option<Regions>,
    /// The distance map of the distance overlay, and its maximum value, which is at least 1.
    distances: Option<(Distances, u32)>,
    /// The RGBA pixels of each tile, resized to `cell_size` and indexed by tile id.
    tile_pixels: Vec<[u8; 4]>,
    /// The number of pixels by which each tile layer is shifted up and left.
    layer_offsets: [usize; 4],
    /// The result of [`compute_blend_factors`] for each tile id, if `cell_size` is 1.
    blend_factors: Vec<[u64; 2]>,
}

/// Consecutive rows of cells that are loaded for painting.
pub(super) struct RowBand<'a> {
    context: &'a PaintContext,
    rect: Rect,
    data: BandData<'a>,
}

#[allow(clippy::large_enum_variant, reason = "only one value exists at a time")]
enum BandData<'a> {
    Tiles(TileMap),
    Layer { map: Cow<'a, Map>, palettes: Vec<(Rect, &'a [Pixel])>, room_spans: Option<RoomSpans> },
}

/// The rooms that overlap a band, for [`Coloring::Room`].
struct RoomSpans {
    /// The floor cells that are not corridor cells.
    room_floor: BitPlane,
    /// For each row of the band, the column range and colour of each room that overlaps it.
    rows: Vec<Vec<(Range<u32>, Pixel)>>,
}

impl RoomSpans {
    fn new(map: &Map, room_colors: &[(Rect, Pixel)], band: Rect) -> Result<Self> {
        let mut room_floor = find_corridor_cells(map, band)?;
        room_floor.combine_words(map.floor()?.as_words(), |corridors, floor| floor & !corridors);
        let mut rows = vec![Vec::new(); band.height() as usize];
        for &(bounds, color) in room_colors.iter().filter(|(bounds, _)| bounds.overlaps_rect(band)) {
            let cells = bounds.intersect_rect(band).with_offset(-band.x0, -band.y0);
            for y in cells.ys() {
                rows[y as usize].push((cells.x0 as u32..cells.x1 as u32, color));
            }
        }
        Ok(Self { room_floor, rows })
    }

    fn paint_row(&self, y: i64, row: &mut [Pixel]) {
        let floor_words = self.room_floor.get_row(y);
        for (columns, color) in &self.rows[(y - self.room_floor.rect().y0) as usize] {
            for x in columns.clone() {
                if floor_words[x as usize / 64] >> (x % 64) & 1 == 1 {
                    row[x as usize] = *color;
                }
            }
        }
    }
}

impl<'a> CellPainter<'a> {
    pub fn new(
        picture: &Picture,
        source: &'a dyn Source,
        window: Rect,
        layer_name: &str,
        cell_size: usize,
        distances: Option<Distances>,
    ) -> Result<Self> {
        let metadata = source.get_metadata()?;
        let theme = metadata.get_theme();
        let coloring = picture.coloring;
        let tiler = if coloring == Coloring::Tiles { Some(Tiler::new(source)?) } else { None };
        let mut layer_names = vec![layer_name.into()];
        if coloring == Coloring::Room {
            let class_layers =
                metadata.layer_table.layers.iter().filter(|layer| layer.palette_kind == PaletteKind::Classes);
            layer_names.extend(class_layers.map(|layer| layer.name.clone()).chain([FLOOR.into()]));
        }
        let regions = match coloring {
            Coloring::Region => {
                Some(Regions::of(source.read(window, &[FLOOR], false)?.floor()?, Adjacency::Four))
            }
            _ => None,
        };
        let (tile_pixels, layer_offsets) = match &tiler {
            Some(tiler) => (
                resize_tiles(&tiler.load_atlas()?, tiler.get_tile_count(), cell_size)?,
                TileLayer::ALL.map(|layer| tiler.get_layer_offset(layer, cell_size as u32) as usize),
            ),
            None => (Vec::new(), [0; 4]),
        };
        let blend_factors =
            if cell_size == 1 { tile_pixels.iter().map(compute_blend_factors).collect() } else { Vec::new() };
        let context = PaintContext {
            coloring,
            layer_name: layer_name.into(),
            cell_size,
            background: theme.resolve_color("void", StyleContext::default()).unwrap_or(BACKGROUND_COLOR),
            regions,
            distances: distances.and_then(|distances| {
                let (_, max_distance) = distances.farthest()?;
                Some((distances, max_distance.max(1)))
            }),
            tile_pixels,
            layer_offsets,
            blend_factors,
        };
        // Zone and room styles are ignored above the cell limit, because the features would not fit in memory.
        let uses_area_styles = tiler.is_none()
            && metadata.layer_table.find_layer(layer_name)?.palette_kind == PaletteKind::Classes
            && window.count_cells() <= limits::MAX_GEOMETRY_CELLS;
        let map = if uses_area_styles || coloring == Coloring::Room {
            read_with_neighbors(source, window, &[])?
        } else {
            Cow::default()
        };
        let mut palettes = Vec::new();
        if let Ok(layer) = metadata.layer(layer_name) {
            let styled_areas =
                theme.find_styled_areas(map.features(), |style| uses_area_styles && style.color.is_some());
            let mut palette_cache = FxHashMap::default();
            for (area, style_context) in [(window, StyleContext::default())].into_iter().chain(styled_areas) {
                let palette = palette_cache
                    .entry(style_context)
                    .or_insert_with(|| build_palette(layer, theme, style_context).into());
                palettes.push((area, Arc::clone(palette)));
            }
        }
        let room_colors =
            map.features().rooms.iter().map(|room| (room.bounds, Color::from_id(room.id).0)).collect();
        Ok(Self { source, layer_names, tiler, palettes, room_colors, context })
    }

    /// Reads the cells of `rect`, or computes its tiles.
    pub fn load_band(&self, rect: Rect) -> Result<RowBand<'_>> {
        let context = &self.context;
        if let Some(tiler) = &self.tiler {
            // A layer that is shifted by half a tile also shows part of the next row and column.
            let margin = i64::from(context.layer_offsets != [0; 4]);
            let extended_rect = Rect { x1: rect.x1 + margin, y1: rect.y1 + margin, ..rect };
            let tiles = tiler.compute_extended_tiles(self.source, rect, extended_rect)?;
            return Ok(RowBand { context, rect, data: BandData::Tiles(tiles) });
        }
        let layer_names: Vec<&str> = self.layer_names.iter().map(String::as_str).collect();
        let map = self.source.read(rect, &layer_names, false)?;
        let palettes = self
            .palettes
            .iter()
            .filter(|(area, _)| area.overlaps_rect(rect))
            .map(|(area, palette)| (area.intersect_rect(rect), &**palette))
            .collect();
        let room_spans = match context.coloring {
            Coloring::Room => Some(RoomSpans::new(&map, &self.room_colors, rect)?),
            _ => None,
        };
        Ok(RowBand { context, rect, data: BandData::Layer { map, palettes, room_spans } })
    }
}

/// Returns the colour of each value of `layer` in `context`. The result is empty for a field.
pub(super) fn build_palette(layer: Layer<'_>, theme: &Theme, context: StyleContext<'_>) -> Vec<Pixel> {
    match layer {
        Layer::Plane(_) => {
            ["wall", FLOOR].map(|key| theme.resolve_color(key, context).unwrap_or(BACKGROUND_COLOR).0).into()
        }
        Layer::Materials(materials) => materials
            .get_palette()
            .iter()
            .map(|material| theme.resolve_color(&material.name, context).unwrap_or(material.color).0)
            .collect(),
        Layer::Field(_) => Vec::new(),
    }
}

/// Returns the pixels of a transparent tile for id 0, followed by the first `tile_count` tiles of `atlas`. Each
/// tile is resized to `size` x `size` pixels with an alpha-weighted box filter.
fn resize_tiles(atlas: &Atlas, tile_count: usize, size: usize) -> Result<Vec<[u8; 4]>> {
    ArgumentError::check_limit(
        format_args!("the pixel count of {tile_count} tiles at {size} pixels per cell"),
        (tile_count * size * size) as u64,
        limits::MAX_IN_MEMORY_PIXELS,
    )?;
    let source_size = atlas.tile_size as usize;
    let get_source_range = |index: usize| {
        let start = index * source_size / size;
        start..((index + 1) * source_size / size).max(start + 1)
    };
    let mut tile_pixels = vec![[0; 4]; size * size];
    for tile_index in 0..tile_count as u32 {
        let [left, top] = atlas.get_tile_origin(tile_index).map(|coordinate| coordinate as usize);
        tile_pixels.extend((0..size * size).map(|index| {
            let mut sums = [0; 4];
            let mut pixel_count = 0;
            for y in get_source_range(index / size) {
                let source_row = &atlas.pixels[(top + y) * atlas.width as usize + left..];
                for &[red, green, blue, alpha] in &source_row[get_source_range(index % size)] {
                    for (sum, value) in sums.iter_mut().zip([red, green, blue, 1]) {
                        *sum += u64::from(value) * u64::from(alpha);
                    }
                    pixel_count += 1;
                }
            }
            std::array::from_fn(|channel| {
                (sums[channel] / if channel == 3 { pixel_count } else { sums[3].max(1) }) as u8
            })
        }));
    }
    Ok(tile_pixels)
}

impl RowBand<'_> {
    /// Paints every row of the band into `pixels`, in parallel.
    pub fn paint_all_rows(&self, pixels: &mut [Pixel]) {
        let pixels_per_row = self.rect.width() as usize * self.context.cell_size.pow(2);
        let rows =
            pixels.par_chunks_mut(pixels_per_row).with_min_len((1usize << 17).div_ceil(pixels_per_row));
        rows.enumerate().for_each(|(index, pixels)| self.paint_row(self.rect.y0 + index as i64, pixels));
    }

    /// Paints the row of cells `y` into `pixels`, which has `cell_size` scanlines.
    pub fn paint_row(&self, y: i64, pixels: &mut [Pixel]) {
        let width = self.rect.width() as usize;
        let cell_size = self.context.cell_size;
        match &self.data {
            BandData::Tiles(tiles) if cell_size == 1 => self.composite_single_pixel_tiles(tiles, y, pixels),
            BandData::Tiles(tiles) => self.composite_tiles(tiles, y, pixels),
            BandData::Layer { map, palettes, room_spans } => {
                self.write_cell_colors(map, palettes, room_spans.as_ref(), y, &mut pixels[..width]);
                if cell_size > 1 {
                    for column in (0..width).rev() {
                        let color = pixels[column];
                        pixels[column * cell_size..][..cell_size].fill(color);
                    }
                    for scanline in 1..cell_size {
                        pixels.copy_within(..width * cell_size, scanline * width * cell_size);
                    }
                }
            }
        }
        let Some((distances, max_distance)) = &self.context.distances else { return };
        for (column, x) in self.rect.xs().enumerate() {
            let Some(distance) = distances.get(x, y) else { continue };
            let tint = sample_gradient((u64::from(distance) * 767 / u64::from(*max_distance)) as usize);
            for scanline in pixels.chunks_mut(width * cell_size) {
                for pixel in &mut scanline[column * cell_size..][..cell_size] {
                    *pixel = Color(*pixel).blend_color(tint, 190).0;
                }
            }
        }
    }

    /// Writes one pixel to `row` for each cell of the row `y`.
    fn write_cell_colors(
        &self,
        map: &Map,
        palettes: &[(Rect, &[Pixel])],
        room_spans: Option<&RoomSpans>,
        y: i64,
        row: &mut [Pixel],
    ) {
        let rect = self.rect;
        let mut index_buffer = Vec::new();
        let indices = match map.layer(&self.context.layer_name) {
            Ok(Layer::Plane(plane)) => unpack_index_row(std::slice::from_ref(plane), y, &mut index_buffer),
            Ok(Layer::Materials(materials)) => unpack_index_row(materials.get_planes(), y, &mut index_buffer),
            Ok(Layer::Field(field)) => {
                let values = &field.as_slice()[(y - rect.y0) as usize * row.len()..];
                let has_room_ids = self.context.layer_name == ROOM;
                for (pixel, &value) in row.iter_mut().zip(values) {
                    *pixel = if has_room_ids {
                        Color::from_id(value as u64).0
                    } else {
                        compute_field_color(value)
                    };
                }
                &[]
            }
            Err(_) => return,
        };
        for (area, palette) in
            palettes.iter().filter(|(area, palette)| area.ys().contains(&y) && !palette.is_empty())
        {
            let columns = (area.x0 - rect.x0) as usize..(area.x1 - rect.x0) as usize;
            for (pixel, &index) in row[columns.clone()].iter_mut().zip(&indices[columns]) {
                *pixel = palette[usize::from(index).min(palette.len() - 1)];
            }
        }
        if let Some(regions) = &self.context.regions {
            for (columns, region) in regions.iter_runs_in_row(y) {
                row[columns].fill(Color::from_id(region as u64 + 1).0);
            }
        }
        if let Some(room_spans) = room_spans {
            room_spans.paint_row(y, row);
        }
    }

    /// Composites the tile layers of the row `y` at one pixel per cell. Alpha varies too often to branch on, so
    /// each pixel is blended with one multiplication, with each channel in a 16-bit lane of a `u64`.
    fn composite_single_pixel_tiles(&self, tiles: &TileMap, y: i64, pixels: &mut [Pixel]) {
        let row_start = (y - self.rect.y0) as usize * tiles.get_rect().width() as usize;
        for (start, pixels) in (row_start..).step_by(32).zip(pixels.chunks_mut(32)) {
            let mut words = [pack_channels(self.context.background.0); 32];
            for ids in TileLayer::ALL.map(|layer| &tiles.get_layer(layer)[start..][..pixels.len()]) {
                if ids.iter().fold(0, |union, id| union | id) != 0 {
                    for (word, [multiplier, addend]) in words
                        .iter_mut()
                        .zip(ids.iter().map(|&id| self.context.blend_factors[usize::from(id)]))
                    {
                        *word = (*word * multiplier + addend) >> 8 & 0xff_00ff_00ff;
                    }
                }
            }
            for (pixel, &word) in pixels.iter_mut().zip(&words) {
                *pixel = [0, 16, 32].map(|shift| (word >> shift) as u8);
            }
        }
    }

    /// Composites the tile layers of the row `y` over the background, one scanline at a time.
    fn composite_tiles(&self, tiles: &TileMap, y: i64, pixels: &mut [Pixel]) {
        let PaintContext { cell_size, tile_pixels, layer_offsets, background, .. } = self.context;
        let column_count = tiles.get_rect().width() as usize;
        let width = self.rect.width() as usize * cell_size;
        pixels.fill(background.0);
        for (scanline, pixels) in pixels.chunks_mut(width).enumerate() {
            for (layer, offset) in TileLayer::ALL.into_iter().zip(layer_offsets) {
                let tile_row = (y - self.rect.y0) as usize + (scanline + offset) / cell_size;
                let ids = &tiles.get_layer(layer)[tile_row * column_count..][..column_count];
                let scanline_start = (scanline + offset) % cell_size * cell_size;
                for (column, &id) in ids.iter().enumerate().filter(|&(_, &id)| id != 0) {
                    let left = (column * cell_size).saturating_sub(*offset);
                    let clipped_count = offset.saturating_sub(column * cell_size);
                    let tile_start = usize::from(id) * cell_size * cell_size;
                    let source = &tile_pixels[tile_start + scanline_start..][clipped_count..*cell_size];
                    for (pixel, &source_pixel) in pixels[left.min(width)..].iter_mut().zip(source) {
                        blend_pixel(pixel, source_pixel);
                    }
                }
            }
        }
    }
}

/// Alpha-blends an RGBA colour over `pixel`.
#[inline(always)]
fn blend_pixel(pixel: &mut Pixel, [red, green, blue, alpha]: [u8; 4]) {
    match alpha {
        0 => {}
        255 => *pixel = [red, green, blue],
        _ => *pixel = Color(*pixel).blend_color(Color([red, green, blue]), alpha.into()).0,
    }
}

/// Packs each channel of a pixel into a 16-bit lane of a `u64`.
fn pack_channels([red, green, blue]: Pixel) -> u64 {
    u64::from(red) | u64::from(green) << 16 | u64::from(blue) << 32
}

/// Returns `[multiplier, addend]` such that `(packed * multiplier + addend) >> 8` has the effect of
/// [`blend_pixel`] on each lane of a result of [`pack_channels`].
fn compute_blend_factors(&[red, green, blue, alpha]: &[u8; 4]) -> [u64; 2] {
    let weight = u64::from(alpha) + u64::from(alpha == u8::MAX);
    [256 - weight, pack_channels([red, green, blue]) * weight]
}

/// Returns a grey level for a `value` from 0 to 1. Other values, such as distances, are mapped to the gradient,
/// which repeats with a period of 48.
fn compute_field_color(value: f32) -> Pixel {
    if (0.0..=1.0).contains(&value) {
        return [(value * 255.0 + 0.5) as u8; 3];
    }
    sample_gradient((value.abs() % 48.0 * 16.0) as usize % 768).0
}

/// Interpolates [`GRADIENT_STOPS`] at `position`, which is from 0 to 767.
fn sample_gradient(position: usize) -> Color {
    GRADIENT_STOPS[position / 256].blend_color(GRADIENT_STOPS[position / 256 + 1], position as u32 % 256)
}
