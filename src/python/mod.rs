//! The private native module of the Python package: arrays in, arrays out, errors mapped.

mod columns;
mod fleet;
mod forecaster;
mod fork;
mod model;
mod process;
mod quantizer;
mod saving;
mod settings;
mod shared;
mod shortcuts;
mod system;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::{PyArithmeticError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use settings::from_python;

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
            Error::Invalid { .. } | Error::Corrupt(_) | Error::Newer { .. } => PyValueError::new_err(message),
            Error::Diverged { .. } => DivergenceError::new_err(message),
            Error::Memory => PyMemoryError::new_err(message),
            Error::Io(error) => error.into(),
        }
    }
}

#[pyfunction]
fn check_kernel(kernel: &Bound<PyAny>) -> PyResult<()> {
    from_python::<Kernel>(kernel).map(drop)
}

#[pyfunction]
fn kernel_matrix<'py>(
    kernel: &Bound<'py, PyAny>,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    Ok(from_python::<Kernel>(kernel)?.matrix(a.as_array(), b.as_array())?.into_pyarray(kernel.py()))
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
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        DivergenceError, check_kernel, fleet::Fleet, forecaster::Forecaster, get_num_threads, kernel_matrix,
        model::Model, model::defaults, process::local_process, quantizer::Quantizer, saving::from_bytes,
        saving::read_file, saving::write_file, set_num_threads, shortcuts::Shortcuts, simd_level,
        simd_levels, system::System,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_STEPS: usize = crate::models::forecast::MAX_STEPS;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        super::fork::register_hooks(module.py())
    }
}
