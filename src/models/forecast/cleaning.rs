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
const LONGEST_SPIKE: usize = 12;
/// So are up to so many, if a jump like the first ends them.
const LONGEST_FAULT: usize = 96;
/// Values far beyond the rest recur only if they are this share of all, or come regularly: with most of their
/// gaps within that share of the median one.
const COMMON: f64 = 0.02;
const JITTER: f64 = 0.04;
/// A step stands out if it is a jump beside all but one in so many.
const RARE: usize = 20;
/// A covariate accounts for jumps if its own come up to so many steps before, with less than this chance.
const DELAY: usize = 3;
const CHANCE: f64 = 0.02;

pub(super) struct Cleaned {
    /// NaN for an outlier too.
    pub values: Vec<f64>,
    pub shift: Option<Shift>,
}

/// The last jump that the series has not come back from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    pub time: usize,
    pub size: f64,
    /// The level before it.
    from: f64,
}

impl Shift {
    /// Whether a `value` at this `time` may change the verdict: it is back, against the forecast, or it is the last
    /// that the verdict rests on.
    pub fn is_in_doubt(self, time: usize, value: f64, guess: f64) -> bool {
        let is_back = (value - self.from).abs() < (0.5 * self.size.abs()).min((value - guess).abs());
        (is_back && time <= self.time + LONGEST_FAULT) || time == self.time + 2 * LONGEST_SPIKE
    }
}

/// The values that were observed, and their steps.
struct Observed {
    times: Vec<usize>,
    values: Vec<f64>,
    /// The median change in a step.
    drift: f64,
    /// The rate beyond which a change is a jump.
    least: f64,
}

/// Its places are among the observed values.
#[derive(Clone, Copy)]
struct Jump {
    first: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With the place at which they end.
    Outliers(usize),
    Shift,
    /// One of several in a row, which are left as they are.
    Growth,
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
    fn new(given: &[f64]) -> Self {
        let times: Vec<_> = (0..given.len()).filter(|&time| !given[time].is_nan()).collect();
        let slope = |pair: &[usize]| (given[pair[1]] - given[pair[0]]) / (pair[1] - pair[0]) as f64;
        let mut slopes: Vec<_> = times.windows(2).map(slope).collect();
        let drift = if slopes.is_empty() { 0.0 } else { median(&mut slopes) };
        let values = times.iter().map(|&time| given[time]).collect();
        let observed = Self { values, times, drift, least: f64::INFINITY };
        if observed.times.len() < RECURRING {
            observed
        } else {
            Self { least: observed.least_jump(), ..observed }
        }
    }

    /// From the value before this one.
    fn change(&self, place: usize) -> f64 {
        self.values[place] - self.values[place - 1]
    }

    /// The same as if in one step. Through a gap, a series is taken to drift and wander.
    fn rate(&self, place: usize) -> f64 {
        let steps = (self.times[place] - self.times[place - 1]) as f64;
        (self.change(place) - self.drift * (steps - 1.0)) / steps.sqrt()
    }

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

    /// Where a series comes back after a jump: wholly, or else by half, or else by a jump like it.
    fn end_of_outliers(&self, first: usize) -> Option<usize> {
        let (before, change) = (self.values[first - 1], self.change(first));
        let within = |longest: usize| first + 1..self.values.len().min(first + 1 + longest);
        let is_half_back = |&later: &usize| (-1.0..0.5).contains(&((self.values[later] - before) / change));
        let is_back =
            |later: &usize| is_half_back(later) && (self.values[*later] - before).abs() < self.least;
        let jumps_back = |later: &usize| is_half_back(later) && self.change(*later) / change < -0.5;
        let soon = within(LONGEST_SPIKE).find(is_back).or_else(|| within(LONGEST_SPIKE).find(is_half_back));
        soon.or_else(|| within(LONGEST_FAULT).find(jumps_back))
    }

    fn jumps(&self) -> Vec<Jump> {
        let (count, least) = (self.values.len(), self.least);
        let level = |places: Range<usize>| median(&mut self.values[places].to_vec());
        let (mut jumps, mut first) = (Vec::new(), 1);
        while first < count {
            let rate = self.rate(first);
            let is_like =
                |other: usize| (1..count).contains(&other) && GROWTH * self.rate(other) / rate >= 1.0;
            let lasts = || {
                let after = level(first..count.min(first + 2 * LONGEST_SPIKE));
                (after - level(first.saturating_sub(2 * LONGEST_SPIKE)..first)).abs() > least
            };
            let kind = match (rate.abs() > least).then(|| self.end_of_outliers(first)) {
                None => None,
                Some(Some(end)) => Some(Kind::Outliers(end)),
                _ if is_like(first - 1) || is_like(first + 1) => Some(Kind::Growth),
                _ if first + 1 == count => lasts().then_some(Kind::Outliers(count)),
                _ => lasts().then_some(Kind::Shift),
            };
            jumps.extend(kind.map(|kind| Jump { first, kind }));
            first = 1 + if let Some(Kind::Outliers(end)) = kind { end } else { first };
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

    /// The factor by which a shift has changed the swings: that of the level, if they show it; 0 if the series has
    /// stood still ever since; or else 1.
    fn scaling(&self, first: usize) -> f64 {
        let swing = |places: Range<usize>| {
            places.clone().map(|place| self.rate(place).abs()).sum::<f64>() / places.len() as f64
        };
        if self.values.len() - first >= LONGEST_SPIKE && swing(first + 1..self.values.len()) == 0.0 {
            return 0.0;
        }
        let after = swing(first + 1..self.values.len().min(first + 2 * LONGEST_SPIKE));
        let shown = (after / swing(first.saturating_sub(2 * LONGEST_SPIKE).max(1)..first)).ln();
        let ratio = self.values[first] / self.values[first - 1];
        let is_positive = self.values[..=first].iter().all(|&value| value > 0.0);
        if is_positive && (shown - ratio.ln()).abs() < shown.abs() { ratio } else { 1.0 }
    }
}

/// Cleans so many `steps` of a history. A spike that comes again after one of the `periods` stays, and so do
/// jumps that come regularly.
pub(super) fn clean(history: &History, steps: usize, periods: &[f64]) -> Cleaned {
    let given = &history.values[..steps];
    let mut cleaned = Cleaned { values: given.to_vec(), shift: None };
    let observed = Observed::new(given);
    let Observed { times, values, .. } = &observed;
    let mut jumps = observed.jumps();
    for column in 0..history.columns {
        if !jumps.is_empty() {
            observed.drop_responses(
                &mut jumps,
                &(0..steps).map(|time| history.row(time)[column]).collect::<Vec<_>>(),
            );
        }
    }
    let recurs = |jump: &Jump| {
        let is_alike = |other: &&Jump| {
            (0.5..2.0).contains(&(observed.change(other.first) / observed.change(jump.first)))
        };
        is_regular(&jumps.iter().filter(is_alike).map(|other| times[other.first]).collect::<Vec<_>>())
    };
    for &Jump { first, kind } in jumps.iter().filter(|jump| jump.kind == Kind::Growth || !recurs(jump)) {
        let (time, change) = (times[first], observed.change(first));
        let is_like = |time: f64| {
            let other = given.get(time.round() as usize).filter(|_| time >= 0.0);
            other.is_some_and(|other| (other - values[first]).abs() < 0.5 * change.abs())
        };
        let from = values[first - 1];
        let comes_again = |period: &f64| is_like(time as f64 - period) || is_like(time as f64 + period);
        match kind {
            Kind::Outliers(end) if !periods.iter().any(comes_again) => {
                times[first..end].iter().for_each(|&time| cleaned.values[time] = f64::NAN);
                let left =
                    values.get(end).map(|value| value - from).filter(|left| left.abs() > observed.least);
                cleaned.shift = left.map(|size| Shift { time: times[end], size, from }).or(cleaned.shift);
            }
            Kind::Shift => {
                // From the new level back, so that a huge value leaves no rounding error.
                let scaling = observed.scaling(first);
                let moved = |value: f64| values[first] + scaling * (value - values[first - 1]);
                cleaned.values[..time]
                    .iter_mut()
                    .for_each(|value| *value = moved(*value).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE));
                cleaned.shift = Some(Shift { time, size: change, from });
            }
            // Of several in a row, the first has the level to come back to.
            Kind::Growth if cleaned.shift.is_none_or(|last| last.time + LONGEST_SPIKE < time) => {
                cleaned.shift = Some(Shift { time, size: change, from });
            }
            Kind::Growth | Kind::Outliers(_) => {}
        }
    }
    cleaned
}

/// The greatest change of these values that has lasted, if it stands out from the others. Otherwise 0.
pub(super) fn greatest_step(values: &[f64]) -> f64 {
    let lasting = |near: &[f64]| {
        (near[2] - near[1]).abs().min((near[3] - near[1]).abs()).min((near[2] - near[0]).abs())
    };
    let sizes = values.windows(4).map(lasting);
    let greatest = sizes.clone().fold(0.0, f64::max);
    let stands_out = greatest > 0.0 && greatest > JUMP * ranked(sizes, values.len() / RARE);
    if stands_out { greatest } else { 0.0 }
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
