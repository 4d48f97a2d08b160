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
mod process;
mod relevance;

use std::cell::RefCell;

pub(crate) use index::{Index, Projection};
pub(crate) use local::Local;
use local::{Context, Search};
pub(crate) use memory::Memory;
use memory::Row;
pub(crate) use metric::Metric;
pub(crate) use parameters::{LOG_COVARIANCE, LOG_SCALES, Parameters};
#[cfg(feature = "python")]
pub(crate) use process::{NEIGHBORS, Process};

use super::calibration::{Calibrator, Setting};
use super::{Config, Query, Tuned};
use crate::data::{Batch, Shape};
use crate::error::{Result, require};
use crate::filters::{Krlst, Rls, Running};
use crate::linalg::Vector;
use crate::stats::{Blend, ErrorBars, History, PERIOD, Scales};
use crate::threads;

/// Those for the next sample. For any row, the last is the local learner for the next sample, asked
/// without the last target: it follows a drift.
const MEMBERS: [&str; 4] = ["kernel, local", "kernel, global", "linear", "last value"];
const LOCAL: usize = 0;
const GLOBALS: usize = 1;
const RECENT: usize = 3;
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

/// What the members say of one row, and the room to work it out.
#[derive(Default)]
struct Workspace {
    local: local::Workspace,
    /// For each output, each member's prediction, and the local learner's deviation.
    means: Vec<[f64; MEMBERS.len()]>,
    deviations: Vec<f64>,
    /// For each output, the share of the linear member's departure from the level that is kept.
    trust: Vec<f64>,
    /// The row as the linear member takes it: standardised.
    z: Vec<f64>,
    /// The predictions of one global member, and the last targets.
    outputs: Vec<f64>,
    last_y: Vec<f64>,
    vectors: [Vector; 2],
}

thread_local! {
    /// One for each thread, so that a model holds only what it has learned.
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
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

    fn context<'a>(&'a self, history: &'a History) -> Context<'a> {
        Context { memory: &self.memory, scales: &self.scales, history }
    }

    /// Readies the workspace for the inputs `x`. The linear member is trusted less as its own variance
    /// there grows beside the target's, as it does when a still or collinear column moves.
    fn begin(&self, x: &[f64], workspace: &mut Workspace) {
        let Workspace { means, deviations, trust, z, outputs, vectors, .. } = workspace;
        let stage = &self.globals[1].stage;
        stage.scale(x.len(), x, z);
        let leverage =
            if let Running::Rls(rls) = &stage.filter { rls.0.leverage(&rls.1, z, vectors) } else { 0.0 };
        trust.clear();
        trust.extend(stage.losses.iter().map(|loss| (1.0 + leverage * loss).recip()));
        means.resize(trust.len(), Default::default());
        deviations.resize(trust.len(), 0.0);
        outputs.resize(trust.len(), 0.0);
    }

    fn ask_globals(&self, history: &History, x: &[f64], workspace: &mut Workspace) -> Result<()> {
        self.begin(x, workspace);
        for (index, member) in self.globals.iter().enumerate() {
            member.stage.predict(history, x, &mut workspace.outputs, None)?;
            workspace.enter_global(history, index);
        }
        Ok(())
    }

    /// Asks a local learner, which can then descend.
    fn ask_local(
        &self,
        history: &History,
        query: Query,
        row: Row,
        search: Search,
        workspace: &mut Workspace,
    ) {
        let Workspace { local, means, deviations, .. } = workspace;
        self.locals[query as usize].predict(self.context(history), row, search, local);
        for (output, spread) in self.scales.spreads[row.x.len()..].iter().enumerate() {
            means[output][LOCAL] =
                history.confined(output, spread.level + spread.deviation * local.means[output]);
            if query == Query::Next {
                means[output][RECENT] = row.last_y[output];
            }
            deviations[output] = spread.resolution(local.variances[output].sqrt());
        }
    }

    /// Asks the member that follows a drift, for any row.
    fn ask_recent(&self, history: &History, x: &[f64], search: Search, workspace: &mut Workspace) {
        let Workspace { local, means, outputs: levels, .. } = workspace;
        let spreads = &self.scales.spreads[x.len()..];
        levels.iter_mut().zip(spreads).for_each(|(level, spread)| *level = spread.level);
        let row = Row { x, y: &[], last_y: levels, time: self.memory.now };
        self.locals[Query::Next as usize].predict(self.context(history), row, search, local);
        for (output, spread) in spreads.iter().enumerate() {
            means[output][RECENT] =
                history.confined(output, spread.level + spread.deviation * local.means[output]);
        }
    }

    /// The prediction of one output at `x`, as the sample after one whose target was `last`.
    pub fn predict_after(&self, history: &History, last: f64, x: &[f64]) -> Result<f64> {
        let mut results = [[0.0; 2]];
        WORKSPACE.with_borrow_mut(|workspace| {
            self.predict_rows(history, Query::Next, &[last], x, &mut results, workspace)
        })?;
        Ok(results[0][0])
    }

    /// Writes a mean and a deviation for each row and output.
    fn predict_rows(
        &self,
        history: &History,
        query: Query,
        last_y: &[f64],
        rows: &[f64],
        results: &mut [[f64; 2]],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Shape { features, outputs } = self.memory.shape;
        for (x, results) in rows.chunks_exact(features).zip(results.chunks_exact_mut(outputs)) {
            self.ask_globals(history, x, workspace)?;
            if query == Query::Any && self.heads.iter().any(|[any, _]| any.blend.weights[RECENT] > 0.0) {
                self.ask_recent(history, x, Search::ALL, workspace);
            }
            self.ask_local(
                history,
                query,
                Row { x, y: &[], last_y, time: self.memory.now },
                Search::ALL,
                workspace,
            );
            for (output, (result, heads)) in results.iter_mut().zip(&self.heads).enumerate() {
                let Head { blend, error_bars } = &heads[query as usize];
                *result = [
                    blend.mix(&workspace.means[output]),
                    error_bars.calibrate(workspace.deviations[output], &workspace.z),
                ];
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// Takes `outputs` as the predictions of the kernel filter, 0, or of the linear one, 1.
    fn enter_global(&mut self, history: &History, index: usize) {
        for (output, spread) in history.target_spreads().iter().enumerate() {
            let trust = [1.0, self.trust[output]][index];
            self.means[output][GLOBALS + index] =
                spread.level + trust * (self.outputs[output] - spread.level);
        }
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
        /// The rows of one thread's task.
        const CHUNK: usize = 32;
        let Shape { features, outputs } = self.memory.shape;
        let mut last_y = Vec::new();
        self.memory.last_targets(history, &mut last_y);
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
