//! `max_centers`: which centre goes when the dictionary is over its budget.
//!
//! A centre's significance is the size of its coefficients when it was last used (as a sample's
//! nearest or new centre), faded by the time since. The time scale follows the stream: it is a
//! multiple of the usual wait between two uses of a centre. So a stationary stream loses its
//! smallest centres, and a drifting one loses those that it has left behind.

use super::bucket::COEFFICIENTS;
use super::store::{Slot, Store};
use crate::simd::*;

/// Long, because keeping a centre that was left behind costs only a small one, which its neighbour
/// nearly replaces, while inputs that come round again need it.
const HORIZON: f64 = 256.0;
/// A power of two, so that rescaling changes no comparison.
const RESCALE_AT: f64 = (1u128 << 127) as f64;

/// Two columns of notes follow the coefficients.
pub(super) const COLUMNS: usize = 2;
pub(crate) const SIGNIFICANCE: usize = 0;
pub(crate) const LAST_USED: usize = 1;

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    /// Samples so far.
    pub now: f64,
    /// The running mean of the time for which a sample's nearest centre had been unused.
    pub usual_wait: f64,
    /// Significance fades by a factor of e in this many usual waits.
    pub horizon: f64,
    /// The worth of a use now. It grows, which fades all earlier uses at no cost.
    pub weight: f64,
    /// The first column of notes.
    notes: usize,
    /// For each leaf, a lower bound on the significance of its centres. Missing ones are 0.
    floors: Vec<f64>,
    pub(super) scratch: Vec<f64>,
}

impl Budget {
    pub(super) fn new(notes: usize) -> Self {
        Self {
            now: 0.0,
            usual_wait: 1.0,
            horizon: HORIZON,
            weight: 1.0,
            notes,
            floors: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Forgets what is known of a leaf, or of all leaves, after centres have moved.
    pub(super) fn forget(&mut self, leaf: Option<usize>) {
        match leaf {
            Some(leaf) => self.lower_floor(leaf, 0.0),
            None => self.floors.clear(),
        }
    }

    fn lower_floor(&mut self, leaf: usize, significance: f64) {
        if let Some(floor) = self.floors.get_mut(leaf) {
            *floor = floor.min(significance);
        }
    }

    /// Records one sample's use of its `nearest` centre and of the centre `added` for it, and returns
    /// the centre that must go if there are now more than `limit`.
    pub(super) fn record(
        &mut self,
        store: &mut Store,
        limit: usize,
        [nearest, added]: [Option<Slot>; 2],
    ) -> Option<Slot> {
        if let Some(nearest) = nearest {
            let wait = self.now - store.value(self.notes + LAST_USED, nearest);
            self.usual_wait += (wait - self.usual_wait) / limit as f64;
        }
        self.weight *= 1.0 + 1.0 / (self.horizon * self.usual_wait);
        if let Some(slot) = nearest {
            let significance = self.note_use(store, slot);
            self.lower_floor(slot.leaf, significance);
        }
        if let Some(slot) = added {
            self.note_use(store, slot);
        }
        self.now += 1.0;
        if self.weight > RESCALE_AT {
            self.rescale(store);
        }
        let weakest = (store.len > limit).then(|| self.weakest(store, added));
        if let Some(slot) = added.filter(|_| weakest != added) {
            self.lower_floor(slot.leaf, store.value(self.notes + SIGNIFICANCE, slot));
        }
        weakest
    }

    /// Returns the centre's new significance.
    #[inline(always)]
    fn note_use(&self, store: &mut Store, slot: Slot) -> f64 {
        let size: f64 = (COEFFICIENTS..self.notes).map(|column| store.value(column, slot).abs()).sum();
        // Finite, because `weakest` marks the leaves that it has opened with infinity.
        let significance = (self.weight * size).min(f64::MAX);
        *store.value_mut(self.notes + SIGNIFICANCE, slot) = significance;
        *store.value_mut(self.notes + LAST_USED, slot) = self.now;
        significance
    }

    #[cold]
    fn rescale(&mut self, store: &mut Store) {
        for leaf in &mut store.leaves {
            for value in numbers_mut(leaf.column_mut(self.notes + SIGNIFICANCE)) {
                *value = flush(*value / RESCALE_AT);
            }
        }
        self.weight /= RESCALE_AT;
        self.forget(None);
    }

    /// The least significant centre; the oldest of them, if several are.
    ///
    /// On a steady stream that is mostly the one just `added`. The floors leave it out, so that they
    /// can show this without a search.
    fn weakest(&mut self, store: &Store, added: Option<Slot>) -> Slot {
        let column = self.notes + SIGNIFICANCE;
        self.floors.resize(store.leaves.len(), 0.0);
        let mut best = added.map(|slot| (store.value(column, slot), slot));
        // Leaves are opened in order of their floors, until no other can hold a weaker centre.
        self.scratch.clear();
        while let Some(leaf) = first_least(&self.floors)
            && self.floors[leaf] <= best.map_or(f64::MAX, |(least, _)| least)
        {
            let len = store.leaves[leaf].len() - usize::from(added.is_some_and(|slot| slot.leaf == leaf));
            let values = &numbers(store.leaves[leaf].column(column))[..len];
            self.floors[leaf] = f64::INFINITY;
            if let Some(index) = first_least(values) {
                let (least, slot) = (values[index], Slot { leaf, index });
                if best.is_none_or(|(value, other)| (least, store.birth(slot)) < (value, store.birth(other)))
                {
                    best = Some((least, slot));
                }
                self.scratch.extend([leaf as f64, least]);
            }
        }
        for &[leaf, least] in self.scratch.as_chunks().0 {
            self.floors[leaf as usize] = least;
        }
        best.map_or_else(|| store.any_slot(), |(_, slot)| slot)
    }
}
