//! Finding a series' seasons, and the profile of each. A profile is judged by how well it foretells each cycle
//! from the others.

use super::calendar::{Calendar, MONTH, Season};
use crate::simd::dot;

/// The most seasons that are found.
const MOST_SEASONS: usize = 3;
/// A season needs this many cycles to be tried, and one that nothing foretold needs that many.
const CYCLES: (f64, f64) = (1.5, 2.5);
/// The standard scores that a season of the calendar needs, and one from the data: that was the best of many
/// periods, which counts the more the fewer its cycles are.
const EXPECTED: f64 = 1.0;
const UNEXPECTED: (f64, f64) = (5.0, 60.0);
/// A profile is smoothed over up to this share of its slots.
const WIDEST: usize = 8;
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

pub(super) struct Profile {
    /// For each slot, shrunk as far as the cycles disagree.
    pub effects: Vec<f64>,
    /// The slot of each value.
    pub slots: Vec<usize>,
    /// The sum of squares that it foretells, and the standard score of that.
    gain: f64,
    score: f64,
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

fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sum = 0.0;
    let sums = values.map(|value| {
        sum += value;
        sum
    });
    [0.0].into_iter().chain(sums).collect()
}

/// The values less their centred mean over `width` steps.
fn swings(values: &[f64], width: usize) -> Vec<f64> {
    // Their line would tilt the ends, where the mean cannot be centred. It is taken from whole cycles.
    let (n, width) = (values.len(), width.min(values.len()));
    let sums = running_sums(values.iter().copied());
    let slope = (sums[n] - sums[n - width] - sums[width]) / (width * (n - width).max(1)) as f64;
    let mean = |first: usize, t: usize| {
        let first = first.min(n - width);
        (sums[first + width] - sums[first]) / width as f64
            + slope * (t as f64 - first as f64 - 0.5 * (width - 1) as f64)
    };
    let trend =
        |t: usize| 0.5 * (mean(t.saturating_sub(width / 2), t) + mean(t.saturating_sub((width - 1) / 2), t));
    (0..n).map(|t| values[t] - trend(t)).collect()
}

/// The sum round each slot of a circle, so far to each side.
fn smoothed(values: &[f64], reach: usize) -> Vec<f64> {
    if reach == 0 {
        return values.to_vec();
    }
    let sums = running_sums([&values[values.len() - reach..], values, &values[..reach]].concat().into_iter());
    (0..values.len()).map(|slot| sums[slot + 2 * reach + 1] - sums[slot]).collect()
}

impl Signal<'_> {
    pub fn profile(self, season: Season) -> Profile {
        let (size, swings) = (season.slots(), swings(self.values, season.lag()));
        let slots: Vec<_> =
            (self.start..).take(swings.len()).map(|at| season.slot(self.calendar, at)).collect();
        // The sum and the count in each slot: of each cycle, and of all.
        let blank = [vec![0.0; size], vec![0.0; size]];
        let (mut cycles, mut all) = (Vec::new(), blank.clone());
        for (swings, (slots, is_observed)) in swings
            .chunks(season.lag())
            .zip(slots.chunks(season.lag()).zip(self.is_observed.chunks(season.lag())))
        {
            let mut cycle = blank.clone();
            for ((swing, &slot), _) in swings.iter().zip(slots).zip(is_observed).filter(|(_, is)| **is) {
                for [sums, counts] in [&mut cycle, &mut all] {
                    sums[slot] += swing;
                    counts[slot] += 1.0;
                }
            }
            cycles.push(cycle);
        }

        // The sum of squares that is foretold, the product of the values and what is foretold, and its share.
        let foretold = |reach: usize| {
            let [all_sums, all_counts] = all.each_ref().map(|values| smoothed(values, reach));
            let (mut product, mut square) = (0.0, f64::MIN_POSITIVE);
            for cycle @ [sums, counts] in &cycles {
                let near = (reach > 0).then(|| cycle.each_ref().map(|values| smoothed(values, reach)));
                let [own_sums, own_counts] = near.as_ref().unwrap_or(cycle);
                for slot in 0..size {
                    let others =
                        (all_sums[slot] - own_sums[slot]) / (all_counts[slot] - own_counts[slot]).max(1.0);
                    product += sums[slot] * others;
                    square += counts[slot] * others * others;
                }
            }
            let share = (product / square).clamp(0.0, 1.0);
            (share * (2.0 * product - share * square), product, share, reach)
        };
        let reaches = (0..).map(|power| (1 << power) - 1).take_while(|reach| 2 * reach * WIDEST <= size);
        let (gain, product, share, reach) =
            reaches.map(foretold).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();

        // All the cycles are surer than all but one.
        let count = (swings.len() as f64 / season.period()).max(2.0);
        let share = count * share / (count - 1.0 + share);
        let [sums, counts] = all.map(|values| smoothed(&values, reach));
        let mut effects: Vec<_> =
            sums.iter().zip(&counts).map(|(sum, count)| share * sum / count.max(1.0)).collect();
        let mean = effects.iter().sum::<f64>() / size as f64;
        effects.iter_mut().for_each(|effect| *effect -= mean);

        // Noise that is correlated from step to step has fewer ways to differ from cycle to cycle.
        let rest: Vec<_> = swings.iter().zip(&slots).map(|(swing, &slot)| swing - effects[slot]).collect();
        let square = dot(&rest, &rest) + 1e-12 * swings.len() as f64;
        let memory = (dot(&rest, &rest[1..]) / square).powi(2);
        let spread = 2.0 * count / (count - 1.0) * size as f64 / (2 * reach + 1) as f64
            * ((1.0 + memory) / (1.0 - memory))
            * if reach > 0 && memory > 0.1 { (2 * reach + 1) as f64 } else { 1.0 };
        let per_slot = (season.period() / size as f64).max(1.0);
        Profile {
            effects,
            slots,
            gain,
            score: product * swings.len() as f64 / square / (spread * per_slot).sqrt(),
        }
    }

    /// The `declared` seasons, or else those of the calendar and the data that hold. The shortest comes first.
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
            if declared.is_some() || profile.score > needed {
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

impl Profile {
    fn take_out_of(&self, values: &mut [f64]) {
        values.iter_mut().zip(&self.slots).for_each(|(value, &slot)| *value -= self.effects[slot]);
    }
}

/// For each of the strongest peaks in the autocorrelation of the values and of their changes, its likely periods.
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
