//! A self-tuning model with the history of the stretch of stream that it has learned.

use super::Query;
use crate::data::Batch;
use crate::error::Result;
use crate::stats::{History, PERIOD};

/// A model that takes its scales and settings from a [`History`].
pub(crate) trait Tuned: Sized {
    /// The most rows between two reviews: a multiple of [`PERIOD`].
    const STRIDE: u64;
    /// Whether a few rows far from the others can take the place of what it knows.
    const IS_DISPLACEABLE: bool;

    /// A model like this one, for a stream that begins with `history`.
    fn restarted(&self, history: &History) -> Result<Self>;

    /// Predicts and learns some leading rows, which `history` does not have yet, and returns how many.
    /// A row with a strange target comes alone.
    fn learn(&mut self, history: &History, batch: &mut Batch) -> Result<usize>;

    /// Does a bounded amount of tuning, and tells whether more is waiting.
    fn review(&mut self, history: &History) -> bool;

    fn predict(
        &self,
        history: &History,
        query: Query,
        rows: &[f64],
        means: &mut [f64],
        deviations: Option<&mut [f64]>,
    ) -> Result<()>;
}

#[derive(Clone, Debug)]
pub(crate) struct Regime<M> {
    pub model: M,
    pub history: History,
    /// The length of the history at the next review.
    pub due: u64,
    /// For each output, the sum of the errors' sizes in the present period and in the one before.
    pub errors: Vec<f64>,
    pub last_errors: Vec<f64>,
}

impl<M: Tuned> Regime<M> {
    pub fn new(model: M, history: History) -> Self {
        let errors = vec![0.0; history.shape.outputs];
        Self { model, due: history.len + 1, history, last_errors: errors.clone(), errors }
    }

    /// A regime that begins with the last `rows` of this one.
    pub fn restarted(&self, rows: usize) -> Result<Self> {
        let history = self.history.tail(rows)?;
        let mut regime = Self::new(self.model.restarted(&history)?, history);
        regime.review();
        Ok(regime)
    }

    pub fn is_due(&self) -> bool {
        self.history.len >= self.due
    }

    /// Brings the next review forward to the end of the period.
    pub fn hasten(&mut self) {
        self.due = self.due.min((self.history.len + 1).next_multiple_of(PERIOD));
    }

    pub fn review(&mut self) {
        self.history.review(M::STRIDE as usize);
        let is_busy = self.model.review(&self.history);
        let len = self.history.len;
        // While the stream is young, a few rows change much.
        let stride = if is_busy { PERIOD } else { M::STRIDE }.min((len / 4).next_power_of_two());
        self.due = (len + 1).next_multiple_of(stride);
    }

    /// Learns from some leading rows through `learn`, as far as the next review, and returns how many.
    /// `observe` is told the errors of each period.
    #[inline]
    pub fn advance(
        &mut self,
        batch: &mut Batch,
        learn: impl FnOnce(&mut M, &History, &mut Batch) -> Result<usize>,
        mut observe: impl FnMut(&History, &[f64]),
    ) -> Result<usize> {
        let targets = batch.y.chunks_exact(batch.shape.outputs).take((self.due - self.history.len) as usize);
        let ordinary = targets.take_while(|y| !self.history.has_strange_target(y)).count();
        self.history.reserve(ordinary.max(1))?;
        let rows = learn(&mut self.model, &self.history, &mut batch.rows(0..ordinary.max(1)))?;
        if ordinary == 0 {
            self.hasten();
        }
        for row in 0..rows {
            let sample = batch.sample(row);
            self.history.push(sample.x, sample.y);
            self.errors.iter_mut().zip(sample.errors()).for_each(|(sum, error)| *sum += error.abs());
            if self.history.len.is_multiple_of(PERIOD) {
                std::mem::swap(&mut self.errors, &mut self.last_errors);
                self.errors.fill(0.0);
                observe(&self.history, &self.last_errors);
            }
        }
        Ok(rows)
    }

    /// Learns from every row, whatever changes there may be.
    pub fn learn_all(&mut self, batch: &mut Batch) -> Result<()> {
        let outcome = batch.advance_through(|rest| {
            let rows = self.advance(rest, M::learn, |_, _| {})?;
            if self.is_due() {
                self.review();
            }
            Ok(rows)
        });
        outcome.map_err(|(_, error)| error)
    }
}
