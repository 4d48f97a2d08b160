//! A flat dictionary of one kernel, seen as the vectors of a least-squares problem.

use super::bucket::COEFFICIENTS;
use super::expansion::Dictionary;
use crate::simd::*;

impl Dictionary {
    /// The kernel values from the last [`evaluate`](Self::evaluate). No centre may have come or gone since.
    #[inline(always)]
    pub fn kernel_values(&self) -> &[Lanes] {
        &self.buffers.values[..self.len().div_ceil(LANES)]
    }

    #[inline(always)]
    pub fn coefficient_lanes(&self, output: usize) -> &[Lanes] {
        self.store.leaves[0].column(COEFFICIENTS + output)
    }

    #[inline(always)]
    pub fn coefficient(&self, index: usize, output: usize) -> f64 {
        self.store.leaves[0].value(COEFFICIENTS + output, index)
    }

    /// Adds `direction` to each output's coefficients, times that output's step.
    #[inline(always)]
    pub fn step_along(&mut self, steps: impl Iterator<Item = f64>, direction: &[Lanes]) {
        for (output, step) in steps.enumerate() {
            self.step_output_along(output, step, direction);
        }
    }

    pub fn step_output_along(&mut self, output: usize, step: f64, direction: &[Lanes]) {
        let column = self.store.leaves[0].column_mut(COEFFICIENTS + output);
        dispatch!(|simd| add_lanes(simd, column, flush(step), direction));
    }

    /// Multiplies every coefficient.
    pub fn scale(&mut self, factor: f64) {
        dispatch!(|_simd| {
            for column in COEFFICIENTS..self.notes_column() {
                for value in numbers_mut(self.store.leaves[0].column_mut(column)) {
                    *value = flush(*value * factor);
                }
            }
        });
    }
}
