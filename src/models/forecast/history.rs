//! The latest steps of a series, from which its structure is chosen.

use crate::data::Ring;
use crate::error::Result;

/// Long enough for three cycles of a period of 2700.
pub(crate) const CAPACITY: usize = 8192;

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    /// What was observed, or the forecast that bridged a gap.
    pub value: f64,
    pub is_observed: bool,
    pub exog: &'a [f64],
}

#[derive(Clone, Debug)]
pub(crate) struct History(pub Ring);

impl History {
    pub fn new(exog: usize) -> Self {
        Self(Ring::new(2 + exog))
    }

    pub fn reserve(&mut self) -> Result<()> {
        self.0.reserve(CAPACITY)
    }

    pub fn push(&mut self, step: Step) {
        self.0.push(CAPACITY, &[&[step.value, step.is_observed.into()], step.exog]);
    }

    pub fn steps(&self) -> Vec<Step<'_>> {
        self.0.rows().map(|row| Step { value: row[0], is_observed: row[1] != 0.0, exog: &row[2..] }).collect()
    }
}
