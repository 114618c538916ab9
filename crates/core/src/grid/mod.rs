//! Bit planes, fields and material layers, each addressed by world coordinates.

mod buffer;
mod canvas;
mod field;
mod filler;
mod indices;
mod layer;
mod materials;
mod paste;
mod plane;
mod rects;
mod resample;
mod transpose;

pub use buffer::{Buffer, RectBuffer};
pub use canvas::{Canvas, FieldId, LayerViewMut, PlaneId, Slot};
pub use field::{Field, ValueReader};
pub use filler::RectFiller;
pub use indices::{pack_index_row, try_for_each_index_row, unpack_index_rect, unpack_index_row};
pub use layer::{Layer, LayerDescriptor, LayerKind, PaletteKind, check_layer_size};
pub use materials::{Material, Materials, complete_palette, count_material_planes, create_numbered_palette};
pub use paste::{RowsView, RowsViewMut};
pub(crate) use plane::EdgeMask;
pub use plane::{BitPlane, iter_set_bits};
pub use resample::Resampler;
