//! Writes NumPy arrays.

use std::io::{self, Write};

use delvegen_core::grid::try_for_each_index_row;

use super::LayerStream;
use crate::{Layer, LayerKind};

/// Returns the header for a layer of `kind`. If `is_packed` is true, each element of a plane stores 8 cells.
pub(crate) fn build_npy_header(kind: LayerKind, is_packed: bool, shape: &[u64]) -> Vec<u8> {
    let dtype = match kind {
        LayerKind::Plane if !is_packed => "|b1",
        LayerKind::Field => "<f4",
        _ => "|u1",
    };
    build_header_with_dtype(dtype, shape)
}

/// Returns a 128-byte header in version 1.0 of the format, for a C-order array of `dtype` and `shape`.
pub(super) fn build_header_with_dtype(dtype: &str, shape: &[u64]) -> Vec<u8> {
    let shape = shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat()
}

fn write_cells(layer: Layer<'_>, writer: &mut impl Write) -> io::Result<()> {
    match layer {
        Layer::Plane(plane) => {
            try_for_each_index_row(std::slice::from_ref(plane), |row| writer.write_all(row))
        }
        Layer::Materials(materials) => materials.try_for_each_row(|row| writer.write_all(row)),
        Layer::Field(field) => writer.write_all(bytemuck::cast_slice(field.as_slice())),
    }
}

pub(super) fn write_layer(stream: LayerStream<'_>, writer: &mut impl Write) -> io::Result<()> {
    writer.write_all(&build_npy_header(
        stream.metadata.get_kind(),
        false,
        &[stream.rect.height(), stream.rect.width()],
    ))?;
    (stream.for_each_band)(&mut |band| write_cells(band, writer))
}
