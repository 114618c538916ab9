//! Checks the `formula` step against `f64` and integer oracles.

use std::f64::consts::PI;

use delvegen::limits::{MAX_FORMULA_BYTES, MAX_FORMULA_DEPTH};
use delvegen::{Generator, Recipe, Rect, check_invariance};
use rand::RngExt;

use crate::common::{
    TestRng, collect_cell_bits, create_generator, create_rng, for_each_simd_level, iter_cells,
};

/// Returns a recipe with the fields `a` and `b`, the plane `wet` and a formula, which has any extra `parameters`.
fn format_recipe(expression: &str, into: &str, parameters: &str) -> String {
    format!(
        r#"
        size = ["endless", "endless"]
        keep = ["a", "b", "wet", "{into}"]
        variables = {{ gain = 2.5, cx = 1152921504606846976.0, shared = 1 }}
        step = [
            {{ op = "noise", id = "first", into = "a", frequency = 0.11 }},
            {{ op = "noise", id = "second", into = "b", frequency = 0.07 }},
            {{ op = "threshold", from = "b", into = "wet" }},
            {{ op = "math", id = "quoted", from = [0.25], into = "sea-level" }},
            {{ op = "math", id = "ambiguous", from = [1.0], into = "shared" }},
            {{ op = "formula", expression = {expression:?}, into = "{into}" {parameters} }},
        ]"#
    )
}

/// Returns the inputs and the result of `expression` for each cell of `window`.
fn compute_cells(expression: &str, window: Rect) -> Vec<Cell> {
    let map = create_generator(&format_recipe(expression, "result", ""), &[]).window(1, window).unwrap();
    let get_value = |name, x, y| f64::from(map.field(name).unwrap().get_value(x, y).unwrap());
    let create_cell = |(x, y)| {
        let [a, b, result] = ["a", "b", "result"].map(|name| get_value(name, x, y));
        Cell { x, y, a, b, wet: map.plane("wet").unwrap().get(x, y).into(), result }
    };
    iter_cells(window).map(create_cell).collect()
}

fn get_compile_error(expression: &str) -> String {
    let result = format_recipe(expression, "result", "").parse::<Recipe>();
    result.and_then(|recipe| Generator::new(&recipe)).map(drop).expect_err(expression).to_string()
}

const FAR_COORDINATE: i64 = 1 << 60;

#[derive(Debug)]
struct Cell {
    x: i64,
    y: i64,
    a: f64,
    b: f64,
    wet: f64,
    result: f64,
}

/// Asserts that each result is within `tolerance` of the oracle's, relative to the larger of that value and 1.
fn assert_matches_oracle(expression: &str, window: Rect, tolerance: f64, oracle: impl Fn(&Cell) -> f64) {
    for cell in compute_cells(expression, window) {
        let expected = oracle(&cell);
        let is_close = (cell.result - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_close, "`{expression}` at {cell:?}: expected {expected}");
    }
}

fn replace_non_finite(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// A template with the operands `A`, `B` and `C`, and its definition by the standard library.
type Operation = (&'static str, fn([f64; 3]) -> f64);

const OPERATIONS: &[Operation] = &[
    ("(A + B)", |[a, b, _]| a + b),
    ("(A - B)", |[a, b, _]| a - b),
    ("(A * B)", |[a, b, _]| a * b),
    ("(A - 0.4 * B + C)", |[a, b, c]| a - 0.4 * b + c),
    ("(2 - A * 3 - -B)", |[a, b, _]| 2.0 - a * 3.0 + b),
    ("(A / B)", |[a, b, _]| replace_non_finite(a / b)),
    ("(A % B)", |[a, b, _]| replace_non_finite(a - b * (a / b).floor())),
    ("(A ^ 2)", |[a, ..]| a * a),
    ("(A ** 3)", |[a, ..]| a * a * a),
    ("pow(abs(A) + 0.5, sin(B))", |[a, b, _]| (a.abs() + 0.5).powf(b.sin())),
    ("(-A)", |[a, ..]| -a),
    ("(A < B)", |[a, b, _]| (a < b).into()),
    ("(A >= B or not C > 0.5)", |[a, b, c]| (a >= b || c <= 0.5).into()),
    ("(A <= 0.5 && B > C)", |[a, b, c]| (a <= 0.5 && b > c).into()),
    ("if(A > 0.5, B, C)", |[a, b, c]| if a > 0.5 { b } else { c }),
    ("abs(A)", |[a, ..]| a.abs()),
    ("sign(A)", |[a, ..]| if a == 0.0 { 0.0 } else { a.signum() }),
    ("min(A, B, C)", |[a, b, c]| a.min(b).min(c)),
    ("max(A, B)", |[a, b, _]| a.max(b)),
    ("clamp(A, B, C)", |[a, b, c]| a.max(b).min(c)),
    ("floor(A)", |[a, ..]| a.floor()),
    ("ceil(A)", |[a, ..]| a.ceil()),
    ("round(A)", |[a, ..]| a.round()),
    ("fract(A)", |[a, ..]| a - a.floor()),
    ("sqrt(A)", |[a, ..]| a.max(0.0).sqrt()),
    ("hypot(A, B)", |[a, b, _]| a.hypot(b)),
    ("exp(A)", |[a, ..]| a.exp()),
    ("log(A)", |[a, ..]| replace_non_finite(a.ln())),
    ("sin(A)", |[a, ..]| a.sin()),
    ("cos(A)", |[a, ..]| a.cos()),
    ("tan(A)", |[a, ..]| a.tan()),
    ("atan2(A, B)", |[a, b, _]| (a + 0.0).atan2(b + 0.0)),
    ("lerp(A, B, C)", |[a, b, c]| a + (b - a) * c),
    ("step(A, B)", |[a, b, _]| (b >= a).into()),
    ("smoothstep(A, A + 2, B)", |[a, b, _]| {
        let weight = ((b - a) / 2.0).clamp(0.0, 1.0);
        3.0 * weight.powi(2) - 2.0 * weight.powi(3)
    }),
];

type Leaf = (&'static str, fn(&Cell) -> f64);

const LEAVES: &[Leaf] = &[
    ("a", |cell| cell.a),
    ("b", |cell| cell.b),
    ("wet", |cell| cell.wet),
    ("x", |cell| cell.x as f64),
    ("(y / 7)", |cell| cell.y as f64 / 7.0),
    ("gain", |_| 2.5),
    ("(-.3)", |_| -0.3),
    ("pi", |_| PI),
];

enum Expression {
    Leaf(Leaf),
    Operation(Operation, Box<[Expression; 3]>),
}

impl Expression {
    fn generate_random(rng: &mut TestRng, depth: u32) -> Self {
        if depth == 0 {
            return Self::Leaf(LEAVES[rng.random_range(0..LEAVES.len())]);
        }
        let operation = OPERATIONS[rng.random_range(0..OPERATIONS.len())];
        let operands = ["A", "B", "C"].map(|name| {
            let is_leaf = !operation.0.contains(name) || rng.random_range(0..4usize) == 0;
            Self::generate_random(rng, if is_leaf { 0 } else { depth - 1 })
        });
        Self::Operation(operation, Box::new(operands))
    }

    fn format_text(&self) -> String {
        match self {
            Self::Leaf((text, _)) => text.to_string(),
            Self::Operation((template, _), operands) => {
                let pairs = ["A", "B", "C"].into_iter().zip(operands.iter());
                pairs.fold(template.to_string(), |text, (name, operand)| {
                    text.replace(name, &operand.format_text())
                })
            }
        }
    }

    /// Returns the value and an estimate of its error in `f32`, or `None` if an operation is ill-conditioned at `cell`.
    fn evaluate_with_error(&self, cell: &Cell) -> Option<(f64, f64)> {
        match self {
            Self::Leaf((_, get_value)) => Some((get_value(cell), 1e-6 * get_value(cell).abs())),
            Self::Operation((_, apply), operands) => {
                let [a, b, c] = operands.each_ref().map(|operand| operand.evaluate_with_error(cell));
                let inputs = [a?, b?, c?];
                let value = apply(inputs.map(|input| input.0));
                // Each input is perturbed by its error in both directions.
                let deviations = (0..8).map(|signs| {
                    let get_sign = |index: usize| if signs >> index & 1 == 0 { 1.0 } else { -1.0 };
                    let perturbed =
                        [0, 1, 2].map(|index| inputs[index].0 + get_sign(index) * inputs[index].1);
                    (apply(perturbed) - value).abs()
                });
                let error = deviations.fold(0.0, f64::max) + 1e-6 * value.abs().max(1.0);
                (error < 1e-3).then_some((value, error))
            }
        }
    }
}

#[test]
fn random_expressions_match_f64_oracle() {
    let mut rng = create_rng(1);
    // The window has more than one block, and its rows are not aligned to blocks or words.
    let window = Rect::new(-11, -13, 23, 27);
    let (expression_count, mut compared_count) = (200, 0);
    for _ in 0..expression_count {
        let expression = Expression::generate_random(&mut rng, 3);
        let text = expression.format_text();
        for cell in compute_cells(&text, window) {
            assert!(cell.result.abs() <= 1e9, "`{text}` at {cell:?}: expected a value within +-1e9");
            if let Some((expected, error)) = expression.evaluate_with_error(&cell) {
                assert!(
                    (cell.result - expected).abs() <= 4.0 * error,
                    "`{text}` at {cell:?}: expected {expected}"
                );
                compared_count += 1;
            }
        }
    }
    assert!(
        compared_count > expression_count * window.count_cells() / 2,
        "`compared_count` = {compared_count}"
    );
}

#[test]
fn constants_and_fields_follow_the_same_rules() {
    // `N` is replaced by a constant, and by a field with the same value.
    let cases = [
        ("-N^2", 2.0, -4.0),
        ("N^3^2", 2.0, 512.0),
        ("N ** -1 * 3", 2.0, 1.5),
        ("1 - N - 3 * N / 4", 2.0, -2.5),
        ("1e-3 * 1E+3 + .5 +\n N", 2.0, 3.5),
        ("1 or N and 0", 0.0, 1.0),
        ("not N == 3", 2.0, 1.0),
        ("!N + 1", 0.0, 2.0),
        ("(N == 2) + (N != 2) + (N <= 2) + (N < 2) + (N || 0)", 2.0, 3.0),
        ("N % 7", -1.0, 6.0),
        ("mod(N, -7)", 1.0, -6.0),
        ("round(N) + 10 * round(-N)", 2.5, -27.0),
        ("mix(2, 4, N) + `sea-level`", 0.5, 3.25),
        ("N / 10 == 0.3", 3.0, 1.0),
        ("1 / N + 1 % N + log(N) + N^-1 + atan2(N, -N)", 0.0, 0.0),
        ("N^N + cos(N) + exp(N)", 0.0, 3.0),
        ("sqrt(N) + log(N) + N^0.5", -4.0, 0.0),
        ("N^3", -2.0, -8.0),
        ("smoothstep(1, 1, N) + smoothstep(3, 3, N)", 1.0, 1.0),
        ("exp(N)", 1000.0, 1e9),
        ("-N^200", 1000.0, -1e9),
        ("N * 1e300 * 1e300 * 0", 2.0, 0.0),
        ("-N", 0.0, 0.0),
    ];
    for (template, value, expected) in cases {
        for operand in [format!("({value})"), format!("(0 * a + {value})")] {
            let expression = template.replace('N', &operand);
            let result = compute_cells(&expression, Rect::new(0, 0, 1, 1))[0].result;
            assert_eq!(result.to_bits(), f64::to_bits(expected), "`{expression}` = {result}");
        }
    }
}

#[test]
fn elementary_functions_are_accurate() {
    let functions: [Operation; 7] = [
        ("sin(A)", |[a, ..]| a.sin()),
        ("cos(A * 1024)", |[a, ..]| (a * 1024.0).cos()),
        ("tan(A)", |[a, ..]| a.tan()),
        ("exp(A)", |[a, ..]| a.exp()),
        ("log(A)", |[a, ..]| replace_non_finite(a.ln())),
        ("abs(A) ^ 4.5", |[a, ..]| a.abs().powf(4.5)),
        ("atan2(A, -1.5)", |[a, ..]| a.atan2(-1.5)),
    ];
    for (template, oracle) in functions {
        for operand in ["(x / 64)", "(x / 64 + 0 * a)"] {
            assert_matches_oracle(
                &template.replace('A', operand),
                Rect::new(-1000, 0, 2000, 1),
                2e-7,
                |cell| oracle([cell.x as f64 / 64.0; 3]),
            );
        }
    }
}

#[test]
fn far_coordinates_lose_no_precision() {
    let cases: [Leaf; 14] = [
        ("x - 1152921504606846976", |cell| (cell.x - FAR_COORDINATE) as f64),
        ("x - 1152921504606846977", |cell| (cell.x - FAR_COORDINATE - 1) as f64),
        ("a + (x - cx) / 1000", |cell| cell.a + (cell.x - FAR_COORDINATE) as f64 / 1000.0),
        ("-x % 7", |cell| (-cell.x).rem_euclid(7) as f64),
        ("x * y % 1001", |cell| (i128::from(cell.x) * i128::from(cell.y) % 1001) as f64),
        ("x - y", |cell| (cell.x - cell.y) as f64),
        ("x < y", |cell| (cell.x < cell.y).into()),
        ("max(x, y) - 2^60", |cell| (cell.x.max(cell.y) - FAR_COORDINATE) as f64),
        ("floor((x + y) / 6) % 2", |cell| ((cell.x + cell.y) / 6 % 2) as f64),
        ("fract(x / 50)", |cell| (cell.x % 50) as f64 / 50.0),
        ("hypot(x - cx, y - cx)", |cell| {
            ((cell.x - FAR_COORDINATE) as f64).hypot((cell.y - FAR_COORDINATE) as f64)
        }),
        ("sin(x / 50)", |cell| {
            // `whole` is a multiple of 2^20, so it is exact in `f64`.
            let whole = (cell.x / 50) >> 20 << 20;
            compute_sin_of_sum(whole as f64, (cell.x - 50 * whole) as f64 / 50.0)
        }),
        ("sin(y * 0.02)", |cell| {
            compute_sin_of_sum(FAR_COORDINATE as f64 * 0.02, (cell.y - FAR_COORDINATE) as f64 * 0.02)
        }),
        ("sin((x + y) / 64)", |cell| {
            compute_sin_of_sum(
                FAR_COORDINATE as f64 / 32.0,
                (cell.x + cell.y - 2 * FAR_COORDINATE) as f64 / 64.0,
            )
        }),
    ];
    for (expression, oracle) in cases {
        assert_matches_oracle(
            expression,
            Rect::new(FAR_COORDINATE - 40, FAR_COORDINATE - 5, 90, 11),
            3e-7,
            oracle,
        );
    }
}

fn compute_sin_of_sum(a: f64, b: f64) -> f64 {
    a.sin() * b.cos() + a.cos() * b.sin()
}

#[test]
fn errors_state_position_and_expected_input() {
    for (expression, expected) in [
        ("", "column 1: expected a number, a name or `(`, found the end of the expression"),
        ("a + * b", "column 5: expected a number, a name or `(`, found `*`"),
        ("(a + b", "column 7: expected an operator or `)`"),
        ("2 a", "column 3: expected an operator or the end of the expression, found `a`"),
        ("a +\n  b $", "line 2, column 5: expected a number, a name or an operator, found '$'"),
        ("`é` = 1", "column 5: expected `==`"),
        ("a + `b", "column 5: expected a closing backtick"),
        ("1.2.3", "column 1: expected a finite number"),
        ("1e999", "column 1: expected a finite number"),
        ("0 < a < 1", "column 7: comparisons cannot be chained"),
        ("1 + gian", "column 5: unknown name `gian`; did you mean `gain`?"),
        ("sqr(a)", "column 1: unknown function `sqr`; did you mean `sqrt`?"),
        ("-clamp(a, 1)", "column 2: expected 3 arguments for `clamp`, found 2"),
        ("sin(a, b)", "column 1: expected 1 argument for `sin`, found 2"),
        ("min(a)", "column 1: expected 2 or more arguments for `min`, found 1"),
        ("a * shared", "column 5: `shared` is both a variable and a layer"),
    ] {
        let error = get_compile_error(expression);
        assert!(error.contains(expected), "{expression:?}: expected {expected:?} in {error:?}");
    }
}

#[test]
fn length_and_depth_are_limited() {
    let window = Rect::new(1, 1, 1, 1);
    let term_count = MAX_FORMULA_BYTES / 2;
    for term in ["1", "x"] {
        let chain = vec![term; term_count].join("+");
        assert_matches_oracle(&chain, window, 0.0, |_| term_count as f64);
        assert!(get_compile_error(&(chain + "+1")).contains(&format!("at most {MAX_FORMULA_BYTES} bytes")));
    }
    assert_matches_oracle(&vec!["a"; term_count].join("+"), window, 1e-3, |cell| term_count as f64 * cell.a);
    for (prefix, suffix) in [("(", ")"), ("abs(", ")"), ("-", ""), ("not ", ""), ("1^", "")] {
        let format_nested = |depth| format!("{}x{}", prefix.repeat(depth), suffix.repeat(depth));
        assert_matches_oracle(&format_nested(MAX_FORMULA_DEPTH), window, 0.0, |_| 1.0);
        assert!(get_compile_error(&format_nested(MAX_FORMULA_DEPTH + 1)).contains("levels of nesting"));
    }
}

#[test]
fn simd_levels_give_identical_bits() {
    let mut rng = create_rng(2);
    let random_texts = (0..30).map(|_| Expression::generate_random(&mut rng, 3).format_text());
    // The operands are infinity, NaN and zeros of both signs.
    let special_texts = OPERATIONS.iter().map(|(template, _)| {
        template.replace('A', "((wet - 1) * 1e39)").replace('B', "((a - 0.5) * 0)").replace('C', "(b * 1e39)")
    });
    for text in random_texts.chain(special_texts) {
        let mut outputs: Vec<Vec<u64>> = Vec::new();
        for_each_simd_level(|| {
            let cells = compute_cells(&text, Rect::new(-30, -4, 67, 9));
            assert!(
                cells.iter().all(|cell| cell.result.abs() <= 1e9),
                "`{text}`: expected values within +-1e9"
            );
            outputs.push(cells.iter().map(|cell| cell.result.to_bits()).collect());
        });
        assert!(outputs.iter().all(|output| *output == outputs[0]), "`{text}` differs between SIMD levels");
    }
}

#[test]
fn plane_is_set_where_value_is_not_zero() {
    let window = Rect::new(-70, -3, 131, 9);
    let expression = "wet * (x % 3 - 1)";
    let cells = compute_cells(expression, window);
    assert!(cells.iter().any(|cell| cell.result < 0.0) && cells.iter().any(|cell| cell.result == 0.0));
    for (into, parameters) in [("floor", ""), ("shore", ", layer_kind = 'plane'")] {
        let map =
            create_generator(&format_recipe(expression, into, parameters), &[]).window(1, window).unwrap();
        let plane = map.plane(into).unwrap();
        assert!(
            cells.iter().all(|cell| plane.get(cell.x, cell.y) == (cell.result != 0.0)),
            "`into` = {into}"
        );
        assert_eq!(plane.count(), cells.iter().filter(|cell| cell.result != 0.0).count() as u64);
    }
}

#[test]
fn output_may_be_an_input() {
    // The window has several strips.
    let window = Rect::new(-70, -3, 601, 140);
    for (expression, into, parameters) in
        [("a - 0.4 * b * a + 0.2", "a", ""), ("not wet or x % 5 == 0", "wet", ", layer_kind = 'plane'")]
    {
        let [in_place_bits, separate_bits] = [into, "result"].map(|name| {
            let mut recipe: Recipe = format_recipe(expression, "result", parameters).parse().unwrap();
            recipe.set(&format!("formula.into={name}")).unwrap();
            recipe.keep = vec![name.into()];
            collect_cell_bits(&Generator::new(&recipe).unwrap().window(1, window).unwrap(), window)
        });
        assert!(in_place_bits == separate_bits, "`{expression}` differs with `into` = {into}");
    }
}

#[test]
fn coarse_formula_receives_cell_coordinates() {
    let recipe = "size = ['endless', 'endless']\nkeep = ['height']\n\
                  step = [{ op = 'formula', expression = 'x + 2 * y', scale = 8 }]";
    let window = Rect::new(-20, -20, 50, 50);
    let map = create_generator(recipe, &[]).window(1, window).unwrap();
    for (x, y) in iter_cells(window) {
        // Bilinear interpolation reproduces a linear function.
        let value = map.field("height").unwrap().get_value(x, y).unwrap();
        assert!((value - (x + 2 * y) as f32).abs() < 1e-3, "({x}, {y}) = {value}");
    }
}

#[test]
fn cells_are_independent_of_window() {
    let expression = "a * sin(x / 50) - wet * cos(y * 0.02) + (x + y) % 3 > b";
    for into in ["result", "floor"] {
        let generator = create_generator(&format_recipe(expression, into, ""), &[]);
        for origin in [-100, FAR_COORDINATE - 100] {
            check_invariance(&generator, 1, Rect::new(origin, -origin, 200, 90)).unwrap();
        }
    }
}
