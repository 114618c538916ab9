//! Tests that rendering small maps and steady-state streaming do not allocate after warm-up.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use delvegen::features::Autotiling;
use delvegen::live::{Channel, LiveWorld, Options};
use delvegen::{Generator, Recipe, Rect};

thread_local! {
    static ALLOCATION_COUNT: Cell<u64> = const { Cell::new(0) };
}

struct CountingAllocator;

// SAFETY: every call is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        // SAFETY: the caller upholds the `GlobalAlloc` contract, which `System` also requires.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the `GlobalAlloc` contract, which `System` also requires.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn renderer_does_not_allocate_after_warm_up() {
    for preset in ["cave", "terrain", "bsp"] {
        let mut recipe = Recipe::preset(preset).unwrap();
        recipe.features = false;
        let mut renderer = Generator::new(&recipe).unwrap().renderer();
        let mut count_allocations = || {
            let initial_count = ALLOCATION_COUNT.get();
            for seed in 0..200 {
                assert!(renderer.generate(seed).is_ok());
            }
            ALLOCATION_COUNT.get() - initial_count
        };
        let allocation_counts: Vec<u64> = (0..4).map(|_| count_allocations()).collect();
        assert!(
            allocation_counts[0] > 0 && allocation_counts[3] == 0,
            "{preset}: expected no allocations after warm-up; counts per run: {allocation_counts:?}"
        );
    }
}

#[test]
fn steady_state_streaming_does_not_allocate_on_host_thread() {
    for preset in ["mine-world", "dungeon-world"] {
        let options = Options { budget: 8 << 20, ..Options::default() };
        let mut world = LiveWorld::new(&Recipe::preset(preset).unwrap(), 1, options).unwrap();
        let mut chunks = Vec::with_capacity(1 << 12);
        let mut bytes = [0; 256];
        let mut chunk_count = 0;
        let mut count_allocations = |frames: std::ops::Range<i64>| {
            let initial_count = ALLOCATION_COUNT.get();
            for frame in frames {
                world.set_view(Rect::new(64 * frame, -100, 400, 300)).unwrap();
                while world.work(0) {
                    std::thread::yield_now();
                }
                chunks.extend_from_slice(world.poll().unwrap().arrived);
                for chunk in chunks.drain(..) {
                    world.fill(chunk.rect, Channel::Material, &mut bytes).unwrap();
                    world.fill(chunk.rect, Channel::Mask(Autotiling::Blob), &mut bytes).unwrap();
                    chunk_count += 1;
                }
            }
            ALLOCATION_COUNT.get() - initial_count
        };
        let allocation_counts = [count_allocations(0..400), count_allocations(400..800)];
        assert!(
            allocation_counts[0] > 0 && allocation_counts[1] == 0,
            "{preset}: expected no allocations after warm-up; counts per run: {allocation_counts:?}"
        );
        assert!(chunk_count > 50_000 && world.counters().evicted > 100 && world.counters().waits == 0);
    }
}
