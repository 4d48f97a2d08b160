//! The fused scan: distances, kernels, weighted sum and nearest centre in one pass.

use super::layout::{NODE_WORK, leaf_work};
use super::store::{Closest, in_groups};
use super::{COEFFICIENTS, Dictionary, Nearest};
use crate::kernel::{Pairs, with_forms};
use crate::simd::*;

/// What a scan finds besides the prediction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    /// Found only if it was wanted.
    pub nearest: Nearest,
    /// The sum of the squares of the kernel values, if they were kept.
    pub energy: f64,
    /// The greatest of the kernel values, if they were kept.
    pub peak: f64,
    /// The tree's work, in centres visited.
    pub(super) work: usize,
}

/// What a scan leaves for the update that follows it.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    /// The leaves visited, in a tree.
    pub leaves: Vec<u32>,
    /// The kernel values: for each leaf visited, for each kernel, for each block.
    pub values: Vec<Lanes>,
}

#[inline(always)]
fn visited(leaves: &[u32], is_tree: bool) -> &[u32] {
    if is_tree { leaves } else { &[0] }
}

impl Dictionary {
    /// Predicts at `x`. `KEEP` leaves the kernel values in `trail`, which several outputs need.
    pub(super) fn scan_with<const KEEP: bool>(
        &self,
        x: &[f64],
        wants_nearest: bool,
        trail: &mut Trail,
        prediction: &mut [f64],
    ) -> Scan {
        let mut scan = with_forms!(self.bank, |forms| dispatch!(|simd, N| {
            let (mut nearest, mut start, mut work, outputs) = (Nearest::NONE, 0, 0, prediction.len());
            if let Some(tree) = &self.store.tree {
                work = NODE_WORK * tree.within(simd, x, self.reach, &mut trail.leaves);
            }
            let zero = f64x8::splat(simd, 0.0);
            let (mut sum, mut energy, mut peak) = (zero, zero, zero);
            for &leaf in visited(&trail.leaves, self.is_tree()) {
                let (bucket, mut closest) = (self.store.leaves[leaf as usize].view(), Closest::new(simd));
                let end = start + if KEEP { bucket.blocks * forms.len() } else { 0 };
                if trail.values.len() < end {
                    trail.values.resize(end, Lanes::ZERO);
                }
                let kept = &mut trail.values[start..end];
                in_groups!(bucket, N, |first, blocks| {
                    let mut pairs = Pairs::new(simd, self.store.features, x, blocks);
                    if wants_nearest {
                        closest.meet_all(pairs.squared, first);
                    }
                    for (m, form) in forms.iter().enumerate() {
                        let values = form.values(x.len(), &mut pairs);
                        sum += values.dot(Wide::load(simd, bucket.column(COEFFICIENTS + m * outputs, first)));
                        if KEEP {
                            values.store(&mut kept[m * bucket.blocks + first..]);
                            (energy, peak) = (energy + values.dot(values), peak.max(values.greatest()));
                        }
                    }
                });
                if wants_nearest {
                    self.store.challenge(&mut nearest, leaf as usize, closest);
                }
                (start, work) = (end, work + leaf_work(bucket.blocks));
            }
            prediction[0] = sum.reduce_sum();
            let (energy, peak) = if KEEP { (energy.reduce_sum(), peak.reduce_max()) } else { (0.0, 0.0) };
            Scan { nearest, energy, peak, work }
        }));
        if KEEP && prediction.len() > 1 {
            self.predict_later_outputs(trail, prediction);
        }
        // The nearest centre may lie beyond the kernel's reach, in a leaf that was skipped.
        if wants_nearest && self.is_tree() && scan.nearest.squared > self.reach {
            scan.work += self.store.search(x, &mut scan.nearest);
        }
        scan
    }

    fn predict_later_outputs(&self, trail: &Trail, prediction: &mut [f64]) {
        prediction[1..].fill(0.0);
        dispatch!(|simd| {
            let mut kept = &trail.values[..];
            for &leaf in visited(&trail.leaves, self.is_tree()) {
                let bucket = &self.store.leaves[leaf as usize];
                for m in 0..self.bank.len() {
                    for (output, sum) in prediction.iter_mut().enumerate().skip(1) {
                        *sum += dot_lanes(simd, bucket.column(self.coefficient_column(m, output)), kept);
                    }
                    kept = &kept[bucket.n_blocks()..];
                }
            }
        });
    }

    /// Adds to every coefficient its kernel value from the last [`evaluate`](Self::evaluate), times
    /// the step of its output. No centre may have come or gone since.
    pub fn descend(&mut self, steps: impl Iterator<Item = f64> + Clone) {
        let (is_tree, kernels, outputs) = (self.is_tree(), self.bank.len(), self.spec.shape.outputs);
        dispatch!(|simd| {
            let mut kept = &self.trail.values[..];
            for &leaf in visited(&self.trail.leaves, is_tree) {
                let bucket = &mut self.store.leaves[leaf as usize];
                for m in 0..kernels {
                    for (output, step) in steps.clone().enumerate() {
                        add_lanes(simd, bucket.column_mut(COEFFICIENTS + m * outputs + output), step, kept);
                    }
                    kept = &kept[bucket.n_blocks()..];
                }
            }
        });
    }
}
