//! Many inputs evaluated at once, eight to a vector, and then kept up to date edit by edit.
//!
//! Here each centre is loaded once for a whole tile of inputs, no sum crosses lanes, and tiles are
//! independent, so they can go to different threads. This serves `predict`, the blocks of `run`,
//! and held-out error.

use super::store::Closest;
use super::{COEFFICIENTS, Dictionary, Nearest, Slot};
use crate::batch::Shape;
use crate::error::{Result, filled};
use crate::kernel::{Form, Member, Pairs, squared_distances, with_forms};
use crate::simd::*;
use crate::threads;

/// Inputs in one piece of work.
pub(crate) const TILE: usize = 4 * LANES;

/// The fields of a block that follow its features: these two, then one sum for each output.
const SQUARED: usize = 0;
const PLACE: usize = 1;
const SUMS: usize = 2;

#[derive(Clone, Debug)]
pub(crate) struct Probes {
    data: Vec<Lanes>,
    shape: Shape,
    len: usize,
    /// Inputs before this one are spent, and no longer kept up to date.
    next: usize,
    /// Whether the nearest centres are kept too, which needs a flat dictionary.
    tracks_nearest: bool,
}

impl Probes {
    pub fn new(shape: Shape, capacity: usize, tracks_nearest: bool) -> Result<Self> {
        let data = filled(Lanes::ZERO, capacity.div_ceil(LANES) * (shape.features + SUMS + shape.outputs))?;
        Ok(Self { data, shape, len: 0, next: 0, tracks_nearest })
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.shape.features + SUMS + self.shape.outputs
    }

    /// Takes these rows as the inputs, and evaluates a flat dictionary at all of them.
    pub fn load(&mut self, dictionary: &Dictionary, rows: &[f64]) {
        let (features, stride, tracks_nearest) = (self.shape.features, self.stride(), self.tracks_nearest);
        (self.len, self.next) = (rows.len() / features, 0);
        let used = &mut self.data[..self.len.div_ceil(LANES) * stride];
        threads::for_each(used, TILE / LANES * stride, |tile, blocks| {
            let rows = rows[tile * TILE * features..].chunks(LANES * features);
            for (block, rows) in blocks.chunks_exact_mut(stride).zip(rows) {
                for (lane, row) in rows.chunks_exact(features).enumerate() {
                    block.iter_mut().zip(row).for_each(|(lanes, &value)| lanes.0[lane % LANES] = value);
                }
            }
            with_forms!(dictionary.bank, |forms| dispatch!(|simd, N| {
                dictionary.evaluate_tile::<_, N>(simd, forms, blocks, tracks_nearest);
            }));
        });
    }

    /// Replaces one input, or adds one at the end, with the prediction for it.
    pub fn set(&mut self, row: usize, x: &[f64], prediction: &[f64]) {
        let start = row / LANES * self.stride();
        let fields = x.iter().chain(&[0.0; SUMS]).chain(prediction);
        self.data[start..].iter_mut().zip(fields).for_each(|(lanes, &value)| lanes.0[row % LANES] = value);
        self.len = self.len.max(row + 1);
    }

    #[inline(always)]
    fn fields(&self, row: usize) -> &[Lanes] {
        &self.data[row / LANES * self.stride()..][self.shape.features..self.stride()]
    }

    #[inline(always)]
    pub fn prediction(&self, row: usize) -> impl Iterator<Item = f64> {
        self.fields(row)[SUMS..].iter().map(move |sums| sums.0[row % LANES])
    }

    /// Writes the predictions for all the inputs.
    pub fn read(&self, predictions: &mut [f64]) {
        let (stride, outputs) = (self.stride(), self.shape.outputs);
        for (block, rows) in self.data.chunks_exact(stride).zip(predictions.chunks_mut(LANES * outputs)) {
            for (output, sums) in block[stride - outputs..].iter().enumerate() {
                rows[output..].iter_mut().step_by(outputs).zip(sums.0).for_each(|(slot, sum)| *slot = sum);
            }
        }
    }

    /// Spends the next input: writes its prediction and returns its nearest centre.
    #[inline(always)]
    pub fn take(&mut self, prediction: &mut [f64]) -> Nearest {
        let row = self.next;
        self.next += 1;
        prediction.iter_mut().zip(self.prediction(row)).for_each(|(slot, value)| *slot = value);
        let (fields, lane) = (self.fields(row), row % LANES);
        Nearest {
            slot: Slot::flat(fields[PLACE].0[lane].to_bits() as usize),
            squared: fields[SQUARED].0[lane],
        }
    }

    /// Follows a change of `steps` in the coefficients of kernel `m` at `slot`. If that centre
    /// `is_new`, it may also be the nearest one now.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        dictionary: &Dictionary,
        (slot, m): (Slot, usize),
        is_new: bool,
        steps: impl Iterator<Item = f64> + Clone,
    ) {
        let (features, stride) = (self.shape.features, self.stride());
        let (center, form) = (dictionary.center(slot), &dictionary.bank.forms()[m]);
        let may_be_nearest = is_new && self.tracks_nearest;
        let live = &mut self.data[self.next / LANES * stride..self.len.div_ceil(LANES) * stride];
        dispatch!(|simd| {
            let mut live = live;
            while let Some((block, rest)) = live.split_at_mut_checked(stride) {
                let (inputs, fields) = block.split_at_mut(features);
                let mut pairs = Pairs::new(simd, features, center, [&*inputs]);
                let values = form.values(features, &mut pairs).0[0];
                for (sums, step) in fields[SUMS..].iter_mut().zip(steps.clone()) {
                    sums.store(values.mul_add(step, sums.load(simd)));
                }
                if may_be_nearest {
                    meet(fields, [pairs.squared], slot.index);
                }
                live = rest;
            }
        });
    }

    /// Follows the removal of the centre that was at `slot`, apart from its coefficients.
    pub(super) fn follow_removal(&mut self, dictionary: &Dictionary, slot: Slot, scratch: &mut Vec<f64>) {
        let (features, stride) = (self.shape.features, self.stride());
        for row in if self.tracks_nearest { self.next..self.len } else { 0..0 } {
            let (block, fields) = self.data[row / LANES * stride..].split_at_mut(features);
            let lane = row % LANES;
            let mut place = fields[PLACE].0[lane].to_bits() as usize;
            if place == slot.index {
                scratch.clear();
                scratch.extend(Member { block, lane }.coordinates());
                let nearest = dictionary.nearest(scratch);
                (place, fields[SQUARED].0[lane]) = (nearest.slot.index, nearest.squared);
            } else {
                place -= usize::from(place > slot.index);
            }
            fields[PLACE].0[lane] = f64::from_bits(place as u64);
        }
    }
}

/// Lets a block of inputs meet the centres from `first` on.
#[inline(always)]
fn meet<S: Simd, const G: usize, const N: usize>(
    fields: &mut [Lanes],
    squared: [Wide<S, N>; G],
    first: usize,
) {
    let simd = squared[0].0[0].simd;
    let mut closest =
        Closest { squared: fields[SQUARED].load(simd), place: fields[PLACE].load(simd).to_bits() };
    for g in 0..G {
        closest.meet_all(squared[g], first + g * N);
    }
    fields[SQUARED].store(closest.squared);
    fields[PLACE].store(f64x8::from_bits(closest.place));
}

impl Dictionary {
    /// Fills in the fields of a tile, taking two groups of `N` centres at a time.
    #[inline(always)]
    fn evaluate_tile<S: Simd, const N: usize>(
        &self,
        simd: S,
        forms: &[Form],
        tile: &mut [Lanes],
        tracks_nearest: bool,
    ) {
        let (Shape { features, outputs }, bucket) = (self.spec.shape, self.store.leaves[0].view());
        let stride = features + SUMS + outputs;
        for block in tile.chunks_exact_mut(stride) {
            block[features..].fill(Lanes::ZERO);
            block[features + SQUARED] = Lanes::INFINITY;
        }
        for number in 0..bucket.blocks {
            let [block] = bucket.centers(number);
            for lane in (0..LANES).step_by(2 * N) {
                let mut groups = [[Member { block, lane }; N]; 2];
                for (i, center) in groups.as_flattened_mut().iter_mut().enumerate() {
                    center.lane += i;
                }
                let mut rest = &mut *tile;
                while let Some((current, later)) = rest.split_at_mut_checked(stride) {
                    let (inputs, fields) = current.split_at_mut(features);
                    let squared = squared_distances(simd, features, &*inputs, groups);
                    if tracks_nearest {
                        meet(fields, squared, number * LANES + lane);
                    }
                    let mut low = Pairs::measured(&*inputs, groups[0], squared[0]);
                    let mut high = Pairs::measured(&*inputs, groups[1], squared[1]);
                    for (m, form) in forms.iter().enumerate() {
                        let values = [form.values(features, &mut low), form.values(features, &mut high)];
                        for (output, sum) in fields[SUMS..].iter_mut().enumerate() {
                            let column = bucket.column(COEFFICIENTS + m * outputs + output, number);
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
