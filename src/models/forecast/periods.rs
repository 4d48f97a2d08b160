//! Finding a series' periods, and the shape of each cycle.

use super::smoother::Cycle;
use crate::simd::dot;

/// The knots of a smooth cycle.
const SMOOTH: usize = 16;

/// The least-squares slope of some values against their position.
pub(super) fn slope(values: &[f64]) -> f64 {
    let (n, middle) = (values.len() as f64, 0.5 * (values.len() as f64 - 1.0));
    let moment: f64 = values.iter().enumerate().map(|(t, value)| (t as f64 - middle) * value).sum();
    if n > 1.0 { 12.0 * moment / (n * (n * n - 1.0)) } else { 0.0 }
}

fn detrended(values: &[f64]) -> Vec<f64> {
    let (slope, n) = (slope(values), values.len() as f64);
    let start = values.iter().sum::<f64>() / n - 0.5 * slope * (n - 1.0);
    values.iter().enumerate().map(|(t, value)| value - start - slope * t as f64).collect()
}

/// Periods worth trying, each with a number of knots: from the peaks of the autocorrelation of the
/// values, and of their changes.
pub(super) fn candidates(values: &[f64]) -> Vec<(f64, usize)> {
    let changes: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (mut found, longest) = (Vec::new(), 2 * values.len() / 5);
    for series in [detrended(values), detrended(&changes)] {
        let sums: Vec<_> = (0..2 * series.len() / 3).map(|lag| dot(&series, &series[lag..])).collect();
        let mean = |lag: usize| sums[lag] / (series.len() - lag) as f64;
        let near = |lag: usize, reach: usize| lag - reach..sums.len().min(lag + reach + 1);
        let is_peak = |lag: usize| near(lag, 1 + lag / 5).all(|other| sums[other] <= sums[lag]);
        // A peak counts by how far it rises above the dip before it, since smooth series correlate anyway.
        let rise = |lag: usize| sums[lag] - sums[1..lag].iter().copied().fold(f64::MAX, f64::min);
        let is_strong =
            |lag: usize| sums[lag].min(rise(lag)) > 1.5 * sums[0] / (series.len() as f64).sqrt() + 1e-12;
        let mut peaks: Vec<_> = (2..=longest.min(sums.len().saturating_sub(1)))
            .filter(|&lag| is_peak(lag) && is_strong(lag))
            .collect();
        peaks.sort_by(|&a, &b| rise(b).total_cmp(&rise(a)));
        for &lag in peaks.iter().take(2) {
            // The peaks at multiples of a period pin it down to a fraction of a step.
            let mut period = lag as f64;
            for multiple in
                (0..).map(|power| 1 << power).take_while(|multiple| multiple * (lag + 1) < sums.len())
            {
                let expected = (period * multiple as f64).round() as usize;
                let peak = near(expected, 1 + lag / 16).max_by(|&a, &b| mean(a).total_cmp(&mean(b)));
                period = peak.map_or(period, |peak| (peak as f64 / multiple as f64).max(2.0));
            }
            let whole = period.round();
            found.extend([
                (lag as f64, lag),
                (whole, whole as usize),
                (period, (whole as usize).min(SMOOTH)),
            ]);
        }
    }
    found.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    found.dedup();
    found
}

/// The mean shape of a cycle in `values`, which begin at the time `start`, around their moving mean.
pub(super) fn fit_cycle(values: &[f64], start: u64, (period, count): (f64, usize)) -> Cycle {
    let (values, width) = (detrended(values), (period.round() as usize).min(values.len()));
    let mut sums = vec![0.0];
    values.iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
    let around = |t: usize| t.saturating_sub(width / 2).min(values.len() - width);
    let swings: Vec<_> = values
        .iter()
        .enumerate()
        .map(|(t, value)| value - (sums[around(t) + width] - sums[around(t)]) / width as f64)
        .collect();

    // Each round takes up what the knots' overlap left of the last.
    let mut cycle = Cycle { period, knots: vec![0.0; count] };
    for _ in 0..if count as f64 == period { 1 } else { 4 } {
        let mut totals = vec![(0.0, 1e-9); count];
        for (t, swing) in (start..).zip(&swings) {
            for (knot, share) in cycle.around(t) {
                totals[knot] = (totals[knot].0 + share * (swing - cycle.at(t)), totals[knot].1 + share);
            }
        }
        cycle.knots.iter_mut().zip(totals).for_each(|(knot, (sum, weight))| *knot += sum / weight);
    }
    cycle
}
