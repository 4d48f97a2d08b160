//! What filters with [`Upkeep::Manual`](super::Upkeep) do to their flat dictionary.

use super::{COEFFICIENTS, Dictionary, Slot};
use crate::simd::*;

impl Dictionary {
    pub fn remove(&mut self, index: usize) {
        self.store.remove(Slot::flat(index));
    }

    /// The length of each centre's coefficients after the last [`shrink`](Self::shrink).
    pub fn norms(&self) -> &[f64] {
        &numbers(self.store.leaves[0].column(self.notes_column()))[..self.len()]
    }

    /// The norm of that rank, counting from 0.
    pub fn nth_least_norm(&mut self, rank: usize) -> f64 {
        let (len, scratch) = (self.len(), &mut self.trail.values);
        scratch.clear();
        scratch.extend_from_slice(self.store.leaves[0].column(self.spec.columns() - 1));
        // Norms are never negative, so their bits have the same order.
        f64::from_bits(*bytemuck::cast_slice_mut::<_, u64>(scratch)[..len].select_nth_unstable(rank).1)
    }

    /// Block soft-thresholding. Shortens each centre's coefficients by `light` if its last norm was
    /// above `threshold` and by `heavy` if not, and removes the centres that have nothing left.
    pub fn shrink(&mut self, threshold: f64, light: f64, heavy: f64) {
        let (notes, bucket) = (self.notes_column(), &mut self.store.leaves[0]);
        let (len, blocks) = (bucket.len(), bucket.n_blocks());
        let (data, room) = bucket.columns_mut(COEFFICIENTS);
        let (coefficients, norms) = data.split_at_mut((notes - COEFFICIENTS) * room);
        let survivors = dispatch!(|simd| {
            let (zero, mut survivors) = (f64x8::splat(simd, 0.0), 0);
            let (light, heavy) = (f64x8::splat(simd, light), f64x8::splat(simd, heavy));
            for (block, norm) in norms[..blocks].iter_mut().enumerate() {
                let mut squares = zero;
                for lanes in coefficients[block..].iter().step_by(room) {
                    squares = lanes.load(simd).mul_add(lanes.load(simd), squares);
                }
                let length = squares.sqrt();
                let left = (length - norm.load(simd).simd_gt(threshold).select(light, heavy)).max(zero);
                let survives = left.simd_gt(zero);
                let factor = survives.select(left / length, zero);
                for lanes in coefficients[block..].iter_mut().step_by(room) {
                    lanes.store(lanes.load(simd) * factor);
                }
                norm.store(left);
                survivors += survives.to_bitmask().count_ones() as usize;
            }
            survivors
        });
        for _ in survivors..len {
            self.remove_weakest();
        }
    }

    /// Removes the oldest of the centres with the least norm.
    pub fn remove_weakest(&mut self) {
        if let Some(index) = first_least(self.norms()) {
            self.remove(index);
        }
    }
}
