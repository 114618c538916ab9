//! Converts the drainage of a sector to curves with water levels.
//!
//! A river node is one whose catchment is at least `min_catchment`. Each has an *arc*: a quadratic Bézier curve that
//! starts halfway to its receiver, bends around the receiver, and ends halfway to the receiver's own receiver. The arcs
//! of tributaries therefore merge tangentially. A sector owns the arcs whose receiver is in its square.
//!
//! The level of a node is at most that of every river node upstream. It falls only in the first half of an arc, and
//! before the arc meets another, so the level of the cells never rises along any river.

use delvegen_core::scratch::with_scratch;
use delvegen_core::{Field, Point, Rect, Seed};
use delvegen_dungeon::features::{River, compute_line_bounds};
use delvegen_engine::SectorData;

use super::drainage::Drainage;
use crate::curves::{interpolate_lattice, jitter_node, sample_smooth_noise};
use crate::ids::derive_position_id;

/// For each point of an arc, the fraction of the arc's drop that is complete.
const DROP_FRACTIONS: [f32; 9] = [0.0, 0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// The maximum displacement of a node, as a fraction of the node spacing.
const NODE_JITTER: f32 = 0.2;
/// The period and the amplitude of the two noises that displace the arcs, as fractions of the node spacing. The slope of
/// each is below 1, so arcs that do not cross stay apart.
const BEND_NOISE: (f32, f32) = (2.2, 0.42);
const MEANDER_NOISE: (f32, f32) = (0.65, 0.19);
/// The node spacing below which there are no meanders, because they would bring two rivers within one cell.
const MIN_MEANDER_SPACING: i64 = 32;
/// The multiple of `min_catchment` at which a lake has its maximum radius.
const FULL_LAKE_CATCHMENTS: f32 = 32.0;

type ArcPoints = [Point; DROP_FRACTIONS.len()];

/// A river feature, with the water level at each of its points.
#[derive(Clone)]
pub struct Channel {
    pub river: River,
    pub levels: Vec<f32>,
    /// The result of [`River::compute_bounds`].
    pub bounds: Rect,
}

#[derive(Clone, Copy)]
pub struct Lake {
    pub center: Point,
    /// The mean radius, in cells.
    pub radius: f32,
    pub level: f32,
}

/// The rivers and lakes that one sector owns.
#[derive(Clone, Default)]
pub struct RiverNetwork {
    /// The channels, sorted by the top of their bounds.
    pub channels: Vec<Channel>,
    max_channel_height: i64,
    pub lakes: Vec<Lake>,
}

impl RiverNetwork {
    /// Iterates over the channels whose bounds overlap `rect`.
    pub fn iter_channels_in(&self, rect: Rect) -> impl Iterator<Item = &Channel> {
        let [start, end] = [rect.y0 - self.max_channel_height, rect.y1]
            .map(|y| self.channels.partition_point(|channel| channel.bounds.y0 < y));
        self.channels[start..end].iter().filter(move |channel| channel.bounds.overlaps_rect(rect))
    }
}

impl SectorData for RiverNetwork {
    fn count_heap_bytes(&self) -> u64 {
        let point_count: usize = self.channels.iter().map(|channel| channel.levels.capacity()).sum();
        (self.channels.capacity() * size_of::<Channel>() + point_count * size_of::<(Point, f32)>()) as u64
    }
}

#[derive(Clone, Copy)]
pub struct NetworkBuilder {
    pub node_spacing: i64,
    pub sea_level: f32,
    pub depth: f32,
    pub min_catchment: u32,
    pub max_width: u32,
    pub max_lake_radius: u32,
}

/// The state of a river node.
#[derive(Clone, Copy)]
struct NodeState {
    level: f32,
    /// The number of river nodes that drain directly to it.
    inflow_count: u8,
    /// Whether its arc continues the river of the arc before it.
    is_continuation: bool,
}

/// The inputs of [`NetworkBuilder::build_network`], with the state of each node.
struct SectorTracer<'a> {
    builder: NetworkBuilder,
    drainage: &'a Drainage,
    heights: &'a [f32],
    states: &'a [NodeState],
    seed: Seed,
}

impl NetworkBuilder {
    /// Adds the rivers and lakes of the nodes in `square` to `network`.
    pub fn build_network(
        self,
        drainage: &Drainage,
        heights: &Field,
        square: Rect,
        seed: Seed,
        network: &mut RiverNetwork,
    ) {
        let heights = heights.as_slice();
        // Each node is before its receiver.
        let river_nodes = || {
            drainage
                .order
                .iter()
                .rev()
                .map(|&index| index as usize)
                .filter(|&index| drainage.catchments[index] >= self.min_catchment)
        };
        let is_owned = |index: usize| square.contains_point(drainage.get_node(index));
        with_scratch(|states: &mut Vec<NodeState>| {
            states.clear();
            states.resize(
                heights.len(),
                NodeState { level: f32::INFINITY, inflow_count: 0, is_continuation: false },
            );
            for index in river_nodes() {
                let level = states[index].level.min(heights[index] - self.depth).max(self.sea_level);
                states[index].level = level;
                if let Some(receiver) = drainage.get_receiver(index) {
                    states[receiver].level = states[receiver].level.min(level);
                    states[receiver].inflow_count += 1;
                }
            }
            for (index, receiver) in
                river_nodes().filter_map(|index| Some((index, drainage.get_receiver(index)?)))
            {
                states[receiver].is_continuation = states[receiver].inflow_count == 1
                    && self.compute_width(drainage.catchments[index])
                        == self.compute_width(drainage.catchments[receiver])
                    && is_owned(receiver)
                    && drainage.get_receiver(receiver).is_some_and(is_owned);
            }
            let tracer = SectorTracer { builder: self, drainage, heights, states, seed };
            for index in river_nodes() {
                match drainage.get_receiver(index) {
                    Some(receiver) if is_owned(receiver) && !states[index].is_continuation => {
                        network.channels.push(tracer.trace_channel(index, receiver))
                    }
                    None if is_owned(index) && states[index].inflow_count > 0 => {
                        network.lakes.push(tracer.create_lake(index))
                    }
                    _ => {}
                }
            }
        });
        network.channels.sort_by_key(|channel| channel.bounds.y0);
        network.max_channel_height =
            network.channels.iter().map(|channel| channel.bounds.height() as i64).max().unwrap_or(0);
    }

    fn compute_width(self, catchment: u32) -> u32 {
        (catchment / self.min_catchment).isqrt().min(self.max_width)
    }
}

/// Appends `point` to a river, after removing the points at which the river would turn by 90 degrees or more. Rounding
/// causes such turns, and their two segments can share a cell, which cannot have the levels of both.
fn append_point(points: &mut Vec<Point>, levels: &mut Vec<f32>, point: Point, level: f32) {
    while let [.., a, b] = points[..]
        && (b.x - a.x) * (point.x - b.x) + (b.y - a.y) * (point.y - b.y) <= 0
    {
        points.pop();
        levels.pop();
    }
    if points[..] != [point] {
        // The first segment is level, because it can share cells with the rivers that end at its start.
        levels.push(if let [first_level] = levels[..] { first_level } else { level });
        points.push(point);
    }
}

impl SectorTracer<'_> {
    fn is_sea(&self, index: usize) -> bool {
        self.heights[index] < self.builder.sea_level
    }

    /// Returns the cell of the node at `index`. A sea node is not jittered, because only its own cell is known to be sea.
    fn get_position(&self, index: usize) -> Point {
        let jitter = if self.is_sea(index) { 0.0 } else { NODE_JITTER };
        jitter_node(self.seed.mix_index(0), self.drainage.get_node(index), self.builder.node_spacing, jitter)
    }

    fn get_level(&self, index: usize) -> f32 {
        if self.is_sea(index) { self.builder.sea_level.next_down() } else { self.states[index].level }
    }

    fn derive_id(&self, index: usize) -> u64 {
        derive_position_id(self.seed, self.drainage.get_node(index))
    }

    /// Returns the river that starts with the arc from the node at `index` to `receiver`.
    fn trace_channel(&self, mut index: usize, mut receiver: usize) -> Channel {
        let width = self.builder.compute_width(self.drainage.catchments[index]);
        let mut river = River { id: self.derive_id(index), width, points: Vec::new(), downstream: None };
        let mut levels = Vec::new();
        loop {
            for (point, level) in self.iter_arc_points(index, receiver) {
                append_point(&mut river.points, &mut levels, point, level);
            }
            match self.drainage.get_receiver(receiver) {
                Some(next) if self.states[receiver].is_continuation => (index, receiver) = (receiver, next),
                next => {
                    river.downstream = next.map(|_| self.derive_id(receiver));
                    return Channel { bounds: river.compute_bounds(), river, levels };
                }
            }
        }
    }

    /// Returns the points of the arc from the node at `index` to `receiver`. The arc to a sink ends at the cell of the sea
    /// node, or at the centre of the lake.
    fn compute_arc(&self, index: usize, receiver: usize) -> ArcPoints {
        let control = self.get_position(receiver);
        let next = self.drainage.get_receiver(receiver);
        // Consecutive arcs round their common end alike, because it is the sum of the same two cells.
        let get_half_offset =
            |node: Point| [node.x - control.x, node.y - control.y].map(|offset| offset.div_euclid(2) as f32);
        let start = get_half_offset(self.get_position(index));
        let end = next.map_or([0.0; 2], |next| get_half_offset(self.get_position(next)));
        std::array::from_fn(|step| {
            let t = step as f32 / (DROP_FRACTIONS.len() - 1) as f32;
            let [dx, dy] = [0, 1]
                .map(|axis| ((1.0 - t) * (1.0 - t) * start[axis] + t * t * end[axis] + 0.5).floor() as i64);
            self.warp_cell(control.with_offset(dx, dy))
        })
    }

    /// Returns the index of the first segment of `arc` that may share a cell with the arc of another river node that
    /// drains to `receiver`.
    fn find_first_contact(&self, index: usize, receiver: usize, arc: &ArcPoints) -> Option<usize> {
        let get_bounds = |ends: &[Point; 2]| compute_line_bounds(ends, 1);
        let is_sibling = |&other: &usize| {
            other != index
                && self.drainage.catchments[other] >= self.builder.min_catchment
                && self.drainage.get_receiver(other) == Some(receiver)
        };
        let neighbors = self.drainage.get_offsets().map(|offset| receiver.wrapping_add_signed(offset));
        let contacts = neighbors.into_iter().filter(is_sibling).filter_map(|sibling| {
            let sibling_arc = self.compute_arc(sibling, receiver);
            arc.array_windows().map(get_bounds).position(|bounds| {
                sibling_arc.array_windows().any(|ends| get_bounds(ends).overlaps_rect(bounds.with_margin(1)))
            })
        });
        contacts.min()
    }

    /// Returns the points and levels of the arc from the node at `index` to `receiver`.
    fn iter_arc_points(&self, index: usize, receiver: usize) -> impl Iterator<Item = (Point, f32)> {
        let arc = self.compute_arc(index, receiver);
        let (start_level, end_level) = (self.get_level(index), self.get_level(receiver));
        // The first segment is level, so a contact in the second lowers both.
        let contact_step = match self.find_first_contact(index, receiver, &arc) {
            Some(1) => 0,
            step => step.unwrap_or(arc.len()),
        };
        arc.into_iter().zip(DROP_FRACTIONS).enumerate().map(move |(step, (point, drop_fraction))| {
            let level = if drop_fraction < 1.0 && step < contact_step {
                (start_level + (end_level - start_level) * drop_fraction).max(end_level)
            } else {
                end_level
            };
            (point, level)
        })
    }

    /// Displaces `cell` by the noise for bends, and then by that for meanders. Both fade out toward each sea node.
    fn warp_cell(&self, cell: Point) -> Point {
        let spacing = self.builder.node_spacing;
        let is_land = |node: Point| {
            self.drainage.rect.contains_point(node) && !self.is_sea(self.drainage.rect.get_cell_index(node))
        };
        let [strength] = interpolate_lattice(cell, spacing, |node| [f32::from(is_land(node))]);
        let noise_count = if spacing < MIN_MEANDER_SPACING { 1 } else { 2 };
        (1..=noise_count).zip([BEND_NOISE, MEANDER_NOISE]).fold(cell, |cell, (index, (period, amplitude))| {
            let noise =
                sample_smooth_noise(self.seed.mix_index(index), cell, (period * spacing as f32) as i64);
            let [dx, dy] =
                noise.map(|offset| (offset * amplitude * strength * spacing as f32 + 0.5).floor() as i64);
            cell.with_offset(dx, dy)
        })
    }

    fn create_lake(&self, index: usize) -> Lake {
        let fullness = self.drainage.catchments[index] as f32
            / (self.builder.min_catchment as f32 * FULL_LAKE_CATCHMENTS);
        let radius = (self.builder.max_lake_radius as f32 * fullness.min(1.0).sqrt()).max(1.0);
        Lake { center: self.warp_cell(self.get_position(index)), radius, level: self.get_level(index) }
    }
}
