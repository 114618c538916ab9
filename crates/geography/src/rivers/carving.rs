//! Carves the rivers and lakes near a strip into its height field, and writes its planes.
//!
//! Each stage takes minima, so the result does not depend on the order of the rivers or on the strip.

use delvegen_core::grid::{FieldId, PlaneId, RowsViewMut, ValueReader};
use delvegen_core::kernels::{Comparison, retain_cells_by_comparison};
use delvegen_core::scratch::with_scratch;
use delvegen_core::simd::run_vectorized;
use delvegen_core::topology::iter_line_cells;
use delvegen_core::{BitPlane, Field, Point, Rect, Seed};
use delvegen_dungeon::features::compute_line_bounds;
use delvegen_engine::{CompileContext, CompileError, OpContext, PassResult};

use super::Rivers;
use super::network::{Channel, Lake, RiverNetwork};
use crate::curves::sample_smooth_noise;
use crate::raster::{Brush, SampleArea};

/// The maximum relative deviation of a lake's shore from its mean radius.
const SHORE_DEVIATION: f32 = 0.6;
/// The distance of the rim of a lake's basin from its centre, relative to that of the shore.
const BASIN_RATIO: f32 = 1.5;

pub struct Carver {
    height: FieldId,
    river: PlaneId,
    water: PlaneId,
    sea_levels: [f32; 64],
    valley_radius: u32,
    max_lake_radius: u32,
    /// The brush of each width, from 1.
    brushes: Vec<Brush>,
}

/// A straight part of a river, from upstream to downstream.
struct Segment {
    ends: [Point; 2],
    levels: [f32; 2],
    width: u32,
}

/// The heights of a strip, before and during carving.
struct Terrain<'a> {
    area: SampleArea,
    original: &'a [f32],
    carved: &'a mut [f32],
}

impl Carver {
    /// Declares the layers that the next op reads and writes.
    pub fn new(step: &Rivers, context: &mut CompileContext) -> Result<Self, CompileError> {
        Ok(Self {
            height: context.edit_field(&step.height)?,
            river: context.write_plane(&step.into)?,
            water: context.write_plane(&step.water)?,
            sea_levels: [step.sea_level as f32; 64],
            valley_radius: step.valley_radius,
            max_lake_radius: step.lake_radius,
            brushes: (1..=step.max_width).map(Brush::new).collect(),
        })
    }

    /// Returns the maximum distance from a point of a river or the centre of a lake at which a cell changes.
    pub fn get_max_radius(&self) -> u32 {
        self.get_valley_radius(self.brushes.len() as u32)
            .max(compute_basin_radius(self.max_lake_radius as f32)) as u32
    }

    fn get_valley_radius(&self, width: u32) -> i64 {
        i64::from(self.valley_radius * (3 + width) / 4)
    }

    pub fn carve_area(&self, op: OpContext<'_>, networks: PassResult<RiverNetwork>) {
        let area = SampleArea::new(&op);
        let surroundings = area.cells.with_margin(self.get_max_radius().into());
        let mut segments = Vec::new();
        for Channel { river, levels, .. } in
            op.iter_data(networks).flat_map(|network| network.iter_channels_in(surroundings))
        {
            let radius = self.get_valley_radius(river.width).max((river.width / 2).into());
            let pairs = river.points.array_windows().zip(levels.array_windows());
            segments.extend(
                pairs
                    .filter(|(ends, _)| area.is_near_segment(**ends, radius))
                    .map(|(&ends, &levels)| Segment { ends, levels, width: river.width }),
            );
        }
        let lakes = op
            .iter_data(networks)
            .flat_map(|network| &network.lakes)
            .filter(|lake| surroundings.contains_point(lake.center));
        let heights = &mut op.canvas.fields[self.height.0];
        with_scratch(
            |(original, lake_cells, river_cells, center_cells): &mut (
                Field,
                BitPlane,
                BitPlane,
                BitPlane,
            )| {
                let carved = heights.as_view_mut().into_band(op.area).items;
                original.set_rect(op.area);
                original.as_mut_slice().copy_from_slice(carved);
                for plane in [&mut *lake_cells, river_cells, center_cells] {
                    plane.reset_to_rect(op.area);
                }
                let mut terrain = Terrain { area, original: original.as_slice(), carved };
                for lake in lakes {
                    terrain.carve_lake(lake, op.seed, lake_cells);
                }
                if self.valley_radius > 0 {
                    for segment in &segments {
                        terrain.carve_valley(segment, self.get_valley_radius(segment.width));
                    }
                }
                segments.retain(|segment| area.is_near_segment(segment.ends, (segment.width / 2).into()));
                for segment in &segments {
                    terrain.set_channel_levels(
                        segment,
                        &self.brushes[segment.width as usize - 1],
                        river_cells,
                    );
                }
                // Where a wide river covers the centre line of another, that line must keep its own level.
                for segment in &segments {
                    terrain.set_channel_levels(segment, &self.brushes[0], center_cells);
                }
                op.canvas.planes[self.river.0].get_band_mut(op.area).copy_from_slice(river_cells.as_words());
                let mut water: RowsViewMut<'_, u64> =
                    op.canvas.planes[self.water.0].as_view_mut().into_band(op.area);
                water.set_all_cells();
                retain_cells_by_comparison(
                    &mut water,
                    ValueReader::from_constant(&self.sea_levels),
                    Comparison::Greater,
                    heights.get_values_in(op.area),
                );
                water.items.iter_mut().zip(lake_cells.as_words()).for_each(|(word, cells)| *word |= cells);
            },
        );
    }
}

/// Returns the maximum distance from the centre of a lake of `radius` to the rim of its basin.
fn compute_basin_radius(radius: f32) -> i64 {
    (radius * (1.0 + SHORE_DEVIATION) * BASIN_RATIO) as i64 + 1
}

/// Returns the lower of `carved` and the height of a valley that rises from `level` at `position` = 0 to `original` at
/// `position` = 1.
#[inline(always)]
fn lower_to_valley(carved: f32, original: f32, level: f32, position: f32) -> f32 {
    let remainder = if position < 1.0 { 1.0 - position } else { 0.0 };
    let blended = original + (level - original) * (remainder * remainder);
    // Rounding must not move the valley below `level`, which may be the sea level.
    let height = if blended > level { blended } else { level };
    if height < carved { height } else { carved }
}

impl Terrain<'_> {
    /// Lowers the samples within `radius` of `segment` toward the level at its nearest point.
    fn carve_valley(&mut self, segment: &Segment, radius: i64) {
        let area = self.area;
        let Segment { ends: [a, b], levels: [start_level, end_level], .. } = *segment;
        let samples = area.get_samples_in(compute_line_bounds(&segment.ends, 1).with_margin(radius));
        let (first_dx, scale) = ((samples.x0 * area.scale - a.x) as i32, area.scale as i32);
        let (along_x, along_y) = ((b.x - a.x) as f32, (b.y - a.y) as f32);
        let (length_factor, radius_factor) =
            (1.0 / (along_x * along_x + along_y * along_y), 1.0 / (radius * radius) as f32);
        let (original, carved) = (self.original, &mut *self.carved);
        run_vectorized(
            #[inline(always)]
            move || {
                for y in samples.ys().filter(|_| !samples.is_empty()) {
                    let dy = (y * area.scale - a.y) as f32;
                    let start = area.samples.get_cell_index(Point::new(samples.x0, y));
                    let row = carved[start..][..samples.width() as usize].iter_mut().zip(&original[start..]);
                    for (index, (carved, &original)) in row.enumerate() {
                        let dx = (first_dx + index as i32 * scale) as f32;
                        let t = ((dx * along_x + dy * along_y) * length_factor).clamp(0.0, 1.0);
                        let (dx, dy) = (dx - t * along_x, dy - t * along_y);
                        let level = (start_level + (end_level - start_level) * t).max(end_level);
                        *carved =
                            lower_to_valley(*carved, original, level, (dx * dx + dy * dy) * radius_factor);
                    }
                }
            },
        );
    }

    /// Sets each sample that `brush` covers along `segment` to the lowest level at which it is covered, and adds it to
    /// `covered`.
    fn set_channel_levels(&mut self, segment: &Segment, brush: &Brush, covered: &mut BitPlane) {
        let area = self.area;
        let Segment { ends: [a, b], levels: [start_level, end_level], .. } = *segment;
        let length = a.compute_manhattan_distance(b) as f32;
        for (step, center) in iter_line_cells(a, b).enumerate() {
            let interpolated = start_level + (end_level - start_level) * (step as f32 / length);
            let level = if center == b || interpolated < end_level { end_level } else { interpolated };
            brush.visit_samples(area, center, |sample| {
                let height = &mut self.carved[area.samples.get_cell_index(sample)];
                *height = if covered.insert_cell(sample) || level < *height { level } else { *height };
            });
        }
    }

    /// Lowers the basin of `lake`, and adds the samples inside its shore to `lake_cells`.
    fn carve_lake(&mut self, lake: &Lake, seed: Seed, lake_cells: &mut BitPlane) {
        let basin_radius = compute_basin_radius(lake.radius);
        let samples: Rect = self.area.get_samples_around(lake.center, basin_radius);
        let period = lake.radius as i64 + 4;
        for sample in samples.iter_points() {
            let cell = Point::new(sample.x * self.area.scale, sample.y * self.area.scale);
            let distance = (cell.compute_squared_distance(lake.center) as f32).sqrt();
            if distance >= basin_radius as f32 {
                continue;
            }
            let noise = 0.75 * sample_smooth_noise(seed, cell, period)[0]
                + 0.25 * sample_smooth_noise(seed, cell, period / 4)[1];
            let shore_ratio = distance / (lake.radius * (1.0 + SHORE_DEVIATION * noise));
            let position = (shore_ratio - 1.0).max(0.0) / (BASIN_RATIO - 1.0);
            let index = self.area.samples.get_cell_index(sample);
            self.carved[index] =
                lower_to_valley(self.carved[index], self.original[index], lake.level, position);
            if shore_ratio <= 1.0 {
                lake_cells.insert_cell(sample);
            }
        }
    }
}
