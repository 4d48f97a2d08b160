use super::local::{Evidence, Move, Rule};
use super::parameters;
use crate::error::{Result, positive};

parameters! {
    /// Kernel least mean squares (Chen et al. 2012, eq. 5): every sample becomes a centre.
    Klms {
        /// η, above 0.
        step_size: f64 = 0.5,
    }
}

impl Rule for Klms {
    fn check(&self) -> Result<()> {
        positive("step_size", self.step_size)
    }

    fn decide(&self, _: &Evidence) -> Move {
        Move::Append(self.step_size)
    }
}
