//! What wraps the filters for their users.

pub(crate) mod auto;
mod calibration;
mod config;
mod curve;
mod engine;
mod inspect;
mod model;
mod run;

pub use config::Config;
pub use curve::{Curve, Trial, learning_curve};
pub(crate) use model::check_samples;
pub use model::{Model, Schema};
#[cfg(feature = "python")]
pub(crate) use run::BRIEF;
