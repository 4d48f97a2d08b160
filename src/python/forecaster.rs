//! The native forecaster.

use std::iter::once;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::model::{Model, Series, Table, fill};
use super::shared::{Shared, pass};
use crate::models::forecast::{History, Report, Settings, State, check_series};
use crate::{Calendar, Labelled, Labels};

/// A forecast of up to so many steps is brief.
const FEW_STEPS: usize = 1000;

/// The fields of a [`Calendar`].
type Times = (Vec<f64>, Option<[f64; 2]>, Vec<[f64; 2]>);
/// The filter, the lags, the periods and the threshold.
type Parameters = (Model, Option<usize>, Option<Vec<f64>>, Option<f64>);

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Forecaster(pub Shared<Labelled<crate::Forecaster>>);

#[pymethods]
impl Forecaster {
    #[new]
    fn new(py: Python, filter: &Model, lags: Option<usize>, periods: Option<Vec<f64>>) -> PyResult<Self> {
        let Labelled { model, labels } = filter.0.lock(py).clone();
        let labels = Labels { template: labels.boxed(), ..Labels::default() };
        let mut model = crate::Forecaster::new(model, lags)?;
        if let Some(periods) = periods {
            model = model.with_periods(&periods)?;
        }
        Ok(Self(Shared::new(Labelled { model, labels })))
    }

    fn set_threshold(&self, py: Python, threshold: Option<f64>) -> PyResult<()> {
        Ok(self.0.lock(py).model.set_threshold(threshold)?)
    }

    /// The `report` on each row is 0 for a rough forecast, 1 for its forecast, or 2 for that and its score. With a level it is
    /// those and its interval. The `times` are the labels, which are kept with the state if any row is taken, and
    /// the calendar.
    fn run<'py>(
        &self,
        exog: PyReadonlyArray2<'py, f64>,
        series: PyReadonlyArray2<'py, f64>,
        times: (String, Option<Times>),
        report: (usize, Option<f64>),
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let (py, (labels, calendar)) = (exog.py(), times);
        let (exog, series) = (exog.as_array(), series.as_array());
        pass(py, exog.len() + series.len(), || check_series(exog, series))?;
        if let Some((periods, days, changes)) = calendar {
            let model = &mut self.0.lock(py).model;
            model.check_exog(exog.ncols())?;
            model.set_calendar(Calendar { periods, days, changes })?;
        }
        let plain = [Report::RoughGuess, Report::Guess, Report::GuessAndScore][report.0.min(2)];
        let report = report.1.map_or(plain, Report::Interval);
        fill(py, (series.nrows(), report.width()), |results| {
            self.0.in_slices(py, series.nrows(), progress, |forecaster, done, patience| {
                let outcome = forecaster.model.take_rows((exog, series), report, results, done, patience);
                if *done > 0 {
                    labels.clone_into(&mut forecaster.labels.series);
                }
                outcome
            })
        })
    }

    fn update(&self, py: Python, value: f64) -> PyResult<f64> {
        self.ask(py, true, |model| model.update(value))
    }

    fn forecast<'py>(&self, exog: PyReadonlyArray2<'py, f64>, level: f64) -> PyResult<[Series<'py>; 3]> {
        let (py, exog) = (exog.py(), exog.as_array());
        let forecast = self.ask(py, exog.nrows() <= FEW_STEPS, |model| model.forecast_with(exog, level))?;
        Ok([forecast.mean, forecast.lower, forecast.upper].map(|values| values.into_pyarray(py)))
    }

    fn quantiles<'py>(&self, exog: PyReadonlyArray2<'py, f64>, chances: Vec<f64>) -> PyResult<Table<'py>> {
        let (py, exog) = (exog.py(), exog.as_array());
        let is_brief = exog.nrows() * chances.len() <= FEW_STEPS;
        Ok(self.ask(py, is_brief, |model| model.quantiles_with(exog, &chances))?.into_pyarray(py))
    }

    fn parameters(&self, py: Python) -> PyResult<Parameters> {
        let Labelled { model, labels } = &*self.0.lock(py);
        let Settings { template, lags, periods, threshold, .. } = model.settings.clone();
        Ok((Model::around(template, labels.of_template())?, lags, periods, threshold))
    }

    fn filter(&self, py: Python) -> PyResult<Model> {
        let labels = self.0.lock(py).labels.of_template();
        Model::around(self.ask(py, false, |model| model.filter())?, labels)
    }

    fn lags(&self, py: Python) -> PyResult<Option<usize>> {
        self.ask(py, false, |model| model.lags())
    }

    fn periods(&self, py: Python) -> PyResult<Vec<f64>> {
        self.ask(py, true, |model| model.periods())
    }

    fn anomalies<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let positions: Vec<_> = self.0.lock(py).model.anomalies().map(|position| position as i64).collect();
        positions.into_pyarray(py)
    }

    /// The position of the first step that the next fit will take, and from there on each value with its inputs.
    /// There are none if the forecaster has learned more than they show.
    fn history<'py>(&self, py: Python<'py>) -> (u64, Series<'py>) {
        let model = &self.0.lock(py).model;
        let Some(State::Automatic(state)) = model.state.as_deref() else {
            return (0, Vec::new().into_pyarray(py));
        };
        let History { start, values, .. } = &state.history;
        let rows =
            values.iter().enumerate().flat_map(|(step, value)| once(value).chain(state.history.row(step)));
        (*start, PyArray1::from_iter(py, rows.copied()))
    }

    fn labels(&self, py: Python) -> String {
        self.0.lock(py).labels.series.clone()
    }

    fn set_labels(&self, py: Python, labels: String) {
        self.0.lock(py).labels.series = labels;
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
    /// Keeps the GIL only for `work` that is brief and needs no fit.
    fn ask<R: Send>(
        &self,
        py: Python,
        is_brief: bool,
        work: impl FnOnce(&mut crate::Forecaster) -> crate::Result<R> + Send,
    ) -> PyResult<R> {
        let mut locked = self.0.lock(py);
        if is_brief && locked.model.is_ready() {
            return Ok(work(&mut locked.model)?);
        }
        drop(locked);
        Ok(self.0.detached(py, |forecaster| work(&mut forecaster.model))?)
    }
}
