use super::local::{Evidence, Move, Rule};
use super::parameters;
use crate::dictionary::Spec;
use crate::error::{Result, non_negative, positive};

parameters! {
    /// KLMS with the novelty criterion (Liu, Principe and Haykin 2010): a sample becomes a centre
    /// if it is far from the others and badly predicted, and is otherwise ignored.
    NcKlms {
        /// η, above 0.
        step_size: f64 = 0.5,
        /// δ₁, a plain distance, not a squared one; `None` for a tenth of the kernel's width.
        distance_threshold: Option<f64> = None,
        /// δ₂, in the target's units.
        error_threshold: f64 = 0.05,
    }
}

impl NcKlms {
    fn least_distance(&self, spec: &Spec) -> f64 {
        self.distance_threshold.unwrap_or_else(|| 0.1 * spec.width())
    }
}

impl Rule for NcKlms {
    fn check(&self) -> Result<()> {
        positive("step_size", self.step_size)?;
        non_negative("distance_threshold", self.distance_threshold.unwrap_or(0.0))?;
        non_negative("error_threshold", self.error_threshold)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { distance_threshold: Some(self.least_distance(spec)), ..*self }
    }

    fn decide(&self, seen: &Evidence) -> Move {
        let far = self.least_distance(seen.dictionary.spec());
        let is_novel = seen.nearest.distance() >= far && seen.error >= self.error_threshold;
        if is_novel || seen.dictionary.is_empty() { Move::Append(self.step_size) } else { Move::Skip }
    }
}
