//! Implements the benchmark jobs of `run.py` in Rust.

use std::hint::black_box;
use std::time::Instant;

use delvegen::{Batch, Generator, Rect};

fn print_job_timing(job_name: &str, round_count: u64, iteration_count: u64, mut operation: impl FnMut(u64)) {
    let measure_round = |round: u64| {
        let start = Instant::now();
        (round * iteration_count..(round + 1) * iteration_count).for_each(&mut operation);
        start.elapsed().as_secs_f64() / iteration_count as f64
    };
    println!("{job_name} {}", (0..round_count).map(measure_round).fold(f64::INFINITY, f64::min));
}

fn main() -> delvegen::Result<()> {
    let (cave, window) = (Generator::preset("cave")?, Rect::new(-2000, -2000, 4096, 4096));
    let (mut maps, mut windows) = (cave.renderer(), Generator::preset("cave-world")?.renderer());
    let mut cells = vec![0; 4096 * 4096];
    print_job_timing("map", 20, 2000, |seed| _ = black_box(maps.generate(seed).unwrap()));
    print_job_timing("batch", 20, 1, |seed| Batch::new(seed, 2000).fill_buffer(&cave, &mut cells).unwrap());
    print_job_timing("window", 20, 1, |seed| _ = black_box(windows.window(seed, window).unwrap()));
    Ok(())
}
