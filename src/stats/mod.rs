//! The statistics that the self-tuning models share.

mod scales;

pub(crate) use scales::{STRANGE, Scales, Spread, distances, median};
