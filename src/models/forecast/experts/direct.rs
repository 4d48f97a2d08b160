//! One kernel ridge regression with an output for each horizon, so that no error is fed back.
//!
//! Its linear terms are the values of the longest season, less the mean of the last cycle. Its Gaussians see
//! that cycle, the mean, and the phase in each season.

use super::{Ahead, Expert, feed_back};
use crate::models::forecast::ridge::{Ridge, Row};
use crate::models::forecast::series::Series;

/// The cycle of a series with no season, and the most values of one that are read.
const CYCLE: (usize, usize) = (24, 48);
/// The most horizons, and the most terms for the values before the last cycle.
const HORIZONS: usize = 96;
const EARLIER: usize = 300;
/// There are so many steps for each that it reads or forecasts.
const STEPS_PER_LAG: usize = 3;
/// Whatever the seasons, it reads up to so many cycles, with so many steps for each value.
const LOOKBACK: (usize, usize) = (7, 16);
const CENTERS: (usize, f64) = (256, 0.6);
/// On the Gaussians and on the linear terms.
const PENALTIES: [[f64; 2]; 5] = [[1e-1, 1e-4], [1e-4, 1e-2], [1e-2, 1e-2], [1e-3, 0.3], [1e-6, 1e-4]];

#[derive(Clone, Copy, Debug)]
struct Layout {
    cycle: usize,
    /// The values that are read: the last cycle's one by one, and those before it as means of so many.
    lags: usize,
    block: usize,
    horizons: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Direct {
    layout: Layout,
    ridge: Ridge,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl Layout {
    fn new(series: &Series, steps: usize) -> Self {
        let room = steps / STEPS_PER_LAG;
        let lags = || series.seasons.iter().map(|season| season.lag());
        let shortest = lags().next().map_or(CYCLE.0, |lag| lag * (CYCLE.0 / 2).div_ceil(lag));
        let cycle = shortest.min(CYCLE.1).min(room / 3).max(1);
        let lags = lags()
            .filter(|&lag| lag <= room)
            .fold((2 * cycle).max((LOOKBACK.0 * cycle).min(steps / LOOKBACK.1)), usize::max)
            + 2;
        let horizons = shortest.min(HORIZONS).min(room / 2).max(1);
        Self { cycle, lags, block: (lags - cycle).div_ceil(EARLIER), horizons }
    }

    /// Reads the `past` before this `time`, and returns the level that the targets are measured from.
    fn read(self, series: &Series, past: &[f64], time: usize, row: &mut Row) -> f64 {
        let (earlier, latest) = past[past.len() - self.lags..].split_at(self.lags - self.cycle);
        let level = mean(latest);
        row.linear.extend(
            earlier.rchunks(self.block).map(mean).chain(latest.iter().copied()).map(|value| value - level),
        );
        row.linear.extend([1.0, level]);
        let share = (2.0 / self.cycle as f64).sqrt();
        row.point.extend(latest.iter().map(|value| share * (value - level)).chain([level]));
        let position = series.start + time as u64;
        row.point.extend(series.seasons.iter().flat_map(|season| season.phase(&series.calendar, position)));
        level
    }
}

impl Direct {
    pub fn fit(series: &Series, steps: usize) -> Option<Self> {
        let layout = Layout::new(series, steps);
        let times = series.origins(layout.lags, steps.checked_sub(layout.horizons)?, layout.horizons.min(4));
        let sample = |time: usize, row: &mut Row| {
            let level = layout.read(series, &series.values[..time], time, row);
            row.targets.extend(series.values[time..][..layout.horizons].iter().map(|value| value - level));
        };
        Ridge::fit(&times, sample, CENTERS, &PENALTIES).map(|(ridge, _)| Self { layout, ridge })
    }
}

impl Expert for Direct {
    fn forecast(&self, series: &Series, origin: usize, _: Ahead, path: &mut [f64]) {
        let (mut row, first) = (Row::default(), origin - self.layout.lags);
        feed_back(&series.values[first..origin], path, |values, wanted| {
            row.clear();
            let level = self.layout.read(series, values, first + values.len(), &mut row);
            values.extend(self.ridge.predict(&mut row).take(wanted).map(|change| level + change));
        });
    }
}
