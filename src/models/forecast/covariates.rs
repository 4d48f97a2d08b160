//! The effect of the exogenous inputs, which is taken out before the experts see a series.
//!
//! It is fitted to the changes from one cycle to the next, in which trend and seasons count for nothing.

use super::calendar::Season;
use super::ridge::{Gaussians, Ridge, Row, points_at, thinned};
use super::series::Series;
use crate::simd::{LANES, dot};
use crate::stats::Spread;

/// An input is read so many steps back, and averaged over these.
pub(super) const REACH: usize = 96;
const WINDOWS: [usize; 3] = [6, 24, REACH];
/// The inputs that count: in all, and in the kernel. Each has up to so many lags beside its present value.
const INPUTS: (usize, usize) = (48, 4);
const LAGS: usize = 4;
/// A lag counts if its correlation is this many standard errors.
const SIGNIFICANT: f64 = 3.5;
const CENTERS: (usize, f64) = (64, 0.7);
/// The weight of an input in the kernel, where the phase of the shortest season has 1.
const BESIDE_PHASE: f64 = 0.7;
/// A window is used if there are so many steps for each of its own.
const STEPS_PER_WINDOW: usize = 16;
const ROWS_PER_CENTER: usize = 8;
/// The last two all but switch the inputs off. They are not tried for one that is beyond doubt, since the rows that
/// choose may lack its rare events.
const PENALTIES: [[f64; 2]; 4] = [[1e-5; 2], [1e-3; 2], [1e-1; 2], [1e3; 2]];
/// An input counts as at most this many deviations.
const CLIP: f64 = 30.0;

#[derive(Clone, Debug)]
struct Input {
    column: usize,
    spread: Spread,
    /// The strongest first.
    lags: Vec<usize>,
    strength: f64,
    is_in_kernel: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Covariates {
    inputs: Vec<Input>,
    windows: Vec<usize>,
    season: Option<Season>,
    ridge: Ridge,
}

fn standardised(spread: Spread, value: f64) -> f64 {
    ((value - spread.level) / spread.resolution(1.0)).clamp(-CLIP, CLIP)
}

/// The changes over `lag` steps, less what the one before foretells, and of unit length.
fn innovations(values: &[f64], lag: usize) -> Vec<f64> {
    let changes: Vec<_> = values.iter().zip(&values[lag..]).map(|(before, now)| now - before).collect();
    let memory = dot(&changes, &changes[1..]) / (dot(&changes, &changes) + 1e-12);
    let news: Vec<_> = changes.windows(2).map(|pair| pair[1] - memory * pair[0]).collect();
    let length = dot(&news, &news).sqrt() + 1e-12;
    news.iter().map(|value| value / length).collect()
}

impl Input {
    /// Finds the lags at which a column, or its size, goes with the target's `news`.
    fn new(series: &Series, column: usize, news: &[f64], lag: usize) -> Self {
        let steps = news.len() + lag + 1;
        let given: Vec<_> = (0..steps).map(|time| series.exog[time * series.columns + column]).collect();
        let spread = Spread::of(&mut given.clone());
        let [values, sizes] = [|value| value, f64::abs].map(|shape: fn(f64) -> f64| {
            innovations(
                &given.iter().map(|&value| shape(standardised(spread, value))).collect::<Vec<_>>(),
                lag,
            )
        });
        let score = |back: usize| {
            dot(&values, &news[back..]).abs().max(dot(&sizes, &news[back..]).abs())
                * (news.len() as f64).sqrt()
        };
        let mut scores: Vec<_> = (0..REACH.min(news.len() / 4 + 1)).map(|back| (score(back), back)).collect();
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        let strong = scores.iter().take(LAGS).filter(|(score, _)| *score > SIGNIFICANT);
        let mut lags: Vec<_> = strong.map(|&(_, back)| back).collect();
        lags.extend((!lags.contains(&0)).then_some(0));
        Self { column, spread, lags, strength: scores[0].0, is_in_kernel: false }
    }
}

impl Covariates {
    /// From the first `steps` of a series. `None` if it has no inputs, or too few steps.
    pub fn fit(series: &Series, steps: usize) -> Option<Self> {
        let lags = series
            .seasons
            .iter()
            .filter(|season| !matches!(season, Season::Month(_)))
            .map(|season| season.lag());
        let lag = lags.filter(|lag| 4 * lag <= steps).max().unwrap_or(1);
        if series.columns == 0 || steps < lag + 4 {
            return None;
        }
        let news = innovations(&series.values[..steps], lag);
        let mut inputs: Vec<_> =
            (0..series.columns).map(|column| Input::new(series, column, &news, lag)).collect();
        inputs.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        inputs.truncate(INPUTS.0);
        let strong = inputs.iter().filter(|input| input.strength > SIGNIFICANT).count();
        let mut model = Self {
            inputs,
            windows: WINDOWS.into_iter().filter(|window| STEPS_PER_WINDOW * window <= steps).collect(),
            season: series.seasons.first().copied(),
            ridge: Ridge { gaussians: Gaussians::default(), weights: Vec::new() },
        };
        // The kernel sees no input that shows nothing, unless none shows anything.
        model.inputs.iter_mut().take(strong.clamp(1, INPUTS.1)).for_each(|input| input.is_in_kernel = true);

        let times: Vec<_> =
            (lag..steps).filter(|&t| series.is_observed[t] && series.is_observed[t - lag]).collect();
        let read = |time: usize, row: &mut Row| {
            model.read(series, &series.exog[..(time + 1) * series.columns], series.start + time as u64, row);
        };
        let count = CENTERS.0.min(times.len() / ROWS_PER_CENTER) / LANES * LANES;
        let gaussians = Gaussians::new(points_at(&thinned(&times, 8 * count), read), count, CENTERS.1);
        let features = |time: usize| {
            let mut row = Row::default();
            read(time, &mut row);
            let kernel = gaussians.at(&mut row).to_vec();
            [kernel, row.linear].concat()
        };
        let features: Vec<_> = (0..steps).map(features).collect();
        let penalties =
            &PENALTIES[..if model.inputs[0].strength > 2.0 * SIGNIFICANT { 2 } else { PENALTIES.len() }];
        let fit = |&kernel: &f64| {
            // A penalty on one term is the common one, on that term scaled.
            let scale = |k: usize| if k < count { kernel } else { 1.0 };
            let change = |time: usize, row: &mut Row| {
                let pairs = features[time].iter().zip(&features[time - lag]).enumerate();
                row.linear.extend(pairs.map(|(k, (now, before))| scale(k) * (now - before)).chain([1.0]));
                row.targets.push(series.values[time] - series.values[time - lag]);
            };
            let (Ridge { weights, .. }, error) = Ridge::fit(&times, change, (0, 1.0), penalties)?;
            Some((error, (0..weights.len() - 1).map(|k| scale(k) * weights[k]).collect()))
        };
        let (_, weights) = [0.0, 1.0].iter().filter_map(fit).min_by(|a, b| a.0.total_cmp(&b.0))?;
        model.ridge = Ridge { gaussians, weights };
        Some(model)
    }

    /// Reads the rows of inputs that end at this `position`. The first is taken to have held before.
    fn read(&self, series: &Series, exog: &[f64], position: u64, row: &mut Row) {
        let last = exog.len() / series.columns - 1;
        for input in &self.inputs {
            let given = |back: usize| exog[last.saturating_sub(back) * series.columns + input.column];
            let at = |back: usize| standardised(input.spread, given(back));
            let first = row.linear.len();
            row.linear.extend(input.lags.iter().map(|&back| at(back)));
            row.linear
                .extend(self.windows.iter().map(|&steps| (0..steps).map(at).sum::<f64>() / steps as f64));
            if input.is_in_kernel {
                let means = row.linear[first + input.lags.len()..].iter();
                row.point
                    .extend([&row.linear[first]].into_iter().chain(means).map(|value| BESIDE_PHASE * value));
            }
        }
        row.point.extend(self.season.iter().flat_map(|season| season.phase(&series.calendar, position)));
    }

    /// The effect at the last of some rows of inputs, which is at this `position`.
    pub fn effect(&self, series: &Series, exog: &[f64], position: u64) -> f64 {
        let mut row = Row::default();
        self.read(series, exog, position, &mut row);
        self.ridge.predict(&mut row).sum()
    }
}
