//! Routes roads by A* on a coarse grid, with integer costs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use delvegen_core::grid::{Canvas, FieldId, PlaneId};
use delvegen_core::scratch::with_scratch;
use delvegen_core::{Point, Rect, Seed};
use delvegen_dungeon::features::Road;
use delvegen_engine::{OpContext, OpResult};
use rustc_hash::FxHashSet;

use crate::curves::{carve_cost_channels, jitter_node};

/// The cost of a node of open ground. The other costs are added to it.
const GROUND_COST: u32 = 32;
/// The cost of a node that an earlier road of the sector uses, instead of all other costs.
const SHARED_COST: u32 = 20;
/// The cost of a node away from the noise channels, which makes a road wind across flat ground.
const OFF_CHANNEL_COST: u8 = 96;
/// The cost of the highest node of a search area, relative to the lowest.
const SUMMIT_COST: f32 = 64.0;
/// The cost of a node on a bridged plane, or beside an avoided one.
const OBSTACLE_COST: u32 = 256;
/// The maximum cost that the field `cost` adds to a node.
const MAX_FIELD_COST: f32 = 2048.0;
/// The cost of a node that no road may use.
const BLOCKED: u32 = u32::MAX;
/// The lengths of a straight and a diagonal move, whose ratio approximates the square root of 2.
const MOVE_LENGTHS: [u32; 2] = [5, 7];
/// The distance between noise channels in nodes, and the cost of each node of distance from one.
const CHANNEL_PERIOD: f32 = 20.0;
const CHANNEL_SLOPE: f32 = 16.0;
const NODE_JITTER: f32 = 0.2;

pub struct Router {
    pub node_spacing: i64,
    /// The cells of the world.
    pub bounds: Rect,
    pub avoided: Vec<PlaneId>,
    pub bridged: Vec<PlaneId>,
    pub height: Option<FieldId>,
    pub cost: Option<FieldId>,
}

/// A search area with a border of one blocked node, so that every other node has eight neighbors.
#[derive(Default)]
struct SearchGrid {
    rect: Rect,
    node_costs: Vec<u32>,
    path_costs: Vec<u32>,
    predecessors: Vec<u32>,
    /// The open nodes, as `estimated total cost << 32 | index`.
    queue: BinaryHeap<Reverse<u64>>,
    channel_costs: Vec<u8>,
    terrain_costs: Vec<f32>,
}

impl Router {
    /// Returns the distance by which a road between sites that are `length` cells apart may leave their bounding box.
    pub fn compute_detour(length: i64, node_spacing: i64) -> i64 {
        length / 4 + 6 * node_spacing
    }

    /// Returns the nodes that the route of `link` may use.
    pub fn get_search_area(&self, link: &Road) -> Rect {
        let [a, b] = [link.points[0], link.points[1]];
        // The jitter of a node is less than `node_spacing`.
        let margin = Self::compute_detour(a.compute_squared_distance(b).isqrt(), self.node_spacing)
            - self.node_spacing;
        Rect::new_square(a, 1)
            .union_rect(Rect::new_square(b, 1))
            .with_margin(margin)
            .to_inner_samples(self.node_spacing)
    }

    /// Calls `add_road` with the route of each of `links` that has one. Probe `i` of `op` must be the search area of link
    /// `i`.
    pub fn route_roads<'a>(
        &self,
        op: &mut OpContext<'_>,
        links: impl Iterator<Item = &'a Road>,
        mut add_road: impl FnMut(Road),
    ) -> OpResult {
        let mut used_nodes = FxHashSet::default();
        with_scratch(|grid: &mut SearchGrid| {
            for (index, link) in links.enumerate() {
                let nodes = op.render_probe(index)?;
                self.fill_node_costs(grid, op.canvas, nodes, op.seed);
                for &node in used_nodes.iter().filter(|&&node| nodes.contains_point(node)) {
                    let cost = &mut grid.node_costs[grid.rect.get_cell_index(node)];
                    *cost = if *cost == BLOCKED { BLOCKED } else { SHARED_COST };
                }
                let ends = [link.points[0], link.points[1]];
                let find_nearest = |cell: i64, nodes: std::ops::Range<i64>| {
                    (cell + self.node_spacing / 2)
                        .div_euclid(self.node_spacing)
                        .clamp(nodes.start, nodes.end - 1)
                };
                let [start, goal] = ends.map(|cell| {
                    Point::new(find_nearest(cell.x, nodes.xs()), find_nearest(cell.y, nodes.ys()))
                });
                if let Some(path) = grid.find_path(start, goal) {
                    add_road(Road { points: self.smooth_path(&path, ends, op.seed), ..*link });
                    used_nodes.extend(path);
                }
            }
            Ok(())
        })
    }

    /// Sets the costs of `grid` from the layers of `canvas`, which covers `nodes`.
    fn fill_node_costs(&self, grid: &mut SearchGrid, canvas: &Canvas, nodes: Rect, seed: Seed) {
        let SearchGrid { channel_costs, terrain_costs, .. } = grid;
        channel_costs.clear();
        channel_costs.resize(nodes.count_cells() as usize, OFF_CHANNEL_COST);
        carve_cost_channels(channel_costs, nodes, seed, CHANNEL_PERIOD, 0, CHANNEL_SLOPE);
        terrain_costs.clear();
        terrain_costs.extend(channel_costs.iter().map(|&cost| f32::from(cost)));
        if let Some(heights) = self.height.map(|field| canvas.get_field(field).as_slice()) {
            let (min, max) = heights
                .iter()
                .fold((f32::MAX, f32::MIN), |(min, max), &height| (min.min(height), max.max(height)));
            let factor = SUMMIT_COST / (max - min).max(1e-9);
            terrain_costs.iter_mut().zip(heights).for_each(|(cost, height)| *cost += (height - min) * factor);
        }
        if let Some(values) = self.cost.map(|field| canvas.get_field(field).as_slice()) {
            let to_cost = |value: f32| (value * GROUND_COST as f32).clamp(0.0, MAX_FIELD_COST);
            terrain_costs.iter_mut().zip(values).for_each(|(cost, &value)| *cost += to_cost(value));
        }
        grid.rect = nodes.with_margin_unclamped(1);
        let (rect, costs) = (grid.rect, &mut grid.node_costs);
        costs.clear();
        costs.resize(rect.count_cells() as usize, BLOCKED);
        for (y, row) in nodes.ys().zip(terrain_costs.chunks(nodes.width() as usize)) {
            let costs = &mut costs[rect.get_cell_index(Point::new(nodes.x0, y))..];
            costs
                .iter_mut()
                .zip(row)
                .for_each(|(cost, &terrain_cost)| *cost = GROUND_COST + terrain_cost as u32);
        }
        let iter_set_nodes = |planes: &[PlaneId]| {
            planes
                .iter()
                .flat_map(|&plane| canvas.get_plane(plane).cells())
                .map(|node| rect.get_cell_index(node))
                .collect::<Vec<_>>()
        };
        for index in iter_set_nodes(&self.bridged) {
            costs[index] += OBSTACLE_COST;
        }
        let stride = rect.width() as usize;
        for index in iter_set_nodes(&self.avoided) {
            costs[index] = BLOCKED;
            for neighbor in
                [index - stride, index, index + stride].into_iter().flat_map(|center| center - 1..=center + 1)
            {
                costs[neighbor] = costs[neighbor].max(GROUND_COST + OBSTACLE_COST);
            }
        }
    }

    /// Returns the points of a quadratic B-spline whose control points are the jittered nodes of `path`, with `ends` in
    /// place of its first and last node. Two paths that share nodes share the points between them.
    fn smooth_path(&self, path: &[Point], [start, goal]: [Point; 2], seed: Seed) -> Vec<Point> {
        let Rect { x0, y0, x1, y1 } = self.bounds;
        let inner_points = path.iter().take(path.len() - 1).skip(1).map(|&node| {
            let cell = jitter_node(seed, node, self.node_spacing, NODE_JITTER);
            Point::new(cell.x.clamp(x0, x1 - 1), cell.y.clamp(y0, y1 - 1))
        });
        let controls: Vec<Point> = [start].into_iter().chain(inner_points).chain([goal]).collect();
        let mut points = vec![start];
        for &[previous, control, next] in controls.array_windows() {
            // The weights of `previous` and `next`, in eighths, at the middle and at the end of the arc.
            for [before, after] in [[1, 1], [0, 4]] {
                let blend = |previous: i64, control: i64, next: i64| {
                    control + (before * (previous - control) + after * (next - control) + 4).div_euclid(8)
                };
                points.push(Point::new(
                    blend(previous.x, control.x, next.x),
                    blend(previous.y, control.y, next.y),
                ));
            }
        }
        points.push(goal);
        points.dedup();
        points
    }
}

impl SearchGrid {
    /// Returns the nodes of a cheapest 8-way path from `start` to `goal`, both included. These two may be blocked.
    fn find_path(&mut self, start: Point, goal: Point) -> Option<Vec<Point>> {
        let Self { rect, node_costs, path_costs, predecessors, queue, .. } = self;
        let stride = rect.width() as usize;
        let [start_index, goal_index] = [start, goal].map(|node| rect.get_cell_index(node));
        node_costs[goal_index] = GROUND_COST;
        path_costs.clear();
        path_costs.resize(node_costs.len(), u32::MAX);
        predecessors.resize(node_costs.len(), 0);
        let to_node =
            |index: usize| rect.get_origin().with_offset((index % stride) as i64, (index / stride) as i64);
        let estimate_cost = |node: Point| {
            let [dx, dy] = [node.x - goal.x, node.y - goal.y].map(|offset| offset.unsigned_abs() as u32);
            SHARED_COST * (MOVE_LENGTHS[0] * dx.abs_diff(dy) + MOVE_LENGTHS[1] * dx.min(dy))
        };
        let to_key = |cost: u32, node: Point, index: usize| {
            Reverse(u64::from(cost.saturating_add(estimate_cost(node))) << 32 | index as u64)
        };
        path_costs[start_index] = 0;
        queue.clear();
        queue.push(to_key(0, start, start_index));
        while let Some(key) = queue.pop() {
            let index = key.0 as u32 as usize;
            let (node, cost) = (to_node(index), path_costs[index]);
            if index == goal_index {
                let indices = std::iter::successors(Some(index), |&index| {
                    (index != start_index).then(|| predecessors[index] as usize)
                });
                let mut path: Vec<Point> = indices.map(to_node).collect();
                path.reverse();
                return Some(path);
            } else if key != to_key(cost, node, index) {
                continue;
            }
            for (dx, dy) in [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)] {
                let neighbor = index.wrapping_add_signed(dy * stride as isize + dx);
                let move_cost = node_costs[neighbor].saturating_mul(MOVE_LENGTHS[usize::from(dx * dy != 0)]);
                let new_cost = cost.saturating_add(move_cost);
                if new_cost < path_costs[neighbor] {
                    (path_costs[neighbor], predecessors[neighbor]) = (new_cost, index as u32);
                    queue.push(to_key(new_cost, node.with_offset(dx as i64, dy as i64), neighbor));
                }
            }
        }
        None
    }
}
