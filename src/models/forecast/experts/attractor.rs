//! Kernel ridge regression on a delay embedding (Takens 1981), fed its own forecasts.
//!
//! Embeddings are ranked by forecasts from held-out origins: many on few rows, and then the better ones on more.
//! The forecast is the median of the best.

use super::{Ahead, Expert, feed_back};
use crate::linalg::Gram;
use crate::models::forecast::ridge::{Gaussians, HELD_OUT, Ridge, Row, points_at, thinned};
use crate::models::forecast::series::Series;
use crate::models::forecast::transform::range;
use crate::simd::LANES;
use crate::stats::median;

/// The values in an embedding, and the steps between them.
const EMBEDDINGS: [(usize, usize); 10] =
    [(2, 1), (4, 1), (8, 1), (16, 1), (6, 2), (12, 2), (6, 4), (14, 4), (5, 8), (10, 8)];
/// The kernel's widths, with the first for the first round, and the penalties.
const WIDTHS: [f64; 3] = [0.7, 0.35, 1.6];
const PENALTIES: [f64; 5] = [1e-10, 1e-7, 1e-5, 1e-3, 1e-1];
/// The rows of the first round, of the second or a lone member, and of several members.
const ROWS: [usize; 3] = [160, 320, 512];
/// The embeddings that go on to the second round, and the members.
const FINALISTS: usize = 4;
const MEMBERS: usize = 5;
/// There is a second round only if the series is nearly deterministic, so that less than this penalty is best.
const NOISY: f64 = 1e-2;
/// The held-out origins, and the steps forecast from each.
const TRIALS: (usize, usize) = (12, 60);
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
    penalty: f64,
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

    /// A member for each penalty, with a centre on each of so many `rows` from the first `steps`.
    fn fit(self, series: &Series, steps: usize, rows: usize, penalties: &[f64]) -> Vec<Member> {
        let (values, stride) = (&series.values[..steps], self.stride());
        let mut times = series.origins(self.span(), steps.saturating_sub(stride), 1);
        times = thinned(&times, rows.min(times.len()) / LANES * LANES);
        if times.is_empty() {
            return Vec::new();
        }
        let read = |time: usize, row: &mut Row| self.read(&values[..time], row);
        let gaussians = Gaussians::new(points_at(&times, read), times.len(), self.width);
        let (mut row, mut matrix) = (Row::default(), Vec::new());
        for &time in &times {
            row.clear();
            read(time, &mut row);
            matrix.extend_from_slice(gaussians.at(&mut row));
        }
        let changes =
            |step: usize| times.iter().map(|&time| values[time + step] - values[time - 1]).collect();
        let (gram, range) =
            (Gram::of_equations(&matrix, &(0..stride).map(changes).collect::<Vec<_>>()), range(values));
        let member = |&penalty: &f64| {
            let ridge = Ridge {
                gaussians: gaussians.clone(),
                weights: gram.solve(&vec![penalty; times.len()], &[])?,
            };
            Some(Member { embedding: self, penalty, ridge, range })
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

    /// The mean logarithm of its error from each origin, so that one lost path does not decide.
    fn loss(&self, values: &[f64], origins: &[usize], path: &mut [f64]) -> f64 {
        let loss = |&origin: &usize| {
            self.forecast(&values[..origin], path);
            (path.iter().zip(&values[origin..]).map(|(ours, truth)| (ours - truth).abs()).sum::<f64>() + 1e-9)
                .ln()
        };
        origins.iter().map(loss).sum()
    }
}

impl Attractor {
    pub fn fit(series: &Series, steps: usize) -> Option<Self> {
        let (cut, horizon) = (steps - steps / HELD_OUT, TRIALS.1.min(steps / 8).max(1));
        let origins = thinned(&series.origins(cut, steps - horizon, 1), TRIALS.0);
        let mut path = vec![0.0; horizon];
        let mut ranked = |embeddings: &[Embedding], rows: usize, penalties: &[f64]| {
            let members = embeddings.iter().flat_map(|embedding| embedding.fit(series, cut, rows, penalties));
            let mut losses: Vec<_> =
                members.map(|member| (member.loss(&series.values, &origins, &mut path), member)).collect();
            losses.sort_by(|a, b| a.0.total_cmp(&b.0));
            losses.into_iter().map(|(_, member)| (member.embedding, member.penalty)).collect::<Vec<_>>()
        };
        let embeddings = EMBEDDINGS.map(|(lags, spacing)| Embedding { lags, spacing, width: WIDTHS[0] });
        let embeddings: Vec<_> =
            embeddings.into_iter().filter(|embedding| 4 * embedding.span() <= cut).collect();
        let mut best = ranked(&embeddings, ROWS[0], &[PENALTIES[2], PENALTIES[4]]);
        // A season of the calendar comes from outside the system, and is what makes the series look deterministic.
        let is_driven =
            series.seasons.iter().any(|season| series.calendar.periods.contains(&season.period()));
        let is_noisy = best.first()?.1 > NOISY || is_driven;
        let (mut members, mut rows) = (1, ROWS[1]);
        if !is_noisy {
            best.retain(|(_, penalty)| *penalty < NOISY);
            let finalists = best.iter().take(FINALISTS);
            let variants =
                finalists.flat_map(|&(embedding, _)| WIDTHS.map(|width| Embedding { width, ..embedding }));
            best = ranked(&variants.collect::<Vec<_>>(), ROWS[1], &PENALTIES[..4]);
            (members, rows) = (MEMBERS, ROWS[2]);
        }
        let fit = |(embedding, penalty): &(Embedding, f64)| embedding.fit(series, steps, rows, &[*penalty]);
        Some(Self(best.iter().flat_map(fit).take(members).collect())).filter(|found| !found.0.is_empty())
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
