//! Self-calibration: what a filter does when it is given no kernel.
//!
//! The filter runs as published, with kernels of unit width, on scaled data. Its scales and settings
//! stay fixed, so that what it learns stays valid. To change them, a *candidate* learns the history
//! a few rows at a time, and replaces the filter if its error on the same rows allows.

mod rehearsal;
mod search;
mod stage;

pub(crate) use search::{Search, Setting};
pub(crate) use stage::Stage;

use super::{Query, Tuned};
use crate::data::Batch;
use crate::dictionary::Spec;
use crate::error::Result;
use crate::filters::Algorithm;
use crate::stats::{History, PERIOD, Scales};

/// The rows that a candidate learns for each row of the stream.
const PACE: usize = 8;
/// Past this many features it learns fewer, so that no short run of wide rows takes long.
const NARROW: usize = 64;
/// Errors on fewer rows than this say nothing of the settings.
const LEAST_ROWS: u64 = 24;
/// On `n` rows, new settings must lower the RMS error by this share over `√n`, to be more than luck.
/// Smoother ones must do more, since the rows still to come will favour detail.
const GAIN: f64 = 0.5;
const SMOOTHING_GAIN: f64 = 0.8;
/// The stored rows on which a filter shows what it still knows.
const RECALLED_ROWS: usize = 64;
/// No candidate may raise the error on the next sample by more than this factor.
const TOLERANCE: f64 = 1.05;
/// New scales that bring it down to this share may forget more.
const CLEAR_GAIN: f64 = 0.81;
/// Scales are out of date when a deviation is off by this factor, or a target's level by this share of it.
const STALE_RATIO: f64 = 1.23;
const STALE_SHIFT: f64 = 0.13;
/// Past this factor, the filter cannot have resolved what it was given.
const OUTGROWN_RATIO: f64 = 4.1;

#[derive(Clone, Debug)]
pub(crate) struct Calibrator {
    pub spec: Spec,
    /// What the user has left open.
    pub open: Vec<Setting>,
    /// Whether only the next sample counts, however much is forgotten.
    is_tracking: bool,
    pub stage: Stage,
    pub candidate: Option<Box<Candidate>>,
    pub search: Search,
    /// When the spreads were measured that the scales were last checked against.
    pub checked: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub stage: Stage,
    /// The next row of the history to learn.
    pub next: u64,
    /// Whether it has new scales, and not new settings.
    pub is_rescaled: bool,
    /// Whether it learns the filter's own predictions at the sampled inputs, and then the latest rows.
    /// That carries over what was learned from rows which the history no longer has.
    pub is_distilled: bool,
}

impl Calibrator {
    /// A linear filter's `spec` has one more feature than the stream, for the intercept.
    pub fn new(algorithm: &Algorithm, spec: Spec, open: Vec<Setting>, history: &History) -> Result<Self> {
        let stage = Stage::new(algorithm, &spec, first_scales(algorithm, history))?;
        Ok(Self::around(stage, spec, open))
    }

    pub fn around(stage: Stage, spec: Spec, open: Vec<Setting>) -> Self {
        Self { spec, open, is_tracking: false, stage, candidate: None, search: Search::default(), checked: 0 }
    }

    pub fn tracking(self) -> Self {
        Self { is_tracking: true, ..self }
    }

    /// Takes up work without notes: the loss is that on the latest rows, and the scales are trusted.
    pub fn resume(&mut self, history: &History) -> Result<()> {
        self.stage.losses = self.stage.losses_on(history, history.recent.rows())?;
        self.checked = history.measured;
        Ok(())
    }

    /// Takes on the user's new parameters, and keeps what was found for those that are open.
    pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
        let open = Setting::open_in(algorithm);
        let mut resolved = algorithm.clone();
        open.iter().for_each(|setting| setting.copy(self.stage.filter.algorithm(), &mut resolved));
        let is_taken = self.stage.filter.retune(&resolved);
        if is_taken {
            self.open = open;
            self.candidate = None;
        }
        is_taken
    }

    /// The next candidate, if one is called for. New scales come before new settings.
    fn propose(&mut self, history: &History) -> Result<Option<Box<Candidate>>> {
        let features = history.shape.features;
        let mut algorithm = self.stage.filter.algorithm();
        let width = self.stage.scales.width(features).filter(|_| history.len >= LEAST_ROWS);
        let is_rescaled = std::mem::replace(&mut self.checked, history.measured) != history.measured
            && (self.stage.samples == 0 || self.is_stale(history));
        let scales = match width {
            Some(width) if is_rescaled => Scales::new(&history.spreads, features, width),
            None if is_rescaled => first_scales(&algorithm, history),
            Some(mut width) if self.is_searching(history) => {
                self.search.propose(&self.open, &mut width, &mut algorithm);
                Scales::new(&self.stage.scales.spreads, features, width)
            }
            _ => return Ok(None),
        };
        let stage = Stage::new(&algorithm, &self.spec, scales)?;
        let is_distilled = !history.is_complete() && !self.is_outgrown(history);
        Ok(Some(Box::new(Candidate { stage, next: 0, is_rescaled, is_distilled })))
    }

    /// Settings are compared only while a candidate can learn all that the filter has.
    fn is_searching(&self, history: &History) -> bool {
        history.is_complete() && history.len >= self.search.resumes
    }

    /// Whether the filter ignores an input that has begun to move, or a target has spread far beyond its
    /// scale.
    fn is_outgrown(&self, history: &History) -> bool {
        let mut columns = history.spreads.iter().zip(&self.stage.scales.spreads).enumerate();
        columns.any(|(column, (now, then))| {
            now.deviation > OUTGROWN_RATIO * then.deviation
                && (then.deviation == 0.0 || column >= history.shape.features)
        })
    }

    fn is_stale(&self, history: &History) -> bool {
        let mut columns = history.spreads.iter().zip(&self.stage.scales.spreads).enumerate();
        columns.any(|(column, (now, then))| {
            let has_shifted = (now.level - then.level).abs() > now.resolution(STALE_SHIFT);
            now.deviation.max(then.deviation) > STALE_RATIO * now.deviation.min(then.deviation)
                || (has_shifted && column >= history.shape.features)
        })
    }

    /// Lets the candidate learn up to `limit` more rows: from the sample, and then the latest.
    fn teach(&self, candidate: &mut Candidate, history: &History, limit: usize) -> Result<usize> {
        let first_recent = history.len - history.recent.len() as u64;
        let sampled = first_recent.min(history.sample.len() as u64);
        let is_sampled = candidate.next < sampled;
        let start = if is_sampled { candidate.next } else { candidate.next.max(first_recent) };
        candidate.next = (start + limit as u64).min(if is_sampled { sampled } else { history.len });

        let rows = (start..candidate.next).map(|index| match is_sampled {
            true => history.sample.at(index as usize),
            false => history.recent.at(history.recent.place((index - first_recent) as usize)),
        });
        let [x, mut y] = history.without_outliers(rows);
        let is_distilled = is_sampled && candidate.is_distilled;
        if is_distilled {
            self.stage.predict(history, &x, &mut y, None)?;
        }
        let mut predictions = y.clone();
        let mut batch = Batch { shape: history.shape, x: &x, y: &y, predictions: &mut predictions };
        batch
            .advance_through(|rest| Ok(candidate.stage.learn(history, rest, None)?.0))
            .map_err(|(_, error)| error)?;
        if is_distilled {
            candidate.stage.take_losses(&self.stage);
        }
        Ok((candidate.next - start) as usize)
    }

    fn judge(&mut self, candidate: Candidate, history: &History) -> Result<()> {
        let ratio = candidate.stage.error_ratio(&candidate.stage.losses, &self.stage, &self.stage.losses);
        let is_chosen = if candidate.is_rescaled {
            // New scales must be clearly better on the next sample, or about as good on old ones too. A
            // filter that is outgrown, or has missed rows, is no measure.
            ratio < CLEAR_GAIN
                || (ratio < TOLERANCE
                    && self.worst_ratio(&candidate.stage, history)?.unwrap_or(ratio) < TOLERANCE)
                || history.len <= LEAST_ROWS
                || self.is_outgrown(history)
                || self.stage.samples < candidate.stage.samples / 2
        } else {
            let gain = if self.search.is_smoothing() { SMOOTHING_GAIN } else { GAIN };
            let is_better = ratio < TOLERANCE
                && self.worst_ratio(&candidate.stage, history)?.unwrap_or(ratio)
                    < 1.0 - gain / (history.len as f64).sqrt();
            self.search.record(&self.open, history.len, is_better);
            is_better
        };
        if is_chosen {
            self.stage = candidate.stage;
        }
        Ok(())
    }

    /// On a slow signal, a filter predicts the next sample well by forgetting all the others. So each
    /// is judged by the worse of its errors on the next sample and on those that it has learned.
    fn worst_ratio(&self, candidate: &Stage, history: &History) -> Result<Option<f64>> {
        if self.is_tracking {
            return Ok(None);
        }
        let worst = |stage: &Stage| -> Result<Vec<f64>> {
            let rows = history.sample.rows().step_by(history.sample.len().div_ceil(RECALLED_ROWS));
            Ok(stage
                .losses_on(history, rows)?
                .iter()
                .zip(&stage.losses)
                .map(|(old, new)| old.max(*new))
                .collect())
        };
        Ok(Some(candidate.error_ratio(&worst(candidate)?, &self.stage, &worst(&self.stage)?)))
    }

    fn tune(&mut self, history: &History) -> Result<()> {
        let mut allowance = (PACE * NARROW / history.shape.features).clamp(2, PACE) * PERIOD as usize;
        let Some(mut candidate) =
            self.candidate.take().map_or_else(|| self.propose(history), |candidate| Ok(Some(candidate)))?
        else {
            return Ok(());
        };
        while allowance > 0 && candidate.next < history.len {
            allowance -= self.teach(&mut candidate, history, allowance)?;
        }
        if candidate.next < history.len {
            self.candidate = Some(candidate);
        } else {
            self.judge(*candidate, history)?;
        }
        Ok(())
    }
}

/// The kernel starts as a share of the typical distance between two standardised inputs.
fn first_scales(algorithm: &Algorithm, history: &History) -> Scales {
    let features = history.shape.features;
    let width = algorithm.family().breadth().map_or(1.0, |breadth| breadth * (2.0 * features as f64).sqrt());
    Scales::new(&history.spreads, features, width)
}

impl Tuned for Calibrator {
    /// Long enough for the filters' blocks of samples.
    const STRIDE: u64 = 128;
    const IS_DISPLACEABLE: bool = true;

    fn restarted(&self, history: &History) -> Result<Self> {
        let mut algorithm = self.stage.filter.algorithm();
        let defaults = algorithm.with_defaults(&self.spec);
        self.open.iter().for_each(|setting| setting.copy(defaults.clone(), &mut algorithm));
        Ok(Self {
            is_tracking: self.is_tracking,
            ..Self::new(&algorithm, self.spec.clone(), self.open.clone(), history)?
        })
    }

    #[inline]
    fn learn(&mut self, history: &History, batch: &mut Batch) -> Result<usize> {
        Ok(self.stage.learn(history, batch, None)?.0)
    }

    fn review(&mut self, history: &History) -> bool {
        // A candidate that diverges, or for which there is no memory, has lost.
        if self.tune(history).is_err() {
            self.search.record(&self.open, history.len, false);
        }
        let is_rehearsing = !self.is_tracking && self.stage.rehearse(history).unwrap_or(false);
        is_rehearsing
            || self.candidate.is_some()
            || self.checked != history.measured
            || self.is_searching(history)
    }

    fn predict(
        &self,
        history: &History,
        _: Query,
        rows: &[f64],
        means: &mut [f64],
        deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        self.stage.predict(history, rows, means, deviations)
    }
}
