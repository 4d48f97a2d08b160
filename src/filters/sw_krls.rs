use super::ridge::Ridge;
use super::{Family, Filter, parameters};
use crate::batch::Sample;
use crate::error::{Result, positive};

parameters! {
    /// Sliding-window kernel RLS (Van Vaerenbergh et al. 2006): ridge regression on the last
    /// `max_centers` samples, 200 by default.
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
        let (own, _) = ridge.basis.evaluate(sample, false)?;
        ridge.append(sample, own, self.regularization)?;
        if ridge.basis.is_over_budget() {
            ridge.remove(0);
        }
        ridge.finish();
        Ok(())
    }
}
