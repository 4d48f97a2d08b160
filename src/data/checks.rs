//! The checks on users' values.

use ndarray::ArrayView2;

use super::shape::check_width;
use crate::error::{MAX_MAGNITUDE, Result, ensure};
use crate::simd::{SHORT, dispatch};

#[inline(always)]
fn is_allowed(value: f64) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

#[inline(always)]
fn are_allowed(values: &[f64]) -> bool {
    #[inline(always)]
    fn are_all(values: &[f64]) -> bool {
        let mut refusals = 0;
        for &value in values {
            refusals += u64::from(!is_allowed(value));
        }
        refusals == 0
    }
    if values.len() < SHORT { are_all(values) } else { dispatch!(|_simd| are_all(values)) }
}

/// Checks the width and every value of a table of inputs or targets.
pub(crate) fn check_inputs(name: &str, rows: ArrayView2<f64>) -> Result<()> {
    check_width(name, rows.ncols())?;
    let is_sound = match rows.as_slice_memory_order() {
        Some(values) => are_allowed(values),
        None => rows.fold(true, |all, &value| all & is_allowed(value)),
    };
    if is_sound {
        return Ok(());
    }
    rows.indexed_iter().try_for_each(|((row, column), &value)| {
        check_value(value, || format!("{name} at row {row}, column {column}"))
            .map_err(|error| error.at_row(row))
    })
}

pub(crate) fn check_samples(x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<()> {
    ensure!(x.nrows() == y.nrows(), "X has {} rows, but y has {}", x.nrows(), y.nrows());
    check_inputs("X", x)?;
    check_inputs("y", y)
}

/// Checks the values of one sample.
#[inline(always)]
pub(crate) fn check_row(name: &str, values: &[f64]) -> Result<()> {
    if are_allowed(values) {
        return Ok(());
    }
    let mut columns = values.iter().enumerate();
    columns.try_for_each(|(column, &value)| check_value(value, || format!("{name} at column {column}")))
}

#[cold]
pub(crate) fn check_value(value: f64, place: impl Fn() -> String) -> Result<()> {
    ensure!(
        is_allowed(value),
        "{} is {value:?}; values must be finite, and at most {MAX_MAGNITUDE:e} in magnitude",
        place()
    );
    Ok(())
}
