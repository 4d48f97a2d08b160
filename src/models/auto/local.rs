//! The local learner: a nearest-neighbour Gaussian process (Vecchia 1988) whose metric descends its
//! own error on rows that it has left out.

use std::ops::Range;

use super::Query;
use super::index::{self, Index, Projection, Scan};
use super::memory::{Memory, Row, bounded, gather, standardise};
use super::parameters::Parameters;
use super::process::Process;
use crate::data::Shape;
use crate::error::Result;
use crate::simd::{Block, dispatch};
use crate::stats::{History, Scales, averaging_gain};

/// The steps that the mean squared error covers, and the most RMS errors that one counts for.
const MEMORY: f64 = 500.0;
const CLIP: f64 = 4.0;
/// Errors below this, in deviations of the target, are rounding.
const LEAST_ERROR: f64 = 1e-6;
/// Neighbours can agree by chance, so a variance also gets this share of the mean squared error.
const VARIANCE_FLOOR: f64 = 0.005;
/// The rows between two blocks of the index being projected anew.
pub(super) const REFRESH_EVERY: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Local {
    /// What it predicts, which decides its inputs and what it learns from.
    pub query: Query,
    pub parameters: Parameters,
    /// The mean squares of the gradients.
    pub squares: Parameters,
    /// The mean squared error in each [`Task`].
    pub losses: [f64; 2],
    pub steps: u64,
    pub index: Index,
}

/// What a step asks of a learner. Each task's errors count relative to their own size, so that one
/// which cannot be done does not drown out the other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// To predict a row without those just after it, or without those around it.
    Forecast,
    /// To predict a stored row from all the others.
    Recall,
}

/// Where a row's neighbours come from.
#[derive(Clone)]
pub(super) enum Neighbors {
    /// All the stored rows but those of these ages.
    Without(Range<usize>),
    /// All of them, for the row of this number in the last scan ahead.
    Ahead(usize),
}

impl Neighbors {
    pub const ALL: Self = Self::Without(0..0);
}

/// All that a local learner reads.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub memory: &'a Memory,
    pub scales: &'a Scales,
    pub history: &'a History,
}

#[derive(Default)]
pub(super) struct Scratch {
    search: index::Scratch,
    /// For the row at hand, and for those that each learner has scanned ahead.
    scan: Scan,
    ahead: [Scan; 2],
    places: Vec<usize>,
    process: Process,
    gradient: Parameters,
    /// Of the last prediction, in deviations of the targets.
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

impl Local {
    pub fn new(query: Query, memory: &Memory, scales: &Scales) -> Result<Self> {
        let (inputs, outputs) = (query.inputs(memory.shape), memory.shape.outputs);
        let parameters = Parameters::new(inputs, outputs);
        let projection =
            Projection { scales: scales.clone(), metric: parameters.metric.clone(), origin: memory.now };
        let index = Index::new(query, [projection.clone(), projection], 0, memory)?;
        Ok(Self {
            query,
            parameters,
            squares: Parameters::zeros(inputs, outputs),
            losses: [0.0; 2],
            steps: 0,
            index,
        })
    }

    /// Readies the search for each of these rows, as [`Neighbors::Ahead`] of its number.
    pub(super) fn scan_ahead<'a>(
        &self,
        memory: &Memory,
        rows: impl ExactSizeIterator<Item = Row<'a>> + Clone,
        scratch: &mut Scratch,
    ) {
        self.index.scan(memory, rows, &mut scratch.ahead[self.query as usize], &mut scratch.search);
    }

    /// Predicts at `row` from its neighbours among the stored rows.
    pub(super) fn predict(&self, context: Context, row: Row, neighbors: Neighbors, scratch: &mut Scratch) {
        let Context { memory, scales, history } = context;
        let Scratch { search, scan, ahead, places, process, means, variances, .. } = scratch;
        let Shape { features, outputs } = memory.shape;
        let nearest = match neighbors {
            Neighbors::Ahead(number) => {
                self.index.nearest(memory, (&mut ahead[self.query as usize], number), 0..0, search)
            }
            Neighbors::Without(excluded) => {
                self.index.scan(memory, [row].into_iter(), scan, search);
                self.index.nearest(memory, (scan, 0), excluded, search)
            }
        };
        places.clear();
        places.extend(nearest.inspect(|&place| memory.prefetch(place)));
        places.retain(|&place| !history.has_outlier(memory.at(place).y));
        process.len = places.len();
        process.inputs.resize(self.query.inputs(memory.shape), Block::default());
        process.targets.clear();
        process.targets.resize(outputs, Block::default());
        dispatch!(|simd| {
            let neighbors = places.iter().map(|&place| memory.at(place));
            gather(simd, self.query, scales, row.time, neighbors.clone().chain([row]), &mut process.inputs);
            for (lane, neighbor) in neighbors.enumerate() {
                standardise(scales, features, neighbor.y, &mut process.targets, lane);
            }
            for targets in &mut process.targets {
                targets.store(bounded(targets.load(simd)));
            }
        });
        means.resize(outputs, 0.0);
        variances.resize(outputs, 0.0);
        process.predict(&self.parameters, means, variances);
        variances
            .iter_mut()
            .for_each(|variance| *variance += VARIANCE_FLOOR * self.losses[Task::Forecast as usize]);
    }

    /// Takes a step on the squared error of the last prediction, whose targets were `y`.
    pub(super) fn descend(&mut self, task: Task, scales: &Scales, y: &[f64], scratch: &mut Scratch) {
        let Scratch { process, gradient, means: errors, .. } = scratch;
        errors.iter_mut().zip(scales.targets(y)).for_each(|(mean, target)| *mean = target - *mean);
        let square = errors.iter().map(|error| error * error).sum::<f64>() / y.len() as f64;
        self.steps += 1;
        let loss = &mut self.losses[task as usize];
        *loss += averaging_gain(self.steps, MEMORY) * (square - *loss);
        let error = loss.sqrt().max(LEAST_ERROR);
        let unit = error * error.max(square.sqrt() / CLIP);
        errors.iter_mut().for_each(|error| *error /= unit);
        gradient.resize(self.parameters.metric.scales.len(), y.len());
        process.differentiate(&self.parameters, errors, gradient);
        self.parameters.ascend(gradient, &mut self.squares, self.steps, error.min(1.0) as f32);
    }

    /// Takes in the row that the memory has just stored.
    pub(super) fn follow(&mut self, context: Context, scratch: &mut Scratch) {
        let Context { memory, scales, .. } = context;
        let place = memory.place(0);
        self.index.project(memory, place..place + 1, &mut scratch.search);
        if memory.now.is_multiple_of(REFRESH_EVERY) {
            let present = || Projection {
                scales: scales.clone(),
                metric: self.parameters.metric.clone(),
                origin: memory.now,
            };
            self.index.refresh(memory, present, &mut scratch.search);
        }
    }
}
