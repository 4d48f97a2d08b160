use super::local::{is_quantized, quantization_size};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::{Dictionary, Spec};
use crate::error::{Result, non_negative, positive};

parameters! {
    /// QKLMS with a global update (Chen et al. 2012, Remark 3): a sample close to a centre updates
    /// every coefficient. The paper gives the idea; the formula `a_j += η_g e k(c_j, u)` is our
    /// reading of it.
    QklmsGu {
        /// η for a new centre, above 0.
        step_size: f64 = 0.5,
        /// The distance within which a sample is close; `None` for half the kernel's width.
        quantization: Option<f64> = None,
        /// η_g, above 0. The update is not normalised, so this must be small.
        global_step_size: f64 = 0.002,
    }
}

impl Filter for QklmsGu {
    type State = Dictionary;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, _: Option<usize>) -> Result<()> {
        positive("step_size", self.step_size)?;
        non_negative("quantization", self.quantization.unwrap_or(0.0))?;
        positive("global_step_size", self.global_step_size)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { quantization: Some(quantization_size(self.quantization, spec)), ..*self }
    }

    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        let scan = dictionary.evaluate(sample.x, true, sample.prediction);
        let mut added = None;
        if is_quantized(self.quantization, dictionary, scan.nearest) {
            dictionary.descend(sample.steps_along(self.global_step_size, scan.energy)?);
        } else {
            let steps = sample.steps(self.step_size)?;
            let slot = *added.insert(dictionary.push(sample.x, scan.nearest)?);
            dictionary.add(slot, 0, steps);
        }
        dictionary.tidy(sample.x, scan.nearest, added);
        Ok(())
    }
}
