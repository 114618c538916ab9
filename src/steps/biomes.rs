//! The `biomes`, `bands` and `paint` steps, which choose materials by ranges of field values.

use std::collections::BTreeMap;

use delvegen_core::grid::{FieldId, ValueReader};
use delvegen_core::kernels::{Comparison, retain_cells_by_comparison, retain_cells_in_range};
use delvegen_core::scratch::with_scratch;
use delvegen_engine::{CompileContext, CompileError, MaterialPainter, StepDefinition, parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MATERIAL;
use super::share::{add_share_pass, get_share_limit};
use crate::BitPlane;

/// The bounds of a range are clamped to this magnitude, so that they are finite as `f32`.
const MAX_BOUND: f64 = 1e30;

/// A material, and the range of each field in which it is painted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Biome {
    /// The name of the material.
    pub material: String,
    /// The inclusive `[min, max]` range for each field name.
    #[serde(flatten)]
    pub ranges: BTreeMap<String, [f64; 2]>,
}

parameters! {
    /// Assigns each cell the material of the first row of `table` that it matches. If there is no floor yet, the
    /// cells whose material is not solid become the floor.
    Biomes {
        /// Rows such as `{ material = "desert", temperature = [0.6, 1], moisture = [0, 0.4] }`. Ranges are
        /// inclusive. A row with no range matches every cell on which its material can be painted.
        #[schemars(length(max = 1024))]
        table: Vec<Biome> = Vec::new(),
        /// The material layer to paint.
        into: String = MATERIAL.into(),
    }
}

parameters! {
    /// Paints one material for each interval of a field, such as soil, stone and bedrock by depth.
    Bands {
        /// The field to read.
        from: String = "depth".into(),
        /// The materials, in ascending order of field value.
        #[schemars(length(max = 1024))]
        materials: Vec<String> = Vec::new(),
        /// The field values that separate consecutive materials, in ascending order.
        limits: Vec<f64> = Vec::new(),
        /// The material layer to paint.
        into: String = MATERIAL.into(),
    }
}

parameters! {
    /// Paints one material over the existing ones: everywhere, within a `mask`, or where a field is in a range.
    /// Ridged noise produces veins, and noise multiplied by depth produces rare deep ores.
    Paint {
        /// The name of the material.
        material: String = String::new(),
        /// The field that `above`, `below` and `share` apply to.
        #[serde(skip_serializing_if = "Option::is_none")]
        from: Option<String> = None,
        /// The minimum field value of a painted cell.
        #[serde(skip_serializing_if = "Option::is_none")]
        above: Option<f64> = None,
        /// The maximum field value of a painted cell.
        #[serde(skip_serializing_if = "Option::is_none")]
        below: Option<f64> = None,
        /// Instead of `above` and `below`, the share of the world's cells that are selected: those where `from` is
        /// highest. With 0.03, about 3% of the cells that can have the material get it.
        #[schemars(range(min = 0, max = 1))]
        #[serde(skip_serializing_if = "Option::is_none")]
        share: Option<f64> = None,
        /// The material layer to paint.
        into: String = MATERIAL.into(),
    }
}

/// A [`Biome`] with its names resolved.
struct CompiledBiome {
    material: usize,
    ranges: Vec<(FieldId, [f32; 2])>,
}

impl Biome {
    fn from_range(material: &str, field: &str, range: [f64; 2]) -> Self {
        Self { material: material.into(), ranges: BTreeMap::from([(field.into(), range)]) }
    }

    /// Resolves the row's names, and declares that the next op reads its fields.
    fn compile_row(
        &self,
        context: &mut CompileContext,
        painter: &MaterialPainter,
    ) -> Result<CompiledBiome, CompileError> {
        let material = painter.find_material(&self.material)?;
        let mut ranges = Vec::new();
        for (field, range) in &self.ranges {
            if !range.is_sorted() {
                return Err(CompileError::new_invalid_parameter(
                    field,
                    format!("{range:?}"),
                    format!("[min, max] with min <= max for the material `{}`", self.material),
                ));
            }
            let field_id = context.read_field(field)?;
            ranges.push((field_id, range.map(|bound| bound.clamp(-MAX_BOUND, MAX_BOUND) as f32)));
        }
        Ok(CompiledBiome { material, ranges })
    }
}

impl StepDefinition for Biomes {
    const OP: &'static str = "biomes";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if self.table.is_empty() {
            return Err(CompileError::new_invalid_parameter(
                "table",
                "[]",
                "at least one row, such as { material = \"sea\", height = [0, 0.4] }",
            ));
        }
        let painter = MaterialPainter::new(context, &self.into)?;
        let rows: Vec<CompiledBiome> =
            self.table.iter().map(|row| row.compile_row(context, &painter)).collect::<Result<_, _>>()?;
        painter
            .add_op(context, move |strip| {
                let area = strip.area;
                // `painted` excludes the cells that an earlier row has matched.
                with_scratch(|painted: &mut BitPlane| {
                    painted.reset_to_rect(area);
                    for row in &rows {
                        strip.paint_material(row.material, |cells, _, fields| {
                            cells.combine_words(painted.as_words(), |cells, painted| cells & !painted);
                            for &(field_id, range) in &row.ranges {
                                let values = fields[field_id.0].get_values_in(area);
                                retain_cells_in_range(&mut cells.as_view_mut(), values, range);
                            }
                            painted.combine_words(cells.as_words(), |painted, cells| painted | cells);
                        });
                    }
                });
            })
            .allow_any_scale();
        Ok(())
    }
}

impl StepDefinition for Bands {
    const OP: &'static str = "bands";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        if self.materials.len() != self.limits.len() + 1 {
            return Err(CompileError::new_invalid_parameter(
                "materials",
                format!("{:?}", self.materials),
                format!("a list of length {}, one longer than `limits`", self.limits.len() + 1),
            ));
        }
        if !self.limits.is_sorted() {
            return Err(CompileError::new_invalid_parameter(
                "limits",
                format!("{:?}", self.limits),
                "values in ascending order",
            ));
        }
        let bounds = [&[f64::MIN], &self.limits[..], &[f64::MAX]].concat();
        let table = std::iter::zip(&self.materials, bounds.windows(2))
            .map(|(material, range)| Biome::from_range(material, &self.from, [range[0], range[1]]))
            .collect();
        Biomes { table, into: self.into.clone() }.compile_step(context)
    }
}

impl Paint {
    /// Adds the ops that paint the `share` of all cells in which `from` is highest.
    fn paint_share(&self, context: &mut CompileContext, share: f64) -> Result<(), CompileError> {
        let (Some(field), None, None) = (&self.from, self.above, self.below) else {
            return Err(
                format!("`share` = {share} requires `from`, and conflicts with `above` and `below`").into()
            );
        };
        let data = add_share_pass(context, field, share)?;
        let painter = MaterialPainter::new(context, &self.into)?;
        let material = painter.find_material(&self.material)?;
        let (field_id, pass) = (context.read_field(field)?, context.read_data(data, 0)?);
        painter
            .add_op(context, move |strip| {
                let (area, limits) = (strip.area, [get_share_limit(strip.get_op_context(), pass); 64]);
                strip.paint_material(material, |cells, _, fields| {
                    let values = fields[field_id.0].get_values_in(area);
                    retain_cells_by_comparison(
                        &mut cells.as_view_mut(),
                        values,
                        Comparison::Greater,
                        ValueReader::from_constant(&limits),
                    );
                });
            })
            .allow_any_scale();
        Ok(())
    }

    /// Returns the equivalent row of a `biomes` table.
    fn to_biome(&self) -> Result<Biome, CompileError> {
        match (&self.from, self.above, self.below) {
            (None, None, None) => Ok(Biome { material: self.material.clone(), ranges: BTreeMap::new() }),
            (None, Some(above), _) => {
                Err(format!("`above` = {above} requires `from`, the field to compare it with").into())
            }
            (None, _, Some(below)) => {
                Err(format!("`below` = {below} requires `from`, the field to compare it with").into())
            }
            (Some(field), None, None) => {
                Err(format!("`from` = {field:?} requires `above`, `below` or both, or `share`").into())
            }
            (Some(_), Some(above), Some(below)) if above > below => {
                Err(CompileError::new_invalid_parameter("above", above, format!("at most `below` = {below}")))
            }
            (Some(field), above, below) => {
                let range = [above.unwrap_or(f64::MIN), below.unwrap_or(f64::MAX)];
                Ok(Biome::from_range(&self.material, field, range))
            }
        }
    }
}

impl StepDefinition for Paint {
    const OP: &'static str = "paint";

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        match self.share {
            Some(share) => self.paint_share(context, share),
            None => Biomes { table: vec![self.to_biome()?], into: self.into.clone() }.compile_step(context),
        }
    }
}
