use super::local::{Evidence, Move, Quantization, Rule, quantization_size};
use super::parameters;
use crate::dictionary::Spec;
use crate::error::{Result, non_negative, positive};

parameters! {
    /// Quantized kernel least mean squares (Chen et al. 2012, Algorithm 2): a sample close to a
    /// centre updates that centre's coefficient, and any other becomes a centre.
    ///
    /// ```
    /// use rkaf::{Config, Kernel, filters::Qklms};
    ///
    /// let qklms = Qklms { step_size: 0.5, quantization: Some(0.5) };
    /// let mut model = Config::new(qklms).kernel(Kernel::Gaussian { sigma: 1.0 }).build()?;
    /// assert_eq!(model.update(&[0.0], 1.0)?, 0.0);
    /// assert_eq!(model.update(&[0.0], 1.0)?, 0.5);
    /// assert_eq!(model.n_centers(), 1);
    /// # Ok::<(), rkaf::Error>(())
    /// ```
    Qklms {
        /// η, above 0.
        step_size: f64 = 0.5,
        /// The distance within which a sample is close; `None` for half the kernel's width.
        quantization: Option<f64> = None,
    }
}

impl Qklms {
    #[inline]
    fn rule(&self, spec: &Spec) -> Quantization {
        Quantization { size: quantization_size(self.quantization, spec), gain: self.step_size }
    }
}

impl Rule for Qklms {
    fn check(&self) -> Result<()> {
        positive("step_size", self.step_size)?;
        non_negative("quantization", self.quantization.unwrap_or(0.0))
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { quantization: Some(quantization_size(self.quantization, spec)), ..*self }
    }

    fn as_quantization(&self, spec: &Spec) -> Option<Quantization> {
        Some(self.rule(spec))
    }

    fn decide(&self, seen: &Evidence) -> Move {
        self.rule(seen.dictionary.spec()).decide(seen.nearest)
    }
}
