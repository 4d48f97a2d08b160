//! Notices when a stream has left the scales that were chosen for it.
//!
//! It sees only inputs and targets, never predictions, so it can run ahead of the filter.

use super::WINDOW;
use crate::stats::{STRANGE, Scales};

/// A column has changed when its alarm reaches this. A strange value adds 1, and an ordinary one
/// takes a little off, so that lone outliers never get there.
const ALARM: f64 = 4.9;
const CALM: f64 = 0.25;
/// A milder change must last: each window adds how far off it was, and this much is a change.
const MISFIT: f64 = 1.9;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Column {
    pub alarm: f64,
    /// When the alarm began to rise.
    pub onset: u64,
    /// When the column last changed. Its scale comes from the rows since.
    pub since: u64,
    pub misfit: f64,
    pub window: Summary,
}

/// One window of a column, as offsets from its level in the filter's units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub sum: f64,
    pub squares: f64,
    pub low: f64,
    pub high: f64,
}

impl Summary {
    const EMPTY: Self = Self { sum: 0.0, squares: 0.0, low: f64::MAX, high: f64::MIN };

    #[inline(always)]
    fn add(&mut self, offset: f64) {
        self.sum += offset;
        self.squares += offset * offset;
        self.low = if offset < self.low { offset } else { self.low };
        self.high = if offset > self.high { offset } else { self.high };
    }

    /// Positive if the window's size was off by over a factor of two, or its level by well over a
    /// deviation, which is `unit`. A column at rest says nothing of its scale.
    fn misfit(self, unit: f64) -> f64 {
        let (mean, span) = (self.sum / WINDOW as f64, self.high - self.low);
        if span <= 1e-12 * mean.abs() {
            return 0.0;
        }
        // The span speaks for a column that moves rarely.
        let size = (self.squares / WINDOW as f64 - mean * mean).max(0.0).sqrt().max(span / 6.0);
        ((size / unit).log2().abs() - 1.05).max(0.7 * (mean.abs() / unit - 1.3))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Watch {
    pub columns: Vec<Column>,
    pub now: u64,
    /// Rows in the present window.
    pub summarised: u64,
    /// When the scales are next refined, while the rows since a change are fewer than a window.
    pub due: u64,
    /// The greatest recent target, in deviations.
    pub record: f64,
}

/// Why the scales should be chosen again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    MoreRows,
    Change,
}

impl Watch {
    pub fn new(columns: usize) -> Self {
        let column = Column { alarm: 0.0, onset: 0, since: 0, misfit: 0.0, window: Summary::EMPTY };
        Self { columns: vec![column; columns], now: 0, summarised: 0, due: 1, record: 0.0 }
    }

    /// A watch that has lost its notes on a stream of so many `rows`, and trusts the present scales.
    pub fn after(columns: usize, rows: u64) -> Self {
        Self { now: rows, due: if rows < WINDOW as u64 { rows + 1 } else { 0 }, ..Self::new(columns) }
    }

    pub fn fits(&self, columns: usize) -> bool {
        let is_past = |column: &Column| column.since.max(column.onset) <= self.now;
        self.columns.len() == columns && self.columns.iter().all(is_past)
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.columns.clone_from(&other.columns);
        (self.now, self.summarised, self.due, self.record) =
            (other.now, other.summarised, other.due, other.record);
    }

    /// Appends the targets in the filter's units. One that is far beyond all recent ones is
    /// clipped, so that a lone outlier does little harm while spikes that recur are learned.
    #[inline]
    pub fn push_targets(&mut self, scales: &Scales, y: &[f64], out: &mut Vec<f64>) {
        let limit = 2.0 * self.record.max(STRANGE);
        self.record = (self.record * (1.0 - 1.0 / 1024.0)).max(1.0);
        for target in scales.targets(y) {
            self.record = self.record.max(target.abs());
            out.push(target.clamp(-limit, limit));
        }
    }

    #[inline]
    pub fn observe(&mut self, scales: &Scales, x: &[f64], y: &[f64]) -> Option<Cause> {
        let (mut has_changed, mut columns) =
            (false, self.columns.iter_mut().zip(&scales.spreads).zip(&scales.gains));
        for part in [x, y] {
            for (&value, ((column, spread), gain)) in part.iter().zip(&mut columns) {
                if spread.is_strange(value) {
                    column.window.add(spread.tolerance().copysign(value - spread.level) * gain);
                    column.onset = if column.alarm == 0.0 { self.now } else { column.onset };
                    column.alarm += 1.0;
                    has_changed |= column.alarm >= ALARM;
                    continue;
                }
                column.window.add((value - spread.level) * gain);
                // A constant column gets no calm: however rarely it moves, it must be given a scale.
                if column.alarm > 0.0 && spread.deviation > 0.0 {
                    column.alarm -= CALM;
                }
            }
        }
        self.now += 1;
        self.summarised += 1;
        if self.summarised >= WINDOW as u64 {
            self.summarised = 0;
            for ((column, spread), gain) in self.columns.iter_mut().zip(&scales.spreads).zip(&scales.gains) {
                let window = std::mem::replace(&mut column.window, Summary::EMPTY);
                column.misfit = (column.misfit + window.misfit(spread.deviation * gain)).clamp(0.0, MISFIT);
                has_changed |= column.misfit == MISFIT;
            }
        }
        if has_changed { Some(Cause::Change) } else { (self.now == self.due).then_some(Cause::MoreRows) }
    }

    /// Starts afresh for the columns that have changed, and plans the next refinement.
    pub fn restart(&mut self) {
        for column in &mut self.columns {
            // Columns that are changing together need not all have rung.
            column.since = if column.alarm >= 2.0 { column.onset } else { column.since };
            (column.alarm, column.misfit, column.window) = (0.0, 0.0, Summary::EMPTY);
        }
        let youngest = (0..self.columns.len()).map(|column| self.usable_rows(column)).min().unwrap_or(0);
        let wait = (youngest / 2).max(1).min(WINDOW - youngest);
        (self.summarised, self.due, self.record) = (0, self.now + wait as u64, 0.0);
    }

    /// Stops refining, because scales that have stood the test of time are back in use.
    pub fn settle(&mut self) {
        self.due = 0;
    }

    /// How many of the latest rows show the column as it is now.
    pub fn usable_rows(&self, column: usize) -> usize {
        (self.now - self.columns[column].since).clamp(1, WINDOW as u64) as usize
    }
}
