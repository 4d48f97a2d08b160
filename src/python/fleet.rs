//! The native fleet.

use ndarray::ArrayView2;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyString};

use super::columns::{Columns, SchemaFields, expect_columns};
use super::forecaster::Forecaster;
use super::model::{Model, Table, fill};
use super::shared::{Shared, pass};
use super::system::System;
use crate::error::ensure;
use crate::models::Job;
use crate::persist::labels::Schema;
use crate::{Error, Key, KeyRef, Labelled, Labels, Member, Result};

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Fleet(pub Shared<Labelled<crate::Fleet>>);

/// The keys that failed, each with whether it diverged or ran out of memory.
type Failures<'py> = Vec<(Bound<'py, PyAny>, bool)>;

#[pymethods]
impl Fleet {
    #[new]
    fn new(template: &Bound<PyAny>) -> PyResult<Self> {
        let Labelled { model, labels } = member(template)?;
        let labels =
            Labels { columns: labels.columns.clone(), template: labels.boxed(), ..Labels::default() };
        Ok(Self(Shared::new(Labelled { model: crate::Fleet::new(model), labels })))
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
        self.run_keys(py, &keys_of_rows(&objects)?, rows, schema, progress)
    }

    fn columns(&self, py: Python) -> Option<Columns> {
        let Labelled { model: fleet, labels } = &*self.0.lock(py);
        Some(labels.columns.columns(fleet.shape()?))
    }

    fn template<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (template, labels) = {
            let Labelled { model: fleet, labels } = &*self.0.lock(py);
            (fleet.template().clone(), labels.of_template())
        };
        native(py, template, labels)
    }

    fn get<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (key, py) = (key(name)?, name.py());
        let found = self.0.lock(py).get(key);
        let Labelled { model, labels } = found.ok_or_else(|| PyKeyError::new_err(name.clone().unbind()))?;
        native(py, model, labels)
    }

    fn insert(&self, name: &Bound<PyAny>, model: &Bound<PyAny>) -> PyResult<()> {
        let (key, member) = (key(name)?, member(model)?);
        Ok(self.0.lock(name.py()).insert(key, member)?)
    }

    fn remove(&self, name: &Bound<PyAny>) -> PyResult<bool> {
        let key = key(name)?;
        let Labelled { model: fleet, labels } = &mut *self.0.lock(name.py());
        labels.members.remove(&key.into());
        labels.times.remove(&key.into());
        Ok(fleet.remove(key).is_some())
    }

    fn contains(&self, name: &Bound<PyAny>) -> bool {
        key(name).is_ok_and(|key| self.0.lock(name.py()).model.get(key).is_some())
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let keys: Vec<_> = self.0.lock(py).model.iter().map(|(key, _)| key.clone()).collect();
        keys.into_iter().map(|key| object(py, key)).collect()
    }

    fn size(&self, py: Python) -> usize {
        self.0.lock(py).model.len()
    }

    fn labels(&self, py: Python) -> String {
        self.0.lock(py).labels.series.clone()
    }

    fn set_labels(&self, py: Python, labels: String) {
        self.0.lock(py).labels.series = labels;
    }

    /// For each key, the time of the last row that it has learned from a table or else the least number, and the
    /// checksums of that time's rows.
    fn last_rows(&self, py: Python, keys: Vec<Bound<PyAny>>) -> PyResult<(Vec<i64>, Vec<Vec<u32>>)> {
        let keys = owned_keys(&keys)?;
        let known = &self.0.lock(py).labels.times;
        Ok(keys.iter().map(|key| known.get(key).cloned().unwrap_or((i64::MIN, Vec::new()))).unzip())
    }

    fn set_last_rows(&self, py: Python, keys: Vec<Bound<PyAny>>, rows: Vec<(i64, Vec<u32>)>) -> PyResult<()> {
        let keys = owned_keys(&keys)?;
        self.0.lock(py).labels.times.extend(keys.into_iter().zip(rows));
        Ok(())
    }

    /// `keys` is as for `run`.
    fn predict<'py>(&self, keys: &Bound<'py, PyAny>, x: PyReadonlyArray2<'py, f64>) -> PyResult<Table<'py>> {
        let (py, x) = (keys.py(), x.as_array());
        let predictions = if let Ok(numbers) = keys.extract::<PyReadonlyArray1<i64>>() {
            let keys = numbers.as_slice()?;
            self.0.detached(py, |fleet| fleet.model.predict(keys, x))
        } else {
            let objects: Vec<Bound<PyAny>> = keys.extract()?;
            let keys = keys_of_rows(&objects)?;
            self.0.detached(py, |fleet| fleet.model.predict(&keys, x))
        };
        Ok(PyArray2::from_owned_array(py, predictions?))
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
        let schema = Schema::from(schema);
        let template = self.0.lock(py).model.template().clone();
        let mut job = pass(py, 16 * keys.len(), || Job::new(&template, keys, x, y))?;
        let mut failures = Vec::new();
        let predictions = fill(py, y.dim(), |predictions| {
            self.0.in_slices(py, keys.len(), progress, |fleet, done, patience| {
                *done = fleet.with_columns(&schema, |fleet| job.advance(fleet, patience))?;
                Ok(())
            })?;
            failures = pass(py, 16 * keys.len(), || job.finish(keys, predictions));
            Ok(())
        })?;
        let failures = failures
            .into_iter()
            .map(|(key, error)| Ok((object(py, key)?, matches!(error, Error::Diverged { .. }))));
        Ok((predictions, failures.collect::<PyResult<_>>()?))
    }
}

/// The filters of a fleet share its columns. Each forecaster has dates of its own.
impl Labelled<crate::Fleet> {
    fn get(&self, key: KeyRef) -> Option<Labelled<Member>> {
        let model = self.model.get(key)?.clone();
        let labels = match model {
            Member::Forecaster(_) => {
                self.labels.members.get(&key.into()).cloned().unwrap_or_else(|| self.labels.of_template())
            }
            _ => Labels { columns: self.labels.columns.clone(), ..Labels::default() },
        };
        Some(Labelled { model, labels })
    }

    fn insert(&mut self, key: KeyRef, Labelled { mut model, labels }: Labelled<Member>) -> Result<()> {
        let have_both_learned = self.model.shape().is_some() && model.shape().is_some();
        ensure!(
            !have_both_learned || self.labels.columns.agrees_with(&labels.columns),
            "the model has learned from other columns than the fleet"
        );
        expect_columns(&mut model, &self.labels.columns);
        let has_own_labels = matches!(model, Member::Forecaster(_)) && labels != self.labels.of_template();
        if model.shape().is_some() {
            self.with_columns(&labels.columns, |fleet| fleet.insert(key, model))?;
        } else {
            self.model.insert(key, model)?;
        }
        if has_own_labels {
            self.labels.members.insert(key.into(), labels);
        } else {
            self.labels.members.remove(&key.into());
        }
        Ok(())
    }

    /// Runs `work`. If that gives the fleet its shape, these are its `columns` from then on.
    fn with_columns<R>(&mut self, columns: &Schema, work: impl FnOnce(&mut crate::Fleet) -> R) -> R {
        if self.model.shape().is_some() {
            return work(&mut self.model);
        }
        self.expect_columns(columns);
        let outcome = work(&mut self.model);
        match self.model.shape() {
            Some(_) => self.labels.columns = columns.clone(),
            None => self.expect_columns(&Schema::default()),
        }
        outcome
    }

    fn expect_columns(&mut self, columns: &Schema) {
        self.model.models_mut().for_each(|member| expect_columns(member, columns));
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

fn keys_of_rows<'a>(objects: &'a [Bound<PyAny>]) -> PyResult<Vec<KeyRef<'a>>> {
    let keys = objects.iter().enumerate().map(|(row, object)| {
        key(object)
            .map_err(|error| PyTypeError::new_err(format!("at row {row}, {}", error.value(object.py()))))
    });
    keys.collect()
}

fn owned_keys(objects: &[Bound<PyAny>]) -> PyResult<Vec<Key>> {
    objects.iter().map(|object| key(object).map(Key::from)).collect()
}

fn object(py: Python<'_>, key: Key) -> PyResult<Bound<'_, PyAny>> {
    match key {
        Key::Number(number) => number.into_bound_py_any(py),
        Key::Text(text) => text.into_bound_py_any(py),
    }
}

fn member(object: &Bound<PyAny>) -> PyResult<Labelled<Member>> {
    fn copy<T: Clone + Send + Into<Member>>(py: Python, shared: &Shared<Labelled<T>>) -> Labelled<Member> {
        let Labelled { model, labels } = shared.lock(py).clone();
        Labelled { model: model.into(), labels }
    }
    if let Ok(system) = object.cast::<System>() {
        return Ok(system.get().0.lock(object.py()).clone());
    }
    Ok(match object.cast::<Model>() {
        Ok(filter) => copy(object.py(), &filter.get().0),
        Err(_) => copy(object.py(), &object.cast::<Forecaster>()?.get().0),
    })
}

fn native(py: Python<'_>, member: Member, labels: Labels) -> PyResult<Bound<'_, PyAny>> {
    match member {
        Member::Filter(model) => Model::around(*model, labels)?.into_bound_py_any(py),
        Member::Forecaster(model) => {
            Forecaster(Shared::new(Labelled { model: *model, labels })).into_bound_py_any(py)
        }
        system => System::around(system, labels)?.into_bound_py_any(py),
    }
}
