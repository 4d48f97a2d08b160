//! Filters that change at most one centre for each sample: the KLMS family.
//!
//! Each is only a [`Rule`]. That is what lets `run` work in blocks: a block of samples is
//! evaluated against the dictionary as it stood, in tiles and on several threads, and those values
//! are then corrected for each edit made inside the block. The result is exact.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Family, Filter, rows_in_a_piece};
use crate::batch::{Batch, Sample, stopped};
use crate::dictionary::{Dictionary, Nearest, Probes, TILE};
use crate::error::Result;
use crate::simd::LANES;

/// What to do with a sample. The number multiplies the error.
pub(crate) enum Move {
    Skip,
    /// Add to the coefficient of the nearest centre.
    Merge(f64),
    /// Make the sample a centre.
    Append(f64),
}

/// What a rule may look at.
pub(crate) struct Evidence<'a> {
    pub dictionary: &'a Dictionary,
    pub sample: &'a Sample<'a>,
    pub nearest: Nearest,
}

pub(crate) trait Rule: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync {
    fn check(&self) -> Result<()>;
    fn decide(&self, evidence: &Evidence) -> Move;
}

/// Whether a sample joins its nearest centre. The default size is half the kernel's width.
#[inline(always)]
pub(super) fn is_quantized(size: Option<f64>, dictionary: &Dictionary, nearest: Nearest) -> bool {
    nearest.distance() <= size.unwrap_or_else(|| 0.5 * dictionary.spec().width())
}

impl<R: Rule> Filter for R {
    type State = Dictionary;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, _: Option<usize>) -> Result<()> {
        Rule::check(self)
    }

    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        let nearest = dictionary.scan(sample.x, sample.prediction);
        apply(self, dictionary, sample, nearest, None)
    }

    fn step_probed(
        &self,
        dictionary: &mut Dictionary,
        sample: &mut Sample,
        probes: &mut Probes,
    ) -> Result<bool> {
        let nearest = dictionary.scan(sample.x, sample.prediction);
        apply(self, dictionary, sample, nearest, Some(probes)).map(|()| true)
    }

    fn advance(&self, dictionary: &mut Dictionary, batch: &mut Batch) -> Result<usize> {
        let piece = rows_in_a_piece(dictionary.cost());
        if dictionary.is_tree() || batch.len() < LANES {
            return batch.step_through(piece, |sample| self.step(dictionary, sample));
        }
        let (block, features) = (block_size(dictionary).min(batch.len()), batch.shape.features);
        let (mut probes, rows) =
            (Probes::new(batch.shape, block, true)?, piece.next_multiple_of(block).min(batch.len()));
        for start in (0..rows).step_by(block) {
            let end = rows.min(start + block);
            probes.load(dictionary, &batch.x[start * features..end * features]);
            for row in start..end {
                let sample = batch.sample(row);
                let nearest = probes.take(sample.prediction);
                if let Err(error) = apply(self, dictionary, &sample, nearest, Some(&mut probes)) {
                    return stopped(row, error);
                }
                if dictionary.is_tree() {
                    return Ok(row + 1);
                }
            }
        }
        Ok(rows)
    }

    fn is_parallel(&self, dictionary: &Dictionary) -> bool {
        let block = block_size(dictionary);
        !dictionary.is_tree() && block > TILE && block * dictionary.cost() > 10_000
    }
}

/// Corrections cost half a block for each sample, on one thread, so blocks grow with the
/// dictionary. They stay short enough to interrupt.
fn block_size(dictionary: &Dictionary) -> usize {
    let wanted = (dictionary.len() / 24).next_power_of_two().clamp(2 * LANES, 1024);
    wanted.min((20_000_000 / dictionary.cost()).next_power_of_two().max(2 * TILE))
}

#[inline(always)]
fn apply(
    rule: &impl Rule,
    dictionary: &mut Dictionary,
    sample: &Sample,
    nearest: Nearest,
    mut probes: Option<&mut Probes>,
) -> Result<()> {
    let mut added = None;
    match rule.decide(&Evidence { dictionary, sample, nearest }) {
        Move::Skip => sample.check(0.0)?,
        Move::Merge(gain) => {
            dictionary.add((nearest.slot, 0), false, sample.steps(gain)?, probes.as_deref_mut())
        }
        Move::Append(gain) => {
            let steps = sample.steps(gain)?;
            let slot = *added.insert(dictionary.push(sample.x, nearest)?);
            dictionary.add((slot, 0), true, steps, probes.as_deref_mut());
        }
    }
    dictionary.tidy(sample.x, nearest, added, probes);
    Ok(())
}
