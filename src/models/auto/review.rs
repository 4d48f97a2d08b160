//! When the teams are rebuilt, replaced and rested.

use super::Mixture;
use super::record::Record;
use super::roles::{ELDERS, Kind, Role, SCOUTS, VETERANS};
use super::team::Team;
use crate::error::Result;
use crate::memory::check_allocation;

/// Rows between two reviews, and rows that the scouts are built from.
const REVIEW: u64 = 64;
const SCOUTED: u64 = 128;
/// The latest rows on which the shelved team is tried.
const TRIAL: usize = 32;
/// A change of scale that outlasts this many reviews is more than a lull or a burst.
const PATIENCE: u8 = 5;

/// The case that the veterans are out of date.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Doubt {
    pub evidence: f64,
    /// When the evidence began to mount, which is soon after the change.
    pub onset: u64,
    /// How many times in a row they have soon had to start again.
    pub restarts: u8,
    /// At how many reviews in a row their scales have not suited the latest rows.
    pub misfits: u8,
}

fn is_veteran(role: usize) -> bool {
    role < VETERANS.len()
}

impl Mixture {
    /// Called after every sample.
    pub(super) fn review(&mut self) -> Result<()> {
        self.gather_doubt();
        if self.now == self.due {
            self.rebuild_veterans()?;
        }
        if self.are_elders_due() {
            let was_working = self.working();
            self.elders = Some(self.build(ELDERS, self.now)?);
            self.wake(was_working);
        }
        if !self.now.is_multiple_of(REVIEW) || self.now < SCOUTED {
            return Ok(());
        }
        self.doubt.misfits = if self.is_misfit() { self.doubt.misfits.saturating_add(1) } else { 0 };
        if self.is_shelf_better() {
            self.bring_back_shelf();
        } else if self.doubt.misfits >= PATIENCE {
            self.doubt.onset = self.now.saturating_sub(u64::from(PATIENCE) * REVIEW);
            self.start_again()?;
        } else if self.has_changed() {
            self.start_again()?;
        } else if self.is_outgrown() {
            self.rebuild_veterans()?;
        } else {
            self.rest_losers();
        }
        let was_working = self.working();
        self.scouts = Some(self.build(SCOUTS, SCOUTED)?);
        self.wake(was_working);
        Ok(())
    }

    fn build(&self, roles: &[Role], rows: u64) -> Result<Team> {
        let rows: Vec<_> =
            self.history.rows().skip(self.history.len().saturating_sub(rows as usize)).collect();
        check_allocation(64 * rows.len() * (self.shape.features + self.shape.outputs))?;
        Team::new(roles, self.shape, &rows)
    }

    /// Roles that have come back to work start far enough behind the best to have no weight.
    fn wake(&mut self, was_working: [bool; super::ROLES]) {
        self.records
            .iter_mut()
            .for_each(|records| records.pardon(|role| !was_working[role], &was_working, 4.0));
    }

    fn rebuild_veterans(&mut self) -> Result<Option<Team>> {
        // Often at first, when it is cheap and the scales are poor; and not once the history is full.
        let rows = self.now - self.since;
        let next = match rows {
            ..32 => (rows + 1).max(3 * rows / 2).min(32),
            32..512 => 2 * rows,
            _ => 4 * rows,
        };
        self.due =
            if rows < self.capacity() as u64 { self.since + next.min(self.capacity() as u64) } else { 0 };
        let (team, was_working) = (self.build(VETERANS, rows)?, self.working());
        self.wake(was_working);
        self.built = self.now;
        Ok(self.veterans.replace(team))
    }

    /// As the history doubles; and as soon as an excursion has outlasted an outlier, so that they
    /// learn the rest of it. That is rationed, since rebuilding costs a step for each row.
    fn are_elders_due(&self) -> bool {
        let is_young = self.now.is_power_of_two() && (8..=self.capacity() as u64).contains(&self.now);
        is_young
            || self
                .elders
                .as_ref()
                .is_some_and(|team| team.passed_over >= 3 + self.history.len() as u64 / 256)
    }

    /// How the best of the veterans with long memories compares with the best of all.
    fn staleness(&self, field: fn(&Record) -> f64) -> f64 {
        let working = self.working();
        let remembers = |role: usize| is_veteran(role) && VETERANS[role].forgetting > 0.999 && working[role];
        self.records[0].compare(|role| working[role], remembers, field).recip()
    }

    fn gather_doubt(&mut self) {
        // The best of many looks a little better by chance.
        let evidence = self.doubt.evidence + (self.staleness(|record| record.fast) - 1.25).min(1.0);
        self.doubt.evidence = evidence.max(0.0);
        if evidence <= 0.0 {
            self.doubt.onset = self.now;
        }
    }

    /// Whether the veterans' scales do not suit the latest rows. That is no matter while the errors
    /// are tiny even for those rows.
    fn is_misfit(&self) -> bool {
        let (Some(veterans), Some(scouts)) = (&self.veterans, &self.scouts) else { return false };
        let tiny: Vec<_> = scouts.target_variances().map(|variance| 1e-4 * variance).collect();
        veterans.is_unlike(scouts) && self.records[0].is_beaten_by(&tiny, &self.working())
    }

    fn has_changed(&self) -> bool {
        let needed = 80.0 * 2f64.powi(self.doubt.restarts.into());
        self.doubt.evidence > needed && self.staleness(|record| record.slow) > 1.1
    }

    /// Whether the veterans keep meeting rows beyond their limits. One outlier in a series is in
    /// as many rows as there are lags.
    fn is_outgrown(&self) -> bool {
        let has_waited = self.now - self.built >= (self.now - self.since).min(self.capacity() as u64) / 4;
        has_waited
            && self
                .veterans
                .as_ref()
                .is_some_and(|team| team.passed_over > 2 * self.shape.features as u64 + 8)
    }

    fn start_again(&mut self) -> Result<()> {
        // In a stream that never stops changing, starting again does no good, so it gets rarer.
        let is_soon = self.doubt.onset.saturating_sub(self.since) < 3 * (self.now - self.doubt.onset);
        self.doubt.restarts = if is_soon { self.doubt.restarts.min(4) + 1 } else { 0 };
        self.since = self.doubt.onset.min(self.now - REVIEW);
        self.built = self.now;
        let earlier = self.rebuild_veterans()?;
        self.change_veterans(earlier);
        Ok(())
    }

    fn is_shelf_better(&self) -> bool {
        let rows: Vec<_> = self.history.rows().skip(self.history.len().saturating_sub(TRIAL)).collect();
        let errors = self.shelf.as_ref().and_then(|shelf| shelf.least_errors(VETERANS, &rows));
        errors.is_some_and(|errors| self.records[0].is_beaten_by(&errors, &self.working()))
    }

    fn bring_back_shelf(&mut self) {
        let earlier = std::mem::replace(&mut self.veterans, self.shelf.take());
        (self.since, self.built, self.due) = (self.now - TRIAL as u64, self.now, 0);
        self.change_veterans(earlier);
    }

    /// Shelves the `earlier` veterans if they are the most experienced, and judges the new afresh.
    fn change_veterans(&mut self, earlier: Option<Team>) {
        let experience =
            |team: &Option<Team>| team.as_ref().map_or(0, |team| team.experience.min(self.capacity() as u64));
        if experience(&earlier) >= experience(&self.shelf) {
            self.shelf = earlier;
        }
        let working = self.working();
        self.records[0].pardon(is_veteran, &working, 1.0);
        self.records[0].rejuvenate();
        self.doubt = Doubt { evidence: 0.0, onset: self.now, misfits: 0, ..self.doubt };
    }

    /// Kernel members that are far behind stop costing time, until the veterans are next rebuilt.
    /// The small tracker never rests, and all wake now and then, in case the stream has drifted
    /// their way.
    fn rest_losers(&mut self) {
        let (working, age) = (self.working(), (self.now - self.built) / REVIEW);
        let Some(team) = &mut self.veterans else { return };
        for (index, (member, role)) in team.members.iter_mut().zip(VETERANS).enumerate() {
            let lag = |field: fn(&Record) -> f64| {
                self.records[0].compare(|role| role == index, |role| working[role], field)
            };
            let is_losing = lag(|record| record.slow).min(lag(|record| record.fast)) > 2.5;
            let may_rest = matches!(role.kind, Kind::Kernel(_)) && role.forgetting > 0.999 && age % 256 >= 4;
            member.is_resting = may_rest && (member.is_resting || is_losing);
        }
        self.wake(working);
    }
}
