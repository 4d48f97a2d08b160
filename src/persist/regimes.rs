//! What every self-tuning model saves: its regimes, each with its history.

use rmpv::Value;

use super::field::{ESTIMATE, Field, NON_NEGATIVE, SIZE};
use super::plain::{Plain, list, merged, numbers, plain, record, working};
use super::rows::{read_rows, samples, write_rows};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::models::regimes::{Baseline, Challenger};
use crate::models::{Config, Regime, Regimes, Tuned};
use crate::stats::{Block, Cusum, Detector, Fence, History, RECENT, Scales, Spread};

/// Of the working state: the recent errors, the evidence of a change, and any challenger.
const REVISION: u64 = 2;

plain!(Baseline { errors in SIZE, deviations in SIZE });
plain!(Block { largest in SIZE, values in ESTIMATE, rare_by });
plain!(Cusum { sum in SIZE, age });
plain!(Detector { recent_errors in SIZE, usual_errors in SIZE, periods, growth });

/// A self-tuning model, as part of the record of its regime.
pub(super) trait SavedRegime: Tuned {
    fn write(regime: &Regime<Self>) -> Result<Value>;
    fn read(record: Field, config: &Config, shape: Shape) -> Result<Regime<Self>>;
}

pub(super) fn write_regimes<M: SavedRegime>(regimes: &Regimes<M>) -> Result<Value> {
    let challenger = regimes.challenger.as_ref().map(|challenger| {
        record! { regime: M::write(&challenger.regime), baseline: &challenger.baseline, lead: &challenger.lead, lag: &challenger.lag }
    });
    let state = record! { detector: &regimes.detector, comeback: &regimes.comeback, challenger: challenger };
    record! {
        current: M::write(&regimes.current),
        earlier: regimes.earlier.as_ref().map(M::write),
        working: working(REVISION, state),
    }
}

pub(super) fn read_regimes<M: SavedRegime>(
    record: Field,
    config: &Config,
    shape: Shape,
) -> Result<Regimes<M>> {
    let read = |record: Field| M::read(record, config, shape);
    let mut regimes = Regimes::new(read(record.get("current"))?);
    regimes.earlier = record.get("earlier").present().map(read).transpose()?;
    record.working(REVISION, |working| {
        let detector: Detector = working.get("detector").read()?;
        let fits = [detector.recent_errors.len(), detector.usual_errors.len()] == [shape.outputs; 2]
            && detector.growth.is_rising() == (detector.growth.age > 0);
        ensure!(fits, "the working state does not fit");
        let challenger = working.get("challenger").present().map(|saved| -> Result<_> {
            let regime = read(saved.get("regime"))?;
            let baseline: Option<Baseline> = saved.get("baseline").read()?;
            ensure!(
                baseline.iter().all(|baseline| baseline.errors.len() == shape.outputs),
                "the baseline does not fit"
            );
            Ok(Box::new(Challenger {
                regime,
                baseline,
                lead: saved.get("lead").read()?,
                lag: saved.get("lag").read()?,
            }))
        });
        regimes.challenger = challenger.transpose()?;
        regimes.comeback = working.get("comeback").read()?;
        regimes.detector = detector;
        Ok(())
    })?;
    Ok(regimes)
}

/// All of a regime but its model.
pub(super) fn write_history<M>(regime: &Regime<M>) -> Result<Value> {
    let history = &regime.history;
    let state = record! {
        measured: &history.measured,
        settles: &history.settles,
        blocks: list(history.fences.iter().map(|fence| fence.block.write())),
        due: &regime.due,
        errors: &regime.errors,
        last_errors: &regime.last_errors,
    };
    let rest = record! {
        samples: &history.len,
        sample: write_rows(&history.sample, &samples(history.shape)),
        rows: write_rows(&history.recent, &samples(history.shape)),
        reaches: numbers(history.fences.iter().map(|fence| fence.reach)),
        working: working(REVISION, state),
    };
    merged(write_spreads(&history.spreads), rest)
}

/// A regime of this history, around the model that `read_model` makes for it.
pub(super) fn read_history<M: Tuned>(
    record: Field,
    shape: Shape,
    read_model: impl FnOnce(&History) -> Result<M>,
) -> Result<Regime<M>> {
    let mut history = History::new(shape);
    history.len = record.get("samples").read()?;
    history.measured = history.len;
    history.sample = read_rows(record.get("sample"), &samples(shape), history.capacity)?;
    history.recent = read_rows(record.get("rows"), &samples(shape), RECENT)?;
    ensure!(
        history.sample.len().max(history.recent.len()) as u64 <= history.len,
        "there are more rows than samples"
    );
    history.spreads = read_spreads(record, shape)?;
    let reaches = record.get("reaches").within(SIZE).vector(shape.outputs)?;
    history.fences = reaches.into_iter().map(|reach| Fence { reach, ..Fence::default() }).collect();

    let mut regime = Regime::new(read_model(&history)?, history);
    record.working(REVISION, |working| {
        let len = regime.history.len as f64;
        let blocks: Vec<Block> = working.get("blocks").read()?;
        regime.errors = working.get("errors").within(SIZE).vector(shape.outputs)?;
        regime.last_errors = working.get("last_errors").within(SIZE).vector(shape.outputs)?;
        regime.due = working.get("due").within((len + 1.0, len + M::STRIDE as f64)).read()?;
        regime.history.settles = working.get("settles").read()?;
        regime.history.measured = working.get("measured").within((0.0, len)).read()?;
        regime.history.fences.iter_mut().zip(blocks).for_each(|(fence, block)| fence.block = block);
        Ok(())
    })?;
    Ok(regime)
}

plain!(Spread { level in ESTIMATE, deviation in (f64::from_bits(1), SIZE.1) });

fn write_spreads(spreads: &[Spread]) -> Result<Value> {
    record! {
        levels: numbers(spreads.iter().map(|spread| spread.level)),
        deviations: numbers(spreads.iter().map(|spread| spread.deviation)),
    }
}

fn read_spreads(record: Field, shape: Shape) -> Result<Vec<Spread>> {
    let columns = shape.features + shape.outputs;
    let levels = record.get("levels").within(ESTIMATE).vector(columns)?;
    let deviations = record.get("deviations").within(SIZE).vector(columns)?;
    Ok(levels.into_iter().zip(deviations).map(|(level, deviation)| Spread { level, deviation }).collect())
}

pub(super) fn write_scales(scales: &Scales) -> Result<Value> {
    merged(write_spreads(&scales.spreads), record! { gains: &scales.gains })
}

pub(super) fn read_scales(record: Field, shape: Shape) -> Result<Scales> {
    let spreads = read_spreads(record, shape)?;
    Ok(Scales { gains: record.get("gains").within(NON_NEGATIVE).vector(spreads.len())?, spreads })
}
