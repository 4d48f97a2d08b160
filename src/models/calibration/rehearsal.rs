//! Rehearsal: learning stored rows again, so that a sweep over the inputs does not wipe out what it has
//! left behind.
//!
//! Only rows far from the latest inputs are rehearsed. Near those, an error means that the function has
//! changed, and that the stored row is out of date. So a stream in random order has next to none.

use super::Stage;
use crate::data::Batch;
use crate::error::Result;
use crate::stats::{History, PERIOD, draw};

/// The latest rows. Another is far when some input lies outside their range by this share of it.
const LATEST: usize = 64;
const MARGIN: f64 = 0.25;
/// The rows that are drawn at each review, and at most while some turn out to be forgotten.
const DRAWS: (u64, u64) = (PERIOD / 2, 2 * PERIOD);
/// A row is forgotten when its error is this many usual ones, and this share of the target's deviation.
const FORGOTTEN: (f64, f64) = (2.0, 0.1);

impl Stage {
    /// Rehearses some rows, and tells whether any had been forgotten.
    pub fn rehearse(&mut self, history: &History) -> Result<bool> {
        let shape = history.shape;
        let is_far = |x: &[f64]| {
            x.iter().enumerate().any(|(column, &value)| {
                let [mut low, mut high] = [f64::MAX, f64::MIN];
                history.recent.rows().rev().take(LATEST).all(|row| {
                    [low, high] = [low.min(row[column]), high.max(row[column])];
                    (low - value).max(value - high) > MARGIN * (high - low)
                })
            })
        };
        // The losses are those on new rows.
        let (samples, losses) = (self.samples, self.losses.clone());
        let mut predictions = losses.clone();
        let mut has_forgotten = false;
        for attempt in 0..DRAWS.1 {
            if attempt == DRAWS.0 && !has_forgotten {
                break;
            }
            let place = draw(!(history.len * DRAWS.1 + attempt), history.sample.len() as u64);
            let (x, y) = history.sample.at(place as usize).split_at(shape.features);
            if is_far(x) && !history.has_outlier(y) {
                self.learn(history, &mut Batch { shape, x, y, predictions: &mut predictions }, None)?;
                let mut outputs = y.iter().zip(&predictions).zip(&losses).zip(self.units());
                has_forgotten |= outputs.any(|(((y, prediction), loss), unit)| {
                    (y - prediction).abs() > unit * (FORGOTTEN.0 * loss.sqrt()).max(FORGOTTEN.1)
                });
            }
        }
        (self.samples, self.losses) = (samples, losses);
        Ok(has_forgotten)
    }
}
