//! Tests that compare planes and kernels with naive reference implementations and expected statistics.

use delvegen::kernels::{
    AutomatonRule, FractalNoise, FractalStyle, NoiseKind, fill_random_cells, step_automaton, threshold_field,
};
use delvegen::{BitPlane, Field, Rect};
use rand::RngExt;

use crate::common::*;

#[test]
fn crop_paste_clear_outside_and_invert_match_per_cell_reference() {
    let mut rng = create_rng(1);
    for_each_simd_level(|| {
        for _ in 0..300 {
            let a = generate_random_plane(&mut rng);
            let b = generate_random_plane(&mut rng);
            let origin = a.rect().get_origin();
            let rect = Rect::new(
                origin.x + rng.random_range(-130..130),
                origin.y + rng.random_range(-9..9),
                b.rect().width(),
                20,
            );
            let cropped = a.crop_to_rect(rect).unwrap();
            assert_eq!(cropped, BitPlane::from_fn(rect, |x, y| a.get(x, y)).unwrap());
            let mut edited = a.clone();
            edited.clear_cells_outside(rect);
            assert_eq!(
                edited,
                BitPlane::from_fn(a.rect(), |x, y| a.get(x, y) && rect.contains(x, y)).unwrap()
            );
            edited.invert();
            assert_eq!(edited.count(), a.rect().count_cells() - cropped.count());
            edited.paste_plane(&cropped);
            assert_eq!(edited.count(), a.rect().count_cells());
        }
    });
}

#[test]
fn automaton_matches_neighbor_count_reference() {
    let mut rng = create_rng(2);
    let mut next_floor = BitPlane::default();
    for_each_simd_level(|| {
        for iteration in 0..200 {
            let floor = generate_random_plane(&mut rng);
            let mut sample_digits = || ('0'..='8').filter(|_| rng.random()).collect::<String>();
            let (birth, survival) = if iteration % 3 == 0 {
                ("5678".into(), "45678".into())
            } else {
                (sample_digits(), sample_digits())
            };
            step_automaton(&floor, &mut next_floor, format!("B{birth}/S{survival}").parse().unwrap());
            let expected = BitPlane::from_fn(floor.rect(), |x, y| {
                let wall_count = NEIGHBORS_8.iter().filter(|(dx, dy)| !floor.get(x + dx, y + dy)).count();
                !(if floor.get(x, y) { &birth } else { &survival }).contains(&wall_count.to_string())
            });
            assert_eq!(next_floor, expected.unwrap(), "B{birth}/S{survival}");
        }
    });
}

#[test]
fn rule_parser_accepts_notation_variants_and_rejects_invalid_text() {
    for text in ["B5678/S45678", "b8765/s45678", "S45678 / B5678"] {
        assert_eq!(text.parse::<AutomatonRule>().unwrap(), AutomatonRule::CAVE);
    }
    for text in ["", "B9/S1", "B3", "23/3", "B3/S2/S3", "B3/B3"] {
        assert!(text.parse::<AutomatonRule>().is_err(), "expected a parse error for the rule {text:?}");
    }
}

fn generate_filled_plane(seed: u64, rect: Rect, probability: f64) -> BitPlane {
    let mut plane = BitPlane::new(rect).unwrap();
    fill_random_cells(&mut plane, seed, probability);
    plane
}

#[test]
fn fill_matches_probability_at_any_seed_and_origin() {
    for (seed, corner) in [(0, 0), (1, -1 << 60), (u64::MAX, 1 << 60)] {
        let rect = Rect::new(corner, corner, 2000, 2000);
        for probability in [0.0, 0.0001, 0.3, 0.5, 0.55, 0.999, 1.0] {
            let count = generate_filled_plane(seed, rect, probability).count() as f64;
            let cell_count = rect.count_cells() as f64;
            let variance = cell_count * probability * (1.0 - probability);
            assert!(
                (count - cell_count * probability).abs() <= 4.0 * variance.sqrt() + 0.001 * variance,
                "`probability` = {probability}: {count} of {cell_count} cells are set, which is out of tolerance"
            );
        }
    }
}

#[test]
fn fill_is_uncorrelated_across_offsets_and_seeds() {
    let rect = Rect::new(0, 0, 700, 700);
    for probability in [0.5, 0.55] {
        let planes = [0, 1, 2, u64::MAX]
            .map(|seed| generate_filled_plane(seed, Rect::new(0, 0, 800, 800), probability));
        let offsets = [
            (0, 1, 0),
            (0, 0, 1),
            (0, 1, 1),
            (0, 17, 0),
            (0, 64, 0),
            (0, 64, 1),
            (1, 0, 0),
            (1, 0, 1),
            (2, 0, 0),
            (3, 0, 0),
        ];
        for (plane_index, dx, dy) in offsets {
            let pairs = iter_cells(rect)
                .map(|(x, y)| (planes[0].get(x, y).into(), planes[plane_index].get(x + dx, y + dy).into()));
            assert!(
                compute_correlation(pairs).abs() < 0.006,
                "plane {plane_index} at offset {dx},{dy}: expected an absolute correlation below 0.006"
            );
        }
    }
}

#[test]
fn fill_is_monotonic_in_probability() {
    let rect = Rect::new(-9, 4, 300, 100);
    let mut combined = generate_filled_plane(5, rect, 0.5);
    combined.paste_plane(&generate_filled_plane(5, rect, 0.47));
    assert_eq!(combined, generate_filled_plane(5, rect, 0.5));
}

#[test]
fn threshold_matches_per_value_comparison() {
    let mut rng = create_rng(3);
    for_each_simd_level(|| {
        for _ in 0..50 {
            let mut field = Field::new(generate_random_plane(&mut rng).rect()).unwrap();
            field.as_mut_slice().fill_with(|| f32::from(rng.random_range(0..5u8)) / 4.0);
            let expected =
                BitPlane::from_fn(field.get_rect(), |x, y| field.get_value(x, y).unwrap() <= 0.5).unwrap();
            assert_eq!(threshold_field(&field, 0.5).unwrap(), expected);
        }
    });
}

/// Returns one unwarped and one warped fractal for each `NoiseKind`.
fn iter_fractals(frequency: f64, octaves: u32) -> impl Iterator<Item = FractalNoise> {
    [NoiseKind::Value, NoiseKind::Perlin, NoiseKind::Simplex, NoiseKind::Cellular].into_iter().flat_map(
        move |kind| {
            [0.0, 0.3 / frequency].map(|warp| {
                let mut fractal = FractalNoise::new(kind, frequency, octaves);
                fractal.warp = warp;
                fractal
            })
        },
    )
}

fn generate_noise(fractal: FractalNoise, seed: u64, rect: Rect) -> Field {
    let mut field = Field::new(rect).unwrap();
    fractal.fill_window(seed, rect, field.as_mut_slice()).unwrap();
    field
}

/// Returns the root mean square difference between cells of `field` at the offset (`dx`, `dy`).
fn compute_rms_difference(field: &Field, dx: i64, dy: i64) -> f64 {
    let differences = iter_cells(field.get_rect())
        .filter_map(|(x, y)| Some(f64::from(field.get_value(x + dx, y + dy)? - field.get_value(x, y)?)));
    compute_mean_and_deviation(differences.map(|difference| difference * difference)).0.sqrt()
}

#[test]
fn noise_is_centered_bounded_isotropic_and_stationary() {
    for fractal in iter_fractals(0.13, 1) {
        let origin_field = generate_noise(fractal, 1, Rect::new(-400, -400, 800, 800));
        for field in [&origin_field, &generate_noise(fractal, 1, Rect::new(1 << 60, -1 << 60, 800, 800))] {
            let (mean, deviation) =
                compute_mean_and_deviation(field.as_slice().iter().map(|&value| value.into()));
            assert!(field.as_slice().iter().all(|value| (0.0..=1.0).contains(value)));
            assert!(
                (mean - 0.5).abs() < 0.04 && (0.11..0.25).contains(&deviation),
                "{fractal:?}: mean {mean}, deviation {deviation}; expected 0.46 to 0.54, and 0.11 to 0.25"
            );
            assert!(
                (compute_rms_difference(field, 1, 0) / compute_rms_difference(&origin_field, 0, 1) - 1.0)
                    .abs()
                    < 0.04,
                "{fractal:?}: the RMS differences along x and y differ by at least 4%"
            );
            assert!(
                (compute_rms_difference(field, 1, 1) / compute_rms_difference(&origin_field, 1, -1) - 1.0)
                    .abs()
                    < 0.04,
                "{fractal:?}: the RMS differences along the two diagonals differ by at least 4%"
            );
        }
        let get_value = |x, y| f64::from(origin_field.get_value(x, y).unwrap());
        assert!(
            compute_correlation(
                iter_cells(origin_field.get_rect()).map(|(x, y)| (get_value(x, y), get_value(y, x)))
            )
            .abs()
                < 0.05,
            "{fractal:?}: expected an absolute correlation below 0.05 with the transposed field"
        );
        let origin_values =
            (0..200).map(|seed| generate_noise(fractal, seed, Rect::new(0, 0, 1, 1)).as_slice()[0].into());
        assert!(
            compute_mean_and_deviation(origin_values).1 > 0.1,
            "{fractal:?} has a standard deviation of at most 0.1 across seeds at the origin"
        );
    }
}

#[test]
fn noise_is_continuous_at_origin_and_large_coordinates() {
    for fractal in iter_fractals(1.0 / 64.0, 1) {
        for center in [0, 1 << 60] {
            let field = generate_noise(fractal, 0, Rect::new(center - 500, center - 500, 1000, 1000));
            for (dx, dy) in [(1, 0), (0, 1)] {
                let differences = iter_cells(field.get_rect()).filter_map(|(x, y)| {
                    Some((field.get_value(x + dx, y + dy)? - field.get_value(x, y)?).abs())
                });
                assert!(
                    differences.fold(0.0, f32::max) < 0.06,
                    "{fractal:?} at {center}: expected adjacent values to differ by less than 0.06"
                );
            }
        }
    }
}

/// Fast paths are selected per tile and per instruction set, so an incorrect fast path changes the output
/// between windows or SIMD levels.
#[test]
fn noise_is_independent_of_window_and_simd_level() {
    let mut rng = create_rng(9);
    for seed in get_sweep_seeds(30).take(1000) {
        let frequency = 0.002 * 100f64.powf(rng.random());
        let [x, y] = [(); 2].map(|()| rng.random_range(-1 << 60..1 << 60) >> rng.random_range(0..60));
        for mut fractal in iter_fractals(frequency, rng.random_range(1..4)) {
            fractal.warp = (fractal.warp * rng.random_range(0.0..9.0)).min(1024.0);
            fractal.frequency[1] *= rng.random_range(0.5..2.0);
            let inner = Rect::new(x + 23, y + 47, 90, 90);
            let mut fields = Vec::new();
            for_each_simd_level(|| fields.push(generate_noise(fractal, seed, Rect::new(x, y, 128, 140))));
            let strips =
                inner.tiles(90, 9).flat_map(|strip| generate_noise(fractal, seed, strip).as_slice().to_vec());
            assert!(
                fields.iter().all(|field| *field == fields[0]),
                "{fractal:?}: the field depends on the SIMD level"
            );
            assert!(
                strips.eq(iter_cells(inner).map(|(x, y)| fields[0].get_value(x, y).unwrap())),
                "{fractal:?}: the strips of {inner} differ from the full window"
            );
        }
    }
}

#[test]
fn low_frequency_noise_has_no_quantization_steps() {
    for fractal in iter_fractals(0.001, 4) {
        let field = generate_noise(fractal, 4, Rect::new(0, 0, 4000, 50));
        let compute_second_difference = |row: &[f32]| f64::from(row[0] - 2.0 * row[1] + row[2]) * 65536.0;
        let second_differences =
            field.as_slice().chunks(4000).flat_map(|row| row.windows(3).map(compute_second_difference));
        // Both values are in 16-bit units. The variance of a second difference is six times that of the
        // rounding error of one cell.
        let slope = compute_rms_difference(&field, 1, 0) * 65536.0;
        let jitter = compute_mean_and_deviation(second_differences).1 / 6f64.sqrt();
        assert!(
            slope > 8.0 * jitter,
            "{fractal:?}: `slope` = {slope}, expected more than 8 times `jitter` = {jitter}"
        );
    }
}

/// A weak hash function causes autocorrelation at some offset.
#[test]
fn noise_has_low_autocorrelation() {
    let rect = Rect::new(0, 0, 96, 96);
    for fractal in
        iter_fractals(1.0, 1).filter(|fractal| fractal.warp > 0.0 || fractal.kind != NoiseKind::Value)
    {
        let base = generate_noise(fractal, 1, rect);
        let compute_autocorrelation = |x: i64, y: i64| {
            let shifted = generate_noise(fractal, 1, Rect::new(x, y, 96, 96));
            compute_correlation(
                base.as_slice().iter().zip(shifted.as_slice()).map(|(&a, &b)| (a.into(), b.into())),
            )
        };
        let power_of_two_offsets =
            (2..60).flat_map(|bits| [(1 << bits, 0), (0, 1 << bits), (1 << bits, 1 << bits)]);
        for (x, y) in iter_cells(Rect::new(3, -20, 40, 40)).chain(power_of_two_offsets) {
            assert!(
                compute_autocorrelation(x, y).abs() < 0.1,
                "{fractal:?} has an autocorrelation of at least 0.1 at offset {x},{y}"
            );
        }
    }
}

#[test]
fn ridged_and_billow_are_absolute_value_transforms_of_fbm() {
    let rect = Rect::new(-50, 0, 100, 100);
    for mut fractal in iter_fractals(0.06, 1) {
        let [fbm, billow, ridged] =
            [FractalStyle::Fbm, FractalStyle::Billow, FractalStyle::Ridged].map(|style| {
                fractal.style = style;
                generate_noise(fractal, 1, rect)
            });
        for ((fbm, billow), ridged) in fbm.as_slice().iter().zip(billow.as_slice()).zip(ridged.as_slice()) {
            assert!(
                ((2.0 * fbm - 1.0).abs() - billow).abs() < 1e-3 && (billow + ridged - 1.0).abs() < 1e-3,
                "{fractal:?}: expected `billow` = |2 * `fbm` - 1| and `ridged` = 1 - `billow`"
            );
        }
    }
}

#[test]
fn noise_frequency_is_independent_per_axis() {
    for mut fractal in iter_fractals(0.04, 2) {
        fractal.frequency[1] = 0.01;
        let field = generate_noise(fractal, 1, Rect::new(0, 0, 600, 1200));
        assert!(
            (compute_rms_difference(&field, 1, 0) / compute_rms_difference(&field, 0, 1) - 4.0).abs() < 0.8,
            "{fractal:?}: expected the RMS difference along x to be 3.2 to 4.8 times that along y"
        );
        fractal.frequency[1] = 0.0;
        let line = generate_noise(fractal, 1, Rect::new(0, -100, 300, 200));
        assert!(
            compute_rms_difference(&line, 0, 1) == 0.0 && compute_rms_difference(&line, 1, 0) > 0.001,
            "{fractal:?}: expected the field to vary along x and to be constant along y"
        );
    }
}

#[test]
fn noise_rejects_invalid_buffer_or_parameters() {
    let rect = Rect::new(0, 0, 2, 2);
    let mut values = [0.0; 4];
    assert!(FractalNoise::new(NoiseKind::Value, 0.1, 4).fill_window(1, rect, &mut values[..3]).is_err());
    assert!(FractalNoise::new(NoiseKind::Value, 0.1, 0).fill_window(1, rect, &mut values).is_err());
    assert!(FractalNoise::new(NoiseKind::Value, f64::NAN, 1).fill_window(1, rect, &mut values).is_err());
}

#[test]
fn transpose_swaps_x_and_y() {
    let mut rng = create_rng(9);
    for plane in (0..100).map(|_| generate_random_plane(&mut rng)) {
        let transposed = plane.to_transposed().unwrap();
        assert_eq!(transposed, BitPlane::from_fn(transposed.rect(), |x, y| plane.get(y, x)).unwrap());
        assert_eq!(transposed.to_transposed().unwrap(), plane);
    }
}
