//! The latest steps of a series as they were given, and when a forecaster is fitted to them anew.

use crate::error::Result;

/// The steps that a fit takes: three cycles of a period of 2700.
pub(crate) const CAPACITY: usize = 8192;
/// The most steps between two fits.
const LONGEST_WAIT: u64 = 2048;

#[derive(Clone, Debug)]
pub(crate) struct History {
    /// The position of the first value in the stream.
    pub start: u64,
    /// NaN in a gap. The first is none.
    pub values: Vec<f64>,
    /// A row of so many `columns` for each value.
    pub exog: Vec<f64>,
    pub columns: usize,
}

impl History {
    pub fn new(start: u64, columns: usize) -> Self {
        Self { start, values: Vec::new(), exog: Vec::new(), columns }
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.exog[index * self.columns..][..self.columns]
    }

    /// Makes sure that the next [`push`](Self::push) cannot fail.
    pub fn reserve(&mut self) -> Result<()> {
        self.values.try_reserve(1)?;
        Ok(self.exog.try_reserve(self.columns)?)
    }

    pub fn push(&mut self, value: f64, exog: &[f64]) {
        self.values.push(value);
        self.exog.extend(known(exog));
    }

    /// An input's first value is taken to have held before.
    pub fn fill_column(&mut self, column: usize, value: f64) {
        self.exog.iter_mut().skip(column).step_by(self.columns).for_each(|input| *input = value);
    }

    /// Keeps so many steps. If they begin in a gap, the value before it stands in for the first.
    pub fn keep_last(&mut self, steps: usize) {
        let dropped = self.values.len().saturating_sub(steps);
        if let Some(&last) = self.values.iter().take(dropped + 1).rfind(|value| !value.is_nan()) {
            self.values[dropped] = last;
        }
        self.values.drain(..dropped);
        self.exog.drain(..dropped * self.columns);
        self.start += dropped as u64;
    }
}

/// The last age, up to this one, at which a fit falls due, if so many come in each doubling of the age.
pub(super) fn last_due(age: u64, per_doubling: u64) -> u64 {
    let wait = ((1 << age.max(1).ilog2()) / per_doubling).clamp(1, LONGEST_WAIT);
    age - age % wait
}

/// The inputs, with 0 for one that has had no value yet.
pub(crate) fn known(exog: &[f64]) -> impl Iterator<Item = f64> {
    exog.iter().map(|&input| if input.is_nan() { 0.0 } else { input })
}
