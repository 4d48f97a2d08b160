//! Taking outliers and shifts of level out of the past, before a fit can lean on them.
//!
//! Both begin with a jump: a change far greater than those that recur. If the series soon comes back, the
//! values between are outliers. If it stays, the past is moved to the new level.

use std::ops::Range;

use super::history::History;
use super::transform::is_intermittent;
use crate::error::MAX_MAGNITUDE;
use crate::stats::{Spread, median};

/// A jump is this many times the changes that recur, of which there are at least so many: two spikes have
/// four.
const JUMP: f64 = 2.6;
const RECURRING: usize = 5;
/// Few changes say little of the great ones: among so many, a jump must be twice as great.
const FEW: f64 = 40.0;
/// A change up to this many times the one before, and in its direction, is growth.
const GROWTH: f64 = 4.0;
/// The most values in a row that are outliers. A shift moves the median of twice as many as far as a jump
/// does.
pub(super) const LONGEST_SPIKE: usize = 12;
/// Values far beyond the rest recur only if they are this share of all, or come regularly: with most of their
/// gaps within that share of the median one.
const COMMON: f64 = 0.02;
const JITTER: f64 = 0.04;
/// A covariate accounts for jumps if its own come up to so many steps before, with less than this chance.
const DELAY: usize = 3;
const CHANCE: f64 = 0.02;

pub(super) struct Cleaned {
    /// NaN for an outlier too.
    pub values: Vec<f64>,
    /// The step and the size of the last shift.
    pub shift: Option<(usize, f64)>,
}

/// The values that were observed, and their steps.
struct Observed {
    times: Vec<usize>,
    values: Vec<f64>,
}

/// Its places are among the observed values.
#[derive(Clone, Copy)]
struct Jump {
    first: usize,
    /// Where the outliers end. `None` for a shift.
    end: Option<usize>,
}

/// The size that so many of these exceed.
fn ranked(sizes: impl Iterator<Item = f64>, rank: usize) -> f64 {
    *sizes.map(f64::abs).collect::<Vec<_>>().select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
}

fn is_regular(times: &[usize]) -> bool {
    let mut gaps: Vec<_> = times.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
    gaps.retain(|&gap| gap > 1.0);
    gaps.len() > 1 && {
        let usual = median(&mut gaps);
        2 * gaps.iter().filter(|&gap| (gap / usual - 1.0).abs() < JITTER).count() > gaps.len()
    }
}

impl Observed {
    /// From the value before this one.
    fn change(&self, place: usize) -> f64 {
        self.values[place] - self.values[place - 1]
    }

    /// The same for each step, as a trend goes on through a gap.
    fn rate(&self, place: usize) -> f64 {
        self.change(place) / (self.times[place] - self.times[place - 1]) as f64
    }

    /// The rate beyond which a change is a jump.
    fn least_jump(&self) -> f64 {
        let (count, spread) = (self.values.len(), Spread::of(&mut self.values.clone()));
        let far: Vec<_> = (0..count).filter(|&place| spread.could_be_sentinel(self.values[place])).collect();
        let is_one_value = far.iter().all(|&place| self.values[place] == self.values[far[0]]);
        let recur = is_regular(&far.iter().map(|&place| self.times[place]).collect::<Vec<_>>())
            || (!is_one_value && far.len() as f64 >= COMMON * count as f64);
        let rank = (RECURRING - 1 + if recur { 0 } else { 2 * far.len() }).min((count - 1) / 2);
        let mut usual = ranked((1..count).map(|place| self.rate(place)), rank);
        let mut demands: Vec<_> = self.values.iter().copied().filter(|&value| value > 0.0).collect();
        if is_intermittent(&self.values) && !demands.is_empty() {
            usual = usual.max(median(&mut demands));
        }
        JUMP * (1.0 + FEW / count as f64) * usual + spread.resolution(1e-9)
    }

    fn jumps(&self) -> Vec<Jump> {
        let (values, count, least) = (&self.values, self.values.len(), self.least_jump());
        let level = |places: Range<usize>| median(&mut values[places].to_vec());
        let (mut jumps, mut first) = (Vec::new(), 1);
        while first < count {
            let (change, rate) = (self.change(first), self.rate(first));
            let is_back =
                |&later: &usize| (-1.0..0.5).contains(&((values[later] - values[first - 1]) / change));
            let is_like =
                |other: usize| (1..count).contains(&other) && GROWTH * self.rate(other) / rate >= 1.0;
            let (before, after) =
                (first.saturating_sub(2 * LONGEST_SPIKE), count.min(first + 2 * LONGEST_SPIKE));
            if rate.abs() > least {
                if let Some(end) = (first + 1..count.min(first + 1 + LONGEST_SPIKE)).find(is_back) {
                    jumps.push(Jump { first, end: Some(end) });
                    first = end;
                } else if !is_like(first - 1) && !is_like(first + 1) {
                    let lasts = (level(first..after) - level(before..first)).abs() > least;
                    jumps.extend(lasts.then_some(Jump { first, end: (first + 1 == count).then_some(count) }));
                }
            }
            first += 1;
        }
        jumps
    }

    /// Leaves the `jumps` that this `input` does not account for.
    fn drop_responses(&self, jumps: &mut Vec<Jump>, input: &[f64]) {
        let changes = || input.windows(2).map(|pair| pair[1] - pair[0]);
        let least = JUMP * ranked(changes(), input.len() / 4);
        let share = changes().filter(|change| change.abs() > least).count() as f64 / input.len() as f64;
        for delay in 0..=DELAY {
            let follows = |jump: &Jump| {
                let time = self.times[jump.first].saturating_sub(delay);
                time > 0 && (input[time] - input[time - 1]).abs() > least
            };
            let hits = jumps.iter().filter(|jump| follows(jump)).count();
            if 2 * hits > jumps.len() && share.powi(hits as i32) < CHANCE {
                jumps.retain(|jump| !follows(jump));
            }
        }
    }

    /// The factor by which a shift has changed the swings: that of the level, if they show it, or else 1.
    fn scaling(&self, first: usize) -> f64 {
        let swing = |places: Range<usize>| {
            places.clone().map(|place| self.rate(place).abs()).sum::<f64>() / places.len() as f64
        };
        let after = swing(first + 1..self.values.len().min(first + 2 * LONGEST_SPIKE));
        let shown = (after / swing(first.saturating_sub(2 * LONGEST_SPIKE).max(1)..first)).ln();
        let ratio = self.values[first] / self.values[first - 1];
        let is_positive = self.values[..=first].iter().all(|&value| value > 0.0);
        if is_positive && (shown - ratio.ln()).abs() < shown.abs() { ratio } else { 1.0 }
    }
}

/// Cleans so many `steps` of a history. A spike that comes again after one of the `periods` stays, and so do
/// shifts that come regularly.
pub(super) fn clean(history: &History, steps: usize, periods: &[f64]) -> Cleaned {
    let given = &history.values[..steps];
    let mut cleaned = Cleaned { values: given.to_vec(), shift: None };
    let times: Vec<_> = (0..steps).filter(|&time| !given[time].is_nan()).collect();
    let observed = Observed { values: times.iter().map(|&time| given[time]).collect(), times };
    let Observed { times, values } = &observed;
    let mut jumps = if times.len() < RECURRING { Vec::new() } else { observed.jumps() };
    for column in 0..history.columns {
        if !jumps.is_empty() {
            observed.drop_responses(
                &mut jumps,
                &(0..steps).map(|time| history.row(time)[column]).collect::<Vec<_>>(),
            );
        }
    }
    let shifts = |is_rise: bool| {
        let alike =
            jumps.iter().filter(|jump| jump.end.is_none() && (observed.change(jump.first) > 0.0) == is_rise);
        alike.map(|jump| times[jump.first]).collect::<Vec<_>>()
    };
    let shifts_recur = is_regular(&shifts(true)) || is_regular(&shifts(false));
    for &Jump { first, end } in &jumps {
        let (time, change) = (times[first], observed.change(first));
        let is_like = |time: f64| {
            let other = given.get(time.round() as usize).filter(|_| time >= 0.0);
            other.is_some_and(|other| (other - values[first]).abs() < 0.5 * change.abs())
        };
        let comes_again = |period: &f64| is_like(time as f64 - period) || is_like(time as f64 + period);
        match end {
            Some(end) if !periods.iter().any(comes_again) => {
                times[first..end].iter().for_each(|&time| cleaned.values[time] = f64::NAN);
            }
            None if !shifts_recur => {
                // From the new level back, so that a huge value leaves no rounding error.
                let scaling = observed.scaling(first);
                let moved = |value: f64| values[first] + scaling * (value - values[first - 1]);
                cleaned.values[..time]
                    .iter_mut()
                    .for_each(|value| *value = moved(*value).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE));
                cleaned.shift = Some((time, change));
            }
            _ => {}
        }
    }
    cleaned
}

/// Draws a straight line through each gap, and holds the last value after it. The first value is none.
pub(super) fn fill_gaps(values: &mut [f64]) {
    let mut last = 0;
    for time in 1..values.len() {
        if values[time].is_nan() {
            continue;
        }
        let slope = (values[time] - values[last]) / (time - last) as f64;
        (last + 1..time).for_each(|gap| values[gap] = values[last] + slope * (gap - last) as f64);
        last = time;
    }
    let held = values[last];
    values[last..].fill(held);
}
