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

impl Dictionary {
    /// Fills in the fields of a tile. Kernel values can be kept only for one kernel and one [`SPAN`].
    pub(super) fn evaluate_tile(&self, tile: &mut [Lanes], stride: usize, tracks_nearest: bool) {
        let Shape { features, outputs } = self.spec.shape;
        for block in tile.chunks_exact_mut(stride) {
            block[features + SUMS..][..outputs].fill(Lanes::ZERO);
            block[features + SQUARED] = Lanes::INFINITY;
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
