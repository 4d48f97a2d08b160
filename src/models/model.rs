//! A filter as its users see it: checked inputs, arrays, and one interface for every algorithm.

use ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, Ix1, Ix2};
use serde::{Deserialize, Serialize};

use super::Config;
use super::engine::Engine;
use super::run::FOREVER;
use crate::batch::{Sample, Shape, check_inputs, check_row, check_width_kept, contiguous, zeros};
use crate::error::{Result, ensure, sound};
use crate::filters::Function;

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

impl Schema {
    /// Whether the two stand for the same columns, as far as both say.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        (self.complex_inputs, self.complex_targets) == (other.complex_inputs, other.complex_targets)
            && self.names.as_ref().zip(other.names.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub(crate) fn fits(&self, Shape { features, outputs }: Shape) -> bool {
        let [input_parts, target_parts] =
            [self.complex_inputs, self.complex_targets].map(|is_complex| 1 + usize::from(is_complex));
        features % input_parts == 0
            && outputs % target_parts == 0
            && self.names.as_ref().is_none_or(|names| names.len() * input_parts == features)
    }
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
            let fits = config.is_self_calibrating() == self.config.is_self_calibrating()
                && engine.function().follows(&config.spec(*shape, &self.schema));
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

    pub(crate) fn n_outputs(&self) -> usize {
        self.shape().map_or(1, |shape| shape.outputs)
    }

    pub(crate) fn check_loaded(&self) -> Result<()> {
        self.config.check()?;
        let Some((shape, engine)) = &self.started else { return Ok(()) };
        shape.check()?;
        ensure!(self.schema.fits(*shape), "the schema does not fit the samples");
        ensure!(
            engine.follows(&self.config, &self.config.spec(*shape, &self.schema)),
            "the state does not fit the parameters"
        );
        Ok(())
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
            empty => {
                let engine = Engine::new(&self.config, self.config.spec(shape, &self.schema));
                let engine = engine.inspect_err(|_| self.schema = Schema::default())?;
                self.schema.vector_targets |= shape.outputs > 1 + usize::from(self.schema.complex_targets);
                &mut empty.insert((shape, engine)).1
            }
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

    /// Checks that the model could learn from samples of this shape.
    pub(super) fn check_start(&self, shape: Shape, schema: &Schema) -> Result<()> {
        self.check_shape(shape)?;
        if self.started.is_some() {
            Ok(())
        } else {
            Engine::new(&self.config, self.config.spec(shape, schema)).map(drop)
        }
    }

    /// The prediction at `x`, as the sample after `before`: its inputs and then its target.
    pub(super) fn predict_after(&self, before: &[f64], x: &[f64]) -> Result<f64> {
        let Some(Function::Mixture(mixture)) = self.started.as_ref().map(|(_, engine)| engine.function())
        else {
            return self.predict_one(x);
        };
        let mut prediction = [0.0];
        self.check_shape(Shape { features: x.len(), outputs: 1 })?;
        mixture.predict(x, Some(before), &mut prediction).map(|()| prediction[0])
    }

    pub(super) fn predict_slice(&self, rows: &[f64], predictions: &mut [f64]) -> Result<()> {
        match &self.started {
            Some((shape, engine)) => engine.predict(*shape, rows, predictions)?,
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
