//! The `autotile`, `variants` and `rim` steps, which write the layers that select tiles.

use delvegen_core::grid::{PaletteKind, count_material_planes, create_numbered_palette, pack_index_row};
use delvegen_core::kernels::{
    AutomatonRule, Autotiling, VARIANT_TABLE_LEN, build_variant_table, compute_autotile_planes,
    compute_row_samples, count_index_planes, step_automaton,
};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, Reach, StepDefinition, parameters};

use super::scale::require_unit_scale;
use crate::theme::CellValue;
use crate::{BitPlane, FLOOR};

parameters! {
    /// Assigns each wall cell a tile index that encodes which of its neighbours are also wall, regardless of their
    /// materials. Other cells have index 0.
    Autotile {
        /// The tile set that the indices refer to.
        set: Autotiling = Autotiling::Blob,
        /// The value of the cells that are assigned a tile index.
        of: CellValue = CellValue::Wall,
        /// The value of the cells outside a bounded map.
        outside: CellValue = CellValue::Wall,
        /// The plane to read.
        from: String = FLOOR.into(),
        /// The layer of indices to write.
        into: String = "mask".into(),
    }
}

impl StepDefinition for Autotile {
    const OP: &'static str = "autotile";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        require_unit_scale(context, "a tile index encodes the adjacent cells")?;
        let Self { set, of, outside, .. } = *self;
        let input_id = context.read_plane(&self.from)?;
        let palette = create_numbered_palette(count_index_planes(set));
        let output_indices = context.write_indexed_layer(&self.into, PaletteKind::Masks, &palette)?;
        context.add_op(Reach::Local(1), move |op| {
            with_scratch(|input: &mut BitPlane| {
                input.copy_rect_from(op.canvas.get_plane(input_id), op.area);
                // The kernel reads the cells outside a plane as clear, so clear must represent `outside`.
                if outside == CellValue::Floor {
                    input.invert();
                }
                compute_autotile_planes(
                    input,
                    of != outside,
                    set,
                    &mut op.canvas.planes[output_indices.clone()],
                );
            });
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Assigns each cell a random zero-based index, by a hash of its coordinates, to select a variant of a tile.
    Variants {
        /// The relative probability of each index. Probabilities are rounded to multiples of 1/4096.
        #[schemars(length(min = 1, max = 256), inner(range(min = 0, max = 1e9)))]
        weights: Vec<f64> = vec![1.0; 4],
        /// The layer of indices to write.
        into: String = "variant".into(),
    }
}

impl StepDefinition for Variants {
    const OP: &'static str = "variants";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let table: Vec<u8> = build_variant_table(&self.weights)?.map(|variant| variant as u8).collect();
        let palette = create_numbered_palette(count_material_planes(self.weights.len()));
        let output_indices = context.write_indexed_layer(&self.into, PaletteKind::Numbers, &palette)?;
        context.add_op(Reach::Cell, move |op| {
            with_scratch(|(words, variants): &mut (Vec<u64>, Vec<u8>)| {
                // A slice of constant length needs no bounds check in the loop.
                let table = &table[..VARIANT_TABLE_LEN];
                for y in op.area.ys() {
                    let samples = compute_row_samples(op.seed, op.area, y, words);
                    variants.clear();
                    variants
                        .extend(samples.iter().map(|&sample| table[usize::from(sample) % VARIANT_TABLE_LEN]));
                    pack_index_row(variants, y, &mut op.canvas.planes[output_indices.clone()]);
                }
            });
            Ok(())
        });
        Ok(())
    }
}

parameters! {
    /// Writes a plane of the wall cells that have a floor cell among their eight neighbours.
    Rim {
        /// The plane to read.
        from: String = FLOOR.into(),
        /// The plane to write.
        into: String = "rim".into(),
    }
}

impl StepDefinition for Rim {
    const OP: &'static str = "rim";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let input_id = context.read_plane(&self.from)?;
        let output_id = context.write_plane(&self.into)?;
        context.add_op(Reach::Local(1), move |op| {
            with_scratch(|result: &mut BitPlane| {
                let floor = op.canvas.get_plane(input_id);
                step_automaton(floor, result, AutomatonRule::from_min_floor_neighbors(1));
                result.combine_words(floor.as_words(), |dilated, floor| dilated & !floor);
                std::mem::swap(result, op.canvas.get_plane_mut(output_id));
            });
            Ok(())
        });
        Ok(())
    }
}
