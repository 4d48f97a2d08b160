//! A robust level and deviation for one column.

/// A value this many deviations from its column's level is strange. The constants here are not
/// round, so that whole-number data never sits on a threshold where rounding would decide.
const STRANGE: f64 = 5.3;
/// Values this many times further from the median than nine in ten are left out.
const TRIM: f64 = 4.3;
/// A sentinel lies this many deviations from the other values, or more.
const SENTINEL: f64 = 31.7;
/// However rarely a column moves, its variance is this share of a move's square. So a rare move is
/// large, but not strange.
const LEAST_VARIANCE: f64 = 0.041;

/// Where a column lies, and how far it strays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spread {
    pub level: f64,
    /// 0 if the column has been constant.
    pub deviation: f64,
}

impl Spread {
    /// The mean and the standard deviation, without outliers and without a sentinel: one value at
    /// either end that lies far from all others, however often it comes.
    pub fn of(values: &mut [f64]) -> Self {
        for pick in [f64::min, f64::max] {
            let end = values.iter().copied().fold(values[0], pick);
            let repeats = values.iter().filter(|&&value| value == end).count();
            if repeats > values.len() / 16 && repeats + 1 < values.len() {
                let rest = Self::trimmed(
                    &mut values.iter().copied().filter(|&value| value != end).collect::<Vec<_>>(),
                );
                if rest.deviation > 0.0 && rest.could_be_sentinel(end) {
                    return rest;
                }
            }
        }
        Self::trimmed(values)
    }

    /// The mean and the standard deviation of all the values, for a signal whose extremes are what it is
    /// about.
    pub fn plain(values: impl Iterator<Item = f64> + Clone) -> Self {
        let first = values.clone().next().unwrap_or(0.0);
        let shift =
            values.clone().map(|value| value - first).sum::<f64>() / values.clone().count().max(1) as f64;
        Self::about(first + shift, values)
    }

    /// The RMS distance of the values from a given `level`.
    pub fn about(level: f64, values: impl Iterator<Item = f64> + Clone) -> Self {
        // In units of the greatest, so that squares cannot underflow.
        let peak = values.clone().fold(f64::MIN_POSITIVE, |peak, value| peak.max((value - level).abs()));
        let squares = values.clone().map(|value| ((value - level) / peak).powi(2)).sum::<f64>();
        Self { level, deviation: peak * (squares / values.count().max(1) as f64).sqrt() }
    }

    /// Without the values that lie far beyond nine in ten.
    fn trimmed(values: &mut [f64]) -> Self {
        let center = median(values);
        let mut gaps: Vec<_> = values.iter().map(|value| (value - center).abs()).collect();
        let noise = Self { level: center, deviation: 0.0 }.tolerance();
        let rank = (values.len() * 9 / 10).min(values.len().saturating_sub(2));
        let mut usual = *gaps.select_nth_unstable_by(rank, f64::total_cmp).1;
        if usual <= noise {
            // Mostly constant, as a rare flag is: the exceptions give the scale.
            gaps.retain(|&gap| gap > noise);
            gaps.sort_unstable_by(f64::total_cmp);
            let Some(&gap) = gaps.get(gaps.len().saturating_sub(1) / 2) else {
                return Self { level: center, deviation: 0.0 };
            };
            usual = gap;
        }
        // In units of the usual gap, so that squares cannot underflow.
        let kept = values.iter().map(|value| (value - center) / usual).filter(|gap| gap.abs() <= TRIM);
        let (count, sum, squares) =
            kept.fold((0.0, 0.0, 0.0), |(n, s, q), gap| (n + 1.0, s + gap, q + gap * gap));
        let mean: f64 = sum / count;
        Self {
            level: center + usual * mean,
            deviation: usual * (squares / count - mean * mean).max(LEAST_VARIANCE).sqrt(),
        }
    }

    /// How far from the level a value may lie before it is strange.
    #[inline(always)]
    pub fn tolerance(self) -> f64 {
        self.resolution(STRANGE)
    }

    /// So many deviations, and more than the rounding error of a value. It is never 0.
    #[inline(always)]
    pub fn resolution(self, deviations: f64) -> f64 {
        deviations * self.deviation + 4e-15 * self.level.abs() + 1e-305
    }

    pub fn could_be_sentinel(self, value: f64) -> bool {
        (value - self.level).abs() > self.resolution(SENTINEL)
    }

    #[inline(always)]
    pub fn is_strange(self, value: f64) -> bool {
        (value - self.level).abs() > self.tolerance()
    }
}

pub(crate) fn median(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (lower, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { 0.5 * (upper + lower.iter().copied().fold(f64::NEG_INFINITY, f64::max)) } else { upper }
}
