//! A grid of one value per cell with a one-cell border of wall, so that a search needs no boundary test.

use crate::grid::unpack_index_row;
use crate::{BitPlane, Point, Rect};

pub(super) struct PaddedGrid<T> {
    rect: Rect,
    pub stride: usize,
    pub values: Vec<T>,
}

impl<T: Copy> PaddedGrid<T> {
    pub fn new(floor: &BitPlane, [wall_value, floor_value]: [T; 2]) -> Self {
        let rect = floor.rect();
        let mut bytes = Vec::new();
        let stride = rect.width() as usize + 2;
        let mut values = Vec::with_capacity(stride * (rect.height() as usize + 2));
        values.resize(stride + 1, wall_value);
        for y in rect.ys() {
            let row = unpack_index_row(std::slice::from_ref(floor), y, &mut bytes);
            values.extend(
                row.iter()
                    .map(|&cell| if cell == 0 { wall_value } else { floor_value })
                    .chain([wall_value; 2]),
            );
        }
        values.resize(values.len() + stride - 1, wall_value);
        Self { rect, stride, values }
    }

    /// Returns the index in `values` of `cell`, which must be inside the plane.
    #[inline(always)]
    pub fn get_index(&self, cell: Point) -> usize {
        (cell.y - self.rect.y0 + 1) as usize * self.stride + (cell.x - self.rect.x0 + 1) as usize
    }

    #[inline(always)]
    pub fn get_cell(&self, index: usize) -> Point {
        self.rect.get_origin().with_offset((index % self.stride) as i64 - 1, (index / self.stride) as i64 - 1)
    }
}
