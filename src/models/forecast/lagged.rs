//! A filter that predicts the next value from the last few, and is fed its own predictions to go further.

use super::transform::bounded;
use crate::error::{MAX_MAGNITUDE, Result};
use crate::models::Model;

#[derive(Clone, Debug)]
pub(crate) struct Lagged {
    pub filter: Model,
    /// The last values, oldest first, and then room for a step's exogenous inputs.
    pub inputs: Vec<f64>,
    /// For each lag, whether it is an observation and not a forecast or padding.
    pub is_observed: Vec<bool>,
    /// The steps taken, and those since the last observation.
    pub age: u64,
    pub gap: usize,
    /// The least and the greatest value observed.
    pub range: [f64; 2],
}

impl Lagged {
    pub fn new(template: &Model, lags: usize, columns: usize) -> Self {
        Self {
            filter: template.clone(),
            inputs: vec![0.0; lags + columns],
            is_observed: vec![false; lags],
            age: 0,
            gap: 0,
            range: [f64::MAX, f64::MIN],
        }
    }

    pub fn lags(&self) -> usize {
        self.is_observed.len()
    }

    /// Fills a `path`, given a row of exogenous inputs for each of its steps.
    pub fn forecast(&self, exog: &[f64], path: &mut [f64]) {
        let (lags, mut inputs) = (self.lags(), self.inputs.clone());
        let columns = inputs.len() - lags;
        for (step, value) in path.iter_mut().enumerate() {
            inputs[lags..].copy_from_slice(&exog[step * columns..][..columns]);
            let last = inputs[lags - 1];
            // Until the filter has learned, or where it cannot say, the last value holds.
            let guess =
                (self.filter.n_samples_seen() > 0).then(|| self.filter.predict_after(last, &inputs).ok());
            *value = guess.flatten().unwrap_or(last);
            if self.gap + step > 0 {
                *value = bounded(*value, self.range, self.gap + step + 1, self.age + step as u64);
            }
            *value = value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE);
            inputs.copy_within(1..lags, 0);
            inputs[lags - 1] = *value;
        }
    }

    /// Takes a value, or the forecast that bridges a gap. The filter learns it unless it or most of its lags
    /// are made up. On failure nothing has changed.
    pub fn take(&mut self, value: f64, is_observed: bool, exog: &[f64]) -> Result<()> {
        let lags = self.lags();
        self.inputs[lags..].copy_from_slice(exog);
        let observed = self.is_observed.iter().filter(|&&is_observed| is_observed).count();
        let is_whole = self.age >= lags as u64 && !exog.iter().any(|input| input.is_nan());
        if is_observed && is_whole && 3 * observed >= lags {
            self.filter.update_outputs(&self.inputs, &[value], &mut [0.0])?;
        }
        self.inputs.copy_within(1..lags, 0);
        self.inputs[lags - 1] = value;
        self.is_observed.rotate_left(1);
        self.is_observed[lags - 1] = is_observed;
        self.age += 1;
        self.gap = if is_observed { 0 } else { self.gap + 1 };
        if is_observed {
            self.range = [self.range[0].min(value), self.range[1].max(value)];
        }
        Ok(())
    }
}
