//! The declarations of the layers that ops read and write.

use std::ops::Range;
use std::sync::Arc;

use delvegen_core::error::format_unknown_name;
use delvegen_core::grid::{FieldId, LayerDescriptor, PaletteKind, PlaneId, Slot, count_material_planes};
use delvegen_core::{FLOOR, LayerKind, Material};

use super::CompileContext;
use crate::{CompileError, limits};

#[derive(Default)]
pub(crate) struct DeclaredLayers {
    layers: Vec<DeclaredLayer>,
    slot_count: usize,
    /// The first layer that was read before it was written, with an error message. Compilation continues, so that
    /// the planner can name the step that writes it.
    pub first_missing: Option<(String, String)>,
}

struct DeclaredLayer {
    descriptor: LayerDescriptor,
    /// The id of the first step that writes it, if any does.
    writer_id: Option<String>,
}

impl DeclaredLayers {
    pub fn find_writer_id(&self, name: &str) -> Option<&str> {
        self.layers.iter().find(|layer| layer.descriptor.name == name)?.writer_id.as_deref()
    }

    fn allocate_slots(&mut self, count: usize) -> Range<usize> {
        self.slot_count += count;
        self.slot_count - count..self.slot_count
    }

    fn find_or_add_layer(
        &mut self,
        name: &str,
        kind: LayerKind,
        palette_kind: PaletteKind,
        palette: &[Material],
    ) -> Result<&mut DeclaredLayer, CompileError> {
        let is_materials = kind == LayerKind::Materials;
        let index = self.layers.iter().position(|layer| layer.descriptor.name == name).unwrap_or_else(|| {
            let indices =
                self.allocate_slots(if is_materials { count_material_planes(palette.len()) } else { 1 });
            let palette = if is_materials { palette.into() } else { Arc::default() };
            let descriptor = LayerDescriptor { name: name.into(), kind, indices, palette, palette_kind };
            self.layers.push(DeclaredLayer { descriptor, writer_id: None });
            self.layers.len() - 1
        });
        match &mut self.layers[index] {
            DeclaredLayer { descriptor, writer_id: Some(writer_id) } if descriptor.kind != kind => {
                Err(format!(
                    "expected `{name}` to be a {kind}, but step `{writer_id}` writes it as a {}",
                    descriptor.kind
                )
                .into())
            }
            DeclaredLayer { descriptor, writer_id: Some(writer_id) }
                if is_materials && *descriptor.palette != *palette =>
            {
                Err(format!(
                    "step `{writer_id}` writes `{name}` with a different palette; choose another layer name"
                )
                .into())
            }
            layer => Ok(layer),
        }
    }
}

/// Layers. Each `read_`, `write_` or `edit_` method declares an access by the next op.
impl CompileContext {
    /// Iterates over the layers that have been written so far.
    pub fn iter_layers(&self) -> impl Iterator<Item = &LayerDescriptor> {
        self.layers.layers.iter().filter(|layer| layer.writer_id.is_some()).map(|layer| &layer.descriptor)
    }

    /// Returns whether the layer called `name` has been written so far.
    pub fn has_layer(&self, name: &str) -> bool {
        self.layers.find_writer_id(name).is_some()
    }

    /// Returns the plane `floor`, if it has been written, without declaring an access.
    pub fn find_floor(&self) -> Option<PlaneId> {
        self.iter_layers().find(|layer| layer.name == FLOOR).map(|layer| PlaneId(layer.indices.start))
    }

    /// Declares that the next op reads a plane.
    ///
    /// # Errors
    ///
    /// As [`read_layer`](Self::read_layer).
    pub fn read_plane(&mut self, name: &str) -> Result<PlaneId, CompileError> {
        Ok(PlaneId(self.read_layer(name, LayerKind::Plane)?.start))
    }

    /// Declares that the next op writes every cell of a plane, without reading its earlier value.
    ///
    /// # Errors
    ///
    /// As [`write_layer`](Self::write_layer).
    pub fn write_plane(&mut self, name: &str) -> Result<PlaneId, CompileError> {
        Ok(PlaneId(self.write_layer(name, LayerKind::Plane)?.start))
    }

    /// Declares that the next op modifies a plane in place.
    ///
    /// # Errors
    ///
    /// As [`read_layer`](Self::read_layer).
    pub fn edit_plane(&mut self, name: &str) -> Result<PlaneId, CompileError> {
        self.read_plane(name)?;
        self.write_plane(name)
    }

    /// Declares that the next op writes a new plane with no name, which only the caller can refer to.
    pub fn write_private_plane(&mut self) -> PlaneId {
        let plane = PlaneId(self.layers.allocate_slots(1).start);
        self.pending.writes.push(Slot::Plane(plane));
        plane
    }

    /// Declares that the next op reads a plane that was declared earlier.
    pub fn read_private_plane(&mut self, plane: PlaneId) {
        self.pending.reads.push(Slot::Plane(plane));
    }

    /// Declares that the next op reads a field.
    ///
    /// # Errors
    ///
    /// As [`read_layer`](Self::read_layer).
    pub fn read_field(&mut self, name: &str) -> Result<FieldId, CompileError> {
        Ok(FieldId(self.read_layer(name, LayerKind::Field)?.start))
    }

    /// Declares that the next op writes every cell of a field, without reading its earlier value.
    ///
    /// # Errors
    ///
    /// As [`write_layer`](Self::write_layer).
    pub fn write_field(&mut self, name: &str) -> Result<FieldId, CompileError> {
        Ok(FieldId(self.write_layer(name, LayerKind::Field)?.start))
    }

    /// Declares that the next op modifies a field in place.
    ///
    /// # Errors
    ///
    /// As [`read_layer`](Self::read_layer).
    pub fn edit_field(&mut self, name: &str) -> Result<FieldId, CompileError> {
        self.read_field(name)?;
        self.write_field(name)
    }

    /// Declares that the next op reads a layer of any kind, and returns its indices in the canvas.
    ///
    /// # Errors
    ///
    /// Returns an error if the layer is of another kind. If no earlier step writes it, the planner rejects the
    /// step once `compile_step` has returned.
    pub fn read_layer(&mut self, name: &str, kind: LayerKind) -> Result<Range<usize>, CompileError> {
        if !self.has_layer(name) && self.layers.first_missing.is_none() {
            let message = if name == FLOOR {
                "no earlier step writes `floor`; start with one such as `fill`, `threshold` or `load`".into()
            } else {
                let names =
                    self.iter_layers().filter(|layer| layer.kind == kind).map(|layer| layer.name.as_str());
                format!(
                    "{}; an earlier step must write it",
                    format_unknown_name(&kind.to_string(), name, names)
                )
            };
            self.layers.first_missing = Some((name.into(), message));
        }
        let layer =
            &self.layers.find_or_add_layer(name, kind, PaletteKind::Recipe, &self.palette)?.descriptor;
        self.pending.reads.extend(layer.iter_slots());
        Ok(layer.indices.clone())
    }

    /// Declares that the next op writes a layer of any kind, and returns its indices in the canvas. A layer of
    /// materials has one plane for each bit of an index into the [palette](Self::get_palette).
    ///
    /// # Errors
    ///
    /// Returns an error if `name` is invalid, or if an earlier step writes the layer with another kind or palette.
    pub fn write_layer(&mut self, name: &str, kind: LayerKind) -> Result<Range<usize>, CompileError> {
        self.declare_write(name, kind, PaletteKind::Recipe, None)
    }

    /// As [`write_layer`](Self::write_layer), for a layer of indices into a palette of its own.
    ///
    /// # Errors
    ///
    /// As [`write_layer`](Self::write_layer), and if `palette` does not have 1 to 256 entries.
    pub fn write_indexed_layer(
        &mut self,
        name: &str,
        palette_kind: PaletteKind,
        palette: &[Material],
    ) -> Result<Range<usize>, CompileError> {
        if !(1..=256).contains(&palette.len()) {
            return Err(CompileError::new_invalid_parameter(
                "palette",
                format!("{} entries", palette.len()),
                "1 to 256",
            ));
        }
        self.declare_write(name, LayerKind::Materials, palette_kind, Some(palette))
    }

    fn declare_write(
        &mut self,
        name: &str,
        kind: LayerKind,
        palette_kind: PaletteKind,
        palette: Option<&[Material]>,
    ) -> Result<Range<usize>, CompileError> {
        let max_bytes = limits::MAX_LAYER_NAME_BYTES;
        if name.is_empty() || name.len() > max_bytes || name.contains(char::is_control) {
            return Err(format!(
                "the layer name {name:?} is invalid: expected 1 to {max_bytes} bytes of text"
            )
            .into());
        }
        if name == FLOOR && kind != LayerKind::Plane {
            return Err(format!(
                "`floor` is a plane, but this step writes a {kind}; choose another layer name"
            )
            .into());
        }
        let layer =
            self.layers.find_or_add_layer(name, kind, palette_kind, palette.unwrap_or(&self.palette))?;
        layer.writer_id.get_or_insert_with(|| self.step.id.clone());
        self.pending.writes.extend(layer.descriptor.iter_slots());
        Ok(layer.descriptor.indices.clone())
    }
}
