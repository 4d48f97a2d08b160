//! What wraps the filters for their users.

mod config;
mod curve;
mod engine;
mod model;
mod run;

pub use config::Config;
pub use curve::{Curve, Trial, learning_curve};
pub(crate) use model::check_samples;
pub use model::{Model, Schema};
