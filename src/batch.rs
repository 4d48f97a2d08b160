//! Samples and batches of them, and the checks on their values.

use std::borrow::Cow;
use std::iter::Zip;
use std::slice::Iter;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::error::{DIVERGED, Error, MAX_MAGNITUDE, Result, ensure, filled, sound};

/// The most features, and the most outputs, that a model takes.
pub const MAX_COLUMNS: usize = 100_000;

/// The numbers of inputs and of targets in one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Inputs in one sample.
    pub features: usize,
    /// Targets in one sample.
    pub outputs: usize,
}

impl Shape {
    pub(crate) fn check(self) -> Result<()> {
        check_width("X", self.features)?;
        check_width("y", self.outputs)
    }
}

/// One input and its targets, with the place for the prediction made before learning from them.
pub(crate) struct Sample<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub prediction: &'a mut [f64],
}

impl Sample<'_> {
    #[inline(always)]
    pub fn as_batch(&mut self) -> Batch<'_> {
        let shape = Shape { features: self.x.len(), outputs: self.y.len() };
        Batch { shape, x: self.x, y: self.y, predictions: self.prediction }
    }

    /// Calls `step`, compiled apart for a single output, where the loops over outputs vanish.
    #[inline(always)]
    pub fn specialised(&mut self, mut step: impl FnMut(&mut Sample) -> Result<()>) -> Result<()> {
        let &[target] = self.y else { return step(self) };
        // Copies, which can stay in registers.
        let mut prediction = [0.0];
        let outcome = step(&mut Sample { x: self.x, y: &[target], prediction: &mut prediction });
        self.prediction[0] = prediction[0];
        outcome
    }

    #[inline(always)]
    pub fn errors(&self) -> impl Iterator<Item = f64> + Clone {
        self.y.iter().zip(&*self.prediction).map(|(target, prediction)| target - prediction)
    }

    /// The length of the vector of errors.
    #[inline(always)]
    pub fn error_norm(&self) -> f64 {
        match self.y {
            [target] => (target - self.prediction[0]).abs(),
            _ => self.errors().map(|error| error * error).sum::<f64>().sqrt(),
        }
    }

    /// Fails if the prediction has blown up.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        self.errors().try_for_each(sound)
    }

    /// `gain` times each error, for adding to a coefficient.
    #[inline(always)]
    pub fn steps(&self, gain: f64) -> Result<Steps<'_>> {
        self.steps_along(gain, 1.0)
    }

    /// `gain` times each error, for multiplying a direction whose squared length is `energy`.
    #[inline(always)]
    pub fn steps_along(&self, gain: f64, energy: f64) -> Result<Steps<'_>> {
        for error in self.errors() {
            let step = gain * error;
            if !(error * error + step * energy * step <= DIVERGED * DIVERGED) {
                return Err(Error::Diverged);
            }
        }
        let mut steps = Steps { gain, first: None, pairs: self.y.iter().zip(&*self.prediction) };
        steps.first = steps.next();
        Ok(steps)
    }
}

/// A gain times each of a sample's errors.
#[derive(Clone)]
pub(crate) struct Steps<'a> {
    gain: f64,
    /// Worked out already, so that it stays in a register: the next sample waits for it.
    first: Option<f64>,
    pairs: Zip<Iter<'a, f64>, Iter<'a, f64>>,
}

impl Iterator for Steps<'_> {
    type Item = f64;

    #[inline(always)]
    fn next(&mut self) -> Option<f64> {
        self.first
            .take()
            .or_else(|| self.pairs.next().map(|(target, guess)| flush(self.gain * (target - guess))))
    }
}

/// Rounds a value to 0 before it can decay into the subnormal range, which is slow on Intel.
#[inline(always)]
pub(crate) fn flush(value: f64) -> f64 {
    // Exact for values above 1e-250, and cheaper than a comparison.
    value + 1e-270 - 1e-270
}

/// Consecutive samples, row after row.
pub(crate) struct Batch<'a> {
    pub shape: Shape,
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub predictions: &'a mut [f64],
}

impl Batch<'_> {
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
}

/// The outcome of failing after `done` rows. A failing row changes nothing, so the rows before it
/// are reported first, and the next call meets the error again.
pub(crate) fn stopped(done: usize, error: Error) -> Result<usize> {
    if done == 0 { Err(error) } else { Ok(done) }
}

pub(crate) fn zeros(rows: usize, columns: usize) -> Result<Array2<f64>> {
    let values = filled(0.0, rows.checked_mul(columns).ok_or(Error::Memory)?)?;
    Ok(Array2::from_shape_vec((rows, columns), values).expect("the length is rows times columns"))
}

/// The rows one after another, copied only if they do not already lie so.
pub(crate) fn contiguous(rows: ArrayView2<'_, f64>) -> Cow<'_, [f64]> {
    match rows.to_slice() {
        Some(values) => Cow::Borrowed(values),
        None => {
            let mut values = Vec::with_capacity(rows.len());
            rows.iter().for_each(|&value| values.push(value));
            Cow::Owned(values)
        }
    }
}

#[inline(always)]
pub(crate) fn is_allowed(value: f64) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

fn check_width(name: &str, columns: usize) -> Result<()> {
    ensure!(
        (1..=MAX_COLUMNS).contains(&columns),
        "{name} must have from 1 to {MAX_COLUMNS} columns, got {columns}"
    );
    Ok(())
}

pub(crate) fn check_width_kept(name: &str, columns: usize, learned: usize) -> Result<()> {
    ensure!(columns == learned, "{name} has {columns} columns, but the model has learned from {learned}");
    Ok(())
}

/// Checks the width and every value of a table of inputs or targets.
pub(crate) fn check_inputs(name: &str, rows: ArrayView2<f64>) -> Result<()> {
    check_width(name, rows.ncols())?;
    if rows.fold(true, |all, &value| all & is_allowed(value)) {
        return Ok(());
    }
    rows.indexed_iter().try_for_each(|((row, column), &value)| {
        check_value(value, || format!("{name} at row {row}, column {column}"))
    })
}

/// Checks the values of one sample.
#[inline(always)]
pub(crate) fn check_row(name: &str, values: &[f64]) -> Result<()> {
    if values.iter().fold(true, |all, &value| all & is_allowed(value)) {
        return Ok(());
    }
    let mut columns = values.iter().enumerate();
    columns.try_for_each(|(column, &value)| check_value(value, || format!("{name} at column {column}")))
}

#[cold]
pub(crate) fn check_value(value: f64, place: impl Fn() -> String) -> Result<()> {
    ensure!(
        is_allowed(value),
        "{} is {value:?}; values must be finite, and at most {MAX_MAGNITUDE:e} in magnitude",
        place()
    );
    Ok(())
}
