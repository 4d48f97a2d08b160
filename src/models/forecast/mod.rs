//! Forecasting a series many steps ahead, with intervals.
//!
//! A filter predicts the next value from the last few, and is fed its own predictions to go further.
//! Unless the lags are given, a second filter and a classical smoother forecast beside it, blended by
//! how each has done at each horizon. The same record of past forecasts gives the intervals.

mod classical;
mod fitting;
mod history;
mod lags;
mod periods;
mod scorecard;
mod smoother;
mod state;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub(crate) use classical::{Classical, Course};
pub(crate) use history::{CAPACITY, History};
pub(crate) use lags::Window;
use ndarray::{Array1, ArrayView2, AsArray, Axis, Ix1, Ix2};
pub(crate) use scorecard::{HORIZONS, KEPT, Line};
pub(crate) use smoother::{Cycle, Gains, Smoother, Trend};
pub(crate) use state::{Path, State, Trial};

use super::Model;
use super::run::FOREVER;
use crate::data::{Shape, check_inputs, check_value, check_width_kept};
use crate::error::{Error, MAX_MAGNITUDE, Result, ensure, require, within};
use crate::memory::filled;

/// The most lags, exogenous inputs and steps of one forecast; and the anomalies remembered.
pub(crate) const MAX_INPUTS: usize = 1000;
pub(crate) const MAX_STEPS: usize = 100_000;
const ANOMALIES: usize = 10_000;

/// Forecasts a series with a filter. NaN in the series is a gap, which its own forecast bridges.
///
/// ```
/// use rkaf::{Config, Forecaster, filters::Auto};
///
/// let series: Vec<_> = (0..412).map(|t| 0.1 * t as f64 + [3.0, 0.0, 1.0, -4.0][t % 4]).collect();
/// let mut forecaster = Forecaster::new(Config::new(Auto {}).build()?, None)?;
/// forecaster.run(&series[..400])?;
/// let forecast = forecaster.forecast(12, 0.9)?;
/// assert!((forecast.mean[11] - series[411]).abs() < 0.01);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Forecaster {
    pub(crate) template: Model,
    pub(crate) lags: Option<usize>,
    pub(crate) seen: u64,
    /// The last known value of each exogenous input, once their number is known.
    pub(crate) exog: Option<Vec<f64>>,
    pub(crate) state: Option<Box<State>>,
    pub(crate) anomalies: VecDeque<u64>,
}

/// A forecast, with one entry for each step ahead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The expected values.
    pub mean: Array1<f64>,
    /// The lower ends of the intervals.
    pub lower: Array1<f64>,
    /// The upper ends of the intervals.
    pub upper: Array1<f64>,
}

impl Forecaster {
    /// A forecaster that starts from `filter`. With `lags`, the filter alone forecasts, from that
    /// many of the last values. Without, they are chosen, and trend and seasons are modelled too.
    pub fn new(filter: Model, lags: Option<usize>) -> Result<Self> {
        let forecaster =
            Self { template: filter, lags, seen: 0, exog: None, state: None, anomalies: VecDeque::new() };
        forecaster.check_parameters().map(|()| forecaster)
    }

    fn check_parameters(&self) -> Result<()> {
        self.lags.map_or(Ok(()), |lags| {
            require((1..=MAX_INPUTS).contains(&lags), "lags", "from 1 to 1000", lags)
        })?;
        ensure!(
            self.lags.is_some() || self.template.shape().is_none(),
            "a filter that has already learned needs lags"
        );
        ensure!(
            self.template.n_outputs() == 1 && !self.template.config().complex_inputs,
            "the filter must have real inputs and one output"
        );
        Ok(())
    }

    /// Takes the next value, and returns the forecast made for it.
    pub fn update(&mut self, value: f64) -> Result<f64> {
        Ok(self.run(&[value])?[0])
    }

    /// Takes the next values, and returns the one-step forecast made for each.
    pub fn run<'a>(&mut self, series: impl AsArray<'a, f64, Ix1>) -> Result<Array1<f64>> {
        let series = series.into();
        self.run_with(series, no_inputs(series.len()))
    }

    /// [`run`](Self::run) with a row of exogenous inputs for each value. A NaN among them stands
    /// for that input's last value.
    pub fn run_with<'a>(
        &mut self,
        series: impl AsArray<'a, f64, Ix1>,
        exog: impl AsArray<'a, f64, Ix2>,
    ) -> Result<Array1<f64>> {
        let (series, exog) = (series.into().insert_axis(Axis(1)), exog.into());
        check_series(exog, series)?;
        let mut guesses = filled(0.0, series.nrows())?;
        self.learn_rows(exog, series, &mut guesses, &mut 0, FOREVER)?;
        Ok(guesses.into())
    }

    /// Checks that the forecaster can take this many exogenous inputs.
    pub(crate) fn check_exog(&self, columns: usize) -> Result<()> {
        match &self.exog {
            Some(exog) => check_width_kept("exog", columns, exog.len()),
            None => {
                self.template.check_start(Shape { features: self.lags.unwrap_or(2) + columns, outputs: 1 })
            }
        }
    }

    /// Takes checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn learn_rows(
        &mut self,
        exog: ArrayView2<f64>,
        series: ArrayView2<f64>,
        guesses: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        self.check_exog(exog.ncols())?;
        let (start, mut inputs) = (Instant::now(), Vec::new());
        while *done < series.nrows() {
            let (value, row) = (series[[*done, 0]], exog.row(*done));
            let last = |k: usize| self.exog.as_ref().map_or(f64::NAN, |last| last[k]);
            inputs.clear();
            inputs.extend(
                row.iter().enumerate().map(|(k, &input)| if input.is_nan() { last(k) } else { input }),
            );
            // The series begins at its first step that is whole.
            if self.state.is_none() && !value.is_nan() && !inputs.iter().any(|input| input.is_nan()) {
                self.state = Some(Box::new(State::new(&self.template, self.lags, inputs.len())));
            }
            if let Some(state) = &mut self.state {
                let outcome = state.step(&self.template, value, &inputs);
                if outcome.is_err() && self.exog.is_none() {
                    self.state = None;
                }
                let (guess, is_anomaly) = outcome.map_err(|error| error.at_row(*done))?;
                guesses[*done] = guess;
                self.anomalies.extend(is_anomaly.then_some(self.seen));
                self.anomalies.drain(..self.anomalies.len().saturating_sub(ANOMALIES));
                self.exog.get_or_insert_default().clone_from(&inputs);
            }
            (self.seen, *done) = (self.seen.wrapping_add(1), *done + 1);
            if start.elapsed() > patience {
                break;
            }
        }
        Ok(())
    }

    /// The next `steps` values, each with an interval that holds it with the chance `level`.
    pub fn forecast(&self, steps: usize, level: f64) -> Result<Forecast> {
        self.forecast_with(no_inputs(steps.min(MAX_STEPS + 1)), level)
    }

    /// [`forecast`](Self::forecast) for as many steps as there are rows of future exogenous inputs.
    pub fn forecast_with<'a>(&self, exog: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Forecast> {
        let exog = exog.into();
        ensure!((1..=MAX_STEPS).contains(&exog.nrows()), "steps must be from 1 to {MAX_STEPS}");
        within("level", level, level > 0.0 && level < 1.0, "in (0, 1)")?;
        let Some(state) = &self.state else {
            return Err(Error::invalid(format_args!("there is no value to forecast from yet")));
        };
        self.check_exog(exog.ncols())?;
        if exog.ncols() > 0 {
            check_inputs("exog", exog)?;
        }
        let (mut path, width) = (state.present.clone(), state.scorecard.widths(level));
        let widths = Array1::from_shape_fn(exog.nrows(), |step| width(path.horizon + step));
        let mean: Array1<_> =
            exog.outer_iter().map(|row| state.imagine(&mut path, &row.to_vec()).0).collect();
        Ok(Forecast { lower: &mean - &widths, upper: &mean + widths, mean })
    }

    /// The filter that it started from, and the lags if they were given.
    pub fn parameters(&self) -> (&Model, Option<usize>) {
        (&self.template, self.lags)
    }

    /// The filter as it is now.
    pub fn filter(&self) -> &Model {
        self.state.as_ref().map_or(&self.template, |state| &state.filter)
    }

    /// The lags in use, once there has been a value.
    pub fn lags(&self) -> Option<usize> {
        self.state.as_ref().map(|state| state.present.window.lags()).or(self.lags)
    }

    /// The periods found, in steps.
    pub fn periods(&self) -> Vec<f64> {
        let classical = self.state.iter().flat_map(|state| &state.classical);
        classical.flat_map(|classical| &classical.smoother.cycles).map(|cycle| cycle.period).collect()
    }

    /// The positions, counted from 0, of the last 10,000 values that fell far outside their interval.
    pub fn anomalies(&self) -> impl Iterator<Item = u64> {
        self.anomalies.iter().copied()
    }

    /// The number of steps taken, gaps included.
    pub fn n_samples_seen(&self) -> u64 {
        self.seen
    }

    /// The number of exogenous inputs, once there has been a value.
    pub fn n_exog(&self) -> Option<usize> {
        self.exog.as_ref().map(Vec::len)
    }
}

fn no_inputs(rows: usize) -> ArrayView2<'static, f64> {
    ArrayView2::from_shape((rows, 0), &[]).expect("an empty array needs no data")
}

/// Checks a series and its exogenous inputs, in both of which NaN is allowed.
pub(crate) fn check_series(exog: ArrayView2<f64>, series: ArrayView2<f64>) -> Result<()> {
    ensure!(series.ncols() == 1, "the series must have one column, got {}", series.ncols());
    ensure!(
        exog.nrows() == series.nrows(),
        "the series has {} rows, but exog has {}",
        series.nrows(),
        exog.nrows()
    );
    ensure!(exog.ncols() <= MAX_INPUTS, "exog must have at most {MAX_INPUTS} columns, got {}", exog.ncols());
    for (name, table) in [("the series", series.view()), ("exog", exog.view())] {
        for ((row, _), &value) in table.indexed_iter().filter(|(_, value)| value.abs() > MAX_MAGNITUDE) {
            check_value(value, || format!("{name} at row {row}")).map_err(|error| error.at_row(row))?;
        }
    }
    Ok(())
}
