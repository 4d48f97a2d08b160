//! A filter's kernels, prepared for the vector path.

use super::{Form, Kernel, Measure, Points, Profile};
use crate::error::{Result, ensure};
use crate::simd::*;

#[derive(Clone, Debug)]
pub(crate) struct Bank {
    forms: Box<[Form]>,
    features: usize,
    is_normalised: bool,
    needs_distances: bool,
    is_radial: bool,
}

/// Runs the body with `$forms` as the bank's kernels. It is compiled apart for a single Gaussian,
/// where the loop over the kernels and the choice among their kinds then vanish.
macro_rules! with_forms {
    ($bank:expr, |$forms:ident| $body:expr) => {{
        use $crate::kernel::{Form, Measure::Squared, Profile::Gaussian};
        match $bank.only_gaussian() {
            Some(rate) => {
                let $forms = &[Form {
                    measure: Squared,
                    profile: Gaussian { rate },
                    shares_measure: false,
                    halves_width: false,
                }];
                $body
            }
            None => {
                let $forms = $bank.forms();
                $body
            }
        }
    }};
}
pub(crate) use with_forms;

impl Bank {
    pub fn new(kernels: &[Kernel], features: usize) -> Result<Self> {
        let mut forms = Vec::<Form>::with_capacity(kernels.len());
        for (m, kernel) in kernels.iter().enumerate() {
            kernel.check()?;
            if let Kernel::GaussianPerFeature { sigma } = kernel {
                let widths = sigma.len();
                ensure!(widths == features, "sigma has {widths} widths, but X has {features} features");
            }
            let form = Form::new(kernel);
            let last = forms.iter().rfind(|earlier| earlier.measure != Measure::Squared);
            let shares_measure = last.is_some_and(|last| last.measure == form.measure);
            // Never twice in a row: each power multiplies the rounding error by four.
            let halves_width = matches!(kernels[..=m], [.., Kernel::Gaussian { sigma: wide }, Kernel::Gaussian { sigma }]
                if wide == 2.0 * sigma && !forms[m - 1].halves_width);
            forms.push(Form { shares_measure, halves_width, ..form });
        }
        let is_normalised = forms.iter().all(Form::is_normalised);
        let needs_distances = forms.iter().any(|form| form.measure == Measure::Squared);
        let is_radial = forms.iter().all(|form| form.measure == Measure::Squared);
        Ok(Self { forms: forms.into(), features, is_normalised, needs_distances, is_radial })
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
        self.is_normalised
    }

    /// The rate of the kernel, if there is just one and it is a plain Gaussian.
    #[inline(always)]
    pub fn only_gaussian(&self) -> Option<f64> {
        match *self.forms {
            [Form { measure: Measure::Squared, profile: Profile::Gaussian { rate }, .. }] => Some(rate),
            _ => None,
        }
    }

    /// Whether any kernel is a function of the plain distance.
    #[inline(always)]
    pub fn needs_distances(&self) -> bool {
        self.needs_distances
    }

    /// Whether all of them are.
    #[inline(always)]
    pub fn is_radial(&self) -> bool {
        self.is_radial
    }

    /// The value of kernel `m` between two single points.
    pub fn between(&self, m: usize, a: impl Points, b: impl Points) -> f64 {
        dispatch!(|simd| self.forms[m].values(simd, self.features, a, b)[0])
    }

    /// `k(u, u)` for kernel `m`.
    #[inline]
    pub fn own(&self, m: usize, u: impl Points) -> f64 {
        if self.forms[m].is_normalised() { 1.0 } else { self.between(m, u, u) }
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
                    let mut value = form.values(simd, self.features, u, block).abs();
                    if !form.is_normalised() {
                        value /= (form.values(simd, self.features, block, block) * own).sqrt();
                    }
                    peak = value.simd_gt(peak).select(value, peak);
                }
                peak.reduce_max().min(1.0)
            })
        };
        self.forms.iter().enumerate().map(coherence).fold(0.0, f64::max)
    }
}
