//! Predictions with error bars, which [`Auto`](crate::filters::Auto) and [`Krlst`](crate::filters::Krlst)
//! give.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, AsArray, Axis, Ix1, Ix2};

use super::run::FOREVER;
use super::{Model, Query};
use crate::data::{Shape, check_inputs, check_samples, contiguous, zeros};
use crate::error::{Result, ensure};
use crate::filters::Algorithm;

/// A row for each sample and a column for each output. A model that has learned nothing gives a mean
/// of 0 and a deviation of 1.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimates {
    /// The predictions.
    pub means: Array2<f64>,
    /// The standard deviations of the targets about them, noise included.
    pub deviations: Array2<f64>,
}

impl Estimates {
    fn filled_by(
        rows: usize,
        outputs: usize,
        write: impl FnOnce(&mut [f64], &mut [f64]) -> Result<()>,
    ) -> Result<Self> {
        let mut means = zeros(rows, outputs)?;
        let mut deviations = zeros(rows, outputs)?;
        write(means.as_slice_mut().unwrap_or_default(), deviations.as_slice_mut().unwrap_or_default())?;
        Ok(Self { means, deviations })
    }
}

impl Model {
    /// [`predict_outputs`](Self::predict_outputs) with error bars.
    ///
    /// ```
    /// let mut model = rkaf::Config::new(rkaf::filters::Auto {}).build()?;
    /// for step in 0..1000 {
    ///     let x = (step as f64).sin();
    ///     model.update(&[x], x * x + if step % 2 == 0 { 0.1 } else { -0.1 })?;
    /// }
    /// let estimates = model.estimate(&[[0.5]])?;
    /// assert!((estimates.means[[0, 0]] - 0.25).abs() < 2.0 * estimates.deviations[[0, 0]]);
    /// # Ok::<(), rkaf::Error>(())
    /// ```
    pub fn estimate<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Estimates> {
        self.estimate_for(Query::Any, x.into())
    }

    /// [`predict_one`](Self::predict_one) with error bars, for any number of outputs.
    pub fn estimate_one<'a>(&self, x: impl AsArray<'a, f64, Ix1>) -> Result<Estimates> {
        self.estimate_for(Query::Next, x.into().insert_axis(Axis(0)))
    }

    /// [`run_outputs`](Self::run_outputs) with error bars.
    pub fn run_estimates<'a>(
        &mut self,
        x: impl AsArray<'a, f64, Ix2>,
        y: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Estimates> {
        let (x, y) = (x.into(), y.into());
        check_samples(x, y)?;
        Estimates::filled_by(y.nrows(), y.ncols(), |means, deviations| {
            self.learn_estimating(x, y, means, deviations, &mut 0, FOREVER)
        })
    }

    /// The deviations of [`estimate`](Self::estimate).
    pub fn deviations<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array2<f64>> {
        Ok(self.estimate(x)?.deviations)
    }

    pub(crate) fn check_uncertainty(&self) -> Result<()> {
        let is_known = matches!(self.config.algorithm, Algorithm::Auto(_) | Algorithm::Krlst(_));
        ensure!(is_known, "only AutoFilter and KRLST know their uncertainty");
        Ok(())
    }

    fn estimate_for(&self, query: Query, x: ArrayView2<f64>) -> Result<Estimates> {
        self.check_uncertainty()?;
        check_inputs("X", x)?;
        Estimates::filled_by(x.nrows(), self.n_outputs(), |means, deviations| {
            self.predict_rows(query, x, means, Some(deviations), &mut 0, FOREVER)
        })
    }

    /// [`learn_rows`](Self::learn_rows) with the deviation before each row.
    pub(crate) fn learn_estimating(
        &mut self,
        x: ArrayView2<f64>,
        y: ArrayView2<f64>,
        means: &mut [f64],
        deviations: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        let start = Instant::now();
        self.check_uncertainty()?;
        self.check_shape(Shape { features: x.ncols(), outputs: y.ncols() })?;
        while *done < x.nrows() && start.elapsed() <= patience {
            let [x, y] = [x.view(), y.view()]
                .map(|table| contiguous(table.index_axis_move(Axis(0), *done).insert_axis(Axis(0))));
            let means = &mut means[*done * y.len()..][..y.len()];
            let deviations = &mut deviations[*done * y.len()..][..y.len()];
            self.predict_slice(Query::Next, &x, means, Some(deviations))
                .and_then(|()| self.update_outputs(&x, &y, means))
                .map_err(|error| error.at_row(*done))?;
            *done += 1;
        }
        Ok(())
    }
}
