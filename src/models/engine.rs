//! What runs inside a model once it knows the shape of its samples: a filter, alone or calibrated,
//! or a mixture of filters.

use std::borrow::Cow;

use super::auto::Mixture;
use super::calibration::Calibrated;
use super::config::Config;
use crate::data::{Batch, Sample, Shape};
use crate::dictionary::{Dictionary, Probes};
use crate::error::Result;
use crate::filters::{Algorithm, Learner, Running, rows_in_a_piece};
use crate::stats::Scales;

#[derive(Clone, Debug)]
pub(crate) enum Engine {
    Plain(Running),
    Calibrated(Box<Calibrated>),
    Mixture(Box<Mixture>),
}

impl Engine {
    pub fn new(config: &Config, shape: Shape) -> Result<Self> {
        Ok(match &config.algorithm {
            Algorithm::Auto(_) => Self::Mixture(Box::new(Mixture::new(shape)?)),
            algorithm if config.is_self_calibrating() => {
                Self::Calibrated(Box::new(Calibrated::new(algorithm, config.spec(shape))?))
            }
            algorithm => Self::Plain(algorithm.start(config.spec(shape))?),
        })
    }

    /// Takes on other parameters, if the state still means the same under them.
    pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
        match self {
            Self::Plain(filter) => filter.retune(algorithm),
            Self::Calibrated(calibrated) => calibrated.retune(algorithm),
            Self::Mixture(_) => false,
        }
    }

    /// The filter, if there is just one. It works in the units of any [`scales`](Self::scales).
    #[inline]
    pub fn learner(&self) -> Option<&dyn Learner> {
        match self {
            Self::Plain(filter) => Some(filter.learner()),
            Self::Calibrated(calibrated) => Some(calibrated.stage.filter.learner()),
            Self::Mixture(_) => None,
        }
    }

    pub fn dictionary(&self) -> Option<&Dictionary> {
        self.learner()?.state().function().dictionary()
    }

    pub fn scales(&self) -> Option<&Scales> {
        if let Self::Calibrated(calibrated) = self { Some(&calibrated.stage.scales) } else { None }
    }

    /// Roughly the nanoseconds that one prediction takes.
    pub fn prediction_cost(&self) -> usize {
        self.learner().map_or(Mixture::PREDICTION_COST, |learner| learner.state().function().cost())
    }

    #[inline]
    pub fn step(&mut self, sample: &mut Sample) -> Result<()> {
        match self {
            Self::Plain(filter) => filter.learner_mut().step(sample),
            Self::Calibrated(calibrated) => {
                let step = |filter: &mut Running, batch: &mut Batch| {
                    filter.learner_mut().step(&mut batch.sample(0)).map(|()| 1)
                };
                calibrated.advance(&mut Batch::of_one(sample), step).map(drop)
            }
            Self::Mixture(mixture) => mixture.step(sample),
        }
    }

    /// A step that tries to keep `probes` up to date, and tells whether it did.
    pub fn step_probed(&mut self, sample: &mut Sample, probes: &mut Probes) -> Result<bool> {
        match self {
            Self::Plain(filter) => filter.learner_mut().step_probed(sample, probes),
            Self::Calibrated(calibrated) => {
                let mut followed = false;
                let (_, was_replaced) = calibrated.advance(&mut Batch::of_one(sample), |filter, batch| {
                    followed = filter.learner_mut().step_probed(&mut batch.sample(0), probes)?;
                    Ok(1)
                })?;
                Ok(followed && !was_replaced)
            }
            Self::Mixture(mixture) => mixture.step(sample).map(|()| false),
        }
    }

    pub fn advance(&mut self, batch: &mut Batch) -> Result<usize> {
        let advance = |filter: &mut Running, batch: &mut Batch| filter.learner_mut().advance(batch);
        match self {
            Self::Plain(filter) => advance(filter, batch),
            Self::Calibrated(calibrated) => calibrated.advance(batch, advance).map(|(rows, _)| rows),
            Self::Mixture(mixture) => {
                batch.step_through(rows_in_a_piece(mixture.cost()), |sample| mixture.step(sample))
            }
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

    /// Predicts in the filter's units.
    pub fn predict_scaled(&self, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        match self {
            Self::Plain(filter) => filter.function().predict(rows, predictions),
            Self::Calibrated(calibrated) => calibrated.stage.filter.function().predict(rows, predictions),
            Self::Mixture(mixture) => mixture.predict(rows, None, predictions),
        }
    }

    pub fn predict(&self, shape: Shape, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        self.predict_scaled(&self.inputs(shape, rows), predictions)?;
        self.restore(shape, predictions);
        Ok(())
    }
}
