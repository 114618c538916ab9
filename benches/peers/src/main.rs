//! Prints a peer library's throughput in cells per second for the job in the first argument, such as
//! `perlin-0.05-256`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use mapgen::{BspInterior, MapBuilder, NearestCorridors};
use quick_noise::{BatchNoise, Cellular, Fbm, Grid, Perlin, Simplex, Value};
use rand::SeedableRng;
use rand::rngs::StdRng;
use terrain_forge::Algorithm;
use terrain_forge::algorithms::{Bsp, DrunkardWalk, Maze, SimpleRooms};

/// Returns the median cells per second over 9 samples of `job`, which receives the iteration index.
fn measure_throughput(cell_count: usize, mut job: impl FnMut(usize)) -> f64 {
    let mut iteration = 0;
    let mut measure_sample = || {
        let start = Instant::now();
        let first_iteration = iteration;
        while start.elapsed() < Duration::from_millis(40) {
            for _ in 0..=(iteration - first_iteration) / 16 {
                iteration += 1;
                job(iteration);
            }
        }
        ((iteration - first_iteration) * cell_count) as f64 / start.elapsed().as_secs_f64()
    };
    let mut rates: Vec<f64> = (0..9).map(|_| measure_sample()).collect();
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

fn fill_noise(noise_kind: &str, grid: Grid<2>, frequency: f32, values: &mut [f32]) {
    macro_rules! grid {
        ($kind:ty) => {
            grid.builder::<Fbm, $kind>().octaves(4).frequency(frequency)
        };
    }
    macro_rules! batch {
        ($kind:ty) => {
            BatchNoise::<2, Fbm, $kind>::builder(grid.x_iter(), grid.y_iter()).octaves(4).frequency(frequency)
        };
    }
    match noise_kind {
        "perlin" => grid!(Perlin).fill(values),
        "value" => grid!(Value).fill(values),
        "cellular" => grid!(Cellular).fill(values),
        "cellular batch" => batch!(Cellular).fill(values),
        "simplex" => batch!(Simplex).fill(values),
        "warped" => {
            let [x, y] = [1, 2].map(|seed| grid!(Perlin).seed(seed).into_iter());
            grid.warp_builder::<Fbm, Perlin>(20.0, x, y).octaves(4).frequency(frequency).fill(values);
        }
        _ => panic!("unknown noise kind `{noise_kind}`: no peer benchmark implements it"),
    }
}

/// Returns the highest throughput among filling the square in one call, in 512 KiB strips and in 128 KiB
/// strips.
fn benchmark_noise(noise_kind: &str, frequency: f32, side: usize) -> f64 {
    let mut buffer = vec![0.0; side * side + 16];
    let start = buffer.as_ptr().align_offset(64);
    let mut values = &mut buffer[start..][..side * side];
    let mut strip_heights =
        [usize::MAX, 1 << 17, 1 << 15].map(|cell_count| side.min(cell_count / side)).to_vec();
    strip_heights.dedup();
    let measure_strips = |rows: usize| {
        measure_throughput(side * side, |iteration| {
            for (strip, values) in black_box(&mut values).chunks_mut(side * rows).enumerate() {
                let (x, y) = (iteration % 64 * side, iteration / 64 % 64 * side + strip * rows);
                fill_noise(
                    noise_kind,
                    Grid::<2>::new(side, rows).sample_position(x as f64, y as f64),
                    frequency,
                    values,
                );
            }
        })
    };
    strip_heights.into_iter().map(measure_strips).fold(0.0, f64::max)
}

fn benchmark_terrain_forge(algorithm: impl Algorithm) -> f64 {
    let mut grid = terrain_forge::Grid::new(80, 60);
    measure_throughput(80 * 60, |seed| {
        grid.fill(terrain_forge::Tile::Wall);
        algorithm.generate(black_box(&mut grid), seed as u64);
    })
}

fn benchmark_mapgen(builder: &mut MapBuilder) -> f64 {
    let mut rng = StdRng::seed_from_u64(1);
    measure_throughput(80 * 60, |_| _ = black_box(builder.build_with_rng(&mut rng)))
}

/// Benchmarks distance maps on the caves that delvegen's benchmark uses. Reads them from standard input as text
/// grids separated by blank lines.
fn benchmark_distances(width: usize, height: usize) -> f64 {
    let text = std::io::read_to_string(std::io::stdin()).unwrap();
    let parse_cave = |cave: &str| {
        let mut grid = terrain_forge::Grid::new(width, height);
        let floor: Vec<_> =
            cave.match_indices('.').map(|(offset, _)| (offset % (width + 1), offset / (width + 1))).collect();
        for &(x, y) in &floor {
            assert!(grid.set(x as i32, y as i32, terrain_forge::Tile::Floor));
        }
        (grid, floor[0])
    };
    let caves: Vec<_> = text.split("\n\n").map(parse_cave).collect();
    measure_throughput(width * height, |iteration| {
        let (grid, source) = &caves[iteration % caves.len()];
        black_box(terrain_forge::effects::dijkstra_map(grid, &[*source]));
    })
}

fn main() {
    let job = std::env::args().nth(1).expect("expected a job name as the first argument");
    let rate = match job.split('-').collect::<Vec<_>>()[..] {
        ["walker", "80x60"] => benchmark_terrain_forge(DrunkardWalk::default()),
        ["maze", "80x60"] => benchmark_terrain_forge(Maze::default()),
        ["bsp", "16"] => benchmark_terrain_forge(Bsp::default()),
        ["rooms", "10"] => benchmark_terrain_forge(SimpleRooms::default()),
        ["bsp", "35"] => benchmark_mapgen(MapBuilder::new(80, 60).with(BspInterior::new())),
        ["rooms", "16"] => benchmark_mapgen(
            MapBuilder::new(80, 60).with(mapgen::SimpleRooms::new()).with(NearestCorridors::new()),
        ),
        ["distance", "80x60"] => benchmark_distances(80, 60),
        ["distance", "1024x1024"] => benchmark_distances(1024, 1024),
        [kind, frequency, side] => {
            let measure_kind =
                |noise_kind| benchmark_noise(noise_kind, frequency.parse().unwrap(), side.parse().unwrap());
            if kind == "cellular" {
                measure_kind(kind).max(measure_kind("cellular batch"))
            } else {
                measure_kind(kind)
            }
        }
        _ => panic!("unknown job `{job}`: no peer benchmark implements it"),
    };
    println!("{rate}");
}
