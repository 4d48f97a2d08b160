//! The end of a step, which alone may move centres: eviction, splits and changes of layout.

use super::expansion::Dictionary;
use super::probes::Probes;
use super::spec::Upkeep;
use super::store::{Nearest, Slot};
use crate::error::sound;
use crate::simd::flush;

/// A centre that must go, to keep to the budget.
#[derive(Clone, Copy)]
pub(crate) struct Eviction {
    pub slot: Slot,
    /// Whether any probes have followed it, and must follow its going.
    pub is_followed: bool,
    /// Its nearest centre, if that is known and will not move.
    neighbor: Option<Slot>,
}

impl Dictionary {
    /// Ends the step for the sample `x`: keeps to the budget, and lets the layout follow the stream.
    #[inline(always)]
    pub fn tidy(&mut self, x: &[f64], nearest: Nearest, added: Option<Slot>) {
        let eviction = self.record_use(nearest, added);
        self.tidy_after(x, added, eviction, None);
    }

    /// The first half of [`tidy`](Self::tidy), which moves nothing. It finds any centre that must go.
    #[inline(always)]
    pub fn record_use(&mut self, nearest: Nearest, added: Option<Slot>) -> Option<Eviction> {
        let nearest = nearest.squared.is_finite().then_some(nearest.slot);
        let slot = self.budget.as_mut()?.record(&mut self.store, self.spec.max_centers?, [nearest, added])?;
        Some(Eviction { slot, is_followed: true, neighbor: nearest.filter(|_| added == Some(slot)) })
    }

    /// The second half. It keeps any `probes` up to date.
    #[inline(always)]
    pub fn tidy_after(
        &mut self,
        x: &[f64],
        added: Option<Slot>,
        eviction: Option<Eviction>,
        probes: Option<&mut Probes>,
    ) {
        let Upkeep::Automatic { layout, .. } = self.spec.upkeep else { return };
        if let Some(eviction) = eviction
            && let Some(mut budget) = self.budget.take()
        {
            self.evict(eviction, &mut budget.scratch, probes);
            self.budget = Some(budget);
        }
        let split = if let Some(slot) = added { self.store.split_if_full(slot.leaf) } else { None };
        let has_moved = self.monitor.count(&mut self.store, layout, self.reach, x);
        if has_moved {
            self.ahead = None;
        }
        if let Some(budget) = &mut self.budget
            && (has_moved || split.is_some())
        {
            budget.forget(split.filter(|_| !has_moved));
        }
    }

    /// For how many samples that add no centre [`tidy`](Self::tidy) would only count.
    #[inline(always)]
    pub(super) fn samples_before_upkeep(&self) -> usize {
        if self.budget.is_some() { 0 } else { self.monitor.samples_before_review() }
    }

    /// Removes a centre, and projects its part of the function onto its nearest neighbour.
    fn evict(&mut self, eviction: Eviction, scratch: &mut Vec<f64>, mut probes: Option<&mut Probes>) {
        let Eviction { slot, is_followed, neighbor } = eviction;
        scratch.clear();
        scratch.extend(self.center(slot).coordinates());
        scratch.extend(self.coefficients(slot));
        let (center, coefficients) = scratch.split_at(self.store.features);

        if is_followed && let Some(probes) = &mut probes {
            probes.follow(self, slot, false, coefficients.iter().map(|coefficient| -coefficient));
            probes.follow_removal(slot);
        }
        self.remove(slot);
        let neighbor = neighbor.unwrap_or_else(|| self.search(center).slot);
        for (m, coefficients) in coefficients.chunks_exact(self.spec.shape.outputs).enumerate() {
            let own = self.bank.own(m, self.center(neighbor));
            let share = self.bank.between(m, center, self.center(neighbor)) / own;
            let steps = coefficients.iter().map(|coefficient| flush(share * coefficient));
            // A kernel of the dot product can make the share 0/0 or huge; then nothing is handed on.
            if steps.clone().all(|step| sound(step).is_ok()) {
                self.add(neighbor, m, steps.clone());
                if let Some(probes) = &mut probes {
                    probes.follow(self, neighbor, false, steps);
                }
            }
        }
    }
}
