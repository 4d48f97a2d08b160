//! Samples in a row, as a filter learns them.

use super::{Sample, Shape};
use crate::error::{Error, Result};

/// Consecutive samples, row after row.
pub(crate) struct Batch<'a> {
    pub shape: Shape,
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub predictions: &'a mut [f64],
}

impl Batch<'_> {
    #[inline(always)]
    pub fn of_one<'a>(sample: &'a mut Sample) -> Batch<'a> {
        let shape = Shape { features: sample.x.len(), outputs: sample.y.len() };
        Batch { shape, x: sample.x, y: sample.y, predictions: sample.prediction }
    }

    pub fn len(&self) -> usize {
        self.y.len() / self.shape.outputs
    }

    #[inline(always)]
    pub fn sample(&mut self, row: usize) -> Sample<'_> {
        let Shape { features, outputs } = self.shape;
        Sample {
            x: &self.x[row * features..][..features],
            y: &self.y[row * outputs..][..outputs],
            prediction: &mut self.predictions[row * outputs..][..outputs],
        }
    }

    pub fn rows(&mut self, rows: std::ops::Range<usize>) -> Batch<'_> {
        let Shape { features, outputs } = self.shape;
        Batch {
            shape: self.shape,
            x: &self.x[rows.start * features..rows.end * features],
            y: &self.y[rows.start * outputs..rows.end * outputs],
            predictions: &mut self.predictions[rows.start * outputs..rows.end * outputs],
        }
    }

    /// Takes up to `limit` rows one at a time, and returns how many were learned.
    #[inline(always)]
    pub fn step_through(
        &mut self,
        limit: usize,
        mut step: impl FnMut(&mut Sample) -> Result<()>,
    ) -> Result<usize> {
        let rows = self.len().min(limit);
        for row in 0..rows {
            if let Err(error) = self.sample(row).specialised(
                #[inline(always)]
                |sample| step(sample),
            ) {
                return stopped(row, error);
            }
        }
        Ok(rows)
    }

    /// Calls `advance`, which learns some leading rows, until none is left. An error comes with
    /// the number of rows learned.
    pub fn advance_through(
        &mut self,
        mut advance: impl FnMut(&mut Batch) -> Result<usize>,
    ) -> Result<(), (usize, Error)> {
        let mut done = 0;
        while done < self.len() {
            done += advance(&mut self.rows(done..self.len())).map_err(|error| (done, error))?;
        }
        Ok(())
    }
}

/// The outcome of failing after `done` rows. A failing row changes nothing, so the rows before it
/// are reported first, and the next call meets the error again.
pub(crate) fn stopped(done: usize, error: Error) -> Result<usize> {
    if done == 0 { Err(error) } else { Ok(done) }
}
