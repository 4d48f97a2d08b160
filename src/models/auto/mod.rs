//! `AutoFilter`: a local Gaussian process, a global kernel filter and a linear one, blended by their
//! recent errors.
//!
//! It answers two kinds of [`Query`], and has a local learner and a blend for each.

mod index;
mod learning;
mod local;
mod memory;
mod metric;
mod parameters;
mod prediction;
mod process;
mod relevance;

pub(crate) use index::{Index, Projection};
pub(crate) use local::Local;
pub(crate) use memory::Memory;
pub(crate) use metric::Metric;
pub(crate) use parameters::{LOG_COVARIANCE, LOG_SCALES, Parameters};
use prediction::WORKSPACE;
#[cfg(feature = "python")]
pub(crate) use process::{NEIGHBORS, Process};

use super::calibration::{Calibrator, Setting};
use super::{Config, Query, Tuned};
use crate::data::{Batch, Shape};
use crate::error::{Result, require};
use crate::filters::{Krlst, Rls};
use crate::stats::{Blend, ErrorBars, History, PERIOD, Scales};
use crate::threads;

/// The members of the blend for the next sample. In that for any row, the last value gives way to the
/// other local learner, asked without the last target, which follows a drift.
const MEMBERS: [&str; 4] = ["kernel, local", "kernel, global", "linear", "last value"];
/// Their places.
const LOCAL: usize = 0;
const GLOBALS: usize = 1;
const TRACKER: usize = 3;
const MAX_COLUMNS: usize = 1000;
/// Unless told otherwise it stores this many numbers, within these numbers of rows.
const STORED_NUMBERS: usize = 1 << 19;
const STORED_ROWS: (usize, usize) = (2048, 32_768);
const GLOBAL_CENTERS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Ensemble {
    pub memory: Memory,
    pub scales: Scales,
    /// For any row and for the next sample, as in [`Query`].
    pub locals: [Local; 2],
    /// The kernel filter and the linear one.
    pub globals: [Calibrator; 2],
    /// For each output, and then as in [`Query`].
    pub heads: Vec<[Head; 2]>,
}

/// What turns the members' predictions of one output into a mean and a deviation.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub blend: Blend,
    pub error_bars: ErrorBars,
}

impl Ensemble {
    /// The rows that it stores.
    pub fn capacity(shape: Shape, max_centers: Option<usize>) -> Result<usize> {
        let widest = shape.features.max(shape.outputs);
        require(widest <= MAX_COLUMNS, "AutoFilter's features and outputs", "at most 1000", widest)?;
        let rows = (STORED_NUMBERS / (shape.features + shape.outputs)).clamp(STORED_ROWS.0, STORED_ROWS.1);
        Ok(max_centers.unwrap_or(rows))
    }

    /// An ensemble that stores the latest rows of `history`, and has yet to learn from them.
    pub fn new(capacity: usize, history: &History) -> Result<Self> {
        let shape = history.shape;
        let mut memory = Memory::new(shape, capacity);
        let mut last_y = Vec::new();
        for row in history.recent.rows() {
            let (x, y) = row.split_at(shape.features);
            memory.rows.reserve(capacity)?;
            memory.last_targets(history, &mut last_y);
            memory.push(x, y, &last_y);
        }
        let scales = Scales::new(&history.spreads, shape.features, 1.0);
        let kernel = Config::new(Krlst::default()).max_centers(capacity.min(GLOBAL_CENTERS));
        let linear = Config::new(Rls { forgetting: 0.9999, regularization: 1.0 });
        let with_intercept = Shape { features: shape.features + 1, ..shape };
        let head = Head { blend: Blend::new(MEMBERS.len()), error_bars: ErrorBars::new(shape.features) };
        Ok(Self {
            locals: [Local::new(Query::Any, &memory, &scales)?, Local::new(Query::Next, &memory, &scales)?],
            globals: [
                Calibrator::new(
                    &kernel.algorithm,
                    kernel.spec(shape),
                    Setting::open_in(&kernel.algorithm),
                    history,
                )?
                .tracking(),
                Calibrator::new(
                    &linear.algorithm,
                    linear.spec(with_intercept),
                    vec![Setting::Regularization, Setting::Forgetting],
                    history,
                )?
                .tracking(),
            ],
            heads: vec![[head.clone(), head]; shape.outputs],
            memory,
            scales,
        })
    }

    /// Roughly the nanoseconds that one prediction takes.
    pub fn cost(&self) -> usize {
        let features = self.memory.shape.features;
        5000 + features * (300 + self.memory.len() / 32 + features / 4)
    }

    /// Each member's name, and its weight for the next sample averaged over the outputs.
    pub fn weights(&self) -> Vec<(&'static str, f64)> {
        let weight =
            |member: usize| self.heads.iter().map(|[_, next]| next.blend.weights[member]).sum::<f64>();
        MEMBERS
            .into_iter()
            .enumerate()
            .map(|(member, name)| (name, weight(member) / self.heads.len() as f64))
            .collect()
    }
}

impl Tuned for Ensemble {
    const STRIDE: u64 = PERIOD;
    const IS_DISPLACEABLE: bool = false;

    fn restarted(&self, history: &History) -> Result<Self> {
        Self::new(self.memory.capacity, history)
    }

    fn learn(&mut self, history: &History, batch: &mut Batch) -> Result<usize> {
        WORKSPACE.with_borrow_mut(|workspace| self.advance(history, batch, workspace))
    }

    fn review(&mut self, history: &History) -> bool {
        if self.scales.spreads != history.spreads {
            self.scales = Scales::new(&history.spreads, history.shape.features, 1.0);
        }
        self.globals.each_mut().map(|member| member.review(history)).contains(&true)
    }

    fn predict(
        &self,
        history: &History,
        query: Query,
        rows: &[f64],
        means: &mut [f64],
        deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        /// The rows of one thread's task, which share a scan of the index.
        const CHUNK: usize = 8;
        let Shape { features, outputs } = self.memory.shape;
        let mut last_y: Vec<_> = self.scales.spreads[features..].iter().map(|spread| spread.level).collect();
        if query == Query::Next {
            self.memory.last_targets(history, &mut last_y);
        }
        // What a task fails to write stays NaN, which the model reports.
        let mut results = vec![[f64::NAN; 2]; means.len()];
        threads::for_each(&mut results, CHUNK * outputs, |task, results| {
            let rows = &rows[task * CHUNK * features..][..results.len() / outputs * features];
            let _ = WORKSPACE.with_borrow_mut(|workspace| {
                self.predict_rows(history, query, &last_y, rows, results, workspace)
            });
        });
        means.iter_mut().zip(&results).for_each(|(mean, result)| *mean = result[0]);
        deviations.into_iter().flatten().zip(&results).for_each(|(deviation, result)| *deviation = result[1]);
        Ok(())
    }
}
