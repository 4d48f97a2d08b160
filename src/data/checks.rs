//! The checks on users' values.

use ndarray::ArrayView2;

use super::shape::check_width;
use crate::error::{MAX_MAGNITUDE, Result, ensure};

#[inline(always)]
fn is_allowed(value: f64) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

/// Checks the width and every value of a table of inputs or targets.
pub(crate) fn check_inputs(name: &str, rows: ArrayView2<f64>) -> Result<()> {
    check_width(name, rows.ncols())?;
    if rows.fold(true, |all, &value| all & is_allowed(value)) {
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
    if values.iter().fold(true, |all, &value| all & is_allowed(value)) {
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
