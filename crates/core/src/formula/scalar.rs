//! The arithmetic on which the operators are defined, and its implementation for `f32`.

use std::f64::consts::TAU;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::elementary::compute_power;

/// A type of number that an expression is evaluated in.
pub(super) trait Scalar:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;

    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
    /// Converts radians to turns. The result may omit whole turns.
    fn to_turns(self) -> f64;
    fn round_down(self) -> Self;
    fn raise_to_power(self, exponent: Self) -> Self;

    /// Returns the remainder of floored division, which has the sign of `divisor`, or 0 if `divisor` is 0.
    #[inline(always)]
    fn compute_modulo(self, divisor: Self) -> Self {
        compute_real_modulo(self, divisor)
    }
}

/// Implements [`Scalar::compute_modulo`] with a rounded quotient. A remainder that rounding moves out of range is 0.
#[inline(always)]
pub(super) fn compute_real_modulo<T: Scalar>(dividend: T, divisor: T) -> T {
    let remainder = dividend - divisor * (dividend / divisor).round_down();
    let is_in_range =
        ((T::ZERO < remainder) & (remainder < divisor)) | ((divisor < remainder) & (remainder < T::ZERO));
    if is_in_range { remainder } else { T::ZERO }
}

impl Scalar for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn to_turns(self) -> f64 {
        self.to_f64() * (1.0 / TAU)
    }

    /// `f32::floor` is a library call on SSE2. Adding and subtracting 2^23 rounds to the nearest integer instead.
    #[inline(always)]
    fn round_down(self) -> Self {
        const TWO_POW_23: f32 = (1 << 23) as f32;
        let shift = if self.abs() < TWO_POW_23 { TWO_POW_23 } else { 0.0 };
        let nearest = (self.abs() + shift - shift).copysign(self);
        nearest - if nearest > self { 1.0 } else { 0.0 }
    }

    #[inline(always)]
    fn raise_to_power(self, exponent: Self) -> Self {
        compute_power(self.into(), exponent.into()) as f32
    }
}
