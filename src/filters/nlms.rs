use super::lms::LmsState;
use super::mknlms_cs::{check_normalised_step, normalised};
use super::{Family, Filter, Loudness, parameters};
use crate::data::Sample;
use crate::error::{Result, non_negative};
use crate::simd::dot;

parameters! {
    /// Normalised linear least mean squares, without a bias term: `w += η e u / (ρ + |u|²)`.
    Nlms {
        /// η, in (0, 2).
        step_size: f64 = 0.5,
        /// ρ, at least 0. `None` for a fiftieth of the usual `|u|²`, which is safe in any units.
        regularization: Option<f64> = None,
    }
}

/// Inputs with less than this share of the usual energy are taken as mostly noise.
const RELATIVE_REGULARIZATION: f64 = 0.02;

impl Filter for Nlms {
    type State = LmsState;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        check_normalised_step(self.step_size)?;
        non_negative("regularization", self.regularization.unwrap_or(0.0))
    }

    fn step(&self, state: &mut LmsState, sample: &mut Sample) -> Result<()> {
        state.weights.predict(sample.x, sample.prediction);
        let energy = dot(sample.x, sample.x);
        let loudness = self.regularization.is_none().then(|| state.loudness.with(energy, sample));
        let default = |loudness: Loudness| RELATIVE_REGULARIZATION * loudness.energy(energy);
        let regularization = self.regularization.or(loudness.map(default)).unwrap_or_default();
        let gain = normalised(self.step_size, regularization + energy);
        state.weights.descend(sample.steps_along(gain, energy)?, sample.x);
        loudness.inspect(|&loudness| state.loudness = loudness);
        Ok(())
    }
}
