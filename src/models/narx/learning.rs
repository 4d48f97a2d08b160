//! Learning a plant: from whole records, or online.
//!
//! Online, it is identified anew each time that its samples have doubled, until they fill its window. In
//! between and from then on, its members take a step after each block. If it had only been at rest, all
//! that begins again.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, AsArray, Axis, Ix2};

use super::plant::BLOCK;
use super::record::{Record, check_record, column};
use super::{Narx, search};
use crate::data::{Shape, check_width_kept, zeros};
use crate::error::{Error, Result, ensure};
use crate::memory::check_allocation;
use crate::models::run::{BRIEF, FOREVER};
use crate::threads::Watch;

/// The latest samples that are stored, give or take a block.
const WINDOW: usize = 4096;

/// Inputs and outputs.
pub(crate) type Pair<'a> = (ArrayView2<'a, f64>, ArrayView2<'a, f64>);

impl Narx {
    /// Starts afresh, and identifies the plant from one record.
    pub fn fit<'a>(&mut self, u: impl AsArray<'a, f64, Ix2>, y: impl AsArray<'a, f64, Ix2>) -> Result<()> {
        self.fit_records(&[(u.into(), y.into())])
    }

    /// [`fit`](Self::fit) on separate records of inputs and outputs. The stream goes on from the last.
    pub fn fit_records(&mut self, records: &[Pair]) -> Result<()> {
        *self = self.fitted(records, &Watch::default())?;
        Ok(())
    }

    pub(crate) fn fitted(&self, pairs: &[Pair], watch: &Watch) -> Result<Self> {
        let records = self.checked(pairs)?;
        let seen = records.iter().map(Record::len).sum::<usize>() as u64;
        let mut fitted = Self { settings: self.settings, seen, records, plant: None, due: None };
        fitted.identify(watch)?;
        fitted.trim();
        Ok(fitted)
    }

    fn checked(&self, pairs: &[Pair]) -> Result<Vec<Record>> {
        let Some((u, y)) = pairs.first() else {
            return Err(Error::invalid(format_args!("there must be a record")));
        };
        let shape = Shape { features: u.ncols(), outputs: y.ncols() };
        for (number, &(u, y)) in pairs.iter().enumerate() {
            let outcome = check_record(u, y)
                .and_then(|()| check_width_kept("u", u.ncols(), shape.features))
                .and_then(|()| check_width_kept("y", y.ncols(), shape.outputs));
            outcome.map_err(|error| match pairs.len() {
                1 => error,
                _ => Error::invalid(format_args!("in record {number}, {error}")),
            })?;
        }
        self.check_new(shape)?;
        // The records, and the same standardised.
        check_allocation(pairs.iter().map(|(u, y)| 24 * (u.len() + y.len())).sum())?;
        let records: Vec<_> = pairs.iter().map(|&(u, y)| Record::of(u, y)).collect();
        let moves =
            |index: usize| column(&records, index).zip(column(&records, index).skip(1)).any(|(a, b)| a != b);
        search::lags_for(&records, self.settings)?;
        let parts = 1 + usize::from(self.settings.is_complex);
        for input in 0..shape.features / parts {
            ensure!(
                (input * parts..(input + 1) * parts).any(moves),
                "input {input} is constant, so the record cannot show its effect"
            );
        }
        Ok(records)
    }

    fn identify(&mut self, watch: &Watch) -> Result<()> {
        let stored = self.stored();
        // The last time comes before any sample is dropped, as those that follow may show nothing.
        let room = WINDOW.saturating_sub(stored);
        self.due = Some(self.seen + stored.min(room).max(BLOCK.min(stored)) as u64);
        let mut plant = search::identify(&self.records, self.settings, watch)?;
        self.records.last().inspect(|record| plant.prime(record));
        if room < BLOCK {
            self.due = None;
        }
        self.plant = Some(plant);
        Ok(())
    }

    fn stored(&self) -> usize {
        self.records.iter().map(Record::len).sum()
    }

    /// Drops the oldest samples beyond the window. What is left of a record has at least a block.
    fn trim(&mut self) {
        let mut room = WINDOW;
        let mut kept = 0;
        for record in self.records.iter_mut().rev() {
            if room > 0 && record.len() > room.max(3 * BLOCK) {
                *record = record.tail(room.max(3 * BLOCK));
            }
            kept += usize::from(room > 0);
            room = room.saturating_sub(record.len());
        }
        self.records.drain(..self.records.len() - kept);
    }

    /// Predicts each sample one step ahead, and learns from it. Until it has been identified, it predicts
    /// the last outputs.
    pub fn run<'a>(
        &mut self,
        u: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Array2<f64>> {
        let (u, y) = (u.into(), y.into());
        check_record(u, y)?;
        let mut predictions = zeros(y.nrows(), y.ncols())?;
        self.learn_rows(u, y, predictions.as_slice_mut().unwrap_or_default(), &mut 0, FOREVER)?;
        Ok(predictions)
    }

    /// [`run`](Self::run) on one sample.
    pub fn update(&mut self, u: &[f64], y: &[f64]) -> Result<Vec<f64>> {
        let [u, y] = [u, y].map(|row| ndarray::aview1(row).insert_axis(Axis(0)));
        Ok(self.run(u, y)?.into_raw_vec_and_offset().0)
    }

    /// Learns from checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn learn_rows(
        &mut self,
        u: ArrayView2<f64>,
        y: ArrayView2<f64>,
        predictions: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        let start = Instant::now();
        self.check_start(Shape { features: u.ncols(), outputs: y.ncols() })?;
        while *done < u.nrows() && start.elapsed() <= patience {
            let next = (self.seen + 1).next_multiple_of(BLOCK as u64).min(self.due.unwrap_or(u64::MAX));
            let rows = *done..u.nrows().min(*done + (next - self.seen) as usize);
            let is_step = self.seen + rows.len() as u64 == next;
            if is_step && patience <= BRIEF {
                break;
            }
            let samples = Record::of(
                u.slice_axis(Axis(0), rows.clone().into()),
                y.slice_axis(Axis(0), rows.clone().into()),
            );
            self.take(&samples, &mut predictions[rows.start * y.ncols()..rows.end * y.ncols()]);
            *done = rows.end;
            if is_step {
                self.step();
            }
        }
        Ok(())
    }

    fn take(&mut self, samples: &Record, predictions: &mut [f64]) {
        if self.records.is_empty() {
            self.records.push(Record::new(samples.shape));
        }
        let Some(record) = self.records.last_mut() else { return };
        record.append(samples);
        match &mut self.plant {
            Some(plant) => plant.predict(&record.tail(samples.len() + plant.span()), predictions),
            None => {
                predictions.copy_from_slice(&record.tail(samples.len() + 1).y[..samples.y.len()]);
                if self.seen == 0 {
                    predictions[..samples.shape.outputs].fill(0.0);
                }
            }
        }
        self.seen += samples.len() as u64;
    }

    fn step(&mut self) {
        self.trim();
        if let Some((plant, last)) = self.plant.as_ref().zip(self.records.last())
            && self.due.is_none_or(|due| due > self.seen + BLOCK as u64)
            && plant.was_at_rest(last)
        {
            self.records = vec![last.tail(BLOCK.max(plant.span()))];
            self.due = Some(self.seen + BLOCK as u64);
        }
        // With too few samples for its lags it carries on as it is.
        let is_renewed = self.due == Some(self.seen) && self.identify(&Watch::default()).is_ok();
        if let Some(plant) =
            self.plant.as_mut().filter(|_| !is_renewed && self.seen.is_multiple_of(BLOCK as u64))
        {
            plant.adapt(&self.records);
        }
    }
}
