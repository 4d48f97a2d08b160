//! A linear autoregression on the last few values and those round each season's lag, fed its own forecasts.

use super::{Ahead, Expert, feed_back};
use crate::models::forecast::ridge::{Ridge, Row};
use crate::models::forecast::series::Series;

/// The latest values that it reads, and those from each season's lag on, for so many cycles.
const RECENT: usize = 8;
const ROUND_SEASON: usize = 3;
const CYCLES: usize = 2;
/// The last value itself is scaled down, so that a return to the mean is penalised more.
const LEVEL: f64 = 0.3;
/// There are so many steps for each of the latest values, and for each step of the longest lag.
const STEPS_PER_LAG: (usize, usize) = (24, 3);
const PENALTIES: [f64; 4] = [1e-9, 1e-5, 1e-3, 1e-1];

#[derive(Clone, Debug)]
pub(super) struct Autoregression {
    lags: Vec<usize>,
    ridge: Ridge,
}

/// The lagged values less the last, so that the penalty draws it towards a random walk.
fn read(lags: &[usize], past: &[f64], row: &mut Row) {
    let last = past[past.len() - 1];
    row.linear.extend(lags[1..].iter().map(|lag| past[past.len() - lag] - last).chain([1.0, LEVEL * last]));
}

impl Autoregression {
    pub fn fit(series: &Series, steps: usize) -> Option<Self> {
        let mut lags: Vec<_> = (1..=(RECENT).min(1 + steps / STEPS_PER_LAG.0)).collect();
        for season in &series.seasons {
            for multiple in 1..=CYCLES {
                let lag = (season.period() * multiple as f64).round() as usize;
                lags.extend((lag - 1..lag + ROUND_SEASON).filter(|_| STEPS_PER_LAG.1 * lag <= steps));
            }
        }
        lags.sort_unstable();
        lags.dedup();
        let mut times = series.origins(*lags.last()?, steps - 1, 1);
        times.retain(|&time| series.is_observed[time]);
        let sample = |time: usize, row: &mut Row| {
            read(&lags, &series.values[..time], row);
            row.targets.push(series.values[time] - series.values[time - 1]);
        };
        let (ridge, _) = Ridge::fit(&times, sample, (0, 1.0), &PENALTIES.map(|penalty| [penalty; 2]))?;
        Some(Self { lags, ridge })
    }
}

impl Expert for Autoregression {
    fn forecast(&self, series: &Series, origin: usize, _: Ahead, path: &mut [f64]) {
        let mut row = Row::default();
        feed_back(&series.values[origin - self.lags[self.lags.len() - 1]..origin], path, |values, _| {
            row.clear();
            read(&self.lags, values, &mut row);
            values.push(values[values.len() - 1] + self.ridge.predict(&mut row).sum::<f64>());
        });
    }
}
