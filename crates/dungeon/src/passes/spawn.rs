//! Places entities on the floor so that they share no cell, block no doorway and disconnect no floor.

use std::ops::Range;
use std::sync::Arc;

use delvegen_core::grid::{Canvas, FieldId, Materials, PlaneId};
use delvegen_core::kernels::fill_random_cells;
use delvegen_core::paths::Distances;
use delvegen_core::scratch::with_scratch;
use delvegen_core::seed::RandomStream;
use delvegen_core::{BitPlane, Point, Rect, Seed, memory};
use delvegen_engine::OpResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clearance::preserves_agent_connectivity;
use super::graph::AdjacencyList;
use super::layout::{Entity, NONE, Room, find_nearest_cell};
use super::wavefront::{MAX_DENSE_CELLS, visit_cells_by_distance};
use super::{KindTable, Layout, Span, create_violation_error};
use crate::features::{Facing, Prefab};

/// The number of random cells that are sampled for an entity before the search becomes exhaustive.
const MAX_RANDOM_SAMPLES: u32 = 48;
/// The side length, in cells, of a bucket of the spatial index of rooms.
const BUCKET_SIZE: i64 = 32;

/// The position of an entity in its room, or on the map. If that cell is occupied, the nearest free floor
/// cell is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpawnPlacement {
    /// A random floor cell.
    Anywhere,
    /// The centre cell.
    Center,
    /// Each corner in turn.
    Corners,
    /// A random floor cell adjacent to a wall.
    Walls,
    /// The cell with the longest path from the `start` entity, or from the centre if there is none.
    Far,
}

/// The source of the value that a `when` condition tests.
pub enum ConditionSource {
    Field(FieldId),
    Depth,
    Difficulty,
}

/// A compiled row of a `spawn` step's `table`.
pub struct CompiledSpawnRow {
    pub prefab: Arc<Prefab>,
    pub weight: f64,
    /// The `when` conditions, each with its inclusive range.
    pub conditions: Vec<(ConditionSource, [f64; 2])>,
    /// The `on` condition: the plane range of each material layer, with the accepted material indices.
    pub material_filters: Vec<(Range<usize>, Vec<u8>)>,
    /// The planes of the zones that ban this row's entity kind.
    pub banned_zones: Vec<PlaneId>,
    /// Whether the entity must be in a room that is reachable without a key.
    pub precedes_locks: bool,
}

pub enum SpawnAmount {
    Count(Span),
    Density(f64),
}

pub struct Spawner {
    pub step_id: String,
    pub kinds: Arc<KindTable>,
    pub floor: PlaneId,
    pub mask: Option<PlaneId>,
    /// If the step spawns in each room: the bit mask of accepted kinds, and the required original kind of a
    /// repaired room.
    pub room_filter: Option<(u64, Option<u8>)>,
    pub placement: SpawnPlacement,
    pub amount: SpawnAmount,
    /// The qualified name of the `count` parameter, for report entries.
    pub count_parameter: Arc<str>,
    pub spacing: i64,
    pub required: bool,
    pub rows: Vec<CompiledSpawnRow>,
    /// The side lengths of the agents whose positions must stay connected when an obstacle is added.
    pub clearances: Vec<i64>,
}

#[derive(Default)]
struct SpawnScratch {
    /// The cells of entities and doorways, and the cells within `spacing` of an entity of this step.
    occupied: BitPlane,
    /// The cells of obstacles.
    blocked: BitPlane,
    /// The indices of the rooms that overlap each bucket.
    buckets: AdjacencyList,
}

/// The state of one execution of a [`Spawner`].
struct SpawnContext<'a> {
    spawner: &'a Spawner,
    layout: &'a mut Layout,
    canvas: &'a Canvas,
    floor: &'a BitPlane,
    scratch: &'a mut SpawnScratch,
    random: RandomStream,
}

impl Spawner {
    /// Adds the step's entities to `layout`. `world_seed` is the same in all sectors, and `seed` is specific
    /// to this one.
    ///
    /// # Errors
    ///
    /// Returns a `count` violation if `required` is set and fewer entities than the minimum `count` fit.
    pub fn spawn_entities(
        &self,
        layout: &mut Layout,
        canvas: &Canvas,
        world_seed: Seed,
        seed: Seed,
    ) -> OpResult {
        if self.rows.is_empty() {
            return Ok(());
        }
        with_scratch(|scratch: &mut SpawnScratch| {
            scratch.occupied.reset_to_rect(layout.square);
            scratch.blocked.reset_to_rect(layout.square);
            for doorway in &layout.doorways {
                scratch.occupied.fill_rect(doorway.get_clearance_bounds());
            }
            for entity in &layout.entities {
                scratch.occupied.insert_cell(entity.position);
                scratch.blocked.set(entity.position.x, entity.position.y, entity.prefab.blocks);
            }
            let mut context = SpawnContext {
                spawner: self,
                layout,
                canvas,
                floor: &canvas.planes[self.floor.0],
                scratch,
                random: seed.to_stream(),
            };
            match (self.room_filter, &self.amount) {
                (Some((kind_mask, original_kind)), _) => {
                    context.layout.iter_room_indices().try_for_each(|index| {
                        let room = context.layout.get_room(index);
                        let is_selected = kind_mask >> room.kind & 1 == 1
                            && original_kind.is_none_or(|original_kind| room.original_kind == original_kind)
                            && room.area > 0;
                        if is_selected { context.spawn_entities_in_area(index) } else { Ok(()) }
                    })
                }
                (None, SpawnAmount::Count(_)) => context.index_rooms().spawn_entities_in_area(NONE),
                (None, &SpawnAmount::Density(density)) => {
                    context.index_rooms().spawn_entities_by_density(density, world_seed);
                    Ok(())
                }
            }
        })
    }
}

impl SpawnContext<'_> {
    /// Spawns entities in the room `target_room`, or in the entire sector if that is [`NONE`].
    fn spawn_entities_in_area(&mut self, target_room: u32) -> OpResult {
        let Spawner { placement, spacing, .. } = *self.spawner;
        let square = self.layout.square;
        let room = self.layout.rooms.get(target_room as usize).copied();
        // Entities of neighbouring sectors are unknown, so each shared edge has a margin of half `spacing`.
        let [top, right, bottom, left] =
            self.layout.is_side_shared.map(|shared| i64::from(shared) * (spacing / 2));
        let inset_square =
            Rect::from_ranges(square.x0 + left..square.x1 - right, square.y0 + top..square.y1 - bottom);
        let (target_bounds, center) =
            room.map_or((square, square.get_center()), |room| (room.bounds, room.center));
        let bounds = target_bounds.intersect_rect(inset_square);
        let (min_count, count) = match self.spawner.amount {
            SpawnAmount::Count(count) => (count.min, count.sample_value(&mut self.random)),
            SpawnAmount::Density(density) => (
                0,
                (density * f64::from(room.map_or(0, |room| room.area)) + self.random.sample_fraction())
                    as u32,
            ),
        };
        let mut scan_range = None;
        let first_corner = self.random.sample_below(4);
        let mut placed_count = 0;
        while placed_count < count && !bounds.is_empty() {
            let found = match placement {
                SpawnPlacement::Center => {
                    find_nearest_cell(center, bounds, |cell| self.is_valid_cell(cell, target_room))
                }
                SpawnPlacement::Corners => {
                    let corner = [0, 3, 1, 2][placed_count as usize % 4] ^ first_corner as usize;
                    let target = Point::new(
                        [target_bounds.x0, target_bounds.x1 - 1][corner & 1],
                        [target_bounds.y0, target_bounds.y1 - 1][corner >> 1],
                    );
                    find_nearest_cell(target, bounds, |cell| self.is_valid_cell(cell, target_room))
                }
                SpawnPlacement::Far => self.find_farthest_cell(bounds, target_room),
                SpawnPlacement::Anywhere | SpawnPlacement::Walls => {
                    self.sample_valid_cell(bounds, target_room, &mut scan_range)
                }
            };
            let Some(cell) = found else { break };
            self.add_entity(cell, target_room, spacing - 1);
            placed_count += 1;
        }
        if placed_count >= min_count || !self.spawner.required {
            self.layout.record_adjustment(
                &self.spawner.count_parameter,
                min_count.into(),
                placed_count.min(min_count).into(),
            );
            return Ok(());
        }
        let (location, floor_count) = match room {
            Some(room) => (format!("the room at {}", room.bounds), room.area),
            None => (
                square.to_string(),
                square.iter_points().filter(|&cell| self.floor.contains_cell(cell)).count() as u32,
            ),
        };
        let has_conditions = self.spawner.rows.iter().any(|row| {
            !(row.conditions.is_empty() && row.material_filters.is_empty() && row.banned_zones.is_empty())
        });
        let condition_text =
            if has_conditions { " under the `when`, `on` and zone `bans` conditions" } else { "" };
        create_violation_error(
            &self.spawner.step_id,
            "count",
            format!(
                "only {placed_count} of {min_count} entities fit on the {floor_count} floor cells of {location}{condition_text}; \
                 lower `count` or set `required` = false"
            ),
        )
    }

    fn sample_valid_cell(
        &mut self,
        bounds: Rect,
        target_room: u32,
        scan_range: &mut Option<Range<u64>>,
    ) -> Option<Point> {
        let sample_count = if scan_range.is_none() { MAX_RANDOM_SAMPLES } else { 0 };
        for _ in 0..sample_count {
            let cell = self.random.sample_cell(bounds);
            if self.is_valid_cell(cell, target_room) {
                return Some(cell);
            }
        }
        // Multiplying by a prime greater than `cell_count` permutes the indices, so each cell is visited once
        // in pseudorandom order.
        let cell_count = bounds.count_cells();
        let scan_range = scan_range.get_or_insert_with(|| {
            let start = self.random.sample_below(cell_count);
            start..start + cell_count
        });
        let get_cell = |index: u64| {
            bounds.get_origin().with_offset((index % bounds.width()) as i64, (index / bounds.width()) as i64)
        };
        scan_range
            .map(|index| get_cell(index * 2_654_435_761 % cell_count))
            .find(|&cell| self.is_valid_cell(cell, target_room))
    }

    fn find_farthest_cell(&self, bounds: Rect, target_room: u32) -> Option<Point> {
        let start = self.layout.entities.iter().find(|entity| entity.prefab.kind == "start");
        let square = self.layout.square;
        let source_cell = start
            .map(|start| start.position)
            .or_else(|| delvegen_core::paths::nearest_floor(self.floor, square.get_center()))?;
        if self.floor.rect().count_cells() > MAX_DENSE_CELLS {
            let mut farthest = None;
            visit_cells_by_distance(self.floor, source_cell, |_, cells| {
                farthest = cells
                    .iter()
                    .copied()
                    .rfind(|&cell| bounds.contains_point(cell) && self.is_valid_cell(cell, target_room))
                    .or(farthest);
            });
            return farthest;
        }
        with_scratch(|distances: &mut Distances| {
            distances.compute_distances_up_to(self.floor, [source_cell], u32::MAX);
            distances
                .iter_cells()
                .rev()
                .map(|(cell, _)| cell)
                .find(|&cell| bounds.contains_point(cell) && self.is_valid_cell(cell, target_room))
        })
    }

    /// Selects floor cells by hash with probability `density`, and spawns on each that has the highest hash
    /// within `spacing`. Neighbouring sectors compute the same hashes, so the spacing holds across their
    /// edges.
    fn spawn_entities_by_density(&mut self, density: f64, world_seed: Seed) {
        with_scratch(|(selected_cells, cells): &mut (BitPlane, Vec<Point>)| {
            selected_cells.set_rect(self.floor.rect());
            fill_random_cells(selected_cells, world_seed, density);
            selected_cells.combine_words(self.floor.as_words(), |selected, floor| selected & floor);
            cells.clear();
            memory::reserve_capacity(cells, selected_cells.count() as usize);
            cells.extend(selected_cells.cells());
            cells.retain(|&cell| {
                let is_kept = self.matches_placement(cell);
                selected_cells.set(cell.x, cell.y, is_kept);
                is_kept && self.layout.square.contains_point(cell)
            });
            let get_priority = |cell: Point| (world_seed.mix_index(cell.x).mix_index(cell.y).0, cell);
            for &cell in cells.iter() {
                let priority = get_priority(cell);
                let neighborhood = Rect::new_square(cell, 1).with_margin_unclamped(self.spawner.spacing - 1);
                if !selected_cells.has_matching_cell_in(neighborhood, |other| get_priority(other) > priority)
                    && self.is_valid_cell(cell, NONE)
                {
                    self.add_entity(cell, NONE, 0);
                }
            }
        });
    }

    #[inline]
    fn matches_placement(&self, cell: Point) -> bool {
        self.floor.contains_cell(cell)
            && self.spawner.mask.is_none_or(|mask| self.canvas.planes[mask.0].contains_cell(cell))
            && (self.spawner.placement != SpawnPlacement::Walls
                || Facing::ALL
                    .iter()
                    .any(|direction| !self.floor.contains_cell(direction.offset_cell(cell, 1))))
    }

    #[inline]
    fn is_valid_cell(&self, cell: Point, target_room: u32) -> bool {
        !self.scratch.occupied.contains_cell(cell)
            && self.matches_placement(cell)
            && (target_room == NONE || self.layout.inside.contains_cell(cell))
            && {
                let room = self.find_room_at(cell, target_room);
                self.spawner.rows.iter().any(|row| self.is_row_allowed(row, cell, room))
            }
    }

    fn add_entity(&mut self, cell: Point, target_room: u32, exclusion_radius: i64) {
        let room = self.find_room_at(cell, target_room);
        let rows = &self.spawner.rows;
        let mut random = Seed(self.random.sample_word()).to_stream();
        let allowed = rows.iter().filter(|row| rows.len() == 1 || self.is_row_allowed(row, cell, room));
        let Some(row) = random.choose_weighted_item(allowed.map(|row| (row, row.weight))) else { return };
        self.scratch.occupied.fill_rect(Rect::new_square(cell, 1).with_margin_unclamped(exclusion_radius));
        self.scratch.blocked.set(cell.x, cell.y, row.prefab.blocks);
        if let Some(room) = self.layout.rooms.get_mut(room as usize) {
            room.area -= u32::from(row.prefab.blocks);
        }
        memory::push_item(
            &mut self.layout.entities,
            Entity { position: cell, room, opens: None, prefab: row.prefab.clone() },
        );
    }

    fn is_row_allowed(&self, row: &CompiledSpawnRow, cell: Point, room: u32) -> bool {
        let room = self.layout.rooms.get(room as usize);
        let planes = &self.canvas.planes;
        let is_in_range = |(source, [low, high]): &(ConditionSource, [f64; 2])| {
            let value = match source {
                ConditionSource::Field(field) => self.canvas.fields[field.0].get_value(cell.x, cell.y),
                ConditionSource::Depth => {
                    room.filter(|room| room.depth != NONE).map(|room| room.depth as f32)
                }
                ConditionSource::Difficulty => room.map(|room| room.difficulty),
            };
            value.is_some_and(|value| (*low as f32..=*high as f32).contains(&value))
        };
        // A solid material matches on an adjacent wall cell, and any other material on `cell` itself.
        let matches_material = |(layer, materials): &(Range<usize>, Vec<u8>)| {
            let layer = Materials { planes: &planes[layer.clone()], palette: &[] };
            let walls = Facing::ALL
                .map(|direction| direction.offset_cell(cell, 1))
                .into_iter()
                .filter(|&side| !self.floor.contains_cell(side));
            walls
                .chain([cell])
                .any(|cell| layer.get_index(cell.x, cell.y).is_some_and(|index| materials.contains(&index)))
        };
        let exceeds_min_area =
            |room: &Room| room.area > self.spawner.kinds.get_kind(room.kind).area.min.max(1);
        row.conditions.iter().all(is_in_range)
            && (!row.precedes_locks || room.is_some_and(|room| room.lock_depth == 0))
            && !row.banned_zones.iter().any(|zone| planes[zone.0].contains_cell(cell))
            && (row.material_filters.is_empty() || row.material_filters.iter().any(matches_material))
            && (!row.prefab.blocks || room.is_none_or(exceeds_min_area) && self.can_place_obstacle(cell))
    }

    /// Returns whether an obstacle on `cell` leaves the surrounding floor connected and every adjacent
    /// obstacle reachable.
    fn can_place_obstacle(&self, cell: Point) -> bool {
        let is_open = |cell| self.floor.contains_cell(cell) && !self.scratch.blocked.contains_cell(cell);
        let sides = Facing::ALL.map(|direction| direction.offset_cell(cell, 1));
        let connects_to_next_side = |side_index: usize| {
            is_open(sides[(side_index + 1) % 4])
                && is_open(Facing::ALL[(side_index + 1) % 4].offset_cell(sides[side_index], 1))
        };
        let mut open_count = 0;
        let mut arc_count = 0;
        for side_index in (0..4).filter(|&side_index| is_open(sides[side_index])) {
            open_count += 1;
            arc_count += u32::from(!connects_to_next_side(side_index));
        }
        let stays_reachable = |side: &Point| {
            !self.scratch.blocked.contains_cell(*side)
                || Facing::ALL
                    .iter()
                    .map(|direction| direction.offset_cell(*side, 1))
                    .any(|next| next != cell && self.layout.square.contains_point(next) && is_open(next))
        };
        // Reject cells on a shared edge, where obstacles of two sectors could combine into a barrier.
        let is_on_shared_edge = (0..4).any(|side_index| {
            self.layout.is_side_shared[side_index] && !self.layout.square.contains_point(sides[side_index])
        });
        open_count > 0
            && arc_count <= 1
            && !is_on_shared_edge
            && sides.iter().all(stays_reachable)
            && self.spawner.clearances.iter().all(|&clearance| self.preserves_clearance(cell, clearance))
    }

    /// Returns whether an obstacle on `cell` leaves the positions of an agent of side `clearance` connected.
    fn preserves_clearance(&self, cell: Point, clearance: i64) -> bool {
        // The test reads `clearance` cells around the obstacle, and cannot access the obstacles of other sectors.
        let crosses_shared_edge = Facing::ALL.into_iter().any(|side| {
            self.layout.is_side_shared[side as usize]
                && !self.layout.square.contains_point(side.offset_cell(cell, clearance))
        });
        let is_open =
            |square| self.floor.is_all_set_in(square) && !self.scratch.blocked.is_any_set_in(square);
        !crosses_shared_edge && preserves_agent_connectivity(cell, clearance, is_open)
    }

    fn create_bucket_mapper(&self) -> impl Fn(Point) -> u32 + Copy + use<> {
        let square = self.layout.square;
        move |cell| {
            ((cell.y - square.y0) / BUCKET_SIZE * (square.get_size()[0] / BUCKET_SIZE + 1)
                + (cell.x - square.x0) / BUCKET_SIZE) as u32
        }
    }

    fn index_rooms(&mut self) -> &mut Self {
        let get_bucket_index = self.create_bucket_mapper();
        let square = self.layout.square;
        let entries = (0..).zip(&self.layout.rooms).flat_map(|(index, room)| {
            let sample_coordinates =
                |cells: Range<i64>| cells.clone().step_by(BUCKET_SIZE as usize).chain([cells.end - 1]);
            sample_coordinates(room.bounds.ys()).flat_map(move |y| {
                sample_coordinates(room.bounds.xs()).map(move |x| [get_bucket_index(Point::new(x, y)), index])
            })
        });
        self.scratch
            .buckets
            .build_from_entries(get_bucket_index(Point::new(square.x1, square.y1)) as usize + 1, entries);
        self
    }

    #[inline]
    fn find_room_at(&self, cell: Point, target_room: u32) -> u32 {
        let contains_cell = |&&room: &&u32| self.layout.is_room_floor(self.layout.get_room(room), cell);
        if target_room == NONE {
            self.scratch
                .buckets
                .get_items(self.create_bucket_mapper()(cell))
                .iter()
                .find(contains_cell)
                .copied()
                .unwrap_or(NONE)
        } else {
            target_room
        }
    }
}
