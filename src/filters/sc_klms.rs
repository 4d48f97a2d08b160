use super::local::{Evidence, Move, Rule};
use super::parameters;
use crate::error::{Result, positive, within};

parameters! {
    /// KLMS with the surprise criterion (Liu, Principe and Haykin 2010, chapter 6): a sample
    /// becomes a centre unless it is abnormal or redundant.
    ScKlms {
        /// η, above 0.
        step_size: f64 = 0.5,
        /// λ, the least predictive variance; above 0.
        regularization: f64 = 0.01,
        /// T₁: a greater surprise marks an outlier.
        abnormal_threshold: f64 = 300.0,
        /// T₂, at most T₁: a smaller surprise brings nothing new.
        redundant_threshold: f64 = -1.0,
    }
}

impl Rule for ScKlms {
    fn check(&self) -> Result<()> {
        positive("step_size", self.step_size)?;
        positive("regularization", self.regularization)?;
        let (upper, lower) = (self.abnormal_threshold, self.redundant_threshold);
        within("abnormal_threshold", upper, true, "finite")?;
        within("redundant_threshold", lower, lower <= upper, "finite and at most abnormal_threshold")
    }

    fn decide(&self, seen: &Evidence) -> Move {
        if seen.dictionary.is_empty() {
            return Move::Append(self.step_size);
        }
        let variance = self.regularization + (1.0 - seen.dictionary.coherence_beside(seen.x, seen.nearest));
        let surprise = 0.5 * variance.ln() + seen.error.powi(2) / (2.0 * variance);
        if (self.redundant_threshold..=self.abnormal_threshold).contains(&surprise) {
            Move::Append(self.step_size)
        } else {
            Move::Skip
        }
    }
}
