//! A forecaster that chooses its own models.
//!
//! All that it knows follows from its history and the time of its last fit. So a fit is made only when it is
//! first needed, and a saved forecaster is little more than its history.

use std::sync::OnceLock;

use super::ensemble::Ensemble;
use super::history::{CAPACITY, History, known, last_due};
use super::{Settings, Step};
use crate::error::Result;

/// The fits in each doubling of a series' age.
const FITS_PER_DOUBLING: u64 = 8;
/// A fit that the stream calls for early waits this many times as long as the last such.
const BACKOFF: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Automatic {
    pub history: History,
    /// The steps since the first value, and those of them since the last fit.
    pub age: u64,
    pub pending: usize,
    /// The steps that must follow the last fit before one that is not yet due.
    pub patience: u64,
    ensemble: OnceLock<Ensemble>,
}

impl Automatic {
    /// One whose fit is to the whole of this history.
    pub fn new(history: History, age: u64) -> Self {
        Self { history, age, pending: 0, patience: 1, ensemble: OnceLock::new() }
    }

    /// Whether the next step needs no fit.
    pub fn is_ready(&self) -> bool {
        self.ensemble.get().is_some()
    }

    /// Has the last fit made again, as the settings have changed.
    pub fn discard_fit(&mut self) {
        self.ensemble.take();
    }

    pub(super) fn ensemble(&self, settings: &Settings) -> Result<&Ensemble> {
        if let Some(ensemble) = self.ensemble.get() {
            return Ok(ensemble);
        }
        let fitted = self.history.values.len() - self.pending;
        let mut ensemble = Ensemble::fit(&self.history, fitted, settings)?;
        for index in fitted..self.history.values.len() {
            ensemble.step(self.history.values[index], self.history.row(index), 0.0)?;
        }
        Ok(self.ensemble.get_or_init(|| ensemble))
    }

    /// Takes a value, or NaN for a gap. If the last observation is known to be so many steps `ahead`, most
    /// fits before the last are left out, which changes nothing from then on. On failure nothing has changed.
    pub(super) fn step(
        &mut self,
        settings: &Settings,
        (value, exog): (f64, &[f64]),
        most: f64,
        ahead: u64,
    ) -> Result<Step> {
        self.history.reserve()?;
        let mut step = Step { guess: 0.0, score: 1.0 };
        let mut is_early = false;
        if self.age > 0 {
            self.ensemble(settings)?;
        }
        if let Some(ensemble) = self.ensemble.get_mut() {
            let outcome = ensemble.step(value, &known(exog).collect::<Vec<_>>(), most);
            is_early =
                ensemble.is_in_doubt || (ensemble.is_stale() && self.pending as u64 + 1 >= self.patience);
            step = outcome.inspect_err(|_| self.discard_fit())?;
        }
        self.history.push(value, exog);
        let fitted_at = self.age - self.pending as u64;
        self.age += 1;
        self.pending += 1;

        let is_last = last_due(self.age + ahead, FITS_PER_DOUBLING) <= self.age;
        let is_due = last_due(self.age, if is_last { FITS_PER_DOUBLING } else { 1 }) > fitted_at;
        // Even in a gap the history must stay bounded.
        if ((is_due || (is_early && is_last)) && !value.is_nan()) || self.age.is_multiple_of(CAPACITY as u64)
        {
            self.patience =
                if is_due { 1 } else { self.patience.saturating_mul(BACKOFF).min(CAPACITY as u64) };
            self.pending = 0;
            self.history.keep_last(CAPACITY);
            self.discard_fit();
        }
        Ok(step)
    }
}
