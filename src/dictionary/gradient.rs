//! The gradient of a dictionary's function.

use super::bucket::COEFFICIENTS;
use super::expansion::Dictionary;
use crate::error::{Result, ensure};
use crate::kernel::{Kernel, Measure};
use crate::simd::*;

impl Dictionary {
    /// Writes, for each row and then each output, the slope in each feature.
    pub fn gradient(&self, rows: &[f64], slopes: &mut [f64]) -> Result<()> {
        let is_smooth = !self.spec.kernels.iter().any(|kernel| matches!(kernel, Kernel::Laplacian { .. }));
        ensure!(is_smooth, "a Laplacian kernel has no gradient at its centres; Matern is smooth");
        let (features, outputs) = (self.spec.shape.features, self.spec.shape.outputs);
        let mut sums = vec![Lanes::ZERO; outputs * features];
        for (x, slopes) in rows.chunks_exact(features).zip(slopes.chunks_exact_mut(sums.len())) {
            sums.fill(Lanes::ZERO);
            dispatch!(|simd| self.add_slopes(simd, x, &mut sums));
            slopes.iter_mut().zip(&sums).for_each(|(slope, sum)| *slope = sum.0.iter().sum());
        }
        Ok(())
    }

    #[inline(always)]
    fn add_slopes<S: Simd>(&self, simd: S, x: &[f64], sums: &mut [Lanes]) {
        let outputs = self.spec.shape.outputs;
        for (m, form) in self.bank.forms().iter().enumerate() {
            for leaf in &self.store.leaves {
                for (number, block) in leaf.blocks().enumerate() {
                    let slopes = form.profile.slope(form.measure.of(simd, x.len(), x, [block]));
                    for (output, sums) in sums.chunks_exact_mut(x.len()).enumerate() {
                        let weights = slopes
                            * Wide::load(simd, &leaf.column(COEFFICIENTS + m * outputs + output)[number..]);
                        for (k, sum) in sums.iter_mut().enumerate() {
                            let centers = Wide::<S, 1>::load(simd, &block[k..]);
                            let direction = match &form.measure {
                                Measure::Squared => (centers - x[k]) * -2.0,
                                Measure::Weighted(weights) => {
                                    (centers - x[k]) * (-2.0 * weights[k] * weights[k])
                                }
                                Measure::Dot => centers,
                            };
                            sum.store(sum.load(simd) + (weights * direction).where_finite(centers).0[0]);
                        }
                    }
                }
            }
        }
    }
}
