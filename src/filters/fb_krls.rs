use super::ridge::Ridge;
use super::{Family, Filter, parameters};
use crate::batch::Sample;
use crate::error::{Result, positive};

parameters! {
    /// Fixed-budget kernel RLS (Van Vaerenbergh et al. 2010): ridge regression on `max_centers`
    /// samples, 200 by default, dropping the one that the others predict best.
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
        let (own, _) = ridge.basis.evaluate(sample, false)?;
        ridge.append(sample, own, self.regularization)?;
        if ridge.basis.is_over_budget() {
            let weakest = ridge.basis.least_useful(|_| 1.0);
            ridge.remove(weakest);
        }
        ridge.finish();
        Ok(())
    }
}
