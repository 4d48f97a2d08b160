//! The scale on which a series is modelled: a power that evens out its errors, and then unit deviation.

use crate::error::MAX_MAGNITUDE;
use crate::stats::Spread;

/// The root serves most positive series. Another power must raise the log-likelihood of each change by the
/// first of these, and that of all by the second.
const EVIDENCE: (f64, f64) = (0.05, 18.0);
/// Changes count as at least this share of their mean, so that none is 0.
const FINEST: f64 = 0.01;
/// Fewer values than these show no power, and a wrong one would magnify their trend.
const FEWEST: usize = 8;
/// Within this ratio of the greatest value to the least, all powers are alike.
const NARROW: f64 = 1.2;
/// A series with a greater share of zeros is intermittent.
const INTERMITTENT: f64 = 0.6;
/// No forecast lies further beyond the values so far than this many times their range.
const REACH: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
enum Power {
    One,
    Root,
    /// With the least value that it takes, so that a first 0 is no catastrophe.
    Log(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Transform {
    power: Power,
    spread: Spread,
}

impl Power {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::One => value,
            Self::Root => value.abs().sqrt().copysign(value),
            Self::Log(least) => value.max(least).ln() + (value.min(least) / least - 1.0).max(-1e9),
        }
    }

    fn undo(self, value: f64) -> f64 {
        match self {
            Self::One => value,
            Self::Root => value * value.abs(),
            Self::Log(least) => value.max(least.ln()).exp() + least * (value - least.ln()).min(0.0),
        }
    }

    /// The one under which the size of a change over `lag` steps depends least on the level before it.
    fn for_values(values: &[f64], lag: usize) -> Self {
        let [low, high] = range(values);
        if values.len() < FEWEST || low < 0.0 || high <= NARROW * low || is_intermittent(values) {
            return Self::One;
        }
        let lag = if values.len() >= 4 * lag { lag } else { 1 };
        // The level comes from other values than the change, or noise would link the two.
        let floor = if low > 0.0 { 0.0 } else { 0.01 * high };
        let pair =
            |t: usize| ((values[t] - values[t - lag]).abs() / high, (values[t - 2 * lag] + floor) / high);
        let pairs: Vec<_> = (2 * lag..values.len()).map(pair).collect();
        let (count, least) =
            (pairs.len() as f64, FINEST * pairs.iter().map(|(change, _)| change).sum::<f64>());
        // With zeros a root would lower the mean, so there it must earn its place.
        let usual = if low > 0.0 { 0.5 } else { 0.0 };
        // The sizes are taken as gamma distributed. Their dispersion is the log of their mean over their
        // geometric mean.
        let cost = |exponent: f64| {
            let sizes = pairs.iter().map(|(change, level)| (change + least / count) / level.powf(exponent));
            let dispersion =
                (sizes.clone().sum::<f64>() / count).ln() - sizes.map(f64::ln).sum::<f64>() / count;
            let evidence = 2.0 * (exponent - usual).abs() * (EVIDENCE.0 * count + EVIDENCE.1);
            0.5 * count * (dispersion + 1e-9).ln() + evidence
        };
        let powers = [(Self::One, 0.0), (Self::Root, 0.5), (Self::Log(0.5 * low), 1.0)];
        let allowed = powers[..if low > 0.0 { 3 } else { 2 }].iter();
        let costs = allowed.map(|&(power, exponent)| (cost(exponent), power));
        costs.fold((f64::MAX, Self::One), |best, next| if next.0 < best.0 { next } else { best }).1
    }
}

impl Transform {
    /// For values with no gap, whose shortest season has this `lag`.
    pub fn new(values: &[f64], lag: usize) -> Self {
        let power = Power::for_values(values, lag);
        let Spread { level, deviation } = Spread::plain(values.iter().map(|&value| power.apply(value)));
        // A constant shows no scale but its own size.
        let least = Spread { level, deviation: 0.0 }.tolerance();
        let deviation = [deviation, level.abs()].into_iter().find(|&size| size > least).unwrap_or(1.0);
        Self { power, spread: Spread { level, deviation } }
    }

    pub fn apply(&self, value: f64) -> f64 {
        ((self.power.apply(value) - self.spread.level) / self.spread.deviation).clamp(-1e12, 1e12)
    }

    pub fn undo(&self, value: f64) -> f64 {
        self.power
            .undo(self.spread.level + self.spread.deviation * value)
            .clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    }

    /// Keeps a result sober, for a series of this `range`. One that was never negative stays so.
    pub fn confine(&self, value: f64, [low, high]: [f64; 2]) -> f64 {
        let reach = if let Power::One = self.power { f64::MAX } else { REACH * (high - low) };
        value.min(high + reach).max(if low >= 0.0 { 0.0 } else { low - reach })
    }
}

/// Whether the values are mostly 0. They are then best forecast by a plain and slow mean.
pub(super) fn is_intermittent(values: &[f64]) -> bool {
    values.iter().filter(|&&value| value == 0.0).count() as f64 > INTERMITTENT * values.len() as f64
}

/// The least and the greatest of the values that are not NaN.
pub(super) fn range(values: &[f64]) -> [f64; 2] {
    values.iter().fold([f64::MAX, f64::MIN], |[low, high], &value| [low.min(value), high.max(value)])
}

/// Fed its own output, a model can run away. No trend goes twice as fast as the range has grown with age.
pub(super) fn bounded(value: f64, [low, high]: [f64; 2], horizon: usize, age: u64) -> f64 {
    /// The share of the range that is always allowed, and the age beyond which a series counts as no older.
    const MARGIN: f64 = 0.1;
    const OLD: u64 = 2000;
    let margin = (high - low) * (MARGIN + 2.0 * horizon as f64 / age.clamp(1, OLD) as f64);
    value.max(low - margin).min(high + margin)
}
