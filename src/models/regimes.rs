//! What every self-tuning model does about a stream that changes.
//!
//! A model keeps learning through drift and through changes that it can absorb. When its errors grow or a
//! lull begins, a *challenger* starts afresh from where that began, and takes over only if it does clearly
//! better. The model that it replaces is kept, and comes back if it is the better one again.
//!
//! Decisions are taken at checkpoints that depend on the data alone, and so not on its batches.

use super::regime::{Regime, Tuned};
use crate::data::{Batch, Sample};
use crate::error::Result;
use crate::stats::{Cusum, Detector, History, LULL_ROWS, PERIOD, RECENT, is_lull, log_ratio, swept_span};

/// Another model must have this many times less error to take over.
const ADVANTAGE: f64 = 1.3;
/// A challenger is dropped when it goes on having this many times more.
const HANDICAP: f64 = 1.1;
/// The most rows of a challenger's trial. A regime that has had as many is a lasting one.
const TRIAL_ROWS: u64 = 2048;
/// It takes over only when some input has varied by this share of what it used to, and none is being swept.
const BREADTH: f64 = 0.5;
/// The rows between two looks for a lull, and for the return of the earlier regime.
const AUDIT_ROWS: u64 = 128;
/// The rows before which a model's errors are not judged.
const WARM_UP: u64 = 64;

#[derive(Clone, Debug)]
pub(crate) struct Regimes<M> {
    pub current: Regime<M>,
    pub earlier: Option<Regime<M>>,
    pub challenger: Option<Box<Challenger<M>>>,
    pub detector: Detector,
    /// The evidence that the earlier model is the better one.
    pub comeback: Cusum,
}

#[derive(Clone, Debug)]
pub(crate) struct Challenger<M> {
    pub regime: Regime<M>,
    /// How things were before the errors grew. A lull has none.
    pub baseline: Option<Baseline>,
    /// The evidence that it is better than the current model, and that it is worse.
    pub lead: Cusum,
    pub lag: Cusum,
}

#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    /// The current model's usual errors in a period, and the deviations of its inputs.
    pub errors: Vec<f64>,
    pub deviations: Vec<f64>,
}

/// What a prediction is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Query {
    /// Any row, at any time: a function of that row alone.
    Any,
    /// The next sample of the stream.
    Next,
}

impl<M: Tuned> Regimes<M> {
    pub fn new(current: Regime<M>) -> Self {
        let detector = Detector::new(current.history.shape.outputs);
        Self { current, earlier: None, challenger: None, detector, comeback: Cusum::default() }
    }

    pub fn models(&mut self) -> impl Iterator<Item = &mut M> {
        let challenger = self.challenger.iter_mut().map(|challenger| &mut challenger.regime);
        [&mut self.current]
            .into_iter()
            .chain(&mut self.earlier)
            .chain(challenger)
            .map(|regime| &mut regime.model)
    }

    pub fn predict(
        &self,
        query: Query,
        rows: &[f64],
        means: &mut [f64],
        mut deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        self.current.model.predict(&self.current.history, query, rows, means, deviations.as_deref_mut())?;
        self.recall(rows, means, deviations)
    }

    /// The earlier regime, if only it has seen the like of these inputs.
    #[inline]
    pub fn recalled_for(&self, x: &[f64]) -> Option<&Regime<M>> {
        self.earlier.as_ref().filter(|earlier| {
            self.current.history.has_strange_input(x) && !earlier.history.has_strange_input(x)
        })
    }

    /// Lets the earlier model predict those rows.
    #[inline]
    fn recall(&self, rows: &[f64], means: &mut [f64], mut deviations: Option<&mut [f64]>) -> Result<()> {
        let Some(Regime { history, model, .. }) = &self.earlier else { return Ok(()) };
        for (row, x) in rows.chunks_exact(history.shape.features).enumerate() {
            if self.recalled_for(x).is_some() {
                let part = row * history.shape.outputs..(row + 1) * history.shape.outputs;
                let deviations = deviations.as_mut().map(|all| &mut all[part.clone()]);
                model.predict(history, Query::Any, x, &mut means[part], deviations)?;
            }
        }
        Ok(())
    }

    /// Whether the current model alone predicts, and stays as it is through one more row.
    pub fn is_steady(&self) -> bool {
        self.earlier.is_none()
            && !(self.current.history.len + 1).is_multiple_of(PERIOD)
            && self.current.history.len + 1 < self.current.due
    }

    pub fn advance(&mut self, batch: &mut Batch) -> Result<usize> {
        self.advance_by(batch, M::learn)
    }

    /// Learns from some leading rows, which the current model takes through `learn`. Returns how many.
    #[inline]
    pub fn advance_by(
        &mut self,
        batch: &mut Batch,
        learn: impl FnOnce(&mut M, &History, &mut Batch) -> Result<usize>,
    ) -> Result<usize> {
        // Rows that may belong to a new regime must not spoil the model before it is put by.
        let is_in_doubt =
            M::IS_DISPLACEABLE && (self.challenger.is_some() || self.detector.growth.is_rising());
        let learn = |model: &mut M, history: &History, batch: &mut Batch| {
            let Sample { x, y, prediction } = batch.sample(0);
            if is_in_doubt && history.has_strange_target(y) && history.has_strange_input(x) {
                return model.predict(history, Query::Next, x, prediction, None).map(|()| 1);
            }
            learn(model, history, batch)
        };
        let detector = &mut self.detector;
        let rows = self.current.advance(batch, learn, |history, errors| detector.observe(history, errors))?;
        let batch = &mut batch.rows(0..rows);
        if let Some(challenger) = &mut self.challenger
            && challenger.follow(batch).is_err()
        {
            self.challenger = None;
        }
        // The rows are learned. Without memory for more, the current model carries on.
        let _ = self.recall(batch.x, batch.predictions, None);
        if self.current.is_due() {
            self.current.review();
            let _ = self.review();
        }
        Ok(rows)
    }

    #[cold]
    fn review(&mut self) -> Result<()> {
        let len = self.current.history.len;
        if !len.is_multiple_of(PERIOD) {
            return Ok(());
        }
        self.race();
        let is_audit = len.is_multiple_of(AUDIT_ROWS);
        if is_audit || self.comeback.is_rising() || self.detector.growth.is_rising() {
            self.audit_earlier()?;
        }
        if is_audit && is_lull(&self.current.history) {
            self.challenger = None;
            self.challenge(LULL_ROWS as u64, None)?;
        }
        if self.detector.growth.is_decided() {
            // The first period may have begun before the change.
            let periods = std::mem::take(&mut self.detector.growth).age - 1;
            let errors =
                std::mem::replace(&mut self.detector.usual_errors, self.detector.recent_errors.clone());
            let History { spreads, shape, .. } = &self.current.history;
            let baseline = Baseline {
                errors,
                deviations: spreads[..shape.features].iter().map(|spread| spread.deviation).collect(),
            };
            self.challenge(periods.saturating_mul(PERIOD), Some(baseline))?;
        }
        if self.challenger.is_some() || self.comeback.is_rising() || self.detector.growth.is_rising() {
            self.current.hasten();
        }
        Ok(())
    }

    /// Starts a challenger on the last `rows`, unless there is one.
    fn challenge(&mut self, rows: u64, baseline: Option<Baseline>) -> Result<()> {
        if self.challenger.is_none() && self.current.history.len >= WARM_UP {
            let regime = self.current.restarted(rows.clamp(PERIOD, RECENT as u64) as usize)?;
            self.challenger = Some(Box::new(Challenger {
                regime,
                baseline,
                lead: Cusum::default(),
                lag: Cusum::default(),
            }));
        }
        Ok(())
    }

    fn race(&mut self) {
        let Some(mut challenger) = self.challenger.take() else { return };
        let Regime { history, last_errors, .. } = &challenger.regime;
        let current = &self.current;
        let advantage = log_ratio(history, &current.last_errors, last_errors);
        // A model that is as good as ever again has absorbed the change.
        let decline = challenger
            .baseline
            .as_ref()
            .map_or(f64::MAX, |baseline| log_ratio(&current.history, &current.last_errors, &baseline.errors));
        // In a sweep, a challenger does better only because it has a corner of the inputs to itself.
        let is_broad = challenger.baseline.as_ref().is_none_or(|baseline| {
            let inputs = baseline.deviations.iter().enumerate().filter(|(_, before)| **before > 0.0);
            let (broad, narrow): (Vec<_>, Vec<_>) =
                inputs.partition(|&(column, before)| history.spreads[column].deviation >= BREADTH * before);
            (narrow.is_empty() || !broad.is_empty())
                && narrow.iter().all(|&(column, _)| swept_span(&current.history, column).is_none())
        });
        if is_broad && current.history.len >= current.history.settles {
            challenger.lead.add(decline.min(advantage - ADVANTAGE.ln()));
        }
        if history.len >= WARM_UP {
            challenger.lag.add(-advantage.min(decline) - HANDICAP.ln());
        }
        if challenger.lead.is_decided() {
            self.hand_over(challenger.regime);
        } else if !challenger.lag.is_decided() && challenger.regime.history.len < TRIAL_ROWS {
            self.challenger = Some(challenger);
        }
    }

    /// Tries the earlier model on the last period.
    fn audit_earlier(&mut self) -> Result<()> {
        let Some(Regime { history, model, .. }) = &self.earlier else { return Ok(()) };
        let mut errors = vec![0.0; history.shape.outputs];
        let mut means = errors.clone();
        for row in self.current.history.recent.rows().rev().take(PERIOD as usize) {
            let (x, y) = row.split_at(history.shape.features);
            model.predict(history, Query::Any, x, &mut means, None)?;
            errors.iter_mut().zip(y).zip(&means).for_each(|((error, y), mean)| *error += (y - mean).abs());
        }
        self.comeback
            .add(log_ratio(&self.current.history, &self.current.last_errors, &errors) - ADVANTAGE.ln());
        if let Some(earlier) = self.earlier.take_if(|_| self.comeback.is_decided()) {
            self.hand_over(earlier);
        }
        Ok(())
    }

    fn hand_over(&mut self, successor: Regime<M>) {
        let Self { current, earlier, .. } = std::mem::replace(self, Self::new(successor));
        // A passing regime does not displace a lasting one.
        self.earlier = earlier
            .filter(|earlier| current.history.len < earlier.history.len.min(TRIAL_ROWS))
            .or(Some(current));
    }
}

impl<M: Tuned> Challenger<M> {
    fn follow(&mut self, batch: &Batch) -> Result<()> {
        let mut predictions = vec![0.0; batch.y.len()];
        self.regime.learn_all(&mut Batch { predictions: &mut predictions, ..*batch })
    }
}
