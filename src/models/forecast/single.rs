//! A forecaster that was given its lags, and so is its filter alone.
//!
//! Its intervals come from a copy of the filter that learns the latest steps afresh, and forecasts as it
//! goes.

use super::history::{History, last_due};
use super::horizons::{HORIZONS, trial_length};
use super::intervals::{DOUBT_OF_CONSTANT, Intervals};
use super::lagged::Lagged;
use super::transform::range;
use super::{OUTLYING, Outlook, Step};
use crate::error::Result;
use crate::models::Model;

/// The steps that the copy learns, of which it forecasts the later half.
const BACKTESTED: usize = 2048;
/// A filter's forecasts cost more than an expert's, so it makes this many times fewer long ones.
const DEARNESS: usize = 4;
const BACKTESTS_PER_DOUBLING: u64 = 2;

#[derive(Clone, Debug)]
pub(crate) struct Single {
    pub lagged: Lagged,
    pub history: History,
    pub intervals: Intervals,
    /// The steps for which the last outlier is still among the lags, and so spoils the forecasts.
    pub tainted: usize,
}

impl Single {
    pub fn new(template: &Model, lags: usize, history: History) -> Self {
        let intervals = Intervals::steady(&vec![Vec::new(); HORIZONS.len()], 1.0);
        Self { lagged: Lagged::new(template, lags, history.columns), history, intervals, tainted: 0 }
    }

    /// Whether the next step needs no backtest.
    pub fn is_ready(&self) -> bool {
        let age = self.lagged.age + 1;
        last_due(age, BACKTESTS_PER_DOUBLING) != age
    }

    pub(super) fn forecast(&self, exog: &[f64], steps: usize, chances: &[f64]) -> Outlook {
        let mut outlook = Outlook { mean: vec![0.0; steps], quantiles: Vec::new() };
        self.lagged.forecast(exog, &mut outlook.mean);
        let least = if self.lagged.range[0] >= 0.0 { 0.0 } else { f64::MIN };
        for (horizon, mean) in (self.lagged.gap + 1..).zip(&mut outlook.mean) {
            let quantile =
                |&chance: &f64| (*mean + self.intervals.quantile(horizon, chance)).clamp(least, f64::MAX);
            outlook.quantiles.extend(chances.iter().map(quantile));
            *mean = mean.max(least);
        }
        outlook
    }

    /// Takes a value, or NaN for a gap. Its score is worked out only if it is below `most`. On failure
    /// nothing has changed.
    pub(super) fn step(&mut self, template: &Model, (value, exog): (f64, &[f64]), most: f64) -> Result<Step> {
        self.history.reserve()?;
        let mut intervals = None;
        if !self.is_ready() {
            let mut history = self.history.clone();
            history.push(value, exog);
            intervals = self.backtest(template, &history)?;
        }
        let (horizon, is_first) = (self.lagged.gap + 1, self.lagged.age == 0);
        let mut step = Step { guess: 0.0, score: if is_first { 1.0 } else { f64::NAN } };
        self.lagged.forecast(exog, std::slice::from_mut(&mut step.guess));
        let [low, high] = range(&self.lagged.inputs[..self.lagged.lags()]);
        self.lagged.take(if value.is_nan() { step.guess } else { value }, !value.is_nan(), exog)?;
        self.history.push(value, exog);
        let is_tainted = self.tainted > 0;
        self.tainted = self.tainted.saturating_sub(1);
        if !value.is_nan() && !is_first {
            // A spoiled forecast is no guide, so the range of the lags stands in for it.
            let news = value - if is_tainted { value.clamp(low, high) } else { step.guess };
            step.score = self.intervals.score(horizon, news, most.max(OUTLYING));
            self.intervals.follow(horizon, value - step.guess, is_tainted);
            self.tainted = if step.score < OUTLYING { self.lagged.lags() } else { self.tainted };
        }
        if let Some(intervals) = intervals {
            self.intervals = intervals;
        }
        if self.history.values.len() >= 2 * BACKTESTED {
            self.history.keep_last(BACKTESTED);
        }
        Ok(step)
    }

    /// `None` while the history is only the end of what the intervals have come from.
    fn backtest(&self, template: &Model, history: &History) -> Result<Option<Intervals>> {
        let steps = history.values.len();
        if steps as u64 <= self.lagged.age.min(BACKTESTED as u64 / 2) {
            return Ok(None);
        }
        let first = steps.saturating_sub(BACKTESTED);
        let first = (first..steps).find(|&time| !history.values[time].is_nan()).unwrap_or(steps);
        let scored = first + (steps - first).div_ceil(2);
        let mut copy = Lagged::new(template, self.lagged.lags(), history.columns);
        let (mut errors, mut path) = (vec![Vec::new(); HORIZONS.len()], Vec::new());
        for origin in first..steps {
            let is_scored = origin >= scored && copy.gap == 0;
            let length =
                trial_length(history.start + origin as u64, DEARNESS * (steps - scored)).min(steps - origin);
            path.resize(if is_scored { length } else { 1 }, 0.0);
            let value = history.values[origin];
            if is_scored || value.is_nan() {
                copy.forecast(&history.exog[origin * history.columns..], &mut path);
            }
            for (errors, horizon) in
                errors.iter_mut().zip(HORIZONS).filter(|&(_, h)| is_scored && h <= length)
            {
                let time = origin + horizon - 1;
                errors.extend(
                    Some((time, history.values[time] - path[horizon - 1])).filter(|(_, e)| !e.is_nan()),
                );
            }
            copy.take(if value.is_nan() { path[0] } else { value }, !value.is_nan(), history.row(origin))?;
        }
        let [low, high] = copy.range;
        let size = [high - low, high.abs()]
            .into_iter()
            .find(|size| (1e-290..f64::MAX).contains(size))
            .unwrap_or(1.0);
        Ok(Some(Intervals::new(&errors, DOUBT_OF_CONSTANT * size / steps as f64, None)))
    }
}
