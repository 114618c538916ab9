//! The single-threaded benchmarks that `compare.py` compares with other libraries. Inputs vary between
//! iterations, because the branch predictor would overfit to a single map.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use delvegen::kernels::{AutomatonRule, NoiseKind, fill_random_cells, step_automaton};
use delvegen::paths::Distances;
use delvegen::steps::{Automaton, Doors, Fill, Flow, Maze, Noise, Walk};
use delvegen::store::Bake;
use delvegen::topology::{Adjacency, Regions};
use delvegen::{BitPlane, Generator, Recipe, Rect, Size};

/// Benchmarks `job`, which receives the iteration number and processes `cell_count` cells per call.
fn run_benchmark(criterion: &mut Criterion, name: &str, cell_count: u64, mut job: impl FnMut(u64)) {
    let mut group = criterion.benchmark_group(name);
    let mut iteration = 0;
    group.throughput(Throughput::Elements(cell_count)).bench_function("run", |bencher| {
        bencher.iter(|| {
            iteration += 1;
            job(iteration);
        });
    });
}

fn create_raw_cave_generator(side: u64) -> Generator {
    Generator::new(&Recipe::new(Size::new(side, side)).step(Fill::default()).step(Automaton::default()))
        .unwrap()
}

fn create_sized_generator(preset: &str, width: u64, height: u64) -> Generator {
    let mut recipe = Recipe::preset(preset).unwrap();
    recipe.size = Size::new(width, height);
    Generator::new(&recipe).unwrap()
}

fn benchmark_generator(criterion: &mut Criterion, name: &str, generator: &Generator) {
    let mut renderer = generator.renderer();
    run_benchmark(criterion, name, generator.get_whole_rect().unwrap().count_cells(), |seed| {
        black_box(renderer.generate(seed).unwrap());
    });
}

fn generate_white_noise(seed: u64) -> BitPlane {
    let mut plane = BitPlane::new(Rect::new(0, 0, 1024, 1024)).unwrap();
    fill_random_cells(&mut plane, seed, 0.5);
    plane
}

fn benchmark_automata(criterion: &mut Criterion) {
    for (name, rule) in
        [("automaton-step", AutomatonRule::CAVE), ("automaton-step-life", "B3/S23".parse().unwrap())]
    {
        let mut floor = generate_white_noise(1);
        let mut next_floor = generate_white_noise(2);
        run_benchmark(criterion, name, floor.rect().count_cells(), |_| {
            step_automaton(&floor, &mut next_floor, rule);
            std::mem::swap(&mut floor, black_box(&mut next_floor));
        });
    }
    benchmark_generator(criterion, "fill-and-smooth", &create_raw_cave_generator(8192));
}

fn benchmark_regions(criterion: &mut Criterion) {
    let cave = create_raw_cave_generator(1024);
    let caves = (0..16).map(|seed| cave.generate(seed).unwrap().floor().unwrap().clone()).collect();
    let inputs: [(&str, Vec<BitPlane>); 2] =
        [("regions-cave", caves), ("regions-static", (0..16).map(generate_white_noise).collect())];
    for (name, planes) in inputs {
        let mut regions = Regions::default();
        let mut region_list = Vec::new();
        run_benchmark(criterion, name, planes[0].rect().count_cells(), |iteration| {
            regions.label_plane(&planes[iteration as usize % planes.len()], Adjacency::Four);
            region_list.clear();
            region_list.extend(regions.iter());
            black_box(&region_list);
        });
    }
}

fn benchmark_caves(criterion: &mut Criterion) {
    for (width, height) in [(80, 60), (1024, 1024), (4096, 4096)] {
        benchmark_generator(
            criterion,
            &format!("cave-{width}x{height}"),
            &create_sized_generator("cave", width, height),
        );
    }
    for (preset, side) in [("cave-world", 4096), ("cave-dense", 1024), ("cave-labyrinth", 1024)] {
        benchmark_generator(
            criterion,
            &format!("{preset}-{side}x{side}"),
            &create_sized_generator(preset, side, side),
        );
    }
    let cave = create_sized_generator("cave", 16384, 16384);
    let directory = tempfile::tempdir().unwrap();
    run_benchmark(criterion, "cave-baked", 16384 * 16384, |seed| {
        Bake::new(&cave, seed).run(directory.path().join("cave.dlv")).unwrap();
    });
    // The measured time includes compiling the recipe into a plan. The window overlaps four sectors, which is the worst
    // case.
    run_benchmark(criterion, "cold-window", 64 * 64, |iteration| {
        let corner = (iteration as i64) * (3 << 30);
        let generator = Generator::preset("cave-world").unwrap();
        black_box(
            generator.renderer().window(iteration, Rect::new(corner - 32, -corner - 32, 64, 64)).unwrap(),
        );
    });
}

/// Times the first window of `continents`, including planning, and each next window on a walk from a cached one.
fn benchmark_geography(criterion: &mut Criterion) {
    const SIDE: u64 = 256;
    let create_generator = || Generator::preset("continents").unwrap();
    let get_window = |index: u64| Rect::new((index * SIDE) as i64, 5000, SIDE, SIDE);
    run_benchmark(criterion, "continents-cold", SIDE * SIDE, |iteration| {
        black_box(create_generator().renderer().window(iteration, get_window(iteration * 997)).unwrap());
    });
    let generator = create_generator();
    let mut renderer = generator.renderer();
    run_benchmark(criterion, "continents-neighbor", SIDE * SIDE, |iteration| {
        black_box(renderer.window(1, get_window(iteration)).unwrap());
    });
}

fn benchmark_carving(criterion: &mut Criterion) {
    let create_empty_recipe = || Recipe::new(Size::new(80, 60));
    let walker = create_empty_recipe().step(Walk { walkers: 1, floor_share: Some(0.4), ..Walk::default() });
    for (name, recipe) in
        [("walker-80x60", walker), ("maze-80x60", create_empty_recipe().step(Maze::default()))]
    {
        benchmark_generator(criterion, name, &Generator::new(&recipe).unwrap());
    }
}

fn benchmark_dungeons(criterion: &mut Criterion) {
    let build_layout_recipe = |size: Size, placement: &str, link: &str, corridors: &str| {
        let steps = format!("step = [{placement}, {{op='link', {link}}}, {{op='corridors', {corridors}}}]");
        let mut recipe: Recipe = steps.parse().unwrap();
        recipe.size = size;
        recipe.features = false;
        recipe
    };
    // Each recipe has the same room count as the library that it is compared with, and similar room sizes.
    for (name, placement, link) in [
        ("bsp-16", "{op='bsp', min_room=3, depth=4, fill=0, aspect=99}", "method='siblings'"),
        ("bsp-35", "{op='bsp', min_room=7, fill=1, aspect=99}", "method='siblings'"),
        ("rooms-10", "{op='rooms', count=10, size=[4, 10], padding=0}", "method='chain'"),
        ("rooms-16", "{op='rooms', count=16, size=[6, 9], padding=0}", "method='nearest'"),
    ] {
        benchmark_generator(
            criterion,
            name,
            &Generator::new(&build_layout_recipe(Size::new(80, 60), placement, link, "style='l'")).unwrap(),
        );
    }
    benchmark_generator(criterion, "level-100x100", &Generator::preset("dungeon-keys").unwrap());
    for (room_count, side) in [(10_000, 2000), (100_000, 6325)] {
        let placement = format!("{{op='rooms', count={room_count}, required=true}}");
        let mut recipe = build_layout_recipe(Size::new(side, side), &placement, "loop_share=0.1", "width=1")
            .step(Doors::default());
        recipe.features = true;
        benchmark_generator(
            criterion,
            &format!("dungeon-{room_count}-rooms"),
            &Generator::new(&recipe).unwrap(),
        );
    }
}

fn benchmark_paths(criterion: &mut Criterion) {
    for (width, height, map_count) in [(80, 60, 256), (1024, 1024, 8)] {
        let cave = create_sized_generator("cave", width, height);
        let floors: Vec<BitPlane> =
            (0..map_count).map(|seed| cave.generate(seed).unwrap().floor().unwrap().clone()).collect();
        let mut distances = Distances::default();
        run_benchmark(criterion, &format!("distance-{width}x{height}"), width * height, |iteration| {
            let floor = &floors[(iteration % map_count) as usize];
            distances.compute_distances(floor, floor.cells().take(1)).unwrap();
            black_box(&distances);
        });
    }
}

/// Benchmarks `generator` on a different window of `width` x `height` cells in each iteration.
fn benchmark_windows(
    criterion: &mut Criterion,
    name: &str,
    generator: &Generator,
    [width, height]: [u64; 2],
) {
    let mut renderer = generator.renderer();
    run_benchmark(criterion, name, width * height, |iteration| {
        let window = Rect::new((iteration % 64 * width) as i64, 0, width, height);
        black_box(renderer.window(iteration, window).unwrap());
    });
}

fn benchmark_noise(criterion: &mut Criterion) {
    for side in [256, 1024, 4096] {
        let kinds = [
            ("perlin", NoiseKind::Perlin, 0.0),
            ("value", NoiseKind::Value, 0.0),
            ("simplex", NoiseKind::Simplex, 0.0),
            ("cellular", NoiseKind::Cellular, 0.0),
            ("warped", NoiseKind::Perlin, 20.0),
        ];
        for (name, kind, warp) in kinds {
            for frequency in [0.043, 0.006] {
                let mut recipe =
                    Recipe::new(Size::ENDLESS).step(Noise { kind, frequency, warp, ..Noise::default() });
                recipe.keep = vec!["height".into()];
                let generator = Generator::new(&recipe).unwrap();
                benchmark_windows(criterion, &format!("{name}-{frequency}-{side}"), &generator, [side; 2]);
            }
        }
    }
}

/// The measured time includes generating the heights, which the peer receives as an array.
fn benchmark_flow(criterion: &mut Criterion) {
    let noise = Noise { frequency: 0.002, octaves: 8, ..Noise::default() };
    let mut recipe = Recipe::new(Size::new(4096, 4096)).step(noise).step(Flow::default());
    recipe.keep = vec!["flow".into()];
    benchmark_generator(criterion, "flow-4096", &Generator::new(&recipe).unwrap());
}

/// Benchmarks the same weighted sum of two fields by the `formula` step and by the `math` step.
fn benchmark_sums(criterion: &mut Criterion) {
    for (name, step) in [
        ("formula-sum", "{op='formula', expression='a - 0.4 * b + 0.2'}"),
        ("math-sum", "{op='math', from=['a', 'b', 0.2], weights=[1, -0.4, 1]}"),
    ] {
        // Gradients are cheap inputs, so that the sum is a large part of the measured time.
        let inputs = "{op='gradient', id='a', into='a', rows=[0, 1023]}, \
                      {op='gradient', id='b', into='b', kind='across', columns=[0, 65535]}";
        let text = format!("size=['endless', 'endless']\nkeep=['height']\nstep=[{inputs}, {step}]");
        let generator = Generator::new(&text.parse::<Recipe>().unwrap()).unwrap();
        benchmark_windows(criterion, name, &generator, [1024; 2]);
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    for run_group in [
        benchmark_automata,
        benchmark_regions,
        benchmark_caves,
        benchmark_geography,
        benchmark_carving,
        benchmark_dungeons,
        benchmark_paths,
        benchmark_noise,
        benchmark_sums,
        benchmark_flow,
    ] {
        run_group(&mut criterion);
    }
    criterion.final_summary();
}
