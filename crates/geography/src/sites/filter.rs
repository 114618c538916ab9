//! The conditions that the layers must meet at a site.

use std::collections::BTreeMap;
use std::ops::Range;

use delvegen_core::error::format_unknown_name;
use delvegen_core::grid::{Canvas, FieldId, Materials, PlaneId};
use delvegen_core::{LayerKind, Point, Rect};
use delvegen_engine::{CompileContext, CompileError};

use super::Sites;

/// The distance on each side of a site at which its slope is measured, in cells.
const SLOPE_RADIUS: i64 = 4;
/// The maximum distance of `near` and `away`, in cells.
const MAX_DISTANCE: u32 = 128;

/// The compiled conditions of a `sites` step.
pub struct SiteFilter {
    mask: Option<PlaneId>,
    /// The planes of each layer of materials. Unless `materials` is empty, one must have one of them.
    material_layers: Vec<Range<usize>>,
    materials: Vec<u8>,
    ranges: Vec<(FieldId, [f32; 2])>,
    max_slopes: Vec<(FieldId, f32)>,
    /// For each plane, a distance and whether a set cell must or must not be within it.
    distances: Vec<(PlaneId, i64, bool)>,
}

impl SiteFilter {
    /// Resolves the conditions of `step`, and declares that the next op reads their layers.
    pub fn compile(step: &Sites, context: &mut CompileContext) -> Result<Self, CompileError> {
        let mut filter = Self {
            mask: context.take_mask(),
            material_layers: Vec::new(),
            materials: Vec::new(),
            ranges: Vec::new(),
            max_slopes: Vec::new(),
            distances: Vec::new(),
        };
        filter.compile_materials(&step.on, context)?;
        for (name, range) in &step.when {
            if !range.is_sorted() {
                return Err(CompileError::new_invalid_parameter(
                    &format!("when.{name}"),
                    format!("{range:?}"),
                    "[min, max] with min <= max",
                ));
            }
            filter.ranges.push((context.read_field(name)?, range.map(|bound| bound as f32)));
        }
        for (name, &slope) in &step.max_slope {
            if slope < 0.0 {
                return Err(CompileError::new_invalid_parameter(
                    &format!("max_slope.{name}"),
                    slope,
                    "at least 0",
                ));
            }
            filter.max_slopes.push((context.read_field(name)?, slope as f32));
        }
        filter.compile_distances("near", &step.near, true, context)?;
        filter.compile_distances("away", &step.away, false, context)?;
        Ok(filter)
    }

    fn compile_materials(
        &mut self,
        names: &[String],
        context: &mut CompileContext,
    ) -> Result<(), CompileError> {
        if names.is_empty() {
            return Ok(());
        }
        let layers = context.iter_layers().filter(|layer| layer.has_recipe_materials());
        for layer in layers.map(|layer| layer.name.clone()).collect::<Vec<_>>() {
            self.material_layers.push(context.read_layer(&layer, LayerKind::Materials)?);
        }
        if self.material_layers.is_empty() {
            return Err("`on` needs an earlier step that paints materials, such as `biomes`".into());
        }
        let known_names = context.get_palette().iter().map(|material| material.name.as_str());
        for name in names {
            let index = known_names.clone().position(|known_name| known_name == name);
            let index = index.ok_or_else(|| {
                format!("`on`: {}", format_unknown_name("material", name, known_names.clone()))
            })?;
            self.materials.push(index as u8);
        }
        Ok(())
    }

    fn compile_distances(
        &mut self,
        parameter: &str,
        distances: &BTreeMap<String, u32>,
        is_required: bool,
        context: &mut CompileContext,
    ) -> Result<(), CompileError> {
        for (name, &distance) in distances {
            if distance > MAX_DISTANCE {
                let expected = format!(
                    "at most {MAX_DISTANCE} cells; for more, test a coarse `distance` field in `when`"
                );
                return Err(CompileError::new_invalid_parameter(
                    &format!("{parameter}.{name}"),
                    distance,
                    expected,
                ));
            }
            self.distances.push((context.read_plane(name)?, distance.into(), is_required));
        }
        Ok(())
    }

    /// Returns the number of cells around a position that [`Self::accepts_position`] reads.
    pub fn get_position_radius(&self) -> i64 {
        if self.max_slopes.is_empty() { 0 } else { SLOPE_RADIUS }
    }

    /// Returns the number of cells around a position that [`Self::accepts_surroundings`] reads, or `None` if it has no
    /// condition.
    pub fn get_surroundings_radius(&self) -> Option<i64> {
        self.distances.iter().map(|&(_, distance, _)| distance).max()
    }

    /// Returns whether `cell` meets every condition except `near` and `away`.
    pub fn accepts_position(&self, canvas: &Canvas, cell: Point) -> bool {
        let has_material = |planes: &Range<usize>| {
            let index =
                Materials { planes: &canvas.planes[planes.clone()], palette: &[] }.get_index(cell.x, cell.y);
            index.is_some_and(|index| self.materials.contains(&index))
        };
        let is_in_range = |&(field, [min, max]): &(FieldId, [f32; 2])| {
            canvas
                .get_field(field)
                .get_value(cell.x, cell.y)
                .is_some_and(|value| (min..=max).contains(&value))
        };
        let is_gentle = |&(field, max_slope): &(FieldId, f32)| {
            let field = canvas.get_field(field);
            // Beyond the edge of the world, the value is that of `cell`.
            let get_value = |dx, dy| {
                field.get_value(cell.x + dx, cell.y + dy).or(field.get_value(cell.x, cell.y)).unwrap_or(0.0)
            };
            let [x_change, y_change] = [(SLOPE_RADIUS, 0), (0, SLOPE_RADIUS)]
                .map(|(dx, dy)| get_value(dx, dy) - get_value(-dx, -dy));
            (x_change * x_change + y_change * y_change).sqrt() <= max_slope * (2 * SLOPE_RADIUS) as f32
        };
        self.mask.is_none_or(|mask| canvas.get_plane(mask).contains_cell(cell))
            && (self.materials.is_empty() || self.material_layers.iter().any(has_material))
            && self.ranges.iter().all(is_in_range)
            && self.max_slopes.iter().all(is_gentle)
    }

    /// Returns whether `cell` meets `near` and `away`, by Euclidean distance.
    pub fn accepts_surroundings(&self, canvas: &Canvas, cell: Point) -> bool {
        self.distances.iter().all(|&(plane, distance, is_required)| {
            let has_cell_in_row = |dy: i64| {
                let half_width = (distance * distance - dy * dy).isqrt();
                canvas.get_plane(plane).is_any_set_in(Rect::new_unclamped(
                    cell.x - half_width,
                    cell.y + dy,
                    2 * half_width + 1,
                    1,
                ))
            };
            (-distance..=distance).any(has_cell_in_row) == is_required
        })
    }
}
