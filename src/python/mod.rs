//! The private native module of the Python package: arrays in, arrays out, errors mapped.

mod model;
mod shared;
mod shortcuts;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::{PyArithmeticError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pythonize::depythonize;

use self::shared::Shared;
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

    fn n_centers(&self, py: Python) -> usize {
        self.0.lock(py).n_centers()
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
        DivergenceError, Quantizer, check_kernel, get_num_threads, kernel_matrix, model::Model,
        set_num_threads, shortcuts::Shortcuts, simd_level, simd_levels,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
