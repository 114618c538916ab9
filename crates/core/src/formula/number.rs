//! The high-precision numbers of constants and coordinates.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::elementary::{compute_power, round_to_even};
use super::scalar::{Scalar, compute_real_modulo};

/// The magnitude from which a real number has a low part. Smaller numbers round exactly as an `f64` does, so that
/// `3 / 10 == 0.3`.
const MIN_EXTENDED_MAGNITUDE: f64 = (1 << 24) as f64;
/// A magnitude below which an integral `f64` fits in an `i128`.
const MAX_INTEGER_MAGNITUDE: f64 = 1e38;
/// The largest magnitude of an integer exponent for which a power is computed by multiplication.
const MAX_EXACT_EXPONENT: u128 = 128;
/// `1 / (2 pi)` to 106 bits.
const TURNS_PER_RADIAN: Number = Number::Real(0.159_154_943_091_895_35, -9.839_338_337_591_243e-18);

/// An exact integer, or a real number with enough bits for the fraction of a scaled coordinate. An integer operation
/// that overflows gives a real number.
#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Integer(i128),
    /// A double-double: the nearest `f64`, and the difference from it.
    Real(f64, f64),
}

/// Returns the rounded sum and its exact error (Knuth's two-sum).
#[inline]
fn add_exactly(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let rounded_b = sum - a;
    (sum, (a - (sum - rounded_b)) + (b - rounded_b))
}

/// Returns the rounded product and its exact error (Dekker's product, which needs no fused multiply-add).
#[inline]
fn multiply_exactly(a: f64, b: f64) -> (f64, f64) {
    let split_mantissa = |value: f64| {
        let scaled = value * f64::from((1 << 27) + 1);
        let high = scaled - (scaled - value);
        (high, value - high)
    };
    let ((a_high, a_low), (b_high, b_low)) = (split_mantissa(a), split_mantissa(b));
    let product = a * b;
    (product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
}

impl Number {
    /// Returns `estimate + correction`. A `correction` that overflowed is ignored.
    #[inline]
    fn from_parts(estimate: f64, correction: f64) -> Self {
        match add_exactly(estimate, correction) {
            (_, low) if !low.is_finite() => Self::Real(estimate, 0.0),
            (high, _) if high.abs() < MIN_EXTENDED_MAGNITUDE => Self::Real(high, 0.0),
            (high, low) => Self::Real(high, low),
        }
    }

    #[inline]
    fn to_parts(self) -> (f64, f64) {
        match self {
            Self::Real(high, low) => (high, low),
            // Conversions between `i128` and `f64` are library calls, which small integers avoid.
            Self::Integer(integer) if integer.unsigned_abs() < 1 << 53 => (integer as i64 as f64, 0.0),
            Self::Integer(integer) => split_large_integer(integer),
        }
    }

    /// Returns the result of `operation` if both numbers are integers and it succeeds.
    #[inline]
    fn combine_integers(self, other: Self, operation: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let (Self::Integer(a), Self::Integer(b)) = (self, other) else { return None };
        operation(a, b).map(Self::Integer)
    }
}

/// It is not inlined, because the compiler would then call the conversions speculatively.
#[inline(never)]
fn split_large_integer(integer: i128) -> (f64, f64) {
    let high = integer as f64;
    (high, (integer - high as i128) as f64)
}

impl Add for Number {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.combine_integers(other, i128::checked_add).unwrap_or_else(|| {
            let ((a, a_low), (b, b_low)) = (self.to_parts(), other.to_parts());
            let (sum, error) = add_exactly(a, b);
            Self::from_parts(sum, error + (a_low + b_low))
        })
    }
}

impl Sub for Number {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.add(other.neg())
    }
}

impl Mul for Number {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        self.combine_integers(other, i128::checked_mul).unwrap_or_else(|| {
            let ((a, a_low), (b, b_low)) = (self.to_parts(), other.to_parts());
            let (product, error) = multiply_exactly(a, b);
            Self::from_parts(product, error + (a * b_low + a_low * b))
        })
    }
}

impl Div for Number {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let ((a, a_low), (b, b_low)) = (self.to_parts(), other.to_parts());
        let quotient = a / b;
        let (product, error) = multiply_exactly(quotient, b);
        Self::from_parts(quotient, (a - product - error + a_low - quotient * b_low) / b)
    }
}

impl Neg for Number {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        match self {
            Self::Integer(i128::MIN) => Self::Real(-(i128::MIN as f64), 0.0),
            Self::Integer(integer) => Self::Integer(-integer),
            Self::Real(high, low) => Self::Real(-high, -low),
        }
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            _ => self.to_parts().partial_cmp(&other.to_parts()),
        }
    }
}

impl Scalar for Number {
    const ZERO: Self = Self::Integer(0);
    const ONE: Self = Self::Integer(1);

    fn from_f64(value: f64) -> Self {
        let real = Self::Real(value, 0.0);
        if round_to_even(value) == value { real.round_down() } else { real }
    }

    #[inline]
    fn to_f64(self) -> f64 {
        self.to_parts().0
    }

    fn to_turns(self) -> f64 {
        let (high, low) = (self * TURNS_PER_RADIAN).to_parts();
        (high - round_to_even(high)) + (low - round_to_even(low))
    }

    fn round_down(self) -> Self {
        match self {
            Self::Real(high, low) if high.abs() < MAX_INTEGER_MAGNITUDE => {
                // The low part cannot move a fractional high part past an integer.
                let carry = if high.floor() == high { low.floor() } else { 0.0 };
                Self::Integer(high.floor() as i128 + carry as i128)
            }
            _ => self,
        }
    }

    fn raise_to_power(self, exponent: Self) -> Self {
        match exponent {
            Self::Integer(exponent) if exponent.unsigned_abs() <= MAX_EXACT_EXPONENT => {
                let power = (0..exponent.unsigned_abs()).fold(Self::ONE, |power, _| power * self);
                if exponent >= 0 || self == Self::ZERO { power } else { Self::ONE / power }
            }
            _ => Self::from_f64(compute_power(self.to_f64(), exponent.to_f64())),
        }
    }

    fn compute_modulo(self, divisor: Self) -> Self {
        let compute_integer_modulo = |dividend: i128, divisor: i128| {
            let remainder = dividend.checked_rem_euclid(divisor)?;
            Some(if divisor < 0 && remainder > 0 { remainder + divisor } else { remainder })
        };
        self.combine_integers(divisor, compute_integer_modulo)
            .unwrap_or_else(|| compute_real_modulo(self, divisor))
    }
}
