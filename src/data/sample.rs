//! One sample, and the steps that its errors call for.

use std::iter::Zip;
use std::ops::Range;
use std::slice::Iter;

use crate::error::{DIVERGED, Error, Result, sound};
use crate::simd::{NEVER_FLUSHED, flush};

/// One input and its targets, with the place for the prediction made before learning from them.
pub(crate) struct Sample<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub prediction: &'a mut [f64],
}

impl Sample<'_> {
    /// Calls `step`, compiled apart for a single output, where the loops over outputs vanish.
    #[inline(always)]
    pub fn specialised(&mut self, mut step: impl FnMut(&mut Sample) -> Result<()>) -> Result<()> {
        let &[target] = self.y else { return step(self) };
        // Copies, which can stay in registers.
        let mut prediction = [0.0];
        let outcome = step(&mut Sample { x: self.x, y: &[target], prediction: &mut prediction });
        self.prediction[0] = prediction[0];
        outcome
    }

    #[inline(always)]
    pub fn errors(&self) -> impl Iterator<Item = f64> + Clone {
        self.y.iter().zip(&*self.prediction).map(|(target, prediction)| target - prediction)
    }

    /// The length of the vector of errors.
    #[inline(always)]
    pub fn error_norm(&self) -> f64 {
        match self.y {
            [target] => (target - self.prediction[0]).abs(),
            _ => self.errors().map(|error| error * error).sum::<f64>().sqrt(),
        }
    }

    /// Fails if the prediction has blown up.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        self.errors().try_for_each(sound)
    }

    /// `gain` times each error, for adding to a coefficient.
    #[inline(always)]
    pub fn steps(&self, gain: f64) -> Result<Steps<'_>> {
        self.steps_along(gain, 1.0)
    }

    /// `gain` times each error, for multiplying a direction whose squared length is `energy`.
    #[inline(always)]
    pub fn steps_along(&self, gain: f64, energy: f64) -> Result<Steps<'_>> {
        for error in self.errors() {
            let step = gain * error;
            if !(error * error + step * energy * step <= DIVERGED * DIVERGED) {
                return Err(Error::DIVERGED);
            }
        }
        let mut steps = Steps { gain, first: None, pairs: self.y.iter().zip(&*self.prediction) };
        steps.first = steps.next();
        Ok(steps)
    }
}

/// A gain times each of a sample's errors.
#[derive(Clone)]
pub(crate) struct Steps<'a> {
    gain: f64,
    /// Worked out already, so that it stays in a register: the next sample waits for it.
    first: Option<f64>,
    pairs: Zip<Iter<'a, f64>, Iter<'a, f64>>,
}

impl Iterator for Steps<'_> {
    type Item = f64;

    #[inline(always)]
    fn next(&mut self) -> Option<f64> {
        self.first
            .take()
            .or_else(|| self.pairs.next().map(|(target, guess)| flush(self.gain * (target - guess))))
    }
}

/// Sizes of one error for which [`Sample::steps`] is simply `gain` times it: it neither fails nor flushes.
#[inline(always)]
pub(crate) fn ordinary_errors(gain: f64) -> Range<f64> {
    NEVER_FLUSHED / gain..0.5 * DIVERGED / gain.max(1.0)
}
