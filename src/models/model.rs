//! A filter as its users see it: checked inputs, arrays, and one interface for every algorithm.

use ndarray::{Array1, Array2, AsArray, Axis, Ix1, Ix2};

use super::config::Config;
use super::engine::Engine;
use super::regimes::Query;
use super::run::FOREVER;
use crate::data::{
    Sample, Shape, check_inputs, check_row, check_samples, check_width_kept, contiguous, zeros,
};
use crate::error::{Result, ensure, sound};

/// An online learner. It takes the shape of its samples from the first one.
///
/// A call that returns [`Error::Invalid`](crate::Error::Invalid) has learned nothing.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) config: Config,
    pub(crate) seen: u64,
    pub(crate) started: Option<(Shape, Engine)>,
}

impl Config {
    /// Checks the recipe, and makes a model that has learned nothing.
    pub fn build(self) -> Result<Model> {
        self.check()?;
        Ok(Model { config: self, seen: 0, started: None })
    }
}

impl Model {
    /// The recipe that the model follows.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes the recipe and keeps what was learned. Once learning has begun, that is refused for
    /// whatever the state depends on, such as the kernels and the budget.
    pub fn reconfigure(&mut self, config: Config) -> Result<()> {
        config.check()?;
        if let Some((shape, engine)) = &mut self.started {
            let fits = config.is_self_calibrating() == self.config.is_self_calibrating()
                && config.spec(*shape) == self.config.spec(*shape)
                && (config.algorithm == self.config.algorithm || engine.retune(&config.algorithm));
            ensure!(fits, "it cannot change once the model has learned");
        }
        self.config = config;
        Ok(())
    }

    /// Forgets everything, the shape of the samples too.
    pub fn reset(&mut self) {
        self.seen = 0;
        self.started = None;
    }

    /// Learns from one sample, and returns the prediction made before.
    pub fn update<'a>(&mut self, x: impl AsArray<'a, f64, Ix1>, y: f64) -> Result<f64> {
        let mut prediction = [0.0];
        self.update_outputs(&contiguous(x.into().insert_axis(Axis(0))), &[y], &mut prediction)?;
        Ok(prediction[0])
    }

    /// [`update`](Self::update) for several outputs. A filter that does not tune itself allocates only to
    /// grow.
    #[inline(always)]
    pub fn update_outputs(&mut self, x: &[f64], y: &[f64], prediction: &mut [f64]) -> Result<()> {
        check_row("x", x)?;
        check_row("y", y)?;
        ensure!(prediction.len() == y.len(), "the prediction must have the length of y");
        let engine = self.engine_for(Shape { features: x.len(), outputs: y.len() })?;
        let outcome = engine.step(&mut Sample { x, y, prediction });
        self.count(outcome.map(|()| 1)).map(drop)
    }

    /// Learns from every row in order, and returns the prediction made before each.
    pub fn run<'a>(
        &mut self,
        x: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix1>,
    ) -> Result<Array1<f64>> {
        Ok(self.run_outputs(x, y.into().insert_axis(Axis(1)))?.remove_axis(Axis(1)))
    }

    /// [`run`](Self::run) with one column of `y` for each output.
    pub fn run_outputs<'a>(
        &mut self,
        x: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Array2<f64>> {
        let (x, y) = (x.into(), y.into());
        check_samples(x, y)?;
        let mut predictions = zeros(y.nrows(), y.ncols())?;
        self.learn_rows(x, y, predictions.as_slice_mut().unwrap_or_default(), &mut 0, FOREVER)?;
        Ok(predictions)
    }

    /// The prediction for the next sample, which is what [`update`](Self::update) would return.
    pub fn predict_one<'a>(&self, x: impl AsArray<'a, f64, Ix1>) -> Result<f64> {
        let x = contiguous(x.into().insert_axis(Axis(0)));
        let mut prediction = [0.0];
        check_row("x", &x)?;
        self.check_shape(Shape { features: x.len(), outputs: 1 })?;
        self.predict_slice(Query::Next, &x, &mut prediction, None)?;
        Ok(prediction[0])
    }

    /// The prediction at `x`, as the sample after one whose target was `last`.
    pub(super) fn predict_after(&self, last: f64, x: &[f64]) -> Result<f64> {
        let Some((_, Engine::Auto(regimes))) = &self.started else { return self.predict_one(x) };
        self.check_shape(Shape { features: x.len(), outputs: 1 })?;
        regimes.current.model.predict_after(&regimes.current.history, last, x)
    }

    /// The prediction for each row, as a function of that row alone. A model that has learned nothing
    /// predicts 0.
    pub fn predict<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array1<f64>> {
        ensure!(self.n_outputs() == 1, "the model has several outputs; use predict_outputs");
        Ok(self.predict_outputs(x)?.remove_axis(Axis(1)))
    }

    /// [`predict`](Self::predict) with one column for each output.
    pub fn predict_outputs<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array2<f64>> {
        let x = x.into();
        check_inputs("X", x)?;
        let mut predictions = zeros(x.nrows(), self.n_outputs())?;
        self.predict_rows(
            Query::Any,
            x,
            predictions.as_slice_mut().unwrap_or_default(),
            None,
            &mut 0,
            FOREVER,
        )?;
        Ok(predictions)
    }

    /// The number of samples learned.
    pub fn n_samples_seen(&self) -> u64 {
        self.seen
    }

    /// The shape of the samples, once there has been one.
    pub fn shape(&self) -> Option<Shape> {
        self.started.as_ref().map(|(shape, _)| *shape)
    }

    pub(crate) fn n_outputs(&self) -> usize {
        self.shape().map_or(1, |shape| shape.outputs)
    }

    #[inline(always)]
    pub(super) fn check_shape(&self, shape: Shape) -> Result<()> {
        let Some(learned) = self.shape() else { return shape.check() };
        check_width_kept("X", shape.features, learned.features)?;
        check_width_kept("y", shape.outputs, learned.outputs)
    }

    #[inline(always)]
    pub(super) fn engine_for(&mut self, shape: Shape) -> Result<&mut Engine> {
        self.check_shape(shape)?;
        Ok(match &mut self.started {
            Some((_, engine)) => engine,
            empty => &mut empty.insert((shape, Engine::new(&self.config, shape)?)).1,
        })
    }

    /// Counts the samples that were learned. If the very first failed, the model is new again.
    #[inline(always)]
    pub(super) fn count(&mut self, learned: Result<usize>) -> Result<usize> {
        match learned {
            Ok(rows) => self.seen = self.seen.wrapping_add(rows as u64),
            Err(_) if self.seen == 0 => self.reset(),
            Err(_) => {}
        }
        learned
    }

    /// Checks that the model could learn from samples of this shape.
    pub(super) fn check_start(&self, shape: Shape) -> Result<()> {
        self.check_shape(shape)?;
        if self.started.is_some() { Ok(()) } else { Engine::new(&self.config, shape).map(drop) }
    }

    /// Only a model that knows its uncertainty may be asked for `deviations`.
    #[inline]
    pub(super) fn predict_slice(
        &self,
        query: Query,
        rows: &[f64],
        means: &mut [f64],
        mut deviations: Option<&mut [f64]>,
    ) -> Result<()> {
        match &self.started {
            Some((_, engine)) => engine.predict(query, rows, means, deviations.as_deref_mut())?,
            None => {
                means.fill(0.0);
                deviations.iter_mut().for_each(|deviations| deviations.fill(1.0));
            }
        }
        means.iter().chain(deviations.as_deref().unwrap_or_default()).try_for_each(|&value| sound(value))
    }
}
