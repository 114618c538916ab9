//! Tests that compare `LiveWorld` with a reference model backed by a flat array.

use std::collections::{BTreeSet, HashSet};

use delvegen::features::Autotiling;
use delvegen::live::{Channel, Debris, DebrisSettings, LevelQueue, LiveWorld, Options, SpreadRule};
use delvegen::paths::{self, Moves};
use delvegen::store::Bake;
use delvegen::tiles::Tiler;
use delvegen::{BitPlane, Generator, Material, Point, Recipe, Rect, Source};
use rand::RngExt;

use crate::common::*;

const FOREGROUND_OPTIONS: Options = Options { chunk: 16, margin: 32, budget: 64 << 20, background: false };
const SOIL: u8 = 0;
const ORE: u8 = 1;
const BEDROCK: u8 = 2;
const AIR: u8 = 3;

fn load_mine_recipe() -> Recipe {
    let mut recipe = load_recipe("mine-world", &[]);
    recipe.materials[usize::from(BEDROCK)].unbreakable = true;
    recipe
}

/// Creates an endless world without materials. It is all wall if `wall` is 1, and all floor if `wall` is 0.
fn create_uniform_world(wall: u8) -> LiveWorld {
    LiveWorld::new(
        &load_recipe(&format!("step = [{{ op = 'fill', wall = {wall} }}]"), &[]),
        1,
        FOREGROUND_OPTIONS,
    )
    .unwrap()
}

fn read_channel(world: &mut LiveWorld, rect: Rect, channel: Channel) -> Vec<u8> {
    let mut bytes = vec![9; rect.count_cells() as usize];
    world.fill(rect, channel, &mut bytes).unwrap();
    bytes
}

#[derive(Clone, Copy, PartialEq)]
struct ModelCell {
    material: u8,
    damage: i64,
    is_dug: bool,
}

#[derive(Clone)]
struct ReferenceModel {
    rect: Rect,
    palette: Vec<Material>,
    cells: Vec<ModelCell>,
    dirty: BTreeSet<(i64, i64)>,
}

impl ReferenceModel {
    fn new(recipe: &Recipe, rect: Rect) -> Self {
        let map = Generator::new(recipe).unwrap().window(1, rect).unwrap();
        let layer = map.materials("material").unwrap();
        let cells = iter_cells(rect).map(|(x, y)| ModelCell {
            material: layer.get_index(x, y).unwrap(),
            damage: 0,
            is_dug: false,
        });
        Self { rect, palette: recipe.materials.clone(), cells: cells.collect(), dirty: BTreeSet::new() }
    }

    fn get_cell_mut(&mut self, cell: Point) -> &mut ModelCell {
        let origin = self.rect.get_origin();
        &mut self.cells[((cell.y - origin.y) * self.rect.width() as i64 + cell.x - origin.x) as usize]
    }

    fn apply_damage(&mut self, cells: impl Iterator<Item = Point>, amount: i64) -> BTreeSet<(Point, u8)> {
        let mut destroyed = BTreeSet::new();
        for cell in cells {
            let old = *self.get_cell_mut(cell);
            let Material { solid: true, unbreakable: false, hardness, .. } =
                self.palette[usize::from(old.material)]
            else {
                continue;
            };
            self.get_cell_mut(cell).damage = old.damage.saturating_add(amount).max(0);
            if self.get_cell_mut(cell).damage >= hardness.into() {
                *self.get_cell_mut(cell) = ModelCell { material: AIR, damage: 0, is_dug: true };
                destroyed.insert((cell, old.material));
            }
            if *self.get_cell_mut(cell) != old {
                self.dirty.insert((cell.y, cell.x));
            }
        }
        destroyed
    }

    fn set_material(&mut self, area: Rect, material: u8) {
        for cell in area.iter_points() {
            let new_cell = ModelCell { material, damage: 0, is_dug: false };
            if self.get_cell_mut(cell).material != BEDROCK && *self.get_cell_mut(cell) != new_cell {
                *self.get_cell_mut(cell) = new_cell;
                self.dirty.insert((cell.y, cell.x));
            }
        }
    }

    fn get_channel_value(&mut self, cell: Point, channel: Channel) -> u8 {
        let ModelCell { material, damage, is_dug } = *self.get_cell_mut(cell);
        let health_fraction = 1.0 - damage as f64 / f64::from(self.palette[usize::from(material)].hardness);
        match channel {
            Channel::Floor => (material == AIR).into(),
            Channel::Material => material,
            Channel::Stage if is_dug => 4,
            Channel::Stage => {
                [0.75, 0.5, 0.25].iter().filter(|&&limit| health_fraction <= limit).count() as u8
            }
            _ if material == AIR => 0,
            _ => [(0, -1, 8), (1, 0, 4), (0, 1, 2), (-1, 0, 1)]
                .iter()
                .map(|&(dx, dy, bit)| {
                    bit * u8::from(self.get_cell_mut(Point::new(cell.x + dx, cell.y + dy)).material != AIR)
                })
                .sum(),
        }
    }

    fn assert_matches(&mut self, world: &mut LiveWorld, rect: Rect) {
        for channel in [Channel::Floor, Channel::Material, Channel::Stage, Channel::Mask(Autotiling::Sides)] {
            let expected: Vec<u8> =
                rect.iter_points().map(|cell| self.get_channel_value(cell, channel)).collect();
            assert!(
                read_channel(world, rect, channel) == expected,
                "channel {channel:?} differs from the reference model in {rect}"
            );
        }
        let map = world.read(rect, &["floor", "material"], false).unwrap();
        let layer = map.materials("material").unwrap();
        assert!(
            rect.iter_points()
                .all(|cell| layer.get_index(cell.x, cell.y) == Some(self.get_cell_mut(cell).material))
        );
    }
}

fn check_random_edits(seed: u64, mut model: ReferenceModel, open_world: impl Fn(Options) -> LiveWorld) {
    let mut rng = create_rng(seed);
    let directory = tempfile::tempdir().unwrap();
    let options = Options {
        chunk: [16, 13, 64][seed as usize % 3],
        margin: 5,
        budget: 900 << 10,
        background: seed.is_multiple_of(2),
    };
    let mut world = open_world(options);
    let path = directory.path().join("game.dls");
    let mut saved_model = model.clone();
    let mut eviction_count = 0;
    world.save(&path).unwrap();
    for _ in 0..select_for_sweep(500, 1500) {
        // Positions are near block corners, so that edits overlap and cross both chunk and block boundaries.
        let [x, y] = [(); 2].map(|()| 256 * rng.random_range(-2..=2) + rng.random_range(-20..20));
        let position = Point::new(x, y);
        let area = Rect::new(x, y, rng.random_range(0..80), rng.random_range(1..9));
        let amount = [-40, 15, 30, 45, 170, i64::MAX, i64::MIN][rng.random_range(0..7)];
        let collect_destroyed = |cells: &[delvegen::live::DestroyedCell]| {
            cells.iter().map(|cell| (cell.position, cell.material)).collect::<BTreeSet<_>>()
        };
        match rng.random_range(0..100) {
            0..20 => {
                assert_eq!(
                    collect_destroyed(world.damage(area, amount).unwrap()),
                    model.apply_damage(area.iter_points(), amount)
                )
            }
            20..40 => {
                let radius = rng.random_range(0..12i64);
                let disc = Rect::from(position)
                    .with_margin(radius)
                    .iter_points()
                    .filter(|cell| (cell.x - x).pow(2) + (cell.y - y).pow(2) <= radius.pow(2));
                assert_eq!(
                    collect_destroyed(world.blast(position, radius as u32, amount).unwrap()),
                    model.apply_damage(disc, amount)
                );
            }
            40..55 => {
                let material = [SOIL, ORE, AIR, SOIL, ORE, AIR, BEDROCK][rng.random_range(0..7)];
                world.build(area, material).unwrap();
                model.set_material(area, material);
            }
            55..70 => {
                world.set_view(area.with_margin(40)).unwrap();
                world.work(2);
                world.poll().unwrap();
            }
            70..85 => model.assert_matches(&mut world, area.with_margin(12)),
            85..96 => {
                let dirty = world.take_dirty();
                let expected = std::mem::take(&mut model.dirty);
                assert!(dirty.cells.iter().map(|cell| (cell.y, cell.x)).eq(expected));
                let covered: HashSet<Point> =
                    dirty.rects.iter().flat_map(|&rect| rect.iter_points()).collect();
                assert!(
                    dirty
                        .cells
                        .iter()
                        .flat_map(|&cell| Rect::from(cell).with_margin(1).iter_points())
                        .all(|cell| covered.contains(&cell))
                );
            }
            96..98 => {
                world.save(&path).unwrap();
                saved_model = ReferenceModel { dirty: BTreeSet::new(), ..model.clone() };
            }
            98 => {
                world.load(&path).unwrap();
                model = saved_model.clone();
            }
            _ => {
                eviction_count += world.counters().evicted;
                world = LiveWorld::open_save(&path, options).unwrap();
                model = saved_model.clone();
            }
        }
        let counters = world.counters();
        assert!(
            counters.block_bytes + counters.sector_bytes <= options.budget,
            "the cache size exceeds `options.budget`: {counters:?}"
        );
    }
    model.assert_matches(&mut world, model.rect.with_margin(-1));
    assert!(eviction_count > 50 && world.edited_cells().iter().all(|&count| count > 0));
}

#[test]
fn random_edits_match_reference_model_for_recipe_and_bake() {
    let rect = Rect::new(-600, -590, 1250, 1180);
    let directory = tempfile::tempdir().unwrap();
    let model = ReferenceModel::new(&load_mine_recipe(), rect);
    let bake_path = directory.path().join("mine.dlv");
    Bake::new(&Generator::new(&load_mine_recipe()).unwrap(), 1).with_window(rect).run(&bake_path).unwrap();
    for seed in get_sweep_seeds(1).take(40) {
        check_random_edits(seed, model.clone(), |options| {
            LiveWorld::new(&load_mine_recipe(), 1, options).unwrap()
        });
        check_random_edits(seed + 1001, model.clone(), |options| {
            LiveWorld::open_bake(&bake_path, options).unwrap()
        });
    }
}

#[test]
fn poll_reports_exactly_the_chunks_in_view() {
    for (chunk_size, background) in [(16, true), (13, false), (300, true)] {
        let mut world = LiveWorld::new(
            &load_recipe("cave-world", &[]),
            1,
            Options { chunk: chunk_size, background, ..FOREGROUND_OPTIONS },
        )
        .unwrap();
        let mut rng = create_rng(1);
        let mut reported_chunks = HashSet::new();
        let far_x = -(1 << 60);
        for iteration in 0..60 {
            let view = Rect::new(far_x + rng.random_range(-900..900), rng.random_range(-900..900), 300, 200);
            world.set_view(view).unwrap();
            // On even iterations, the view moves before all of its chunks are generated.
            loop {
                let has_pending_work = world.work(1);
                let changes = world.poll().unwrap();
                assert!(changes.left.iter().all(|chunk| reported_chunks.remove(&chunk.index)));
                assert!(changes.arrived.iter().all(|chunk| reported_chunks.insert(chunk.index)));
                if !has_pending_work || iteration % 2 == 0 {
                    break;
                }
            }
            if iteration % 2 == 1 {
                let get_chunk_index = |cell: Point| {
                    Point::new(cell.x.div_euclid(chunk_size.into()), cell.y.div_euclid(chunk_size.into()))
                };
                assert_eq!(
                    reported_chunks,
                    view.with_margin(32).iter_points().map(get_chunk_index).collect()
                );
                read_channel(&mut world, view.with_margin(32), Channel::Mask(Autotiling::Blob));
            }
        }
        let counters = world.counters();
        assert!(
            counters.waits == 0
                && counters.queued == 0
                && counters.hits > 0
                && (background || counters.cancelled > 0),
            "expected `waits` = 0, `queued` = 0, `hits` > 0, and `cancelled` > 0 unless `background`: {counters:?}"
        );
    }
}

#[test]
fn nearest_chunks_arrive_first() {
    let mut world = create_uniform_world(1);
    world.set_view(Rect::from(Point::new(136, 136)).with_margin(900)).unwrap();
    assert!(world.poll().unwrap().arrived.is_empty() && world.work(1));
    let arrived = world.poll().unwrap().arrived;
    assert_eq!((arrived.len(), arrived[0].index), (14 * 14, Point::new(8, 8)));
}

#[test]
fn damage_updates_stage_and_health_at_negative_coordinates() {
    let mut world = create_uniform_world(1);
    let position = Point::new(-3, 5);
    let chunk = world.get_containing_chunk(Point::new(-1, -1));
    assert_eq!((chunk.index, chunk.rect), (Point::new(-1, -1), Rect::new(-16, -16, 16, 16)));
    for (amount, health, stage) in
        [(-5, 100, 0), (24, 76, 0), (1, 75, 1), (25, 50, 2), (25, 25, 3), (-500, 100, 0), (99, 1, 3)]
    {
        assert!(world.damage(position, amount).unwrap().is_empty());
        let cell = world.cell(position).unwrap();
        assert_eq!(
            (cell.health, cell.stage, world.edited_cells()),
            (Some([health, 100]), stage, [0, (health < 100).into()])
        );
    }
    assert_eq!(world.damage(position, 1).unwrap()[0].position, position);
    let cell = world.cell(position).unwrap();
    let dirty = world.take_dirty();
    assert_eq!(
        (cell.is_floor, cell.stage, dirty.cells, dirty.rects),
        (true, 4, &[position][..], &[Rect::new(-4, 4, 3, 3)][..])
    );
}

#[test]
fn unedited_world_matches_recipe_and_dig_removes_obstacle() {
    let level = load_recipe("dungeon-keys", &[]);
    let window = Rect::new(-5, -5, 110, 110);
    let mut world = LiveWorld::new(&level, 1, FOREGROUND_OPTIONS).unwrap();
    let map = Generator::new(&level).unwrap().window(1, window).unwrap();
    let compute_tiles = |source: &dyn Source| Tiler::new(source).unwrap().tiles(source, window).unwrap();
    assert!(
        compute_tiles(&world) == compute_tiles(&map)
            && world.read(window, &[], true).unwrap().features() == map.features()
    );
    let obstacle = map.features().entities.iter().find(|entity| entity.prefab.blocks).unwrap().position;
    assert_eq!(world.dig(obstacle).unwrap().len(), 1);
    assert!(world.read(obstacle.into(), &[], true).unwrap().features().entities.is_empty());
    assert!(
        world.dig(Point::new(-1, 4)).unwrap().is_empty()
            && world.cell(Point::new(-1, 4)).unwrap().health.is_none()
    );
}

#[test]
fn paths_and_field_of_view_reflect_edits() {
    let mut world = LiveWorld::new(&load_recipe("mine-world", &[]), 1, FOREGROUND_OPTIONS).unwrap();
    let area = Rect::new(-60, -60, 120, 120);
    let (from, to) = (Point::new(-20, -20), Point::new(20, 20));
    world.build(Rect::new(-20, -20, 41, 41), AIR).unwrap();
    world.build(Rect::new(0, -18, 1, 36), SOIL).unwrap();
    let floor = BitPlane::from_fn(area, |x, y| world.cell(Point::new(x, y)).unwrap().is_floor).unwrap();
    let length = world.path(from, to, Moves::Octile, 40).unwrap().map(|path| path.length());
    assert!(
        (length.unwrap() - compute_reference_length(&floor, from, to, Moves::Octile).unwrap()).abs() < 1e-6
    );
    assert_eq!(world.field_of_view(from, 30).unwrap(), paths::field_of_view(&floor, from, 30).unwrap());

    let mut world = create_uniform_world(0);
    let endpoints = [Point::new(-3, 0), Point::new(3, 0)];
    world.build(Rect::new(0, -9, 1, 19), world.find_material("wall").unwrap()).unwrap();
    let lengths = [9, 10].map(|bound| {
        world.path(endpoints[0], endpoints[1], Moves::Four, bound).unwrap().map(|path| path.length())
    });
    assert_eq!(lengths, [None, Some(26.0)]);
}

#[test]
fn would_cut_detects_disconnection_and_returns_shortest_repair() {
    let mut world = create_uniform_world(1);
    world.dig(Rect::new(-9, 0, 19, 1)).unwrap();
    assert_eq!(world.would_cut(Point::new(9, 0), 8).unwrap(), None);
    let cut = world.would_cut(Rect::new(-1, 0, 2, 1), 8).unwrap().unwrap();
    assert_eq!((cut.component_count, cut.repair_cells.unwrap().len()), (2, 4));

    let mut world = LiveWorld::new(&load_recipe("maze-world", &[]), 1, FOREGROUND_OPTIONS).unwrap();
    let mut rng = create_rng(1);
    let mut cut_count = 0;
    for _ in 0..100 {
        let position = Point::new(rng.random_range(-40..40), rng.random_range(-40..40));
        let mut floor = world.floor(Rect::from(position).with_margin(6)).unwrap();
        let initial_region_count = count_regions(&floor);
        let cut = world.would_cut(position, 6).unwrap();
        floor.set(position.x, position.y, false);
        assert_eq!(cut.is_some(), count_regions(&floor) > initial_region_count);
        if let Some(cut) = &cut {
            for cell in cut.repair_cells.as_ref().unwrap() {
                floor.set(cell.x, cell.y, true);
            }
        }
        assert!(count_regions(&floor) <= initial_region_count && !floor.get(position.x, position.y));
        cut_count += usize::from(cut.is_some());
    }
    assert!(cut_count > 20);
}

#[test]
fn spread_matches_neighbor_rule_and_is_independent_of_area() {
    let area = Rect::new(-70, -30, 150, 60);
    let outer_area = Rect::new(-80, -40, 170, 80);
    let mut world = LiveWorld::new(&load_mine_recipe(), 1, FOREGROUND_OPTIONS).unwrap();
    let mut model = ReferenceModel::new(&load_mine_recipe(), outer_area.with_margin(1));
    for tick in 0..4 {
        let mut previous_model = model.clone();
        let expected_cells: Vec<Point> = area
            .iter_points()
            .filter(|&cell| {
                let ore_neighbor_count = NEIGHBORS_8
                    .iter()
                    .filter(|(dx, dy)| {
                        previous_model.get_cell_mut(Point::new(cell.x + dx, cell.y + dy)).material == ORE
                    })
                    .count();
                previous_model.get_cell_mut(cell).material == SOIL && ore_neighbor_count >= 2
            })
            .collect();
        for &cell in &expected_cells {
            model.set_material(cell.into(), ORE);
        }
        let deterministic_spread = SpreadRule { turns: vec![[SOIL, ORE]], min_neighbors: 2, chance: 1.0 };
        assert!(
            world.spread(&deterministic_spread, area, tick).unwrap() == expected_cells.len() as u64
                && !expected_cells.is_empty()
        );
        model.assert_matches(&mut world, outer_area);
    }
    let mut results = HashSet::new();
    for_each_simd_level(|| {
        for area in [area, outer_area] {
            let mut world = LiveWorld::new(&load_mine_recipe(), 1, FOREGROUND_OPTIONS).unwrap();
            assert!(
                world
                    .spread(&SpreadRule { turns: vec![[SOIL, ORE]], ..SpreadRule::default() }, area, 7)
                    .unwrap()
                    > 0
            );
            results.insert(read_channel(&mut world, Rect::new(-70, -30, 150, 60), Channel::Material));
        }
    });
    assert_eq!(results.len(), 1);
}

#[test]
fn debris_follows_ballistic_motion_fades_and_respects_capacity() {
    let destroyed = create_uniform_world(1).blast(Point::default(), 5, 100).unwrap().to_vec();
    let [mut coarse, mut fine] = [(); 2].map(|()| Debris::new(1, DebrisSettings::default()));
    for debris in [&mut coarse, &mut fine] {
        debris.burst(&destroyed);
    }
    let initial_particles = coarse.particles().to_vec();
    assert!(initial_particles.len() == 4 * 81 && initial_particles == fine.particles());
    coarse.step(0.2);
    for _ in 0..10 {
        fine.step(0.02);
    }
    for ((start, coarse), fine) in initial_particles.iter().zip(coarse.particles()).zip(fine.particles()) {
        assert!(
            start.velocity[0].abs() <= 100.0
                && (-200.0..=-50.0).contains(&start.velocity[1])
                && start.spin.abs() <= 360.0
        );
        let expected_y = start.velocity[1] * 0.2 + 250.0 * 0.04;
        assert!([coarse, fine].iter().all(|particle| (particle.offset[1] - expected_y).abs() < 1e-3
            && (particle.opacity - 0.5).abs() < 1e-5));
    }
    coarse.step(0.21);
    for _ in 0..9 {
        fine.burst(&destroyed);
    }
    assert_eq!((coarse.particles().len(), fine.particles().len()), (0, 1024));
}

#[test]
fn level_queue_yields_maps_in_seed_order() {
    let generator = create_generator("dungeon", &[]);
    for background in [true, false] {
        let mut queue = LevelQueue::new(&generator, u64::MAX - 1, 3, background).unwrap();
        while queue.pregenerate_map() {}
        assert_eq!(queue.count_ready_maps(), 3);
        let levels = [queue.try_take_map().unwrap()].into_iter().chain(queue);
        assert!(
            levels
                .zip([u64::MAX - 1, u64::MAX, 0, 1, 2, 3])
                .all(|(map, seed)| map.unwrap() == generator.generate(seed).unwrap())
        );
    }
}

#[test]
fn out_of_range_requests_return_errors_or_have_no_effect() {
    let mut world = create_uniform_world(1);
    let oversized_rect = Rect::new(-5, -5, 1 << 40, 1 << 40);
    assert!(
        world.set_view(oversized_rect).is_err()
            && world.dig(oversized_rect).is_err()
            && world.floor(oversized_rect).is_err()
    );
    assert!(world.build(Point::default(), 7).is_err() && world.blast(Point::default(), u32::MAX, 1).is_err());
    assert!(world.fill(Rect::new(0, 0, 4, 4), Channel::Floor, &mut [0u8; 15]).is_err());
    assert!(world.floor(Rect::new(0, 0, u64::MAX, 0)).is_err());
    for position in [i64::MIN, i64::MAX].map(|coordinate| Point::new(coordinate, coordinate)) {
        assert!(world.blast(position, 9, 500).unwrap().is_empty() && !world.cell(position).unwrap().is_floor);
        assert!(
            world.path(position, position, Moves::Four, 9).unwrap().is_none()
                && world.would_cut(position, 9).unwrap().is_none()
        );
        assert_eq!(world.spread(&SpreadRule::default(), position.into(), 0).unwrap(), 0);
        world.set_view(Rect::from(position)).unwrap();
        assert!(!world.work(9) && world.poll().unwrap().arrived.is_empty());
    }
    let error =
        LiveWorld::new(&load_mine_recipe(), 1, Options { budget: 1000, ..FOREGROUND_OPTIONS }).unwrap_err();
    assert!(
        error.to_string().contains("requires a budget of at least"),
        "expected the minimum `budget` in the error: {error}"
    );
}

#[test]
fn chunk_evicted_between_polls_is_reported_as_left() {
    let mut world =
        LiveWorld::new(&load_recipe("cave-world", &[]), 1, Options { budget: 400_000, ..FOREGROUND_OPTIONS })
            .unwrap();
    let move_view = |world: &mut LiveWorld, x: i64| {
        world.set_view(Rect::new(x + 100, 100, 20, 20)).unwrap();
        world.work(9);
    };
    move_view(&mut world, 0);
    let arrived_count = world.poll().unwrap().arrived.len();
    for block in 1..40 {
        move_view(&mut world, 256 * block);
    }
    world.set_view(Rect::new(100, 100, 20, 20)).unwrap();
    assert!(arrived_count > 0 && world.poll().unwrap().left.len() == arrived_count);
}

#[test]
fn worlds_and_queues_do_not_deadlock_on_saturated_thread_pool() {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        use rayon::prelude::*;

        let large_levels = create_generator("cave", &["size=1024x1024"]);
        (0..2 * rayon::current_num_threads()).into_par_iter().with_max_len(1).for_each(|index| {
            let seed = index as u64;
            let mut world =
                LiveWorld::new(&load_recipe("cave-world", &[]), seed, Options::default()).unwrap();
            for step in 0..20 {
                world.set_view(Rect::new(step * 5000, 0, 1000, 1000)).unwrap();
                world.cell(Point::new(-step * 5000, 0)).unwrap();
            }
            LevelQueue::new(&large_levels, seed, 2, true).unwrap().next().unwrap().unwrap();
        });
        sender.send(()).unwrap();
    });
    receiver
        .recv_timeout(std::time::Duration::from_secs(120))
        .expect("the thread pool did not finish within the timeout of 120 s, which indicates a deadlock");
}
