//! Settings and kernels as Python dictionaries, which have the fields of their saved records.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString, PyTuple};
use rmpv::Value;

use crate::persist::field::Field;
use crate::persist::plain::Plain;

pub(super) fn from_python<T: Plain>(object: &Bound<PyAny>) -> PyResult<T> {
    Ok(Field::new("the setting", &value(object)?.as_ref()).read()?)
}

pub(super) fn to_python<'py>(py: Python<'py>, data: &impl Plain) -> PyResult<Bound<'py, PyAny>> {
    object(py, &data.write()?)
}

/// A tuple stands for packed numbers.
fn value(object: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if object.is_none() {
        Value::Nil
    } else if let Ok(flag) = object.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if object.is_instance_of::<PyTuple>() {
        Value::Binary(object.extract::<Vec<f64>>()?.into_iter().flat_map(f64::to_le_bytes).collect())
    } else if let Ok(list) = object.cast::<PyList>() {
        Value::Array(list.iter().map(|item| value(&item)).collect::<PyResult<_>>()?)
    } else if let Ok(record) = object.cast::<PyDict>() {
        let fields = record.iter().map(|(name, field)| Ok((value(&name)?, value(&field)?)));
        Value::Map(fields.collect::<PyResult<_>>()?)
    } else {
        object.extract::<u64>()?.into()
    })
}

fn object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Boolean(flag) => flag.into_bound_py_any(py),
        Value::Integer(count) => count.as_u64().into_bound_py_any(py),
        Value::F64(number) => number.into_bound_py_any(py),
        Value::Binary(_) => Field::new("", &value.as_ref()).numbers()?.into_bound_py_any(py),
        Value::Array(items) => {
            items.iter().map(|item| object(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Map(fields) => {
            let record = PyDict::new(py);
            for (name, field) in fields {
                record.set_item(name.as_str(), object(py, field)?)?;
            }
            Ok(record.into_any())
        }
        text_or_nil => text_or_nil.as_str().into_bound_py_any(py),
    }
}
