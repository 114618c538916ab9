//! Reconstructs the rooms and corridors of a dungeon from its cells, and compares them with the map's
//! features.

use std::collections::{BTreeSet, VecDeque};
use std::io::Write;

use delvegen::{Map, Rect};
use rayon::prelude::*;

use super::{NEIGHBORS_4, NEIGHBORS_8, iter_cells};

pub type Cell = (i64, i64);

pub struct Dungeon {
    pub rect: Rect,
    /// The symbols of the layer `cells`.
    symbols: Vec<u8>,
    /// For each cell, the index in `rooms` of the room that contains it, if any.
    room_indices: Vec<Option<usize>>,
    /// Each region of room floor, obstacles included, with its bounds.
    pub rooms: Vec<(Vec<Cell>, Rect)>,
    /// Each region of corridor and door cells, with the indices of its adjacent rooms.
    pub passages: Vec<(Vec<Cell>, BTreeSet<usize>)>,
}

impl Dungeon {
    pub fn from_map(map: &Map) -> Self {
        let layer = map.materials("cells").unwrap();
        let mut symbols = Vec::new();
        let get_symbol = |index: &u8| layer.get_palette()[usize::from(*index)].symbol.unwrap() as u8;
        layer
            .try_for_each_row(|row| symbols.write_all(&row.iter().map(get_symbol).collect::<Vec<_>>()))
            .unwrap();
        let mut dungeon = Self {
            rect: map.rect(),
            room_indices: vec![None; symbols.len()],
            symbols,
            rooms: vec![],
            passages: vec![],
        };
        for region in dungeon.find_regions(b".O") {
            for &cell in &region {
                let index = dungeon.get_index(cell);
                dungeon.room_indices[index] = Some(dungeon.rooms.len());
            }
            let (xs, ys) = (region.iter().map(|cell| cell.0), region.iter().map(|cell| cell.1));
            let (x, y) = (xs.clone().min().unwrap(), ys.clone().min().unwrap());
            let bounds =
                Rect::new(x, y, (xs.max().unwrap() - x + 1) as u64, (ys.max().unwrap() - y + 1) as u64);
            dungeon.rooms.push((region, bounds));
        }
        for region in dungeon.find_regions(b",+") {
            let adjacent_rooms = region
                .iter()
                .flat_map(|&cell| list_neighbors(cell))
                .filter_map(|cell| dungeon.find_room_at(cell))
                .collect();
            dungeon.passages.push((region, adjacent_rooms));
        }
        dungeon
    }

    fn get_index(&self, (x, y): Cell) -> usize {
        ((y - self.rect.get_origin().y) * self.rect.width() as i64 + x - self.rect.get_origin().x) as usize
    }

    pub fn get_symbol(&self, cell: Cell) -> u8 {
        if self.rect.contains(cell.0, cell.1) { self.symbols[self.get_index(cell)] } else { b'?' }
    }

    pub fn is_open(&self, cell: Cell) -> bool {
        b".,+".contains(&self.get_symbol(cell))
    }

    pub fn find_room_at(&self, cell: Cell) -> Option<usize> {
        if self.rect.contains(cell.0, cell.1) { self.room_indices[self.get_index(cell)] } else { None }
    }

    pub fn find_regions(&self, symbols: &[u8]) -> Vec<Vec<Cell>> {
        let mut unvisited: Vec<bool> = self.symbols.iter().map(|symbol| symbols.contains(symbol)).collect();
        let mut regions = Vec::new();
        for start in iter_cells(self.rect) {
            let mut try_visit = |cell: &Cell| {
                self.rect.contains(cell.0, cell.1) && std::mem::take(&mut unvisited[self.get_index(*cell)])
            };
            if try_visit(&start) {
                let mut region = vec![start];
                let mut next_index = 0;
                while let Some(&cell) = region.get(next_index) {
                    region.extend(list_neighbors(cell).into_iter().filter(&mut try_visit));
                    next_index += 1;
                }
                regions.push(region);
            }
        }
        regions
    }

    /// Returns a function that returns the shortest path length from `from` to a cell, avoiding
    /// `blocked_cells`. That function returns `None` for an unreachable cell.
    pub fn compute_distances(
        &self,
        from: Cell,
        blocked_cells: &[Cell],
    ) -> impl Fn(Cell) -> Option<u32> + '_ + use<'_> {
        let mut distances = vec![None; self.symbols.len()];
        let mut queue = VecDeque::from([(from, 0)]);
        while let Some((cell, distance)) = queue.pop_front() {
            if self.is_open(cell)
                && distances[self.get_index(cell)].is_none()
                && !blocked_cells.contains(&cell)
            {
                distances[self.get_index(cell)] = Some(distance);
                queue.extend(list_neighbors(cell).map(|neighbor| (neighbor, distance + 1)));
            }
        }
        move |cell| distances[self.get_index(cell)]
    }

    /// Returns the index pairs of the rooms that a passage connects.
    pub fn collect_links(&self) -> BTreeSet<(usize, usize)> {
        let list_pairs = |rooms: &BTreeSet<usize>| {
            rooms.iter().flat_map(|&a| rooms.range(a + 1..).map(move |&b| (a, b))).collect::<Vec<_>>()
        };
        self.passages.iter().flat_map(|(_, rooms)| list_pairs(rooms)).collect()
    }

    /// Returns the record in `map.features()` for each entry of `self.rooms`.
    pub fn find_room_records<'a>(&self, map: &'a Map) -> Vec<&'a delvegen::features::Room> {
        let find_record = |(_, bounds): &(_, Rect)| {
            map.features().rooms.iter().find(|room| room.bounds == *bounds).unwrap_or_else(|| {
                panic!("room {bounds} of the `cells` layer is missing from `features.rooms`")
            })
        };
        self.rooms.iter().map(find_record).collect()
    }

    /// Asserts the invariants of a bounded dungeon that was generated on an all-wall map.
    pub fn check_invariants(&self, map: &Map, min_side: u64, padding: i64) {
        let features = map.features();
        let floor = map.floor().unwrap();
        assert_eq!(self.find_regions(b".,+").len(), 1, "expected exactly one floor region");
        for cell @ (x, y) in iter_cells(self.rect) {
            assert_eq!(self.is_open(cell), floor.get(x, y));
            if !b" #".contains(&self.get_symbol(cell)) {
                assert!(
                    NEIGHBORS_8.iter().all(|(dx, dy)| !b" ?".contains(&self.get_symbol((x + dx, y + dy)))),
                    "cell {cell:?} is adjacent to void or to the map edge, expected a wall"
                );
            }
        }
        let room_records = self.find_room_records(map);
        assert_eq!(room_records.len(), features.rooms.len());
        for (index, (_, bounds)) in self.rooms.iter().enumerate() {
            assert!(
                bounds.width().min(bounds.height()) >= min_side,
                "room {bounds} has a side shorter than `min_side` = {min_side}"
            );
            for (_, other) in &self.rooms[..index] {
                let compute_gap = |a: std::ops::Range<i64>, b: std::ops::Range<i64>| {
                    a.start.max(b.start) - a.end.min(b.end)
                };
                assert!(
                    compute_gap(bounds.xs(), other.xs()).max(compute_gap(bounds.ys(), other.ys()))
                        >= padding + 2,
                    "rooms {bounds} and {other} are closer than `padding` = {padding} allows"
                );
            }
        }
        let get_room_ids = |(a, b): (usize, usize)| {
            [room_records[a].id.min(room_records[b].id), room_records[a].id.max(room_records[b].id)]
        };
        assert!(
            self.collect_links()
                .into_iter()
                .map(get_room_ids)
                .collect::<BTreeSet<_>>()
                .iter()
                .eq(&features.links),
            "`features.links` differs from the links in the `cells` layer"
        );

        let mut doors: Vec<Cell> =
            features.doors.iter().flat_map(|door| iter_cells(door.get_bounds())).collect();
        doors.sort_by_key(|&(x, y)| (y, x));
        assert!(
            doors.into_iter().eq(iter_cells(self.rect).filter(|&cell| self.get_symbol(cell) == b'+')),
            "`features.doors` differs from the doors in the `cells` layer"
        );
        for door in &features.doors {
            let ((dx, dy), first_cell, width) =
                (door.facing.to_offset(), (door.position.x, door.position.y), i64::from(door.width));
            let get_door_cell =
                |offset: i64| (first_cell.0 + dy.abs() * offset, first_cell.1 + dx.abs() * offset);
            assert_eq!(
                [self.get_symbol(get_door_cell(-1)), self.get_symbol(get_door_cell(width))],
                *b"##",
                "expected a wall at both ends of {door:?}"
            );
            for (x, y) in (0..width).map(get_door_cell) {
                assert_eq!(
                    self.find_room_at((x - dx, y - dy)).map(|room| room_records[room].id),
                    Some(door.room)
                );
                assert_eq!(
                    [self.get_symbol((x - dx, y - dy)), self.get_symbol((x + dx, y + dy))],
                    *b".,",
                    "expected room floor behind {door:?} and a corridor in front of it"
                );
            }
        }
    }

    /// Asserts the additional invariants of routed corridors with doors.
    pub fn check_routed_corridors(&self, map: &Map) {
        assert_eq!(self.passages.len(), map.features().links.len(), "expected one corridor per link");
        assert_eq!(self.passages.len(), map.features().corridors.len());
        for (passage, rooms) in &self.passages {
            assert_eq!(
                rooms.len(),
                2,
                "expected the corridor at {:?} to be adjacent to exactly 2 rooms",
                passage[0]
            );
            for &cell @ (x, y) in passage {
                let neighbors = NEIGHBORS_8.map(|(dx, dy)| (x + dx, y + dy));
                assert!(
                    self.get_symbol(cell) == b'+'
                        || neighbors.iter().all(|&neighbor| self.find_room_at(neighbor).is_none()),
                    "corridor cell {cell:?} is adjacent to a room but is not a door"
                );
                assert!(
                    neighbors
                        .iter()
                        .all(|neighbor| !b",+".contains(&self.get_symbol(*neighbor))
                            || passage.contains(neighbor)),
                    "two corridors are adjacent at {cell:?}"
                );
            }
        }
        assert_eq!(map.features().doors.len(), 2 * self.passages.len());
    }
}

pub fn list_neighbors((x, y): Cell) -> [Cell; 4] {
    NEIGHBORS_4.map(|(dx, dy)| (x + dx, y + dy))
}

/// Calls `check` on the map of each of `seeds` in parallel. If `check` panics, prints the seed and the
/// recipe.
pub fn for_each_map(
    generator: &delvegen::Generator,
    seeds: std::ops::Range<u64>,
    check: impl Fn(&Map, &Dungeon) + Sync,
) {
    struct FailureContext<'a>(u64, &'a delvegen::Generator);
    impl Drop for FailureContext<'_> {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("seed {} of\n{}", self.0, self.1.get_recipe().to_toml().unwrap());
            }
        }
    }
    seeds.into_par_iter().for_each(|seed| {
        let _context = FailureContext(seed, generator);
        let map = generator.generate(seed).unwrap();
        check(&map, &Dungeon::from_map(&map));
    });
}
