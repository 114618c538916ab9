//! Labelling of only the floor that a faster bit-parallel pass has not classified.

use super::{Adjacency, Regions};
use crate::grid::BitPlane;
use crate::kernels::dilate_plane_within_mask;

#[derive(Default)]
pub(super) struct PartialLabeling {
    pub regions: Regions,
    /// For each region, whether it is adjacent to a classified cell.
    pub touches_classified: Vec<bool>,
    unclassified: BitPlane,
    contacts: BitPlane,
}

impl PartialLabeling {
    /// Labels the cells of `floor` that are not in `classified`, or all of them if `classified` is `None`.
    pub fn label_unclassified_cells(&mut self, floor: &BitPlane, classified: Option<&BitPlane>) {
        self.touches_classified.clear();
        let Some(classified) = classified else {
            self.regions.label_plane(floor, Adjacency::Four);
            return self.touches_classified.resize(self.regions.len(), false);
        };
        self.unclassified.copy_rect_from(floor, floor.rect());
        self.unclassified.combine_words(classified.as_words(), |floor, classified| floor & !classified);
        self.regions.label_plane(&self.unclassified, Adjacency::Four);
        self.touches_classified.resize(self.regions.len(), false);
        dilate_plane_within_mask(classified, &self.unclassified, &mut self.contacts);
        self.contacts.for_each_cell(|cell| {
            if let Some(region) = self.regions.get_region_at(cell.x, cell.y) {
                self.touches_classified[region] = true;
            }
        });
    }
}
