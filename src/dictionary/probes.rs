//! Many inputs evaluated at once, eight to a vector, and then kept up to date edit by edit.
//!
//! Here each centre is loaded once for a whole tile of inputs, no sum crosses lanes, and tiles are
//! independent, so they can go to different threads. This serves `predict`, the blocks of `run`,
//! and held-out error.

use super::bucket::COEFFICIENTS;
use super::expansion::Dictionary;
use super::store::{Nearest, Slot};
use crate::data::Shape;
use crate::error::Result;
use crate::kernel::{Form, Measure, Member, with_forms};
use crate::memory::filled;
use crate::simd::*;
use crate::threads;

/// Inputs in one piece of work.
pub(crate) const TILE: usize = 4 * LANES;

/// With this few centres their kernel values are kept, since a correction would cost as much as
/// the whole evaluation.
const FEW: usize = 64;

/// The fields of a block that follow its features: these two, one sum for each output, and then
/// any kernel values that are kept.
const SQUARED: usize = 0;
const PLACE: usize = 1;
const SUMS: usize = 2;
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
        self.kept = dictionary.len().min(stride - features - SUMS - self.shape.outputs);
        let used = &mut self.data[..self.len.div_ceil(LANES) * stride];
        threads::for_each(used, TILE / LANES * stride, |tile, blocks| {
            let rows = rows[tile * TILE * features..].chunks(LANES * features);
            for (block, rows) in blocks.chunks_exact_mut(stride).zip(rows) {
                for (lane, row) in rows.chunks_exact(features).enumerate() {
                    block.iter_mut().zip(row).for_each(|(lanes, &value)| lanes.0[lane % LANES] = value);
                }
            }
            dispatch!(|simd, N| with_forms!(dictionary.bank, |forms| {
                dictionary.evaluate_tile::<_, N>(simd, forms, blocks, stride, tracks_nearest);
            }));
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
        let (stride, outputs) = (self.stride, self.shape.outputs);
        for (block, rows) in self.data.chunks_exact(stride).zip(predictions.chunks_mut(LANES * outputs)) {
            for (output, sums) in block[self.shape.features + SUMS..][..outputs].iter().enumerate() {
                rows[output..].iter_mut().step_by(outputs).zip(sums.0).for_each(|(slot, sum)| *slot = sum);
            }
        }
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
                update_nearest(fields, Measure::Squared.of(simd, features, center, [[&*inputs]]), slot.index);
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

/// Updates the nearest centres of a block of inputs, given its distances to those from `first` on.
#[inline(always)]
fn update_nearest<S: Simd, const G: usize, const N: usize>(
    fields: &mut [Lanes],
    squared: [Wide<S, N>; G],
    first: usize,
) {
    let simd = squared[0].0[0].simd;
    let (mut least, mut place) = (fields[SQUARED].load(simd), fields[PLACE].load(simd).to_bits());
    for i in 0..G * N {
        let squared = squared[i / N].0[i % N];
        place = squared.simd_lt(least).select(u64x8::splat(simd, (first + i) as u64), place);
        least = least.min(squared);
    }
    fields[SQUARED].store(least);
    fields[PLACE].store(f64x8::from_bits(place));
}

impl Dictionary {
    /// Fills in the fields of a tile, taking two groups of `N` centres at a time.
    #[inline(always)]
    fn evaluate_tile<S: Simd, const N: usize>(
        &self,
        simd: S,
        forms: &[Form],
        tile: &mut [Lanes],
        stride: usize,
        tracks_nearest: bool,
    ) {
        let Shape { features, outputs } = self.spec.shape;
        let bucket = &self.store.leaves[0];
        for block in tile.chunks_exact_mut(stride) {
            block[features + SUMS..][..outputs].fill(Lanes::ZERO);
            block[features + SQUARED] = Lanes::INFINITY;
        }
        let needs_distances =
            tracks_nearest || forms.iter().any(|form| matches!(form.measure, Measure::Squared));
        for (number, block) in bucket.blocks().enumerate() {
            for lane in (0..LANES).step_by(2 * N) {
                let mut groups = [[Member { block, lane }; N]; 2];
                for (i, center) in groups.as_flattened_mut().iter_mut().enumerate() {
                    center.lane += i;
                }
                let mut rest = &mut *tile;
                while let Some((current, later)) = rest.split_at_mut_checked(stride) {
                    let (inputs, fields) = current.split_at_mut(features);
                    let squared = if needs_distances {
                        Measure::Squared.of(simd, features, &*inputs, groups)
                    } else {
                        [Wide::splat(simd, 0.0); 2]
                    };
                    if tracks_nearest {
                        update_nearest(fields, squared, number * LANES + lane);
                    }
                    let mut other = squared;
                    for (m, form) in forms.iter().enumerate() {
                        let is_plain = matches!(form.measure, Measure::Squared);
                        if !is_plain && !form.shares_measure {
                            other = form.measure.of(simd, features, &*inputs, groups);
                        }
                        let [low, high] = if is_plain { squared } else { other };
                        let values = [form.profile.of(low), form.profile.of(high)];
                        let (sums, kept) = fields[SUMS..].split_at_mut(outputs);
                        if let Some(kept) =
                            kept.get_mut(number * LANES + lane..).filter(|kept| kept.len() >= 2 * N)
                        {
                            values[0].store(kept);
                            values[1].store(&mut kept[N..]);
                        }
                        for (output, sum) in sums.iter_mut().enumerate() {
                            let column = bucket.column_from(COEFFICIENTS + m * outputs + output, number);
                            let mut total = sum.load(simd);
                            for i in 0..2 * N {
                                total =
                                    values[i / N].0[i % N].mul_add(column[0].0[(lane + i) % LANES], total);
                            }
                            sum.store(total);
                        }
                    }
                    rest = later;
                }
            }
        }
    }
}
