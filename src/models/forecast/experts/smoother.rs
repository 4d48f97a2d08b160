//! Exponential smoothing of a level, a slope and seasons (Holt and Winters), whose last error may persist
//! (Taylor 2003).

use foldhash::HashMap;

use super::{Ahead, Expert};
use crate::error::Result;
use crate::models::forecast::profile::Profile;
use crate::models::forecast::seasons::slope;
use crate::models::forecast::series::Series;
use crate::simd::flush;

/// What a smoother takes a series' trend to be.
#[derive(Clone, Copy, Debug)]
pub(in crate::models::forecast) enum Trend {
    /// Half the slope of its line: the Theta method (Assimakopoulos and Nikolopoulos 2000).
    Theta,
    /// A slope that changes, and dies away.
    Damped,
    /// Its mean slope.
    Drift,
    /// None.
    Level,
    /// None, with a slow level that it returns to.
    Reverting,
}

pub(super) const TRENDS: [Trend; 5] =
    [Trend::Theta, Trend::Damped, Trend::Drift, Trend::Level, Trend::Reverting];

/// The gains that are tried: of the level, of the slope as a share of that, and of a season as a share of
/// what the level leaves. Then what is left after one step of the slope, and of the last error.
const LEVELS: [f64; 10] = [0.003, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0];
const SLOPES: [f64; 5] = [0.01, 0.05, 0.15, 0.4, 1.0];
const SEASONS: [f64; 6] = [0.02, 0.1, 0.2, 0.35, 0.6, 1.0];
const DAMPINGS: [f64; 3] = [0.85, 0.93, 0.98];
const PERSISTENCES: [f64; 6] = [0.0, 0.3, 0.6, 0.8, 0.92, 0.98];
/// The slow levels, which a reverting smoother has and the Theta method has not.
const SLOW: usize = 3;
/// The latest steps, which choose the gains and give the state.
const JUDGED: usize = 2048;
/// The gains are also judged so many cycles ahead, or as far as there are so many steps for each. After a
/// whole number of cycles, a level that chases a wrong season would look right.
const FAR: (f64, usize) = (1.5, 16);
/// A drift is measured between the means of one in so many values at each end.
const ENDS: usize = 32;

/// The first steps of a series, taken apart once for all the smoothers.
pub(in crate::models::forecast) struct Shapes {
    profiles: Vec<Profile>,
    adjusted: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Smoother {
    /// In the order of the constants above, with the seasons last.
    gains: Vec<f64>,
    drift: f64,
    level: f64,
    slope: f64,
    error: f64,
    /// The steps since the last observation.
    gap: f64,
    seasons: Vec<Vec<f64>>,
}

const LEVEL: usize = 0;
const SLOPE: usize = 1;
const DAMPING: usize = 2;
const PERSISTENCE: usize = 3;
const SEASON: usize = 4;

impl Shapes {
    pub fn new(series: &Series, steps: usize) -> Self {
        let (profiles, adjusted) = series.signal(steps).decompose(&series.seasons);
        Self { profiles, adjusted }
    }
}

impl Smoother {
    pub fn fit(series: &Series, shapes: &Shapes, trend: Trend) -> Self {
        let steps = shapes.adjusted.len();
        let mut grids: Vec<&[f64]> = match trend {
            Trend::Damped => vec![&LEVELS, &SLOPES, &DAMPINGS, &[0.0]],
            Trend::Reverting => vec![&LEVELS[..SLOW], &[0.0], &[0.0], &PERSISTENCES],
            Trend::Theta => vec![&LEVELS[SLOW..], &[0.0], &[0.0], &[0.0]],
            _ => vec![&LEVELS, &[0.0], &[0.0], &[0.0]],
        };
        grids.extend(shapes.profiles.iter().map(|_| &SEASONS[..]));
        let drift = match trend {
            Trend::Theta => 0.5 * slope(&shapes.adjusted),
            Trend::Drift => mean_slope(&shapes.adjusted),
            _ => 0.0,
        };
        let first = steps.saturating_sub(JUDGED);
        let far =
            series.seasons.first().map_or(1, |season| (season.period() * FAR.0) as usize).min(steps / FAR.1);
        let gains = |places: &[usize]| {
            places.iter().zip(&grids).map(|(&place, grid)| grid[place]).collect::<Vec<_>>()
        };
        let run = |places: &[usize]| {
            Self::start(shapes, first, &gains(places), drift).judged(series, shapes, first, far)
        };
        // A quick level leaves nothing for the seasons to learn, so a slow one with quick seasons is another
        // optimum.
        let middle: Vec<_> = grids.iter().map(|grid| (grid.len() - 1) / 2).collect();
        let mut slow = middle.clone();
        slow[LEVEL] = middle[LEVEL] / 2;
        slow[SEASON..].iter_mut().take(1).for_each(|place| *place = SEASONS.len() - 1);
        let starts = [middle, slow].into_iter().take(1 + usize::from(!shapes.profiles.is_empty()));
        let mut losses = HashMap::default();
        let mut loss = |places: &[usize]| *losses.entry(places.to_vec()).or_insert_with(|| run(places).0);
        let optima = starts.map(|start| descend(start, &grids, &mut loss));
        run(&optima.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1).1
    }

    /// Takes the steps from the `first` on. Its loss is the product of its squared errors one step and `far`
    /// steps ahead.
    fn judged(mut self, series: &Series, shapes: &Shapes, first: usize, far: usize) -> (f64, Self) {
        let steps = shapes.adjusted.len();
        let [damping, persistence] = [DAMPING, PERSISTENCE].map(|gain| self.gains[gain]);
        let slopes: f64 = (1..=far).map(|step| damping.powi(step as i32)).sum();
        let left = persistence.powi(far as i32);
        let mut squares = [1e-18; 2];
        for time in first..steps {
            let later = time + far.max(1) - 1;
            if far > 1 && later < steps && series.is_observed[later] {
                let seasons = self.seasons.iter().zip(&shapes.profiles);
                let seasonal: f64 = seasons.map(|(effects, profile)| effects[profile.slots[later]]).sum();
                let trend = self.level + far as f64 * self.drift + slopes * self.slope;
                squares[1] += (series.values[later] - trend - seasonal - left * self.error).powi(2);
            }
            let value = series.is_observed[time].then_some(series.values[time]);
            squares[0] += self.take(value, |season| shapes.profiles[season].slots[time]).powi(2);
        }
        (squares[0] * squares[1], self)
    }

    /// Its state before the `first` step: the line through those that its level will remember.
    fn start(shapes: &Shapes, first: usize, gains: &[f64], drift: f64) -> Self {
        let values = &shapes.adjusted[first..];
        let remembered = |gain: f64| &values[..((2.0 / gain - 1.0) as usize).clamp(1, values.len())];
        let slope =
            if gains[SLOPE] > 0.0 { slope(remembered(0.5 * gains[LEVEL] * gains[SLOPE])) } else { 0.0 };
        let near = remembered(gains[LEVEL]);
        let count = near.len() as f64;
        Self {
            gains: gains.to_vec(),
            drift,
            level: near.iter().sum::<f64>() / count - 0.5 * (drift + slope) * (count + 1.0),
            slope,
            error: 0.0,
            gap: 0.0,
            seasons: shapes.profiles.iter().map(|profile| profile.effects.clone()).collect(),
        }
    }

    /// Moves on by a step in these `slots`, and returns its error.
    #[inline(always)]
    fn take(&mut self, value: Option<f64>, slots: impl Fn(usize) -> usize) -> f64 {
        let Self { gains, drift, level, slope, error, gap, seasons } = self;
        *slope *= gains[DAMPING];
        *level += *slope + *drift;
        let expected = gains[PERSISTENCE] * *error;
        let seasonal: f64 = seasons.iter().enumerate().map(|(season, effects)| effects[slots(season)]).sum();
        *error = flush(value.map_or(expected, |value| value - *level - seasonal));
        let (mut gain, mut slope_gain) = (gains[LEVEL], gains[SLOPE]);
        if value.is_some() && *gap > 0.0 {
            // The level has grown less sure through the gap, as in a Kalman filter.
            gain = (gain + *gap * gain * gain) / (1.0 + *gap * gain * gain);
            slope_gain /= 1.0 + *gap;
        }
        let correction = gain * *error;
        *level += correction;
        *slope = flush(*slope + slope_gain * correction);
        *gap = if value.is_some() { 0.0 } else { *gap + 1.0 };
        let mut rest = *error - correction;
        for (season, (effects, gain)) in seasons.iter_mut().zip(&gains[SEASON..]).enumerate() {
            effects[slots(season)] += gain * rest;
            rest -= gain * rest;
        }
        *error - expected
    }
}

/// Moves along one of the `grids` at a time, from these `places` in them, until the `loss` falls no more.
fn descend(
    mut places: Vec<usize>,
    grids: &[&[f64]],
    mut loss: impl FnMut(&[usize]) -> f64,
) -> (f64, Vec<usize>) {
    let mut least = loss(&places);
    loop {
        let before = least;
        for (gain, step) in (0..grids.len()).flat_map(|gain| [(gain, -1), (gain, 1)]) {
            let mut trial = places.clone();
            while let Some(place) =
                trial[gain].checked_add_signed(step).filter(|&place| place < grids[gain].len())
            {
                trial[gain] = place;
                let loss = loss(&trial);
                // Rounding must not decide.
                if !(loss < least * (1.0 - 1e-6)) {
                    break;
                }
                least = loss;
                places.clone_from(&trial);
            }
        }
        if !(least < before) {
            return (least, places);
        }
    }
}

fn mean_slope(values: &[f64]) -> f64 {
    let few = values.len().div_ceil(ENDS);
    let rise = values[values.len() - few..].iter().sum::<f64>() - values[..few].iter().sum::<f64>();
    rise / (few * (values.len() - few).max(1)) as f64
}

impl Expert for Smoother {
    fn follow(&mut self, series: &Series, time: usize) -> Result<()> {
        let value = series.is_observed[time].then_some(series.values[time]);
        self.take(value, |season| series.slot(series.seasons[season], time));
        Ok(())
    }

    fn forecast(&self, series: &Series, origin: usize, _: Ahead, path: &mut [f64]) {
        let (mut level, mut slope, mut error) = (self.level, self.slope, self.error);
        for (time, value) in (origin..).zip(path) {
            slope = flush(slope * self.gains[DAMPING]);
            error = flush(error * self.gains[PERSISTENCE]);
            level += slope + self.drift + self.gains[LEVEL] * error;
            let seasons = series.seasons.iter().zip(&self.seasons);
            let seasonal: f64 = seasons.map(|(&season, effects)| effects[series.slot(season, time)]).sum();
            *value = level + (1.0 - self.gains[LEVEL]) * error + seasonal;
        }
    }
}
