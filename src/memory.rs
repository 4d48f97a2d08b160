//! Allocation that fails with an error where a `Vec` would abort.

use crate::error::Result;

/// `vec![value; len]` for sizes that users control.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len)?;
    values.resize(len, value);
    Ok(values)
}

/// Fails now if so many bytes could not be allocated, ahead of work that could not fail cleanly.
pub(crate) fn check_allocation(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes)?;
    std::hint::black_box(&probe);
    Ok(())
}
