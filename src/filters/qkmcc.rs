use super::local::{Evidence, Move, Rule, quantization_size};
use super::{Qklms, parameters};
use crate::dictionary::Spec;
use crate::error::{Result, positive};

parameters! {
    /// Quantized kernel maximum correntropy: [`Qklms`] with its step multiplied by
    /// `exp(-e² / (2 w²))`, so that outliers barely count.
    Qkmcc {
        /// η, above 0.
        step_size: f64 = 0.5,
        /// The distance within which a sample joins a centre; `None` for half the kernel's width.
        quantization: Option<f64> = None,
        /// w, above 0, in the target's units. Errors of several times this are not learned from.
        error_width: f64 = 1.0,
    }
}

impl Rule for Qkmcc {
    fn check(&self) -> Result<()> {
        Qklms { step_size: self.step_size, quantization: self.quantization }.check()?;
        positive("error_width", self.error_width)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { quantization: Some(quantization_size(self.quantization, spec)), ..*self }
    }

    fn decide(&self, seen: &Evidence) -> Move {
        let trust = (-0.5 * (seen.error / self.error_width).powi(2)).exp();
        Qklms { step_size: self.step_size * trust, quantization: self.quantization }.decide(seen)
    }
}
