//! The choice between the flat scan and the tree.
//!
//! It is made from counts and never from a clock, so a stream always gives the same bits. Work is
//! counted in centres visited.

use super::bucket::Bucket;
use super::distances::measure_otherwise;
use super::spec::Layout;
use super::store::{LEAF_SIZE, Store};
use crate::kernel::Measure;
use crate::memory::filled;
use crate::simd::*;

/// A tree cannot pay with fewer centres than this.
const SMALLEST_TREE: usize = 256;
/// Samples between two looks at the layout.
const WINDOW: u32 = 256;

/// Watches the work that a dictionary does, and changes its layout when the other would do less.
#[derive(Clone, Debug)]
pub(crate) struct LayoutMonitor {
    pub samples: u32,
    /// The tree's work in this window.
    pub work: u64,
    /// Its work for each sample in the last one.
    pub usual_work: u32,
    /// Windows to sit out before trying a tree again, and how many that will be after the next failure.
    pub rest: u32,
    pub penalty: u32,
    /// The size at which a tree was last turned down. Half as much again earns a new look at once.
    pub failed_at: usize,
}

impl LayoutMonitor {
    pub fn new() -> Self {
        Self { samples: 0, work: 0, usual_work: 0, rest: 0, penalty: 64, failed_at: 0 }
    }

    #[inline(always)]
    pub fn charge(&mut self, work: usize) {
        self.work = self.work.wrapping_add(work as u64);
    }

    pub fn usual_work(&self) -> usize {
        self.usual_work as usize
    }

    /// How many samples may pass before one brings a look at the layout.
    #[inline(always)]
    pub(super) fn samples_before_review(&self) -> usize {
        (WINDOW - 1 - self.samples % WINDOW) as usize
    }

    /// Counts no more than the [`samples_before_review`](Self::samples_before_review).
    #[inline(always)]
    pub(super) fn skip(&mut self, samples: usize) {
        self.samples += samples as u32;
    }

    /// Counts the sample `x`, and tells whether the centres have moved.
    #[inline(always)]
    pub(super) fn count(&mut self, store: &mut Store, layout: Layout, reach: f64, x: &[f64]) -> bool {
        self.samples = self.samples.wrapping_add(1);
        self.samples.is_multiple_of(WINDOW) && self.review(store, layout, reach, x)
    }

    fn review(&mut self, store: &mut Store, layout: Layout, reach: f64, x: &[f64]) -> bool {
        let work = std::mem::take(&mut self.work) / u64::from(WINDOW);
        self.usual_work = work as u32;
        let Some(tree) = &store.tree else {
            self.rest = self.rest.saturating_sub(1);
            let is_due =
                store.len >= SMALLEST_TREE && (self.rest == 0 || store.len / 3 >= self.failed_at / 2);
            let branches = match layout {
                _ if store.len == 0 || reach.is_infinite() => false,
                Layout::Auto => is_due && looks_promising(&store.leaves[0], x, reach),
                Layout::Flat => false,
                Layout::Tree => true,
            };
            if branches {
                store.branch();
            } else if is_due {
                self.rest = 32;
                self.failed_at = store.len;
            }
            return branches;
        };
        // Evictions can leave many leaves with a few centres each.
        let is_sparse = store.len < 12 * (tree.n_leaves() - 1);
        // A flat dictionary loads each centre once for many samples, which counts for more the wider it is.
        let handicap = 8 + store.features.min(16) as u64 / 2;
        let has_failed = layout == Layout::Auto && work.saturating_mul(handicap) / 8 > store.len as u64;
        if !(is_sparse || has_failed) || store.flatten().is_err() {
            return false;
        }
        if is_sparse {
            store.branch();
        } else {
            self.rest = self.penalty;
            self.penalty = self.penalty.saturating_mul(2);
            self.failed_at = store.len;
        }
        true
    }
}

/// Whether a tree would skip most centres, judged without building one. It would visit about those
/// that are within a leaf's radius of the kernel's reach, or of the nearest centre if that is further.
fn looks_promising(bucket: &Bucket, x: &[f64], reach: f64) -> bool {
    let Ok(mut squared) = filled(Lanes::ZERO, bucket.n_blocks()) else { return false };
    measure_otherwise(&Measure::Squared, x, bucket.centers_from(0), &mut squared);
    let squared = numbers_mut(&mut squared);
    let (closer, &mut leaf, _) = squared.select_nth_unstable_by(LEAF_SIZE / 2, f64::total_cmp);
    // The second nearest, because `x` itself may have just been added.
    let nearest = *closer.select_nth_unstable_by(1, f64::total_cmp).1;
    let radius = reach.max(nearest).sqrt() + leaf.sqrt();
    squared.iter().filter(|&&squared| squared <= radius * radius).count() < bucket.len() * 2 / 3
}
