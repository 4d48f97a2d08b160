//! What a forecaster has learned, and its step.

use super::classical::{Classical, Course};
use super::history::{CAPACITY, History, Step};
use super::lags::{Window, choose_lags, pilot};
use super::scorecard::{HORIZONS, Scorecard, Sides};
use crate::error::{MAX_MAGNITUDE, Result};
use crate::models::Model;

/// The lags are chosen when the series has these lengths.
const LAG_CHOICES: [u64; 5] = [32, 64, 128, 512, 2048];

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub filter: Model,
    /// These three are there only if the lags were left open. The companion is a small filter with
    /// twice the lags: far ahead, two filters that go wrong differently are better than one.
    pub companion: Option<Model>,
    pub classical: Option<Classical>,
    pub history: Option<History>,
    pub present: Path,
    /// Forecasts from earlier steps, waiting to be scored.
    pub trials: Vec<Trial>,
    pub scorecard: Scorecard,
    /// The least and the greatest value observed.
    pub range: [f64; 2],
}

/// A way into the future, on which each side is fed its own forecasts.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub window: Window,
    pub long_window: Option<Window>,
    pub course: Option<Course>,
    /// The time of the next step, counted from the first observation.
    pub time: u64,
    /// The next step is this many after the last observation.
    pub horizon: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Trial {
    /// Kept only with exogenous inputs, which are known a step at a time.
    pub path: Option<Path>,
    /// The blend and the sides, at each of the scored horizons reached so far.
    pub forecasts: Vec<(f64, Sides)>,
    /// The steps that it forecasts, and those that have passed.
    pub length: usize,
    pub age: usize,
    pub scale: f64,
}

impl State {
    pub fn new(template: &Model, lags: Option<usize>, exog: usize) -> Self {
        let present = Path {
            window: Window::new(lags.unwrap_or(2), exog),
            long_window: None,
            course: None,
            time: 0,
            horizon: 1,
        };
        let (history, range) = (lags.is_none().then(|| History::new(exog)), [f64::MAX, f64::MIN]);
        Self {
            filter: template.clone(),
            companion: None,
            classical: None,
            history,
            present,
            trials: Vec::new(),
            scorecard: Scorecard::new(),
            range,
        }
    }

    /// Whether the sizes of a loaded state fit each other.
    pub fn fits(&self, exog: usize) -> bool {
        let is_whole = |path: &Path| {
            let mut courses = self.classical.iter().zip(&path.course);
            path.long_window.iter().chain([&path.window]).all(|window| window.fits(exog))
                && courses.all(|(classical, course)| classical.fits(course, exog))
                && path.horizon > 0
        };
        is_whole(&self.present)
            && self.trials.iter().all(|trial| trial.path.iter().all(is_whole) && trial.age < trial.length)
    }

    /// The blend and the sides for a path's next step.
    fn predict(&self, path: &mut Path, exog: &[f64]) -> (f64, Sides) {
        // Fed its own output, a model can run away. No trend goes twice as fast as the range has grown.
        let [low, high] = self.range;
        let margin =
            (high - low) * (0.1 + 2.0 * path.horizon as f64 / self.present.time.clamp(1, 2000) as f64);
        let bounded = |value: f64| {
            let value = if path.horizon > 1 { value.max(low - margin).min(high + margin) } else { value };
            if value.is_nan() { low } else { value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) }
        };
        let ours = bounded(path.window.predict(&self.filter, exog));
        let (Some(classical), Some(course)) = (&self.classical, &mut path.course) else {
            return (ours, [ours; 3]);
        };
        let second = self
            .companion
            .as_ref()
            .zip(path.long_window.as_mut())
            .map(|(filter, window)| window.predict(filter, exog));
        let sides = [ours, second.map_or(ours, bounded), bounded(classical.predict(course, path.time, exog))];
        (
            ours + sides
                .iter()
                .zip(self.scorecard.shares(path.horizon))
                .map(|(side, share)| share * (side - ours))
                .sum::<f64>(),
            sides,
        )
    }

    /// Forecasts a path's next step, and moves on as if that had come true.
    pub fn imagine(&self, path: &mut Path, exog: &[f64]) -> (f64, Sides) {
        let (blend, sides @ [ours, second, theirs]) = self.predict(path, exog);
        path.window.push(ours, false);
        path.long_window.iter_mut().for_each(|window| window.push(second, false));
        if let (Some(classical), Some(course)) = (&self.classical, &mut path.course) {
            classical.suppose(course, path.time, theirs);
        }
        (path.time, path.horizon) = (path.time + 1, path.horizon + 1);
        (blend, sides)
    }

    /// Takes one step, with NaN for a gap. Returns the forecast for it, and whether the value is an
    /// anomaly. On failure nothing has changed.
    pub fn step(&mut self, template: &Model, value: f64, exog: &[f64]) -> Result<(f64, bool)> {
        self.history.iter_mut().try_for_each(History::reserve)?;
        let mut present = self.present.clone();
        let (guess, sides) = self.predict(&mut present, exog);
        // A value far beyond all before it is bridged like a gap, unless the next bears it out.
        let ([low, high], is_free) =
            (self.range, self.history.is_some() && present.time > 30 && present.horizon == 1);
        let is_wild = is_free && high > low && (value - value.clamp(low, high)).abs() > 3.1 * (high - low);
        let is_observed = !value.is_nan() && !is_wild;
        let step = Step { value: if is_observed { value } else { guess }, is_observed, exog };
        let trials = self.advance_trials(exog);
        present.window.teach(&mut self.filter, step)?;
        self.score_trials(trials, step);

        let is_anomaly =
            is_wild || (is_observed && self.scorecard.is_anomaly(value - guess, present.horizon));
        if step.is_observed {
            self.range = [self.range[0].min(value), self.range[1].max(value)];
            if present.horizon == 1 && present.time > 0 {
                self.scorecard.record(
                    0,
                    self.scorecard.scale,
                    value - guess,
                    sides.map(|guess| value - guess),
                );
                self.scorecard.follow_scale(
                    value - guess,
                    1e-9 * (self.range[1] - self.range[0]).min(value.abs() * 1e-3),
                );
            }
        }
        present.window.push(step.value, step.is_observed);
        if let (Some(companion), Some(window)) = (&mut self.companion, &mut present.long_window) {
            // It calibrates itself, so a sample that it refuses is only passed over.
            let _ = window.teach(companion, step);
            window.push(step.value, step.is_observed);
        }
        if let (Some(classical), Some(course)) = (&mut self.classical, &mut present.course) {
            classical.follow(course, present.time, step);
        }
        self.present = Path {
            time: present.time + 1,
            horizon: if step.is_observed { 1 } else { present.horizon + 1 },
            ..present
        };
        if let Some(history) = &mut self.history {
            history.push(step);
            // If a new structure fails, the old one carries on.
            let _ = self.restructure(template);
        }
        if step.is_observed {
            self.launch_trial(exog.is_empty());
        }
        Ok((guess, is_anomaly))
    }

    /// Chooses the lags and the smoother again: often while the series is short, and then seldom.
    fn restructure(&mut self, template: &Model) -> Result<()> {
        let (time, capacity) = (self.present.time, CAPACITY as u64);
        let period = if time <= capacity {
            (1 << time.ilog2()) / if time < 512 { 4 } else { 2 }
        } else {
            capacity / 2
        };
        let Some(history) =
            self.history.as_ref().filter(|history| history.0.len() >= 4 && time.is_multiple_of(period))
        else {
            return Ok(());
        };
        let steps = history.steps();
        let (classical, course) = Classical::fit(&steps, time.saturating_sub(steps.len() as u64))?;
        (self.classical, self.present.course) = (Some(classical), Some(course));
        self.trials.retain(|trial| trial.path.is_none());
        if LAG_CHOICES.contains(&time) {
            let lags = choose_lags(&steps)?;
            if lags != self.present.window.lags() || self.companion.is_none() {
                let (companion, long_window) = Window::replay(&pilot()?, 2 * lags, &steps)?;
                (self.filter, self.present.window) = Window::replay(template, lags, &steps)?;
                (self.companion, self.present.long_window) = (Some(companion), Some(long_window));
            }
        }
        Ok(())
    }

    /// Starts a forecast to be scored later. Long ones are rare, and all get rarer as the scorecard
    /// fills, so that they cost some ten predictions a step in the end.
    fn launch_trial(&mut self, is_self_contained: bool) {
        let time = self.present.time as f64;
        // Golden-ratio steps fall in with no period of the series.
        let reach = (1.0 + 80.0 / time.sqrt()) / (time * 0.618_033_988_749_895).fract();
        let length =
            HORIZONS.into_iter().rfind(|&horizon| horizon as f64 <= reach.min(2.0 * time)).unwrap_or(1);
        if length > 1 && self.scorecard.scale > 0.0 {
            let mut trial = Trial {
                path: Some(self.present.clone()),
                forecasts: Vec::new(),
                length,
                age: 0,
                scale: self.scorecard.scale,
            };
            if is_self_contained {
                (0..length).for_each(|_| self.extend(&mut trial, &[]));
                trial.path = None;
            }
            self.trials.push(trial);
        }
    }

    fn extend(&self, Trial { path, forecasts, .. }: &mut Trial, exog: &[f64]) {
        if let Some(path) = path {
            let (horizon, forecast) = (path.horizon, self.imagine(path, exog));
            forecasts.extend(HORIZONS.contains(&horizon).then_some(forecast));
        }
    }

    /// Copies of the trials that need this step's inputs, moved on before the filter sees its value.
    fn advance_trials(&self, exog: &[f64]) -> Option<Vec<Trial>> {
        let mut trials = (!exog.is_empty()).then(|| self.trials.clone())?;
        trials.iter_mut().for_each(|trial| self.extend(trial, exog));
        Some(trials)
    }

    fn score_trials(&mut self, advanced: Option<Vec<Trial>>, step: Step) {
        if let Some(advanced) = advanced {
            self.trials = advanced;
        }
        self.trials.retain_mut(|trial| {
            trial.age += 1;
            if let (true, Ok(index @ 1..)) = (step.is_observed, HORIZONS.binary_search(&trial.age))
                && let Some(&(blend, sides)) = trial.forecasts.get(index)
            {
                self.scorecard.record(
                    index,
                    trial.scale,
                    step.value - blend,
                    sides.map(|guess| step.value - guess),
                );
            }
            trial.age < trial.length
        });
    }
}
