//! The classical side of a forecast: a smoother, whose errors a linear filter corrects from the
//! last few errors and the exogenous inputs.

use ndarray::Array1;

use super::fitting::Series;
use super::history::Step;
use super::smoother::{Smoother, Trend};
use crate::error::Result;
use crate::filters::Rls;
use crate::models::{Config, Model};
use crate::simd::dot;
use crate::stats::{Spread, median};

const ERROR_LAGS: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Classical {
    /// Of the values, and then of each exogenous input. No deviation is 0.
    pub spreads: Vec<Spread>,
    /// The steady effect of each exogenous input, which the smoother does not see.
    pub effects: Vec<f64>,
    pub smoother: Smoother,
    pub corrector: Model,
}

/// What changes from step to step, in standardised units.
#[derive(Clone, Debug)]
pub(crate) struct Course {
    pub trend: Trend,
    /// The last errors, this step's exogenous inputs and the last step's.
    pub inputs: Vec<f64>,
    /// The mean size of the recent errors.
    pub usual_error: f64,
}

fn standardise(value: f64, spread: Spread) -> f64 {
    ((value - spread.level) / spread.deviation).clamp(-1e6, 1e6)
}

fn standardise_input(value: f64, spread: Spread) -> f64 {
    standardise(value, spread).clamp(-30.0, 30.0)
}

/// Subtracts the exogenous inputs' effects from `values`, and returns them. They are fitted to the
/// changes from step to step, in which a trend or a slow cycle counts for little.
fn take_out_effects(values: &mut [f64], steps: &[Step], spreads: &[Spread]) -> Result<Vec<f64>> {
    if spreads.is_empty() {
        return Ok(Vec::new());
    }
    let inputs = |step: &Step| {
        step.exog.iter().zip(spreads).map(|(&value, &spread)| standardise_input(value, spread)).collect()
    };
    let inputs: Vec<Array1<f64>> = steps.iter().map(inputs).collect();
    let mut regression = Config::new(Rls { forgetting: 1.0, regularization: 1.0 }).build()?;
    for t in 1..values.len() {
        let weight = f64::from(steps[t - 1].is_observed && steps[t].is_observed);
        regression.update(&((&inputs[t] - &inputs[t - 1]) * weight), (values[t] - values[t - 1]) * weight)?;
    }
    let effects = regression.coefficients()?.column(0).to_owned();
    values.iter_mut().zip(&inputs).for_each(|(value, inputs)| *value -= inputs.dot(&effects));
    Ok(effects.to_vec())
}

impl Classical {
    /// Fits the model to `steps`, which begin at the time `start`, and follows them to their end.
    pub fn fit(steps: &[Step], start: u64) -> Result<(Self, Course)> {
        let spread = |mut values: Vec<f64>| {
            let spread = Spread::of(&mut values);
            Spread { deviation: spread.deviation.max(spread.tolerance() / 10.0), ..spread }
        };
        let exog = (0..steps[0].exog.len()).map(|k| spread(steps.iter().map(|step| step.exog[k]).collect()));
        let spreads: Vec<_> =
            [spread(steps.iter().map(|step| step.value).collect())].into_iter().chain(exog).collect();

        let mut values =
            without_spikes(steps.iter().map(|step| standardise(step.value, spreads[0])).collect());
        let effects = take_out_effects(&mut values, steps, &spreads[1..])?;
        let is_observed: Vec<_> = steps.iter().map(|step| step.is_observed).collect();
        let series = Series { values: &values, is_observed: &is_observed, start };
        let smoother = series.choose_smoother();

        let inputs = vec![0.0; ERROR_LAGS + 2 * steps[0].exog.len()];
        let mut course =
            Course { trend: series.first_trend(&smoother, steps.len()), inputs, usual_error: 1.0 };
        let corrector = Config::new(Rls { forgetting: 0.9995, regularization: 1.0 }).build()?;
        let mut model = Self { spreads, effects, smoother, corrector };
        for (t, &step) in (start..).zip(steps) {
            model.follow(&mut course, t, step);
        }
        Ok((model, course))
    }

    pub fn fits(&self, course: &Course, exog: usize) -> bool {
        [self.spreads.len(), self.effects.len()] == [1 + exog, exog]
            && course.inputs.len() == ERROR_LAGS + 2 * exog
    }

    fn smoothed(&self, course: &Course, t: u64) -> f64 {
        self.smoother.predict(course.trend, t) + dot(&course.inputs[ERROR_LAGS..], &self.effects)
    }

    /// The smoother's value at the time `t`, and the correction to it.
    fn parts(&self, course: &mut Course, t: u64, exog: &[f64]) -> (f64, f64) {
        for ((input, &value), &spread) in
            course.inputs[ERROR_LAGS..].iter_mut().zip(exog).zip(&self.spreads[1..])
        {
            *input = standardise_input(value, spread);
        }
        (self.smoothed(course, t), self.corrector.predict_one(&course.inputs).unwrap_or(0.0))
    }

    pub fn predict(&self, course: &mut Course, t: u64, exog: &[f64]) -> f64 {
        let (smoothed, correction) = self.parts(course, t, exog);
        self.spreads[0].level + self.spreads[0].deviation * (smoothed + correction)
    }

    /// Moves on as if `value`, predicted for the time `t`, had come true.
    pub fn suppose(&self, course: &mut Course, t: u64, value: f64) {
        let error = standardise(value, self.spreads[0]) - self.smoothed(course, t);
        self.advance(course, error, error);
    }

    fn advance(&self, course: &mut Course, error: f64, lagged_error: f64) {
        let exog = self.spreads.len() - 1;
        course.trend = self.smoother.advance(course.trend, error);
        course.inputs.copy_within(1..ERROR_LAGS, 0);
        course.inputs[ERROR_LAGS - 1] = lagged_error;
        course.inputs.copy_within(ERROR_LAGS..ERROR_LAGS + exog, ERROR_LAGS + exog);
    }

    /// Learns from the step at the time `t`, or bridges it.
    pub fn follow(&mut self, course: &mut Course, t: u64, step: Step) {
        let (smoothed, correction) = self.parts(course, t, step.exog);
        if !step.is_observed {
            return self.advance(course, correction, correction);
        }
        // An outlier is cut down to size. A real jump gets through as the limit widens.
        let limit = 8.0 * course.usual_error + 1e-9;
        let error = (standardise(step.value, self.spreads[0]) - smoothed).max(-limit).min(limit);
        course.usual_error += if error.abs() == limit {
            course.usual_error + 1e-3
        } else {
            0.05 * (error.abs() - course.usual_error)
        };
        // The corrector is an extra: a sample that it refuses is only passed over.
        let _ = self.corrector.update(&course.inputs, error);
        self.smoother.adapt_cycles(t, error);
        self.advance(course, error, error);
    }
}

/// Replaces each value that is far from the range and from both its neighbours by the median of the three.
fn without_spikes(mut values: Vec<f64>) -> Vec<f64> {
    let mut sizes: Vec<_> = values.iter().map(|value| value.abs()).collect();
    // Spikes that recur are part of the pattern.
    let rank = sizes.len().saturating_sub(3);
    let limit = 3.0 * sizes.select_nth_unstable_by(rank, f64::total_cmp).1.max(3.0);
    for t in 0..values.len() {
        if values[t].abs() > limit {
            values[t] = median(
                &mut values[t.saturating_sub(1).min(values.len().saturating_sub(3))..]
                    .iter()
                    .take(3)
                    .copied()
                    .collect::<Vec<_>>(),
            );
        }
    }
    values
}
