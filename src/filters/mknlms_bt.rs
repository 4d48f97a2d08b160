use super::mknlms_cs::{check_normalised_step, normalised};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::{Dictionary, Layout, Upkeep};
use crate::error::{Result, fraction, non_negative, require};

parameters! {
    /// Multikernel NLMS with block soft-thresholding (Yukawa 2012, eqs. 9-15): every sample becomes
    /// a centre, and a penalty on each centre's coefficients removes those that do not earn a place.
    ///
    /// The rule for the penalty's weights is reconstructed from the paper's prose. The size control
    /// that `min_centers` switches on is our own, in place of the paper's eq. 16.
    MknlmsBt {
        /// η, in (0, 2).
        step_size: f64 = 0.5,
        /// ε, in the target's units: the half-width of the hyperslab of errors that are ignored.
        tolerance: f64 = 0.0,
        /// λ, in the target's units.
        penalty: f64 = 0.01,
        /// τ: a centre whose coefficients are longer than this feels only `small_weight`.
        norm_threshold: f64 = 0.0,
        /// ω, in (0, 1].
        small_weight: f64 = 0.001,
        /// With `max_centers`, the band in which the size control tries to hold the dictionary.
        min_centers: Option<usize> = None,
    }
}

impl MknlmsBt {
    /// τ and ω for this step. Above a target size, the excess centres that are weakest feel the
    /// full penalty, and the rest feel more of it.
    fn weight_rule(&self, dictionary: &mut Dictionary) -> (f64, f64) {
        if let (Some(least), Some(most)) = (self.min_centers, dictionary.spec().max_centers) {
            let headroom = ((most - least) / 3).max(1);
            if let excess @ 1.. = dictionary.len().saturating_sub(most - headroom) {
                let surge = 1.0 + 9.0 * excess as f64 / headroom as f64;
                let threshold = dictionary.nth_least_norm(excess - 1).max(self.norm_threshold);
                return (threshold, (self.small_weight * surge).min(1.0));
            }
        }
        (self.norm_threshold, self.small_weight)
    }
}

impl Filter for MknlmsBt {
    type State = Dictionary;
    const FAMILY: Family = Family::Multikernel;

    fn check(&self, max_centers: Option<usize>) -> Result<()> {
        check_normalised_step(self.step_size)?;
        non_negative("tolerance", self.tolerance)?;
        non_negative("penalty", self.penalty)?;
        non_negative("norm_threshold", self.norm_threshold)?;
        fraction("small_weight", self.small_weight)?;
        self.min_centers.map_or(Ok(()), |least| {
            require(Some(least) < max_centers, "min_centers", "below max_centers, which it needs", least)
        })
    }

    fn upkeep(&self, _: Layout) -> Upkeep {
        Upkeep::Manual
    }

    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        let (threshold, small_weight) = self.weight_rule(dictionary);
        let scan = dictionary.evaluate(sample.x, false, sample.prediction);

        // The relaxed projection onto the hyperslab (eq. 13).
        let (error, energy) = (sample.error_norm(), scan.energy + dictionary.own_energy(sample.x));
        let outside = if error > self.tolerance { (error - self.tolerance) / error } else { 0.0 };
        let steps = sample.steps_along(normalised(self.step_size * outside, energy), energy)?;
        dictionary.admit_and_descend(sample.x, scan.nearest, steps)?;

        // The weighted block soft-threshold (eqs. 14-15), then the budget.
        let full = self.step_size * self.penalty;
        dictionary.shrink(threshold, full * small_weight, full);
        if dictionary.spec().max_centers.is_some_and(|limit| dictionary.len() > limit) {
            dictionary.remove_weakest();
        }
        Ok(())
    }
}
