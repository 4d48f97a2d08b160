//! The user's filter as one expert among the others. It sees the values in the user's units.

use super::{Ahead, Expert};
use crate::error::Result;
use crate::models::Model;
use crate::models::forecast::lagged::Lagged;
use crate::models::forecast::ridge::{Ridge, Row};
use crate::models::forecast::series::Series;

const LAGS: [usize; 7] = [2, 4, 7, 10, 14, 20, 28];
const STEPS_PER_LAG: usize = 8;
/// The small regression that tries them.
const CENTERS: (usize, f64) = (48, 1.0);
const PENALTIES: [[f64; 2]; 2] = [[1e-6, 1e-6], [1e-2, 1e-4]];
/// More lags must bring the error down to this share.
const LEAD: f64 = 0.98;

#[derive(Clone, Debug)]
pub(super) struct Filter(Lagged);

/// The number of lags from which the first `steps` of a series are best predicted.
pub(in crate::models::forecast) fn choose_lags(series: &Series, steps: usize) -> usize {
    let tried: Vec<_> = LAGS.into_iter().filter(|lags| STEPS_PER_LAG * lags <= steps).collect();
    let times = series.origins(tried.last().map_or(steps, |&longest| longest), steps - 1, 1);
    let mut best = (f64::MAX, LAGS[0]);
    for lags in tried {
        let sample = |time: usize, row: &mut Row| {
            row.point.extend_from_slice(&series.values[time - lags..time]);
            row.linear.extend(row.point.iter().chain(&[1.0]));
            row.targets.push(series.values[time]);
        };
        let error = Ridge::fit(&times, sample, CENTERS, &PENALTIES).map_or(f64::MAX, |(_, error)| error);
        // Rounding must not decide.
        if error + 1e-6 < LEAD * best.0 {
            best = (error, lags);
        }
    }
    best.1
}

/// The `template` after it has learned a whole series.
pub(in crate::models::forecast) fn taught(series: &Series, template: &Model) -> Result<Lagged> {
    Filter::fit(series, series.len(), template).map(|filter| filter.0)
}

impl Filter {
    pub fn fit(series: &Series, steps: usize, template: &Model) -> Result<Self> {
        let mut filter = Self(Lagged::new(template, choose_lags(series, steps), series.columns));
        (0..steps).try_for_each(|time| filter.follow(series, time))?;
        Ok(filter)
    }
}

impl Expert for Filter {
    fn follow(&mut self, series: &Series, time: usize) -> Result<()> {
        let value = series.transform.undo(series.values[time] + series.effects[time]);
        self.0.take(value, series.is_observed[time], &series.exog[time * series.columns..][..series.columns])
    }

    fn forecast(&self, series: &Series, _: usize, ahead: Ahead, path: &mut [f64]) {
        self.0.forecast(ahead.exog, path);
        path.iter_mut()
            .zip(ahead.effects)
            .for_each(|(value, effect)| *value = series.transform.apply(*value) - effect);
    }

    fn filter(&self) -> Option<&Lagged> {
        Some(&self.0)
    }
}
