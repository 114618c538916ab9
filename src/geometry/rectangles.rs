//! Greedy decomposition of a plane into rectangles, and the portals between them.

use crate::{BitPlane, Point, Rect};

/// Returns rectangles that cover each set cell exactly once, in the row-major order of their top-left cells.
/// Each is a maximal horizontal run of uncovered cells, extended down while the next row is also uncovered.
pub fn rectangles(plane: &BitPlane) -> Vec<Rect> {
    let bounds = plane.rect();
    let mut uncovered = plane.clone();
    let mut rectangles = Vec::new();
    for (y, word_index) in
        bounds.ys().flat_map(|y| (0..plane.get_stride()).map(move |word_index| (y, word_index)))
    {
        while let word @ 1.. = uncovered.get_row(y)[word_index] {
            let start = word.trailing_zeros() as usize;
            // Every row ends in a clear padding bit, so the search finds the end of the run.
            let mut inverted_words = uncovered.get_row(y)[word_index..]
                .iter()
                .enumerate()
                .map(|(index, &word)| (index, !word & if index == 0 { u64::MAX << start } else { u64::MAX }));
            let end = inverted_words
                .find(|&(_, word)| word != 0)
                .map_or(start, |(index, word)| index * 64 + word.trailing_zeros() as usize);
            let mut run =
                Rect::new_unclamped(bounds.x0 + (word_index * 64 + start) as i64, y, (end - start) as i64, 1);
            while uncovered.is_all_set_in(Rect { y0: run.y1, y1: run.y1 + 1, ..run }) {
                run.y1 += 1;
            }
            uncovered.clear_rect(run);
            rectangles.push(run);
        }
    }
    rectangles
}

/// An edge segment that two rectangles share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portal {
    /// The indices of the two rectangles, with the left or upper one first.
    pub rect_indices: [usize; 2],
    /// The endpoints of the segment, with the left or upper one first.
    pub endpoints: [Point; 2],
}

/// Returns every edge segment that two of `rectangles` share. The rectangles must not overlap.
pub fn find_portals(rectangles: &[Rect]) -> Vec<Portal> {
    let mut portals = Vec::new();
    for is_vertical in [true, false] {
        let sort_edges = |is_max: bool| {
            let get_edge = |(index, rect): (usize, &Rect)| match is_vertical {
                true => (if is_max { rect.x1 } else { rect.x0 }, rect.y0, rect.y1, index),
                false => (if is_max { rect.y1 } else { rect.y0 }, rect.x0, rect.x1, index),
            };
            let mut edges: Vec<_> = rectangles.iter().enumerate().map(get_edge).collect();
            edges.sort_unstable_by_key(|&(coordinate, start, ..)| (coordinate, start));
            edges.into_iter().peekable()
        };
        let mut max_edges = sort_edges(true);
        let mut min_edges = sort_edges(false);
        while let Some((
            &(coordinate, start, end, first),
            &(other_coordinate, other_start, other_end, second),
        )) = max_edges.peek().zip(min_edges.peek())
        {
            let overlap = [start.max(other_start), end.min(other_end)];
            if coordinate == other_coordinate && overlap[0] < overlap[1] {
                let ends = overlap.map(|offset| {
                    if is_vertical { Point::new(coordinate, offset) } else { Point::new(offset, coordinate) }
                });
                portals.push(Portal { rect_indices: [first, second], endpoints: ends });
            }
            if (coordinate, end) < (other_coordinate, other_end) {
                max_edges.next()
            } else {
                min_edges.next()
            };
        }
    }
    portals
}
