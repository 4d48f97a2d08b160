//! Taking a series' values, one after another.

use std::time::{Duration, Instant};

use ndarray::{Array1, ArrayView2, AsArray, Axis, Ix1, Ix2};

use super::history::known as known_inputs;
use super::{Automatic, Forecaster, History, MAX_INPUTS, OUTLYING, Single, State, Step, no_inputs};
use crate::data::check_value;
use crate::error::{MAX_MAGNITUDE, Result, ensure};
use crate::memory::filled;
use crate::models::run::{BRIEF, FOREVER};

/// The anomalies that are remembered.
const ANOMALIES: usize = 10_000;

/// What is written for each row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Report {
    /// Its forecast, with most fits left out that only the rows on the way would use.
    RoughGuess,
    Guess,
    GuessAndScore,
    /// Those, and the ends of the interval at this level.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    Interval(f64),
}

impl Report {
    pub fn width(self) -> usize {
        match self {
            Self::RoughGuess | Self::Guess => 1,
            Self::GuessAndScore => 2,
            Self::Interval(_) => 4,
        }
    }
}

impl Forecaster {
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
        self.take_all(exog.into(), series.into().insert_axis(Axis(1)), Report::Guess).map(Array1::from)
    }

    /// [`run_with`](Self::run_with), which also gives each value's score: the chance of one so far from its
    /// forecast, or NaN in a gap.
    pub fn run_scored<'a>(
        &mut self,
        series: impl AsArray<'a, f64, Ix1>,
        exog: impl AsArray<'a, f64, Ix2>,
    ) -> Result<[Array1<f64>; 2]> {
        let pairs = self.take_all(exog.into(), series.into().insert_axis(Axis(1)), Report::GuessAndScore)?;
        Ok([0, 1].map(|first| pairs.iter().skip(first).step_by(2).copied().collect()))
    }

    /// Starts afresh, and learns a series. It then forecasts as after [`run`](Self::run), which takes longer.
    pub fn fit<'a>(&mut self, series: impl AsArray<'a, f64, Ix1>) -> Result<()> {
        let series = series.into();
        self.fit_with(series, no_inputs(series.len()))
    }

    /// [`fit`](Self::fit) with a row of exogenous inputs for each value.
    pub fn fit_with<'a>(
        &mut self,
        series: impl AsArray<'a, f64, Ix1>,
        exog: impl AsArray<'a, f64, Ix2>,
    ) -> Result<()> {
        let mut fresh = Self::fresh(self.settings.clone());
        fresh.take_all(exog.into(), series.into().insert_axis(Axis(1)), Report::RoughGuess)?;
        *self = fresh;
        Ok(())
    }

    fn take_all(
        &mut self,
        exog: ArrayView2<f64>,
        series: ArrayView2<f64>,
        report: Report,
    ) -> Result<Vec<f64>> {
        check_series(exog, series)?;
        let mut results = filled(0.0, series.nrows() * report.width())?;
        self.take_rows((exog, series), report, &mut results, &mut 0, FOREVER)?;
        Ok(results)
    }

    /// Whether the next step is brief.
    pub(crate) fn is_ready(&self) -> bool {
        match self.state.as_deref() {
            Some(State::Automatic(state)) => state.is_ready(),
            Some(State::Single(state)) => state.is_ready(),
            None => true,
        }
    }

    /// Takes checked rows, from `done` on, until they end or `patience` runs out.
    pub(crate) fn take_rows(
        &mut self,
        (exog, series): (ArrayView2<f64>, ArrayView2<f64>),
        report: Report,
        results: &mut [f64],
        done: &mut usize,
        patience: Duration,
    ) -> Result<()> {
        self.check_exog(exog.ncols())?;
        let (start, mut inputs) = (Instant::now(), Vec::new());
        let threshold = self.settings.threshold.unwrap_or(OUTLYING);
        let most = if report.width() > 1 { 1.0 } else { threshold };
        let last = series
            .column(0)
            .iter()
            .rposition(|value| !value.is_nan())
            .filter(|_| report == Report::RoughGuess);
        while *done < series.nrows() && (patience > BRIEF || self.is_ready()) {
            let (value, row) = (series[[*done, 0]], exog.row(*done));
            let known = |k: usize| self.exog.as_ref().map_or(f64::NAN, |known| known[k]);
            inputs.clear();
            inputs.extend(
                row.iter().enumerate().map(|(k, &input)| if input.is_nan() { known(k) } else { input }),
            );
            let ahead = last.map_or(0, |last| last.saturating_sub(*done)) as u64;
            let mut ends = [f64::NAN; 2];
            if let (Report::Interval(level), Some(_)) = (report, &self.state) {
                let row = Array1::from_iter(known_inputs(&inputs)).insert_axis(Axis(0));
                let forecast = self.forecast_with(&row, level)?;
                ends = [forecast.lower[0], forecast.upper[0]];
            }
            let step = self.take((value, &inputs), most, ahead).map_err(|error| error.at_row(*done))?;
            let width = report.width();
            results[*done * width..][..width]
                .copy_from_slice(&[step.guess, step.score, ends[0], ends[1]][..width]);
            self.anomalies.extend((step.score < threshold).then_some(self.seen));
            self.anomalies.drain(..self.anomalies.len().saturating_sub(ANOMALIES));
            self.seen = self.seen.wrapping_add(1);
            *done += 1;
            if start.elapsed() > patience {
                break;
            }
        }
        Ok(())
    }

    /// The series begins at its first value. An input that has had none is NaN.
    fn take(&mut self, (value, exog): (f64, &[f64]), most: f64, ahead: u64) -> Result<Step> {
        if self.state.is_none() && value.is_nan() {
            return Ok(Step { guess: 0.0, score: f64::NAN });
        }
        let settings = &self.settings;
        let state = self.state.get_or_insert_with(|| {
            let history = History::new(self.seen, exog.len());
            Box::new(match settings.lags {
                Some(lags) => State::Single(Box::new(Single::new(&settings.template, lags, history))),
                None => State::Automatic(Box::new(Automatic::new(history, 0))),
            })
        });
        let known = self.exog.iter().flatten().zip(exog).enumerate();
        for (column, (_, &first)) in known.filter(|(_, (known, now))| known.is_nan() && !now.is_nan()) {
            match state.as_mut() {
                State::Automatic(state) => {
                    state.history.fill_column(column, first);
                    state.discard_fit();
                }
                State::Single(state) => state.history.fill_column(column, first),
            }
        }
        let outcome = match state.as_mut() {
            State::Automatic(state) => state.step(settings, (value, exog), most, ahead),
            State::Single(state) => state.step(&settings.template, (value, exog), most),
        };
        match &outcome {
            Ok(_) => exog.clone_into(self.exog.get_or_insert_default()),
            Err(_) if self.exog.is_none() => self.state = None,
            Err(_) => {}
        }
        outcome
    }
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
