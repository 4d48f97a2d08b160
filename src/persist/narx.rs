//! A plant's model: its latest records, its maps, and the errors that its band comes from.

use rmpv::Value;

use super::field::{Field, Range, SAMPLE};
use super::plain::{Plain, list, merged, plain, record, working};
use super::regimes::{read_scales, write_scales};
use super::rows::{read_gram, write_gram};
use crate::data::Shape;
use crate::error::{Result, ensure};
use crate::models::narx::*;
use crate::simd::Lanes;

/// Of the working state: when it is identified anew, what its members have learned online, and the noise.
const REVISION: u64 = 1;

/// Standardised quantities are nowhere near these.
const STANDARDISED: Range = (-1e50, 1e50);
const POSITIVE: Range = (1e-50, STANDARDISED.1);
const SIZE: Range = (0.0, STANDARDISED.1);
const MOST_BUMPS: f64 = 64.0;

plain!(Settings { lags, max_centers, is_complex });
plain!(Lags { outputs, inputs });
plain!(Bounds { input_peak in POSITIVE, levels in POSITIVE, changes in SIZE });
plain!(Band { deviations in POSITIVE, sizes in SIZE });
plain!(Noise { filter, unit in POSITIVE, residuals in SAMPLE });

impl Plain for Narx {
    fn write(&self) -> Result<Value> {
        let records = self.records.iter().map(|record| record! { inputs: &record.u, targets: &record.y });
        let learned = self.shape().map(|shape| {
            let rest = record! {
                records: list(records),
                plant: self.plant.as_ref().map(write_plant),
                working: working(REVISION, record! { due: &self.due }),
            };
            merged(shape.write(), rest)
        });
        merged(self.settings.write(), record! { samples: &self.seen, learned: learned })
    }

    fn read(record: Field) -> Result<Self> {
        let mut model = Self::with(record.read()?)?;
        model.seen = record.get("samples").read()?;
        if let Some(learned) = record.get("learned").present() {
            let shape: Shape = learned.read()?;
            model.check_new(shape)?;
            model.records = learned
                .get("records")
                .items()?
                .map(|saved| read_record(saved, shape))
                .collect::<Result<_>>()?;
            let Some(last) = model.records.last() else {
                return Err(learned.get("records").must_be("at least one"));
            };
            model.plant = learned.get("plant").present().map(|saved| read_plant(saved, last)).transpose()?;
            let later = (model.seen as f64 + 1.0, f64::MAX);
            let due = learned.working(REVISION, |working| working.get("due").within(later).read())?;
            model.due = due.unwrap_or(model.plant.is_none().then_some(model.seen + 1));
        }
        ensure!(
            model.records.is_empty() == (model.seen == 0),
            "a model must have learned exactly if it has seen a sample"
        );
        Ok(model)
    }
}

fn read_record(saved: Field, shape: Shape) -> Result<Record> {
    let (u, rows) = saved.get("inputs").within(SAMPLE).table(shape.features)?;
    ensure!(rows > 0, "a record must have a sample");
    Ok(Record { shape, u, y: saved.get("targets").within(SAMPLE).vector(rows * shape.outputs)? })
}

fn write_plant(plant: &Plant) -> Result<Value> {
    record! {
        scales: write_scales(&plant.scales),
        bounds: &plant.bounds,
        members: list(plant.members.iter().map(write_member)),
        bands: &plant.bands,
        working: working(REVISION, record! { noise: &plant.noise }),
    }
}

fn read_plant(saved: Field, last: &Record) -> Result<Plant> {
    let outputs = last.shape.outputs;
    let bounds: Bounds = saved.get("bounds").read()?;
    let bands: Vec<Band> = saved.get("bands").read()?;
    let members: Vec<_> =
        saved.get("members").items()?.map(|member| read_member(member, last.shape)).collect::<Result<_>>()?;
    let fits = [bounds.levels.len(), bounds.changes.len(), bands.len()] == [outputs; 3]
        && bands.iter().all(|band| (1..64).contains(&band.deviations.len()) && !band.sizes.is_empty());
    ensure!(fits && !members.is_empty(), "a plant must have a member, and bounds and a band for each output");

    let mut plant = Plant::new(read_scales(saved.get("scales"), last.shape)?, bounds, members, bands)?;
    let noise = saved.working(REVISION, |working| {
        let noise: Vec<Noise> = working.get("noise").read()?;
        let fits =
            noise.len() == outputs && noise.iter().all(|noise| noise.residuals.len() == NOISE_LAGS + 1);
        ensure!(fits, "the working state does not fit");
        Ok(noise)
    })?;
    match noise {
        Some(noise) => plant.noise = noise,
        None => plant.prime(last),
    }
    Ok(plant)
}

fn write_member(member: &Member) -> Result<Value> {
    let Map { lags, rates, basis, parameters, .. } = &member.map;
    let basis = match basis {
        Basis::Radial { rank, centers } => record! { kind: "radial", rank: rank, centers: centers },
        Basis::Envelope { bumps, peak } => record! { kind: "envelope", bumps: bumps, peak: peak },
    };
    let state =
        record! { damping: &member.damping, information: member.information.as_ref().map(write_gram) };
    record! {
        lags: lags,
        rates: rates,
        basis: basis,
        coefficients: parameters,
        penalty: &member.penalty,
        one_step_error: &member.noise,
        free_run_error: &member.error,
        working: working(REVISION, state),
    }
}

fn read_basis(saved: Field, shape: Shape) -> Result<Basis> {
    match saved.get("kind").text()? {
        "radial" => {
            let rank: usize = saved.get("rank").within((0.0, MAX_REGRESSORS as f64)).read()?;
            let centers: Vec<Lanes> = saved.get("centers").within(STANDARDISED).read()?;
            ensure!(
                centers.len().is_multiple_of(rank) && centers.len() >= rank,
                "the centres must fit the metric"
            );
            Ok(Basis::Radial { rank, centers })
        }
        "envelope" if shape.features.is_multiple_of(2) && shape.outputs.is_multiple_of(2) => {
            Ok(Basis::Envelope {
                bumps: saved.get("bumps").within((0.0, MOST_BUMPS)).read()?,
                peak: saved.get("peak").within(POSITIVE).read()?,
            })
        }
        _ => Err(saved.must_be("radial, or for complex records an envelope")),
    }
}

fn read_member(saved: Field, shape: Shape) -> Result<Member> {
    let lags: Lags = saved.get("lags").read()?;
    lags.check_size(shape)?;
    let rates = saved.get("rates").within(SIZE).vector(shape.outputs)?;
    let mut map =
        Map { shape, lags, rates, basis: read_basis(saved.get("basis"), shape)?, parameters: Vec::new() };
    let count = shape.outputs * map.width() + map.rank() * map.regressors();
    map.parameters = saved.get("coefficients").within(STANDARDISED).vector(count)?;

    let (unknowns, sides) = map.unknowns();
    let state = saved.working(REVISION, |working| {
        let information = working.get("information").present().map(|gram| read_gram(gram, unknowns + sides));
        Ok((working.get("damping").within(POSITIVE).read()?, information.transpose()?))
    })?;
    let (damping, information) = state.unwrap_or((DAMPING, None));
    let error = |name: &'static str| saved.get(name).within((LEAST_ERROR, STANDARDISED.1)).read();
    let penalty = saved.get("penalty").within(SIZE).read()?;
    Ok(Member {
        map,
        penalty,
        noise: error("one_step_error")?,
        error: error("free_run_error")?,
        damping,
        information,
    })
}
