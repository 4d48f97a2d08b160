//! Members that were built together from the same rows, and share their scales.

use super::member::{Member, Scratch, View};
use super::relevance::{relevance, with_extent, with_width};
use super::roles::{Kind, Role};
use crate::data::{Sample, Shape};
use crate::error::Result;
use crate::filters::{Function, Weights};
use crate::stats::{Scales, Spread};

#[derive(Clone, Debug)]
pub(crate) struct Team {
    pub scales: Scales,
    /// For each column, the distance from its level beyond which a row is not learned from.
    pub limits: Vec<f64>,
    /// The least and the greatest value of each target that it has learned from.
    pub ranges: Vec<[f64; 2]>,
    pub linear_fit: Weights,
    pub members: Vec<Member>,
    /// The rows that it has learned from, and those that were beyond the limits.
    pub experience: u64,
    pub passed_over: u64,
    pub scratch: (Scratch, Vec<f64>),
}

impl Team {
    /// A team that has learned from `rows`, each the inputs and then the targets.
    pub fn new(roles: &[Role], shape: Shape, rows: &[&[f64]]) -> Result<Self> {
        let (spreads, limits) =
            (0..shape.features + shape.outputs).map(|column| measure(rows, column)).unzip();
        let (scales, linear_fit) = (Scales::standardising(spreads), Weights::zeros(shape)?);
        let ranges = vec![[f64::MAX, f64::MIN]; shape.outputs];
        let mut team = Self {
            scales,
            limits,
            ranges,
            linear_fit,
            members: Vec::new(),
            experience: 0,
            passed_over: 0,
            scratch: Default::default(),
        };

        let mut scaled = Vec::new();
        for (i, row) in rows.iter().enumerate() {
            let before = rows[i.saturating_sub(1)];
            if team.admits(*row) && team.admits(before) {
                team.widen(&row[shape.features..]);
                [row, before]
                    .into_iter()
                    .for_each(|row| team.scale(row.split_at(shape.features), &mut scaled));
            }
        }
        let (mut relevances, mut prediction) = ([None, None], vec![0.0; shape.outputs]);
        for role in roles {
            let pairs = scaled.chunks_exact(2 * team.limits.len());
            let samples: Vec<_> = pairs.map(|pair| split(pair, shape.features, &team.linear_fit)).collect();
            let metric = match role.kind {
                Kind::Kernel(bumps) if bumps.is_selective => {
                    let known = &mut relevances[usize::from(bumps.on_residual)];
                    let metric =
                        known.take().map_or_else(|| relevance(shape, bumps.on_residual, &samples), Ok)?;
                    with_width(known.insert(metric).clone(), bumps.width, &samples)
                }
                Kind::Kernel(bumps) if bumps.is_panoramic => {
                    with_extent(shape.features, bumps.width, &samples)
                }
                Kind::Kernel(bumps) => with_width(vec![1.0; shape.features], bumps.width, &samples),
                _ => Vec::new(),
            };
            let mut member = Member::new(role, shape, metric)?;
            for &(view, y) in &samples[samples.len().saturating_sub(memory(role))..] {
                member.step(role, view, y, &mut prediction, &mut team.scratch.0)?;
            }
            team.experience = samples.len() as u64;
            if let (true, Function::Linear(weights)) = (team.members.is_empty(), member.filter.function()) {
                team.linear_fit = weights.leading(shape.features);
            }
            team.members.push(member);
        }
        Ok(team)
    }

    fn admits<'a>(&self, row: impl IntoIterator<Item = &'a f64>) -> bool {
        let mut columns = row.into_iter().zip(&self.scales.spreads).zip(&self.limits);
        columns.all(|((value, spread), limit)| (value - spread.level).abs() <= *limit)
    }

    /// Whether every column has a very different spread in the `other` team's rows.
    pub fn is_unlike(&self, other: &Self) -> bool {
        let mut pairs = self.scales.spreads.iter().zip(&other.scales.spreads);
        pairs.all(|(a, b)| a.deviation.max(b.deviation) > 1.6 * a.deviation.min(b.deviation))
    }

    pub fn target_variances(&self) -> impl Iterator<Item = f64> {
        self.scales.spreads[self.linear_fit.features()..].iter().map(|spread| spread.deviation.powi(2))
    }

    pub fn finds_strange(&self, y: &[f64]) -> bool {
        self.scales.spreads[self.linear_fit.features()..]
            .iter()
            .zip(y)
            .any(|(spread, &y)| spread.is_strange(y))
    }

    /// For each output, the least mean squared error of a working kernel member on `rows`.
    pub fn least_errors(&self, roles: &[Role], rows: &[&[f64]]) -> Option<Vec<f64>> {
        let (features, outputs) = (self.linear_fit.features(), self.ranges.len());
        let inputs: Vec<_> = rows.iter().flat_map(|row| &row[..features]).copied().collect();
        let (mut least, is_kernel) =
            (vec![f64::MAX; outputs], |index: usize| matches!(roles[index].kind, Kind::Kernel(_)));
        let outcome = self.predict(roles, (&inputs, rows.first()?), is_kernel, |_, guesses| {
            for (output, least) in least.iter_mut().enumerate() {
                let errors = rows
                    .iter()
                    .zip(guesses.chunks_exact(outputs))
                    .map(|(row, guess)| row[features + output] - guess[output]);
                *least = least.min(errors.map(|error| error * error).sum::<f64>() / rows.len() as f64);
            }
        });
        outcome.ok().map(|()| least)
    }

    fn widen(&mut self, y: &[f64]) {
        self.ranges.iter_mut().zip(y).for_each(|([low, high], &y)| (*low, *high) = (low.min(y), high.max(y)));
    }

    /// Brings rows of predictions to the user's units. Those of a kernel member are kept near the
    /// targets that it has seen, because between sparse centres it can swing wildly.
    fn restore(&self, role: &Role, last: &[f64], predictions: &mut [f64]) {
        self.scales.restore(self.linear_fit.features(), predictions);
        if let Kind::Kernel(_) = role.kind {
            for (value, (&[low, high], &last)) in
                predictions.iter_mut().zip(self.ranges.iter().zip(last).cycle())
            {
                let (low, high) = (low.min(last), high.max(last));
                let margin = 0.05 * (high - low);
                *value = value.max(low - margin).min(high + margin);
            }
        }
    }

    fn scale(&self, (x, y): (&[f64], &[f64]), out: &mut Vec<f64>) {
        self.scales.push_inputs(x, out);
        out.extend(self.scales.targets(y));
    }

    /// Writes each working member's prediction in turn, in the user's units, and lets it learn.
    /// A member that fails comes to rest.
    pub fn step(&mut self, roles: &[Role], sample: &Sample, before: &[f64], predictions: &mut [f64]) {
        let (features, (mut scratch, mut pair)) = (sample.x.len(), std::mem::take(&mut self.scratch));
        let learns = self.admits(sample.x.iter().chain(sample.y)) && self.admits(before);
        let count = if learns { &mut self.experience } else { &mut self.passed_over };
        *count = count.saturating_add(1);
        pair.clear();
        self.scale((sample.x, sample.y), &mut pair);
        self.scale(before.split_at(features), &mut pair);
        let (view, y) = split(&pair, features, &self.linear_fit);

        for ((member, role), prediction) in
            self.members.iter_mut().zip(roles).zip(predictions.chunks_exact_mut(y.len()))
        {
            let outcome = match (member.is_resting, learns) {
                (true, _) => continue,
                (_, true) => member.step(role, view, y, prediction, &mut scratch),
                (_, false) => member.predict(role, [view].into_iter(), prediction, &mut scratch),
            };
            member.is_resting = outcome.is_err();
        }
        for (role, prediction) in roles.iter().zip(predictions.chunks_exact_mut(y.len())) {
            self.restore(role, &before[features..], prediction);
        }
        if learns {
            self.widen(sample.y);
        }
        self.scratch = (scratch, pair);
    }

    /// Hands `take` the number and the predictions of each working member that is `wanted`, for
    /// each row of inputs as the sample after `before`.
    pub fn predict(
        &self,
        roles: &[Role],
        (rows, before): (&[f64], &[f64]),
        wanted: impl Fn(usize) -> bool,
        mut take: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let (features, outputs) = (self.linear_fit.features(), self.ranges.len());
        let mut chosen =
            roles.iter().enumerate().filter(|&(index, _)| !self.members[index].is_resting && wanted(index));
        BUFFERS.with_borrow_mut(|(scratch, scaled, predictions)| {
            scaled.clear();
            self.scale(before.split_at(features), scaled);
            rows.chunks_exact(features).for_each(|x| self.scales.push_inputs(x, scaled));
            let (scaled_before, rows) = scaled.split_at(before.len());
            let views = rows.chunks_exact(features).map(|x| View {
                x,
                before: scaled_before,
                linear_fit: &self.linear_fit,
            });
            predictions.resize(views.len() * outputs, 0.0);
            chosen.try_for_each(|(index, role)| {
                self.members[index].predict(role, views.clone(), predictions, scratch)?;
                self.restore(role, &before[features..], predictions);
                take(index, predictions);
                Ok(())
            })
        })
    }
}

thread_local! {
    /// For predictions, which may not touch a team's own scratch space.
    static BUFFERS: std::cell::RefCell<(Scratch, Vec<f64>, Vec<f64>)> = Default::default();
}

/// A scaled row followed by the one before it, as a view and its targets.
fn split<'a>(pair: &'a [f64], features: usize, linear_fit: &'a Weights) -> (View<'a>, &'a [f64]) {
    let (row, before) = pair.split_at(pair.len() / 2);
    (View { x: &row[..features], before, linear_fit }, &row[features..])
}

/// How many rows can still matter to a role.
fn memory(role: &Role) -> usize {
    (3.0 / (1.0 - role.forgetting)) as usize
}

/// A column's spread, and a limit that shuts out one or two outliers but not spikes that recur.
fn measure(rows: &[&[f64]], column: usize) -> (Spread, f64) {
    let mut values: Vec<_> = rows.iter().map(|row| row[column]).collect();
    let spread = Spread::of(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - spread.level).abs());
    let third = *values.select_nth_unstable_by(rows.len().saturating_sub(3), f64::total_cmp).1;
    // A column that has been constant is ignored, so nothing in it can do harm.
    (spread, if spread.deviation > 0.0 { (3.0 * spread.tolerance()).max(2.1 * third) } else { f64::MAX })
}
