//! The weighted experts of one fit, with their intervals, as they follow the stream.

use super::calendar::Season;
use super::cleaning::{Shift, clean, greatest_step};
use super::experts::{Ahead, Kind, choose_lags, taught};
use super::history::History;
use super::horizons::HORIZONS;
use super::intervals::{DOUBT_OF_CONSTANT, Intervals};
use super::lagged::Lagged;
use super::panel::{Miss, Panel, backtest};
use super::series::Series;
use super::slot_scales::even_out_slots;
use super::transform::range;
use super::weights::Weights;
use super::{OUTLYING, Outlook, Settings, Step};
use crate::error::Result;
use crate::models::Model;
use crate::simd::dot;

/// It no longer fits the stream after so many outliers, or once its recent errors are so many times their
/// scale.
const STALE: (usize, f64) = (3, 4.0);
/// An error is like an earlier step up to this many times its size.
const LIKE_A_STEP: f64 = 1.5;

#[derive(Clone, Debug)]
pub(super) struct Ensemble {
    panel: Panel,
    weights: Weights,
    intervals: Intervals,
    /// The size of the errors in each slot of the shortest season, over the usual one.
    by_slot: Vec<f64>,
    /// Of the values as they were given, without outliers.
    range: [f64; 2],
    /// The steps since the last observation.
    gap: usize,
    /// The time and value of the last observation, if it was an outlier. It is bridged until the next bears
    /// it out.
    suspect: Option<(usize, f64)>,
    outliers: usize,
    /// An error up to this size is like a step that the series has taken before, and is believed at once.
    believed: f64,
    /// The last shift, and whether it must be judged again.
    shift: Option<Shift>,
    pub is_in_doubt: bool,
}

impl Ensemble {
    /// Fits the first `steps` of a history.
    pub fn fit(history: &History, steps: usize, settings: &Settings) -> Result<Self> {
        let declared = settings.periods.as_deref();
        let cleaned = clean(history, steps, declared.unwrap_or(&settings.calendar.periods));
        let series = Series::new(history, &cleaned.values, &settings.calendar, declared);
        let kinds = Kind::all(&series, settings.expert());
        let misses = backtest(&series, &kinds)?;
        let mut weights = Weights::new(&misses, &kinds);

        let blended = |(misses, horizon): (&Vec<Miss>, usize)| {
            let weights: Vec<_> = weights.at(horizon).collect();
            misses.iter().map(|miss| (miss.time, dot(&weights, &miss.errors))).collect()
        };
        let mut errors: Vec<Vec<_>> = misses.iter().zip(HORIZONS).map(blended).collect();
        let by_slot = even_out_slots(&series, &mut errors);
        // The experts never saw the last shift, but it tells how little is known just after it.
        let shift = cleaned.shift.map(|Shift { time, size, .. }| {
            (
                time,
                series.transform.apply(history.values[time] + size.abs())
                    - series.transform.apply(history.values[time]),
            )
        });
        let intervals = Intervals::new(&errors, fallback_error(&series), shift);

        let is_kept = |&expert: &usize| weights.is_used(expert) || matches!(kinds[expert], Kind::Filter(_));
        let kept: Vec<_> = (0..kinds.len()).filter(is_kept).collect();
        weights.select(&kept);
        let gap = series.is_observed.iter().rev().take_while(|is_observed| !**is_observed).count();
        let last = history.values[steps - 1];
        let kept_values = history
            .values
            .iter()
            .zip(&cleaned.values)
            .filter(|(_, kept)| !kept.is_nan())
            .map(|(given, _)| *given);
        let believed = LIKE_A_STEP * greatest_step(&series.signal(steps).decompose(&series.seasons).1);
        Ok(Self {
            suspect: (gap > 0 && !last.is_nan()).then_some((steps - 1, last)),
            range: range(&kept_values.collect::<Vec<_>>()),
            panel: Panel::fit(series, steps, &kept.iter().map(|&expert| kinds[expert]).collect::<Vec<_>>())?,
            weights,
            intervals,
            by_slot,
            gap,
            outliers: 0,
            believed,
            shift: cleaned.shift,
            is_in_doubt: false,
        })
    }

    pub fn seasons(&self) -> &[Season] {
        &self.panel.series.seasons
    }

    /// Whether the stream has shown that a new fit is needed.
    pub fn is_stale(&self) -> bool {
        self.outliers >= STALE.0 || (self.outliers > 0 && self.intervals.recent > STALE.1)
    }

    /// The user's filter among the experts, or else the `template` after it has learned the series.
    pub fn filter(&self, template: &Model) -> Result<Lagged> {
        let series = &self.panel.series;
        match self.panel.experts.iter().find_map(|expert| expert.filter()) {
            Some(filter) => Ok(filter.clone()),
            None => taught(series, template),
        }
    }

    pub fn lags(&self) -> usize {
        let series = &self.panel.series;
        let filter = self.panel.experts.iter().find_map(|expert| expert.filter());
        filter.map_or_else(|| choose_lags(series, series.len()), Lagged::lags)
    }

    /// The blend's next values, without their effects.
    fn blend(&self, ahead: Ahead) -> Vec<f64> {
        let steps = ahead.effects.len();
        let weights: Vec<_> = (1..=steps).flat_map(|step| self.weights.at(self.gap + step)).collect();
        let (mut blend, mut path) = (vec![0.0; steps], vec![0.0; steps]);
        for expert in 0..self.panel.experts.len() {
            let weights = weights[expert..].iter().step_by(self.panel.experts.len());
            let Some(last) = weights.clone().rposition(|&weight| weight > 0.0) else { continue };
            self.panel.path(expert, (self.panel.series.len(), self.gap), ahead, &mut path[..=last]);
            blend
                .iter_mut()
                .zip(weights.zip(&path))
                .for_each(|(sum, (weight, value))| *sum += weight * value);
        }
        blend
    }

    fn slot_scale(&self, time: usize) -> f64 {
        self.seasons().first().map_or(1.0, |&season| self.by_slot[self.panel.series.slot(season, time)])
    }

    fn restore(&self, value: f64) -> f64 {
        let transform = &self.panel.series.transform;
        transform.confine(transform.undo(value), self.range)
    }

    /// Forecasts so many `steps`, with their quantiles at these `chances`.
    pub fn forecast(&self, exog: &[f64], steps: usize, chances: &[f64]) -> Outlook {
        let effects = self.panel.effects(exog, steps);
        let mut outlook = Outlook::default();
        for (step, (value, effect)) in
            self.blend(Ahead { exog, effects: &effects }).iter().zip(&effects).enumerate()
        {
            let scale = self.slot_scale(self.panel.series.len() + step);
            let error = |&chance: &f64| scale * self.intervals.quantile(self.gap + step + 1, chance);
            outlook.mean.push(self.restore(value + effect));
            outlook
                .quantiles
                .extend(chances.iter().map(|chance| self.restore(value + effect + error(chance))));
        }
        outlook
    }

    /// Takes a value, or NaN for a gap. Its score is worked out only if it is below `most`.
    pub fn step(&mut self, value: f64, exog: &[f64], most: f64) -> Result<Step> {
        let (time, horizon) = (self.panel.series.len(), self.gap + 1);
        let effects = self.panel.effects(exog, 1);
        let expected = self.blend(Ahead { exog, effects: &effects })[0];
        let mut step = Step { guess: self.restore(expected + effects[0]), score: f64::NAN };
        let given = self.panel.series.transform.apply(value) - effects[0];
        self.is_in_doubt |= self.shift.is_some_and(|shift| shift.is_in_doubt(time, value, step.guess));
        let mut is_observed = !value.is_nan();
        if is_observed {
            let error = (given - expected) / self.slot_scale(time);
            step.score = self.intervals.score(horizon, error, most.max(OUTLYING));
            let (is_outlier, suspect) = (step.score < OUTLYING, self.suspect.take());
            let borne_out = suspect.filter(|_| is_outlier);
            self.intervals.follow(horizon, error, borne_out.is_some());
            if let Some((time, value)) = borne_out {
                let series = &mut self.panel.series;
                series.values[time] = series.transform.apply(value) - series.effects[time];
                self.outliers = STALE.0;
            } else if is_outlier && (given - expected).abs() > self.believed {
                self.suspect = Some((time, value));
                self.outliers += 1;
                is_observed = false;
            }
        }
        if is_observed {
            self.range = [self.range[0].min(value), self.range[1].max(value)];
        }
        self.gap = if is_observed { 0 } else { horizon };
        let series = &mut self.panel.series;
        series.values.push(if is_observed { given } else { expected });
        series.is_observed.push(is_observed);
        series.effects.push(effects[0]);
        series.exog.extend_from_slice(exog);
        self.panel.follow(time).map(|()| step)
    }
}

/// A series that has shown no error may yet have one as great as its changes, or as part of its level if it
/// has none. The longer it has been, the less likely that is.
fn fallback_error(series: &Series) -> f64 {
    let values = series.values.iter().zip(&series.is_observed).filter(|(_, is_observed)| **is_observed);
    let values: Vec<_> = values.map(|(value, _)| value).collect();
    let change = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() / values.len() as f64;
    (if change > 1e-9 { change } else { DOUBT_OF_CONSTANT }) / values.len() as f64
}
