//! The units in which a self-calibrating filter works, and how they are estimated.

use crate::data::Ring;

/// A value this many deviations from its column's level is strange. The constants here are not
/// round, so that whole-number data never sits on a threshold where rounding would decide.
pub(crate) const STRANGE: f64 = 5.3;

/// Where a column lies, and how far it strays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spread {
    pub level: f64,
    /// 0 if the column has been constant.
    pub deviation: f64,
}

impl Spread {
    /// The mean and the standard deviation, without the values that lie far beyond nine in ten.
    pub fn of(values: &mut [f64]) -> Self {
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
        let kept = values.iter().map(|value| (value - center) / usual).filter(|gap| gap.abs() <= 4.3);
        let (count, sum, squares) =
            kept.fold((0.0, 0.0, 0.0), |(n, s, q), gap| (n + 1.0, s + gap, q + gap * gap));
        let mean: f64 = sum / count;
        Self {
            level: center + usual * mean,
            deviation: usual * (squares / count - mean * mean).max(0.041).sqrt(),
        }
    }

    /// How far from the level a value may lie before it is strange.
    #[inline(always)]
    pub fn tolerance(self) -> f64 {
        STRANGE * self.deviation + 4e-15 * self.level.abs() + 1e-305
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

/// The map from a user's columns, the features and then the outputs, to the filter's.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub spreads: Vec<Spread>,
    /// The filter's units in one of the user's. 0 for a constant column, which is then ignored.
    pub gains: Vec<f64>,
}

impl Scales {
    /// Every column gets zero level and unit deviation.
    pub fn standardising(spreads: Vec<Spread>) -> Self {
        let gain = |spread: &Spread| if spread.deviation > 0.0 { spread.deviation.recip() } else { 0.0 };
        Self { gains: spreads.iter().map(gain).collect(), spreads }
    }

    /// Targets get unit deviation. Inputs are scaled alike, and then so that the kernel's width is
    /// 1: `breadth` times their median distance, or more where even close neighbours are far apart.
    pub fn new(spreads: Vec<Spread>, features: usize, breadth: f64, window: &Ring) -> Self {
        let mut scales = Self::standardising(spreads);
        let mut points = Vec::new();
        for row in window.rows().filter(|row| scales.is_ordinary(&row[..features], 1.0)) {
            scales.push_inputs(&row[..features], &mut points);
        }
        let (typical, close) = distances(&points, features);
        let width = (breadth * typical).max(2.3 * breadth * close);
        scales.gains[..features].iter_mut().for_each(|gain| *gain = (*gain / width).min(f64::MAX));
        scales
    }

    /// Whether none of the leading columns is strange, with the tolerance stretched by `slack`.
    pub fn is_ordinary(&self, row: &[f64], slack: f64) -> bool {
        row.iter()
            .zip(&self.spreads)
            .all(|(value, spread)| (value - spread.level).abs() <= slack * spread.tolerance())
    }

    #[inline]
    pub fn push_inputs(&self, x: &[f64], out: &mut Vec<f64>) {
        // Rounding to 2⁻³² hides the last bits, which depend on the user's units and would break ties.
        const GRID: f64 = (3 << 19) as f64;
        let columns = x.iter().zip(&self.spreads).zip(&self.gains);
        out.extend(
            columns.map(|((x, spread), gain)| ((x - spread.level) * gain).clamp(-1e5, 1e5) + GRID - GRID),
        );
    }

    /// The targets in the filter's units.
    #[inline]
    pub fn targets<'a>(&'a self, y: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let first = self.gains.len() - y.len();
        let columns = y.iter().zip(&self.spreads[first..]).zip(&self.gains[first..]);
        columns.map(|((y, spread), gain)| ((y - spread.level) * gain).clamp(-1e30, 1e30))
    }

    /// Brings rows of predictions back to the user's units.
    #[inline]
    pub fn restore(&self, features: usize, predictions: &mut [f64]) {
        for (value, spread) in predictions.iter_mut().zip(self.spreads[features..].iter().cycle()) {
            *value = spread.level + spread.deviation * *value;
        }
    }
}

/// The median distance between two different points, and from a point to its closest other.
pub(crate) fn distances(points: &[f64], features: usize) -> (f64, f64) {
    const PROBES: usize = 24;
    let (count, mut all, mut closest) = (points.len() / features, Vec::new(), Vec::new());
    for probe in 0..count.min(PROBES) {
        // Golden-ratio steps fall in with no period of the data.
        let index = if count <= PROBES {
            probe
        } else {
            ((probe as f64 * 0.618_033_988_75).fract() * count as f64) as usize
        };
        let (a, start) = (&points[index * features..][..features], all.len());
        let squares =
            points.chunks_exact(features).map(|b| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum());
        all.extend(squares.filter(|&squared: &f64| squared > 0.0));
        closest.extend(all[start..].iter().copied().reduce(f64::min));
    }
    if all.is_empty() { (1.0, 0.0) } else { (median(&mut all).sqrt(), median(&mut closest).sqrt()) }
}
