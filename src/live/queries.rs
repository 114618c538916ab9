//! Queries that read the edited cells of a live world.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use delvegen_core::error::find_by_name;
use delvegen_core::grid::{RectBuffer, iter_set_bits, unpack_index_rect};
use delvegen_core::kernels::{Autotiling, compute_autotile_planes, count_index_planes};
use delvegen_core::paths::{Moves, Path, Pathfinder, Sight};
use delvegen_core::scratch::with_scratch;

use super::LiveWorld;
use super::base::{FLOOR_PLANE, OPEN_PLANE};
use super::cell_buffer::{BLOCK_SIDE, CellBuffer, get_block_rect, get_containing_block};
use super::editing::check_area_size;
use crate::{BitPlane, Buffer, Error, Map, Point, Rect, Result, Source};

/// The value of [`Cell::stage`] for a destroyed cell.
const DESTROYED_STAGE: u8 = 4;

/// The state of one cell of a live world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    /// Whether the cell is walkable.
    pub is_floor: bool,
    /// The index of the cell's material in [`LiveWorld::materials`].
    pub material: u8,
    /// The current and maximum health, or `None` if the cell is floor or unbreakable.
    pub health: Option<[u32; 2]>,
    /// The damage stage: 1, 2 or 3 if the health is at most 75%, 50% or 25% of the maximum, 4 if the cell was
    /// destroyed, and otherwise 0.
    pub stage: u8,
}

/// The cell property that [`LiveWorld::fill`] writes, as one byte per cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// 1 for a floor cell, and otherwise 0.
    Floor,
    /// The value of [`Cell::material`].
    Material,
    /// The value of [`Cell::stage`].
    Stage,
    /// The autotile index of each wall cell, computed from the edited cell and its neighbours.
    Mask(Autotiling),
}

impl std::str::FromStr for Channel {
    type Err = Error;

    /// Parses `floor`, `material`, `stage`, or one of the autotile sets `sides`, `blob` and `dual`.
    fn from_str(name: &str) -> Result<Self> {
        let channels = [
            ("floor", Self::Floor),
            ("material", Self::Material),
            ("stage", Self::Stage),
            ("sides", Self::Mask(Autotiling::Sides)),
            ("blob", Self::Mask(Autotiling::Blob)),
            ("dual", Self::Mask(Autotiling::Dual)),
        ];
        Ok(find_by_name("channel", name, &channels)?)
    }
}

impl LiveWorld {
    /// Returns the state of the cell at `position`. A cell outside the bounds is unbreakable wall.
    ///
    /// # Errors
    ///
    /// Returns an error if the block that contains `position` cannot be loaded.
    pub fn cell(&mut self, position: Point) -> Result<Cell> {
        if !self.layout.bounds.contains_point(position) {
            return Ok(Cell {
                is_floor: false,
                material: self.layout.default_solid_material,
                health: None,
                stage: 0,
            });
        }
        let block = get_containing_block(position);
        let buffer = self.cache.get_or_load_block(block, &self.edits)?;
        let edits = self.edits.blocks.get(&block);
        let is_floor = buffer.planes[FLOOR_PLANE].contains_cell(position);
        let material = buffer.get_material(&self.layout, position);
        let health = match self.layout.get_hardness(material) {
            Some(max_health) if !is_floor => {
                let damage = edits.map_or(0, |edits| edits.get_damage(position));
                // A loaded save may have been written when the material had a higher hardness.
                Some([max_health - damage.min(max_health.saturating_sub(1)), max_health])
            }
            _ => None,
        };
        let stage = match health {
            Some([current_health, max_health]) if max_health > 0 => (1..4)
                .filter(|quarters| 4 * u64::from(current_health) <= quarters * u64::from(max_health))
                .count() as u8,
            _ if edits.is_some_and(|edits| edits.is_dug(position)) => DESTROYED_STAGE,
            _ => 0,
        };
        Ok(Cell { is_floor, material, health, stage })
    }

    /// Writes the value of `channel` for each cell of `rect` to `buffer`, one byte per cell.
    ///
    /// # Errors
    ///
    /// Returns an error if `rect` exceeds the size limit of a query, if `buffer` is too small for `rect`, or if a block
    /// cannot be loaded.
    pub fn fill<'a>(&mut self, rect: Rect, channel: Channel, buffer: impl Into<Buffer<'a>>) -> Result<()> {
        check_area_size("query", rect)?;
        let output = &mut buffer.into().bind_to_rect(rect, 1)?;
        if rect.is_empty() {
            return Ok(());
        }
        let plane_range = match channel {
            Channel::Floor => FLOOR_PLANE..OPEN_PLANE,
            Channel::Material => self.layout.material_planes.clone(),
            Channel::Stage => return self.write_damage_stages(output),
            Channel::Mask(autotiling) => return self.write_autotile_masks(autotiling, output),
        };
        if !self.layout.bounds.contains_rect(rect) {
            output.fill_rows(if channel == Channel::Material {
                self.layout.default_solid_material
            } else {
                0
            });
        }
        self.for_each_block(rect, |block, overlap| {
            unpack_index_rect(&block.planes[plane_range.clone()], overlap, output)
        })
    }

    fn write_autotile_masks(&mut self, autotiling: Autotiling, output: &mut RectBuffer<'_>) -> Result<()> {
        with_scratch(|(open, index_planes): &mut ([BitPlane; 1], [BitPlane; 6])| {
            self.copy_planes(output.rect.with_margin_unclamped(1), OPEN_PLANE..OPEN_PLANE + 1, open)?;
            if self.provenance.recipe.tileset.outside == crate::theme::CellValue::Floor {
                open[0].fill_cells_outside(self.layout.bounds);
            }
            compute_autotile_planes(&open[0], false, autotiling, index_planes);
            unpack_index_rect(&index_planes[..count_index_planes(autotiling)], output.rect, output);
            Ok(())
        })
    }

    fn write_damage_stages(&mut self, output: &mut RectBuffer<'_>) -> Result<()> {
        output.fill_rows(0);
        let rect = output.rect;
        for block in rect.intersect_rect(self.layout.bounds).to_block_coordinates(BLOCK_SIDE).iter_points() {
            let overlap = get_block_rect(block).intersect_rect(rect);
            for word_origin in overlap.iter_word_origins() {
                let Some(edits) = self.edits.blocks.get(&block) else { break };
                for bit in iter_set_bits(
                    edits.get_damaged_or_dug_mask(word_origin) & overlap.compute_word_mask(word_origin),
                ) {
                    let position = word_origin.with_offset(bit as i64, 0);
                    output.get_row_mut(position.y)[(position.x - rect.x0) as usize] =
                        self.cell(position)?.stage;
                }
            }
        }
        Ok(())
    }

    /// Loads each block that overlaps `rect` within the bounds, and calls `visit` with the block and the overlap.
    fn for_each_block(&mut self, rect: Rect, mut visit: impl FnMut(&CellBuffer, Rect)) -> Result<()> {
        let clipped_rect = rect.intersect_rect(self.layout.bounds);
        for block in clipped_rect.to_block_coordinates(BLOCK_SIDE).iter_points() {
            let buffer = self.cache.get_or_load_block(block, &self.edits)?;
            visit(buffer, clipped_rect.intersect_rect(get_block_rect(block)));
        }
        Ok(())
    }

    /// Copies `rect` of the planes in `plane_range` to `output_planes`.
    pub(super) fn copy_planes(
        &mut self,
        rect: Rect,
        plane_range: Range<usize>,
        output_planes: &mut [BitPlane],
    ) -> Result<()> {
        check_area_size("query", rect)?;
        for plane in output_planes.iter_mut() {
            plane.reset_to_rect(rect);
        }
        self.for_each_block(rect, |block, _| {
            for (plane, source_plane) in output_planes.iter_mut().zip(&block.planes[plane_range.clone()]) {
                plane.paste_plane(source_plane);
            }
        })
    }

    /// Returns a copy of the floor in `rect`, for use with the functions of [`paths`](crate::paths),
    /// [`topology`](crate::topology) and [`geometry`](crate::geometry).
    ///
    /// # Errors
    ///
    /// Returns an error if `rect` exceeds the size limit of a query, or if a block cannot be loaded.
    pub fn floor(&mut self, rect: Rect) -> Result<BitPlane> {
        let mut floor = BitPlane::default();
        self.copy_planes(rect, FLOOR_PLANE..OPEN_PLANE, std::slice::from_mut(&mut floor))?;
        Ok(floor)
    }

    /// Returns the shortest path from `start` to `goal` that stays within `bound` cells of their bounding rectangle,
    /// or `None` if there is no such path.
    ///
    /// # Errors
    ///
    /// Returns an error if the search area exceeds the size limit of a query, or if a block cannot be loaded.
    pub fn path(&mut self, start: Point, goal: Point, moves: Moves, bound: u32) -> Result<Option<Path>> {
        if !self.cell(start)?.is_floor || !self.cell(goal)?.is_floor {
            return Ok(None);
        }
        let search_rect = Rect::from(start)
            .union_rect(goal.into())
            .with_margin(bound.into())
            .intersect_rect(self.layout.bounds);
        Ok(Pathfinder::new(&self.floor(search_rect)?, moves)?.path(start, goal))
    }

    /// Returns the cells within `radius` that are visible from `viewpoint`, as
    /// [`paths::field_of_view`](crate::paths::field_of_view) does.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`Self::compute_field_of_view`].
    pub fn field_of_view(&mut self, viewpoint: Point, radius: u32) -> Result<BitPlane> {
        self.compute_field_of_view(viewpoint, radius, Sight::default())
    }

    /// Returns the cells within `radius` that are visible from `viewpoint` under the rules of `sight`, as
    /// [`Sight::compute_field_of_view`] does.
    ///
    /// # Errors
    ///
    /// Returns an error if the area within `radius` exceeds the size limit of a query, or if a block cannot be loaded.
    pub fn compute_field_of_view(&mut self, viewpoint: Point, radius: u32, sight: Sight) -> Result<BitPlane> {
        let floor =
            self.floor(Rect::from(viewpoint).with_margin(radius.into()).intersect_rect(self.layout.bounds))?;
        Ok(sight.compute_field_of_view(&floor, viewpoint, radius)?)
    }
}

/// The layers are the floor, the materials if the recipe has any, and the cell classes if the recipe keeps them.
impl Source for LiveWorld {
    fn get_bounds(&self) -> Rect {
        self.layout.bounds
    }

    fn get_metadata(&self) -> Result<Map> {
        let empty_map = Map::new_empty(self.layout.layer_table.clone(), self.layout.world_bounds);
        Ok(Map { seed: Some(self.provenance.seed), ..empty_map })
    }

    fn read(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Cow<'_, Map>> {
        window.check_window()?;
        if !include_features {
            return self.copy_window(window, layers, false).map(Cow::Owned);
        }
        // The world may be edited before the map is tiled, so the cells around the window are copied now.
        let padded_map = self.copy_window(window.with_bounded_margin(1, self.layout.bounds), layers, true)?;
        let layer_names: Vec<&str> = self.iter_layers().map(|(name, _)| name).collect();
        let mut map = padded_map.crop_to_window(window, &layer_names, true)?;
        map.margin_source = Some(Arc::new(padded_map));
        Ok(Cow::Owned(map))
    }

    fn read_with_margin(&self, window: Rect, margin: i64, layers: &[&str]) -> Result<Cow<'_, Map>> {
        self.copy_window(window.with_bounded_margin(margin, self.layout.bounds), layers, true).map(Cow::Owned)
    }
}

impl LiveWorld {
    /// Copies every layer of `window` to a map, without modifying the cache. The names in `layers` are only validated.
    fn copy_window(&self, window: Rect, layers: &[&str], include_features: bool) -> Result<Map> {
        window.check_window()?;
        self.layout.layer_table.select_layers(layers.iter().copied())?;
        // The class of a cell depends on its neighbours, so a class layer requires a margin of one cell.
        let padded_window = window.with_margin(i64::from(!self.layout.class_planes.is_empty()));
        let blocks = padded_window.intersect_rect(self.layout.bounds).to_block_coordinates(BLOCK_SIDE);
        // Edits are applied to complete words, so a buffer that is loaded from the base must be word-aligned.
        let aligned_window =
            Rect { x0: padded_window.x0 & !63, x1: (padded_window.x1 + 63) & !63, ..padded_window };
        BitPlane::check_size(aligned_window)?;
        let mut buffer = CellBuffer::default();
        if blocks.iter_points().all(|block| self.cache.peek_block(block).is_some()) {
            buffer.reset_to_rect(&self.layout, padded_window);
            for cached_block in blocks.iter_points().filter_map(|block| self.cache.peek_block(block)) {
                buffer.paste_buffer(cached_block, include_features);
            }
        } else {
            self.cache.worker.load_cells(&mut buffer, aligned_window, include_features)?;
            self.edits.apply_edits(&self.layout, &mut buffer);
        }
        buffer.into_map(&self.layout, window)
    }
}
