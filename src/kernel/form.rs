//! Kernels on the vector path: a [`Profile`] applied to a [`Measure`] of two points.

use std::f64::consts::LOG2_E;

use super::{Kernel, Points};
use crate::simd::*;

/// A kernel with its constants worked out.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub measure: Measure,
    pub profile: Profile,
    /// Whether the last kernel before it that needs more than the distance has the same measure.
    pub shares_measure: bool,
    /// Whether it is a Gaussian half as wide as the kernel before it, and so its fourth power.
    pub halves_width: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Measure {
    Squared,
    /// The squared distance after multiplying each feature by its weight.
    Weighted(Box<[f64]>),
    Dot,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Profile {
    /// `2^(rate r²)`.
    Gaussian {
        rate: f64,
    },
    /// `(1 + linear s + quadratic s²) exp(-s)` with `s² = scale r²`: Laplacian and Matérn.
    Exponential {
        scale: f64,
        linear: f64,
        quadratic: f64,
    },
    Power {
        degree: u32,
        offset: f64,
    },
    /// Of the values of another kernel, with the cutoff that the exponential has.
    FourthPower,
    /// For values that are already known.
    Same,
}

impl Form {
    pub fn new(kernel: &Kernel) -> Self {
        let gaussian = |sigma: f64| Profile::Gaussian { rate: -0.5 * LOG2_E / (sigma * sigma) };
        let exponential = |scale, linear, quadratic| Profile::Exponential { scale, linear, quadratic };
        let (measure, profile) = match *kernel {
            Kernel::Gaussian { sigma } => (Measure::Squared, gaussian(sigma)),
            Kernel::GaussianPerFeature { ref sigma } => {
                (Measure::Weighted(sigma.iter().map(|sigma| sigma.recip()).collect()), gaussian(1.0))
            }
            Kernel::Laplacian { sigma } => (Measure::Squared, exponential(sigma.powi(-2), 0.0, 0.0)),
            Kernel::Matern { sigma, nu } => {
                let quadratic = if nu == 2.5 { 1.0 / 3.0 } else { 0.0 };
                (Measure::Squared, exponential(2.0 * nu / (sigma * sigma), 1.0, quadratic))
            }
            Kernel::Polynomial { degree, offset } => (Measure::Dot, Profile::Power { degree, offset }),
            Kernel::Linear => (Measure::Dot, Profile::Power { degree: 1, offset: 0.0 }),
        };
        Self { measure, profile, shares_measure: false, halves_width: false }
    }

    /// Whether `k(u, u) = 1`.
    #[inline(always)]
    pub fn is_normalised(&self) -> bool {
        !matches!(self.measure, Measure::Dot)
    }

    /// The kernel's values between a point and one block.
    #[inline(always)]
    pub fn values<S: Simd>(
        &self,
        simd: S,
        features: usize,
        point: impl Points,
        block: impl Points,
    ) -> f64x8<S> {
        self.profile.of(self.measure.of(simd, features, point, [block])).0[0]
    }
}

impl Measure {
    /// The measure between a point and `N` blocks.
    ///
    /// Every path comes here, so a distance has the same bits wherever it is computed. That keeps
    /// ties, and with them the choice of centres, the same on all paths.
    #[inline(always)]
    pub fn of<S: Simd, const N: usize>(
        &self,
        simd: S,
        features: usize,
        point: impl Points,
        mut blocks: [impl Points; N],
    ) -> Wide<S, N> {
        let point = point.fit(features);
        for block in &mut blocks {
            *block = block.fit(features);
        }
        macro_rules! sum_of_products {
            (|$k:ident, $a:ident, $b:ident| $factors:expr) => {{
                let mut sums = each!(Wide::splat(simd, 0.0), |i| {
                    let ($k, $a, $b) = (0, point.feature(simd, 0), blocks[i].feature(simd, 0));
                    let [left, right] = $factors;
                    left * right
                });
                for $k in 1..features {
                    let $a = point.feature(simd, $k);
                    for i in 0..N {
                        let $b = blocks[i].feature(simd, $k);
                        let [left, right] = $factors;
                        sums.0[i] = left.mul_add(right, sums.0[i]);
                    }
                }
                sums
            }};
        }
        match self {
            Self::Squared => sum_of_products!(|_k, a, b| [a - b; 2]),
            Self::Weighted(weights) => {
                let weights = &weights[..features];
                sum_of_products!(|k, a, b| [(a - b) * weights[k]; 2])
            }
            Self::Dot => sum_of_products!(|_k, a, b| [a, b]),
        }
    }
}

impl Profile {
    /// The slope of a smooth kernel's own profile in its measure.
    #[inline(always)]
    pub fn slope<S: Simd, const N: usize>(self, measured: Wide<S, N>) -> Wide<S, N> {
        match self {
            Self::Gaussian { rate } => measured.exp2_of(rate) * (rate / LOG2_E),
            Self::Exponential { scale, quadratic, .. } => {
                let s = (measured * scale).sqrt().min(1e3);
                (s * -quadratic + (2.0 * quadratic - 1.0)) * s.exp2_of(-LOG2_E) * (0.5 * scale)
            }
            Self::Power { degree: 1, .. } | Self::Same => measured.constant(1.0),
            Self::Power { degree, offset } => {
                Self::Power { degree: degree - 1, offset }.of(measured) * f64::from(degree)
            }
            Self::FourthPower => measured * measured * measured * 4.0,
        }
    }

    /// The kernel's values. They are 0 for points at infinity, which pad the last block.
    #[inline(always)]
    pub fn of<S: Simd, const N: usize>(self, measured: Wide<S, N>) -> Wide<S, N> {
        match self {
            Self::Gaussian { rate } => measured.exp2_of(rate),
            Self::Exponential { scale, linear, quadratic } => {
                let s = (measured * scale).sqrt().min(1e3);
                let slope = s.mul_add(s.constant(quadratic), s.constant(linear));
                (slope.mul_add(s, s.constant(1.0)) * s.exp2_of(-LOG2_E)).min(1.0)
            }
            Self::Power { degree, offset } => {
                let base = measured + offset;
                let mut power = base;
                for _ in 1..degree {
                    power = power * base;
                }
                power.where_finite(base)
            }
            Self::Same => measured,
            Self::FourthPower => {
                let value = measured.where_above(measured, 2f64.powf(CUTOFF / 4.0));
                (value * value) * (value * value)
            }
        }
    }
}
