//! Kernel ridge regression on a changing set of centres: `(G + diag(ridges)) a = targets`.

use super::basis::{Basis, LEAST_RIDGE};
use super::state::{Function, State};
use crate::data::Sample;
use crate::dictionary::{Slot, Spec};
use crate::error::Result;

/// The solution is rebuilt after this many changes for each centre, at about 1% of their cost.
const REFRESH_AFTER: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Ridge {
    pub basis: Basis,
    pub entries: Vec<Entry>,
    /// For each centre, for each output.
    pub targets: Vec<f64>,
    /// Samples so far, and how many there had been at the last rebuilding.
    pub now: f64,
    pub refreshed: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub ridge: f64,
    /// The samples whose mean is the centre's target, and when the last of them came.
    pub count: f64,
    pub last_used: f64,
}

impl Ridge {
    /// A step in which every sample becomes a centre. Over the budget, `dropped` chooses which goes.
    pub fn step_in_window(
        &mut self,
        sample: &mut Sample,
        regularization: f64,
        dropped: impl FnOnce(&mut Basis) -> usize,
    ) -> Result<()> {
        let (own, _) = self.basis.evaluate(sample, false)?;
        self.append(sample, own, regularization)?;
        if self.basis.is_over_budget() {
            let index = dropped(&mut self.basis);
            self.remove(index);
        }
        self.finish();
        Ok(())
    }

    /// Makes the sample just evaluated a centre, given its `k(u, u)`.
    pub fn append(&mut self, sample: &Sample, own: f64, ridge: f64) -> Result<()> {
        let ridge = ridge.max(LEAST_RIDGE * own);
        let pivot = (own - self.basis.project()).max(0.0) + ridge;
        self.targets.try_reserve(sample.y.len())?;
        self.basis.interpolate(sample, pivot)?;
        self.entries.push(Entry { ridge, count: 1.0, last_used: self.now });
        self.targets.extend_from_slice(sample.y);
        Ok(())
    }

    /// Averages `y` into a centre's target, whose ridge becomes `regularization / count`.
    pub fn merge(&mut self, index: usize, y: &[f64], regularization: f64) {
        let entry = &mut self.entries[index];
        entry.count += 1.0;
        entry.last_used = self.now;
        let dictionary = &self.basis.dictionary;
        let least = LEAST_RIDGE * dictionary.bank().own(0, dictionary.center(Slot::flat(index)));
        let lowered =
            self.basis.lower_ridge(index, (entry.ridge - least.max(regularization / entry.count)).max(0.0));
        entry.ridge -= lowered;
        for (output, (mean, y)) in self.targets[index * y.len()..].iter_mut().zip(y).enumerate() {
            let shift = (y - *mean) / entry.count;
            *mean += shift;
            let step = shift + lowered * self.basis.dictionary.coefficient(index, output);
            self.basis.dictionary.step_output_along(output, step, self.basis.b.lanes());
        }
    }

    pub fn remove(&mut self, index: usize) {
        let outputs = self.targets.len() / self.entries.len();
        self.basis.remove(index);
        self.entries.remove(index);
        self.targets.drain(index * outputs..(index + 1) * outputs);
    }

    /// Ends a step. Now and then it solves afresh, so that rounding errors cannot pile up.
    pub fn finish(&mut self) {
        self.now += 1.0;
        if self.now - self.refreshed >= (REFRESH_AFTER * (self.basis.len() + 16)) as f64 {
            self.refreshed = self.now;
            if let Ok(basis) = self.solve_afresh() {
                self.basis = basis;
            }
        }
    }

    fn solve_afresh(&self) -> Result<Basis> {
        let dictionary = &self.basis.dictionary;
        let outputs = dictionary.spec().shape.outputs;
        let mut fresh = Self::new(dictionary.spec().clone())?;
        let mut prediction = vec![0.0; outputs];
        for (index, (entry, y)) in self.entries.iter().zip(self.targets.chunks_exact(outputs)).enumerate() {
            let x: Vec<_> = dictionary.center(Slot::flat(index)).coordinates().collect();
            let mut sample = Sample { x: &x, y, prediction: &mut prediction };
            let (own, _) = fresh.basis.evaluate(&mut sample, false)?;
            fresh.append(&sample, own, entry.ridge)?;
        }
        Ok(fresh.basis)
    }
}

impl State for Ridge {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self {
            basis: Basis::new(spec)?,
            entries: Vec::new(),
            targets: Vec::new(),
            now: 0.0,
            refreshed: 0.0,
        })
    }

    fn function(&self) -> Function<'_> {
        self.basis.function()
    }

    fn cost(&self) -> usize {
        self.basis.cost()
    }
}
