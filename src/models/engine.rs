//! What runs inside a model once it knows the shape of its samples: a filter, alone or calibrated,
//! or an ensemble of them.

use std::borrow::Cow;

use super::auto::Ensemble;
use super::calibration::{Calibrator, Setting, Stage};
use super::{Config, Query, Regime, Regimes};
use crate::data::{Batch, Sample, Shape};
use crate::dictionary::{Dictionary, Probes};
use crate::error::Result;
use crate::filters::{Algorithm, Learner, Running};
use crate::simd::out_of_line;
use crate::stats::{History, Scales};

#[derive(Clone, Debug)]
pub(crate) enum Engine {
    Plain(Running),
    Calibrated(Box<Regimes<Calibrator>>),
    Auto(Box<Regimes<Ensemble>>),
}

impl Engine {
    #[cold]
    pub fn new(config: &Config, shape: Shape) -> Result<Self> {
        Ok(match &config.algorithm {
            Algorithm::Auto(_) => {
                let history = History::new(shape);
                let ensemble = Ensemble::new(Ensemble::capacity(shape, config.max_centers)?, &history)?;
                Self::Auto(Box::new(Regimes::new(Regime::new(ensemble, history))))
            }
            algorithm if config.is_self_calibrating() => {
                let history = History::new(shape);
                let calibrator =
                    Calibrator::new(algorithm, config.spec(shape), Setting::open_in(algorithm), &history)?;
                Self::Calibrated(Box::new(Regimes::new(Regime::new(calibrator, history))))
            }
            algorithm => Self::Plain(algorithm.start(config.spec(shape))?),
        })
    }

    /// Takes on other parameters, if the state still means the same under them.
    pub fn retune(&mut self, algorithm: &Algorithm) -> bool {
        match self {
            Self::Plain(filter) => filter.retune(algorithm),
            Self::Calibrated(regimes) => regimes.models().all(|calibrator| calibrator.retune(algorithm)),
            Self::Auto(_) => false,
        }
    }

    #[inline]
    fn stage(&self) -> Option<&Stage> {
        if let Self::Calibrated(regimes) = self { Some(&regimes.current.model.stage) } else { None }
    }

    /// The filter, if there is just one. It works in the units of any [`scales`](Self::scales).
    #[inline]
    pub fn filter(&self) -> Option<&Running> {
        if let Self::Plain(filter) = self { Some(filter) } else { Some(&self.stage()?.filter) }
    }

    #[inline]
    pub fn learner(&self) -> Option<&dyn Learner> {
        self.filter().map(Running::learner)
    }

    pub fn dictionary(&self) -> Option<&Dictionary> {
        self.filter()?.function().dictionary()
    }

    pub fn scales(&self) -> Option<&Scales> {
        Some(&self.stage()?.scales)
    }

    /// Roughly the nanoseconds that one prediction takes.
    pub fn prediction_cost(&self, with_deviations: bool) -> usize {
        match (self, self.learner()) {
            (Self::Auto(regimes), _) => regimes.current.model.cost(),
            (_, Some(learner)) if with_deviations => learner.state().cost(),
            (_, learner) => learner.map_or(1, |learner| learner.state().function().cost()),
        }
    }

    #[inline(always)]
    pub fn step(&mut self, sample: &mut Sample) -> Result<()> {
        match self {
            Self::Plain(filter) => filter.learner_mut().step(sample),
            _ => out_of_line(|| self.advance(&mut Batch::of_one(sample)).map(drop)),
        }
    }

    /// A step that tries to keep `probes` up to date, and tells whether they then give its predictions.
    pub fn step_probed(&mut self, sample: &mut Sample, probes: &mut Probes) -> Result<bool> {
        match self {
            Self::Plain(filter) => filter.learner_mut().step_probed(sample, probes),
            Self::Calibrated(regimes) if regimes.is_steady() => {
                let mut has_followed = false;
                regimes.advance_by(&mut Batch::of_one(sample), |calibrator, history, batch| {
                    has_followed = calibrator.stage.learn(history, batch, Some(probes))?.1;
                    Ok(1)
                })?;
                Ok(has_followed)
            }
            _ => self.step(sample).map(|()| false),
        }
    }

    pub fn advance(&mut self, batch: &mut Batch) -> Result<usize> {
        match self {
            Self::Plain(filter) => filter.learner_mut().advance(batch),
            Self::Calibrated(regimes) => regimes.advance(batch),
            Self::Auto(regimes) => regimes.advance(batch),
        }
    }

    /// Rows of inputs in the filter's units.
    pub fn inputs<'a>(&self, shape: Shape, rows: &'a [f64]) -> Cow<'a, [f64]> {
        let Some(stage) = self.stage() else { return Cow::Borrowed(rows) };
        let mut scaled = Vec::with_capacity(rows.len());
        stage.scale(shape.features, rows, &mut scaled);
        Cow::Owned(scaled)
    }

    /// Brings rows of the filter's predictions to the user's units.
    pub fn restore(&self, predictions: &mut [f64]) {
        if let Self::Calibrated(regimes) = self {
            regimes.current.model.stage.restore(&regimes.current.history, predictions);
        }
    }

    /// Brings rows of differences between predictions, such as coefficients, to the user's units.
    pub fn restore_differences(&self, shape: Shape, values: &mut [f64]) {
        self.scales().inspect(|scales| scales.restore_differences(shape.features, values));
    }

    #[inline]
    pub fn predict(
        &self,
        query: Query,
        rows: &[f64],
        means: &mut [f64],
        deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        match self {
            Self::Plain(filter) => {
                deviations.map(|deviations| filter.learner().deviations(rows, deviations));
                filter.function().predict(rows, means);
                Ok(())
            }
            Self::Calibrated(regimes) => regimes.predict(query, rows, means, deviations),
            Self::Auto(regimes) => regimes.predict(query, rows, means, deviations),
        }
    }
}
