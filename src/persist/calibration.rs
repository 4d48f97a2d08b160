//! A self-calibrating filter: its scales, the filter itself, and the search for better ones.

use rmpv::Value;

use super::field::{Field, NON_NEGATIVE};
use super::filter::{check_follows, read_filter, write_filter};
use super::plain::{merged, plain, record, working};
use super::regimes::{SavedRegime, read_history, read_scales, write_history, write_scales};
use crate::data::Shape;
use crate::dictionary::Spec;
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::models::calibration::{Calibrator, Candidate, Search, Setting, Stage};
use crate::models::{Config, Regime};
use crate::stats::History;

/// Of the working state: the filter's recent loss, the search, and its candidate.
const REVISION: u64 = 2;

plain!(Search { direction, successes, failures, resumes });

impl SavedRegime for Calibrator {
    fn write(regime: &Regime<Self>) -> Result<Value> {
        merged(record! { history: write_history(regime) }, write_calibrator(&regime.model))
    }

    fn read(record: Field, config: &Config, shape: Shape) -> Result<Regime<Self>> {
        read_history(record.get("history"), shape, |history| {
            let calibrator = read_calibrator(record, history, shape, Setting::open_in(&config.algorithm))?;
            let candidate = calibrator.candidate.iter().map(|candidate| &candidate.stage);
            for stage in candidate.chain([&calibrator.stage]) {
                check_follows(&stage.filter, config, shape)?;
            }
            Ok(calibrator)
        })
    }
}

fn write_stage(stage: &Stage) -> Result<Value> {
    record! { scales: write_scales(&stage.scales), filter: write_filter(&stage.filter), samples: &stage.samples }
}

/// The filter takes samples of this `shape`, which is not the history's if it has an intercept.
fn read_stage(record: Field, history: &History, shape: Shape) -> Result<(Stage, Spec)> {
    let filter = read_filter(record.get("filter"), shape)?;
    let spec = match filter.function().dictionary() {
        Some(dictionary) => dictionary.spec().clone(),
        None => Config::new(filter.algorithm()).spec(shape),
    };
    let is_gaussian = spec.kernels.iter().all(|kernel| matches!(kernel, Kernel::Gaussian { .. }));
    ensure!(
        is_gaussian && spec.kernels.is_empty() != (shape == history.shape),
        "a calibrated filter must have Gaussian kernels"
    );
    let scales = read_scales(record.get("scales"), history.shape)?;
    Ok((
        Stage { scales, filter, samples: record.get("samples").read()?, losses: vec![0.0; shape.outputs] },
        spec,
    ))
}

pub(super) fn write_calibrator(calibrator: &Calibrator) -> Result<Value> {
    let candidate = calibrator.candidate.as_ref().map(|candidate| {
        let progress = record! {
            losses: &candidate.stage.losses,
            next: &candidate.next,
            is_rescaled: &candidate.is_rescaled,
            is_distilled: &candidate.is_distilled,
        };
        merged(write_stage(&candidate.stage), progress)
    });
    let state = record! {
        losses: &calibrator.stage.losses,
        search: &calibrator.search,
        checked: &calibrator.checked,
        candidate: candidate,
    };
    merged(write_stage(&calibrator.stage), record! { working: working(REVISION, state) })
}

pub(super) fn read_calibrator(
    record: Field,
    history: &History,
    shape: Shape,
    open: Vec<Setting>,
) -> Result<Calibrator> {
    let (stage, spec) = read_stage(record, history, shape)?;
    let mut calibrator = Calibrator::around(stage, spec, open);
    let resumed = record.working(REVISION, |working| {
        let losses = |record: Field| record.get("losses").within(NON_NEGATIVE).vector(shape.outputs);
        let candidate = working.get("candidate").present().map(|saved| -> Result<_> {
            Ok(Box::new(Candidate {
                stage: Stage { losses: losses(saved)?, ..read_stage(saved, history, shape)?.0 },
                next: saved.get("next").read()?,
                is_rescaled: saved.get("is_rescaled").read()?,
                is_distilled: saved.get("is_distilled").read()?,
            }))
        });
        Ok((
            losses(working)?,
            working.get("search").read()?,
            working.get("checked").read()?,
            candidate.transpose()?,
        ))
    })?;
    match resumed {
        Some(state) => {
            (calibrator.stage.losses, calibrator.search, calibrator.checked, calibrator.candidate) = state
        }
        None => calibrator.resume(history)?,
    }
    Ok(calibrator)
}
