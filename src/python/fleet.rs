//! The native fleet.

use ndarray::ArrayView2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyString};

use super::forecaster::Forecaster;
use super::model::{Columns, Model, SchemaFields, Table, columns, fill};
use super::shared::{Shared, pass};
use crate::models::Job;
use crate::{Error, Key, KeyRef, Member};

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Fleet(pub Shared<crate::Fleet>);

/// The keys that failed, each with whether it diverged or ran out of memory.
type Failures<'py> = Vec<(Bound<'py, PyAny>, bool)>;

#[pymethods]
impl Fleet {
    #[new]
    fn new(template: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Shared::new(crate::Fleet::new(member(template)?))))
    }

    /// `keys` is an array of int64, or a list of whole numbers and strings.
    fn run<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        x: PyReadonlyArray2<'py, f64>,
        y: PyReadonlyArray2<'py, f64>,
        schema: SchemaFields,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Table<'py>, Failures<'py>)> {
        let (py, rows) = (keys.py(), (x.as_array(), y.as_array()));
        if let Ok(numbers) = keys.extract::<PyReadonlyArray1<i64>>() {
            return self.run_keys(py, numbers.as_slice()?, rows, schema, progress);
        }
        let objects: Vec<Bound<PyAny>> = keys.extract()?;
        let keys = objects.iter().enumerate().map(|(row, object)| {
            key(object).map_err(|error| PyTypeError::new_err(format!("at row {row}, {}", error.value(py))))
        });
        self.run_keys(py, &keys.collect::<PyResult<Vec<_>>>()?, rows, schema, progress)
    }

    fn columns(&self, py: Python) -> Option<Columns> {
        let fleet = self.0.lock(py);
        Some(columns(fleet.shape()?, &fleet.schema))
    }

    fn template<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let template = self.0.lock(py).template().clone();
        native(py, template)
    }

    fn get<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (key, py) = (key(name)?, name.py());
        let (found, schema) = {
            let fleet = self.0.lock(py);
            (fleet.get(key).cloned(), fleet.schema.clone())
        };
        let mut found = found.ok_or_else(|| PyKeyError::new_err(name.clone().unbind()))?;
        if let Member::Filter(model) = &mut found
            && model.shape().is_some_and(|shape| schema.fits(shape))
        {
            model.schema = schema;
        }
        native(py, found)
    }

    fn insert(&self, name: &Bound<PyAny>, model: &Bound<PyAny>) -> PyResult<()> {
        let (key, member) = (key(name)?, member(model)?);
        Ok(self.0.lock(name.py()).insert(key, member)?)
    }

    fn remove(&self, name: &Bound<PyAny>) -> PyResult<bool> {
        let key = key(name)?;
        Ok(self.0.lock(name.py()).remove(key).is_some())
    }

    fn contains(&self, name: &Bound<PyAny>) -> bool {
        key(name).is_ok_and(|key| self.0.lock(name.py()).get(key).is_some())
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let keys: Vec<_> = self.0.lock(py).iter().map(|(key, _)| key.clone()).collect();
        keys.into_iter().map(|key| object(py, key)).collect()
    }

    fn size(&self, py: Python) -> usize {
        self.0.lock(py).len()
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.to_bytes(py)
    }
}

impl Fleet {
    fn run_keys<'py, 'k>(
        &self,
        py: Python<'py>,
        keys: &[impl Copy + Into<KeyRef<'k>> + Sync],
        (x, y): (ArrayView2<f64>, ArrayView2<f64>),
        schema: SchemaFields,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Table<'py>, Failures<'py>)> {
        let (template, schema, mut failures) =
            (self.0.lock(py).template().clone(), schema.into(), Vec::new());
        let mut job = pass(py, 16 * keys.len(), || Job::new(&template, keys, x, y))?;
        let predictions = fill(py, y.dim(), |predictions| {
            self.0.in_slices(py, keys.len(), progress, |fleet, done, patience| {
                *done = job.advance(fleet, &schema, patience)?;
                Ok(())
            })?;
            failures = pass(py, 16 * keys.len(), || job.finish(predictions));
            Ok(())
        })?;
        let failures =
            failures.into_iter().map(|(key, error)| Ok((object(py, key)?, matches!(error, Error::Diverged))));
        Ok((predictions, failures.collect::<PyResult<_>>()?))
    }
}

fn key<'a>(object: &'a Bound<PyAny>) -> PyResult<KeyRef<'a>> {
    if let Ok(text) = object.cast::<PyString>() {
        return Ok(KeyRef::Text(text.to_str()?));
    }
    let number = object.extract().ok().filter(|_| !object.is_instance_of::<PyBool>()).map(KeyRef::Number);
    number.ok_or_else(|| {
        PyTypeError::new_err(format!("a key must be a string or a whole number of 64 bits, got {object:?}"))
    })
}

fn object(py: Python<'_>, key: Key) -> PyResult<Bound<'_, PyAny>> {
    match key {
        Key::Number(number) => number.into_bound_py_any(py),
        Key::Text(text) => text.into_bound_py_any(py),
    }
}

fn member(model: &Bound<PyAny>) -> PyResult<Member> {
    Ok(match model.cast::<Model>() {
        Ok(filter) => filter.get().0.lock(model.py()).clone().into(),
        Err(_) => model.cast::<Forecaster>()?.get().0.lock(model.py()).clone().into(),
    })
}

fn native(py: Python<'_>, member: Member) -> PyResult<Bound<'_, PyAny>> {
    match member {
        Member::Filter(model) => Model(Shared::new(*model)).into_bound_py_any(py),
        Member::Forecaster(forecaster) => Forecaster(Shared::new(*forecaster)).into_bound_py_any(py),
    }
}
