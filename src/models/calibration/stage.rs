//! A published filter, and the scales that it works in.

use std::cell::RefCell;

use crate::data::{Batch, Shape, stopped};
use crate::dictionary::{Probes, Spec};
use crate::error::{Error, Result};
use crate::filters::{Algorithm, Function, Running};
use crate::stats::{History, Scales, averaging_gain};

/// The samples that a filter's loss covers.
const MEMORY: f64 = 512.0;
/// Smaller losses are rounding, and larger ones are all equally bad.
const LEAST_LOSS: f64 = 1e-20;
const MOST_LOSS: f64 = 1e100;
/// A filter has diverged when its RMS error is this many times what any target could be.
const DIVERGENCE: f64 = 1e5;
/// The nanoseconds of work in one call, so that a large filter still answers to Ctrl-C.
const PIECE: usize = 1 << 24;
const LEAST_BLOCK: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub scales: Scales,
    pub filter: Running,
    /// The rows that it has learned from.
    pub samples: u64,
    /// For each output, the recent mean squared error in the filter's units.
    pub losses: Vec<f64>,
}

thread_local! {
    /// Scaled inputs and targets.
    static SCALED: RefCell<[Vec<f64>; 2]> = RefCell::default();
}

impl Stage {
    pub fn new(algorithm: &Algorithm, spec: &Spec, scales: Scales) -> Result<Self> {
        Ok(Self {
            scales,
            filter: algorithm.start(spec.clone())?,
            samples: 0,
            losses: vec![0.0; spec.shape.outputs],
        })
    }

    /// Replaces `inputs` by the rows as the filter takes them. A linear one gets a 1 after each.
    #[inline]
    pub fn scale(&self, features: usize, rows: &[f64], inputs: &mut Vec<f64>) {
        let has_intercept = matches!(self.filter.function(), Function::Linear(_));
        inputs.clear();
        for x in rows.chunks_exact(features) {
            self.scales.push_inputs(x, inputs);
            if has_intercept {
                inputs.push(1.0);
            }
        }
    }

    /// Learns from some leading rows; for an outlier, its own prediction stands in. Returns how
    /// many, and whether it has kept the `probes` up to date, for which it takes a single row.
    #[inline]
    pub fn learn(
        &mut self,
        history: &History,
        batch: &mut Batch,
        probes: Option<&mut Probes>,
    ) -> Result<(usize, bool)> {
        let Shape { features, outputs } = batch.shape;
        if self.has_diverged(history) {
            return Err(Error::DIVERGED);
        }
        let rows = if batch.y.len() == outputs {
            1
        } else {
            batch.len().min(1 + PIECE / self.filter.learner().state().cost())
        };
        SCALED.with_borrow_mut(|[x, y]| {
            self.scale(features, &batch.x[..rows * features], x);
            y.clear();
            batch
                .y
                .chunks_exact(outputs)
                .take(rows)
                .for_each(|targets| y.extend(self.scales.targets(targets)));
            let is_outlier = history.has_outlier(&batch.y[..outputs]);
            if is_outlier {
                self.filter.function().predict(x, y);
            }
            let shape = Shape { features: x.len() / rows, outputs };
            let mut scaled = Batch { shape, x, y, predictions: &mut batch.predictions[..y.len()] };
            let learner = self.filter.learner_mut();
            let mut has_followed = false;
            let mut done = 1;
            match probes {
                Some(probes) => has_followed = learner.step_probed(&mut scaled.sample(0), probes)?,
                // Blocks do not pay for a few rows, or while the dictionary is young.
                None if rows < LEAST_BLOCK || history.is_complete() => {
                    done = scaled.step_through(rows, |sample| learner.step(sample))?
                }
                None => {
                    let outcome = scaled.advance_through(|rest| learner.advance(rest));
                    done = outcome.map_or_else(|(done, error)| stopped(done, error), |()| Ok(rows))?
                }
            }
            for row in 0..if is_outlier { 0 } else { done } {
                self.samples += 1;
                let gain = averaging_gain(self.samples, MEMORY);
                for (loss, error) in self.losses.iter_mut().zip(scaled.sample(row).errors()) {
                    *loss += gain * (error * error - *loss);
                }
            }
            self.restore(history, &mut batch.predictions[..done * outputs]);
            Ok((done, has_followed))
        })
    }

    pub fn predict(
        &self,
        history: &History,
        rows: &[f64],
        means: &mut [f64],
        deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        let features = history.shape.features;
        // Taken out, since a thread that waits for its helpers may be given other work.
        let [mut inputs, targets] = SCALED.take();
        self.scale(features, rows, &mut inputs);
        self.filter.function().predict(&inputs, means);
        self.restore(history, means);
        if let Some(deviations) = deviations {
            self.filter.learner().deviations(&inputs, deviations);
            self.scales.restore_differences(features, deviations);
        }
        SCALED.set([inputs, targets]);
        Ok(())
    }

    /// Its predictions are confined, which would hide a divergence.
    #[inline]
    fn has_diverged(&self, history: &History) -> bool {
        let limits =
            history.fences.iter().zip(history.target_spreads()).map(|(fence, &spread)| fence.limit(spread));
        let mut outputs = self.losses.iter().zip(limits).zip(&self.scales.gains[history.shape.features..]);
        outputs.any(|((&loss, limit), gain)| loss > (DIVERGENCE * (limit * gain).max(1.0)).powi(2))
    }

    /// Brings rows of the filter's predictions to the user's units, and within the fences.
    #[inline]
    pub fn restore(&self, history: &History, predictions: &mut [f64]) {
        self.scales.restore(history.shape.features, predictions);
        history.confine(predictions);
    }

    /// The deviation of each target, by which a loss comes to the user's units.
    pub(super) fn units(&self) -> impl Iterator<Item = f64> {
        self.scales.spreads[self.scales.spreads.len() - self.losses.len()..]
            .iter()
            .map(|spread| spread.resolution(1.0))
    }

    /// For each output, its mean squared error on these rows of the history, in its own units.
    pub fn losses_on<'a>(
        &self,
        history: &History,
        rows: impl Iterator<Item = &'a [f64]>,
    ) -> Result<Vec<f64>> {
        let [inputs, mut targets] = history.without_outliers(rows);
        let mut means = targets.clone();
        self.predict(history, &inputs, &mut means, None)?;
        let outputs = self.losses.len();
        targets.iter_mut().zip(means).for_each(|(target, mean)| *target -= mean);
        let loss = |(output, unit): (usize, f64)| {
            let errors = targets.iter().skip(output).step_by(outputs);
            errors.map(|error| (error / unit).powi(2).min(MOST_LOSS)).sum::<f64>()
                / (targets.len() / outputs).max(1) as f64
        };
        Ok(self.units().enumerate().map(loss).collect())
    }

    /// The root of its `losses` over those of the `other`, in the user's units: the geometric mean
    /// over the outputs.
    pub fn error_ratio(&self, losses: &[f64], other: &Self, other_losses: &[f64]) -> f64 {
        let outputs = losses.iter().zip(other_losses).zip(self.units().zip(other.units()));
        let logs = outputs.map(|((ours, theirs), (our_unit, their_unit))| {
            0.5 * ((ours + LEAST_LOSS) / (theirs + LEAST_LOSS)).ln() + our_unit.ln() - their_unit.ln()
        });
        (logs.sum::<f64>() / self.losses.len() as f64).exp()
    }

    /// Starts from the losses of `other`.
    pub fn take_losses(&mut self, other: &Self) {
        let outputs = other.losses.iter().zip(other.units().zip(self.units()));
        self.losses =
            outputs.map(|(loss, (theirs, ours))| (loss * (theirs / ours).powi(2)).min(MOST_LOSS)).collect();
    }
}
