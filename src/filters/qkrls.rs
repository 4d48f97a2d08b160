use super::ridge::Ridge;
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, non_negative, positive};

parameters! {
    /// Quantized kernel RLS, which Chen et al. (2012) name as future work: ridge regression on all
    /// the samples so far, with each input replaced by its centre.
    ///
    /// Over `max_centers` it drops the centre that the others predict best,
    /// preferring those that have long been idle. That rule is our own.
    Qkrls {
        /// The distance within which a sample joins a centre; `None` for a fifth of the kernel's width.
        quantization: Option<f64> = None,
        /// ρ, above 0.
        regularization: f64 = 0.01,
    }
}

impl Qkrls {
    fn radius(&self, spec: &Spec) -> f64 {
        self.quantization.unwrap_or_else(|| 0.2 * spec.width())
    }
}

impl Filter for Qkrls {
    type State = Ridge;
    const FAMILY: Family = Family::LeastSquares { budget: 500 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        non_negative("quantization", self.quantization.unwrap_or(0.0))?;
        positive("regularization", self.regularization)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { quantization: Some(self.radius(spec)), ..*self }
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.regularization == earlier.regularization
    }

    fn step(&self, ridge: &mut Ridge, sample: &mut Sample) -> Result<()> {
        let (own, nearest) = ridge.basis.evaluate(sample, true)?;
        if nearest.is_within(self.radius(ridge.basis.dictionary.spec())) {
            ridge.merge(nearest.slot.index, sample.y, self.regularization);
        } else {
            ridge.append(sample, own, self.regularization)?;
        }
        if ridge.basis.is_over_budget() {
            let horizon = 8.0 * ridge.basis.len() as f64;
            let recency = |j: usize| (horizon / (horizon + ridge.now - ridge.entries[j].last_used)).powi(4);
            let weakest = ridge.basis.least_useful(recency);
            ridge.remove(weakest);
        }
        ridge.finish();
        Ok(())
    }
}
