//! Conversion of layers between grids whose samples are different distances apart.

use std::hint::select_unpredictable;

use super::{BitPlane, Field};
use crate::Rect;
use crate::scratch::with_scratch;
use crate::simd::dispatch;

/// The distances between the samples of a source layer and of a target layer, in cells. Sample `i` of either is at the
/// cell `i * scale`.
#[derive(Clone, Copy)]
pub struct Resampler {
    /// The scale of the layer that is read.
    pub source_scale: i64,
    /// The scale of the layer that is written.
    pub target_scale: i64,
}

/// The two source samples that enclose a target sample, as offsets into the source, and the weight of the second.
#[derive(Clone, Copy, Default)]
struct Interval {
    offsets: [usize; 2],
    weight: f32,
}

impl Resampler {
    /// Returns the interval of `sample` on an axis whose source has the samples `first..end`. Beyond the last source
    /// sample, both ends are that sample.
    fn find_interval(self, sample: i64, first: i64, end: i64) -> Interval {
        let cell = sample * self.target_scale;
        let (index, remainder) = (cell.div_euclid(self.source_scale), cell.rem_euclid(self.source_scale));
        let offsets = [index, index + i64::from(remainder > 0)]
            .map(|index| (index.clamp(first, end - 1) - first) as usize);
        Interval { offsets, weight: remainder as f32 / self.source_scale as f32 }
    }

    /// Writes `area` of `target` by bilinear interpolation of the non-empty `source`.
    pub fn interpolate_field(self, source: &Field, target: &mut Field, area: Rect) {
        let source_rect = source.get_rect();
        with_scratch(|(columns, rows): &mut (Vec<Interval>, [Vec<f32>; 2])| {
            columns.clear();
            columns.extend(area.xs().map(|x| self.find_interval(x, source_rect.x0, source_rect.x1)));
            // The source rows whose horizontal interpolation is in `rows`.
            let mut row_offsets = [usize::MAX; 2];
            let mut target = target.as_view_mut();
            for y in area.ys() {
                let Interval { offsets, weight } = self.find_interval(y, source_rect.y0, source_rect.y1);
                for ((row, row_offset), offset) in rows.iter_mut().zip(&mut row_offsets).zip(offsets) {
                    if std::mem::replace(row_offset, offset) != offset {
                        let values = &source.as_slice()[offset * source_rect.width() as usize..];
                        row.clear();
                        row.extend(columns.iter().map(|column| {
                            interpolate(column.offsets.map(|offset| values[offset]), column.weight)
                        }));
                    }
                }
                let output = target.get_subview_mut(Rect { y0: y, y1: y + 1, ..area }).items;
                dispatch!(|_| for (value, (&above, &below)) in
                    output.iter_mut().zip(rows[0].iter().zip(&rows[1]))
                {
                    *value = interpolate([above, below], weight);
                });
            }
        });
    }

    /// Sets each cell in `area` of `target` whose nearest sample of the non-empty `source` is set. A tie selects the
    /// later sample. `area` of `target` must be clear.
    pub fn copy_nearest_bits(self, source: &BitPlane, target: &mut BitPlane, area: Rect) {
        let source_rect = source.rect();
        let find_nearest = |sample: i64, first: i64, end: i64| {
            let Interval { offsets: [before, after], weight } = self.find_interval(sample, first, end);
            select_unpredictable(weight < 0.5, before, after)
        };
        with_scratch(|(columns, row): &mut (Vec<usize>, Vec<u64>)| {
            columns.clear();
            columns.extend(area.xs().map(|x| find_nearest(x, source_rect.x0, source_rect.x1)));
            let first_bit = (area.x0 - target.rect().x0) as usize;
            let mut row_offset = usize::MAX;
            for y in area.ys() {
                let offset = find_nearest(y, source_rect.y0, source_rect.y1);
                if std::mem::replace(&mut row_offset, offset) != offset {
                    let words = source.get_row(source_rect.y0 + offset as i64);
                    row.clear();
                    row.resize(target.get_stride(), 0);
                    for (bit, column) in (first_bit..).zip(columns.iter()) {
                        row[bit / 64] |= (words[column / 64] >> (column % 64) & 1) << (bit % 64);
                    }
                }
                target.get_row_mut(y).iter_mut().zip(row.iter()).for_each(|(word, cells)| *word |= cells);
            }
        });
    }
}

#[inline(always)]
fn interpolate([first, second]: [f32; 2], weight: f32) -> f32 {
    first + (second - first) * weight
}
