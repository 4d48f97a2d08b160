//! Kernel ridge regression on a delay embedding (Takens 1981), fed its own forecasts.
//!
//! Embeddings are ranked by forecasts from held-out origins: many on few rows, and then the better ones on
//! more. The forecast is the median of the best.

use std::cell::LazyCell;

use super::{Ahead, Expert, feed_back};
use crate::linalg::Gram;
use crate::models::forecast::ridge::{Gaussians, HELD_OUT, Ridge, Row, points_at, thinned};
use crate::models::forecast::series::Series;
use crate::models::forecast::transform::range;
use crate::models::radial;
use crate::simd::LANES;
use crate::stats::median;

/// The values in an embedding, and the steps between them.
const EMBEDDINGS: [(usize, usize); 10] =
    [(2, 1), (4, 1), (8, 1), (16, 1), (6, 2), (12, 2), (6, 4), (14, 4), (5, 8), (10, 8)];
/// The kernel's widths, with the first for the first round, and the penalties of an interpolation.
const WIDTHS: [f64; 3] = [0.7, 0.35, 1.6];
const PENALTIES: [f64; 5] = [1e-10, 1e-7, 1e-5, 1e-3, 1e-1];
/// The rows of an interpolation in the first round, in the second, and for the members.
const ROWS: [usize; 3] = [160, 320, 512];
/// The members of a long series have up to this many. Each is then drawn from so many, to give rare states a
/// share.
const MOST_ROWS: usize = 1024;
const CANDIDATES: usize = 4;
/// A regression has a centre for so many of those rows, and these penalties.
const ROWS_PER_CENTER: usize = 2;
const SMOOTHING: [[f64; 2]; 3] = [[1e-10, 1e-8], [1e-7, 1e-6], [1e-4, 1e-4]];
/// The embeddings that go on to the second round, and the members.
const FINALISTS: usize = 4;
const MEMBERS: usize = 7;
/// The first round tells whether a series is nearly deterministic, so that less than this penalty is best.
const NOISY: f64 = 1e-2;
/// The fewest and the most held-out origins. So many steps are forecast from each, and checked after every so
/// many.
const ORIGINS: (usize, usize) = (16, 64);
const LENGTH: usize = 96;
const CHECKED: usize = 12;
/// A search is worth its time if, on one of these embeddings and with so many centres, a kernel brings a linear
/// model's error down to this share, one spacing ahead.
const PROBES: [(usize, usize); 3] = [(4, 1), (8, 2), (6, 8)];
const PROBE_CENTERS: usize = 48;
const NONLINEAR: f64 = 0.9;
/// A forecast stays within this share of the range beyond it.
const MARGIN: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
struct Embedding {
    lags: usize,
    spacing: usize,
    width: f64,
}

#[derive(Clone, Debug)]
struct Member {
    embedding: Embedding,
    /// That of an interpolation; `None` for a regression.
    penalty: Option<f64>,
    ridge: Ridge,
    range: [f64; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Attractor(Vec<Member>);

impl Embedding {
    fn span(self) -> usize {
        (self.lags - 1) * self.spacing + 1
    }

    /// The steps that are forecast at once.
    fn stride(self) -> usize {
        self.spacing.div_ceil(2)
    }

    fn read(self, past: &[f64], row: &mut Row) {
        row.point.extend(past.iter().rev().step_by(self.spacing).take(self.lags));
    }

    /// A member for each of the `penalties`, from the first `steps`. An interpolation has a centre on each of
    /// so many `rows`, which suits exact values. A regression averages the noise over all rows.
    fn fit(self, series: &Series, steps: usize, rows: usize, penalties: &[Option<f64>]) -> Vec<Member> {
        let (values, stride) = (&series.values[..steps], self.stride());
        let all = series.origins(self.span(), steps.saturating_sub(stride), 1);
        let count = rows.min(all.len()) / LANES * LANES;
        if count == 0 {
            return Vec::new();
        }
        let read = |time: usize, row: &mut Row| {
            self.read(&values[..time], row);
            row.targets.extend(values[time..][..stride].iter().map(|value| value - values[time - 1]));
        };
        let equations = LazyCell::new(|| {
            let mut times = thinned(&all, if all.len() > MOST_ROWS { CANDIDATES * count } else { count });
            if times.len() > count {
                times = radial::spread_out(&points_at(&times, read), count)
                    .iter()
                    .map(|&place| times[place])
                    .collect();
            }
            let gaussians = Gaussians::new(points_at(&times, read), times.len(), self.width);
            let (mut row, mut matrix, mut sides) = (Row::default(), Vec::new(), vec![Vec::new(); stride]);
            for &time in &times {
                row.clear();
                read(time, &mut row);
                matrix.extend_from_slice(gaussians.at(&mut row));
                sides.iter_mut().zip(&row.targets).for_each(|(side, &target)| side.push(target));
            }
            (gaussians, Gram::of_equations(&matrix, &sides))
        });
        let member = |&penalty: &Option<f64>| {
            let ridge = match penalty {
                Some(penalty) => {
                    let (gaussians, gram) = &*equations;
                    Ridge { gaussians: gaussians.clone(), weights: gram.solve(&vec![penalty; count], &[])? }
                }
                None => Ridge::fit(&all, read, (rows / ROWS_PER_CENTER, self.width), &SMOOTHING)?.0,
            };
            Some(Member { embedding: self, penalty, ridge, range: range(values) })
        };
        penalties.iter().filter_map(member).collect()
    }
}

impl Member {
    fn forecast(&self, past: &[f64], path: &mut [f64]) {
        let (mut row, [low, high]) = (Row::default(), self.range);
        let margin = MARGIN * (high - low);
        feed_back(&past[past.len() - self.embedding.span()..], path, |values, _| {
            row.clear();
            self.embedding.read(values, &mut row);
            let last = values[values.len() - 1];
            let [low, high] = [(low - margin).min(last), (high + margin).max(last)];
            values.extend(self.ridge.predict(&mut row).map(|change| (last + change).clamp(low, high)));
        });
    }

    /// The sum of the logarithms of its errors up to each check, so that one lost path does not decide.
    fn loss(&self, values: &[f64], origins: &[usize], path: &mut [f64]) -> f64 {
        let loss = |&origin: &usize| {
            self.forecast(&values[..origin], path);
            let mut sum = 1e-9;
            let sums = path.iter().zip(&values[origin..]).map(|(ours, truth)| {
                sum += (ours - truth).abs();
                sum
            });
            sums.skip(CHECKED - 1).step_by(CHECKED).map(f64::ln).sum::<f64>()
        };
        origins.iter().map(loss).sum()
    }
}

/// Whether a series' next values depend on its last ones in a way that no linear model with seasons follows.
pub(super) fn is_nonlinear(series: &Series) -> bool {
    let (_, adjusted) = series.signal(series.len()).decompose(&series.seasons);
    PROBES.into_iter().any(|(lags, spacing)| {
        let embedding = Embedding { lags, spacing, width: WIDTHS[0] };
        let times = series.origins(embedding.span(), series.len() - spacing, spacing);
        let read = |time: usize, row: &mut Row| {
            embedding.read(&series.values[..time], row);
            row.linear.extend(row.point.iter().chain(&[1.0]));
            let target = time + spacing - 1;
            row.linear.extend([time - 1, target].map(|time| series.values[time] - adjusted[time]));
            row.targets.push(series.values[target]);
        };
        let error =
            |centers| Ridge::fit(&times, read, (centers, embedding.width), &SMOOTHING).map(|fit| fit.1);
        error(PROBE_CENTERS).zip(error(0)).is_some_and(|(kernel, linear)| kernel < NONLINEAR * linear)
    })
}

impl Attractor {
    pub fn fit(series: &Series, steps: usize) -> Option<Self> {
        let (cut, horizon) = (steps - steps / HELD_OUT, LENGTH.min(steps / 8).max(1));
        let origins =
            thinned(&series.origins(cut, steps - horizon, 1), (steps / LENGTH).clamp(ORIGINS.0, ORIGINS.1));
        let mut path = vec![0.0; horizon];
        let mut ranked = |embeddings: &[Embedding], rows: usize, penalties: &[Option<f64>]| {
            let members = embeddings.iter().flat_map(|embedding| embedding.fit(series, cut, rows, penalties));
            let mut losses: Vec<_> =
                members.map(|member| (member.loss(&series.values, &origins, &mut path), member)).collect();
            losses.sort_by(|a, b| a.0.total_cmp(&b.0));
            losses.into_iter().map(|(_, member)| (member.embedding, member.penalty)).collect::<Vec<_>>()
        };
        let embeddings = EMBEDDINGS.map(|(lags, spacing)| Embedding { lags, spacing, width: WIDTHS[0] });
        let embeddings: Vec<_> =
            embeddings.into_iter().filter(|embedding| 4 * embedding.span() <= cut).collect();
        let mut best = ranked(&embeddings, ROWS[0], &[Some(PENALTIES[2]), Some(PENALTIES[4])]);
        let is_exact = best.first()?.1 < Some(NOISY);
        // A regression differs from an interpolation only where there are more rows than that takes.
        let mut penalties: Vec<_> = PENALTIES[..4].iter().filter(|_| is_exact).copied().map(Some).collect();
        penalties.extend((!is_exact || cut > MOST_ROWS).then_some(None));
        let finalists =
            best.iter().filter(|(_, penalty)| (*penalty < Some(NOISY)) == is_exact).take(FINALISTS);
        let variants =
            finalists.flat_map(|&(embedding, _)| WIDTHS.map(|width| Embedding { width, ..embedding }));
        best = ranked(&variants.collect::<Vec<_>>(), ROWS[1], &penalties);
        let rows = (steps / 3).clamp(ROWS[2], MOST_ROWS);
        let fit =
            |(embedding, penalty): &(Embedding, Option<f64>)| embedding.fit(series, steps, rows, &[*penalty]);
        Some(Self(best.iter().flat_map(fit).take(MEMBERS).collect())).filter(|found| !found.0.is_empty())
    }
}

impl Expert for Attractor {
    fn forecast(&self, series: &Series, origin: usize, _: Ahead, path: &mut [f64]) {
        let mut paths = vec![0.0; self.0.len() * path.len()];
        for (member, path) in self.0.iter().zip(paths.chunks_exact_mut(path.len())) {
            member.forecast(&series.values[..origin], path);
        }
        let (steps, mut values) = (path.len(), Vec::new());
        for (step, value) in path.iter_mut().enumerate() {
            values.clear();
            values.extend(paths[step..].iter().step_by(steps));
            *value = median(&mut values);
        }
    }
}
