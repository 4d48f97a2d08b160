//! What is fixed when a dictionary is made.

use super::bucket::COEFFICIENTS;
use super::budget;
use crate::data::Shape;
use crate::kernel::Kernel;

/// Kernel values below this are lost to rounding beside a value of 1.
pub(crate) const NEGLIGIBLE: f64 = f64::EPSILON / 2.0;

/// How a dictionary keeps its centres. Results agree to rounding; only the speed differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Whichever does less work on the stream.
    #[default]
    Auto,
    /// One array, scanned whole.
    Flat,
    /// A k-d tree, if the filter and its kernels can use one.
    Tree,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec {
    pub kernels: Vec<Kernel>,
    pub shape: Shape,
    pub max_centers: Option<usize>,
    pub upkeep: Upkeep,
}

/// Who arranges and removes the centres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Upkeep {
    /// The dictionary keeps to the budget, and may skip kernel values below `floor`.
    Automatic { layout: Layout, floor: f64 },
    /// The filter does, so the dictionary stays flat. It has one spare column.
    Manual,
}

impl Spec {
    pub(super) fn columns(&self) -> usize {
        let notes = match self.upkeep {
            Upkeep::Automatic { .. } => self.max_centers.map_or(0, |_| budget::COLUMNS),
            Upkeep::Manual => 1,
        };
        COEFFICIENTS + self.kernels.len() * self.shape.outputs + notes
    }

    /// The length by which default distances are measured: the first kernel's least width.
    pub fn width(&self) -> f64 {
        self.kernels[0].widths().iter().copied().reduce(f64::min).unwrap_or(1.0)
    }
}
