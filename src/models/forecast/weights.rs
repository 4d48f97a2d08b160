//! How much each expert counts at each horizon.

use super::experts::Kind;
use super::horizons::{HORIZONS, locate, worth};
use super::panel::Miss;
use crate::simd::add_scaled;
use crate::stats::Blend;

/// The independent errors after which half of their correlations are believed, and half of the priors.
const CREDENCE: f64 = 14.0;
/// The errors of one scored horizon count this much at the next.
const NEIGHBOR: f64 = 0.5;
/// An expert with less weight than this is left out.
const LEAST_WEIGHT: f64 = 0.03;

/// Each expert's weight at each of the [`HORIZONS`].
#[derive(Clone, Debug)]
pub(super) struct Weights(Vec<Vec<f64>>);

impl Weights {
    /// Stacks the experts at each horizon. Few errors give each a weight by its own size alone.
    pub fn new(misses: &[Vec<Miss>], kinds: &[Kind]) -> Self {
        let experts = kinds.len();
        let moments = |misses: &Vec<Miss>| {
            let mut moments = vec![0.0; experts * experts];
            for Miss { errors, .. } in misses {
                for (moments, &error) in moments.chunks_exact_mut(experts).zip(errors) {
                    add_scaled(moments, error, errors);
                }
            }
            // In units of the best expert's, so that all horizons count alike.
            let least = moments.iter().step_by(experts + 1).copied().fold(f64::MAX, f64::min) + 1e-12;
            moments.iter().map(|moment| moment / least).collect::<Vec<_>>()
        };
        let worths =
            misses.iter().zip(HORIZONS).map(|(misses, h)| worth(misses.iter().map(|miss| miss.time), h));
        let lines: Vec<_> = misses.iter().map(moments).zip(worths).collect();
        let weights = |place: usize| {
            let (mut pooled, mut total, mut evidence) = (vec![0.0; experts * experts], 1e-12, 0.0);
            for (other, (moments, worth)) in lines.iter().enumerate() {
                let nearness = NEIGHBOR.powi(place.abs_diff(other) as i32);
                let share = nearness * worth.sqrt();
                add_scaled(&mut pooled, share, moments);
                total += share;
                evidence += share * worth;
            }
            pooled.iter_mut().for_each(|moment| *moment /= total);
            pooled.iter_mut().step_by(experts + 1).for_each(|square| *square = square.max(1e-6));
            let evidence = evidence / total;
            let correlation = 1.0 / (1.0 + (CREDENCE / evidence).powi(2));
            for (square, kind) in pooled.iter_mut().step_by(experts + 1).zip(kinds) {
                *square /= kind.prior().powf(1.0 - correlation);
            }
            let mut weights = Blend::for_moments(pooled, correlation).weights;
            weights.iter_mut().filter(|weight| **weight < LEAST_WEIGHT).for_each(|weight| *weight = 0.0);
            let sum: f64 = weights.iter().sum();
            weights.iter().map(|weight| weight / sum).collect()
        };
        Self((0..HORIZONS.len()).map(weights).collect())
    }

    pub fn is_used(&self, expert: usize) -> bool {
        self.0.iter().any(|weights| weights[expert] > 0.0)
    }

    /// Keeps the weights of these experts only.
    pub fn select(&mut self, experts: &[usize]) {
        self.0
            .iter_mut()
            .for_each(|weights| *weights = experts.iter().map(|&expert| weights[expert]).collect());
    }

    pub fn at(&self, horizon: usize) -> impl Iterator<Item = f64> {
        let (before, after, way) = locate(horizon);
        self.0[before].iter().zip(&self.0[after]).map(move |(near, far)| near + way.min(1.0) * (far - near))
    }
}
