//! The calls on one sample, which cost little more than a Python frame would.

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};

use super::model::Model;
use crate::persist::labels::Schema;
use crate::{Labelled, Result, Shape};

/// The base of the Python filters. It handles plain samples itself, and passes all others to the
/// subclass's `_update` and `_predict_one`.
#[pyclass(subclass, module = "rkaf._native")]
pub(super) struct Shortcuts {
    #[pyo3(get, set, name = "_core")]
    core: Py<PyAny>,
}

#[pymethods]
impl Shortcuts {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self { core: _args.py().None() }
    }

    /// Learn from one sample, and return the prediction made before.
    fn update<'py>(
        slf: &Bound<'py, Self>,
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let guess = plain_number(y).and_then(|y| {
            with_plain_row(slf, x, |model, x| {
                let mut prediction = [0.0];
                model.update_outputs(x, &[y], &mut prediction).map(|()| prediction[0])
            })
        });
        match guess {
            Some(guess) => Ok(PyFloat::new(slf.py(), guess?).into_any()),
            None => slf.call_method1("_update", (x, y)),
        }
    }

    /// The prediction for one input.
    fn predict_one<'py>(slf: &Bound<'py, Self>, x: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match with_plain_row(slf, x, |model, x| model.predict_one(x)) {
            Some(guess) => Ok(PyFloat::new(slf.py(), guess?).into_any()),
            None => slf.call_method1("_predict_one", (x,)),
        }
    }
}

/// Calls `work` if `x` is a float64 vector or a list of numbers that fits a model of real inputs
/// and one real target.
#[inline(always)]
fn with_plain_row(
    owner: &Bound<Shortcuts>,
    x: &Bound<PyAny>,
    work: impl FnOnce(&mut crate::Model, &[f64]) -> Result<f64>,
) -> Option<Result<f64>> {
    let (mut short, mut long) = ([0.0; 32], Vec::new());
    let row = read_plain_row(x, |len| match len {
        ..=32 => Some(&mut short[..len]),
        33..=crate::MAX_COLUMNS => {
            long.resize(len, 0.0);
            Some(&mut long[..])
        }
        _ => None,
    })?;
    let core = owner.try_borrow().ok()?.core.bind(x.py()).cast_exact::<Model>().ok()?.clone();
    let Labelled { model, labels } = &mut *core.get().0.lock(x.py());
    let Schema { complex_inputs, complex_targets, vector_targets, .. } = labels.columns;
    let fits = model.shape().is_none_or(|shape| shape == Shape { features: row.len(), outputs: 1 });
    (fits && !(complex_inputs || complex_targets || vector_targets)).then(|| work(model, row))
}

#[inline(always)]
pub(super) fn plain_number(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => value.cast_exact::<PyInt>().ok()?.extract().ok(),
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn read_plain_row<'a>(
    x: &Bound<PyAny>,
    buffer: impl FnOnce(usize) -> Option<&'a mut [f64]>,
) -> Option<&'a [f64]> {
    if let Ok(list) = x.cast_exact::<PyList>() {
        let row = buffer(list.len())?;
        row.iter_mut()
            .zip(list)
            .try_for_each(|(slot, item)| plain_number(&item).map(|value| *slot = value))?;
        return Some(row);
    }
    // The exact type, because a subclass such as a masked array means more than its data.
    let array = x.cast_exact::<PyArray1<f64>>().ok()?;
    let row = buffer(array.len())?;
    let data = array.data();
    let stride = array.strides()[0];
    for (k, slot) in row.iter_mut().enumerate() {
        // SAFETY: NumPy keeps a float64 at each of these offsets while we hold the array, and the
        // read allows any alignment. A checked borrow would cost as much as the whole step.
        *slot = unsafe { data.byte_offset(k as isize * stride).read_unaligned() };
    }
    Some(row)
}
