//! A Gaussian process on one query's neighbours, and the gradient of its prediction.
//!
//! With `u = (I + A) diag(eˢ) z` and `r = |u - u′|`, the covariance of two rows is
//! `c + exp(-r²/2) + w exp(-ℓ r)`, plus the noise `n` for a row with itself. The mean is `β·z`.
//! The query is treated as one more row, so one Cholesky factor gives everything. A [`Block`] holds
//! one number for each neighbour, and then for the query.

use super::parameters::{Covariance, Parameters};
use crate::simd::*;

/// The most neighbours.
pub(crate) const NEIGHBORS: usize = BLOCK - 1;
/// The mean is flat beyond this many deviations, so that it stays sober.
const MEAN_REACH: f32 = 4.0;
/// Added to `r²`, so that the covariance has a slope at 0.
const SMOOTHING: f32 = 1e-4;
/// This share of a row's variance is added to the noise, which keeps the factor above rounding.
const JITTER: f32 = 1e-5;

#[derive(Default)]
pub(crate) struct Process {
    /// The number of neighbours, and so the place of the query.
    pub len: usize,
    /// `z` for each input, and the targets for each output, with 0 for the query. Solving whitens those.
    pub inputs: Vec<Block>,
    pub targets: Vec<Block>,
    /// For each input: `diag(eˢ) z`, `u`, and the prediction's gradient in `u`.
    scaled: Vec<Block>,
    points: Vec<Block>,
    pulls: Vec<Block>,
    /// The rows of the upper Cholesky factor, and the inverse of its diagonal.
    factor: Vec<Block>,
    inverse_pivots: Block,
    /// For each pair: the covariance's slope in `r` over `r`; its last term; and that times `r`.
    slopes: Vec<Block>,
    rough: Vec<[Block; 2]>,
}

impl Process {
    /// Writes each output's mean and variance at the query. The variance is in proportion to how far
    /// the neighbours stray from the process, so it follows the local noise.
    pub fn predict(&mut self, parameters: &Parameters, means: &mut [f64], variances: &mut [f64]) {
        self.factor.resize(BLOCK, Block::default());
        self.slopes.resize(BLOCK, Block::default());
        self.rough.resize(BLOCK, Default::default());
        let covariance = parameters.covariance();
        dispatch!(|simd| {
            parameters.metric.apply(simd, &self.inputs, &mut self.scaled, &mut self.points);
            self.cover(simd, covariance);
            let noise = covariance.noise + JITTER * (covariance.constant + 1.0 + covariance.rough);
            let variance = self.factorise(simd, noise);
            for (output, slopes) in parameters.slopes.chunks_exact(self.inputs.len()).enumerate() {
                let (mean, scale) = self.whiten(simd, output, slopes);
                means[output] = mean.into();
                variances[output] = f64::from(scale) * f64::from(variance);
            }
        });
    }

    /// Fills `factor` with the covariances, without the noise.
    #[inline(always)]
    fn cover<S: Simd>(&mut self, simd: S, covariance: Covariance) {
        for (i, row) in self.factor.iter_mut().enumerate().take(BLOCK.min(self.len + 1)) {
            let mut squares = Singles::splat(simd, SMOOTHING);
            for points in &self.points {
                let gaps = points.load(simd) - points[i];
                squares = gaps.mul_add(gaps, squares);
            }
            row.store(squares);
        }
        for ((row, slopes), rough_terms) in
            self.factor[..=self.len].iter_mut().zip(&mut self.slopes).zip(&mut self.rough)
        {
            let squares = row.load(simd);
            let distances = squares.sqrt();
            let rough = distances.exp_of(-covariance.rough_rate) * covariance.rough;
            rough_terms[0].store(rough);
            rough_terms[1].store(rough * distances);
            let smooth = squares.exp_of(-0.5);
            row.store(smooth + rough + covariance.constant);
            slopes.store(rough * -covariance.rough_rate / distances - smooth);
        }
    }

    /// Returns the last pivot: the variance at the query. Entries up to the diagonal are left unusable.
    #[inline(always)]
    fn factorise<S: Simd>(&mut self, simd: S, noise: f32) -> f32 {
        let mut pivot = 0.0;
        for i in 0..BLOCK.min(self.len + 1) {
            let (done, rest) = self.factor.split_at_mut(i);
            let row = rest[0].load(simd).combine_from(
                i,
                done,
                #[inline(always)]
                |j| -done[j][i],
            );
            rest[0].store(row);
            pivot = rest[0][i].max(0.0) + noise;
            self.inverse_pivots[i] = pivot.sqrt().recip();
            rest[0].store(row * self.inverse_pivots[i]);
        }
        pivot
    }

    /// Whitens one output's residuals. Returns the mean at the query, and their mean square.
    #[inline(always)]
    fn whiten<S: Simd>(&mut self, simd: S, output: usize, slopes: &[f32]) -> (f32, f32) {
        let mut residuals = self.targets[output].load(simd);
        for (&slope, inputs) in slopes.iter().zip(&self.inputs) {
            residuals = residuals - inputs.load(simd).clamp(-MEAN_REACH, MEAN_REACH) * slope;
        }
        let mut rest = Block::default();
        let mut squares = 0.0;
        for i in 0..self.len {
            rest.store(residuals);
            let white = rest[i] * self.inverse_pivots[i];
            residuals = self.factor[i].load(simd).mul_add(residuals.constant(-white), residuals);
            self.targets[output][i] = white;
            squares += white * white;
        }
        // The query's target was 0, and its prediction has been taken from that.
        rest.store(residuals);
        (-rest[self.len], squares / self.len.max(1) as f32)
    }

    /// After [`predict`](Self::predict), writes the gradient of `Σ weights[o] means[o]`.
    ///
    /// With `α = K⁻¹ residuals` and `v = K⁻¹ k`, it is `dk·α - vᵀ dK α`. A last entry of -1 in `v`
    /// makes that a single term.
    pub fn differentiate(&mut self, parameters: &Parameters, weights: &[f64], gradient: &mut Parameters) {
        self.pulls.resize(self.inputs.len(), Block::default());
        let covariance = parameters.covariance();
        dispatch!(|simd| {
            let (alpha, v) = self.solve(simd, weights);
            let sums = self.weigh_pairs(simd, &alpha, &v, covariance, gradient);
            for (pulls, points) in self.pulls.iter_mut().zip(&self.points) {
                let slopes = &self.slopes[..BLOCK.min(self.len + 1)];
                pulls.store((sums * points.load(simd)).combine(
                    slopes,
                    #[inline(always)]
                    |i| -points[i],
                ));
            }
            parameters.metric.differentiate(simd, &self.scaled, &self.pulls, &mut gradient.metric);
            for (b, inputs) in self.inputs.iter().enumerate() {
                let slope = -inputs.load(simd).clamp(-MEAN_REACH, MEAN_REACH).dot(v.load(simd));
                for (output, &weight) in weights.iter().enumerate() {
                    gradient.slopes[output * self.inputs.len() + b] = weight as f32 * slope;
                }
            }
        });
    }

    #[inline(always)]
    fn solve<S: Simd>(&self, simd: S, weights: &[f64]) -> (Block, Block) {
        let [mut white, mut alpha, mut v] = [Block::default(); 3];
        white.store(Singles::splat(simd, 0.0).combine(
            &self.targets,
            #[inline(always)]
            |output| weights[output] as f32,
        ));
        v[self.len] = -1.0;
        for i in (0..self.len).rev() {
            let row = self.factor[i].load(simd);
            alpha[i] = (white[i] - row.dot(alpha.load(simd))) * self.inverse_pivots[i];
            v[i] = -row.dot(v.load(simd)) * self.inverse_pivots[i];
        }
        (alpha, v)
    }

    /// Writes the gradient in the covariance's parameters, multiplies `slopes` by each pair's weight
    /// in the prediction, and returns their sum for each row.
    #[inline(always)]
    fn weigh_pairs<S: Simd>(
        &mut self,
        simd: S,
        alpha: &Block,
        v: &Block,
        covariance: Covariance,
        gradient: &mut Parameters,
    ) -> Singles<S> {
        let ones = Singles::splat(simd, 1.0);
        let [mut sums, mut rough, mut rate] = [ones.constant(0.0); 3];
        for i in 0..=self.len {
            let weights = alpha.load(simd) * -v[i] - v.load(simd) * alpha[i];
            rough = weights.mul_add(self.rough[i][0].load(simd), rough);
            rate = weights.mul_add(self.rough[i][1].load(simd), rate);
            let slopes = weights * self.slopes[i].load(simd);
            self.slopes[i].store(slopes);
            sums = sums + slopes;
        }
        let noise = -v.load(simd).dot(alpha.load(simd));
        let logs = Covariance {
            constant: covariance.constant
                * (JITTER * noise - ones.dot(v.load(simd)) * ones.dot(alpha.load(simd))),
            rough: covariance.rough * JITTER * noise + 0.5 * ones.dot(rough),
            rough_rate: -0.5 * covariance.rough_rate * ones.dot(rate),
            noise: covariance.noise * noise,
        };
        gradient.covariance = logs.to_array();
        sums
    }
}
