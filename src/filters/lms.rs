use super::mknlms_cs::normalised;
use super::state::{Function, State, Weights};
use super::{Family, Filter, parameters};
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

/// The default step, times the mean of `|u|²`. It leaves a tenth more error than the noise.
const RELATIVE_STEP: f64 = 0.2;
/// One input counts in the mean as at most this many times the mean.
const MOST_ENERGY: f64 = 100.0;

#[derive(Clone, Debug)]
pub(crate) struct LmsState {
    pub weights: Weights,
    /// The mean of `|u|²`, kept while a default depends on it, and the inputs other than 0 behind it.
    pub energy: f64,
    pub samples: f64,
}

impl LmsState {
    /// The mean with one more input. It covers the whole stream, so that it outlasts a pause, and
    /// discounts the first inputs polynomially, so that an outlier among them fades.
    #[inline(always)]
    pub(super) fn mean_with(&self, energy: f64) -> f64 {
        let energy = if self.energy > 0.0 { energy.min(MOST_ENERGY * self.energy) } else { energy };
        if energy > 0.0 {
            self.energy + (energy - self.energy) * 4.0 / (self.samples + 4.0)
        } else {
            self.energy
        }
    }

    #[inline(always)]
    pub(super) fn keep_mean(&mut self, mean: f64, energy: f64) {
        self.energy = mean;
        self.samples += f64::from(energy > 0.0);
    }
}

impl Filter for Lms {
    type State = LmsState;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        self.step_size.map_or(Ok(()), |step_size| positive("step_size", step_size))
    }

    fn step(&self, state: &mut LmsState, sample: &mut Sample) -> Result<()> {
        state.weights.predict(sample.x, sample.prediction);
        let energy = dot(sample.x, sample.x);
        let mean = self.step_size.is_none().then(|| state.mean_with(energy));
        let default = |mean: f64| normalised(1.0, energy.max(mean / RELATIVE_STEP));
        let step_size = self.step_size.or(mean.map(default)).unwrap_or_default();
        state.weights.descend(sample.steps_along(step_size, energy)?, sample.x);
        mean.inspect(|&mean| state.keep_mean(mean, energy));
        Ok(())
    }
}

impl State for LmsState {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self { weights: Weights::zeros(spec.shape)?, energy: 0.0, samples: 0.0 })
    }

    fn function(&self) -> Function<'_> {
        Function::Linear(&self.weights)
    }
}
