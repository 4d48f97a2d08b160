//! Several vectors that move in step, so that their latencies overlap.

use std::ops::{Add, Mul, Sub};

use super::*;

#[derive(Clone, Copy)]
pub(crate) struct Wide<S: Simd, const N: usize>(pub [f64x8<S>; N]);

/// Builds a [`Wide`] from an expression for its `i`-th vector; `$like` gives the size.
/// A macro, because `array::map` is not reliably inlined.
macro_rules! each {
    ($like:expr, |$i:ident| $vector:expr) => {{
        let mut result = $like;
        for $i in 0..result.0.len() {
            result.0[$i] = $vector;
        }
        result
    }};
}
pub(crate) use each;

impl<S: Simd, const N: usize> Wide<S, N> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self([f64x8::splat(simd, value); N])
    }

    /// The same size and level as `self`, with `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.0[0].simd, value)
    }

    #[inline(always)]
    pub fn load(simd: S, lanes: &[Lanes]) -> Self {
        let lanes = &lanes[..N];
        each!(Self::splat(simd, 0.0), |i| lanes[i].load(simd))
    }

    #[inline(always)]
    pub fn store(self, lanes: &mut [Lanes]) {
        let lanes = &mut lanes[..N];
        for i in 0..N {
            lanes[i].store(self.0[i]);
        }
    }

    /// `self * factor + term`, fused where the level can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        each!(self, |i| self.0[i].mul_add(factor.0[i], term.0[i]))
    }

    /// The `count` of a loop whose steps depend on each other, hidden from the compiler. If it can unroll
    /// the loop, LLVM finishes one register before it starts the next, and the processor waits on each step.
    #[inline(always)]
    pub fn rounds(self, count: usize) -> usize {
        if N > 1 { std::hint::black_box(count) } else { count }
    }

    /// Carries a polynomial in `self` on from its `leading` terms.
    #[inline(always)]
    pub fn horner(self, mut leading: Self, coefficients: &[f64]) -> Self {
        for &coefficient in coefficients {
            leading = leading.mul_add(self, self.constant(coefficient));
        }
        leading
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each!(self, |i| self.0[i].sqrt())
    }

    #[inline(always)]
    pub fn min(self, limit: f64) -> Self {
        each!(self, |i| self.0[i].min(limit))
    }

    /// `self` where `witness` is finite, and 0 elsewhere.
    #[inline(always)]
    pub fn where_finite(self, witness: Self) -> Self {
        self.where_exceeds(self.constant(f64::INFINITY), each!(witness, |i| witness.0[i].abs()))
    }

    /// `self` where `witness` is above `limit`, which may not be negative, and 0 elsewhere.
    #[inline(always)]
    pub fn where_above(self, witness: Self, limit: f64) -> Self {
        self.where_exceeds(witness, witness.constant(limit))
    }

    #[inline(always)]
    fn where_exceeds(self, values: Self, limits: Self) -> Self {
        each!(self, |i| (self.0[i].bitcast::<i64x8<S>>() & exceeds(values.0[i], limits.0[i])).bitcast())
    }

    /// The lane-wise maximum of the vectors.
    #[inline(always)]
    pub fn greatest(self) -> f64x8<S> {
        let mut greatest = self.0[0];
        for i in 1..N {
            greatest = greatest.max(self.0[i]);
        }
        greatest
    }

    /// The lane-wise sum of the products of the vectors of `self` and `other`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> f64x8<S> {
        let mut sum = self.0[0] * other.0[0];
        for i in 1..N {
            sum = self.0[i].mul_add(other.0[i], sum);
        }
        sum
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd, const N: usize> $trait for Wide<S, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self, |i| self.0[i].$method(other.0[i]))
            }
        }

        impl<S: Simd, const N: usize> $trait<f64> for Wide<S, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);
