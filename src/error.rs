//! What can go wrong, and the checks that say so.

use std::collections::TryReserveError;
use std::fmt::Display;

/// The largest magnitude accepted in an input or a target, so that squares stay far from overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// An error, a step or a prediction beyond this magnitude counts as divergence.
pub(crate) const DIVERGED: f64 = 1e120;

/// Every failure of this crate.
///
/// ```
/// use rkaf::{Config, Error, filters::Lms, ndarray::array};
///
/// let mut model = Config::new(Lms::default()).build()?;
/// let error = model.run(&array![[1.0], [f64::NAN]], &[1.0, 2.0]).unwrap_err();
/// assert!(matches!(error, Error::Invalid { row: Some(1), .. }));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a batch is not allowed. Nothing was learned from it.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and what is allowed.
        message: String,
        /// The row of the batch, if the fault is in one.
        row: Option<usize>,
    },
    /// The filter blew up. It keeps the state that it had before the failing sample.
    #[error(
        "{}the filter diverged and keeps its last good state; lower step_size or scale the data",
        .row.map(|row| format!("at row {row}, ")).unwrap_or_default()
    )]
    #[non_exhaustive]
    Diverged {
        /// The row of the batch, if the call took one.
        row: Option<usize>,
    },
    /// The bytes are not a saved model, or it is truncated, damaged or impossible.
    #[error("{0}")]
    Corrupt(String),
    /// A later release saved the model, in a format that this one does not know.
    #[error("the saved model has format version {version}, newer than this rkaf's {supported}; upgrade rkaf")]
    #[non_exhaustive]
    Newer {
        /// The version of the file's format.
        version: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// Memory ran out. The model is whole, and stops before the failing sample.
    #[error("not enough memory; lower max_centers or the size of the batch")]
    Memory,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) const DIVERGED: Self = Self::Diverged { row: None };

    #[cold]
    pub(crate) fn invalid(message: std::fmt::Arguments) -> Self {
        Self::Invalid { message: message.to_string(), row: None }
    }

    /// The row of the batch that was refused, or at which the filter diverged.
    pub fn row(&self) -> Option<usize> {
        match *self {
            Self::Invalid { row, .. } | Self::Diverged { row } => row,
            _ => None,
        }
    }

    pub(crate) fn at_row(mut self, index: usize) -> Self {
        if let Self::Invalid { row, .. } | Self::Diverged { row } = &mut self {
            *row = Some(index);
        }
        self
    }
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
            return Err($crate::error::Error::invalid(format_args!($($message)+)));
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
    if value.abs() <= DIVERGED { Ok(()) } else { Err(Error::DIVERGED) }
}
