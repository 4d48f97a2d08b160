//! The experts of one fit, and the backtest that scores them.

use super::covariates::{Covariates, REACH};
use super::experts::{Ahead, Expert, Kind, Shapes};
use super::horizons::{HORIZONS, trial_length};
use super::series::Series;
use super::transform::{bounded, range};
use crate::error::Result;

/// A backtest fits to all but one of so many observed values, and forecasts those, up to so many. It does the
/// same with the values before them until it has had enough origins, or has gone back to this share of the
/// series.
const HELD_OUT: (usize, usize) = (4, 2048);
const ENOUGH: usize = 96;
const EARLIEST: f64 = 0.4;

#[derive(Clone, Debug)]
pub(super) struct Panel {
    pub series: Series,
    covariates: Option<Covariates>,
    pub experts: Vec<Box<dyn Expert>>,
    /// Of the values that the experts have had.
    range: [f64; 2],
}

/// Each expert's errors on one forecast value.
pub(super) struct Miss {
    pub time: usize,
    pub errors: Vec<f64>,
}

impl Panel {
    /// Experts that have learned the first `steps` of a series.
    pub fn fit(mut series: Series, steps: usize, kinds: &[Kind]) -> Result<Self> {
        let covariates = Covariates::fit(&series, steps);
        if let Some(covariates) = &covariates {
            for time in 0..series.len() {
                let exog = &series.exog[..(time + 1) * series.columns];
                series.effects[time] = covariates.effect(&series, exog, series.start + time as u64);
                series.values[time] -= series.effects[time];
            }
        }
        let shapes = Shapes::new(&series, steps);
        let experts = kinds.iter().map(|kind| kind.fit(&series, steps, &shapes)).collect::<Result<_>>()?;
        Ok(Self { range: range(&series.values[..steps]), series, covariates, experts })
    }

    /// Lets the experts take the series' step at this time.
    pub fn follow(&mut self, time: usize) -> Result<()> {
        let value = self.series.values[time];
        if self.series.is_observed[time] {
            self.range = [self.range[0].min(value), self.range[1].max(value)];
        }
        self.experts.iter_mut().try_for_each(|expert| expert.follow(&self.series, time))
    }

    /// The effects of so many `steps` of exogenous inputs that follow the series' own.
    pub fn effects(&self, exog: &[f64], steps: usize) -> Vec<f64> {
        let (series, Some(covariates)) = (&self.series, &self.covariates) else { return vec![0.0; steps] };
        let known = &series.exog[series.len().saturating_sub(REACH) * series.columns..];
        let rows = [known, exog].concat();
        let effect = |step: usize| {
            let position = series.start + (series.len() + step) as u64;
            covariates.effect(series, &rows[..known.len() + (step + 1) * series.columns], position)
        };
        (0..steps).map(effect).collect()
    }

    /// One expert's values from the `origin` on, without the effects. The last observation was a `gap`
    /// before.
    pub fn path(&self, expert: usize, (origin, gap): (usize, usize), ahead: Ahead, path: &mut [f64]) {
        self.experts[expert].forecast(&self.series, origin, ahead, path);
        for (horizon, value) in (gap + 1..).zip(path) {
            *value = bounded(*value, self.range, horizon, origin as u64);
        }
    }
}

/// The errors at each of the [`HORIZONS`] of experts that had not seen the values.
pub(super) fn backtest(series: &Series, kinds: &[Kind]) -> Result<Vec<Vec<Miss>>> {
    let origins: Vec<_> = (1..series.len()).filter(|&time| series.is_observed[time - 1]).collect();
    let mut misses: Vec<_> = HORIZONS.iter().map(|_| Vec::new()).collect();
    let (mut end, mut path) = (origins.len(), Vec::new());
    while origins.len() - end < ENOUGH && end as f64 > EARLIEST * origins.len() as f64 {
        let first = end - end.div_ceil(HELD_OUT.0).min(HELD_OUT.1);
        let mut panel = Panel::fit(series.clone(), origins[first], kinds)?;
        for origin in origins[first]..=origins[end - 1] {
            let Series { values, is_observed, exog, effects, columns, start, .. } = &panel.series;
            let length = trial_length(start + origin as u64, end - first).min(series.len() - origin);
            let scored = HORIZONS.iter().zip(&mut misses).filter(|&(&horizon, _)| {
                is_observed[origin - 1] && horizon <= length && is_observed[origin + horizon - 1]
            });
            let mut scored: Vec<_> = scored
                .map(|(horizon, misses)| (horizon - 1, misses, Vec::with_capacity(kinds.len())))
                .collect();
            path.resize(scored.last().map_or(0, |(step, ..)| step + 1), 0.0);
            let ahead = Ahead { exog: &exog[origin * columns..], effects: &effects[origin..] };
            for expert in (0..kinds.len()).filter(|_| length > 0) {
                if !path.is_empty() {
                    panel.path(expert, (origin, 0), ahead, &mut path);
                }
                scored
                    .iter_mut()
                    .for_each(|(step, _, errors)| errors.push(values[origin + *step] - path[*step]));
            }
            scored
                .into_iter()
                .for_each(|(step, misses, errors)| misses.push(Miss { time: origin + step, errors }));
            panel.follow(origin)?;
        }
        end = first;
    }
    Ok(misses)
}
