//! Draws cell coordinates on a canvas of any scale.

use delvegen_core::topology::iter_line_cells;
use delvegen_core::{Point, Rect};
use delvegen_engine::OpContext;

/// The samples that one run of a per-cell op writes.
#[derive(Clone, Copy)]
pub struct SampleArea {
    pub samples: Rect,
    pub scale: i64,
    /// The cells from the first sample to the last.
    pub cells: Rect,
}

impl SampleArea {
    pub fn new(op: &OpContext<'_>) -> Self {
        Self { samples: op.area, scale: op.scale, cells: op.area.to_sampled_cells(op.scale) }
    }

    /// Returns the sample at `cell`, if the area has one.
    #[inline(always)]
    pub fn find_sample(self, cell: Point) -> Option<Point> {
        if !self.cells.contains_point(cell) {
            return None;
        } else if self.scale == 1 {
            return Some(cell);
        }
        (cell.x % self.scale == 0 && cell.y % self.scale == 0)
            .then(|| Point::new(cell.x / self.scale, cell.y / self.scale))
    }

    /// Returns the samples of the area that are at most `radius` cells from `center` on each axis.
    #[inline(always)]
    pub fn get_samples_around(self, center: Point, radius: i64) -> Rect {
        self.get_samples_in(Rect::new_square(center, 1).with_margin_unclamped(radius))
    }

    /// Returns the samples of the area that are in `cells`.
    #[inline(always)]
    pub fn get_samples_in(self, cells: Rect) -> Rect {
        cells.to_inner_samples(self.scale).intersect_rect(self.samples)
    }

    /// Returns whether a cell within `margin` of the bounding box of `ends` is in the area.
    #[inline(always)]
    pub fn is_near_segment(self, [a, b]: [Point; 2], margin: i64) -> bool {
        let bounds = Rect { x0: a.x.min(b.x), y0: a.y.min(b.y), x1: a.x.max(b.x) + 1, y1: a.y.max(b.y) + 1 };
        bounds.with_margin_unclamped(margin).overlaps_rect(self.cells)
    }
}

/// The offsets of the cells of a disc from its centre cell.
#[derive(Clone)]
pub struct Brush(Vec<(i64, i64)>);

impl Brush {
    /// Creates a disc whose diameter is `width` cells. No offset exceeds `width / 2`.
    pub fn new(width: u32) -> Self {
        let width = i64::from(width);
        // The coordinates are doubled, so that the centre of a disc of even width is an integer.
        let is_inside =
            |cell: &Point| (2 * cell.x + 1 - width).pow(2) + (2 * cell.y + 1 - width).pow(2) <= width * width;
        let cells = Rect::new_square(Point::new(0, 0), width).iter_points().filter(is_inside);
        Self(cells.map(|cell| (cell.x - (width - 1) / 2, cell.y - (width - 1) / 2)).collect())
    }

    /// Calls `visit` with each sample of `area` that the brush covers at `center`.
    #[inline(always)]
    pub fn visit_samples(&self, area: SampleArea, center: Point, visit: impl FnMut(Point)) {
        self.0.iter().filter_map(|&(dx, dy)| area.find_sample(center.with_offset(dx, dy))).for_each(visit);
    }

    /// Calls `visit` with each sample of `area` that the brush covers along the polyline `points`, possibly more than
    /// once. The covered cells are 4-connected, and are the same if `points` is reversed.
    pub fn trace_polyline(
        &self,
        area: SampleArea,
        points: &[Point],
        margin: i64,
        mut visit: impl FnMut(Point),
    ) {
        for &[a, b] in points.array_windows().filter(|&&ends| area.is_near_segment(ends, margin)) {
            iter_line_cells(a.min(b), a.max(b))
                .for_each(|center| self.visit_samples(area, center, &mut visit));
        }
    }
}
