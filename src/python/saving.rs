//! Loading any kind of model, and reading and writing its file.

use std::path::{Path, PathBuf};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::fleet::Fleet;
use super::forecaster::Forecaster;
use super::model::Model;
use super::quantizer::Quantizer;
use super::shared::{Shared, new_bytes, pass};
use super::system::System;
use crate::persist::{self, Saved, file};
use crate::{Error, Labelled};

/// The native model, of whatever kind, that these bytes hold.
#[pyfunction]
pub(super) fn from_bytes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let Labelled { model, labels } = pass(py, data.len(), || persist::decode(data))?;
    match model {
        Saved::Model(model) => Model::around(model, labels)?.into_bound_py_any(py),
        Saved::Forecaster(model) => Forecaster(Shared::new(Labelled { model, labels })).into_bound_py_any(py),
        Saved::Narx(model) => System::around(model.into(), labels)?.into_bound_py_any(py),
        Saved::Hammerstein(model) => System::around(model.into(), labels)?.into_bound_py_any(py),
        Saved::Fleet(model) => {
            labels.columns.check(model.shape())?;
            Fleet(Shared::new(Labelled { model, labels })).into_bound_py_any(py)
        }
        Saved::Quantizer(model) => Quantizer(Shared::new(model)).into_bound_py_any(py),
    }
}

#[pyfunction]
pub(super) fn read_file(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyBytes>> {
    new_bytes(py, &py.detach(|| file::read(&path)).map_err(|error| naming(&path, error))?)
}

#[pyfunction]
pub(super) fn write_file(py: Python, path: PathBuf, data: &[u8]) -> PyResult<()> {
    py.detach(|| file::write_atomically(&path, data)).map_err(|error| naming(&path, error))
}

/// Gives an `OSError` its number and file name, as Python's own file calls do. Unix reads the
/// number from the first argument, and Windows from the fourth.
fn naming(path: &Path, error: Error) -> PyErr {
    if let Error::Io(cause) = &error
        && let Some(number) = cause.raw_os_error()
    {
        return PyOSError::new_err((number, cause.to_string(), path.as_os_str().to_owned(), number));
    }
    error.into()
}
