//! The world-aligned squares on which bounded algorithms run.

use std::ops::{Range, RangeInclusive};

use delvegen_core::Rect;

use crate::CompileError;

/// The largest side of a sector, which keeps the arithmetic on coordinates from overflowing.
const MAX_SECTOR_SIZE: u32 = 1 << 24;

/// The column and row of a sector in its grid.
pub type Sector = (i64, i64);

/// The division of a range of coordinates into sectors. Sector `i` starts at `offset + i * size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct SectorAxis {
    start: i64,
    end: i64,
    size: i64,
    offset: i64,
    first_index: i64,
    last_index: i64,
}

impl SectorAxis {
    /// A remainder of under half a sector at either end is merged into its neighbour.
    fn new(Range { start, end }: Range<i64>, size: i64, offset: i64) -> Self {
        let first_index = (start - offset + size / 2).div_euclid(size);
        let last_index = (end - offset - (size + 1) / 2).div_euclid(size).max(first_index);
        Self { start, end, size, offset, first_index, last_index }
    }

    /// Returns the indices of the sectors that overlap `cells`, and of `radius` more on each side.
    fn get_index_range(self, cells: Range<i64>, radius: i64) -> RangeInclusive<i64> {
        let clamp_index = |index: i64| index.clamp(self.first_index, self.last_index);
        let find_index = |cell: i64| clamp_index((cell - self.offset).div_euclid(self.size));
        clamp_index(find_index(cells.start) - radius)..=clamp_index(find_index(cells.end - 1) + radius)
    }

    fn get_cell_range(self, index: i64) -> Range<i64> {
        let start = if index == self.first_index { self.start } else { self.offset + index * self.size };
        let end = if index == self.last_index { self.end } else { self.offset + (index + 1) * self.size };
        start..end
    }
}

/// Squares that tile a rectangle, each with a halo of cells around it that its op can also read and write.
///
/// The squares are aligned to the world's origin. At the edge of a bounded rectangle, a remainder of under half a
/// sector is merged into its neighbour, so a square's side is between 0.5 and 2 times the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectorGrid {
    columns: SectorAxis,
    rows: SectorAxis,
    halo: i64,
}

impl SectorGrid {
    /// Creates a grid of squares of side `size` that tiles `area`, with no halo.
    ///
    /// # Errors
    ///
    /// Returns an error if `size` is 0 or above 2^24.
    pub fn new(area: Rect, size: u32) -> Result<Self, CompileError> {
        if !(1..=MAX_SECTOR_SIZE).contains(&size) {
            return Err(CompileError::new_invalid_parameter(
                "sector",
                size,
                format!("1 to {MAX_SECTOR_SIZE} cells"),
            ));
        }
        Ok(Self {
            columns: SectorAxis::new(area.xs(), size.into(), 0),
            rows: SectorAxis::new(area.ys(), size.into(), 0),
            halo: 0,
        })
    }

    /// Returns the grid with a halo of `halo` cells around each square.
    #[must_use]
    pub fn with_halo(self, halo: u32) -> Self {
        Self { halo: halo.into(), ..self }
    }

    /// Returns the grid with the corner of sector `(0, 0)` at `x`, `y`. A second op on an offset grid can smooth
    /// the seams of a first.
    #[must_use]
    pub fn with_offset(self, x: i32, y: i32) -> Self {
        let shift_axis =
            |axis: SectorAxis, offset: i32| SectorAxis::new(axis.start..axis.end, axis.size, offset.into());
        Self { columns: shift_axis(self.columns, x), rows: shift_axis(self.rows, y), ..self }
    }

    /// Returns the side of a square, in cells.
    #[inline]
    pub fn get_size(self) -> i64 {
        self.columns.size
    }

    /// Returns the width of the halo, in cells.
    #[inline]
    pub fn get_halo(self) -> i64 {
        self.halo
    }

    /// Returns the side of a view, which is a square with its halo.
    pub(crate) fn get_view_size(self) -> i64 {
        self.get_size() + 2 * self.halo
    }

    pub(crate) fn count_view_cells(self) -> u64 {
        self.get_view_size().pow(2) as u64
    }

    /// Returns whether the grid has only one sector.
    pub fn has_single_sector(self) -> bool {
        self.columns.first_index == self.columns.last_index && self.rows.first_index == self.rows.last_index
    }

    /// Returns the cells of a sector, without its halo.
    pub fn get_square(self, (column, row): Sector) -> Rect {
        Rect::from_ranges(self.columns.get_cell_range(column), self.rows.get_cell_range(row))
    }

    /// Returns the columns and rows of the sectors whose squares overlap `rect`, and of `radius` more on each side.
    pub(crate) fn get_index_ranges(
        self,
        rect: Rect,
        radius: u32,
    ) -> (RangeInclusive<i64>, RangeInclusive<i64>) {
        (
            self.columns.get_index_range(rect.xs(), radius.into()),
            self.rows.get_index_range(rect.ys(), radius.into()),
        )
    }

    /// Returns the number of sectors in [`Self::iter_overlapping_sectors`], and the union of their squares.
    pub(crate) fn get_coverage(self, rect: Rect) -> (u64, Rect) {
        let (columns, rows) = self.get_index_ranges(rect.with_margin(self.halo), 0);
        let ((left, right), (top, bottom)) = (columns.into_inner(), rows.into_inner());
        let count = (right - left + 1).saturating_mul(bottom - top + 1);
        (count as u64, self.get_square((left, top)).union_rect(self.get_square((right, bottom))))
    }

    /// Iterates, row by row, over the sectors whose square or halo overlaps `rect`.
    pub fn iter_overlapping_sectors(self, rect: Rect) -> impl Iterator<Item = Sector> {
        let (columns, rows) = self.get_index_ranges(rect.with_margin(self.halo), 0);
        rows.flat_map(move |row| columns.clone().map(move |column| (column, row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squares_cover_each_cell_once_at_any_offset() {
        let area = Rect::new(-7, 3, 45, 29);
        for (size, offset) in [(8, 0), (8, 3), (5, -13), (1, 0), (100, 40)] {
            let grid = SectorGrid::new(area, size).unwrap().with_offset(offset, 2 * offset);
            let squares: Vec<Rect> =
                grid.iter_overlapping_sectors(area).map(|sector| grid.get_square(sector)).collect();
            assert_eq!(squares.iter().map(|square| square.count_cells()).sum::<u64>(), area.count_cells());
            for cell in area.iter_points() {
                let containing: Vec<_> =
                    squares.iter().filter(|square| square.contains(cell.x, cell.y)).collect();
                let found: Vec<_> = grid
                    .iter_overlapping_sectors(cell.into())
                    .map(|sector| grid.get_square(sector))
                    .collect();
                assert_eq!(containing, found.iter().collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn offset_moves_the_corner_of_sector_zero() {
        let grid = SectorGrid::new(Rect::ENDLESS, 24).unwrap().with_offset(8, -8);
        assert_eq!(grid.get_square((0, 0)), Rect::new(8, -8, 24, 24));
    }

    #[test]
    fn zero_size_is_rejected() {
        assert!(SectorGrid::new(Rect::ENDLESS, 0).is_err());
    }
}
