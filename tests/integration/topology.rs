//! Tests that compare region labelling, culling and tunnels with naive reference implementations.

use std::collections::VecDeque;

use delvegen::topology::{
    Adjacency, RegionCounter, Regions, TunnelShape, connect_regions, flood_fill, keep_largest_region,
    remove_small_regions,
};
use delvegen::{BitPlane, Rect};
use rand::RngExt;

use crate::common::*;

fn rasterize_regions<'a>(rect: Rect, regions: impl IntoIterator<Item = &'a Vec<(i64, i64)>>) -> BitPlane {
    let mut plane = BitPlane::new(rect).unwrap();
    for &(x, y) in regions.into_iter().flatten() {
        plane.set(x, y, true);
    }
    plane
}

#[test]
fn region_labels_areas_and_bounds_match_flood_fill() {
    let mut rng = create_rng(1);
    let mut regions = Regions::default();
    for_each_simd_level(|| {
        for _ in 0..150 {
            let plane = generate_random_plane(&mut rng);
            for (adjacency, offsets) in
                [(Adjacency::Four, &NEIGHBORS_4[..]), (Adjacency::Eight, &NEIGHBORS_8[..])]
            {
                regions.label_plane(&plane, adjacency);
                let expected = find_regions_by_flood_fill(&plane, offsets);
                assert_eq!(regions.len(), expected.len());
                for (index, (region, members)) in regions.iter().zip(&expected).enumerate() {
                    let get_range = |axis: fn(&(i64, i64)) -> i64| {
                        members.iter().map(axis).min().unwrap()..members.iter().map(axis).max().unwrap() + 1
                    };
                    assert_eq!(
                        (region.bounds.xs(), region.bounds.ys()),
                        (get_range(|cell| cell.0), get_range(|cell| cell.1))
                    );
                    assert_eq!(region.area, members.len() as u64);
                    assert!(members.iter().all(|&(x, y)| regions.get_region_at(x, y) == Some(index)));
                }
                for ((x, y), label) in iter_cells(plane.rect()).zip(regions.to_label_image()) {
                    assert_eq!(label != 0, plane.get(x, y));
                    assert_eq!(label, regions.get_region_at(x, y).map_or(0, |region| region as u32 + 1));
                }
            }
        }
    });
}

#[test]
fn cull_keep_largest_and_flood_match_flood_fill() {
    let mut rng = create_rng(2);
    for_each_simd_level(|| {
        for _ in 0..200 {
            let plane = generate_random_plane(&mut rng);
            let rect = plane.rect();
            let regions = find_regions_by_flood_fill(&plane, &NEIGHBORS_4);
            for min_area in [0, 2, 5, 6, 13, 14, 41, 42, 300] {
                let mut culled = plane.clone();
                remove_small_regions(&mut culled, min_area as u64);
                assert_eq!(
                    culled,
                    rasterize_regions(rect, regions.iter().filter(|region| region.len() >= min_area)),
                    "{min_area}"
                );
            }
            let mut largest = plane.clone();
            keep_largest_region(&mut largest);
            assert_eq!(
                largest,
                rasterize_regions(rect, regions.iter().rev().max_by_key(|region| region.len()))
            );
            let start = (rng.random_range(rect.xs()), rng.random_range(rect.ys()));
            let reached = flood_fill(&plane, start.0, start.1, Adjacency::Four);
            assert_eq!(
                reached,
                rasterize_regions(rect, regions.iter().find(|region| region.contains(&start)))
            );
        }
    });
}

#[test]
fn banded_region_count_matches_flood_fill() {
    let mut rng = create_rng(3);
    for _ in 0..300 {
        let plane = generate_random_plane(&mut rng);
        let bands = plane.rect().tiles(plane.rect().width(), rng.random_range(1..8));
        let bands: Vec<RegionCounter> =
            bands.map(|band| RegionCounter::from_band(&plane.crop_to_rect(band).unwrap())).collect();
        let downward = bands.iter().cloned().fold(RegionCounter::default(), RegionCounter::append_band);
        let upward = bands.into_iter().rev().reduce(|below, above| above.append_band(below)).unwrap();
        for counter in [downward, upward] {
            assert_eq!((counter.regions, counter.floor_cells), (count_regions(&plane) as u64, plane.count()));
        }
    }
}

/// Returns the number of wall cells on a minimum spanning tree of `regions`. A multi-source breadth-first
/// search finds the candidate edges, and Kruskal's algorithm selects the tree edges.
fn compute_spanning_tree_length(rect: Rect, regions: &[Vec<(i64, i64)>]) -> u64 {
    let get_index =
        |(x, y): (i64, i64)| ((y - rect.ys().start) * rect.width() as i64 + x - rect.xs().start) as usize;
    let mut nearest_regions = vec![None; rect.count_cells() as usize];
    let mut edges = Vec::new();
    let mut queue = VecDeque::new();
    for (region, cells) in regions.iter().enumerate() {
        for &cell in cells {
            nearest_regions[get_index(cell)] = Some((region, 0));
        }
        queue.extend(cells.iter().map(|&cell| (cell, region, 0)));
    }
    while let Some(((x, y), region, distance)) = queue.pop_front() {
        for neighbor in
            NEIGHBORS_4.map(|(dx, dy)| (x + dx, y + dy)).into_iter().filter(|&(x, y)| rect.contains(x, y))
        {
            if let Some((other, other_distance)) = nearest_regions[get_index(neighbor)] {
                if other != region {
                    edges.push((region, other, distance + other_distance));
                }
            } else {
                nearest_regions[get_index(neighbor)] = Some((region, distance + 1));
                queue.push_back((neighbor, region, distance + 1));
            }
        }
    }
    pathfinding::prelude::kruskal_indices(regions.len(), edges).map(|(_, _, distance)| distance).sum()
}

#[test]
fn straight_tunnels_form_minimum_spanning_tree() {
    let mut rng = create_rng(4);
    let mut total_dug_count = 0;
    let mut total_tree_length = 0;
    for_each_simd_level(|| {
        for iteration in 0..100 {
            let rect = Rect::new(-30, 7, rng.random_range(1..400), rng.random_range(1..200));
            let mut plane = BitPlane::new(rect).unwrap();
            for _ in 0..2 + iteration % 4 * 6 {
                let (x, y) = (rng.random_range(rect.xs()), rng.random_range(rect.ys()));
                for (x, y) in iter_cells(Rect::new(x, y, rng.random_range(1..7), rng.random_range(1..7))) {
                    plane.set(x, y, true);
                }
            }
            let regions = find_regions_by_flood_fill(&plane, &NEIGHBORS_4);
            let region_count = regions.len();
            let initial_floor_count = plane.count();
            let tree_length = compute_spanning_tree_length(rect, &regions);
            connect_regions(&mut plane, 1, TunnelShape::Straight);
            assert_eq!(count_regions(&plane), 1);
            // Intersecting tunnels have common cells, so the dug cell count can be less than `tree_length`.
            assert!(
                plane.count() - initial_floor_count == tree_length
                    || region_count > 2 && plane.count() - initial_floor_count < tree_length
            );
            total_dug_count += plane.count() - initial_floor_count;
            total_tree_length += tree_length;
        }
    });
    assert!(total_dug_count * 100 > total_tree_length * 95);
}

#[test]
fn caves_and_white_noise_are_connected_by_minimum_spanning_tree() {
    let mut rng = create_rng(6);
    for seed in get_sweep_seeds(40).take(400) {
        let (wall, iterations) = [(0.3, 0), (0.55, 0), (0.4, 1), (0.45, 5), (0.48, 5)][seed as usize % 5];
        let width = [128, 191, 256, 511, 512, 600][rng.random_range(0..6)];
        let rect = Rect::new(rng.random_range(-99..99), -70, width, rng.random_range(128..170));
        let steps =
            format!("step = [{{op='fill', wall={wall}}}, {{op='automaton', iterations={iterations}}}]");
        let plane = create_generator(&steps, &[]).window(seed, rect).unwrap().floor().unwrap().clone();
        let tree_length =
            compute_spanning_tree_length(rect, &find_regions_by_flood_fill(&plane, &NEIGHBORS_4));
        let mut results = Vec::new();
        for_each_simd_level(|| {
            results.push(plane.clone());
            connect_regions(results.last_mut().unwrap(), 1, TunnelShape::Straight);
        });
        let dug_count = results[0].count() - plane.count();
        assert!(results.iter().all(|connected| *connected == results[0]) && count_regions(&results[0]) == 1);
        assert!(
            dug_count <= tree_length && 3 * dug_count >= 2 * tree_length,
            "seed {seed}: dug {dug_count} cells, but the spanning tree length is {tree_length}"
        );
    }
}

/// The plane has over 65,536 runs, so its regions are saved as bitmaps before the searches.
#[test]
fn a_large_cave_is_connected_by_a_minimum_spanning_tree() {
    let rect = Rect::new(-11, 5, 1300, 1000);
    let generator = create_generator("step = [{op='fill', wall=0.52}, {op='automaton', iterations=3}]", &[]);
    let mut plane = generator.window(1, rect).unwrap().floor().unwrap().clone();
    assert!(plane.cells().filter(|cell| !plane.get(cell.x - 1, cell.y)).count() > 1 << 16);
    let tree_length = compute_spanning_tree_length(rect, &find_regions_by_flood_fill(&plane, &NEIGHBORS_4));
    let initial_floor_count = plane.count();
    connect_regions(&mut plane, 1, TunnelShape::Straight);
    let dug_count = plane.count() - initial_floor_count;
    assert_eq!(count_regions(&plane), 1);
    assert!(
        dug_count <= tree_length && 100 * dug_count >= 95 * tree_length,
        "dug {dug_count} cells, but the spanning tree length is {tree_length}"
    );
}

#[test]
fn connect_produces_one_region_and_preserves_floor() {
    let mut rng = create_rng(5);
    for seed in 0..200 {
        let plane = generate_random_plane(&mut rng);
        for tunnels in [TunnelShape::Winding, TunnelShape::Straight] {
            let mut connected = plane.clone();
            connect_regions(&mut connected, seed, tunnels);
            assert_eq!(count_regions(&connected), usize::from(plane.count() > 0));
            assert!(iter_cells(plane.rect()).all(|(x, y)| connected.get(x, y) || !plane.get(x, y)));
        }
    }
}

#[test]
fn connect_produces_one_region_at_maximum_coordinate() {
    let mut plane = BitPlane::from_fn(Rect::new((1 << 62) - 129, 0, 128, 128), |x, _| x % 50 != 0).unwrap();
    connect_regions(&mut plane, 1, TunnelShape::Straight);
    assert_eq!(count_regions(&plane), 1);
}

#[test]
fn winding_tunnels_have_no_long_straight_runs() {
    let rect = Rect::new(0, 0, 300, 200);
    for seed in 0..50 {
        let mut plane = BitPlane::from_fn(rect, |x, y| y == 100 && (x == 20 || x == 280)).unwrap();
        connect_regions(&mut plane, seed, TunnelShape::Winding);
        let longest_run = plane.to_string().split(['#', '\n']).map(str::len).max().unwrap();
        assert!(longest_run <= 24, "the longest straight run has {longest_run} cells, expected at most 24");
        assert!(plane.count() < 260 * 5);
    }
}

#[test]
fn concentric_rings_do_not_overflow_stack() {
    let side = 1001;
    let get_ring_index = |x: i64, y: i64| x.min(y).min(side - 1 - x).min(side - 1 - y);
    let mut rings =
        BitPlane::from_fn(Rect::new(0, 0, side as u64, side as u64), |x, y| get_ring_index(x, y) % 2 == 0)
            .unwrap();
    let initial_floor_count = rings.count();
    assert_eq!(Regions::of(&rings, Adjacency::Eight).len(), 251);
    connect_regions(&mut rings, 1, TunnelShape::Straight);
    assert_eq!((count_regions(&rings), rings.count() - initial_floor_count), (1, 250));
}
