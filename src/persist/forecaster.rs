//! A forecaster: its settings and its latest steps. With given lags, also its filter and that one's errors.

use rmpv::Value;

use super::field::{ESTIMATE, FRACTION, Field, Range, SAMPLE, SIZE};
use super::plain::{Plain, list, numbers, plain, record, working};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::models::forecast::*;

/// Of the working state: when the last fit was, or else the signs of the errors and their recent size.
const REVISION: u64 = 2;

/// Errors over their scale are nowhere near this.
const RELATIVE: Range = (-1e50, 1e50);
const POSITIVE: Range = (f64::from_bits(1), SIZE.1);

plain!(Calendar { periods, days, changes });
plain!(Intervals { lines, recent in (0.0, RELATIVE.1) });
plain!(Line { scale in POSITIVE, shape in RELATIVE, worth in (0.0, RELATIVE.1) });

/// A field that may be left out.
fn optional<T: Plain>(field: Field) -> Result<Option<T>> {
    field.value().map_or(Ok(None), |_| field.read())
}

impl Plain for Forecaster {
    fn write(&self) -> Result<Value> {
        let learned =
            self.state.as_ref().zip(self.exog.as_ref()).map(|(state, exog)| write_state(state, exog));
        record! {
            filter: &self.settings.template,
            lags: &self.settings.lags,
            periods: &self.settings.periods,
            threshold: &self.settings.threshold,
            calendar: &self.settings.calendar,
            samples: &self.seen,
            anomalies: list(self.anomalies.iter().map(u64::write)),
            learned: learned,
        }
    }

    fn read(record: Field) -> Result<Self> {
        let mut forecaster = Self::new(record.get("filter").read()?, record.get("lags").read()?)?;
        if let Some(periods) = optional::<Vec<_>>(record.get("periods"))? {
            forecaster = forecaster.with_periods(&periods)?;
        }
        forecaster.set_threshold(optional(record.get("threshold"))?)?;
        forecaster.set_calendar(optional(record.get("calendar"))?.unwrap_or_default())?;
        forecaster.seen = record.get("samples").read()?;
        let steps = (0.0, forecaster.seen as f64 - 1.0);
        forecaster.anomalies = record.get("anomalies").within(steps).read::<Vec<_>>()?.into();
        if let Some(learned) = record.get("learned").present() {
            let mut exog = learned.get("last_exog").within(SAMPLE).numbers()?;
            ensure!(exog.len() <= MAX_INPUTS, "there are too many exogenous inputs");
            let unknown =
                optional::<Vec<usize>>(learned.get("unknown_exog").within((0.0, exog.len() as f64 - 1.0)))?;
            unknown.into_iter().flatten().for_each(|column| exog[column] = f64::NAN);
            forecaster.state = Some(Box::new(read_state(learned, &forecaster, exog.len())?));
            forecaster.exog = Some(exog);
        }
        Ok(forecaster)
    }
}

fn write_state(state: &State, exog: &[f64]) -> Result<Value> {
    let (history, age, own) = match state {
        State::Automatic(state) => {
            let fit = record! { pending: &state.pending, patience: &state.patience };
            (&state.history, state.age, record! { working: working(REVISION, fit) })
        }
        State::Single(state) => (&state.history, state.lagged.age, write_single(state)),
    };
    let unknown: Vec<_> = (0..exog.len()).filter(|&column| exog[column].is_nan()).collect();
    let common = record! {
        last_exog: numbers(known(exog)),
        unknown_exog: &unknown,
        steps: &age,
        rows: record! {
            values: numbers(known(&history.values)),
            observed: numbers(history.values.iter().map(|value| f64::from(!value.is_nan()))),
            exog: &history.exog,
        },
    };
    super::plain::merged(common, own)
}

fn write_single(Single { lagged, intervals, tainted, .. }: &Single) -> Result<Value> {
    let errors = intervals.lines.iter().zip(HORIZONS).map(|(line, horizon)| {
        let sizes = line
            .shape
            .iter()
            .map(|error| (error * line.scale / intervals.lines[0].scale).abs().min(RELATIVE.1));
        record! { horizon: &horizon, sizes: numbers(sizes) }
    });
    record! {
        filter: &lagged.filter,
        lagged: record! {
            values: f64::write_all(&lagged.inputs[..lagged.lags()]),
            observed: numbers(lagged.is_observed.iter().copied().map(f64::from)),
        },
        gap: &lagged.gap,
        range: &lagged.range,
        error_scale: &intervals.lines[0].scale,
        errors: list(errors),
        working: working(REVISION, record! { intervals: intervals, tainted: tainted }),
    }
}

fn read_state(learned: Field, forecaster: &Forecaster, columns: usize) -> Result<State> {
    let age = learned.get("steps").within((1.0, forecaster.seen as f64)).read()?;
    let mut history = History::new(forecaster.seen, columns);
    if let Some(rows) = learned.get("rows").present() {
        let values = rows.get("values").within(ESTIMATE).numbers()?;
        ensure!(values.len() as u64 <= age && values.len() <= 2 * CAPACITY, "there are too many rows");
        let observed = rows.get("observed").within(FRACTION).vector(values.len())?;
        history.exog = rows.get("exog").within(SAMPLE).vector(values.len() * columns)?;
        history.start -= values.len() as u64;
        let value = |(time, (value, observed)): (usize, (f64, f64))| {
            let is_kept = observed != 0.0 || (time == 0 && forecaster.settings.lags.is_none());
            if is_kept { value.clamp(SAMPLE.0, SAMPLE.1) } else { f64::NAN }
        };
        history.values = values.into_iter().zip(observed).enumerate().map(value).collect();
    }
    if let Some(lags) = forecaster.settings.lags {
        let single = Single::new(&forecaster.settings.template, lags, history);
        return Ok(State::Single(Box::new(read_single(learned, single, age)?)));
    }
    let stored = history.values.len();
    ensure!(stored > 0, "there must be a row");
    let mut state = Automatic::new(history, age);
    let fit = learned.working(REVISION, |working| {
        Ok((
            working.get("pending").within((0.0, stored as f64 - 1.0)).read()?,
            working.get("patience").read()?,
        ))
    })?;
    (state.pending, state.patience) = fit.unwrap_or((state.pending, state.patience));
    Ok(State::Automatic(Box::new(state)))
}

fn read_single(learned: Field, mut single: Single, age: u64) -> Result<Single> {
    let (lags, lagged) = (single.lagged.lags(), &mut single.lagged);
    lagged.inputs[..lags]
        .copy_from_slice(&learned.get("lagged").get("values").within(ESTIMATE).vector(lags)?);
    let observed = learned.get("lagged").get("observed").within(FRACTION).vector(lags)?;
    lagged.is_observed = observed.into_iter().map(|observed| observed != 0.0).collect();
    lagged.filter = learned.get("filter").read()?;
    let shape = Shape { features: lagged.inputs.len(), outputs: 1 };
    ensure!(lagged.filter.shape().is_none_or(|known| known == shape), "the filter must take the lags");
    lagged.age = age;
    lagged.gap = learned.get("gap").within((0.0, age as f64)).read()?;
    lagged.range = learned.get("range").within(SAMPLE).read()?;
    ensure!(lagged.range.is_sorted(), "the range must rise");

    let kept = learned.working(REVISION, |working| {
        let intervals: Intervals = working.get("intervals").read()?;
        ensure!(intervals.lines.len() == HORIZONS.len(), "the horizons have changed");
        Ok((intervals, working.get("tainted").read()?))
    })?;
    (single.intervals, single.tainted) = match kept {
        Some(kept) => kept,
        None => (intervals_of_sizes(learned)?, 0),
    };
    Ok(single)
}

/// Sizes say nothing of the signs, so the errors are taken as symmetric.
fn intervals_of_sizes(learned: Field) -> Result<Intervals> {
    let scale: f64 = learned.get("error_scale").within(SIZE).read()?;
    let mut errors = vec![Vec::new(); HORIZONS.len()];
    for (saved, (errors, horizon)) in learned.get("errors").items()?.zip(errors.iter_mut().zip(HORIZONS)) {
        if saved.get("horizon").read::<usize>()? == horizon {
            let sizes = saved.get("sizes").within((0.0, RELATIVE.1)).numbers()?.into_iter().take(KEPT);
            *errors = sizes
                .enumerate()
                .flat_map(|(time, size)| [scale * size, -scale * size].map(|error| (time * horizon, error)))
                .collect();
        }
    }
    Ok(Intervals::steady(&errors, scale.max(f64::MIN_POSITIVE)))
}
