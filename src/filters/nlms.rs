use super::lms::LmsState;
use super::mknlms_cs::{check_normalised_step, normalised};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::error::{Result, non_negative};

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
        state.step(sample, self.regularization.is_none(), |energy, usual| {
            normalised(
                self.step_size,
                self.regularization.unwrap_or(RELATIVE_REGULARIZATION * usual) + energy,
            )
        })
    }
}
