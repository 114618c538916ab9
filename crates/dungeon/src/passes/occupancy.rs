//! Tests whether a rectangle overlaps any placed room.

use delvegen_core::{BitPlane, Rect};

use super::Layout;

/// The maximum number of rooms for which a linear scan is faster than maintaining a bit plane.
const MAX_PACKED_ROOMS: usize = 32;
/// The exclusive upper bound on a sector's sides for which a room's four edges fit in one `u64`.
const PACKED_SIDE_LIMIT: i64 = 1 << 13;
/// The sign bit of each 16-bit lane.
const SIGN_BITS: u64 = 0x8000_8000_8000_8000;

#[derive(Default)]
pub struct OccupancyIndex {
    /// The packed edges of the first `packed_count` rooms, followed by padding words that overlap nothing.
    packed_edges: [[u64; MAX_PACKED_ROOMS / 2]; 2],
    packed_count: usize,
    /// The union of the bounds of the first `drawn_count` rooms.
    plane: BitPlane,
    drawn_count: usize,
}

/// Packs `edges` into four 16-bit lanes, with a bias that preserves their order. Each magnitude must be less
/// than twice [`PACKED_SIDE_LIMIT`].
#[inline(always)]
fn pack_edges(edges: [i64; 4]) -> u64 {
    edges.into_iter().fold(0, |word, edge| (word << 16) + (edge + 2 * PACKED_SIDE_LIMIT) as u64)
}

impl OccupancyIndex {
    pub(super) fn clear_rooms(&mut self) {
        self.packed_edges = [[!SIGN_BITS; MAX_PACKED_ROOMS / 2]; 2];
        self.packed_count = 0;
        self.drawn_count = 0;
    }

    #[inline(always)]
    pub(super) fn is_free(&mut self, layout: &Layout, rect: Rect) -> bool {
        let square = layout.square;
        let rooms = &layout.rooms;
        if rooms.len() > MAX_PACKED_ROOMS || square.width().max(square.height()) >= PACKED_SIDE_LIMIT as u64 {
            return self.is_free_in_plane(layout, rect);
        }
        while let Some(room) = rooms.get(self.packed_count) {
            let Rect { x0, y0, x1, y1 } = room.bounds.with_offset(-square.x0, -square.y0);
            self.packed_edges.as_flattened_mut()[self.packed_count] =
                pack_edges([x0 + 1, y0 + 1, 1 - x1, 1 - y1]);
            self.packed_count += 1;
        }
        // One subtraction compares all four lanes. The rectangles overlap exactly if no lane borrows from its
        // sign bit.
        let Rect { x0, y0, x1, y1 } = rect.with_offset(-square.x0, -square.y0);
        let edges = pack_edges([x1, y1, -x0, -y0]) | SIGN_BITS;
        let is_clear = |rooms: &[u64; MAX_PACKED_ROOMS / 2]| {
            rooms.iter().fold(true, |is_clear, room| is_clear & (!(edges - room) & SIGN_BITS != 0))
        };
        is_clear(&self.packed_edges[0])
            && (rooms.len() <= MAX_PACKED_ROOMS / 2 || is_clear(&self.packed_edges[1]))
    }

    fn is_free_in_plane(&mut self, layout: &Layout, rect: Rect) -> bool {
        if layout.rooms.is_empty() {
            return true;
        } else if self.drawn_count == 0 {
            self.plane.reset_to_rect(layout.square);
        }
        let new_rooms = &layout.rooms[std::mem::replace(&mut self.drawn_count, layout.rooms.len())..];
        for room in new_rooms {
            self.plane.fill_rect(room.bounds);
        }
        !self.plane.is_any_set_in(rect)
    }
}
