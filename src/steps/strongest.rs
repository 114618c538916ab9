//! The `strongest` step.

use delvegen_core::kernels::retain_cells_with_new_maximum;
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{
    CompileContext, CompileError, ConstantOrField, MaterialPainter, Operand, StepDefinition, parameters,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MATERIAL;

/// A material, and the two factors of its score at each cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StrongestRow {
    /// The name of the material.
    pub material: String,
    /// The first factor, usually a noise field.
    pub field: ConstantOrField,
    /// The second factor, usually a curve of depth.
    #[serde(default = "get_default_weight")]
    pub weight: ConstantOrField,
}

fn get_default_weight() -> ConstantOrField {
    1.0.into()
}

parameters! {
    /// Assigns each cell the material with the largest product of `field` and `weight`, so that strata blend in
    /// patches.
    Strongest {
        /// Rows such as `{ material = "ore", field = "ore_noise", weight = "mid_depth" }`. Either all of
        /// the materials are solid, or none is.
        #[schemars(length(max = 256))]
        table: Vec<StrongestRow> = Vec::new(),
        /// The material layer to paint.
        into: String = MATERIAL.into(),
    }
}

/// A [`StrongestRow`] with its names resolved.
struct CompiledRow {
    material: usize,
    field: Operand,
    weight: Operand,
}

impl Strongest {
    /// Resolves the names in `table`, and declares that the next op reads its fields.
    fn compile_table(
        &self,
        context: &mut CompileContext,
        painter: &MaterialPainter,
    ) -> Result<Vec<CompiledRow>, CompileError> {
        let mut rows = Vec::new();
        for row in &self.table {
            rows.push(CompiledRow {
                material: painter.find_material(&row.material)?,
                field: row.field.compile_operand(context)?,
                weight: row.weight.compile_operand(context)?,
            });
        }
        let Some(first_row) = rows.first() else {
            return Err(CompileError::new_invalid_parameter(
                "table",
                "[]",
                "at least one row with a `material` and a `field`",
            ));
        };
        let is_solid = painter.is_solid(first_row.material);
        if let Some(index) = rows.iter().position(|row| painter.is_solid(row.material) != is_solid) {
            return Err(format!(
                "the materials `{}` and `{}` in `table` differ in `solid`: expected all to be solid, or none",
                self.table[0].material, self.table[index].material
            )
            .into());
        }
        Ok(rows)
    }
}

impl StepDefinition for Strongest {
    const OP: &'static str = "strongest";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let painter = MaterialPainter::new(context, &self.into)?;
        let rows = self.compile_table(context, &painter)?;
        painter
            .add_op(context, move |strip| {
                let area = strip.area;
                with_scratch(|max_scores: &mut Vec<[f32; 64]>| {
                    max_scores.clear();
                    // Each row is painted where its score exceeds that of every earlier row.
                    for row in &rows {
                        strip.paint_material(row.material, |cells, _, fields| {
                            max_scores.resize(cells.as_words().len(), [f32::MIN; 64]);
                            let factors =
                                [row.field.get_values(fields, area), row.weight.get_values(fields, area)];
                            retain_cells_with_new_maximum(&mut cells.as_view_mut(), factors, max_scores);
                        });
                    }
                });
            })
            .allow_any_scale();
        Ok(())
    }
}
