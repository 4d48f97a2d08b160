//! Measured records of a system, and stretches of them.

use ndarray::ArrayView2;

use crate::data::{Shape, check_inputs, contiguous};
use crate::error::{Result, ensure};
use crate::stats::{Scales, Spread};

/// Inputs and outputs, a row of each for each time.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub shape: Shape,
    pub u: Vec<f64>,
    pub y: Vec<f64>,
}

/// The most deviations that an output counts for, so that products of a few stay finite.
const FARTHEST: f64 = 1e9;

pub(crate) fn check_record(u: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<()> {
    ensure!(u.nrows() == y.nrows(), "u has {} samples, but y has {}", u.nrows(), y.nrows());
    check_inputs("u", u)?;
    check_inputs("y", y)
}

impl Record {
    pub fn new(shape: Shape) -> Self {
        Self { shape, u: Vec::new(), y: Vec::new() }
    }

    pub fn of(u: ArrayView2<f64>, y: ArrayView2<f64>) -> Self {
        let shape = Shape { features: u.ncols(), outputs: y.ncols() };
        Self { shape, u: contiguous(u).into_owned(), y: contiguous(y).into_owned() }
    }

    pub fn len(&self) -> usize {
        self.y.len() / self.shape.outputs
    }

    #[inline]
    pub fn input(&self, time: usize) -> &[f64] {
        &self.u[time * self.shape.features..][..self.shape.features]
    }

    #[inline]
    pub fn output(&self, time: usize) -> &[f64] {
        &self.y[time * self.shape.outputs..][..self.shape.outputs]
    }

    /// Columns count the inputs before the outputs.
    pub fn at_mut(&mut self, time: usize, column: usize) -> &mut f64 {
        match column.checked_sub(self.shape.features) {
            None => &mut self.u[time * self.shape.features + column],
            Some(output) => &mut self.y[time * self.shape.outputs + output],
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.u.extend_from_slice(&other.u);
        self.y.extend_from_slice(&other.y);
    }

    /// The last `rows`. If there are fewer, the first is taken to have held before.
    pub fn tail(&self, rows: usize) -> Self {
        let times = (0..rows).map(|row| (self.len() + row).saturating_sub(rows));
        Self {
            shape: self.shape,
            u: times.clone().flat_map(|time| self.input(time)).copied().collect(),
            y: times.flat_map(|time| self.output(time)).copied().collect(),
        }
    }

    pub fn scaled(&self, scales: &Scales) -> Self {
        let mut scaled = Self::new(self.shape);
        for time in 0..self.len() {
            scales.push_inputs(self.input(time), &mut scaled.u);
            scaled.y.extend(scales.targets(self.output(time)).map(|y| y.clamp(-FARTHEST, FARTHEST)));
        }
        scaled
    }
}

/// The values of one column, the inputs before the outputs, through all the records.
pub(super) fn column(records: &[Record], column: usize) -> impl Iterator<Item = f64> + Clone {
    records.iter().flat_map(move |Record { shape, u, y }| match column.checked_sub(shape.features) {
        None => u.iter().skip(column).step_by(shape.features).copied(),
        Some(output) => y.iter().skip(output).step_by(shape.outputs).copied(),
    })
}

/// The two parts of a complex column get one scale about 0, which keeps phases as they are.
pub(super) fn scales_of(records: &[Record], is_complex: bool) -> Scales {
    let Shape { features, outputs } = records[0].shape;
    let spread = |index: usize| match is_complex {
        true => Spread::about(0.0, column(records, index & !1).chain(column(records, index | 1))),
        false => Spread::plain(column(records, index)),
    };
    Scales::new(&(0..features + outputs).map(spread).collect::<Vec<_>>(), features, 1.0)
}

/// The times from `start` to `end` of a record, which has the lags before them.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    pub record: &'a Record,
    pub start: usize,
    pub end: usize,
}

impl<'a> Segment<'a> {
    pub fn times(self) -> impl Iterator<Item = (&'a Record, usize)> {
        (self.start..self.end).map(move |time| (self.record, time))
    }

    pub fn len(&self) -> usize {
        self.end - self.start
    }

    /// Equal pieces of about this `length`.
    pub fn pieces(self, length: usize) -> impl Iterator<Item = Self> {
        let count = ((self.len() + length / 2) / length).max(1);
        let edge = move |piece: usize| self.start + piece * self.len() / count;
        (0..count).map(move |piece| Self { start: edge(piece), end: edge(piece + 1), ..self })
    }
}

pub(super) fn total(segments: &[Segment]) -> usize {
    segments.iter().map(Segment::len).sum()
}

/// The part of the segments, laid end to end, from sample `from` to sample `to`.
pub(super) fn part<'a>(segments: &[Segment<'a>], from: usize, to: usize) -> Vec<Segment<'a>> {
    let mut before = 0;
    let cut = |&segment: &Segment<'a>| {
        let [start, end] = [from, to].map(|at| segment.start + at.saturating_sub(before).min(segment.len()));
        before += segment.len();
        (start < end).then_some(Segment { start, end, ..segment })
    };
    segments.iter().filter_map(cut).collect()
}

/// Pieces of about this `length`, spread over the segments, with about so many `samples` in all.
pub(super) fn thinned<'a>(segments: &[Segment<'a>], length: usize, samples: usize) -> Vec<Segment<'a>> {
    let pieces: Vec<_> = segments.iter().flat_map(|segment| segment.pieces(length)).collect();
    let count = (pieces.len() * samples).div_ceil(total(segments).max(1)).min(pieces.len());
    (0..count).map(|index| pieces[index * pieces.len() / count]).collect()
}
