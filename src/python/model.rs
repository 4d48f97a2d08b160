//! The one native class behind every filter.

use ndarray::ArrayView2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3, PyReadonlyArray2};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::columns::{Columns, SchemaFields, expect_inputs};
use super::settings::{from_python, to_python};
use super::shared::{Shared, pass};
use crate::data::{check_inputs, check_samples};
use crate::filters::Algorithm;
use crate::models::Query;
use crate::persist::labels::Schema;
use crate::{Config, Labelled, Labels, Trial};

pub(super) type Table<'py> = Bound<'py, PyArray2<f64>>;
type Estimates<'py> = (Table<'py>, Option<Table<'py>>);
type Pair<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);
pub(super) type Series<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Model(pub Shared<Labelled<crate::Model>>);

#[pymethods]
impl Model {
    #[new]
    fn new(config: &Bound<PyAny>) -> PyResult<Self> {
        Self::around(from_python::<Config>(config)?.build()?, Labels::default())
    }

    fn reconfigure(&self, config: &Bound<PyAny>) -> PyResult<()> {
        let (py, config) = (config.py(), from_python::<Config>(config)?);
        let model = &mut self.0.lock(py).model;
        // Python has no say in these two.
        let Config { layout, complex_inputs, .. } = *model.config();
        Ok(model.reconfigure(Config { layout, complex_inputs, ..config })?)
    }

    fn config<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let config = self.0.lock(py).model.config().clone();
        to_python(py, &config)
    }

    /// `None` before the first sample.
    fn columns(&self, py: Python) -> Option<Columns> {
        let Labelled { model, labels } = &*self.0.lock(py);
        Some(labels.columns.columns(model.shape()?))
    }

    /// The predictions, and if asked their deviations.
    fn run<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        y: PyReadonlyArray2<'py, f64>,
        schema: SchemaFields,
        with_deviations: bool,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Estimates<'py>> {
        let py = x.py();
        let (x, y) = (x.as_array(), y.as_array());
        let schema = Schema::from(schema);
        pass(py, x.len(), || check_samples(x, y))?;
        self.estimates(py, y.dim(), with_deviations, |means, mut deviations| {
            self.0.in_slices(py, x.nrows(), progress, |Labelled { model, labels }, done, patience| {
                let was_new = model.shape().is_none();
                expect_inputs(model, schema.complex_inputs);
                let outcome = match &mut deviations {
                    Some(deviations) => model.learn_estimating(x, y, means, deviations, done, patience),
                    None => model.learn_rows(x, y, means, done, patience),
                };
                expect_inputs(model, false);
                if was_new && model.shape().is_some() {
                    labels.columns = schema.clone();
                }
                outcome
            })
        })
    }

    fn predict<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        is_next: bool,
        with_deviations: bool,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Estimates<'py>> {
        let (py, x) = (x.py(), x.as_array());
        let query = if is_next { Query::Next } else { Query::Any };
        pass(py, x.len(), || check_inputs("X", x))?;
        self.estimates(py, (x.nrows(), self.outputs(py)), with_deviations, |means, mut deviations| {
            self.0.in_slices(py, x.nrows(), progress, |Labelled { model, .. }, done, patience| {
                model.predict_rows(query, x, means, deviations.as_deref_mut(), done, patience)
            })
        })
    }

    fn contributions<'py>(&self, x: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let (py, x) = (x.py(), x.as_array());
        Ok(self.0.detached(py, |Labelled { model, .. }| model.contributions(x))?.into_pyarray(py))
    }

    fn gradient<'py>(&self, x: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let (py, x) = (x.py(), x.as_array());
        let gradient = |Labelled { model, .. }: &mut Labelled<crate::Model>| model.gradient(x);
        // A controller asks for a few rows at a time, and must not wait to have the GIL back.
        let slopes =
            if x.nrows() > 64 { self.0.detached(py, gradient) } else { gradient(&mut self.0.lock(py)) }?;
        Ok(slopes.into_pyarray(py))
    }

    fn relevance<'py>(&self, py: Python<'py>) -> PyResult<Series<'py>> {
        Ok(self.0.detached(py, |Labelled { model, .. }| model.relevance())?.into_pyarray(py))
    }

    /// Settings whose parameters are those in use.
    fn resolved<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let algorithm = self.0.lock(py).model.algorithm();
        to_python(py, &Config::new(algorithm))
    }

    fn member_weights(&self, py: Python) -> Vec<(&'static str, f64)> {
        self.0.lock(py).model.member_weights()
    }

    fn intercept<'py>(&self, py: Python<'py>) -> Series<'py> {
        let levels = self.0.lock(py).model.intercept();
        levels.into_pyarray(py)
    }

    fn kernels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let kernels = self.0.lock(py).model.kernels();
        to_python(py, &kernels)
    }

    fn labels(&self, py: Python) -> String {
        self.0.lock(py).labels.series.clone()
    }

    fn set_labels(&self, py: Python, labels: String) {
        self.0.lock(py).labels.series = labels;
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.to_bytes(py)
    }

    fn learning_curve<'py>(
        &self,
        py: Python<'py>,
        trials: Vec<(Pair<'py>, Option<Pair<'py>>)>,
    ) -> PyResult<(Series<'py>, Option<Series<'py>>, Series<'py>)> {
        fn views<'a>((x, y): &'a Pair) -> (ArrayView2<'a, f64>, ArrayView2<'a, f64>) {
            (x.as_array(), y.as_array())
        }
        let trials =
            trials.iter().map(|(train, test)| Trial { train: views(train), test: test.as_ref().map(views) });
        let trials: Vec<_> = trials.collect();
        let curve = self.0.detached(py, |Labelled { model, .. }| crate::learning_curve(model, &trials))?;
        let test_mse = curve.test_mse.map(|mse| mse.into_pyarray(py));
        Ok((curve.train_mse.into_pyarray(py), test_mse, curve.n_centers.into_pyarray(py)))
    }

    fn centers<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        let centers = self.0.lock(py).model.centers()?;
        Ok(centers.into_pyarray(py))
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        let coefficients = self.0.lock(py).model.coefficients()?;
        Ok(coefficients.into_pyarray(py))
    }

    fn n_centers(&self, py: Python) -> usize {
        self.0.lock(py).model.n_centers()
    }

    fn n_samples_seen(&self, py: Python) -> u64 {
        self.0.lock(py).model.n_samples_seen()
    }

    fn uses_tree(&self, py: Python) -> bool {
        self.0.lock(py).model.uses_tree()
    }
}

impl Model {
    pub fn around(mut model: crate::Model, mut labels: Labels) -> PyResult<Self> {
        labels.columns.check(model.shape())?;
        if model.shape().is_none() {
            expect_inputs(&mut model, false);
            labels = Labels::default();
        }
        Ok(Self(Shared::new(Labelled { model, labels })))
    }

    /// The tables that `write` fills.
    fn estimates<'py>(
        &self,
        py: Python<'py>,
        shape: (usize, usize),
        with_deviations: bool,
        write: impl FnOnce(&mut [f64], Option<&mut [f64]>) -> PyResult<()>,
    ) -> PyResult<Estimates<'py>> {
        let mut deviations = None;
        let means = fill(py, shape, |means| {
            if !with_deviations {
                return write(means, None);
            }
            self.0.lock(py).model.check_uncertainty()?;
            deviations = Some(fill(py, shape, |deviations| write(means, Some(deviations)))?);
            Ok(())
        })?;
        Ok((means, deviations))
    }

    fn outputs(&self, py: Python) -> usize {
        self.0.lock(py).model.n_outputs()
    }
}

/// The settings that a filter has unless it is told otherwise.
#[pyfunction]
pub(super) fn defaults<'py>(py: Python<'py>, algorithm: &str) -> PyResult<Bound<'py, PyAny>> {
    let algorithm = Algorithm::named(algorithm).ok_or_else(|| PyKeyError::new_err(algorithm.to_owned()))?;
    let max_centers = algorithm.family().budget(false);
    to_python(py, &Config { max_centers, ..Config::new(algorithm) })
}

/// A new NumPy array with the contents that `write` gives it. NumPy allocates it, because it uses
/// huge pages and raises `MemoryError`.
pub(super) fn fill<'py>(
    py: Python<'py>,
    shape: (usize, usize),
    write: impl FnOnce(&mut [f64]) -> PyResult<()>,
) -> PyResult<Table<'py>> {
    static EMPTY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    let table: Table = EMPTY.import(py, "numpy", "zeros")?.call1((shape,))?.cast_into()?;
    write(table.readwrite().as_slice_mut()?)?;
    Ok(table)
}
