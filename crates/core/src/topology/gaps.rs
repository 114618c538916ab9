//! Detection of one-cell gaps: pairs of floor cells that digging one wall cell connects. In white noise, nearly all
//! required tunnels are one-cell gaps.

use crate::grid::{BitPlane, iter_set_bits};
use crate::{Point, Rect};

/// Calls `visit` with each pair of floor cells in `area` that are two moves apart and have only wall between
/// them.
///
/// Each of the four orientations is a Boolean expression over shifted words, which tests 64 cells at a time:
///
/// ```text
/// horizontal:    center & !right & two_right
/// vertical:      center & !down & two_down
/// diagonal:      center & down_right & !(right | down)
/// anti-diagonal: right & down & !(center | down_right)
/// ```
///
/// The words may include bits outside `area`, so both endpoints of each match are checked against it.
pub(super) fn for_each_gap(floor: &BitPlane, area: Rect, mut visit: impl FnMut([Point; 2])) {
    let row_bits = floor.get_stride() * 64;
    for y in area.ys() {
        for x in area.xs().step_by(64) {
            let start = floor.get_bit_index(x, y);
            let [center, right, two_right, down, down_right] =
                [0, 1, 2, row_bits, row_bits + 1].map(|offset| floor.read_unaligned_word(start + offset));
            let two_down = if y + 2 < area.y1 { floor.read_unaligned_word(start + 2 * row_bits) } else { 0 };
            let patterns = [
                (center & !right & two_right, [(0, 0), (2, 0)]),
                (center & !down & two_down, [(0, 0), (0, 2)]),
                (center & down_right & !(right | down), [(0, 0), (1, 1)]),
                (right & down & !(center | down_right), [(1, 0), (0, 1)]),
            ];
            for (gaps, endpoint_offsets) in patterns {
                for bit in iter_set_bits(gaps) {
                    let cells = endpoint_offsets.map(|(dx, dy)| Point::new(x + bit as i64 + dx, y + dy));
                    if cells.iter().all(|cell| area.contains(cell.x, cell.y)) {
                        visit(cells);
                    }
                }
            }
        }
    }
}
