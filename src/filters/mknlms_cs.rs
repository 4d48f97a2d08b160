use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::{Dictionary, Layout, NEGLIGIBLE, Scan, Upkeep};
use crate::error::{Result, fraction, non_negative, within};

parameters! {
    /// Multikernel NLMS with coherence-based sparsification (Yukawa 2012, eqs. 6-8): the kernels
    /// share the centres, and every coefficient takes a normalised step.
    MknlmsCs {
        /// η, in (0, 2).
        step_size: f64 = 0.5,
        /// δ, in (0, 1]: a sample becomes a centre if no normalised kernel value exceeds it.
        coherence: f64 = 0.95,
        /// ρ, at least 0.
        regularization: f64 = 0.01,
    }
}

impl Filter for MknlmsCs {
    type State = Dictionary;
    const FAMILY: Family = Family::Multikernel;

    fn check(&self, _: Option<usize>) -> Result<()> {
        check_normalised_step(self.step_size)?;
        fraction("coherence", self.coherence)?;
        non_negative("regularization", self.regularization)
    }

    /// With a tiny threshold, tiny kernel values decide both the admission and the step.
    fn upkeep(&self, layout: Layout) -> Upkeep {
        Upkeep::Automatic { layout, floor: NEGLIGIBLE * (1e3 * self.coherence).min(1.0) }
    }

    #[inline(always)]
    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        let x = sample.x;
        let scan = dictionary.evaluate(x, false, sample.prediction);
        let is_new = is_incoherent(self.coherence, dictionary, x, &scan);
        let energy = scan.energy + if is_new { dictionary.own_energy(x) } else { 0.0 };
        let steps = sample.steps_along(normalised(self.step_size, self.regularization + energy), energy)?;

        let mut added = None;
        if is_new {
            added = Some(dictionary.admit_and_descend(x, scan.nearest, steps)?);
        } else {
            dictionary.descend(steps);
        }
        dictionary.tidy(x, scan.nearest, added);
        Ok(())
    }
}

/// The coherence criterion: whether `x` becomes a centre.
#[inline(always)]
pub(super) fn is_incoherent(threshold: f64, dictionary: &Dictionary, x: &[f64], scan: &Scan) -> bool {
    dictionary.is_empty() || dictionary.coherence(x, || scan.peak) <= threshold
}

/// `step / energy`. With no energy there is no direction to step in.
#[inline(always)]
pub(super) fn normalised(step: f64, energy: f64) -> f64 {
    if energy >= f64::MIN_POSITIVE { step / energy } else { 0.0 }
}

pub(super) fn check_normalised_step(step_size: f64) -> Result<()> {
    within("step_size", step_size, step_size > 0.0 && step_size < 2.0, "in (0, 2)")
}
