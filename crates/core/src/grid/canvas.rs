//! The planes and fields that ops read and write, addressed by index.

use super::{BitPlane, Field, Layer, LayerKind, RowsViewMut};
use crate::Rect;

/// The index of a plane in [`Canvas::planes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlaneId(pub usize);

/// The index of a field in [`Canvas::fields`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldId(pub usize);

/// The id of one plane or field of a [`Canvas`]. A material layer has one slot for each of its planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The id of a plane.
    Plane(PlaneId),
    /// The id of a field.
    Field(FieldId),
}

impl Slot {
    /// Returns [`LayerKind::Plane`] or [`LayerKind::Field`].
    #[inline]
    pub fn get_kind(self) -> LayerKind {
        match self {
            Self::Plane(_) => LayerKind::Plane,
            Self::Field(_) => LayerKind::Field,
        }
    }
}

/// The planes and fields that an op reads and writes.
///
/// An op indexes the canvas with the ids that its step's layer declarations returned. Other entries are unspecified.
/// To write one entry while reading another, index [`planes`](Self::planes) and [`fields`](Self::fields) directly,
/// or use [`slice::get_disjoint_mut`].
#[derive(Clone, Debug, Default)]
pub struct Canvas {
    /// The planes, indexed by [`PlaneId`]. A material layer occupies a contiguous index range.
    pub planes: Vec<BitPlane>,
    /// The fields, indexed by [`FieldId`].
    pub fields: Vec<Field>,
}

/// A mutable view of consecutive rows of a plane or a field.
pub enum LayerViewMut<'a> {
    /// Rows of a plane, with 64 cells in each word.
    Plane(RowsViewMut<'a, u64>),
    /// Rows of a field.
    Field(RowsViewMut<'a, f32>),
}

/// Returns `items[index]`, after extending `items` with default values if it is too short.
#[inline]
fn get_or_extend_item<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

impl Canvas {
    /// Returns the number of bytes that the planes and fields have allocated.
    pub fn get_allocated_bytes(&self) -> u64 {
        let plane_bytes: u64 = self.planes.iter().map(BitPlane::get_allocated_bytes).sum();
        let field_bytes: u64 = self.fields.iter().map(Field::get_allocated_bytes).sum();
        plane_bytes + field_bytes
    }

    /// Returns the plane `id`.
    ///
    /// # Panics
    ///
    /// Panics if `id` is out of range. A plane that the op declared is always in range.
    #[inline]
    pub fn get_plane(&self, id: PlaneId) -> &BitPlane {
        &self.planes[id.0]
    }

    /// Returns the field `id`.
    ///
    /// # Panics
    ///
    /// Panics if `id` is out of range. A field that the op declared is always in range.
    #[inline]
    pub fn get_field(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }

    /// Returns the plane `id` for writing. If `id` is out of range, `planes` is extended with empty planes.
    #[inline]
    pub fn get_plane_mut(&mut self, id: PlaneId) -> &mut BitPlane {
        get_or_extend_item(&mut self.planes, id.0)
    }

    /// Returns the field `id` for writing. If `id` is out of range, `fields` is extended with empty fields.
    #[inline]
    pub fn get_field_mut(&mut self, id: FieldId) -> &mut Field {
        get_or_extend_item(&mut self.fields, id.0)
    }

    /// Returns the plane or field in `slot`.
    ///
    /// # Panics
    ///
    /// Panics if `slot` is out of range.
    #[inline]
    pub fn get_layer(&self, slot: Slot) -> Layer<'_> {
        match slot {
            Slot::Plane(id) => Layer::Plane(self.get_plane(id)),
            Slot::Field(id) => Layer::Field(self.get_field(id)),
        }
    }

    /// Changes the rectangle of `slot` to `rect`, with [`BitPlane::set_rect`] or [`Field::set_rect`]. The cells are
    /// unspecified afterwards, unless the size is unchanged.
    #[inline]
    pub fn set_slot_rect(&mut self, slot: Slot, rect: Rect) {
        match slot {
            Slot::Plane(id) => self.get_plane_mut(id).set_rect(rect),
            Slot::Field(id) => self.get_field_mut(id).set_rect(rect),
        }
    }

    /// Returns a mutable view of every row of `slot`.
    #[inline]
    pub fn get_view_mut(&mut self, slot: Slot) -> LayerViewMut<'_> {
        match slot {
            Slot::Plane(id) => LayerViewMut::Plane(self.get_plane_mut(id).as_view_mut()),
            Slot::Field(id) => LayerViewMut::Field(self.get_field_mut(id).as_view_mut()),
        }
    }

    /// Returns a mutable view of each of `slots` that is in range, in ascending order of slot.
    pub fn get_views_mut(&mut self, slots: &[Slot]) -> Vec<(Slot, LayerViewMut<'_>)> {
        let planes = self.planes.iter_mut().enumerate();
        let planes = planes
            .map(|(index, plane)| (Slot::Plane(PlaneId(index)), LayerViewMut::Plane(plane.as_view_mut())));
        let fields = self.fields.iter_mut().enumerate();
        let fields = fields
            .map(|(index, field)| (Slot::Field(FieldId(index)), LayerViewMut::Field(field.as_view_mut())));
        planes.chain(fields).filter(|(slot, _)| slots.contains(slot)).collect()
    }

    /// Replaces `slot` with the cells in `rect` of the same slot of `source`, which is unspecified afterwards. If
    /// that slot covers exactly `rect`, the two slots are swapped without copying.
    ///
    /// # Panics
    ///
    /// Panics if `slot` is out of range in `source`.
    #[inline]
    pub fn move_slot_from(&mut self, source: &mut Self, slot: Slot, rect: Rect) {
        if source.get_layer(slot).get_rect() == rect {
            match slot {
                Slot::Plane(id) => std::mem::swap(self.get_plane_mut(id), source.get_plane_mut(id)),
                Slot::Field(id) => std::mem::swap(self.get_field_mut(id), source.get_field_mut(id)),
            }
        } else {
            self.set_slot_rect(slot, rect);
            let mut view = self.get_view_mut(slot);
            view.clear_bits();
            view.paste_layer(source.get_layer(slot));
        }
    }
}

impl LayerViewMut<'_> {
    /// Clears a plane, and leaves a field unchanged. This is sufficient before pastes that cover the view, because
    /// a paste ORs the bits of a plane but overwrites the values of a field.
    #[inline]
    pub fn clear_bits(&mut self) {
        if let Self::Plane(rows) = self {
            rows.items.fill(0);
        }
    }

    /// Sets every cell to zero.
    #[inline]
    pub fn clear_cells(&mut self) {
        match self {
            Self::Plane(rows) => rows.items.fill(0),
            Self::Field(rows) => rows.items.fill(0.0),
        }
    }

    /// Overwrites every cell with the corresponding cell of `layer`, which must cover the view.
    ///
    /// # Panics
    ///
    /// In a debug build, panics if the kind of `layer` differs from the kind of the view.
    #[inline]
    pub fn copy_from_layer(&mut self, layer: Layer<'_>) {
        if let (Self::Plane(rows), Layer::Plane(plane)) = (&mut *self, layer)
            && rows.rect == plane.rect()
        {
            rows.items.copy_from_slice(plane.as_words());
        } else {
            self.clear_bits();
            self.paste_layer(layer);
        }
    }

    /// Pastes the cells of `layer` that are inside the view. Bits are ORed, and field values are overwritten.
    ///
    /// # Panics
    ///
    /// In a debug build, panics if the kind of `layer` differs from the kind of the view.
    #[inline]
    pub fn paste_layer(&mut self, layer: Layer<'_>) {
        self.paste_layer_clipped(layer, layer.get_rect());
    }

    /// Pastes like [`paste_layer`](Self::paste_layer), but only the cells inside `clip`.
    ///
    /// # Panics
    ///
    /// In a debug build, panics if the kind of `layer` differs from the kind of the view.
    #[inline]
    pub fn paste_layer_clipped(&mut self, layer: Layer<'_>, clip: Rect) {
        match (self, layer) {
            (Self::Plane(rows), Layer::Plane(plane)) => rows.paste_view(plane.as_view(), clip),
            (Self::Field(rows), Layer::Field(field)) => rows.paste_view(field.as_view(), clip),
            _ => debug_assert!(false, "`layer` is a {}: expected the kind of the view", layer.get_kind()),
        }
    }

    /// Splits the rows `rect.y0..rect.y1` into disjoint full-width bands of at most `height` rows.
    ///
    /// # Panics
    ///
    /// Panics if any of those rows is outside the view, or if `height` is 0.
    pub fn into_bands(self, rect: Rect, height: u64) -> Vec<Self> {
        match self {
            Self::Plane(rows) => rows.into_band(rect).into_bands(height).map(Self::Plane).collect(),
            Self::Field(rows) => rows.into_band(rect).into_bands(height).map(Self::Field).collect(),
        }
    }
}
