//! Carving by random walks.

use std::hint::select_unpredictable;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grid::BitPlane;
use crate::seed::RandomStream;
use crate::topology::iter_line_cells;
use crate::{Point, Rect, Seed};

/// The step vectors: up, down, left and right, followed by the four diagonals.
const MOVES: [(i8, i8); 8] = [(0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (1, -1), (-1, 1), (1, 1)];
/// The number of entries in the table from which directions are sampled.
const SAMPLING_TABLE_LEN: usize = 1 << 12;
/// The number of consecutive steps without a newly dug cell after which a walker with a floor target restarts
/// at an undug cell.
const MAX_IDLE_STEPS: u64 = 1024;
/// The lower limit that replaces [`MAX_IDLE_STEPS`] after a walk that dug at most `REDUCED_MAX_IDLE_STEPS` cells.
const REDUCED_MAX_IDLE_STEPS: u64 = 16;

/// The start position of the walkers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WalkerStart {
    /// The center of the map, so that all trails form one region. Not available with sector scope.
    Center,
    /// An independent random position for each walker.
    Random,
    /// The midpoint of the top side of the map. With sector scope, a random position along that side.
    Top,
    /// The midpoint of the bottom side of the map. With sector scope, a random position along that side.
    Bottom,
    /// The midpoint of the left side of the map. With sector scope, a random position along that side.
    Left,
    /// The midpoint of the right side of the map. With sector scope, a random position along that side.
    Right,
}

/// A side of the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MapSide {
    /// The first row.
    Top,
    /// The last row.
    Bottom,
    /// The first column.
    Left,
    /// The last column.
    Right,
}

/// Carves the trails of a group of random walkers.
pub struct RandomWalkCarver {
    /// The number of walkers per sector, or per map if it has no sectors.
    pub walker_count: u32,
    /// The number of steps per walker. It is ignored if `floor_fraction` is set.
    pub step_count: u64,
    /// The table from which step vectors are sampled uniformly. See [`Self::build_direction_table`].
    pub direction_table: Box<[(i8, i8); SAMPLING_TABLE_LEN]>,
    /// The probability of repeating the previous direction, multiplied by 2^32.
    pub momentum_threshold: u64,
    /// The side length of the square that a walker digs at each step.
    pub brush_size: i64,
    /// The start position of each walker.
    pub start: WalkerStart,
    /// The maximum distance that a walker may move outside its sector. It is 0 for a whole map.
    pub halo: i64,
    /// The fraction of the sector to dig. If set, the walkers run until that fraction is dug.
    pub floor_fraction: Option<f64>,
    /// The allowed positions of the top-left cell of the brush. Positions are clamped to this rectangle.
    pub brush_bounds: Rect,
    /// The rectangle outside which a walk terminates.
    pub stop_bounds: Rect,
}

impl RandomWalkCarver {
    /// Builds a sampling table in which each step vector occurs in proportion to its weight. The weight of a
    /// diagonal is `diagonal` times the mean weight of its two components, or 0 if either is 0.
    pub fn build_direction_table(
        [up, down, left, right]: [f64; 4],
        diagonal: f64,
    ) -> Box<[(i8, i8); SAMPLING_TABLE_LEN]> {
        let compute_diagonal_weight =
            |a: f64, b: f64| if a * b > 0.0 { diagonal * (a + b) / 2.0 } else { 0.0 };
        let weights = [
            up,
            down,
            left,
            right,
            compute_diagonal_weight(up, left),
            compute_diagonal_weight(up, right),
            compute_diagonal_weight(down, left),
            compute_diagonal_weight(down, right),
        ];
        let total_weight = weights.iter().sum::<f64>();
        let mut cumulative_weight = 0.0;
        let mut start = 0;
        let mut table = Box::new([(0, 0); SAMPLING_TABLE_LEN]);
        for (weight, direction) in weights.into_iter().zip(MOVES) {
            cumulative_weight += weight;
            let end = ((cumulative_weight / total_weight * SAMPLING_TABLE_LEN as f64 + 0.5) as usize)
                .clamp(start, SAMPLING_TABLE_LEN);
            table[start..end].fill(direction);
            start = end;
        }
        table
    }

    /// Runs the walkers that start in `sector` and sets the cells that they dig in `trail`.
    pub fn carve_sector(&self, trail: &mut BitPlane, sector: Rect, seed: Seed) {
        let start_area = sector.intersect_rect(self.brush_bounds);
        let has_start = match self.start {
            WalkerStart::Top => start_area.y0 == self.brush_bounds.y0,
            WalkerStart::Bottom => start_area.y1 == self.brush_bounds.y1,
            WalkerStart::Left => start_area.x0 == self.brush_bounds.x0,
            WalkerStart::Right => start_area.x1 == self.brush_bounds.x1,
            WalkerStart::Center | WalkerStart::Random => true,
        };
        if start_area.is_empty() || !has_start {
            return;
        }
        let random = seed.mix_index(sector.x0).mix_index(sector.y0).to_stream();
        let mut walk = WalkState { carver: self, trail, random, interior: start_area, dug_count: 0 };
        let target_count = self.floor_fraction.map(|fraction| {
            ((fraction * sector.count_cells() as f64) as u64).min(start_area.count_cells() * 19 / 20)
        });
        for walker_number in 1..=u64::from(self.walker_count) {
            // Each walker has its own random bounds, because long trails would otherwise all end at the same row or
            // column.
            let max_margin = (self.halo - self.brush_size + 1).max(0);
            let walker_bounds =
                sector.with_margin(max_margin - walk.random.sample_below(max_margin as u64 / 2) as i64);
            walk.interior = self.brush_bounds.intersect_rect(self.stop_bounds).intersect_rect(walker_bounds);
            let mut position = walk.choose_start(start_area);
            let Some(target_count) = target_count else {
                walk.run_walk(position, self.step_count, u64::MAX, u64::MAX);
                continue;
            };
            let dug_limit = target_count * walker_number / u64::from(self.walker_count);
            let mut max_idle_steps = MAX_IDLE_STEPS;
            loop {
                let previous_dug_count = walk.dug_count;
                position = walk.run_walk(position, u64::MAX, dug_limit, max_idle_steps);
                if walk.dug_count >= dug_limit {
                    break;
                }
                // A walker that digs few cells per walk, such as one that only moves down, uses a lower
                // `max_idle_steps` to bound the cost per cell.
                max_idle_steps = if walk.dug_count - previous_dug_count > REDUCED_MAX_IDLE_STEPS {
                    MAX_IDLE_STEPS
                } else {
                    REDUCED_MAX_IDLE_STEPS
                };
                position = walk.find_restart_cell(start_area, position);
            }
        }
    }
}

struct WalkState<'a> {
    carver: &'a RandomWalkCarver,
    trail: &'a mut BitPlane,
    random: RandomStream,
    /// The positions at which a step needs no clamping and does not end the walk.
    interior: Rect,
    dug_count: u64,
}

impl WalkState<'_> {
    fn sample_point(&mut self, start_area: Rect) -> Point {
        start_area.get_origin().with_offset(
            self.random.sample_below(start_area.width()) as i64,
            self.random.sample_below(start_area.height()) as i64,
        )
    }

    fn choose_start(&mut self, start_area: Rect) -> Point {
        let center = start_area.get_center();
        let Point { x, y } = if self.carver.halo == 0 { center } else { self.sample_point(start_area) };
        match self.carver.start {
            WalkerStart::Center => Point::new(x, y),
            WalkerStart::Random => self.sample_point(start_area),
            WalkerStart::Top => Point::new(x, start_area.y0),
            WalkerStart::Bottom => Point::new(x, start_area.y1 - 1),
            WalkerStart::Left => Point::new(start_area.x0, y),
            WalkerStart::Right => Point::new(start_area.x1 - 1, y),
        }
    }

    /// Returns an undug cell next to the trail: the last undug cell on the line from a random undug cell of
    /// `start_area` to `last_position`.
    fn find_restart_cell(&mut self, start_area: Rect, last_position: Point) -> Point {
        let mut wall_cell = self.sample_point(start_area);
        while self.trail.get(wall_cell.x, wall_cell.y) {
            wall_cell = self.sample_point(start_area);
        }
        iter_line_cells(wall_cell, last_position)
            .take_while(|cell| !self.trail.get(cell.x, cell.y))
            .last()
            .unwrap_or(wall_cell)
    }

    /// Walks from `position` and returns the final position. The walk ends after `max_steps` steps, when
    /// `dug_count` reaches `dug_limit`, after `max_idle_steps` consecutive steps that dig nothing, or when `position`
    /// is outside `interior`.
    fn run_walk(&mut self, position: Point, max_steps: u64, dug_limit: u64, max_idle_steps: u64) -> Point {
        match (self.carver.brush_size, self.carver.floor_fraction.is_some()) {
            (1, false) => self.run_specialized_walk(position, max_steps, None, 1),
            (1, true) => self.run_specialized_walk(position, max_steps, Some((dug_limit, max_idle_steps)), 1),
            (size, _) => {
                self.run_specialized_walk(position, max_steps, Some((dug_limit, max_idle_steps)), size)
            }
        }
    }

    /// Implements [`Self::run_walk`]. It is inlined, so that the loops over a brush of one cell disappear, and so
    /// does the counting of cells if `limits`, which is `(dug_limit, max_idle_steps)`, is `None`.
    #[inline(always)]
    fn run_specialized_walk(
        &mut self,
        mut position: Point,
        max_steps: u64,
        limits: Option<(u64, u64)>,
        brush_size: i64,
    ) -> Point {
        let RandomWalkCarver { direction_table, momentum_threshold, brush_bounds, .. } = self.carver;
        // The loop works on local copies, which stay in registers across its stores.
        let (mut random, interior, mut dug_count) = (self.random.clone(), self.interior, self.dug_count);
        let mut trail = self.trail.as_view_mut();
        let mut dig_brush = |top_left: Point| {
            let mut new_count = 0;
            for dy in 0..brush_size {
                for dx in 0..brush_size {
                    new_count += u64::from(trail.insert_cell(top_left.with_offset(dx, dy)));
                }
            }
            new_count
        };
        let mut direction = direction_table[random.sample_word() as usize % SAMPLING_TABLE_LEN];
        let mut idle_steps = 0;
        dug_count += dig_brush(position);
        for _ in 0..max_steps {
            if limits.is_some_and(|(dug_limit, max_idle_steps)| {
                dug_count >= dug_limit || idle_steps >= max_idle_steps
            }) {
                break;
            }
            let word = random.sample_word();
            direction = select_unpredictable(
                word >> 32 < *momentum_threshold,
                direction,
                direction_table[word as usize % SAMPLING_TABLE_LEN],
            );
            let mut next = position.with_offset(direction.0.into(), direction.1.into());
            let mut is_inside = interior.contains_point(next);
            if !is_inside {
                next = Point::new(
                    next.x.clamp(brush_bounds.x0, brush_bounds.x1 - 1),
                    next.y.clamp(brush_bounds.y0, brush_bounds.y1 - 1),
                );
                is_inside = interior.contains_point(next);
            }
            let mut new_count = dig_brush(next);
            if direction.0 * direction.1 != 0 {
                // Digging the intermediate cell of a diagonal step keeps the trail 4-connected.
                new_count += dig_brush(Point::new(next.x, position.y));
            }
            dug_count += new_count;
            if !is_inside {
                break;
            }
            position = next;
            idle_steps = select_unpredictable(new_count == 0, idle_steps + 1, 0);
        }
        self.random = random;
        if limits.is_some() {
            self.dug_count = dug_count;
        }
        position
    }
}
