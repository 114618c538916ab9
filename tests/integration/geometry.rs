//! Tests that rectangles and outlines rasterize back to their source plane.

use std::collections::{BTreeMap, HashMap};

use delvegen::geometry::{self, CoordinateSystem, MarkerKind};
use delvegen::topology::{Adjacency, Regions};
use delvegen::{BitPlane, Generator, Point, Rect};

use crate::common::*;

fn iter_test_planes() -> impl Iterator<Item = BitPlane> {
    let mut rng = create_rng(2);
    let checkerboard_rect = Rect::new(-3, 1 << 60, 70, 9);
    let edge_cases = [
        BitPlane::from_fn(checkerboard_rect, |x, y| (x + y) % 2 == 0).unwrap(),
        parse_plane("..... .###. .#.#. .###. ....."),
        parse_plane("...# .#.. ..#. #..."),
        Generator::preset("maze").unwrap().generate(1).unwrap().floor().unwrap().clone(),
    ];
    edge_cases.into_iter().chain((0..150).map(move |_| generate_random_plane(&mut rng)))
}

#[test]
fn rectangles_partition_floor_and_portals_match_shared_edges() {
    for plane in iter_test_planes() {
        let rectangles = geometry::rectangles(&plane);
        let mut rectangle_indices = HashMap::new();
        for (index, &rect) in rectangles.iter().enumerate() {
            assert!(
                !rect.is_empty()
                    && iter_cells(rect)
                        .all(|(x, y)| plane.get(x, y) && rectangle_indices.insert((x, y), index).is_none())
            );
        }
        assert_eq!(rectangle_indices.len() as u64, plane.count());

        let mut shared_edges = BTreeMap::new();
        for ((&(x, y), &from), (dx, dy)) in
            rectangle_indices.iter().flat_map(|cell| [(cell, (1, 0)), (cell, (0, 1))])
        {
            if let Some(&to) = rectangle_indices.get(&(x + dx, y + dy)).filter(|&&to| to != from) {
                let (start, end) = (Point::new(x + dx, y + dy), Point::new(x + 1, y + 1));
                let endpoints = shared_edges.entry([from, to]).or_insert([start, end]);
                *endpoints = [endpoints[0].min(start), endpoints[1].max(end)];
            }
        }
        let mut portals: Vec<_> = geometry::find_portals(&rectangles)
            .into_iter()
            .map(|portal| (portal.rect_indices, portal.endpoints))
            .collect();
        portals.sort();
        assert_eq!(portals, Vec::from_iter(shared_edges));
    }
}

#[test]
fn rectangles_merge_adjacent_cells() {
    assert_eq!(geometry::rectangles(&parse_plane("#...# #...# #...#")), [Rect::new(1, 0, 3, 3)]);
    let mut walls = Generator::preset("cave").unwrap().generate(1).unwrap().floor().unwrap().clone();
    walls.invert();
    assert!(geometry::rectangles(&walls).len() * 8 < walls.count() as usize);
}

#[test]
fn outlines_enclose_exactly_their_region() {
    for plane in iter_test_planes() {
        let outlines = geometry::trace_outlines(&plane);
        let regions = Regions::of(&plane, Adjacency::Four);
        assert_eq!(outlines.len(), regions.len());
        for (region, outline) in outlines.iter().enumerate() {
            // For each row, the x coordinate of each edge crossing, with 1 for an entry and -1 for an exit.
            let mut crossings: BTreeMap<i64, BTreeMap<i64, i64>> = BTreeMap::new();
            for (index, ring) in [&outline.outer].into_iter().chain(&outline.holes).enumerate() {
                let mut area = 0;
                for vertex_index in 0..ring.len() {
                    let [a, b, c] = [0, 1, 2].map(|offset| ring[(vertex_index + offset) % ring.len()]);
                    assert!(
                        (a.x == b.x) != (a.y == b.y) && (a.x == b.x) != (b.x == c.x),
                        "expected axis-aligned edges that change direction at vertex {b:?}"
                    );
                    area += (a.x - ring[0].x) * (b.y - a.y);
                    for y in a.y.min(b.y)..a.y.max(b.y) {
                        assert!(crossings.entry(y).or_default().insert(a.x, (a.y - b.y).signum()).is_none());
                    }
                }
                assert_eq!(area > 0, index == 0);
            }
            let mut filled_count = 0;
            for (y, row) in crossings {
                for pair in Vec::from_iter(row).chunks(2) {
                    assert_eq!((pair[0].1, pair[1].1), (1, -1));
                    assert!((pair[0].0..pair[1].0).all(|x| regions.get_region_at(x, y) == Some(region)));
                    filled_count += (pair[1].0 - pair[0].0) as u64;
                }
            }
            assert_eq!(filled_count, regions.iter().nth(region).unwrap().area);
        }
    }
}

#[test]
fn units_apply_scale_and_y_flip() {
    let rect = Rect::new(1, 2, 3, 1);
    let y_up_units = CoordinateSystem { cell_size: 0.5, y_up_from: Some(10) };
    assert_eq!(
        (
            y_up_units.convert_rect(rect),
            y_up_units.compute_center(rect),
            y_up_units.convert_point(rect.get_origin())
        ),
        ([0.5, 3.5, 1.5, 0.5], [1.25, 3.75], [0.5, 4.0])
    );
    assert_eq!(CoordinateSystem::default().convert_rect(rect), [1.0, 2.0, 3.0, 1.0]);
    assert!(CoordinateSystem::default().validate_window(Rect::new(1 << 60, 0, 1, 1)).is_err());
    assert!(CoordinateSystem { cell_size: f64::NAN, ..y_up_units }.validate_window(rect).is_err());
}

#[test]
fn door_and_shelf_markers_have_correct_rotation() {
    let map = Generator::preset("dungeon").unwrap().generate(1).unwrap();
    let markers = geometry::collect_markers(&map).unwrap();
    let features = map.features();
    assert_eq!(markers.len(), features.doors.len() + features.entities.len());
    for marker in &markers {
        let ((dx, dy), position) = (
            [(0, -1), (1, 0), (0, 1), (-1, 0)][marker.get_rotation_degrees() as usize / 90],
            marker.cells.get_origin(),
        );
        let material_behind =
            &map.materials("cells").unwrap().get_material(position.x - dx, position.y - dy).unwrap().name;
        match marker.kind {
            MarkerKind::Door(door) => {
                assert!(
                    features.find_room(door.room).unwrap().bounds.contains(position.x - dx, position.y - dy)
                )
            }
            MarkerKind::Entity(entity) => assert!(entity.prefab.kind != "shelf" || material_behind == "wall"),
        }
    }
}
