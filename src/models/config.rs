//! The recipe for a model.

use crate::data::Shape;
use crate::dictionary::{Layout, Spec};
use crate::error::{Result, ensure, require};
use crate::filters::{Algorithm, Family};
use crate::kernel::Kernel;
use crate::linalg::check_order;

/// The most kernels that one filter takes.
const MAX_KERNELS: usize = 1024;

/// An algorithm, its kernels and its budget.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The algorithm and its parameters.
    pub algorithm: Algorithm,
    /// The kernels. With none, a kernel filter calibrates itself.
    pub kernels: Vec<Kernel>,
    /// The most centres to keep. Self-tuning and least-squares filters have a default.
    pub max_centers: Option<usize>,
    /// How the centres are stored.
    pub layout: Layout,
    /// Whether the features are real and imaginary parts, in turn. A Gaussian with a width for each
    /// feature may then have one for each pair.
    pub complex_inputs: bool,
}

impl Config {
    /// The recipe for one of the [`filters`](crate::filters).
    pub fn new(algorithm: impl Into<Algorithm>) -> Self {
        Self {
            algorithm: algorithm.into(),
            kernels: Vec::new(),
            max_centers: None,
            layout: Layout::default(),
            complex_inputs: false,
        }
    }

    /// Adds a kernel. Multikernel filters take several.
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Bounds the number of centres.
    pub fn max_centers(self, limit: usize) -> Self {
        Self { max_centers: Some(limit), ..self }
    }

    /// Overrides the choice between flat scan and tree.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.algorithm.check(self.max_centers)?;
        self.kernels.iter().try_for_each(Kernel::check)?;
        let count = self.kernels.len();
        match self.algorithm.family() {
            Family::Kernelless => {
                ensure!(
                    count == 0 && self.max_centers.is_none(),
                    "this filter takes no kernel or max_centers"
                );
            }
            Family::Ensemble => {
                ensure!(count == 0, "this filter takes no kernel");
                let rows = self.max_centers.unwrap_or(0);
                require(u32::try_from(rows).is_ok(), "max_centers", "below 2³²", rows)?;
            }
            Family::Multikernel => require(count <= MAX_KERNELS, "kernels", "at most 1024 in number", count)?,
            _ => ensure!(count <= 1, "this filter takes one kernel, got {count}"),
        }
        if let (Family::LeastSquares { .. }, Some(limit)) = (self.algorithm.family(), self.max_centers) {
            check_order("max_centers", limit)?;
        }
        require(self.max_centers != Some(0), "max_centers", "at least 1", 0)
    }

    /// Whether the filter chooses its own scales and kernels.
    pub fn is_self_calibrating(&self) -> bool {
        self.kernels.is_empty() && !matches!(self.algorithm.family(), Family::Kernelless | Family::Ensemble)
    }

    /// What a filter of this recipe is made on, with the defaults filled in.
    pub(crate) fn spec(&self, shape: Shape) -> Spec {
        let family = self.algorithm.family();
        let is_self_calibrating = self.is_self_calibrating();
        let mut kernels = if is_self_calibrating { family.unit_kernels() } else { self.kernels.clone() };
        for kernel in &mut kernels {
            if let Kernel::GaussianPerFeature { sigma } = kernel
                && self.complex_inputs
                && 2 * sigma.len() == shape.features
            {
                *sigma = sigma.iter().flat_map(|&width| [width; 2]).collect();
            }
        }
        let max_centers = self.max_centers.or(family.budget(is_self_calibrating));
        Spec { kernels, shape, max_centers, upkeep: self.algorithm.upkeep(self.layout) }
    }
}
