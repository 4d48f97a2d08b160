//! The distribution of a forecast's error, from the errors of forecasts that had not seen their values.
//!
//! An error is the product of a scale for its horizon, one for the recent errors, and a shape. Where errors
//! are few, the scale follows from nearer horizons, and the shape is a prior with heavy tails.

use super::horizons::{HORIZONS, locate, worth};

/// The errors that are kept for each horizon.
pub(crate) const KEPT: usize = 300;
/// The independent errors that the priors of the scale and of the shape are worth.
const PRIOR_WORTH: (f64, f64) = (2.0, 60.0);
/// The power of the horizon by which errors grow until the series shows its own.
const GROWTH: f64 = 0.8;
/// Errors seldom fall with the horizon: a scale is at least this share of the one before.
const LEAST_STEP: f64 = 0.9;
/// The errors of a backtest have also chosen the weights, and later ones are this many times as great.
const OPTIMISM: f64 = 1.07;
/// The prior is logistic, with this scale in mean sizes of an error. Its tails are as heavy as those of
/// Student's distribution with so many more degrees of freedom than there are errors.
const LOGISTIC: f64 = 0.7;
const FREEDOM: f64 = 2.0;
/// Few errors understate the scale, by this over the squared degrees of freedom.
const DOUBT: f64 = 12.0;
/// The weight of an error in the recent scale, and the most times that scale that a lone one counts for.
const GAIN: f64 = 0.04;
const CLIP: f64 = 6.0;
/// The recent scale counts in full one step ahead, and as its root far beyond this horizon. It is never below
/// that.
const HALF_LIFE: f64 = 24.0;
const CALMEST: f64 = 0.1;
/// The share of its level by which a lone value is expected to be off.
pub(super) const DOUBT_OF_CONSTANT: f64 = 0.1;
/// Errors below this share of the fallback are none.
const ROUNDING: f64 = 1e-9;
/// Beyond these log-odds a chance is 0 or 1.
const CERTAIN: f64 = 700.0;

/// The errors at one horizon.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    /// Their mean size.
    pub scale: f64,
    /// Over their own mean size and the recent scale of their time, in rising order.
    pub shape: Vec<f64>,
    /// The independent errors that they are worth.
    pub worth: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Intervals {
    /// One for each of the [`HORIZONS`].
    pub lines: Vec<Line>,
    /// The recent size of the errors, over their scale.
    pub recent: f64,
}

fn log_odds(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}

/// The factor that this `recent` scale puts on errors at a horizon.
fn widening(recent: f64, horizon: usize) -> f64 {
    recent.max(CALMEST).powf(0.5 + 0.5 * HALF_LIFE / (HALF_LIFE + horizon as f64 - 1.0))
}

/// How many independent errors these are worth, going by how often each has the sign of the one before. That
/// is all of them where a forecast misses only the noise.
fn uncorrelated(errors: &[(usize, f64)]) -> f64 {
    let turns = errors.windows(2).filter(|pair| pair[0].1 * pair[1].1 < 0.0).count() as f64;
    (2.0 * turns).powi(2).min((errors.len() as f64).powi(2)) / (errors.len() as f64 + PRIOR_WORTH.1)
}

/// 0 if it is only rounding, beside the `fallback`.
fn mean_size(errors: &[(usize, f64)], fallback: f64) -> f64 {
    let size = errors.iter().map(|(_, error)| error.abs()).sum::<f64>() / errors.len().max(1) as f64;
    if size > ROUNDING * fallback { size } else { 0.0 }
}

impl Line {
    fn prior(&self, odds: f64) -> f64 {
        let freedom = self.worth + FREEDOM;
        LOGISTIC * (1.0 + DOUBT / freedom.powi(2)) * freedom * (odds / freedom).sinh()
    }

    /// The weight of its own errors beside the prior.
    fn trust(&self) -> f64 {
        self.worth / (self.worth + PRIOR_WORTH.1)
    }

    /// In units of its scale, at these log-odds. Beyond the errors seen it grows as the prior does.
    fn quantile(&self, odds: f64) -> f64 {
        let count = self.shape.len() as f64;
        if count < 2.0 {
            return self.prior(odds);
        }
        let seen = odds.clamp(-count.ln(), count.ln());
        let rank = ((count + 1.0) / (1.0 + (-seen).exp()) - 1.0).clamp(0.0, count - 1.0);
        let [below, above] = [rank.floor(), rank.ceil()].map(|rank| self.shape[rank as usize]);
        let trust = self.trust();
        let within =
            trust * OPTIMISM * (below + rank.fract() * (above - below)) + (1.0 - trust) * self.prior(seen);
        if seen == odds {
            within
        } else {
            within + (within / self.prior(seen)).max(1.0) * (self.prior(odds) - self.prior(seen))
        }
    }
}

impl Intervals {
    /// From the errors at each of the [`HORIZONS`], each with its time. If there are none to speak of, one
    /// step's have the `fallback` size. The time and size of a `shift` that they do not show count among the
    /// recent ones.
    pub fn new(errors: &[Vec<(usize, f64)>], fallback: f64, shift: Option<(usize, f64)>) -> Self {
        let mut intervals = Self::steady(errors, fallback);
        let mut one_step = errors[0].clone();
        one_step.sort_by_key(|(time, _)| *time);
        let mut recents = vec![1.0];
        for &(time, error) in &one_step {
            let shift = shift.filter(|&(at, _)| at == time).map(|(_, size)| size);
            intervals.follow(1, shift.unwrap_or(error), shift.is_some());
            recents.push(intervals.recent);
        }
        // Each error is measured by the recent scale that its forecast would have had.
        intervals.measure_shapes(errors, fallback, |time, horizon| {
            widening(recents[one_step.partition_point(|(at, _)| at + horizon <= time)], horizon)
        });
        intervals
    }

    /// The same for errors that have all had one recent scale.
    pub fn steady(errors: &[Vec<(usize, f64)>], fallback: f64) -> Self {
        let line = |(errors, horizon): (&Vec<(usize, f64)>, usize)| {
            let worth = worth(errors.iter().map(|(time, _)| *time), horizon).max(uncorrelated(errors));
            Line { scale: mean_size(errors, fallback), shape: Vec::new(), worth }
        };
        let mut intervals = Self { lines: errors.iter().zip(HORIZONS).map(line).collect(), recent: 1.0 };
        intervals.smooth_scales(fallback);
        intervals.measure_shapes(errors, fallback, |_, _| 1.0);
        intervals
    }

    /// A horizon with no errors takes the shape of the nearest one before it, or else of the first.
    fn measure_shapes(
        &mut self,
        errors: &[Vec<(usize, f64)>],
        fallback: f64,
        unit: impl Fn(usize, usize) -> f64,
    ) {
        for (line, (errors, horizon)) in self.lines.iter_mut().zip(errors.iter().zip(HORIZONS)) {
            let size = mean_size(errors, fallback);
            let measured = |&(time, error): &(usize, f64)| error / size / unit(time, horizon);
            let mut all: Vec<_> = errors.iter().filter(|_| size > 0.0).map(measured).collect();
            all.sort_unstable_by(f64::total_cmp);
            let count = all.len().min(KEPT);
            line.shape = (0..count).map(|rank| all[rank * (all.len() - 1) / (count - 1).max(1)]).collect();
        }
        let Some(mut known) = errors.iter().position(|errors| !errors.is_empty()) else { return };
        for (place, errors) in errors.iter().enumerate() {
            if errors.is_empty() {
                self.lines[place] = Line { scale: self.lines[place].scale, ..self.lines[known].clone() };
            } else {
                known = place;
            }
        }
    }

    /// Draws each scale towards what the nearer horizons foretell, and so fills in those that are 0.
    fn smooth_scales(&mut self, fallback: f64) {
        let lines = &mut self.lines;
        let first = lines.iter().position(|line| line.scale > 0.0);
        let first_scale = first.map(|place| &lines[place]).map_or(fallback, |line| {
            if line.worth < 2.0 * PRIOR_WORTH.0 { line.scale.max(fallback) } else { line.scale }
        });
        let mut growth = GROWTH;
        for place in 0..lines.len() {
            if first.is_none_or(|first| place <= first) && (place == 0 || first.is_some()) {
                lines[place].scale = first_scale;
                continue;
            }
            let (before, ratio) =
                (lines[place - 1].scale, HORIZONS[place] as f64 / HORIZONS[place - 1] as f64);
            // Between two horizons that have errors, the later one says more than any prior.
            let later =
                (place..lines.len()).find(|&later| lines[later].scale > 0.0).map(|later| lines[later].scale);
            let line = &mut lines[place];
            if let Some(later) = later.filter(|_| line.scale == 0.0) {
                line.scale = (before * later).sqrt();
                continue;
            }
            let trust = if line.scale > 0.0 { line.worth / (line.worth + PRIOR_WORTH.0) } else { 0.0 };
            line.scale =
                (trust * line.scale + (1.0 - trust) * before * ratio.powf(growth)).max(LEAST_STEP * before);
            let shown = ((line.scale / before).ln() / ratio.ln()).clamp(0.0, 1.0);
            growth += 0.5 * trust * (shown - growth);
        }
    }

    /// The mean size of an error at this horizon, before the recent errors have their say.
    pub fn scale(&self, horizon: usize) -> f64 {
        let (before, after, way) = locate(horizon);
        let [near, far] = [before, after].map(|place| self.lines[place].scale);
        // Beyond the last horizon errors neither fall, nor grow faster than it does.
        let most = if way > 1.0 { horizon as f64 / HORIZONS[after] as f64 } else { f64::MAX };
        let scale = near * (far / near).powf(way);
        if way > 1.0 { scale.clamp(far, far * most) } else { scale }
    }

    /// The error at a horizon as a function of the log-odds of not exceeding it.
    fn errors(&self, horizon: usize) -> impl Fn(f64) -> f64 {
        let (before, after, way) = locate(horizon);
        let scale = self.scale(horizon) * widening(self.recent, horizon);
        move |odds| {
            let first = &self.lines[0];
            let departure = if horizon > 1 { first.quantile(odds) - first.prior(odds) } else { 0.0 };
            let [near, far] = [before, after].map(|place| {
                // As far as a later error is the noise of one step, its prior has the shape of that.
                let line = &self.lines[place];
                let share = if place > 0 { (first.scale / line.scale).powi(2).min(1.0) } else { 0.0 };
                line.quantile(odds) + (1.0 - line.trust()) * share * departure
            });
            scale * (near + way.min(1.0) * (far - near))
        }
    }

    /// The error that is not exceeded with this `chance`.
    pub fn quantile(&self, horizon: usize, chance: f64) -> f64 {
        self.errors(horizon)(log_odds(chance))
    }

    /// The chance of an error this far into either tail, if that is below `most`. Otherwise it is `most`.
    pub fn score(&self, horizon: usize, error: f64, most: f64) -> f64 {
        let errors = self.errors(horizon);
        let side = if error < errors(0.0) { -1.0 } else { 1.0 };
        let is_beyond = |odds: f64| side * error > side * errors(side * odds);
        let mut bracket = [-log_odds(0.5 * most), CERTAIN];
        if !is_beyond(bracket[0]) {
            return most;
        }
        while bracket[1] - bracket[0] > 1e-4 {
            let middle = 0.5 * (bracket[0] + bracket[1]);
            bracket[usize::from(!is_beyond(middle))] = middle;
        }
        2.0 / (1.0 + bracket[1].exp())
    }

    /// Follows the size of the errors. One that `persists` counts in full.
    pub fn follow(&mut self, horizon: usize, error: f64, persists: bool) {
        let size = (error / self.scale(horizon)).abs().min(if persists {
            1e30
        } else {
            CLIP * self.recent.max(1.0)
        });
        self.recent = (self.recent + GAIN * (size - self.recent)).max(1e-9);
    }
}
