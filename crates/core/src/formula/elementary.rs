//! Elementary functions from IEEE 754 arithmetic and bit operations, whose results are the same on every CPU.
//!
//! Each reduces its argument to a small interval and sums a Taylor series, with a truncation error below 1e-12. They
//! call no library, and each `if` selects between computed values, so loops over them vectorize. No result that is a
//! number depends on the sign or payload of a NaN.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2, TAU};

/// The magnitude from which every `f64` is an integer. Its unit in the last place is 1.
const TWO_POW_52: f64 = (1u64 << 52) as f64;
const EXPONENT_BIAS: f64 = 1023.0;

/// Returns `1 / n!` for `n = first, first + stride, ...`.
const fn list_inverse_factorials<const N: usize>(first: usize, stride: usize) -> [f64; N] {
    let mut coefficients = [0.0; N];
    let (mut index, mut n, mut factorial) = (0, 0, 1.0);
    while index < N {
        if n == first + index * stride {
            coefficients[index] = 1.0 / factorial;
            index += 1;
        }
        n += 1;
        factorial *= n as f64;
    }
    coefficients
}

/// Returns `1 / n` for `n = 1, 3, 5, ...`.
const fn list_inverse_odd_numbers<const N: usize>() -> [f64; N] {
    let mut coefficients = [0.0; N];
    let mut index = 0;
    while index < N {
        coefficients[index] = 1.0 / (2 * index + 1) as f64;
        index += 1;
    }
    coefficients
}

/// Evaluates the polynomial with `coefficients` in ascending order of degree, by Horner's method.
#[inline(always)]
fn evaluate_polynomial<const N: usize>(coefficients: [f64; N], argument: f64) -> f64 {
    let mut sum = coefficients[N - 1];
    for degree in (0..N - 1).rev() {
        sum = sum * argument + coefficients[degree];
    }
    sum
}

/// Rounds to the nearest integer, with ties to even.
#[inline(always)]
pub(super) fn round_to_even(value: f64) -> f64 {
    let shift = if value.abs() < TWO_POW_52 { TWO_POW_52 } else { 0.0 };
    (value.abs() + shift - shift).copysign(value)
}

/// Returns the sine of an angle in `turns`, where one turn is 2 pi.
#[inline(always)]
pub(super) fn compute_sin(turns: f64) -> f64 {
    let reduced = turns - round_to_even(turns);
    let angle = TAU * if reduced.abs() > 0.25 { 0.5 - reduced.abs() } else { reduced.abs() };
    let sine = angle * evaluate_polynomial(const { list_inverse_factorials::<9>(1, 2) }, -angle * angle);
    // The truncated series exceeds the sine, so the maximum is exactly 1.
    (if sine > 1.0 { 1.0 } else { sine }).copysign(reduced)
}

/// Returns the cosine of an angle in `turns`.
#[inline(always)]
pub(super) fn compute_cos(turns: f64) -> f64 {
    compute_sin(0.25 - (turns - round_to_even(turns)).abs())
}

/// Returns 2 to the power of `exponent`, which is clamped to `-1000..=1000`.
#[inline(always)]
pub(super) fn compute_exp2(exponent: f64) -> f64 {
    let exponent = exponent.clamp(-1000.0, 1000.0);
    let integer = round_to_even(exponent);
    let scale = f64::from_bits((integer + (TWO_POW_52 + EXPONENT_BIAS)).to_bits() << 52);
    scale * evaluate_polynomial(const { list_inverse_factorials::<12>(0, 1) }, (exponent - integer) * LN_2)
}

/// Returns the base-2 logarithm of `value`, or 0 unless `value` is positive.
#[inline(always)]
pub(super) fn compute_log2(value: f64) -> f64 {
    // value = mantissa * 2^exponent, with the mantissa in `sqrt(1/2)..sqrt(2)`.
    let bits = value.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(TWO_POW_52.to_bits() | bits >> 52) - (TWO_POW_52 + EXPONENT_BIAS);
    let mantissa = f64::from_bits((bits & u64::MAX >> 12).wrapping_add(FRAC_1_SQRT_2.to_bits()));
    // ln(mantissa) = 2 atanh(ratio)
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let atanh = ratio * evaluate_polynomial(const { list_inverse_odd_numbers::<8>() }, ratio * ratio);
    let logarithm = exponent + 2.0 * LOG2_E * atanh;
    if value > 0.0 { logarithm } else { 0.0 }
}

/// Returns `base` to the power of `exponent`, or 0 where that is not a real number. `0^0` is 1.
#[inline(always)]
pub(super) fn compute_power(base: f64, exponent: f64) -> f64 {
    let magnitude = compute_exp2(exponent * compute_log2(base.abs()));
    let is_integer = round_to_even(exponent) == exponent;
    let is_odd = round_to_even(0.5 * exponent) != 0.5 * exponent;
    let is_zero = ((base == 0.0) & (exponent != 0.0)) | ((base < 0.0) & !is_integer);
    let power = if (base < 0.0) & is_odd { -magnitude } else { magnitude };
    if is_zero { 0.0 } else { power }
}

/// Returns the angle of the point `(x, y)` in `-pi..=pi`, or 0 for the origin. The sign of a zero is ignored.
#[inline(always)]
pub(super) fn compute_atan2(y: f64, x: f64) -> f64 {
    let is_steep = y.abs() > x.abs();
    let (minor, major) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Above tan(pi / 8), the point is rotated by -pi / 4.
    let is_rotated = minor > (SQRT_2 - 1.0) * major;
    let (numerator, denominator, rotation) =
        if is_rotated { (minor - major, minor + major, FRAC_PI_4) } else { (minor, major, 0.0) };
    let ratio = numerator / if denominator == 0.0 { 1.0 } else { denominator };
    let series = evaluate_polynomial(const { list_inverse_odd_numbers::<14>() }, -ratio * ratio);
    let angle = rotation + ratio * series;
    let angle = if is_steep { FRAC_PI_2 - angle } else { angle };
    let angle = if x < 0.0 { PI - angle } else { angle };
    if y < 0.0 { -angle } else { angle }
}
