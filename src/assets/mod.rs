//! The maps, heightmaps and material layers that steps load, and the trait that provides them.

mod array_layout;
mod cell_value;
pub(crate) mod classifier;
mod compile;
mod conversion;
mod layers;
mod number_array;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

pub(crate) use array_layout::ArrayLayout;
pub(crate) use cell_value::CellValue;
pub use cell_value::FloorValue;
pub(crate) use compile::{DeclaredAssets, LoadedAssets, validate_asset};
pub use compile::{declare_asset, load_asset};
pub(crate) use conversion::convert_asset;
pub use number_array::NumberArray;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ArgumentError, BitPlane, Field, LayerKind, Material, Rect, Result};

/// Provides the assets that the steps of a recipe refer to. Recipes read files by default; see
/// [`Recipe::with_asset_loader`](crate::Recipe::with_asset_loader).
pub trait AssetLoader: Debug + Send + Sync {
    /// Loads the asset that `request` specifies. The result must have the kind `request.kind`.
    ///
    /// # Errors
    ///
    /// Returns an error if the asset does not exist, or if it cannot be read as `request.kind`.
    fn load_asset(&self, request: &AssetRequest, context: AssetContext<'_>) -> Result<Asset>;
}

/// The kind of layer that an asset is read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssetKind {
    /// Floor and wall.
    #[default]
    Plane,
    /// A number for each cell, such as a heightmap. A picture's grey levels become 0 to 1.
    Field,
    /// One of the recipe's materials for each cell: by index, by `symbol` in text, or by `color` in a picture.
    Materials,
}

impl From<AssetKind> for LayerKind {
    fn from(kind: AssetKind) -> Self {
        match kind {
            AssetKind::Plane => Self::Plane,
            AssetKind::Field => Self::Field,
            AssetKind::Materials => Self::Materials,
        }
    }
}

/// The parameters of a step's request to an [`AssetLoader`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AssetRequest {
    /// The path of the asset, exactly as the recipe specifies it.
    pub path: PathBuf,
    /// The layer kind to which the asset is converted.
    pub kind: AssetKind,
    /// For a plane, the values that are floor. If it is empty, the conventions of the format apply.
    pub floor_values: Vec<FloorValue>,
    /// The name of the layer to read from a file with multiple layers.
    pub source_layer: Option<String>,
}

/// The properties of the recipe that an [`AssetLoader`] requires.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AssetContext<'a> {
    /// The directory that the recipe's paths are relative to.
    pub base_directory: &'a Path,
    /// The materials that the recipe declares.
    pub materials: &'a [Material],
}

/// A layer of cells that a step loads from a file or from memory. The origin of its rectangle is ignored.
#[derive(Clone, Debug, PartialEq)]
pub enum Asset {
    /// One bit for each cell.
    Plane(BitPlane),
    /// One number for each cell.
    Field(Field),
    /// An index into the recipe's materials for each cell.
    Materials(IndexGrid),
}

impl Asset {
    /// Returns the kind of layer.
    pub fn get_kind(&self) -> AssetKind {
        match self {
            Self::Plane(_) => AssetKind::Plane,
            Self::Field(_) => AssetKind::Field,
            Self::Materials(_) => AssetKind::Materials,
        }
    }

    /// Returns the bounds, with the top-left cell at (0, 0).
    pub fn get_rect(&self) -> Rect {
        let rect = match self {
            Self::Plane(plane) => plane.rect(),
            Self::Field(field) => field.get_rect(),
            Self::Materials(grid) => grid.rect,
        };
        Rect::new(0, 0, rect.width(), rect.height())
    }

    /// Returns the asset's cells in their in-memory representation, which is also the format of a save.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Plane(plane) => bytemuck::cast_slice(plane.as_words()),
            Self::Field(field) => bytemuck::cast_slice(field.as_slice()),
            Self::Materials(grid) => &grid.indices,
        }
    }

    /// Deserializes the result of [`Self::as_bytes`]. Returns `None` if the size is empty, or if the length of `bytes`
    /// does not match `width` and `height`.
    pub(crate) fn from_bytes(kind: AssetKind, width: u64, height: u64, bytes: &[u8]) -> Result<Option<Self>> {
        let row_bytes = match kind {
            AssetKind::Plane => (width / 64 + 1).checked_mul(8),
            AssetKind::Field => width.checked_mul(4),
            AssetKind::Materials => Some(width),
        };
        let rect = Rect::new(0, 0, width, height);
        if rect.is_empty()
            || row_bytes.and_then(|row_bytes| row_bytes.checked_mul(height)) != Some(bytes.len() as u64)
        {
            return Ok(None);
        }
        Ok(Some(match kind {
            AssetKind::Plane => {
                let mut plane = BitPlane::new(rect)?;
                bytemuck::cast_slice_mut(plane.as_words_mut()).copy_from_slice(bytes);
                plane.clear_padding();
                plane.into()
            }
            AssetKind::Field => {
                let mut field = Field::new(rect)?;
                bytemuck::cast_slice_mut(field.as_mut_slice()).copy_from_slice(bytes);
                field.into()
            }
            AssetKind::Materials => IndexGrid::new(width, height, bytes.into())?.into(),
        }))
    }
}

impl From<BitPlane> for Asset {
    fn from(plane: BitPlane) -> Self {
        Self::Plane(plane)
    }
}

impl From<Field> for Asset {
    fn from(field: Field) -> Self {
        Self::Field(field)
    }
}

impl From<IndexGrid> for Asset {
    fn from(grid: IndexGrid) -> Self {
        Self::Materials(grid)
    }
}

/// A grid with one byte for each cell, in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexGrid {
    rect: Rect,
    indices: Vec<u8>,
}

impl IndexGrid {
    /// Creates a grid of `width` x `height` cells.
    ///
    /// # Errors
    ///
    /// Returns an error if `indices` does not have one byte for each cell, or if the grid is too large.
    pub fn new(width: u64, height: u64, indices: Vec<u8>) -> Result<Self> {
        let rect = Rect::new(0, 0, width, height);
        BitPlane::check_size(rect)?;
        if indices.len() as u64 != rect.count_cells() {
            let expected = format!("{} bytes for {width}x{height} cells", rect.count_cells());
            return Err(ArgumentError::new_invalid_value(
                "indices",
                format!("{} bytes", indices.len()),
                expected,
            )
            .into());
        }
        Ok(Self { rect, indices })
    }

    /// Returns the bounds, with the top-left cell at (0, 0).
    pub fn get_rect(&self) -> Rect {
        self.rect
    }

    /// Returns the bytes in row-major order.
    pub fn as_slice(&self) -> &[u8] {
        &self.indices
    }
}
