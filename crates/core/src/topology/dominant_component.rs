//! A bit-parallel flood fill of the dominant component: the one region that contains most of the floor of an
//! open cave. The filled cells are excluded from connected-component labelling.

use crate::Rect;
use crate::grid::BitPlane;
use crate::scratch::with_scratch;
use crate::simd::{Simd, dispatch};

/// The minimum sector width and height for the flood fill. For a smaller sector, labelling is faster.
const MIN_SECTOR_SIDE: u64 = 128;
/// The minimum fraction of floor for the flood fill. With less floor, a cave rarely has a dominant component.
const MIN_FLOOR_FRACTION: f64 = 0.53;
/// The number of rows between two checks for an empty frontier.
const FRONTIER_CHECK_INTERVAL: usize = 16;

/// Writes to `component` a subset of one region that has floor in `sector`. Returns whether the subset has more
/// than half of all floor cells. If it returns `false`, `component` is unspecified.
pub(super) fn find_dominant_component(floor: &BitPlane, sector: Rect, component: &mut BitPlane) -> bool {
    if sector.width().min(sector.height()) < MIN_SECTOR_SIDE {
        return false;
    }
    let floor_count = floor.count();
    floor_count as f64 > MIN_FLOOR_FRACTION * floor.rect().count_cells() as f64
        && with_scratch(|visited: &mut BitPlane| {
            dispatch!(|simd| flood_component(simd, floor, sector, visited, component))
        })
        && 2 * component.count() > floor_count
}

/// Flood-fills part of one region into `component`. Returns `false` if the frontier is empty below the middle
/// row of `sector`. `visited` is a scratch plane, whose stride is set to a multiple of the vector length.
///
/// ```text
/// for each block of FRONTIER_CHECK_INTERVAL rows, from the top of the sector:
///     if its first row has no visited cell: clear visited, and seed one floor cell of that row
///     propagate downward through the block
/// propagate upward through all rows, then downward through all rows
/// ```
///
/// Invariant: every visited cell is connected to the latest seed. The fill does not iterate to a fixed point,
/// so it may omit cells of the region. The caller labels the omitted cells.
#[inline(always)]
fn flood_component<S: Simd>(
    simd: S,
    floor: &BitPlane,
    sector: Rect,
    visited: &mut BitPlane,
    component: &mut BitPlane,
) -> bool {
    let rect = floor.rect();
    let stride = floor.get_stride().next_multiple_of(S::WORDS);
    visited.reset_to_rect(Rect::new_unclamped(
        rect.x0,
        rect.y0,
        stride as i64 * 64 - 1,
        rect.height() as i64,
    ));
    let height = rect.height() as usize;
    let mut seed_row = (sector.y0 - rect.y0) as usize;
    for (row, y) in (seed_row..height).zip(sector.y0..).step_by(FRONTIER_CHECK_INTERVAL) {
        if visited.get_row(y).iter().all(|&word| word == 0) {
            if y > sector.y0 + sector.height() as i64 / 2 {
                return false;
            }
            // The frontier is empty. The next seed may be in a different region, so the visited cells are cleared.
            visited.as_words_mut()[std::mem::replace(&mut seed_row, row) * stride..row * stride].fill(0);
            if let Some(x) = find_seed_column(floor, sector, y) {
                visited.set(x, y, true);
            }
        }
        propagate_rows(
            simd,
            floor,
            visited,
            (row + 1..height.min(row + 1 + FRONTIER_CHECK_INTERVAL)).map(|to| [to - 1, to]),
        );
    }
    propagate_rows(simd, floor, visited, (1..height).rev().map(|from| [from, from - 1]));
    propagate_rows(simd, floor, visited, (1..height).map(|to| [to - 1, to]));
    component.set_rect(rect);
    for (component, visited) in component.iter_rows_mut().zip(visited.iter_rows()) {
        component.copy_from_slice(&visited[..component.len()]);
    }
    true
}

/// Returns the x coordinate of the middle of the longest floor run among the 64 central cells of `sector` in
/// row `y`, or `None` if all are wall.
#[inline(always)]
fn find_seed_column(floor: &BitPlane, sector: Rect, y: i64) -> Option<i64> {
    let left = sector.x0 + sector.width() as i64 / 2 - 32;
    let erode = |&cells: &u64| Some(cells & cells << 1 & cells >> 1);
    let cells = std::iter::successors(Some(floor.read_unaligned_word(floor.get_bit_index(left, y))), erode);
    cells.take_while(|&cells| cells != 0).last().map(|cells| left + i64::from(cells.trailing_zeros()))
}

/// For each `[from, to]` in `rows`, propagates `visited` from row `from` into the floor cells of row `to`, then
/// along that row: rightward to the end of the 64-bit word, leftward by up to 7 cells, and by one cell across
/// word boundaries.
///
/// ```text
/// seeds     = floor & (visited[from] | visited[to])
/// rightward = floor & !(floor + seeds)
/// leftward  = seeds, extended within floor by shifts of 1, 2 and 4
/// visited[to] = leftward | rightward | floor & (horizontal neighbours of seeds)
/// ```
///
/// Adding a seed bit to a run of ones carries to the end of the run and clears every bit that the carry passes through,
/// so the complement of the sum selects those bits. The clear bit after the run terminates the carry chain. Each
/// leftward shift is masked by the cells that start a floor run of that length, so no term crosses a wall.
#[inline(always)]
fn propagate_rows<S: Simd>(
    simd: S,
    floor: &BitPlane,
    visited: &mut BitPlane,
    rows: impl Iterator<Item = [usize; 2]>,
) {
    /// Returns one vector of floor, and the subset of it that is visited in row `from` or row `to`.
    #[inline(always)]
    fn load_floor_and_seeds<S: Simd>(simd: S, floor: &[u64], from: &[u64], to: &[u64]) -> [S::Words; 2] {
        let floor = simd.load_words(floor);
        [floor, floor & (simd.load_words(from) | simd.load_words(to))]
    }
    let stride = visited.get_stride();
    let zero = simd.splat_word(0);
    let floor_words = floor.get_words_with_tail();
    let visited = visited.as_words_mut();
    for [from, to] in rows {
        // Lanes beyond the end of the row load the next row's floor. The clear padding bit between the rows
        // prevents the fill from reaching them.
        let floor_words = &floor_words[to * floor.get_stride()..][..stride];
        let Ok([from, to]) = visited.get_disjoint_mut([from, to].map(|row| row * stride..(row + 1) * stride))
        else {
            return;
        };
        let mut previous_seeds = zero;
        let [mut floor_bits, mut seeds] = load_floor_and_seeds(simd, floor_words, from, to);
        for (index, next_index) in (0..stride).step_by(S::WORDS).map(|index| (index, index + S::WORDS)) {
            let [next_floor_bits, next_seeds] = if next_index < stride {
                load_floor_and_seeds(simd, &floor_words[next_index..], &from[next_index..], &to[next_index..])
            } else {
                [zero; 2]
            };
            let (west, east) = simd.get_horizontal_neighbors(previous_seeds, seeds, next_seeds);
            let floor_pairs = floor_bits & floor_bits >> 1;
            let filled_left = seeds | floor_bits & seeds >> 1;
            let filled_left = filled_left | floor_pairs & filled_left >> 2;
            let filled_left = filled_left | floor_pairs & floor_pairs >> 2 & filled_left >> 4;
            simd.store_words(
                filled_left | floor_bits & (west | east | !(floor_bits + seeds)),
                &mut to[index..],
            );
            previous_seeds = seeds;
            seeds = next_seeds;
            floor_bits = next_floor_bits;
        }
    }
}
