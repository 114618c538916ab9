//! Tests that memory use is proportional to the rooms and packed planes of a map, and that a failed
//! allocation returns an error.
#![allow(unsafe_code)]

#[path = "integration/common/mod.rs"]
mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use common::create_generator;
use delvegen::{BitPlane, CoreError, Error, ErrorKind, Field, MemoryError, Rect};

static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
static LIMIT_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
/// Serializes the tests, because `LIMIT_BYTES` applies to the entire process.
static TEST_LOCK: Mutex<()> = Mutex::new(());

struct LimitedAllocator;

// SAFETY: every call either fails or is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for LimitedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let add_size = |bytes: usize| {
            bytes.checked_add(layout.size()).filter(|&total| total <= LIMIT_BYTES.load(Ordering::Relaxed))
        };
        if ALLOCATED_BYTES.try_update(Ordering::Relaxed, Ordering::Relaxed, add_size).is_err() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller upholds the `GlobalAlloc` contract, which `System` also requires.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller upholds the `GlobalAlloc` contract, which `System` also requires.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: LimitedAllocator = LimitedAllocator;

/// Runs `work` on a new thread, which has no scratch buffers, with an allocation limit of `mebibytes` MiB
/// above the current usage.
fn run_with_limit<T: Send>(mebibytes: usize, work: impl FnOnce() -> T + Send) -> T {
    LIMIT_BYTES.store(ALLOCATED_BYTES.load(Ordering::Relaxed) + (mebibytes << 20), Ordering::Relaxed);
    let result = std::thread::scope(|scope| scope.spawn(work).join());
    LIMIT_BYTES.store(usize::MAX, Ordering::Relaxed);
    result.unwrap()
}

#[test]
fn sparse_large_map_uses_under_4_bytes_per_cell() {
    let _lock = TEST_LOCK.lock();
    let generator = create_generator("rooms", &["size=8192x8192"]);
    let map = run_with_limit(4 * 64, || generator.window(1, Rect::new(0, 0, 64, 64)));
    assert_eq!(map.unwrap().rect().count_cells(), 64 * 64);
}

#[test]
fn allocation_failure_returns_error_and_retry_gives_identical_map() {
    let _lock = TEST_LOCK.lock();
    let fallback =
        "size=[4096, 4096]\nstep=[{op='fill', wall=0.5}, {op='keep_largest'}]\nfallback={recipe='cave-open'}";
    for (generator, side) in [
        (create_generator("dungeon", &["size=2200x2200"]), 2200),
        (create_generator("dungeon-world", &[]), 2048),
        (create_generator("cave-world", &[]), 16384),
        (create_generator("terrain-world", &[]).select_layer("height").unwrap(), 4096),
        (create_generator("maze", &["size=4097x4097"]), 4097),
        (create_generator(fallback, &[]), 4096),
    ] {
        let window = Rect::new(0, 0, side, side);
        let mut renderer = generator.renderer();
        let expected = generator.window(1, window).unwrap();
        let mut limit_mebibytes = 4;
        while let Err(error) = run_with_limit(limit_mebibytes, || renderer.window(1, window).map(drop)) {
            assert!(
                matches!(error, Error::Memory(MemoryError::OutOfMemory { .. }))
                    && error.kind() == ErrorKind::TooLarge,
                "expected `MemoryError::OutOfMemory` with kind `TooLarge`, got: {error}"
            );
            limit_mebibytes += limit_mebibytes / 4;
            assert!(
                limit_mebibytes < 1024,
                "`limit_mebibytes` = {limit_mebibytes}, expected less than 1024 for {generator:?}"
            );
        }
        let map = renderer.window(1, window).unwrap();
        assert!(
            limit_mebibytes > 4 && *map == expected && map.report() == expected.report(),
            "expected an allocation failure at 4 MiB, then an identical map and report, for {generator:?}"
        );
    }
    let rect = Rect::new(0, 0, 16384, 16384);
    assert!(matches!(
        run_with_limit(16, || BitPlane::new(rect)),
        Err(CoreError::Memory(MemoryError::OutOfMemory { .. }))
    ));
    assert!(matches!(
        run_with_limit(512, || Field::new(rect)),
        Err(CoreError::Memory(MemoryError::OutOfMemory { .. }))
    ));
}

/// Above 2^22 cells, distances are computed without a distance array. The expected values are those of
/// version 0.1.0.
#[test]
fn large_map_distances_match_released_values() {
    let _lock = TEST_LOCK.lock();
    let steps = "{op='rooms', count=300}, {op='link', loops=40}, {op='corridors'}, {op='spawn', place='far', count=3}";
    let map = create_generator(&format!("size=[2100, 2100]\nstep=[{steps}]"), &[]).generate(1).unwrap();
    let positions: Vec<_> =
        map.features().entities.iter().map(|entity| (entity.position.x, entity.position.y)).collect();
    assert_eq!(positions, [(91, 74), (92, 74), (93, 74)]);
    assert_eq!(map.features().rooms.iter().map(|room| room.distance.unwrap()).sum::<u32>(), 767_681);
}
