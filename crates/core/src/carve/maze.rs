//! Mazes of any size, generated one sector at a time.
//!
//! Each sector is a spanning tree of its own cells, with one gate to a sector that is closer to the origin,
//! so their union is also a tree. The boundary between two sectors follows a random walk, because a straight
//! boundary would be visible as a long wall.

use super::trees::{MEMBER, MazeAlgorithm, MazeGrid, NORTH_OPEN, WEST_OPEN};
use crate::grid::{BitPlane, iter_set_bits};
use crate::scratch::with_scratch;
use crate::{Point, Rect, Seed};

/// The maximum distance of a sector boundary from a straight line, in maze cells.
const MAX_DEVIATION: i64 = 6;

/// Carves a maze. A maze cell is a square of floor together with the walls to its west and north.
pub struct MazeCarver {
    /// The algorithm that builds the spanning tree of each sector.
    pub algorithm: MazeAlgorithm,
    /// The width of a corridor, in world cells.
    pub corridor_width: i64,
    /// The thickness of a wall, in world cells.
    pub wall_thickness: i64,
    /// The width of an opening in a wall, in world cells. It must not exceed `corridor_width`.
    pub door_width: i64,
    /// The probability of opening each remaining wall, multiplied by 2^32.
    pub loop_threshold: u64,
    /// The probability of opening a second wall of each dead end, multiplied by 2^32.
    pub braid_threshold: u64,
    /// The bounds of the whole maze, in maze cells.
    pub maze_bounds: Rect,
}

#[derive(Default)]
struct MazeScratch {
    grid: MazeGrid,
    raster: BitPlane,
    spreader: FlagSpreader,
}

/// Converts one flag of up to eight consecutive maze cells to bits that are `pitch` apart.
#[derive(Default)]
struct FlagSpreader {
    pitch: usize,
    /// The number of maze cells whose bits fit in one word.
    group_len: usize,
    /// For each mask of `group_len` bits, the word in which bit `i` has moved to `i * pitch`.
    table: Vec<u64>,
}

impl FlagSpreader {
    fn set_pitch(&mut self, pitch: usize) {
        if self.pitch != pitch {
            let group_len = (64 / pitch).min(8);
            let spread_bits = |mask| iter_set_bits(mask).fold(0, |word, bit| word | 1 << (bit * pitch));
            *self = Self { pitch, group_len, table: (0..1 << group_len).map(spread_bits).collect() };
        }
    }

    /// Returns a copy of the `pitch`-bit `pattern` for each byte of `cells` that has `flag`.
    #[inline(always)]
    fn repeat_pattern(&self, cells: u64, flag: u8, pattern: u64) -> u64 {
        // The multiplication moves the low bit of each byte into the top byte.
        let mask = (cells >> flag.trailing_zeros() & 0x0101_0101_0101_0101)
            .wrapping_mul(0x0102_0408_1020_4080)
            >> 56;
        self.table[mask as usize] * pattern
    }
}

impl MazeCarver {
    /// Returns the rectangle of the maze cells whose floor is inside `open_area` and whose walls are inside `bounds`.
    pub fn compute_maze_bounds(
        bounds: Rect,
        open_area: Rect,
        corridor_width: i64,
        wall_thickness: i64,
    ) -> Rect {
        let pitch = corridor_width + wall_thickness;
        let compute_range = |start: i64, end: i64, edge: i64| {
            (start + corridor_width - 1).div_euclid(pitch)..end.min(edge - wall_thickness).div_euclid(pitch)
        };
        Rect::from_ranges(
            compute_range(open_area.x0, open_area.x1, bounds.x1),
            compute_range(open_area.y0, open_area.y1, bounds.y1),
        )
    }

    /// Returns the side length of a maze cell, in world cells.
    #[inline]
    pub fn get_pitch(&self) -> i64 {
        self.corridor_width + self.wall_thickness
    }

    /// Returns the halo width that a sector requires, in world cells.
    pub fn get_halo(&self) -> i64 {
        (MAX_DEVIATION + 1) * self.get_pitch()
    }

    /// Converts `cells` from maze coordinates to world coordinates.
    pub fn to_world_rect(&self, cells: Rect) -> Rect {
        let pitch = self.get_pitch();
        Rect::from_ranges(cells.x0 * pitch..cells.x1 * pitch, cells.y0 * pitch..cells.y1 * pitch)
    }

    /// Generates the maze of the sector `area`, which is in world coordinates, and sets its cells in `floor`.
    pub fn carve_sector(&self, floor: &mut BitPlane, area: Rect, seed: Seed) {
        let pitch = self.get_pitch();
        let sector = Rect::from_ranges(area.x0 / pitch..area.x1 / pitch, area.y0 / pitch..area.y1 / pitch)
            .intersect_rect(self.maze_bounds);
        let grid_rect = sector.with_margin(MAX_DEVIATION).intersect_rect(self.maze_bounds).with_margin(1);
        let to_index = |cell: Point| {
            ((cell.y - grid_rect.y0) * grid_rect.width() as i64 + cell.x - grid_rect.x0) as usize
        };
        with_scratch(|MazeScratch { grid, raster, spreader }: &mut MazeScratch| {
            grid.width = grid_rect.width() as usize;
            grid.cells.clear();
            grid.cells.resize(grid_rect.count_cells() as usize, 0);
            for y in sector.ys() {
                grid.cells[to_index(Point::new(sector.x0, y))..][..sector.width() as usize].fill(MEMBER);
            }
            let mut random = seed.mix_index(sector.x0).mix_index(sector.y0).to_stream();
            let mut gate = None;
            let mut inward_side_count = 0;
            for boundary in self.iter_boundaries(sector) {
                let gate_offset = random.sample_below(boundary.length as u64) as i64;
                inward_side_count += u64::from(boundary.faces_origin);
                let has_gate = boundary.faces_origin && random.sample_below(inward_side_count) == 0;
                for (along, deviation) in boundary.iter_deviations(seed) {
                    for across in deviation.min(0)..deviation.max(0) {
                        grid.cells[to_index(boundary.get_cell(along, across))] ^= MEMBER;
                    }
                    if has_gate && along == gate_offset {
                        gate = Some(
                            [deviation - 1, deviation]
                                .map(|across| to_index(boundary.get_cell(along, across))),
                        );
                    }
                }
            }
            grid.carve_spanning_tree(self.algorithm, &mut random);
            if let Some([cell, neighbor]) = gate {
                grid.open_wall(cell, neighbor);
            }
            let width = grid.width;
            let is_in_world = |cell: usize| {
                self.maze_bounds
                    .contains(grid_rect.x0 + (cell % width) as i64, grid_rect.y0 + (cell / width) as i64)
            };
            if self.loop_threshold > 0 {
                grid.open_random_walls(self.loop_threshold, is_in_world, &mut random);
            }
            if self.braid_threshold > 0 {
                grid.braid_dead_ends(self.braid_threshold, is_in_world, &mut random);
            }
            self.rasterize_grid(grid, spreader, raster, grid_rect);
            if self.door_width < self.corridor_width {
                self.rasterize_doors(grid, raster, grid_rect, seed);
            }
            floor.paste_plane(raster);
        });
    }

    /// Returns the sides of `sector` that it shares with another sector.
    fn iter_boundaries(&self, sector: Rect) -> impl Iterator<Item = SectorBoundary> {
        let Rect { x0, y0, x1, y1 } = sector;
        let world = self.maze_bounds;
        let create_boundary = |x, y, is_vertical, faces_origin| SectorBoundary {
            start: Point::new(x, y),
            is_vertical,
            length: if is_vertical { y1 - y0 } else { x1 - x0 },
            faces_origin,
        };
        let sides = [
            (x0 > world.x0).then(|| create_boundary(x0, y0, true, x0 > 0)),
            (x1 < world.x1).then(|| create_boundary(x1, y0, true, x1 <= 0)),
            (y0 > world.y0).then(|| create_boundary(x0, y0, false, y0 > 0)),
            (y1 < world.y1).then(|| create_boundary(x0, y1, false, y1 <= 0)),
        ];
        sides.into_iter().flatten()
    }

    /// Resets `raster` to the world rectangle of `grid_rect` and sets the floor cells of `grid` in it.
    /// Openings that are narrower than a corridor are set by [`Self::rasterize_doors`] instead.
    fn rasterize_grid(
        &self,
        grid: &MazeGrid,
        spreader: &mut FlagSpreader,
        raster: &mut BitPlane,
        grid_rect: Rect,
    ) {
        raster.reset_to_rect(self.to_world_rect(grid_rect));
        let pitch = self.get_pitch() as usize;
        let wall = self.wall_thickness as usize;
        let stride = raster.get_stride();
        let floor_bits = ((1 << self.corridor_width) - 1) << wall;
        let has_narrow_doors = self.door_width < self.corridor_width;
        let [west_bits, north_bits] = if has_narrow_doors { [0; 2] } else { [(1 << wall) - 1, floor_bits] };
        spreader.set_pitch(pitch);
        let group_bits = spreader.group_len * pitch;
        for (cells, rows) in
            grid.cells.chunks(grid.width).zip(raster.as_words_mut().chunks_mut(pitch * stride))
        {
            let (wall_rows, floor_rows) = rows.split_at_mut(wall * stride);
            for (group_index, group) in cells.chunks(spreader.group_len).enumerate() {
                let pack_bytes = |_| group.iter().rfold(0, |bytes, &cell| bytes << 8 | u64::from(cell));
                let group = group.try_into().map_or_else(pack_bytes, u64::from_le_bytes);
                let north_cells = spreader.repeat_pattern(group, NORTH_OPEN, north_bits);
                let floor_cells = spreader.repeat_pattern(group, WEST_OPEN, west_bits)
                    | spreader.repeat_pattern(group, MEMBER, floor_bits);
                insert_bits(&mut wall_rows[..stride], group_index * group_bits, north_cells);
                insert_bits(&mut floor_rows[..stride], group_index * group_bits, floor_cells);
            }
            for rows in [wall_rows, floor_rows] {
                for start in (stride..rows.len()).step_by(stride) {
                    rows.copy_within(..stride, start);
                }
            }
        }
    }

    /// Sets the cells of a door in each open wall. A door's position depends only on `seed` and its wall,
    /// because two sectors can open the same wall.
    fn rasterize_doors(&self, grid: &MazeGrid, raster: &mut BitPlane, grid_rect: Rect, seed: Seed) {
        let cells = grid_rect.ys().flat_map(|y| grid_rect.xs().map(move |x| (x, y))).zip(&grid.cells);
        for ((x, y), side) in cells
            .flat_map(|(cell, flags)| [WEST_OPEN, NORTH_OPEN].map(|side| (cell, flags & side)))
            .filter(|(_, side)| *side != 0)
        {
            let position_count = (self.corridor_width - self.door_width + 1) as u64;
            let along = self.wall_thickness
                + (seed.mix_index(x).mix_index(y).mix_index(side.into()).0 % position_count) as i64;
            for (across, along) in (0..self.wall_thickness)
                .flat_map(|across| (along..along + self.door_width).map(move |along| (across, along)))
            {
                let (dx, dy) = if side == WEST_OPEN { (across, along) } else { (along, across) };
                raster.insert_cell(Point::new(x * self.get_pitch() + dx, y * self.get_pitch() + dy));
            }
        }
    }
}

/// Sets bit `offset + i` of `row` for each set bit `i` of `bits`.
#[inline(always)]
fn insert_bits(row: &mut [u64], offset: usize, bits: u64) {
    row[offset / 64] |= bits << (offset % 64);
    if let Some(next_word) = row.get_mut(offset / 64 + 1) {
        *next_word |= bits >> 1 >> (63 - offset % 64);
    }
}

/// The boundary between two sectors. Both sectors compute the same geometry for it.
struct SectorBoundary {
    start: Point,
    is_vertical: bool,
    length: i64,
    /// Whether the adjacent sector across this boundary is closer to the origin.
    faces_origin: bool,
}

impl SectorBoundary {
    fn get_cell(&self, along: i64, across: i64) -> Point {
        if self.is_vertical {
            self.start.with_offset(across, along)
        } else {
            self.start.with_offset(along, across)
        }
    }

    /// Returns each offset along the boundary with its deviation from a straight line. The deviation is
    /// limited near the ends, so that two boundaries never disconnect a sector's corner.
    fn iter_deviations(&self, seed: Seed) -> impl Iterator<Item = (i64, i64)> {
        let mut random = seed
            .mix_index(self.start.x)
            .mix_index(self.start.y)
            .mix_index(self.is_vertical.into())
            .to_stream();
        let mut deviation = 0;
        (0..self.length).map(move |along| {
            let max_deviation = (along.min(self.length - 1 - along) / 3).min(MAX_DEVIATION);
            deviation = (deviation + random.sample_below(5) as i64 - 2).clamp(-max_deviation, max_deviation);
            (along, deviation)
        })
    }
}
