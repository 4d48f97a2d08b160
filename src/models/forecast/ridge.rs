//! Ridge regression on linear terms and Gaussians, with penalties chosen on the latest rows.

use crate::linalg::{Gram, Vector};
use crate::models::radial;
use crate::simd::{LANES, Lanes, dot, numbers};
use crate::stats::Spread;

/// The most rows that are learned from, and that judge the penalties.
const ROWS: usize = 4096;
const JUDGES: usize = 192;
/// Each centre is drawn from so many rows.
const CANDIDATES: usize = 6;
/// There is a centre for so many rows at most, and one of so many rows is held out.
const ROWS_PER_CENTER: usize = 4;
pub(super) const HELD_OUT: usize = 4;

/// What a regression reads at one time.
#[derive(Default)]
pub(super) struct Row {
    /// Where the Gaussians are evaluated.
    pub point: Vec<f64>,
    pub linear: Vec<f64>,
    pub targets: Vec<f64>,
    gaussians: Vector,
}

/// Gaussians of one width.
#[derive(Clone, Debug, Default)]
pub(super) struct Gaussians {
    centers: Vec<Lanes>,
    count: usize,
    gain: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Ridge {
    pub gaussians: Gaussians,
    /// For each target, those of the Gaussians and then those of the linear terms.
    pub weights: Vec<f64>,
}

/// Up to `most` of the times, spread so that they fall in with no period.
pub(super) fn thinned(times: &[usize], most: usize) -> Vec<usize> {
    if times.len() <= most {
        return times.to_vec();
    }
    let stride = times.len() as f64 / most as f64;
    (0..most).map(|k| times[((k as f64 + scattered(k as u64)) * stride) as usize]).collect()
}

/// Steps of the golden ratio round the unit interval, which fill it evenly.
pub(super) fn scattered(step: u64) -> f64 {
    (step.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / (1 << 24) as f64
}

impl Row {
    pub fn clear(&mut self) {
        [&mut self.point, &mut self.linear, &mut self.targets].into_iter().for_each(Vec::clear);
    }
}

impl Gaussians {
    /// So many whole vectors of them on some of the `points`, which come coordinate by coordinate. Their
    /// `width` is in RMS distances of those from their mean. If there are just so many points, they are taken
    /// in order.
    pub fn new(mut points: Vec<Vec<f64>>, count: usize, width: f64) -> Self {
        let variance = |axis: &Vec<f64>| Spread::plain(axis.iter().copied()).deviation.powi(2);
        let gain = (width * (points.iter().map(variance).sum::<f64>() + 1e-12).sqrt()).recip();
        points.iter_mut().flatten().for_each(|value| *value *= gain);
        let centers = match points.first() {
            Some(axis) if axis.len() > count => radial::spread_centers(&points, count),
            _ => points.concat().as_chunks().0.iter().copied().map(Lanes).collect(),
        };
        Self { centers, count, gain }
    }

    /// Their values at a row's point, which is used up.
    pub fn at<'a>(&self, Row { point, gaussians, .. }: &'a mut Row) -> &'a [f64] {
        point.iter_mut().for_each(|value| *value *= self.gain);
        let values = gaussians.zeroed(self.count);
        radial::evaluate(&self.centers, point, values);
        numbers(values)
    }
}

/// The points of the rows at these times, coordinate by coordinate.
pub(super) fn points_at(times: &[usize], read: impl Fn(usize, &mut Row)) -> Vec<Vec<f64>> {
    let (mut row, mut points) = (Row::default(), Vec::new());
    for &time in times {
        row.clear();
        read(time, &mut row);
        points.resize_with(row.point.len(), || Vec::with_capacity(times.len()));
        points.iter_mut().zip(&row.point).for_each(|(axis, &value)| axis.push(value));
    }
    points
}

impl Ridge {
    /// Learns the rows that `read` gives at these `times`, with up to so many `centers` of this `width`. Of
    /// the `penalties`, each on the Gaussians and on the linear terms, it takes the best, and tells its mean
    /// error.
    pub fn fit(
        times: &[usize],
        read: impl Fn(usize, &mut Row),
        (centers, width): (usize, f64),
        penalties: &[[f64; 2]],
    ) -> Option<(Self, f64)> {
        let times = thinned(times, ROWS);
        let count = centers.min(times.len() / ROWS_PER_CENTER) / LANES * LANES;
        let gaussians = match count {
            0 => Gaussians::default(),
            _ => Gaussians::new(points_at(&thinned(&times, CANDIDATES * count), &read), count, width),
        };
        let mut row = Row::default();
        read(*times.get(HELD_OUT)?, &mut row);
        let (unknowns, sides) = (count + row.linear.len(), row.targets.len());
        if unknowns == 0 {
            return None;
        }
        let mut visit = |times: &[usize], look: &mut dyn FnMut(&[&[f64]])| {
            for &time in times {
                row.clear();
                read(time, &mut row);
                gaussians.at(&mut row);
                look(&[&row.gaussians, &row.linear, &row.targets]);
            }
        };
        let (earlier, later) = times.split_at(times.len() - times.len() / HELD_OUT);
        let mut gram = Gram::of(unknowns + sides, |push| visit(earlier, push));
        let mut judges = Vec::new();
        visit(&thinned(later, JUDGES), &mut |parts| judges.push(parts.concat()));

        let solve = |gram: &Gram, [kernel, linear]: [f64; 2]| {
            gram.solve(
                &(0..unknowns).map(|k| if k < count { kernel } else { linear }).collect::<Vec<_>>(),
                &[],
            )
        };
        let judge = |&penalty: &[f64; 2]| {
            let weights = solve(&gram, penalty)?;
            let misses = judges.iter().flat_map(|row| {
                let (features, targets) = row.split_at(unknowns);
                weights
                    .chunks_exact(unknowns)
                    .zip(targets)
                    .map(|(weights, y)| (dot(weights, features) - y).abs())
            });
            Some((misses.sum::<f64>() / (judges.len() * sides) as f64, penalty))
        };
        let (error, penalty) = penalties.iter().filter_map(judge).min_by(|a, b| a.0.total_cmp(&b.0))?;
        gram.blend(1.0, 1.0, &Gram::of(unknowns + sides, |push| visit(later, push)));
        Some((Self { weights: solve(&gram, penalty)?, gaussians }, error))
    }

    /// Each target at a row, whose point is used up.
    pub fn predict<'a>(&'a self, row: &'a mut Row) -> impl Iterator<Item = f64> + 'a {
        let count = self.gaussians.at(row).len();
        let row = &*row;
        let rows = self.weights.chunks_exact(count + row.linear.len());
        rows.map(move |weights| dot(weights, &row.gaussians) + dot(&weights[count..], &row.linear))
    }
}
