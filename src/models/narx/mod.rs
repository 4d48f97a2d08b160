//! System identification: a nonlinear autoregression with inputs, chosen and refined by its free-run error.

mod band;
mod folds;
mod learning;
mod map;
mod member;
mod plant;
mod prediction;
mod record;
mod regression;
mod search;
mod simulation;
mod spikes;
#[cfg(test)]
mod tests;

pub(crate) use band::Band;
pub(crate) use map::{Basis, Map};
pub(crate) use member::{DAMPING, LEAST_ERROR, Member};
pub(crate) use plant::{NOISE_LAGS, Noise, Plant};
pub use prediction::{Simulated, Slopes};
pub(crate) use record::{Record, check_record};
pub(crate) use simulation::Bounds;

use crate::data::{Shape, check_width_kept};
use crate::error::{Result, ensure, require};

/// The most lagged values, over all columns, that one map reads.
pub(crate) const MAX_REGRESSORS: usize = 256;
/// Without a fit, a model is first identified after this many samples.
const FIRST_FIT: u64 = 32;

/// How far back a model looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lags {
    /// The past outputs.
    pub outputs: usize,
    /// The inputs, counting the present one.
    pub inputs: usize,
}

impl Lags {
    pub(crate) fn regressors(self, shape: Shape) -> usize {
        self.outputs * shape.outputs + self.inputs * shape.features
    }

    /// The samples that come before the first that can be predicted.
    pub(crate) fn span(self) -> usize {
        self.outputs.max(self.inputs.saturating_sub(1)).max(1)
    }

    pub(crate) fn check_size(self, shape: Shape) -> Result<()> {
        require(self.inputs > 0, "the second of the lags, which counts the present input,", "at least 1", 0)?;
        let [outputs, inputs] = [self.outputs, self.inputs].map(|lags| lags.min(MAX_COUNTED));
        let regressors = Self { outputs, inputs }.regressors(shape);
        require(regressors <= MAX_REGRESSORS, "lags times columns", "at most 256 in all", regressors)
    }
}

/// Lags beyond this cannot overflow a product.
const MAX_COUNTED: usize = 1 << 24;

/// What the user has said of a model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub lags: Option<Lags>,
    pub max_centers: Option<usize>,
    pub is_complex: bool,
}

/// A simulator of a plant, learned from records of its inputs `u` and outputs `y`. Each is a table with a
/// row for each time.
///
/// ```
/// use rkaf::ndarray::{Array2, s};
///
/// let u = Array2::from_shape_fn((400, 1), |(t, _)| (0.01 * (t * t) as f64).sin());
/// let mut y = Array2::<f64>::zeros((400, 1));
/// for t in 1..400 {
///     y[[t, 0]] = 0.8 * y[[t - 1, 0]] + (2.0 * u[[t - 1, 0]]).tanh();
/// }
/// let mut plant = rkaf::Narx::new(None)?;
/// plant.fit(u.slice(s![..300, ..]), y.slice(s![..300, ..]))?;
/// let simulated = plant.simulate(u.slice(s![300.., ..]), None)?;
/// assert!((simulated[[99, 0]] - y[[399, 0]]).abs() < 0.05);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Narx {
    pub(crate) settings: Settings,
    pub(crate) seen: u64,
    /// The latest samples. The stream goes on from the last record.
    pub(crate) records: Vec<Record>,
    pub(crate) plant: Option<Plant>,
    /// The samples after which it is identified anew, while it has had few.
    pub(crate) due: Option<u64>,
}

impl Narx {
    /// A model that has learned nothing. Without `lags`, it chooses them.
    pub fn new(lags: Option<Lags>) -> Result<Self> {
        Self::with(Settings { lags, ..Settings::default() })
    }

    pub(crate) fn with(settings: Settings) -> Result<Self> {
        settings.lags.map_or(Ok(()), |lags| lags.check_size(Shape { features: 1, outputs: 1 }))?;
        Ok(Self { settings, seen: 0, records: Vec::new(), plant: None, due: Some(FIRST_FIT) })
    }

    /// A new model like this one, for complex baseband signals. Their columns are real and imaginary parts in
    /// turn.
    pub fn complex(self) -> Result<Self> {
        Self::with(Settings { is_complex: true, ..self.settings })
    }

    /// A new model like this one, with at most so many centres in each kernel. With 0 it is linear.
    pub fn max_centers(self, limit: usize) -> Result<Self> {
        Self::with(Settings { max_centers: Some(limit), ..self.settings })
    }

    /// The longest lags in use, once it has been identified.
    pub fn lags(&self) -> Option<Lags> {
        self.plant.as_ref().map(|plant| self.settings.lags.unwrap_or_else(|| plant.lags()))
    }

    /// The numbers of inputs and outputs, once there has been a sample.
    pub fn shape(&self) -> Option<Shape> {
        self.records.first().map(|record| record.shape)
    }

    /// The number of samples learned.
    pub fn n_samples_seen(&self) -> u64 {
        self.seen
    }

    /// Checks that the model can go on with samples of this shape.
    pub(crate) fn check_start(&self, shape: Shape) -> Result<()> {
        let Some(known) = self.shape() else { return self.check_new(shape) };
        check_width_kept("u", shape.features, known.features)?;
        check_width_kept("y", shape.outputs, known.outputs)
    }

    pub(crate) fn check_new(&self, shape: Shape) -> Result<()> {
        shape.check()?;
        let is_paired = shape.features.is_multiple_of(2) && shape.outputs.is_multiple_of(2);
        ensure!(
            is_paired || !self.settings.is_complex,
            "complex records must have two columns for each signal"
        );
        ensure!(shape.outputs <= MAX_REGRESSORS, "y must have at most {MAX_REGRESSORS} columns");
        search::fewest_lags(self.settings).check_size(shape)
    }
}
