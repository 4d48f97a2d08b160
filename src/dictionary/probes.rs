//! Many inputs evaluated at once, eight to a vector, and then kept up to date edit by edit.
//!
//! Here each centre is loaded once for a whole tile of inputs, no sum crosses lanes, and tiles are
//! independent, so they can go to different threads. This serves the blocks of `run`, and
//! held-out error.

use super::bucket::COEFFICIENTS;
use super::expansion::Dictionary;
use super::store::{Nearest, Slot};
use super::tile::{PLACE, SPAN, SQUARED, SUMS, offer_nearest, read_sums, transpose};
use crate::data::{Shape, ordinary_errors};
use crate::error::Result;
use crate::kernel::{Form, Measure};
use crate::memory::filled;
use crate::simd::*;
use crate::threads;

/// Inputs in one piece of work.
pub(crate) const TILE: usize = 4 * LANES;

/// With this few centres their kernel values are kept, since a correction would cost as much as
/// the whole evaluation.
const FEW: usize = SPAN;

/// The distance to a nearest centre that was removed. Many inputs can lose theirs again and again, so
/// the search waits for an input's turn.
const LOST: f64 = -1.0;

#[derive(Clone, Debug)]
pub(crate) struct Probes {
    data: Vec<Lanes>,
    shape: Shape,
    len: usize,
    /// Inputs before this one are spent, and no longer kept up to date.
    next: usize,
    /// Whether the nearest centres are kept too, which needs a flat dictionary.
    tracks_nearest: bool,
    /// The vectors in a block.
    stride: usize,
    /// How many of the oldest centres have their kernel values kept.
    kept: usize,
}

impl Probes {
    /// Room for `capacity` inputs.
    pub fn new(shape: Shape, capacity: usize) -> Result<Self> {
        Self::with_room(shape, capacity, 0)
    }

    /// Room for a block of samples that a dictionary of one kernel is about to learn.
    pub fn for_learning(dictionary: &Dictionary, capacity: usize) -> Result<Self> {
        let kept = if dictionary.len() <= FEW { dictionary.len().next_multiple_of(LANES) } else { 0 };
        Ok(Self { tracks_nearest: true, ..Self::with_room(dictionary.spec.shape, capacity, kept)? })
    }

    fn with_room(shape: Shape, capacity: usize, kept: usize) -> Result<Self> {
        let stride = shape.features + SUMS + shape.outputs + kept;
        let data = filled(Lanes::ZERO, capacity.div_ceil(LANES) * stride)?;
        Ok(Self { data, shape, len: 0, next: 0, tracks_nearest: false, stride, kept: 0 })
    }

    /// Takes these rows as the inputs, and evaluates a flat dictionary at all of them.
    pub fn load(&mut self, dictionary: &Dictionary, rows: &[f64]) {
        let Self { shape: Shape { features, .. }, stride, tracks_nearest, .. } = *self;
        self.len = rows.len() / features;
        self.next = 0;
        let room = stride - features - SUMS - self.shape.outputs;
        self.kept = if dictionary.len() <= room { dictionary.len() } else { 0 };
        let used = &mut self.data[..self.len.div_ceil(LANES) * stride];
        threads::for_each(used, TILE / LANES * stride, |tile, blocks| {
            let rows = &rows[tile * TILE * features..];
            transpose(&rows[..rows.len().min(TILE * features)], features, blocks, stride);
            dictionary.evaluate_tile(blocks, stride, tracks_nearest);
        });
    }

    /// Replaces one input, or adds one at the end, with the prediction for it.
    pub fn set(&mut self, row: usize, x: &[f64], prediction: &[f64]) {
        let start = row / LANES * self.stride;
        let fields = x.iter().chain(&[0.0; SUMS]).chain(prediction);
        self.data[start..].iter_mut().zip(fields).for_each(|(lanes, &value)| lanes.0[row % LANES] = value);
        self.len = self.len.max(row + 1);
    }

    #[inline(always)]
    fn fields(&self, row: usize) -> &[Lanes] {
        &self.data[row / LANES * self.stride..][self.shape.features..self.stride]
    }

    #[inline(always)]
    pub fn prediction(&self, row: usize) -> impl Iterator<Item = f64> {
        self.fields(row)[SUMS..][..self.shape.outputs].iter().map(move |sums| sums.0[row % LANES])
    }

    /// Writes the predictions for all the inputs.
    pub fn read(&self, predictions: &mut [f64]) {
        read_sums(&self.data, self.shape, self.stride, predictions);
    }

    /// Spends the next input: writes its prediction and returns its nearest centre, if that is still known.
    #[inline(always)]
    pub fn take(&mut self, prediction: &mut [f64]) -> Option<Nearest> {
        let row = self.next;
        self.next += 1;
        let (fields, lane) = (self.fields(row), row % LANES);
        for (output, value) in prediction.iter_mut().enumerate() {
            *value = fields[SUMS + output].0[lane];
        }
        let squared = fields[SQUARED].0[lane];
        (squared != LOST)
            .then(|| Nearest { slot: Slot::flat(fields[PLACE].0[lane].to_bits() as usize), squared })
    }

    /// Takes the next inputs, with these `targets`, for as long as each merely adds `gain` times its error
    /// to a centre within `radius` whose kernel values are kept. Returns how many it took.
    ///
    /// That is nearly all that happens to a small dictionary, where the general step would cost more
    /// than the kernels do. Whatever is unusual is left to that step.
    #[inline(always)]
    pub fn merge_while_plain<S: Simd>(
        &mut self,
        simd: S,
        dictionary: &mut Dictionary,
        (radius, gain): (f64, f64),
        targets: &[f64],
        predictions: &mut [f64],
    ) -> usize {
        let Self { shape: Shape { features, outputs: 1 }, stride, next: first, kept: kept @ 1.., .. } = *self
        else {
            return 0;
        };
        let end = self.len.min(first + dictionary.samples_before_upkeep());
        if end == first {
            return 0;
        }
        let coefficients = &mut numbers_mut(dictionary.store.leaves[0].column_mut(COEFFICIENTS))[..kept];
        let (data, sums) = (&mut self.data[..self.len.div_ceil(LANES) * stride], features + SUMS);
        let (limit, ordinary) = (Nearest::surely_within(radius), ordinary_errors(gain));
        let mut taken = 0;
        for ((row, target), prediction) in (first..end).zip(targets).zip(predictions) {
            let (mut live, lane) = (&mut data[row / LANES * stride..], row % LANES);
            let fields = &live[features..][..=SUMS];
            let (squared, place) = (fields[SQUARED].0[lane], fields[PLACE].0[lane].to_bits() as usize);
            *prediction = fields[SUMS].0[lane];
            let error = target - *prediction;
            if !(squared < limit && place < kept && ordinary.contains(&error.abs())) {
                break;
            }
            coefficients[place] += gain * error;
            while let Some(block) = live.split_off_mut(..stride) {
                let values = block[sums + 1 + place].load(simd);
                add(&mut block[features..], values, [gain * error].into_iter());
            }
            taken += 1;
        }
        self.next += taken;
        dictionary.monitor.skip(taken);
        taken
    }

    /// Follows a change of `steps` in the coefficients at `slot`, in a dictionary of one kernel. If
    /// that centre `is_new`, it may also be the nearest one now.
    pub fn follow(
        &mut self,
        dictionary: &Dictionary,
        slot: Slot,
        is_new: bool,
        steps: impl Iterator<Item = f64> + Clone,
    ) {
        dispatch!(|simd| self.follow_with(
            simd,
            &dictionary.bank.forms()[0],
            dictionary,
            slot,
            is_new,
            steps
        ));
    }

    /// [`follow`](Self::follow), for a caller that has already chosen the level.
    #[inline(always)]
    pub fn follow_with<S: Simd>(
        &mut self,
        simd: S,
        form: &Form,
        dictionary: &Dictionary,
        slot: Slot,
        is_new: bool,
        steps: impl Iterator<Item = f64> + Clone,
    ) {
        let Self { shape: Shape { features, outputs }, stride, .. } = *self;
        let mut live = &mut self.data[self.next / LANES * stride..self.len.div_ceil(LANES) * stride];
        if slot.index < self.kept {
            while let Some(block) = live.split_off_mut(..stride) {
                let values = block[features + SUMS + outputs + slot.index].load(simd);
                add(&mut block[features..], values, steps.clone());
            }
            return;
        }
        let center = dictionary.center(slot);
        while let Some(block) = live.split_off_mut(..stride) {
            let (inputs, fields) = block.split_at_mut(features);
            add(fields, form.values(simd, features, center, &*inputs), steps.clone());
            if is_new && self.tracks_nearest {
                let squared = Measure::Squared.of(simd, features, center, [&*inputs]).0[0];
                offer_nearest(fields, squared, u64x8::splat(simd, slot.index as u64));
            }
        }
    }

    /// Follows the removal of the centre that was at `slot`, apart from its coefficients.
    pub(super) fn follow_removal(&mut self, slot: Slot) {
        self.kept = 0;
        for row in if self.tracks_nearest { self.next..self.len } else { 0..0 } {
            let fields = &mut self.data[row / LANES * self.stride + self.shape.features..];
            let lane = row % LANES;
            let place = fields[PLACE].0[lane].to_bits() as usize;
            if place == slot.index {
                fields[SQUARED].0[lane] = LOST;
            }
            fields[PLACE].0[lane] = f64::from_bits((place - usize::from(place > slot.index)) as u64);
        }
    }
}

/// Adds kernel `values` to the sums of a block, times each output's step.
#[inline(always)]
fn add<S: Simd>(fields: &mut [Lanes], values: f64x8<S>, steps: impl Iterator<Item = f64>) {
    for (output, step) in steps.enumerate() {
        let sums = &mut fields[SUMS + output];
        sums.store(values.mul_add(step, sums.load(values.simd)));
    }
}
