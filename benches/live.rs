//! Benchmarks the calls on the host thread while a 1920x1080 view moves 64 cells per frame, and benchmarks
//! `LiveWorld::blast`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use delvegen::features::Autotiling;
use delvegen::live::{Channel, LiveWorld, Options};
use delvegen::{Point, Recipe, Rect, Result};

/// Each frame loads 288 new chunks, so `FRAME_COUNT` frames load over a million chunks.
const FRAME_COUNT: i64 = 3600;
const FRAME_DURATION: Duration = Duration::from_micros(4167);
const MASK_CHANNEL: Channel = Channel::Mask(Autotiling::Blob);

fn main() -> Result<()> {
    println!("| world | job | median, us | 99th percentile, us | notes |\n| --- | --- | --: | --: | --- |");
    for preset in ["cave-world", "mine-world", "dungeon-world"] {
        let mut world = LiveWorld::new(&Recipe::preset(preset)?, 1, Options::default())?;
        benchmark_streaming(preset, &mut world)?;
        benchmark_blasts(preset, &mut world, "blast that destroys", 1000)?;
        benchmark_blasts(preset, &mut world, "blast that cracks", 30)?;
    }
    Ok(())
}

fn print_result_row(preset: &str, label: &str, mut times: Vec<Duration>, notes: &str) {
    times.sort();
    let [median, percentile_99] =
        [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6);
    println!("| `{preset}` | {label} | {median:.1} | {percentile_99:.1} | {notes} |");
}

/// Measures the streaming calls for `FRAME_COUNT` frames at 240 frames per second.
fn benchmark_streaming(preset: &str, world: &mut LiveWorld) -> Result<()> {
    let mut poll_times = Vec::new();
    let mut frame_times = Vec::new();
    let mut chunks = Vec::new();
    let mut bytes = [0; 256];
    let mut chunk_count = 0;
    let mut peak_bytes = 0;
    for frame in 0..FRAME_COUNT {
        let start = Instant::now();
        world.set_view(Rect::new(64 * frame, -540, 1920, 1080))?;
        chunks.extend_from_slice(world.poll()?.arrived);
        poll_times.push(start.elapsed());
        chunk_count += chunks.len();
        for chunk in chunks.drain(..) {
            world.fill(chunk.rect, Channel::Material, black_box(&mut bytes))?;
        }
        frame_times.push(start.elapsed());
        let counters = world.counters();
        peak_bytes = peak_bytes.max(counters.block_bytes + counters.sector_bytes);
        std::thread::sleep(FRAME_DURATION.saturating_sub(start.elapsed()));
    }
    assert!(peak_bytes <= Options::default().budget);
    let notes = format!("{chunk_count} chunks, in at most {:.1} MiB", peak_bytes as f64 / f64::from(1 << 20));
    print_result_row(preset, "`set_view` and `poll`", poll_times, &notes);
    print_result_row(preset, "those, and `fill` of each new chunk", frame_times, "");
    Ok(())
}

/// Measures blasts at distinct positions, including the autotile masks of their dirty rectangles.
fn benchmark_blasts(preset: &str, world: &mut LiveWorld, label: &str, amount: i64) -> Result<()> {
    let view = Rect::new(-1000, 2000 * amount, 1920, 1080);
    world.set_view(view)?;
    while world.work(0) {}
    let mut times = Vec::new();
    let mut rects = Vec::new();
    let mut bytes = [0; 256];
    let mut changed_count = 0;
    for (x, y) in view.ys().step_by(23).flat_map(|y| view.xs().step_by(23).map(move |x| (x, y))) {
        let start = Instant::now();
        world.blast(Point::new(x, y), 10, amount)?;
        let dirty = world.take_dirty();
        changed_count += dirty.cells.len();
        rects.extend_from_slice(dirty.rects);
        for rect in rects.drain(..) {
            world.fill(rect, MASK_CHANNEL, black_box(&mut bytes))?;
        }
        times.push(start.elapsed());
    }
    let notes = format!("{} cells each", changed_count / times.len());
    print_result_row(preset, label, times, &notes);
    Ok(())
}
