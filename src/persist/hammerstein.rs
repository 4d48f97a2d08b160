//! An echo canceller: its latest samples, its curve and its response.

use rmpv::Value;

use super::field::{FRACTION, Field, NON_NEGATIVE, Range, SAMPLE};
use super::plain::{Plain, plain, record, working};
use super::rows::{read_gram, write_gram};
use crate::error::{Result, ensure};
use crate::models::hammerstein::*;

/// Of the working state: the recent errors, and the extent of the recent inputs.
const REVISION: u64 = 2;

/// Standardised quantities are nowhere near these.
const STANDARDISED: Range = (-1e40, 1e40);

plain!(Levels { input in STANDARDISED, bumps in STANDARDISED, output in STANDARDISED, log_error in (-700.0, 700.0), blocks });

impl Plain for Hammerstein {
    fn write(&self) -> Result<Value> {
        record! {
            taps: &self.taps(),
            samples: &self.seen,
            inputs: &self.u,
            targets: &self.y,
            cascade: self.cascade.as_deref().map(write_cascade),
        }
    }

    fn read(record: Field) -> Result<Self> {
        let mut model = Self::new(record.get("taps").read()?)?;
        model.seen = record.get("samples").read()?;
        let window = model.window();
        let stored = if model.seen == 0 { 0 } else { window + (model.seen % model.block() as u64) as usize };
        model.u = record.get("inputs").within(SAMPLE).vector(stored)?;
        model.y = record.get("targets").within(SAMPLE).vector(stored)?;
        if let Some(saved) = record.get("cascade").present() {
            ensure!(stored > 0, "a model must have seen a sample to have learned");
            let mut cascade = read_cascade(saved, Response::new(model.taps(), window))?;
            cascade.begin(&model.u[..window]);
            cascade.predict(&model.u[window..], &model.y[window..], &mut vec![0.0; stored - window]);
            model.cascade = Some(Box::new(cascade));
        }
        Ok(model)
    }
}

fn write_cascade(
    Cascade { spreads, curve, response, levels, energies, peak, extent, .. }: &Cascade,
) -> Result<Value> {
    let state = record! {
        error_power: &response.error_power,
        coherence: &response.coherence,
        extent: extent,
    };
    record! {
        spreads: spreads,
        range: &[curve.low, curve.high],
        coefficients: &curve.coefficients,
        weights: &response.weights,
        means: levels,
        peak: peak,
        energies: energies,
        uncertainty: &response.uncertainty,
        information: write_gram(&curve.information),
        working: working(REVISION, state),
    }
}

fn read_cascade(saved: Field, blank: Response) -> Result<Cascade> {
    let [low, high] = saved.get("range").within(STANDARDISED).read()?;
    ensure!(high - low > STANDARDISED.1.recip(), "the range must rise");
    let coefficients: Bumps = saved.get("coefficients").within(STANDARDISED).read()?;
    let curve =
        Curve { low, high, coefficients, information: read_gram(saved.get("information"), BUMPS + 1)? };
    let bins = blank.uncertainty.len();
    let response = Response {
        weights: saved.get("weights").within(STANDARDISED).vector(blank.weights.len())?,
        uncertainty: saved.get("uncertainty").within(FRACTION).vector(bins)?,
        ..blank
    };
    let mut cascade =
        Cascade::around(saved.get("spreads").read()?, curve, response, saved.get("means").read()?);
    cascade.peak = saved.get("peak").within((0.0, STANDARDISED.1)).read()?;
    cascade.energies = saved.get("energies").within(NON_NEGATIVE).read()?;
    let recent = saved.working(REVISION, |working| {
        Ok((
            working.get("error_power").within(NON_NEGATIVE).vector(bins)?,
            working.get("coherence").within((-2.0, 2.0)).vector(2 * bins)?,
            working.get("extent").within((low, high)).read::<[f64; 2]>()?,
        ))
    })?;
    if let Some(recent) = recent.filter(|(.., [low, high])| low < high) {
        (cascade.response.error_power, cascade.response.coherence, cascade.extent) = recent;
    }
    Ok(cascade)
}
