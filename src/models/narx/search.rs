//! Choosing lags, metric and penalty by the error of free runs on samples that were held out.
//!
//! Each structure is fitted one step ahead, which is quick. The better ones then descend their free-run
//! error, and the best few make the ensemble.

use super::band::Band;
use super::folds::Folds;
use super::map::{Basis, Map};
use super::plant::Plant;
use super::record::{Record, scales_of, total};
use super::regression::{Candidate, best, error, order};
use super::simulation::{Bounds, changes};
use super::{Lags, Settings};
use crate::error::{Error, Result, ensure};
use crate::simd::dot;
use crate::stats::Spread;
use crate::threads::{Watch, for_each_task};

/// Past outputs and inputs: rising orders, and two for a long delay. Complex ones are mostly of the input
/// alone.
const REAL_LAGS: [(usize, usize); 8] = [(1, 2), (2, 3), (3, 4), (5, 6), (2, 16), (10, 11), (5, 32), (20, 21)];
const COMPLEX_LAGS: [(usize, usize); 7] = [(0, 1), (0, 2), (0, 4), (2, 3), (0, 8), (0, 16), (0, 32)];
/// Lags are tried where there are this many samples for each regressor, and for each step back.
const SAMPLES_PER_LAG: (usize, usize) = (8, 12);
/// The fewest samples to learn from, after the lags: in all, and for each regressor.
const LEAST_SAMPLES: (usize, usize) = (24, 2);
/// The fewest in each record, which also tells a list of rows from one of records.
const LEAST_RECORD: usize = 8;
/// The kernels that are tried beside none: widths of Gaussians, and numbers of them on an envelope.
const WIDTHS: [f64; 3] = [0.5, 1.3, 3.5];
const BUMPS: [usize; 2] = [4, 8];
/// A metric up to this rank fits worse at first, but gains more by refinement, and so competes apart.
const LOW_RANK: usize = 3;
/// More bumps than the fewest are tried up to this many features.
const MOST_FEATURES: usize = 1024;
/// An output may integrate if its slowest mode decays by less than e to this power over the records.
const UNIT_ROOT: f64 = 5.0;
/// Orders up to this are tried as integrators, and the highest of them shows the slowest mode.
const LOW_ORDER: usize = 6;
/// Under feedback, a model can learn an integrator's path by heart, and then drifts off any other. So if
/// an integrating model has at most this many times the least error, the plant is taken to integrate.
const INTEGRATOR_HANDICAP: f64 = 3.2;
/// The horizons of the steps in each round of refinement, and the samples for each unknown.
const TRIAL: (&[usize], usize) = (&[32, 256, 256, 2048, 2048], 24);
const FINAL: (&[usize], usize) = (&[2048; 24], 100);
const POLISH: (&[usize], usize) = (&[2048; 2], 200);
/// The kernel models that get a trial beside the linear ones, and those of either kind that are kept.
const TRIED: usize = 7;
const KEPT: usize = 5;
/// Where one block tells enough, so do fewer models.
const KEPT_OF_PLENTY: usize = 3;
/// A kernel must bring the error of half the folds down to this share of the best linear model's.
const LEAD: f64 = 0.97;
/// None is kept that has this many times the least error.
const TOLERANCE: f64 = 1.7;
/// A simulation may go beyond the records by this share over its relative error, and at most this many
/// times as far unless it integrates.
const TRUST: (f64, f64) = (0.1, 5.0);
/// It may also go as far as a linear model with less than this relative error can, in up to so many steps.
const CREDIBLE: f64 = 0.5;
const LONGEST_RESPONSE: usize = 1 << 15;

fn usual_lags(is_complex: bool) -> impl Iterator<Item = Lags> {
    let table: &[_] = if is_complex { &COMPLEX_LAGS } else { &REAL_LAGS };
    table.iter().map(|&(outputs, inputs)| Lags { outputs, inputs })
}

pub(super) fn fewest_lags(settings: Settings) -> Lags {
    settings.lags.or(usual_lags(settings.is_complex).next()).unwrap_or_default()
}

/// The lags to try on these records, fewest first.
pub(super) fn lags_for(records: &[Record], settings: Settings) -> Result<Vec<Lags>> {
    let shape = records[0].shape;
    let fewest = fewest_lags(settings);
    let shortest = records.iter().map(Record::len).min().unwrap_or(0);
    let least = LEAST_RECORD.max(fewest.span() + 1);
    ensure!(shortest >= least, "a record must have at least {least} samples, got {shortest}");
    let samples: usize = records.iter().map(Record::len).sum();
    let least =
        records.len() * fewest.span() + LEAST_SAMPLES.0.max(LEAST_SAMPLES.1 * fewest.regressors(shape));
    ensure!(
        samples >= least,
        "the record is too short: it has {samples} samples, and these lags need {least}"
    );

    let is_supported = |lags: &Lags| {
        settings.lags.is_none()
            && lags.check_size(shape).is_ok()
            && 2 * lags.span() <= shortest
            && samples >= records.len() * lags.span() + LEAST_SAMPLES.0
            && samples >= (SAMPLES_PER_LAG.0 * lags.regressors(shape)).max(SAMPLES_PER_LAG.1 * lags.span())
    };
    Ok([fewest].into_iter().chain(usual_lags(settings.is_complex).skip(1).filter(is_supported)).collect())
}

pub(super) fn identify(records: &[Record], settings: Settings, watch: &Watch) -> Result<Plant> {
    let lags = lags_for(records, settings)?;
    let records: Vec<_> = records.iter().map(Record::without_spikes).collect();
    let scales = scales_of(&records, settings.is_complex);
    let records: Vec<_> = records.iter().map(|record| record.scaled(&scales)).collect();
    let folds = Folds::new(&records, lags.iter().map(|lags| lags.span()).max().unwrap_or(0));

    let mut pool =
        regress_all(&folds, &structures(&folds, &records, &lags, settings.is_complex), settings, watch);
    let mut places = 0..TRIED;
    pool.retain(|candidate| candidate[0].map.kernels() == 0 || places.next().is_some());
    pool.iter_mut().flatten().for_each(|member| member.noise = folds.noise(&member.map));
    refine_all(&folds, &mut pool, TRIAL, watch);
    let linear: Vec<_> = pool.iter().filter(|candidate| candidate[0].map.kernels() == 0).cloned().collect();
    if let Some(linear) = linear.first() {
        pool.retain(|candidate| candidate[0].map.kernels() == 0 || beats(candidate, linear));
    }
    let least = pool.first().map(error).ok_or(Error::DIVERGED)?;
    let integrates = |candidate: &Candidate| candidate[0].map.integrates();
    if pool.iter().any(|candidate| integrates(candidate) && error(candidate) < INTEGRATOR_HANDICAP * least) {
        pool.retain(integrates);
    }
    pool.truncate(if folds.held_out().len() == 1 { KEPT_OF_PLENTY } else { KEPT });
    refine_all(&folds, &mut pool, FINAL, watch);
    let least = error(&pool[0]);
    pool.retain(|candidate| error(candidate) <= TOLERANCE * least);

    let room = 1.0 + TRUST.0 / least;
    let mut bounds = Bounds::of(&records, room.min(TRUST.1));
    for (level, _) in bounds.levels.iter_mut().zip(&pool[0][0].map.rates).filter(|(_, rate)| **rate > 0.0) {
        *level *= (room / TRUST.1).max(1.0);
    }
    for kind in [false, true] {
        if let Some(linear) =
            linear.iter().find(|linear| integrates(linear) == kind && error(linear) < CREDIBLE)
        {
            bounds.admit(&linear[0].map, total(&folds.all).min(LONGEST_RESPONSE));
        }
    }
    let band = Band::measure(&folds, &pool);
    let mut members = pool.concat();
    // Each member now learns the block that it left out, in too few steps to overfit.
    for_each_task(true, &mut members, |member| {
        let horizons = POLISH.0.iter().copied().take_while(|_| !watch.is_stopped());
        member.error = member.map.free_run_error(&folds.bounds, &folds.all);
        member.refine(&folds.bounds, (&folds.all, &folds.all), horizons, POLISH.1);
    });
    Plant::new(scales, bounds, members, band)
}

/// A record that shows little, such as a single step, lets a kernel win one fold by luck.
fn beats(candidate: &Candidate, linear: &Candidate) -> bool {
    2 * candidate.iter().zip(linear).filter(|(ours, theirs)| ours.error < LEAD * theirs.error).count()
        >= linear.len()
}

/// The linear map of each structure to try.
fn structures(folds: &Folds, records: &[Record], lags: &[Lags], is_complex: bool) -> Vec<Map> {
    let shape = folds.shape();
    let envelopes = records
        .iter()
        .flat_map(|record| record.u.as_chunks().0)
        .map(|&[real, imaginary]| real.hypot(imaginary));
    let basis = match is_complex {
        true => Basis::Envelope { bumps: 0, peak: envelopes.fold(1.0, f64::max) },
        false => Basis::Radial { rank: 0, centers: Vec::new() },
    };
    let linear = |lags: Lags, rates: &[f64]| folds.blank(lags, rates, basis.clone(), &[]);
    let mut maps: Vec<_> = lags.iter().map(|&lags| linear(lags, &vec![0.0; shape.outputs])).collect();

    let is_low =
        |lags: &Lags| !is_complex && lags.outputs > 0 && (lags.inputs <= LOW_ORDER || maps.len() == 1);
    let low: Vec<_> = lags.iter().copied().filter(is_low).collect();
    let rate = |output: usize, coefficients: &[f64]| {
        let own: Vec<_> = coefficients[output..].iter().step_by(shape.outputs).copied().collect();
        // The Dickey–Fuller statistic: near 1, a root of the lag polynomial is this ratio away from it.
        let steps: Vec<_> = (1..=own.len()).map(|lag| lag as f64).collect();
        let decay = (1.0 - own.iter().sum::<f64>()) / dot(&own, &steps).abs();
        let has_unit_root = total(&folds.all) as f64 * decay < UNIT_ROOT;
        if has_unit_root { Spread::about(0.0, changes(records, output)).deviation } else { 0.0 }
    };
    if let Some(map) = low.last().map(|&lags| linear(lags, &maps[0].rates))
        && let Some(fitted) = folds.least_squares(&map)
    {
        let rows = fitted.chunks_exact(map.width()).enumerate();
        let rates: Vec<_> =
            rows.map(|(output, row)| rate(output, &row[..map.lags.outputs * shape.outputs])).collect();
        let integrators = low.iter().map(|&lags| linear(Lags { outputs: lags.outputs - 1, ..lags }, &rates));
        maps.extend(integrators.filter(Map::integrates));
    }
    maps
}

/// For each structure: the linear candidate, and the best with a kernel of low rank and of any other. Best
/// first.
fn regress_all(folds: &Folds, structures: &[Map], settings: Settings, watch: &Watch) -> Vec<Candidate> {
    let most = settings.max_centers.unwrap_or(usize::MAX);
    const KINDS: usize = 1 + WIDTHS.len();
    let mut tasks: Vec<_> =
        structures.iter().rev().flat_map(|map| (0..KINDS).map(move |kind| (map, kind, Vec::new()))).collect();
    let share = 0.3 / tasks.len() as f64;
    for_each_task(true, &mut tasks, |(linear, kind, found)| {
        match (kind.checked_sub(1), &linear.basis) {
            _ if watch.is_stopped() => {}
            (None, _) => found.extend(folds.regress(linear)),
            (Some(kernel), Basis::Radial { .. }) => {
                *found = folds.regress_radial(linear, WIDTHS[kernel], most)
            }
            (Some(kernel), &Basis::Envelope { peak, .. }) => {
                let blank =
                    |&bumps| folds.blank(linear.lags, &linear.rates, Basis::Envelope { bumps, peak }, &[]);
                let blank = BUMPS
                    .get(kernel)
                    .filter(|&&bumps| bumps <= most)
                    .map(blank)
                    .filter(|map| kernel == 0 || map.width() <= MOST_FEATURES);
                found.extend(blank.and_then(|map| folds.regress(&map)));
            }
        };
        watch.advance(share);
    });
    let mut pool = Vec::new();
    for [(.., linear), kernels @ ..] in tasks.as_chunks_mut::<KINDS>().0.iter_mut().rev() {
        let kernels = kernels.iter_mut().flat_map(|(.., found)| found.drain(..));
        let (low, high): (Vec<_>, _) = kernels.partition(|candidate| candidate[0].map.rank() <= LOW_RANK);
        pool.append(linear);
        pool.extend([low, high].into_iter().filter_map(|group| best(group.into_iter())));
    }
    pool.sort_by(order);
    pool
}

/// Leaves the best first.
fn refine_all(folds: &Folds, pool: &mut [Candidate], (horizons, samples): (&[usize], usize), watch: &Watch) {
    let mut tasks: Vec<_> =
        pool.iter_mut().flat_map(|candidate| candidate.iter_mut().zip(folds.held_out())).collect();
    tasks.sort_by_key(|(member, _)| std::cmp::Reverse(member.map.parameters.len()));
    let share = 0.35 / (tasks.len() * horizons.len()) as f64;
    for_each_task(true, &mut tasks, |(member, fold)| {
        let horizons =
            horizons.iter().copied().take_while(|_| !watch.is_stopped()).inspect(|_| watch.advance(share));
        member.refine(&folds.bounds, (&folds.training(*fold), &folds.validation(*fold)), horizons, samples);
    });
    pool.sort_by(order);
}
