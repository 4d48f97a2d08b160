//! Filters that change at most one centre for each sample: the KLMS family.
//!
//! Each is only a [`Rule`]. That is what lets `run` work in blocks: a block of samples is
//! evaluated against the dictionary as it stood, in tiles and on several threads, and those values
//! are then corrected for each edit made inside the block. The result is exact.

use super::{Family, Filter, rows_in_a_piece};
use crate::data::{Batch, Sample, Steps, stopped};
use crate::dictionary::{Dictionary, Nearest, Probes, Slot, Spec, TILE};
use crate::error::Result;
use crate::kernel::{Form, with_forms};
use crate::simd::*;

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
    pub x: &'a [f64],
    /// The length of the vector of errors.
    pub error: f64,
    pub nearest: Nearest,
}

/// QKLMS's rule: a sample within `size` of its nearest centre joins it, and any other is appended.
#[derive(Clone, Copy)]
pub(crate) struct Quantization {
    pub size: f64,
    pub gain: f64,
}

impl Quantization {
    #[inline(always)]
    pub fn decide(self, nearest: Nearest) -> Move {
        if nearest.is_within(self.size) { Move::Merge(self.gain) } else { Move::Append(self.gain) }
    }
}

/// The vector loops take a `dyn Rule`, so that they are compiled once for all the rules.
pub(crate) trait Rule: Send + Sync {
    fn check(&self) -> Result<()>;
    fn decide(&self, evidence: &Evidence) -> Move;

    /// The rule, if it is no more than this. That spares a call, which a tiny dictionary would feel.
    fn as_quantization(&self, _spec: &Spec) -> Option<Quantization> {
        None
    }

    /// See [`Filter::resolved`].
    fn resolved(&self, _spec: &Spec) -> Self
    where
        Self: Clone,
    {
        self.clone()
    }
}

/// A rule, ready for the loops.
#[derive(Clone, Copy)]
struct Decider<'a> {
    rule: &'a dyn Rule,
    quantization: Option<Quantization>,
}

impl<'a> Decider<'a> {
    #[inline(always)]
    fn new(rule: &'a dyn Rule, dictionary: &Dictionary) -> Self {
        Self { rule, quantization: rule.as_quantization(dictionary.spec()) }
    }

    #[inline(always)]
    fn decide(self, dictionary: &Dictionary, sample: &Sample, nearest: Nearest) -> Move {
        match self.quantization {
            Some(quantization) => quantization.decide(nearest),
            None => {
                self.rule.decide(&Evidence { dictionary, x: sample.x, error: sample.error_norm(), nearest })
            }
        }
    }
}

/// The distance within which a sample joins a centre. By default it is half the kernel's width.
#[inline(always)]
pub(super) fn quantization_size(size: Option<f64>, spec: &Spec) -> f64 {
    size.unwrap_or_else(|| 0.5 * spec.width())
}

/// Whether a sample joins its nearest centre.
#[inline(always)]
pub(super) fn is_quantized(size: Option<f64>, dictionary: &Dictionary, nearest: Nearest) -> bool {
    nearest.is_within(quantization_size(size, dictionary.spec()))
}

impl<R: Rule + Clone + PartialEq> Filter for R {
    type State = Dictionary;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, _: Option<usize>) -> Result<()> {
        Rule::check(self)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Rule::resolved(self, spec)
    }

    #[inline(always)]
    fn step(&self, dictionary: &mut Dictionary, sample: &mut Sample) -> Result<()> {
        step(Decider::new(self, dictionary), dictionary, sample, None)
    }

    fn step_probed(
        &self,
        dictionary: &mut Dictionary,
        sample: &mut Sample,
        probes: &mut Probes,
    ) -> Result<bool> {
        step(Decider::new(self, dictionary), dictionary, sample, Some(probes)).map(|()| true)
    }

    fn advance(&self, dictionary: &mut Dictionary, batch: &mut Batch) -> Result<usize> {
        advance(self, dictionary, batch)
    }

    fn is_parallel(&self, dictionary: &Dictionary) -> bool {
        let block = block_size(dictionary);
        !dictionary.is_tree() && block > TILE && block * dictionary.cost() > 10_000
    }
}

#[inline(always)]
fn step(
    rule: Decider,
    dictionary: &mut Dictionary,
    sample: &mut Sample,
    probes: Option<&mut Probes>,
) -> Result<()> {
    let nearest = dictionary.scan(sample.x, sample.prediction);
    apply(rule, dictionary, sample, nearest, probes, Probes::follow)
}

fn advance(rule: &dyn Rule, dictionary: &mut Dictionary, batch: &mut Batch) -> Result<usize> {
    let rule = Decider::new(rule, dictionary);
    let piece = rows_in_a_piece(dictionary.cost());
    if dictionary.is_tree() || batch.len() < LANES {
        return batch.step_through(piece, |sample| step(rule, dictionary, sample, None));
    }
    let block = block_size(dictionary).min(batch.len());
    let mut probes = Probes::for_learning(dictionary, block)?;
    let mut batch = batch.rows(0..piece.next_multiple_of(block).min(batch.len()));
    let bank = dictionary.bank().clone();
    dispatch!(|simd| with_forms!(bank, |forms| {
        run_blocks(simd, rule, &forms[0], dictionary, &mut batch, block, &mut probes)
    }))
}

/// Corrections cost half a block for each sample, on one thread, so blocks grow with the
/// dictionary. They stay short enough to interrupt.
fn block_size(dictionary: &Dictionary) -> usize {
    let wanted = (dictionary.len() / 24).next_power_of_two().clamp(TILE, 1024);
    wanted.min((20_000_000 / dictionary.cost()).next_power_of_two().max(2 * TILE))
}

#[inline(always)]
fn run_blocks<S: Simd>(
    simd: S,
    rule: Decider,
    form: &Form,
    dictionary: &mut Dictionary,
    batch: &mut Batch,
    block: usize,
    probes: &mut Probes,
) -> Result<usize> {
    let (rows, features) = (batch.len(), batch.shape.features);
    for start in (0..rows).step_by(block) {
        let end = rows.min(start + block);
        probes.load(dictionary, &batch.x[start * features..end * features]);
        let mut row = start;
        while row < end {
            if let Some(Quantization { size, gain }) = rule.quantization {
                let (targets, predictions) = (&batch.y[row..end], &mut batch.predictions[row..end]);
                row += probes.merge_while_plain(simd, dictionary, (size, gain), targets, predictions);
                if row == end {
                    break;
                }
            }
            let outcome = batch.sample(row).specialised(
                #[inline(always)]
                |sample| {
                    let nearest = probes
                        .take(sample.prediction)
                        .unwrap_or_else(|| out_of_line(|| dictionary.search(sample.x)));
                    apply(
                        rule,
                        dictionary,
                        sample,
                        nearest,
                        Some(probes),
                        #[inline(always)]
                        |probes, dictionary, slot, is_new, steps| {
                            probes.follow_with(simd, form, dictionary, slot, is_new, steps);
                        },
                    )
                },
            );
            if let Err(error) = outcome {
                return stopped(row, error);
            }
            row += 1;
            if dictionary.is_tree() {
                return Ok(row);
            }
        }
    }
    Ok(rows)
}

/// Makes the rule's move, and lets `follow` bring any `probes` up to date with it.
#[inline(always)]
fn apply<'a>(
    rule: Decider,
    dictionary: &mut Dictionary,
    sample: &'a Sample,
    nearest: Nearest,
    mut probes: Option<&mut Probes>,
    follow: impl FnOnce(&mut Probes, &Dictionary, Slot, bool, Steps<'a>),
) -> Result<()> {
    let (steps, added) = match rule.decide(dictionary, sample, nearest) {
        Move::Skip => (sample.check().map(|()| None)?, None),
        Move::Merge(gain) => (Some(sample.steps(gain)?), None),
        Move::Append(gain) => (Some(sample.steps(gain)?), Some(dictionary.push(sample.x, nearest)?)),
    };
    let slot = added.unwrap_or(nearest.slot);
    if let Some(steps) = steps.clone() {
        dictionary.add(slot, 0, steps);
    }
    let mut eviction = dictionary.record_use(nearest, added);
    // A centre that goes as it came need not be followed either way.
    if let Some(eviction) = eviction.as_mut().filter(|eviction| added == Some(eviction.slot)) {
        eviction.is_followed = false;
    } else if let (Some(steps), Some(probes)) = (steps, &mut probes) {
        follow(probes, dictionary, slot, added.is_some(), steps);
    }
    dictionary.tidy_after(sample.x, added, eviction, probes);
    Ok(())
}
