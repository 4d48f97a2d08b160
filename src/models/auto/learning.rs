//! An ensemble's step: which rows each part learns from.
//!
//! What predicts the next sample learns from each one. What predicts any row must not come to lean on a row's
//! neighbours in time, which later rows will not have. So it learns to forecast stored rows across a gap
//! (h-block cross-validation), and to recall them, so that it keeps what a sweep has left behind.

use super::local::{Context, Neighbors, REFRESH_EVERY, Task};
use super::memory::Row;
use super::prediction::Workspace;
use super::{Ensemble, GLOBALS, Head, LOCAL, Query, Tuned};
use crate::data::{Batch, Sample, Shape};
use crate::error::Result;
use crate::stats::{History, draw};

/// The widest gap, as a share of the stored rows, and the share of the steps that recall.
const WIDEST_GAP: f64 = 0.25;
const RECALLS: f64 = 0.2;
/// While rows are few, each is worth more work. That extra work halves by this many rows.
const YOUTH: f64 = 250.0;

/// How often something is done for each sample: always, and on top of that at first.
struct Rate(f64, f64);

/// Steps on a stored row, for any row and for the next sample.
const REPLAYS: [Rate; 2] = [Rate(0.15, 2.0), Rate(0.0, 1.0)];
/// Trials of the blend for any row on the sample itself, which no member has seen.
const TRIALS: Rate = Rate(0.03, 0.7);
/// Steps on the sample itself, for the next sample.
const STEPS: Rate = Rate(0.5, 8.0);
/// Steps of a global member that has next to no weight, once its settings are found.
const IDLE_STEPS: Rate = Rate(0.25, 0.0);
const LEAST_WEIGHT: f64 = 0.02;

/// Uniform numbers in [0, 1) that depend on the time alone.
struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> f64 {
        self.0 += 1;
        draw(self.0, 1 << 53) as f64 / (1u64 << 53) as f64
    }

    fn times(&mut self, Rate(always, at_first): &Rate, youth: f64) -> usize {
        (always + at_first * youth + self.roll()) as usize
    }
}

impl Ensemble {
    /// Learns from the leading rows that one scan of the index can serve, and returns how many.
    pub(super) fn advance(
        &mut self,
        history: &History,
        batch: &mut Batch,
        workspace: &mut Workspace,
    ) -> Result<usize> {
        let Batch { shape: Shape { features, outputs }, x, y, .. } = *batch;
        let count = batch.len().min((REFRESH_EVERY - self.memory.now % REFRESH_EVERY) as usize);
        self.memory.last_targets(history, &mut workspace.last_y);
        let rows = (0..count).map(|row| Row {
            x: &x[row * features..][..features],
            y: &[],
            last_y: if row == 0 { &workspace.last_y } else { &y[(row - 1) * outputs..][..outputs] },
            time: self.memory.now + row as u64,
        });
        self.locals[Query::Next as usize].scan_ahead(&self.memory, rows, &mut workspace.local);
        let mut numbers = 0..;
        batch.step_through(count, |sample| self.step(history, sample, numbers.next().unwrap_or(0), workspace))
    }

    /// Takes the sample of this `number` in the scan ahead.
    #[inline(never)]
    fn step(
        &mut self,
        history: &History,
        sample: &mut Sample,
        number: usize,
        workspace: &mut Workspace,
    ) -> Result<()> {
        self.memory.rows.reserve(self.memory.capacity)?;
        for local in &mut self.locals {
            local.index.reserve(self.memory.capacity.min(self.memory.len() + 1))?;
        }
        let Sample { x, y, .. } = *sample;
        let mut dice = Dice(self.memory.now << 8);
        let youth = (1.0 + self.memory.now as f64 / YOUTH).recip();
        // A stream that stands still says nothing of the errors to expect when it moves.
        let newest = (self.memory.len() > 0).then(|| self.memory.at(self.memory.place(0)));
        let is_learned =
            !history.has_outlier(y) && newest.is_none_or(|newest| newest.y != y || newest.x != x);
        self.step_globals(history, x, y, &mut dice, workspace)?;

        let mut last_y = std::mem::take(&mut workspace.last_y);
        self.memory.last_targets(history, &mut last_y);
        let row = Row { x, y, last_y: &last_y, time: self.memory.now };
        if is_learned && dice.times(&TRIALS, youth) > 0 {
            self.ask_tracker(history, x, Neighbors::ALL, workspace);
            self.ask_local(history, Query::Any, row, Neighbors::ALL, workspace);
            teach(&mut self.heads, history, Query::Any, y, workspace);
        }
        self.ask_local(history, Query::Next, row, Neighbors::Ahead(number), workspace);
        for ((prediction, [_, next]), means) in
            sample.prediction.iter_mut().zip(&self.heads).zip(&workspace.means)
        {
            *prediction = next.blend.mix(means);
        }
        if is_learned {
            teach(&mut self.heads, history, Query::Next, y, workspace);
            if dice.times(&STEPS, youth) > 0 {
                self.locals[Query::Next as usize].descend(
                    Task::Forecast,
                    &self.scales,
                    y,
                    &mut workspace.local,
                );
            }
        }
        self.memory.push(x, y, &last_y);
        workspace.last_y = last_y;

        for query in [Query::Next, Query::Any] {
            let context = Context { memory: &self.memory, scales: &self.scales, history };
            self.locals[query as usize].follow(context, &mut workspace.local);
            for _ in 0..dice.times(&REPLAYS[query as usize], youth) {
                self.replay(history, query, youth, &mut dice, workspace);
            }
        }
        Ok(())
    }

    fn step_globals(
        &mut self,
        history: &History,
        x: &[f64],
        y: &[f64],
        dice: &mut Dice,
        workspace: &mut Workspace,
    ) -> Result<()> {
        self.begin(x, workspace);
        for (index, member) in self.globals.iter_mut().enumerate() {
            let mut batch = Batch { shape: history.shape, x, y, predictions: &mut workspace.outputs };
            let is_idle = !history.is_complete()
                && member.candidate.is_none()
                && self.heads.iter().flatten().all(|head| head.blend.weights[GLOBALS + index] < LEAST_WEIGHT);
            if is_idle && dice.times(&IDLE_STEPS, 0.0) == 0 {
                member.stage.predict(history, x, batch.predictions, None)?;
            } else if member.learn(history, &mut batch).is_err() {
                *member = member.restarted(history)?;
                member.learn(history, &mut batch)?;
            }
            workspace.enter_global(history, index);
        }
        Ok(())
    }

    /// A step of one local learner on a stored row.
    fn replay(
        &mut self,
        history: &History,
        query: Query,
        youth: f64,
        dice: &mut Dice,
        workspace: &mut Workspace,
    ) {
        let len = self.memory.len();
        let age = (dice.roll() * len as f64) as usize;
        let task = if query == Query::Any && dice.roll() < RECALLS { Task::Recall } else { Task::Forecast };
        let gap = if task == Task::Recall { 0 } else { (dice.roll() * WIDEST_GAP * len as f64) as usize };
        let excluded = match query {
            Query::Any => age.saturating_sub(gap)..len.min(age + gap + 1),
            Query::Next => 0..age + 1,
        };
        let row = self.memory.at(self.memory.place(age));
        if excluded.len() == len || history.has_outlier(row.y) {
            return;
        }
        // The global members have seen the row, which flatters them while rows are few.
        let is_judged = task == Task::Recall
            && dice.roll() > youth
            && self.ask_globals(history, row.x, workspace).is_ok();
        if is_judged {
            self.ask_tracker(history, row.x, Neighbors::Without(excluded.clone()), workspace);
        }
        self.ask_local(history, query, row, Neighbors::Without(excluded), workspace);
        for (output, ([head, _], &target)) in
            self.heads.iter_mut().zip(row.y).enumerate().filter(|_| is_judged)
        {
            // This shows a member that has forgotten. A row that is further off may no longer hold.
            if (target - workspace.means[output][LOCAL]).abs() < head.blend.usual_error {
                head.teach_blend(history, output, target, workspace);
            }
        }
        self.locals[query as usize].descend(task, &self.scales, row.y, &mut workspace.local);
    }
}

/// Lets the heads for `query` learn from what the members said of a new row, whose targets were `y`.
fn teach(heads: &mut [[Head; 2]], history: &History, query: Query, y: &[f64], workspace: &Workspace) {
    for (output, (heads, &target)) in heads.iter_mut().zip(y).enumerate() {
        let head = &mut heads[query as usize];
        let error = target - head.blend.mix(&workspace.means[output]);
        head.error_bars.learn(error, workspace.deviations[output], &workspace.z);
        head.teach_blend(history, output, target, workspace);
    }
}

impl Head {
    fn teach_blend(&mut self, history: &History, output: usize, target: f64, workspace: &Workspace) {
        self.blend
            .learn(&workspace.means[output].map(|mean| target - mean), history.target_spreads()[output]);
    }
}
