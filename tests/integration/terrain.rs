//! Tests of the steps `flow` and `erosion`.

use delvegen::{ErrorKind, Field, Generator, Rect, check_invariance};

use crate::common::*;

const HILLS: &str = "{op='noise', frequency=0.004, octaves=3}";
const FAR_COORDINATE: i64 = 1 << 60;

/// Creates a generator for `steps` that keeps the fields in the TOML list `keep`. The world is endless unless
/// `overrides` sets its size.
fn create_terrain_generator(keep: &str, steps: &str, overrides: &[&str]) -> Generator {
    let source = format!("size = ['endless', 'endless']\nkeep = {keep}\nstep = [{steps}]");
    create_generator(&source, overrides)
}

fn iter_edge_values(field: &Field) -> impl Iterator<Item = f32> {
    let rect = field.get_rect();
    iter_cells(rect)
        .filter(move |&(x, y)| x == rect.x0 || y == rect.y0 || x == rect.x1 - 1 || y == rect.y1 - 1)
        .map(|(x, y)| field.get_value(x, y).unwrap())
}

/// Fills the sinks of `heights` by lowering an infinite water level until it is stable.
fn fill_by_relaxation(heights: &Field, sea_level: f32) -> Field {
    let mut filled = heights.clone();
    filled.as_mut_slice().fill(f32::INFINITY);
    loop {
        let previous = filled.clone();
        for (x, y) in iter_cells(heights.get_rect()) {
            let height = heights.get_value(x, y).unwrap();
            let levels = NEIGHBORS_8.map(|(dx, dy)| filled.get_value(x + dx, y + dy).unwrap_or(f32::MIN));
            let level = levels.into_iter().fold(f32::INFINITY, f32::min);
            filled.set_value(x, y, if height < sea_level { height } else { height.max(level) });
        }
        if filled == previous {
            return filled;
        }
    }
}

#[test]
fn flow_fills_sinks_and_drains_every_cell_to_an_outlet() {
    for sea_level in [0.0, 0.4375] {
        let steps =
            format!("{{op='noise', frequency=0.1}}, {{op='flow', filled='filled', sea_level={sea_level}}}");
        let generator = create_terrain_generator("['height', 'filled', 'flow']", &steps, &["size=90x70"]);
        for_each_simd_level(|| {
            let map = generator.generate(1).unwrap();
            let [heights, filled, flows] = ["height", "filled", "flow"].map(|name| map.field(name).unwrap());
            assert!(filled != heights, "expected at least one sink");
            assert!(*filled == fill_by_relaxation(heights, sea_level), "`sea_level` = {sea_level}");
            let is_outlet = |&(x, y): &(i64, i64)| {
                !Rect::new(1, 1, 88, 68).contains(x, y) || heights.get_value(x, y).unwrap() < sea_level
            };
            let outlets = iter_cells(flows.get_rect()).filter(is_outlet);
            assert_eq!(outlets.map(|(x, y)| flows.get_value(x, y).unwrap()).sum::<f32>(), 6300.0);
        });
    }
}

#[test]
fn flow_outputs_may_replace_the_input() {
    let generate_field = |parameters: &str, name: &str| {
        let steps = format!("{{op='noise'}}, {{op='flow', {parameters}}}");
        let generator = create_terrain_generator(&format!("['{name}']"), &steps, &["size=70x50"]);
        generator.generate(1).unwrap().field(name).unwrap().clone()
    };
    let expected_flows = generate_field("filled='filled'", "flow");
    assert_eq!(iter_edge_values(&expected_flows).sum::<f32>(), 3500.0);
    assert!(generate_field("into='height'", "height") == expected_flows);
    assert!(generate_field("into='height', filled='filled'", "height") == expected_flows);
    assert!(generate_field("filled='height'", "height") == generate_field("filled='filled'", "filled"));
}

#[test]
fn coarse_flow_counts_samples() {
    let generator =
        create_terrain_generator("['flow']", "{op='noise'}, {op='flow', scale=4}", &["size=81x61"]);
    let map = generator.generate(1).unwrap();
    let edge_samples = iter_cells(Rect::new(0, 0, 21, 16)).filter(|(x, y)| x % 20 == 0 || y % 15 == 0);
    let flows = map.field("flow").unwrap();
    assert_eq!(edge_samples.map(|(x, y)| flows.get_value(4 * x, 4 * y).unwrap()).sum::<f32>(), 336.0);
    check_invariance(&generator, 1, Rect::new(-5, -5, 100, 80)).unwrap();
}

#[test]
fn invalid_terrain_parameters_are_rejected() {
    for (size, step, expected) in [
        ("['endless', 'endless']", "{op='flow'}", "whole map"),
        ("[64, 64]", "{op='flow', filled='flow'}", "`filled`"),
        ("[64, 64]", "{op='erosion', scale=32}", "`wavelength`"),
    ] {
        let source = format!("size = {size}\nkeep = ['height']\nstep = [{HILLS}, {step}]");
        let error = source.parse().and_then(|recipe| Generator::new(&recipe)).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Recipe);
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn erosion_is_independent_of_window_and_simd_level() {
    for parameters in ["octaves=4", "wavelength=21, octaves=8, amount='height'", "scale=4"] {
        let steps = format!("{HILLS}, {{op='erosion', {parameters}}}");
        for (overrides, origin) in [
            (&[][..], -70),
            (&[], FAR_COORDINATE - 70),
            (&[], -FAR_COORDINATE - 70),
            (&["size=131x70"], -5),
            (&["size=1x3"], -5),
        ] {
            let generator = create_terrain_generator("['height']", &steps, overrides);
            let window = Rect::new(origin, origin, 150, 90);
            check_invariance(&generator, 1, window).unwrap();
            let render_bits = || collect_cell_bits(&generator.window(1, window).unwrap(), window);
            let expected = render_bits();
            for_each_simd_level(|| assert!(render_bits() == expected, "{parameters} in {window}"));
        }
    }
}

#[test]
fn erosion_adds_at_most_amount_and_nothing_where_it_is_zero() {
    let steps = format!(
        "{HILLS}, {{op='noise', id='zones', into='zones', frequency=0.01}},
         {{op='math', id='offset', from=['zones', -0.5], into='amount'}},
         {{op='math', id='clamp', how='max', from=['amount', 0], into='amount'}},
         {{op='erosion', amount='amount', into='eroded'}}"
    );
    let generator = create_terrain_generator("['height', 'amount', 'eroded']", &steps, &[]);
    let map = generator.window(1, Rect::new(FAR_COORDINATE, 0, 400, 300)).unwrap();
    let [heights, amounts, eroded] =
        ["height", "amount", "eroded"].map(|name| map.field(name).unwrap().as_slice());
    let (mut unchanged_count, mut ridge_count, mut gully_count) = (0, 0, 0);
    for ((&height, &amount), &actual) in heights.iter().zip(amounts).zip(eroded) {
        assert!(
            (height..=height + amount).contains(&actual),
            "{actual} for {height} and `amount` = {amount}"
        );
        unchanged_count += usize::from(amount == 0.0 && actual.to_bits() == height.to_bits());
        ridge_count += usize::from(actual > height + 0.7 * amount);
        gully_count += usize::from(actual < height + 0.3 * amount);
    }
    assert!(unchanged_count.min(ridge_count).min(gully_count) > 500);
}

#[test]
fn gullies_run_down_the_slope() {
    // The heights depend only on x, so the added heights must vary mostly along y.
    let steps = "{op='noise', frequency=0.002, frequency_y=0, octaves=1},
         {op='erosion', wavelength=16, octaves=1, full_slope=0.0001, into='eroded'},
         {op='math', from=['eroded', 'height'], weights=[1, -1], into='added'}";
    let generator = create_terrain_generator("['added']", steps, &[]);
    for origin in [0, FAR_COORDINATE] {
        let map = generator.window(1, Rect::new(origin, origin, 401, 101)).unwrap();
        let get_value = |x, y| map.field("added").unwrap().get_value(x, y).unwrap();
        let [variation_x, variation_y] = [(1, 0), (0, 1)].map(|(dx, dy)| {
            let cells = iter_cells(Rect::new(origin, origin, 400, 100));
            cells.map(|(x, y)| (get_value(x + dx, y + dy) - get_value(x, y)).abs()).sum::<f32>()
        });
        assert!(variation_y > 2.0 * variation_x, "variation {variation_x} along x, {variation_y} along y");
    }
}
