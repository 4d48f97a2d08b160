//! The filter's side of a forecast: the last values go in, and the next comes out.

use super::history::Step;
use crate::error::Result;
use crate::filters::{Krlst, Rls};
use crate::models::{Config, Model};
use crate::stats::Spread;

/// The last values, oldest first, and then the exogenous inputs of the step to come.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub lags: usize,
    pub inputs: Vec<f64>,
    /// For each lag, whether it is a forecast or padding and not an observation.
    pub is_made_up: Vec<bool>,
    /// Steps taken, up to `lags`.
    pub filled: usize,
}

impl Window {
    pub fn new(lags: usize, exog: usize) -> Self {
        Self { lags, inputs: vec![0.0; lags + exog], is_made_up: vec![true; lags], filled: 0 }
    }

    pub fn lags(&self) -> usize {
        self.lags
    }

    pub fn fits(&self, exog: usize) -> bool {
        let lengths = [self.is_made_up.len(), self.inputs.len()];
        self.lags > 0 && self.filled <= self.lags && lengths == [self.lags, self.lags + exog]
    }

    /// The next value. Until the filter has learned, or if it cannot say, that is the last one.
    pub fn predict(&mut self, filter: &Model, exog: &[f64]) -> f64 {
        self.inputs[self.lags..].copy_from_slice(exog);
        let guess = (filter.n_samples_seen() > 0)
            .then(|| filter.predict_after(self.inputs[self.lags - 1], &self.inputs).ok());
        guess.flatten().unwrap_or(self.inputs[self.lags - 1])
    }

    /// Lets the filter learn the step, unless it or most of its lags are made up.
    pub fn teach(&mut self, filter: &mut Model, step: Step) -> Result<()> {
        self.inputs[self.lags..].copy_from_slice(step.exog);
        let made_up = self.is_made_up.iter().filter(|&&is_made_up| is_made_up).count();
        if step.is_observed && self.filled == self.lags && 3 * made_up <= 2 * self.lags {
            filter.update_outputs(&self.inputs, &[step.value], &mut [0.0])?;
        }
        Ok(())
    }

    pub fn push(&mut self, value: f64, is_observed: bool) {
        self.inputs.copy_within(1..self.lags, 0);
        self.inputs[self.lags - 1] = value;
        self.is_made_up.rotate_left(1);
        self.is_made_up[self.lags - 1] = !is_observed;
        self.filled = self.lags.min(self.filled + 1);
    }

    /// A copy of `template` that has learned from `steps`, with its window.
    pub fn replay(template: &Model, lags: usize, steps: &[Step]) -> Result<(Model, Self)> {
        let (mut filter, mut window) = (template.clone(), Self::new(lags, steps[0].exog.len()));
        for &step in steps {
            window.teach(&mut filter, step)?;
            window.push(step.value, step.is_observed);
        }
        Ok((filter, window))
    }
}

/// A small kernel filter that calibrates itself.
pub(super) fn pilot() -> Result<Model> {
    Config::new(Krlst { forgetting: Some(0.99999), regularization: Some(3e-3) }).max_centers(100).build()
}

/// The number of lags at which a small kernel filter or a linear one predicts `steps` best.
pub(super) fn choose_lags(steps: &[Step]) -> Result<usize> {
    let standardised = |mut values: Vec<f64>| {
        let Spread { level, deviation } = Spread::of(&mut values.clone());
        let gain = if deviation > 0.0 { deviation.recip() } else { 0.0 };
        values.iter_mut().for_each(|value| *value = ((*value - level) * gain).clamp(-20.0, 20.0));
        values
    };
    let values = standardised(steps.iter().map(|step| step.value).collect());
    let exog =
        (0..steps[0].exog.len()).map(|k| standardised(steps.iter().map(|step| step.exog[k]).collect()));
    let exog: Vec<_> = exog.collect();

    let (mut best, mut inputs) = ((f64::MAX, 1), Vec::new());
    for lags in [2, 4, 7, 10, 14, 20, 28].into_iter().filter(|&lags| lags == 2 || 8 * lags <= steps.len()) {
        for mut pilot in [pilot()?, Config::new(Rls { forgetting: 1.0, regularization: 0.1 }).build()?] {
            let mut error = 0.0;
            for t in (lags..steps.len()).filter(|&t| steps[t].is_observed) {
                inputs.clear();
                inputs.extend(values[t - lags..t].iter().copied().chain(exog.iter().map(|column| column[t])));
                let miss = pilot.update(&inputs, values[t])? - values[t];
                error += if 2 * t >= steps.len() { miss.abs() } else { 0.0 };
            }
            // More lags must earn their place, and rounding must not decide.
            if error + 1e-6 < 0.98 * best.0 {
                best = (error, lags);
            }
        }
    }
    Ok(best.1)
}
