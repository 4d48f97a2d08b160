//! `AutoFilter`: its stored rows, and the functions that it has learned.

use rmpv::Value;

use super::calibration::{read_scales, write_scales};
use super::field::{Field, NON_NEGATIVE, Range, SIZE};
use super::filter::{read_filter, read_weights, write_filter};
use super::plain::{list, merged, numbers, plain, record, working};
use super::rows::{read_rows, samples, write_rows};
use crate::data::{Ring, Sample, Shape};
use crate::error::{Result, ensure};
use crate::models::auto::*;

/// Of the working state: the members' recent errors, and when they are next rebuilt.
const REVISION: u64 = 1;

/// Mean squared errors stay well below overflow, and so do scaled inputs times a metric.
const SQUARE: Range = (0.0, 1e260);
const METRIC: Range = (0.0, 1e60);

const ENSEMBLES: [(&str, &[Role]); 4] =
    [("current", VETERANS), ("recent", SCOUTS), ("lasting", ELDERS), ("earlier", VETERANS)];

plain!(Records { table, age in SIZE, sharpness });
plain!(Record { fast in SQUARE, slow in SQUARE, peak in SQUARE });
plain!(Doubt { evidence in SIZE, onset, restarts, misfits });

/// What a member's filter sees, and what its output is added to. `docs/format.md` has the formulas.
fn form(role: &Role) -> &'static str {
    match role.kind {
        Kind::Linear => "linear",
        Kind::Autoregressive => "autoregressive",
        Kind::Differences => "differences",
        Kind::Level => "level",
        Kind::Kernel(bumps) if bumps.on_residual => "kernel on residual",
        Kind::Kernel(bumps) if bumps.is_panoramic => "kernel on change",
        Kind::Kernel(_) => "kernel",
    }
}

fn write_team(team: &Team, roles: &[Role]) -> Result<Value> {
    let members = team.members.iter().zip(roles).map(|(member, role)| {
        record! { form: form(role), metric: &member.metric, filter: write_filter(&member.filter) }
    });
    let resting: Vec<_> = team.members.iter().map(|member| member.is_resting).collect();
    record! {
        scales: write_scales(&team.scales),
        limits: &team.limits,
        target_ranges: numbers(team.ranges.iter().flatten().copied()),
        linear_fit: &team.linear_fit.values,
        samples: &team.experience,
        members: list(members),
        working: working(REVISION, record! { resting: &resting, passed_over: &team.passed_over }),
    }
}

/// `None` if the members are not of the forms that the `roles` now call for. Each keeps the
/// settings that it was saved with.
fn read_team(record: Field, roles: &[Role], shape: Shape) -> Result<Option<Team>> {
    let saved: Vec<_> = record.get("members").items()?.collect();
    if !saved
        .iter()
        .map(|member| member.get("form").text().ok())
        .eq(roles.iter().map(|role| Some(form(role))))
    {
        return Ok(None);
    }
    let read_working =
        |working: Field| Ok((working.get("resting").read()?, working.get("passed_over").read()?));
    let (resting, passed_over): (Vec<bool>, _) = record.working(REVISION, read_working)?.unwrap_or_default();
    let members = saved.iter().zip(roles).enumerate().map(|(index, (member, role))| {
        let inputs = Shape { features: role.inputs(shape.features, shape.outputs), ..shape };
        let widths = if let Kind::Kernel(_) = role.kind { shape.features } else { 0 };
        Ok(Member {
            filter: read_filter(member.get("filter"), inputs)?,
            metric: member.get("metric").within(METRIC).vector(widths)?,
            is_resting: resting.get(index) == Some(&true),
        })
    });
    Ok(Some(Team {
        scales: read_scales(record.get("scales"), shape)?,
        limits: record.get("limits").within(NON_NEGATIVE).vector(shape.features + shape.outputs)?,
        ranges: record.get("target_ranges").vector(2 * shape.outputs)?.as_chunks().0.to_vec(),
        linear_fit: read_weights(record.get("linear_fit"), shape)?,
        members: members.collect::<Result<_>>()?,
        experience: record.get("samples").read()?,
        passed_over,
        scratch: Default::default(),
    }))
}

pub(super) fn write_mixture(mixture: &Mixture) -> Result<Value> {
    let teams = [&mixture.veterans, &mixture.scouts, &mixture.elders, &mixture.shelf];
    let ensembles = teams.into_iter().zip(ENSEMBLES).filter_map(|(team, (name, roles))| {
        Some(merged(record! { name: name }, write_team(team.as_ref()?, roles)))
    });
    let state = record! {
        records: &mixture.records,
        is_shaken: &mixture.is_shaken,
        now: &mixture.now,
        since: &mixture.since,
        built: &mixture.built,
        due: &mixture.due,
        doubt: &mixture.doubt,
    };
    record! {
        rows: write_rows(&mixture.history, &samples(mixture.shape)),
        ensembles: list(ensembles),
        working: working(REVISION, state),
    }
}

pub(super) fn read_mixture(record: Field, shape: Shape) -> Result<Mixture> {
    let rows = read_rows(record.get("rows"), &samples(shape), Mixture::new(shape)?.capacity())?;
    let mut teams = [const { None }; ENSEMBLES.len()];
    let mut are_all_known = true;
    for ensemble in record.get("ensembles").items()? {
        let name = ensemble.get("name").text()?;
        let index = ENSEMBLES.iter().position(|&(known, _)| known == name);
        if let Some(index) = index {
            teams[index] = read_team(ensemble, ENSEMBLES[index].1, shape)?;
        }
        are_all_known &= index.is_some_and(|index| teams[index].is_some());
    }
    let resumed = record.working(REVISION, |working| resume(working, shape))?.filter(|_| are_all_known);
    let mut mixture = resumed.map_or_else(|| replay(&rows, shape), Ok)?;
    mixture.history = rows;
    let Mixture { veterans, scouts, elders, shelf, .. } = &mut mixture;
    for (place, team) in [veterans, scouts, elders, shelf].into_iter().zip(teams) {
        *place = team.or(place.take());
    }
    Ok(mixture)
}

fn resume(working: Field, shape: Shape) -> Result<Mixture> {
    let mut mixture = Mixture::new(shape)?;
    mixture.records = working.get("records").read()?;
    mixture.is_shaken = working.get("is_shaken").read()?;
    mixture.now = working.get("now").read()?;
    mixture.since = working.get("since").read()?;
    mixture.built = working.get("built").read()?;
    mixture.due = working.get("due").read()?;
    mixture.doubt = working.get("doubt").read()?;
    let fits = mixture.records.iter().all(|records| records.fits(ROLES, shape.outputs))
        && [mixture.since, mixture.built, mixture.now].is_sorted()
        && mixture.doubt.onset <= mixture.now;
    ensure!(fits, "the working state does not fit");
    Ok(mixture)
}

/// A mixture that has learned from these rows alone.
fn replay(rows: &Ring, shape: Shape) -> Result<Mixture> {
    let mut mixture = Mixture::new(shape)?;
    let mut prediction = vec![0.0; shape.outputs];
    for (x, y) in rows.rows().map(|row| row.split_at(shape.features)) {
        mixture.step(&mut Sample { x, y, prediction: &mut prediction })?;
    }
    Ok(mixture)
}
