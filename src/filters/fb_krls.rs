use super::ridge::Ridge;
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::error::{Result, positive};

parameters! {
    /// Fixed-budget kernel RLS (Van Vaerenbergh et al. 2010): ridge regression on `max_centers`
    /// samples, dropping the one that the others predict best.
    FbKrls {
        /// ρ, above 0.
        regularization: f64 = 0.01,
    }
}

impl Filter for FbKrls {
    type State = Ridge;
    const FAMILY: Family = Family::LeastSquares { budget: 200 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        positive("regularization", self.regularization)
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.regularization == earlier.regularization
    }

    fn step(&self, ridge: &mut Ridge, sample: &mut Sample) -> Result<()> {
        ridge.step_in_window(sample, self.regularization, |basis| basis.least_useful(|_| 1.0))
    }
}
