//! The gradient of a model's predictions, in the user's units.

use ndarray::{Array3, AsArray, Ix2};

use super::calibration::Stage;
use super::{Engine, Model};
use crate::data::{Shape, check_inputs, contiguous, zeros};
use crate::error::{Error, Result, sound};
use crate::stats::History;
use crate::threads::{WORTH_A_POOL, for_each_task};

/// The rows of one thread's task.
const CHUNK: usize = 256;

impl Model {
    /// The gradient of [`predict_outputs`](Self::predict_outputs): for each row and output, the slope in each
    /// feature. [`Auto`](crate::filters::Auto) and a Laplacian kernel have none.
    pub fn gradient<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let x = x.into();
        let shape = Shape { features: x.ncols(), outputs: self.n_outputs() };
        check_inputs("X", x)?;
        self.check_shape(shape)?;
        let mut slopes = zeros(x.nrows(), shape.outputs * shape.features)?;
        if let Some((_, engine)) = &self.started {
            let rows = contiguous(x);
            let results =
                slopes.as_slice_mut().unwrap_or_default().chunks_mut(CHUNK * shape.outputs * shape.features);
            let mut tasks: Vec<_> =
                rows.chunks(CHUNK * shape.features).zip(results).map(|task| (task, Ok(()))).collect();
            let is_large = x.nrows() * engine.prediction_cost(false) > WORTH_A_POOL;
            for_each_task(is_large, &mut tasks, |((rows, slopes), outcome)| {
                *outcome = engine.gradient(shape, rows, slopes)
            });
            tasks.into_iter().try_for_each(|(_, outcome)| outcome)?;
        }
        slopes.iter().try_for_each(|&slope| sound(slope))?;
        Ok(slopes
            .into_shape_with_order((x.nrows(), shape.outputs, shape.features))
            .expect("the size is the same"))
    }
}

impl Engine {
    fn gradient(&self, shape: Shape, rows: &[f64], slopes: &mut [f64]) -> Result<()> {
        match self {
            Self::Plain(filter) => filter.function().gradient(rows, slopes),
            Self::Calibrated(regimes) => {
                let mut rows = rows
                    .chunks_exact(shape.features)
                    .zip(slopes.chunks_exact_mut(shape.outputs * shape.features));
                rows.try_for_each(|(x, slopes)| {
                    let regime = regimes.recalled_for(x).unwrap_or(&regimes.current);
                    regime.model.stage.gradient(&regime.history, x, slopes)
                })
            }
            Self::Auto(_) => Err(Error::invalid(format_args!(
                "an AutoFilter has no gradient, since a row's neighbours change as it moves; KRLST has one"
            ))),
        }
    }
}

impl Stage {
    /// A prediction that is held at its fence has no slope.
    fn gradient(&self, history: &History, x: &[f64], slopes: &mut [f64]) -> Result<()> {
        let (mut inputs, mut means) = (Vec::new(), vec![0.0; history.shape.outputs]);
        self.scale(x.len(), x, &mut inputs);
        self.filter.function().gradient(&inputs, slopes)?;
        self.filter.function().predict(&inputs, &mut means);
        self.scales.restore(x.len(), &mut means);
        for (output, (slopes, mean)) in slopes.chunks_exact_mut(x.len()).zip(means).enumerate() {
            let is_free = history.confined(output, mean) == mean;
            let deviation = if is_free { self.scales.spreads[x.len() + output].deviation } else { 0.0 };
            slopes.iter_mut().zip(&self.scales.gains).for_each(|(slope, gain)| *slope *= gain * deviation);
        }
        Ok(())
    }
}
