//! The self-calibrating filters and `AutoFilter` of format 1.

use rmpv::{Value, ValueRef};

use super::{column, filter, floats, pair, tables, unwound, variant, widths};
use crate::error::{MAX_MAGNITUDE, Result, ensure};
use crate::persist::field::Field;
use crate::persist::plain::{merged, numbers, record};

/// The place of the member that was a Gaussian kernel filter on the target itself.
const KERNEL_MEMBER: usize = 6;
/// The rows that stand in for a team whose own were not kept.
const STAND_INS: usize = 600;

fn spreads(scales: Field) -> Result<Value> {
    record! { levels: column(scales.get("spreads"), "level"), deviations: column(scales.get("spreads"), "deviation") }
}

pub(super) fn calibration(saved: Field, shape: Field) -> Result<Value> {
    let (features, outputs) = widths(shape)?;
    let regime = |stage: Field, rows: &[f64]| {
        let scales = stage.get("scales");
        // The gain of a tiny column could overflow.
        let gains = floats(scales.get("gains"))?.into_iter().map(|gain| gain.clamp(f64::MIN, f64::MAX));
        // A filter had learned the window of its time before it began to count.
        let samples = stage.get("experience").read::<u64>()? + (rows.len() / (features + outputs)) as u64;
        let samples = samples.min(saved.get("watch").get("now").read()?);
        let rows = || tables(rows, &[("inputs", features), ("targets", outputs)]);
        // There were no fences, so none may now cut off what the filter predicts.
        let reaches = numbers((0..outputs).map(|_| MAX_MAGNITUDE));
        record! {
            history: merged(spreads(scales), record! { samples: &samples, sample: rows(), rows: rows(), reaches: reaches }),
            scales: merged(spreads(scales), record! { gains: numbers(gains) }),
            filter: filter(stage.get("filter")),
            samples: &samples,
        }
    };
    let window = unwound(saved.get("window"), features + outputs)?;
    ensure!(outputs <= window.len(), "the window must have a row");
    record! {
        current: regime(saved.get("stage"), &window),
        earlier: saved.get("shelf").present().map(|stage| regime(stage, &[])),
    }
}

/// The stored rows are kept. What a team knew of other inputs becomes rows too: its predictions there.
pub(super) fn ensemble(saved: Field, shape: Field) -> Result<Value> {
    let (features, outputs) = widths(shape)?;
    let width = features + outputs;
    let regime = |rows: Vec<f64>| {
        let targets = rows.chunks_exact(width).map(|row| &row[features..]);
        let before = targets.clone().take(1).chain(targets).take(rows.len() / width);
        let last_targets = record! { last_targets: numbers(before.flatten().copied()) };
        record! { rows: merged(tables(&rows, &[("inputs", features), ("targets", outputs)]), last_targets) }
    };
    let stored = unwound(saved.get("history"), width)?;
    ensure!(!stored.is_empty(), "the history must have a row");
    let team = |name| saved.get(name).present().map(|team| Team::read(team, features, outputs)).transpose();

    let mut current = team("veterans")?.map(|team| team.rows_beyond(&stored)).unwrap_or_default();
    current.extend(stored);
    let earlier = team("shelf")?.map(|team| team.stand_ins()).filter(|rows| !rows.is_empty());
    record! { current: regime(current), earlier: earlier.map(regime) }
}

/// One kernel filter of a team, on points `(x - level) × factor`.
struct Team {
    features: usize,
    levels: Vec<f64>,
    /// For a feature, its factor; for an output, its deviation.
    units: Vec<f64>,
    /// Each centre's point, its number, its coefficients and a note.
    centers: Vec<Vec<f64>>,
}

impl Team {
    fn read(team: Field, features: usize, outputs: usize) -> Result<Self> {
        let member = team.get("members").items()?.nth(KERNEL_MEMBER).ok_or_else(|| team.must_be("whole"))?;
        let spreads = |name| -> Result<Vec<f64>> {
            team.get("scales").get("spreads").items()?.map(|spread| spread.get(name).number()).collect()
        };
        let gains = floats(team.get("scales").get("gains"))?;
        let mut units: Vec<_> =
            gains.iter().zip(floats(member.get("metric"))?).map(|(gain, weight)| gain * weight).collect();
        units.extend(spreads("deviation")?.into_iter().skip(features));
        let levels = spreads("level")?;
        let state = pair(variant(member.get("filter"))?)?.1;
        let leaves = floats(state.get("basis").get("dictionary").get("leaves"))?;
        ensure!(levels.len() == features + outputs && units.len() == levels.len(), "a team is malformed");
        let is_resting = matches!(member.get("is_resting").value(), Some(ValueRef::Boolean(true)));
        let centers =
            leaves.chunks_exact(features + outputs + 2).filter(|_| !is_resting).map(Vec::from).collect();
        Ok(Self { features, levels, units, centers })
    }

    fn squared_distance(&self, a: &[f64], b: impl Iterator<Item = f64>) -> f64 {
        a[..self.features].iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
    }

    /// The inputs at this point, and the predictions there, if a row could hold them.
    fn row(&self, point: &[f64]) -> Vec<f64> {
        let mut row = self.levels.clone();
        for k in (0..self.features).filter(|&k| self.units[k] > 0.0) {
            row[k] += point[k] / self.units[k];
        }
        for center in &self.centers {
            let value = (-0.5 * self.squared_distance(center, point.iter().copied())).exp();
            (self.features..row.len()).for_each(|k| row[k] += self.units[k] * value * center[k + 1]);
        }
        if row.iter().all(|value| value.abs() <= MAX_MAGNITUDE) { row } else { Vec::new() }
    }

    /// A row at each centre that is over a kernel's width from all the `stored` rows.
    fn rows_beyond(&self, stored: &[f64]) -> Vec<f64> {
        let is_near = |center: &[f64], row: &[f64]| {
            let point =
                row.iter().zip(&self.levels).zip(&self.units).map(|((x, level), unit)| (x - level) * unit);
            self.squared_distance(center, point) <= 1.0
        };
        let is_beyond =
            |center: &&Vec<f64>| !stored.chunks_exact(self.levels.len()).any(|row| is_near(center, row));
        self.centers.iter().filter(is_beyond).flat_map(|center| self.row(center)).collect()
    }

    /// Rows at each centre in turn, moved by golden-ratio steps up to a quarter of the way to another.
    fn stand_ins(&self) -> Vec<f64> {
        let pairs = self.centers.iter().cycle().take(STAND_INS).enumerate().flat_map(|(index, center)| {
            let turn = (index as f64 * 0.618_033_988_749_895).fract() * self.centers.len() as f64;
            let ends = center.iter().zip(&self.centers[turn as usize]);
            self.row(&ends.map(|(from, to)| from + 0.25 * turn.fract() * (to - from)).collect::<Vec<_>>())
        });
        pairs.collect()
    }
}
