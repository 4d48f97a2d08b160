//! The one native class behind every filter.

use ndarray::ArrayView2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};
use pythonize::{depythonize, pythonize};

use super::shared::{Shared, pass};
use crate::batch::check_inputs;
use crate::models::check_samples;
use crate::{Config, Result, Schema, Trial};

type Table<'py> = Bound<'py, PyArray2<f64>>;
type Pair<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);
type Series<'py> = Bound<'py, PyArray1<f64>>;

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

    /// The number of features and of outputs, and the schema; `None` before the first sample.
    fn columns<'py>(&self, py: Python<'py>) -> Option<(usize, usize, Option<Vec<String>>, bool, bool, bool)> {
        let model = self.0.lock(py);
        let (shape, Schema { names, complex_inputs, complex_targets, vector_targets }) =
            (model.shape()?, model.schema().clone());
        Some((shape.features, shape.outputs, names, complex_inputs, complex_targets, vector_targets))
    }

    /// Learns one plain sample. Returns `None` for any other, which must go through `run`.
    #[pyo3(signature = (x, y, /))]
    fn update(&self, x: &Bound<PyAny>, y: &Bound<PyAny>) -> PyResult<Option<f64>> {
        let Some(y) = plain_number(y) else { return Ok(None) };
        self.with_plain_row(x, |model, x| {
            let mut prediction = [0.0];
            model.update_outputs(x, &[y], &mut prediction).map(|()| prediction[0])
        })
    }

    /// Predicts at one plain input. Returns `None` for any other, which must go through `predict`.
    #[pyo3(signature = (x, /))]
    fn predict_one(&self, x: &Bound<PyAny>) -> PyResult<Option<f64>> {
        self.with_plain_row(x, |model, x| model.predict_one(x))
    }

    fn run<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        y: PyReadonlyArray2<'py, f64>,
        schema: (Option<Vec<String>>, bool, bool, bool),
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Table<'py>> {
        let (py, x, y) = (x.py(), x.as_array(), y.as_array());
        let (names, complex_inputs, complex_targets, vector_targets) = schema;
        let schema = Schema { names, complex_inputs, complex_targets, vector_targets };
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
        let outputs = self.0.lock(py).n_outputs();
        fill(py, (x.nrows(), outputs), |predictions| {
            self.0.in_slices(py, x.nrows(), progress, |model, done, patience| {
                model.predict_rows(x, predictions, done, patience)
            })
        })
    }

    fn contributions<'py>(&self, x: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let (py, x) = (x.py(), x.as_array());
        Ok(self.0.detached(py, |model| model.contributions(x))?.into_pyarray(py))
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
    /// Calls `work` if `x` is a short float64 vector or list of numbers that fits a model of real
    /// inputs and one real target.
    #[inline(always)]
    fn with_plain_row(
        &self,
        x: &Bound<PyAny>,
        work: impl FnOnce(&mut crate::Model, &[f64]) -> Result<f64>,
    ) -> PyResult<Option<f64>> {
        ROW.with(|row| {
            let Ok(mut row) = row.try_borrow_mut() else { return Ok(None) };
            if read_plain_row(x, &mut row).is_none() {
                return Ok(None);
            }
            let mut model = self.0.lock(x.py());
            let Schema { complex_inputs, complex_targets, vector_targets, .. } = *model.schema();
            let fits = model.shape().is_none_or(|shape| shape.features == row.len());
            let is_plain = fits && !(complex_inputs || complex_targets || vector_targets);
            Ok(is_plain.then(|| work(&mut model, &row)).transpose()?)
        })
    }
}

thread_local! {
    static ROW: std::cell::RefCell<Vec<f64>> = const { std::cell::RefCell::new(Vec::new()) };
}

#[inline(always)]
fn plain_number(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => value.cast_exact::<PyInt>().ok()?.extract().ok(),
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn read_plain_row(x: &Bound<PyAny>, row: &mut Vec<f64>) -> Option<()> {
    row.clear();
    if let Ok(list) = x.cast_exact::<PyList>() {
        (list.len() <= crate::MAX_COLUMNS).then_some(())?;
        return list.iter().try_for_each(|item| plain_number(&item).map(|value| row.push(value)));
    }
    // The exact type, because a subclass such as a masked array means more than its data.
    let array = x.cast_exact::<PyArray1<f64>>().ok().filter(|array| array.len() <= crate::MAX_COLUMNS)?;
    let (data, stride) = (array.data(), array.strides()[0]);
    // SAFETY: NumPy keeps a float64 at each of these offsets while we hold the array, and they are
    // read at once, whatever their alignment. A checked borrow would cost as much as the whole step.
    row.extend((0..array.len()).map(|k| unsafe { data.byte_offset(k as isize * stride).read_unaligned() }));
    Some(())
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
