//! Clipping of polylines to a rectangle of cells.

use crate::{Point, Rect};

/// Returns the parts of the polyline `points` that are inside `window`, in order. Vertices are cell centres. A part
/// that crosses an edge of `window` ends at the cell in which it does so.
pub(crate) fn clip_polyline(points: &[Point], window: Rect) -> Vec<Vec<Point>> {
    let mut parts: Vec<Vec<Point>> = Vec::new();
    // The first segment has zero length, so that a polyline of one vertex is handled too.
    for (index, &end) in points.iter().enumerate() {
        let start = points[index.saturating_sub(1)];
        let Some(endpoints) = clip_segment(start, end, window) else { continue };
        match parts.last_mut() {
            Some(part) if window.contains_point(start) => part.extend(endpoints),
            _ => parts.push(endpoints.into()),
        }
    }
    parts.iter_mut().for_each(Vec::dedup);
    parts
}

/// Returns the first and last cell of the segment inside `window`, by the Liang-Barsky algorithm.
fn clip_segment(start: Point, end: Point, window: Rect) -> Option<[Point; 2]> {
    let (dx, dy) = ((end.x - start.x) as f64, (end.y - start.y) as f64);
    let (mut entry, mut exit) = (0.0_f64, 1.0_f64);
    for (coordinate, delta, range) in [(start.x, dx, window.xs()), (start.y, dy, window.ys())] {
        // A cell's edges are half a cell from its centre, so the dividend is never zero. If `delta` is zero, the
        // quotients are infinite, and have opposite signs only if `coordinate` is in `range`.
        let [a, b] = [range.start, range.end].map(|edge| ((edge - coordinate) as f64 - 0.5) / delta);
        (entry, exit) = (entry.max(a.min(b)), exit.min(a.max(b)));
    }
    let interpolate_cell = |fraction: f64| {
        let cell = start.with_offset((dx * fraction).round() as i64, (dy * fraction).round() as i64);
        Point::new(cell.x.clamp(window.x0, window.x1 - 1), cell.y.clamp(window.y0, window.y1 - 1))
    };
    (entry <= exit).then(|| [entry, exit].map(interpolate_cell))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polylines_are_split_at_window_edges() {
        for origin in [0, 1 << 60] {
            let to_points = |cells: &[(i64, i64)]| -> Vec<Point> {
                cells.iter().map(|&(x, y)| Point::new(origin + x, y - origin)).collect()
            };
            let clip_cells =
                |cells: &[_]| clip_polyline(&to_points(cells), Rect::new(origin, -origin, 10, 10));
            assert_eq!(
                clip_cells(&[(-5, 2), (4, 2), (4, 20), (7, 20), (7, 6), (8, 5)]),
                [to_points(&[(0, 2), (4, 2), (4, 9)]), to_points(&[(7, 9), (7, 6), (8, 5)])]
            );
            assert_eq!(clip_cells(&[(-20, -20), (30, 30)]), [to_points(&[(0, 0), (9, 9)])]);
            assert_eq!(clip_cells(&[(3, 3)]), [to_points(&[(3, 3)])]);
            assert!(clip_cells(&[(-9, 5), (5, -9), (10, -9), (10, 30)]).is_empty());
        }
    }
}
