//! The hyperparameters of the [local process](super::process), and how they descend its error.

use super::metric::Metric;
use crate::simd::dispatch;

/// The logarithms stay within these: a quantity that has vanished has no gradient to bring it back.
pub(crate) const LOG_SCALES: (f32, f32) = (-9.0, 9.0);
pub(crate) const LOG_COVARIANCE: (f32, f32) = (-13.0, 6.0);

/// The first steps of RMSProp, in the order of [`Parameters::groups`]. They shrink with the root of
/// time over `ANNEALING`, down to the share `LEAST_RATE`, which still follows a drift.
const RATES: [f32; 4] = [0.02, 0.01, 0.003, 0.001];
const ANNEALING: f32 = 1000.0;
const LEAST_RATE: f32 = 0.1;
/// Past this many inputs `A` learns more slowly, or the noise in its entries would hide the few
/// inputs that count.
const WIDE: f32 = 150.0;
/// The steps that the gradients' mean squares cover.
const MEMORY: f32 = 1000.0;
/// Each mean square gets this share of its group's, so that a parameter that matters little moves little.
const SHARING: f32 = 0.3;
/// A slope is of the order of 1. One below the root of the first is rounding, and one above the second is a
/// breakdown.
const LEAST_SQUARE: f32 = 1e-8;
const LARGEST_SLOPE: f32 = 1e15;

#[derive(Clone, Copy)]
pub(crate) struct Covariance {
    pub constant: f32,
    pub rough: f32,
    pub rough_rate: f32,
    pub noise: f32,
}

impl Covariance {
    /// Mostly smooth, with a little noise.
    const FIRST: Self = Self { constant: 0.3, rough: 0.14, rough_rate: 1.0, noise: 0.05 };

    pub fn to_array(self) -> [f32; 4] {
        [self.constant, self.rough, self.rough_rate, self.noise]
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters {
    /// The logarithms of `c`, `w`, `ℓ` and `n`.
    pub covariance: [f32; 4],
    pub metric: Metric,
    /// `β`, for each output and input.
    pub slopes: Vec<f32>,
}

impl Parameters {
    /// Typical rows start about one width apart.
    pub fn new(inputs: usize, outputs: usize) -> Self {
        let mut parameters = Self::zeros(inputs, outputs);
        parameters.covariance = Covariance::FIRST.to_array().map(f32::ln);
        parameters.metric.scales.fill(-0.5 * (inputs as f32).ln());
        parameters
    }

    pub fn zeros(inputs: usize, outputs: usize) -> Self {
        let mut zeros = Self::default();
        zeros.resize(inputs, outputs);
        zeros
    }

    pub fn resize(&mut self, inputs: usize, outputs: usize) {
        self.metric.resize(inputs);
        self.slopes.resize(inputs * outputs, 0.0);
    }

    #[inline(always)]
    pub fn covariance(&self) -> Covariance {
        let [constant, rough, rough_rate, noise] = self.covariance.map(f32::exp);
        Covariance { constant, rough, rough_rate, noise }
    }

    pub fn groups(&mut self) -> [&mut [f32]; 4] {
        [&mut self.covariance, &mut self.metric.scales, &mut self.metric.mixing, &mut self.slopes]
    }

    /// The `step`-th step along `gradient`, given the gradients' mean `squares`. The slopes move in
    /// proportion to the model's `error`.
    pub fn ascend(&mut self, gradient: &mut Self, squares: &mut Self, step: u64, error: f32) {
        let annealing = (1.0 + step as f32 / ANNEALING).sqrt().recip().max(LEAST_RATE);
        let gain = (step as f32).min(MEMORY).recip();
        let narrowness = (WIDE / self.metric.scales.len() as f32).min(1.0);
        let rates = [RATES[0], RATES[1], RATES[2] * narrowness.powi(2), RATES[3] * error];
        let groups = self.groups().into_iter().zip(gradient.groups()).zip(squares.groups());
        for (((values, slopes), squares), rate) in groups.zip(rates) {
            dispatch!(|_simd| {
                for (square, slope) in squares.iter_mut().zip(slopes.iter_mut()) {
                    *slope = if slope.abs() < LARGEST_SLOPE { *slope } else { 0.0 };
                    *square += gain * (*slope * *slope + LEAST_SQUARE - *square);
                }
                let shared = SHARING * mean(squares);
                for ((value, slope), square) in values.iter_mut().zip(&*slopes).zip(&*squares) {
                    *value += annealing * rate * slope / (square + shared).sqrt();
                }
            });
        }
        self.confine();
    }

    pub fn confine(&mut self) {
        self.covariance.iter_mut().for_each(|log| *log = log.clamp(LOG_COVARIANCE.0, LOG_COVARIANCE.1));
        self.metric.scales.iter_mut().for_each(|log| *log = log.clamp(LOG_SCALES.0, LOG_SCALES.1));
    }
}

/// In an order that vectorises.
#[inline(always)]
fn mean(values: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    let (vectors, rest) = values.as_chunks::<16>();
    for vector in vectors {
        sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
    }
    sums.iter().chain(rest).sum::<f32>() / values.len() as f32
}
