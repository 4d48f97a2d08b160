use super::mknlms_cs::normalised;
use super::state::{Function, State, Weights};
use super::{Family, Filter, Loudness, parameters};
use crate::data::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, positive};
use crate::simd::dot;

parameters! {
    /// Linear least mean squares, without a bias term: `w += η e u`.
    Lms {
        /// η, above 0. It must be small beside `1 / |u|²`. `None` for a fifth of that on average,
        /// and never more than all of it, which is safe in any units.
        step_size: Option<f64> = None,
    }
}

/// The default step, times the usual `|u|²`. It leaves a tenth more error than the noise.
const RELATIVE_STEP: f64 = 0.2;

#[derive(Clone, Debug)]
pub(crate) struct LmsState {
    pub weights: Weights,
    /// Kept while a default depends on it.
    pub loudness: Loudness,
}

impl Filter for Lms {
    type State = LmsState;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        self.step_size.map_or(Ok(()), |step_size| positive("step_size", step_size))
    }

    fn step(&self, state: &mut LmsState, sample: &mut Sample) -> Result<()> {
        state.step(sample, self.step_size.is_none(), |energy, usual| {
            self.step_size.unwrap_or_else(|| normalised(1.0, energy.max(usual / RELATIVE_STEP)))
        })
    }
}

impl LmsState {
    /// Steps by the `gain` for the input's energy and the usual one, which is 0 unless it `is_tracked`.
    #[inline(always)]
    pub(super) fn step(
        &mut self,
        sample: &mut Sample,
        is_tracked: bool,
        gain: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        self.weights.predict(sample.x, sample.prediction);
        let energy = dot(sample.x, sample.x);
        let loudness = is_tracked.then(|| self.loudness.with(energy, sample));
        let usual = loudness.map_or(0.0, |loudness| loudness.energy(energy));
        self.weights.descend(sample.steps_along(gain(energy, usual), energy)?, sample.x);
        loudness.inspect(|&loudness| self.loudness = loudness);
        Ok(())
    }
}

impl State for LmsState {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self { weights: Weights::zeros(spec.shape)?, loudness: Loudness::default() })
    }

    fn function(&self) -> Function<'_> {
        Function::Linear(&self.weights)
    }
}
