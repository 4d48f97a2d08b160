//! A filter's kernels, prepared for the vector path.

use std::f64::consts::LOG2_E;

use super::{Kernel, Pairs, Points};
use crate::error::{Result, ensure};
use crate::simd::*;

#[derive(Clone, Debug)]
pub(crate) struct Bank {
    forms: Vec<Form>,
    features: usize,
}

/// A kernel with its constants worked out.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    Gaussian {
        rate: f64,
    },
    Weighted {
        weights: Box<[f64]>,
    },
    /// `(1 + linear s + quadratic s²) exp(-s)` with `s = scale r`: Laplacian and Matérn.
    Exponential {
        scale: f64,
        linear: f64,
        quadratic: f64,
    },
    Power {
        degree: u32,
        offset: f64,
    },
}

impl Form {
    fn new(kernel: &Kernel) -> Self {
        match *kernel {
            Kernel::Gaussian { sigma } => Self::Gaussian { rate: -0.5 * LOG2_E / (sigma * sigma) },
            Kernel::GaussianPerFeature { ref sigma } => {
                Self::Weighted { weights: sigma.iter().map(|sigma| sigma.recip()).collect() }
            }
            Kernel::Laplacian { sigma } => {
                Self::Exponential { scale: sigma.recip(), linear: 0.0, quadratic: 0.0 }
            }
            Kernel::Matern { sigma, nu } => Self::Exponential {
                scale: (2.0 * nu).sqrt() / sigma,
                linear: 1.0,
                quadratic: if nu == 2.5 { 1.0 / 3.0 } else { 0.0 },
            },
            Kernel::Polynomial { degree, offset } => Self::Power { degree, offset },
            Kernel::Linear => Self::Power { degree: 1, offset: 0.0 },
        }
    }

    /// The kernel's values. They are 0 for points at infinity, which pad the last block.
    #[inline(always)]
    pub fn values<S: Simd, const N: usize>(
        &self,
        features: usize,
        pairs: &mut Pairs<S, impl Points, impl Points, N>,
    ) -> Wide<S, N> {
        match *self {
            Self::Gaussian { rate } => pairs.squared.exp2_of(rate),
            Self::Weighted { ref weights } => pairs.weighted(weights).exp2_of(-0.5 * LOG2_E),
            Self::Exponential { scale, linear, quadratic } => {
                // Scaling first keeps the compiler from taking the root for every kind of kernel.
                let s = (pairs.squared * (scale * scale)).sqrt().min(1e3);
                let slope = s.mul_add(s.constant(quadratic), s.constant(linear));
                (slope.mul_add(s, s.constant(1.0)) * s.exp2_of(-LOG2_E)).min(1.0)
            }
            Self::Power { degree, offset } => {
                let base = pairs.dots(features) + offset;
                let mut power = base;
                for _ in 1..degree {
                    power = power * base;
                }
                power.where_finite(base)
            }
        }
    }
}

/// Runs the body with `$forms` as the bank's kernels. It is compiled a second time for the commonest
/// case, one Gaussian, where the loop over the kernels and the choice among them then vanish.
macro_rules! with_forms {
    ($bank:expr, |$forms:ident| $body:expr) => {
        match *$bank.forms() {
            [$crate::kernel::Form::Gaussian { rate }] => {
                let $forms = &[$crate::kernel::Form::Gaussian { rate }];
                $body
            }
            ref $forms => $body,
        }
    };
}
pub(crate) use with_forms;

impl Bank {
    pub fn new(kernels: &[Kernel], features: usize) -> Result<Self> {
        for kernel in kernels {
            kernel.check()?;
            if let Kernel::GaussianPerFeature { sigma } = kernel {
                let widths = sigma.len();
                ensure!(widths == features, "sigma has {widths} widths, but X has {features} features");
            }
        }
        Ok(Self { forms: kernels.iter().map(Form::new).collect(), features })
    }

    #[inline(always)]
    pub fn forms(&self) -> &[Form] {
        &self.forms
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.forms.len()
    }

    #[inline(always)]
    pub fn features(&self) -> usize {
        self.features
    }

    /// Whether `k(u, u) = 1` for all the kernels.
    pub fn is_normalised(&self) -> bool {
        !self.forms.iter().any(|form| matches!(form, Form::Power { .. }))
    }

    /// The value of kernel `m` between two single points.
    pub fn between(&self, m: usize, a: impl Points, b: impl Points) -> f64 {
        dispatch!(|simd| {
            let mut pairs = Pairs::new(simd, self.features, a, [b]);
            self.forms[m].values(self.features, &mut pairs).0[0][0]
        })
    }

    /// `k(u, u)` for kernel `m`.
    #[inline]
    pub fn own(&self, m: usize, u: impl Points) -> f64 {
        if matches!(self.forms[m], Form::Power { .. }) { self.between(m, u, u) } else { 1.0 }
    }

    /// The largest `|k(c, u)| / sqrt(k(c, c) k(u, u))` over the kernels and the centres `c`.
    ///
    /// A zero `u` brings nothing new and counts as 1; a zero centre explains nothing.
    pub fn coherence<'a>(&self, blocks: impl Iterator<Item = &'a [Lanes]> + Clone, u: &[f64]) -> f64 {
        let coherence = |(m, form): (usize, &Form)| {
            let (own, blocks) = (self.own(m, u), blocks.clone());
            if own == 0.0 {
                return 1.0;
            }
            dispatch!(|simd| {
                let mut peak = f64x8::splat(simd, 0.0);
                for block in blocks {
                    let mut pairs = Pairs::new(simd, self.features, u, [block]);
                    let mut value = form.values(self.features, &mut pairs).0[0].abs();
                    if let Form::Power { .. } = form {
                        let mut selves = Pairs::measured(block, [block], pairs.squared);
                        value /= (form.values(self.features, &mut selves).0[0] * own).sqrt();
                    }
                    peak = value.simd_gt(peak).select(value, peak);
                }
                peak.reduce_max().min(1.0)
            })
        };
        self.forms.iter().enumerate().map(coherence).fold(0.0, f64::max)
    }
}
