//! A self-calibrating filter: its scales, the rows that they come from, and the filter itself.

use rmpv::Value;

use super::field::{ESTIMATE, Field, NON_NEGATIVE, SIZE};
use super::filter::{read_filter, write_filter};
use super::plain::{Plain, numbers, plain, record, working};
use super::rows::{read_rows, samples, write_rows};
use crate::data::Shape;
use crate::dictionary::Spec;
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::models::calibration::{Calibrated, Column, Stage, Summary, WINDOW, Watch};
use crate::stats::{Scales, Spread};

/// Of the working state: the evidence that the stream has left its scales.
const REVISION: u64 = 1;

plain!(Watch { columns, now, summarised, due, record in SIZE });
plain!(Column { alarm in SIZE, onset, since, misfit in SIZE, window });
plain!(Summary { sum, squares in NON_NEGATIVE, low, high });

pub(super) fn write_scales(scales: &Scales) -> Result<Value> {
    record! {
        levels: numbers(scales.spreads.iter().map(|spread| spread.level)),
        deviations: numbers(scales.spreads.iter().map(|spread| spread.deviation)),
        gains: &scales.gains,
    }
}

pub(super) fn read_scales(record: Field, shape: Shape) -> Result<Scales> {
    let columns = shape.features + shape.outputs;
    let levels = record.get("levels").within(ESTIMATE).vector(columns)?;
    let deviations = record.get("deviations").within(SIZE).vector(columns)?;
    Ok(Scales {
        spreads: levels
            .into_iter()
            .zip(deviations)
            .map(|(level, deviation)| Spread { level, deviation })
            .collect(),
        gains: record.get("gains").within(NON_NEGATIVE).vector(columns)?,
    })
}

fn write_stage(stage: &Stage) -> Result<Value> {
    record! { scales: write_scales(&stage.scales), filter: write_filter(&stage.filter), samples: &stage.experience }
}

fn read_stage(record: Field, shape: Shape) -> Result<(Stage, Spec)> {
    let filter = read_filter(record.get("filter"), shape)?;
    let spec = filter.function().dictionary().map(|dictionary| dictionary.spec().clone());
    let spec =
        spec.filter(|spec| spec.kernels.iter().all(|kernel| matches!(kernel, Kernel::Gaussian { .. })));
    let spec = spec.ok_or_else(|| record.must_be("a filter with Gaussian kernels"))?;
    let scales = read_scales(record.get("scales"), shape)?;
    Ok((Stage { scales, filter, experience: record.get("samples").read()? }, spec))
}

pub(super) fn write_calibrated(calibrated: &Calibrated, shape: Shape) -> Result<Value> {
    record! {
        current: write_stage(&calibrated.stage),
        earlier: calibrated.shelf.as_ref().map(write_stage),
        rows: write_rows(&calibrated.window, &samples(shape)),
        working: working(REVISION, calibrated.watch.write()),
    }
}

pub(super) fn read_calibrated(record: Field, shape: Shape) -> Result<Calibrated> {
    let columns = shape.features + shape.outputs;
    let (stage, spec) = read_stage(record.get("current"), shape)?;
    let earlier = record.get("earlier").present().map(|earlier| read_stage(earlier, shape)).transpose()?;
    let is_alike = |(other, its_spec): &(Stage, Spec)| {
        other.filter.algorithm() == stage.filter.algorithm() && *its_spec == spec
    };
    ensure!(earlier.iter().all(is_alike), "the earlier filter must have the settings of the current one");

    let rows = read_rows(record.get("rows"), &samples(shape), WINDOW)?;
    let watch = record.working(REVISION, Watch::read)?.filter(|watch| watch.fits(columns));
    let watch = watch.unwrap_or_else(|| Watch::after(columns, rows.len() as u64));
    let mut calibrated = Calibrated::around(stage, spec, rows, watch);
    calibrated.shelf = earlier.map(|(stage, _)| stage);
    Ok(calibrated)
}
