//! What runs inside a model once it knows the shape of its samples: a filter, alone or calibrated.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Config;
use super::calibration::{Calibrated, Scales};
use crate::batch::{Batch, Sample, Shape};
use crate::dictionary::{Probes, Spec};
use crate::error::Result;
use crate::filters::{Algorithm, Function, Learner, Running};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Engine {
    Plain(Running),
    Calibrated(Box<Calibrated>),
}

impl Engine {
    pub fn new(config: &Config, spec: Spec) -> Result<Self> {
        Ok(match config.is_self_calibrating() {
            true => Self::Calibrated(Box::new(Calibrated::new(config, spec)?)),
            false => Self::Plain(config.algorithm.start(spec)?),
        })
    }

    /// Whether a loaded engine is whole, and is what this recipe would have made.
    pub fn follows(&self, config: &Config, spec: &Spec) -> bool {
        match self {
            Self::Plain(filter) => !config.is_self_calibrating() && filter.follows(&config.algorithm, spec),
            Self::Calibrated(calibrated) => {
                config.is_self_calibrating() && calibrated.follows(&config.algorithm, spec)
            }
        }
    }

    pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
        match self {
            Self::Plain(filter) => filter.retune(algorithm),
            Self::Calibrated(calibrated) => calibrated.retune(algorithm),
        }
    }

    /// The filter, which works in the units of [`scales`](Self::scales) if there are any.
    #[inline]
    pub fn learner(&self) -> &dyn Learner {
        match self {
            Self::Plain(filter) => filter.learner(),
            Self::Calibrated(calibrated) => calibrated.stage.filter.learner(),
        }
    }

    #[inline]
    pub fn function(&self) -> Function<'_> {
        self.learner().state().function()
    }

    pub fn scales(&self) -> Option<&Scales> {
        if let Self::Calibrated(calibrated) = self { Some(&calibrated.stage.scales) } else { None }
    }

    #[inline]
    pub fn step(&mut self, sample: &mut Sample) -> Result<()> {
        match self {
            Self::Plain(filter) => filter.learner_mut().step(sample),
            Self::Calibrated(calibrated) => {
                let step = |filter: &mut Running, batch: &mut Batch| {
                    filter.learner_mut().step(&mut batch.sample(0)).map(|()| 1)
                };
                calibrated.advance(&mut sample.as_batch(), step).map(drop)
            }
        }
    }

    /// A step that tries to keep `probes` up to date, and tells whether it did.
    pub fn step_probed(&mut self, sample: &mut Sample, probes: &mut Probes) -> Result<bool> {
        let mut followed = false;
        let mut step = |filter: &mut Running, batch: &mut Batch| {
            followed = filter.learner_mut().step_probed(&mut batch.sample(0), probes)?;
            Ok(1)
        };
        let (_, was_replaced) = match self {
            Self::Plain(filter) => (step(filter, &mut sample.as_batch())?, false),
            Self::Calibrated(calibrated) => calibrated.advance(&mut sample.as_batch(), step)?,
        };
        Ok(followed && !was_replaced)
    }

    pub fn advance(&mut self, batch: &mut Batch) -> Result<usize> {
        let advance = |filter: &mut Running, batch: &mut Batch| filter.learner_mut().advance(batch);
        match self {
            Self::Plain(filter) => advance(filter, batch),
            Self::Calibrated(calibrated) => calibrated.advance(batch, advance).map(|(rows, _)| rows),
        }
    }

    /// Rows of inputs in the filter's units.
    pub fn inputs<'a>(&self, shape: Shape, rows: &'a [f64]) -> Cow<'a, [f64]> {
        let Some(scales) = self.scales() else { return Cow::Borrowed(rows) };
        let mut scaled = Vec::with_capacity(rows.len());
        rows.chunks_exact(shape.features).for_each(|x| scales.push_inputs(x, &mut scaled));
        Cow::Owned(scaled)
    }

    /// Brings rows of the filter's predictions to the user's units.
    pub fn restore(&self, shape: Shape, predictions: &mut [f64]) {
        self.scales().inspect(|scales| scales.restore(shape.features, predictions));
    }

    /// Brings rows of differences between predictions, such as coefficients, to the user's units.
    pub fn restore_differences(&self, shape: Shape, values: &mut [f64]) {
        let spreads = self.scales().map_or(&[][..], |scales| &scales.spreads[shape.features..]);
        values.iter_mut().zip(spreads.iter().cycle()).for_each(|(value, spread)| *value *= spread.deviation);
    }

    pub fn predict(&self, shape: Shape, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        self.function().predict(&self.inputs(shape, rows), predictions)?;
        self.restore(shape, predictions);
        Ok(())
    }
}
