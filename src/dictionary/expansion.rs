//! The dictionary itself: reading it, scanning it and editing it.

use ndarray::Array2;

use super::ahead::{Ahead, Known};
use super::bucket::COEFFICIENTS;
use super::budget::{self, Budget};
use super::layout::LayoutMonitor;
use super::scan::{Scan, ScanBuffers, Scanner, visited};
use super::spec::{Spec, Upkeep};
use super::store::{Nearest, Slot, Store};
use crate::data::zeros;
use crate::error::Result;
use crate::kernel::{Bank, Form, Measure, Member};
use crate::simd::*;

#[derive(Clone, Debug)]
pub(crate) struct Dictionary {
    pub(super) spec: Spec,
    pub(super) bank: Bank,
    /// The squared distance beyond which every kernel is negligible.
    pub(super) reach: f64,
    pub(super) store: Store,
    pub monitor: LayoutMonitor,
    pub budget: Option<Box<Budget>>,
    pub(super) buffers: ScanBuffers,
    pub(super) ahead: Option<Box<Ahead>>,
}

impl Dictionary {
    pub fn new(spec: Spec) -> Result<Self> {
        let bank = Bank::new(&spec.kernels, spec.shape.features)?;
        let (reach, budget) = match spec.upkeep {
            Upkeep::Automatic { floor, .. } => (
                spec.kernels.iter().map(|kernel| kernel.reach(floor)).fold(0.0, f64::max),
                spec.max_centers.map(|_| Box::new(Budget::new(spec.columns() - budget::COLUMNS))),
            ),
            Upkeep::Manual => (f64::INFINITY, None),
        };
        let store = Store::new(spec.shape.features, spec.columns());
        Ok(Self {
            spec,
            bank,
            reach: reach * reach,
            store,
            monitor: LayoutMonitor::new(),
            budget,
            buffers: ScanBuffers::default(),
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
        let visited = if self.is_tree() { self.monitor.usual_work() } else { self.len() };
        10 + visited * (self.store.features + self.bank.len() * (6 + self.spec.shape.outputs)) / 48
    }

    /// Starts loading what a step reads before it comes to the centres.
    pub fn prefetch_headers(&self) {
        prefetch_all(&self.store.leaves[0]);
        prefetch_all(self.bank.forms());
        self.budget.as_deref().inspect(|&budget| prefetch_all(budget));
    }

    /// Starts loading the first centres. It waits for the [headers](Self::prefetch_headers).
    pub fn prefetch_centers(&self) {
        self.store.leaves[0].prefetch_start();
    }

    /// Every centre's slot, oldest first.
    pub fn slots(&self) -> Result<Vec<Slot>> {
        self.store.slots()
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
        let values = self.slots()?.into_iter().flat_map(row);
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
    pub(super) fn notes_column(&self) -> usize {
        self.coefficient_column(self.bank.len(), 0)
    }

    /// Finds the nearest centre, without predicting.
    pub fn search(&mut self, x: &[f64]) -> Nearest {
        let mut nearest = Nearest::NONE;
        self.monitor.charge(self.store.search(x, &mut nearest, &mut self.buffers.squared));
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
        self.store.search(center, &mut nearest, &mut self.buffers.squared);
        nearest.slot
    }

    /// The sum over the kernels of `k(x, x)²`: the energy that `x` adds by becoming a centre.
    pub fn own_energy(&self, x: &[f64]) -> f64 {
        (0..self.bank.len()).map(|m| self.bank.own(m, x).powi(2)).sum()
    }

    /// The function that kernel `m` makes alone.
    pub fn part(&self, m: usize) -> Result<Self> {
        let kernels = vec![self.spec.kernels[m].clone()];
        let outputs = self.spec.shape.outputs;
        let mut part = Self::new(Spec { kernels, max_centers: None, upkeep: Upkeep::Manual, ..self.spec })?;
        for slot in self.slots()? {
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
            1 => self.scan_for_learning::<false>(x, true, prediction).nearest,
            _ => self.scan_for_learning::<true>(x, true, prediction).nearest,
        }
    }

    /// Predicts at `x`, and keeps the kernel values for [`descend`](Self::descend). The nearest
    /// centre is found if the filter `wants_nearest` or the upkeep needs it.
    #[inline(always)]
    pub fn evaluate(&mut self, x: &[f64], wants_nearest: bool, prediction: &mut [f64]) -> Scan {
        self.scan_for_learning::<true>(
            x,
            wants_nearest || self.is_tree() || self.budget.is_some(),
            prediction,
        )
    }

    #[inline(always)]
    fn scan_for_learning<const KEEP: bool>(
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
        let scan = scanner.scan::<KEEP>(x, &mut self.buffers, prediction);
        self.monitor.charge(scan.work);
        scan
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

    /// Adds to every coefficient its kernel value from the last [`evaluate`](Self::evaluate), times
    /// the step of its output. No centre may have come or gone since.
    #[inline(always)]
    pub fn descend(&mut self, steps: impl Iterator<Item = f64>) {
        for (output, step) in steps.enumerate() {
            self.descend_output(output, step);
        }
    }

    #[inline(always)]
    fn descend_output(&mut self, output: usize, step: f64) {
        dispatch!(|simd| {
            let outputs = self.spec.shape.outputs;
            let mut kept = &self.buffers.values[..];
            for m in 0..self.bank.len() {
                for &leaf in visited(&self.buffers.leaves, &self.store) {
                    let column =
                        self.store.leaves[leaf as usize].column_mut(COEFFICIENTS + m * outputs + output);
                    add_lanes(simd, column, step, kept);
                    kept = &kept[column.len()..];
                }
            }
        });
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
}
