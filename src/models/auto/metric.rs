//! The learned metric: a row's inputs `z` become the point `u = (I + A) diag(eˢ) z`.

use crate::simd::*;

/// The most rows of `A` that are learned, so that the work stays linear in the number of inputs.
const RANK: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Metric {
    /// `s`, for each input.
    pub scales: Vec<f32>,
    /// The learned rows of `A`.
    pub mixing: Vec<f32>,
}

impl Metric {
    pub fn resize(&mut self, inputs: usize) {
        self.scales.resize(inputs, 0.0);
        self.mixing.resize(inputs * inputs.min(RANK), 0.0);
    }

    /// Gives `diag(eˢ) z` and `u` for a block of rows.
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        inputs: &[Block],
        scaled: &mut Vec<Block>,
        points: &mut Vec<Block>,
    ) {
        scaled.resize(inputs.len(), Block::default());
        for ((scaled, inputs), scale) in scaled.iter_mut().zip(inputs).zip(&self.scales) {
            scaled.store(inputs.load(simd) * scale.exp());
        }
        points.clone_from(scaled);
        for (points, row) in points.iter_mut().zip(self.mixing.chunks_exact(inputs.len())) {
            points.store(points.load(simd).combine(
                scaled,
                #[inline(always)]
                |b| row[b],
            ));
        }
    }

    /// Writes the gradient in the metric, given the `pulls`: that in the points.
    #[inline(always)]
    pub fn differentiate<S: Simd>(&self, simd: S, scaled: &[Block], pulls: &[Block], gradient: &mut Self) {
        for ((slope, scaled), pulls) in gradient.scales.iter_mut().zip(scaled).zip(pulls) {
            *slope = scaled.load(simd).dot(pulls.load(simd));
        }
        let rows = gradient.mixing.chunks_exact_mut(scaled.len()).zip(self.mixing.chunks_exact(scaled.len()));
        for ((slopes, row), pulls) in rows.zip(pulls) {
            let pulls = pulls.load(simd);
            for (slope, scaled) in slopes.iter_mut().zip(scaled) {
                *slope = scaled.load(simd).dot(pulls);
            }
            for ((scale, slope), entry) in gradient.scales.iter_mut().zip(slopes).zip(row) {
                *scale += entry * *slope;
            }
        }
    }
}
