//! Records cut into blocks of time, for cross-validation by free runs.

use std::ops::Range;

use super::record::{Record, Segment, part, total};
use super::simulation::Bounds;
use crate::data::Shape;

const BLOCKS: usize = 4;
/// With more samples than this, one block tells enough, and only so many of its samples are simulated.
const PLENTY: usize = 8192;
const VALIDATED: usize = 6144;
/// While it is being fitted, a simulation may go this many times as far as the records do.
const ROOM: f64 = 2.0;

pub(super) struct Folds<'a> {
    /// Every sample that has the lags before it.
    pub all: Vec<Segment<'a>>,
    pub blocks: [Vec<Segment<'a>>; BLOCKS],
    pub bounds: Bounds,
}

impl<'a> Folds<'a> {
    /// The first `span` samples of each standardised record are only lags.
    pub fn new(records: &'a [Record], span: usize) -> Self {
        let all: Vec<_> =
            records.iter().map(|record| Segment { record, start: span, end: record.len() }).collect();
        let edge = |block: usize| block * total(&all) / BLOCKS;
        let blocks = std::array::from_fn(|block| part(&all, edge(block), edge(block + 1)));
        Self { all, blocks, bounds: Bounds::of(records, ROOM) }
    }

    pub fn shape(&self) -> Shape {
        self.all[0].record.shape
    }

    /// The blocks that are held out in turn.
    pub fn held_out(&self) -> Range<usize> {
        if total(&self.all) > PLENTY { BLOCKS - 1..BLOCKS } else { 0..BLOCKS }
    }

    pub fn training(&self, fold: usize) -> Vec<Segment<'a>> {
        (0..BLOCKS).filter(|&block| block != fold).flat_map(|block| self.blocks[block].clone()).collect()
    }

    pub fn validation(&self, fold: usize) -> Vec<Segment<'a>> {
        part(&self.blocks[fold], 0, VALIDATED)
    }
}
