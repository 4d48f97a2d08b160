//! `max_centers`: which centre goes when the dictionary is over its budget.
//!
//! A centre's significance is the size of its coefficients when it was last used (as a sample's
//! nearest or new centre), faded by the time since. The time scale follows the stream: it is a
//! multiple of the usual wait between two uses of a centre. So a stationary stream loses its
//! smallest centres, and a drifting one loses those that it has left behind. The loser hands its
//! coefficients to its nearest neighbour, by projection.

use serde::{Deserialize, Serialize};

use super::{COEFFICIENTS, Dictionary, Probes, Slot};
use crate::batch::flush;
use crate::simd::*;

/// Significance fades by a factor of e in this many usual waits.
const HORIZON: f64 = 32.0;
/// A power of two, so that rescaling changes no comparison.
const RESCALE_AT: f64 = (1u128 << 127) as f64;

/// Two columns follow the coefficients.
pub(super) const COLUMNS: usize = 2;
const SIGNIFICANCE: usize = 0;
const LAST_USED: usize = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Budget {
    /// Samples so far.
    now: f64,
    /// The running mean of the time for which a sample's nearest centre had been unused.
    usual_wait: f64,
    /// The worth of a use now. It grows, which fades all earlier uses at no cost.
    weight: f64,
    /// For each leaf, a lower bound on the significance of its centres. Missing ones are 0.
    #[serde(skip)]
    floors: Vec<f64>,
    #[serde(skip)]
    scratch: Vec<f64>,
}

impl Budget {
    pub fn new() -> Self {
        Self { now: 0.0, usual_wait: 1.0, weight: 1.0, floors: Vec::new(), scratch: Vec::new() }
    }

    /// Forgets what is known of a leaf, or of all leaves, after centres have moved.
    pub fn forget(&mut self, leaf: Option<usize>) {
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

    /// Records one sample's use of its `nearest` centre and of the centre `added` for it, and
    /// evicts if that went over `limit`.
    pub fn account(
        &mut self,
        dictionary: &mut Dictionary,
        limit: usize,
        [nearest, added]: [Option<Slot>; 2],
        probes: Option<&mut Probes>,
    ) {
        let notes = dictionary.notes_column();
        if let Some(nearest) = nearest {
            let wait = self.now - dictionary.store.value(notes + LAST_USED, nearest);
            self.usual_wait += (wait - self.usual_wait) / limit as f64;
        }
        self.weight *= 1.0 + 1.0 / (HORIZON * self.usual_wait);
        for slot in [nearest, added].into_iter().flatten() {
            let size: f64 =
                (COEFFICIENTS..notes).map(|column| dictionary.store.value(column, slot).abs()).sum();
            *dictionary.store.value_mut(notes + SIGNIFICANCE, slot) = self.weight * size;
            *dictionary.store.value_mut(notes + LAST_USED, slot) = self.now;
            self.lower_floor(slot.leaf, self.weight * size);
        }
        self.now += 1.0;
        if self.weight > RESCALE_AT {
            self.rescale(dictionary);
        }
        if dictionary.len() > limit {
            self.evict(dictionary, [nearest, added], probes);
        }
    }

    #[cold]
    fn rescale(&mut self, dictionary: &mut Dictionary) {
        let column = dictionary.notes_column() + SIGNIFICANCE;
        for leaf in &mut dictionary.store.leaves {
            numbers_mut(leaf.column_mut(column))
                .iter_mut()
                .for_each(|value| *value = flush(*value / RESCALE_AT));
        }
        self.weight /= RESCALE_AT;
        self.forget(None);
    }

    /// The least significant centre; the oldest of them, if several are.
    fn weakest(&mut self, dictionary: &Dictionary) -> Slot {
        let (store, column) = (&dictionary.store, dictionary.notes_column() + SIGNIFICANCE);
        self.floors.resize(store.leaves.len(), 0.0);
        let mut best: Option<(f64, Slot)> = None;
        // Leaves are opened in order of their floors, until no other can hold a weaker centre.
        self.scratch.clear();
        while let Some(leaf) = first_least(&self.floors)
            && self.floors[leaf] <= best.map_or(f64::MAX, |(least, _)| least)
        {
            let values = &numbers(store.leaves[leaf].column(column))[..store.leaves[leaf].len()];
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

    fn evict(
        &mut self,
        dictionary: &mut Dictionary,
        [nearest, added]: [Option<Slot>; 2],
        mut probes: Option<&mut Probes>,
    ) {
        let victim = self.weakest(dictionary);
        self.scratch.clear();
        self.scratch.extend(dictionary.center(victim).coordinates().chain(dictionary.coefficients(victim)));
        let (center, estate) = self.scratch.split_at(dictionary.store.features);
        let estates = estate.chunks_exact(dictionary.spec.shape.outputs).enumerate();

        if let Some(probes) = &mut probes {
            probes.follow(dictionary, victim, false, estate.iter().map(|coefficient| -coefficient));
        }
        dictionary.remove(victim);
        if let Some(probes) = &mut probes {
            probes.follow_removal(dictionary, victim);
        }
        // A centre that goes as it came has a known neighbour, which has not moved.
        let heir =
            nearest.filter(|_| added == Some(victim)).unwrap_or_else(|| dictionary.search(center).slot);
        for (m, estate) in estates {
            let own = dictionary.bank.own(m, dictionary.center(heir));
            let share = dictionary.bank.between(m, center, dictionary.center(heir)) / own;
            let steps = estate.iter().map(|coefficient| flush(share * coefficient));
            // A kernel of the dot product can make the share 0/0 or huge; then nothing is handed on.
            if steps.clone().all(|step| crate::error::sound(step).is_ok()) {
                dictionary.add(heir, m, steps.clone());
                if let Some(probes) = &mut probes {
                    probes.follow(dictionary, heir, false, steps);
                }
            }
        }
    }
}
