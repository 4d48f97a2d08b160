//! Distances from the next few samples to the centres, computed together.
//!
//! Filters that change every coefficient cannot evaluate a block of samples in advance, but the
//! distances do not depend on the coefficients. Computing them ahead loads each centre once for
//! eight samples, and on several threads. In a small dictionary, where a step is one long wait for
//! the exponential, the kernel values are computed ahead too. All have the bits that a scan would
//! give them.

use super::bucket::Bucket;
use super::distances::at_least;
use crate::kernel::{Form, Measure, Profile};
use crate::simd::*;
use crate::threads;

#[derive(Clone, Debug, Default)]
pub(super) struct Ahead {
    /// One row of `stride` blocks for each sample.
    table: Vec<Lanes>,
    stride: usize,
    /// The samples still to come.
    rows: std::ops::Range<usize>,
    /// How many of the oldest centres the table covers.
    known: usize,
    /// For each kernel, a table of its values; or nothing.
    values: Vec<Lanes>,
}

/// What is known of one sample, for the leading blocks of the dictionary.
#[derive(Clone, Copy, Default)]
pub(super) struct Known<'a> {
    pub squared: &'a [Lanes],
    /// The kernel values, if not empty. Each kernel's lie `stride` after those of the one before.
    pub values: &'a [Lanes],
    pub stride: usize,
}

impl Ahead {
    pub fn fill(&mut self, bucket: &Bucket, features: usize, samples: &[f64]) {
        let count = samples.len() / features;
        let stride = bucket.n_blocks();
        self.stride = stride;
        self.rows = 0..count;
        self.known = bucket.len();
        threads::for_each(at_least(&mut self.table, count * stride), LANES * stride, |tile, table| {
            dispatch!(|simd, N| measure_tile::<_, { points_at_once(N) }>(
                simd,
                bucket,
                &samples[tile * LANES * features..][..LANES * features],
                table
            ));
        });
    }

    pub fn fill_values(&mut self, forms: &[Form]) {
        let size = self.rows.len() * self.stride;
        self.values.resize(forms.len() * size, Lanes::ZERO);
        dispatch!(|simd, N| {
            for (m, form) in forms.iter().enumerate() {
                let (earlier, values) = self.values.split_at_mut(m * size);
                let (profile, measured) = match form.halves_width {
                    true => (Profile::FourthPower, &earlier[(m - 1) * size..]),
                    false => (form.profile, &self.table[..size]),
                };
                in_groups!(size, N, |first, group| {
                    profile.of(group.load(simd, &measured[first..])).store(&mut values[first..]);
                });
            }
        });
    }

    /// Moves on to the next sample, in a dictionary that now has `len` centres.
    #[inline(always)]
    pub fn next(&mut self, len: usize) -> Known<'_> {
        let Some(row) = self.rows.next() else { return Known::default() };
        let blocks = if self.known == len { len.div_ceil(LANES) } else { self.known / LANES };
        Known {
            squared: &self.table[row * self.stride..][..blocks],
            values: self.values.get(row * self.stride..).unwrap_or_default(),
            stride: self.rows.end * self.stride,
        }
    }

    pub fn follow_removal(&mut self, index: usize) {
        if index < self.known {
            dispatch!(|simd| {
                for row in self.rows.clone() {
                    delete_lane(
                        simd,
                        &mut self.table[row * self.stride..][..self.stride],
                        1,
                        index,
                        f64::INFINITY,
                    );
                }
            });
            self.known -= 1;
            self.values.clear();
        }
    }
}

/// Writes one row of `table` for each of eight `samples`.
#[inline(always)]
fn measure_tile<S: Simd, const N: usize>(simd: S, bucket: &Bucket, samples: &[f64], table: &mut [Lanes]) {
    let (features, stride) = (samples.len() / LANES, table.len() / LANES);
    let (mut inputs, mut rows) = ([samples; LANES], table.chunks_exact_mut(stride));
    let mut rows: [&mut [Lanes]; LANES] = std::array::from_fn(|_| rows.next().unwrap_or_default());
    for i in 0..LANES {
        (inputs[i], rows[i]) =
            (&samples[i * features..][..features], &mut std::mem::take(&mut rows[i])[..stride]);
    }
    for number in 0..stride {
        let block = &bucket.centers_from(number)[..features];
        for (number_of_group, group) in inputs.as_chunks::<N>().0.iter().enumerate() {
            let squared = Measure::Squared.of(simd, features, block, *group);
            for i in 0..N {
                rows[number_of_group * N + i][number].store(squared.0[i]);
            }
        }
    }
}
