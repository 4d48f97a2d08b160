//! A forecaster: its filter, the series so far, and how its forecasts have turned out.

use rmpv::Value;

use super::field::{ESTIMATE, FRACTION, Field, Range, SAMPLE, SIZE};
use super::plain::{Plain, list, numbers, plain, record, working};
use super::rows::{Columns, read_rows, write_rows};
use crate::data::{Ring, Shape};
use crate::error::{Result, ensure};
use crate::models::Model;
use crate::models::forecast::*;
use crate::stats::{Blend, Spread};

/// Of the working state: the other forecasting models, their blend, and forecasts not yet scored.
const REVISION: u64 = 1;

/// Standardised quantities are nowhere near this.
const STANDARDISED: Range = (-1e50, 1e50);

plain!(Classical { spreads, effects in STANDARDISED, smoother, corrector });
plain!(Spread { level in ESTIMATE, deviation in (f64::from_bits(1), SIZE.1) });
plain!(Smoother { gains, cycles });
plain!(Gains { level in FRACTION, slope in FRACTION, cycle in FRACTION, damping in FRACTION });
plain!(Cycle { period in (1.0, SIZE.1), knots in STANDARDISED });
plain!(Course { trend, inputs in STANDARDISED, usual_error in SIZE });
plain!(Trend { level in STANDARDISED, slope in STANDARDISED });
plain!(Path { window, long_window, course, time, horizon });
plain!(Window { lags, inputs in ESTIMATE, is_made_up, filled });
plain!(Trial { path, forecasts in ESTIMATE, length, age, scale in SIZE });

/// A trial's forecasts: the blend and then the sides, at each horizon.
impl Plain for (f64, [f64; 3]) {
    fn write(&self) -> Result<Value> {
        let (blend, [a, b, c]) = *self;
        [blend, a, b, c].write()
    }

    fn read(field: Field) -> Result<Self> {
        let [blend, sides @ ..] = field.read::<[f64; 4]>()?;
        Ok((blend, sides))
    }
}

fn history_columns(exog: usize) -> [Columns; 3] {
    [("values", 1, ESTIMATE), ("observed", 1, FRACTION), ("exog", exog, SAMPLE)]
}

impl Plain for Forecaster {
    fn write(&self) -> Result<Value> {
        let learned =
            self.state.as_ref().zip(self.exog.as_ref()).map(|(state, exog)| write_state(state, exog));
        record! {
            filter: &self.template,
            lags: &self.lags,
            samples: &self.seen,
            anomalies: list(self.anomalies.iter().map(u64::write)),
            learned: learned,
        }
    }

    fn read(record: Field) -> Result<Self> {
        let mut forecaster = Self::new(record.get("filter").read()?, record.get("lags").read()?)?;
        forecaster.seen = record.get("samples").read()?;
        let steps = (0.0, forecaster.seen as f64 - 1.0);
        forecaster.anomalies = record.get("anomalies").within(steps).read::<Vec<_>>()?.into();
        if let Some(learned) = record.get("learned").present() {
            let exog = learned.get("last_exog").within(SAMPLE).numbers()?;
            ensure!(exog.len() <= MAX_INPUTS, "there are too many exogenous inputs");
            forecaster.state = Some(Box::new(read_state(learned, &forecaster, &exog)?));
            forecaster.exog = Some(exog);
        }
        Ok(forecaster)
    }
}

fn write_state(state: &State, exog: &Vec<f64>) -> Result<Value> {
    let State { present: present @ Path { window, .. }, scorecard, .. } = state;
    let errors = scorecard.lines.iter().zip(HORIZONS).map(|(line, horizon)| {
        record! { horizon: &horizon, sizes: numbers(line.errors.rows().flatten().copied()) }
    });
    let rest = record! {
        companion: &state.companion,
        classical: &state.classical,
        present: present,
        trials: &state.trials,
        lines: list(scorecard.lines.iter().map(|line| record! { blend: &line.blend, count: &line.count })),
        alarm: &scorecard.alarm,
        last_error: &scorecard.last_error,
    };
    record! {
        filter: &state.filter,
        lagged: record! {
            values: f64::write_all(&window.inputs[..window.lags]),
            observed: numbers(window.is_made_up.iter().map(|&is_made_up| f64::from(!is_made_up))),
        },
        last_exog: exog,
        steps: &present.time,
        gap: &(present.horizon - 1),
        range: &state.range,
        rows: state.history.as_ref().map(|history| write_rows(&history.0, &history_columns(exog.len()))),
        error_scale: &scorecard.scale,
        errors: list(errors),
        working: working(REVISION, rest),
    }
}

fn read_state(learned: Field, forecaster: &Forecaster, exog: &[f64]) -> Result<State> {
    let stable = read_stable(learned, forecaster, exog)?;
    match learned.working(REVISION, |working| resume(working, stable.clone(), exog.len()))? {
        Some(state) => Ok(state),
        None => replay(stable, &forecaster.template, exog.len()),
    }
}

/// A state in which the filter alone forecasts.
fn read_stable(learned: Field, forecaster: &Forecaster, exog: &[f64]) -> Result<State> {
    let values = learned.get("lagged").get("values").within(ESTIMATE).numbers()?;
    let observed = learned.get("lagged").get("observed").within(FRACTION).vector(values.len())?;
    let lags = values.len();
    let is_allowed = (1..=MAX_INPUTS).contains(&lags) && forecaster.lags.is_none_or(|given| given == lags);
    ensure!(is_allowed, "there must be a value for each lag");

    let mut state = State::new(&forecaster.template, forecaster.lags, exog.len());
    state.filter = learned.get("filter").read()?;
    let shape = Shape { features: lags + exog.len(), outputs: 1 };
    ensure!(state.filter.shape().is_none_or(|known| known == shape), "the filter must take the lags");

    let Path { window, time, horizon, .. } = &mut state.present;
    *time = learned.get("steps").within((1.0, forecaster.seen as f64)).read()?;
    *horizon = 1 + learned.get("gap").within((0.0, *time as f64)).read::<usize>()?;
    *window = Window::new(lags, exog.len());
    window.inputs.fill(values[0]);
    window.inputs[lags..].copy_from_slice(exog);
    values.into_iter().zip(observed).for_each(|(value, observed)| window.push(value, observed != 0.0));
    window.filled = lags.min(*time as usize);

    state.range = learned.get("range").within(SAMPLE).read()?;
    ensure!(state.range.is_sorted(), "the range must rise");
    if let Some(History(rows)) = &mut state.history {
        *rows = read_rows(learned.get("rows"), &history_columns(exog.len()), CAPACITY)?;
    }
    state.scorecard.scale = learned.get("error_scale").within(SIZE).read()?;
    for (errors, horizon) in learned.get("errors").items()?.zip(HORIZONS) {
        if errors.get("horizon").read::<usize>()? != horizon {
            break;
        }
        let sizes = errors.get("sizes").within((0.0, STANDARDISED.1)).numbers()?;
        state.scorecard.lines.push(Line::around(Ring::from_rows(1, KEPT, sizes)));
    }
    Ok(state)
}

fn resume(working: Field, mut state: State, exog: usize) -> Result<State> {
    let outline = |path: &Path| (path.window.lags, path.time, path.horizon);
    let expected = outline(&state.present);
    state.companion = working.get("companion").read()?;
    state.classical = working.get("classical").read()?;
    state.present = working.get("present").read()?;
    state.trials = working.get("trials").read()?;

    let scorecard = &mut state.scorecard;
    scorecard.alarm = working.get("alarm").within(SIZE).read()?;
    scorecard.last_error = working.get("last_error").within(SIZE).read()?;
    let lines = working.get("lines").items()?;
    ensure!(lines.len() == scorecard.lines.len(), "the horizons have changed");
    for (line, saved) in scorecard.lines.iter_mut().zip(lines) {
        line.blend = match saved.get("blend").value() {
            Some(_) => saved.get("blend").read()?,
            None => blend_of(saved.get("losses"))?,
        };
        line.count = saved.get("count").within(SIZE).read()?;
        ensure!((line.blend.weights.len(), line.blend.moments.len()) == (3, 9), "the sides have changed");
    }
    let has_knots = state
        .classical
        .iter()
        .flat_map(|classical| &classical.smoother.cycles)
        .all(|cycle| !cycle.knots.is_empty());
    ensure!(
        has_knots && state.fits(exog) && outline(&state.present) == expected,
        "the working state does not fit"
    );
    Ok(state)
}

/// Format 1 has each side's loss in place of a blend, and weighs a side by the inverse square of that.
fn blend_of(losses: Field) -> Result<Blend> {
    /// Losses say nothing of the correlations, so they count for few samples, and soon give way.
    const WORTH: u64 = 32;
    let merits = losses.within((0.0, STANDARDISED.1)).read::<[f64; 3]>()?.map(|loss| (loss + 1e-12).powi(-2));
    let weights = merits.map(|merit| merit / merits.iter().sum::<f64>());
    // Uncorrelated errors of these mean squares give those weights.
    let square = |entry: usize| (3.0 * weights[entry / 4]).max(1e-6).recip();
    let moments = (0..9).map(|entry| if entry % 4 == 0 { square(entry) } else { 0.0 }).collect();
    Ok(Blend { weights: weights.to_vec(), moments, usual_error: 1.0, samples: WORTH })
}

/// Brings back the models beside the filter, if there are any, by taking the stored rows again.
fn replay(stable: State, template: &Model, exog: usize) -> Result<State> {
    let steps = stable.history.as_ref().map(History::steps).unwrap_or_default();
    let Some(first) = steps.iter().position(|step| step.is_observed) else { return Ok(stable) };
    let mut state = State::new(template, None, exog);
    for step in &steps[first..] {
        state.step(template, if step.is_observed { step.value } else { f64::NAN }, step.exog)?;
    }
    if state.present.window.lags != stable.present.window.lags {
        state.present.window = stable.present.window;
        state.trials.retain(|trial| trial.path.is_none());
    }
    Ok(State { filter: stable.filter, range: stable.range, ..state })
}
