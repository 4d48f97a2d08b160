//! The curve and the response together, in standardised units.

use super::curve::{BUMPS, Bumps, Curve};
use super::response::{Response, Transforms};
use crate::linalg::Gram;
use crate::simd::*;
use crate::stats::{Spread, averaging_gain};

/// The samples of sound that the levels, the curve and the response's power remember.
const MEMORY: f64 = 30_000.0;
/// A block with less than this share of the usual loud energy is partly a pause, in which little is
/// forgotten.
const ACTIVITY: f64 = 0.1;
/// The samples of a block from which the curve learns.
const CURVE_SAMPLES: usize = 32;
/// A response is wrong when it leaves this many times the energy that there was.
const HARM: f64 = 4.0;
/// A block moves the level in full while its errors have up to this many times their usual energy.
const USUAL: f64 = 4.0;
/// A change of the response leaves an offset in the errors, which is followed this many times as fast as the
/// levels, with at most this gain.
const OFFSET_PACE: f64 = 10.0;
const MOST_OFFSET_GAIN: f64 = 0.1;
/// Errors are gross when they have this share of the energy that there was.
const GROSS: f64 = 0.3;
/// No prediction lies further from the level than this many times the farthest output.
const HEADROOM: f64 = 3.0;
/// The extent of the inputs is forgotten at this share of the usual rate, so that it outlasts a quiet
/// passage.
const NARROWING: f64 = 0.5;
/// An input so many times the curve's range beyond it is a click, and a window that holds one teaches
/// nothing.
const CLICK: f64 = 4.0;
/// Errors below this energy are rounding.
const LEAST_ENERGY: f64 = 1e-30;
/// Values this many deviations out are of another stream.
const FARTHEST: f64 = 1e30;

#[derive(Clone, Debug)]
pub(crate) struct Cascade {
    /// Of the input and the output.
    pub spreads: [Spread; 2],
    pub curve: Curve,
    pub response: Response,
    pub levels: Levels,
    /// Sums over the blocks of the input's energy, and of that times each of the input's and the output's.
    pub energies: [f64; 3],
    /// The farthest that an output has been from its level.
    pub peak: f64,
    /// The least and the greatest input, which slowly close in on the recent ones.
    pub extent: [f64; 2],
    pub window: Window,
}

/// The means of the input, its Gaussians and the output, about which the response works.
#[derive(Clone, Debug, Default)]
pub(crate) struct Levels {
    pub input: f64,
    pub bumps: Bumps,
    pub output: f64,
    /// The mean logarithm of the errors' energy.
    pub log_error: f64,
    pub blocks: u64,
}

/// The latest samples as the cascade sees them, which follow from the record.
#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    inputs: Vec<f64>,
    bumps: Vec<Bumps>,
    /// The curve's values, less their level.
    shaped: Vec<f64>,
    /// Of the present block, less the output's level.
    outputs: Vec<f64>,
    predictions: Vec<f64>,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn energy(values: &[f64]) -> f64 {
    dot(values, values) / values.len() as f64
}

fn standardised(spread: Spread, value: f64) -> f64 {
    ((value - spread.level) / spread.deviation).clamp(-FARTHEST, FARTHEST)
}

impl Cascade {
    /// A cascade that has learned nothing from a window of these inputs and outputs, if both have moved.
    pub fn new(taps: usize, u: &[f64], y: &[f64]) -> Option<Self> {
        let spreads = [u, y].map(|values| Spread::plain(values.iter().copied()));
        spreads.iter().all(|spread| spread.deviation > spread.resolution(0.0)).then_some(())?;
        let [low, high] =
            [f64::min, f64::max].map(|pick| standardised(spreads[0], u.iter().copied().fold(u[0], pick)));
        Some(Self::around(spreads, Curve::new(low, high), Response::new(taps, u.len()), Levels::default()))
    }

    pub fn around(spreads: [Spread; 2], curve: Curve, response: Response, levels: Levels) -> Self {
        let extent = curve.extent();
        Self {
            spreads,
            curve,
            response,
            levels,
            energies: [0.0; 3],
            peak: 0.0,
            extent,
            window: Window::default(),
        }
    }

    fn shaped_level(&self) -> f64 {
        self.levels.input + dot(numbers(&self.levels.bumps), numbers(&self.curve.coefficients))
    }

    /// Appends inputs, in the user's units, to a window.
    pub(super) fn shape(&self, u: &[f64], window: &mut Window) {
        let first = window.inputs.len();
        window.inputs.extend(u.iter().map(|&value| standardised(self.spreads[0], value)));
        self.curve.evaluate(&window.inputs[first..], &mut window.bumps, &mut window.shaped);
        let level = self.shaped_level();
        window.shaped[first..].iter_mut().for_each(|value| *value -= level);
    }

    /// The curve's values at inputs, in the input's units and about their level.
    pub(super) fn shaped(&self, u: &[f64]) -> Vec<f64> {
        let mut window = Window::default();
        self.shape(u, &mut window);
        window.shaped.iter().map(|value| value * self.spreads[0].deviation).collect()
    }

    /// The response at the end of each of the last so many samples of a window.
    fn respond<'a>(&'a self, window: &'a Window, samples: usize) -> impl Iterator<Item = f64> + 'a {
        let weights = &self.response.weights;
        let shaped = &window.shaped[window.shaped.len() + 1 - samples - weights.len()..];
        shaped.windows(weights.len()).map(|shaped| dot(shaped, weights))
    }

    pub(super) fn restore(&self, value: f64) -> f64 {
        self.spreads[1].level + self.spreads[1].deviation * (self.levels.output + value)
    }

    /// The outputs for the inputs `u`, of which the first `taps - 1` are only the past.
    pub(super) fn simulate(&self, u: &[f64], outputs: &mut [f64]) {
        let mut window = Window::default();
        self.shape(u, &mut window);
        let responses = self.respond(&window, outputs.len());
        outputs.iter_mut().zip(responses).for_each(|(output, value)| *output = self.restore(value));
    }

    /// Begins a block after a window of these inputs.
    pub fn begin(&mut self, u: &[f64]) {
        let mut window = std::mem::take(&mut self.window);
        let Window { inputs, bumps, shaped, outputs, predictions } = &mut window;
        [inputs, shaped, outputs, predictions].into_iter().for_each(Vec::clear);
        bumps.clear();
        self.shape(u, &mut window);
        self.window = window;
    }

    /// Predicts some samples of the present block.
    pub fn predict(&mut self, u: &[f64], y: &[f64], predictions: &mut [f64]) {
        let mut window = std::mem::take(&mut self.window);
        self.shape(u, &mut window);
        predictions.iter_mut().zip(self.respond(&window, u.len())).for_each(|(slot, value)| *slot = value);
        window.predictions.extend_from_slice(predictions);
        for (prediction, &truth) in predictions.iter_mut().zip(y) {
            *prediction = self.restore(prediction.max(-HEADROOM * self.peak).min(HEADROOM * self.peak));
            let output = standardised(self.spreads[1], truth) - self.levels.output;
            self.peak = self.peak.max(output.abs());
            window.outputs.push(output);
        }
        self.window = window;
    }

    /// Learns from the block that has ended, and tells whether it is still sound.
    pub(super) fn learn(&mut self, transforms: &Transforms) -> bool {
        let window = std::mem::take(&mut self.window);
        let Curve { low, high, .. } = self.curve;
        let has_click =
            window.inputs.iter().any(|input| (input - high).max(low - input) > CLICK * (high - low));
        let kept = if has_click { 1.0 } else { self.adapt(&window, transforms) };
        self.follow_extent(&window, kept);
        let values = [&window.inputs, &window.outputs, &self.response.weights]
            .into_iter()
            .flatten()
            .chain(numbers(&self.curve.coefficients));
        let is_sound = values.fold(true, |is_sound, value| is_sound & (value.abs() < 0.5 * FARTHEST));
        self.window = window;
        is_sound && self.curve.high - self.curve.low > FARTHEST.recip()
    }

    /// Returns the share of the past that is kept.
    fn adapt(&mut self, window: &Window, transforms: &Transforms) -> f64 {
        let Window { shaped, outputs, predictions, .. } = window;
        let block = outputs.len();
        let mut errors: Vec<_> =
            outputs.iter().zip(predictions).map(|(output, ours)| output - ours).collect();
        let loudness = energy(&shaped[block..]);
        let (activity, kept) = self.follow_energies(loudness, outputs);
        let power = self.power();
        // A pause shows nothing of the response.
        if activity * energy(&errors) > HARM * energy(outputs) {
            let share = (dot(predictions, outputs) / dot(predictions, predictions)).max(0.0);
            self.response.shrink(share);
            add_scaled(&mut errors, 1.0 - share, predictions);
        }
        if self.response.is_wrong() {
            self.response.doubt((activity * energy(&errors) / (loudness * power + LEAST_ENERGY)).min(1.0));
        }
        let rows = self.filtered_bumps(window, &errors);
        let unsure = self.response.learn(transforms, shaped[block..].to_vec(), &errors, power);
        self.curve.learn(&rows, energy(&errors) + unsure + LEAST_ENERGY, kept);

        self.follow_levels(window, &errors);
        kept
    }

    /// The energy of the outputs over that of the shaped inputs.
    fn power(&self) -> f64 {
        self.energies[2] / (self.energies[1] + f64::MIN_POSITIVE)
    }

    /// Takes a block whose inputs had this `loudness`. Returns how far it was no pause, and the share of the
    /// past that is kept.
    fn follow_energies(&mut self, loudness: f64, outputs: &[f64]) -> (f64, f64) {
        let [total, input, output] = self.energies;
        let activity =
            if loudness * total < ACTIVITY * input { loudness * total / (ACTIVITY * input) } else { 1.0 };
        let kept = 1.0 - activity.sqrt() * (outputs.len() as f64 / MEMORY).min(0.5);
        self.energies = [
            kept * total + loudness,
            kept * input + loudness * loudness,
            kept * output + loudness * energy(outputs),
        ];
        // The power falls when a faint input turns out to have explained little. What is unsure stays so.
        let fall = output / (input * self.power() + f64::MIN_POSITIVE);
        if fall > 1.0 {
            self.response.uncertainty.iter_mut().for_each(|share| *share = (*share * fall).min(1.0));
        }
        (activity, kept)
    }

    /// Lets the curve cover the inputs. One or two that lie far beyond the rest of the block widen it only a
    /// little, so that they count once they recur.
    fn follow_extent(&mut self, Window { inputs, outputs, .. }: &Window, kept: f64) {
        let mut latest = inputs[inputs.len() - outputs.len()..].to_vec();
        let last = latest.len() - 1;
        let [least, low, high, greatest] =
            [0, 2, last - 2, last].map(|rank| *latest.select_nth_unstable_by(rank, f64::total_cmp).1);
        let closing = NARROWING * (1.0 - kept);
        let [before_low, before_high] = self.extent.map(|end| end + closing * (self.levels.input - end));
        self.extent = [
            before_low.min(least.max((2.0 * low - high).min(self.curve.low.next_down()))),
            before_high.max(greatest.min((2.0 * high - low).max(self.curve.high.next_up()))),
        ];
        let Some(curve) = self.curve.covering(self.extent) else { return };
        let mut bumps = Vec::new();
        curve.evaluate(inputs, &mut bumps, &mut Vec::new());
        let level = self.shaped_level();
        self.curve = curve;
        self.levels.bumps = mean_bumps(&bumps);
        self.levels.input += level - self.shaped_level();
    }

    fn follow_levels(&mut self, Window { inputs, bumps, outputs, .. }: &Window, errors: &[f64]) {
        let first = inputs.len() - outputs.len();
        let levels = &mut self.levels;
        levels.blocks += 1;
        let gain = averaging_gain(levels.blocks, MEMORY / outputs.len() as f64);
        levels.input += gain * (mean(&inputs[first..]) - levels.input);
        // Errors far above the usual ones are other sound, and move the level less.
        let log_error = (energy(errors) + LEAST_ENERGY).ln();
        levels.log_error += gain * (log_error - levels.log_error);
        let weight = (USUAL * (levels.log_error - log_error).exp()).min(1.0);
        levels.output += gain * (mean(outputs) - (1.0 - weight) * mean(errors));
        levels.output += (OFFSET_PACE * gain).min(MOST_OFFSET_GAIN) * weight * mean(errors);
        let latest = mean_bumps(&bumps[first..]);
        let pairs = numbers_mut(&mut levels.bumps).iter_mut().zip(numbers(&latest));
        pairs.for_each(|(level, latest)| *level = flush(*level + gain * (latest - *level)));
    }

    /// For some samples of the block, each Gaussian as the response filters it, and the error. While the
    /// errors are gross, their parts along the prediction are taken out, or the curve would shrink to hide a
    /// wrong response.
    fn filtered_bumps(&self, window: &Window, errors: &[f64]) -> Gram {
        let weights = &self.response.weights;
        let bumps = &window.bumps[window.bumps.len() + 1 - errors.len() - weights.len()..];
        let total: f64 = weights.iter().sum();
        let samples = bumps.windows(weights.len()).zip(errors).zip(&window.predictions);
        let (mut rows, mut along, mut size) = (Vec::new(), [0.0; BUMPS + 1], f64::MIN_POSITIVE);
        for ((bumps, &error), &prediction) in samples.step_by(errors.len().div_ceil(CURVE_SAMPLES)) {
            let mut row = [error; BUMPS + 1];
            row[..BUMPS].copy_from_slice(numbers(&weighted_sum(bumps, weights)));
            add_scaled(&mut row, -total, numbers(&self.levels.bumps));
            add_scaled(&mut along, prediction, &row);
            size += prediction * prediction;
            rows.push((row, prediction));
        }
        let share = if energy(errors) > GROSS * energy(&window.outputs) { size.recip() } else { 0.0 };
        Gram::of(BUMPS + 1, |push| {
            for (mut row, prediction) in rows {
                add_scaled(&mut row, -prediction * share, &along);
                push(&[&row]);
            }
        })
    }
}

fn mean_bumps(bumps: &[Bumps]) -> Bumps {
    weighted_sum(bumps, &vec![(bumps.len() as f64).recip(); bumps.len()])
}

fn weighted_sum(bumps: &[Bumps], weights: &[f64]) -> Bumps {
    let mut total = Bumps::default();
    let ((pairs, rest), (weight_pairs, last)) = (bumps.as_chunks::<2>(), weights.as_chunks::<2>());
    dispatch!(|simd| {
        // Two chains, for half the latency.
        let mut sums = [Wide::<_, 2>::splat(simd, 0.0); 2];
        for (bumps, weights) in pairs.iter().zip(weight_pairs) {
            for k in 0..2 {
                sums[k] = Wide::load(simd, &bumps[k]).mul_add(sums[k].constant(weights[k]), sums[k]);
            }
        }
        for (bumps, &weight) in rest.iter().zip(last) {
            sums[0] = sums[0] + Wide::load(simd, bumps) * weight;
        }
        (sums[0] + sums[1]).store(&mut total);
    });
    total
}
