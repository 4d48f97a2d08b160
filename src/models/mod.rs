//! What wraps the filters for their users.

pub(crate) mod auto;
pub(crate) mod calibration;
mod config;
mod curve;
mod engine;
mod fleet;
pub(crate) mod forecast;
mod gradient;
pub(crate) mod hammerstein;
mod inspect;
mod model;
pub(crate) mod narx;
mod radial;
pub(crate) mod regime;
pub(crate) mod regimes;
mod run;
mod uncertainty;

pub use config::Config;
pub use curve::{Curve, Trial, learning_curve};
pub(crate) use engine::Engine;
#[cfg(feature = "python")]
pub(crate) use fleet::Job;
pub use fleet::{Fleet, Key, KeyRef, Member, Outcome};
pub use forecast::{Calendar, Forecast, Forecaster};
pub use hammerstein::Hammerstein;
pub use model::Model;
pub use narx::{Lags, Narx, Simulated, Slopes};
pub(crate) use regime::{Regime, Tuned};
pub(crate) use regimes::{Query, Regimes};
#[cfg(feature = "python")]
pub(crate) use run::BRIEF;
pub use uncertainty::Estimates;
