use serde::{Deserialize, Serialize};

use super::basis::{Basis, LEAST_RIDGE};
use super::state::{Function, State};
use super::{Family, Filter, parameters};
use crate::batch::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, fraction, positive};
use crate::linalg::{Symmetric, Vector};

parameters! {
    /// The kernel RLS tracker (Van Vaerenbergh, Lázaro-Gredilla and Santamaría 2012): a Gaussian
    /// process that forgets, on `max_centers` centres, 100 by default. It also gives the
    /// [uncertainty](crate::Model::deviations) of its predictions.
    Krlst {
        /// λ, in (0, 1]: at each step the posterior moves back towards the prior by `1 - λ`.
        forgetting: f64 = 0.9999,
        /// ρ, above 0: the noise variance over the signal variance.
        regularization: f64 = 0.01,
    }
}

/// The jitter on the diagonal of `G`, given `k(u, u)`.
fn jitter(own: f64) -> f64 {
    (LEAST_RIDGE * own).max(1e-6)
}

/// The posterior at the centres has mean `G a` and covariance `S = G - explained`. In this form,
/// forgetting is a scaling.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Posterior {
    basis: Basis,
    explained: Symmetric,
    /// For each output, the mean of `(d - m)² / (v + ρ)`: the signal variance.
    power: Vec<f64>,
    samples: f64,
    #[serde(skip)]
    scratch: [Vector; 3],
}

impl Filter for Krlst {
    type State = Posterior;
    const FAMILY: Family = Family::LeastSquares { budget: 100 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        fraction("forgetting", self.forgetting)?;
        positive("regularization", self.regularization)
    }

    fn step(&self, posterior: &mut Posterior, sample: &mut Sample) -> Result<()> {
        let Posterior { basis, explained, power, samples, scratch: [known, w, direction] } = posterior;
        let (own, _) = basis.evaluate(sample, false)?;
        let (jitter, spanned) = (jitter(own), basis.project());
        explained.times(basis.b.lanes(), known);
        let overlap = known.dot(basis.b.lanes());

        // If rounding has pushed a variance below 0, a little more forgetting repairs it.
        let forgetting =
            self.forgetting.min(if overlap > spanned { spanned / overlap * (1.0 - 1e-9) } else { 1.0 });
        let (novelty, variance) = (own + jitter - spanned, (own + jitter - forgetting * overlap).max(0.0));
        let (shrink, weight) = (forgetting.sqrt(), (variance + self.regularization).recip());

        // The sample's covariance with the centres is w = (S b, v), and a moves along G⁻¹ w.
        w.copy_from(basis.dictionary.kernel_values(), basis.len());
        w.add(-forgetting, known.lanes());
        w.push(variance);
        basis.inverse.solve(known.lanes(), direction);
        direction.scale(-forgetting);
        direction.push(1.0);
        sample.steps_along(weight, direction.squared_norm())?;

        explained.reserve_row()?;
        basis.push(sample.x, novelty.max(jitter))?;
        explained.push(1.0, known, overlap);
        explained.update(forgetting, weight, w);
        *samples += 1.0;
        basis.dictionary.scale(shrink);
        for (output, (target, guess)) in sample.y.iter().zip(&*sample.prediction).enumerate() {
            let error = target - shrink * guess;
            basis.dictionary.step_output_along(output, weight * error, direction.lanes());
            power[output] += (error * error * weight - power[output]) / *samples;
        }

        if novelty < jitter || basis.is_over_budget() {
            let dropped = if novelty < jitter { basis.len() - 1 } else { basis.least_useful(|_| 1.0) };
            basis.remove(dropped);
            explained.remove(dropped);
        }
        if *samples % 256.0 == 0.0 {
            basis.refresh_diagonal();
        }
        Ok(())
    }

    fn deviations(&self, posterior: &Posterior, rows: &[f64], deviations: &mut [f64]) -> Option<()> {
        let Posterior { mut basis, mut explained, power, scratch: [mut known, ..], .. } = posterior.clone();
        let rows = rows.chunks_exact(basis.dictionary.spec().shape.features);
        for (x, deviations) in rows.zip(deviations.chunks_exact_mut(power.len())) {
            basis.dictionary.evaluate(x, false, deviations);
            basis.project();
            explained.times(basis.b.lanes(), &mut known);
            let own = basis.dictionary.bank().own(0, x);
            let variance = (own + jitter(own) - self.forgetting * known.dot(basis.b.lanes())).max(0.0);
            for (deviation, power) in deviations.iter_mut().zip(&power) {
                *deviation = power.sqrt() * (variance + self.regularization).sqrt();
            }
        }
        Some(())
    }
}

impl State for Posterior {
    fn new(spec: Spec) -> Result<Self> {
        let (power, scratch) = (vec![0.0; spec.shape.outputs], Default::default());
        Ok(Self { basis: Basis::new(spec)?, explained: Symmetric::new(), power, samples: 0.0, scratch })
    }

    fn function(&self) -> Function<'_> {
        self.basis.function()
    }

    fn is_whole(&self) -> bool {
        let outputs = self.basis.dictionary.spec().shape.outputs;
        self.basis.is_whole() && self.explained.has_order(self.basis.len()) && self.power.len() == outputs
    }

    fn cost(&self) -> usize {
        2 * self.basis.cost()
    }
}
