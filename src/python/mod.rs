//! The private native module of the Python package: arrays in, arrays out, errors mapped.

mod fleet;
mod forecaster;
mod model;
mod shared;
mod shortcuts;

use std::path::{Path, PathBuf};

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyArithmeticError, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pythonize::depythonize;

use self::shared::Shared;
use crate::persist::{self, Saved};
use crate::{Error, Kernel};

pyo3::create_exception!(
    rkaf,
    DivergenceError,
    PyArithmeticError,
    "The filter blew up. It keeps the state that it had before the failing sample."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Invalid(_) => PyValueError::new_err(message),
            Error::Diverged => DivergenceError::new_err(message),
            Error::Memory => PyMemoryError::new_err(message),
            Error::Io(error) => error.into(),
        }
    }
}

#[pyclass(frozen, module = "rkaf._native")]
struct Quantizer(Shared<crate::Quantizer>);

#[pymethods]
impl Quantizer {
    #[new]
    fn new(size: f64) -> PyResult<Self> {
        Ok(Self(Shared::new(crate::Quantizer::new(size)?)))
    }

    fn quantize<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray1<isize>>> {
        let (x, mut indices) = (x.as_array(), Vec::new());
        crate::batch::check_inputs("X", x)?;
        indices.try_reserve_exact(x.nrows()).map_err(Error::from)?;
        self.0.in_slices(py, x.nrows(), None, |quantizer, done, patience| {
            let start = std::time::Instant::now();
            for rows in
                x.slice_axis(ndarray::Axis(0), (*done..).into()).axis_chunks_iter(ndarray::Axis(0), 64)
            {
                indices.extend(quantizer.quantize(rows)?.into_iter().map(|index| index as isize));
                *done = indices.len();
                if start.elapsed() > patience {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(indices.into_pyarray(py))
    }

    fn centers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let centers = self.0.lock(py).centers()?;
        Ok(centers.into_pyarray(py))
    }

    fn size(&self, py: Python) -> f64 {
        self.0.lock(py).size()
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.to_bytes(py)
    }

    fn n_centers(&self, py: Python) -> usize {
        self.0.lock(py).n_centers()
    }
}

/// The native model, of whatever kind, that these bytes hold.
#[pyfunction]
fn from_bytes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match shared::pass(py, data.len(), || persist::decode(data))? {
        Saved::Model(saved) => model::Model(Shared::new(saved.into_owned())).into_bound_py_any(py),
        Saved::Forecaster(saved) => {
            forecaster::Forecaster(Shared::new(saved.into_owned())).into_bound_py_any(py)
        }
        Saved::Fleet(saved) => fleet::Fleet(Shared::new(saved.into_owned())).into_bound_py_any(py),
        Saved::Quantizer(saved) => Quantizer(Shared::new(saved.into_owned())).into_bound_py_any(py),
    }
}

#[pyfunction]
fn read_file(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyBytes>> {
    shared::new_bytes(py, &py.detach(|| persist::read(&path)).map_err(|error| naming(&path, error))?)
}

#[pyfunction]
fn write_file(py: Python, path: PathBuf, data: &[u8]) -> PyResult<()> {
    py.detach(|| persist::write_atomically(&path, data)).map_err(|error| naming(&path, error))
}

/// Gives an `OSError` its number and file name, as Python's own file calls do.
fn naming(path: &Path, error: Error) -> PyErr {
    match &error {
        Error::Io(cause) if cfg!(unix) && cause.raw_os_error().is_some() => {
            PyOSError::new_err((cause.raw_os_error(), cause.to_string(), path.as_os_str().to_owned()))
        }
        _ => error.into(),
    }
}

#[pyfunction]
fn check_kernel(kernel: &Bound<PyAny>) -> PyResult<()> {
    Ok(depythonize::<Kernel>(kernel)?.check()?)
}

#[pyfunction]
fn kernel_matrix<'py>(
    kernel: &Bound<'py, PyAny>,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    Ok(depythonize::<Kernel>(kernel)?.matrix(a.as_array(), b.as_array())?.into_pyarray(kernel.py()))
}

#[pyfunction]
fn set_num_threads(threads: usize) -> PyResult<()> {
    Ok(crate::set_num_threads(threads)?)
}

#[pyfunction]
fn get_num_threads() -> usize {
    crate::num_threads()
}

#[pyfunction]
fn simd_level() -> &'static str {
    crate::simd_level()
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    crate::simd_levels()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        DivergenceError, Quantizer, check_kernel, fleet::Fleet, forecaster::Forecaster, from_bytes,
        get_num_threads, kernel_matrix, model::Model, read_file, set_num_threads, shortcuts::Shortcuts,
        simd_level, simd_levels, write_file,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
