use super::state::Weights;
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::error::{Result, positive};
use crate::simd::dot;

parameters! {
    /// Linear least mean squares, without a bias term: `w += η e u`.
    Lms {
        /// η, above 0. It must be small beside `1 / |u|²`.
        step_size: f64 = 0.01,
    }
}

impl Filter for Lms {
    type State = Weights;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        positive("step_size", self.step_size)
    }

    fn step(&self, weights: &mut Weights, sample: &mut Sample) -> Result<()> {
        weights.predict(sample.x, sample.prediction);
        weights.descend(sample.steps_along(self.step_size, dot(sample.x, sample.x))?, sample.x);
        Ok(())
    }
}
