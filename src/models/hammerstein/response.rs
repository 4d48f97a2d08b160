//! The linear filter, adapted a block at a time by a Kalman filter for each frequency (Enzner and Vary 2006).
//!
//! Each frequency's step weighs what is unknown of the response against the recent error there. So a pause or
//! a burst of other sound teaches little, whatever the units, and a coloured input slows nothing down.

use std::fmt;
use std::sync::Arc;

use realfft::num_complex::Complex64;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::simd::{dot, flush};

/// The share of the response's power by which it is taken to drift at each sample.
const DRIFT: f64 = 2e-7;
/// The weight of the latest block in the error's spectrum.
const ERROR_GAIN: f64 = 0.5;
/// Frequencies leak into each other, so a block tells only this share of what it would if they were apart.
const EFFICIENCY: f64 = 0.5;
/// The weight of the latest block in the coherence. Other sound leaves half of it as the mean square, and a
/// response that is wholly wrong about 0.1. Above the threshold it is wrong.
const COHERENCE_GAIN: f64 = 1.0 / 96.0;
const COHERENCE_THRESHOLD: f64 = 0.02;

#[derive(Clone)]
pub(super) struct Transforms {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Response {
    /// The oldest input's weight comes first.
    pub weights: Vec<f64>,
    /// For each frequency: the response's variance over its power, and the power of the error.
    pub uncertainty: Vec<f64>,
    pub error_power: Vec<f64>,
    /// For each frequency, the recent mean of the phase between input and error, as a complex number.
    pub coherence: Vec<f64>,
}

impl fmt::Debug for Transforms {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Transforms({})", self.forward.len())
    }
}

impl Transforms {
    pub fn new(len: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        Self { forward: planner.plan_fft_forward(len), inverse: planner.plan_fft_inverse(len) }
    }

    fn spectrum(&self, mut signal: Vec<f64>) -> Vec<Complex64> {
        let mut spectrum = self.forward.make_output_vec();
        self.forward.process(&mut signal, &mut spectrum).expect("the signal fills the window");
        spectrum
    }
}

impl Response {
    pub fn new(taps: usize, window: usize) -> Self {
        let bins = window / 2 + 1;
        Self {
            weights: vec![0.0; taps],
            uncertainty: vec![1.0; bins],
            error_power: vec![0.0; bins],
            coherence: vec![0.0; 2 * bins],
        }
    }

    /// Takes a window of `inputs` and the `errors` at its end, for a response of this `power`. Returns the
    /// mean square of the error that the uncertainty accounted for.
    pub(super) fn learn(
        &mut self,
        transforms: &Transforms,
        inputs: Vec<f64>,
        errors: &[f64],
        power: f64,
    ) -> f64 {
        let window = inputs.len();
        let share = errors.len() as f64 / window as f64;
        let mut padded = vec![0.0; window - errors.len()];
        padded.extend_from_slice(errors);
        let mut steps = transforms.spectrum(padded);

        let mut total = 0.0;
        let bins =
            self.uncertainty.iter_mut().zip(&mut self.error_power).zip(self.coherence.as_chunks_mut().0);
        for ((step, input), ((uncertainty, error_power), [real, imaginary])) in
            steps.iter_mut().zip(transforms.spectrum(inputs)).zip(bins)
        {
            *error_power = flush(*error_power + ERROR_GAIN * (step.norm_sqr() - *error_power));
            let variance = *uncertainty * power;
            let explained = variance * input.norm_sqr();
            let gain = (explained + *error_power / share + f64::MIN_POSITIVE).recip();
            *step *= input.conj();
            let phase = *step / (step.norm_sqr().sqrt() + f64::MIN_POSITIVE);
            *real = flush(*real + COHERENCE_GAIN * (phase.re - *real));
            *imaginary = flush(*imaginary + COHERENCE_GAIN * (phase.im - *imaginary));
            *step *= variance * gain;
            *uncertainty *= 1.0 - EFFICIENCY * share * explained * gain;
            *uncertainty += DRIFT * errors.len() as f64 * (1.0 - *uncertainty);
            total += explained;
        }
        let mut change = transforms.inverse.make_output_vec();
        // It objects only to steps that are not finite, which the caller sees in the weights.
        let _ = transforms.inverse.process(&mut steps, &mut change);
        self.weights
            .iter_mut()
            .rev()
            .zip(change)
            .for_each(|(weight, change)| *weight += change / window as f64);
        total / (steps.len() * window) as f64
    }

    /// Keeps only a `share` of the response, and is as unsure of it as that calls for.
    pub(super) fn shrink(&mut self, share: f64) {
        self.weights.iter_mut().for_each(|weight| *weight = flush(*weight * share));
        self.doubt((1.0 - share).powi(2));
    }

    /// Whether the errors follow the input, however sure of the response it is.
    pub(super) fn is_wrong(&self) -> bool {
        dot(&self.coherence, &self.coherence) > COHERENCE_THRESHOLD * self.uncertainty.len() as f64
    }

    /// Takes at least this share of the response's power as unknown.
    pub(super) fn doubt(&mut self, share: f64) {
        self.uncertainty.iter_mut().for_each(|uncertainty| *uncertainty = uncertainty.max(share));
    }
}
