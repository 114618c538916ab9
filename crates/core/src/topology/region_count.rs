//! Streaming region count of a map that is processed one band of rows at a time.

use std::ops::Range;

use super::Adjacency;
use super::pieces::PieceForest;
use super::union_find::{find_root, merge_sets};
use crate::Rect;
use crate::grid::{BitPlane, RowsView};
use crate::scratch::with_scratch;
use crate::simd::dispatch;

/// The numbers of floor cells and 4-connected regions in a band of consecutive rows.
///
/// Only the runs of the first and last row are stored, so memory use is independent of the world's height.
/// Count each band with [`from_band`](Self::from_band), and combine the results from top to bottom with
/// [`append_band`](Self::append_band).
#[derive(Clone, Debug, Default)]
pub struct RegionCounter {
    /// The number of floor cells.
    pub floor_cells: u64,
    /// The number of regions.
    pub regions: u64,
    has_rows: bool,
    top: BoundaryRow,
    bottom: BoundaryRow,
}

/// The runs of the first or last row of a band. The two boundary rows of a band share one set of labels.
#[derive(Clone, Debug, Default)]
struct BoundaryRow {
    spans: Vec<(usize, usize)>,
    labels: Vec<u32>,
}

impl RegionCounter {
    /// Counts the floor cells and regions of the band `floor`.
    pub fn from_band(floor: &BitPlane) -> Self {
        Self::from_rows(floor, floor.rect().ys())
    }

    /// Counts the floor cells and regions of the band that consists of the rows `ys` of `floor`. Rows outside
    /// `floor` are ignored.
    pub fn from_rows(floor: &BitPlane, ys: Range<i64>) -> Self {
        let rect = Rect::from_ranges(floor.rect().xs(), ys).intersect_rect(floor.rect());
        if rect.is_empty() {
            return Self::default();
        }
        let rows = RowsView { rect, stride: floor.get_stride(), items: floor.get_band(rect) };
        with_scratch(|forest: &mut PieceForest| {
            forest.load_plane(rows, Adjacency::Four);
            let regions = dispatch!(|_| forest.build_forest(|_, _, _| {})) as u64;
            let floor_cells = dispatch!(|_| rows.items.iter().map(|word| u64::from(word.count_ones())).sum());
            let [top, bottom] = [0, rect.height() as usize - 1].map(|row| {
                let mut boundary = BoundaryRow::default();
                forest.iter_runs_in_row(row).for_each(|(columns, fragment)| {
                    boundary.spans.push((columns.start, columns.end));
                    boundary.labels.push(fragment);
                });
                boundary
            });
            Self { floor_cells, regions, has_rows: true, top, bottom }
                .with_compact_labels(&mut forest.parents)
        })
    }

    /// Returns the counts for this band together with `below`, which must start on the next row and have the
    /// same left edge.
    pub fn append_band(mut self, mut below: Self) -> Self {
        if !self.has_rows || !below.has_rows {
            return if self.has_rows { self } else { below };
        }
        let label_offset = self.count_boundary_runs() as u32;
        let mut parents: Vec<u32> = (0..label_offset + below.count_boundary_runs() as u32).collect();
        for label in below.iter_labels_mut() {
            *label += label_offset;
        }
        let (upper, lower) = (&self.bottom, &below.top);
        let (mut upper_index, mut lower_index) = (0, 0);
        let mut merge_count = 0;
        while let (Some(upper_span), Some(lower_span)) =
            (upper.spans.get(upper_index), lower.spans.get(lower_index))
        {
            if upper_span.0 < lower_span.1 && lower_span.0 < upper_span.1 {
                merge_count +=
                    u64::from(merge_sets(&mut parents, upper.labels[upper_index], lower.labels[lower_index]));
            }
            if upper_span.1 <= lower_span.1 { upper_index += 1 } else { lower_index += 1 }
        }
        self.floor_cells += below.floor_cells;
        self.regions += below.regions;
        self.regions -= merge_count;
        self.bottom = below.bottom;
        self.with_compact_labels(&mut parents)
    }

    fn count_boundary_runs(&self) -> usize {
        self.top.labels.len() + self.bottom.labels.len()
    }

    fn iter_labels_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.top.labels.iter_mut().chain(&mut self.bottom.labels)
    }

    /// Renumbers the labels, which are elements of the union-find forest `parents`, into
    /// `0..self.count_boundary_runs()`. Two labels are equal afterwards if and only if they were in the same set.
    fn with_compact_labels(mut self, parents: &mut [u32]) -> Self {
        crate::memory::require_available_memory(4 * parents.len() as u64);
        let mut new_labels = vec![0; parents.len()];
        for (index, label) in (0..).zip(self.iter_labels_mut()) {
            *label = find_root(parents, *label);
            new_labels[*label as usize] = index;
        }
        for label in self.iter_labels_mut() {
            *label = new_labels[*label as usize];
        }
        self
    }
}
