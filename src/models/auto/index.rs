//! Finding the nearest rows under a metric that keeps changing.
//!
//! The rows are kept projected, and scanned whole. They are projected anew a block at a time, so
//! each is under one of two recent metrics, and a query is projected by both. A scan is bound by
//! memory, so one serves several queries where they are known ahead.

use std::ops::Range;

use super::Query;
use super::memory::{Memory, Row, gather};
use super::metric::Metric;
use super::process::NEIGHBORS;
use crate::error::Result;
use crate::simd::*;
use crate::stats::Scales;

/// The map from a row to its point, as it was at one time.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    pub scales: Scales,
    pub metric: Metric,
    pub origin: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Index {
    query: Query,
    /// The blocks before `cursor` are under the first projection, and the others under the second.
    pub projections: [Projection; 2],
    pub cursor: usize,
    /// For each block of the memory's places, its coordinates.
    points: Vec<Block>,
}

#[derive(Default)]
pub(super) struct Scratch {
    inputs: Vec<Block>,
    scaled: Vec<Block>,
    points: Vec<Block>,
    /// A squared distance's bits, and then the row's age: so ties go to the newest.
    keys: Vec<u64>,
}

/// The distances from some queries to the stored rows.
#[derive(Default)]
pub(super) struct Scan {
    /// The memory's time when they were measured.
    time: u64,
    /// Under each projection, the queries' points, one after another.
    points: [Vec<f32>; 2],
    /// For each query, a block for each block of rows.
    distances: Vec<Vec<Block>>,
}

impl Projection {
    /// Leaves the points of up to a block of rows in `scratch`.
    #[inline(always)]
    fn apply<'a, S: Simd>(
        &self,
        simd: S,
        query: Query,
        rows: impl Iterator<Item = Row<'a>>,
        scratch: &mut Scratch,
    ) {
        scratch.inputs.resize(self.metric.scales.len(), Block::default());
        gather(simd, query, &self.scales, self.origin, rows, &mut scratch.inputs);
        self.metric.apply(simd, &scratch.inputs, &mut scratch.scaled, &mut scratch.points);
    }
}

impl Index {
    pub fn new(query: Query, projections: [Projection; 2], cursor: usize, memory: &Memory) -> Result<Self> {
        let mut index = Self { query, projections, cursor, points: Vec::new() };
        let mut scratch = Scratch::default();
        index.reserve(memory.len())?;
        for start in (0..memory.len()).step_by(BLOCK) {
            index.project(memory, start..memory.len().min(start + BLOCK), &mut scratch);
        }
        Ok(index)
    }

    fn inputs(&self) -> usize {
        self.projections[0].metric.scales.len()
    }

    /// Makes room for so many rows.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let len = rows.div_ceil(BLOCK) * self.inputs();
        if len > self.points.len() {
            self.points.try_reserve(len - self.points.len())?;
            self.points.resize(len, Block::default());
        }
        Ok(())
    }

    /// Projects the rows at these places of the memory, which lie in one block.
    pub(super) fn project(&mut self, memory: &Memory, places: Range<usize>, scratch: &mut Scratch) {
        let block = places.start / BLOCK;
        let projection = &self.projections[usize::from(block >= self.cursor)];
        dispatch!(|simd| projection.apply(
            simd,
            self.query,
            places.clone().map(|place| memory.at(place)),
            scratch
        ));
        for (stored, points) in self.points[block * scratch.points.len()..].iter_mut().zip(&scratch.points) {
            match places.len() {
                1 => stored[places.start % BLOCK] = points[0],
                len => stored[places.start % BLOCK..][..len].copy_from_slice(&points[..len]),
            }
        }
    }

    /// Projects one more block anew. After the last, it begins again under the `present` projection.
    pub(super) fn refresh(
        &mut self,
        memory: &Memory,
        present: impl FnOnce() -> Projection,
        scratch: &mut Scratch,
    ) {
        if self.cursor * BLOCK >= memory.len() {
            self.projections.swap(0, 1);
            self.projections[0] = present();
            self.cursor = 0;
        }
        let start = self.cursor * BLOCK;
        self.cursor += 1;
        self.project(memory, start..memory.len().min(start + BLOCK), scratch);
    }

    /// Measures the distances from up to a block of `rows`. They hold until the next
    /// [`refresh`](Self::refresh).
    pub(super) fn scan<'a>(
        &self,
        memory: &Memory,
        rows: impl ExactSizeIterator<Item = Row<'a>> + Clone,
        scan: &mut Scan,
        scratch: &mut Scratch,
    ) {
        let blocks = memory.len().div_ceil(BLOCK);
        let Scan { time, points, distances } = scan;
        *time = memory.now;
        distances.resize_with(distances.len().max(rows.len()), Vec::new);
        let distances = &mut distances[..rows.len()];
        distances.iter_mut().for_each(|distances| distances.resize(blocks, Block::default()));
        dispatch!(|simd| {
            for (projection, points) in self.projections.iter().zip(&mut *points) {
                projection.apply(simd, self.query, rows.clone(), scratch);
                points.clear();
                (0..rows.len())
                    .for_each(|lane| points.extend(scratch.points.iter().map(|block| block[lane])));
            }
            for block in 0..blocks {
                for (query, distances) in distances.iter_mut().enumerate() {
                    distances[block].store(self.measure(simd, block, points, query));
                }
            }
        });
    }

    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, block: usize, points: &[Vec<f32>; 2], query: usize) -> Singles<S> {
        let inputs = self.inputs();
        let point = &points[usize::from(block >= self.cursor)][query * inputs..][..inputs];
        let mut squares = Singles::splat(simd, 0.0);
        for (coordinates, &value) in self.points[block * inputs..][..inputs].iter().zip(point) {
            let gaps = coordinates.load(simd) - value;
            squares = gaps.mul_add(gaps, squares);
        }
        squares
    }

    /// The places of the rows nearest to one `query` of a scan, leaving out those of the `excluded` ages.
    pub(super) fn nearest<'a>(
        &self,
        memory: &'a Memory,
        (scan, query): (&mut Scan, usize),
        excluded: Range<usize>,
        scratch: &'a mut Scratch,
    ) -> impl Iterator<Item = usize> + use<'a> {
        let blocks = &mut scan.distances[query];
        blocks.resize(memory.len().div_ceil(BLOCK).next_multiple_of(2), Block::default());
        dispatch!(|simd| {
            for age in 0..memory.len().min((memory.now - scan.time) as usize) {
                let block = memory.place(age) / BLOCK;
                blocks[block].store(self.measure(simd, block, &scan.points, query));
            }
            let distances: &mut [f32] = bytemuck::cast_slice_mut(blocks);
            distances[memory.len()..].fill(f32::INFINITY);
            if !excluded.is_empty() {
                let (first, last) = (memory.place(excluded.end - 1), memory.place(excluded.start));
                let spans =
                    if first <= last { [first..last + 1, 0..0] } else { [first..memory.len(), 0..last + 1] };
                spans.into_iter().for_each(|span| distances[span].fill(f32::INFINITY));
            }
            select(simd, memory, blocks, &mut scratch.keys);
        });
        scratch.keys.iter().map(|&key| memory.place(key as u32 as usize))
    }
}

/// Leaves the keys of the nearest rows. The least distance in each lane of two blocks gives a bound
/// that few more than those pass.
#[inline(always)]
fn select<S: Simd>(simd: S, memory: &Memory, distances: &[Block], keys: &mut Vec<u64>) {
    let mut least = [Singles::splat(simd, f32::MAX); 2];
    for [even, odd] in distances.as_chunks().0 {
        least = [even.load(simd).min(least[0]), odd.load(simd).min(least[1])];
    }
    // Bisection on the bits, in whose order numbers are unless they are negative.
    let mut bound = f32::MAX.to_bits();
    for bit in (18..31).rev() {
        let trial = bound.saturating_sub(1 << bit);
        let within = least[0].at_most(f32::from_bits(trial)).count_ones()
            + least[1].at_most(f32::from_bits(trial)).count_ones();
        bound = if within as usize >= NEIGHBORS { trial } else { bound };
    }

    keys.clear();
    for (block, distances) in distances.iter().enumerate() {
        let mut lanes = distances.load(simd).at_most(f32::from_bits(bound));
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            keys.push(u64::from(distances[lane].to_bits()) << 32 | memory.age(block * BLOCK + lane) as u64);
            lanes &= lanes - 1;
        }
    }
    if keys.len() > NEIGHBORS {
        keys.select_nth_unstable(NEIGHBORS);
        keys.truncate(NEIGHBORS);
    }
}
