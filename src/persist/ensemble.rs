//! `AutoFilter`. Its stored rows are what it knows, and all else can be learned again from them.

use rmpv::Value;

use super::calibration::{read_calibrator, write_calibrator};
use super::field::{FRACTION, Field, Range, SAMPLE, SIZE, SQUARE};
use super::plain::{list, merged, numbers, plain, record, working};
use super::regimes::{SavedRegime, read_history, read_scales, write_history, write_scales};
use super::rows::{Columns, read_rows, samples, write_rows};
use crate::data::{Batch, Ring, Shape};
use crate::error::{Result, ensure};
use crate::memory::filled;
use crate::models::auto::*;
use crate::models::{Config, Query, Regime};
use crate::stats::{Blend, ErrorBars, History, Scales};

/// Of the working state: the history, the members and their blend.
const REVISION: u64 = 2;

/// Learned entries of a metric or a mean are nowhere near these.
const ENTRY: (f32, f32) = (-1e6, 1e6);
const LOGARITHM: Range = (-100.0, 100.0);
const MOMENT: Range = (-SQUARE.1, SQUARE.1);

plain!(Head { blend, error_bars });
plain!(Blend { weights in (0.0, 2.0 * FRACTION.1), moments in MOMENT, usual_error in SIZE, samples });
plain!(ErrorBars { offset in LOGARITHM, slopes in LOGARITHM, size_offset in LOGARITHM, samples });

fn columns(shape: Shape) -> [Columns; 3] {
    let [inputs, targets] = samples(shape);
    [inputs, targets, ("last_targets", shape.outputs, SAMPLE)]
}

impl SavedRegime for Ensemble {
    fn write(regime: &Regime<Self>) -> Result<Value> {
        let Self { memory, locals, globals, heads, .. } = &regime.model;
        let state = record! {
            history: write_history(regime),
            now: &memory.now,
            capacity: &memory.capacity,
            locals: list(locals.iter().map(write_local)),
            globals: list(globals.iter().map(write_calibrator)),
            heads: heads,
        };
        record! { rows: write_rows(&memory.rows, &columns(memory.shape)), working: working(REVISION, state) }
    }

    fn read(record: Field, config: &Config, shape: Shape) -> Result<Regime<Self>> {
        let capacity = Self::capacity(shape, config.max_centers)?;
        let rows = read_rows(record.get("rows"), &columns(shape), capacity)?;
        ensure!(rows.len() > 0, "an AutoFilter that has learned must have a row");
        let resume = |working: Field| {
            ensure!(working.get("capacity").read::<usize>()? == capacity, "the default capacity has changed");
            let memory = Memory { shape, capacity, rows: rows.clone(), now: working.get("now").read()? };
            read_history(working.get("history"), shape, |history| read_ensemble(working, memory, history))
        };
        record.working(REVISION, resume)?.map_or_else(|| replay(&rows, capacity, shape), Ok)
    }
}

fn replay(rows: &Ring, capacity: usize, shape: Shape) -> Result<Regime<Ensemble>> {
    let history = History::new(shape);
    let mut regime = Regime::new(Ensemble::new(capacity, &history)?, history);
    let mut predictions = filled(0.0, shape.outputs)?;
    for (x, rest) in rows.rows().map(|row| row.split_at(shape.features)) {
        regime.learn_all(&mut Batch {
            shape,
            x,
            y: &rest[..shape.outputs],
            predictions: &mut predictions,
        })?;
    }
    Ok(regime)
}

fn read_ensemble(working: Field, mut memory: Memory, history: &History) -> Result<Ensemble> {
    ensure!(memory.len() == memory.rows.len(), "the rows must be the latest");
    if memory.len() == memory.capacity {
        memory.rows.turn_to((memory.now % memory.capacity as u64) as usize);
    }
    let mut ensemble = Ensemble::new(memory.capacity, &History::new(history.shape))?;
    ensemble.scales = Scales::new(&history.spreads, history.shape.features, 1.0);
    let (locals, globals) = (working.get("locals").items()?, working.get("globals").items()?);
    ensure!(locals.len() == 2 && globals.len() == 2, "the members have changed");
    for (local, saved) in ensemble.locals.iter_mut().zip(locals) {
        *local = read_local(saved, local.query, &memory)?;
    }
    for (member, saved) in ensemble.globals.iter_mut().zip(globals) {
        *member = read_calibrator(saved, history, member.spec.shape, member.open.clone())?.tracking();
    }
    let heads: Vec<[Head; 2]> = working.get("heads").read()?;
    let sizes = |heads: &[[Head; 2]]| -> Vec<_> {
        heads
            .iter()
            .flatten()
            .map(|head| (head.blend.weights.len(), head.blend.moments.len(), head.error_bars.slopes.len()))
            .collect()
    };
    ensure!(sizes(&heads) == sizes(&ensemble.heads), "the members have changed");
    Ok(Ensemble { memory, heads, ..ensemble })
}

fn singles(values: &[f32]) -> Result<Value> {
    numbers(values.iter().map(|&value| value.into()))
}

fn read_singles(field: Field, (low, high): (f32, f32), len: usize) -> Result<Vec<f32>> {
    Ok(field.within((low.into(), high.into())).vector(len)?.into_iter().map(|value| value as f32).collect())
}

fn write_metric(metric: &Metric) -> Result<Value> {
    record! { scales: singles(&metric.scales), mixing: singles(&metric.mixing) }
}

fn write_parameters(parameters: &Parameters) -> Result<Value> {
    let rest = record! { covariance: singles(&parameters.covariance), slopes: singles(&parameters.slopes) };
    merged(write_metric(&parameters.metric), rest)
}

/// Parameters of the same sizes as `like`, each group within its range.
fn read_parameters(record: Field, like: &Parameters, ranges: [(f32, f32); 4]) -> Result<Parameters> {
    let mut parameters = like.clone();
    for ((group, name), range) in
        parameters.groups().into_iter().zip(["covariance", "scales", "mixing", "slopes"]).zip(ranges)
    {
        group.copy_from_slice(&read_singles(record.get(name), range, group.len())?);
    }
    Ok(parameters)
}

fn write_local(local: &Local) -> Result<Value> {
    let projections = local.index.projections.iter().map(|projection| {
        record! {
            scales: write_scales(&projection.scales),
            metric: write_metric(&projection.metric),
            origin: &projection.origin,
        }
    });
    record! {
        parameters: write_parameters(&local.parameters),
        squares: write_parameters(&local.squares),
        losses: &local.losses,
        steps: &local.steps,
        projections: list(projections),
        cursor: &local.index.cursor,
    }
}

fn read_local(record: Field, query: Query, memory: &Memory) -> Result<Local> {
    let like = Parameters::zeros(query.inputs(memory.shape), memory.shape.outputs);
    let projections = record.get("projections").items()?.map(|saved| {
        Ok(Projection {
            scales: read_scales(saved.get("scales"), memory.shape)?,
            metric: Metric {
                scales: read_singles(
                    saved.get("metric").get("scales"),
                    LOG_SCALES,
                    like.metric.scales.len(),
                )?,
                mixing: read_singles(saved.get("metric").get("mixing"), ENTRY, like.metric.mixing.len())?,
            },
            origin: saved.get("origin").read()?,
        })
    });
    let projections = projections
        .collect::<Result<Vec<_>>>()?
        .try_into()
        .map_err(|_| record.must_be("under two projections"))?;
    let cursor = record.get("cursor").within((0.0, memory.len() as f64)).read()?;
    Ok(Local {
        query,
        parameters: read_parameters(
            record.get("parameters"),
            &like,
            [LOG_COVARIANCE, LOG_SCALES, ENTRY, ENTRY],
        )?,
        squares: read_parameters(record.get("squares"), &like, [(0.0, f32::MAX); 4])?,
        losses: record.get("losses").within(SQUARE).read()?,
        steps: record.get("steps").read()?,
        index: Index::new(query, projections, cursor, memory)?,
    })
}
