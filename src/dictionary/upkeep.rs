//! The end of a step, which alone may move centres: eviction, splits and changes of layout.

use super::budget::Budget;
use super::expansion::Dictionary;
use super::probes::Probes;
use super::spec::Upkeep;
use super::store::{Nearest, Slot};
use crate::error::sound;
use crate::simd::flush;

impl Dictionary {
    /// Ends the step for the sample `x`: keeps to the budget, and lets the layout follow the stream.
    #[inline(always)]
    pub fn tidy(&mut self, x: &[f64], nearest: Nearest, added: Option<Slot>, probes: Option<&mut Probes>) {
        let Upkeep::Automatic { layout, .. } = self.spec.upkeep else { return };
        if let Some(limit) = self.spec.max_centers
            && let Some(mut budget) = self.budget.take()
        {
            self.keep_budget(
                &mut budget,
                limit,
                [nearest.squared.is_finite().then_some(nearest.slot), added],
                probes,
            );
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

    /// Records the centres that a sample `used`, its nearest and its new one, and evicts the
    /// weakest if that went over `limit`.
    fn keep_budget(
        &mut self,
        budget: &mut Budget,
        limit: usize,
        used: [Option<Slot>; 2],
        probes: Option<&mut Probes>,
    ) {
        budget.record(&mut self.store, limit, used);
        if self.len() > limit {
            let weakest = budget.weakest(&self.store);
            // A centre that goes as it came has a known neighbour, which does not move.
            let [nearest, added] = used;
            self.evict(weakest, nearest.filter(|_| added == Some(weakest)), &mut budget.scratch, probes);
        }
    }

    /// Removes a centre, and projects its part of the function onto its nearest `neighbor`.
    fn evict(
        &mut self,
        slot: Slot,
        neighbor: Option<Slot>,
        scratch: &mut Vec<f64>,
        mut probes: Option<&mut Probes>,
    ) {
        scratch.clear();
        scratch.extend(self.center(slot).coordinates().chain(self.coefficients(slot)));
        let (center, coefficients) = scratch.split_at(self.store.features);

        if let Some(probes) = &mut probes {
            probes.follow(self, slot, false, coefficients.iter().map(|coefficient| -coefficient));
        }
        self.remove(slot);
        if let Some(probes) = &mut probes {
            probes.follow_removal(slot);
        }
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
