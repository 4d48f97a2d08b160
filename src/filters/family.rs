//! What kernels an algorithm takes, and what it gets when it is given none.

use crate::kernel::Kernel;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    /// Takes no kernel, and the data as it is.
    Kernelless,
    /// Is made of several filters, and takes no kernel.
    Ensemble,
    Kernel,
    Multikernel,
    /// Memory grows with the square of the centres, so there is always a `budget`.
    LeastSquares {
        budget: usize,
    },
}

impl Family {
    /// The kernels of a self-calibrating filter, on inputs scaled to a width of 1.
    pub fn unit_kernels(self) -> Vec<Kernel> {
        let widths: &[f64] = if self == Self::Multikernel { &[1.4, 0.7, 0.35] } else { &[1.0] };
        widths.iter().map(|&sigma| Kernel::Gaussian { sigma }).collect()
    }

    /// That width at first, as a fraction of the RMS distance between inputs. Least squares can
    /// untangle kernels that overlap more than gradient steps can.
    pub fn breadth(self) -> Option<f64> {
        match self {
            Self::Kernelless | Self::Ensemble => None,
            Self::Kernel | Self::Multikernel => Some(0.3),
            Self::LeastSquares { .. } => Some(0.6),
        }
    }

    /// The budget where the user sets none.
    pub fn budget(self, is_self_calibrating: bool) -> Option<usize> {
        match self {
            Self::LeastSquares { budget } => Some(budget),
            _ => is_self_calibrating.then_some(1000),
        }
    }
}
