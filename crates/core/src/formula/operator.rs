//! The operators and functions, each defined once for every [`Scalar`].

use std::f64::consts::{LN_2, LOG2_E};

use super::elementary::{compute_atan2, compute_cos, compute_exp2, compute_log2, compute_sin};
use super::number::Number;
use super::scalar::Scalar;

/// Defines [`Operator`] from the operands and the result of each variant.
macro_rules! define_operators {
    ($($name:ident($($operand:ident),+) => $result:expr,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Operator {
            $($name,)+
        }

        impl Operator {
            /// Returns the number of operands.
            pub fn get_arity(self) -> usize {
                match self {
                    $(Self::$name => [$(stringify!($operand)),+].len(),)+
                }
            }

            /// Writes the result for each index of `operands` to `results`. Operands beyond the arity are ignored.
            #[inline(always)]
            pub fn apply_to_slices<T: Scalar>(self, operands: [&[T]; 3], results: &mut [T]) {
                match self {
                    $(Self::$name => map_slices(operands, results, #[inline(always)] |[$($operand),+, ..]| $result),)+
                }
            }
        }
    };
}

// Conditions use `&` and `|`, because short-circuit evaluation would branch in a vector loop.
define_operators! {
    Add(a, b) => a + b,
    Subtract(a, b) => a - b,
    Multiply(a, b) => a * b,
    Divide(a, b) => divide_or_zero(a, b),
    Modulo(a, b) => a.compute_modulo(b),
    Power(a, b) => a.raise_to_power(b),
    Negate(a) => -a,
    Less(a, b) => convert_bool(a < b),
    LessOrEqual(a, b) => convert_bool(a <= b),
    Greater(a, b) => convert_bool(a > b),
    GreaterOrEqual(a, b) => convert_bool(a >= b),
    Equal(a, b) => convert_bool(a == b),
    NotEqual(a, b) => convert_bool(a != b),
    And(a, b) => convert_bool((a != T::ZERO) & (b != T::ZERO)),
    Or(a, b) => convert_bool((a != T::ZERO) | (b != T::ZERO)),
    Not(a) => convert_bool(a == T::ZERO),
    If(condition, a, b) => select_value(condition != T::ZERO, a, b),
    Abs(a) => select_value(a < T::ZERO, -a, a),
    Sign(a) => convert_bool::<T>(a > T::ZERO) - convert_bool(a < T::ZERO),
    Min(a, b) => select_value(a < b, a, b),
    Max(a, b) => select_value(a > b, a, b),
    Clamp(a, low, high) => clamp_value(a, low, high),
    Floor(a) => a.round_down(),
    Ceil(a) => -(-a).round_down(),
    Round(a) => round_half_away_from_zero(a),
    Fract(a) => a.compute_modulo(T::ONE),
    Lerp(a, b, weight) => a * (T::ONE - weight) + b * weight,
    Smoothstep(start, end, a) => compute_smoothstep(start, end, a),
    Sqrt(a) => T::from_f64(select_value(a > T::ZERO, a, T::ZERO).to_f64().sqrt()),
    Hypot(a, b) => T::from_f64((a.to_f64() * a.to_f64() + b.to_f64() * b.to_f64()).sqrt()),
    Exp(a) => T::from_f64(compute_exp2(a.to_f64() * LOG2_E)),
    Log(a) => T::from_f64(compute_log2(a.to_f64()) * LN_2),
    Sin(a) => T::from_f64(compute_sin(a.to_turns())),
    Cos(a) => T::from_f64(compute_cos(a.to_turns())),
    Tan(a) => divide_or_zero(T::from_f64(compute_sin(a.to_turns())), T::from_f64(compute_cos(a.to_turns()))),
    Atan2(a, b) => T::from_f64(compute_atan2(a.to_f64(), b.to_f64())),
}

impl Operator {
    /// As [`Self::apply_to_slices`], without inlining the loops into the caller.
    #[inline(never)]
    pub fn apply_to_numbers(self, operands: [&[Number]; 3], results: &mut [Number]) {
        self.apply_to_slices(operands, results);
    }

    /// Returns whether the result can be as large as an operand and retains its low digits.
    pub fn preserves_magnitude(self) -> bool {
        use Operator::*;
        matches!(
            self,
            Add | Subtract | Multiply | Divide | Negate | If | Abs | Min | Max | Floor | Ceil | Round | Lerp
        )
    }

    /// Returns whether the low digits of a large operand can affect the leading digits of the result, or of a later one.
    pub fn needs_exact_operands(self) -> bool {
        use Operator::*;
        !matches!(self, Power | Sqrt | Hypot | Exp | Log | Atan2 | Sign | Not | And | Or)
    }

    /// Returns the estimated cost of 64 `f32` results, in the unit of one bit-parallel iteration.
    pub fn estimate_cost(self) -> u64 {
        use Operator::*;
        if matches!(self, Power | Exp | Log | Sin | Cos | Tan | Atan2) { 128 } else { 8 }
    }
}

#[inline(always)]
fn map_slices<T: Copy>([a, b, c]: [&[T]; 3], results: &mut [T], compute_result: impl Fn([T; 3]) -> T) {
    for (((result, &a), &b), &c) in results.iter_mut().zip(a).zip(b).zip(c) {
        *result = compute_result([a, b, c]);
    }
}

/// Both values are evaluated first, so that this compiles to a blend and not to a masked load or store.
#[inline(always)]
fn select_value<T>(condition: bool, if_true: T, if_false: T) -> T {
    std::hint::select_unpredictable(condition, if_true, if_false)
}

#[inline(always)]
fn convert_bool<T: Scalar>(condition: bool) -> T {
    select_value(condition, T::ONE, T::ZERO)
}

#[inline(always)]
fn divide_or_zero<T: Scalar>(dividend: T, divisor: T) -> T {
    select_value(divisor == T::ZERO, T::ZERO, dividend / divisor)
}

/// Returns `high` if `low` exceeds it.
#[inline(always)]
fn clamp_value<T: Scalar>(value: T, low: T, high: T) -> T {
    let raised = select_value(value > low, value, low);
    select_value(raised < high, raised, high)
}

#[inline(always)]
fn round_half_away_from_zero<T: Scalar>(value: T) -> T {
    let magnitude = select_value(value < T::ZERO, -value, value);
    let integer = magnitude.round_down();
    let fraction = magnitude - integer;
    let rounded = integer + convert_bool(fraction + fraction >= T::ONE);
    select_value(value < T::ZERO, -rounded, rounded)
}

/// If `start` equals `end`, this is a step at that value.
#[inline(always)]
fn compute_smoothstep<T: Scalar>(start: T, end: T, value: T) -> T {
    let ramp = clamp_value((value - start) / (end - start), T::ZERO, T::ONE);
    let weight = select_value(start == end, convert_bool(value >= end), ramp);
    weight * weight * (T::ONE + T::ONE + T::ONE - (weight + weight))
}
