//! Forecasting a series many steps ahead, with intervals and a score for each value.
//!
//! From time to time the latest steps are cleaned, transformed and freed of the covariates' effect, and a
//! panel of experts is fitted to what is left. A backtest weighs them at each horizon, and its errors give
//! the intervals. With given lags, a filter forecasts alone.

mod automatic;
mod calendar;
mod cleaning;
mod covariates;
mod ensemble;
mod experts;
mod history;
mod horizons;
mod intervals;
mod lagged;
mod learning;
mod panel;
mod profile;
mod ridge;
mod seasons;
mod series;
mod single;
mod slot_scales;
mod transform;
mod weights;

use std::collections::VecDeque;

pub(crate) use automatic::Automatic;
pub use calendar::Calendar;
use calendar::MAX_PERIOD;
pub(crate) use history::{CAPACITY, History, known};
pub(crate) use horizons::HORIZONS;
pub(crate) use intervals::{Intervals, KEPT, Line};
pub(crate) use learning::{Report, check_series};
use ndarray::{Array1, Array2, ArrayView2, AsArray, Ix2};
pub(crate) use single::Single;

use super::{Config, Model};
use crate::data::{Shape, check_inputs, check_width_kept, contiguous};
use crate::error::{Error, Result, ensure, require, within};
use crate::filters::Auto;
use crate::memory::check_allocation;

/// The most lags, exogenous inputs, declared periods and steps of one forecast.
pub(crate) const MAX_INPUTS: usize = 1000;
const MAX_PERIODS: usize = 8;
pub(crate) const MAX_STEPS: usize = 100_000;
/// A value with a lower score is an outlier, and by default an anomaly.
const OUTLYING: f64 = 1e-4;

/// Forecasts a series. NaN in the series is a gap, which its own forecast bridges.
///
/// ```
/// use rkaf::Forecaster;
///
/// let series: Vec<_> = (0..412).map(|t| 0.1 * t as f64 + [3.0, 0.0, 1.0, -4.0][t % 4]).collect();
/// let mut forecaster = Forecaster::default();
/// forecaster.fit(&series[..400])?;
/// let forecast = forecaster.forecast(12, 0.9)?;
/// assert!((forecast.mean[11] - series[411]).abs() < 0.01);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Forecaster {
    pub(crate) settings: Settings,
    pub(crate) seen: u64,
    /// The last known value of each exogenous input, or NaN, once their number is known.
    pub(crate) exog: Option<Vec<f64>>,
    pub(crate) state: Option<Box<State>>,
    pub(crate) anomalies: VecDeque<u64>,
}

/// What the user has said of a series.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub template: Model,
    pub lags: Option<usize>,
    pub periods: Option<Vec<f64>>,
    pub threshold: Option<f64>,
    pub calendar: Calendar,
}

#[derive(Clone, Debug)]
pub(crate) enum State {
    Automatic(Box<Automatic>),
    Single(Box<Single>),
}

/// A forecast, with one entry for each step ahead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The point forecasts.
    pub mean: Array1<f64>,
    /// The lower ends of the intervals.
    pub lower: Array1<f64>,
    /// The upper ends of the intervals.
    pub upper: Array1<f64>,
}

/// Point forecasts, and a row of quantiles for each.
#[derive(Default)]
struct Outlook {
    mean: Vec<f64>,
    quantiles: Vec<f64>,
}

/// What was forecast for a value, and the chance of one so far from that.
struct Step {
    guess: f64,
    score: f64,
}

impl Settings {
    /// The filter, if it joins the experts. They stand in for the default one.
    fn expert(&self) -> Option<&Model> {
        Some(&self.template).filter(|template| *template.config() != Config::new(Auto {}))
    }
}

fn check_periods(periods: &[f64]) -> Result<()> {
    ensure!(periods.len() <= MAX_PERIODS, "there must be at most {MAX_PERIODS} periods");
    let check =
        |&period: &f64| within("periods", period, (2.0..=MAX_PERIOD).contains(&period), "from 2 to 1e9");
    periods.iter().try_for_each(check)
}

impl Default for Forecaster {
    fn default() -> Self {
        Self::fresh(Settings {
            template: Model { config: Config::new(Auto {}), seen: 0, started: None },
            lags: None,
            periods: None,
            threshold: None,
            calendar: Calendar::default(),
        })
    }
}

impl Forecaster {
    /// A forecaster that starts from `filter`. With `lags`, the filter alone forecasts, from that many of the
    /// last values. Without, they are chosen and it is one expert among several, unless it is the default
    /// `Auto`.
    pub fn new(filter: Model, lags: Option<usize>) -> Result<Self> {
        lags.map_or(Ok(()), |lags| {
            require((1..=MAX_INPUTS).contains(&lags), "lags", "from 1 to 1000", lags)
        })?;
        ensure!(lags.is_some() || filter.shape().is_none(), "a filter that has already learned needs lags");
        ensure!(
            filter.n_outputs() == 1 && !filter.config().complex_inputs,
            "the filter must have real inputs and one output"
        );
        Ok(Self::fresh(Settings { template: filter, lags, ..Self::default().settings }))
    }

    fn fresh(settings: Settings) -> Self {
        Self { settings, seen: 0, exog: None, state: None, anomalies: VecDeque::new() }
    }

    /// A new forecaster like this one, whose seasons have these periods in steps, and no others.
    pub fn with_periods(self, periods: &[f64]) -> Result<Self> {
        ensure!(self.settings.lags.is_none(), "periods have no effect when the lags are given");
        check_periods(periods)?;
        Ok(Self::fresh(Settings { periods: Some(periods.to_vec()), ..self.settings }))
    }

    /// Sets the score below which a value is an anomaly from now on. `None` is the default, 1e-4.
    pub fn set_threshold(&mut self, threshold: Option<f64>) -> Result<()> {
        threshold
            .map_or(Ok(()), |value| within("threshold", value, (0.0..1.0).contains(&value), "in [0, 1)"))?;
        self.settings.threshold = threshold;
        Ok(())
    }

    /// Tells it the times of the steps, counted from the first that it was or will be given.
    pub fn set_calendar(&mut self, calendar: Calendar) -> Result<()> {
        check_periods(&calendar.periods)?;
        let mut numbers = calendar.days.iter().chain(&calendar.changes).flatten();
        ensure!(numbers.all(|number| number.is_finite()), "a calendar must be finite");
        ensure!(calendar.days.is_none_or(|[_, step]| step > 0.0), "a calendar's step must be positive");
        if calendar != self.settings.calendar {
            self.settings.calendar = calendar;
            if let Some(State::Automatic(automatic)) = self.state.as_deref_mut() {
                automatic.discard_fit();
            }
        }
        Ok(())
    }

    /// Checks that the forecaster can take this many exogenous inputs.
    pub(crate) fn check_exog(&self, columns: usize) -> Result<()> {
        let Settings { template, lags, .. } = &self.settings;
        match &self.exog {
            Some(exog) => check_width_kept("exog", columns, exog.len()),
            None if lags.is_none() && self.settings.expert().is_none() => Ok(()),
            None => template.check_start(Shape { features: lags.unwrap_or(2) + columns, outputs: 1 }),
        }
    }

    /// The next `steps` values, each with an interval that holds it with the chance `level`.
    pub fn forecast(&self, steps: usize, level: f64) -> Result<Forecast> {
        self.forecast_with(no_inputs(steps.min(MAX_STEPS + 1)), level)
    }

    /// [`forecast`](Self::forecast) for as many steps as there are rows of future exogenous inputs.
    pub fn forecast_with<'a>(&self, exog: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Forecast> {
        within("level", level, level > 0.0 && level < 1.0, "in (0, 1)")?;
        let tail = 0.5 * (1.0 - level);
        let Outlook { mean, quantiles } =
            self.outlook(exog.into(), &[tail, (1.0 - tail).min(1f64.next_down())])?;
        let ends = || quantiles.as_chunks().0.iter().zip(&mean);
        Ok(Forecast {
            lower: ends().map(|([lower, _], mean)| mean.min(*lower)).collect(),
            upper: ends().map(|([_, upper], mean)| mean.max(*upper)).collect(),
            mean: mean.into(),
        })
    }

    /// For each of the next `steps`, a row of the values that it stays below with these `chances`.
    pub fn quantiles(&self, steps: usize, chances: &[f64]) -> Result<Array2<f64>> {
        self.quantiles_with(no_inputs(steps.min(MAX_STEPS + 1)), chances)
    }

    /// [`quantiles`](Self::quantiles) for as many steps as there are rows of future exogenous inputs.
    pub fn quantiles_with<'a>(
        &self,
        exog: impl AsArray<'a, f64, Ix2>,
        chances: &[f64],
    ) -> Result<Array2<f64>> {
        let check =
            |&chance: &f64| within("each quantile", chance, chance > 0.0 && chance < 1.0, "in (0, 1)");
        chances.iter().try_for_each(check)?;
        let Outlook { mean, quantiles } = self.outlook(exog.into(), chances)?;
        Ok(Array2::from_shape_fn((mean.len(), chances.len()), |(step, k)| {
            quantiles[step * chances.len() + k]
        }))
    }

    fn outlook(&self, exog: ArrayView2<f64>, chances: &[f64]) -> Result<Outlook> {
        let steps = exog.nrows();
        ensure!((1..=MAX_STEPS).contains(&steps), "steps must be from 1 to {MAX_STEPS}");
        let Some(state) = self.state.as_deref() else {
            return Err(Error::invalid(format_args!("there is no value to forecast from yet")));
        };
        self.check_exog(exog.ncols())?;
        if exog.ncols() > 0 {
            check_inputs("exog", exog)?;
        }
        check_allocation(24 * steps * (chances.len() + exog.ncols()))?;
        Ok(match state {
            State::Automatic(state) => {
                state.ensemble(&self.settings)?.forecast(&contiguous(exog), steps, chances)
            }
            State::Single(state) => state.forecast(&contiguous(exog), steps, chances),
        })
    }

    /// The filter that it started from, and the lags if they were given.
    pub fn parameters(&self) -> (&Model, Option<usize>) {
        (&self.settings.template, self.settings.lags)
    }

    /// A copy of the filter as it is now. Where the experts stand in for it, it learns the stored steps
    /// first.
    pub fn filter(&self) -> Result<Model> {
        let template = &self.settings.template;
        Ok(match self.state.as_deref() {
            None => template.clone(),
            Some(State::Single(state)) => state.lagged.filter.clone(),
            Some(State::Automatic(state)) => state.ensemble(&self.settings)?.filter(template)?.filter,
        })
    }

    /// The lags of that filter, once there has been a value.
    pub fn lags(&self) -> Result<Option<usize>> {
        let Some(State::Automatic(state)) = self.state.as_deref() else { return Ok(self.settings.lags) };
        Ok(Some(state.ensemble(&self.settings)?.lags()))
    }

    /// The periods of the seasons in use, in steps.
    pub fn periods(&self) -> Result<Vec<f64>> {
        let Some(State::Automatic(state)) = self.state.as_deref() else { return Ok(Vec::new()) };
        Ok(state.ensemble(&self.settings)?.seasons().iter().map(|season| season.period()).collect())
    }

    /// The positions, counted from 0, of the last 10,000 values whose scores were below the threshold.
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
