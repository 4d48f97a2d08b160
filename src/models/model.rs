//! A filter as its users see it: checked inputs, arrays, and one interface for every algorithm.

use ndarray::{Array1, Array2, Array3, ArrayView2, AsArray, Axis, Ix1, Ix2};
use serde::{Deserialize, Serialize};

use super::Config;
use super::engine::Engine;
use super::run::FOREVER;
use crate::batch::{Sample, Shape, check_inputs, check_row, check_width_kept, contiguous, zeros};
use crate::dictionary::Dictionary;
use crate::error::{Result, ensure, sound};

/// What the columns of a model's samples stand for. The Python package reads and writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    /// The names of the features, if they came with names.
    pub names: Option<Vec<String>>,
    /// Whether the features are real and imaginary parts, in turn.
    pub complex_inputs: bool,
    /// Whether the outputs are real and imaginary parts, in turn.
    pub complex_targets: bool,
    /// Whether a sample's target is a vector, even if of one element.
    pub vector_targets: bool,
}

/// An online learner. It takes the shape of its samples from the first one.
///
/// A call that returns [`Error::Invalid`](crate::Error::Invalid) has learned nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    config: Config,
    pub(crate) schema: Schema,
    pub(super) seen: u64,
    pub(super) started: Option<(Shape, Engine)>,
}

impl Model {
    pub(super) fn new(config: Config) -> Result<Self> {
        config.check()?;
        Ok(Self { config, schema: Schema::default(), seen: 0, started: None })
    }

    /// The recipe that the model follows.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes the recipe and keeps what was learned. Once learning has begun, that is refused for
    /// whatever the state depends on, such as the kernels and the budget.
    pub fn reconfigure(&mut self, config: Config) -> Result<()> {
        config.check()?;
        if let Some((shape, engine)) = &mut self.started {
            let fits = engine.learner().state().function().follows(&config.spec(*shape));
            ensure!(fits && engine.retune(&config.algorithm), "it cannot change once the model has learned");
        }
        self.config = config;
        Ok(())
    }

    /// Forgets everything, the shape of the samples too.
    pub fn reset(&mut self) {
        (self.schema, self.seen, self.started) = Default::default();
    }

    /// Learns from one sample, and returns the prediction made before.
    pub fn update<'a>(&mut self, x: impl AsArray<'a, f64, Ix1>, y: f64) -> Result<f64> {
        let mut prediction = [0.0];
        self.update_outputs(&contiguous(x.into().insert_axis(Axis(0))), &[y], &mut prediction)?;
        Ok(prediction[0])
    }

    /// [`update`](Self::update) for several outputs, without allocating.
    #[inline]
    pub fn update_outputs(&mut self, x: &[f64], y: &[f64], prediction: &mut [f64]) -> Result<()> {
        check_row("x", x)?;
        check_row("y", y)?;
        ensure!(prediction.len() == y.len(), "the prediction must have the length of y");
        let engine = self.engine_for(Shape { features: x.len(), outputs: y.len() })?;
        let outcome = engine.learner_mut().step(&mut Sample { x, y, prediction });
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

    /// The prediction for one input.
    pub fn predict_one<'a>(&self, x: impl AsArray<'a, f64, Ix1>) -> Result<f64> {
        let (x, mut prediction) = (contiguous(x.into().insert_axis(Axis(0))), [0.0]);
        check_row("x", &x)?;
        self.check_shape(Shape { features: x.len(), outputs: 1 })?;
        self.predict_slice(&x, &mut prediction)?;
        Ok(prediction[0])
    }

    /// The prediction for each row. A model that has learned nothing predicts 0.
    pub fn predict<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array1<f64>> {
        ensure!(self.n_outputs() == 1, "the model has several outputs; use predict_outputs");
        Ok(self.predict_outputs(x)?.remove_axis(Axis(1)))
    }

    /// [`predict`](Self::predict) with one column for each output.
    pub fn predict_outputs<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array2<f64>> {
        let x = x.into();
        check_inputs("X", x)?;
        let mut predictions = zeros(x.nrows(), self.n_outputs())?;
        self.predict_rows(x, predictions.as_slice_mut().unwrap_or_default(), &mut 0, FOREVER)?;
        Ok(predictions)
    }

    /// Each kernel's part of the prediction: for each row, for each kernel, for each output.
    pub fn contributions<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let (x, kernels, outputs) = (x.into(), self.config.kernels.len(), self.n_outputs());
        check_inputs("X", x)?;
        self.check_shape(Shape { features: x.ncols(), outputs })?;
        let parts = zeros(x.nrows(), kernels * outputs)?.into_shape_with_order((x.nrows(), kernels, outputs));
        let mut parts = parts.expect("the size is the same");
        if let Some(dictionary) = self.dictionary() {
            let (rows, mut part) = (contiguous(x), zeros(x.nrows(), outputs)?);
            for m in 0..kernels {
                dictionary.part(m)?.predict(&rows, part.as_slice_mut().unwrap_or_default())?;
                parts.index_axis_mut(Axis(1), m).assign(&part);
            }
        }
        parts.iter().try_for_each(|&value| sound(value))?;
        Ok(parts)
    }

    /// The number of samples learned.
    pub fn n_samples_seen(&self) -> u64 {
        self.seen
    }

    /// The shape of the samples, once there has been one.
    pub fn shape(&self) -> Option<Shape> {
        self.started.as_ref().map(|(shape, _)| *shape)
    }

    /// What the columns stand for.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of centres.
    pub fn n_centers(&self) -> usize {
        self.dictionary().map_or(0, Dictionary::len)
    }

    /// Whether the centres are in a k-d tree at present.
    pub fn uses_tree(&self) -> bool {
        self.dictionary().is_some_and(Dictionary::is_tree)
    }

    /// The centres, one to a row, oldest first.
    pub fn centers(&self) -> Result<Array2<f64>> {
        self.dictionary().map_or_else(|| zeros(0, 0), Dictionary::centers)
    }

    /// One row for each centre, or for each feature of a linear filter. A row holds, for each
    /// kernel, the coefficient of each output.
    pub fn coefficients(&self) -> Result<Array2<f64>> {
        match &self.started {
            Some((_, engine)) => engine.learner().state().function().coefficients(),
            None => zeros(0, self.config.kernels.len().max(1)),
        }
    }

    pub(crate) fn n_outputs(&self) -> usize {
        self.shape().map_or(1, |shape| shape.outputs)
    }

    fn dictionary(&self) -> Option<&Dictionary> {
        self.started.as_ref()?.1.learner().state().function().dictionary()
    }

    #[inline]
    pub(super) fn check_shape(&self, shape: Shape) -> Result<()> {
        let Some(learned) = self.shape() else { return shape.check() };
        check_width_kept("X", shape.features, learned.features)?;
        check_width_kept("y", shape.outputs, learned.outputs)
    }

    #[inline]
    pub(super) fn engine_for(&mut self, shape: Shape) -> Result<&mut Engine> {
        self.check_shape(shape)?;
        Ok(match &mut self.started {
            Some((_, engine)) => engine,
            empty => &mut empty.insert((shape, self.config.algorithm.start(self.config.spec(shape))?)).1,
        })
    }

    /// Counts the samples that were learned. If the very first failed, the model is new again.
    #[inline]
    pub(super) fn count(&mut self, learned: Result<usize>) -> Result<usize> {
        match learned {
            Ok(rows) => self.seen = self.seen.wrapping_add(rows as u64),
            Err(_) if self.seen == 0 => self.reset(),
            Err(_) => {}
        }
        learned
    }

    pub(super) fn predict_slice(&self, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        match &self.started {
            Some((_, engine)) => engine.learner().state().function().predict(rows, predictions)?,
            None => predictions.fill(0.0),
        }
        predictions.iter().try_for_each(|&value| sound(value))
    }
}

pub(crate) fn check_samples(x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<()> {
    ensure!(x.nrows() == y.nrows(), "X has {} rows, but y has {}", x.nrows(), y.nrows());
    check_inputs("X", x)?;
    check_inputs("y", y)
}
