//! Opens a map file in any readable format.

use std::path::Path;

use delvegen_core::grid::complete_palette;
use delvegen_core::memory::catch_allocation_failure;

use super::StoredMap;
use crate::assets::classifier::CellClassifier;
use crate::assets::{Asset, AssetKind, FloorValue, IndexGrid};
use crate::codecs::{Format, read_layer_file};
use crate::live::{LiveWorld, Options};
use crate::store::WorldFile;
use crate::{
    ArgumentError, BitPlane, Error, ExportError, FLOOR, Layer, LayerKind, Material, Materials, Result,
    StepRegistry,
};

/// Opens map files, and reads their cells as a plane, a field or materials.
///
/// ```
/// use delvegen::formats::MapReader;
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("walls.csv");
/// std::fs::write(&path, "-1,-1,7\n-1,7,7")?;
/// let reader = MapReader::with_floor_values([-1.0]);
/// assert_eq!(reader.read_floor(&path)?.count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MapReader {
    /// The symbols, numbers or colours that are floor. If it is empty, the format's conventions apply, and a file
    /// with any other value is an error.
    pub floor_values: Vec<FloorValue>,
    /// Materials whose symbols and colours the file may use. Those that are not solid are floor.
    pub materials: Vec<Material>,
    /// The custom steps that the recipe in a world file or a save may use.
    pub registry: StepRegistry,
}

impl MapReader {
    /// Creates a reader that classifies `values` as floor and every other value as wall.
    pub fn with_floor_values(values: impl IntoIterator<Item: Into<FloorValue>>) -> Self {
        Self { floor_values: values.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Opens a `.dlv`, `.dls`, `.png`, `.npy`, `.txt`, `.csv` or `.map` file.
    ///
    /// # Errors
    ///
    /// Returns [`Error::AmbiguousMap`] if `floor_values` is empty and the conventions of the format do not classify
    /// every value. Also returns an error if the format is unknown or write-only, if the file is unreadable,
    /// malformed or too large, or if `floor_values` matches no cell or is set for a `.dlv` or `.dls` file.
    pub fn open_map(&self, path: impl AsRef<Path>) -> Result<StoredMap> {
        let path = path.as_ref();
        catch_allocation_failure(|| match self.open_world(path)? {
            Some(world) => Ok(world),
            None => self.read_floor(path).map(StoredMap::Plane),
        })
    }

    /// Opens `path` if it is a world file or a save, and returns `None` for any other format.
    fn open_world(&self, path: &Path) -> Result<Option<StoredMap>> {
        let is_partial = path.extension().is_some_and(|extension| extension == "partial");
        let format = if is_partial { Format::World } else { Format::from_path(path)? };
        match format {
            Format::World | Format::Save if !self.floor_values.is_empty() => {
                Err(ExportError::UnusedFloorValues { path: path.into(), extension: format.get_extension() }
                    .into())
            }
            Format::World => {
                Ok(Some(StoredMap::World(WorldFile::open_with_registry(path, &self.registry)?.into())))
            }
            Format::Save => {
                let options = Options { background: false, ..Options::default() };
                Ok(Some(StoredMap::Save(
                    LiveWorld::open_save_with_registry(path, options, &self.registry)?.into(),
                )))
            }
            _ => Ok(None),
        }
    }

    /// Reads an entire layer of `kind` from a map file in any readable format. For a world file or a save,
    /// `source_layer` names the layer; the default is `floor` for a plane, and otherwise the only layer of that kind.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::open_map`]. Also returns an error if the layer does not exist, if a field value is
    /// not finite, or if a material is not in `self.materials`.
    pub fn read_asset(
        &self,
        path: impl AsRef<Path>,
        kind: AssetKind,
        source_layer: Option<&str>,
    ) -> Result<Asset> {
        let path = path.as_ref();
        catch_allocation_failure(|| match (self.open_world(path)?, source_layer) {
            (Some(world), _) => self.read_world_layer(&world, path, kind, source_layer),
            (None, Some(layer)) => {
                let expected = format!("none, since {} has only one layer", path.display());
                Err(ArgumentError::new_invalid_value("source_layer", format!("{layer:?}"), expected).into())
            }
            (None, None) => {
                let classifier =
                    CellClassifier { kind, floor_values: &self.floor_values, materials: &self.materials };
                read_layer_file(path, Format::from_path(path)?, classifier)
            }
        })
    }

    fn read_world_layer(
        &self,
        world: &StoredMap,
        path: &Path,
        kind: AssetKind,
        source_layer: Option<&str>,
    ) -> Result<Asset> {
        let create_error = |message: String| Error::Format { path: path.into(), message };
        let layer_kind = LayerKind::from(kind);
        let layers = world.list_layers();
        let names: Vec<&str> =
            layers.iter().filter(|(_, other)| *other == layer_kind).map(|(name, _)| *name).collect();
        let name = match (source_layer.or((kind == AssetKind::Plane).then_some(FLOOR)), &names[..]) {
            (Some(name), _) if names.contains(&name) => name,
            (Some(name), _) => {
                return Err(create_error(format!(
                    "the file has no layer named `{name}` that is a {layer_kind}"
                )));
            }
            (None, [name]) => name,
            (None, []) => return Err(create_error(format!("the file has no layer that is a {layer_kind}"))),
            (None, _) => {
                return Err(create_error(format!(
                    "`source_layer` is missing: expected one of {}",
                    names.join(", ")
                )));
            }
        };
        Ok(match world.read_window(name, world.get_rect())?.layer(name)? {
            Layer::Plane(plane) => plane.clone().into(),
            Layer::Field(field) => field.clone().into(),
            Layer::Materials(materials) => {
                self.map_materials_by_name(materials).map_err(create_error)?.into()
            }
        })
    }

    /// Converts indices into the palette of `source` to indices into the reader's materials.
    fn map_materials_by_name(&self, source: Materials<'_>) -> Result<IndexGrid, String> {
        let palette = complete_palette(&self.materials);
        let find_index = |material: &Material| {
            palette.iter().position(|other| other.name == material.name).map(|index| index as u8)
        };
        let index_table: Vec<Option<u8>> = source.get_palette().iter().map(find_index).collect();
        let mut indices = Vec::new();
        delvegen_core::memory::reserve_capacity(&mut indices, source.get_rect().count_cells() as usize);
        source.try_for_each_row(|row| {
            for &index in row {
                indices.push(index_table.get(usize::from(index)).copied().flatten().ok_or_else(|| {
                    let name =
                        source.get_palette().get(usize::from(index)).map_or("", |material| &material.name);
                    format!("the material `{name}` is unknown: expected a `[[material]]` table of that name")
                })?);
            }
            Ok::<_, String>(())
        })?;
        IndexGrid::new(source.get_rect().width(), source.get_rect().height(), indices)
            .map_err(|error| error.to_string())
    }

    /// Reads the entire floor layer of a map file in any readable format.
    ///
    /// # Errors
    ///
    /// Returns an error if [`Self::open_map`] fails, or if the floor layer is missing, corrupt or too large for memory.
    pub fn read_floor(&self, path: impl AsRef<Path>) -> Result<BitPlane> {
        match self.read_asset(path, AssetKind::Plane, None)? {
            Asset::Plane(plane) => Ok(plane),
            _ => unreachable!("`read_asset` returned another layer kind: expected `Asset::Plane`"),
        }
    }
}

/// Reads the entire floor layer of a map file with a default [`MapReader`], which applies the conventions of the
/// format.
///
/// # Errors
///
/// Returns the same errors as [`MapReader::read_floor`].
pub fn read_floor(path: impl AsRef<Path>) -> Result<BitPlane> {
    MapReader::default().read_floor(path)
}
