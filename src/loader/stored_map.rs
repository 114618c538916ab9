//! An opened map file in any readable format.

use std::borrow::Cow;
use std::path::Path;

use delvegen_core::ArgumentError;
use delvegen_core::grid::BitPlane;
use delvegen_core::parallel::{get_thread_count, try_for_each};
use delvegen_core::topology::RegionCounter;

use super::MapReader;
use crate::codecs::MAX_BAND_BITS;
use crate::live::LiveWorld;
use crate::store::WorldFile;
use crate::{FLOOR, LayerKind, LocateQuery, Location, Map, Rect, Result, Source};

/// The target number of cells in one parallel task of [`StoredMap::count_regions`].
const CELLS_PER_TASK: u64 = 1 << 20;
/// The minimum height of a band. The bands are a power of two high, so each then has whole tiles of a world file.
const MIN_BAND_ROWS: u64 = 512;
/// The number of bands for each thread whose counts are kept until they are combined.
const BANDS_PER_THREAD: usize = 16;

/// An opened map file. A world file is read one window at a time; the other formats are loaded completely.
#[derive(Debug)]
#[non_exhaustive]
pub enum StoredMap {
    /// A baked world.
    World(Box<WorldFile>),
    /// The floor that was read from an image, array or text file.
    Plane(BitPlane),
    /// The world of a save file, including its edits.
    Save(Box<LiveWorld>),
}

impl StoredMap {
    /// Opens a map file with a default [`MapReader`], which applies the conventions of the format.
    ///
    /// # Errors
    ///
    /// Returns the same errors as [`MapReader::open_map`].
    pub fn open_file(path: impl AsRef<Path>) -> Result<Self> {
        MapReader::default().open_map(path)
    }

    /// Returns the rectangle that the map covers. For a save file of an endless world, returns the bounding
    /// rectangle of its edits with a margin of 32 cells.
    pub fn get_rect(&self) -> Rect {
        match self {
            Self::World(world) => world.get_rect(),
            Self::Plane(plane) => plane.rect(),
            Self::Save(world) if world.is_endless() => world
                .compute_edited_bounds()
                .unwrap_or_default()
                .with_margin(32)
                .intersect_rect(world.get_bounds()),
            Self::Save(world) => world.get_bounds(),
        }
    }

    /// Returns the name and kind of each layer.
    pub fn list_layers(&self) -> Vec<(&str, LayerKind)> {
        match self {
            Self::World(world) => world.iter_layers().collect(),
            Self::Plane(_) => vec![(FLOOR, LayerKind::Plane)],
            Self::Save(world) => world.iter_layers().collect(),
        }
    }

    /// Returns the kind of the layer named `layer`.
    ///
    /// # Errors
    ///
    /// Returns [`ArgumentError::UnknownName`] if there is no such layer.
    pub fn get_layer_kind(&self, layer: &str) -> Result<LayerKind> {
        let layers = self.list_layers();
        match layers.iter().find(|(name, _)| *name == layer) {
            Some(&(_, kind)) => Ok(kind),
            None => {
                Err(ArgumentError::new_unknown_name("layer", layer, layers.iter().map(|(name, _)| *name))
                    .into())
            }
        }
    }

    /// Reads `window` of the layer named `layer`. Cells outside a bounded map are wall.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no such layer, if `window` is invalid or does not fit in memory, or if the file
    /// is unreadable or corrupt.
    pub fn read_window(&self, layer: &str, window: Rect) -> Result<Map> {
        self.read(window, &[layer], false).map(Cow::into_owned)
    }

    /// Returns the sites, rooms and entities of a world file or a save that match `query`, nearest first.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`WorldFile::locate`] or [`LiveWorld::locate`], or an error for any other format.
    pub fn locate(&self, query: &LocateQuery) -> Result<Vec<Location>> {
        match self {
            Self::World(world) => world.locate(query),
            Self::Save(world) => world.locate(query),
            Self::Plane(_) => {
                let expected = "a .dlv or .dls file, since no other format stores features";
                Err(ArgumentError::new_invalid_value("map", "a plane", expected).into())
            }
        }
    }

    /// Counts the set cells and 4-connected regions of the plane named `layer`. Memory use does not grow with the
    /// height of the map.
    ///
    /// # Errors
    ///
    /// Returns an error if `layer` is not a plane of this map, or if the file is unreadable or corrupt.
    pub fn count_regions(&self, layer: &str) -> Result<RegionCounter> {
        // Merging borders dominates the cost of a slice with few rows, so wide maps use slices with more cells.
        let width = self.get_rect().width();
        let slice_rows = (CELLS_PER_TASK / width).max((8 * CELLS_PER_TASK / width).min(128));
        let count_band = |band: Rect| -> Result<RegionCounter> {
            let map = self.read_window(layer, band)?;
            let plane = map.plane(layer)?;
            let slices =
                band.tiles(width, slice_rows).map(|slice| RegionCounter::from_rows(plane, slice.ys()));
            Ok(slices.fold(RegionCounter::default(), RegionCounter::append_band))
        };
        // A save is generated in parallel, one large band at a time. Other maps are read in parallel bands.
        let (band_cells, group_len) = match self {
            Self::Save(_) => (MAX_BAND_BITS, 1),
            _ => (
                (width * MIN_BAND_ROWS).clamp(CELLS_PER_TASK, MAX_BAND_BITS),
                BANDS_PER_THREAD * get_thread_count(),
            ),
        };
        let mut bands = self.get_rect().iter_bands(band_cells).peekable();
        let mut total = RegionCounter::default();
        while bands.peek().is_some() {
            let mut tasks: Vec<_> =
                bands.by_ref().take(group_len).map(|band| (band, RegionCounter::default())).collect();
            try_for_each(&mut tasks, |_, (band, counts)| count_band(*band).map(|result| *counts = result))?;
            total = tasks.into_iter().map(|(_, counts)| counts).fold(total, RegionCounter::append_band);
        }
        Ok(total)
    }
}

impl Source for StoredMap {
    fn get_bounds(&self) -> Rect {
        if let Self::Save(world) = self { world.get_bounds() } else { self.get_rect() }
    }

    fn get_metadata(&self) -> Result<Map> {
        match self {
            Self::World(world) => world.get_metadata(),
            Self::Save(world) => world.get_metadata(),
            Self::Plane(plane) => {
                Ok(Map { world_bounds: plane.rect(), ..Map::from(BitPlane::new(Rect::default())?) })
            }
        }
    }

    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>> {
        match self {
            Self::World(world) => world.read(window, layers, include_features),
            Self::Save(world) => world.read(window, layers, include_features),
            Self::Plane(plane) => {
                for layer in layers {
                    self.get_layer_kind(layer)?;
                }
                Ok(Cow::Owned(Map { world_bounds: plane.rect(), ..plane.crop_to_rect(window)?.into() }))
            }
        }
    }

    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        match self {
            Self::World(world) => world.read_with_margin(window, margin, layers),
            Self::Save(world) => world.read_with_margin(window, margin, layers),
            Self::Plane(plane) => self.read(window.with_bounded_margin(margin, plane.rect()), layers, true),
        }
    }
}
