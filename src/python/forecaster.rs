//! The native forecaster.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::model::{Model, Series, Table, fill};
use super::shared::{Shared, pass};
use crate::models::forecast::check_series;
use crate::{Labelled, Labels};

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Forecaster(pub Shared<Labelled<crate::Forecaster>>);

#[pymethods]
impl Forecaster {
    #[new]
    fn new(py: Python, filter: &Model, lags: Option<usize>) -> PyResult<Self> {
        let Labelled { model, labels } = filter.0.lock(py).clone();
        let labels = Labels { template: labels.boxed(), ..Labels::default() };
        Ok(Self(Shared::new(Labelled { model: crate::Forecaster::new(model, lags)?, labels })))
    }

    /// `labels` are kept with the state if any row is taken.
    fn run<'py>(
        &self,
        exog: PyReadonlyArray2<'py, f64>,
        series: PyReadonlyArray2<'py, f64>,
        labels: &str,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let py = exog.py();
        let (exog, series) = (exog.as_array(), series.as_array());
        pass(py, exog.len() + series.len(), || check_series(exog, series))?;
        fill(py, series.dim(), |guesses| {
            self.0.in_slices(py, series.nrows(), progress, |forecaster, done, patience| {
                let outcome = forecaster.model.learn_rows(exog, series, guesses, done, patience);
                if *done > 0 {
                    labels.clone_into(&mut forecaster.labels.series);
                }
                outcome
            })
        })
    }

    fn update(&self, py: Python, value: f64) -> PyResult<f64> {
        Ok(self.0.lock(py).model.update(value)?)
    }

    fn forecast<'py>(&self, exog: PyReadonlyArray2<'py, f64>, level: f64) -> PyResult<[Series<'py>; 3]> {
        let (py, exog) = (exog.py(), exog.as_array());
        let forecast =
            |forecaster: &mut Labelled<crate::Forecaster>| forecaster.model.forecast_with(exog, level);
        let forecast =
            if exog.nrows() > 1000 { self.0.detached(py, forecast) } else { forecast(&mut self.0.lock(py)) }?;
        Ok([forecast.mean, forecast.lower, forecast.upper].map(|values| values.into_pyarray(py)))
    }

    fn parameters(&self, py: Python) -> PyResult<(Model, Option<usize>)> {
        let lags = self.0.lock(py).model.parameters().1;
        Ok((self.copy_filter(py, |forecaster| forecaster.parameters().0)?, lags))
    }

    fn filter(&self, py: Python) -> PyResult<Model> {
        self.copy_filter(py, crate::Forecaster::filter)
    }

    fn lags(&self, py: Python) -> Option<usize> {
        self.0.lock(py).model.lags()
    }

    fn periods(&self, py: Python) -> Vec<f64> {
        self.0.lock(py).model.periods()
    }

    fn anomalies<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let positions: Vec<_> = self.0.lock(py).model.anomalies().map(|position| position as i64).collect();
        positions.into_pyarray(py)
    }

    fn labels(&self, py: Python) -> String {
        self.0.lock(py).labels.series.clone()
    }

    fn n_exog(&self, py: Python) -> Option<usize> {
        self.0.lock(py).model.n_exog()
    }

    fn n_samples_seen(&self, py: Python) -> u64 {
        self.0.lock(py).model.n_samples_seen()
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.to_bytes(py)
    }
}

impl Forecaster {
    fn copy_filter(&self, py: Python, which: fn(&crate::Forecaster) -> &crate::Model) -> PyResult<Model> {
        let Labelled { model, labels } = &*self.0.lock(py);
        Model::around(which(model).clone(), labels.of_template())
    }
}
