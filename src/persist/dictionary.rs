//! Centres and their coefficients, oldest first; and the quantizer, which has only centres.

use rmpv::Value;

use super::field::{COUNT, Field, NON_NEGATIVE, Range, SAMPLE};
use super::plain::{Plain, list, merged, numbers, plain, record, working};
use crate::data::Shape;
use crate::dictionary::{Dictionary, LAST_USED, LayoutMonitor, Quantizer, SIGNIFICANCE, Slot, Spec, Upkeep};
use crate::error::{Result, ensure};

/// Of the working state: the tree, and the counts that choose the layout.
const REVISION: u64 = 1;

/// A centre waits at least one sample between two uses; this leaves room for rounding.
const WAIT: Range = (0.5, COUNT.1);
/// The worth of a use starts at 1, and is scaled back far below this.
const WEIGHT: Range = (1.0, 1e60);

plain!(LayoutMonitor { samples, work, usual_work, rest, penalty, failed_at });

fn write_centers(dictionary: &Dictionary, slots: &[Slot]) -> Result<Value> {
    let tree = dictionary.tree_shape().map(|(positions, levels)| {
        record! { leaves: list(slots.iter().map(|slot| positions[slot.leaf].write())), levels: &levels }
    });
    record! {
        centers: numbers(slots.iter().flat_map(|&slot| dictionary.center(slot).coordinates())),
        working: working(REVISION, record! { monitor: &dictionary.monitor, tree: tree }),
    }
}

/// `tables` gives the coefficients and the notes of so many centres.
fn read_centers(
    record: Field,
    spec: Spec,
    tables: &dyn Fn(usize) -> Result<Vec<Vec<f64>>>,
) -> Result<Dictionary> {
    let (centers, len) = record.get("centers").within(SAMPLE).table(spec.shape.features)?;
    ensure!(spec.max_centers.is_none_or(|limit| len <= limit), "there are more centres than max_centers");
    let mut dictionary = Dictionary::from_rows(spec, &centers, &tables(len)?)?;
    record.working(REVISION, |working| {
        let monitor = working.get("monitor").read()?;
        if let Some(tree) = working.get("tree").present() {
            dictionary
                .arrange(&tree.get("leaves").read::<Vec<_>>()?, &tree.get("levels").read::<Vec<_>>()?)?;
        }
        dictionary.monitor = monitor;
        Ok(())
    })?;
    Ok(dictionary)
}

/// With `has_norms`, the one note of a centre is the length of its coefficients.
pub(super) fn write_dictionary(dictionary: &Dictionary, has_norms: bool) -> Result<Value> {
    let slots = dictionary.slots()?;
    let notes = |note| numbers(slots.iter().map(|&slot| dictionary.note(slot, note)));
    let eviction = dictionary.budget.as_ref().map(|budget| {
        record! {
            significance: notes(SIGNIFICANCE),
            last_used: notes(LAST_USED),
            samples: &budget.now,
            usual_wait: &budget.usual_wait,
            horizon: &budget.horizon,
            weight: &budget.weight,
        }
    });
    let rest = record! {
        coefficients: numbers(slots.iter().flat_map(|&slot| dictionary.coefficients(slot))),
        norms: has_norms.then(|| notes(0)),
        eviction: eviction,
    };
    merged(write_centers(dictionary, &slots), rest)
}

pub(super) fn read_dictionary(record: Field, spec: Spec, has_norms: bool) -> Result<Dictionary> {
    let eviction = record.get("eviction");
    let evicts = spec.upkeep != Upkeep::Manual && spec.max_centers.is_some();
    let now = if evicts { eviction.get("samples").within(COUNT).number()? } else { 0.0 };
    let width = spec.kernels.len() * spec.shape.outputs;

    let mut dictionary = read_centers(record, spec, &|len| {
        let mut tables = vec![record.get("coefficients").vector(len * width)?];
        if has_norms {
            tables.push(record.get("norms").within(NON_NEGATIVE).vector(len)?);
        }
        if evicts {
            tables.push(eviction.get("significance").within(NON_NEGATIVE).vector(len)?);
            tables.push(eviction.get("last_used").within((0.0, now - 1.0)).vector(len)?);
        }
        Ok(tables)
    })?;
    if let Some(budget) = &mut dictionary.budget {
        budget.now = now;
        budget.usual_wait = eviction.get("usual_wait").within(WAIT).number()?;
        budget.horizon = eviction.get("horizon").within((1.0, COUNT.1)).number()?;
        budget.weight = eviction.get("weight").within(WEIGHT).number()?;
    }
    Ok(dictionary)
}

impl Plain for Quantizer {
    fn write(&self) -> Result<Value> {
        let learned = self.dictionary.as_ref().map(|dictionary| {
            let width = record! { features: &dictionary.spec().shape.features };
            merged(width, write_centers(dictionary, &dictionary.slots()?))
        });
        record! { size: &self.size(), learned: learned }
    }

    fn read(record: Field) -> Result<Self> {
        let mut quantizer = Self::new(record.get("size").read()?)?;
        if let Some(learned) = record.get("learned").present() {
            let features = learned.get("features").read()?;
            Shape { features, outputs: 1 }.check()?;
            quantizer.dictionary = Some(read_centers(learned, Self::spec(features), &|_| Ok(Vec::new()))?);
        }
        Ok(quantizer)
    }
}
