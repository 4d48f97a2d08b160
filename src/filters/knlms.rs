use super::{Family, Filter, MknlmsCs, parameters};
use crate::data::Sample;
use crate::dictionary::{Dictionary, Layout, Upkeep};
use crate::error::Result;

parameters! {
    /// Kernel NLMS (Richard, Bermudez and Honeine 2009), which is [`MknlmsCs`] with one kernel.
    Knlms {
        /// η, in (0, 2).
        step_size: f64 = 0.5,
        /// δ, in (0, 1]: a sample becomes a centre if no normalised kernel value exceeds it.
        coherence: f64 = 0.9,
        /// ρ, at least 0.
        regularization: f64 = 0.01,
    }
}

impl Knlms {
    fn multikernel(&self) -> MknlmsCs {
        MknlmsCs { step_size: self.step_size, coherence: self.coherence, regularization: self.regularization }
    }
}

impl Filter for Knlms {
    type State = Dictionary;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, max_centers: Option<usize>) -> Result<()> {
        self.multikernel().check(max_centers)
    }

    fn upkeep(&self, layout: Layout) -> Upkeep {
        self.multikernel().upkeep(layout)
    }

    #[inline(always)]
    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        self.multikernel().step(dictionary, sample)
    }
}
