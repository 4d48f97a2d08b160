//! Rehearsal: learning stored rows again, so that a sweep over the inputs does not wipe out what it has
//! left behind.
//!
//! Only a sweep calls for it. Where the stream comes back, an error on a stored row means that the
//! function has changed, and that the row is out of date.

use super::Stage;
use crate::data::Batch;
use crate::error::Result;
use crate::stats::{History, PERIOD, draw, swept_span};

/// The rows that are drawn at each review, and at most while some turn out to be forgotten.
const DRAWS: (u64, u64) = (PERIOD / 2, 2 * PERIOD);
/// A row is forgotten when its error is this many usual ones, and this share of the target's deviation.
const FORGOTTEN: (f64, f64) = (2.0, 0.1);

impl Stage {
    /// Rehearses some rows, and tells whether any had been forgotten.
    pub fn rehearse(&mut self, history: &History) -> Result<bool> {
        let shape = history.shape;
        let swept = |column: usize| Some((column, swept_span(history, column)?));
        let Some((column, latest)) = (0..shape.features).find_map(swept) else { return Ok(false) };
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
            if !latest.contains(&x[column]) && !history.has_outlier(y) {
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
