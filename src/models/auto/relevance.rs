//! A width for each feature, from how steeply a fitted function changes along it.

use ndarray::Axis;

use super::member::{Member, Scratch, View};
use super::roles::{Bumps, Kind, PILOT, Role};
use crate::data::Shape;
use crate::error::Result;
use crate::stats::distances;

/// The latest rows that a pilot learns from, and how many of them its slopes are measured at.
const ROWS: usize = 768;
const PROBES: usize = 96;

/// `metric`, scaled so that the median distance between the inputs is `1 / width`.
pub(super) fn with_width(mut metric: Vec<f64>, width: f64, samples: &[(View, &[f64])]) -> Vec<f64> {
    let inputs =
        samples.iter().step_by(1 + samples.len() / 400).flat_map(|(view, _)| view.x.iter().zip(&metric));
    let (typical, _) = distances(&inputs.map(|(x, weight)| x * weight).collect::<Vec<_>>(), metric.len());
    metric.iter_mut().for_each(|weight| *weight /= width * typical);
    metric
}

/// Equal weights, scaled so that the greatest distance of an input from the level is `1 / width`.
pub(super) fn with_extent(features: usize, width: f64, samples: &[(View, &[f64])]) -> Vec<f64> {
    let extent = samples.iter().map(|(view, _)| crate::simd::dot(view.x, view.x)).fold(1.0, f64::max).sqrt();
    vec![(width * extent).recip(); features]
}

/// Each feature's root mean square slope, up to a common factor.
pub(super) fn relevance(shape: Shape, on_residual: bool, samples: &[(View, &[f64])]) -> Result<Vec<f64>> {
    let (samples, mut metric) = (&samples[samples.len().saturating_sub(ROWS)..], vec![1.0; shape.features]);
    let Kind::Kernel(bumps) = PILOT.kind else { return Ok(metric) };
    let role = Role { kind: Kind::Kernel(Bumps { on_residual, ..bumps }), ..PILOT };
    let (mut scratch, mut prediction) = (Scratch::default(), vec![0.0; shape.outputs]);
    // Each round ignores the irrelevant features better, and so sees the others more clearly.
    let rounds = if shape.features > 12 { 5 } else { 3 };
    for _ in 0..if shape.features > 1 && samples.len() >= 24 { rounds } else { 0 } {
        let mut pilot = Member::new(&role, shape, with_width(metric.clone(), bumps.width, samples))?;
        let mut misses = Vec::with_capacity(samples.len());
        for &(view, y) in samples {
            pilot.step(&role, view, y, &mut prediction, &mut scratch)?;
            misses.push(y.iter().zip(&prediction).map(|(y, guess)| y - guess).sum());
        }
        let mut squares = squared_slopes(&pilot, samples)?;
        // A feature that the pilot has overlooked shows in its errors. A bend needs a narrow kernel.
        squares
            .iter_mut()
            .enumerate()
            .for_each(|(k, square)| *square += 10.0 * explained_by(k, samples, &misses));
        let mean = squares.iter().sum::<f64>() / shape.features as f64;
        if !(mean > 1e-20) {
            break;
        }
        // No feature is ruled out altogether, least of all on few rows.
        let floor = 1e-3 + 10.0 / samples.len() as f64;
        metric = squares.iter().map(|square| (square / mean + floor).sqrt()).collect();
    }
    Ok(metric)
}

fn squared_slopes(pilot: &Member, samples: &[(View, &[f64])]) -> Result<Vec<f64>> {
    let (function, mut squares) = (pilot.filter.function(), vec![0.0; pilot.metric.len()]);
    let Some(dictionary) = function.dictionary() else { return Ok(squares) };
    let (centers, coefficients, metric) =
        (dictionary.centers()?, function.coefficients()?, ndarray::aview1(&pilot.metric));
    for (view, _) in samples.iter().step_by(1 + samples.len() / PROBES) {
        let offsets = &centers - &ndarray::aview1(view.x) * &metric;
        let values = offsets.map_axis(Axis(1), |offset| (-0.5 * offset.dot(&offset)).exp());
        for column in coefficients.columns() {
            let slopes = (&values * &column).dot(&offsets) * metric;
            squares.iter_mut().zip(slopes).for_each(|(sum, slope)| {
                *sum += slope * slope / samples.len().div_ceil(1 + samples.len() / PROBES) as f64
            });
        }
    }
    Ok(squares)
}

/// The part of the mean square of `misses` that the value of one feature explains, beyond chance.
fn explained_by(feature: usize, samples: &[(View, &[f64])], misses: &[f64]) -> f64 {
    let (mut bins, n) = ([(0.0, 0.0); 9], misses.len() as f64);
    for ((view, _), miss) in samples.iter().zip(misses) {
        let bin = &mut bins[(2.03 * view.x[feature] + 4.5).clamp(0.0, 8.0) as usize];
        *bin = (bin.0 + miss, bin.1 + 1.0);
    }
    let explained: f64 = bins.iter().map(|(sum, count): &(f64, f64)| sum * sum / count.max(1.0)).sum();
    (explained - 22.0 * crate::simd::dot(misses, misses) / n).max(0.0) / n
}
