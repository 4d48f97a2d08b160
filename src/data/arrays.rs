//! Between ndarray's tables and the plain slices that the filters read.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2};

use crate::error::{Error, Result};
use crate::memory::filled;

pub(crate) fn zeros(rows: usize, columns: usize) -> Result<Array2<f64>> {
    let values = filled(0.0, rows.checked_mul(columns).ok_or(Error::Memory)?)?;
    Ok(Array2::from_shape_vec((rows, columns), values).expect("the length is rows times columns"))
}

/// The rows one after another, copied only if they do not already lie so.
pub(crate) fn contiguous(rows: ArrayView2<'_, f64>) -> Cow<'_, [f64]> {
    match rows.to_slice() {
        Some(values) => Cow::Borrowed(values),
        None => {
            let mut values = Vec::with_capacity(rows.len());
            rows.iter().for_each(|&value| values.push(value));
            Cow::Owned(values)
        }
    }
}
