//! Centres and their coefficients: the function `f(u) = Σ_j Σ_m h_jm k_m(c_j, u)` that a kernel
//! filter learns.
//!
//! A filter's step is a [`scan`](Dictionary::scan) or an [`evaluate`](Dictionary::evaluate), then
//! its edits, and then [`tidy`](Dictionary::tidy), which alone may move centres.
//!
//! A tree skips the centres whose kernel value is below [`NEGLIGIBLE`]. That changes a prediction
//! by less than `2^-53 Σ|h_jm|`, which is the bound on rounding the terms of a sum of that size.

mod ahead;
mod bucket;
mod budget;
mod flat;
mod layout;
mod probes;
mod quantizer;
mod saved;
mod scan;
mod shrink;
mod store;
#[cfg(test)]
mod tests;
mod totals;
mod tree;

use ahead::{Ahead, Known};
use budget::Budget;
pub use layout::Layout;
use layout::Referee;
use ndarray::Array2;
pub(crate) use probes::{Probes, TILE};
pub use quantizer::Quantizer;
pub(crate) use scan::Scan;
use scan::{Scanner, Trail};
use serde::{Deserialize, Serialize};
use store::Store;
pub(crate) use store::{Nearest, Slot};

use crate::batch::{Shape, zeros};
use crate::error::Result;
use crate::kernel::{Bank, Form, Kernel, Measure, Member};
use crate::simd::*;
use crate::threads;

/// Kernel values below this are lost to rounding beside a value of 1.
pub(crate) const NEGLIGIBLE: f64 = f64::EPSILON / 2.0;

/// The first column of coefficients. There is one for each kernel and output.
const COEFFICIENTS: usize = bucket::BIRTH + 1;

/// What is fixed when a dictionary is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub kernels: Vec<Kernel>,
    pub shape: Shape,
    pub max_centers: Option<usize>,
    pub upkeep: Upkeep,
}

/// Who arranges and removes the centres.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Upkeep {
    /// The dictionary keeps to the budget, and may skip kernel values below `floor`.
    Automatic { layout: Layout, floor: f64 },
    /// The filter does, so the dictionary stays flat. It has one spare column.
    Manual,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "saved::Saved")]
pub(crate) struct Dictionary {
    spec: Spec,
    bank: Bank,
    /// The squared distance beyond which every kernel is negligible.
    reach: f64,
    store: Store,
    referee: Referee,
    budget: Option<Box<Budget>>,
    trail: Trail,
    ahead: Option<Box<Ahead>>,
}

thread_local! {
    /// The buffers of predictions, which may not touch the dictionary's own.
    static TRAIL: std::cell::RefCell<Trail> = Default::default();
}

impl Dictionary {
    pub fn new(spec: Spec) -> Result<Self> {
        let bank = Bank::new(&spec.kernels, spec.shape.features)?;
        let (reach, budget) = match spec.upkeep {
            Upkeep::Automatic { floor, .. } => (
                spec.kernels.iter().map(|kernel| kernel.reach(floor)).fold(0.0, f64::max),
                spec.max_centers.map(|_| Box::new(Budget::new())),
            ),
            Upkeep::Manual => (f64::INFINITY, None),
        };
        let store = Store::new(spec.shape.features, spec.columns());
        Ok(Self {
            spec,
            bank,
            reach: reach * reach,
            store,
            referee: Referee::new(),
            budget,
            trail: Trail::default(),
            ahead: None,
        })
    }

    #[inline(always)]
    pub fn bank(&self) -> &Bank {
        &self.bank
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.store.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn is_tree(&self) -> bool {
        self.store.tree.is_some()
    }

    /// Roughly the nanoseconds that one scan takes. Only the cutting of work depends on it.
    pub fn cost(&self) -> usize {
        let visited = if self.is_tree() { self.referee.usual_work() } else { self.len() };
        10 + visited * (self.store.features + self.bank.len() * (6 + self.spec.shape.outputs)) / 48
    }

    /// The centres, one to a row, oldest first.
    pub fn centers(&self) -> Result<Array2<f64>> {
        self.table(self.store.features, |slot| self.center(slot).coordinates())
    }

    /// The [`coefficients`](Self::coefficients) of each centre, oldest first.
    pub fn coefficient_table(&self) -> Result<Array2<f64>> {
        self.table(self.notes_column() - COEFFICIENTS, |slot| self.coefficients(slot))
    }

    fn table<I: Iterator<Item = f64>>(&self, width: usize, row: impl Fn(Slot) -> I) -> Result<Array2<f64>> {
        let mut table = zeros(self.len(), width)?;
        let values = self.store.slots()?.into_iter().flat_map(row);
        table.iter_mut().zip(values).for_each(|(cell, value)| *cell = value);
        Ok(table)
    }

    #[inline(always)]
    pub fn center(&self, slot: Slot) -> Member<'_> {
        self.store.center(slot)
    }

    /// A centre's coefficients: for each kernel, for each output.
    pub fn coefficients(&self, slot: Slot) -> impl Iterator<Item = f64> + Clone {
        (COEFFICIENTS..self.notes_column()).map(move |column| self.store.value(column, slot))
    }

    #[inline(always)]
    fn coefficient_column(&self, kernel: usize, output: usize) -> usize {
        COEFFICIENTS + kernel * self.spec.shape.outputs + output
    }

    /// The first column after the coefficients.
    #[inline(always)]
    fn notes_column(&self) -> usize {
        self.coefficient_column(self.bank.len(), 0)
    }

    /// Finds the nearest centre, without predicting.
    pub fn search(&mut self, x: &[f64]) -> Nearest {
        let mut nearest = Nearest::NONE;
        self.referee.charge(self.store.search(x, &mut nearest, &mut self.trail.squared));
        nearest
    }

    /// The slot of the centre at `center`, which was at `hint`; or of its nearest, if it has gone.
    pub fn locate(&mut self, center: &[f64], hint: Slot) -> Slot {
        let exists = self.store.leaves.get(hint.leaf).is_some_and(|leaf| hint.index < leaf.len());
        if exists && self.center(hint).coordinates().eq(center.iter().copied()) {
            return hint;
        }
        // Not charged to the tree, or the layout would depend on whether the hints had been saved.
        let mut nearest = Nearest::NONE;
        self.store.search(center, &mut nearest, &mut self.trail.squared);
        nearest.slot
    }

    /// The sum over the kernels of `k(x, x)²`: the energy that `x` adds by becoming a centre.
    pub fn own_energy(&self, x: &[f64]) -> f64 {
        (0..self.bank.len()).map(|m| self.bank.own(m, x).powi(2)).sum()
    }

    /// The function that kernel `m` makes alone.
    pub fn part(&self, m: usize) -> Result<Self> {
        let (kernels, outputs) = (vec![self.spec.kernels[m].clone()], self.spec.shape.outputs);
        let mut part = Self::new(Spec { kernels, max_centers: None, upkeep: Upkeep::Manual, ..self.spec })?;
        for slot in self.store.slots()? {
            let copy = part.push(&self.center(slot).coordinates().collect::<Vec<_>>(), Nearest::NONE)?;
            part.add(copy, 0, self.coefficients(slot).skip(m * outputs).take(outputs));
        }
        Ok(part)
    }

    /// The greatest normalised kernel value between `x` and a centre. `peak` gives the greatest
    /// plain value, which is the same thing for most kernels.
    pub fn coherence(&self, x: &[f64], peak: impl FnOnce() -> f64) -> f64 {
        if self.bank.is_normalised() { peak() } else { self.bank.coherence(self.store.blocks(), x) }
    }

    /// The coherence of `x` under a single kernel, given its nearest centre.
    pub fn coherence_beside(&self, x: &[f64], nearest: Nearest) -> f64 {
        match self.bank.forms()[0] {
            Form { measure: Measure::Squared, profile, .. } => {
                dispatch!(|simd| profile.of(Wide::<_, 1>::splat(simd, nearest.squared)).0[0][0])
            }
            _ => self.bank.coherence(self.store.blocks(), x),
        }
    }

    /// Predicts at `x`, and finds its nearest centre.
    #[inline(always)]
    pub fn scan(&mut self, x: &[f64], prediction: &mut [f64]) -> Nearest {
        match prediction.len() {
            1 => self.scan_own_trail::<false>(x, true, prediction).nearest,
            _ => self.scan_own_trail::<true>(x, true, prediction).nearest,
        }
    }

    /// Predicts at `x`, and keeps the kernel values for [`descend`](Self::descend). The nearest
    /// centre is found if the filter `wants_nearest` or the upkeep needs it.
    #[inline(always)]
    pub fn evaluate(&mut self, x: &[f64], wants_nearest: bool, prediction: &mut [f64]) -> Scan {
        self.scan_own_trail::<true>(x, wants_nearest || self.is_tree() || self.budget.is_some(), prediction)
    }

    #[inline(always)]
    fn scan_own_trail<const KEEP: bool>(
        &mut self,
        x: &[f64],
        wants_nearest: bool,
        prediction: &mut [f64],
    ) -> Scan {
        let known = match &mut self.ahead {
            Some(ahead) if self.store.tree.is_none() => ahead.next(self.store.len),
            _ => Known::default(),
        };
        let scanner =
            Scanner { store: &self.store, bank: &self.bank, reach: self.reach, wants_nearest, known };
        let scan = scanner.scan::<KEEP>(x, &mut self.trail, prediction);
        self.referee.charge(scan.work);
        scan
    }

    /// Predicts at each of the `rows`.
    pub fn predict(&self, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        let Shape { features, outputs } = self.spec.shape;
        let n = predictions.len() / outputs;
        if !self.is_tree() && n >= LANES {
            let mut probes = Probes::new(self.spec.shape, n)?;
            probes.load(self, rows);
            probes.read(predictions);
            return Ok(());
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
            TRAIL.with_borrow_mut(|trail| {
                for (x, prediction) in rows.zip(predictions.chunks_exact_mut(outputs)) {
                    match outputs {
                        1 => scanner.scan::<false>(x, trail, prediction),
                        _ => scanner.scan::<true>(x, trail, prediction),
                    };
                }
            });
        });
        Ok(())
    }

    /// Adds a centre, with zero coefficients, beside the `nearest` one that the scan found.
    pub fn push(&mut self, x: &[f64], nearest: Nearest) -> Result<Slot> {
        self.store.push(x, self.store.home(x, nearest))
    }

    pub fn remove(&mut self, slot: Slot) {
        self.store.remove(slot);
        if let Some(ahead) = &mut self.ahead {
            ahead.follow_removal(slot.index);
        }
    }

    /// Adds one step for each output to a centre's coefficients for kernel `m`.
    #[inline(always)]
    pub fn add(&mut self, slot: Slot, m: usize, steps: impl Iterator<Item = f64>) {
        let first = self.coefficient_column(m, 0);
        for (output, step) in steps.enumerate() {
            *self.store.value_mut(first + output, slot) += step;
        }
    }

    /// [`descend`](Self::descend), with `x` as a new centre too.
    pub fn admit_and_descend(
        &mut self,
        x: &[f64],
        nearest: Nearest,
        steps: impl Iterator<Item = f64> + Clone,
    ) -> Result<Slot> {
        let leaf = self.store.home(x, nearest);
        self.store.leaves[leaf].reserve_one()?;
        self.descend(steps.clone());
        let slot = self.store.push(x, leaf)?;
        for m in 0..self.bank.len() {
            let own = self.bank.own(m, x);
            self.add(slot, m, steps.clone().map(|step| step * own));
        }
        Ok(slot)
    }

    /// Ends the step for the sample `x`: keeps to the budget, and lets the layout follow the stream.
    #[inline(always)]
    pub fn tidy(&mut self, x: &[f64], nearest: Nearest, added: Option<Slot>, probes: Option<&mut Probes>) {
        let Upkeep::Automatic { layout, .. } = self.spec.upkeep else { return };
        if let Some(limit) = self.spec.max_centers
            && let Some(mut budget) = self.budget.take()
        {
            budget.account(self, limit, [nearest.squared.is_finite().then_some(nearest.slot), added], probes);
            self.budget = Some(budget);
        }
        let split = added.and_then(|slot| self.store.split_if_full(slot.leaf));
        let has_moved = self.referee.count(&mut self.store, layout, self.reach, x);
        if has_moved {
            self.ahead = None;
        }
        if let Some(budget) = &mut self.budget
            && (has_moved || split.is_some())
        {
            budget.forget(split.filter(|_| !has_moved));
        }
    }
}

impl Spec {
    fn columns(&self) -> usize {
        let notes = match self.upkeep {
            Upkeep::Automatic { .. } => self.max_centers.map_or(0, |_| budget::COLUMNS),
            Upkeep::Manual => 1,
        };
        COEFFICIENTS + self.kernels.len() * self.shape.outputs + notes
    }

    /// The length by which default distances are measured: the first kernel's least width.
    pub fn width(&self) -> f64 {
        self.kernels[0].widths().iter().copied().reduce(f64::min).unwrap_or(1.0)
    }
}
