//! The native quantizer.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::shared::Shared;
use crate::Error;

#[pyclass(frozen, module = "rkaf._native")]
pub(super) struct Quantizer(pub Shared<crate::Quantizer>);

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
        let x = x.as_array();
        let mut indices = Vec::new();
        crate::data::check_inputs("X", x)?;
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
