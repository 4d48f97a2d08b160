//! Noticing that a stream has changed.

use std::ops::RangeInclusive;

use super::{History, averaging_gain, median};

/// Errors are compared as sums of their sizes over this many rows.
pub(crate) const PERIOD: u64 = 8;
/// The most that one period counts for, so that it takes several to decide anything.
const MOST_EVIDENCE: f64 = 2.0;
/// The evidence that decides.
const THRESHOLD: f64 = 3.0;
/// Errors must grow by this factor to count as a change.
const GROWTH: f64 = 2.0;
/// The periods that the usual error covers.
const MEMORY: f64 = 64.0;
/// An error below this share of the target's deviation is no reason to give up what was learned.
const NEGLIGIBLE: f64 = 0.03;
/// In a lull, every column's steps have shrunk by this factor, for this many rows.
const LULL: f64 = 1.9;
pub(crate) const LULL_ROWS: usize = 64;
const STEPS: usize = LULL_ROWS / 2;
/// In a sweep, so many of the latest rows span at most so many deviations of a column. The stream has
/// spent at most so many times as long within that span.
const SWEEP_ROWS: usize = 64;
const SWEEP_SPAN: f64 = 2.1;
const SWEEP_DWELL: usize = 8;

/// Page's cumulative sum test: evidence adds up, but never below 0.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cusum {
    pub sum: f64,
    /// The periods since the sum was 0.
    pub age: u64,
}

impl Cusum {
    pub fn add(&mut self, evidence: f64) {
        self.sum = (self.sum + evidence).max(0.0);
        self.age = if self.sum > 0.0 { self.age + 1 } else { 0 };
    }

    pub fn is_rising(self) -> bool {
        self.sum > 0.0
    }

    pub fn is_decided(self) -> bool {
        self.sum >= THRESHOLD
    }
}

/// The evidence that the `errors` of a period are greater than the `others`: the logarithm of their
/// ratio, averaged over the outputs.
pub(crate) fn log_ratio(history: &History, errors: &[f64], others: &[f64]) -> f64 {
    let ratios = errors.iter().zip(others).zip(history.target_spreads()).map(|((error, other), spread)| {
        let floor = PERIOD as f64 * spread.resolution(NEGLIGIBLE);
        (error.max(floor) / other.max(floor)).ln().clamp(-MOST_EVIDENCE, MOST_EVIDENCE)
    });
    ratios.sum::<f64>() / errors.len() as f64
}

/// Watches one model on one stream.
#[derive(Clone, Debug)]
pub(crate) struct Detector {
    /// For each output, the recent RMS of a period's errors; and that before they began to grow.
    pub recent_errors: Vec<f64>,
    pub usual_errors: Vec<f64>,
    pub periods: u64,
    /// The evidence that the errors have grown.
    pub growth: Cusum,
}

impl Detector {
    pub fn new(outputs: usize) -> Self {
        let errors = vec![0.0; outputs];
        Self { recent_errors: errors.clone(), usual_errors: errors, periods: 0, growth: Cusum::default() }
    }

    /// Takes the errors of one period.
    pub fn observe(&mut self, history: &History, errors: &[f64]) {
        if self.periods > 0 {
            self.growth.add(log_ratio(history, errors, &self.usual_errors) - GROWTH.ln());
        }
        self.periods += 1;
        let gain = averaging_gain(self.periods, MEMORY);
        for (output, (recent, &error)) in self.recent_errors.iter_mut().zip(errors).enumerate() {
            // An outlier, or an error from before the spread was known, must not hide every change.
            let spread = history.target_spreads()[output];
            let most = history.fences[output].limit(spread).max(spread.resolution(PERIOD as f64));
            let squares = [*recent, error].map(|size| (size / most).min(1.0).powi(2));
            *recent = most * (squares[0] + gain * (squares[1] - squares[0])).sqrt();
        }
        if !self.growth.is_rising() {
            self.usual_errors.clone_from(&self.recent_errors);
        }
    }
}

/// Whether a lull has begun: the last [`LULL_ROWS`] rows move much less than the oldest of the latest.
///
/// Errors need not show one: they can shrink too, though a model no longer resolves anything. Steps
/// from row to row tell it from a slow sweep, where spreads could not.
pub(crate) fn is_lull(history: &History) -> bool {
    let ring = &history.recent;
    let usual_step = |column: usize, first: usize| {
        let value = |index: usize| ring.at(ring.place(index))[column];
        median(&mut std::array::from_fn::<_, STEPS, _>(|k| {
            (value(first + 2 * k + 1) - value(first + 2 * k)).abs()
        }))
    };
    if ring.len() < 2 * LULL_ROWS {
        return false;
    }
    // Rows that merely repeat have nothing to resolve.
    let mut has_movement = false;
    let has_shrunk = |column: usize| {
        let now = usual_step(column, ring.len() - LULL_ROWS);
        has_movement |= now > 0.0;
        LULL * now <= usual_step(column, 0)
    };
    (0..history.spreads.len()).all(has_shrunk) && has_movement
}

/// The span of a column's latest values, if it is being swept: it moves slowly, and where it has not been
/// before. A cycle is no sweep, since it comes back.
pub(crate) fn swept_span(history: &History, column: usize) -> Option<RangeInclusive<f64>> {
    let widest = SWEEP_SPAN * history.spreads[column].deviation;
    let mut latest = history.recent.rows().rev().take(SWEEP_ROWS).map(|row| row[column]);
    let [low, high] = latest.try_fold([f64::MAX, f64::MIN], |[low, high], value| {
        Some([low.min(value), high.max(value)]).filter(|[low, high]| high - low < widest)
    })?;
    let most = SWEEP_DWELL as u64 * (SWEEP_ROWS * history.sample.len()) as u64 / history.len.max(1) + 2;
    let mut within = history.sample.rows().filter(|row| (low..=high).contains(&row[column]));
    within.nth(most as usize).is_none().then_some(low..=high)
}
