//! Keeps templates and obstacles passable for a square agent whose side is `clearance`.
//!
//! A position of the agent is the top-left cell of a square of floor of that side.

use delvegen_core::kernels::dilate_one_sided;
use delvegen_core::topology::{Adjacency, Regions};
use delvegen_core::{Point, Rect};

use super::TemplatePattern;
use crate::features::Facing;

/// A connected set of the agent's positions inside a template.
pub(super) struct AgentRegion {
    first_position: Point,
    /// Each run of `clearance` socket cells through which the agent can enter the region.
    pub entrances: Vec<Rect>,
}

impl TemplatePattern {
    /// Returns the direction along the wall that contains `socket`.
    fn get_wall_direction(&self, socket: Point) -> Facing {
        if self.floor.rect().xs().contains(&socket.x) { Facing::East } else { Facing::South }
    }

    /// Returns the number of consecutive socket cells that start at `socket`, up to `limit`.
    fn count_socket_cells(&self, socket: Point, limit: i64) -> i64 {
        let direction = self.get_wall_direction(socket);
        (0..limit).take_while(|&offset| self.sockets.contains(&direction.offset_cell(socket, offset))).count()
            as i64
    }

    pub(super) fn find_agent_regions(&self, clearance: i64) -> Vec<AgentRegion> {
        let [width, height] = self.floor.rect().get_size();
        if width.min(height) < clearance {
            return Vec::new();
        }
        let mut positions = self.floor.clone();
        positions.invert();
        dilate_one_sided(&mut positions, -clearance);
        positions.invert();
        positions.clear_cells_outside(Rect::new_unclamped(
            0,
            0,
            width - clearance + 1,
            height - clearance + 1,
        ));
        let labels = Regions::of(&positions, Adjacency::Four);
        let mut regions: Vec<_> = (0..labels.len())
            .map(|index| AgentRegion { first_position: labels.get_first_cell(index), entrances: Vec::new() })
            .collect();
        for &socket in &self.sockets {
            if let Some(index) = labels
                .get_region_at(socket.x.clamp(0, width - clearance), socket.y.clamp(0, height - clearance))
                && self.count_socket_cells(socket, clearance) == clearance
            {
                let last = self.get_wall_direction(socket).offset_cell(socket, clearance - 1);
                regions[index]
                    .entrances
                    .push(Rect::new_square(socket, 1).union_rect(Rect::new_square(last, 1)));
            }
        }
        regions
    }

    /// Checks that an agent of side `clearance` can traverse the template. The pattern must be unrotated.
    ///
    /// # Errors
    ///
    /// Returns an error if a socket is narrower than `clearance`, or if the agent fits at a position that it
    /// cannot reach from a socket.
    pub fn check_clearance(&self, clearance: i64) -> Result<(), String> {
        for &socket in self.sockets.iter().filter(|_| self.has_explicit_sockets) {
            let is_first_cell =
                !self.sockets.contains(&self.get_wall_direction(socket).offset_cell(socket, -1));
            let width = self.count_socket_cells(socket, clearance);
            if is_first_cell && width < clearance {
                return Err(format!(
                    "{}: the socket has width {width}, which is less than `clearance` = {clearance}; \
                     widen the socket or lower `clearance`",
                    self.format_position(socket)
                ));
            }
        }
        match self.find_agent_regions(clearance).iter().find(|region| region.entrances.is_empty()) {
            Some(region) => Err(format!(
                "{}: an agent of `clearance` = {clearance} fits here, but no passage of that width leads to a socket",
                self.format_position(region.first_position)
            )),
            None => Ok(()),
        }
    }
}

/// Returns whether the agent's positions stay connected when `obstacle` is blocked. `is_open` tests a square
/// of cells.
///
/// The obstacle removes a square of positions. Every path through that square enters and exits by the ring of
/// positions around it, so a detour exists if all entry points are on one open arc of the ring.
pub(super) fn preserves_agent_connectivity(
    obstacle: Point,
    clearance: i64,
    is_open: impl Fn(Rect) -> bool,
) -> bool {
    let is_position = |position: Point| is_open(Rect::new_square(position, clearance));
    let removed = Rect::new_square(obstacle.with_offset(1 - clearance, 1 - clearance), clearance);
    let side_length = clearance + 1;
    let get_ring_position = |index: i64| {
        let (dx, dy) = match (index / side_length % 4, index % side_length) {
            (0, offset) => (offset, 0),
            (1, offset) => (side_length, offset),
            (2, offset) => (side_length - offset, side_length),
            (_, offset) => (0, side_length - offset),
        };
        removed.get_origin().with_offset(dx - 1, dy - 1)
    };
    let Some(start) = (0..4 * side_length).find(|&index| !is_position(get_ring_position(index))) else {
        return true;
    };
    let mut entry_arc_count = 0;
    let mut is_arc_counted = false;
    for position in (start..start + 4 * side_length).map(get_ring_position) {
        let inner =
            Point::new(position.x.clamp(removed.x0, obstacle.x), position.y.clamp(removed.y0, obstacle.y));
        if !is_position(position) {
            is_arc_counted = false;
        } else if !is_arc_counted && position.compute_manhattan_distance(inner) == 1 && is_position(inner) {
            entry_arc_count += 1;
            is_arc_counted = true;
        }
    }
    entry_arc_count <= 1
}
