//! Stacking: the weights, none negative and summing to 1, that would have given the least recent error.

use super::{Spread, averaging_gain};

/// The samples that the errors cover.
const MEMORY: f64 = 1000.0;
/// A blended error counts as at most this many of the usual size.
const CLIP: f64 = 6.0;
/// Errors below this many deviations are rounding.
const LEAST_ERROR: f64 = 1e-9;
/// The sweeps in which a few weights settle.
const SWEEPS: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct Blend {
    pub weights: Vec<f64>,
    /// The mean product of each two members' errors, each over the `usual_error` of its time.
    pub moments: Vec<f64>,
    /// The blend's own RMS error.
    pub usual_error: f64,
    pub samples: u64,
}

impl Blend {
    pub fn new(members: usize) -> Self {
        let weights = vec![1.0 / members as f64; members];
        Self { weights, moments: vec![0.0; members * members], usual_error: 0.0, samples: 0 }
    }

    /// The blend that is best for errors with these `moments`, if only this share of their correlations is
    /// real.
    pub fn for_moments(mut moments: Vec<f64>, correlation: f64) -> Self {
        let members = moments.len().isqrt();
        for (entry, moment) in moments.iter_mut().enumerate() {
            *moment *= if entry % (members + 1) == 0 { 1.0 } else { correlation };
        }
        let mut blend = Self { moments, ..Self::new(members) };
        (0..SWEEPS).for_each(|_| blend.descend());
        blend
    }

    /// The weighted mean of `values`, which are one for each member.
    pub fn mix(&self, values: &[f64]) -> f64 {
        self.weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
    }

    /// Takes each member's error on a target of this `spread`.
    pub fn learn(&mut self, errors: &[f64], spread: Spread) {
        let members = self.weights.len();
        let error = self.mix(errors).abs();
        self.samples += 1;
        let gain = averaging_gain(self.samples, MEMORY);
        let unit = self.usual_error.max(error / CLIP).max(spread.resolution(LEAST_ERROR));
        self.usual_error =
            unit * ((1.0 - gain) * (self.usual_error / unit).powi(2) + gain * (error / unit).powi(2)).sqrt();
        // An error from before the spread was known can be of any size.
        self.usual_error = self.usual_error.min(spread.tolerance());
        // A sample's errors are taken as uncorrelated as far as it alone makes the moments. So a few
        // samples give weights by each member's own error, and not wild ones.
        let correlation = (1.0 - gain * (error / unit).powi(2).max(1.0)).max(0.0);
        for (i, row) in self.moments.chunks_exact_mut(members).enumerate() {
            for (j, moment) in row.iter_mut().enumerate() {
                let product = (errors[i] / unit) * (errors[j] / unit);
                *moment += gain * (if i == j { product } else { correlation * product } - *moment);
            }
        }
        self.descend();
    }

    /// One sweep of pairwise coordinate descent.
    fn descend(&mut self) {
        let Self { weights, moments, .. } = self;
        let members = weights.len();
        let moment = |i: usize, j: usize| moments[i * members + j];
        for i in 0..members {
            for j in 0..i {
                let slope: f64 = (0..members).map(|k| (moment(i, k) - moment(j, k)) * weights[k]).sum();
                let curvature = moment(i, i) + moment(j, j) - 2.0 * moment(i, j);
                let shift = (slope / (curvature.abs() + f64::EPSILON)).min(weights[i]).max(-weights[j]);
                weights[i] -= shift;
                weights[j] += shift;
            }
        }
    }
}
