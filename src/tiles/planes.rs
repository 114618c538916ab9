//! The bit planes from which each cell's tile is selected.

use std::borrow::Cow;

use delvegen_core::grid::PaletteKind;
use delvegen_core::kernels::{
    AutomatonRule, Autotiling, compute_autotile_planes, count_index_planes, step_automaton,
};

use super::TileLayer;
use crate::theme::{CellValue, Tileset};
use crate::{BitPlane, Map, Rect, Result, Source};

/// The flag of a solid cell.
pub(super) const SOLID: usize = 1;
/// The flag of a solid cell that has no floor neighbour.
pub(super) const INTERIOR: usize = 2;
/// The flag of a cell of the class `corridor`.
pub(super) const CORRIDOR: usize = 4;
/// The flag of an open cell whose north neighbour is solid.
pub(super) const SHADOWED: usize = 8;
/// The number of combinations of the cell flags.
pub(super) const FLAG_COMBINATIONS: usize = 16;

/// Reads `layers` and the features of `window`, with a margin of one cell.
pub(crate) fn read_with_neighbors<'a>(
    source: &'a (impl Source + ?Sized),
    window: Rect,
    layers: &[&str],
) -> Result<Cow<'a, Map>> {
    source.read_with_margin(window, 1, layers)
}

/// Returns the floor cells of `area` and the cells of blocking entities, which are drawn as props, not as walls.
pub(crate) fn find_open_cells(map: &Map, area: Rect) -> Result<BitPlane> {
    let mut open_cells = map.floor()?.crop_to_rect(area)?;
    for entity in map.features().entities.iter().filter(|entity| entity.prefab.blocks) {
        open_cells.insert_cell(entity.position);
    }
    Ok(open_cells)
}

/// Returns the cells of `area` whose class is `corridor`. The plane is clear if `map` has no layer of cell classes.
pub(crate) fn find_corridor_cells(map: &Map, area: Rect) -> Result<BitPlane> {
    let Some(class_layer) =
        map.layer_table.layers.iter().find(|layer| layer.palette_kind == PaletteKind::Classes)
    else {
        return Ok(BitPlane::new(area)?);
    };
    // `corridor` has the palette index 3, and no other class has both bit 0 and bit 1 set.
    let planes = &map.canvas.planes[class_layer.indices.clone()];
    let mut corridor_cells = planes[0].clone();
    corridor_cells.combine_words(planes[1].as_words(), |bit_0, bit_1| bit_0 & bit_1);
    Ok(corridor_cells.crop_to_rect(area)?)
}

/// The cells of a window and of a one-cell margin around it, as input for all tile layers.
pub(super) struct TilingInput<'a> {
    pub map: &'a Map,
    pub window: Rect,
    autotiling: Autotiling,
    open_cells: BitPlane,
    corridor_cells: BitPlane,
    material_planes: Vec<BitPlane>,
}

/// The lookup keys of one tile layer, with one plane for each bit: cell flags, material index and autotile mask.
pub(super) struct LookupPlanes {
    pub flags: Vec<BitPlane>,
    pub materials: Vec<BitPlane>,
    pub masks: Vec<BitPlane>,
}

impl<'a> TilingInput<'a> {
    pub fn new(map: &'a Map, window: Rect, tileset: &Tileset) -> Result<Self> {
        let area = window.with_margin(1);
        let mut open_cells = find_open_cells(map, area)?;
        if tileset.outside == CellValue::Floor {
            open_cells.fill_cells_outside(map.get_bounds());
        }
        let material_planes = match map.layer_table.layers.iter().find(|layer| layer.has_recipe_materials()) {
            Some(layer) => map.canvas.planes[layer.indices.clone()]
                .iter()
                .map(|plane| plane.crop_to_rect(area))
                .collect::<Result<_, _>>()?,
            None => vec![BitPlane::new(area)?],
        };
        let corridor_cells = find_corridor_cells(map, area)?;
        Ok(Self { map, window, autotiling: tileset.set, open_cells, corridor_cells, material_planes })
    }

    /// Returns the row of the unflipped world that is at `y`. Variants are hashed from it, so that a vertical
    /// flip moves them with their cells.
    pub fn to_world_row(&self, y: i64) -> i64 {
        self.map.flip_row_sum.map_or(y, |sum| sum - y)
    }

    pub fn compute_lookup_planes(&self, layer: TileLayer) -> LookupPlanes {
        let autotiling = if layer == TileLayer::Wall { self.autotiling } else { Autotiling::Single };
        let masks = compute_mask_planes(&self.open_cells, false, autotiling);
        if autotiling == Autotiling::Dual {
            return self.compute_dual_grid_planes(masks);
        }
        let mut solid = self.open_cells.clone();
        solid.invert();
        let mut interior = BitPlane::default();
        step_automaton(&self.open_cells, &mut interior, AutomatonRule::from_min_floor_neighbors(1));
        interior.invert();
        let mut flags = vec![solid, interior, self.corridor_cells.clone()];
        if layer == TileLayer::Effect
            && let Some(mut shadowed) = compute_mask_planes(&self.open_cells, true, Autotiling::Sides).pop()
        {
            shadowed.combine_words(self.open_cells.as_words(), |open_above, open| open & !open_above);
            flags.push(shadowed);
        }
        LookupPlanes { flags, materials: self.material_planes.clone(), masks }
    }

    /// Computes the lookup planes of the dual grid, whose tiles are centred on cell corners. A corner is solid if
    /// any of its four cells is solid, and takes the material of one of the solid cells.
    fn compute_dual_grid_planes(&self, masks: Vec<BitPlane>) -> LookupPlanes {
        let reduce_masks = |operator: fn(u64, u64) -> u64| {
            let mut result = masks[0].clone();
            for plane in &masks[1..] {
                result.combine_words(plane.as_words(), operator);
            }
            result
        };
        // Cells outside the map's bounds have no material.
        let mut solid_in_bounds = self.open_cells.clone();
        solid_in_bounds.invert();
        solid_in_bounds.clear_cells_outside(self.map.get_bounds());
        let solid_neighbors = compute_mask_planes(&solid_in_bounds, true, Autotiling::Dual);
        let select_material_bit = |plane| {
            let mut neighbor_bits = compute_mask_planes(plane, true, Autotiling::Dual);
            let mut selected = masks[0].clone();
            selected.reset_to_rect(self.open_cells.rect());
            // Neighbour 1 is the cell with the corner's coordinates. It is written last, so it takes precedence.
            for neighbor in [3, 2, 0, 1] {
                let bits = &mut neighbor_bits[neighbor];
                let solid = &solid_neighbors[neighbor];
                bits.combine_words(solid.as_words(), |bits, solid| bits & solid);
                selected.combine_words(solid.as_words(), |selected, solid| selected & !solid);
                selected.paste_plane(bits);
            }
            selected
        };
        let flags = vec![reduce_masks(|a, b| a | b), reduce_masks(|a, b| a & b)];
        LookupPlanes {
            flags,
            materials: self.material_planes.iter().map(select_material_bit).collect(),
            masks,
        }
    }
}

/// Returns one plane for each bit of the autotile masks of the cells of `plane` that equal `cell_value`.
fn compute_mask_planes(plane: &BitPlane, cell_value: bool, autotiling: Autotiling) -> Vec<BitPlane> {
    let mut planes = vec![BitPlane::default(); count_index_planes(autotiling)];
    compute_autotile_planes(plane, cell_value, autotiling, &mut planes);
    planes
}
