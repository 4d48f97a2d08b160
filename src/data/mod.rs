//! Users' samples: their shape, the checks on their values, and the forms in which filters take them.

mod arrays;
mod batch;
mod checks;
mod ring;
mod sample;
mod shape;

pub(crate) use arrays::{contiguous, zeros};
pub(crate) use batch::{Batch, stopped};
pub(crate) use checks::{check_inputs, check_row, check_samples, check_value};
pub(crate) use ring::Ring;
pub(crate) use sample::{Sample, Steps, ordinary_errors};
pub(crate) use shape::check_width_kept;
pub use shape::{MAX_COLUMNS, Shape};
