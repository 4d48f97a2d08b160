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

pub(crate) use member::Member;
pub(crate) use record::{Record, Records};
pub(crate) use review::Doubt;
pub(crate) use roles::{ELDERS, Kind, Role, SCOUTS, VETERANS};
pub(crate) use team::Team;

use crate::data::{Ring, Sample, Shape};
use crate::error::{MAX_MAGNITUDE, Result, require};

/// The roles are numbered: the veterans, the scouts, the elders, and then the last value.
const FIRST_ELDER: usize = VETERANS.len() + SCOUTS.len();
const LAST_VALUE: usize = FIRST_ELDER + ELDERS.len();
pub(crate) const ROLES: usize = LAST_VALUE + 1;
const LINE_UP: [(&[Role], usize); 3] = [(VETERANS, 0), (SCOUTS, VETERANS.len()), (ELDERS, FIRST_ELDER)];

#[derive(Clone, Debug)]
pub(crate) struct Mixture {
    pub shape: Shape,
    pub history: Ring,
    pub veterans: Option<Team>,
    pub scouts: Option<Team>,
    pub elders: Option<Team>,
    pub shelf: Option<Team>,
    /// The records on all samples, and on those that follow a shock. Then the members must
    /// extrapolate, and are good or bad at that whatever they are otherwise.
    pub records: [Records; 2],
    pub is_shaken: bool,
    pub now: u64,
    /// When the present regime began, when the veterans were last built, and when they are next.
    pub since: u64,
    pub built: u64,
    pub due: u64,
    pub doubt: Doubt,
    scratch: [Vec<f64>; 2],
}

/// Adds weighted predictions to `sums`, round and round. No member may take them out of range.
fn blend<'a>(terms: impl Iterator<Item = (&'a f64, &'a f64)>, sums: &mut [f64]) {
    for ((prediction, weight), i) in terms.zip((0..sums.len()).cycle()) {
        sums[i] +=
            if prediction.is_nan() { 0.0 } else { weight * prediction.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) };
    }
}

impl Mixture {
    /// Roughly the nanoseconds that one prediction takes.
    pub const PREDICTION_COST: usize = 500;

    pub fn new(shape: Shape) -> Result<Self> {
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
            history: Ring::new(columns),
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

    /// Roughly the nanoseconds that one step takes.
    pub fn cost(&self) -> usize {
        20_000 + self.shape.features.pow(2)
    }

    pub fn step(&mut self, sample: &mut Sample) -> Result<()> {
        let (capacity, outputs) = (self.capacity(), sample.y.len());
        self.history.reserve(capacity)?;
        sample.prediction.fill(0.0);
        let working = self.working();
        let Mixture {
            history,
            veterans,
            scouts,
            elders,
            records: [usual, shaken],
            is_shaken,
            scratch: [predictions, weights],
            ..
        } = self;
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
        self.now += 1;
        // Without memory for a new team, the old one carries on.
        let _ = self.review();
        Ok(())
    }

    /// The rows kept to rebuild from.
    pub fn capacity(&self) -> usize {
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
