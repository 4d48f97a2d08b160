//! Taking outliers and shifts of level out of the past, before a fit can lean on them.
//!
//! Both begin with a jump: a change far greater than those that recur. If the series soon comes back, the
//! values between are outliers. If it stays, the past is moved to the new level.

use super::history::History;
use crate::stats::{Spread, median};

/// A jump is this many times the changes that recur, of which there are at least so many: two spikes have four.
const JUMP: f64 = 2.6;
const RECURRING: usize = 5;
/// Few changes say little of the great ones: among so many, a jump must be twice as great.
const FEW: f64 = 40.0;
/// The most values in a row that are outliers.
const LONGEST_SPIKE: usize = 3;
/// A shift moves the median of so many values as far as a jump does.
const LASTING: usize = 24;
/// Spikes come regularly if most of their gaps are within this share of the median one.
const JITTER: f64 = 0.04;
/// A covariate accounts for a jump if it changes far more than in all but one of so many steps.
const RARE: usize = 20;

pub(super) struct Cleaned {
    /// NaN for an outlier too.
    pub values: Vec<f64>,
    /// The step and the size of the last shift.
    pub shift: Option<(usize, f64)>,
}

/// The size that so many of the changes exceed.
fn ranked_change(values: impl Iterator<Item = f64> + Clone, rank: usize) -> f64 {
    let mut sizes: Vec<_> = values.clone().zip(values.skip(1)).map(|(a, b)| (b - a).abs()).collect();
    *sizes.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
}

fn is_regular(times: &[usize]) -> bool {
    let mut gaps: Vec<_> = times.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
    gaps.retain(|&gap| gap > 1.0);
    gaps.len() > 1 && {
        let usual = median(&mut gaps);
        2 * gaps.iter().filter(|&gap| (gap / usual - 1.0).abs() < JITTER).count() > gaps.len()
    }
}

/// Cleans so many `steps` of a history. A spike that comes again after one of the `periods` stays.
pub(super) fn clean(history: &History, steps: usize, periods: &[f64]) -> Cleaned {
    let mut cleaned = Cleaned { values: history.values[..steps].to_vec(), shift: None };
    let times: Vec<_> = (0..steps).filter(|&time| !history.values[time].is_nan()).collect();
    let values: Vec<_> = times.iter().map(|&time| history.values[time]).collect();
    let count = values.len();
    if count < RECURRING {
        return cleaned;
    }
    // Rare values that lie as far out as a sentinel recur only if they do so regularly.
    let spread = Spread::of(&mut values.clone());
    let far: Vec<_> =
        times.iter().copied().filter(|&t| spread.could_be_sentinel(history.values[t])).collect();
    let sentinels = if is_regular(&far) { 0 } else { far.len() };
    let rank = (RECURRING - 1 + 2 * sentinels).min((count - 1) / 2);
    let least = JUMP * (1.0 + FEW / count as f64) * ranked_change(values.iter().copied(), rank)
        + spread.resolution(1e-9);

    let rare_change = |column: usize| {
        JUMP * ranked_change(times.iter().map(|&time| history.row(time)[column]), count.div_ceil(RARE))
    };
    let rare_changes: Vec<_> = (0..history.columns).map(rare_change).collect();
    let is_explained = |index: usize| {
        let rows = history.row(times[index]).iter().zip(history.row(times[index - 1]));
        let is_like = |time: f64| {
            let other = history.values[..steps].get(time.round() as usize).filter(|_| time >= 0.0);
            other.is_some_and(|other| {
                (other - values[index]).abs() < 0.5 * (values[index] - values[index - 1]).abs()
            })
        };
        rows.zip(&rare_changes).any(|((now, before), rare)| (now - before).abs() > *rare)
            || periods
                .iter()
                .any(|period| [-period, *period].iter().any(|gap| is_like(times[index] as f64 + gap)))
    };

    let (mut index, mut last_change) = (1, 0.0);
    while index < count {
        let change = values[index] - values[index - 1];
        let is_back = |&later: &usize| (-1.0..0.5).contains(&((values[later] - values[index - 1]) / change));
        let level = |range: std::ops::Range<usize>| median(&mut values[range].to_vec());
        let lasts = || {
            (level(index..count.min(index + LASTING)) - level(index.saturating_sub(LASTING)..index)).abs()
                > least
        };
        // Changes that grow from step to step are growth.
        if change.abs() <= least.max(JUMP * last_change) {
            last_change = change.abs();
        } else if let Some(back) = (index + 1..count.min(index + 1 + LONGEST_SPIKE)).find(is_back) {
            if !is_explained(index) {
                times[index..back].iter().for_each(|&time| cleaned.values[time] = f64::NAN);
            }
            index = back;
        } else if !is_explained(index) {
            if index + 1 == count {
                cleaned.values[times[index]] = f64::NAN;
            } else if lasts() {
                // From the new level back, so that a huge value leaves no rounding error.
                let past = &mut cleaned.values[..times[index]];
                past.iter_mut().for_each(|value| *value = values[index] + (*value - values[index - 1]));
                cleaned.shift = Some((times[index], change));
            }
        }
        index += 1;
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
