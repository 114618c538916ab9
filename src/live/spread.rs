//! A stochastic cellular automaton in which materials convert their neighbours, for corruption, moss or fire.

use delvegen_core::ArgumentError;
use delvegen_core::kernels::{AutomatonRule, fill_random_cells, step_automaton};

use super::LiveWorld;
use super::base::{FLOOR_PLANE, OPEN_PLANE};
use crate::{BitPlane, LiveError, Rect, Result};

/// The rule by which materials spread in [`LiveWorld::spread`].
#[derive(Clone, Debug, PartialEq)]
pub struct SpreadRule {
    /// The conversions, as `[from, into]` pairs of material indices. Only the `into` materials spread, and only cells
    /// of the `from` materials are converted.
    pub turns: Vec<[u8; 2]>,
    /// The number of a cell's eight neighbours that must have a spreading material, from 1 to 8.
    pub min_neighbors: u32,
    /// The probability that a cell with at least `min_neighbors` spreading neighbours is converted in one tick, from 0
    /// to 1.
    pub chance: f64,
}

impl Default for SpreadRule {
    fn default() -> Self {
        Self { turns: Vec::new(), min_neighbors: 1, chance: 0.25 }
    }
}

impl LiveWorld {
    /// Runs one tick of `spread` within `area`, and returns the number of converted cells. Converted cells have full
    /// health, and obstacles are never converted.
    ///
    /// The result depends only on the current cells, the seed and `tick`, so increment `tick` for each call.
    ///
    /// # Errors
    ///
    /// Returns an error if `spread` has an invalid material index, converts an unbreakable material, or has a
    /// `min_neighbors` or `chance` that is out of range, if `area` exceeds the size limit of an edit, or if a block
    /// cannot be loaded.
    pub fn spread(&mut self, spread: &SpreadRule, area: Rect, tick: u64) -> Result<u64> {
        self.validate_spread(spread)?;
        let bounds = self.layout.bounds;
        let area = area.intersect_rect(bounds);
        // The left edge is aligned to 64 cells, so that the words of these planes match those of the blocks.
        let padded_area = Rect { x0: (area.x0 - 1) & !63, ..area.with_margin(1) };
        let mut planes = vec![BitPlane::default(); self.layout.material_planes.end];
        self.copy_planes(padded_area, 0..planes.len(), &mut planes)?;
        let material_planes = &planes[self.layout.material_planes.clone()];
        let mut spreading_cells = BitPlane::new(padded_area)?;
        let mut candidates = BitPlane::default();
        let mut selected_cells = BitPlane::new(padded_area)?;
        for &[_, into] in &spread.turns {
            spreading_cells.paste_plane(&BitPlane::from_matching_index(material_planes, into));
        }
        spreading_cells.clear_cells_outside(bounds);
        step_automaton(
            &spreading_cells,
            &mut candidates,
            AutomatonRule::from_min_floor_neighbors(spread.min_neighbors),
        );
        fill_random_cells(
            &mut selected_cells,
            self.provenance.seed.mix_name("spread").mix_index(tick as i64),
            spread.chance,
        );
        candidates.combine_words(selected_cells.as_words(), |candidates, selected| candidates & selected);
        candidates.combine_words(spreading_cells.as_words(), |candidates, spreading| candidates & !spreading);
        // The obstacle plane reuses the allocation of `selected_cells`.
        let mut obstacles = selected_cells;
        obstacles.copy_rect_from(&planes[OPEN_PLANE], padded_area);
        obstacles.combine_words(planes[FLOOR_PLANE].as_words(), |open, floor| open & !floor);
        candidates.combine_words(obstacles.as_words(), |candidates, obstacles| candidates & !obstacles);
        candidates.clear_cells_outside(area);

        let mut converted_count = 0;
        for &[from, into] in &spread.turns {
            let mut converted_cells = BitPlane::from_matching_index(material_planes, from);
            converted_cells.combine_words(candidates.as_words(), |cells, candidates| cells & candidates);
            candidates
                .combine_words(converted_cells.as_words(), |candidates, converted| candidates & !converted);
            converted_count += converted_cells.count();
            self.edit_area(area, |editor, _| {
                let word_index =
                    converted_cells.get_bit_index(editor.word_origin.x, editor.word_origin.y) / 64;
                editor.set_material(converted_cells.as_words()[word_index], into, false);
            })?;
        }
        Ok(converted_count)
    }

    fn validate_spread(&self, spread: &SpreadRule) -> Result<()> {
        for &material in spread.turns.as_flattened() {
            self.check_material_index(material)?;
        }
        for &[from, _] in &spread.turns {
            if self.layout.get_hardness(from).is_none() {
                let material = self.layout.get_material(from).name.clone();
                return Err(LiveError::UnbreakableMaterial { material }.into());
            }
        }
        if !(1..=8).contains(&spread.min_neighbors) {
            return Err(ArgumentError::new_invalid_value(
                "min_neighbors",
                spread.min_neighbors,
                "a count from 1 to 8",
            )
            .into());
        }
        if !(0.0..=1.0).contains(&spread.chance) {
            return Err(ArgumentError::new_invalid_value(
                "chance",
                spread.chance,
                "a probability from 0 to 1",
            )
            .into());
        }
        Ok(())
    }
}
