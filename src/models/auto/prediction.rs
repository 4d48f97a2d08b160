//! Asking the members of an ensemble, and blending what they say.

use std::cell::RefCell;

use super::local::{self, Context, Neighbors};
use super::memory::Row;
use super::{Ensemble, GLOBALS, Head, LOCAL, MEMBERS, Query, TRACKER};
use crate::data::Shape;
use crate::error::Result;
use crate::filters::Running;
use crate::linalg::Vector;
use crate::stats::History;

/// What the members say of one row, and the room to work it out.
#[derive(Default)]
pub(super) struct Workspace {
    pub local: local::Scratch,
    /// For each output, each member's prediction, and the local learner's deviation.
    pub means: Vec<[f64; MEMBERS.len()]>,
    pub deviations: Vec<f64>,
    /// For each output, the share of the linear member's departure from the level that is kept.
    trust: Vec<f64>,
    /// The row as the linear member takes it: standardised.
    pub z: Vec<f64>,
    /// The predictions of one global member, and the last targets.
    pub outputs: Vec<f64>,
    pub last_y: Vec<f64>,
    vectors: [Vector; 2],
}

thread_local! {
    /// One for each thread, so that a model holds only what it has learned.
    pub(super) static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

impl Ensemble {
    fn context<'a>(&'a self, history: &'a History) -> Context<'a> {
        Context { memory: &self.memory, scales: &self.scales, history }
    }

    /// Readies the workspace for the inputs `x`. The linear member is trusted less as its own variance
    /// there grows beside the target's, as it does when a still or collinear column moves.
    pub(super) fn begin(&self, x: &[f64], workspace: &mut Workspace) {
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

    pub(super) fn ask_globals(&self, history: &History, x: &[f64], workspace: &mut Workspace) -> Result<()> {
        self.begin(x, workspace);
        for (index, member) in self.globals.iter().enumerate() {
            member.stage.predict(history, x, &mut workspace.outputs, None)?;
            workspace.enter_global(history, index);
        }
        Ok(())
    }

    /// Asks a local learner, which can then descend.
    pub(super) fn ask_local(
        &self,
        history: &History,
        query: Query,
        row: Row,
        neighbors: Neighbors,
        workspace: &mut Workspace,
    ) {
        let Workspace { local, means, deviations, .. } = workspace;
        self.locals[query as usize].predict(self.context(history), row, neighbors, local);
        for (output, spread) in self.scales.spreads[row.x.len()..].iter().enumerate() {
            means[output][LOCAL] =
                history.confined(output, spread.level + spread.deviation * local.means[output]);
            if query == Query::Next {
                means[output][TRACKER] = row.last_y[output];
            }
            deviations[output] = spread.resolution(local.variances[output].sqrt());
        }
    }

    /// Asks the member that follows a drift, for any row.
    pub(super) fn ask_tracker(
        &self,
        history: &History,
        x: &[f64],
        neighbors: Neighbors,
        workspace: &mut Workspace,
    ) {
        let Workspace { local, means, outputs: levels, .. } = workspace;
        let spreads = &self.scales.spreads[x.len()..];
        levels.iter_mut().zip(spreads).for_each(|(level, spread)| *level = spread.level);
        let row = Row { x, y: &[], last_y: levels, time: self.memory.now };
        self.locals[Query::Next as usize].predict(self.context(history), row, neighbors, local);
        for (output, spread) in spreads.iter().enumerate() {
            means[output][TRACKER] =
                history.confined(output, spread.level + spread.deviation * local.means[output]);
        }
    }

    /// The prediction of one output at `x`, as the sample after one whose target was `last`, for
    /// a forecast that is fed its own predictions.
    pub fn predict_after(&self, history: &History, last: f64, x: &[f64]) -> Result<f64> {
        WORKSPACE.with_borrow_mut(|workspace| {
            let mut results = [[0.0; 2]];
            self.predict_rows(history, Query::Next, &[last], x, &mut results, workspace)?;
            // A small share of the last value steadies one step, but fed back it delays all the others.
            let share = self.heads[0][Query::Next as usize].blend.weights[TRACKER];
            let dropped = share * (1.0 - share);
            Ok((results[0][0] - dropped * last) / (1.0 - dropped))
        })
    }

    /// Writes a mean and a deviation for each output of a few rows. For any row, `last_y` is the levels.
    pub(super) fn predict_rows(
        &self,
        history: &History,
        query: Query,
        last_y: &[f64],
        rows: &[f64],
        results: &mut [[f64; 2]],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Shape { features, outputs } = self.memory.shape;
        let has_tracker =
            query == Query::Any && self.heads.iter().any(|[any, _]| any.blend.weights[TRACKER] > 0.0);
        let rows = rows.chunks_exact(features).map(|x| Row { x, y: &[], last_y, time: self.memory.now });
        for local in self.locals.iter().filter(|local| local.query == query || has_tracker) {
            local.scan_ahead(&self.memory, rows.clone(), &mut workspace.local);
        }
        for (number, (row, results)) in rows.zip(results.chunks_exact_mut(outputs)).enumerate() {
            self.ask_globals(history, row.x, workspace)?;
            if has_tracker {
                self.ask_tracker(history, row.x, Neighbors::Ahead(number), workspace);
            }
            self.ask_local(history, query, row, Neighbors::Ahead(number), workspace);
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
    pub(super) fn enter_global(&mut self, history: &History, index: usize) {
        for (output, spread) in history.target_spreads().iter().enumerate() {
            let trust = [1.0, self.trust[output]][index];
            self.means[output][GLOBALS + index] =
                spread.level + trust * (self.outputs[output] - spread.level);
        }
    }
}
