//! Many inputs at once: predicting at them, and preparing to learn them.

use super::ahead::Known;
use super::distances::at_least;
use super::expansion::Dictionary;
use super::probes::TILE;
use super::scan::{BUFFERS, Scanner};
use super::spec::Upkeep;
use super::tile::{SUMS, read_sums, transpose};
use crate::data::Shape;
use crate::simd::{LANES, Lanes};
use crate::threads;

/// The most centres for which kernel values are computed ahead.
const SMALL: usize = 192;

thread_local! {
    /// The tile at which a thread is predicting.
    static INPUTS: std::cell::RefCell<Vec<Lanes>> = Default::default();
}

impl Dictionary {
    /// Predicts at each of the `rows`.
    pub fn predict(&self, rows: &[f64], predictions: &mut [f64]) {
        let Shape { features, outputs } = self.spec.shape;
        let n = predictions.len() / outputs;
        if !self.is_tree() && n >= LANES {
            let stride = features + SUMS + outputs;
            // A tile at a time, so that the inputs are still in cache when they are needed.
            threads::for_each(predictions, TILE * outputs, |tile, predictions| {
                let (count, rows) = (TILE.min(n - tile * TILE), &rows[tile * TILE * features..]);
                INPUTS.with_borrow_mut(|blocks| {
                    let blocks = at_least(blocks, count.div_ceil(LANES) * stride);
                    transpose(&rows[..count * features], features, blocks, stride);
                    self.evaluate_tile(blocks, stride, false);
                    read_sums(blocks, self.spec.shape, stride, predictions);
                });
            });
            return;
        }
        let scanner = Scanner {
            store: &self.store,
            bank: &self.bank,
            reach: self.reach,
            wants_nearest: false,
            known: Known::default(),
        };
        threads::for_each(predictions, TILE * outputs, |tile, predictions| {
            let rows = rows[tile * TILE * features..].chunks_exact(features);
            BUFFERS.with_borrow_mut(|buffers| {
                for (x, prediction) in rows.zip(predictions.chunks_exact_mut(outputs)) {
                    match outputs {
                        1 => scanner.scan::<false>(x, buffers, prediction),
                        _ => scanner.scan::<true>(x, buffers, prediction),
                    };
                }
            });
        });
    }

    /// Whether steps need the distances to centres that are too wide and too many to stay in the nearest
    /// cache.
    fn is_wide(&self) -> bool {
        (self.bank.needs_distances() || self.budget.is_some())
            && !self.is_tree()
            && self.store.features >= 5
            && self.store.features * self.len() >= 4096
    }

    /// Whether the centres are few and seldom change, and the kernels need only the distance.
    fn is_small(&self) -> bool {
        (1..=SMALL).contains(&self.len())
            && !self.is_tree()
            && self.spec.upkeep != Upkeep::Manual
            && self.spec.max_centers != Some(self.len())
            && self.bank.is_radial()
    }

    /// Whether the distances outweigh the rest of a step enough to repay threads.
    pub fn looks_ahead_in_parallel(&self) -> bool {
        self.is_wide() && self.store.features >= 24 && self.cost() > 500
    }

    /// Prepares for [`evaluate`](Self::evaluate) to be called on the leading `samples` in turn, if
    /// that pays, and returns for how many. With none, it forgets those that it was prepared for.
    pub fn look_ahead(&mut self, samples: &[f64]) -> usize {
        let features = self.store.features;
        let is_small = self.is_small();
        // The count must not depend on the threads, because it decides the order of later sums.
        let tiles = if self.looks_ahead_in_parallel() { 4 } else { 1 + usize::from(is_small) };
        let count = (samples.len() / features / LANES).min(tiles) * LANES;
        if count == 0 || !(is_small || self.is_wide()) {
            self.ahead = None;
            return 0;
        }
        let ahead = self.ahead.get_or_insert_default();
        ahead.fill(&self.store.leaves[0], features, &samples[..count * features]);
        ahead.fill_values(if is_small { self.bank.forms() } else { &[] });
        count
    }
}
