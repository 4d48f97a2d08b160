//! `AutoFilter`: linear and kernel filters, mixed by their recent error.
//!
//! The *veterans* learn from everything since the last lasting change. As those rows grow they are
//! rebuilt from them, with better scales and widths. The *scouts* are rebuilt all the time from the
//! latest rows alone. When short memories keep beating long ones, the stream has changed, in
//! whatever way, and the veterans start again from there. The most experienced earlier team waits on a shelf, and the
//! *elders* carry on through every change.

mod member;
mod record;
mod relevance;
mod review;
mod roles;
mod team;

use record::Records;
use review::Doubt;
use roles::{ELDERS, Role, SCOUTS, VETERANS};
use serde::{Deserialize, Serialize};
use team::Team;

use crate::batch::{Sample, Shape};
use crate::dictionary::Spec;
use crate::error::{MAX_MAGNITUDE, Result, require};
use crate::filters::{Family, Filter, Function, Recent, State, parameters};

parameters! {
    /// A filter that needs no tuning: the last value, linear filters and kernel trackers, mixed by
    /// their recent error, in bounded time and memory. It takes up to 1000 features.
    ///
    /// ```
    /// let mut model = rkaf::Config::new(rkaf::filters::Auto {}).build()?;
    /// for step in 0..500 {
    ///     let x = 300.0 + (step as f64).sin();
    ///     model.update(&[x], (x - 300.0).powi(2))?;
    /// }
    /// assert!((model.predict_one(&[300.5])? - 0.25).abs() < 1e-3);
    /// # Ok::<(), rkaf::Error>(())
    /// ```
    Auto {}
}

/// The roles are numbered: the veterans, the scouts, the elders, and then the last value.
const FIRST_ELDER: usize = VETERANS.len() + SCOUTS.len();
const LAST_VALUE: usize = FIRST_ELDER + ELDERS.len();
const ROLES: usize = LAST_VALUE + 1;
const LINE_UP: [(&[Role], usize); 3] = [(VETERANS, 0), (SCOUTS, VETERANS.len()), (ELDERS, FIRST_ELDER)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mixture {
    shape: Shape,
    history: Recent,
    veterans: Option<Team>,
    scouts: Option<Team>,
    elders: Option<Team>,
    shelf: Option<Team>,
    /// The records on all samples, and on those that follow a shock. Then the members must
    /// extrapolate, and are good or bad at that whatever they are otherwise.
    records: [Records; 2],
    is_shaken: bool,
    now: u64,
    /// When the present regime began, when the veterans were last built, and when they are next.
    since: u64,
    built: u64,
    due: u64,
    doubt: Doubt,
    #[serde(skip)]
    scratch: [Vec<f64>; 2],
}

impl Filter for Auto {
    type State = Mixture;
    const FAMILY: Family = Family::Kernelless;

    fn check(&self, _: Option<usize>) -> Result<()> {
        Ok(())
    }

    fn step(&self, mixture: &mut Mixture, sample: &mut Sample) -> Result<()> {
        let (capacity, outputs) = (mixture.capacity(), sample.y.len());
        mixture.history.reserve(capacity)?;
        sample.prediction.fill(0.0);
        let working = mixture.working();
        let Mixture {
            history,
            veterans,
            scouts,
            elders,
            records: [usual, shaken],
            is_shaken,
            scratch: [predictions, weights],
            ..
        } = mixture;
        if let Some(before) = history.rows().next_back() {
            predictions.resize(ROLES * outputs, 0.0);
            weights.resize(ROLES * outputs, 0.0);
            if *is_shaken { &*shaken } else { &*usual }.weigh(&working, weights);
            for (team, (roles, first)) in [&mut *veterans, scouts, elders].into_iter().zip(LINE_UP) {
                team.iter_mut()
                    .for_each(|team| team.step(roles, sample, before, &mut predictions[first * outputs..]));
            }
            predictions[LAST_VALUE * outputs..].copy_from_slice(&before[sample.x.len()..]);
            blend(predictions.iter().zip(&*weights), sample.prediction);

            if *is_shaken {
                shaken.add(predictions, sample.y, &working);
            }
            *is_shaken = usual.is_shock(sample.errors(), &working)
                || veterans.as_ref().is_some_and(|team| team.finds_strange(sample.y));
            usual.add(predictions, sample.y, &working);
        }
        history.push(capacity, &[sample.x, sample.y]);
        mixture.now += 1;
        // Without memory for a new team, the old one carries on.
        let _ = mixture.review();
        Ok(())
    }
}

/// Adds weighted predictions to `sums`, round and round. No member may take them out of range.
fn blend<'a>(terms: impl Iterator<Item = (&'a f64, &'a f64)>, sums: &mut [f64]) {
    for ((prediction, weight), i) in terms.zip((0..sums.len()).cycle()) {
        sums[i] +=
            if prediction.is_nan() { 0.0 } else { weight * prediction.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) };
    }
}

impl Mixture {
    /// The rows kept to rebuild from.
    fn capacity(&self) -> usize {
        ((1 << 17) / (self.shape.features + self.shape.outputs)).clamp(256, 2048)
    }

    /// The teams at work, each with its roles and the number of the first.
    fn teams(&self) -> impl Iterator<Item = (&Team, &'static [Role], usize)> {
        let teams = [&self.veterans, &self.scouts, &self.elders].into_iter().zip(LINE_UP);
        teams.filter_map(|(team, (roles, first))| Some((team.as_ref()?, roles, first)))
    }

    fn working(&self) -> [bool; ROLES] {
        let mut working = std::array::from_fn(|role| role == LAST_VALUE);
        for (team, _, first) in self.teams() {
            working[first..]
                .iter_mut()
                .zip(&team.members)
                .for_each(|(is_working, member)| *is_working = !member.is_resting);
        }
        working
    }

    /// Each role's name, and its weight averaged over the outputs.
    pub fn weights(&self) -> Vec<(&'static str, f64)> {
        let (outputs, names) =
            (self.shape.outputs, LINE_UP.into_iter().flat_map(|(roles, _)| roles).map(|role| role.name));
        let mut weights = vec![0.0; ROLES * outputs];
        self.records[usize::from(self.is_shaken)].weigh(&self.working(), &mut weights);
        names
            .chain(["last value"])
            .zip(weights.chunks_exact(outputs).map(|row| row.iter().sum::<f64>() / outputs as f64))
            .collect()
    }

    pub fn has_shape(&self, shape: Shape) -> bool {
        self.shape == shape
    }

    /// Predicts at each of the `rows`, as the sample after `before`: inputs and then targets. By
    /// default that is the last one learned.
    pub fn predict(&self, rows: &[f64], before: Option<&[f64]>, predictions: &mut [f64]) -> Result<()> {
        let Shape { features, outputs } = self.shape;
        predictions.fill(0.0);
        let Some(before) = before.or(self.history.rows().next_back()) else { return Ok(()) };
        let mut weights = vec![0.0; ROLES * outputs];
        self.records[usize::from(self.is_shaken)].weigh(&self.working(), &mut weights);
        let weights = |role: usize| &weights[role * outputs..][..outputs];
        blend(
            before[features..].iter().zip(weights(LAST_VALUE)).cycle().take(predictions.len()),
            predictions,
        );
        for (team, roles, first) in self.teams() {
            let counts = |index: usize| weights(first + index).iter().any(|&weight| weight > 0.0);
            team.predict(roles, (rows, before), counts, |index, part| {
                blend(part.iter().zip(weights(first + index).iter().cycle()), predictions);
            })?;
        }
        Ok(())
    }
}

impl State for Mixture {
    fn new(Spec { shape, .. }: Spec) -> Result<Self> {
        let columns = shape.features + shape.outputs;
        require(
            shape.features.max(shape.outputs) <= 1000,
            "AutoFilter's features and outputs",
            "at most 1000",
            shape.features.max(shape.outputs),
        )?;
        // Shocks are few, so their records are trusted less.
        let records = [3, 1].map(|sharpness| Records::new(ROLES, shape.outputs, sharpness));
        let (veterans, scouts, elders, shelf, scratch) = Default::default();
        Ok(Self {
            shape,
            history: Recent::new(columns),
            veterans,
            scouts,
            elders,
            shelf,
            records,
            is_shaken: false,
            now: 0,
            since: 0,
            built: 0,
            due: 2,
            doubt: Doubt::default(),
            scratch,
        })
    }

    fn function(&self) -> Function<'_> {
        Function::Mixture(self)
    }

    fn is_whole(&self) -> bool {
        self.history.fits(self.shape.features + self.shape.outputs, self.capacity())
            && self.teams().all(|(team, roles, _)| team.fits(roles, self.shape))
            && self.shelf.iter().all(|team| team.fits(VETERANS, self.shape))
            && self.records.iter().all(|records| records.fits(ROLES, self.shape.outputs))
            && [self.since, self.built, self.now, 1 << 62].is_sorted()
            && self.doubt.onset <= self.now
    }

    fn cost(&self) -> usize {
        20_000 + self.shape.features.pow(2)
    }
}
