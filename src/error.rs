//! What can go wrong, and the checks that say so.

use std::collections::TryReserveError;
use std::fmt::Display;

/// The largest magnitude accepted in an input or a target, so that squares stay far from overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// An error, a step or a prediction beyond this magnitude counts as divergence.
pub(crate) const DIVERGED: f64 = 1e120;

/// Every failure of this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a batch is not allowed. Nothing was learned from it.
    #[error("{0}")]
    Invalid(String),
    /// The filter blew up. It keeps the state that it had before the failing sample.
    #[error("the filter diverged and keeps its last good state; lower step_size or scale the data")]
    Diverged,
    /// Memory ran out. The model is whole, and stops before the failing sample.
    #[error("not enough memory; lower max_centers or the size of the batch")]
    Memory,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::Memory
    }
}

/// Returns [`Error::Invalid`] with the message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn require(holds: bool, name: &str, allowed: &str, value: impl Display) -> Result<()> {
    ensure!(holds, "{name} must be {allowed}, got {value}");
    Ok(())
}

/// Checks that a parameter is finite and satisfies `holds`, which `allowed` puts in words.
pub(crate) fn within(name: &str, value: f64, holds: bool, allowed: &str) -> Result<()> {
    require(holds && value.is_finite(), name, allowed, format_args!("{value:?}"))
}

pub(crate) fn positive(name: &str, value: f64) -> Result<()> {
    within(name, value, value > 0.0, "finite and above 0")
}

pub(crate) fn non_negative(name: &str, value: f64) -> Result<()> {
    within(name, value, value >= 0.0, "finite and at least 0")
}

pub(crate) fn fraction(name: &str, value: f64) -> Result<()> {
    within(name, value, value > 0.0 && value <= 1.0, "in (0, 1]")
}

/// Fails if a quantity that a filter computed has blown up.
#[inline(always)]
pub(crate) fn sound(value: f64) -> Result<()> {
    if value.abs() <= DIVERGED { Ok(()) } else { Err(Error::Diverged) }
}

/// `vec![value; len]` for sizes that users control: an error where that would abort.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len)?;
    values.resize(len, value);
    Ok(values)
}

/// Fails now if so many bytes could not be allocated, ahead of work that could not fail cleanly.
pub(crate) fn check_memory(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes)?;
    std::hint::black_box(&probe);
    Ok(())
}
