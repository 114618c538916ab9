//! Spatial queries on a floor plane: nearest floor, clearance and chokepoints.

use super::padded_grid::PaddedGrid;
use crate::grid::{BitPlane, Field, unpack_index_row};
use crate::{Point, Result};

/// Returns the floor cell with the smallest Euclidean distance to `to`, which may be outside the plane. Ties
/// resolve to the first cell in row-major order. Returns `None` if there is no floor.
pub fn nearest_floor(floor: &BitPlane, to: Point) -> Option<Point> {
    let rect = floor.rect();
    let compute_squared_difference = |a: i64, b: i64| u128::from(a.abs_diff(b)).pow(2);
    let column = to.x.saturating_sub(rect.x0).clamp(0, rect.width() as i64) as usize;
    let mut best: Option<(u128, i64, i64)> = None;
    let start_y = to.y.clamp(rect.y0, rect.y1);
    let (mut up, mut down) = ((rect.y0..start_y).rev(), start_y..rect.y1);
    for rows in [&mut down as &mut dyn Iterator<Item = i64>, &mut up] {
        for y in rows {
            let squared_dy = compute_squared_difference(y, to.y);
            if best.is_some_and(|(distance, ..)| squared_dy > distance) {
                break;
            }
            let (left, right) = floor.get_bit_row(y).split_at(column);
            let xs = left
                .last_one()
                .into_iter()
                .chain(right.first_one().map(|x| x + column))
                .map(|x| rect.x0 + x as i64);
            best = xs
                .map(|x| (compute_squared_difference(x, to.x).saturating_add(squared_dy), y, x))
                .chain(best)
                .min();
        }
    }
    best.map(|(_, y, x)| Point::new(x, y))
}

/// Returns, for each cell, the side length of the largest square of floor that has it as the top-left cell.
///
/// # Errors
///
/// Returns the errors of [`Field::new`] for the rectangle of `floor`.
pub fn clearance(floor: &BitPlane) -> Result<Field> {
    let rect = floor.rect();
    let mut field = Field::new(rect)?;
    let mut sides = vec![0u32; rect.width() as usize];
    let mut bytes = Vec::new();
    for (y, values) in rect.ys().rev().zip(field.as_mut_slice().rchunks_mut(sides.len().max(1))) {
        let (mut right, mut diagonal) = (0, 0);
        for (side, &cell) in
            sides.iter_mut().zip(unpack_index_row(std::slice::from_ref(floor), y, &mut bytes)).rev()
        {
            right = (right.min(diagonal.min(*side)) + 1) & u32::from(cell).wrapping_neg();
            diagonal = std::mem::replace(side, right);
        }
        for (value, &side) in values.iter_mut().zip(&sides) {
            *value = side as i32 as f32;
        }
    }
    Ok(field)
}

/// Returns the cut vertices of the floor: the cells whose removal would split their 4-connected region. Uses
/// Tarjan's depth-first search with an explicit stack.
///
/// # Errors
///
/// Returns a [`MemoryError`](crate::MemoryError) if `floor` exceeds the size limit of a [`Field`], or if the
/// result cannot be allocated.
pub fn chokepoints(floor: &BitPlane) -> Result<BitPlane> {
    struct StackFrame {
        index: u32,
        /// The smallest discovery index that is adjacent to this cell's subtree.
        low_link: u32,
        separated_children: u8,
    }
    Field::check_size(floor.rect())?;
    let mut cut_vertices = BitPlane::new(floor.rect())?;
    // Unvisited floor is 0. Wall is `u32::MAX`, so it is never entered and never lowers a low link.
    let mut discovery_order = PaddedGrid::new(floor, [u32::MAX, 0]);
    let mut visit_count = 0;
    let mut stack: Vec<StackFrame> = Vec::new();
    for root in 0..discovery_order.values.len() {
        let mut next_unvisited = Some(root).filter(|&root| discovery_order.values[root] == 0);
        loop {
            if let Some(index) = next_unvisited {
                visit_count += 1;
                discovery_order.values[index] = visit_count;
                stack.push(StackFrame { index: index as u32, low_link: visit_count, separated_children: 0 });
            }
            let Some(&StackFrame { index, low_link, separated_children }) = stack.last() else { break };
            let neighbors = [1, usize::MAX, discovery_order.stride, discovery_order.stride.wrapping_neg()]
                .map(|step| (index as usize).wrapping_add(step));
            next_unvisited = neighbors.into_iter().find(|&next| discovery_order.values[next] == 0);
            if next_unvisited.is_some() {
                continue;
            }
            let low_link = neighbors
                .into_iter()
                .fold(low_link, |low_link, next| low_link.min(discovery_order.values[next]));
            stack.pop();
            // Every child of the root counts as separated, so the root is a cut vertex only if it has at least two
            // children.
            if separated_children > u8::from(stack.is_empty()) {
                cut_vertices.insert_cell(discovery_order.get_cell(index as usize));
            }
            if let Some(parent) = stack.last_mut() {
                parent.low_link = parent.low_link.min(low_link);
                parent.separated_children +=
                    u8::from(low_link >= discovery_order.values[parent.index as usize]);
            }
        }
    }
    Ok(cut_vertices)
}
