//! Visibility by symmetric shadowcasting.
//!
//! Rays start at the center of the viewer's cell, and a wall occupies the diamond inscribed in its cell. A
//! floor cell is visible if a ray reaches its center, so visibility between floor cells is symmetric. A wall is
//! visible if a ray reaches any part of its diamond.

use std::cmp::Ordering;

use crate::grid::BitPlane;
use crate::{Point, Rect, Result};

/// The options of visibility queries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sight {
    /// Whether two walls that touch only at a corner block the line of sight between them. The default is `false`.
    pub block_diagonals: bool,
}

/// Returns whether `to` is visible from `from`, using [`Sight::is_visible`] with the default options.
pub fn line_of_sight(floor: &BitPlane, from: Point, to: Point) -> bool {
    Sight::default().is_visible(floor, from, to)
}

/// Returns the cells visible from `viewer` within `radius`, using [`Sight::compute_field_of_view`] with the
/// default options.
///
/// # Errors
///
/// Returns the errors of [`BitPlane::new`] if the result cannot be allocated.
pub fn field_of_view(floor: &BitPlane, viewer: Point, radius: u32) -> Result<BitPlane> {
    Sight::default().compute_field_of_view(floor, viewer, radius)
}

/// The unit vector along the axis of each quadrant.
const AXES: [(i64, i64); 4] = [(1, 0), (-1, 0), (0, 1), (0, -1)];

impl Sight {
    /// Returns whether `target`, a floor cell or a wall, is in the [field of view](Self::compute_field_of_view)
    /// of `viewer`.
    pub fn is_visible(self, floor: &BitPlane, viewer: Point, target: Point) -> bool {
        if !floor.rect().contains_point(viewer) || !floor.rect().contains_point(target) {
            return false;
        }
        let (dx, dy) = (target.x - viewer.x, target.y - viewer.y);
        let is_visible_along = |axis: (i64, i64)| {
            let (depth, offset) = (dx * axis.0 + dy * axis.1, dx * axis.1 + dy * axis.0);
            if depth < offset.abs() {
                return false;
            }
            // Only the rays within one cell of `target` affect its visibility.
            let start = Slope((offset - 1).max(-depth), depth);
            let end = Slope((offset + 1).min(depth), depth);
            let mut is_visible = false;
            let quadrant = Quadrant { sight: self, floor, viewer, axis };
            quadrant.scan_wedge(Wedge { depth: 1, start, end }, depth, |cell| is_visible |= cell == target);
            is_visible
        };
        viewer == target || AXES.into_iter().any(is_visible_along)
    }

    /// Returns the floor cells and walls that are visible from `viewer` within the Euclidean distance `radius`.
    ///
    /// The viewer's own cell never occludes, and the result is empty if `viewer` is outside `floor`. The result
    /// covers only the part of the map within the radius.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`BitPlane::new`] if the result cannot be allocated.
    pub fn compute_field_of_view(self, floor: &BitPlane, viewer: Point, radius: u32) -> Result<BitPlane> {
        if !floor.rect().contains_point(viewer) {
            return BitPlane::new(Rect::default());
        }
        let radius = i64::from(radius).min((1 << 31) - 1);
        let mut visible = BitPlane::new(Rect::from(viewer).with_margin(radius).intersect_rect(floor.rect()))?;
        visible.insert_cell(viewer);
        for axis in AXES {
            let full_wedge = Wedge { depth: 1, start: Slope(-1, 1), end: Slope(1, 1) };
            Quadrant { sight: self, floor, viewer, axis }.scan_wedge(full_wedge, radius, |cell| {
                if (cell.x - viewer.x).pow(2) + (cell.y - viewer.y).pow(2) <= radius * radius {
                    visible.insert_cell(cell);
                }
            });
        }
        Ok(visible)
    }
}

/// The direction of a ray: an offset from the quadrant's axis, and a depth that is not negative.
#[derive(Clone, Copy)]
struct Slope(i64, i64);

impl Slope {
    fn compare_slope(self, other: Self) -> Ordering {
        (self.0 * other.1).cmp(&(other.0 * self.1))
    }
}

/// The rays from `start` to `end`, which are unobstructed before the row at `depth`.
#[derive(Clone, Copy)]
struct Wedge {
    depth: i64,
    start: Slope,
    end: Slope,
}

impl Wedge {
    /// Returns the first and last offset of the cells that the wedge intersects in the row at `depth`.
    fn get_offsets(self) -> (i64, i64) {
        let Self { depth, start, end } = self;
        let first = (2 * depth * start.0 + start.1).div_euclid(2 * start.1);
        let last = (2 * depth * end.0 + end.1 - 1).div_euclid(2 * end.1);
        (first, last)
    }
}

/// The cells within 45 degrees of an axis through `viewer`, as rows at increasing depth.
struct Quadrant<'a> {
    sight: Sight,
    floor: &'a BitPlane,
    viewer: Point,
    axis: (i64, i64),
}

impl Quadrant<'_> {
    fn get_cell(&self, depth: i64, offset: i64) -> Point {
        let (dx, dy) = self.axis;
        self.viewer.with_offset(dx * depth + dy * offset, dy * depth + dx * offset)
    }

    fn is_wall(&self, depth: i64, offset: i64) -> bool {
        let cell = self.get_cell(depth, offset);
        !self.floor.get(cell.x, cell.y)
    }

    /// Calls `visit` with each cell that a ray of `wedge` reaches, up to `max_depth`.
    fn scan_wedge(&self, wedge: Wedge, max_depth: i64, mut visit: impl FnMut(Point)) {
        let mut current = Some(wedge);
        let mut pending = Vec::new();
        while let Some(wedge) = current.take().or_else(|| pending.pop()) {
            if wedge.depth > max_depth {
                continue;
            }
            match self.sight.block_diagonals.then(|| self.find_diagonal_shadow(wedge)).flatten() {
                Some((low, high)) => {
                    // The walls of this row remain visible: each is one of the two diagonally adjacent walls, or the
                    // corner cell beyond them.
                    let (first, last) = wedge.get_offsets();
                    for offset in (first..=last).filter(|&offset| self.is_wall(wedge.depth, offset)) {
                        visit(self.get_cell(wedge.depth, offset));
                    }
                    let parts = [Wedge { end: low, ..wedge }, Wedge { start: high, ..wedge }];
                    pending
                        .extend(parts.into_iter().filter(|part| part.start.compare_slope(part.end).is_lt()));
                }
                None => current = self.scan_row(wedge, &mut pending, &mut visit),
            }
        }
    }

    /// Visits one row of `wedge`. Returns the last wedge that continues beyond the row, and pushes any others
    /// to `pending`.
    fn scan_row(
        &self,
        wedge: Wedge,
        pending: &mut Vec<Wedge>,
        visit: &mut impl FnMut(Point),
    ) -> Option<Wedge> {
        let Wedge { depth, mut start, end } = wedge;
        let (first, last) = wedge.get_offsets();
        let mut was_wall = None;
        for offset in first..=last {
            let is_wall = self.is_wall(depth, offset);
            let center = Slope(offset, depth);
            if is_wall || start.compare_slope(center).is_le() && center.compare_slope(end).is_le() {
                visit(self.get_cell(depth, offset));
            }
            let edge = Slope(2 * offset - 1, 2 * depth);
            match (was_wall.replace(is_wall), is_wall) {
                (Some(true), false) => start = edge,
                (Some(false), true) => pending.push(Wedge { depth: depth + 1, start, end: edge }),
                _ => {}
            }
        }
        (was_wall == Some(false)).then_some(Wedge { depth: depth + 1, start, end })
    }

    /// Returns a slope interval that overlaps `wedge` and is between a wall in its row and a diagonally
    /// adjacent wall in the previous row.
    fn find_diagonal_shadow(&self, wedge: Wedge) -> Option<(Slope, Slope)> {
        let depth = wedge.depth;
        let (first, last) = wedge.get_offsets();
        for offset in (first - 2..=last + 2).filter(|&offset| self.is_wall(depth, offset)) {
            for nearer_offset in [offset - 1, offset + 1] {
                let is_viewer = depth == 1 && nearer_offset == 0;
                if is_viewer || !self.is_wall(depth - 1, nearer_offset) {
                    continue;
                }
                let (far, near) = (Slope(offset, depth), Slope(nearer_offset, depth - 1));
                let (low, high) = if far.compare_slope(near).is_lt() { (far, near) } else { (near, far) };
                if low.compare_slope(high).is_lt()
                    && low.compare_slope(wedge.end).is_lt()
                    && wedge.start.compare_slope(high).is_lt()
                {
                    return Some((low, high));
                }
            }
        }
        None
    }
}
