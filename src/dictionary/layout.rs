//! The choice between the flat scan and the tree.
//!
//! It is made from counts and never from a clock, so a stream always gives the same bits. Work is
//! counted in centres visited.

use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::store::Store;
use crate::kernel::Measure;
use crate::simd::*;

/// How a dictionary keeps its centres. Results agree to rounding; only the speed differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Whichever does less work on the stream.
    #[default]
    Auto,
    /// One array, scanned whole.
    Flat,
    /// A k-d tree, if the filter and its kernels can use one.
    Tree,
}

/// The work of testing `nodes` and scanning `leaves` that hold `blocks` in all.
#[inline(always)]
pub(super) fn work(nodes: usize, leaves: usize, blocks: usize) -> usize {
    64 * nodes + 32 * leaves + blocks * LANES
}

/// A tree cannot pay with fewer centres than this.
const SMALLEST_TREE: usize = 512;
/// Samples between two looks at the layout.
const WINDOW: u32 = 256;

/// Watches the work that a dictionary does, and changes its layout when the other would do less.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Referee {
    samples: u32,
    /// The tree's work in this window.
    work: u64,
    /// Its work for each sample in the last one.
    usual_work: u32,
    /// Windows to sit out before trying a tree again, and how many that will be after the next failure.
    rest: u32,
    penalty: u32,
    /// The size at which a tree last failed. Twice that size earns a new trial at once.
    failed_at: usize,
}

impl Referee {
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

    /// Counts the sample `x`, and tells whether the centres have moved.
    #[inline(always)]
    pub fn count(&mut self, store: &mut Store, layout: Layout, reach: f64, x: &[f64]) -> bool {
        self.samples = self.samples.wrapping_add(1);
        self.samples.is_multiple_of(WINDOW) && self.review(store, layout, reach, x)
    }

    fn review(&mut self, store: &mut Store, layout: Layout, reach: f64, x: &[f64]) -> bool {
        let work = std::mem::take(&mut self.work) / u64::from(WINDOW);
        self.usual_work = work as u32;
        let Some(tree) = &store.tree else {
            self.rest = self.rest.saturating_sub(1);
            let is_due = store.len >= SMALLEST_TREE && (self.rest == 0 || store.len / 2 >= self.failed_at);
            let branches = match layout {
                _ if store.len == 0 || reach.is_infinite() => false,
                Layout::Auto => is_due && count_within(&store.leaves[0], x, reach) < store.len / 3,
                Layout::Flat => false,
                Layout::Tree => true,
            };
            if branches {
                store.branch();
            }
            return branches;
        };
        // Evictions can leave many leaves with a few centres each.
        let is_sparse = store.len < 12 * (tree.n_leaves() - 1);
        let has_failed = layout == Layout::Auto && work > store.len as u64;
        if !(is_sparse || has_failed) || store.flatten().is_err() {
            return false;
        }
        if is_sparse {
            store.branch();
        } else {
            (self.rest, self.penalty, self.failed_at) =
                (self.penalty, self.penalty.saturating_mul(2), store.len);
        }
        true
    }
}

/// How many centres no tree could skip.
fn count_within(bucket: &Bucket, x: &[f64], reach: f64) -> usize {
    dispatch!(|simd| {
        let mut count = 0;
        for block in bucket.blocks() {
            let [squared] = Measure::Squared.of(simd, x.len(), x, [[block]]);
            count += squared.0[0].simd_le(reach).to_bitmask().count_ones() as usize;
        }
        count
    })
}
