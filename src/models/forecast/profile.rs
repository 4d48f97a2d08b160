//! The shape of one season, smoothed and shrunk so that it best foretells each cycle from the others.

use super::calendar::Season;
use super::cleaning::fill_gaps;
use crate::simd::dot;

/// A profile is smoothed over up to one in so many of its slots.
const WIDEST: usize = 8;
/// A cycle shows a profile if it agrees with it this share as well as the best one does.
const AGREEMENT: f64 = 0.1;
/// Noise with a squared correlation above this from step to step gains nothing by smoothing.
const CORRELATED: f64 = 0.1;

pub(super) struct Profile {
    /// For each slot.
    pub effects: Vec<f64>,
    /// The slot of each value.
    pub slots: Vec<usize>,
    /// The sum of squares that it foretells, the standard score of that, and the cycles that show it.
    pub gain: f64,
    pub score: f64,
    pub witnesses: usize,
}

/// The sum and the count of the values in each slot.
type Totals = [Vec<f64>; 2];

/// How well the other cycles foretell each, when they are smoothed so far to each side.
#[derive(Default)]
struct Validation {
    reach: usize,
    /// Of each cycle with what is foretold.
    products: Vec<f64>,
    /// The share of that which is best kept, and the sum of squares that it then takes out.
    share: f64,
    gain: f64,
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

impl Validation {
    fn new(cycles: &[Totals], all: &Totals, reach: usize) -> Self {
        let [all_sums, all_counts] = all.each_ref().map(|values| smoothed(values, reach));
        let mut square = f64::MIN_POSITIVE;
        let product = |cycle @ [sums, counts]: &Totals| {
            let near = (reach > 0).then(|| cycle.each_ref().map(|values| smoothed(values, reach)));
            let [own_sums, own_counts] = near.as_ref().unwrap_or(cycle);
            let term = |slot: usize| {
                let others =
                    (all_sums[slot] - own_sums[slot]) / (all_counts[slot] - own_counts[slot]).max(1.0);
                square += counts[slot] * others * others;
                sums[slot] * others
            };
            (0..sums.len()).map(term).sum()
        };
        let products: Vec<f64> = cycles.iter().map(product).collect();
        let product: f64 = products.iter().sum();
        let share = (product / square).clamp(0.0, 1.0);
        Self { reach, products, share, gain: share * (2.0 * product - share * square) }
    }

    /// The products in standard errors, given the `rest` that the profile leaves of so many `cycles`.
    fn score(&self, season: Season, rest: &[f64], cycles: f64) -> f64 {
        let square = dot(rest, rest) + 1e-12 * rest.len() as f64;
        // Noise that is correlated from step to step has fewer ways to differ from cycle to cycle.
        let memory = (dot(rest, &rest[1..]) / square).powi(2);
        let averaged = if memory > CORRELATED { 1 } else { 2 * self.reach + 1 };
        let terms = season.period().max(season.slots() as f64) / averaged as f64;
        let variance = 2.0 * cycles / (cycles - 1.0) * terms * (1.0 + memory) / (1.0 - memory);
        self.products.iter().sum::<f64>() * rest.len() as f64 / square / variance.sqrt()
    }
}

impl Profile {
    /// From values with their gaps filled, and the slot of each.
    pub fn new(values: &[f64], is_observed: &[bool], season: Season, slots: Vec<usize>) -> Self {
        let (size, swings) = (season.slots(), swings(values, season.lag()));
        let blank = [vec![0.0; size], vec![0.0; size]];
        let (mut cycles, mut all) = (vec![blank.clone(); values.len().div_ceil(season.lag())], blank);
        for time in (0..values.len()).filter(|&time| is_observed[time]) {
            for [sums, counts] in [&mut cycles[time / season.lag()], &mut all] {
                sums[slots[time]] += swings[time];
                counts[slots[time]] += 1.0;
            }
        }
        let reaches = (0..).map(|power| (1 << power) - 1).take_while(|reach| 2 * reach * WIDEST <= size);
        let validations = reaches.map(|reach| Validation::new(&cycles, &all, reach));
        let best = validations.max_by(|a, b| a.gain.total_cmp(&b.gain)).unwrap_or_default();

        // All the cycles are surer than all but one.
        let count = (values.len() as f64 / season.period()).max(2.0);
        let share = count * best.share / (count - 1.0 + best.share);
        let [sums, counts] = all.each_ref().map(|values| smoothed(values, best.reach));
        let mean =
            |slot: usize| if all[1][slot] > 0.0 { share * sums[slot] / counts[slot] } else { f64::NAN };
        let mut effects: Vec<_> = (0..size).map(mean).collect();
        fill_circle(&mut effects);
        let level = effects.iter().sum::<f64>() / size as f64;
        effects.iter_mut().for_each(|effect| *effect -= level);

        let rest: Vec<_> = swings.iter().zip(&slots).map(|(swing, &slot)| swing - effects[slot]).collect();
        let least = AGREEMENT * best.products.iter().copied().fold(0.0, f64::max);
        let witnesses = best.products.iter().filter(|&&product| product > least).count();
        Self { score: best.score(season, &rest, count), gain: best.gain, witnesses, effects, slots }
    }

    pub fn take_out_of(&self, values: &mut [f64]) {
        values.iter_mut().zip(&self.slots).for_each(|(value, &slot)| *value -= self.effects[slot]);
    }
}

/// Draws straight lines through the slots that have had no value.
fn fill_circle(effects: &mut Vec<f64>) {
    let Some(first) = effects.iter().position(|effect| !effect.is_nan()) else { return effects.fill(0.0) };
    effects.rotate_left(first);
    effects.push(effects[0]);
    fill_gaps(effects);
    effects.pop();
    effects.rotate_right(first);
}
