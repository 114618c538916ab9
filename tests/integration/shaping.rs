//! Tests that compare the steps that transform planes and fields with naive reference implementations.

use delvegen::{BitPlane, Generator, Map, Rect};

use crate::common::*;

/// Returns the floor after the steps in `start`, and the floor after `start` followed by `steps`. The map is
/// bounded, so the comparison includes its edges.
fn generate_floors_before_and_after(start: &str, steps: &str, seed: u64) -> (BitPlane, BitPlane) {
    let generate_with_steps = |steps: &str| {
        generate_floor(&create_generator(&format!("size = [130, 47]\nstep = [{steps}]"), &[]), seed)
    };
    (generate_with_steps(start), generate_with_steps(&format!("{start}, {steps}")))
}

fn generate_layers(steps: &str, keep: &[&str]) -> Map {
    let mut recipe = load_recipe(&format!("size = [131, 70]\nstep = [{steps}]"), &[]);
    recipe.keep = keep.iter().map(|&name| name.into()).collect();
    Generator::new(&recipe).unwrap().generate(1).unwrap()
}

fn count_neighbors(plane: &BitPlane, x: i64, y: i64, offsets: &[(i64, i64)]) -> usize {
    offsets.iter().filter(|(dx, dy)| plane.get(x + dx, y + dy)).count()
}

const CAVE_STEPS: &str = "{op='fill', wall=0.5}, {op='automaton', iterations=1}";

#[test]
fn morphology_matches_reference_definition() {
    for (shape, radius, max_manhattan_distance) in
        [("square", 1, 2), ("square", 3, 6), ("diamond", 2, 2), ("round", 2, 3), ("round", 0, 0)]
    {
        let brush: Vec<_> =
            iter_cells(Rect::new(-radius, -radius, 2 * radius as u64 + 1, 2 * radius as u64 + 1)).collect();
        let brush: Vec<_> =
            brush.into_iter().filter(|(dx, dy)| dx.abs() + dy.abs() <= max_manhattan_distance).collect();
        for op in ["dilate", "erode", "open", "close"] {
            let (old_floor, new_floor) = generate_floors_before_and_after(
                CAVE_STEPS,
                &format!("{{op='{op}', shape='{shape}', radius={radius}}}"),
                1,
            );
            let has_any_floor = |x: i64, y: i64| count_neighbors(&old_floor, x, y, &brush) > 0;
            let has_only_floor = |x: i64, y: i64| count_neighbors(&old_floor, x, y, &brush) == brush.len();
            let expected = BitPlane::from_fn(old_floor.rect(), |x, y| match op {
                "dilate" => has_any_floor(x, y),
                "erode" => has_only_floor(x, y),
                "open" => brush.iter().any(|(dx, dy)| has_only_floor(x + dx, y + dy)),
                _ => brush.iter().all(|(dx, dy)| has_any_floor(x + dx, y + dy)),
            });
            assert_eq!(new_floor, expected.unwrap(), "{op} {shape} {radius}");
        }
    }
}

#[test]
fn expand_removes_only_exposed_walls_with_given_probability() {
    for (min_neighbors, chance) in [(1, 1.0), (4, 1.0), (8, 1.0), (3, 0.4), (3, 0.0)] {
        let steps = format!("{{op='expand', min_neighbors={min_neighbors}, chance={chance}, iterations=1}}");
        let (old_floor, new_floor) = generate_floors_before_and_after("{op='fill'}", &steps, 2);
        let is_exposed = |&(x, y): &(i64, i64)| {
            !old_floor.get(x, y) && count_neighbors(&old_floor, x, y, &NEIGHBORS_8) >= min_neighbors
        };
        assert!(
            iter_cells(old_floor.rect())
                .all(|(x, y)| new_floor.get(x, y) == old_floor.get(x, y) || is_exposed(&(x, y)))
        );
        let removed_fraction = (new_floor.count() - old_floor.count()) as f64
            / iter_cells(old_floor.rect()).filter(is_exposed).count() as f64;
        assert!(
            (removed_fraction - chance).abs() <= 0.15 * chance * (1.0 - chance),
            "{steps}: `removed_fraction` = {removed_fraction}, expected approximately {chance}"
        );
    }
}

#[test]
fn despeckle_removes_small_interior_wall_regions() {
    for min_area in [2, 5, 40] {
        let (mut old_floor, new_floor) = generate_floors_before_and_after(
            "{op='fill', wall=0.4}",
            &format!("{{op='despeckle', min_area={min_area}}}"),
            3,
        );
        let mut walls = old_floor.clone();
        walls.invert();
        let small_regions =
            find_regions_by_flood_fill(&walls, &NEIGHBORS_4).into_iter().filter(|wall| wall.len() < min_area);
        let interior_regions =
            small_regions.filter(|wall| wall.iter().all(|&(x, y)| Rect::new(1, 1, 128, 45).contains(x, y)));
        for (x, y) in interior_regions.flatten() {
            old_floor.set(x, y, true);
        }
        assert_eq!(new_floor, old_floor);
    }
}

#[test]
fn trim_shortens_dead_ends_and_preserves_region_count() {
    let (old_floor, new_floor) =
        generate_floors_before_and_after("{op='maze'}", "{op='trim', iterations=1}", 4);
    assert_eq!(
        new_floor,
        BitPlane::from_fn(old_floor.rect(), |x, y| old_floor.get(x, y)
            && count_neighbors(&old_floor, x, y, &NEIGHBORS_4) != 1)
        .unwrap()
    );
    let (_, fully_trimmed) = generate_floors_before_and_after(
        "{op='maze', algorithm='kruskal'}",
        "{op='trim', iterations=1000}",
        4,
    );
    assert!((1..=2).contains(&fully_trimmed.count()));
    let (old_floor, new_floor) =
        generate_floors_before_and_after("{op='fill', wall=0.5}", "{op='trim', iterations=30}", 4);
    assert_eq!(count_regions(&new_floor), count_regions(&old_floor));
}

#[test]
fn combine_matches_per_cell_boolean_operations() {
    type BooleanOperator = fn(bool, bool) -> bool;
    let operators: [(&str, BooleanOperator); 4] = [
        ("and", |a, b| a && b),
        ("or", |a, b| a || b),
        ("not", |a, b| !a && !b),
        ("subtract", |a, b| a && !b),
    ];
    for (operator_name, operator) in operators {
        let steps = format!(
            "{{op='fill', into='a'}}, {{op='fill', id='b', into='b'}}, {{op='combine', how='{operator_name}', from=['a', 'b']}}"
        );
        let map = generate_layers(&steps, &["a", "b", "floor"]);
        let [a, b] = ["a", "b"].map(|name| map.plane(name).unwrap());
        assert_eq!(
            map.floor().unwrap(),
            &BitPlane::from_fn(map.rect(), |x, y| operator(a.get(x, y), b.get(x, y))).unwrap()
        );
    }
}

#[test]
fn gradient_math_and_curve_match_formulas() {
    let start = "{op='noise', into='n'}, {op='gradient'}, {op='gradient', id='r', into='r', kind='radial'}";
    type Formula = fn(f32, f32, f32) -> f32;
    let formulas: [(&str, Formula); 8] = [
        ("op='math', from=['depth']", |_, _, y| y / 69.0),
        ("op='math', from=['r']", |_, x, y| (x / 65.0 - 1.0).hypot(y / 34.5 - 1.0).min(1.0)),
        ("op='gradient', kind='across', columns=[100, 20]", |_, x, _| ((100.0 - x) / 80.0).clamp(0.0, 1.0)),
        ("op='math', from=['n', 'depth', 3], weights=[2, -1, 0.5]", |noise, _, y| {
            2.0 * noise - y / 69.0 + 1.5
        }),
        ("op='math', how='product', from=['n', 'depth']", |noise, _, y| noise * y / 69.0),
        ("op='math', how='min', from=['n', 0.45]", |noise, _, _| noise.min(0.45)),
        ("op='math', how='max', from=['n', 'depth']", |noise, _, y| noise.max(y / 69.0)),
        ("op='curve', from='n', points=[[0.4, 0], [0.5, 2], [0.6, 0]]", |noise, _, _| {
            (2.0 - 20.0 * (noise - 0.5).abs()).max(0.0)
        }),
    ];
    for (step, formula) in formulas {
        let map = generate_layers(&format!("{start}, {{{step}, id='last', into='out'}}"), &["n", "out"]);
        for (x, y) in iter_cells(map.rect()) {
            let [noise, actual] = ["n", "out"].map(|name| map.field(name).unwrap().get_value(x, y).unwrap());
            assert!(
                (actual - formula(noise, x as f32, y as f32)).abs() < 1e-5,
                "{step}: the value {actual} at {x},{y} differs from the formula"
            );
        }
    }
}

#[test]
fn threshold_and_fill_accept_field_parameters() {
    let map = generate_layers(
        "{op='noise'}, {op='gradient'}, {op='threshold', wall_above='depth', wall_below=0.45}",
        &["height", "depth", "floor"],
    );
    let get_field_value = |name, x, y| map.field(name).unwrap().get_value(x, y).unwrap();
    let expected = BitPlane::from_fn(map.rect(), |x, y| {
        (0.45..=get_field_value("depth", x, y)).contains(&get_field_value("height", x, y))
    });
    assert_eq!(map.floor().unwrap(), &expected.unwrap());

    let ramp = generate_floor(
        &create_generator("size = [20000, 11]\nstep = [{op='gradient'}, {op='fill', wall='depth'}]", &[]),
        1,
    );
    for (row, cells) in ramp.iter_bit_rows().enumerate() {
        let wall = row as f64 / 10.0;
        assert!(
            (cells.count_zeros() as f64 / 20000.0 - wall).abs() <= 0.05 * wall * (1.0 - wall),
            "row {row}: expected a wall fraction of approximately {wall}"
        );
    }
}

#[test]
fn mask_restricts_each_step_to_masked_cells() {
    let start = "{op='noise'}, {op='threshold', into='zone'}, {op='fill'}";
    for (step, layer) in [
        ("op='automaton'", "floor"),
        ("op='fill', wall=0.9", "floor"),
        ("op='maze'", "floor"),
        ("op='walk', steps=3000", "floor"),
        ("op='cull', min_area=2000", "floor"),
        ("op='erode', layer='zone'", "zone"),
        ("op='gradient', into='height'", "height"),
    ] {
        let [original, unmasked, masked] =
            ["".into(), format!(", {{{step}, id='s'}}"), format!(", {{{step}, id='s', mask='zone'}}")].map(
                |last_step| {
                    collect_cell_bits(
                        &generate_layers(&format!("{start}{last_step}"), &[layer]),
                        Rect::new(0, 0, 131, 70),
                    )
                },
            );
        let zone = collect_cell_bits(&generate_layers(start, &["zone"]), Rect::new(0, 0, 131, 70));
        assert_ne!(original, unmasked);
        assert!(
            (0..zone.len()).all(
                |index| masked[index] == if zone[index] == 1 { unmasked[index] } else { original[index] }
            ),
            "{step}: expected the step to apply to exactly the cells in the mask `zone`"
        );
    }
}
