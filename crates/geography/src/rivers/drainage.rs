//! The direction in which each node of a coarse grid drains, and its catchment.
//!
//! Each node drains along its cheapest path to a sink, which is the sea or a lake. A move costs at least
//! [`MIN_MOVE_COST`], and a node whose path costs more than `max_node_count` such moves does not drain. A node's direction
//! therefore depends only on the nodes within `max_node_count`, and its catchment on those within twice that. Two sectors
//! with that halo agree on every node of their squares, and the network has no cycle.
//!
//! Of the two diagonals of each square of nodes, only the cheaper may be used, so two rivers never cross.

use delvegen_core::{Field, Point, Rect, Seed};

use crate::curves::carve_cost_channels;

const MIN_MOVE_COST: u32 = 14;
/// The cost of leaving a node that is far from every noise channel.
const OFF_CHANNEL_COST: u8 = 128;
/// For the channels of the main rivers and of their tributaries: their distance apart in nodes, the cost on them, and the
/// cost of each node of distance from them.
const CHANNELS: [(f32, u8, f32); 2] = [(32.0, MIN_MOVE_COST as u8, 26.0), (8.0, 32, 56.0)];
/// The cost of a move to a higher node.
const UPHILL_COST: u32 = 12;
/// The number of buckets of the priority queue, which exceeds the cost of any move.
const BUCKET_COUNT: usize = 256;
/// The number of nodes of a row that are tested for a coast at once.
const COAST_RUN_LEN: usize = 30;
/// The moves from a node, by direction: four straight and four diagonal.
const MOVES: [(isize, isize); 8] = [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1)];
/// The number of low bits of a key that hold a direction, and their value for a sink.
const DIRECTION_BITS: u32 = 4;
const SINK: u32 = 8;
const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Drainage {
    pub rect: Rect,
    /// For each node, `path cost << DIRECTION_BITS | direction`, so that a tie is resolved by direction and not by the
    /// order of the search. The nodes on the border are sinks that no water reaches.
    keys: Vec<u32>,
    /// The indices of the nodes that drain and of the lakes, each after the node that it drains to.
    pub order: Vec<u32>,
    /// For each node, the number of land nodes that drain through it, including itself.
    pub catchments: Vec<u32>,
    buckets: Vec<Vec<u32>>,
    /// The cost of a straight move out of each node.
    costs: Vec<u8>,
}

impl Drainage {
    /// Returns the number of nodes around a square that its network depends on. The network also reads the catchments of
    /// the nodes next to the square.
    pub fn compute_halo(max_node_count: u32) -> u32 {
        2 * max_node_count + 4
    }

    /// Returns the index offsets of the neighbors of a node, by direction.
    pub fn get_offsets(&self) -> [isize; 8] {
        let stride = self.rect.width() as isize;
        MOVES.map(|(dx, dy)| dy * stride + dx)
    }

    /// Returns the index of the node that the node at `index` drains to, or `None` for a sink or a node that does not drain.
    #[inline]
    pub fn get_receiver(&self, index: usize) -> Option<usize> {
        let &(dx, dy) = MOVES.get((self.keys[index] % (1 << DIRECTION_BITS)) as usize)?;
        Some(index.wrapping_add_signed(dy * self.rect.width() as isize + dx))
    }

    #[inline]
    pub fn get_node(&self, index: usize) -> Point {
        let (index, stride) = (index as u32, self.rect.width() as u32);
        self.rect.get_origin().with_offset((index % stride).into(), (index / stride).into())
    }

    /// Computes the directions and catchments of the nodes of `heights`.
    pub fn route_water(
        &mut self,
        heights: &Field,
        sea_level: f32,
        max_node_count: u32,
        has_lakes: bool,
        seed: Seed,
    ) {
        self.rect = heights.get_rect();
        self.costs.clear();
        self.costs.resize(heights.as_slice().len(), OFF_CHANNEL_COST);
        for (index, (period, floor, slope)) in (0..).zip(CHANNELS) {
            carve_cost_channels(
                &mut self.costs,
                self.rect,
                seed.mix_name("channels").mix_index(index),
                period,
                floor,
                slope,
            );
        }
        self.seed_coasts(heights.as_slice(), sea_level);
        let lakes =
            if has_lakes { self.find_depressions(heights, (max_node_count / 12).into()) } else { Vec::new() };
        self.search_paths(heights.as_slice(), &lakes, max_node_count * MIN_MOVE_COST);
        self.catchments.clear();
        self.catchments.resize(self.keys.len(), 0);
        for &index in self.order.iter().rev() {
            self.catchments[index as usize] += 1;
            if let Some(receiver) = self.get_receiver(index as usize) {
                self.catchments[receiver] += self.catchments[index as usize];
            }
        }
    }

    /// Makes the sea and the border sinks, and queues the sea nodes that are next to land.
    fn seed_coasts(&mut self, heights: &[f32], sea_level: f32) {
        let (stride, offsets) = (self.rect.width() as usize, self.get_offsets());
        self.keys.clear();
        self.keys.extend(heights.iter().map(|&height| if height < sea_level { SINK } else { UNREACHED }));
        self.keys[..stride].fill(SINK);
        self.keys[heights.len() - stride..].fill(SINK);
        for row in self.keys.chunks_mut(stride) {
            (row[0], row[stride - 1]) = (SINK, SINK);
        }
        self.buckets.resize_with(BUCKET_COUNT, Vec::new);
        self.buckets.iter_mut().for_each(Vec::clear);
        for (row_start, rows) in (stride..).step_by(stride).zip(self.keys.windows(3 * stride).step_by(stride))
        {
            // Most runs of nodes have no sea or no land nearby, which is much faster to test than each node.
            for start in (1..stride - 1).step_by(COAST_RUN_LEN) {
                let columns = start..(start + COAST_RUN_LEN).min(stride - 1);
                let combine_keys = |bits, row: &[u32]| {
                    row[start - 1..=columns.end].iter().fold(bits, |(any, all), key| (any | key, all & key))
                };
                let (any_bits, all_bits) = rows.chunks(stride).fold((0, u32::MAX), combine_keys);
                if any_bits != all_bits {
                    let is_coast = |&index: &usize| {
                        heights[index] < sea_level
                            && offsets
                                .iter()
                                .any(|&offset| self.keys[index.wrapping_add_signed(offset)] == UNREACHED)
                    };
                    self.buckets[0].extend(
                        columns.map(|column| row_start + column).filter(is_coast).map(|index| index as u32),
                    );
                }
            }
        }
    }

    /// Returns the index of each node that is the lowest of its world-aligned block of `block_side` nodes and of the eight
    /// blocks around it. Ties resolve to the first node in row-major order.
    fn find_depressions(&self, heights: &Field, block_side: i64) -> Vec<u32> {
        let blocks = self.rect.to_block_coordinates(block_side);
        let mut minima = vec![(f32::INFINITY, 0); blocks.count_cells() as usize];
        for (block, minimum) in blocks.iter_points().zip(&mut minima) {
            let nodes = Rect::new_square(Point::new(block.x * block_side, block.y * block_side), block_side)
                .intersect_rect(self.rect);
            for y in nodes.ys() {
                let start = self.rect.get_cell_index(Point::new(nodes.x0, y));
                for (index, &height) in
                    (start as u32..).zip(&heights.as_slice()[start..][..nodes.width() as usize])
                {
                    *minimum = if height < minimum.0 { (height, index) } else { *minimum };
                }
            }
        }
        let is_lowest = |&(block, minimum): &(Point, &(f32, u32))| {
            let neighbors = Rect::new_square(block, 1).with_margin_unclamped(1).intersect_rect(blocks);
            neighbors.iter_points().all(|neighbor| *minimum <= minima[blocks.get_cell_index(neighbor)])
        };
        blocks.iter_points().zip(&minima).filter(is_lowest).map(|(_, minimum)| minimum.1).collect()
    }

    /// Runs Dijkstra's algorithm upstream from the queued sinks, with a circular bucket queue.
    ///
    /// A depression becomes a lake if the search has not reached it by half of `max_cost`, so lakes drain only the land
    /// that is far from the sea.
    fn search_paths(&mut self, heights: &[f32], depressions: &[u32], max_cost: u32) {
        let stride = self.rect.width() as isize;
        let (keys, costs) = (&mut self.keys[..], &self.costs[..]);
        self.order.clear();
        for path_cost in 0..=max_cost {
            let mut bucket = std::mem::take(&mut self.buckets[path_cost as usize % BUCKET_COUNT]);
            if path_cost == max_cost / 2 {
                for &index in depressions {
                    if keys[index as usize] >> DIRECTION_BITS > path_cost {
                        keys[index as usize] = path_cost << DIRECTION_BITS | SINK;
                        bucket.push(index);
                    }
                }
            }
            for index in bucket.drain(..).map(|index| index as usize) {
                if keys[index] >> DIRECTION_BITS != path_cost {
                    continue;
                } else if path_cost > 0 {
                    self.order.push(index as u32);
                }
                for (direction, (dx, dy)) in (0..).zip(MOVES) {
                    let source = index.wrapping_add_signed(-dy * stride - dx);
                    if keys[source] >> DIRECTION_BITS <= path_cost {
                        continue;
                    }
                    let mut move_cost = u32::from(costs[source]);
                    if dx * dy != 0 {
                        let other_cost = u32::from(costs[index.wrapping_add_signed(-dx)])
                            + u32::from(costs[index.wrapping_add_signed(-dy * stride)]);
                        if move_cost + u32::from(costs[index]) + u32::from(dx != dy) > other_cost {
                            continue;
                        }
                        move_cost = move_cost * 11 / 8;
                    }
                    let new_cost =
                        path_cost + move_cost + UPHILL_COST * u32::from(heights[index] > heights[source]);
                    if new_cost <= max_cost {
                        if new_cost < keys[source] >> DIRECTION_BITS {
                            self.buckets[new_cost as usize % BUCKET_COUNT].push(source as u32);
                        }
                        keys[source] = keys[source].min(new_cost << DIRECTION_BITS | direction);
                    }
                }
            }
            self.buckets[path_cost as usize % BUCKET_COUNT] = bucket;
        }
    }
}
