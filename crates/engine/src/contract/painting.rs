//! Ops that paint materials. Materials follow the floor: a solid one is painted only on wall, and any other only
//! on floor.

use std::ops::Range;
use std::sync::Arc;

use delvegen_core::error::format_unknown_name;
use delvegen_core::grid::PlaneId;
use delvegen_core::scratch::with_scratch;
use delvegen_core::simd::run_vectorized;
use delvegen_core::{BitPlane, FLOOR, Field, LayerKind, Material, Rect};

use super::{CompileContext, Op, OpContext, Reach};
use crate::CompileError;

/// Adds ops that give the first suitable material to each cell whose material does not match the floor, because
/// it was never painted, or was dug or filled afterwards.
///
/// # Errors
///
/// Returns an error if a layer of materials cannot be declared.
pub fn reconcile_materials(context: &mut CompileContext) -> Result<(), CompileError> {
    let layers = context.iter_layers().filter(|layer| layer.has_recipe_materials());
    for name in layers.map(|layer| layer.name.clone()).collect::<Vec<_>>() {
        MaterialPainter::new(context, &name)?
            .add_op(context, |strip| {
                let painter = strip.painter;
                for is_solid in [true, false] {
                    let material =
                        painter.palette.iter().position(|material| material.solid == is_solid).unwrap_or(0);
                    strip.paint_material(material, |cells, planes, _| {
                        painter.filter_by_solidity(cells, planes, !is_solid)
                    });
                }
            })
            .allow_any_scale();
    }
    Ok(())
}

/// Builds an op of [`Reach::Cell`] that paints a layer of materials.
pub struct MaterialPainter {
    /// The indices of the layer's planes in the canvas.
    planes: Range<usize>,
    palette: Arc<[Material]>,
    floor: PlaneId,
    /// With no floor before this step, materials are painted anywhere, and the floor is then derived from them.
    derives_floor: bool,
}

impl MaterialPainter {
    /// Declares `layer` and the floor for the op. Call it before declaring the op's other layers, since it may add
    /// an op that initializes `layer`.
    ///
    /// # Errors
    ///
    /// Returns an error if `layer` is an invalid name, or is not a layer of materials.
    pub fn new(context: &mut CompileContext, layer: &str) -> Result<Self, CompileError> {
        if !context.has_layer(layer) {
            let planes = context.write_layer(layer, LayerKind::Materials)?;
            context
                .add_op(Reach::Cell, move |op| {
                    for plane in &mut op.canvas.planes[planes.clone()] {
                        plane.get_band_mut(op.area).fill(0);
                    }
                    Ok(())
                })
                .allow_any_scale();
        }
        context.read_layer(layer, LayerKind::Materials)?;
        let planes = context.write_layer(layer, LayerKind::Materials)?;
        let derives_floor = !context.has_layer(FLOOR);
        let floor = if derives_floor { context.write_plane(FLOOR) } else { context.read_plane(FLOOR) }?;
        Ok(Self { planes, palette: context.get_palette().into(), floor, derives_floor })
    }

    /// Returns the index of the material called `name`.
    ///
    /// # Errors
    ///
    /// Returns an error if the palette has no such material.
    pub fn find_material(&self, name: &str) -> Result<usize, CompileError> {
        let names = self.palette.iter().map(|material| material.name.as_str());
        names.clone().position(|candidate| candidate == name).ok_or_else(|| {
            (format_unknown_name("material", name, names) + "; declare each in a `[[material]]` table").into()
        })
    }

    /// Returns the indices of the layer's planes in the canvas, for an op that writes them itself.
    pub fn get_plane_indices(&self) -> Range<usize> {
        self.planes.clone()
    }

    /// Returns whether the material at this index of the palette is solid.
    pub fn is_solid(&self, material: usize) -> bool {
        self.palette.get(material).is_some_and(|material| material.solid)
    }

    /// Adds the op, which calls `paint` for each strip of rows, and returns it for configuration.
    pub fn add_op(
        self,
        context: &mut CompileContext,
        paint: impl Fn(&mut StripPainter<'_>) + Send + Sync + 'static,
    ) -> &mut Op {
        context.add_op(Reach::Cell, move |mut op| {
            with_scratch(|cells: &mut BitPlane| {
                cells.set_rect(op.area);
                paint(&mut StripPainter {
                    painter: &self,
                    cells,
                    area: op.area,
                    seed: op.seed,
                    op: op.reborrow(),
                });
                if self.derives_floor {
                    cells.as_view_mut().set_all_cells();
                    self.filter_by_solidity(cells, &op.canvas.planes, false);
                    op.canvas
                        .get_plane_mut(self.floor)
                        .get_band_mut(op.area)
                        .copy_from_slice(cells.as_words());
                }
            });
            Ok(())
        })
    }

    /// Clears each of `cells` whose material's solidity differs from `is_solid`.
    fn filter_by_solidity(&self, cells: &mut BitPlane, planes: &[BitPlane], is_solid: bool) {
        with_scratch(|matching: &mut BitPlane| {
            matching.set_rect(cells.rect());
            for (index, _) in
                self.palette.iter().enumerate().filter(|(_, material)| material.solid != is_solid)
            {
                matching.as_words_mut().copy_from_slice(cells.as_words());
                for (bit, plane) in planes[self.planes.clone()].iter().enumerate() {
                    // All ones where this bit of `index` is 0, so that `word ^ inversion` is set where the bits agree.
                    let inversion = (index as u64 >> bit & 1).wrapping_sub(1);
                    matching.combine_words(plane.get_band(cells.rect()), move |matching, word| {
                        matching & (word ^ inversion)
                    });
                }
                cells.combine_words(matching.as_words(), |cells, matching| cells & !matching);
            }
        });
    }
}

/// Paints one strip of rows for a [`MaterialPainter`].
pub struct StripPainter<'a> {
    painter: &'a MaterialPainter,
    op: OpContext<'a>,
    cells: &'a mut BitPlane,
    /// The cells of the strip.
    pub area: Rect,
    /// The step's seed.
    pub seed: delvegen_core::Seed,
}

impl<'a> StripPainter<'a> {
    /// Returns the context of the op, through which it reads sector data.
    pub fn get_op_context(&self) -> &OpContext<'a> {
        &self.op
    }

    /// Paints `material` on the cells that `filter` leaves set. It is given a plane of the cells whose floor suits
    /// the material, and the planes and fields of the canvas.
    pub fn paint_material(
        &mut self,
        material: usize,
        filter: impl FnOnce(&mut BitPlane, &[BitPlane], &[Field]),
    ) {
        let MaterialPainter { planes, floor, derives_floor, .. } = self.painter;
        self.cells.as_view_mut().set_all_cells();
        if !derives_floor {
            let inversion = u64::from(self.painter.is_solid(material)).wrapping_neg();
            self.cells.combine_words(
                self.op.canvas.get_plane_mut(*floor).get_band(self.area),
                move |cells, floor| cells & (floor ^ inversion),
            );
        }
        filter(self.cells, &self.op.canvas.planes, &self.op.canvas.fields);
        for (bit, plane) in self.op.canvas.planes[planes.clone()].iter_mut().enumerate() {
            let bit_value = (material as u64 >> bit & 1).wrapping_neg();
            let words = plane.get_band_mut(self.area).iter_mut().zip(self.cells.as_words());
            run_vectorized(
                #[inline(always)]
                move || words.for_each(move |(word, cells)| *word = *word & !cells | bit_value & cells),
            );
        }
    }
}
