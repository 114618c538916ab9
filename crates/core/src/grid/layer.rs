//! The kinds of layer, and the slots in which a canvas stores each layer.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{BitPlane, Field, FieldId, Material, Materials, PlaneId, Slot};
use crate::{Rect, Result};

/// The type of a layer's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerKind {
    /// One bit per cell.
    Plane,
    /// One `f32` per cell.
    Field,
    /// One palette index per cell, which represents a material, a cell class or a small integer.
    Materials,
}

impl fmt::Display for LayerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plane => "plane",
            Self::Field => "field",
            Self::Materials => "material layer",
        })
    }
}

/// Checks that a layer of `kind` that covers `rect` is within the in-memory limits.
///
/// # Errors
///
/// Returns the error of [`Field::check_size`] for a field, or of [`BitPlane::check_size`] for any other kind.
#[inline]
pub fn check_layer_size(kind: LayerKind, rect: Rect) -> Result<()> {
    match kind {
        LayerKind::Field => Field::check_size(rect),
        LayerKind::Plane | LayerKind::Materials => BitPlane::check_size(rect),
    }
}

/// A reference to one layer of a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer<'a> {
    /// One bit per cell.
    Plane(&'a BitPlane),
    /// One `f32` per cell.
    Field(&'a Field),
    /// One palette index per cell.
    Materials(Materials<'a>),
}

impl Layer<'_> {
    /// Returns the rectangle that the layer covers.
    #[inline]
    pub fn get_rect(self) -> Rect {
        match self {
            Self::Plane(plane) => plane.rect(),
            Self::Field(field) => field.get_rect(),
            Self::Materials(materials) => materials.get_rect(),
        }
    }

    /// Returns the type of the layer's cells.
    #[inline]
    pub fn get_kind(self) -> LayerKind {
        match self {
            Self::Plane(_) => LayerKind::Plane,
            Self::Field(_) => LayerKind::Field,
            Self::Materials(_) => LayerKind::Materials,
        }
    }
}

/// The name and kind of a layer, and its location in a [`Canvas`](super::Canvas).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayerDescriptor {
    /// The name by which recipes and maps refer to the layer.
    pub name: String,
    /// The type of the layer's cells.
    pub kind: LayerKind,
    /// The layer's indices in the canvas's fields if it is a field, and otherwise in its planes. A material layer
    /// has one plane for each bit of a palette index, least significant first. Any other layer has one index.
    pub indices: Range<usize>,
    /// The palette that the cell values of a material layer index into. Empty for any other `kind`.
    pub palette: Arc<[Material]>,
    /// The meaning of the entries of `palette`.
    pub palette_kind: PaletteKind,
}

/// The meaning of the entries of a layer's palette.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PaletteKind {
    /// The materials that the recipe declares.
    #[default]
    Recipe,
    /// The cell classes of a dungeon layout.
    Classes,
    /// Consecutive integers from 0, such as the indices of tile variants.
    Numbers,
    /// Autotile indices, each of which encodes the neighbours of a cell.
    Masks,
}

impl LayerDescriptor {
    /// Iterates over the slots that store the layer, in the order of `indices`.
    #[inline]
    pub fn iter_slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let is_field = self.kind == LayerKind::Field;
        self.indices.clone().map(move |index| {
            if is_field { Slot::Field(FieldId(index)) } else { Slot::Plane(PlaneId(index)) }
        })
    }

    /// Returns whether this is a material layer whose palette is the recipe's materials.
    #[inline]
    pub fn has_recipe_materials(&self) -> bool {
        self.kind == LayerKind::Materials && self.palette_kind == PaletteKind::Recipe
    }

    /// Returns the number of bits that store one cell.
    #[inline]
    pub fn get_bits_per_cell(&self) -> u64 {
        if self.kind == LayerKind::Field { 32 } else { self.indices.len() as u64 }
    }
}
