//! A flat dictionary evaluated at blocks of eight inputs.
//!
//! As in a scan, measures go to a small buffer, from which each kernel works. One loop for both would
//! need more registers than AVX2 has.

use super::bucket::COEFFICIENTS;
use super::distances::at_least;
use super::expansion::Dictionary;
use super::scan::{BUFFERS, ScanBuffers, measured};
use super::totals::Totals;
use crate::data::Shape;
use crate::kernel::{Measure, Member, Profile};
use crate::simd::*;

/// The fields of a block that follow its features: the squared distance to the nearest centre, that
/// centre's place, one sum for each output, and then any kernel values that are kept.
pub(super) const SQUARED: usize = 0;
pub(super) const PLACE: usize = 1;
pub(super) const SUMS: usize = 2;

/// Centres taken at a time: whole groups on every level, and few enough for the nearest cache.
pub(super) const SPAN: usize = 12 * LANES;

/// Writes `rows` as the features of `blocks`. Spare lanes keep what they hold.
pub(super) fn transpose(mut rows: &[f64], features: usize, mut blocks: &mut [Lanes], stride: usize) {
    while let Some(whole) = rows.split_off(..LANES * features) {
        let rows: [_; LANES] = std::array::from_fn(|lane| &whole[lane * features..][..features]);
        for (k, lanes) in blocks[..features].iter_mut().enumerate() {
            lanes.0 = std::array::from_fn(|lane| rows[lane][k]);
        }
        blocks = &mut blocks[stride..];
    }
    for lane in 0..LANES {
        let Some(row) = rows.split_off(..features) else { break };
        blocks.iter_mut().zip(row).for_each(|(lanes, &value)| lanes.0[lane] = value);
    }
}

/// Writes the sums of the leading inputs of `blocks`, row by row.
pub(super) fn read_sums(blocks: &[Lanes], shape: Shape, stride: usize, predictions: &mut [f64]) {
    let Shape { features, outputs } = shape;
    for (row, prediction) in predictions.chunks_exact_mut(outputs).enumerate() {
        let sums = &blocks[row / LANES * stride + features + SUMS..];
        prediction.iter_mut().zip(sums).for_each(|(value, sums)| *value = sums.0[row % LANES]);
    }
}

impl Dictionary {
    /// Fills in the fields of a tile. Kernel values can be kept only for one kernel and one [`SPAN`].
    pub(super) fn evaluate_tile(&self, tile: &mut [Lanes], stride: usize, tracks_nearest: bool) {
        let Shape { features, outputs } = self.spec.shape;
        let mut rest = &mut *tile;
        while let Some(block) = rest.split_off_mut(..stride) {
            (block[features + SQUARED], block[features + SUMS]) = (Lanes::INFINITY, Lanes::ZERO);
            // Apart, so that one output needs no call to `memset`.
            if outputs > 1 {
                block[features + SUMS..][1..outputs].fill(Lanes::ZERO);
            }
        }
        BUFFERS.with_borrow_mut(|buffers| {
            dispatch!(|simd, N| {
                for first in (0..self.len()).step_by(SPAN) {
                    let mut rest = &mut *tile;
                    while let Some(block) = rest.split_off_mut(..stride) {
                        self.evaluate_span::<_, N, { points_at_once(N) }>(
                            simd,
                            first,
                            block,
                            tracks_nearest,
                            buffers,
                        );
                    }
                }
            })
        });
    }

    /// Counts the span of centres from `first` on into the fields of one block.
    #[inline(always)]
    fn evaluate_span<S: Simd, const N: usize, const M: usize>(
        &self,
        simd: S,
        first: usize,
        block: &mut [Lanes],
        tracks_nearest: bool,
        buffers: &mut ScanBuffers,
    ) {
        let Shape { features, outputs } = self.spec.shape;
        let (bucket, len) = (&self.store.leaves[0], SPAN.min(self.len() - first));
        let (inputs, fields) = block.split_at_mut(features);
        let centers = bucket.centers_from(first / LANES);
        let squared = at_least(&mut buffers.squared, len.next_multiple_of(M));
        if tracks_nearest || self.bank.needs_distances() {
            measure_members::<_, M>(simd, &Measure::Squared, inputs, centers, squared);
        }
        if tracks_nearest {
            update_nearest(simd, fields, squared, first);
        }
        let (sums, kept) = fields[SUMS..].split_at_mut(outputs);
        let values = if kept.len() >= self.len() {
            kept
        } else {
            at_least(&mut buffers.values, self.bank.len() * len)
        };
        for (m, form) in self.bank.forms().iter().enumerate() {
            let measured = measured(form, squared, &mut buffers.other, |measure, out| {
                measure_members_otherwise(measure, inputs, centers, out)
            });
            let column =
                |output| numbers(bucket.column_from(COEFFICIENTS + m * outputs + output, first / LANES));
            let mut totals = Totals::new(simd);
            totals.weigh::<N, true>(form, &measured[..len], column(0), values, m * len, len);
            sums[0].store(sums[0].load(simd) + totals.sum);
            for output in 1..outputs {
                let mut totals = Totals::new(simd);
                totals.weigh_as::<N, false>(
                    Profile::Same,
                    &values[m * len..][..len],
                    column(output),
                    &mut [],
                );
                sums[output].store(sums[output].load(simd) + totals.sum);
            }
        }
    }
}

/// Measures a block of `inputs` against the leading `centers`, one for each vector of `out`.
#[inline(always)]
fn measure_members<S: Simd, const M: usize>(
    simd: S,
    measure: &Measure,
    inputs: &[Lanes],
    centers: &[Lanes],
    out: &mut [Lanes],
) {
    let features = inputs.len();
    for (number, out) in out.as_chunks_mut::<M>().0.iter_mut().enumerate() {
        let first = number * M;
        let mut members = [Member { block: &centers[first / LANES * features..], lane: first % LANES }; M];
        for i in 0..M {
            members[i].lane += i;
        }
        measure.of(simd, features, inputs, members).store(out);
    }
}

/// [`measure_members`] out of line, which keeps the usual path short.
#[inline(never)]
fn measure_members_otherwise(measure: &Measure, inputs: &[Lanes], centers: &[Lanes], out: &mut [Lanes]) {
    dispatch!(|simd, N| measure_members::<_, { points_at_once(N) }>(simd, measure, inputs, centers, out));
}

/// Updates the nearest centres of a block of inputs, given its distances to those from `first` on.
#[inline(always)]
fn update_nearest<S: Simd>(simd: S, fields: &mut [Lanes], squared: &[Lanes], first: usize) {
    let least = least_lanes(simd, squared);
    // Among many centres, few spans hold a nearer one.
    if least.simd_lt(fields[SQUARED].load(simd)).any_true() {
        let (mut place, mut is_before) = (i64x8::splat(simd, first as i64), i64x8::splat(simd, -1));
        for squared in squared {
            is_before &= exceeds(squared.load(simd), least);
            place -= is_before;
        }
        offer_nearest(fields, least, place.bitcast());
    }
}

/// Lets the centres at these distances and places replace those that are further.
#[inline(always)]
pub(super) fn offer_nearest<S: Simd>(fields: &mut [Lanes], squared: f64x8<S>, place: u64x8<S>) {
    let (least, old) = (fields[SQUARED].load(squared.simd), fields[PLACE].load(squared.simd));
    fields[PLACE].store(squared.simd_lt(least).select(f64x8::from_bits(place), old));
    fields[SQUARED].store(least.min(squared));
}
