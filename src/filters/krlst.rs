use super::basis::{Basis, LEAST_RIDGE};
use super::state::{Function, State};
use super::{Family, Filter, parameters};
use crate::data::Sample;
use crate::dictionary::Spec;
use crate::error::{Result, fraction, positive};
use crate::linalg::{Symmetric, Vector};

parameters! {
    /// The kernel RLS tracker (Van Vaerenbergh, Lázaro-Gredilla and Santamaría 2012): a Gaussian
    /// process that forgets, on `max_centers` centres. It also gives the
    /// [uncertainty](crate::Model::deviations) of its predictions.
    Krlst {
        /// λ, in (0, 1]: at each step the posterior moves back towards the prior by `1 - λ`.
        /// `None` for 0.9999, or without a kernel for what calibration finds.
        forgetting: Option<f64> = None,
        /// ρ, above 0: the noise variance over the signal variance. `None` for 0.01, or without a
        /// kernel for what calibration finds.
        regularization: Option<f64> = None,
    }
}

impl Krlst {
    fn forgetting(&self) -> f64 {
        self.forgetting.unwrap_or(0.9999)
    }

    fn regularization(&self) -> f64 {
        self.regularization.unwrap_or(0.01)
    }
}

/// Samples between two passes that clear out rounding. Each costs about as much as a step.
const REFRESH_EVERY: f64 = 256.0;

/// The jitter on the diagonal of `G`, given `k(u, u)`.
fn jitter(own: f64) -> f64 {
    (LEAST_RIDGE * own).max(1e-6)
}

/// The posterior at the centres has mean `G a` and covariance `S = G - explained`. In this form,
/// forgetting is a scaling.
#[derive(Clone, Debug)]
pub(crate) struct Posterior {
    pub basis: Basis,
    pub explained: Symmetric,
    /// For each output, the mean of `(d - m)² / (v + ρ)`: the signal variance.
    pub power: Vec<f64>,
    pub samples: f64,
    pub scratch: [Vector; 3],
}

impl Filter for Krlst {
    type State = Posterior;
    const FAMILY: Family = Family::LeastSquares { budget: 100 };

    fn check(&self, _: Option<usize>) -> Result<()> {
        fraction("forgetting", self.forgetting())?;
        positive("regularization", self.regularization())
    }

    fn resolved(&self, _: &Spec) -> Self {
        Self { forgetting: Some(self.forgetting()), regularization: Some(self.regularization()) }
    }

    fn step(&self, posterior: &mut Posterior, sample: &mut Sample) -> Result<()> {
        let Posterior { basis, explained, power, samples, scratch: [known, w, direction] } = posterior;
        let (own, _) = basis.evaluate(sample, false)?;
        let jitter = jitter(own);
        let spanned = basis.project();
        explained.times(basis.b.lanes(), known);
        let overlap = known.dot(basis.b.lanes());

        // If rounding has pushed a variance below 0, a little more forgetting repairs it.
        let forgetting =
            self.forgetting().min(if overlap > spanned { spanned / overlap * (1.0 - 1e-9) } else { 1.0 });
        let novelty = own + jitter - spanned;
        let variance = (own + jitter - forgetting * overlap).max(0.0);
        let shrink = forgetting.sqrt();
        let weight = (variance + self.regularization()).recip();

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
        if *samples % REFRESH_EVERY == 0.0 {
            basis.refresh_diagonal();
            explained.flush();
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
            let variance = (own + jitter(own) - self.forgetting() * known.dot(basis.b.lanes())).max(0.0);
            for (deviation, power) in deviations.iter_mut().zip(&power) {
                *deviation = power.sqrt() * (variance + self.regularization()).sqrt();
            }
        }
        Some(())
    }
}

impl State for Posterior {
    fn new(spec: Spec) -> Result<Self> {
        let power = vec![0.0; spec.shape.outputs];
        let basis = Basis::new(spec)?;
        Ok(Self { basis, explained: Symmetric::new(), power, samples: 0.0, scratch: Default::default() })
    }

    fn function(&self) -> Function<'_> {
        self.basis.function()
    }

    fn cost(&self) -> usize {
        2 * self.basis.cost()
    }
}
