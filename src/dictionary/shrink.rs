//! What filters with [`Upkeep::Manual`](super::Upkeep) do to their flat dictionary.

use super::bucket::COEFFICIENTS;
use super::expansion::Dictionary;
use super::store::Slot;
use crate::simd::*;

impl Dictionary {
    /// The length of each centre's coefficients after the last [`shrink`](Self::shrink).
    pub fn norms(&self) -> &[f64] {
        &numbers(self.store.leaves[0].column(self.notes_column()))[..self.len()]
    }

    /// The norm of that rank, counting from 0.
    pub fn nth_least_norm(&mut self, rank: usize) -> f64 {
        let (len, scratch) = (self.len(), &mut self.buffers.values);
        scratch.clear();
        scratch.extend_from_slice(self.store.leaves[0].column(self.spec.columns() - 1));
        // Norms are never negative, so their bits have the same order.
        f64::from_bits(*bytemuck::cast_slice_mut::<_, u64>(scratch)[..len].select_nth_unstable(rank).1)
    }

    /// Block soft-thresholding. Shortens each centre's coefficients by `light` if its last norm was
    /// above `threshold` and by `heavy` if not, and removes the centres that have nothing left.
    pub fn shrink(&mut self, threshold: f64, light: f64, heavy: f64) {
        let columns = self.notes_column() - COEFFICIENTS;
        let bucket = &mut self.store.leaves[0];
        let len = bucket.len();
        let blocks = bucket.n_blocks();
        let (data, room) = bucket.columns_mut(COEFFICIENTS);
        let (coefficients, norms) = data.split_at_mut(columns * room);
        let survivors = dispatch!(|simd, N| {
            let (zero, mut survivors) = (f64x8::splat(simd, 0.0), i64x8::splat(simd, 0));
            let (light, heavy) = (f64x8::splat(simd, -light), f64x8::splat(simd, -heavy));
            in_groups!(blocks, N, |first, size| {
                let before = size.load(simd, &norms[first..]);
                let mut squares = before.constant(0.0);
                for column in 0..columns {
                    let values = size.load(simd, &coefficients[column * room + first..]);
                    squares = values.mul_add(values, squares);
                }
                let inverses = squares.inverse_sqrt();
                let penalties = each!(before, |i| before.0[i].simd_gt(threshold).select(light, heavy));
                let left = squares.mul_add(inverses, penalties);
                left.where_above(left, 0.0).store(&mut norms[first..]);
                let factors = penalties.mul_add(inverses, left.constant(1.0)).where_above(left, 0.0);
                for i in 0..left.0.len() {
                    survivors -= exceeds(left.0[i], zero);
                }
                for column in 0..columns {
                    let values = &mut coefficients[column * room + first..];
                    (size.load(simd, values) * factors).store(values);
                }
            });
            survivors.to_array().iter().sum::<i64>() as usize
        });
        for _ in survivors..len {
            self.remove_weakest();
        }
    }

    /// Removes the oldest of the centres with the least norm.
    pub fn remove_weakest(&mut self) {
        if let Some(index) = first_least(self.norms()) {
            self.remove(Slot::flat(index));
        }
    }
}
