//! A series as the experts see it: cleaned, transformed, and with no gap.

use super::calendar::{Calendar, Season};
use super::cleaning::fill_gaps;
use super::history::History;
use super::seasons::Signal;
use super::transform::{Transform, is_intermittent};
use crate::stats::Spread;

#[derive(Clone, Debug)]
pub(super) struct Series {
    /// The position of the first value in the stream.
    pub start: u64,
    /// Less their `effects`.
    pub values: Vec<f64>,
    pub is_observed: Vec<bool>,
    /// Of the exogenous inputs, of which each step has a row of so many `columns`.
    pub effects: Vec<f64>,
    pub exog: Vec<f64>,
    pub columns: usize,
    pub transform: Transform,
    pub is_intermittent: bool,
    /// The shortest first.
    pub seasons: Vec<Season>,
    pub calendar: Calendar,
}

impl Series {
    /// From the `cleaned` values of a history's first steps, with no effects yet.
    pub fn new(history: &History, cleaned: &[f64], calendar: &Calendar, periods: Option<&[f64]>) -> Self {
        let is_observed: Vec<_> = cleaned.iter().map(|value| !value.is_nan()).collect();
        let mut filled = cleaned.to_vec();
        fill_gaps(&mut filled);
        let spread = Spread::plain(filled.iter().copied());
        let standard: Vec<_> =
            filled.iter().map(|value| (value - spread.level) / spread.resolution(1.0)).collect();
        let signal = Signal { values: &standard, is_observed: &is_observed, start: history.start, calendar };
        let seasons = signal.seasons(periods);
        let transform = Transform::new(&filled, seasons.first().map_or(1, |season| season.lag()));

        let mut values: Vec<_> = filled.iter().map(|&value| transform.apply(value)).collect();
        if is_observed.contains(&false) {
            // A gap keeps its seasons, and only the rest is drawn straight.
            let (_, adjusted) = Signal { values: &values, ..signal }.decompose(&seasons);
            let mut rest: Vec<_> = adjusted
                .iter()
                .zip(cleaned)
                .map(|(&rest, given)| if given.is_nan() { f64::NAN } else { rest })
                .collect();
            fill_gaps(&mut rest);
            (0..values.len()).for_each(|time| values[time] += rest[time] - adjusted[time]);
        }
        Self {
            start: history.start,
            effects: vec![0.0; values.len()],
            exog: history.exog[..values.len() * history.columns].to_vec(),
            columns: history.columns,
            calendar: calendar.clone(),
            values,
            is_observed,
            transform,
            is_intermittent: is_intermittent(&filled),
            seasons,
        }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Its first `steps`.
    pub fn signal(&self, steps: usize) -> Signal<'_> {
        let (values, is_observed) = (&self.values[..steps], &self.is_observed[..steps]);
        Signal { values, is_observed, start: self.start, calendar: &self.calendar }
    }

    pub fn slot(&self, season: Season, time: usize) -> usize {
        season.slot(&self.calendar, self.start + time as u64)
    }

    /// The times from `first` to `last` that follow an observed value, and have another within so many
    /// `steps`.
    pub fn origins(&self, first: usize, last: usize, steps: usize) -> Vec<usize> {
        let is_origin =
            |&time: &usize| self.is_observed[time - 1] && self.is_observed[time..][..steps].contains(&true);
        (first.max(1)..=last).filter(is_origin).collect()
    }
}
