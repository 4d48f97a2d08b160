//! Kernel adaptive filters: learning a nonlinear function from a stream, one sample at a time.
//!
//! Pick one of the [`filters`], describe it in a [`Config`], and build a [`Model`].
//!
//! ```
//! use rkaf::ndarray::{Array1, Axis};
//! use rkaf::{Config, Kernel, filters::Qklms};
//!
//! let x = Array1::from_shape_fn(2000, |i| (i as f64 * 0.37).sin()).insert_axis(Axis(1));
//! let y = x.column(0).mapv(|u| u * u);
//!
//! let qklms = Qklms { step_size: 0.5, quantization: Some(0.05) };
//! let mut model = Config::new(qklms).kernel(Kernel::Gaussian { sigma: 0.3 }).build()?;
//! let guesses = model.run(&x, &y)?; // each made before learning from its row
//!
//! assert!((guesses[1999] - y[1999]).abs() < 0.02);
//! assert!((model.predict_one(&[0.5])? - 0.25).abs() < 0.02);
//! assert!(model.n_centers() < 40);
//! # Ok::<(), rkaf::Error>(())
//! ```

mod data;
mod dictionary;
mod error;
pub mod filters;
mod kernel;
mod linalg;
mod memory;
mod models;
mod persist;
#[cfg(feature = "python")]
mod python;
mod simd;
mod stats;
mod threads;

pub use data::{MAX_COLUMNS, Shape};
pub use dictionary::{Layout, Quantizer};
pub use error::{Error, MAX_MAGNITUDE, Result};
pub use kernel::Kernel;
pub use linalg::MAX_ORDER;
pub use models::{
    Calendar, Config, Curve, Estimates, Fleet, Forecast, Forecaster, Hammerstein, Key, KeyRef, Lags, Member,
    Model, Narx, Outcome, Simulated, Slopes, Trial, learning_curve,
};
pub use ndarray;
pub use persist::{Labelled, Labels, Persist};
pub use simd::{simd_level, simd_levels};
pub use threads::{num_threads, set_num_threads};
