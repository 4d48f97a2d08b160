//! Finding a series' seasons, among those of its calendar and the peaks of its autocorrelation.

use super::calendar::{Calendar, MONTH, Season};
use super::profile::Profile;
use crate::simd::dot;

/// The most seasons that are found.
const MOST_SEASONS: usize = 3;
/// A season needs this many cycles to be tried, and one that nothing foretold needs that many.
const CYCLES: (f64, f64) = (1.5, 2.5);
/// The standard scores that a season of the calendar needs, and one from the data: that was the best of many
/// periods, which counts the more the fewer its cycles are.
const EXPECTED: f64 = 1.0;
const UNEXPECTED: (f64, f64) = (5.0, 60.0);
/// The cycles that must each show a season from the data. Any two spikes are one period apart.
const WITNESSES: usize = 3;
/// Periods within this ratio are rivals for one season.
const ALIKE: f64 = 1.1;

/// Values with their gaps filled.
#[derive(Clone, Copy)]
pub(super) struct Signal<'a> {
    pub values: &'a [f64],
    pub is_observed: &'a [bool],
    /// The position of the first.
    pub start: u64,
    pub calendar: &'a Calendar,
}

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

impl Signal<'_> {
    pub fn profile(self, season: Season) -> Profile {
        let slots = (self.start..).take(self.values.len()).map(|at| season.slot(self.calendar, at));
        Profile::new(self.values, self.is_observed, season, slots.collect())
    }

    /// The `declared` seasons, or else those of the calendar and the data that hold. The shortest comes
    /// first.
    pub fn seasons(self, declared: Option<&[f64]>) -> Vec<Season> {
        let steps = self.values.len() as f64;
        let mut expected: Vec<Vec<_>> = Vec::new();
        for &period in declared.unwrap_or(&self.calendar.periods) {
            let on_the_clock = (!self.calendar.changes.is_empty()).then_some(Season::Clock(period));
            expected.push([Season::Steps(period)].into_iter().chain(on_the_clock).collect());
        }
        let mut rivals: Vec<_> = expected.into_iter().map(|seasons| (seasons, true)).collect();
        if declared.is_none() {
            rivals.extend(self.calendar.days.map(|[_, step]| (vec![Season::Month(MONTH / step)], false)));
            let peaks = peak_periods(self.values).into_iter();
            rivals.extend(peaks.map(|periods| (periods.into_iter().map(Season::Steps).collect(), false)));
        }
        // A period of the calendar comes before one like it from the data, and a long one after its parts.
        let order = |(seasons, is_expected): &(Vec<Season>, bool)| {
            seasons[0].period()
                / if *is_expected || matches!(seasons[0], Season::Month(_)) { ALIKE } else { 1.0 }
        };
        rivals.sort_by(|a, b| order(a).total_cmp(&order(b)));

        let (mut found, mut rest): (Vec<Season>, _) = (Vec::new(), self.values.to_vec());
        for (seasons, is_expected) in rivals {
            let period = seasons[0].period();
            let is_new = found.iter().all(|known| period > ALIKE * known.period());
            let cycles = steps / period;
            if cycles < if is_expected { CYCLES.0 } else { CYCLES.1 } || period < 2.0 {
                continue;
            }
            if declared.is_none() && (!is_new || found.len() == MOST_SEASONS) {
                continue;
            }
            let profiles =
                seasons.iter().map(|&season| (season, Signal { values: &rest, ..self }.profile(season)));
            // Until the clock has changed nothing tells the two apart, and most series follow it.
            let merit = |(season, profile): &(Season, Profile)| {
                profile.gain * if let Season::Clock(_) = season { 1.0 + 1e-6 } else { 1.0 }
            };
            let Some((season, profile)) = profiles.max_by(|a, b| merit(a).total_cmp(&merit(b))) else {
                continue;
            };
            let needed = if is_expected { EXPECTED } else { UNEXPECTED.0 + UNEXPECTED.1 / cycles.powi(2) };
            if declared.is_some()
                || (profile.score > needed && (is_expected || profile.witnesses >= WITNESSES))
            {
                profile.take_out_of(&mut rest);
                found.push(season);
            }
        }
        found
    }

    /// Whether one of these seasons is the calendar's, and beyond doubt.
    pub fn is_driven(self, seasons: &[Season]) -> bool {
        let mut expected = seasons.iter().filter(|season| self.calendar.periods.contains(&season.period()));
        expected.any(|&season| self.profile(season).score > 2.0 * UNEXPECTED.0)
    }

    /// The profile of each season in turn, and the values without them.
    pub fn decompose(self, seasons: &[Season]) -> (Vec<Profile>, Vec<f64>) {
        let mut rest = self.values.to_vec();
        let profile = |&season: &Season| {
            let profile = Signal { values: &rest, ..self }.profile(season);
            profile.take_out_of(&mut rest);
            profile
        };
        (seasons.iter().map(profile).collect(), rest)
    }
}

/// For each of the strongest peaks in the autocorrelation of the values and of their changes, its likely
/// periods.
fn peak_periods(values: &[f64]) -> Vec<Vec<f64>> {
    /// The peaks that are taken from each, and the standard errors that one must rise by.
    const PEAKS: usize = 3;
    const RISE: f64 = 1.5;
    let changes: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (mut found, longest): (Vec<Vec<f64>>, _) = (Vec::new(), (values.len() as f64 / CYCLES.1) as usize);
    for series in [detrended(values), detrended(&changes)] {
        let sums: Vec<_> = (0..2 * series.len() / 3).map(|lag| dot(&series, &series[lag..])).collect();
        let mean = |lag: usize| sums[lag] / (series.len() - lag) as f64;
        let near = |lag: usize, reach: usize| lag - reach..sums.len().min(lag + reach + 1);
        let is_peak = |lag: usize| near(lag, 1 + lag / 5).all(|other| sums[other] <= sums[lag]);
        // A peak counts by how far it rises above the dip before it, since smooth series correlate anyway.
        let rise = |lag: usize| sums[lag] - sums[1..lag].iter().copied().fold(f64::MAX, f64::min);
        let is_strong =
            |lag: usize| sums[lag].min(rise(lag)) > RISE * sums[0] / (series.len() as f64).sqrt() + 1e-12;
        let lags = 2..=longest.min(sums.len().saturating_sub(1));
        let mut peaks: Vec<_> = lags.filter(|&lag| is_peak(lag) && is_strong(lag)).collect();
        peaks.sort_by(|&a, &b| rise(b).total_cmp(&rise(a)));
        for &lag in peaks.iter().take(PEAKS) {
            // The peaks at multiples of a period pin it down to a fraction of a step.
            let mut period = lag as f64;
            for multiple in (0..).map(|power| 1 << power).take_while(|times| times * (lag + 1) < sums.len()) {
                let expected = (period * multiple as f64).round() as usize;
                let peak = near(expected, 1 + lag / 16).max_by(|&a, &b| mean(a).total_cmp(&mean(b)));
                period = peak.map_or(period, |peak| (peak as f64 / multiple as f64).max(2.0));
            }
            let periods = [lag as f64, period.round(), period];
            match found.iter_mut().find(|known| (known[0] / period).ln().abs() < ALIKE.ln()) {
                Some(known) => known.extend(periods),
                None => found.push(periods.to_vec()),
            }
        }
    }
    for periods in &mut found {
        periods.sort_by(f64::total_cmp);
        periods.dedup();
    }
    found
}
