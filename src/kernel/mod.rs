//! Kernels, as functions of a distance or a dot product.

mod bank;
mod form;
mod points;

pub(crate) use bank::{Bank, with_forms};
pub(crate) use form::{Form, Measure, Profile};
pub(crate) use points::{Member, Points};

use crate::data::{check_inputs, contiguous, zeros};
use crate::error::{Result, ensure, non_negative, require, sound, within};

/// A measure of similarity between two inputs `u` and `v`, with `r = |u - v|`.
///
/// ```
/// use ndarray::array;
/// let kernel = rkaf::Kernel::Gaussian { sigma: 1.0 };
/// let values = kernel.matrix(array![[0.0]].view(), array![[0.0], [2.0]].view())?;
/// assert_eq!(values[[0, 0]], 1.0);
/// assert!((values[[0, 1]] - (-2f64).exp()).abs() < 1e-15);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kernel {
    /// `exp(-r² / (2 sigma²))`.
    Gaussian {
        /// The width.
        sigma: f64,
    },
    /// A Gaussian with one width for each feature.
    GaussianPerFeature {
        /// The widths.
        sigma: Vec<f64>,
    },
    /// `exp(-r / sigma)`.
    Laplacian {
        /// The width.
        sigma: f64,
    },
    /// With `s = sqrt(2 nu) r / sigma`: `(1 + s) exp(-s)`, or `(1 + s + s²/3) exp(-s)`.
    Matern {
        /// The width.
        sigma: f64,
        /// The smoothness: 1.5 for the first form, 2.5 for the second.
        nu: f64,
    },
    /// `(u·v + offset)^degree`.
    Polynomial {
        /// The power, from 1 to 64.
        degree: u32,
        /// The constant term, at least 0.
        offset: f64,
    },
    /// `u·v`.
    Linear,
}

impl Kernel {
    /// Checks the kernel's parameters.
    pub fn check(&self) -> Result<()> {
        for &sigma in self.widths() {
            within("sigma", sigma, (1e-100..=1e100).contains(&sigma), "between 1e-100 and 1e100")?;
        }
        match *self {
            Self::GaussianPerFeature { ref sigma } => {
                require(!sigma.is_empty(), "sigma", "one width or one per feature", "none")
            }
            Self::Matern { nu, .. } => within("nu", nu, nu == 1.5 || nu == 2.5, "1.5 or 2.5"),
            Self::Polynomial { degree, offset } => {
                require((1..=64).contains(&degree), "degree", "from 1 to 64", degree)?;
                non_negative("offset", offset)
            }
            _ => Ok(()),
        }
    }

    /// The kernel's value for every row of `a` (down) with every row of `b` (across).
    pub fn matrix(
        &self,
        a: ndarray::ArrayView2<f64>,
        b: ndarray::ArrayView2<f64>,
    ) -> Result<ndarray::Array2<f64>> {
        ensure!(a.ncols() == b.ncols(), "X has {} features, but Y has {}", a.ncols(), b.ncols());
        check_inputs("X", a)?;
        check_inputs("Y", b)?;
        let bank = Bank::new(std::slice::from_ref(self), a.ncols())?;
        let mut values = zeros(a.nrows(), b.nrows())?;
        let (a, b) = (contiguous(a), contiguous(b));
        for ((i, j), value) in values.indexed_iter_mut() {
            let dim = bank.features();
            *value = bank.between(0, &a[i * dim..][..dim], &b[j * dim..][..dim]);
            sound(*value)?;
        }
        Ok(values)
    }

    /// The widths; none for a kernel of the dot product.
    pub(crate) fn widths(&self) -> &[f64] {
        match self {
            Self::Gaussian { sigma } | Self::Laplacian { sigma } | Self::Matern { sigma, .. } => {
                std::slice::from_ref(sigma)
            }
            Self::GaussianPerFeature { sigma } => sigma,
            Self::Polynomial { .. } | Self::Linear => &[],
        }
    }

    /// A distance beyond which the kernel is below `floor`; infinite if it does not decay.
    pub(crate) fn reach(&self, floor: f64) -> f64 {
        let exponent = -floor.ln();
        match *self {
            Self::Gaussian { .. } | Self::GaussianPerFeature { .. } => {
                self.widths().iter().fold(0.0, |a: f64, &b| a.max(b)) * (2.0 * exponent).sqrt()
            }
            Self::Laplacian { sigma } => sigma * exponent,
            // For floors this small, the polynomial factor is below `exponent²`.
            Self::Matern { sigma, nu } => sigma * (exponent + 2.0 * exponent.ln()) / (2.0 * nu).sqrt(),
            Self::Polynomial { .. } | Self::Linear => f64::INFINITY,
        }
    }
}
