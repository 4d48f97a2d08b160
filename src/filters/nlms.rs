use super::mknlms_cs::{check_normalised_step, normalised};
use super::state::Weights;
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::error::{Result, non_negative};
use crate::simd::dot;

parameters! {
    /// Normalised linear least mean squares, without a bias term: `w += η e u / (ρ + |u|²)`.
    Nlms {
        /// η, in (0, 2).
        step_size: f64 = 0.5,
        /// ρ, at least 0.
        regularization: f64 = 0.001,
    }
}

impl Filter for Nlms {
    type State = Weights;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        check_normalised_step(self.step_size)?;
        non_negative("regularization", self.regularization)
    }

    fn step(&self, weights: &mut Weights, sample: &mut Sample) -> Result<()> {
        weights.predict(sample.x, sample.prediction);
        let energy = dot(sample.x, sample.x);
        let gain = normalised(self.step_size, self.regularization + energy);
        weights.descend(sample.steps_along(gain, energy)?, sample.x);
        Ok(())
    }
}
