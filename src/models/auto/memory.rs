//! The rows that the local learners draw their neighbours from, and the inputs that they make of them.

use super::Query;
use crate::data::{Ring, Shape};
use crate::simd::*;
use crate::stats::{History, Scales};

/// Beyond this many deviations an input grows as its fourth root, so that a heavy tail or a sentinel
/// leaves the other inputs some say.
const LINEAR_RANGE: f32 = 4.0;
/// The most deviations that a value counts for, so that squares fit in single precision.
const FARTHEST: f32 = 1e9;
/// The rows in one unit of time. The metric learns the real figure from there.
const TIME_UNIT: f64 = 2000.0;

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub shape: Shape,
    pub capacity: usize,
    /// A sample's inputs, its targets, and the targets before those.
    pub rows: Ring,
    /// The rows so far, which is the time of the next.
    pub now: u64,
}

/// One stored row, or a query.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub last_y: &'a [f64],
    pub time: u64,
}

impl Memory {
    pub fn new(shape: Shape, capacity: usize) -> Self {
        Self { shape, capacity, rows: Ring::new(shape.features + 2 * shape.outputs), now: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.now.min(self.capacity as u64) as usize
    }

    /// The first row has no targets before it, and takes its own.
    pub fn push(&mut self, x: &[f64], y: &[f64], last_y: &[f64]) {
        self.rows.push(self.capacity, &[x, y, if self.now == 0 { y } else { last_y }]);
        self.now += 1;
    }

    /// Gives the newest targets within their fences, or else the levels.
    pub fn last_targets(&self, history: &History, targets: &mut Vec<f64>) {
        targets.clear();
        match self.len() {
            0 => targets.extend(history.target_spreads().iter().map(|spread| spread.level)),
            _ => targets.extend_from_slice(self.at(self.place(0)).y),
        }
        history.confine(targets);
    }

    /// How many rows are newer than the one at this place of the ring.
    #[inline(always)]
    pub fn age(&self, place: usize) -> usize {
        let oldest = self.rows.oldest();
        (if place < oldest { oldest } else { oldest + self.len() }) - 1 - place
    }

    #[inline(always)]
    pub(super) fn at(&self, place: usize) -> Row<'_> {
        let (x, rest) = self.rows.at(place).split_at(self.shape.features);
        let (y, last_y) = rest.split_at(self.shape.outputs);
        Row { x, y, last_y, time: self.now - 1 - self.age(place) as u64 }
    }

    /// Asks for every cache line of a row.
    #[inline(always)]
    pub fn prefetch(&self, place: usize) {
        let row = self.rows.at(place);
        row.iter().step_by(LANES).chain(row.last()).for_each(|value| prefetch(value));
    }

    /// The place of the row of this age. Places and ages run in opposite directions round the ring.
    #[inline(always)]
    pub fn place(&self, age: usize) -> usize {
        self.age(age)
    }
}

impl Query {
    pub(crate) fn inputs(self, Shape { features, outputs }: Shape) -> usize {
        if self == Self::Next { features + outputs + 1 } else { features }
    }
}

/// Writes one lane of `blocks`: the `values` of the columns from `first` on, standardised.
#[inline(always)]
pub(super) fn standardise(scales: &Scales, first: usize, values: &[f64], blocks: &mut [Block], lane: usize) {
    let columns = scales.spreads[first..].iter().zip(&scales.gains[first..]);
    for ((block, value), (spread, gain)) in blocks.iter_mut().zip(values).zip(columns) {
        block[lane] = ((value - spread.level) * gain) as f32;
    }
}

#[inline(always)]
pub(super) fn bounded<S: Simd>(values: Singles<S>) -> Singles<S> {
    values.clamp(-FARTHEST, FARTHEST)
}

/// Gives the inputs `z` of up to a block of rows: the standardised features and, for the next sample,
/// the last targets and the time from `origin`. Lanes past the rows are left with finite numbers.
#[inline(always)]
pub(super) fn gather<'a, S: Simd>(
    simd: S,
    query: Query,
    scales: &Scales,
    origin: u64,
    rows: impl Iterator<Item = Row<'a>>,
    inputs: &mut [Block],
) {
    let (values, time) = inputs.split_at_mut(inputs.len() - usize::from(query == Query::Next));
    for (lane, row) in (0..BLOCK).zip(rows) {
        standardise(scales, 0, row.x, values, lane);
        if let [time] = time {
            standardise(scales, row.x.len(), row.last_y, &mut values[row.x.len()..], lane);
            time[lane] = (row.time.wrapping_sub(origin) as i64 as f64 * TIME_UNIT.recip()) as f32;
        }
    }
    for block in values {
        let values = bounded(block.load(simd));
        let sizes = values.abs();
        if sizes.at_most(LINEAR_RANGE).count_ones() < BLOCK as u32 {
            let roots = (sizes / LINEAR_RANGE).clamp(1.0, FARTHEST).sqrt().sqrt();
            block.store(
                (sizes.clamp(0.0, LINEAR_RANGE) + (roots - 1.0) * (4.0 * LINEAR_RANGE)).copysign(values),
            );
        }
    }
}
