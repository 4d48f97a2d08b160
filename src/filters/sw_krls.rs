use super::ridge::Ridge;
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::error::{Result, positive};

parameters! {
    /// Sliding-window kernel RLS (Van Vaerenbergh et al. 2006): ridge regression on the last
    /// `max_centers` samples.
    SwKrls {
        /// ρ, above 0.
        regularization: f64 = 0.01,
    }
}

impl Filter for SwKrls {
    type State = Ridge;
    const FAMILY: Family = Family::LeastSquares { budget: 200 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        positive("regularization", self.regularization)
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.regularization == earlier.regularization
    }

    fn step(&self, ridge: &mut Ridge, sample: &mut Sample) -> Result<()> {
        ridge.step_in_window(sample, self.regularization, |_| 0)
    }
}
