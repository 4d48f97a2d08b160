//! The one native class behind every filter.

use ndarray::ArrayView2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pythonize::{depythonize, pythonize};

use super::shared::{Shared, pass};
use crate::batch::check_inputs;
use crate::models::check_samples;
use crate::{Config, Schema, Trial};

pub(super) type Table<'py> = Bound<'py, PyArray2<f64>>;
type Pair<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);
pub(super) type Series<'py> = Bound<'py, PyArray1<f64>>;

/// The fields of a [`Schema`]; and those after the numbers of features and of outputs.
pub(super) type SchemaFields = (Option<Vec<String>>, bool, bool, bool);
pub(super) type Columns = (usize, usize, Option<Vec<String>>, bool, bool, bool);

impl From<SchemaFields> for Schema {
    fn from((names, complex_inputs, complex_targets, vector_targets): SchemaFields) -> Self {
        Self { names, complex_inputs, complex_targets, vector_targets }
    }
}

pub(super) fn columns(shape: crate::Shape, schema: &Schema) -> Columns {
    let Schema { names, complex_inputs, complex_targets, vector_targets } = schema.clone();
    (shape.features, shape.outputs, names, complex_inputs, complex_targets, vector_targets)
}

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Model(pub Shared<crate::Model>);

#[pymethods]
impl Model {
    #[new]
    fn new(config: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Shared::new(depythonize::<Config>(config)?.build()?)))
    }

    fn reconfigure(&self, config: &Bound<PyAny>) -> PyResult<()> {
        let (py, config) = (config.py(), depythonize(config)?);
        Ok(self.0.lock(py).reconfigure(config)?)
    }

    fn config<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let config = self.0.lock(py).config().clone();
        Ok(pythonize(py, &config)?)
    }

    /// `None` before the first sample.
    fn columns(&self, py: Python) -> Option<Columns> {
        let model = self.0.lock(py);
        Some(columns(model.shape()?, model.schema()))
    }

    fn run<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        y: PyReadonlyArray2<'py, f64>,
        schema: SchemaFields,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let (py, x, y) = (x.py(), x.as_array(), y.as_array());
        let schema = Schema::from(schema);
        pass(py, x.len(), || check_samples(x, y))?;
        fill(py, y.dim(), |predictions| {
            self.0.in_slices(py, x.nrows(), progress, |model, done, patience| {
                if model.shape().is_none() && x.nrows() > 0 {
                    model.schema = schema.clone();
                }
                model.learn_rows(x, y, predictions, done, patience)
            })
        })
    }

    fn predict<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let (py, x) = (x.py(), x.as_array());
        pass(py, x.len(), || check_inputs("X", x))?;
        fill(py, (x.nrows(), self.outputs(py)), |predictions| {
            self.0.in_slices(py, x.nrows(), progress, |model, done, patience| {
                model.predict_rows(x, predictions, done, patience)
            })
        })
    }

    fn contributions<'py>(&self, x: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let (py, x) = (x.py(), x.as_array());
        Ok(self.0.detached(py, |model| model.contributions(x))?.into_pyarray(py))
    }

    fn deviations<'py>(&self, x: PyReadonlyArray2<'py, f64>) -> PyResult<Table<'py>> {
        let (py, x) = (x.py(), x.as_array());
        fill(py, (x.nrows(), self.outputs(py)), |deviations| {
            self.0.in_slices(py, x.nrows(), None, |model, done, _| {
                // Each row costs as much as a step, so few are taken at a time.
                let end = x.nrows().min(*done + ((1 << 26) / (1 + model.n_centers()).pow(2)).max(8));
                let part = model.deviations(x.slice_axis(ndarray::Axis(0), (*done..end).into()))?;
                deviations
                    .iter_mut()
                    .skip(*done * part.ncols())
                    .zip(part)
                    .for_each(|(slot, value)| *slot = value);
                *done = end;
                Ok(())
            })
        })
    }

    fn member_weights(&self, py: Python) -> Vec<(&'static str, f64)> {
        self.0.lock(py).member_weights()
    }

    fn intercept<'py>(&self, py: Python<'py>) -> Series<'py> {
        let levels = self.0.lock(py).intercept();
        levels.into_pyarray(py)
    }

    fn kernels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let kernels = self.0.lock(py).kernels();
        Ok(pythonize(py, &kernels)?)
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
        let curve = self.0.detached(py, |model| crate::learning_curve(model, &trials))?;
        let test_mse = curve.test_mse.map(|mse| mse.into_pyarray(py));
        Ok((curve.train_mse.into_pyarray(py), test_mse, curve.n_centers.into_pyarray(py)))
    }

    fn centers<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        let centers = self.0.lock(py).centers()?;
        Ok(centers.into_pyarray(py))
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        let coefficients = self.0.lock(py).coefficients()?;
        Ok(coefficients.into_pyarray(py))
    }

    fn n_centers(&self, py: Python) -> usize {
        self.0.lock(py).n_centers()
    }

    fn n_samples_seen(&self, py: Python) -> u64 {
        self.0.lock(py).n_samples_seen()
    }

    fn uses_tree(&self, py: Python) -> bool {
        self.0.lock(py).uses_tree()
    }
}

impl Model {
    fn outputs(&self, py: Python) -> usize {
        self.0.lock(py).n_outputs()
    }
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
