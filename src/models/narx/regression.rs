//! Ridge regression one step ahead, which gives each candidate its start, and the metric that it learns.

use std::cmp::Ordering;

use super::Lags;
use super::folds::Folds;
use super::map::{Basis, Features, Map};
use super::member::{DAMPING, LEAST_ERROR, Member};
use super::record::{Segment, total};
use super::simulation::Simulation;
use crate::linalg::Gram;
use crate::models::radial::spread_centers;
use crate::simd::{LANES, add_scaled, dot};
use crate::stats::Spread;

const PENALTIES: [f64; 6] = [1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2];
/// The samples of one regression: this many, or so many for each feature.
const SAMPLES: (usize, usize) = (8000, 12);
/// The samples that centres are drawn from, and on which a metric is learned.
const FEW_SAMPLES: usize = 1024;
/// The most centres, for one output and for many, and the fewest samples for each.
const CENTERS: (usize, usize) = (128, 64);
const SAMPLES_PER_CENTER: usize = 4;
/// The ranks of the metrics that are learned in turn, each from the fit before. That stops at a fit with this
/// many times the least error.
const RANKS: [usize; 6] = [6, 6, 4, 3, 2, 1];
const SETBACK: f64 = 3.0;
/// An error counts times this power of a kernel's cells. Of two that fit alike, the smoother goes further
/// beyond the records.
const PARSIMONY: f64 = 0.05;
/// A direction's scale is this power of the mean square slope along it. At 1/2 it would be the slope itself.
const SLOPE_POWER: f64 = 0.4;
/// Each direction keeps this share of the greatest mean square slope, so that none is lost for good.
const LEAST_SLOPE: f64 = 1e-6;

/// A member for each fold that is held out.
pub(super) type Candidate = Vec<Member>;

pub(super) fn error(candidate: &Candidate) -> f64 {
    candidate.iter().map(|member| member.error).sum::<f64>() / candidate.len() as f64
}

/// The order of merit, best first.
pub(super) fn order(a: &Candidate, b: &Candidate) -> Ordering {
    let cost = |candidate: &Candidate| error(candidate) * candidate[0].map.cells().powf(PARSIMONY);
    cost(a).total_cmp(&cost(b))
}

pub(super) fn best(candidates: impl Iterator<Item = Candidate>) -> Option<Candidate> {
    candidates.min_by(order)
}

impl Folds<'_> {
    /// A map whose coefficients are 0.
    pub fn blank(&self, lags: Lags, rates: &[f64], basis: Basis, metric: &[f64]) -> Map {
        let mut map = Map { shape: self.shape(), lags, rates: rates.to_vec(), basis, parameters: Vec::new() };
        map.parameters = vec![0.0; map.shape.outputs * map.width()];
        map.parameters.extend_from_slice(metric);
        map
    }

    fn stride(&self, map: &Map) -> usize {
        (total(&self.all) / SAMPLES.0.max(SAMPLES.1 * map.width())).max(1)
    }

    /// The coefficients of a `blank` map with the least error one step ahead.
    pub fn least_squares(&self, blank: &Map) -> Option<Vec<f64>> {
        let gram = blank.one_step_gram(&self.bounds, &self.all, self.stride(blank), f64::INFINITY);
        gram.solve(&blank.ridge(blank.width(), PENALTIES[0], 0.0), &[])
    }

    /// Fits the coefficients of a `blank` map, with the penalty that gives the best free run. Few candidates
    /// are kept, so their [`noise`](Self::noise) is left to be measured.
    pub fn regress(&self, blank: &Map) -> Option<Candidate> {
        let stride = self.stride(blank);
        let gram = |block: &Vec<Segment>| blank.one_step_gram(&self.bounds, block, stride, f64::INFINITY);
        let blocks: Vec<_> = self.blocks.iter().map(gram).collect();
        let without = |fold: usize| {
            let mut sum = Gram::zeros(blocks[0].width());
            (0..blocks.len())
                .filter(|&block| block != fold)
                .for_each(|block| sum.blend(1.0, 1.0, &blocks[block]));
            (fold, sum)
        };
        let grams: Vec<_> = self.held_out().map(without).collect();
        let member = |penalty: f64, (fold, gram): &(usize, Gram)| {
            let coefficients = gram.solve(&blank.ridge(blank.width(), penalty, 0.0), &[])?;
            let mut map = blank.clone();
            map.parameters[..coefficients.len()].copy_from_slice(&coefficients);
            let error = map.free_run_error(&self.bounds, &self.validation(*fold));
            Some(Member { map, penalty, noise: 0.0, error, damping: DAMPING, information: None })
        };
        let candidates = PENALTIES
            .into_iter()
            .filter_map(|penalty| grams.iter().map(|gram| member(penalty, gram)).collect());
        best(candidates)
    }

    /// The RMS error of a map's states one step ahead.
    pub fn noise(&self, map: &Map) -> f64 {
        let mut squares = Vec::new();
        self.visit(map, |_, errors| squares.extend(errors.iter().map(|error| error * error)));
        (squares.iter().sum::<f64>() / squares.len() as f64).sqrt().max(LEAST_ERROR)
    }

    /// [`Simulation::visit`] at a few samples from all over the records.
    fn visit(&self, map: &Map, look: impl FnMut(&Features, &[f64])) {
        let times = self.all.iter().flat_map(|segment| segment.times());
        Simulation::new(map, &self.bounds).visit(times.step_by(total(&self.all).div_ceil(FEW_SAMPLES)), look);
    }

    /// Maps with Gaussians of this `width`, in RMS distances of the regressors from their mean, under ever
    /// fewer directions.
    pub fn regress_radial(&self, linear: &Map, width: f64, max_centers: usize) -> Vec<Candidate> {
        let regressors = linear.regressors();
        let mut rows = Vec::new();
        self.visit(linear, |features, _| rows.push(features.values[..regressors].to_vec()));
        let most = (CENTERS.0 * 2 / linear.shape.outputs).clamp(CENTERS.1, CENTERS.0);
        let count = (total(&self.all) / SAMPLES_PER_CENTER).min(most).next_multiple_of(LANES);
        let count @ 1.. = count.min(max_centers / LANES * LANES) else { return Vec::new() };

        let unit = |axis: usize| (0..regressors).map(|k| f64::from(k == axis)).collect();
        let mut metric: Vec<Vec<f64>> = (0..regressors).map(unit).collect();
        let mut candidates = Vec::new();
        let mut least = f64::MAX;
        for next_rank in RANKS.map(Some).into_iter().chain([None]) {
            let mut points = project(&metric, &rows);
            let spread = points.iter().map(|axis| variance(axis)).sum::<f64>().sqrt();
            let Some(factor) = Some((width * spread).recip()).filter(|factor| factor.is_finite()) else {
                break;
            };
            metric.iter_mut().chain(&mut points).flatten().for_each(|value| *value *= factor);
            let basis = Basis::Radial { rank: metric.len(), centers: spread_centers(&points, count) };
            let Some(candidate) =
                self.regress(&self.blank(linear.lags, &linear.rates, basis, &metric.concat()))
            else {
                break;
            };
            least = least.min(error(&candidate));
            let next_rank = next_rank.filter(|_| error(&candidate) < SETBACK * least);
            let learned = next_rank.and_then(|rank| self.learn_metric(&candidate, &rows, rank));
            candidates.extend((metric.len() <= RANKS[0]).then_some(candidate));
            let Some(learned) = learned else { break };
            metric = learned;
        }
        candidates
    }

    /// The principal axes of the kernel part's gradient, each scaled by the slope along it (as in a recursive
    /// feature machine). Of those it keeps the directions in which the `rows` then spread most.
    fn learn_metric(&self, candidate: &Candidate, rows: &[Vec<f64>], rank: usize) -> Option<Vec<Vec<f64>>> {
        let mut map = candidate[0].map.clone();
        map.parameters.fill(0.0);
        let share = (candidate.len() as f64).recip();
        candidate.iter().for_each(|member| add_scaled(&mut map.parameters, share, &member.map.parameters));
        let combined = |weights: &[f64], vectors: &[f64]| {
            let mut sum = vec![0.0; map.regressors()];
            weights
                .iter()
                .zip(vectors.chunks_exact(map.regressors()))
                .for_each(|(&weight, row)| add_scaled(&mut sum, weight, row));
            sum
        };
        let mut slopes = vec![0.0; map.rank()];
        let gradients = Gram::of(map.regressors(), |push| {
            self.visit(&map, |features, _| {
                for output in 0..map.shape.outputs {
                    map.kernel_slopes(features, output, &mut slopes);
                    push(&[&combined(&slopes, map.metric())]);
                }
            })
        });
        let axes = gradients.axes().filter(|axes| axes[0].0 > 0.0)?;
        let scaled = |(square, axis): &(f64, Vec<f64>)| {
            let scale = (square / axes[0].0 + LEAST_SLOPE).powf(SLOPE_POWER);
            axis.iter().map(|value| scale * value).collect()
        };
        let metric: Vec<Vec<f64>> = axes.iter().map(scaled).collect();
        let points = Gram::of(metric.len(), |push| {
            rows.iter().for_each(|row| push(&[&metric.iter().map(|axis| dot(axis, row)).collect::<Vec<_>>()]))
        });
        let metric = metric.concat();
        Some(points.axes()?.iter().take(rank).map(|(_, axis)| combined(axis, &metric)).collect())
    }
}

/// The rows' points, coordinate by coordinate.
fn project(metric: &[Vec<f64>], rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    metric.iter().map(|axis| rows.iter().map(|row| dot(axis, row)).collect()).collect()
}

fn variance(values: &[f64]) -> f64 {
    Spread::plain(values.iter().copied()).deviation.powi(2)
}
