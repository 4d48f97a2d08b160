//! What wraps the filters for their users.

pub(crate) mod auto;
mod calibration;
mod config;
mod curve;
mod engine;
mod fleet;
mod forecast;
mod inspect;
mod model;
mod run;

pub use config::Config;
pub use curve::{Curve, Trial, learning_curve};
#[cfg(feature = "python")]
pub(crate) use fleet::Job;
pub use fleet::{Fleet, Key, KeyRef, Member, Outcome};
pub(crate) use forecast::check_series;
pub use forecast::{Forecast, Forecaster};
pub(crate) use model::check_samples;
pub use model::{Model, Schema};
#[cfg(feature = "python")]
pub(crate) use run::BRIEF;
