//! The recipe for a model.

use serde::{Deserialize, Serialize};

use super::Model;
use crate::batch::Shape;
use crate::dictionary::{Layout, Spec};
use crate::error::{Result, ensure, require};
use crate::filters::{Algorithm, Family};
use crate::kernel::Kernel;

/// The most kernels that one filter takes.
const MAX_KERNELS: usize = 1024;

/// An algorithm, its kernels and its budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// The algorithm and its parameters.
    pub algorithm: Algorithm,
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// The most centres to keep.
    pub max_centers: Option<usize>,
    /// How the centres are stored.
    #[serde(default)]
    pub layout: Layout,
}

impl Config {
    /// The recipe for one of the [`filters`](crate::filters).
    pub fn new(algorithm: impl Into<Algorithm>) -> Self {
        Self { algorithm: algorithm.into(), kernels: Vec::new(), max_centers: None, layout: Layout::Auto }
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

    /// Checks the recipe, and makes a model that has learned nothing.
    pub fn build(self) -> Result<Model> {
        Model::new(self)
    }

    pub(super) fn check(&self) -> Result<()> {
        self.algorithm.check(self.max_centers)?;
        self.kernels.iter().try_for_each(Kernel::check)?;
        let count = self.kernels.len();
        match self.algorithm.family() {
            Family::Linear => {
                ensure!(
                    count == 0 && self.max_centers.is_none(),
                    "a linear filter takes no kernel or max_centers"
                );
            }
            Family::Multikernel => require(count <= MAX_KERNELS, "kernels", "at most 1024 in number", count)?,
            _ => ensure!(count <= 1, "this filter takes one kernel, got {count}"),
        }
        require(self.max_centers != Some(0), "max_centers", "at least 1", 0)
    }

    pub(super) fn spec(&self, shape: Shape) -> Spec {
        let upkeep = self.algorithm.upkeep(self.layout);
        Spec { kernels: self.kernels.clone(), shape, max_centers: self.max_centers, upkeep }
    }
}
