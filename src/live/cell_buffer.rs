//! The bit planes and features of one rectangle of a live world.

use delvegen_core::grid::PaletteKind;
use delvegen_core::kernels::{AutomatonRule, step_automaton};
use delvegen_dungeon::features::{Features, ReportEntry};

use super::base::{BlockLayout, FLOOR_PLANE, OPEN_PLANE};
use crate::{BitPlane, Layer, Map, Point, Rect, Result, Source};

/// The side length of a block: the world-aligned square in which cells are generated, cached and edited. It is
/// independent of the chunk size.
pub(super) const BLOCK_SIDE: i64 = 256;

/// Returns the cells of the block whose column and row are `block`.
pub(super) fn get_block_rect(block: Point) -> Rect {
    Rect::new_unclamped(block.x * BLOCK_SIDE, block.y * BLOCK_SIDE, BLOCK_SIDE, BLOCK_SIDE)
}

/// Returns the column and row of the block that contains `cell`.
pub(super) fn get_containing_block(cell: Point) -> Point {
    Point::new(cell.x.div_euclid(BLOCK_SIDE), cell.y.div_euclid(BLOCK_SIDE))
}

/// The cells and features of a block or a window.
#[derive(Default)]
pub(super) struct CellBuffer {
    /// The planes, indexed as [`BlockLayout`] specifies. Edits require their left edge to be a multiple of 64.
    pub planes: Vec<BitPlane>,
    pub features: Features,
    pub report_entries: Vec<(Rect, ReportEntry)>,
}

impl CellBuffer {
    pub fn get_rect(&self) -> Rect {
        self.planes[FLOOR_PLANE].rect()
    }

    /// Returns the memory usage of the buffer, its planes and its features in bytes.
    pub fn count_bytes(&self) -> u64 {
        size_of::<Self>() as u64
            + self.planes.iter().map(BitPlane::get_allocated_bytes).sum::<u64>()
            + self.features.count_heap_bytes()
    }

    /// Resizes the buffer to `rect` and clears it, so that every cell has material 0 and is not floor.
    pub fn reset_to_rect(&mut self, layout: &BlockLayout, rect: Rect) {
        self.planes.resize_with(layout.class_planes.end, BitPlane::default);
        for plane in &mut self.planes {
            plane.reset_to_rect(rect);
        }
        self.features.clear_features();
        self.report_entries.clear();
    }

    /// Replaces the contents of the buffer with the unedited cells of `rect` from `base`.
    pub fn load_rect(
        &mut self,
        layout: &BlockLayout,
        base: &dyn Source,
        rect: Rect,
        include_features: bool,
    ) -> Result<()> {
        self.reset_to_rect(layout, rect);
        let clipped_rect = rect.intersect_rect(layout.bounds);
        if clipped_rect.is_empty() {
            return Ok(());
        }
        let layer_names: Vec<&str> = layout.input_layers.iter().map(String::as_str).collect();
        let map = base.read(clipped_rect, &layer_names, true)?;
        for (descriptor, (_, layer)) in map.layer_table.layers.iter().zip(map.layers()) {
            let (first_plane, source_planes) = match layer {
                Layer::Materials(layer) if descriptor.palette_kind == PaletteKind::Classes => {
                    (layout.class_planes.start, layer.get_planes())
                }
                Layer::Materials(layer) => (layout.material_planes.start, layer.get_planes()),
                Layer::Plane(floor) => (FLOOR_PLANE, std::slice::from_ref(floor)),
                Layer::Field(_) => continue,
            };
            for (plane, source_plane) in self.planes[first_plane..].iter_mut().zip(source_planes) {
                plane.paste_plane(source_plane);
            }
        }
        let [floor, open, remaining_planes @ ..] = &mut self.planes[..] else { return Ok(()) };
        open.paste_plane(floor);
        for entity in &map.features.entities {
            if entity.prefab.blocks {
                open.insert_cell(entity.position);
            }
        }
        // Without a material layer, each cell has the default open material or the default solid material.
        if layout.material_layer.is_none() {
            for (bit, plane) in remaining_planes[..layout.material_planes.len()].iter_mut().enumerate() {
                let broadcast_bit = |material: u8| u64::from(material >> bit & 1).wrapping_neg();
                let solid_bits = broadcast_bit(layout.default_solid_material);
                let open_bits = broadcast_bit(layout.default_open_material);
                plane.fill_rect(clipped_rect);
                plane.combine_words(open.as_words(), |in_bounds, open| {
                    in_bounds & (open & open_bits | !open & solid_bits)
                });
            }
        }
        if include_features {
            self.features.append_features(map.features.clone());
            self.report_entries.extend_from_slice(&map.report_entries);
        }
        Ok(())
    }

    /// Copies the part of `source` that overlaps this buffer.
    pub fn paste_buffer(&mut self, source: &Self, include_features: bool) {
        for (plane, source_plane) in self.planes.iter_mut().zip(&source.planes) {
            plane.paste_plane(source_plane);
        }
        if include_features {
            self.features.append_features(source.features.crop_to_window(self.get_rect()));
            self.report_entries.extend_from_slice(&source.report_entries);
        }
    }

    /// Returns the index of the word that contains `cell`, which is the same in every plane.
    #[inline(always)]
    pub fn get_word_index(&self, cell: Point) -> usize {
        self.planes[FLOOR_PLANE].get_bit_index(cell.x, cell.y) / 64
    }

    pub fn get_material(&self, layout: &BlockLayout, cell: Point) -> u8 {
        self.planes[layout.material_planes.clone()]
            .iter()
            .rfold(0, |index, plane| index << 1 | u8::from(plane.contains_cell(cell)))
    }

    /// Converts `window` to a map. If there are cell classes, the buffer must extend at least one cell beyond
    /// `window` on each side.
    pub fn into_map(mut self, layout: &BlockLayout, window: Rect) -> Result<Map> {
        self.update_cell_classes(layout);
        let Self { planes, mut features, report_entries } = self;
        let floor = &planes[FLOOR_PLANE];
        let open = &planes[OPEN_PLANE];
        // Remove the obstacles that were destroyed or overwritten by `build`, and the doors that no longer have a floor
        // cell.
        features.entities.retain(|entity| {
            !entity.prefab.blocks
                || open.contains_cell(entity.position) && !floor.contains_cell(entity.position)
        });
        features.doors.retain(|door| floor.is_any_set_in(door.get_bounds().intersect_rect(window)));
        features.normalize_features(window.intersect_rect(layout.bounds));
        let mut map = Map {
            rect: window,
            world_bounds: layout.world_bounds,
            seed: Some(layout.seed),
            layer_table: layout.layer_table.clone(),
            features,
            report_entries,
            ..Map::default()
        };
        map.canvas.planes =
            planes.iter().map(|plane| plane.crop_to_rect(window)).collect::<Result<_, _>>()?;
        map.rebuild_report();
        Ok(map)
    }

    /// Recomputes the cell classes from the edited floor. A destroyed solid cell becomes corridor, a destroyed
    /// obstacle becomes room floor, and each solid cell adjacent to an open cell becomes wall.
    ///
    /// The three class planes store the bits of the class index: 0 void, 1 wall, 2 room floor, 3 corridor, 4 door and
    /// 5 obstacle.
    fn update_cell_classes(&mut self, layout: &BlockLayout) {
        let (edited_planes, [bit0, bit1, bit2]) = self.planes.split_at_mut(layout.class_planes.start) else {
            return;
        };
        let mut near_open = BitPlane::default();
        step_automaton(
            &edited_planes[OPEN_PLANE],
            &mut near_open,
            AutomatonRule::from_min_floor_neighbors(1),
        );
        near_open.clear_cells_outside(layout.bounds);
        let class_words = bit0.as_words_mut().iter_mut().zip(bit1.as_words_mut()).zip(bit2.as_words_mut());
        let edited_words = edited_planes[FLOOR_PLANE]
            .as_words()
            .iter()
            .zip(edited_planes[OPEN_PLANE].as_words())
            .zip(near_open.as_words());
        for (((bit0, bit1), bit2), ((floor, open), near_open)) in class_words.zip(edited_words) {
            let door = floor & *bit2 & !*bit0;
            let was_room = *bit1 & !*bit0 | *bit2 & *bit0;
            let obstacle = open & !floor;
            let corridor = floor & !door & !was_room;
            *bit0 = near_open & !open | corridor | obstacle;
            *bit1 = floor & !door;
            *bit2 = door | obstacle;
        }
    }
}
